//! Aspects in a Rust package, in the field and in a TV app.

use std::os::unix::net::UnixStream;

use relaylab_browser::{Browser, Options};
use relaylab_e2e::{binary, until};

use super::*;

const PROGRAM: &str = r#"
struct Sensor;
impl Sensor { fn receive(&self, decibels: u32) -> Option<u32> { Some(decibels) } }
struct Camera;
impl Camera { fn focus(&self) {} fn store(&self) {} }
fn photograph(camera: &Camera) -> Option<()> { camera.focus(); camera.store(); Some(()) }
#[derive(Debug)]
enum Mode { Booting, Listening, Turning(u32) }
struct Robot { mode: Mode }
impl Robot {
    fn enter(&mut self, mode: Mode) { self.mode = mode; }
    fn boot(&mut self) { self.enter(Mode::Booting); self.enter(Mode::Listening); }
}
fn power_on() {}
fn calibrate() {}
fn listen() {}
mod heap { pub fn free() -> usize { 20_000 } }
mod uart { pub fn write(_: &[u8]) {} }
fn main() {
    (power_on(), calibrate(), listen());
    let mut robot = Robot { mode: Mode::Booting };
    robot.boot();
    robot.enter(Mode::Turning(90));
    println!("{:?}", (Sensor.receive(43), photograph(&Camera)));
}"#;

#[test]
fn a_package_that_is_set_up_step_by_step() {
    let lab = Lab::default();
    let manifest = example("aspects", "toml", "[features]").replace("../relaylab", repository().to_str().unwrap());
    // As the weaver's own tests build, whose target folder this shares.
    let head = "[workspace]\n[profile.dev]\ndebug = false\n[package]\nname = 'rover'\nedition = '2024'";
    lab.write("rover/Cargo.toml", format!("{head}\n{manifest}"));
    lab.write("rover/Cargo.lock", std::fs::read(repository().join("Cargo.lock")).unwrap());
    lab.write("rover/build.rs", example("aspects", "rust", "weave("));
    lab.write("rover/src/main.rs", example("aspects", "rust", "WOVEN_PROGRAM"));
    lab.write("rover/src/program.rs", PROGRAM);
    lab.write("shared/sensors.toml", example("aspects", "toml", "sound-level"));
    lab.write("rover/aspects/orders.toml", example("aspects", "toml", "done_by"));
    lab.write("rover/aspects/runtime.toml", example("aspects", "toml", "[runtime]"));
    lab.write("rover/aspects/board.rs", "pub fn micros() -> u64 { 0 }");
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/weaving/target");
    lab.shell(&format!(
        "cd rover; cargo build --offline --target-dir '{target}'; cp '{target}/debug/rover' ../program"
    ));
    let output = lab.report(&["exec", "./program"]).exits(1).says("(None, Some(()))");
    let expected = [
        "failed program/rover/sound-level",
        "passed program/rover/camera-memory",
        "passed program/rover/modes",
        "passed program/rover/start-up",
        "passed program",
    ];
    output.has(&expected).explains("program/rover/sound-level", "decibels=43");
}

#[test]
fn the_robot_in_a_run_and_in_the_field() {
    let lab = Lab::start(&[], &[]);
    lab.shell(&format!("mkdir -p target/debug; cp '{0}' target/debug; cp '{0}' .", binary("robot").display()));
    let commands = example("aspects", "sh", "--aspects-socket").replace("URL", &lab.url);
    let commands = commands.replace("/run/rover/", "").replace("/dev/", "unplugged-");
    let [agent, robot, queries] = commands.splitn(3, '\n').collect::<Vec<_>>()[..] else { panic!("{commands}") };
    let _agent = lab.spawn_line(agent, "agent.log");
    until("the agent's socket", || UnixStream::connect(lab.path("aspects")).ok());
    lab.shell(robot);
    let has_all = |rows: serde_json::Value| {
        rows.as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap()).sum::<u64>() == 4
    };
    until("the violations", || has_all(lab.json(&["violations"])).then_some(()));
    lab.shell(queries).says("decibels=139").says("Cleared 3 rows");

    let commands = example("aspects", "sh", "cargo run -p robot").replace("cargo run -p robot", "./robot");
    relaylab_e2e::Output::of(&mut lab.shell_command(&commands)).exits(1).says("robot/sound-level");
}

#[test]
#[ignore = "needs Chromium"]
fn a_tv_app() {
    let lab = Lab::start(&[], &[]);
    lab.shell(&format!("curl --fail --noproxy '*' -O {}/aspects.js", lab.web_url));
    let aspects = example("aspects", "html", "relaylabAspect").replace("http://HOST:PORT", &lab.web_url);
    let page = lab.write("app.html", format!("<script>var player = {{ setVolume: () => true }};</script>{aspects}"));
    let browser = Browser::launch(&Options::default()).unwrap();
    browser
        .open(&format!("file://{page}"))
        .unwrap()
        .wait_for("player.setVolume(100) && !player.setVolume(101)")
        .unwrap();
}
