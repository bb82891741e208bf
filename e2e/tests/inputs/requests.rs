//! Requests that Schemathesis makes up from the OpenAPI document.

use relaylab_e2e::{ADMIN_TOKEN, Lab, Output, binary, call};
use serde_json::json;

const PROGRAM: &str = "/opt/schemathesis/bin/schemathesis";
const FOR_DEVICES: &str = "/agent/|/jobs/";
const SESSION: &str = "00000000-0000-4000-8000-000000000001";
const DEVICE_TOKEN: &str = "device-token-for-tests";

fn assert_no_server_error(lab: &Lab, token: &str, routes: [&str; 2], run: &str) {
    lab.write("openapi.json", Output::of(lab.command(binary("relay")).arg("--print-openapi")).stdout);
    let examples = std::env::var("RELAYLAB_FUZZ_ROUNDS").unwrap_or("10".into());
    let job = lab.feed(run).first().map_or(json!(SESSION), |entry| entry["claimed"]["job"].clone());
    lab.write("schemathesis.toml", format!("[parameters]\nwait_ms = 0\nrun = '{run}'\nearlier = '1'\njob = {job}\n"));
    let mut command = lab.command(PROGRAM);
    command.args(["run", "openapi.json", "--url", &lab.url, "--checks", "not_a_server_error", "--seed", "1"]);
    command.args(["--phases", "coverage,fuzzing", "--max-examples", &examples, "--suppress-health-check", "all"]);
    command.args(["-H", &format!("Authorization: Bearer {token}"), "-H", &format!("relaylab-session: {SESSION}")]);
    println!("{}", Output::of(command.args(routes)).exits(0).stdout);
    assert_eq!(call(&format!("{}/readyz", lab.url), "", None).0, 200);
    assert!(!lab.read("relay.log").contains("panicked") && !lab.read("relay.log").contains("ERROR"));
}

fn lab_with_a_run() -> (Lab, String) {
    let lab = Lab::start(&[], &["box"]);
    let pack = lab.pack("p", "[[test]]\nname = 't'\ncommand = ['true']", &[]);
    lab.harness(&["run", &pack]).exits(0);
    (lab, pack)
}

#[test]
#[ignore = "needs Schemathesis"]
fn no_request_of_an_admin_gives_a_server_error() {
    assert_no_server_error(&lab_with_a_run().0, ADMIN_TOKEN, ["--exclude-path-regex", FOR_DEVICES], "1");
}

#[test]
#[ignore = "needs Schemathesis"]
fn no_request_of_a_device_with_a_job_gives_a_server_error() {
    let (lab, pack) = lab_with_a_run();
    let post = |path: &str, token: &str, body| {
        let headers = format!("Bearer {token}\r\nrelaylab-session: {SESSION}");
        assert_eq!(call(&format!("{}/api/v1/{path}", lab.url), &headers, Some(&body)).0, 200, "{path}");
    };
    let token_hash = relaylab_protocol::Token::from(DEVICE_TOKEN).hash();
    post("enroll", relaylab_e2e::ENROLL_TOKEN, json!({"name": "odd", "kind": "agent", "token_hash": token_hash}));
    let profile = json!({"name": "odd", "tags": [], "facts": {}, "executes": ["command"]});
    post("agent/hello", DEVICE_TOKEN, json!({"session": SESSION, "profile": profile, "confidential": true}));
    let run = lab.detach(&[&pack, "--device", "odd"]);
    post("agent/poll", DEVICE_TOKEN, json!({}));
    assert_no_server_error(&lab, DEVICE_TOKEN, ["--include-path-regex", FOR_DEVICES], &run);
}
