//! Makes a model of what was read, and refuses what its meta-model does not allow.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::ecore::{MetaModel, Property};
use super::read::{Content, Element};
use super::{CLASS_KEY, Model};
use crate::problem::listed;
use crate::value::{Type, Value};

/// The offset in the file, if it is known, and the complaint.
type Refusal = (Option<usize>, String);

struct Builder {
    model: Model,
    ids: HashMap<String, usize>,
    links: Vec<Link>,
}

/// A cross-reference, which is followed once all objects are there.
struct Link {
    object: usize,
    slot: usize,
    target: String,
    offset: Option<usize>,
}

pub(super) fn build(root: &Element, meta: &Arc<MetaModel>) -> Result<Model, Refusal> {
    let model = Model { meta: meta.clone(), objects: Vec::new(), fingerprint: OnceLock::new() };
    let mut builder = Builder { model, ids: HashMap::new(), links: Vec::new() };
    builder.object(root, None, None)?;
    let mut targets: HashMap<_, Vec<_>> = HashMap::new();
    for Link { object, slot, target, offset } in &builder.links {
        let wanted = &builder.model.class_of(*object).properties[*slot].kind;
        let is_wanted = |found: usize| matches!(wanted, Type::Class(class) if meta.is_kind_of(found, *class));
        let found = builder.find(target).filter(|found| is_wanted(builder.model.objects[*found].class));
        let found =
            found.ok_or_else(|| (*offset, format!("`{target}` names no object of the right class in this file")))?;
        targets.entry((*object, *slot)).or_default().push(Value::Object(found));
    }
    for ((object, slot), found) in targets {
        let held = builder.model.objects[object].slots[slot].items().iter().cloned().chain(found).collect();
        builder.model.objects[object].slots[slot] = pack(&builder.model.class_of(object).properties[slot], held);
    }
    Ok(builder.model)
}

fn pack(property: &Property, mut values: Vec<Value>) -> Value {
    match property.many {
        Some(kind) => Value::many(kind, values),
        None => values.pop().unwrap_or_else(|| property.default.clone()),
    }
}

impl Builder {
    fn object(
        &mut self,
        element: &Element,
        wanted: Option<usize>,
        owner: Option<(usize, usize)>,
    ) -> Result<usize, Refusal> {
        let meta = self.model.meta.clone();
        let index = class_of(element, wanted, &meta).map_err(|why| (element.offset, why))?;
        let (class, object) = (&meta.classes[index], self.model.add(index, owner));
        self.ids.extend(element.id.clone().map(|id| (id, object)));
        // For each slot: its values, and how many it will have with its cross-references.
        let mut slots = vec![(Vec::new(), 0); class.properties.len()];
        for field in &element.fields {
            let slot = class.slot(&field.name).ok_or_else(|| (field.offset, class.lacks(&field.name)))?;
            let (values, count) = &mut slots[slot];
            *count += self.fill(&field.content, (object, slot), field.offset, values)?;
            if *count > 1 && class.properties[slot].many.is_none() {
                return Err((
                    field.offset,
                    format!("`{}` of {} takes one value, and has several", field.name, class.name),
                ));
            }
        }
        for (slot, (property, (values, count))) in class.properties.iter().zip(slots).enumerate() {
            // Eclipse leaves a zero out of XMI. Missing from JSON, it is more likely forgotten.
            let may_default =
                property.has_stated_default || (element.offset.is_some() && !property.default.items().is_empty());
            if property.is_required && count == 0 && !may_default {
                return Err((element.offset, format!("this {} needs `{}`", class.name, property.name)));
            }
            if let (true, [Value::Text(id)]) = (property.is_id, &values[..]) {
                self.ids.insert(id.to_string(), object);
            }
            self.model.objects[object].slots[slot] = pack(property, values);
        }
        Ok(object)
    }

    /// Answers with the number of values in `content`.
    fn fill(
        &mut self,
        content: &Content,
        place: (usize, usize),
        offset: Option<usize>,
        values: &mut Vec<Value>,
    ) -> Result<usize, Refusal> {
        let (meta, (object, slot)) = (self.model.meta.clone(), place);
        let class = &meta.classes[self.model.objects[object].class];
        let property = &class.properties[slot];
        let refuse = |why: String| (offset, format!("`{}` of {}: {why}", property.name, class.name));
        let parse = |text: &str| meta.parse(&property.kind, text).map_err(refuse);
        match (content, &property.kind) {
            (Content::Nothing, _) => return Ok(0),
            (Content::List(items), _) => return items.iter().map(|item| self.fill(item, place, offset, values)).sum(),
            (Content::Words(words), kind) if property.many.is_some() || matches!(kind, Type::Class(_)) => {
                let words = words.split_whitespace().map(|word| Content::Text(word.into()));
                return self.fill(&Content::List(words.collect()), place, offset, values);
            }
            (Content::Text(blank), Type::Class(class)) if blank.trim().is_empty() => {
                let element = Element { offset, ..Element::default() };
                values.push(Value::Object(self.object(&element, Some(*class), Some(place))?));
            }
            (Content::Text(target) | Content::Element(Element { target: Some(target), .. }), Type::Class(_))
                if !property.is_containment =>
            {
                self.links.push(Link { object, slot, target: target.clone(), offset });
            }
            (Content::Element(element @ Element { target: None, .. }), Type::Class(class)) => {
                values.push(Value::Object(self.object(element, Some(*class), Some(place))?));
            }
            (_, Type::Class(class)) => {
                return Err(refuse(format!("write a {} object here", meta.classes[*class].name)));
            }
            (Content::Element(_), kind) => return Err(refuse(format!("this must be {kind}, not an object"))),
            (Content::Text(text) | Content::Words(text), _) => values.push(parse(text)?),
            (Content::Number(number), _) => values.push(parse(&number.to_string())?),
            (Content::Flag(flag), _) => values.push(parse(&flag.to_string())?),
        }
        Ok(1)
    }

    /// By id, or by a path such as `//@racks.0/@board`.
    fn find(&self, target: &str) -> Option<usize> {
        let target = target.trim_start_matches('#');
        let Some(path) = target.strip_prefix('/') else { return self.ids.get(target).copied() };
        path.split('/').filter(|step| !step.is_empty()).try_fold(0, |object, step| {
            let (name, index) = step.split_once('.').unwrap_or((step, "0"));
            match self.model.get(object, name.trim_start_matches('@'))?.items().get(index.parse::<usize>().ok()?)? {
                Value::Object(next) => Some(*next),
                _ => None,
            }
        })
    }
}

fn class_of(element: &Element, wanted: Option<usize>, meta: &MetaModel) -> Result<usize, String> {
    let fits = |class: &usize| {
        !meta.classes[*class].is_abstract && wanted.is_none_or(|wanted| meta.is_kind_of(*class, wanted))
    };
    let class = element.class.as_deref().map(|name| meta.class(name)).transpose()?.or(wanted);
    class.filter(fits).ok_or_else(|| {
        let choice = listed((0..meta.classes.len()).filter(fits).map(|class| &meta.classes[class].name), 20);
        format!("give this object's class, with xsi:type in XMI or \"{CLASS_KEY}\" in JSON, as one of {choice}")
    })
}
