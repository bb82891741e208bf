//! What a device says about itself.

use std::fs::read_to_string;

use relaylab_protocol::Facts;
use serde_json::Value;

use super::system::{host_name, kernel_release};

/// The key of a pack's `[arch]` table that applies here.
pub(crate) const ARCH: &str = std::env::consts::ARCH;

pub(crate) fn facts() -> Facts {
    let model = ["/proc/device-tree/model", "/sys/class/dmi/id/product_name"]
        .into_iter()
        .filter_map(|path| Some(read_to_string(path).ok()?.trim_matches(['\0', '\n', ' ']).to_owned()))
        .find(|model| !model.is_empty())
        .or_else(|| field("/proc/cpuinfo", "model name", ':'));
    let facts: [(&str, Option<Value>); 9] = [
        ("os", Some(std::env::consts::OS.into())),
        ("arch", Some(ARCH.into())),
        ("kernel", Some(kernel_release().into())),
        ("distro", field("/etc/os-release", "ID", '=').map(Value::from)),
        ("hostname", Some(host_name().into())),
        ("model", Some(model.unwrap_or_else(|| "unknown".into()).into())),
        ("cpus", std::thread::available_parallelism().ok().map(|cpus| cpus.get().into())),
        ("mem_mb", memory_kib("MemTotal").map(|kib| (kib / 1024).into())),
        ("agent_version", Some(env!("CARGO_PKG_VERSION").into())),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

pub(super) fn memory_kib(key: &str) -> Option<u64> {
    field("/proc/meminfo", key, ':')?.trim_end_matches(" kB").parse().ok()
}

fn field(path: &str, key: &str, separator: char) -> Option<String> {
    let text = read_to_string(path).ok()?;
    let (_, value) = text.lines().filter_map(|line| line.split_once(separator)).find(|(name, _)| name.trim() == key)?;
    Some(value.trim().trim_matches('"').into())
}
