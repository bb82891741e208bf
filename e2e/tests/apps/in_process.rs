//! The bench inside the example ticket machine.

use std::io::Write;
use std::process::Stdio;

use relaylab_e2e::{Lab, binary, until};

use super::example;

fn scenario() -> String {
    std::fs::read_to_string(example("kiosk.xml")).unwrap()
}

#[test]
fn a_job_starts_the_app_and_its_bench_runs_the_scenario() {
    let lab = Lab::default();
    let unit = |name: &str, file: &str, app: &str| {
        format!("[[test]]\nname = '{name}'\nscenario = '{file}'\ndriver = 'in-process'\napp = '{app}'\n")
    };
    let kiosk = binary("kiosk").display().to_string();
    let tests = unit("good", "good.xml", &kiosk) + &unit("bad", "bad.xml", &kiosk) + &unit("none", "good.xml", "true");
    let files = [("good.xml", &*scenario()), ("bad.xml", "<scenario><check focus='week' timeout='0ms'/></scenario>")];
    let output = lab.report(&["run", &lab.pack("p", &tests, &files)]).has(&["passed good", "failed bad", "error none"]);
    assert_eq!(output.result("good")["measurements"][0]["name"], "purchase");
    output.explains("bad", "bad.xml:1: expected focus week").explains("none", "before it opened a bench");
}

#[test]
fn a_running_bench_is_idle_until_its_keys_or_a_job_start_it() {
    let lab = Lab::default();
    lab.write("bench/master.xml", scenario());
    let shown = std::fs::File::create(lab.path("display")).unwrap();
    let mut kiosk = lab.command(binary("kiosk")).stdin(Stdio::piped()).stdout(shown).spawn().unwrap();
    let mut keypad = kiosk.stdin.take().unwrap();
    writeln!(keypad, "hash star 3 down").unwrap();
    until("the machine to follow the keys", || lab.read("display").contains("> Day pass").then_some(()));
    let was_idle = !lab.path("bench/kiosk.log").exists();
    writeln!(keypad, "hash star 3 4 hash").unwrap();
    until("the master scenario", || lab.read("display").contains("Test bench: ").then_some(()));
    let tests = format!(
        "[[test]]\nname = 't'\nscenario = 'a.xml'\ndriver = 'in-process'\naddress = '{}'",
        lab.path("bench").display()
    );
    let output = lab.report(&["run", &lab.pack("p", &tests, &[("a.xml", &scenario())])]);
    kiosk.kill().and_then(|()| kiosk.wait()).unwrap();
    output.has(&["passed t"]);
    assert!(was_idle && lab.read("bench/kiosk.log").contains("interrupted by the event \"battery-low\""));
    assert!(lab.read("display").contains("Test bench: Passed"));
}
