//! A pack with one huge file, which is bundled, uploaded, downloaded, verified and unpacked in each round.

use std::fs::File;
use std::io::Write;
use std::time::Instant;

use anyhow::Result;
use relaylab_e2e::Lab;

use super::timing::{medians, time_run};
use super::{Row, Settings};

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let (mut lab, mib) = (Lab::start(&[], &["bench"]), settings.size(1024));
    let check = format!("test $(wc -c < image) = {}", mib << 20);
    let pack = lab.pack("huge", &format!("[[test]]\nname = 'whole'\ncommand = ['sh', '-c', '{check}']"), &[]);
    let mut block = vec![0; 1 << 20];
    fastrand::Rng::with_seed(1).fill(&mut block);
    let write_synced = |name: &str| {
        let mut file = File::create(lab.path(name))?;
        let began = Instant::now();
        (0..mib).try_for_each(|_| file.write_all(&block))?;
        file.sync_all()?;
        Ok(began.elapsed())
    };
    write_synced("huge/image")?;
    let [ours, floor] = medians(settings, [&|| time_run(&lab, &pack, &[], 1), &|| write_synced("plain-copy")])?;
    let work = format!("A bundle of {mib} MiB");
    Ok(vec![
        Row::baseline(&work, ours, "writing and syncing it once", floor),
        Row::memory(&format!("{work}: the relay's peak memory"), lab.relay().peak_kib()),
        Row::memory(&format!("{work}: the agent's peak memory"), lab.agent("bench").peak_kib()),
    ])
}
