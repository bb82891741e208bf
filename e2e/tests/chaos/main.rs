//! Seeded faults during runs of real processes. After each schedule, the report is checked against records that the
//! lab has no part in. docs/reliability.md has the rules.

mod disk;
mod nginx;
mod rig;
mod rules;
mod schedule;
mod update_client;
mod wire;
mod workload;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use rig::Rig;
use schedule::Schedule;

/// Schedules mostly wait, so several share a core.
const AT_ONCE: usize = 4;

fn seeds() -> Range<u64> {
    let range = std::env::var("RELAYLAB_CHAOS_SEEDS").unwrap_or("0..8".into());
    let bounds = range.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    bounds.filter(|bounds| !bounds.is_empty()).expect("RELAYLAB_CHAOS_SEEDS is a range, such as 0..200")
}

/// Answers with how often each kind of fault and of result occurred.
fn play(seed: u64) -> BTreeMap<String, usize> {
    let schedule = Schedule::generate(seed);
    let evidence = Rig::start(&schedule).play(&schedule);
    let broken = rules::broken(&schedule, &evidence);
    assert!(broken.is_empty(), "{}\n{schedule:?}\n{}", broken.join("\n"), evidence.logs);
    let mut counts = BTreeMap::new();
    let faults = schedule.steps.iter().map(|step| format!("fault {}", step.fault.kind()));
    let results = evidence.results.iter().map(|result| format!("result {}", result.status));
    faults.chain(results).for_each(|name| *counts.entry(name).or_default() += 1);
    counts.insert(format!("seeds with a {:?} pack", schedule.pack), 1);
    counts.insert("seeds on PostgreSQL".into(), schedule.has_postgres.into());
    counts.insert("results acknowledged on the wire".into(), evidence.acknowledged.len());
    counts
}

#[test]
#[ignore = "needs root, loop devices, nginx, libfaketime, xfs_io, Chromium and PostgreSQL"]
fn what_always_holds_holds_under_faults() {
    let (waiting, totals, failed) = (Mutex::new(seeds()), Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next() {
            let thread = std::thread::Builder::new().name(format!("seed {seed}"));
            match thread.spawn(move || play(seed)).unwrap().join() {
                Ok(counts) => {
                    let mut totals = totals.lock().unwrap();
                    counts.into_iter().for_each(|(name, count)| *totals.entry(name).or_insert(0) += count);
                }
                Err(_) => failed.lock().unwrap().push(seed),
            }
        }
    };
    std::thread::scope(|scope| (0..AT_ONCE).for_each(|_| _ = scope.spawn(work)));
    totals.into_inner().unwrap().iter().for_each(|(name, count)| println!("{count:>7}  {name}"));
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "these seeds broke a rule");
}
