//! One module for each command, or family of commands.

pub mod catalog;
pub mod compare;
pub mod devices;
pub mod exec;
pub mod explore;
pub mod import;
pub mod init;
pub mod join;
pub mod login;
pub mod pack;
pub mod prompts;
pub mod record;
pub mod run;
pub mod runs;
pub mod show;
mod start;
pub mod threshold;
pub mod token;
mod update_client;
pub mod violations;
