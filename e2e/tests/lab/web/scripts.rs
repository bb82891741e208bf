//! Script units in a browser.

use super::*;

#[test]
#[ignore = "needs Chromium"]
fn nothing_that_goes_wrong_is_green() {
    let files = [
        ("timer.js", "test('t', function () { setTimeout(function () { throw new Error('boom'); }, 20); });"),
        ("promise.js", "test('t', function () { Promise.resolve().then(function () { assert.ok(false); }); });"),
        ("load.js", "test('t', function () {});\nmissing();"),
        ("none.js", "// no tests"),
        ("nested.js", "test('t', function () { test('inner', function () {}); });"),
        ("after.js", "test('t', function () {}); after(function () { throw new Error('boom'); });"),
        ("leaves.js", "test('t', function (t, done) { location.href = 'about:blank'; }); test('u', () => {});"),
        ("handler.js", "test('t', (t, done) => { onmessage = () => assert.fail(); postMessage('', '*'); });"),
        ("own.js", "test('waits', { timeout: 50 }, () => new Promise(() => {})); test('next', () => {});"),
        ("slow.js", "test('t', { timeout: 5 }, () => { for (var end = Date.now() + 50; Date.now() < end; ); });"),
        ("adds.js", "test('t', (t) => {\n  t.log('saw', {a: [1]}, '\\ud800');\n  assert.strictEqual(1 + 1, 3);\n});"),
    ];
    for arguments in [&[][..], &[ONE_PROCESS]] {
        let output = Tv::start(arguments).run("", &files).exits(1).has(&[
            "passed timer/t",
            "failed timer",
            "passed promise/t",
            "failed promise",
            "failed load",
            "error none",
            "failed nested/t",
            "passed after/t",
            "failed after",
            "failed leaves/t",
            "not_run leaves/u",
            "failed handler",
            "failed handler/t",
            "failed own/waits",
            "passed own/next",
            "failed slow/t",
            "failed adds/t",
        ]);
        assert_eq!(output.result("adds/t")["log"], "saw {a: [1]} \u{fffd}\n");
        output.explains("load", "at load.js:2").explains("adds/t", " adds.js:3").explains("leaves/t", "navigated away");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn where_frames_have_their_own_process_a_loop_hurts_only_its_unit() {
    let files = [
        ("loop.js", "test('first', () => {}); test('loops', () => { for (;;); }); test('last', () => {});"),
        ("flood.js", "test('floods', (t) => { for (;;) t.log('\\ud800 and more'); });"),
        ("fresh.js", "test('t', () => {});"),
    ];
    let expected =
        ["passed loop/first", "failed loop/loops", "not_run loop/last", "failed flood/floods", "passed fresh/t"];
    Tv::start(&[]).run("timeout = '8s'", &files).has(&expected).explains("loop/loops", "timed out after 8s");
}

#[test]
#[ignore = "needs Chromium"]
fn a_unit_can_neither_read_nor_erase_the_credential() {
    let script = r#"
        test("is walled in", () => {
            assert.throws(() => parent.localStorage, { name: "SecurityError" });
            assert.throws(() => indexedDB.deleteDatabase("relaylab"), { name: "SecurityError" });
            assert.throws(() => { top.location = "about:blank"; }, { name: "SecurityError" });
            assert.strictEqual(localStorage.length, 0);
            localStorage.a = 1;
            assert.strictEqual(localStorage.getItem("a"), "1");
            localStorage.clear();
        });
        test("has a prefix of its own", (t, done) => {
            const key = "relaylab.secret " + location.protocol + "//" + location.host + "/";
            t.measure(key, 0);
            agentPage.getItem(key, (error, value) => {
                assert.strictEqual(value, null);
                agentPage.removeItem(key, done);
            });
        });"#;
    let tv = Tv::start(&[ONE_PROCESS]);
    let stored = || tv.page.evaluate("Object.assign({}, localStorage)").unwrap();
    let before = stored();
    let output = tv.run("", &[("u.js", script)]).exits(0);
    assert!(
        before[output.result("u/has a prefix of its own")["measurements"][0]["name"].as_str().unwrap()].is_string()
    );
    assert_eq!(stored(), before);
}

#[test]
#[ignore = "needs Chromium"]
fn filters_retries_and_many_tests_work() {
    let tv = Tv::start(&[]);
    let many =
        "for (var n = 0; n < 3000; n++) test('sum (' + n + ')', function (t) { t.log(Array(300).join('\u{e9}')); });";
    let flaky =
        "test('t', (t, done) => agentPage.getItem('k', (e, seen) => agentPage.setItem('k', 1, () => done(!seen))));";
    let pack = tv.pack("", &[("many.js", many), ("flaky.js", flaky)]);
    let output = tv.lab.report(&["run", &pack, "--retries", "1"]).exits(0);
    assert_eq!((output.count("passed"), &output.result("flaky/t")["flaky"]), (3001, &json!(true)));
    let chosen = tv.lab.report(&["run", &pack, "--test", "sum (?99)"]).exits(0);
    assert_eq!(chosen.results().len(), 9);
}

#[test]
#[ignore = "needs Chromium"]
fn a_local_browser_serves_both_kinds_of_lab_and_masks_secrets() {
    let script = "test('t', (t) => { t.log(t.properties.KEY); assert.fail('with ' + t.properties.KEY); });";
    for mut lab in [Lab::default(), lab_with_links()] {
        lab.env.insert("KEY".into(), "hunter2".into());
        let pack = lab.pack("p", "secrets = ['KEY']\n[[test]]\nname = 'u'\nscript = 'u.js'", &[("u.js", script)]);
        let output = lab.report(&["run", &pack, "--browser", "--secret", "KEY"]).exits(1).has(&["failed u/t"]);
        assert_eq!(output.explains("u/t", "with *******").result("u/t")["log"], "*******\n");
    }
}
