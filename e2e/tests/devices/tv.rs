//! A TV, played by Chromium, whose web agent a host brings up.

use relaylab_e2e::{is_alive, until};

use super::*;

const PASSES: &str = "test('t', function (t) { assert.strictEqual(t.facts.devtools_port, 9222); });";

/// As on a TV, a unit's frame shares the agent's process. As after a new install, each launch has empty storage.
fn television(lab: &Lab) -> Process {
    let launch = format!(
        "#!/bin/sh\necho launch >> steps; echo $$ > browser\nexport TMPDIR=$(mktemp -d -p .)\n\
         exec {} --headless --no-sandbox --no-proxy-server --disable-background-networking --disable-component-update \
         --disable-site-isolation-trials --remote-debugging-port=0 --user-data-dir=$TMPDIR \"$1\"",
        relaylab_browser::find().unwrap().display()
    );
    write_program(lab, "launch", launch);
    let file = "[[device]]\nname = 'tv'\ntags = ['lounge']\nfacts.devtools_port = 9222\n[device.tv]\n\
                wake = ['sh', '-c', 'echo wake >> steps; sleep 1.5']\ninstall = ['sh', '-c', 'echo install >> steps']\nlaunch = ['./launch', '{url}']";
    let host = host(lab, file);
    lab.await_state("tv", "idle");
    host
}

#[test]
#[ignore = "needs Chromium"]
fn a_frozen_browser_is_relaunched_and_its_run_continues_and_one_that_is_off_is_woken() {
    // Waking takes longer than the grace.
    let lab = Lab::start(&["--offline-grace", "1s"], &[]);
    let mut host = television(&lab);
    let files = [("a.js", PASSES), ("b.js", "test('loops', function () { for (;;) {} });"), ("c.js", PASSES)];
    let unit =
        |name: &str, timeout: &str| format!("[[test]]\nname = '{name}'\nscript = '{name}.js'\ntimeout = '{timeout}'\n");
    let pack = lab.pack("p", &[unit("a", "60s"), unit("b", "2s"), unit("c", "60s")].concat(), &files);
    let frozen = lab.read("browser");
    let output = lab.report(&["run", &pack, "--device", "lounge"]).exits(1).explains("b", "frozen");
    assert_eq!([&output.result("a/t")["status"], &output.result("c/t")["status"]], ["passed", "passed"]);
    assert!(!is_alive(&frozen));
    assert_eq!(lab.read("steps"), "wake\ninstall\nlaunch\nwake\nlaunch\n");

    relaylab_e2e::Output::of(lab.command("sh").args(["-c", "kill -9 -$(cat browser)"])).exits(0);
    lab.await_state("tv", "offline");
    lab.report(&["run", &pack, "--test", "a"]).exits(0).has(&["passed a/t"]);

    host.signal(relaylab_e2e::Signal::TERM);
    assert_eq!(host.exit_code(), Some(0));
    until("the browser's end", || (!is_alive(&lab.read("browser"))).then_some(()));
}

#[test]
fn a_tv_that_does_not_come_up_ends_the_wait_with_the_cause_and_without_its_token() {
    let lab = Lab::start(&[], &[]);
    let file = "[[device]]\nname = 'tv'\ntimeout = '1s'\npower_cycle = ['touch', 'cycled']\n\
                tv.launch = ['sh', '-c', 'echo no route for \"$0\"; exit 7', '{url}']";
    let mut host = host(&lab, file);
    host.await_output("after a power cycle");
    let pack = lab.pack("p", "[[test]]\nname = 'a'\nscript = 'a.js'", &[("a.js", PASSES)]);
    let output = lab.report(&["run", &pack, "--device", "tv"]).exits(3).has(&["not_run a"]);
    output.explains("a", "the `launch` command of tv exited with code 7").explains("a", "/?token=TOKEN.");
    assert!(lab.path("cycled").exists());
}
