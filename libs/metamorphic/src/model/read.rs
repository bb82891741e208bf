//! XMI and JSON, read into one tree that knows nothing of meta-models.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::ecore::{MetaModel, XSI, last_name};
use super::{CLASS_KEY, Model, build};
use crate::problem::{Mistake, Problem, Text, mistake};

const DEEPEST: usize = 100;

#[derive(Default)]
pub(super) struct Element {
    pub class: Option<String>,
    pub id: Option<String>,
    /// The object that this stands for, if it is a cross-reference.
    pub target: Option<String>,
    pub fields: Vec<Field>,
    /// Only XMI has places.
    pub offset: Option<usize>,
}

pub(super) struct Field {
    pub name: String,
    pub content: Content,
    pub offset: Option<usize>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Content {
    Nothing,
    Flag(bool),
    Number(serde_json::Number),
    Text(String),
    List(Vec<Content>),
    Element(Element),
    /// An XML attribute, which holds a list as words.
    #[serde(skip)]
    Words(String),
}

impl Model {
    pub fn read(path: &Path, meta: &Arc<MetaModel>) -> Result<Self, Problem> {
        let file = Text::read(path)?;
        let root = match path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            true => serde_json::from_str(&file.text).map_err(|error| Problem {
                place: Some((error.line().max(1), error.column().max(1))),
                ..Problem::about(path, format!("this is not a JSON model: {error}"))
            })?,
            false => xmi_root(file.xml()?.root_element()).map_err(|mistake| file.locate(mistake))?,
        };
        build::build(&root, meta).map_err(|(offset, message)| match offset {
            Some(offset) => file.locate(Mistake(offset, message)),
            None => Problem::about(path, message),
        })
    }
}

fn xmi_root(mut node: roxmltree::Node<'_, '_>) -> Result<Element, Mistake> {
    if node.tag_name().name() == "XMI" {
        let roots: Vec<_> = node.children().filter(roxmltree::Node::is_element).collect();
        let [root] = roots[..] else { return mistake(&node.range(), "a model has exactly one root object") };
        node = root;
    }
    let mut root = xmi_element(node, 0)?;
    root.class.get_or_insert_with(|| node.tag_name().name().into());
    Ok(root)
}

fn xmi_element(node: roxmltree::Node<'_, '_>, depth: usize) -> Result<Element, Mistake> {
    if depth > DEEPEST {
        return mistake(&node.range(), "objects are nested more than 100 deep");
    }
    let mut element = Element { offset: Some(node.range().start), ..Element::default() };
    for attribute in node.attributes() {
        let (name, text) = (attribute.name(), attribute.value());
        match (attribute.namespace(), name) {
            (Some(_), "type") => element.class = Some(last_name(text).into()),
            (Some(_), "id") => element.id = Some(text.into()),
            (Some(_), "idref") | (None, "href") => element.target = Some(text.into()),
            (Some(_), _) => {}
            (None, _) => {
                let (content, offset) = (Content::Words(text.into()), Some(attribute.range().start));
                element.fields.push(Field { name: name.into(), content, offset });
            }
        }
    }
    for child in node.children().filter(roxmltree::Node::is_element) {
        let is_plain = child.attributes().len() == 0 && child.first_element_child().is_none();
        let content = match child.attribute((XSI, "nil")) {
            Some("true") => Content::Nothing,
            _ if is_plain => {
                Content::Text(child.children().filter(|part| part.is_text()).filter_map(|part| part.text()).collect())
            }
            _ => Content::Element(xmi_element(child, depth + 1)?),
        };
        element.fields.push(Field { name: child.tag_name().name().into(), content, offset: Some(child.range().start) });
    }
    Ok(element)
}

/// Written out so that a key that is given twice is seen twice.
impl<'de> Deserialize<'de> for Element {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Element {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("one object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((name, content)) = entries.next_entry::<String, Content>()? {
            match (name.as_str(), content) {
                (CLASS_KEY, Content::Text(class)) => self.class = Some(last_name(&class).into()),
                ("$id", Content::Text(id)) => self.id = Some(id),
                ("$ref", Content::Text(target)) => self.target = Some(target),
                ("$schema" | "$comment", _) => {}
                (_, content) => self.fields.push(Field { name, content, offset: None }),
            }
        }
        Ok(self)
    }
}
