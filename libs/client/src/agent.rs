//! The calls that executors make.

use relaylab_protocol::*;
use reqwest::header::{CONTENT_TYPE, RANGE};
use reqwest::{Body, Method};
use uuid::Uuid;

use crate::{Client, Download, Result};

impl Client {
    pub async fn enroll(&self, enrolment: &Enrolment) -> Result<()> {
        self.json(self.request(Method::POST, &["enroll"]).json(enrolment)).await
    }

    pub async fn hello(&self, hello: &Hello) -> Result<()> {
        let mut takeover = Takeover::default();
        loop {
            let request = self.request(Method::POST, &["agent", "hello"]).query(&takeover).json(hello);
            takeover.replaces = self.json(request).await?;
            if takeover.replaces.is_none() {
                return Ok(());
            }
        }
    }

    /// Tells the relay that this agent was fenced while alive, so two agents share one identity.
    pub async fn report_clone(&self) -> Result<()> {
        self.json(self.request(Method::POST, &["agent", "clone"])).await
    }

    pub async fn poll(&self, wait_ms: u64) -> Result<Option<Job>> {
        self.json(self.request(Method::POST, &["agent", "poll"]).query(&Wait { wait_ms })).await
    }

    /// For a TV's host. The relay answers early if the TV is needed or frozen.
    pub async fn attendance(&self, wait_ms: u64) -> Result<Attendance> {
        self.json(self.request(Method::GET, &["agent", "attendance"]).query(&Wait { wait_ms })).await
    }

    pub async fn report_no_show(&self, no_show: &NoShow) -> Result<()> {
        self.json(self.request(Method::POST, &["agent", "no-show"]).json(no_show)).await
    }

    pub async fn download_bundle(&self, bundle: Digest, offset: u64) -> Result<Download> {
        let request = self.request(Method::GET, &["bundles", &bundle.to_string()]);
        self.download(if offset > 0 { request.header(RANGE, format!("bytes={offset}-")) } else { request }).await
    }

    pub async fn secrets(&self, job: Uuid) -> Result<Properties> {
        self.json(self.request(Method::GET, &["jobs", &job.to_string(), "secrets"])).await
    }

    /// `events` are JSON texts, so that spooled events are sent without being parsed.
    pub async fn post_events<'a>(&self, job: Uuid, first: u64, events: impl Iterator<Item = &'a [u8]>) -> Result<Ack> {
        let events = events.collect::<Vec<_>>().join(&b',');
        let body = [format!(r#"{{"first":{first},"events":["#).as_bytes(), &events, b"]}"].concat();
        let request = self.request(Method::POST, &["jobs", &job.to_string(), "events"]);
        self.json(request.header(CONTENT_TYPE, "application/json").body(body)).await
    }

    /// Asks for the job's grant with this number, counting from 1.
    pub async fn grant(&self, job: Uuid, number: u32) -> Result<Grant> {
        self.json(self.request(Method::PUT, &["jobs", &job.to_string(), "grants", &number.to_string()])).await
    }

    pub async fn upload_artifact(&self, job: Uuid, artifact: &NewArtifact, body: Body, size: u64) -> Result<()> {
        self.json(self.upload(&["jobs", &job.to_string(), "artifacts"], body, size).query(artifact)).await
    }

    pub async fn report_lost_artifact(&self, job: Uuid, lost: &LostArtifact) -> Result<()> {
        self.json(self.request(Method::POST, &["jobs", &job.to_string(), "artifacts"]).json(lost)).await
    }

    /// Starts the job's test servers, unless they are running.
    pub async fn start_servers(&self, job: Uuid) -> Result<JobServers> {
        self.json(self.request(Method::PUT, &["jobs", &job.to_string(), "servers"])).await
    }

    pub async fn control_servers(&self, job: Uuid, control: &ServerControl) -> Result<serde_json::Value> {
        let request = self.request(Method::POST, &["jobs", &job.to_string(), "servers"]);
        self.json(request.json(control).timeout(crate::PATIENCE * 10)).await
    }

    /// Has the relay serve a unit's app, and answers with the address for the TV.
    pub async fn serve_app(&self, job: Uuid, unit: u32) -> Result<String> {
        self.json(self.request(Method::PUT, &["jobs", &job.to_string(), "apps", &unit.to_string()])).await
    }

    pub async fn read_mail(&self, job: Uuid, query: &MailQuery) -> Result<Mailbox> {
        self.json(self.request(Method::GET, &["jobs", &job.to_string(), "mail"]).query(query)).await
    }

    pub async fn send_mail(&self, job: Uuid, mail: &NewMail) -> Result<()> {
        self.json(self.request(Method::POST, &["jobs", &job.to_string(), "mail"]).json(mail)).await
    }
}
