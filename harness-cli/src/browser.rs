//! `--browser`: a headless Chromium on this machine, as a device for one command.

use std::time::{Duration, Instant};

use relaylab_browser::{Browser, Options};
use relaylab_client::Client;
use relaylab_protocol::{DeviceState, Invitation, Token};

use crate::failure::Failure;

const JOIN_PATIENCE: Duration = Duration::from_secs(60);
const NAME_SUFFIX: &str = ".headless";

pub struct LocalBrowser {
    pub name: String,
    client: Client,
    _browser: Browser,
}

/// Makes an invitation, and answers with the address that a browser opens to use it.
pub async fn invite(client: &Client, name: &str, tags: Vec<String>, temporary: bool) -> Result<String, Failure> {
    let no_listener =
        || Failure::usage("this relay has no device-web listener for browsers; start it with --web-listen");
    let web_url = client.identity().await?.web_url.ok_or_else(no_listener)?;
    let token = Token::generate(None);
    client.invite(&Invitation { hash: token.hash(), name: name.into(), tags, temporary }).await?;
    Ok(format!("{web_url}/?enroll={}", token.secret))
}

impl LocalBrowser {
    pub async fn start(client: &Client, name: String) -> Result<Self, Failure> {
        let url = invite(client, &name, Vec::new(), true).await?;
        let arguments = vec!["--autoplay-policy=no-user-gesture-required".into(), "--window-size=1920,1080".into()];
        let launch = move || {
            let browser = Browser::launch(&Options { arguments, ..Options::default() })?;
            browser.open(&url).map(|_| browser)
        };
        let launched = tokio::task::spawn_blocking(launch).await.map_err(Failure::lab)?;
        let browser = Self { name, client: client.clone(), _browser: launched.map_err(Failure::lab)? };
        let deadline = Instant::now() + JOIN_PATIENCE;
        while !browser.has_joined().await? {
            if Instant::now() > deadline {
                return Err(Failure::lab(
                    "the browser did not join; check that this machine reaches the device-web listener",
                ));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(browser)
    }

    pub fn name_for(owner: &str) -> String {
        format!("{owner}{NAME_SUFFIX}")
    }

    pub fn may_be_named(name: &str) -> bool {
        name.ends_with(NAME_SUFFIX)
    }

    async fn has_joined(&self) -> Result<bool, Failure> {
        let device = self.client.devices().await?.into_iter().find(|device| device.profile.name == self.name);
        Ok(device.is_some_and(|device| device.state == DeviceState::Idle && !device.profile.executes.is_empty()))
    }

    pub async fn stop(self) {
        let _the_relay_removes_it_later_anyway = self.client.remove_device(&self.name).await;
    }
}
