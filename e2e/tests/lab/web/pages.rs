//! Pages of other test frameworks, unedited. Each has three tests that pass, two that fail and one that is skipped.

use std::path::Path;

use super::*;

const SPECS: &str = "describe('sums', function () {
    it('a', function () {}); it('b', function (done) { setTimeout(done, 5); });
    it('c', function () { localStorage.setItem('k', 'v'); });
    it('d', function () {\n throw new Error('<b>boom</b>'); });
    it('e', function (done) { setTimeout(function () { throw new Error('late'); }, 1); });
    xit('f', function () {});
});";

/// `shown` is an expression for the counts of passes and failures that the page shows when it has ended. `focused`
/// declares one more test, which passes, as the only one to run.
fn check(folder: &str, scripts: &[&str], [tests, focused]: [&str; 2], start: &str, shown: &str) -> Output {
    let tv = Tv::start(&[]);
    let tags: String = scripts.iter().map(|file| format!("<script src='{file}'></script>")).collect();
    let page =
        format!("<!doctype html><div id=qunit></div><div id=mocha></div>{tags}<script src=tests.js></script>{start}");
    let pack = tv.pack("", &[("u.html", &page)]);
    for file in scripts {
        tv.lab.write(&format!("p/{file}"), std::fs::read(Path::new(folder).join(file)).expect("run .ci/install"));
    }
    tv.lab.write("p/tests.js", [tests, focused].concat());
    let narrowed = tv.lab.report(&["run", &pack]).exits(3).explains("u/(other tests)", "only its focused tests");
    assert_eq!(narrowed.count("passed"), 1, "{narrowed}");

    tv.lab.write("p/tests.js", tests);
    let output = tv.lab.report(&["run", &pack]).exits(1);
    let counts = ["passed", "failed", "skipped"].map(|status| output.count(status));
    assert_eq!((counts, output.results().len()), ([3, 2, 1], 6), "{output}");
    let alone = tv.browser.open(&format!("file://{pack}/u.html")).unwrap();
    let count = "var count = (selector) => document.querySelectorAll(selector).length";
    alone.wait_for(&format!("{count}; [{shown}].join() === '{},{}'", counts[0], counts[1])).unwrap();
    output
}

#[test]
#[ignore = "needs Chromium and libjs-qunit"]
fn qunit() {
    let tests = "QUnit.module('sums');
        ['a', 'b', 'b'].forEach(function (name) { QUnit.test(name, function (assert) { assert.ok(true); }); });
        QUnit.test('d', function (assert) { assert.equal(1 + 1, 3); });
        QUnit.test('e', function () { throw new Error('boom'); });
        QUnit.skip('f');";
    let shown = "count('#qunit-tests > .pass'), count('#qunit-tests > .fail')";
    let focused = "QUnit.only('g', function (assert) { assert.ok(true); });";
    let output = check("/usr/share/javascript/qunit", &["qunit.js"], [tests, focused], "", shown);
    output.explains("u/sums/d", "expected 3, got 2").explains("u/sums/d", "(tests.js:3");
}

#[test]
#[ignore = "needs Chromium and libjs-qunit"]
fn what_a_pending_timer_brings_counts() {
    let qunit = std::fs::read_to_string("/usr/share/javascript/qunit/qunit.js").unwrap();
    let page = |late: &str| {
        let first =
            "QUnit.test('a', function (assert) { assert.ok(true); setTimeout(late, 700); setTimeout(late, 1e6); })";
        format!("<script src=qunit.js></script><script>function late() {{ {late} }} {first}</script>")
    };
    let (adds, throws) =
        (page("QUnit.test('b', function (assert) { assert.ok(false); })"), page("throw new Error('late')"));
    let tv = Tv::start(&[]);
    let pack = tv.pack("", &[("adds.html", &adds), ("throws.html", &throws)]);
    tv.lab.write("p/qunit.js", qunit);
    let output = tv.lab.report(&["run", &pack]).exits(1);
    assert_eq!(output.result("adds/b")["status"], "failed");
    let is_late_error = |result: &serde_json::Value| {
        result["test"].as_str().unwrap().starts_with("throws") && result["message"].to_string().contains("late")
    };
    assert!(output.results().iter().any(is_late_error), "{output}");
}

#[test]
#[ignore = "needs Chromium and js.mocha from PyPI"]
fn mocha() {
    let (tests, start) = (format!("mocha.setup('bdd'); {SPECS}"), "<script>mocha.run()</script>");
    let shown = "count('.test.pass:not(.pending)'), count('.test.fail')";
    check("/opt/js-mocha/js/mocha/resources", &["mocha.js"], [&tests, "it.only('g', function () {});"], start, shown)
        .explains("u/sums/d", "tests.js:5");
}

#[test]
#[ignore = "needs Chromium and node-jasmine"]
fn jasmine() {
    let scripts = ["jasmine.js", "jasmine-html.js", "boot0.js", "boot1.js"];
    let shown = "count('.jasmine-specs > .jasmine-passed'), count('.jasmine-specs > .jasmine-failed')";
    check(
        "/usr/share/nodejs/jasmine-core/lib/jasmine-core",
        &scripts,
        [SPECS, "fit('g', function () { expect(1).toBe(1); });"],
        "",
        shown,
    )
    .explains("u/sums d", "boom");
}

#[test]
#[ignore = "needs Chromium"]
fn a_broken_page_fails_and_the_run_goes_on() {
    let files = [
        ("throws.html", "<p>\n<script>missing()</script>"),
        ("rejects.html", "<script src=/late.js></script>"),
        ("lacks.html", "<script src=nowhere.js></script>"),
        ("leaves.html", "<script>location.href = 'about:blank'</script>"),
        ("silent.html", "<p>No tests"),
        ("last.js", "test('t', function () {});"),
    ];
    let tv = Tv::start(&[]);
    tv.lab.write("p/late.js", "Promise.reject(new Error('boom'))");
    tv.run("timeout = '8s'", &files)
        .has(&["failed throws", "failed rejects", "failed lacks", "failed leaves", "failed silent", "passed last/t"])
        .explains("throws", "throws.html:2")
        .explains("rejects", "unhandled rejection: Error: boom")
        .explains("lacks", "cannot load the script nowhere.js")
        .explains("leaves", "navigated away")
        .explains("silent", "timed out after 8s");
}
