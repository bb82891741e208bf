//! Drives web pages: a local Chromium or a debug port through the DevTools protocol, and apps for scenarios. Every call
//! blocks.

mod app;
mod connection;
mod debug_port;
mod error;
mod find;
mod key;
mod page;
mod process;
#[cfg_attr(unix, path = "system_unix.rs")]
#[cfg_attr(windows, path = "system_windows.rs")]
mod system;

pub use app::{AppOptions, DevTools, InPage, Letter, Mailbox, Site, WebApp};
pub use connection::Event;
pub use error::{Error, Result};
pub use find::find;
pub use key::Key;
pub use page::{ColorScheme, Page};
pub use process::{Browser, Options};

/// The longest wait for anything, enough for a machine under heavy load.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);
