//! The web agent, in real Chromium. The relay has a made-up name, so that localhost's privileges hide nothing.

mod benchmarks;
mod joining;
mod network;
mod outages;
mod packs;
mod pages;
mod partners;
mod scripts;

use std::io::{Read, Write};
use std::net::TcpStream;

use relaylab_browser::{Browser, Options, Page};
use relaylab_e2e::{ENROLL_TOKEN, Lab, Output};
use serde_json::json;

/// Puts a unit's frame in the agent's process, as on a TV, so that a loop freezes both.
const ONE_PROCESS: &str = "--disable-site-isolation-trials";

/// The device-web listener under its made-up name.
fn address(lab: &Lab) -> String {
    format!("http://lab.test:{}/", lab.web_url.rsplit(':').next().unwrap())
}

/// Each launch in one lab has the same profile.
fn launch(lab: &Lab, extra: &[&str]) -> Browser {
    let (host, _) = lab.web_url.trim_start_matches("http://").split_once(':').unwrap();
    let mut arguments = vec![format!("--host-resolver-rules=MAP lab.test {host}"), "--no-proxy-server".into()];
    arguments.extend(extra.iter().map(|argument| argument.to_string()));
    Browser::launch(&Options { profile: Some(lab.path("profile")), arguments, ..Options::default() }).unwrap()
}

/// A relay, and a browser that is idle as the device `tv`.
struct Tv {
    browser: Browser,
    page: Page,
    lab: Lab,
}

impl Tv {
    fn start(arguments: &[&str]) -> Self {
        Self::prepared(arguments, "")
    }

    /// `preparation` runs first in every document.
    fn prepared(arguments: &[&str], preparation: &str) -> Self {
        let lab = Lab::start(&[], &[]);
        let browser = launch(&lab, arguments);
        let page = browser.open("about:blank").unwrap();
        page.call("Page.enable", json!({})).unwrap();
        page.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": preparation})).unwrap();
        page.navigate(&format!("{}?enroll={ENROLL_TOKEN}&name=tv", address(&lab))).unwrap();
        shows(&page, "Ready");
        Self { browser, page, lab }
    }

    fn relaunch(&mut self) {
        self.browser.kill();
        self.browser = launch(&self.lab, &[]);
        self.page = self.browser.open(&address(&self.lab)).unwrap();
    }

    /// Each file is a unit of its own name, with `settings` for all.
    fn pack(&self, settings: &str, files: &[(&str, &str)]) -> String {
        let unit = |(file, _): &(&str, &str)| {
            let (name, extension) = file.rsplit_once('.').unwrap();
            let kind = if extension == "js" { "script" } else { "page" };
            format!("[[test]]\nname = '{name}'\n{kind} = '{file}'\n{settings}\n")
        };
        self.lab.pack("p", &files.iter().map(unit).collect::<String>(), files)
    }

    fn run(&self, settings: &str, files: &[(&str, &str)]) -> Output {
        self.lab.report(&["run", &self.pack(settings, files)])
    }
}

#[track_caller]
fn shows(page: &Page, text: &str) {
    page.wait_for(&format!("document.body.innerText.indexOf({}) >= 0", json!(text))).unwrap();
}

/// A relay whose links to the device-web listener work, though that has another address than the main one.
fn lab_with_links() -> Lab {
    let mut lab = Lab::start(&[], &[]);
    lab.relay().kill();
    lab.env.insert("RELAYLAB_PUBLIC_WEB_URL".into(), lab.web_url.clone());
    lab.start_relay();
    lab
}

/// A request to the device-web listener. Answers with the status, and the body as it travels.
fn request(lab: &Lab, method: &str, path: &str, body: &str) -> (u16, Vec<u8>) {
    let mut stream = TcpStream::connect(lab.web_url.trim_start_matches("http://")).unwrap();
    write!(
        stream,
        "{method} /{path} HTTP/1.0\r\naccept-encoding: gzip\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    let body = answer.split_off(answer.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    (String::from_utf8_lossy(&answer[9..12]).parse().unwrap(), body)
}

#[test]
fn all_that_a_browser_loads_takes_at_most_48_kb() {
    let lab = Lab::start(&[], &[]);
    let size = |path| {
        let (status, body) = request(&lab, "GET", path, "");
        assert_eq!(status, 200, "{path}");
        body.len()
    };
    let total: usize = ["", "agent.js", "unit.html", "relaylab-runtime.js"].map(size).iter().sum();
    assert!(total <= 48_000, "{total} bytes");
}

#[test]
fn the_agent_takes_at_most_48_kb_without_gzip() {
    let lab = Lab::start(&[], &[]);
    let size = |path| {
        let mut plain = Vec::new();
        let mut stream = TcpStream::connect(lab.web_url.trim_start_matches("http://")).unwrap();
        write!(stream, "GET /{path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_end(&mut plain).unwrap();
        assert!(plain.starts_with(b"HTTP/1.0 200"), "{path}");
        plain.len()
    };
    let total = size("") + size("agent.js");
    assert!(total <= 48_000, "{total} bytes");
}
