//! The manual's examples, run as they are written, with the files that they name. Those that need a rig of other tests are with those.

mod apps;
mod aspects;
mod deployment;
mod packs;
mod relations;

use std::collections::BTreeSet;

use relaylab_e2e::manual::{blocks, example, pages};
use relaylab_e2e::{Lab, repository};

/// A text of each example that no test can run, and why.
const NOT_RUN: [(&str, &str); 5] = [
    ("adb push", "needs a phone"),
    ("--profile fleet", "needs PostgreSQL's and nginx's images"),
    ("target/dist/relay", "needs every cross build"),
    ("job_name", "needs Prometheus"),
    ("target/release/load", "is a benchmark"),
];

/// A GoogleTest program with one case.
fn write_gtest(lab: &Lab, name: &str) {
    let script = "#!/bin/sh\n[ \"$1\" != --gtest_list_tests ] || exec printf 'Player.\\n  Plays\\n'\ncat <<END\n\
                  [==========] Running 1 test from 1 test suite.\n[ RUN      ] Player.Plays\n[       OK ] Player.Plays (0 ms)\n\
                  [==========] 1 test from 1 test suite ran. (0 ms total)\n[  PASSED  ] 1 test.\nEND\n";
    lab.write_program(name, script);
}

#[test]
fn every_example_is_in_a_test() {
    let mut used = BTreeSet::new();
    for file in relaylab_pack::files_under(&repository().join("e2e/tests")).unwrap() {
        let source = std::fs::read_to_string(file.source).unwrap_or_default();
        for call in source.split("example(").skip(1) {
            if let ["", page, ", ", language, ", ", text, ..] = call.splitn(7, '"').collect::<Vec<_>>()[..] {
                used.insert(example(page, language, text));
            }
        }
    }
    let builds_the_project = |line: &str| {
        let program = line.split_whitespace().find(|word| !word.contains('='));
        program.is_none_or(|program| program == "cargo" || program.starts_with(".ci/"))
    };
    let mut missing = Vec::new();
    for (path, page) in pages() {
        // A block with no language is a diagram or output.
        for (_, text) in blocks(&page).filter(|(language, text)| !language.is_empty() && !used.contains(*text)) {
            if !text.lines().all(builds_the_project) && !NOT_RUN.iter().any(|(part, _)| text.contains(part)) {
                missing.push(format!("{path}: {text}"));
            }
        }
    }
    assert!(missing.is_empty(), "no test runs these:\n{}", missing.join("\n"));
}
