//! The explorer beside a breadth-first search that reloads and replays for each probe, on the same driver.

use std::cell::Cell;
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

/// Answers with the views and the loads.
fn reload_and_replay(root: &str, page: &str) -> Result<(usize, u64)> {
    let site = Site::Folder { root: root.into(), page: page.into(), rest: String::new() };
    let (mut app, mut loads) = (WebApp::new(DevTools::local(&site, false)?, AppOptions::default()), 0);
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
    Ok((known.len(), loads))
}

fn compare(settings: &Settings, root: &str, page: &str) -> Result<Row> {
    let (lab, target) = (Lab::default(), Path::new(root).join(page).display().to_string());
    let [ours_found, theirs_found] = [const { Cell::new((0, 0)) }; 2];
    let timed = |found: &Cell<_>, search: &dyn Fn() -> Result<(usize, u64)>| -> Result<Duration> {
        let began = Instant::now();
        found.set(search()?);
        Ok(began.elapsed())
    };
    let explore = || {
        let output = lab.report(&["explore", &target, "--root", root, "--keys", "arrows"]);
        let views = output.report["views"].as_array().map(Vec::len);
        views.zip(output.report["loads"].as_u64()).with_context(|| output.to_string())
    };
    let [ours, theirs] = medians(
        settings,
        [&|| timed(&ours_found, &explore), &|| timed(&theirs_found, &|| reload_and_replay(root, page))],
    )?;
    let ((views, loads), (their_views, their_loads)) = (ours_found.get(), theirs_found.get());
    ensure!(views >= their_views, "in {page} the explorer found {views} views, and the baseline {their_views}");
    let work = format!("Exploring {page}: {views} views, {loads} loads");
    Ok(Row::peer(&work, ours, &format!("reload and replay: {their_views} views, {their_loads} loads"), theirs))
}

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let example = format!("{}=index.html", repository().join("examples/tv-app").display());
    let apps = std::env::var(APPS_VARIABLE).unwrap_or(example);
    let row = |app: &str| {
        app.split_once('=')
            .context("write each app as ROOT=PAGE")
            .and_then(|(root, page)| compare(settings, root, page))
    };
    apps.split(',').map(row).collect()
}
