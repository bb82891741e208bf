//! Distributed tests.

use relaylab_e2e::{Lab, gate, unit};

use crate::network::{broken_copy, server, shipped};

fn pack(lab: &Lab, name: &str, more: &str, roles: &str, script: &str, operations: &str) -> String {
    let manifest =
        format!("[partner]\nscripts = ['ops.js']\n{more}\n[[test]]\nname = 'u'\nscript = 'u.js'\nroles = {roles}");
    lab.pack(name, &manifest, &[("u.js", script), ("ops.js", operations)])
}

#[test]
fn the_distributed_pack_passes_and_goes_red_when_the_partner_hears_something_else() {
    let lab = Lab::default();
    assert_eq!(lab.report(&["run", &shipped("distributed")]).exits(0).count("passed"), 7);
    let pack =
        broken_copy(&lab, "distributed", "tests/peer.js", (r#"send("to the partner""#, r#"send("to the pantry!""#));
    let output = lab.report(&["run", &pack]).exits(1);
    assert_eq!(output.count("failed"), 2);
    assert!(output.result("peer/the partner receives over tcp")["log"].as_str().unwrap().contains("[peer] received"));
}

#[test]
fn a_packs_own_operations_messages_and_barriers_work_with_deadlines() {
    let lab = Lab::default();
    let commands = r#"commands = { sms = ['sh', '-c', 'echo "to $RELAYLAB_ARG_TO"'], broken = ['sh', '-c', 'echo no modem >&2; exit 4'] }"#;
    let operations = r#"
        operation("add", async (t, { a, b }) => { t.log("adding"); return a + b; });
        operation("meet", async (t) => { await t.barrier("go"); return t.receive("word"); });
        operation("hang", () => new Promise(() => {}));
        operation("throw", () => { throw new Error("on the partner"); });
        operation("decline", (t) => t.skip("no Bluetooth"));"#;
    let script = r#"
        test("script", async (t) => { assert.strictEqual(await t.partner("a").call("add", { a: 1, b: 2 }), 3); t.log("after"); assert.fail(); });
        test("command", async (t) => assert.strictEqual(await t.partner("b").call("sms", { to: "$(id); 1" }), "to $(id); 1"));
        test("three meet", async (t) => {
            const calls = ["a", "b"].map((role) => t.partner(role).call("meet"));
            await t.barrier("go");
            await Promise.all([t.send("a", "word", 1), t.send("b", "word", 2)]);
            assert.deepEqual(await Promise.all(calls), [1, 2]);
        });
        test("command fails", (t) => t.partner("a").call("broken"));
        test("throws", (t) => t.partner("a").call("throw"));
        test("hangs", (t) => t.partner("a").call("hang", {}, { timeout: 50 }));
        test("unknown", (t) => t.partner("a").call("toString"));
        test("alone at the barrier", (t) => t.barrier("never", { timeout: 50 }));
        test("declined", (t) => t.partner("a").call("decline"));"#;
    let output =
        lab.report(&["run", &pack(&lab, "p", commands, "{ a = 'partner', b = 'partner' }", script, operations)]);
    assert_eq!(output.result("u/script")["log"], "[a] adding\nafter\n", "{output}");
    output
        .explains("u/command fails", "no modem")
        .explains("u/throws", "ops.js:5")
        .explains("u/hangs", "timed out after 50 ms")
        .has(&[
            "failed u/script",
            "passed u/command",
            "passed u/three meet",
            "failed u/command fails",
            "failed u/throws",
            "failed u/hangs",
            "failed u/unknown",
            "failed u/alone at the barrier",
            "skipped u/declined",
        ]);
}

#[test]
fn a_role_that_nobody_can_fill_is_named_at_once_and_an_absent_partner_after_a_grace() {
    let mut lab = Lab::start(&["--offline-grace", "2s"], &["box"]);
    lab.start_partner("helper", &["--tag", "phone"]);
    let test = "test('t', () => {});";
    lab.harness(&["run", &pack(&lab, "p", "", "{ headset = 'bluetooth' }", test, "")])
        .exits(2)
        .says("role `headset` (bluetooth)");
    lab.harness(&["run", &pack(&lab, "p", "", "{ a = 'phone', b = 'phone' }", test, "")]).exits(2).says("role `b`");
    lab.report(&["run", &lab.pack("plain", &unit("t", "true", ""), &[])]).exits(0).has(&["passed t"]);
    lab.agent("helper").kill();
    lab.await_state("helper", "offline");
    lab.report(&["run", &pack(&lab, "p", "", "{ a = 'phone' }", test, "")])
        .exits(3)
        .has(&["not_run u"])
        .says("role `a`: none is online");
}

#[test]
fn runs_that_need_each_others_devices_do_not_deadlock() {
    let lab = Lab::start(&[], &["a", "b"]);
    let (script, operations) = ("test('t', (t) => t.partner('other').call('ping'));", "operation('ping', () => 1);");
    let pack = pack(&lab, "p", "", "{ other = 'a | b' }", script, operations);
    let runs: Vec<_> = ["a", "b", "a", "b", "a | b"].iter().map(|device| lab.detach(&[&pack, "-d", device])).collect();
    runs.iter().for_each(|run| _ = lab.harness(&["watch", run]).exits(0));
}

#[test]
fn a_partner_lost_in_mid_test_gives_an_error_even_if_the_test_fails_first() {
    let mut lab = Lab::start(&[], &["box"]);
    let commands = format!("commands = {{ wait = ['sh', '-c', '''{}'''] }}", gate("p"));
    let script = r#"
        test("talks directly", async (t) => {
            const socket = await t.connect(await t.partner("p").call("echo"));
            t.partner("p").call("wait", {}, { timeout: 100000 }).catch(() => {});
            assert.strictEqual(await socket.receive({ timeout: 100000 }), "more");
        });
        test("later", (t) => t.partner("p").call("echo").catch(() => {}));"#;
    lab.start_partner("helper", &[]);
    let run = lab.detach(&[&pack(&lab, "p", &commands, "{ p = 'helper' }", script, "")]);
    lab.await_file("p.started");
    lab.agent("helper").kill();
    lab.write("p.go", "");
    lab.report(&["watch", &run])
        .exits(3)
        .has(&["error u/talks directly", "error u/later"])
        .says("the partner `p` was lost");
    lab.start_partner("helper", &[]);
    lab.harness(&["rerun", &run, "--detach"]).exits(0);
}

/// Starts a pack whose unit `first` comes to a gate of the partner's, and whose unit `u` follows it.
fn start_with_gate(lab: &mut Lab, more: &str, [first, second]: [&str; 2], operations: &str) -> String {
    lab.start_partner("helper", &[]);
    lab.write("p/first.js", first);
    let commands = format!("commands.gate = ['sh', '-c', '''{}''']", gate("p"));
    let more = format!("{commands}\n{more}[[test]]\nname = 'first'\nscript = 'first.js'\nroles.p = 'helper'");
    let run = lab.detach(&[&pack(lab, "p", &more, "{ p = 'helper' }", second, operations)]);
    lab.await_file("p.started");
    run
}

#[test]
fn a_partner_finds_the_new_servers_of_a_relay_that_has_restarted() {
    let mut lab = Lab::start(&[], &["box"]);
    let scripts = ["gate", "use"].map(|call| format!("test('t', (t) => t.partner('p').call('{call}'));"));
    let operations = "operation('use', async (t) => {
        await t.server('web').expect({ path: '/echo' });
        await t.fetch(t.server('web').url + '/echo');
    });";
    let run = start_with_gate(&mut lab, &server("web", "https", ""), [&scripts[0], &scripts[1]], operations);
    lab.relay().kill();
    lab.start_relay();
    lab.write("p.go", "");
    lab.report(&["watch", &run]).exits(3).has(&["error first/t", "passed u/t"]);
}

