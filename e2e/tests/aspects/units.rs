//! The robot by itself, and aspects as the tests of a command.

use relaylab_e2e::{Output, binary};

use super::*;

#[test]
fn the_robot_follows_the_papers_limits() {
    let output = Output::of(&mut Lab::default().command(binary("robot"))).exits(0);
    let violations: Vec<_> = output.stdout.lines().filter_map(|line| line.strip_prefix("  violated robot/")).collect();
    let expected = [
        "sound-level: decibels=43 (refuse",
        "sound-level: decibels=139 (refuse",
        "camera-memory: free_bytes=14586 needed_bytes=19900 (refuse",
        "turn-time: ",
    ];
    assert_eq!(violations.len(), expected.len(), "{output}");
    assert!(violations.iter().zip(expected).all(|(line, start)| line.starts_with(start)), "{output}");
    let pictures: Vec<_> = output.stdout.lines().filter(|line| line.contains("picture")).map(str::trim).collect();
    assert_eq!(
        pictures.join("; "),
        "picture 1 at 30 degrees; picture 2 at 120 degrees; picture 3 at 200 degrees; no picture; no picture; \
         no picture; picture 4 at 150 degrees"
    );
}

#[test]
fn each_aspect_of_a_command_is_a_test() {
    let lab = Lab::default();
    let pack = lab.pack("p", &format!("[[test]]\nname = 'patrol'\ncommand = [{:?}]", binary("robot")), &[]);
    lab.report(&["run", &pack])
        .exits(1)
        .has(&[
            "passed patrol",
            "passed patrol/robot/heading",
            "passed patrol/robot/modes",
            "failed patrol/robot/sound-level",
            "failed patrol/robot/camera-memory",
            "failed patrol/robot/turn-time",
        ])
        .explains("patrol/robot/sound-level", "violated 2 times: decibels=43 (pre at Sensor::receive, src/sensor.rs:")
        .explains("patrol/robot/turn-time", "violated once");
}

/// Runs a shell script in which `say` writes report lines to the unit's file.
fn run(settings: &str, script: &str) -> Output {
    let lab = Lab::default();
    let script = format!("say() {{ printf '@aspect %s\\n' \"$@\" >> \"$RELAYLAB_ASPECTS_FILE\"; }}\n{script}");
    let manifest = format!("[[test]]\nname = 'u'\ncommand = ['sh', 'u.sh']\n{settings}");
    lab.report(&["run", &lab.pack("p", &manifest, &[("u.sh", &script)])])
}

#[test]
fn nothing_but_a_firing_with_no_violation_passes() {
    run("", "say 'declared p/idle' 'declared p/used' 'fired p/used'")
        .exits(3)
        .has(&["passed u", "passed u/p/used", "not_run u/p/idle"])
        .explains("u/p/idle", "never fired");
    run("", "say 'fired p/a' 'dropped p/a 7'").exits(1).explains("u/p/a", "violated 7 times");
    run("", "say 'fired p/a' 'unwatched p/a'").exits(3).explains("u/p/a", "raise `watches`");
    run("", "say 'fired p/a' 'violated p/a pr'").exits(3).explains("u/aspects", "garbled");
}

#[test]
fn a_violation_is_not_lost_to_the_way_in_which_it_is_written() {
    let line = "violated p/a pre record f n=1";
    run("", &format!("printf '@aspect\\t{}\\n'", line.replace(' ', " \\t"))).exits(1).explains("u/p/a", "n=1 (pre");
    for garbled in [format!("@aspect: {line}"), "@aspect VIOLATED p/a".into(), "@aspect violated nameless".into()] {
        run("", &format!("echo '{garbled}'")).exits(3).explains("u/aspects", "garbled");
    }
    for loss in ["echo '@aspect fired p/a' >", ": >", "rm"] {
        let script = format!("say '{line}'; {loss} \"$RELAYLAB_ASPECTS_FILE\"");
        run("", &script).exits(3).explains("u/aspects", "RELAYLAB_ASPECTS_FILE");
    }
}

#[test]
fn an_aspect_does_not_stand_in_for_a_units_own_tests() {
    let no_tests = "printf '\\nrunning 0 tests\\n\\ntest result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\\n'";
    let output = run("format = 'libtest'", &format!("say 'fired p/a'; {no_tests}"));
    assert!(output.code != Some(0) && output.count("passed") == 0, "{output}");
}

#[test]
fn reports_in_the_output_count_once() {
    let line = "violated board/a pre record f@x.rs:1 n=1";
    run("format = 'tap'", &format!("echo 1..1; echo ok 1 boots; printf '[0.5] @aspect {line}\\r\\n'"))
        .exits(1)
        .has(&["passed u/boots", "failed u/board/a"]);
    run("", &format!("say '{line}'; echo '@aspect {line}'")).exits(1).explains("u/board/a", "violated once");
    run("", "echo 'the @aspect ratio is 16:9'").exits(0).has(&["passed u"]);
}

#[test]
fn a_secret_that_was_cut_with_the_values_is_masked() {
    let lab = Lab::default();
    let line = r#"echo "@aspect violated p/a pre record f token=${tok%6789}..." | tee -a "$RELAYLAB_ASPECTS_FILE""#;
    let pack = lab.pack("p", "secrets = ['tok']\n[[test]]\nname = 'u'\ncommand = ['sh', 'u.sh']", &[("u.sh", line)]);
    let output = lab.report(&["run", &pack, "--secret", "tok=SEKRET0123456789"]).exits(1);
    assert!(!output.explains("u/p/a", "token=************...").to_string().contains("SEKRET"));
}
