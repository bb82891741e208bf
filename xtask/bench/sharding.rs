//! Short units handed out to several agents.

use std::time::Duration;

use anyhow::Result;
use relaylab_e2e::Lab;

use super::timing::{medians, time_run};
use super::{Row, Settings};

const AGENTS: [&str; 4] = ["bench-1", "bench-2", "bench-3", "bench-4"];
const UNIT: Duration = Duration::from_millis(50);

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let (lab, units) = (Lab::start(&[], &AGENTS), settings.size(200));
    let unit = |n| format!("[[test]]\nname = 'nap-{n}'\ncommand = ['sleep', '{}']\n", UNIT.as_secs_f64());
    let pack = lab.pack("naps", &(0..units).map(unit).collect::<String>(), &[]);
    let [time] = medians(settings, [&|| time_run(&lab, &pack, &["--shard"], units)])?;
    let ideal = UNIT * u32::try_from(units.div_ceil(AGENTS.len() as u64))?;
    let work = format!("{units} units of {UNIT:?}, sharded over {} agents", AGENTS.len());
    Ok(vec![Row::baseline(&work, time, "the ideal time", ideal)])
}
