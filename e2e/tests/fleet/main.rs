//! Several relays on PostgreSQL, and what an operator does to a lab.

mod backups;
mod balancer;
mod cluster;
mod failover;
mod http;
mod operation;
mod services;

use relaylab_e2e::unit;

/// A unit whose artifact, `NAME.txt`, holds `text`.
fn leaving(name: &str, text: &str) -> String {
    unit(name, &format!("printf {text} > {name}.txt"), &format!("artifacts = ['{name}.txt']"))
}
