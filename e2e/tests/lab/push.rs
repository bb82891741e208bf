//! Tests that end their script, and are woken later.

use relaylab_e2e::{Lab, until};

use crate::network::{broken_copy, server, shipped};

#[test]
fn the_push_pack_passes_and_goes_red_when_the_message_is_wrong() {
    let lab = Lab::default();
    assert_eq!(lab.report(&["run", &shipped("push")]).exits(0).count("passed"), 3);
    let pack = broken_copy(&lab, "push", "tests/push.js", ("data: message", "data: 'garbled'"));
    assert_eq!(lab.report(&["run", &pack]).exits(1).count("failed"), 2);
}

#[test]
fn only_the_handler_gives_the_verdict_and_only_in_time() {
    let lab = Lab::default();
    let script = r#"
        var touched = false;
        test("fresh", (t) => { touched = true; t.wakeAfter(1, "check", { again: true }); });
        onWake("check", (t, wake) => { assert.ok(!touched); if (wake.state.again) return t.wakeAfter(1, "check", {}); });
        test("handler fails", (t) => t.wakeAfter(1, "fail"));
        onWake("fail", () => assert.fail("in the handler"));
        test("never called", (t) => t.wakeOn("tcp", "check"));
        test("too late", (t) => t.wakeAfter(3600000, "check"));
        test("fails first", async (t) => { await t.wakeAfter(1, "check", {}); assert.fail(); });
        test("no handler", (t) => t.wakeAfter(1, "missing"));"#;
    let pack = lab.pack("p", "[[test]]\nname = 'u'\nscript = 'u.js'\ntimeout = '5s'", &[("u.js", script)]);
    lab.report(&["run", &pack])
        .explains("u/never called", "waiting for a connection")
        .explains("u/handler fails", "in the handler")
        .has(&[
            "passed u/fresh",
            "failed u/handler fails",
            "failed u/never called",
            "failed u/too late",
            "failed u/fails first",
            "failed u/no handler",
        ]);
}

#[test]
fn a_handler_is_woken_after_the_agent_has_been_away_for_longer_than_a_lease() {
    let mut lab = Lab::start(&["--lease", "3s"], &["box"]);
    let script = r#"
        test("alarm", (t) => t.wakeAfter(3000, "woken", "alarm"));
        test("call", async (t) => t.server("s").push({ ...await t.wakeOn("tcp", "woken", "tcp"), data: "hi", after: 3000 }));
        onWake("woken", (t, wake) => assert.strictEqual(wake.reason, wake.state));"#;
    let run = lab.detach(&[&lab.pack(
        "p",
        &(server("s", "tcp", "") + "[[test]]\nname = 'u'\nscript = 'u.js'"),
        &[("u.js", script)],
    )]);
    until("the unit to be suspended", || lab.read("agent-box/spool/job.jsonl").contains("suspended").then_some(()));
    std::thread::sleep(std::time::Duration::from_secs(1));
    lab.agent("box").kill();
    std::thread::sleep(std::time::Duration::from_secs(5));
    lab.start_agent("box", &[]);
    lab.report(&["watch", &run]).exits(0).has(&["passed u/alarm", "passed u/call"]);
}
