//! `harness join` and `harness dashboard`: addresses to open in a browser.

use relaylab_client::Client;

use crate::failure::Failure;
use crate::lab::{Lab, Needs};
use crate::{browser, terminal};

#[derive(clap::Args)]
pub struct Join {
    /// The device's name in the lab [default: phone- and four characters]
    #[arg(long)]
    name: Option<String>,
    /// A word that selectors can match
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
}

impl Join {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        // Two links that are out at once must not compete for a name.
        let name = self.name.unwrap_or_else(|| format!("phone-{:.4}", uuid::Uuid::new_v4().to_string()));
        let url = browser::invite(client, &name, self.tags, false).await?;
        let picture = terminal::qr_code(&url);
        terminal::say(&format!("{picture}\nScan this to join as {name}. It works once, within ten minutes:\n{url}"));
        if ["//127.0.0.1", "//localhost"].iter().any(|host| url.contains(host)) {
            terminal::note("A phone cannot reach that address: start the relay with RELAYLAB_PUBLIC_URL set.");
        }
        Ok(())
    }
}

/// Prints the dashboard's address. An embedded lab stays up until it is interrupted.
pub async fn dashboard(lab: &mut Lab) -> Result<(), Failure> {
    let interrupted = relaylab_microagent::stop_requested();
    let client = lab.connect(Needs::Agent).await?;
    terminal::say(&lab.dashboard(&client, ""));
    if lab.is_embedded() {
        terminal::note("Press Ctrl-C to stop.");
        interrupted.await;
    }
    Ok(())
}
