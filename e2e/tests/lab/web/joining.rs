//! Pairing, links, and who holds a device's identity.

use super::*;

fn pairing_code(page: &Page) -> String {
    shows(page, "Waiting for approval");
    page.evaluate("document.getElementById('relaylab-code').textContent").unwrap().as_str().unwrap().into()
}

#[test]
#[ignore = "needs Chromium"]
fn a_paired_browser_survives_a_crash_and_pairs_again_when_it_is_removed() {
    let lab = Lab::start(&[], &[]);
    let mut browser = launch(&lab, &[]);
    let page = browser.open(&address(&lab)).unwrap();
    let code = pairing_code(&page);
    shows(&page, &format!("harness devices approve {code} --name NAME"));
    page.wait_for("document.getElementById('relaylab-qr').naturalWidth").unwrap();
    lab.harness(&["devices", "approve", "AAAAAA", "--name", "tv"]).exits(2).says("no browser shows");
    lab.harness(&["devices", "approve", &code, "--name", "tv"]).exits(0);
    shows(&page, "Ready");
    let facts = &lab.device("tv")["facts"];
    assert_eq!([&facts["browser"], &facts["secure_context"], &facts["codec_vp9"]], [true, false, true], "{facts}");

    browser.kill();
    let browser = launch(&lab, &["--user-agent=Mozilla/5.0 (SMART-TV; Linux; Tizen 3.0) AppleWebKit/538.1 <b>"]);
    let page = browser.open(&address(&lab)).unwrap();
    shows(&page, "Ready");
    let facts = &lab.device("tv")["facts"];
    assert_eq!([&facts["platform"], &facts["platform_version"]], ["tizen", "3.0"]);

    let second = browser.open(&address(&lab)).unwrap();
    shows(&page, "Open in another tab");
    shows(&second, "Ready");
    lab.harness(&["devices", "remove", "tv"]).exits(0);
    assert_ne!(pairing_code(&second), code);
}

#[test]
#[ignore = "needs Chromium"]
fn a_link_works_once_and_leaves_the_address() {
    let lab = lab_with_links();
    let printed = lab.harness(&["join", "--name", "phone"]).exits(0);
    let printed = printed.stdout + &printed.stderr;
    let link = printed.split_whitespace().find(|word| word.contains("?enroll=")).unwrap();
    let browser = launch(&lab, &[]);
    let page = browser.open(link).unwrap();
    shows(&page, "Ready");
    assert_eq!(page.evaluate("location.search").unwrap(), "");
    // Under another host name it is another browser, with storage of its own.
    let other = browser.open(&format!("{}?{}", address(&lab), link.split_once('?').unwrap().1)).unwrap();
    pairing_code(&other);
    shows(&other, "this link has been used");
    assert_eq!(lab.json(&["devices"]).as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs Chromium"]
fn a_packaged_app_includes_the_agent_from_a_file() {
    let lab = Lab::start(&[], &[]);
    let script = format!(r#"<script src="{0}agent.js" data-relay="{0}"></script>"#, address(&lab));
    let browser = launch(&lab, &[]);
    let page = browser.open(&format!("file://{}", lab.write("app/index.html", script))).unwrap();
    lab.harness(&["devices", "approve", &pairing_code(&page), "--name", "tv"]).exits(0);
    shows(&page, "Ready");
    let tv = Tv { browser, page, lab };
    tv.run("", &[("u.js", "test('t', function () {});")]).exits(0).has(&["passed u/t"]);
}

#[test]
fn codes_have_a_life_and_asking_for_them_is_limited() {
    let lab = Lab::start(&[], &[]);
    let ask = |n: u32| request(&lab, "POST", "api/v1/pair", &json!({"secret": format!("{n:032}")}).to_string());
    let first: serde_json::Value = serde_json::from_slice(&ask(0).1).unwrap();
    assert_eq!(first["waiting"]["expires_in"], 600_000);
    assert!((1..500).any(|n| ask(n).0 == 429));
}
