//! The explorer beside a breadth-first search that reloads and replays for each probe, on the same driver.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use relaylab_browser::{AppOptions, DevTools, Site, WebApp};
use relaylab_e2e::{Lab, repository};
use relaylab_scenario::{Driver, Input, Key, Query};

use super::timing::medians;
use super::{Row, Settings};

/// Apps to measure in place of the example, as `ROOT=PAGE` with commas between.
const APPS_VARIABLE: &str = "RELAYLAB_BENCH_APPS";

#[derive(Clone, Copy, Default)]
struct Found {
    views: usize,
    loads: u64,
    /// From the first load on.
    searching: Duration,
}

fn reload_and_replay(root: &str, page: &str) -> Result<Found> {
    let site = Site::Folder { root: root.into(), page: page.into(), rest: String::new() };
    let (mut app, mut loads) = (WebApp::new(DevTools::local(&site, false)?, AppOptions::default()), 0);
    let began = Instant::now();
    let mut focus_after = |keys: &[Key]| {
        loads += 1;
        app.launch()?;
        let mut seen = app.observe(&Query::default())?;
        for key in keys {
            seen = app.act(Input::Key(*key), &Query::default())?;
        }
        anyhow::Ok(seen.focus.map(|view| view.id))
    };
    let (mut known, mut ways) = (HashSet::<String>::from_iter(focus_after(&[])?), VecDeque::from([Vec::new()]));
    while let Some(way) = ways.pop_front() {
        for key in Key::ARROWS {
            let longer = [&way[..], &[key]].concat();
            if focus_after(&longer)?.is_some_and(|view| known.insert(view)) {
                ways.push_back(longer);
            }
        }
    }
    Ok(Found { views: known.len(), loads, searching: began.elapsed() })
}

fn explore(lab: &Lab, root: &str, page: &str) -> Result<Found> {
    let target = Path::new(root).join(page).display().to_string();
    let output = lab.report(&["explore", &target, "--root", root, "--keys", "arrows"]);
    let found = |model: &serde_json::Value| {
        let searching = Duration::from_secs_f64(model["seconds"].as_f64()?);
        Some(Found { views: model["views"].as_array()?.len(), loads: model["loads"].as_u64()?, searching })
    };
    found(&output.report).with_context(|| output.to_string())
}

fn compare(settings: &Settings, root: &str, page: &str) -> Result<[Row; 2]> {
    let (lab, rounds) = (Lab::default(), [const { RefCell::new(Vec::new()) }; 2]);
    let timed = |side: usize, search: &dyn Fn() -> Result<Found>| {
        let began = Instant::now();
        rounds[side].borrow_mut().push(search()?);
        Ok(began.elapsed())
    };
    let whole = medians(
        settings,
        [&|| timed(0, &|| explore(&lab, root, page)), &|| timed(1, &|| reload_and_replay(root, page))],
    )?;
    let [ours, theirs] = rounds.map(|rounds| {
        let mut warm = rounds.take().split_off(1);
        warm.sort_by_key(|found| found.searching);
        warm[warm.len() / 2]
    });
    ensure!(
        ours.views >= theirs.views,
        "in {page} the explorer found {} views, and the baseline {}",
        ours.views,
        theirs.views
    );
    let work = format!("Exploring {page}: {} views, {} loads", ours.views, ours.loads);
    let baseline = format!("reload and replay: {} views, {} loads", theirs.views, theirs.loads);
    Ok([
        Row::peer(&work, whole[0], &baseline, whole[1]),
        Row::peer("The same, without the browser's start", ours.searching, "reload and replay", theirs.searching),
    ])
}

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let example = format!("{}=index.html", repository().join("examples/tv-app").display());
    let mut rows = Vec::new();
    for app in std::env::var(APPS_VARIABLE).unwrap_or(example).split(',') {
        let (root, page) = app.split_once('=').context("write each app as ROOT=PAGE")?;
        rows.extend(compare(settings, root, page)?);
    }
    Ok(rows)
}
