//! Scenarios, explorations and pages, in real Chromium.

use super::*;
use crate::copy_pack;

/// A row of two buttons, the second of which must not be pressed. The example app would take a minute.
const SMALL_APP: &str =
    "<style>:focus { outline: 9px solid red }</style><button id=a>Home</button><button id=buy>Buy</button>
    <script>a.focus(); onkeydown = (event) => ({ ArrowLeft: a, ArrowRight: buy })[event.key]?.focus();
    buy.onclick = () => { throw new Error('bought'); };</script>";

#[test]
#[ignore = "needs Chromium"]
fn scenarios() {
    let lab = Lab::default();
    copy_pack("scenarios", &lab.path(""));
    lab.shell("cp parts/dismiss.xml parts/clip.xml .");
    lab.write("play.xml", example("scenarios", "xml", "<scenario").replace("800ms", "1m"));
    let commands = example("scenarios", "sh", "harness record").replace("https://tv.example.com/", "app/index.html");
    // Recording takes a terminal, and has a test of its own.
    let (commands, _) = commands.split_once("harness record").unwrap();
    lab.shell(&commands.replace("test-packs", &repository().join("test-packs").display().to_string()))
        .says("Run 2 passed");

    let tv = Lab::default();
    let (_browser, _launcher, address) = tv.debugged_browser("about:blank");
    let test = example("scenarios", "toml", "devtools").replace("192.168.1.20:9998", &address);
    copy_pack("scenarios", &lab.path("p"));
    let output = lab.report(&["run", &lab.pack("p", &test, &[]), "--test", "flows/play"]);
    output.exits(0).has(&["passed flows/play"]);
}

#[test]
#[ignore = "needs Chromium"]
fn explorations() {
    let lab = Lab::default();
    lab.write("examples/tv-app/index.html", SMALL_APP.replace("throw", "if (location.search) throw"));
    lab.write("shop.html", SMALL_APP);
    let commands = example("explorer", "sh", "--faults").replace("https://tv.example.com/", "shop.html");
    lab.shell(&commands.replace("--faults faults", "--faults faults || [ $? = 1 ]"));
    assert!(lab.read("map.html").contains("Buy") && lab.read("tours/tour-1.xml").contains("#buy"));
    assert!(lab.path("faults/1-exception.xml").exists());

    let test = example("explorer", "toml", "in-page").replace("https://tv.example.com/", "shop.html");
    let output = lab.report(&["run", &lab.pack("p", &test, &[("shop.html", SMALL_APP)])]).exits(0);
    assert_eq!(output.result("walk/exception")["status"], "passed");
}

#[test]
#[ignore = "needs Chromium"]
fn the_readmes_own_tests() {
    let lab = Lab::default();
    lab.write("examples/tv-app/index.html", SMALL_APP.replace("throw", ""));
    write_gtest(&lab, "build/tests");
    let commands = example("README", "sh", "harness init");
    let (_install, commands) = commands.split_once('\n').unwrap();
    lab.shell(commands).says("Run 3 passed");
    assert!(lab.read("map.html").contains("Buy"));
}

#[test]
#[ignore = "needs Chromium and libjs-qunit"]
fn a_page_of_another_framework() {
    let lab = Lab::default();
    let qunit = std::fs::read_to_string("/usr/share/javascript/qunit/qunit.js").unwrap();
    let page = "<script src=qunit.js></script><script>QUnit.test('plays', (assert) => assert.ok(true));</script>";
    let pack = lab.pack(
        "p",
        &example("browsers", "toml", "page = "),
        &[("tests/index.html", page), ("tests/qunit.js", &qunit)],
    );
    lab.report(&["run", &pack, "--browser"]).exits(0).has(&["passed player/plays"]);
}
