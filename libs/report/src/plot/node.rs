//! A tree of HTML and SVG elements. The report writes it as markup. The dashboard, whose policy lets no string become
//! markup, gets it as JSON.

use std::collections::BTreeMap;
use std::fmt;

use quick_xml::escape::escape;
use serde::Serialize;

use crate::printable;

#[derive(Debug, Serialize)]
pub struct Node {
    tag: &'static str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<&'static str, String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Node>,
}

pub(super) fn node(tag: &'static str) -> Node {
    Node { tag, attributes: BTreeMap::new(), text: String::new(), children: Vec::new() }
}

pub(super) fn svg(height: f64) -> Node {
    node("svg").with("width", "100%").y("height", height)
}

pub(super) fn line(class: &str, [x1, x2]: [f64; 2], [y1, y2]: [f64; 2]) -> Node {
    node("line").class(class).x("x1", x1).x("x2", x2).y("y1", y1).y("y2", y2)
}

/// `anchor` is `start`, `middle` or `end`.
pub(super) fn label(text: impl AsRef<str>, x: f64, y: f64, anchor: &str) -> Node {
    node("text").x("x", x).y("y", y).with("text-anchor", anchor).text(text)
}

impl Node {
    pub(super) fn with(mut self, name: &'static str, value: &str) -> Self {
        self.attributes.insert(name, printable(value).into());
        self
    }

    pub(super) fn class(self, class: &str) -> Self {
        self.with("class", class)
    }

    /// As a share of the width.
    pub(super) fn x(self, name: &'static str, share: f64) -> Self {
        self.with(name, &format!("{:.2}%", 100.0 * share))
    }

    /// In pixels.
    pub(super) fn y(self, name: &'static str, pixels: f64) -> Self {
        self.with(name, &format!("{pixels:.1}"))
    }

    pub(super) fn text(mut self, text: impl AsRef<str>) -> Self {
        self.text = printable(text.as_ref()).into();
        self
    }

    pub(super) fn child(self, child: Node) -> Self {
        self.children([child])
    }

    pub(super) fn children(mut self, children: impl IntoIterator<Item = Node>) -> Self {
        self.children.extend(children);
        self
    }
}

impl fmt::Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "<{}", self.tag)?;
        self.attributes.iter().try_for_each(|(name, value)| write!(out, " {name}=\"{}\"", escape(value)))?;
        write!(out, ">{}", escape(&self.text))?;
        self.children.iter().try_for_each(|child| child.fmt(out))?;
        write!(out, "</{}>", self.tag)
    }
}
