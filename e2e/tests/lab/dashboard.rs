//! The dashboard and the HTML report.

mod links;
mod markup;
mod pages;
mod plots;
mod results;
mod tab;

use std::io::{Read, Write};
use std::net::TcpStream;

use relaylab_e2e::Lab;
use serde_json::Value;

/// A GET, or with a body a POST. Answers with the status and the JSON.
fn call(url: &str, token: &str, body: Option<&Value>) -> (u16, Value) {
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    let headers = format!("Authorization: Bearer {token}\r\nContent-Length: {}\r\n", body.len());
    let request = format!("{method} /{} HTTP/1.0\r\n{headers}\r\n{body}", path.replace(' ', "%20"));
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    (answer[9..12].parse().unwrap(), serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap())
}

/// The pack `p`, with one unit, `u`.
fn script_pack(lab: &Lab, script: &str) -> String {
    lab.pack("p", "properties.ok = 'yes'\n[[test]]\nname = 'u'\nscript = 'u.js'", &[("u.js", script)])
}
