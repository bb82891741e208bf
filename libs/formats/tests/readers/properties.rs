//! What holds for every format.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use relaylab_damage::fuzz;
use relaylab_formats::{Ending, listing};
use relaylab_protocol::{Format, limits};

use crate::{consoles, junit, libtest, read, read_pieces, tap};

fn valid_streams() -> Vec<(Format, String)> {
    vec![
        (Format::Tap, tap::NESTED.into()),
        (Format::Tap, tap::KSELFTEST.into()),
        (Format::Tap, tap::KUNIT.into()),
        (Format::Junit, junit::REPORT.into()),
        (Format::Gtest, consoles::GTEST.into()),
        (Format::Libtest, libtest::PRETTY.into()),
        (Format::Libtest, libtest::JSON.into()),
        (Format::Unity, consoles::UNITY.into()),
        (Format::Unity, consoles::FIXTURE.into()),
        (Format::Ztest, consoles::ZTEST.into()),
        (Format::Instrumentation, consoles::instrumentation(&[("a", 0), ("b", -2), ("c", -4)])),
    ]
}

/// A valid stream, with pieces of itself and awkward bytes put in at random.
fn damaged_stream() -> impl Strategy<Value = (Format, Vec<u8>)> {
    let awkward =
        ["\n", "é", "\x1b[", "\r", "\0", "    ", "# ", " {\n", "}\n", "18446744073709551615", "[ 1.0] ", "<", "\\"];
    let noise = prop_oneof![select(awkward.to_vec()).prop_map(|text| text.as_bytes().to_vec()), vec(any::<u8>(), 0..4)];
    let edits = vec((any::<[Index; 2]>(), 0..60usize, 0..20usize, noise), 0..12);
    (select(valid_streams()), edits).prop_map(|((format, valid), edits)| {
        let mut stream = valid.clone().into_bytes();
        for ([from, to], copied, removed, noise) in edits {
            let to = to.index(stream.len() + 1);
            let copy = valid.bytes().skip(from.index(valid.len())).take(copied);
            stream.splice(to..stream.len().min(to + removed), noise.into_iter().chain(copy));
        }
        (format, stream)
    })
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_split_gives_the_same_result((format, stream) in damaged_stream(), cuts in vec(any::<Index>(), 0..40)) {
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(stream.len() + 1)).chain([0, stream.len()]).collect();
        cuts.sort();
        prop_assert_eq!(read_pieces(format, cuts.windows(2).map(|pair| &stream[pair[0]..pair[1]])), read(format, &stream));
    }

    #[test]
    fn noise_is_never_complete(noise in vec(any::<u8>(), 0..200), (format, _) in select(valid_streams())) {
        prop_assert!(matches!(read(format, noise).ending, Ending::Incomplete(_)));
    }
}

#[test]
fn damaged_streams_and_listings() {
    let benchmarks = r#"{"context": {"num_cpus": 2}, "benchmarks": [
        {"name": "a", "run_name": "a", "repetitions": 2, "real_time": 1.5, "time_unit": "ns", "odd": NaN},
        {"name": "a", "run_name": "a", "repetitions": 2, "real_time": 1.7, "cpu_time": 1.6, "bytes_per_second": 1e9},
        {"name": "a_median", "run_name": "a", "aggregate_name": "median", "real_time": 1.6},
        {"name": "b", "error_occurred": true, "error_message": "no \"tuner\" }"}]}"#;
    for (format, stream) in valid_streams().into_iter().chain([(Format::Gbench, benchmarks.into())]) {
        fuzz(format.as_str(), stream, |bytes| read(format, bytes).ending == Ending::Complete);
    }
    for (format, list) in [
        (Format::Gtest, "Tuner.\n  Locks\nAll/Band.  # TypeParam = int\n  DISABLED_Scans/0  # GetParam() = 1\n"),
        (Format::Libtest, "tuner::locks: test\nscans: benchmark\n\n1 test, 1 benchmark\n"),
    ] {
        fuzz(&format!("a list of {format} cases"), list, |bytes| listing::parse(format, bytes).len() == 2);
    }
}

#[test]
fn an_endless_suite_is_not_repeated_for_each_listed_case() {
    let cases = listing::parse(Format::Gtest, format!("{}.\n  A\n  B\n", "€".repeat(100_000)).as_bytes());
    assert!(cases.len() == 2 && cases.iter().all(|case| case.name.len() < 2 * limits::NAME_BYTES));
}

#[test]
fn a_stream_may_come_byte_by_byte() {
    for (format, stream) in valid_streams() {
        assert_eq!(read_pieces(format, stream.as_bytes().chunks(1)), read(format, &stream).complete());
    }
}

#[test]
fn no_prefix_that_drops_a_result_is_complete() {
    for (format, stream) in valid_streams() {
        let whole = read(format, &stream).cases.len();
        for prefix in (0..stream.len()).map(|length| &stream[..length]) {
            let reading = read(format, prefix);
            assert!(matches!(reading.ending, Ending::Incomplete(_)) || reading.cases.len() == whole, "{prefix}");
        }
    }
}

#[test]
fn a_reboot_after_any_result_is_never_complete() {
    for (format, stream) in valid_streams() {
        for prefix in stream.match_indices('\n').map(|(end, _)| &stream[..=end]) {
            let before = read(format, prefix);
            if before.ending != Ending::Complete && !before.cases.is_empty() {
                assert_ne!(read(format, format!("{prefix}{stream}")).ending, Ending::Complete, "{prefix}");
            }
        }
    }
}

#[test]
fn colours_line_ends_and_time_stamps_do_not_matter() {
    let dressings: [fn(&str) -> String; 5] = [
        |line| format!("{line}\r\r\n"),
        |line| format!("\x1b[0;32m{line}\x1b(B\x1b[m\n"),
        |line| format!("[   12.500000] {line}\n"),
        |line| format!("<6>[12.5][   T42] {line}\n"),
        |line| format!("[Sat Jan  2 14:27:59 2027] {line}\n"),
    ];
    for (format, stream) in valid_streams().into_iter().filter(|(format, _)| *format != Format::Junit) {
        let verdicts = |stream: &[u8]| -> Vec<_> {
            read(format, stream).complete().cases.into_iter().map(|case| (case.case, case.status)).collect()
        };
        for dress in dressings {
            let dressed = format!("\u{feff}{}", stream.lines().map(dress).collect::<String>());
            assert_eq!(verdicts(&[dressed.as_bytes(), b"\xff\xfe\n"].concat()), verdicts(stream.as_bytes()));
        }
    }
}

#[test]
fn an_endless_line_is_capped_wherever_it_comes() {
    let flood = "x".repeat(300 << 10);
    for (format, stream) in valid_streams() {
        for (end, _) in stream.match_indices('\n').step_by(3) {
            let flooded = format!("{}{flood}{}", &stream[..end], &stream[end..]);
            let reading = read_pieces(format, flooded.as_bytes().chunks(70_000));
            assert!(reading.cases.iter().all(|case| case.log.0.len() < limits::TEST_LOG_BYTES + 100));
            assert!(reading.cases.iter().all(|case| case.case.as_ref().unwrap().len() <= limits::NAME_BYTES));
            assert_eq!(reading, read(format, flooded));
        }
    }
}
