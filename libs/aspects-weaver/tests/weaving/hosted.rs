//! The runtime with `std`: its thread, and where its reports go.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use crate::package::Package;

static PACKAGE: LazyLock<Package> = LazyLock::new(|| {
    let package = Package::program("hosted", &["std"]);
    package.build(&[]);
    package
});

fn start(variables: &[(&str, &std::path::Path)], input: &str) -> Child {
    let mut command = PACKAGE.command();
    let child = command.envs(variables.iter().copied()).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    tell(&child, input);
    child
}

fn tell(child: &Child, input: &str) {
    writeln!(child.stdin.as_ref().unwrap(), "{input}").unwrap();
}

fn stderr(child: Child) -> String {
    String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap()
}

fn under_test(input: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    stderr(start(&[("RELAYLAB_ASPECTS_FILE", file.path())], input));
    std::fs::read_to_string(file.path()).unwrap()
}

#[test]
fn with_no_lab_violations_and_alarms_go_to_the_console() {
    assert_eq!(
        stderr(start(&[], "take 1\ntake -4\nexit")),
        "ALARM positive at take@src/program.rs:5: value=-4\n\
         @aspect violated hosted/positive pre alarm take@src/program.rs:5 value=-4\n"
    );
}

#[test]
fn a_crash_loses_no_aspect_and_no_first_violation() {
    assert_eq!(under_test("crash").matches("@aspect declared hosted/").count(), 4);
    let report = under_test("grow\ntake -4\ncrash");
    assert!(report.contains("@aspect fired hosted/room\n") && report.ends_with("value=-4\n"), "{report}");
    assert_eq!(report.matches("violated").count(), 1);
}

#[test]
fn on_another_machine_the_whole_report_goes_to_the_console() {
    let console = stderr(start(&[("RELAYLAB_ASPECTS_FILE", "-".as_ref())], "take 1"));
    assert!(console.contains("@aspect declared hosted/room\n") && console.ends_with("@aspect fired hosted/positive\n"));
}

#[test]
fn a_flood_is_counted_to_the_last_violation() {
    let report = under_test("flood 5000");
    let dropped = report.lines().filter_map(|line| line.strip_prefix("@aspect dropped hosted/positive "));
    let dropped: usize = dropped.map(|count| count.parse::<usize>().unwrap()).sum();
    assert_eq!(dropped + report.matches("violated").count(), 5000);
}

#[test]
fn a_report_that_cannot_be_written_fails_the_program() {
    let output = PACKAGE.command().env("RELAYLAB_ASPECTS_FILE", "missing/report").output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("cannot write"));
}

#[test]
fn the_watchdog_reports_each_hung_call_to_an_agent_that_comes_late_and_restarts() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("agent");
    let mut program = start(&[("RELAYLAB_ASPECTS_SOCKET", &socket)], "take -1\nhang 300");
    let mut alarm = String::new();
    BufReader::new(program.stderr.as_mut().unwrap()).read_line(&mut alarm).unwrap();
    let listener = UnixListener::bind(&socket).unwrap();
    let lines = || BufReader::new(listener.accept().unwrap().0).lines().map(Result::unwrap);
    let mut first = lines();
    assert!(first.any(|line| line.ends_with("value=-1")));
    let mut hung = 0;
    while hung < 300 {
        let line = first.next().unwrap();
        let dropped = line.strip_prefix("@aspect dropped hosted/prompt ").map_or(0, |count| count.parse().unwrap());
        hung += dropped + usize::from(line.contains("violated hosted/prompt time record hang@src/program.rs:9 still"));
    }
    assert_eq!(hung, 300);
    drop(first);
    tell(&program, "take -2");
    assert!(lines().next().unwrap().ends_with("value=-2"));
    assert!(!stderr(program).contains("@aspect"));
}

#[test]
fn what_no_agent_has_taken_by_the_exit_is_printed() {
    let console = stderr(start(&[("RELAYLAB_ASPECTS_SOCKET", "missing".as_ref())], "take -1"));
    assert!(console.contains("@aspect violated hosted/positive"), "{console}");
}

#[test]
fn panics_keep_their_lines() {
    for (input, place) in [("divide 3", "/src/arithmetic.rs:4:"), ("divide 0", "/aspects.toml:22:8")] {
        let console = stderr(start(&[], input));
        assert!(console.contains(place), "{console}");
    }
}
