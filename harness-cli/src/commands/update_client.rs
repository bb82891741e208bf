//! `harness devices add`: a credential for a device's update client, and how to configure it.

use relaylab_client::Client;
use relaylab_protocol::{OtaProtocol, Token, UpdateClient};

use crate::failure::Failure;
use crate::terminal;

#[derive(clap::Args)]
pub struct AddUpdateClient {
    /// The device's name in the lab. If it is to have a micro-agent too, start that first
    name: String,
    /// What the device's update client speaks: hawkbit or mender
    #[arg(long, value_name = "PROTOCOL")]
    ota: OtaProtocol,
    /// Print the address and the credential as JSON
    #[arg(long)]
    json: bool,
}

impl AddUpdateClient {
    pub async fn run(&self, client: &Client) -> Result<(), Failure> {
        // As long as hawkBit's own, which is all that some clients have room for.
        let (name, token) = (&self.name, Token::from(uuid::Uuid::new_v4().simple().to_string()));
        let url = client.identity().await?.web_url;
        let url = url.ok_or_else(|| {
            Failure::usage("update clients use the device-web listener; start the relay with --web-listen")
        })?;
        client.set_update_client(name, &UpdateClient { protocol: self.ota, credential_hash: token.hash() }).await?;
        let credential = token.secret;
        if self.json {
            terminal::print_json(&serde_json::json!({"url": url, "credential": credential}));
            return Ok(());
        }
        let settings = match self.ota {
            OtaProtocol::Mender => {
                format!("In mender.conf:\n  \"ServerURL\": \"{url}\",\n  \"TenantToken\": \"{credential}\"")
            }
            _ => format!(
                "  Server:        {url}\n  Tenant:        DEFAULT\n  Controller id: {name}\n  Target token:  {credential}\n\
                 With SWUpdate:\n  swupdate -u '-t DEFAULT -u {url} -i {name} -k {credential}'"
            ),
        };
        terminal::say(&format!(
            "Configure {name} so. The credential is shown only now, and replaces any earlier one.\n{settings}"
        ));
        Ok(())
    }
}
