//! A browser tab, under a host name that has none of localhost's privileges.

use std::ops::Deref;

use relaylab_browser::{Browser, Options, Page};
use relaylab_e2e::Lab;
use serde_json::{Value, json};

pub struct Tab {
    page: Page,
    origin: String,
    _browser: Browser,
}

impl Deref for Tab {
    type Target = Page;

    fn deref(&self) -> &Page {
        &self.page
    }
}

impl Tab {
    /// Opens the dashboard at a route such as `/runs`.
    pub fn open(lab: &Lab, route: &str) -> Self {
        let (address, port) = lab.url.trim_start_matches("http://").split_once(':').unwrap();
        let tab = Self::blank(&format!("MAP lab.test {address}, "), format!("http://lab.test:{port}"));
        tab.navigate(&format!("{}/#{route}", tab.origin)).unwrap();
        tab
    }

    pub fn signed_in(lab: &Lab, token: &str, route: &str) -> Self {
        let tab = Self::open(lab, route);
        tab.sign_in(token);
        tab.shows("Sign out");
        tab
    }

    pub fn file(lab: &Lab, name: &str) -> Self {
        let tab = Self::blank("", String::new());
        tab.navigate(&format!("file://{}", lab.path(name).display())).unwrap();
        tab
    }

    fn blank(mapping: &str, origin: String) -> Self {
        let arguments = vec![format!("--host-resolver-rules={mapping}MAP * ~NOTFOUND"), "--no-proxy-server".into()];
        let browser = Browser::launch(&Options { arguments, ..Options::default() }).unwrap();
        let page = browser.open("about:blank").unwrap();
        page.set_viewport(1200, 900).unwrap();
        for domain in ["Runtime.enable", "Log.enable"] {
            page.call(domain, json!({})).unwrap();
        }
        Self { page, origin, _browser: browser }
    }

    pub fn sign_in(&self, token: &str) {
        self.enter("token", token);
        self.press("Enter").unwrap();
    }

    /// Replaces the text of a field.
    pub fn enter(&self, name: &str, text: &str) {
        self.click(&format!("[name={name}]")).unwrap();
        self.evaluate("document.activeElement.select()").unwrap();
        self.type_text(text).unwrap();
    }

    pub fn go(&self, route: &str) {
        self.evaluate(&format!("location.hash = {}", json!(route))).unwrap();
    }

    /// Tabs to the control with this text, and presses Enter.
    #[track_caller]
    pub fn activate(&self, text: &str) {
        self.shows(text);
        self.wait_for("!document.querySelector('[aria-busy]')").unwrap();
        let is_there = format!("document.activeElement.innerText.trim() === {}", json!(text));
        let reached = (0..200).any(|_| self.press("Tab").is_ok() && self.evaluate(&is_there).unwrap() == true);
        assert!(reached, "the keyboard does not reach {text:?} in {}", self.text());
        self.press("Enter").unwrap();
    }

    pub fn text(&self) -> String {
        self.evaluate("document.body.innerText").unwrap().as_str().unwrap().into()
    }

    #[track_caller]
    pub fn shows(&self, text: &str) {
        let shown = self.wait_for(&format!("document.body.innerText.includes({})", json!(text)));
        assert!(shown.is_ok(), "{text:?} is not in {}", self.text());
    }

    /// Each row of the matrix: its test's name, then the classes of its cells.
    pub fn matrix(&self) -> Value {
        let row = "row => [row.cells[0].firstChild.textContent, ...[...row.querySelectorAll('td > *')].map(c => c.className)]";
        self.evaluate(&format!("[...document.querySelectorAll('.matrix tbody tr')].map({row})")).unwrap()
    }

    /// No script has thrown, and nothing has run into the Content-Security-Policy.
    #[track_caller]
    pub fn is_clean(&self) {
        let mut events = self.take_events();
        events
            .retain(|event| event.method == "Runtime.exceptionThrown" || event.params["entry"]["source"] == "security");
        // Chromium warns of any password field on plain HTTP.
        events.retain(|event| event.params["entry"]["level"] != "warning");
        assert!(events.is_empty(), "{events:#?}");
    }
}
