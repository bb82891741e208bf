//! Plain requests, made with curl.

use serde_json::Value;

use crate::{ADMIN_TOKEN, Lab, Output};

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
    let mut text = Output::of(&mut curl).stdout;
    (text.split_off(text.len() - 3).parse().unwrap(), text)
}

impl Lab {
    /// The body of a path under the API's root.
    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let (status, body) = call(&format!("{}/api/v1/{path}", self.url), &format!("Bearer {ADMIN_TOKEN}"), None);
        assert_eq!(status, 200, "{body}");
        body
    }

    /// The entries of a run's feed. Unlike a report, an open run has one too.
    pub fn feed(&self, run: &str) -> Vec<Value> {
        let page: Value = serde_json::from_str(&self.get(&format!("runs/{run}/feed"))).unwrap();
        page["entries"].as_array().unwrap().clone()
    }
}
