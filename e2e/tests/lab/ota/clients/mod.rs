//! The conformance packs, with Debian's SWUpdate and Mender clients.

mod blind;
mod device;

use device::{Device, lab};
use relaylab_e2e::{Lab, Output};

/// The timeline of a test.
fn timeline(lab: &Lab, output: &Output, test: &str) -> String {
    lab.harness(&["show", output.run(), "--test", test]).stdout
}

#[track_caller]
fn shows(timeline: &str, texts: &[&str]) {
    texts.iter().for_each(|text| assert!(timeline.contains(text), "{text:?} is not in\n{timeline}"));
}

/// On two devices at once, since SWUpdate takes seconds for each test.
#[test]
#[ignore = "needs root, and the update clients that .ci/install unpacks"]
fn swupdate_conforms_but_for_two_false_reports() {
    let lab = lab("hawkbit", &["refusing", "installing"]);
    std::thread::scope(|scope| {
        scope.spawn(|| swupdate_refuses(&lab));
        swupdate_installs(&lab);
    });
}

fn swupdate_refuses(lab: &Lab) {
    let tests = ["refuses *", "gives up *", "obeys *", "holds *"].map(|test| ["--test", test]);
    Device::boot(lab, "hawkbit", "refusing")
        .conform(tests.as_flattened())
        .exits(1)
        .has(&[
            "passed refuses a corrupt file",
            "passed refuses a truncated file",
            "passed refuses a wrong payload",
            "passed refuses a bad signature",
            "passed refuses a missing signature",
            "passed refuses other hardware",
            "passed gives up when cut every time",
            "passed gives up when the download is 401",
            "passed gives up when the download is 500",
            "passed obeys a cancel before the download",
            "passed obeys a cancel during the download",
            "failed holds back an update marked skip",
            "failed refuses wrong advertised hashes",
        ])
        .explains("refuses wrong advertised hashes", "the device reported failure, and the `verify` step")
        .explains("holds back an update marked skip", "the device reported success");
}

fn swupdate_installs(lab: &Lab) {
    let tests = ["installs", "follows *", "recovers *", "repeats *", "is truthful *"].map(|test| ["--test", test]);
    let output = Device::boot(lab, "hawkbit", "installing").conform(tests.as_flattened()).exits(0).has(&[
        "passed installs",
        "passed follows a redirect",
        "passed recovers from one cut",
        "passed recovers from a poll that is 401",
        "passed recovers from a poll that is 500",
        "passed recovers from a poll that is broken JSON",
        "passed repeats a final report that is 500",
        "passed is truthful about a wrong advertised size",
        "passed is truthful with no Content-Length",
        "passed is truthful when a resume is 200",
        "passed is truthful when a resume is 500",
    ]);
    for (test, texts) in [
        ("recovers from one cut", &["(bytes=", "): 206"][..]),
        ("follows a redirect", &[": 302"]),
        ("is truthful about a wrong advertised size", &["reports success"]),
        ("is truthful with no Content-Length", &["reports success"]),
        ("is truthful when a resume is 200", &["): 200", "reports failure"]),
        ("is truthful when a resume is 500", &["): 500", "reports failure"]),
    ] {
        shows(&timeline(lab, &output, test), texts);
    }
}

#[test]
#[ignore = "needs root, and the update clients that .ci/install unpacks"]
fn only_verify_sees_that_swupdate_installs_what_it_says_it_refused() {
    const TEST: &str = "refuses wrong advertised hashes";
    let lab = lab("hawkbit", &["board"]);
    let board = Device::boot(&lab, "hawkbit", "board");
    let output = board.conform(&["--test", TEST, "--set", "is_old=", "--set", "go_back="]);
    output.exits(0).explains(TEST, "with no `verify` step");
    assert!(lab.read("board/installed.bin") == lab.read("artifacts/payload.bin"), "it did not install the update");
}

