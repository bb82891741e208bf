//! Starts a local headless Chromium and drives it through the DevTools protocol. Every call blocks.

mod connection;
mod error;
mod find;
mod key;
mod page;
mod process;

pub use connection::Event;
pub use error::{Error, Result};
pub use find::find;
pub use key::Key;
pub use page::{ColorScheme, Page};
pub use process::{Browser, Options};

/// The longest wait for anything, enough for a machine under heavy load.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
