//! `harness token`.

use relaylab_client::Client;
use relaylab_protocol::{NewToken, Role, Token, TokenInfo};

use crate::failure::Failure;
use crate::terminal::{self, Cell};

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it; it cannot be shown again
    Create {
        /// Whose it is, as runs and reservations will show it
        name: String,
        /// admin, tester, viewer, or enroll for adding devices
        #[arg(long, default_value_t = Role::Tester)]
        role: Role,
    },
    /// List tokens
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke a token at once
    Revoke { name: String },
}

impl TokenCommand {
    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        match self {
            Self::Create { name, role } => {
                let token = Token::generate(client.identity().await?.pin);
                client.create_token(&NewToken { name, role, hash: token.hash() }).await?;
                terminal::say(&token.reveal());
            }
            Self::List { json: true } => terminal::print_json(&client.tokens().await?),
            Self::List { json: false } => {
                let row = |token: TokenInfo| {
                    [token.name, token.role.to_string(), terminal::local_time(token.created)].map(Cell::plain)
                };
                terminal::table(["NAME", "ROLE", "CREATED"], client.tokens().await?.into_iter().map(row));
            }
            Self::Revoke { name } => {
                client.revoke_token(&name).await?;
                terminal::say(&format!("The token {name} is revoked."));
            }
        }
        Ok(())
    }
}
