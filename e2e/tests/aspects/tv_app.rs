//! Aspects on a TV app's functions, in real Chromium.

use relaylab_browser::Page;
use relaylab_e2e::ENROLL_TOKEN;
use serde_json::json;

use super::*;

const APP: &str = "
class Player {
  constructor() { this.volume = 5; this.mode = 'off'; }
  setVolume(level) { if (level !== 13) this.volume = level; return true; }
  setMode(mode) { this.mode = mode; }
  load(promise) { return promise; }
  decode() { return Promise.resolve('decoded'); }
}
var player = new Player(), free = 100, handled = [], alarms = [], now = 0;
performance.now = () => now;
var boot = { power() {}, tune() {}, show() { return 'shown'; }, all(...steps) { steps.forEach((step) => boot[step]()); } };
var zap = { leave() {}, arrive() {}, to(ms, fails) { now += 500; zap.leave(); now += ms; if (fails) throw new Error('no signal'); zap.arrive(); now += 500; } };
function unused() {}
addEventListener('relaylab-alarm', (event) => alarms.push(event.detail.values));";

const ASPECTS: &str = "
relaylabAspect('volume', { on: 'player.setVol*', pre: (level) => level <= 100, refuse: () => false, alarm: true });
relaylabAspect('applied', { on: 'player.setVolume', old() { return this.volume; }, handler: (violation) => handled.push(violation.check),
  post(result, [level], before) { return this.volume === (result ? level : before); } });
relaylabAspect('modes', { on: 'player.setMode', state() { return this.mode; }, order: 'ready -> playing -> ready' });
relaylabAspect('loading', { on: 'player.load', timeLimit: 20, post: (result) => result.length > 0 });
relaylabAspect('room', { on: 'player.decode', minFreeBytes: 50, freeMemory: () => free, wait: 100, refuse: () => 'refused' });
relaylabAspect('start-up', { order: 'boot.power -> boot.tune -> boot.show', doneBy: 'boot.all', refuse: () => 'out of order' });
relaylabAspect('zapping', { on: 'zap.to', from: 'zap.leave', to: 'zap.arrive', timeLimit: 100 });
relaylabAspect('idle', { on: 'unused', pre: () => true });";

fn html(lab: &Lab, attributes: &str) -> String {
    let script = format!(
        "<script src='{}/aspects.js' data-program=guide {attributes}></script>",
        lab.web_url.trim_end_matches('/')
    );
    format!("<!doctype html><body><script>{APP}</script>{script}<script>{ASPECTS}</script>")
}

fn open(lab: &Lab, browser: &Browser, attributes: &str) -> Page {
    browser.open(&format!("file://{}", lab.write("app.html", html(lab, attributes)))).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn the_four_checks_react_and_report() {
    let lab = Lab::start(&[], &[]);
    let browser = browser(&lab);
    let page = open(&lab, &browser, &format!("data-enroll={ENROLL_TOKEN} data-name=tv"));
    for (expression, expected) in [
        (
            "[player.setVolume(7), player.setVolume(140), player.volume, alarms]",
            json!([true, false, 7, ["args=[140]"]]),
        ),
        ("[player.setVolume(13), handled]", json!([true, ["post"]])),
        (
            "['ready', 'ready', 'playing', 'broken'].forEach((mode) => player.setMode(mode)), player.mode",
            json!("broken"),
        ),
        ("player.load(Promise.resolve('clip'))", json!("clip")),
        ("player.load(Promise.reject('gone')).catch(String)", json!("gone")),
        // The condition throws, and the app is none the wiser.
        ("player.load(Promise.resolve(null))", json!(null)),
        ("free = 0; var waiting = player.decode(); free = 50; waiting", json!("decoded")),
        ("free = 0; waiting = player.decode(); now += 100; waiting", json!("refused")),
        ("boot.all('power'), [boot.show(), boot.tune(), boot.show()]", json!(["out of order", null, "shown"])),
        ("zap.to(100); try { zap.to(101, true) } catch (error) { error.message }", json!("no signal")),
        ("player.load(new Promise(() => {})), now += 50, document.body.innerText", json!("")),
    ] {
        assert_eq!(page.evaluate(expression).unwrap(), expected, "{expression}");
    }
    let counts = ["applied 1", "loading 2", "modes 1", "room 2", "start-up 2", "volume 1", "zapping 1"];
    let counts = counts.map(|count| format!("tv guide/{count}"));
    let rows = await_violations(&lab, &counts.each_ref().map(String::as_str));
    assert_eq!(values(&rows[1])[1], "still_running_ms=50 limit_ms=20");
    assert_eq!(values(&rows[2]), ["next=broken log=[ready -> playing]"]);
    assert_eq!(values(&rows[6]), ["elapsed_ms=101 limit_ms=100"]);

    for (options, fault) in [
        ("on: 'player.seek*', pre() {}", "`player.seek*` matches no function"),
        ("on: 'player.load'", "it checks nothing"),
        ("on: 'player.load', pre: 'true'", "`pre` must be a function"),
        ("on: 'player.load', timelimit: 5", "`timelimit` is not one of"),
    ] {
        let error = page.evaluate(&format!("relaylabAspect('bad', {{ {options} }})")).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn violations_wait_in_the_app_through_reloads_until_it_is_paired() {
    let lab = Lab::start(&[], &[]);
    let browser = browser(&lab);
    let page = open(&lab, &browser, "");
    page.evaluate("player.setVolume(101)").unwrap();
    page.call("Page.enable", json!({})).unwrap();
    let source = "console.warn = (text) => { window.advice = text.split(' ').slice(-3)[0]; }";
    page.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": source})).unwrap();
    page.navigate(&format!("file://{}?again", lab.path("app.html").display())).unwrap();
    page.evaluate("player.setVolume(102)").unwrap();
    let code = page.wait_for("window.advice").unwrap();
    lab.harness(&["devices", "approve", code.as_str().unwrap(), "--name", "lounge"]).exits(0);
    let rows = await_violations(&lab, &["lounge guide/volume 2"]);
    assert_eq!(values(&rows[0]), ["args=[101]", "args=[102]"]);
}

#[test]
#[ignore = "needs Chromium and libjs-qunit"]
fn each_aspect_of_a_page_is_a_test() {
    let lab = Lab::start(&[], &[]);
    let tests = "<script src=qunit.js></script>
        <script>var slow = { hang: () => new Promise(() => {}) }; relaylabAspect('slow', { on: 'slow.hang', timeLimit: 6e4 });
        slow.hang(); boot.power(); QUnit.test('mutes', (assert) => assert.ok(!player.setVolume(200)))</script>";
    let qunit = std::fs::read_to_string("/usr/share/javascript/qunit/qunit.js").unwrap();
    let pack = lab.pack(
        "p",
        "[[test]]\nname = 'u'\npage = 'u.html'",
        &[("u.html", &(html(&lab, "") + tests)), ("qunit.js", &qunit)],
    );
    let output =
        lab.report(&["run", &pack, "--browser"]).exits(1).explains("u/guide/volume", "violated once: args=[200]");
    assert_eq!(["u/guide/applied", "u/guide/idle"].map(|test| &output.result(test)["status"]), ["passed", "not_run"]);
    assert_eq!(["u/guide/start-up", "u/guide/slow"].map(|test| &output.result(test)["status"]), ["not_run"; 2]);
    await_violations(&lab, &[]);
}
