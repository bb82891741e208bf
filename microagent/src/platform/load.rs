//! What else the device is doing, recorded beside each benchmark.

use std::fs::{read_dir, read_to_string};

use relaylab_protocol::Load;

/// The kernel's counts of busy and of all processor time, when it was last read.
pub(crate) struct LoadMeter(Option<[f64; 2]>);

impl LoadMeter {
    pub fn start() -> Self {
        Self(processor_ticks())
    }

    /// The processors' load since the last reading; memory and temperature as they are now.
    pub fn read(&mut self) -> Load {
        let (before, now) = (self.0, processor_ticks());
        let cpu = before
            .zip(now)
            .map(|([busy_before, all_before], [busy, all])| 100.0 * (busy - busy_before) / (all - all_before));
        self.0 = now;
        let memory = |key| super::facts::memory_kib(key).map(|kib| kib as f64 / 1024.0);
        let zones = read_dir("/sys/class/thermal").into_iter().flatten().flatten();
        let temperatures =
            zones.filter_map(|zone| read_to_string(zone.path().join("temp")).ok()?.trim().parse::<f64>().ok());
        let figures = [
            ("cpu_percent", cpu),
            ("mem_used_mb", memory("MemTotal").zip(memory("MemAvailable")).map(|(total, available)| total - available)),
            ("temperature_c", temperatures.reduce(f64::max).map(|thousandths| thousandths / 1000.0)),
        ];
        let known = figures
            .into_iter()
            .filter_map(|(name, figure)| Some((name.into(), figure.filter(|figure| figure.is_finite())?)));
        known.map(|(name, figure): (String, f64)| (name, (figure * 10.0).round() / 10.0)).collect()
    }
}

fn processor_ticks() -> Option<[f64; 2]> {
    let stat = read_to_string("/proc/stat").ok()?;
    // User, nice, system, idle, waiting for I/O, and three more kinds of work.
    let ticks: Vec<f64> = stat.split_whitespace().skip(1).take(8).map_while(|ticks| ticks.parse().ok()).collect();
    let all: f64 = ticks.iter().sum();
    Some([all - ticks.get(3)? - ticks.get(4)?, all])
}
