use relaylab_protocol::Format;

use crate::{Reading, read};

pub const PRETTY: &str = "
running 5 tests
test a ... ok <0.250s>
test b - should panic ... ok
test c ... FAILED
test src/lib.rs - d (line 3) ... ignored, needs a tuner
test e    ... bench:       1,234.50 ns/iter (+/- 7)

failures:

---- c stdout ----
running 1 test
test inner ... ok
test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out
thread 'c' panicked at c.rs:1:1:
too quiet
note: run with a backtrace

failures:
    c

test result: FAILED. 2 passed; 1 failed; 1 ignored; 1 measured; 0 filtered out; finished in 0.00s
";

pub const JSON: &str = r#"{ "type": "suite", "event": "started", "test_count": 2 }
{ "type": "test", "event": "started", "name": "a" }
{ "type": "test", "event": "started", "name": "b" }
{ "type": "test", "name": "b", "event": "failed", "exec_time": 0.5, "stdout": "Error: gone\n" }
{ "type": "test", "name": "a", "event": "ok" }
{ "type": "suite", "event": "failed", "passed": 1, "failed": 1, "ignored": 0, "measured": 0, "filtered_out": 0 }
"#;

fn libtest(stream: &str) -> Reading {
    read(Format::Libtest, stream)
}

fn footer(passed: u32, failed: u32, ignored: u32) -> String {
    let verdict = if failed == 0 { "ok" } else { "FAILED" };
    format!(
        "\ntest result: {verdict}. {passed} passed; {failed} failed; {ignored} ignored; 0 measured; 0 filtered out\n"
    )
}

#[test]
fn a_failure_gets_the_output_that_is_printed_at_the_end() {
    let reading = libtest(PRETTY).complete().has(&[
        "passed a",
        "passed b",
        "skipped src/lib.rs - d (line 3)",
        "passed e",
        "failed c",
    ]);
    assert_eq!(reading.message(4), "thread 'c' panicked at c.rs:1:1:\ntoo quiet");
    assert!(reading.log(4).contains("test inner"));
    assert_eq!((reading.cases[0].duration_ms, reading.cases[3].measurements[0].value), (Some(250.0), 1234.5));
    assert_eq!(libtest(&PRETTY.repeat(2)).complete().cases.len(), 10);
}

#[test]
fn json_events_may_overlap_and_be_huge() {
    let reading = libtest(JSON).complete().has(&["failed b", "passed a"]);
    assert_eq!((reading.message(0), reading.cases[0].duration_ms), ("Error: gone", Some(500.0)));
    libtest(&JSON.replace("gone", &"x".repeat(1 << 20))).complete().has(&["failed b", "passed a"]);
}

#[test]
fn uncaptured_output_cannot_pass_a_test() {
    let stream = format!("running 2 tests\ntest a ... hello\nok\nFAILED\ntest b ... no newlineok\n{}", footer(1, 1, 0));
    libtest(&stream).complete().has(&["passed b", "failed a"]);
    let stream = format!("running 1 test\ntest a ... ok\nFAILED\n{}", footer(0, 1, 0));
    libtest(&stream).incomplete("summary says").has(&["passed a", "failed a"]);
    libtest("running 1 test\ntest a ... looks ok\n").incomplete("stops").has(&["failed a"]);
}

#[test]
fn a_test_that_aborts_is_named_before_its_line_ends() {
    let reading = libtest("running 3 tests\ntest a ... FAILED\ntest b ... ").incomplete("of 3 tests");
    assert_eq!(reading.has(&["failed b", "failed a"]).running.as_deref(), Some("b"));
}

#[test]
fn terse_output_is_counted_and_names_its_failures() {
    let stream =
        format!("running 4 tests\n.i 2/4\nc --- FAILED\n.\nfailures:\n\nfailures:\n    c\n{}", footer(2, 1, 1));
    libtest(&stream).complete().has(&["passed #1", "skipped #2", "passed #4", "failed c"]);
}

#[test]
fn a_later_program_does_not_hide_a_crash() {
    libtest(&format!("running 2 tests\ntest a ... ok\nrunning 0 tests\n{}", footer(0, 0, 0))).incomplete("starts over");
    libtest(&format!("running 2 tests\ntest a ... ok\n{}", footer(1, 0, 0))).incomplete("1 of 2");
}
