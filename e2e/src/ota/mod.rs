//! The device's side of an update, for tests to play.

pub mod http;
pub mod scripted;
