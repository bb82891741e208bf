//! Labs that a version stored open whole in every later one. `e2e/stored-labs/make` adds one.

use relaylab_e2e::{Lab, Output, repository};
use serde_json::Value;

/// Later versions may say more, and nothing less.
#[track_caller]
fn assert_includes(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            then.iter().for_each(|(key, value)| assert_includes(&now[key], value, &format!("{place}.{key}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_includes(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn open(archive: &std::path::Path) {
    let mut lab = Lab::default();
    Output::of(lab.command("tar").arg("-xzf").arg(archive)).exits(0);
    lab.env.insert("RELAYLAB_TOKEN".into(), lab.read("relay/admin-token").trim().into());
    lab.start_relay();
    let assert_says = |output: Output, file: &str| {
        let [now, then] = [output.stdout, lab.read(file)].map(|json| serde_json::from_str::<Value>(&json).unwrap());
        assert_includes(&now, &then, file);
    };
    for run in ["1", "2", "3"] {
        assert_says(lab.harness(&["show", run, "--json", "-"]), &format!("run-{run}.json"));
    }
    assert_says(lab.harness(&["pack", "list", "--json"]), "packs.json");
    lab.harness(&["show", "1", "--artifacts", "artifacts"]);
    Output::of(lab.command("grep").args(["-r", "kept", "artifacts"])).exits(0);
    lab.harness(&["history", "script/adds"]).says("passed");

    // The agent keeps its identity, and the job that it was in goes on, with its secret.
    lab.start_agent("box", &["--boot-id-file", &lab.write("boot", "a later boot")]);
    let open = lab.report(&["watch", "4"]);
    open.has(&["passed before", "error during", "passed after"]).explains("during", "the device restarted");
    lab.env.insert("RELAYLAB_TOKEN".into(), lab.read("tester-token").trim().into());
    lab.report(&["rerun", "1"]).exits(1).explains("script/fails", "on purpose");
    lab.harness(&["exec", "--device", "rack", "--", "true"]).exits(0);
}

#[test]
fn every_stored_lab_opens_whole() {
    let files = std::fs::read_dir(repository().join("e2e/stored-labs")).unwrap().map(|entry| entry.unwrap().path());
    let archives: Vec<_> = files.filter(|path| path.extension().is_some_and(|extension| extension == "gz")).collect();
    assert!(!archives.is_empty());
    archives.iter().for_each(|archive| open(archive));
}
