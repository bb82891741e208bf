//! Input and output features: declaring them, and getting their values.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::evaluate::{Evaluated, Evaluator, Fault, World};
use crate::language::check::Checker;
use crate::language::file::FeatureLine;
use crate::language::tree::{Expr, Node};
use crate::model::Model;
use crate::problem::{Mistake, excerpt, hint, mistake};
use crate::program::{Domain, Program};
use crate::value::{Collection, Type, Value, is_rounded, require_exact, too_large};

#[derive(Debug)]
pub(crate) struct Feature {
    pub name: String,
    pub kind: Type,
    collection: Collection,
}

#[derive(Debug)]
pub(crate) struct InputFeature {
    pub declared: Feature,
    /// The type of the body.
    pub found: Type,
    pub domain: usize,
    pub context: usize,
    pub body: Arc<Expr>,
    pub reads: BTreeSet<String>,
}

impl Program {
    pub(crate) fn add_feature(&mut self, line: FeatureLine) -> Result<(), Mistake> {
        let (name, at) = (&line.name.text, line.name.span.start);
        let declared = Feature { name: name.clone(), kind: line.kind.clone(), collection: line.collection };
        if line.is_output {
            if declared.is_numbered_id() {
                let why =
                    format!("`{name}` is declared as a number, but ids are often not; it is compared as a String");
                self.warnings.push(Mistake(at, why));
            }
            let unrun = line
                .java_class
                .map(|class| Mistake(class.span.start, format!("Java is not run; the processor must give `{name}`")));
            self.warnings.extend(unrun);
            self.outputs.push(declared);
            return line
                .body
                .map_or(Ok(()), |body| mistake(&body.span, "an output has no body: the processor gives it"));
        }
        // A feature with a mistake is still declared, so that its uses are not reported too.
        let body = Arc::new(Expr { node: Node::Literal(Value::Undefined), parts: Vec::new(), span: 0..0 });
        let mut input =
            InputFeature { declared, found: Type::Any, domain: 0, context: 0, body, reads: BTreeSet::new() };
        let defined = self.define(&mut input, line);
        self.inputs.push(input);
        defined
    }

    fn define(&mut self, input: &mut InputFeature, line: FeatureLine) -> Result<(), Mistake> {
        let (name, context) = (&line.name, line.context.as_ref());
        let has_context = |domain: &Domain| context.is_some_and(|class| domain.meta.class(&class.text).is_ok());
        input.domain = match &line.metamodel {
            Some(written) => {
                self.domains.iter().position(|domain| domain.name.as_ref() == Some(&written.text)).ok_or_else(|| {
                    let known = self.domains.iter().filter_map(|domain| domain.name.as_deref());
                    Mistake(
                        written.span.start,
                        format!("no meta-model is named `{}`{}", written.text, hint(&written.text, known)),
                    )
                })?
            }
            None => self.domains.iter().position(has_context).unwrap_or(0),
        };
        if let Some(class) = &line.java_class {
            return mistake(&class.span, "Java classes are not run; write this feature in OCL, after `=`");
        }
        let Domain { meta, sources, .. } = &self.domains[input.domain];
        let root = sources.first().map_or(0, |source| source.input.model.objects[0].class);
        let same_named =
            |class: usize| meta.classes[class].properties.iter().find(|its| its.name.eq_ignore_ascii_case(&name.text));
        input.context = match context {
            Some(class) => meta.class(&class.text).map_err(|why| Mistake(class.span.start, why))?,
            None if line.body.is_some() || same_named(root).is_some() => root,
            None => (0..meta.classes.len()).find(|class| same_named(*class).is_some()).unwrap_or(root),
        };
        let mut body = line.body.unwrap_or_else(|| {
            let property = same_named(input.context).map_or(&name.text, |property| &property.name);
            Expr { node: Node::Name(property.clone()), parts: Vec::new(), span: name.span.clone() }
        });
        let mut checker = Checker::for_body(self, input.domain, input.context);
        let found = checker.check(&mut body)?;
        let Checker { reads, mut warnings, .. } = checker;
        match (&line.kind, &found) {
            (Type::Int, Type::Enum(index)) => {
                let why = format!("is declared as a number, but reads the enumeration {}", meta.enums[*index].name);
                warnings
                    .push(Mistake(name.span.start, format!("`{}` {why}; its literals' numbers are used", name.text)));
            }
            (Type::Text, Type::Enum(_)) | (Type::Many(_), _) => {}
            (declared, _) if declared.meets(&found) && (declared, &found) != (&Type::Int, &Type::Real) => {}
            (declared, _) => {
                return mistake(&body.span, format!("`{}` is declared as {declared}, and this is {found}", name.text));
            }
        }
        self.warnings.append(&mut warnings);
        (input.found, input.body, input.reads) = (found, Arc::new(body), reads);
        Ok(())
    }
}

