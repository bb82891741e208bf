//! Retries, reruns, comparisons, known failures, reports and offline devices.

use relaylab_e2e::{Lab, Output, binary, unit};

/// A TAP unit that prints the lab's file named after it and its attempt.
fn scripted(lab: &Lab, name: &str, attempts: &[&str]) -> String {
    (1..).zip(attempts).for_each(|(attempt, tap)| _ = lab.write(&format!("{name}.{attempt}"), tap));
    unit(name, &format!("cat $LAB/{name}.$RELAYLAB_ATTEMPT"), "format = 'tap'")
}

#[test]
fn retries_mark_flaky_tests_keep_attempts_and_never_lose_a_failure() {
    let lab = Lab::start(&[], &["box"]);
    let manifest = [
        scripted(&lab, "flaky", &["1..2\nok a\nnot ok b\n", "1..2\nok a\nok b\n"]),
        scripted(&lab, "cut", &["1..2\nok a\n", "1..2\nok a\nok b\n"]),
        scripted(&lab, "vanishes", &["1..2\nok a\nnot ok b\n", "1..1\nok a\n"]),
        scripted(&lab, "dodges", &["1..2\nnot ok x\nok x\n", "1..2\nok x # SKIP\nok x\n"]),
        unit("broken", "echo x >> $LAB/tries; false", ""),
    ];
    let output = lab.report(&["run", &lab.pack("p", &manifest.concat(), &[]), "--retries", "2"]).exits(1).has(&[
        "passed flaky/a",
        "passed flaky/b",
        "passed cut/a",
        "passed cut/b",
        "passed vanishes/a",
        "failed vanishes/b",
        "failed dodges/x",
        "passed dodges/x",
        "failed broken",
    ]);
    let flaky = output.result("flaky/b");
    assert!(flaky["flaky"] == true && flaky["attempt"] == 2 && flaky["earlier_attempts"][0]["status"] == "failed");
    assert_eq!((output.count("flaky"), &output.report["withdrawn"][0]["test"]), (1, &"cut".into()));
    assert_eq!((lab.read("tries").lines().count(), &output.result("broken")["attempt"]), (3, &3.into()));
}

#[test]
fn a_rerun_executes_only_what_did_not_pass_from_the_same_bundle() {
    let lab = Lab::start(&[], &["a", "b"]);
    let check = "echo $RELAYLAB_DEVICE >> $LAB/ran; [ $RELAYLAB_DEVICE = a ] || [ -e $LAB/mended ]";
    let pack = lab.pack("p", &(unit("fine", "echo fine >> $LAB/ran", "") + &unit("check", check, "")), &[]);
    lab.harness(&["run", &pack, "--label", "commit=abc"]).exits(1);
    std::fs::remove_dir_all(pack).unwrap();
    lab.write("ran", "");
    lab.report(&["rerun", "1"]).exits(1).has(&["passed fine", "passed fine", "passed check", "failed check"]);
    lab.write("mended", "");
    let output =
        lab.report(&["rerun", "2"]).exits(0).has(&["passed fine", "passed fine", "passed check", "passed check"]);
    assert_eq!((lab.read("ran").as_str(), &output.report["labels"]["commit"]), ("b\nb\n", &"abc".into()));
    lab.harness(&["rerun", "3"]).exits(2).says("nothing to rerun");

    let history = lab.json(&["history", "check", "--device", "b"]);
    let statuses: Vec<_> = history.as_array().unwrap().iter().map(|entry| entry["result"]["status"].clone()).collect();
    assert_eq!(statuses, ["passed", "failed", "failed"]);
    assert_eq!(lab.json(&["history", "fine"]).as_array().unwrap().len(), 2);
    assert_eq!(lab.json(&["runs", "--label", "commit=abc"]).as_array().unwrap().len(), 3);
    assert_eq!(lab.json(&["runs", "--label", "commit=xyz"]).as_array().unwrap().len(), 0);
}

#[test]
fn compare_says_what_broke() {
    let lab = Lab::default();
    let pack = lab.pack(
        "p",
        &scripted(&lab, "u", &["1..6\nok same\nok breaks\nnot ok mends\nok goes\nok wobbles\nnot ok stays\n"]),
        &[],
    );
    lab.harness(&["run", &pack]).exits(1);
    let later = "1..6\nok same\nnot ok breaks\nok mends\nok new\nSTATUS wobbles\nnot ok stays\n";
    scripted(&lab, "u", &[&later.replace("STATUS", "not ok"), &later.replace("STATUS", "ok")]);
    lab.harness(&["run", &pack, "--retries", "1"]).exits(1);
    lab.harness(&["compare", "1", "2"]).exits(1).says("New failures (1)\n  u/breaks on local").says("1 unchanged");
    let changes = lab.json(&["compare", "1", "2"])["changes"].as_array().unwrap().clone();
    let changes: Vec<_> =
        changes.iter().map(|change| format!("{} {}", change["kind"], change["test"]).replace('"', "")).collect();
    let expected = [
        "new_failure u/breaks",
        "missing u/goes",
        "flaky u/wobbles",
        "fixed u/mends",
        "still_failing u/stays",
        "added u/new",
    ];
    assert_eq!(changes, expected);
    lab.harness(&["compare", "1", "1"]).exits(0);
}

