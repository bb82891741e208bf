//! Links that carry a token, as an embedded lab prints them.

use relaylab_e2e::Lab;
use serde_json::json;

use super::tab::Tab;

#[track_caller]
fn is_at(tab: &Tab, hash: &str) {
    tab.wait_for(&format!("location.hash === {} && !!document.querySelector('nav [aria-current]')", json!(hash)))
        .unwrap();
    let history = tab.call("Page.getNavigationHistory", json!({})).unwrap();
    let entries = history["entries"].as_array().unwrap();
    assert!(entries.iter().all(|entry| !entry["url"].as_str().unwrap().contains("token")), "{history}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_link_signs_in_and_leaves_no_token_behind() {
    let mut lab = Lab::default();
    let mut harness = lab.spawn("harness", &["dashboard"], "harness.log");
    let output = harness.await_output("Ctrl-C");
    let (origin, route) = output.split_whitespace().find_map(|word| word.split_once("/#")).unwrap();
    let token = route.split_once("?token=").unwrap().1;
    lab.url = origin.into();
    let tab = Tab::open(&lab, route);
    tab.shows("Sign out");
    is_at(&tab, "#/");
    assert_eq!(tab.evaluate("localStorage.length").unwrap(), 0);

    // In a tab that is open already, only the fragment changes. A stale link signs nobody out.
    tab.go("/?token=stale");
    tab.shows("This link does not sign you in");
    tab.activate("Continue");
    is_at(&tab, "#/");
    tab.activate("Sign out");
    tab.shows("Stay signed in");
    tab.go(&format!("/prompts?token={token}&other=kept"));
    tab.shows("Sign out");
    is_at(&tab, "#/prompts?other=kept");
    tab.is_clean();
}