#[test]
fn the_messages_and_faults_of_a_crashed_test_do_not_reach_the_next() {
    let mut lab = Lab::start(&[], &["box"]);
    let operations = "operation('say', (t, word) => t.send('device', 'word', word));
        operation('stray', () => { Promise.reject(new Error('astray')); });";
    let first = "test('t', async (t) => { for (const call of ['say', 'stray', 'gate']) await t.partner('p').call(call, { old: 1 }); });";
    let second = "test('t', async (t) => {
        await t.partner('p').call('say', 'new');
        assert.strictEqual(await t.receive('word'), 'new');
    });";
    let run = start_with_gate(&mut lab, "", [first, second], operations);
    lab.agent("box").kill();
    lab.write("p.go", "");
    lab.start_agent("box", &[]);
    assert_eq!(lab.report(&["watch", &run]).exits(3).result("u/t")["status"], "passed");
}

#[test]
fn what_nothing_catches_on_a_partner_fails_the_running_test() {
    let lab = Lab::default();
    let operations = r#"
        operation("late", () => { setTimeout(() => assert.fail("in a timer"), 100); });
        operation("stray", () => { Promise.reject(new Error("astray")); });
        operation("fine", () => 1);"#;
    let script = r#"for (const name of ["late", "stray", "fine"]) test(name, (t) => t.partner("p").call(name));"#;
    lab.report(&["run", &pack(&lab, "p", "", "{ p = 'partner' }", script, operations)])
        .has(&["failed u/late", "failed u/stray", "passed u/fine"])
        .explains("u/late", "in a timer")
        .explains("u/stray", "on the partner p: unhandled rejection");
}

