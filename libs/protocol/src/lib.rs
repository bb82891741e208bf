//! The vocabulary that the relay, the agents and the harness share. No I/O happens here.

mod app;
mod bytes;
mod catalog;
mod device;
mod digest;
mod duration;
mod event;
mod feed;
mod filter;
mod job;
pub mod limits;
mod manifest;
mod measurement;
mod ota;
mod pairing;
mod patterns;
mod problem;
mod prompt;
mod relations;
mod results_file;
mod run;
mod selector;
mod server;
mod status;
mod token;
mod violation;

pub use app::*;
pub use bytes::{Bytes, CappedLog};
pub use catalog::*;
pub use device::*;
pub use digest::{Digest, Hasher};
pub use duration::{Millis, ParseDurationError};
pub use event::*;
pub use feed::*;
pub use filter::{Scope, TestFilter, UnmatchedNames, case_matches, name_matches};
pub use job::*;
pub use manifest::*;
pub use measurement::*;
pub use ota::*;
pub use pairing::*;
pub use problem::{Problem, ProblemCode};
pub use prompt::*;
pub use relations::Relations;
pub use results_file::ResultsLine;
pub use run::*;
pub use selector::{Selector, SelectorError};
pub use server::*;
pub use status::{Status, Summary, Verdict};
pub use token::*;
pub use violation::*;

/// Declares a fieldless enum whose variants each have one spelling in JSON, SQL, flags and messages.
#[macro_export]
#[doc(hidden)]
macro_rules! words {
    // As a `literal`, the word would reach utoipa in an invisible group, which it passes over.
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:tt,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("`{word}` is not one of {}", [$($word),+].join(", "))),
                }
            }
        }
    };
}

/// Keeps defaults off the wire.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
