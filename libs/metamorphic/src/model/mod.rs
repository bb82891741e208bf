//! Models: trees of objects that conform to a meta-model.

mod build;
pub(crate) mod ecore;
pub(crate) mod folder;
mod path;
mod read;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use md5::{Digest, Md5};
use serde_json::Value as Json;

use crate::value::{Type, Value};
use ecore::{Class, MetaModel, Property};

/// The key under which JSON names an object's class.
pub(crate) const CLASS_KEY: &str = "eClass";

#[derive(Clone, Debug)]
pub(crate) struct Model {
    pub meta: Arc<MetaModel>,
    /// The root is the first.
    pub objects: Vec<Object>,
    fingerprint: OnceLock<Arc<str>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub class: usize,
    /// The object, and the slot of it, in which this one is written.
    owner: Option<(usize, usize)>,
    pub slots: Vec<Value>,
}

impl Model {
    pub fn class_of(&self, object: usize) -> &Class {
        &self.meta.classes[self.objects[object].class]
    }

    pub fn get(&self, object: usize, property: &str) -> Option<&Value> {
        self.class_of(object).slot(property).map(|slot| &self.objects[object].slots[slot])
    }

    pub fn instances(&self, class: usize) -> impl Iterator<Item = usize> {
        (0..self.objects.len()).filter(move |object| self.meta.is_kind_of(self.objects[*object].class, class))
    }

    fn add(&mut self, class: usize, owner: Option<(usize, usize)>) -> usize {
        let slots = self.meta.classes[class].properties.iter().map(|property| property.default.clone()).collect();
        self.objects.push(Object { class, owner, slots });
        self.objects.len() - 1
    }

    /// Sets the attribute that `slots` lead to from `object`, and makes the objects that are missing on the way.
    pub fn set(&mut self, object: usize, slots: &[usize], value: Value) {
        self.fingerprint.take();
        let [slot, rest @ ..] = slots else { return };
        match (&self.objects[object].slots[*slot], &self.class_of(object).properties[*slot].kind) {
            (&Value::Object(next), _) => self.set(next, rest, value),
            (_, &Type::Class(class)) => {
                let next = self.add(class, Some((object, *slot)));
                self.objects[object].slots[*slot] = Value::Object(next);
                self.set(next, rest, value);
            }
            _ => self.objects[object].slots[*slot] = value,
        }
    }

    /// The same for models with the same content, however their files were written.
    pub fn fingerprint(&self) -> &Arc<str> {
        self.fingerprint.get_or_init(|| hex::encode(Md5::digest(self.to_json().to_string())).into())
    }

    /// With defaults filled in. A cross-reference has its target's path as `$ref`, and that object's attributes.
    pub fn to_json(&self) -> Json {
        self.object_json(0, true)
    }

    fn object_json(&self, object: usize, is_whole: bool) -> Json {
        let class = self.class_of(object);
        let mut json = serde_json::Map::from_iter([(CLASS_KEY.into(), class.name.as_str().into())]);
        for (slot, (property, value)) in class.properties.iter().zip(&self.objects[object].slots).enumerate() {
            if *value != Value::Undefined && (is_whole || !matches!(property.kind, Type::Class(_))) {
                json.insert(property.name.clone(), self.value_json(value, (object, slot)));
            }
        }
        if !is_whole {
            json.insert("$ref".into(), self.path(object).into());
        }
        json.into()
    }

    fn value_json(&self, value: &Value, place: (usize, usize)) -> Json {
        match value {
            Value::Undefined => Json::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Int(number) => (*number).into(),
            Value::Real(number) => (*number).into(),
            Value::Text(text) | Value::Literal(text, _) => (**text).into(),
            Value::Object(object) => self.object_json(*object, self.objects[*object].owner == Some(place)),
            Value::Many(_, items) => items.iter().map(|item| self.value_json(item, place)).collect(),
        }
    }

    /// As in `racks.0.board`; the root's is empty.
    pub fn path(&self, object: usize) -> String {
        let Some((owner, slot)) = self.objects[object].owner else { return String::new() };
        let path = join(&self.path(owner), &self.class_of(owner).properties[slot].name);
        match &self.objects[owner].slots[slot] {
            Value::Many(_, items) => {
                join(&path, &items.partition_point(|item| *item < Value::Object(object)).to_string())
            }
            _ => path,
        }
    }

    /// The attributes that do not have their defaults, by path.
    pub fn stated(&self) -> BTreeMap<String, &Value> {
        let mut stated = BTreeMap::new();
        for (index, object) in self.objects.iter().enumerate() {
            let path = self.path(index);
            let is_stated = |(property, value): &(&Property, &Value)| {
                !matches!(property.kind, Type::Class(_)) && **value != property.default
            };
            let attributes = self.class_of(index).properties.iter().zip(&object.slots).filter(is_stated);
            stated.extend(attributes.map(|(property, value)| (join(&path, &property.name), value)));
        }
        stated
    }
}

pub(crate) fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}