#[test]
fn a_unit_waits_for_what_it_has_left_pending_on_a_partner() {
    let lab = Lab::default();
    let operations = r#"
        operation("timer", () => { setTimeout(() => assert.fail("in a timer"), 1500); });
        operation("call", (t) => { t.receive("word", { timeout: 1500 }); });
        operation("stray", () => { Promise.reject(new Error("astray")); });
        operation("interval", () => { const id = setInterval(() => { clearInterval(id); assert.fail(); }, 300); });
        operation("clock", () => { setInterval(() => {}, 100); });
        operation("slow", () => new Promise((resolve) => setTimeout(resolve, 1e6)));"#;
    let units = [
        ("timer", "test('t', (t) => t.partner('p').call('timer'));"),
        ("call", "test('t', (t) => t.partner('p').call('call'));"),
        ("interval", "test('t', (t) => t.partner('p').call('interval'));"),
        ("later", "test('t', (t) => { setTimeout(() => t.partner('p').call('timer'), 100); });"),
        ("hook", "test('t', () => {}); after((t) => t.partner('p').call('stray'));"),
        (
            "fails",
            "test('t', (t) => { t.partner('p').call('slow', {}, { timeout: 200 }).catch(() => {}); assert.fail(); });",
        ),
        ("slow", "test('t', (t) => assert.rejects(t.partner('p').call('slow', {}, { timeout: 100 })));"),
    ];
    let more = units.map(|(name, script)| {
        lab.write(&format!("p/{name}.js"), script);
        format!("[[test]]\nname = '{name}'\nscript = '{name}.js'\nroles.p = 'partner'\n")
    });
    let script = "test('t', (t) => t.partner('p').call('clock'));";
    let output = lab.report(&["run", &pack(&lab, "p", &more.concat(), "{ p = 'partner' }", script, operations)]);
    assert_eq!((output.count("passed"), output.count("failed")), (6, 6), "{output}");
    output
        .explains("timer", "in a timer")
        .explains("call", "timed out after 1500 ms")
        .explains("hook", "astray")
        .explains("later", "in a timer");
}

#[test]
fn a_call_that_is_answered_after_the_last_test_ends_the_unit() {
    let lab = Lab::default();
    let operations = "operation('slow', () => new Promise((resolve) => setTimeout(resolve, 300)));";
    let script = "test('t', (t) => { t.partner('p').call('slow'); });";
    lab.report(&["run", &pack(&lab, "p", "", "{ p = 'partner' }", script, operations)]).has(&["passed u/t"]);
}

#[test]
fn the_embedded_lab_says_which_roles_it_can_fill() {
    let lab = Lab::default();
    let pack = pack(&lab, "p", "", "{ phone = 'partner & sim' }", "test('t', () => {});", "");
    lab.harness(&["run", &pack]).exits(2).says("role `phone`").says("only the tag `partner`");
}

#[test]
fn a_partner_that_cannot_take_up_its_part_says_why() {
    let mut lab = Lab::start(&[], &["box"]);
    lab.start_partner("peer", &[]);
    let script = "['a', 'b'].forEach((name) => test(name, (t) => t.partner('p').call('listen', {})));";
    let run = |operations: &str| lab.report(&["run", &pack(&lab, "p", "", "{ p = 'partner' }", script, operations)]);
    run("").exits(0);
    std::fs::remove_dir_all(lab.path("agent-peer/work/bundles")).unwrap();
    lab.write("agent-peer/work/bundles", "");
    run("// changed").has(&["error u/a", "error u/b"]).explains("u/b", "cannot store the bundle");
}
