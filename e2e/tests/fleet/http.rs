//! Metrics, artifacts, and a webhook that keeps what it is sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use relaylab_e2e::{ADMIN_TOKEN, Lab, call};
use serde_json::Value;

/// A line of a relay's metrics; 0 if it has none by that name.
pub fn metric(relay: &str, name: &str) -> f64 {
    let (status, metrics) = call(&format!("{relay}/metrics"), &format!("Bearer {ADMIN_TOKEN}"), None);
    assert_eq!(status, 200, "{metrics}");
    let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("relaylab_{name} ")));
    value.map_or(0.0, |value| value.parse().unwrap())
}

/// What each of a run's artifacts holds.
pub fn artifacts(lab: &Lab, run: &str) -> Vec<String> {
    let content = |entry: &Value| Some(lab.get(&format!("artifacts/{}", entry["artifact"]["sha256"].as_str()?)));
    lab.feed(run).iter().filter_map(content).collect()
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
