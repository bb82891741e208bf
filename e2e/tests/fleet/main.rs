//! Several relays on PostgreSQL, and what an operator does to a lab.

mod backups;
mod balancer;
mod cluster;
mod failover;
mod http;
mod operation;
mod services;

use relaylab_e2e::{Lab, until};

fn unit(name: &str, shell: &str, more: &str) -> String {
    format!("[[test]]\nname = '{name}'\ncommand = ['sh', '-c', '''{shell}''']\n{more}\n")
}

/// A command that says that it has started, and ends when the test lets it.
fn gate(name: &str) -> String {
    format!("touch $LAB/{name}.started; until [ -e $LAB/{name}.go ]; do sleep 0.02; done")
}

/// A unit whose artifact, `NAME.txt`, holds `text`.
fn leaving(name: &str, text: &str) -> String {
    unit(name, &format!("printf {text} > {name}.txt"), &format!("artifacts = ['{name}.txt']"))
}

/// Of the latest run.
fn passes(lab: &Lab) -> u64 {
    lab.json(&["runs"])[0]["summary"]["passed"].as_u64().unwrap()
}

fn await_passes(lab: &Lab, count: u64) {
    until("results to be stored", || (passes(lab) >= count).then_some(()));
}
