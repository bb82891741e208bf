//! GoogleTest, Unity, ztest and Android instrumentation.

use relaylab_formats::listing;
use relaylab_protocol::Format::{Gtest, Instrumentation, Libtest, Unity, Ztest};

use crate::read;

pub const GTEST: &str = "[==========] Running 3 tests from 1 test suite.
[ RUN      ] Tv.Tunes
[       OK ] Other.Test (1 ms)
no newline[       OK ] Tv.Tunes (12 ms)
[ RUN      ] All/Tv.Seeks/0
tv.cc:9: Failure
too far
[  FAILED  ] All/Tv.Seeks/0, where GetParam() = (1, 2) (3 ms)
[ RUN      ] Tv.Records
[  SKIPPED ] Tv.Records (0 ms)
[==========] 3 tests from 1 test suite ran. (15 ms total)
[  PASSED  ] 1 test.
[  FAILED  ] 1 test, listed below:
[  FAILED  ] All/Tv.Seeks/0, where GetParam() = (1, 2)
";

pub const UNITY: &str = r"C:\tv\test.c:3:tunes:INFO: said:PASS
C:\tv\test.c:9:tunes:PASS (4 ms)
test.c:12:seeks(1, 2):FAIL: Expected 'a:1:b:PASS' Was ''
test.c:20:records:IGNORE
-----------------------
3 Tests 1 Failures 1 Ignored
FAIL
";

pub const FIXTURE: &str = "Unity test run 1 of 1
TEST(tv, tunes) PASS
TEST(tv, talks)hello
 PASS
TEST(tv, seeks)test.c:12::FAIL: Expected 1 Was 2
IGNORE_TEST(tv, records)
4 Tests 1 Failures 1 Ignored
";

pub const ZTEST: &str = "*** Booting Zephyr OS build v4 ***
Running TESTSUITE tv
START - test_tunes
 PASS - helper
 PASS - test_tunes in 0.250 seconds
START - test_seeks
    Assertion failed at tv.c:9: too far
 FAIL - test_seeks in 0.001 seconds
TESTSUITE tv failed.
SUITE FAIL -  50.00% [tv]: pass = 1, fail = 1, skip = 0, total = 2 duration = 0.251 seconds
 - PASS - [tv.test_tunes] duration = 0.250 seconds
 - FAIL - [tv.test_seeks] duration = 0.001 seconds
PROJECT EXECUTION FAILED
";

pub fn instrumentation(tests: &[(&str, i32)]) -> String {
    let bundle = |test: &str, code: i32| {
        let stack = if code < 0 { "INSTRUMENTATION_STATUS: stack=Wrong: a\nb\n\tat Tv.java\n" } else { "" };
        format!(
            "INSTRUMENTATION_STATUS: class=Tv\nINSTRUMENTATION_STATUS: numtests={}\n{stack}\
             INSTRUMENTATION_STATUS: test={test}\nINSTRUMENTATION_STATUS_CODE: {code}\n",
            tests.len()
        )
    };
    let own_status = "INSTRUMENTATION_STATUS: fps=60\nINSTRUMENTATION_STATUS_CODE: 0\n";
    let bundles: String =
        tests.iter().map(|(test, code)| bundle(test, 1) + own_status + &bundle(test, *code)).collect();
    bundles + "INSTRUMENTATION_RESULT: stream=\n\nINSTRUMENTATION_CODE: -1\n"
}

#[test]
fn gtest_ends_a_case_only_by_its_own_name() {
    let reading =
        read(Gtest, GTEST).complete().has(&["passed Tv.Tunes", "failed All/Tv.Seeks/0", "skipped Tv.Records"]);
    assert_eq!((reading.cases[0].duration_ms, reading.cases[1].duration_ms), (Some(12.0), Some(3.0)));
    assert!(reading.log(0).ends_with("no newline"));
    assert_eq!(reading.message(1), "tv.cc:9: Failure\ntoo far");
}

