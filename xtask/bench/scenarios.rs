//! A key and a checkpoint beside Playwright's key press and focus read, and memory over a long scenario.

use std::time::Duration;

use anyhow::{Context, Result};
use relaylab_e2e::{Lab, Output};

use super::timing::medians;
use super::{Row, Settings};

const PAGE: &str = "<style>:focus { background: gold }</style><button id=a>a</button><button id=b>b</button>
<script>a.focus(); onkeydown = function (event) { (event.keyCode === 39 ? b : a).focus(); };</script>";

const PLAYWRIGHT: &str = "
import sys, time
from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=sys.argv[1]).new_page(viewport={'width': 1920, 'height': 1080})
    page.goto('file://' + sys.argv[2])
    began = time.perf_counter()
    for _ in range(int(sys.argv[3])):
        for key, name in ('ArrowRight', 'b'), ('ArrowLeft', 'a'):
            page.keyboard.press(key)
            assert page.evaluate('document.activeElement.id') == name
    print(time.perf_counter() - began)
";

/// The time of one key and its checkpoint, of twice `laps`.
fn time_scenario(lab: &Lab, driver: &str, laps: u64) -> Result<Duration> {
    let lap = "<key name='right'/><check focus='#b'/><key name='left'/><check focus='#a'/>";
    // Inside a profile a key would not wait for the app to settle, so the log's clock is read.
    let scenario = format!("<scenario><log>began</log><repeat times='{laps}'>{lap}</repeat></scenario>");
    let tests =
        format!("[[test]]\nname = 't'\nscenario = 'a.xml'\napp = 'a.html'\ndriver = '{driver}'\ntimeout = '1h'");
    let output =
        lab.report(&["run", "--quiet", &lab.pack("keys", &tests, &[("a.xml", &scenario), ("a.html", PAGE)])]).exits(0);
    let log = lab.harness(&["show", output.run(), "--logs"]).stdout;
    let clock = |word: &str| {
        log.lines().find(|line| line.contains(word))?.split_whitespace().find_map(|part| part.parse::<f64>().ok())
    };
    let (began, ended) = clock(" began").zip(clock(" passed, after")).context("the log has no times")?;
    Ok(Duration::from_secs_f64((ended - began) / (2 * laps) as f64))
}

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    const WORK: &str = "A key and a checkpoint in Chromium";
    let (lab, laps) = (Lab::default(), settings.size(250));
    let ours = || time_scenario(&lab, "chromium", laps);
    let theirs = || {
        let mut python = lab.command("python3");
        python
            .args(["-c", PLAYWRIGHT])
            .arg(relaylab_browser::find()?)
            .args([lab.write("a.html", PAGE), laps.to_string()]);
        Ok(Duration::from_secs_f64(Output::of(&mut python).stdout.trim().parse::<f64>()? / (2 * laps) as f64))
    };
    let side_by_side = if Output::of(lab.command("python3").args(["-c", "import playwright"])).code == Some(0) {
        let [ours, theirs] = medians(settings, [&ours, &theirs])?;
        Row::peer(WORK, ours, "Playwright", theirs)
    } else {
        Row::missing_peer(WORK, medians(settings, [&ours])?[0], "Playwright", "pip install playwright")
    };
    let [in_page] = medians(settings, [&|| time_scenario(&lab, "in-page", laps)])?;
    Ok(vec![side_by_side, Row::time("The same in the page, through the relay", in_page)])
}

pub fn measure_memory(settings: &Settings) -> Result<Vec<Row>> {
    let mut lab = Lab::start(&[], &["bench"]);
    let mut row = |steps: u64| {
        time_scenario(&lab, "chromium", steps.div_ceil(4))?;
        Ok(Row::memory(
            &format!("The agent's peak memory after a scenario of {steps} steps"),
            lab.agent("bench").peak_kib(),
        ))
    };
    [10_000, 100_000, 300_000].into_iter().map(|steps| row(settings.size(steps))).collect()
}