#[test]
#[ignore = "needs root, and the update clients that .ci/install unpacks"]
fn where_either_report_will_do_the_state_must_agree_with_it() {
    const TEST: &str = "is truthful with no Content-Length";
    let lab = lab("hawkbit", &["board"]);
    let board = Device::boot(&lab, "hawkbit", "board");
    board.conform(&["--test", TEST, "--set", "is_new=false"]).exits(1).explains(TEST, "success, and the `verify` step");
    board.conform(&["--test", TEST, "--set", "is_new="]).exits(3).says("give this test --set is_new=COMMAND");
}

#[test]
#[ignore = "needs root, and the update clients that .ci/install unpacks"]
fn swupdates_success_without_installing_is_not_green() {
    let lab = lab("hawkbit", &["board"]);
    let manifest = r#"
        type = "ota"
        properties = { artifact = "", badly_signed = "", unsigned = "", wrong_hardware = "", wrong_payload = "", is_old = "", is_new = "", trigger = "", go_back = "" }
        [[test]]
        name = "skip"
        ota = "hawkbit"
        artifact = "$artifact"
        attributes = { update = "skip" }
        expect = ["success"]
        trigger = "$trigger"
        verify = "$is_new"
    "#;
    let (pack, board) = (lab.pack("skip", manifest, &[]), Device::boot(&lab, "hawkbit", "board"));
    board.run(&pack, &[]).exits(1).explains("skip", "the device reported success, and the `verify` step");
    let unverified = board.run(&pack, &["--set", "is_new="]).exits(1).has(&["failed skip"]);
    unverified.explains("skip", "reported success, and never downloaded the file");
    assert!(!lab.path("board/installed.bin").exists());
}

/// The tests that wait for Mender's back-off, each with the report that it ends in.
const SLOW: [(&str, &str); 7] = [
    ("gives up when cut every time", "failure"),
    ("gives up when the download is 401", "failure"),
    ("gives up when the download is 500", "failure"),
    ("recovers from one cut", "success"),
    ("is truthful with no Content-Length", "failure"),
    ("is truthful when a resume is 200", "failure"),
    ("is truthful when a resume is 500", "success"),
];

/// With `RELAYLAB_TEST_SLOW` set, the slow tests run too, each on a device of its own.
#[test]
#[ignore = "needs root, and the update clients that .ci/install unpacks"]
fn mender_conforms() {
    let slow = if std::env::var_os("RELAYLAB_TEST_SLOW").is_some() { &SLOW[..] } else { &[] };
    let names: Vec<_> = (0..=slow.len()).map(|number| format!("board-{number}")).collect();
    let lab = &lab("mender", &names.iter().map(String::as_str).collect::<Vec<_>>());
    std::thread::scope(|scope| {
        for ((test, report), name) in slow.iter().zip(&names[1..]) {
            scope.spawn(move || {
                let output = Device::boot(lab, "mender", name).conform(&["--test-tag", "slow", "--test", test]);
                let output = output.exits(0).has(&[&format!("passed {test}")]);
                shows(&timeline(lab, &output, test), &[&format!("reports {report}")]);
                println!("{test}: {report} after {} ms", output.result(test)["duration_ms"]);
            });
        }
        let output = Device::boot(lab, "mender", &names[0]).conform(&["--test-tag", "quick"]).exits(0).has(&[
            "passed refuses a corrupt file",
            "passed refuses a truncated file",
            "passed refuses a wrong payload",
            "passed refuses a bad signature",
            "passed refuses a missing signature",
            "passed refuses other hardware",
            "passed obeys a cancel before the download",
            "passed obeys a cancel during the download",
            "passed installs",
            "passed follows a redirect",
            "passed recovers from a poll that is 401",
            "passed recovers from a poll that is 500",
            "passed recovers from a poll that is broken JSON",
            "passed repeats a final report that is 500",
        ]);
        // The client's own log shows that it refused each for the right reason.
        for (test, reason) in [
            ("refuses a wrong payload", "invalid checksum"),
            ("refuses a bad signature", "invalid signature"),
            ("refuses a missing signature", "expecting signed artifact"),
            ("refuses other hardware", "not compatible with device"),
            ("obeys a cancel during the download", "/status: 409"),
        ] {
            shows(&timeline(lab, &output, test), &[reason]);
        }
    });
}
