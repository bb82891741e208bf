//! Packs, scripts, and the commands that run them.

use relaylab_e2e::manual::{assert_looks_like, example};
use relaylab_e2e::ota::scripted::{ARTIFACT, Device};
use relaylab_e2e::{ADMIN_TOKEN, Signal, unit};
use relaylab_protocol::Token;

use super::*;

fn script_pack(lab: &Lab, head: &str, script: &str, files: &[(&str, &str)]) -> String {
    lab.pack("p", &format!("{head}\n[[test]]\nname = 'u'\nscript = 'u.js'"), &[&[("u.js", script)], files].concat())
}

#[test]
fn a_pack() {
    let lab = Lab::default();
    lab.write("p/pack.toml", example("packs", "toml", "codecs"));
    lab.write("p/tests/h264.js", example("packs", "js", "decodes"));
    lab.write("p/selftest.sh", "echo 1..1; echo ok 1 boots");
    let output = lab.report(&["run", "p"]).exits(0).has(&["passed codecs/h264/decodes a clip", "passed kernel/boots"]);
    assert_looks_like(&output.report, &example("running", "json", "verdict"));
}

#[test]
fn benchmarks_and_thresholds() {
    let lab = Lab::default();
    let script = format!("var text = '[]';\n{}", example("benchmarks", "js", "bench("));
    let pack = lab.pack("b", "type = 'benchmark'\n[[test]]\nname = 'cpu'\nscript = 'a.js'", &[("a.js", &script)]);
    let thresholds = lab.write("thresholds.toml", example("benchmarks", "toml", "[[threshold]]"));
    lab.report(&["run", &pack, "--thresholds", &thresholds]).exits(0).has(&["passed cpu/parse", "passed cpu/start"]);
}

#[test]
fn known_failures_and_offline_devices() {
    let lab = Lab::default();
    let known = example("running", "toml", "[[failure]]").replace("model = 'UE32*'", "os = '*'");
    let pack = lab.pack("p", &unit("codecs/av1/seeks", "false", ""), &[]);
    let output = lab.report(&["run", &pack, "--known-failures", &lab.write("known.toml", known)]);
    output.has(&["failed codecs/av1/seeks"]).says("known failure: https://bugs.example/1234");

    lab.shell("harness init my-pack");
    lab.shell(&format!("export HOME=$LAB\n{}", example("running", "sh", "microagent run"))).says("Run 2 passed");
}

#[test]
fn servers_and_push() {
    let lab = Lab::default();
    let server = example("network", "toml", "[[server]]") + "script = 'server.js'\n";
    let control = example("network", "sh", "RELAYLAB_CTL");
    let fetch = r#"curl --noproxy '*' -s -o /dev/null -w '%{http_code}' --cacert "$RELAYLAB_TEST_CA""#;
    let command = format!("{control}[ $({fetch} $RELAYLAB_SERVER_CDN_URL/manifest) = 503 ]");
    let script = example("network", "js", "wakeOn").replace("after: 5000", "after: 50")
        + "test('licence', async (t) => assert.equal((await t.fetch(t.server('cdn').url + '/licence')).body, 'key'));";
    let files = [("server.js", &*example("network", "js", "onRequest")), ("www/index.html", "")];
    let pack = script_pack(&lab, &(server + &unit("control", &command, "")), &script, &files);
    lab.report(&["run", &pack]).has(&["passed control", "passed u/wakes on a call", "passed u/licence"]);
}

#[test]
fn partners() {
    let mut lab = Lab::start(&[], &["box"]);
    lab.start_partner("phone", &["--tag", "sim"]);
    lab.start_partner("speaker", &["--tag", "bluetooth"]);
    let files = [
        ("partner/operations.js", "operation('plays', () => true);"),
        ("partner/send-sms.sh", "printf sent"),
        (
            "tests/calls.js",
            "test('t', (t) => Promise.all([t.partner('phone').call('sms'), t.partner('speaker').call('plays')]));",
        ),
    ];
    lab.report(&["run", &lab.pack("p", &example("network", "toml", "[partner]"), &files)]).has(&["passed calls/t"]);
}

#[test]
fn prompts() {
    let lab = Lab::start(&[], &["box"]);
    let pack = script_pack(&lab, "", &example("interactive", "js", "t.ask"), &[("instructions/bars.html", "Bars?")]);
    let mut harness = lab.spawn("harness", &["run", &pack], "harness.log");
    harness.await_output("harness answer 1");
    lab.write("screen.jpg", b"\xff\xd8\xff");
    lab.shell(&example("interactive", "sh", "harness answer").replace("answer 3", "answer 1")).says("hear a tone?");
    harness.await_output("harness answer 2");
    lab.harness(&["answer", "2", "passed"]).exits(0);
    lab.report(&["watch", "1"]).has(&["failed u/the tone is audible", "passed u/colour bars"]);
}

#[tokio::test]
async fn an_agents_requests() {
    let (lab, token, session) = (Lab::start(&[], &[]), Token::from("token-of-the-device"), uuid::Uuid::new_v4());
    let bodies = example("protocol", "json", "token_hash").replace("SHA256", &token.hash().to_string());
    let bodies = bodies.replace("UUID", &session.to_string()).replace("command", "script");
    let (enrolment, hello) = bodies.split_once('\n').unwrap();
    let admin = lab.client(ADMIN_TOKEN);
    admin.enroll(&serde_json::from_str(enrolment).unwrap()).await.unwrap();
    let agent = admin.with_token(token).with_session(session);
    agent.hello(&serde_json::from_str(hello).unwrap()).await.unwrap();
    let run = lab.detach(&[&script_pack(&lab, "", "", &[])]);
    let job = agent.poll(10_000).await.unwrap().unwrap();
    let batch: serde_json::Value = serde_json::from_str(&example("protocol", "json", "finished")).unwrap();
    let events: Vec<_> = batch["events"].as_array().unwrap().iter().map(ToString::to_string).collect();
    agent.post_events(job.id, batch["first"].as_u64().unwrap(), events.iter().map(String::as_bytes)).await.unwrap();
    lab.report(&["watch", &run]).exits(0).has(&["passed u/adds"]);
}

