//! Scenarios: XML files that drive an app with keys and checkpoints, and the engine that runs them on any [`Driver`].

mod android;
mod bench;
mod conclusion;
mod driver;
mod engine;
mod input;
mod load;
mod observation;
mod scenario;
mod write;
mod xml;

pub use android::{Android, AndroidShell};
pub use bench::{Bench, BenchConfig};
pub use conclusion::{Conclusion, Ending};
pub use driver::{Driver, DriverError, Screenshot};
pub use engine::{Engine, Run};
pub use input::{Input, Key, PlatformEvent, Remote};
pub use load::{LoadError, Properties, expand, expand_with, read_file};
pub use observation::*;
pub use scenario::*;
pub use write::Writer;

#[cfg(unix)]
pub use bench::{BENCH_FOLDER_VARIABLE, send_job};

/// The schema of scenario files, for editors.
pub const SCHEMA: &str = include_str!("../scenario.xsd");

/// Declares an enum whose variants each have one spelling in files, flags and messages.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident, $what:literal { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)+ })
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match &*word.trim().to_lowercase() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("unknown {} `{word}`; expected one of {}", $what, [$($word),+].join(", "))),
                }
            }
        }
    };
}
use words;
