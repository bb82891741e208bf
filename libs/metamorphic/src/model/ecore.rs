//! Meta-models, read from `.ecore` files.

use std::sync::Arc;

use roxmltree::Node;

use crate::problem::{Mistake, Problem, Text, hint, mistake};
use crate::value::{Collection, Type, Value};

pub(super) const XSI: &str = "http://www.w3.org/2001/XMLSchema-instance";

#[derive(Debug, Default)]
pub(crate) struct MetaModel {
    pub classes: Vec<Class>,
    pub enums: Vec<Enumeration>,
}

#[derive(Debug)]
pub(crate) struct Class {
    pub name: String,
    pub is_abstract: bool,
    /// Itself, and all that it inherits from.
    pub lineage: Vec<usize>,
    /// Inherited ones too. An object has one slot for each.
    pub properties: Vec<Property>,
}

#[derive(Debug)]
pub(crate) struct Enumeration {
    pub name: String,
    /// Each literal, with the text that XMI has for it.
    pub literals: Vec<(Value, String)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Property {
    pub name: String,
    /// Of one element.
    pub kind: Type,
    pub many: Option<Collection>,
    pub is_required: bool,
    pub is_containment: bool,
    pub is_id: bool,
    pub default: Value,
    pub has_stated_default: bool,
    /// The range of derived values, from an annotation.
    pub min: Option<f64>,
    pub max: Option<f64>,
}

impl Class {
    pub fn slot(&self, name: &str) -> Option<usize> {
        self.properties.iter().position(|property| property.name == name)
    }

    pub fn lacks(&self, name: &str) -> String {
        let known = self.properties.iter().map(|property| property.name.as_str());
        format!("the class {} has no property `{name}`{}", self.name, hint(name, known))
    }
}

impl MetaModel {
    pub fn read(file: &Text) -> Result<Arc<Self>, Problem> {
        Self::from_package(file.xml()?.root_element()).map(Arc::new).map_err(|mistake| file.locate(mistake))
    }

    pub fn class(&self, name: &str) -> Result<usize, String> {
        let names = self.classes.iter().map(|class| class.name.as_str());
        let unknown = || format!("the meta-model has no class `{name}`{}", hint(name, names.clone()));
        names.clone().position(|known| known == name).ok_or_else(unknown)
    }

    pub fn is_kind_of(&self, class: usize, ancestor: usize) -> bool {
        self.classes[class].lineage.contains(&ancestor)
    }

    /// An attribute's value, from its text.
    pub fn parse(&self, kind: &Type, written: &str) -> Result<Value, String> {
        let text = written.trim();
        let value = match kind {
            Type::Bool => text.to_lowercase().parse().ok().map(Value::Bool),
            Type::Int => Value::parse_number(text).and_then(|number| match number {
                Value::Real(real) => (real.fract() == 0.0 && real.abs() < 9e15).then_some(Value::Int(real as i64)),
                whole => Some(whole),
            }),
            Type::Real => Value::parse_number(text).and_then(|number| number.number()).map(Value::Real),
            Type::Enum(index) => {
                let Enumeration { name, literals } = &self.enums[*index];
                let found = literals.iter().find(|(value, literal)| literal == text || value.to_string() == text);
                let known = literals.iter().map(|(_, literal)| literal.as_str());
                let unknown = || format!("{name} has no literal `{text}`{}", hint(text, known));
                return found.map(|(value, _)| value.clone()).ok_or_else(unknown);
            }
            _ => Some(Value::Text(written.into())),
        };
        value.ok_or_else(|| format!("{written:?} is not {kind}"))
    }

    fn from_package(package: Node<'_, '_>) -> Result<Self, Mistake> {
        let classifiers = |kind| package.descendants().filter(move |n| n.has_tag_name("eClassifiers") && is(*n, kind));
        let nodes: Vec<_> = classifiers("EClass").collect();
        if nodes.is_empty() {
            return mistake(&package.range(), "this is not an Ecore package with classes in it");
        }
        let mut meta =
            Self { enums: classifiers("EEnum").map(enumeration).collect::<Result<_, _>>()?, ..Self::default() };
        for node in &nodes {
            let name = name(*node)?;
            if meta.classes.iter().any(|class| class.name == name) {
                return mistake(&node.range(), format!("another class is named `{name}`"));
            }
            let is_abstract = flag(*node, "abstract") || flag(*node, "interface");
            meta.classes.push(Class { name, is_abstract, lineage: Vec::new(), properties: Vec::new() });
        }
        let (mut parents, mut own) = (Vec::new(), Vec::new());
        for node in &nodes {
            let written = references(*node, "eSuperTypes", "eGenericSuperTypes");
            let found =
                written.map(|parent| meta.class(last_name(parent)).map_err(|why| Mistake(node.range().start, why)));
            parents.push(found.collect::<Result<Vec<_>, _>>()?);
            let features = node.children().filter(|child| child.has_tag_name("eStructuralFeatures"));
            own.push(features.map(|feature| meta.property(feature, package)).collect::<Result<Vec<_>, _>>()?);
        }
        for (index, class) in meta.classes.iter_mut().enumerate() {
            let mut pending = vec![index];
            while let Some(next) = pending.pop() {
                if !class.lineage.contains(&next) {
                    class.lineage.push(next);
                    pending.extend(&parents[next]);
                }
            }
            for property in class.lineage.iter().rev().flat_map(|ancestor| &own[*ancestor]) {
                if class.slot(&property.name).is_some() {
                    return mistake(&nodes[index].range(), format!("this class has `{}` twice", property.name));
                }
                class.properties.push(property.clone());
            }
        }
        Ok(meta)
    }

