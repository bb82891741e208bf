//! Finds the lab that a command is for: the environment's, the saved one, or an embedded one.

use std::env;

use relaylab_client::Client;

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
    embedded: Option<EmbeddedLab>,
}

impl Lab {
    pub fn new(force_local: bool) -> Self {
        Self { force_local, embedded: None }
    }

    pub async fn connect(&mut self, needs: Needs) -> Result<Client, Failure> {
        if !self.force_local
            && let Some(client) = configured_relay()?
        {
            return Ok(client);
        }
        if needs == Needs::RealRelay {
            return Err(Failure::usage(
                "this needs a relay: set RELAYLAB_URL and RELAYLAB_TOKEN, or run `harness login URL`",
            ));
        }
        let embedded = self.embedded.insert(EmbeddedLab::start().await?);
        if needs == Needs::Agent {
            embedded.start_agent().await?;
        }
        Ok(embedded.client.clone())
    }

    /// The embedded lab's device for this command, once connected. Other commands' devices are not to be used.
    pub fn own_devices(&self) -> Option<Vec<String>> {
        self.embedded.as_ref().map(|embedded| vec![embedded.device.clone()])
    }

    /// What to put before a subcommand so that it reaches the same lab.
    pub fn command(&self) -> &'static str {
        if self.force_local { "harness --local" } else { "harness" }
    }

    pub async fn close(self) {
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
