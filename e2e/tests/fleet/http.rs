//! Plain requests, and a webhook that keeps what it is sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use relaylab_e2e::{ADMIN_TOKEN, Lab};
use serde_json::Value;

/// A POST if it has a body. Answers with the status and the body.
pub fn call(url: &str, authorization: &str, body: Option<&Value>) -> (u16, String) {
    let mut curl = std::process::Command::new("curl");
    curl.args([
        "--silent",
        "--noproxy",
        "*",
        "--write-out",
        "%{http_code}",
        "-H",
        &format!("Authorization: {authorization}"),
        url,
    ]);
    curl.args(body.iter().flat_map(|body| ["--json".into(), body.to_string()]));
    let mut text = relaylab_e2e::Output::of(&mut curl).stdout;
    (text.split_off(text.len() - 3).parse().unwrap(), text)
}

/// A line of a relay's metrics; 0 if it has none by that name.
pub fn metric(relay: &str, name: &str) -> f64 {
    let (status, metrics) = call(&format!("{relay}/metrics"), &format!("Bearer {ADMIN_TOKEN}"), None);
    assert_eq!(status, 200, "{metrics}");
    let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("relaylab_{name} ")));
    value.map_or(0.0, |value| value.parse().unwrap())
}

fn get(lab: &Lab, path: &str) -> String {
    let (status, body) = call(&format!("{}/api/v1/{path}", lab.url), &format!("Bearer {ADMIN_TOKEN}"), None);
    assert_eq!(status, 200, "{body}");
    body
}

/// The entries of a run's feed. Unlike a report, an open run has one too.
pub fn feed(lab: &Lab, run: &str) -> Vec<Value> {
    serde_json::from_str::<Value>(&get(lab, &format!("runs/{run}/feed"))).unwrap()["entries"]
        .as_array()
        .unwrap()
        .clone()
}

/// What each of a run's artifacts holds.
pub fn artifacts(lab: &Lab, run: &str) -> Vec<String> {
    let content = |entry: &Value| Some(get(lab, &format!("artifacts/{}", entry["artifact"]["sha256"].as_str()?)));
    feed(lab, run).iter().filter_map(content).collect()
}

pub struct Webhook {
    pub url: String,
    calls: mpsc::Receiver<(String, String)>,
}

impl Webhook {
    /// It answers with these statuses first, and then with 200.
    pub fn start(statuses: &'static [u16]) -> Self {
        let (listener, (sender, calls)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let url = format!("http://{}/ended", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for (stream, status) in listener.incoming().flatten().zip(statuses.iter().chain([200].iter().cycle())) {
                let (mut request, mut head) = (BufReader::new(&stream), String::new());
                while request.read_line(&mut head).unwrap() > 2 {}
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
                let body = std::io::read_to_string(request.take(length.parse().unwrap())).unwrap();
                _ = write!(&stream, "HTTP/1.1 {status} -\r\nlocation: /elsewhere\r\nconnection: close\r\n\r\n");
                _ = sender.send((head, body));
            }
        });
        Self { url, calls }
    }

    /// The next request's head and body.
    pub fn next(&self) -> (String, String) {
        self.calls.recv_timeout(Duration::from_secs(120)).expect("a call of the webhook")
    }

    pub fn is_quiet(&self) -> bool {
        self.calls.try_recv().is_err()
    }
}
