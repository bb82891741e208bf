//! The tokens that a relay starts with.

use std::path::{Path, PathBuf};

use relaylab_protocol::{Digest, Role, Token};

use crate::store::{Caller, FirstToken, FirstTokenOutcome, Store};
use crate::{Access, Config, StartError, private_file};

#[derive(Default)]
pub(crate) struct FirstTokens {
    pub in_memory: Option<(Digest, Caller)>,
    pub admin_file: Option<PathBuf>,
    pub enroll_file: Option<PathBuf>,
}

pub(crate) async fn install(store: &Store, config: &Config, pin: Option<Digest>) -> Result<FirstTokens, StartError> {
    let (admin, enroll) = match &config.access {
        Access::Stored { admin, enroll } => (admin, enroll),
        Access::InMemory { name, token } => {
            let caller = Caller { name: name.clone(), role: Role::Admin, device: None };
            return Ok(FirstTokens { in_memory: Some((token.hash(), caller)), ..FirstTokens::default() });
        }
    };
    if admin.as_ref().zip(enroll.as_ref()).is_some_and(|(admin, enroll)| admin.hash() == enroll.hash()) {
        let problem =
            "RELAYLAB_ADMIN_TOKEN and RELAYLAB_ENROLL_TOKEN are the same, which would make every device an admin";
        return Err(StartError::Token(format!("{problem}; choose two")));
    }
    let join_dir = config.join_dir.as_ref().unwrap_or(&config.storage.data_dir);
    Ok(FirstTokens {
        in_memory: None,
        admin_file: install_one(store, Role::Admin, admin.as_ref(), &config.storage.data_dir.join("admin-token"), pin)
            .await?,
        enroll_file: install_one(store, Role::Enroll, enroll.as_ref(), &join_dir.join("enroll-token"), pin).await?,
    })
}

/// Answers with `file` if that holds a token which works.
async fn install_one(
    store: &Store,
    role: Role,
    chosen: Option<&Token>,
    file: &Path,
    pin: Option<Digest>,
) -> Result<Option<PathBuf>, StartError> {
    if let Some(token) = chosen {
        if store.write(FirstToken { role, hash: token.hash(), chosen: true }).await? == FirstTokenOutcome::Revoked {
            tracing::warn!("the {role} token in the environment has been revoked, and stays so");
        }
        return Ok(None);
    }
    // The file comes first: a token that was stored but never written down would lock everybody out.
    let generate = || Ok(format!("{}\n", Token::generate(pin).reveal()).into_bytes());
    let written = private_file::read_or_create(file, generate).map_err(StartError::file(file))?;
    let token = Token::from(&*String::from_utf8_lossy(&written));
    if !token.secret.is_empty() {
        store.write(FirstToken { role, hash: token.hash(), chosen: false }).await?;
    }
    if store.caller(token.hash()).await?.is_none() {
        return std::fs::remove_file(file).map(|()| None).map_err(StartError::file(file));
    }
    if token.pin != pin {
        let repinned = format!("{}\n", Token { pin, ..token }.reveal());
        private_file::write(file, repinned.as_bytes()).map_err(StartError::file(file))?;
    }
    Ok(Some(file.into()))
}
