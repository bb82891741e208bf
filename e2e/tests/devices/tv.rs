//! A TV, played by Chromium, whose web agent a host brings up.

use relaylab_e2e::{is_alive, until};

use super::*;

const PASSES: &str = "test('t', function (t) { assert.strictEqual(t.facts.devtools_port, 9222); });";

/// A script's end that opens `url`. As on a TV, a unit's frame shares the agent's process. As after a new install,
/// each launch has empty storage.
fn opening(url: &str) -> String {
    format!(
        "export TMPDIR=$(mktemp -d -p .)\n\
         exec {} --headless --no-sandbox --no-proxy-server --disable-background-networking --disable-component-update \
         --disable-site-isolation-trials --remote-debugging-port=0 --user-data-dir=$TMPDIR \"{url}\"",
        relaylab_browser::find().unwrap().display()
    )
}

fn television(lab: &Lab) -> Process {
    lab.write_program("launch", format!("#!/bin/sh\necho launch >> steps; echo $$ > browser\n{}", opening("$1")));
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

/// Scripts take the place of the makers' tools, and launch the recipes' app in Chromium.
#[test]
#[ignore = "needs Chromium"]
fn the_manuals_recipes_bring_up_the_web_agent() {
    let lab = Lab::start(&[], &[]);
    for tool in ["wakeonlan", "tizen", "ares-package", "ares-install"] {
        lab.fake_program(tool, "");
    }
    lab.fake_program("chromium", &opening("$3"));
    lab.fake_program(
        "sdb",
        &format!("[ \"$5\" = was_execute ] || exit 0\n{}", opening("file://$LAB/tizen-app/index.html")),
    );
    lab.fake_program(
        "ares-launch",
        &format!("[ $3 != --close ] || exit 0\n{}", opening("file://$LAB/webos-app/index.html")),
    );
    for app in ["tizen-app", "webos-app"] {
        lab.write(&format!("{app}/index.html"), example("stand-ins", "html", "AGENT_URL"));
    }
    let file = [
        example("stand-ins", "toml", "--kiosk"),
        example("stand-ins", "toml", "samsung-1"),
        example("stand-ins", "toml", "lg-1"),
    ];
    let _host = host(&lab, &file.concat());
    ["desk", "samsung-1", "lg-1"].iter().for_each(|name| lab.await_state(name, "idle"));
    let pack = lab.pack("p", "[[test]]\nname = 'u'\nscript = 'u.js'", &[("u.js", "test('t', function () {});")]);
    lab.report(&["run", &pack]).exits(0).has(&["passed u/t"; 3]);
}
