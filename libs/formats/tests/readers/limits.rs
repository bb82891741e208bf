//! Streams past the limits in docs/formats.md.

use super::*;

#[test]
fn deep_nesting_is_incomplete() {
    let tap = |depth: usize| {
        let level = |level| format!("{0}ok 1 t\n{0}1..1\n", "    ".repeat(level));
        let openings = (0..depth - 1).map(|level| format!("{}# Subtest: t\n", "    ".repeat(level)));
        read(Format::Tap, openings.chain((0..depth).rev().map(level)).collect::<String>())
    };
    tap(32).complete();
    tap(34).incomplete("nested more than 32 deep");

    let junit = |depth| {
        read(
            Format::Junit,
            format!("{}<testcase name='t'/>{}", "<testsuite>".repeat(depth), "</testsuite>".repeat(depth)),
        )
    };
    junit(63).complete().has(&["passed t"]);
    junit(100_000).incomplete("nested more than 64 deep");
}

#[test]
fn a_summary_cannot_call_up_any_number_of_cases() {
    let unity =
        |count: u64| read(Format::Unity, format!("Unity test run 1 of 1\n.\n{count} Tests 0 Failures 0 Ignored\nOK\n"));
    assert_eq!(unity(20_000).complete().cases.len(), 20_000);
    unity(1 << 40).incomplete("too many tests have no name");
}

#[test]
fn failures_stop_waiting_for_their_output_once_they_are_many() {
    let failures: String = (0..5000).map(|n| format!("test {n:01000} ... FAILED\n")).collect();
    let reading = read(Format::Libtest, format!("running 5001 tests\n{failures}"));
    assert!(reading.live > 0 && reading.cases.len() == 5000, "{} of {}", reading.live, reading.cases.len());
}
