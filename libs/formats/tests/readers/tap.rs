use relaylab_formats::Ending;
use relaylab_protocol::Format;

use crate::{Reading, read};

pub const NESTED: &str = "TAP version 14
# Subtest: player
    # Subtest: seeks
    ok 1 - seeks
      ---
      duration_ms: 2.5
      ...
    # Subtest: pauses
    not ok 2 - pauses
      ---
      error: |-
        still playing
      output: |-
        ok 3 - not a result
      ...
    1..2
not ok 1 - player
ok 2 - tuner # SKIP no aerial
1..2
";

pub const KSELFTEST: &str = "TAP version 13
1..3
# selftests: net: bind
# 1..2
# # binding
# ok 1 ipv4
# ok 2 # SKIP ipv6
# 1..2
ok 1 selftests: net: bind
# selftests: net: route.sh
# no route
not ok 2 selftests: net: route.sh # exit=1
# selftests: net: xdp
# 1..0 # SKIP needs root
ok 3 selftests: net: xdp # SKIP
";

pub const KUNIT: &str = "KTAP version 1
1..1
    KTAP version 1
    # Subtest: list
    1..2
    # add: EXPECTATION FAILED
    not ok 1 add
        KTAP version 1
        # Subtest: sizes
        ok 1 small
        ok 2 large
    ok 2 sizes
not ok 1 list
";

fn tap(stream: &str) -> Reading {
    read(Format::Tap, stream)
}

#[test]
fn subtests_are_named_by_path_and_yaml_is_not_tap() {
    let reading = tap(NESTED).complete().has(&["passed player/seeks", "failed player/pauses", "skipped tuner"]);
    assert_eq!(reading.cases[0].duration_ms, Some(2.5));
    assert_eq!((reading.message(1), reading.message(2)), ("still playing", "no aerial"));
}

#[test]
fn the_kernel_nests_by_prefix_and_by_indentation() {
    let reading = tap(KSELFTEST).complete().has(&[
        "passed selftests: net: bind/ipv4",
        "skipped selftests: net: bind/2",
        "failed selftests: net: route.sh",
        "skipped selftests: net: xdp",
    ]);
    assert_eq!((reading.message(2), &*reading.log(2)), ("exit=1", "# no route\n"));
    let reading = tap(KUNIT).complete().has(&["failed list/add", "passed list/sizes/small", "passed list/sizes/large"]);
    assert!(reading.log(0).contains("EXPECTATION FAILED"));
}

#[test]
fn directives_follow_the_specification() {
    let stream = "ok\nnot ok - a # todo later\nok - b # TODO\nnot ok - c \\# TODO\nnot ok - d # skips\n\
                  ok - e # Skipped: no\nnot ok - f#skip\nokay\nnot ok - g # note # TODO\n1..8";
    tap(stream).complete().has(&[
        "passed 1",
        "skipped a",
        "passed b",
        "failed c # TODO",
        "failed d # skips",
        "skipped e",
        "failed f#skip",
        "failed g # note # TODO",
    ]);
    assert_eq!(tap("1..0 # SKIP no tuner\n").ending, Ending::Skipped("no tuner".into()));
}

#[test]
fn a_selector_in_a_name_is_no_directive() {
    let stream = "not ok the #skip button\nnot ok shows #skip-intro\nnot ok route # todo/5\nok clicks #skip-intro\n\
                  ok clicks #play # skip no player\nok old #SKIP\n1..6";
    tap(stream).complete().has(&[
        "failed the #skip button",
        "failed shows #skip-intro",
        "failed route # todo/5",
        "passed clicks #skip-intro",
        "skipped clicks #play",
        "skipped old",
    ]);
}

#[test]
fn a_pass_is_live_and_a_failure_waits_for_its_comments() {
    assert_eq!(tap("1..2\nok 1 a\n").live, 1);
    let reading = tap("1..2\nnot ok 1 a\n# line 3\n# TAP version 13\n# ok 1 echoed\nok 2 b\n").complete();
    let reading = reading.has(&["failed a", "passed b"]);
    assert_eq!((reading.message(0), &*reading.log(1)), ("line 3", ""));
}

#[test]
fn a_stream_at_odds_with_its_plan_is_incomplete() {
    for (stream, cause) in [
        ("", "no TAP plan"),
        ("ok 1\n", "no plan"),
        ("1..2\nok 1\n", "plans 2 tests but reports 1"),
        ("1..1\nok 1\nok 2\n", "reports 2"),
        ("1..2\nok 1\nok 1\n", "each once"),
        ("1..2\nok 1\nok 3\n", "each once"),
        ("ok 1\n1..2\nok 2\n", "both sides"),
        ("1..0\nok 1\n", "plans 0"),
        ("1..1\nok 1\n1..1\n", "reports 0"),
        ("1..1\nok 1\nbail out! fire\n", "bailed out: fire"),
        ("1..2\nok 1\n1..2\nok 1\nok 2\n", "starts over"),
        ("1..1\n# Subtest: a\n    1..2\n    ok 1\nok 1 a\n", "'a' plans 2"),
        ("1..1\n# Subtest: a\n    ok 1\nok 1 a\n", "'a' has no plan"),
        ("1..1\nok 1\n    1..1\n    ok 1\n", "no result of its own"),
    ] {
        tap(stream).incomplete(cause);
    }
    tap("1..2\nok 2\nok 1\n").complete();
    tap(&KUNIT.repeat(2)).complete();
}

#[test]
fn neither_parent_nor_child_hides_the_others_failure() {
    tap("1..1\n# Subtest: a\n    ok 1 b\n    1..1\nnot ok 1 a\n").complete().has(&["passed a/b", "failed a"]);
    tap("1..1\n# Subtest: a\n    not ok 1 b\n    1..1\nok 1 a\n").has(&["failed a/b"]);
    tap("KTAP version 1\n1..1\n  KTAP version 1\n  1..1\n  ok 1 b\nnot ok 1 a\n").has(&["passed 1/b", "error a"]);
    tap("not ok 1 a {\n    ok 1 b\n    1..1\n}\nok 2 c {\n1..2\n").complete().has(&[
        "passed a/b",
        "failed a",
        "passed c {",
    ]);
}

#[test]
fn an_announced_test_that_never_ends_has_failed() {
    let reading =
        tap("1..1\n# selftests: mm: swap\n# filling\n").incomplete("swap").has(&["failed selftests: mm: swap"]);
    assert_eq!(reading.running.as_deref(), Some("selftests: mm: swap"));
}
