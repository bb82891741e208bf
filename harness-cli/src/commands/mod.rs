//! One module for each command, or family of commands.

pub mod compare;
pub mod devices;
pub mod exec;
pub mod import;
pub mod init;
pub mod login;
pub mod pack;
pub mod run;
pub mod runs;
pub mod show;
mod start;
pub mod token;
