use relaylab_browser::{Browser, ColorScheme, Error, Key, Options};
use serde_json::json;

const FORM: &str = "data:text/html,<form onsubmit='document.title=this[0].value;return false'><input></form>\
    <script>var codes=[];onkeydown=function(e){codes.push(e.keyCode)}</script>";

#[test]
#[ignore = "needs Chromium"]
fn a_page_takes_input_and_gives_values_and_pictures() {
    let browser = Browser::launch(&Options::default()).unwrap();
    let page = browser.open(FORM).unwrap();
    page.click("input").unwrap();
    page.type_text("grü").unwrap();
    page.press("n").unwrap();
    page.press("Enter").unwrap();
    page.press_key(&Key::with_code(461)).unwrap();
    assert_eq!(page.evaluate("Promise.resolve([document.title, codes])").unwrap(), json!(["grün", [78, 13, 461]]));
    assert!(matches!(page.evaluate("missing()"), Err(Error::Threw(text)) if text.contains("missing is not defined")));

    page.set_viewport(390, 700).unwrap();
    page.set_color_scheme(ColorScheme::Dark).unwrap();
    page.wait_for("innerWidth === 390 && matchMedia('(prefers-color-scheme: dark)').matches").unwrap();
    assert!(page.screenshot().unwrap().starts_with(b"\x89PNG"));

    page.call("Runtime.enable", json!({})).unwrap();
    page.evaluate("console.log('heard')").unwrap();
    assert!(page.take_events().iter().any(|event| event.params["args"][0]["value"] == "heard"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_profile_outlasts_its_browser_and_a_killed_browser_says_so() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("page.html"), "<p>page").unwrap();
    let url = format!("file://{}/page.html", folder.path().display());
    let options = Options { profile: Some(folder.path().join("profile")), ..Options::default() };
    let first = Browser::launch(&options).unwrap();
    first.open(&url).unwrap().evaluate("localStorage.kept = 'yes'").unwrap();
    first.close();

    let mut second = Browser::launch(&options).unwrap();
    let page = second.open(&url).unwrap();
    assert_eq!(page.evaluate("localStorage.kept").unwrap(), "yes");
    second.kill();
    assert!(!second.is_running());
    assert!(matches!(page.evaluate("1"), Err(Error::Ended { .. })));
}
