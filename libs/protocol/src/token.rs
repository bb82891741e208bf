//! Tokens and roles.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Digest, words};

words! {
    /// What a token may do.
    Role {
        /// Everything that an operator can do.
        Admin = "admin",
        /// Starts and cancels runs, and reserves devices.
        Tester = "tester",
        /// Reads.
        Viewer = "viewer",
        /// Adds devices, and nothing else.
        Enroll = "enroll",
        /// Works on one device's jobs.
        Device = "device",
    }
}

const PIN_SEPARATOR: &str = "~sha256-";

/// A token as people copy it: the secret, and perhaps the fingerprint of the relay's certificate.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Token {
    pub secret: String,
    pub pin: Option<Digest>,
}

impl Token {
    pub fn generate(pin: Option<Digest>) -> Self {
        let mut random = [0; 24];
        getrandom::fill(&mut random).expect("the system provides random numbers");
        Self { secret: format!("rl_{}", hex::encode(random)), pin }
    }

    /// What the relay stores.
    pub fn hash(&self) -> Digest {
        Digest::of(self.secret.as_bytes())
    }

    pub fn reveal(&self) -> String {
        match self.pin {
            Some(pin) => format!("{}{PIN_SEPARATOR}{pin}", self.secret),
            None => self.secret.clone(),
        }
    }
}

impl From<&str> for Token {
    fn from(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').trim();
        match text.rsplit_once(PIN_SEPARATOR).map(|(secret, pin)| (secret, pin.parse())) {
            Some((secret, Ok(pin))) => Self { secret: secret.into(), pin: Some(pin) },
            _ => Self { secret: text.into(), pin: None },
        }
    }
}

impl From<String> for Token {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Token> for String {
    fn from(token: Token) -> Self {
        token.reveal()
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Token(hidden)")
    }
}

/// The caller makes the secret and sends its hash, so a repeated request is harmless.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct NewToken {
    pub name: String,
    pub role: Role,
    pub hash: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TokenInfo {
    pub name: String,
    pub role: Role,
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub created: Timestamp,
}

/// Who the caller is, and how others reach this relay.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Identity {
    pub name: String,
    pub role: Role,
    pub relay_version: String,
    /// The fingerprint for new tokens to carry, when the relay made its own certificate.
    pub pin: Option<Digest>,
    /// The main listener, as devices reach it.
    pub public_url: String,
    /// The device-web listener, as devices reach it.
    pub web_url: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_travels_with_the_token_and_is_not_part_of_the_secret() {
        let token = Token::generate(Some(Digest::of(b"certificate")));
        assert_eq!(Token::from(format!(" {}\r\n", token.reveal())), token);
        assert_eq!(Token::from(token.secret.as_str()).hash(), token.hash());
        assert_eq!(Token::from("own~sha256-token").pin, None);
    }
}
