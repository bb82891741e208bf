//! `harness join` and `harness dashboard`: what to open or paste on a device, and in a browser.

use relaylab_client::Client;
use relaylab_protocol::{Invitation, Token, check_name};

use crate::failure::Failure;
use crate::lab::{Lab, Needs};
use crate::{browser, terminal};

#[derive(clap::Args)]
pub struct Join {
    /// The device's name in the lab [default: phone- or linux-, and four characters]
    #[arg(long)]
    name: Option<String>,
    /// A word that selectors can match
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Print a line to paste into a Linux device's shell, which installs the agent and starts it
    #[arg(long)]
    linux: bool,
    /// Install the partner agent instead
    #[arg(long, requires = "linux")]
    partner: bool,
}

impl Join {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        // Two links that are out at once must not compete for a name.
        let kind = if self.linux { "linux" } else { "phone" };
        let name = self.name.clone().unwrap_or_else(|| format!("{kind}-{:.4}", uuid::Uuid::new_v4().to_string()));
        if self.linux {
            return self.print_line(client, &name).await;
        }
        let url = browser::invite(client, &name, self.tags, false).await?;
        let picture = terminal::qr_code(&url);
        terminal::say(&format!("{picture}\nScan this to join as {name}. It works once, within ten minutes:\n{url}"));
        warn_if_local(&url);
        Ok(())
    }

    /// The device cannot verify the relay's own certificate yet, so the line has the checksum of the script, which has
    /// those of the builds. Only the agent sends the token, and it verifies the relay.
    async fn print_line(&self, client: &Client, name: &str) -> Result<(), Failure> {
        self.tags.iter().try_for_each(|tag| check_name("tag", tag)).map_err(Failure::Usage)?;
        let (relay, digest) = (client.identity().await?, client.join_script_digest().await?);
        let token = Token::generate(relay.pin);
        client
            .invite(&Invitation { hash: token.hash(), name: name.into(), tags: Vec::new(), temporary: false })
            .await?;
        let program = if self.partner { "partner-agent" } else { "microagent" };
        let tags = self.tags.iter().flat_map(|tag| ["--tag", tag]);
        let words = [program, &relay.public_url, "--name", name].into_iter().chain(tags);
        let arguments = shlex::try_join(words).map_err(Failure::usage)?;
        // BusyBox's own TLS cannot talk to the relay.
        let [main, web] = [&relay.public_url, relay.web_url.as_ref().unwrap_or(&relay.public_url)];
        let [main, web] = [main, web].map(|url| shlex::try_quote(url).unwrap_or_default());
        let fetch = r#"curl -fsSk "$u/$p" || wget -qO- --no-check-certificate "$u/$p" || wget -qO- "$w/$p""#;
        let steps = [
            format!("u={main} w={web} p=agents/join.sh"),
            format!("s=$(exec 2>/dev/null; {fetch})"),
            format!(r#"if printf '%s\n' "$s" | sha256sum | grep -q {digest}"#),
            format!(r#"then RELAYLAB_WEB_URL=$w RELAYLAB_ENROLL_TOKEN={} sh -c "$s" join {arguments}"#, token.reveal()),
            r#"else echo "cannot join: $u/$p has changed, or curl and wget cannot get it"; false; fi"#.into(),
        ];
        terminal::note(&format!("Paste this into the device's shell. It joins {name}, within ten minutes:"));
        terminal::say(&format!("({})", steps.join("; ")));
        warn_if_local(&relay.public_url);
        Ok(())
    }
}

fn warn_if_local(url: &str) {
    if ["//127.", "//localhost"].iter().any(|host| url.contains(host)) {
        terminal::note("Another device cannot reach that address: start the relay with RELAYLAB_PUBLIC_URL set.");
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
