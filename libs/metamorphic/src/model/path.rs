//! Paths into models, such as `request.until.year`, as a processor's definition writes them.

use std::collections::BTreeSet;

use super::CLASS_KEY;
use super::ecore::MetaModel;
use crate::problem::hint;
use crate::value::Type;

impl MetaModel {
    /// Refuses a path that leads nowhere in any model of one of the classes `roots`, or never to the text `value`.
    pub fn check_path(&self, roots: &BTreeSet<usize>, path: &str, value: Option<&str>) -> Result<(), String> {
        let (mut kinds, mut is_list): (Vec<_>, _) = (roots.iter().copied().map(Type::Class).collect(), false);
        for name in path.split('.').filter(|name| !name.is_empty()) {
            if std::mem::take(&mut is_list) {
                name.parse::<usize>().map_err(|_| format!("`{name}` follows a list, and is not an index"))?;
                continue;
            }
            let is_held = |class: &usize| {
                kinds.iter().any(|kind| matches!(kind, Type::Class(declared) if self.is_kind_of(*class, *declared)))
            };
            let classes: Vec<_> = (0..self.classes.len()).filter(is_held).map(|class| &self.classes[class]).collect();
            if !classes.is_empty() && [CLASS_KEY, "$ref"].contains(&name) {
                return value.filter(|_| name == CLASS_KEY).map_or(Ok(()), |class| self.class(class).map(drop));
            }
            let properties = classes.iter().flat_map(|class| &class.properties);
            let named: Vec<_> = properties.clone().filter(|property| property.name == name).collect();
            if named.is_empty() {
                let known: BTreeSet<_> = properties.map(|property| property.name.as_str()).collect();
                return Err(format!("the meta-model has no `{name}` there{}", hint(name, known)));
            }
            is_list = named.iter().all(|property| property.many.is_some());
            kinds = named.iter().map(|property| property.kind.clone()).collect();
        }
        match (kinds.first(), value) {
            (Some(kind @ Type::Enum(_)), Some(literal)) if kinds.iter().all(|other| other == kind) => {
                self.parse(kind, literal).map(drop)
            }
            _ => Ok(()),
        }
    }
}
