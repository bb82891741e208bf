//! bats, pytest and plain shell.

use relaylab_e2e::{Lab, Output};

#[test]
#[ignore = "needs bats"]
fn bats_gives_the_counts_of_its_own_summary() {
    let lab = Lab::start(&[], &["board"]);
    let tests = "@test 'tunes' { true; }\n@test 'seeks' {\n echo 'ok 3 forged'\n false\n}\n@test 'records' { skip 'no disk'; }\n";
    lab.write("tv.bats", tests);
    Output::of(lab.command("bats").args(["--pretty", "tv.bats"]).env("TERM", "xterm"))
        .says("3 tests, 1 failure, 1 skipped");
    for formatter in ["tap", "tap13"] {
        let output =
            lab.report(&["exec", "--format", "tap", "--", "bats", "--formatter", formatter, "tv.bats"]).exits(1);
        let output = output.has(&["passed bats/tunes", "failed bats/seeks", "skipped bats/records"]);
        assert!(output.result("bats/seeks")["log"].as_str().unwrap().contains("forged"));
        output.explains("bats/seeks", "line 4").explains("bats/records", "no disk");
    }
}

const PYTEST: &str = r#"
import pytest
def test_tunes(): pass
def test_seeks(): assert 1 == 2, "too <far>"
def test_records(): pytest.skip("no disk")
@pytest.mark.xfail
def test_rotates(): assert False
@pytest.mark.parametrize("level", [1, "é"])
def test_volume(level): pass
@pytest.fixture
def tuner():
    yield
    raise OSError("stuck")
def test_releases(tuner): pass
"#;

#[test]
#[ignore = "needs pytest"]
fn pytest_gives_the_counts_of_its_own_summary() {
    let lab = Lab::start(&[], &["board"]);
    let manifest = "[[test]]\nname = 'py'\ncommand = ['pytest', '--junitxml=out/report.xml']\nformat = 'junit'\nresults = 'out/*.xml'";
    let pack = lab.pack("suite", manifest, &[("test_tv.py", PYTEST)]);
    let output = lab.report(&["run", &pack]).exits(1).explains("py/test_tv.test_seeks", "too <far>");
    let output = output.explains("py/test_tv.test_releases", "stuck");
    assert_eq!(["passed", "failed", "skipped", "error"].map(|status| output.count(status)), [3, 2, 2, 0]);
    // pytest counts the test whose tear-down failed twice: as passed and as an error.
    Output::of(lab.command("pytest").arg(&pack)).says("1 failed, 4 passed, 1 skipped, 1 xfailed, 1 error");
}

#[test]
fn only_result_files_that_the_command_wrote_count() {
    let lab = Lab::start(&[], &["board"]);
    let run = |script: &str| {
        let manifest =
            format!("[[test]]\nname = 't'\ncommand = ['sh', '-c', '{script}']\nformat = 'junit'\nresults = '*.xml'");
        let stale = "<testsuite><testcase name='a'/></testsuite>";
        lab.report(&["run", &lab.pack("suite", &manifest, &[("stale.xml", stale)])])
    };
    run("true").exits(3).has(&["error t"]).explains("t", "no file");
    run("cp stale.xml new.xml").exits(0).has(&["passed t/a"]);
    run("cp stale.xml new.xml; : > empty.xml").exits(3).has(&["passed t/a", "error t"]).explains("t", "empty.xml");
}

#[test]
fn passes_are_not_green_when_the_program_stops_short_or_fails() {
    let lab = Lab::start(&[], &["board"]);
    let exec = |script: &str| lab.report(&["exec", "--format", "tap", "--", "sh", "-c", script]);
    exec("echo 1..2; echo ok 1 a").exits(3).has(&["passed sh/a", "error sh"]).explains("sh", "plans 2");
    exec("echo 1..1; echo ok 1 a; exit 2").exits(1).has(&["passed sh/a", "failed sh"]);
    exec("true").exits(3).has(&["error sh"]);
}