#[test]
fn gtest_failures_outside_tests_count() {
    let run = "[==========] Running 1 test\n[ RUN      ] A.b\n[       OK ] A.b\na.cc:1: Failure\nleak\n[==========] 1 test ran.\n";
    read(Gtest, run).incomplete("leak");
    let reading = read(Gtest, format!("{run}[  FAILED  ] A: SetUpTestSuite or TearDownTestSuite\n")).complete();
    reading.has(&["passed A.b", "failed A.SetUpTestSuite or TearDownTestSuite"]);
    read(Gtest, run.replace(": Failure", "") + "[  FAILED  ] 0 tests, listed below:\n").incomplete("FAILED");
}

#[test]
fn lists_are_named_as_the_readers_name_cases() {
    let names = |format, text: &str| -> Vec<_> {
        listing::parse(format, text.as_bytes()).into_iter().map(|case| (case.name, case.disabled)).collect()
    };
    let listed = "Running main() from x.cc\r\nTyped/0.  # TypeParam = int\r\n  a\r\nAll/Tv.\r\n  DISABLED_b/0  # GetParam() = 1\r\n";
    assert_eq!(names(Gtest, listed), [("Typed/0.a".into(), false), ("All/Tv.DISABLED_b/0".into(), true)]);
    let listed = "a::b: test\nc: benchmark\n\n1 test, 1 benchmark\n";
    assert_eq!(names(Libtest, listed), [("a::b".into(), false), ("c".into(), false)]);
}

#[test]
fn unity_is_read_plain_and_with_fixtures() {
    let reading = read(Unity, UNITY).complete().has(&["passed tunes", "failed seeks(1, 2)", "skipped records"]);
    assert_eq!((reading.cases[0].duration_ms, reading.message(1)), (Some(4.0), "Expected 'a:1:b:PASS' Was ''"));
    read(Unity, FIXTURE).complete().has(&[
        "passed tv.tunes",
        "passed tv.talks",
        "failed tv.seeks",
        "skipped tv.records",
    ]);
    let quiet = "Unity test run 1 of 1\n..t.c:3:TEST(tv, seeks):FAIL\n!\n3 Tests 1 Failures 1 Ignored\n";
    read(Unity, quiet).complete().has(&["failed tv.seeks", "passed #2", "skipped #3"]);
    read(Unity, "2 Tests 0 Failures 0 Ignored\nOK\n").incomplete("summary says 2 passed");
    assert_eq!(read(Unity, "TEST(tv, hangs)").has(&["failed tv.hangs"]).running.as_deref(), Some("tv.hangs"));
}

#[test]
fn ztest_counts_each_test_once() {
    let expected = ["passed tv.test_tunes", "failed tv.test_seeks"];
    let reading = read(Ztest, ZTEST).complete().has(&expected);
    assert_eq!(
        (reading.cases[0].duration_ms, reading.message(1)),
        (Some(250.0), "Assertion failed at tv.c:9: too far")
    );
    read(Ztest, &ZTEST[ZTEST.find("SUITE FAIL").unwrap()..]).complete().has(&expected);
    let old =
        "Running test suite tv\nstarting test - a\nPASS - a\nTest suite tv succeeded\nPROJECT EXECUTION SUCCESSFUL\n";
    read(Ztest, old).complete().has(&["passed tv.a"]);
    read(Ztest, old.replace("SUCCESSFUL", "FAILED")).incomplete("names no test");
}

#[test]
fn instrumentation_codes_become_statuses() {
    let reading = read(Instrumentation, instrumentation(&[("a", 0), ("b", -2), ("c", -1), ("d", -3), ("e", -4)]));
    let reading =
        reading.complete().has(&["passed Tv#a", "failed Tv#b", "failed Tv#c", "skipped Tv#d", "skipped Tv#e"]);
    assert_eq!((reading.message(1), &*reading.log(1)), ("Wrong: a\nb", "Wrong: a\nb\n\tat Tv.java\n"));
    let passing = instrumentation(&[("a", 0)]);
    read(Instrumentation, passing.replace("numtests=1", "numtests=2")).incomplete("1 of 2");
    read(Instrumentation, passing.replace("stream=", "shortMsg=Process crashed.")).incomplete("Process crashed");
    read(Instrumentation, passing.replace("stream=", "stream=\nFAILURES!!!")).incomplete("names no test");
}
