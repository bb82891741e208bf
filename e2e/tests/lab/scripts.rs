//! Script units on the native agent.

use relaylab_e2e::{Lab, Output};

/// Runs each file as a unit of its own name, with `settings` for all.
fn run(settings: &str, files: &[(&str, &str)]) -> Output {
    let lab = Lab::default();
    let unit = |(file, _): &(&str, &str)| {
        format!("[[test]]\nname = '{}'\nscript = '{file}'\n{settings}\n", file.trim_end_matches(".js"))
    };
    lab.report(&["run", &lab.pack("p", &files.iter().map(unit).collect::<String>(), files)])
}

#[test]
fn a_failure_has_its_values_its_line_and_its_log() {
    let script = "test('adds', function (t) {\n  t.log('saw', {a: [1]});\n  console.log('%d%%', 5);\n  assert.strictEqual(1 + 1, 3);\n});";
    let output =
        run("", &[("u.js", script)]).exits(1).explains("u/adds", "expected 3, got 2").explains("u/adds", "u.js:4");
    assert_eq!(output.result("u/adds")["log"], "saw {a: [1]}\n5%\n");
    output.says("harness rerun 1");
}

#[test]
fn asynchronous_tests_are_waited_for() {
    let script = r#"
        const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
        test("awaits", async (t) => { await sleep(1); t.measure("start", 412, "ms"); });
        test("rejects", async () => { await sleep(1); throw new Error("late"); });
        test("calls back", (t, done) => { setTimeout(done, 1); });
        test("throws in its timer", (t, done) => { setTimeout(() => assert.fail("in a timer"), 1); });
        test("throws after done", (t, done) => { done(); assert.fail("still this test"); });
        test("never settles", () => new Promise(() => {}));
        test("is a generator", function* () {});
        test("skips", (t) => { t.skip("no tuner"); assert.fail(); });
        test.skip("is skipped", "later");
        test("same", () => {});
        test("same", () => { throw "text"; });
    "#;
    let output = run("", &[("u.js", script)])
        .exits(1)
        .explains("u/skips", "no tuner")
        .explains("u/never settles", "never ended")
        .has(&[
            "passed u/awaits",
            "failed u/rejects",
            "passed u/calls back",
            "failed u/throws in its timer",
            "failed u/throws after done",
            "failed u/never settles",
            "failed u/is a generator",
            "skipped u/skips",
            "skipped u/is skipped",
            "passed u/same",
            "failed u/same",
        ]);
    assert_eq!(output.result("u/awaits")["measurements"][0]["value"], 412.0);
}

#[test]
fn nothing_that_goes_wrong_outside_a_test_is_green() {
    let files = [
        ("timer.js", "test('t', function () { setTimeout(function () { throw new Error('boom'); }, 20); });"),
        ("promise.js", "test('t', function () { Promise.resolve().then(function () { assert.ok(false); }); });"),
        ("load.js", "test('t', function () {});\nmissing();"),
        ("none.js", "// no tests"),
        ("nested.js", "test('t', function () { test('inner', function () {}); });"),
        ("after.js", "test('t', function () {}); after(function () { throw new Error('boom'); });"),
    ];
    run("", &files).exits(1).explains("timer", "boom").explains("load", "load.js:2").has(&[
        "passed timer/t",
        "failed timer",
        "passed promise/t",
        "failed promise",
        "failed load",
        "error none",
        "failed nested/t",
        "passed after/t",
        "failed after",
    ]);
}

#[test]
fn a_script_that_loops_or_hoards_hurts_only_itself() {
    let files = [
        (
            "loop.js",
            "test('first', () => {}); test('loops', () => { try { for (;;); } catch (e) {} }); test('last', () => {});",
        ),
        ("microtasks.js", "test('spins', async () => { for (;;) await null; });"),
        ("regexp.js", "test('backtracks', () => { /(a+)+b/.test('a'.repeat(100)); });"),
        ("flood.js", "test('floods', (t) => { for (;;) t.log('\\ud800 and more'); });"),
    ];
    run("timeout = '2s'", &files).exits(1).explains("loop/loops", "timed out after 2s").has(&[
        "passed loop/first",
        "failed loop/loops",
        "not_run loop/last",
        "failed microtasks/spins",
        "failed regexp/backtracks",
        "failed flood/floods",
    ]);
    let files = [
        ("hoard.js", "var kept = []; test('hoards', () => { for (;;) kept.push({ n: kept.length }); });"),
        ("own.js", "test('loops', { timeout: 50 }, () => { for (;;); }); test('next', () => {});"),
        ("fresh.js", "test('is fresh', () => { assert.strictEqual(typeof kept, 'undefined'); });"),
    ];
    let expected = ["failed hoard/hoards", "failed own/loops", "passed own/next", "passed fresh/is fresh"];
    run("memory_mb = 4", &files).exits(1).explains("hoard/hoards", "out of memory").has(&expected);
}

