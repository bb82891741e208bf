//! A hawkBit or Mender client whose every request the test makes.

use serde_json::{Value, json};

use super::http::{Reply, get, try_call};
use crate::{Lab, until};

pub const ARTIFACT: &str = "new firmware";

#[derive(Clone)]
pub struct Device {
    pub name: String,
    pub credential: String,
    /// Where it reaches the device-web listener.
    pub origin: String,
    is_mender: bool,
}

pub struct Update {
    pub download: String,
    pub reports: String,
}

impl Device {
    pub fn add(lab: &Lab, name: &str, protocol: &str) -> Self {
        let credential = lab.json(&["devices", "add", name, "--ota", protocol])["credential"].as_str().unwrap().into();
        Self { name: name.into(), credential, origin: lab.web_url.clone(), is_mender: protocol == "mender" }
    }

    pub fn call(&self, method: &str, url: &str, body: &str) -> Reply {
        self.try_call(method, url, body).expect("the relay sent no answer")
    }

    fn try_call(&self, method: &str, url: &str, body: &str) -> Option<Reply> {
        let scheme = if self.is_mender { "Bearer" } else { "TargetToken" };
        try_call(method, url, Some(&format!("{scheme} {}", self.credential)), body)
    }

    pub fn address(&self) -> String {
        match self.is_mender {
            true => format!("{}/api/devices/v1/deployments/device/deployments/next", self.origin),
            false => format!("{}/DEFAULT/controller/v1/{}", self.origin, self.name),
        }
    }

    pub fn poll(&self) -> Option<Update> {
        let reply = self.call("GET", &self.address(), "");
        assert!([200, 204].contains(&reply.status), "the poll got {}", reply.status);
        self.update_in(&reply)
    }

    /// `None` also if the relay is out of reach.
    pub fn try_poll(&self) -> Option<Update> {
        self.update_in(&self.try_call("GET", &self.address(), "")?)
    }

    fn update_in(&self, reply: &Reply) -> Option<Update> {
        let (answer, text) = (reply.json(), |value: &Value| value.as_str().map(String::from));
        if self.is_mender {
            let reports = self.address().replace("/next", &format!("/{}/status", answer["id"].as_str()?));
            return Some(Update { download: text(&answer["artifact"]["source"]["uri"])?, reports });
        }
        let action = text(&answer["_links"]["deploymentBase"]["href"])?;
        let artifact = &self.try_call("GET", &action, "")?.json()["deployment"]["chunks"][0]["artifacts"][0];
        Some(Update { download: text(&artifact["_links"]["download-http"]["href"])?, reports: action + "/feedback" })
    }

    pub fn await_update(&self) -> Update {
        until("an update", || self.poll())
    }

    pub fn send(&self, url: &str, body: &str) -> u16 {
        self.try_send(url, body).expect("the relay sent no answer")
    }

    fn try_send(&self, url: &str, body: &str) -> Option<u16> {
        Some(self.try_call(if self.is_mender { "PUT" } else { "POST" }, url, body)?.status)
    }

    /// `outcome` is `success` or `failure`.
    pub fn report(&self, url: &str, outcome: &str, details: &str) -> u16 {
        self.try_report(url, outcome, details).expect("the relay sent no answer")
    }

    pub fn try_report(&self, url: &str, outcome: &str, details: &str) -> Option<u16> {
        let body = match self.is_mender {
            true => json!({"status": outcome, "substate": details}),
            false => json!({"status": {"execution": "closed", "result": {"finished": outcome}, "details": [details]}}),
        };
        self.try_send(url, &body.to_string())
    }

    /// Downloads, reports, and polls again.
    pub fn take(&self, update: &Update, outcome: &str) {
        update.fetch();
        assert!(self.report(&update.reports, outcome, "") < 300);
        self.poll();
    }
}

impl Update {
    pub fn fetch(&self) {
        assert_eq!(get(&self.download).body, ARTIFACT.as_bytes());
    }
}
