//! Writes scenario files, for the recorder and the explorer.

use quick_xml::escape::escape;

use crate::{Key, Sensing};

/// Collects steps. Presses of one key in a row become one step.
#[derive(Clone, Debug, Default)]
pub struct Writer {
    lines: Vec<String>,
    last_key: Option<(Key, u64)>,
}

/// Text as a scenario must spell it to get the same text back. XML cannot hold control characters.
fn literal(text: &str) -> String {
    escape(text.replace(char::is_control, " ").replace("${", "$${")).into_owned()
}

fn opening(name: &str, attributes: &[(&str, &str)]) -> String {
    let given = attributes.iter().filter(|(_, value)| !value.trim().is_empty());
    let written: String = given.map(|(name, value)| format!(r#" {name}="{}""#, literal(value))).collect();
    // In double quotes these two need no escape, and selectors are full of them.
    format!("<{name}{}", written.replace("&gt;", ">").replace("&apos;", "'"))
}

impl Writer {
    pub fn key(&mut self, key: Key) {
        let times = self.last_key.filter(|(last, _)| *last == key).map_or(1, |(_, times)| times + 1);
        if times > 1 {
            self.lines.pop();
        }
        let count = if times > 1 { times.to_string() } else { String::new() };
        self.element("key", &[("name", &key.to_string()), ("times", &count)]);
        self.last_key = Some((key, times));
    }

    pub fn text(&mut self, text: &str) {
        self.line(format!("<text>{}</text>", literal(text)));
    }

    /// Attributes with an empty value are left out, and so is a check with none.
    pub fn check(&mut self, attributes: &[(&str, &str)]) {
        if attributes.iter().any(|(_, value)| !value.trim().is_empty()) {
            self.element("check", attributes);
        }
    }

    pub fn comment(&mut self, text: &str) {
        self.line(format!("<!-- {} -->", text.replace(char::is_control, " ").replace("--", "\u{2013}")));
    }

    fn element(&mut self, name: &str, attributes: &[(&str, &str)]) {
        self.line(opening(name, attributes) + "/>");
    }

    fn line(&mut self, line: String) {
        self.lines.push(line);
        self.last_key = None;
    }

    pub fn lines(&self) -> &[String] {
        &self.lines
    }

    /// The whole file. `attributes` are the root's, beside those for `sensing`.
    pub fn document(&self, attributes: &[(&str, &str)], sensing: &Sensing) -> String {
        let remote = if sensing.remote == Default::default() { String::new() } else { sensing.remote.to_string() };
        let hooks = [
            ("focus", &sensing.focus),
            ("markers", &sensing.markers),
            ("focus-hook", &sensing.focus_hook),
            ("screen-hook", &sensing.screen_hook),
        ];
        let hooks = hooks.map(|(name, value)| (name, value.as_deref().unwrap_or_default()));
        let root = opening("scenario", &[attributes, &hooks, &[("remote", &remote)]].concat());
        let steps: String = self.lines.iter().map(|line| format!("  {line}\n")).collect();
        format!("{root}>\n{steps}</scenario>\n")
    }
}
