//! Markup in names, logs and facts stays text.

use relaylab_e2e::{ADMIN_TOKEN, ENROLL_TOKEN, Lab};
use relaylab_protocol::Token;
use serde_json::json;

use super::tab::Tab;
use super::{call, script_pack};

const MARKUP: &str = r#""'></pre></title><em id=injected>&amp;#?%/</em>"#;
const HAS_ELEMENTS: &str = "document.querySelector('em, #injected') !== null";

/// Run 1 passes, and run 2 fails.
fn run_twice(lab: &Lab) {
    let script = format!(
        "const M = {};
         test('name ' + M, (t) => {{
             t.log('log ' + M); t.measure('measured ' + M, 1, M); assert.ok(t.properties.ok === 'yes', 'message ' + M);
         }});",
        json!(MARKUP)
    );
    let pack = script_pack(lab, &script);
    lab.harness(&["run", &pack]).exits(0);
    let label = format!("label={MARKUP}");
    lab.harness(&["run", &pack, "--set", "ok=no", "--retries", "1", "--label", &label, "--html", "run.html"]).exits(1);
}

#[track_caller]
fn shows_as_text(tab: &Tab, prefixes: &[&str]) {
    prefixes.iter().for_each(|prefix| tab.shows(&format!("{prefix}{MARKUP}")));
    assert_eq!(tab.evaluate(HAS_ELEMENTS).unwrap(), false);
}

#[test]
#[ignore = "needs Chromium"]
fn in_the_dashboard() {
    let lab = Lab::start(&[], &["tv"]);
    run_twice(&lab);
    let enrolment = json!({"name": "odd", "kind": "agent", "token_hash": Token::from("odd-secret").hash()});
    assert_eq!(call(&format!("{}/api/v1/enroll", lab.url), ENROLL_TOKEN, Some(&enrolment)).0, 200);
    let profile = json!({"name": "odd", "facts": {"os": format!("os {MARKUP}"), format!("fact {MARKUP}"): 1}});
    let hello = json!({"session": uuid::Uuid::new_v4(), "profile": profile, "confidential": true});
    assert_eq!(call(&format!("{}/api/v1/agent/hello", lab.url), "odd-secret", Some(&hello)).0, 200);

    let tab = Tab::signed_in(&lab, ADMIN_TOKEN, "/runs");
    shows_as_text(&tab, &["label="]);
    tab.go("/runs/2");
    shows_as_text(&tab, &["name ", "message ", "label="]);
    tab.click(".matrix tbody a").unwrap();
    shows_as_text(&tab, &["log ", "name ", "message ", "measured "]);
    tab.go("/compare");
    tab.shows("New failures");
    shows_as_text(&tab, &["name ", "message "]);
    tab.go("/devices");
    shows_as_text(&tab, &["os "]);
    tab.go("/devices/odd");
    shows_as_text(&tab, &["fact ", "os "]);
    tab.is_clean();
}

#[test]
#[ignore = "needs Chromium"]
fn in_the_html_report() {
    let lab = Lab::default();
    run_twice(&lab);
    let tab = Tab::file(&lab, "run.html");
    shows_as_text(&tab, &["name ", "message ", "log ", "measured ", "label="]);
    tab.is_clean();
}
