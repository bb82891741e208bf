//! A serial port never ends, so a reader must tell when the tests are over.

use relaylab_formats::reader;
use relaylab_protocol::Format;

/// Each output is over with its last line, and at no byte before that.
#[test]
fn the_tests_are_over_at_the_closing_line_and_no_sooner() {
    let gtest = "[==========] Running 1 test from 1 test suite.\n[ RUN      ] S.a\n[       OK ] S.a (0 ms)\n\
                 [==========] 1 test from 1 test suite ran. (0 ms total)\n";
    for (format, output) in [
        (Format::Unity, "boot\r\na.c:1:a:PASS\r\n\r\n---\r\n1 Tests 0 Failures 0 Ignored\r\n"),
        (
            Format::Ztest,
            "Running TESTSUITE s\nSTART - a\n PASS - a in 0.1 seconds\nTESTSUITE s succeeded\nPROJECT EXECUTION SUCCESSFUL\n",
        ),
        (Format::Tap, "1..2\nok 1\n# Subtest: b\n    1..1\n    ok 1\nok 2 - b\n"),
        (Format::Tap, "ok 1\nnot ok 2\n1..2\n"),
        (Format::Tap, "1..2\nok 1\nBail out!\n"),
        (Format::Gtest, gtest),
    ] {
        assert!(format.marks_its_end());
        let mut reader = reader(format).unwrap();
        for byte in output.bytes() {
            assert!(!reader.is_over(), "{output}");
            reader.feed(&[byte], &mut Vec::new());
        }
        assert!(reader.is_over(), "{output}");
    }
}

#[test]
fn a_further_run_takes_the_end_back() {
    let mut reader = reader(Format::Unity).unwrap();
    reader.feed(b"a.c:1:a:PASS\n1 Tests 0 Failures 0 Ignored\nOK\nb.c:1:b:PASS\n", &mut Vec::new());
    assert!(!reader.is_over());
}
