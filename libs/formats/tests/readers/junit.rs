use relaylab_protocol::Format;

use crate::{Reading, read};

pub const REPORT: &str = r#"<?xml version="1.0"?>
<!-- <testcase name="commented"/> -->
<testsuites tests="6"><testsuite name="tv" tests="6" failures="1" errors="1">
  <testcase classname="Tuner" name="a &gt; b" time="1,000.5"><system-out><![CDATA[<failure/> ]] > &amp;]]></system-out></testcase>
  <testcase name="scans"><skipped/><failure message="it's > 3">trace &#x41;&nbsp;</failure></testcase>
  <testcase name='locks'><error>
    no signal
    at tuner.c</error></testcase>
  <testcase name="mutes"><flakyFailure message="once"><stackTrace>first try</stackTrace></flakyFailure></testcase>
  <testcase name="DISABLED_x" status="notrun" result="suppressed"/>
  <testcase name="rotates"><skipped message="no motor"/></testcase>
</testsuite></testsuites>
"#;

fn junit(stream: &str) -> Reading {
    read(Format::Junit, stream)
}

#[test]
fn cases_have_their_status_message_log_and_time() {
    let reading = junit(REPORT).complete().has(&[
        "passed Tuner.a > b",
        "failed tv.scans",
        "failed tv.locks",
        "passed tv.mutes",
        "skipped tv.DISABLED_x",
        "skipped tv.rotates",
    ]);
    assert_eq!((reading.cases[0].duration_ms, &*reading.log(0)), (Some(1_000_500.0), "<failure/> ]] > &amp;\n"));
    assert_eq!((reading.message(1), &*reading.log(1)), ("it's > 3", "trace A&nbsp;\n"));
    assert_eq!((reading.message(2), reading.cases[3].flaky, reading.live), ("no signal", true, 6));
}

#[test]
fn other_output_around_a_report_does_not_matter() {
    assert_eq!(junit(&format!("1 < 2, isn't it? <stdin>\n{REPORT}done <3\n")), junit(REPORT));
}

#[test]
fn a_report_that_is_cut_garbled_or_claims_more_is_incomplete() {
    for (stream, cause) in [
        ("<html></html>", "no <testsuite>"),
        ("<testsuite><testcase name='a'/>", "stops inside <testsuite>"),
        ("<testsuite><testcase name='a'/></testsuites>", "closes nothing"),
        ("<testsuite tests='2'><testcase name='a'/></testsuite>", "claims 2 tests"),
        ("<testsuite errors='1'><testcase name='a'/></testsuite>", "claims failures"),
    ] {
        junit(stream).incomplete(cause);
    }
    junit("<testsuite><testcase name='a'><fail").incomplete("stops").has(&["failed a"]);
}

#[test]
fn a_failure_of_the_suite_itself_counts() {
    junit("<testsuite name='s'><testcase name='a'/><error message='tear-down'/></testsuite>")
        .has(&["passed s.a", "failed s"]);
}

#[test]
fn a_huge_message_does_not_hide_its_failure() {
    let huge = "x".repeat(1 << 20);
    let stream = format!(r#"<testsuite><testcase name="a"><failure message="{huge}"/></testcase></testsuite>"#);
    assert!(junit(&stream).complete().has(&["failed a"]).message(0).starts_with("xxx"));
}

#[test]
fn pytest_counts_subtests_that_it_does_not_list() {
    let report = |outer: &str| {
        let suite = "<testsuite name='pytest' tests='4'><testcase classname='c' name='a'/></testsuite>";
        read(Format::Junit, format!("<testsuites name='{outer}'>{suite}</testsuites>")).ending
    };
    assert_eq!(report("pytest tests"), relaylab_formats::Ending::Complete);
    assert_ne!(report("other"), relaylab_formats::Ending::Complete);
}

#[test]
fn only_what_is_known_to_be_a_pass_passes() {
    let cases = "<testcase name='a' status='run' result='completed'/><testcase name='b' status='crashed'/>\
                 <testcase name='c' status='Not Run'/><testcase name='d' result='Inconclusive'><skipped/></testcase>";
    let reading = junit(&format!("<testsuite>{cases}</testsuite>")).complete();
    assert!(reading.has(&["passed a", "error b", "skipped c", "skipped d"]).message(1).contains("`crashed`"));
    junit("<testsuite skipped='1'><testcase name='a'/></testsuite>").incomplete("claims skipped tests");
}