#[test]
fn hooks_and_helpers_wrap_each_file_of_a_glob() {
    let lab = Lab::default();
    let manifest = "helpers = ['tests/lib.js']\n[properties]\nword = 'old'\nversion = 1.10\n[[test]]\nname = 'g'\nscript = 'tests/**/*.js'";
    let ordered = r#"
        before(async () => { await null; seen.push("before"); });
        beforeEach(() => { seen.push("each"); });
        afterEach(() => { seen.push("done"); });
        test("one", () => { assert.fail("goes on"); });
        test("two", (t) => {
            assert.deepStrictEqual(seen, ["before", "each", "done", "each"]);
            assert.deepEqual(t.properties, { word: "new", version: "1.10" });
            assert.throws(() => t.readText("../pack.toml"), /stay inside/);
        });"#;
    let broken = "before(() => { throw new Error('no tuner'); }); test('t', () => {});";
    let pack = lab.pack(
        "p",
        manifest,
        &[("tests/lib.js", "var seen = [];"), ("tests/a.js", ordered), ("tests/deep/b.js", broken)],
    );
    let output = lab.report(&["run", &pack, "--set", "word=new"]).explains("g/deep/b/t", "no tuner");
    output.has(&["failed g/a/one", "passed g/a/two", "failed g/deep/b/t"]);
}

/// Each expectation is what Node's own `assert` gives.
#[test]
fn assertions_fail_when_they_should() {
    let script = r#"
        const cyclic = () => { const a = {}; a.a = a; return a; };
        const holds = [
            () => assert.equal(1, "1"), () => assert.strictEqual(NaN, NaN), () => assert.deepEqual({ a: 1 }, { a: "1" }),
            () => assert.deepStrictEqual(cyclic(), cyclic()), () => assert.notDeepStrictEqual([1], ["1"]),
            () => assert.deepStrictEqual(new Set([{ a: 1 }, 2]), new Set([2, { a: 1 }])),
            () => assert.throws(() => { throw new RangeError("x"); }, { name: "RangeError", message: /x/ }),
            () => assert.ifError(null), () => assert.doesNotMatch("a", /b/),
        ];
        const breaks = [
            () => assert(0), () => assert.ok(), () => assert.strictEqual(0, -0), () => assert.strictEqual(undefined),
            () => assert.deepStrictEqual({ a: undefined }, { b: undefined }), () => assert.deepStrictEqual([], {}),
            () => assert.deepStrictEqual([, 1], [undefined, 1]), () => assert.deepEqual(new Date(1), new Date(2)),
            () => assert.deepEqual(new Map([[1, 2]]), new Map([[1, 3]])), () => assert.deepEqual(/a/, /a/g),
            () => assert.deepEqual(new Uint8Array([1]).buffer, new Uint8Array([2]).buffer),
            () => assert.deepStrictEqual(new Error("a"), new Error("b")), () => assert.deepStrictEqual(Object.create(null), {}),
            () => assert.throws(() => {}), () => assert.throws(() => { throw new Error(); }, TypeError),
            () => assert.throws(() => { throw 1; }, () => "truthy"), () => assert.throws("not a function"),
            () => assert.doesNotThrow(() => { throw 1; }), () => assert.match(1, /1/), () => assert.ifError(0),
            () => assert.rejects(Promise.resolve()), () => assert.doesNotReject(Promise.reject(1)),
        ];
        holds.forEach((body) => test("holds " + body, body));
        breaks.forEach((body) => test("breaks " + body, body));
    "#;
    let output = run("", &[("u.js", script)]);
    assert_eq!(output.results().len(), 31);
    for result in output.results() {
        let expected = if result["test"].as_str().unwrap().starts_with("u/holds") { "passed" } else { "failed" };
        assert_eq!(result["status"], expected, "{result}");
    }
}
