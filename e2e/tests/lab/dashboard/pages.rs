//! The dashboard, as people use it.

use base64::prelude::*;
use relaylab_e2e::{ADMIN_TOKEN, ENROLL_TOKEN, Lab, Output, binary, until};
use serde_json::json;

use super::tab::Tab;
use super::{call, script_pack};

fn token(lab: &Lab, name: &str, role: &str) -> String {
    lab.harness(&["token", "create", name, "--role", role]).exits(0).stdout.trim().into()
}

#[test]
#[ignore = "needs Chromium"]
fn signing_in_leads_to_the_address_asked_for_and_ends_with_the_token() {
    let lab = Lab::start(&[], &[]);
    let tab = Tab::open(&lab, "/devices");
    for (wrong, reason) in [("guess", "does not know this token"), ("“pasted”", "not a token"), (ENROLL_TOKEN, "role")]
    {
        tab.sign_in(wrong);
        tab.shows(reason);
    }
    tab.sign_in(&format!(" {} ", token(&lab, "ana", "tester")));
    tab.shows("No devices yet");
    assert_eq!(tab.evaluate("[isSecureContext, document.cookie, localStorage.length]").unwrap(), json!([false, "", 0]));
    for (section, next_step) in [("Runs", "harness run"), ("Packs", "harness pack push"), ("Prompts", "t.ask")] {
        tab.activate(section);
        tab.shows(next_step);
    }
    tab.go("/runs/7");
    tab.shows("there is no run 7");
    tab.is_clean();

    lab.harness(&["token", "revoke", "ana"]).exits(0);
    tab.shows("Stay signed in");
}

