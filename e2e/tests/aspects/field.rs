//! Violations outside any run: from a socket or a serial line, through the agent's spool, to the CLI and the dashboard.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::Command;

use relaylab_e2e::{ADMIN_TOKEN, Output, Process, binary};
use relaylab_protocol::{ProblemCode, ViolationReport};
use serde_json::json;

use super::*;

const ROBOTS: [&str; 3] = ["rover robot/camera-memory 1", "rover robot/sound-level 2", "rover robot/turn-time 1"];

fn start_rover(lab: &mut Lab) {
    lab.start_agent("rover", &["--aspects-socket", "rover.sock"]);
    until("the agent's socket", || UnixStream::connect(lab.path("rover.sock")).ok());
}

fn run_robot(lab: &Lab) {
    Output::of(lab.command(binary("robot")).env("RELAYLAB_ASPECTS_SOCKET", "rover.sock")).exits(0);
}

fn say(lab: &Lab, lines: &str) {
    UnixStream::connect(lab.path("rover.sock")).unwrap().write_all(lines.as_bytes()).unwrap();
}

#[test]
fn the_robots_violations_outlast_an_outage_and_a_crash() {
    let mut lab = Lab::start(&[], &[]);
    start_rover(&mut lab);
    lab.await_state("rover", "idle");
    lab.relay().kill();
    run_robot(&lab);
    until("the spool", || lab.read("agent-rover/violations.json").contains("elapsed_us").then_some(()));
    lab.agent("rover").kill();
    start_rover(&mut lab);
    lab.start_relay();
    let rows = await_violations(&lab, &ROBOTS);
    assert_eq!(values(&rows[1]), ["decibels=43", "decibels=139"]);
    assert!(rows[1]["last"].as_str() < rows[2]["first"].as_str(), "{rows:?}");
    lab.harness(&["violations"]).exits(0).says("free_bytes=14586 needed_bytes=19900");
    lab.harness(&["violations", "--aspect", "nosuch"]).says("No aspect named nosuch has violations");
    lab.harness(&["violations", "--aspect", "sound-level"]).says("decibels=43 (pre at Sensor::receive, src/sensor.rs");
}

#[test]
#[ignore = "needs Chromium"]
fn a_violation_gets_from_the_robot_to_the_dashboard() {
    let mut lab = Lab::start(&[], &[]);
    start_rover(&mut lab);
    let browser = browser(&lab);
    let page = browser.open(&format!("{}/#/violations?token={ADMIN_TOKEN}", lab.url)).unwrap();
    let shows = |text: &str| _ = page.wait_for(&format!("document.body.innerText.includes({})", json!(text))).unwrap();
    let picture = |name: &str| {
        let folder = std::env::var_os("RELAYLAB_SCREENSHOTS").map(std::path::PathBuf::from);
        folder.inspect(|folder| std::fs::write(folder.join(name), page.screenshot().unwrap()).unwrap());
    };
    page.set_viewport(1200, 560).unwrap();
    shows("No violations");
    run_robot(&lab);
    say(&lab, "@aspect violated robot/greeting post alarm greet@src/talk.rs:9 result=\"<img src=x>\"\n");
    ["decibels=139", "free_bytes=14586", "elapsed_us=", "result=\"<img src=x>\"", "alarm"].into_iter().for_each(shows);
    picture("violations.png");
    page.click("a[href*=sound-level]").unwrap();
    ["decibels=43", "Sensor::receive", "refuse"].into_iter().for_each(shows);
    let cells = page.evaluate("[...document.querySelector('tbody tr').cells].slice(0, 3).map(cell => cell.innerText)");
    assert_eq!(cells.unwrap(), json!(["rover", "robot/sound-level", "2"]));
    picture("violation.png");
    page.evaluate("window.confirm = () => true").unwrap();
    page.click("[name=clear]").unwrap();
    shows("No violations");
    await_violations(&lab, &[ROBOTS[0], "rover robot/greeting 1", ROBOTS[2]]);
}

