//! A client that fails every update must not pass the conformance packs' refusals.

use relaylab_e2e::{Lab, repository};

use crate::ota::scripted::Device;

/// Has the client report failure at once. Answers with the result's message.
fn refuse_blindly(protocol: &str, test: &str, artifact: &str) -> String {
    let lab = Lab::start(&[], &[]);
    let (device, pack) = (Device::add(&lab, "a", protocol), repository().join(format!("test-packs/ota-{protocol}")));
    let file = lab.write("update", mender_artifact());
    let run = lab.detach(&[pack.to_str().unwrap(), "-d", "a", "--test", test, "--set", &format!("{artifact}={file}")]);
    device.report(&device.await_update().reports, "failure", "");
    let output = lab.report(&["watch", &run]).exits(3).has(&[&format!("error {test}")]);
    output.result(test)["message"].as_str().unwrap().into()
}

/// As much of one as the relay reads.
fn mender_artifact() -> Vec<u8> {
    let archive = |name: &str, contents: &[u8]| {
        let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_size(contents.len() as u64);
        builder.append_data(&mut header, name, contents).unwrap();
        builder.into_inner().unwrap()
    };
    archive("header.tar", &archive("header-info", br#"{"artifact_provides": {"artifact_name": "v2"}}"#))
}

#[test]
fn a_refusal_of_a_file_that_was_never_asked_for_proves_nothing() {
    for protocol in ["hawkbit", "mender"] {
        let message = refuse_blindly(protocol, "refuses a bad signature", "badly_signed");
        assert!(message.contains("never asked for the file"), "{message}");
    }
}

#[test]
fn a_failure_before_the_cancel_was_heard_proves_nothing() {
    let message = refuse_blindly("mender", "obeys a cancel before the download", "artifact");
    assert!(message.contains("never met the fault `cancel`"), "{message}");
}

#[test]
fn a_name_a_version_or_a_wrong_size_is_no_cause_for_a_blind_refusal() {
    let lab = Lab::start(&[], &[]);
    let device = Device::add(&lab, "a", "hawkbit");
    let test = "type = 'ota'\n[[test]]\nname = 't'\nota = 'hawkbit'\nartifact = 'u.bin'\nexpect = ['failure']\n\
                attributes = { name = 'fw', version = '2.0' }\nfaults = { wrong_size = true }";
    let run = lab.detach(&[&lab.pack("p", test, &[("u.bin", "update")]), "-d", "a"]);
    device.report(&device.await_update().reports, "failure", "");
    lab.report(&["watch", &run]).exits(3).explains("t", "never asked for the file");
}
