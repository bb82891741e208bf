//! `relations` units, on agents, against servers that the tests start.

mod meilisearch;
mod processors;
mod video_api;

use std::collections::BTreeSet;

use relaylab_e2e::{Lab, Output, repository};

fn example() -> String {
    repository().join("test-packs/video-api").display().to_string()
}

/// The example's files under another `pack.toml`, with its server.
fn pack(lab: &Lab, keys: &str, tests: &str, files: &[(&str, &str)]) -> String {
    let copied = lab.command("cp").args(["-r", &example(), "pack"]).status();
    assert!(copied.unwrap().success());
    lab.pack(
        "pack",
        &format!("{keys}\n[[server]]\nname = 'videos'\ntype = 'http'\nscript = 'server/videos.js'\n{tests}"),
        files,
    )
}

/// The relations that have a test of this status, in the units whose names start so.
fn relations(output: &Output, unit: &str, status: &str) -> String {
    let chosen = output.results().iter().filter(|result| result["status"] == status);
    let names = chosen.filter_map(|result| result["test"].as_str()?.strip_prefix(unit)?.split('/').next());
    names.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" ")
}