#[test]
fn a_reboot() {
    let mut lab = Lab::start(&[], &[]);
    lab.fake_program("reboot", "touch $LAB/rebooting");
    let options = ["--boot-id-file", &lab.write("boot", "1")];
    lab.start_agent("box", &options);
    lab.await_state("box", "idle");
    // By its path, so that the machine's own can never be meant.
    let test =
        example("packs", "toml", "reboot = ").replace(r#"["reboot"]"#, &format!("[{:?}]", lab.path("bin/reboot")));
    assert!(test.contains("bin/reboot"));
    let run = lab.detach(&[&lab.pack("p", &test, &[("after-boot.sh", "grep 2 $LAB/boot")])]);
    lab.await_file("rebooting");
    lab.agent("box").signal(Signal::TERM);
    lab.agent("box").exit_code();
    lab.write("boot", "2");
    lab.start_agent("box", &options);
    lab.report(&["watch", &run]).exits(0).has(&["passed survives a reboot"]);
}

#[test]
fn thresholds_from_runs_and_html_reports() {
    let lab = Lab::start(&[], &["reference-tv"]);
    let script = [("a.js", "test('start', (t) => t.measure('time', 400, 'ms'));")];
    lab.pack("my-pack", "type = 'benchmark'\n[[test]]\nname = 'u'\nscript = 'a.js'", &script);
    let commands = example("benchmarks", "sh", "threshold create");
    let first = commands.lines().next().unwrap();
    lab.shell(&format!("{first}\n{first}\n{commands}")).says("Run 4 passed");
    assert!(lab.read("thresholds.toml").contains("400"));
    lab.shell(&example("dashboard", "sh", "--html").replace("PACK", "my-pack").replace("12", "1"));
    assert!(lab.read("report.html").contains("reference-tv"));
}

#[test]
fn suites_that_exist() {
    let lab = Lab::start(&[], &["board"]);
    lab.fake_program(
        "pytest",
        r#"mkdir out; echo '<testsuite tests="1"><testcase name="gets"/></testsuite>' > ${1#*=}"#,
    );
    let pack = lab.pack("p", &example("formats", "toml", "player_test"), &[]);
    write_gtest(&lab, "p/player_test");
    lab.report(&["run", &pack]).exits(0).has(&["passed player/Player.Plays", "passed api/gets"]);
    write_gtest(&lab, "unit_tests");
    lab.shell(&example("running", "sh", "--gtest_shuffle")).says("1 passed");
}

/// With this machine's architecture for the board's.
#[test]
fn cargo_runners() {
    let lab = Lab::start(&[], &["board"]);
    let here = |text: String| {
        let arch = std::env::consts::ARCH;
        text.replace("aarch64", arch)
            .replace("AARCH64", &arch.to_uppercase())
            .replace("cargo test", "cargo test --target-dir target")
    };
    lab.write("Cargo.toml", "[package]\nname = 'tv'\nedition = '2024'\n[lib]\ndoctest = false\n[workspace]");
    lab.write("src/lib.rs", "#[test] fn tunes() {}");
    lab.shell(&here(example("formats", "sh", "CARGO_TARGET")));
    lab.write(".cargo/config.toml", here(example("running", "toml", "runner = ")));
    lab.shell(&here("cargo test --target aarch64-unknown-linux-gnu".into()));
    assert_eq!(lab.report(&["show"]).exits(0).count("passed"), 1);
    assert_eq!(lab.json(&["runs"]).as_array().unwrap().len(), 2);
}

#[test]
fn ota_faults_and_steps() {
    let mut lab = Lab::start(&[], &[]);
    lab.fake_program("systemctl", "touch $LAB/triggered");
    lab.start_agent("board-1", &[]);
    lab.await_state("board-1", "idle");
    let (faults, steps) = (example("ota", "toml", "faults = "), example("ota", "toml", "verify = "));
    let manifest = format!(
        "type = 'ota'\n[properties]\nartifact = ''\ngo_back = 'echo 1 > $LAB/version'\n\
         [[test]]\nname = 't'\nota = 'hawkbit'\nartifact = '$artifact'\nexpect = ['success']\n{faults}{steps}"
    );
    lab.pack("ota", &manifest, &[("steps/is-version.sh", "grep $1 $LAB/version")]);
    lab.write("version", "1");
    lab.write("update.swu", ARTIFACT);
    let commands = example("ota", "sh", "devices add").replace("test-packs/ota-hawkbit", "./ota");
    let (add, run) = commands.split_once('\n').unwrap();
    lab.shell(add).says("board-1");
    let (device, mut harness) = (Device::add(&lab, "board-1", "hawkbit"), lab.spawn_line(run, "harness.log"));
    lab.await_file("triggered");
    let update = device.await_update();
    let resume =
        |more: &str| lab.shell(&format!("curl -s -C - -o file -w '%{{http_code}}' {} {more}", update.download));
    assert_eq!(
        [resume("|| true"), resume("--fail || true"), resume("")].map(|curl| curl.stdout),
        ["200", "500", "206"]
    );
    assert_eq!(lab.read("file"), ARTIFACT);
    lab.write("version", "2");
    device.report(&update.reports, "success", "");
    device.poll();
    assert_eq!(harness.exit_code(), Some(0), "{harness}");
    assert_eq!(lab.read("version"), "1\n");
}
