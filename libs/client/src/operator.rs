//! The calls that operators make.

use relaylab_protocol::*;
use reqwest::{Body, Method};

use crate::{Client, Download, Result};

impl Client {
    pub async fn identity(&self) -> Result<Identity> {
        self.json(self.request(Method::GET, &["identity"])).await
    }

    /// The SHA-256 of the script that installs an agent, which holds those of the agent's builds.
    pub async fn join_script_digest(&self) -> Result<Digest> {
        let mut script = self.download(self.http.get(self.address(&["agents", "join.sh"]))).await?;
        let mut hasher = Hasher::default();
        while let Some(chunk) = script.chunk().await? {
            hasher.update(&chunk);
        }
        Ok(hasher.finish())
    }

    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.json(self.request(Method::GET, &["tokens"])).await
    }

    pub async fn create_token(&self, token: &NewToken) -> Result<()> {
        self.json(self.request(Method::POST, &["tokens"]).json(token)).await
    }

    pub async fn revoke_token(&self, name: &str) -> Result<()> {
        self.json(self.request(Method::DELETE, &["tokens", name])).await
    }

    pub async fn devices(&self) -> Result<Vec<Device>> {
        self.json(self.request(Method::GET, &["devices"])).await
    }

    pub async fn change_device(&self, name: &str, change: &DeviceChange) -> Result<()> {
        self.json(self.request(Method::PATCH, &["devices", name]).json(change)).await
    }

    pub async fn set_update_client(&self, name: &str, client: &relaylab_protocol::UpdateClient) -> Result<()> {
        self.json(self.request(Method::PUT, &["devices", name, "update-client"]).json(client)).await
    }

    pub async fn remove_device(&self, name: &str) -> Result<()> {
        self.json(self.request(Method::DELETE, &["devices", name])).await
    }

    pub async fn reserve_device(&self, name: &str, duration: Millis) -> Result<()> {
        self.json(self.request(Method::PUT, &["devices", name, "reservation"]).json(&Reservation { duration })).await
    }

    pub async fn release_device(&self, name: &str) -> Result<()> {
        self.json(self.request(Method::DELETE, &["devices", name, "reservation"])).await
    }

    pub async fn upload_bundle(&self, bundle: Digest, body: Body, size: u64) -> Result<()> {
        self.json(self.upload(&["bundles", &bundle.to_string()], body, size)).await
    }

    pub async fn manifest(&self, bundle: Digest) -> Result<Manifest> {
        self.json(self.request(Method::GET, &["bundles", &bundle.to_string(), "manifest"])).await
    }

    pub async fn packs(&self) -> Result<Vec<InstalledPack>> {
        self.json(self.request(Method::GET, &["packs"])).await
    }

    pub async fn install_pack(&self, installation: &Installation) -> Result<()> {
        self.json(self.request(Method::POST, &["packs"]).json(installation)).await
    }

    pub async fn remove_pack(&self, name: &str, version: &str) -> Result<()> {
        self.json(self.request(Method::DELETE, &["packs", name, version])).await
    }

    pub async fn approve_pairing(&self, code: &str, approval: &Approval) -> Result<()> {
        self.json(self.request(Method::POST, &["pairings", code]).json(approval)).await
    }

    pub async fn invite(&self, invitation: &Invitation) -> Result<()> {
        self.json(self.request(Method::POST, &["invitations"]).json(invitation)).await
    }

    pub async fn prompts(&self) -> Result<Vec<Prompt>> {
        self.json(self.request(Method::GET, &["prompts"])).await
    }

    pub async fn instructions(&self, prompt: u64) -> Result<Instructions> {
        self.json(self.request(Method::GET, &["prompts", &prompt.to_string(), "instructions"])).await
    }

    pub async fn answer(&self, prompt: u64, answer: &NewAnswer) -> Result<()> {
        self.json(self.request(Method::POST, &["prompts", &prompt.to_string(), "answer"]).json(answer)).await
    }

    pub async fn start_run(&self, run: &NewRun) -> Result<Run> {
        self.json(self.request(Method::POST, &["runs"]).json(run)).await
    }

    pub async fn start_import(&self, import: &Import) -> Result<Run> {
        self.json(self.request(Method::POST, &["imports"]).json(import)).await
    }

    /// Newest first.
    pub async fn runs(&self, query: &RunsQuery) -> Result<Vec<Run>> {
        self.json(self.request(Method::GET, &["runs"]).query(query)).await
    }

    pub async fn run(&self, run: RunId) -> Result<Run> {
        self.json(self.request(Method::GET, &["runs", &run.to_string()])).await
    }

    pub async fn waiting(&self, run: RunId) -> Result<Vec<Waiting>> {
        self.json(self.request(Method::GET, &["runs", &run.to_string(), "waiting"])).await
    }

    pub async fn cancel_run(&self, run: RunId) -> Result<()> {
        self.json(self.request(Method::POST, &["runs", &run.to_string(), "cancel"])).await
    }

    pub async fn feed(&self, run: RunId, query: &FeedQuery) -> Result<FeedPage> {
        self.json(self.request(Method::GET, &["runs", &run.to_string(), "feed"]).query(query)).await
    }

    /// Every attempt, with its log.
    pub async fn results(&self, run: RunId, query: &ResultsQuery) -> Result<Vec<TestResult>> {
        self.json(self.request(Method::GET, &["runs", &run.to_string(), "results"]).query(query)).await
    }

    /// Newest first.
    pub async fn history(&self, query: &HistoryQuery) -> Result<Vec<HistoryEntry>> {
        self.json(self.request(Method::GET, &["history"]).query(query)).await
    }

    pub async fn download_artifact(&self, artifact: Digest) -> Result<Download> {
        self.download(self.request(Method::GET, &["artifacts", &artifact.to_string()])).await
    }
}
