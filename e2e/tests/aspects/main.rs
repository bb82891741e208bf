//! Aspects, from a woven program or a TV app to the lab.

mod field;
mod tv_app;
mod units;

use relaylab_browser::{Browser, Options};
use relaylab_e2e::{Lab, until};
use serde_json::Value;

fn browser(lab: &Lab) -> Browser {
    Browser::launch(&Options {
        profile: Some(lab.path("profile")),
        arguments: vec!["--no-proxy-server".into()],
        ..Options::default()
    })
    .unwrap()
}

/// Waits until the lab's violations are exactly these, each as `DEVICE ASPECT COUNT`, and answers with them in order.
#[track_caller]
fn await_violations(lab: &Lab, expected: &[&str]) -> Vec<Value> {
    let line = |row: &Value| format!("{} {} {}", row["device"], row["aspect"], row["count"]).replace('"', "");
    let mut shown = Vec::new();
    until(&format!("{expected:?}"), || {
        let mut rows = lab.json(&["violations"]).as_array().unwrap().clone();
        rows.sort_by_key(line);
        let found: Vec<_> = rows.iter().map(line).collect();
        if found != shown {
            println!("the lab has {found:?}");
            shown = found;
        }
        (shown == expected).then_some(rows)
    })
}

fn values(row: &Value) -> Vec<&str> {
    row["samples"].as_array().unwrap().iter().map(|sample| sample["values"].as_str().unwrap()).collect()
}
