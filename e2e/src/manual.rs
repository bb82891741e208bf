//! The manual's pages and examples, and a shell in which to follow them.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use crate::{Lab, Output, Process, binary, repository};

/// By their path in the checkout.
pub fn pages() -> BTreeMap<String, String> {
    let names = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let paths = names.map(|name| format!("docs/{}", name.display())).chain(["README.md".into()]);
    let read = |path: String| (path.clone(), std::fs::read_to_string(repository().join(path)).unwrap());
    paths.filter(|path| path.ends_with(".md")).map(read).collect()
}

/// Each fenced block's language and text.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

pub fn examples<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    blocks(page).filter(|(own, _)| *own == language).map(|(_, text)| text).collect()
}

/// The first example in this language that has `text` in it, on the page of docs/ with this name, or in the `README`.
#[track_caller]
pub fn example(page: &str, language: &str, text: &str) -> String {
    let path = if page == "README" { "README.md".into() } else { format!("docs/{page}.md") };
    let page = std::fs::read_to_string(repository().join(&path)).unwrap();
    let found = examples(&page, language).into_iter().find(|example| example.contains(text));
    found.unwrap_or_else(|| panic!("{path} has no example with {text:?}")).into()
}

/// Asserts that `real` has every field that an example of output shows, with the same type.
#[track_caller]
pub fn assert_looks_like(real: &Value, example: &str) {
    fn has(real: &Value, shown: &Value) -> bool {
        match (real, shown) {
            (Value::Object(real), Value::Object(shown)) => {
                shown.iter().all(|(key, shown)| real.get(key).is_some_and(|real| has(real, shown)))
            }
            (Value::Array(real), Value::Array(shown)) => real.first().is_some_and(|real| has(real, &shown[0])),
            _ => std::mem::discriminant(real) == std::mem::discriminant(shown),
        }
    }
    assert!(has(real, &serde_json::from_str(example).unwrap()), "{real} is not like {example}");
}

impl Lab {
    /// Puts a shell script on the lab's path, in place of a program that needs hardware or that a test must not run.
    pub fn fake_program(&self, name: &str, script: &str) {
        self.write_program(&format!("bin/{name}"), format!("#!/bin/sh -e\n{script}"));
    }

    /// With the project's programs on its path.
    pub fn shell_command(&self, script: &str) -> Command {
        let mut shell = self.command("sh");
        shell.args(["-ec", script]).env("PATH", format!("{}:{}", binary("").display(), self.env["PATH"]));
        shell
    }

    /// Every command of the script must succeed.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Output {
        Output::of(&mut self.shell_command(script)).exits(0)
    }

    /// Starts one command that stays, with its output in the file `log`.
    pub fn spawn_line(&self, line: &str, log: &str) -> Process {
        Process::spawn(&mut self.shell_command(&format!("exec env {line}")), &self.path(log))
    }
}
