//! Relays that restart, and browsers that crash, freeze or are hidden.

use relaylab_e2e::until;

use super::*;

/// Its second unit waits for a tester, so that a test knows where the run is.
const WAITING: [(&str, &str); 3] = [
    ("a.js", "test('t', function () {});"),
    ("b.js", "test('asks', function (t) { return t.ask('<i>Anyone?</i>'); });"),
    ("c.js", "test('t', function () {});"),
];

fn await_prompt(tv: &Tv) -> String {
    let id = until("a prompt", || tv.lab.json(&["prompts"]).get(0).map(|prompt| prompt["id"].to_string()));
    shows(&tv.page, "<i>Anyone?</i>");
    id
}

fn outcome(tv: &Tv, mut harness: relaylab_e2e::Process, code: i32) -> Output {
    assert_eq!(harness.exit_code(), Some(code), "{harness}");
    tv.lab.report(&["show"])
}

fn start(tv: &Tv) -> relaylab_e2e::Process {
    tv.lab.spawn("harness", &["run", &tv.pack("", &WAITING)], "harness.log")
}

#[test]
#[ignore = "needs Chromium"]
fn a_run_and_its_prompt_outlast_the_relay() {
    let mut tv = Tv::start(&[]);
    let harness = start(&tv);
    let prompt = await_prompt(&tv);
    tv.lab.relay().kill();
    shows(&tv.page, "does not answer");
    tv.lab.start_relay();
    tv.lab.harness(&["answer", &prompt, "passed", "-m", "fine"]).exits(0);
    outcome(&tv, harness, 0).has(&["passed a/t", "passed b/asks", "passed c/t"]).explains("b/asks", "by admin: fine");
    let unattended = tv.lab.report(&["run", &tv.pack("", &WAITING), "--unattended"]);
    unattended.has(&["passed a/t", "skipped b/asks", "passed c/t"]);
    tv.run("timeout = '5s'", &WAITING[1..2]).exits(3).has(&["not_run b/asks"]).explains("b/asks", "nobody answered");
}

#[test]
#[ignore = "needs Chromium"]
fn a_killed_browser_goes_on_with_the_next_unit() {
    let mut tv = Tv::start(&[]);
    let harness = start(&tv);
    await_prompt(&tv);
    tv.relaunch();
    outcome(&tv, harness, 3).has(&["passed a/t", "error b", "not_run b/asks", "passed c/t"]).explains("b", "restarted");
}

#[test]
#[ignore = "needs Chromium"]
fn a_cancelled_run_leaves_the_browser_idle() {
    let tv = Tv::start(&[]);
    let harness = start(&tv);
    await_prompt(&tv);
    tv.lab.harness(&["cancel", "1"]);
    outcome(&tv, harness, 3).has(&["passed a/t", "not_run b/asks", "not_run c"]);
    tv.run("", &WAITING[..1]).exits(0);
}

#[test]
#[ignore = "needs Chromium"]
fn a_frozen_page_fails_its_unit_and_asks_for_a_relaunch() {
    let mut tv = Tv::start(&[ONE_PROCESS]);
    let manifest = "[[test]]\nname = 'loop'\nscript = 'loop.js'\ntimeout = '5s'\n[[test]]\nname = 'c'\nscript = 'c.js'";
    let pack = tv.lab.pack("p", manifest, &[("loop.js", "for (;;);"), WAITING[2]]);
    let harness = tv.lab.spawn("harness", &["run", &pack], "harness.log");
    tv.lab.await_state("tv", "needs_relaunch");
    tv.relaunch();
    outcome(&tv, harness, 1).has(&["failed loop", "passed c/t"]).explains("loop", "frozen");
}

#[test]
#[ignore = "needs Chromium"]
fn a_hidden_page_sleeps_and_goes_on_when_it_is_shown() {
    let tv = Tv::start(&[]);
    let window = tv.page.call("Browser.getWindowForTarget", json!({})).unwrap()["windowId"].clone();
    let set_window = |state| {
        tv.browser
            .call("Browser.setWindowBounds", json!({"windowId": window, "bounds": {"windowState": state}}))
            .unwrap()
    };
    let harness = start(&tv);
    await_prompt(&tv);
    set_window("minimized");
    tv.lab.await_state("tv", "asleep");
    set_window("normal");
    outcome(&tv, harness, 3).has(&["passed a/t", "not_run b", "not_run b/asks", "passed c/t"]).explains("b", "hidden");
}