#[test]
#[ignore = "needs Chromium"]
fn a_run_started_by_keyboard_fills_its_matrix_live() {
    let lab = Lab::start(&[], &["tv-1", "tv-2", "other"]);
    let manifest = r#"
        [properties]
        broken = "none"
        [[test]]
        name = "early"
        command = ["true"]
        [[test]]
        name = "late"
        artifacts = ["trace.txt"]
        command = ["sh", "-c", '''until [ -e "$LAB/go" ]; do sleep 0.05; done
            echo "seen on $RELAYLAB_DEVICE" | tee trace.txt; [ "$RELAYLAB_DEVICE" != "$broken" ]''']"#;
    let pack = lab.pack("player", manifest, &[]);
    lab.harness(&["pack", "push", &pack]).exits(0);
    let tab = Tab::signed_in(&lab, ADMIN_TOKEN, "/runs");
    tab.activate("Start a run");
    tab.activate("Run…");
    tab.enter("selector", "tv-1 |");
    tab.press("Enter").unwrap();
    tab.shows("expected");
    tab.enter("selector", "tv-1 | tv-2");
    tab.enter("property-broken", "tv-2");
    tab.activate("Start run");
    tab.shows("2 of 4 units");
    until("the first row", || (tab.matrix() == json!([["early", "passed", "passed"]])).then_some(()));

    lab.write("go", "");
    tab.wait_for("document.querySelector('h1 .failed')").unwrap();
    assert_eq!(tab.matrix(), json!([["late", "failed", "passed"], ["early", "passed", "passed"]]));
    tab.click(".matrix td .failed").unwrap();
    tab.shows("seen on tv-2");
    let saving = json!({"behavior": "allow", "downloadPath": lab.path("saved")});
    tab.call("Browser.setDownloadBehavior", saving).unwrap();
    tab.activate("trace.txt");
    until("the download", || (lab.read("saved/trace.txt") == "seen on tv-2\n").then_some(()));

    lab.harness(&["run", &pack, "--device", "tv-1 | tv-2"]).exits(0);
    tab.go("/compare");
    tab.shows("1 fixed");
    tab.shows("3 unchanged");
    tab.is_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn a_waiting_run_says_why_and_only_the_right_roles_have_controls() {
    let lab = Lab::start(&[], &["tv"]);
    let mut reserve = lab.command(binary("harness"));
    reserve.env("RELAYLAB_TOKEN", token(&lab, "ana", "tester")).args(["devices", "reserve", "tv"]);
    Output::of(&mut reserve).exits(0);
    lab.detach(&[&script_pack(&lab, "test('a', () => {});")]);

    let tab = Tab::signed_in(&lab, &token(&lab, "vic", "viewer"), "/runs/1");
    tab.shows("tv: reserved by ana");
    assert!(!tab.text().contains("Cancel run"));
    tab.go("/devices/tv");
    tab.shows("Facts");
    assert_eq!(tab.evaluate("document.querySelectorAll('main button, main input').length").unwrap(), 0);

    tab.activate("Sign out");
    tab.sign_in(ADMIN_TOKEN);
    tab.activate("Trust with secrets");
    tab.shows("Stop trusting");
    tab.enter("tags", "lounge, uhd");
    tab.press("Enter").unwrap();
    tab.click("[name=untag-uhd]").unwrap();
    until("the tags", || (lab.device("tv")["tags"] == json!(["lounge"])).then_some(()));
    assert_eq!(lab.device("tv")["trusted"], true);

    tab.go("/runs/1");
    tab.evaluate("window.confirm = () => true").unwrap();
    tab.activate("Cancel run");
    tab.shows("error, cancelled");
    assert_eq!(tab.matrix(), json!([["u", "not_run"]]));
    tab.go("/devices/tv");
    tab.shows("1 did not pass");
    tab.activate("Quarantine");
    lab.await_state("tv", "quarantined");
    tab.activate("Restore");
    lab.await_state("tv", "reserved");
    tab.is_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn the_address_in_a_pairing_code_approves_that_browser() {
    let lab = Lab::start(&[], &[]);
    let secret = json!({"secret": "a-browser-of-its-own-0123456789-0123456789"});
    let pair = || call(&format!("{}/api/v1/pair", lab.web_url), "", Some(&secret)).1;
    let tab = Tab::signed_in(&lab, ADMIN_TOKEN, &format!("/pair/{}", pair()["waiting"]["code"].as_str().unwrap()));
    tab.shows("Waiting to join");
    tab.enter("name", "lounge tv");
    tab.press("Enter").unwrap();
    tab.shows("cannot be a device's name");
    tab.enter("name", "lounge-tv");
    tab.enter("tags", "tv uhd");
    tab.activate("Approve");
    tab.shows("Facts");
    assert_eq!(pair(), json!({"paired": {"name": "lounge-tv"}}));
    assert_eq!(lab.device("lounge-tv")["tags"], json!(["tv", "uhd"]));
    tab.is_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn a_prompt_shows_its_instructions_in_a_sandbox_and_takes_an_answer_with_a_photo() {
    let lab = Lab::start(&[], &["box"]);
    let script = "test('picture', (t) => t.ask('look.html')); test('sound', (t) => t.ask('A <b>tone</b>?'));";
    let pack = script_pack(&lab, script);
    lab.write("p/look.html", "<h1>Colour bars</h1><script>top.postMessage('ran', '*')</script>");
    let tab = Tab::signed_in(&lab, &token(&lab, "ana", "tester"), "/prompts");
    tab.set_viewport(390, 800).unwrap();
    tab.evaluate("onmessage = (event) => (window.heard = event.data)").unwrap();
    let run = lab.detach(&[&pack]);

    let frame = "document.querySelector('.prompt iframe').contentDocument.querySelector('iframe')";
    tab.wait_for(&format!("{frame}.srcdoc.includes('Colour bars') && {frame}.contentDocument === null")).unwrap();
    assert_eq!(tab.evaluate(&format!("{frame}.getAttribute('sandbox')")).unwrap(), "");
    assert_eq!(tab.evaluate("document.documentElement.scrollWidth <= innerWidth").unwrap(), true);
    let choose_a_large_photo = "(async () => {
        const canvas = new OffscreenCanvas(4000, 3000), chosen = new DataTransfer();
        canvas.getContext('2d').fillRect(0, 0, 900, 900);
        chosen.items.add(new File([await canvas.convertToBlob()], 'screen.png'));
        document.querySelector('[name=photo]').files = chosen.files;
    })()";
    tab.evaluate(choose_a_large_photo).unwrap();
    tab.enter("comment", "the red bar is missing");
    tab.activate("Failed");
    tab.shows("A <b>tone</b>?");
    tab.click("button[value=passed]").unwrap();
    tab.shows("No test is waiting");

    let output = lab.report(&["watch", &run, "--artifacts", "files"]).exits(1);
    output.has(&["failed u/picture", "passed u/sound"]).explains("u/picture", "by ana: the red bar is missing");
    let photo = BASE64_STANDARD.encode(std::fs::read(lab.path("files/box/u/photo-1.jpg")).unwrap());
    let size = format!(
        "createImageBitmap(new Blob([Uint8Array.from(atob('{photo}'), (c) => c.charCodeAt(0))]))
            .then((image) => [image.width, image.height])"
    );
    assert_eq!(tab.evaluate(&size).unwrap(), json!([1600, 1200]));
    assert_eq!(tab.evaluate("'heard' in window").unwrap(), false);
}
