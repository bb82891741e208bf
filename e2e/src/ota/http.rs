//! HTTP as a small device speaks it: one request to a connection, and no redirect followed.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

pub struct Reply {
    pub status: u16,
    head: String,
    /// As much as came.
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub fn call(method: &str, url: &str, authorization: Option<&str>, body: &str) -> Reply {
    try_call(method, url, authorization, body).expect("the relay sent no answer")
}

/// `None` if no answer came.
pub fn try_call(method: &str, url: &str, authorization: Option<&str>, body: &str) -> Option<Reply> {
    let (host, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let authorization = authorization.map_or(String::new(), |value| format!("Authorization: {value}\r\n"));
    let headers = format!("Host: {host}\r\n{authorization}Content-Length: {}\r\n", body.len());
    let (mut stream, mut bytes) = (TcpStream::connect(host).ok()?, Vec::new());
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.write_all(format!("{method} /{path} HTTP/1.0\r\n{headers}\r\n{body}").as_bytes()).ok()?;
    let _a_cut_may_be_a_reset = stream.read_to_end(&mut bytes);
    let end = bytes.windows(4).position(|window| window == b"\r\n\r\n")?;
    let head = String::from_utf8_lossy(&bytes[..end]).into_owned();
    Some(Reply { status: head[9..12].parse().unwrap(), head, body: bytes.split_off(end + 4) })
}

pub fn get(url: &str) -> Reply {
    call("GET", url, None, "")
}
