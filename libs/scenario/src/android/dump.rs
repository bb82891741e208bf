//! What `uiautomator dump` and `dumpsys window` print.

use std::collections::HashMap;

use crate::xml::{Cursor, Flaw, Tag};
use crate::{Declared, Probe, View};

/// The window that gets the keys.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Window {
    Titled(String),
    /// The system's dialogs about a package.
    Frozen(String),
    Crashed(String),
}

impl Window {
    /// From lines such as `mCurrentFocus=Window{5d1 u0 TITLE}`. There is one for each display, and some say `null`.
    pub fn focused(output: &str) -> Option<Self> {
        let inside = output.lines().find_map(|line| line.split_once("mCurrentFocus=Window{"))?.1;
        let title = inside.trim_end().trim_end_matches('}').splitn(3, ' ').nth(2)?;
        Some(match title.split_once(": ") {
            Some(("Application Not Responding", package)) => Self::Frozen(package.into()),
            Some(("Application Error", package)) => Self::Crashed(package.into()),
            _ => Self::Titled(title.into()),
        })
    }

    pub fn is_of(&self, package: &str) -> bool {
        matches!(self, Self::Titled(title) if title.split('/').next() == Some(package))
    }

    /// The app's own activities go by their class's last name, and any other window by its whole title.
    pub fn screen(&self, package: &str) -> String {
        match self {
            Self::Titled(title) if self.is_of(package) => title.rsplit(['.', '/']).next().unwrap_or_default().into(),
            Self::Titled(title) => title.clone(),
            Self::Frozen(package) => format!("Application Not Responding: {package}"),
            Self::Crashed(package) => format!("Application Error: {package}"),
        }
    }
}

#[derive(Default)]
struct Node {
    /// Its resource id without the package, after a `#`; or empty.
    name: String,
    class: String,
    /// The indices of its ancestors and itself, such as `/0/2/1`.
    path: String,
    text: String,
    /// Its own text, or else the first inside it.
    label: String,
    is_focused: bool,
    can_have_focus: bool,
}

pub(super) struct Hierarchy(Vec<Node>);

impl Hierarchy {
    pub fn read(dump: &str) -> Result<Self, String> {
        let (mut hierarchy, mut cursor) = (Self(Vec::new()), Cursor::new(dump));
        let read =
            cursor.child(None).and_then(|root| root.map(|root| hierarchy.add(&mut cursor, &root, "")).transpose());
        read.map(|_| hierarchy).map_err(|flaw| format!("cannot read uiautomator's dump: {}", flaw.message))
    }

    fn add(&mut self, cursor: &mut Cursor<'_>, parent: &Tag, path: &str) -> Result<(), Flaw> {
        while let Some(mut tag) = cursor.child(Some(parent))? {
            let names = ["index", "resource-id", "class", "text", "content-desc", "focused", "focusable", "enabled"];
            let [index, id, class, text, description, focused, focusable, enabled] =
                names.map(|name| tag.take(name).unwrap_or_default());
            let (at, path) = (self.0.len(), format!("{path}/{index}"));
            let text = if text.is_empty() { description } else { text };
            self.0.push(Node {
                name: id.rsplit('/').next().filter(|id| !id.is_empty()).map(|id| format!("#{id}")).unwrap_or_default(),
                class,
                path: path.clone(),
                text: text.split_whitespace().collect::<Vec<_>>().join(" "),
                label: String::new(),
                is_focused: focused == "true",
                can_have_focus: focusable == "true" && enabled == "true",
            });
            self.add(cursor, &tag, &path)?;
            self.0[at].label =
                self.0[at..].iter().map(|node| &node.text).find(|text| !text.is_empty()).cloned().unwrap_or_default();
            // A list hands its focus on to an item.
            self.0[at].can_have_focus &= self.0[at + 1..].iter().all(|inner| !inner.can_have_focus);
        }
        Ok(())
    }

    fn focused(&self) -> Option<&Node> {
        self.0.iter().rfind(|node| node.is_focused)
    }

    /// Makes what gives a node its id. The items of a list share their resource id.
    fn ids(&self) -> impl Fn(&Node) -> String {
        let mut uses = HashMap::<_, usize>::new();
        self.0.iter().for_each(|node| *uses.entry(&node.name).or_default() += 1);
        move |node| if !node.name.is_empty() && uses[&node.name] == 1 { node.name.clone() } else { node.path.clone() }
    }

    pub fn focus(&self) -> Option<View> {
        self.focused().map(|node| View {
            label: node.label.clone(),
            content: node.label.clone(),
            kind: format!("{}{}", node.class, node.name),
            ..View::new(self.ids()(node))
        })
    }

    pub fn answer(&self, probe: &Probe) -> bool {
        let matches = |node: &Node, selector: &str| [&*node.name, &node.path, &node.class, "*"].contains(&selector);
        match probe {
            Probe::Focus(selector) => self.focused().is_some_and(|node| matches(node, selector)),
            Probe::Visible(selector) => self.0.iter().any(|node| matches(node, selector)),
            Probe::Around(entry) => self.focused().is_some_and(|node| matches(node, entry)),
            Probe::Text(text) => self.0.iter().any(|node| node.text.contains(text)),
        }
    }

    /// Android reuses a list's views, so one that is never focused may well be reachable: none counts as offered.
    pub fn declared(&self) -> Vec<Declared> {
        let id = self.ids();
        let declare = |node: &Node| Declared { id: id(node), label: node.label.clone(), ..Declared::default() };
        self.0.iter().filter(|node| node.can_have_focus).map(declare).collect()
    }
}

#[cfg(test)]
mod tests {
    use relaylab_damage::fuzz_text;

    use super::*;

    const DUMP: &str = r#"<hierarchy rotation="0"><node index="0" resource-id="tv:id/list" focusable="true" enabled="true">
        <node index="0" resource-id="tv:id/row" focusable="true" enabled="true" focused="true"><node text="A &amp; B"/></node>
        <node index="1" resource-id="tv:id/row" focusable="true" enabled="true" content-desc="C&#10;D"/></node>
        <node index="1" resource-id="tv:id/play" class="Button" focusable="true" enabled="true"/></hierarchy>"#;

    #[test]
    fn damaged_dumps() {
        fuzz_text("a uiautomator dump", DUMP, |dump| {
            Hierarchy::read(dump).is_ok_and(|views| {
                let ids: Vec<_> = views.declared().into_iter().map(|view| view.id).collect();
                views.focus().is_some_and(|view| view.label == "A & B") && ids == ["/0/0", "/0/1", "#play"]
            })
        });
        fuzz_text("a window", "mCurrentFocus=null\r\n  mCurrentFocus=Window{5d1 u0 a.tv/a.tv.Home}\r\n", |output| {
            Window::focused(output).is_some_and(|window| window.screen("a.tv") == "Home")
        });
    }
}