impl InputFeature {
    pub fn value(&self, model: &Model) -> Evaluated {
        let on = |object| Evaluator::new(World::Model(model), Some(object)).value(&self.body);
        let value = match model.instances(self.context).collect::<Vec<_>>()[..] {
            [] => Value::Undefined,
            [object] => on(object)?,
            ref all if matches!(self.declared.kind, Type::Many(_)) => {
                let each = all.iter().map(|object| on(*object)).collect::<Result<Vec<_>, _>>()?;
                Value::many(Collection::Sequence, each.iter().flat_map(Value::items).cloned())
            }
            ref all => {
                let (name, class) = (&self.declared.name, &model.meta.classes[self.context].name);
                let why = format!(
                    "`{name}` has one value, but the model has {} {class} objects; define it on the root",
                    all.len()
                );
                return Err(Fault::Invalid(why));
            }
        };
        match (&self.declared.kind, value) {
            (_, Value::Undefined) => Err(Fault::Undefined),
            (Type::Many(_), value) => Ok(Value::many(self.declared.collection, value.items().to_vec())),
            (Type::Text, Value::Literal(name, _)) => Ok(Value::Text(name)),
            (_, value) => Ok(value),
        }
    }
}

impl Feature {
    /// Gotten's programs declare ids as `Long`, whatever the platform's ids are.
    fn is_numbered_id(&self) -> bool {
        self.kind == Type::Int && (self.name.ends_with("Id") || self.name.ends_with("ID"))
    }

    /// What a processor gave, as the declared type. A recording gives everything as text.
    pub fn accept(&self, given: &serde_json::Value) -> Result<Value, String> {
        let kind = if self.is_numbered_id() { &Type::Text } else { &self.kind };
        let inexact = |why| format!("the output `{}`: {why}", self.name);
        if *kind != Type::Real {
            require_exact(given).map_err(inexact)?;
        }
        if given.as_array().is_some_and(|items| items.iter().any(serde_json::Value::is_null)) {
            return Err(format!("the output `{}` holds a null: {}", self.name, excerpt(&given.to_string())));
        }
        let value = match (kind, Value::from_json(given)) {
            (Type::Text, value @ Value::Text(_)) | (Type::Bool, value @ Value::Bool(_)) => Some(value),
            (Type::Int | Type::Real, value @ (Value::Int(_) | Value::Real(_))) => Some(value),
            (Type::Many(_), Value::Many(_, items)) => Some(Value::many(self.collection, items.to_vec())),
            (Type::Text, value @ (Value::Int(_) | Value::Real(_) | Value::Bool(_))) => {
                Some(Value::Text(value.to_string().into()))
            }
            (Type::Int | Type::Real, Value::Text(text)) => Value::parse_number(text.trim()),
            (Type::Bool, Value::Text(text)) => text.trim().to_lowercase().parse().ok().map(Value::Bool),
            (Type::Many(_), Value::Text(text))
                if let Ok(list @ serde_json::Value::Array(_)) = serde_json::from_str(&text) =>
            {
                return self.accept(&list);
            }
            _ => None,
        };
        match value {
            Some(Value::Real(real)) if *kind == Type::Int && is_rounded(real) => {
                Err(inexact(too_large(given) + ", to an output that is declared as one"))
            }
            Some(value) => Ok(value),
            None => Err(format!("the output `{}` must be {kind}, and is {}", self.name, excerpt(&given.to_string()))),
        }
    }
}
