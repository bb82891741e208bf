//! `harness login` and `logout`, and the file that they keep.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;

use relaylab_client::Client;
use relaylab_protocol::Token;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::terminal;

#[derive(Serialize, Deserialize)]
pub struct SavedLogin {
    pub url: String,
    pub token: Token,
}

fn login_file() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("relaylab").join("login.json"))
}

impl SavedLogin {
    pub fn load() -> Result<Option<Self>, Failure> {
        let Some(path) = login_file() else { return Ok(None) };
        match std::fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?)) {
            Ok(saved) => Ok(Some(saved)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => {
                Err(Failure::Usage(format!("cannot read {}: {error}; run `harness login` again", path.display())))
            }
        }
    }

    /// Only this user can read the file.
    fn save(&self) -> Result<(), Failure> {
        let path =
            login_file().ok_or_else(|| Failure::usage("this user has no home; set RELAYLAB_URL and RELAYLAB_TOKEN"))?;
        let folder = path.with_file_name("");
        let save = || -> io::Result<()> {
            std::fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            Ok(file.persist(&path).map(drop)?)
        };
        save().map_err(Failure::file("write", &path))
    }
}

#[derive(clap::Args)]
#[command(after_help = "The token is read from standard input, or from RELAYLAB_TOKEN if that is set.")]
pub struct Login {
    /// The relay's address
    url: String,
}

impl Login {
    pub async fn run(self) -> Result<(), Failure> {
        let token = Token::from(std::env::var("RELAYLAB_TOKEN").or_else(|_| read_token()).map_err(Failure::usage)?);
        if token.secret.is_empty() {
            return Err(Failure::usage("no token was given; type it, or pipe it in"));
        }
        let client = Client::new(&self.url, token.clone())?;
        let identity = client.identity().await?;
        SavedLogin { url: client.url().into(), token }.save()?;
        terminal::say(&format!("Signed in to {} as {}, with the role {}.", client.url(), identity.name, identity.role));
        Ok(())
    }
}

fn read_token() -> io::Result<String> {
    if !io::stdin().is_terminal() {
        return io::stdin().lines().next().unwrap_or(Ok(String::new()));
    }
    let terminal = console::Term::stderr();
    terminal.write_str("Token: ")?;
    terminal.read_secure_line()
}

pub fn logout() -> Result<(), Failure> {
    if let Some(path) = login_file().filter(|path| path.exists()) {
        std::fs::remove_file(&path).map_err(Failure::file("remove", &path))?;
    }
    terminal::say("Signed out.");
    Ok(())
}
