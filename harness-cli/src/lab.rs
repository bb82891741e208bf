//! Finds the lab that a command is for: the environment's, the saved one, or an embedded one.

use std::collections::BTreeSet;
use std::env;

use relaylab_client::Client;
use relaylab_protocol::{DriverKind, Manifest};

use crate::browser::LocalBrowser;
use crate::commands::login::SavedLogin;
use crate::embedded::EmbeddedLab;
use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    Relay,
    /// An embedded lab must also have its agent running.
    Agent,
    /// An embedded lab will not do.
    RealRelay,
}

pub struct Lab {
    force_local: bool,
    relay: Option<Client>,
    embedded: Option<EmbeddedLab>,
    browser: Option<LocalBrowser>,
    /// What an embedded lab has for a TV, for the in-page driver.
    tv: Option<LocalBrowser>,
}

impl Lab {
    pub fn new(force_local: bool) -> Self {
        Self { force_local, relay: None, embedded: None, browser: None, tv: None }
    }

    pub async fn connect(&mut self, needs: Needs) -> Result<Client, Failure> {
        if let Some(client) = &self.relay {
            return Ok(client.clone());
        }
        if !self.force_local
            && let Some(client) = configured_relay()?
        {
            return Ok(self.relay.insert(client).clone());
        }
        if needs == Needs::RealRelay {
            return Err(Failure::usage(
                "this needs a relay: set RELAYLAB_URL and RELAYLAB_TOKEN, or run `harness login URL`",
            ));
        }
        let embedded = match &mut self.embedded {
            Some(embedded) => embedded,
            none => none.insert(EmbeddedLab::start().await?),
        };
        if needs == Needs::Agent {
            embedded.start_agent().await?;
        }
        Ok(embedded.client.clone())
    }

    /// Connects, with what this command must bring for its run: a browser, or an embedded lab's agents.
    pub async fn connect_for_run(&mut self, manifest: &Manifest, with_browser: bool) -> Result<Client, Failure> {
        let client = self.connect(if with_browser { Needs::Relay } else { Needs::Agent }).await?;
        if let Some(embedded) = &mut self.embedded {
            let roles: BTreeSet<_> = manifest.units.iter().flat_map(|unit| unit.roles.keys()).collect();
            let uses = |driver| manifest.units.iter().any(|unit| unit.uses(driver));
            if uses(DriverKind::Chromium) {
                relaylab_browser::find().map_err(Failure::lab)?;
            }
            embedded.start_partners(roles.len() - usize::from(uses(DriverKind::InPage))).await?;
            if uses(DriverKind::InPage) {
                let tv = self.tv.insert(LocalBrowser::start(&client, format!("{}.tv", embedded.device)).await?);
                embedded.partners.push(tv.name.clone());
            }
        }
        if with_browser {
            let random = || format!("{:.8}", uuid::Uuid::new_v4().to_string());
            let name = LocalBrowser::name_for(&self.embedded.as_ref().map_or_else(random, |lab| lab.device.clone()));
            self.browser = Some(LocalBrowser::start(&client, name).await?);
        }
        Ok(client)
    }

    pub fn is_embedded(&self) -> bool {
        self.embedded.is_some()
    }

    /// The devices that this command brought, if any. Its run is then for those alone.
    pub fn own_devices(&self) -> Option<Vec<String>> {
        let browser = self.browser.as_ref().map(|browser| &browser.name);
        browser.or(self.embedded.as_ref().map(|embedded| &embedded.device)).map(|name| vec![name.clone()])
    }

    pub fn own_partners(&self) -> Option<Vec<String>> {
        self.embedded.as_ref().map(|embedded| embedded.partners.clone())
    }

    /// A view of the dashboard. An embedded lab's link carries its token, which ends with this command.
    pub fn dashboard(&self, client: &Client, view: &str) -> String {
        let token =
            self.embedded.as_ref().map_or(String::new(), |embedded| format!("?token={}", embedded.token.secret));
        format!("{}/#/{view}{token}", client.url())
    }

    /// What to put before a subcommand so that it reaches the same lab.
    pub fn command(&self) -> &'static str {
        if self.force_local { "harness --local" } else { "harness" }
    }

    pub async fn close(self) {
        for browser in self.browser.into_iter().chain(self.tv) {
            browser.stop().await;
        }
        if let Some(embedded) = self.embedded {
            embedded.stop().await;
        }
    }
}

fn configured_relay() -> Result<Option<Client>, Failure> {
    // A CI secret that is missing arrives as an empty variable; the job must not go on to test its own runner.
    let variable = |name: &str| match env::var(name) {
        Ok(value) if value.trim().is_empty() => Err(Failure::Usage(format!("{name} is empty; set it, or unset it"))),
        value => Ok(value.ok()),
    };
    let (url, token) = match (variable("RELAYLAB_URL")?, variable("RELAYLAB_TOKEN")?) {
        (Some(url), Some(token)) => (url, token.into()),
        (None, Some(_)) => {
            return Err(Failure::usage("RELAYLAB_TOKEN is set without RELAYLAB_URL; set both, or neither"));
        }
        (url, None) => match (SavedLogin::load()?, url) {
            (Some(saved), None) => (saved.url, saved.token),
            (Some(saved), Some(url)) if saved.url == url.trim_end_matches('/') => (url, saved.token),
            (_, Some(url)) => return Err(Failure::Usage(format!("set RELAYLAB_TOKEN, or run `harness login {url}`"))),
            (None, None) => return Ok(None),
        },
    };
    Ok(Some(Client::new(&url, token)?))
}