    fn property(&self, node: Node<'_, '_>, package: Node<'_, '_>) -> Result<Property, Mistake> {
        let (name, here) = (name(node)?, |why: String| Mistake(node.range().start, why));
        let written = references(node, "eType", "eGenericType").next().map(last_name);
        let written = written.ok_or_else(|| here(format!("`{name}` has no eType")))?;
        let kind = match self.enums.iter().position(|known| known.name == written) {
            _ if is(node, "EReference") => Type::Class(self.class(written).map_err(here)?),
            Some(index) => Type::Enum(index),
            None => {
                let declared =
                    package.descendants().find(|n| is(*n, "EDataType") && n.attribute("name") == Some(written));
                let java = declared.map(|node| node.attribute("instanceClassName").unwrap_or("String"));
                primitive(java.map_or(written, last_name)).or(java.and(Some(Type::Text))).ok_or_else(|| {
                    here(format!("the type `{written}` is not one of Ecore's, nor declared in this file"))
                })?
            }
        };
        let bound = |key, default| node.attribute(key).map_or(Ok(default), |text: &str| text.trim().parse::<i64>());
        let bound = |key, default| bound(key, default).map_err(|_| here(format!("{key} must be a whole number")));
        let is_ordered = node.attribute("ordered") != Some("false");
        let many =
            (bound("upperBound", 1)? != 1).then_some(if is_ordered { Collection::Sequence } else { Collection::Bag });
        let default = match (many, node.attribute("defaultValueLiteral"), &kind) {
            (Some(collection), ..) => Value::many(collection, []),
            (_, Some(text), _) => self.parse(&kind, text).map_err(here)?,
            _ if written.ends_with("Object") || written.starts_with("EBig") => Value::Undefined,
            (.., Type::Bool) => Value::Bool(false),
            (.., Type::Int) => Value::Int(0),
            (.., Type::Real) => Value::Real(0.0),
            (.., Type::Enum(index)) => self.enums[*index].literals.first().map_or(Value::Undefined, |l| l.0.clone()),
            _ => Value::Undefined,
        };
        let limit = |key: &str| {
            let notes = node.children().filter(|child| child.attribute("source") == Some("relaylab"));
            let detail = notes.flat_map(|note| note.children()).find(|detail| detail.attribute("key") == Some(key));
            let value = detail.map(|detail| self.parse(&Type::Real, detail.attribute("value").unwrap_or_default()));
            Ok(value.transpose().map_err(here)?.and_then(|value| value.number()))
        };
        let (is_required, is_containment, is_id) =
            (bound("lowerBound", 0)? > 0, flag(node, "containment"), flag(node, "iD"));
        Ok(Property {
            kind,
            many,
            is_required,
            is_containment,
            is_id,
            default,
            has_stated_default: node.has_attribute("defaultValueLiteral"),
            min: limit("min")?,
            max: limit("max")?,
            name,
        })
    }
}

fn enumeration(node: Node<'_, '_>) -> Result<Enumeration, Mistake> {
    let mut literals: Vec<(Value, String)> = Vec::new();
    for literal in node.children().filter(|child| child.has_tag_name("eLiterals")) {
        let (name, number) = (name(literal)?, literal.attribute("value").unwrap_or("0").trim().parse());
        let value = number.map(|number| Value::Literal(name.as_str().into(), number));
        // Literals compare by number, so two with one number could not be told apart.
        let Some(value) = value.ok().filter(|value| literals.iter().all(|(other, _)| other != value)) else {
            return mistake(&literal.range(), format!("give `{name}` a whole number of its own as its value"));
        };
        literals.push((value, literal.attribute("literal").map_or(name, String::from)));
    }
    Ok(Enumeration { name: name(node)?, literals })
}

fn primitive(name: &str) -> Option<Type> {
    let name = name.strip_suffix("Object").unwrap_or(name);
    Some(match name.strip_prefix('E').unwrap_or(name).to_lowercase().as_str() {
        "int" | "integer" | "long" | "short" | "byte" | "biginteger" => Type::Int,
        "double" | "float" | "bigdecimal" | "decimal" | "real" => Type::Real,
        "boolean" => Type::Bool,
        "string" | "char" | "character" | "date" | "datetime" | "bytearray" | "java" | "anyuri" | "id" => Type::Text,
        _ => return None,
    })
}

/// What a reference points to, whether it is written as an attribute, as an element or as a generic type.
fn references<'a>(node: Node<'a, '_>, key: &'static str, generic: &'static str) -> impl Iterator<Item = &'a str> {
    let children = node.children().filter(move |child| child.has_tag_name(key) || child.has_tag_name(generic));
    let nested = children.filter_map(|child| child.attribute("href").or(child.attribute("eClassifier")));
    node.attribute(key).into_iter().chain(nested).flat_map(str::split_whitespace).filter(|word| word.contains('/'))
}

/// The class in `p:Class`, `uri#//Class` or `java.lang.Class`.
pub(super) fn last_name(reference: &str) -> &str {
    reference.rsplit(['/', ':', '.']).next().unwrap_or(reference).trim()
}

fn is(node: Node<'_, '_>, kind: &str) -> bool {
    node.attribute((XSI, "type")).is_some_and(|written| last_name(written) == kind)
}

fn flag(node: Node<'_, '_>, key: &str) -> bool {
    node.attribute(key).is_some_and(|text| text.trim().eq_ignore_ascii_case("true"))
}

fn name(node: Node<'_, '_>) -> Result<String, Mistake> {
    node.attribute("name").map_or_else(|| mistake(&node.range(), "this needs a name"), |name| Ok(name.trim().into()))
}
