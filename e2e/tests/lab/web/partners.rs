//! Browsers in distributed tests.

use super::*;

const OPERATIONS: &str = r#"
    operation("add", async (t, { a, b }) => { t.log("adding"); return a + b; });
    operation("meet", async (t) => { await t.barrier("go"); return t.receive("word"); });
    operation("repeat", (t, text) => text);
    operation("throw", () => { throw new Error("on the partner"); });"#;

const TESTS: &str = r#"
    test("calls", async (t) => { assert.strictEqual(await t.partner("peer").call("add", { a: 1, b: 2 }), 3); t.log("after"); assert.fail(); });
    test("meets", async (t) => {
        const call = t.partner("peer").call("meet");
        await t.barrier("go");
        await t.send("peer", "word", { n: 1 });
        assert.deepEqual(await call, { n: 1 });
    });
    test("fetches", async (t) => {
        const response = await t.partner("peer").call("fetch", { url: t.server("web").url + "/bytes/3" });
        assert.strictEqual(response.body, "abc");
    });
    test("throws", (t) => t.partner("peer").call("throw"));
    test("listens", (t) => t.partner("peer").call("listen", { protocol: "tcp" }));
    test("runs a command", (t) => t.partner("peer").call("command"));"#;

/// No made-up name here: a native agent must reach the test servers under the same one.
fn lab_with_browser() -> (Lab, Browser, Page) {
    let lab = Lab::start(&[], &[]);
    let browser = launch(&lab, &[]);
    let page = browser.open(&format!("{}/?enroll={ENROLL_TOKEN}&name=tv", lab.web_url)).unwrap();
    shows(&page, "Ready");
    (lab, browser, page)
}

fn pack(lab: &Lab, selector: &str, tests: &str) -> String {
    let manifest = format!(
        "[partner]\nscripts = ['ops.js']\ncommands = {{ command = ['true'] }}\n[[server]]\nname = 'web'\ntype = 'http'\n\
         [[test]]\nname = 'u'\nscript = 'u.js'\nroles = {{ peer = '{selector}' }}"
    );
    lab.pack("p", &manifest, &[("u.js", tests), ("ops.js", OPERATIONS)])
}

/// `native_only` is the status of the tests whose partner must not be a browser.
fn check(output: Output, native_only: &str) {
    assert_eq!(output.result("u/calls")["log"], "[peer] adding\nafter\n", "{output}");
    output.explains("u/throws", "on the partner").has(&[
        "failed u/calls",
        "passed u/meets",
        "passed u/fetches",
        "failed u/throws",
        &format!("{native_only} u/listens"),
        &format!("{native_only} u/runs a command"),
    ]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_calls_a_native_partner_and_keeps_secrets_from_it() {
    let (mut lab, _browser, _page) = lab_with_browser();
    lab.start_partner("helper", &[]);
    check(lab.report(&["run", &pack(&lab, "partner", TESTS)]), "passed");

    let test = "test('t', async (t) => assert.strictEqual(await t.partner('peer').call('repeat', t.properties.pin), '******'));";
    let folder = pack(&lab, "partner", test);
    lab.write("p/pack.toml", format!("secrets = ['pin']\n{}", lab.read("p/pack.toml")));
    lab.env.insert("pin".into(), "secret".into());
    lab.harness(&["devices", "trust", "tv"]).exits(0);
    lab.report(&["run", &folder, "--secret", "pin"]).has(&["passed u/t"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_is_a_partner_job_after_job() {
    let (mut lab, _browser, _page) = lab_with_browser();
    lab.start_agent("box", &[]);
    lab.await_state("box", "idle");
    for _ in 0..2 {
        check(lab.report(&["run", &pack(&lab, "browser", TESTS), "--device", "box"]), "skipped");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_partner_that_is_lost_makes_a_browsers_test_an_error() {
    let (mut lab, _browser, page) = lab_with_browser();
    lab.start_partner("helper", &[]);
    let test = "test('t', async (t) => {
        await t.partner('peer').call('repeat');
        const waiting = t.partner('peer').call('meet', {}, { timeout: 120000 });
        await t.receive('barrier go from peer', { timeout: 60000 });
        parent.postMessage('waiting', '*');
        return waiting;
    });";
    page.wait_for("(addEventListener('message', (event) => { window.isWaiting = event.data === 'waiting'; }), true)")
        .unwrap();
    let mut harness = lab.spawn("harness", &["run", &pack(&lab, "partner", test)], "harness.log");
    page.wait_for("window.isWaiting").unwrap();
    lab.agent("helper").kill();
    lab.start_partner("helper", &[]);
    assert_ne!(harness.exit_code(), Some(0));
    lab.report(&["show"]).has(&["error u/t"]);
}