#[test]
fn known_failures_excuse_only_failures_on_their_devices() {
    let lab = Lab::start(&[], &["old", "new"]);
    let manifest = [unit("bad", "false", ""), unit("mended", "true", ""), unit("cut", "echo 1..1", "format = 'tap'")];
    let pack = lab.pack("p", &manifest.concat(), &[]);
    let known = lab.write("known.toml", "[[failure]]\ntest = '*'\nselector = 'old'\nbug = 'https://bugs.test/7'\n");
    let run = |options: &[&str]| lab.report(&[&["run", &pack, "--known-failures", &known], options].concat());
    let output = run(&["-d", "old", "--test", "bad", "--test", "mended"]).exits(0).says("Unexpected passes");
    assert_eq!((output.count("excused"), output.count("unexpected_passes")), (1, 1));
    assert_eq!(output.result("bad")["known_bug"], "https://bugs.test/7");
    run(&["-d", "old"]).exits(3);
    run(&["--test", "bad"]).exits(1);
    lab.write("known.toml", "[[failure]]\ntest = 'a'\nbugs = 'x'\n");
    run(&[]).exits(2).says("known.toml:3:1: unknown key `bugs`; did you mean `bug`?");
}

#[test]
fn every_report_agrees_with_the_verdict_and_keeps_markup_as_text() {
    let lab = Lab::default();
    let script = r#"test("<b>&`|\u001b\"", (t) => { t.log("]]>\u0000\n```"); assert.fail("<a>"); });
        test("ok", () => {}); test("ok", () => {}); test.skip("later");"#;
    let manifest = "[[test]]\nname = 'u'\nscript = 'u.js'\n[[test]]\nname = 'absent'\ncommand = ['no-such-program']";
    let pack = lab.pack("p", manifest, &[("u.js", script)]);
    let output = lab.report(&["run", &pack, "--junit", "out/junit.xml", "--markdown", "summary.md"]).exits(1);
    let summary = serde_json::json!({"passed": 2, "failed": 1, "error": 1, "skipped": 1, "not_run": 0});
    assert_eq!((&output.report["format"], &output.report["verdict"]), (&1.into(), &"failed".into()));
    assert_eq!(output.report["summary"], summary);
    assert!(lab.read("summary.md").contains("| `local` | 2 | 1 | 1 | 1 | 0 |"));
    assert!(lab.read("summary.md").contains("\n    ```\n"));
    assert!(lab.read("out/junit.xml").contains(r#"tests="5" failures="1" errors="1" skipped="1""#));
    // The project's own JUnit reader takes it back.
    let read_back = lab.report(&["exec", "--format", "junit", "--", "cat", "out/junit.xml"]).exits(1);
    assert_eq!(
        [read_back.count("passed"), read_back.count("failed"), read_back.count("skipped")],
        [2, 2, 1],
        "{read_back}"
    );

    lab.write("p/pack.toml", "broken");
    lab.harness(&["run", &pack, "--junit", "out/junit.xml"]).exits(2);
    assert!(!lab.path("out/junit.xml").exists(), "an old report could be taken for this run's");
}

#[test]
fn an_offline_devices_results_are_imported_once() {
    let lab = Lab::start(&[], &[]);
    let manifest = [
        unit("a", r"printf '\377data' > out.bin", "artifacts = ['out.bin']"),
        unit("killer", "kill -9 $PPID", ""),
        unit("b", "false", ""),
        unit("hdr", "true", "requires = 'hdr'"),
    ];
    lab.harness(&["bundle", &lab.pack("p", &manifest.concat(), &[])]).exits(0).says("p.bundle");
    let offline = || Output::of(lab.command(binary("microagent")).args(["run", "p.bundle", "--name", "island"]));
    assert_eq!(offline().code, None);
    offline().exits(1).says("harness import results.jsonl");

    let whole = lab.read("results.jsonl");
    lab.harness(&["import", &lab.write("cut.jsonl", &whole[..whole.len() - 10])]).exits(2).says("cut short");
    lab.harness(&["import", &lab.write("edited.jsonl", whole.replace("failed", "passed"))]).exits(2).says("damaged");
    offline().exits(2).says("results.jsonl exists");
    for file in ["results.jsonl".into(), lab.write("windows.jsonl", format!("\u{feff}{}", whole.replace('\n', "\r\n")))]
    {
        let output = lab.report(&["import", &file, "--artifacts", "out"]).exits(1);
        assert_eq!(output.has(&["passed a", "error killer", "failed b", "skipped hdr"]).run(), "1");
    }
    assert_eq!(std::fs::read(lab.path("out/island/a/out.bin")).unwrap(), b"\xffdata");
    assert_eq!(lab.json(&["runs"]).as_array().unwrap().len(), 1);
}

#[test]
fn an_installed_pack_runs_by_name_and_a_version_keeps_its_content() {
    let lab = Lab::start(&[], &["box"]);
    lab.harness(&["pack", "push", &lab.pack("p", &unit("t", "true", ""), &[])]).exits(0).says("p@1.0.0");
    let changed = lab.pack("p", &unit("t", "false", ""), &[]);
    lab.harness(&["pack", "push", &changed]).exits(2).says("--replace");
    lab.harness(&["run", "p@1.0.0"]).exits(0);
    lab.harness(&["pack", "push", &changed, "--replace"]).exits(0);
    lab.harness(&["run", "p@latest"]).exits(1);
    lab.harness(&["run", "p@2"]).exits(2).says("the lab has 1.0.0");
    lab.harness(&["pack", "remove", "p@1.0.0"]).exits(0);
    lab.harness(&["pack", "list"]).says("No packs");
}