#[test]
#[ignore = "needs Python, for a pseudo-terminal"]
fn a_serial_line_is_read_once_it_is_plugged_in() {
    let mut lab = Lab::start(&[], &[]);
    lab.start_agent("gateway", &["--aspects-serial", "port@9600"]);
    lab.agent("gateway").await_output("is not plugged in");
    let board = r"
import os, time
master, slave = os.openpty()
os.symlink(os.ttyname(slave), 'port')
while not os.path.exists('go'): time.sleep(0.01)
for byte in b'\xff\x00boot\r\n@aspect viol\r\n@aspect violated fw/level pre refuse f@a.rs:1 n=43\r\n@aspect dropped fw/level 4\r\n':
    os.write(master, bytes([byte]))
time.sleep(600)";
    let _board = Process::spawn(lab.command("python3").args(["-c", board]), &lab.path("board.log"));
    lab.agent("gateway").await_output("collecting violations from port");
    lab.write("go", "");
    let rows = await_violations(&lab, &["gateway fw/level 5"]);
    assert_eq!((values(&rows[0]), &rows[0]["dropped"]), (vec!["n=43"], &json!(4)));
}

#[test]
fn a_socket_path_that_is_in_use_is_left_alone() {
    let mut lab = Lab::start(&[], &[]);
    start_rover(&mut lab);
    lab.write("notes", "mine");
    for (name, path) in [("a", "notes"), ("b", "rover.sock")] {
        lab.start_agent(name, &["--aspects-socket", path]);
        lab.agent(name).await_output("cannot listen on --aspects-socket");
    }
    say(&lab, "@aspect dropped p/a 1");
    await_violations(&lab, &["rover p/a 1"]);
    assert_eq!(lab.read("notes"), "mine");
}

fn check_sums(options: &[&str]) {
    let mut lab = Lab::start(options, &[]);
    start_rover(&mut lab);
    say(&lab, &(0..100_000).map(|n| format!("@aspect violated p/a pre record f@a.rs:1 n={n}\0\n")).collect::<String>());
    let rows = await_violations(&lab, &["rover p/a 100000"]);
    assert_eq!([values(&rows[0])[0], values(&rows[0])[9]], ["n=0\u{fffd}", "n=99999\u{fffd}"]);

    let identity: Value = serde_json::from_str(&lab.read("agent-rover/identity.json")).unwrap();
    let device = lab.client(ADMIN_TOKEN).with_token(serde_json::from_value(identity["token"].clone()).unwrap());
    let in_1970 = "1970-01-01T00:00:05Z";
    let sum = json!({"aspect": "p/b", "count": 3, "dropped": 3, "first": in_1970, "last": in_1970, "samples": []});
    let report = json!({"key": uuid::Uuid::new_v4(), "sent": in_1970, "aspects": [sum]});
    let report: ViolationReport = serde_json::from_value(report).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        device.report_violations(&report).await.unwrap();
        device.report_violations(&report).await.unwrap();
        let refusals = [
            lab.client(ADMIN_TOKEN).report_violations(&report).await.unwrap_err(),
            device.violations(&Default::default()).await.unwrap_err(),
        ];
        assert_eq!(refusals.map(|refusal| refusal.code()), [Some(ProblemCode::Forbidden); 2]);
    });
    let rows = await_violations(&lab, &["rover p/a 100000", "rover p/b 3"]);
    assert!(rows[1]["first"].as_str() >= rows[0]["first"].as_str(), "{rows:?}");

    lab.harness(&["violations", "--clear"]).exits(2).says("name the device or the aspect");
    lab.harness(&["violations", "--device", "nobody"]).exits(2).says("no device is named nobody");
    lab.harness(&["violations", "--clear", "--aspect", "a", "--device", "rover"]).exits(0).says("Cleared 1 row");
    say(&lab, &(0..1500).map(|n| format!("@aspect dropped q/n{n} 1\n")).collect::<String>());
    let rows = until("all aspects", || {
        let rows = lab.json(&["violations", "--limit", "5000"]).as_array().unwrap().clone();
        (rows.iter().filter_map(|row| row["count"].as_u64()).sum::<u64>() == 1503).then_some(rows)
    });
    assert_eq!(rows.len(), 1001);
    lab.harness(&["devices", "remove", "rover"]).exits(0);
    await_violations(&lab, &[]);
}

#[test]
fn sums_are_exact_and_bounded() {
    check_sums(&[]);
}

#[test]
#[ignore = "needs PostgreSQL, at RELAYLAB_TEST_POSTGRES_URL"]
fn sums_are_the_same_on_postgresql() {
    let server = std::env::var("RELAYLAB_TEST_POSTGRES_URL").expect("run this under .ci/with-postgres");
    let database = format!("violations_{}", fastrand::u64(..));
    Output::of(Command::new("psql").args([&server, "-c", &format!("CREATE DATABASE {database}")])).exits(0);
    check_sums(&["--database-url", &format!("{}/{database}", server.rsplit_once('/').unwrap().0)]);
}
