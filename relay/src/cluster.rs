//! Takes a relay's place among those that use its database.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use relaylab_protocol::{Digest, Token};

use crate::listener::Listener;
use crate::store::{AdoptKey, Identity, Join, Peer, Store};
use crate::vault::Vault;
use crate::{Access, Config, StartError, tls};

/// What only a relay on PostgreSQL has.
pub(crate) struct Membership {
    /// For the other relays, who must show `secret`.
    pub listener: Listener,
    pub secret: String,
    /// This relay's own host, as it is written in a URL, unless only this machine could reach that.
    pub host: Option<String>,
}

pub(crate) async fn join(
    store: &Store,
    config: &Config,
    main: SocketAddr,
    vault: &Vault,
    pin: Option<Digest>,
) -> Result<Option<Membership>, StartError> {
    if !store.is_clustered() {
        _ = store.shared.identity.set(Identity { address: main.to_string(), ..Identity::default() });
        // An embedded lab is often over before its first heartbeat, and then spares itself the commit.
        if matches!(config.access, Access::Stored { .. }) {
            store.write(Join).await?;
        }
        return Ok(None);
    }
    let address = config.peer_listen.unwrap_or(SocketAddr::new(main.ip(), 0));
    let name = match &config.advertise {
        Some(name) => name.trim_matches(['[', ']']).to_owned(),
        None if !address.ip().is_unspecified() => address.ip().to_string(),
        None => store.own_address().await?.unwrap_or(Ipv4Addr::LOCALHOST.into()).to_string(),
    };
    let host = if name.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{name}]") } else { name.clone() };
    url::Host::parse(&host).map_err(|error| StartError::Advertise(name.clone(), error.to_string()))?;
    let (certificate, acceptor) = tls::short_lived(&name)?;
    let listener = Listener::bind(address, "--peer-listen", Some(acceptor))?;
    let secret = Token::generate(None).secret;
    let secrets_key = vault.fingerprint().map_err(StartError::file(&config.storage.data_dir))?;
    _ = store.shared.identity.set(Identity {
        address: format!("{host}:{}", main.port()),
        keys: Digest::of(format!("{secrets_key} {}", pin.map_or(String::new(), |pin| pin.to_string())).as_bytes())
            .to_string(),
        peer: Some(Peer { url: listener.endpoint().url(&host), certificate, secret: secret.clone() }),
    });
    let adopt = |replaces| store.write(AdoptKey { fingerprint: secrets_key, replaces });
    // A key is replaced only once joining has shown that no living relay has the old one.
    if !config.replace_keys {
        adopt(false).await?;
    }
    store.write(Join).await?;
    if config.replace_keys {
        adopt(true).await?;
    }
    let is_local = name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()) && config.advertise.is_none();
    Ok(Some(Membership { listener, secret, host: (!is_local).then_some(host) }))
}
