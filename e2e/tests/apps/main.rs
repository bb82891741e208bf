//! Scenarios and the explorer, on real apps in real Chromium.

mod android;
mod devtools;
mod explorer;
mod faults;
mod in_page;
mod in_process;
mod scenarios;

use relaylab_e2e::{Lab, Output, repository};

fn example(path: &str) -> String {
    repository().join("test-packs/scenarios").join(path).display().to_string()
}

/// A pack with the example's files, and these tests.
fn example_pack(lab: &Lab, tests: &str, files: &[(&str, &str)]) -> String {
    let pack = lab.pack("p", tests, files);
    let folders = ["app", "flows", "parts"].map(example);
    Output::of(lab.command("cp").arg("-r").args(folders).arg(&pack)).exits(0);
    pack
}

/// The dialog comes within the first keys, and those that follow give it time.
const INTERRUPTED: &str = "<scenario><include file='flows/browse.xml'/>
    <repeat times='10'><key name='down'/><check focus='#previews'/><key name='up'/><check focus='#subtitles'/></repeat>
    </scenario>";

/// One unit for each seed, with these settings.
fn assert_the_dialog_is_always_handled(lab: &Lab, settings: &str) {
    let seeds: u64 = std::env::var("RELAYLAB_DIALOG_SEEDS").map_or(12, |count| count.parse().unwrap());
    let unit = |seed| {
        format!("[[test]]\nname = 's{seed}'\nscenario = 'a.xml'\napp = 'app/index.html?battery={seed}'\n{settings}\n")
    };
    let pack = example_pack(lab, &(1..=seeds).map(unit).collect::<String>(), &[("a.xml", INTERRUPTED)]);
    let output = lab.report(&["run", &pack]).exits(0);
    assert_eq!(output.count("passed"), seeds);
    let logs = lab.harness(&["show", output.run(), "--logs"]).stdout;
    assert_eq!(logs.matches("interrupted by").count() as u64, seeds);
}
