//! Commands, requests and the dashboard's pages on a store of 10,000,000 results, beside the same on one of 100,000.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use relaylab_e2e::{ADMIN_TOKEN, Lab};

use super::dashboard::{Dashboard, PAGES};
use super::timing::medians;
use super::{Row, Settings};

const DEVICES: u64 = 10;
const TESTS: u64 = 1000;
const FEW_RUNS: u64 = 10;

/// A command of the harness, or a path under the API's root, and what its answer must hold.
const WORK: [(&str, &str); 13] = [
    ("runs", "failed"),
    ("show 5", "case-95"),
    ("show 5 --html -", "case-999"),
    ("compare 5 6", "case"),
    ("history tap/case-7", "passed"),
    ("history tap/nosuch", "No run has"),
    ("exec --device d0 -- true", "passed"),
    ("/runs", "summary"),
    ("/devices", "d9"),
    ("/devices/d3/runs", "trouble"),
    ("/runs/5/matrix", "case"),
    ("/runs/5/results?test=tap/case-7", "case-7"),
    ("/runs/5/changes/4", "case"),
];

/// In each run, another hundredth of the tests fails.
pub fn lab_with(devices: u64, runs: u64) -> Lab {
    let names: Vec<_> = (0..devices).map(|number| format!("d{number}")).collect();
    let lab = Lab::start(&[], &names.iter().map(String::as_str).collect::<Vec<_>>());
    let program = format!(
        r#"BEGIN {{ print "1..{TESTS}"; for (n = 1; n <= {TESTS}; n++)
           print ((n + ENVIRON["RELAYLAB_RUN"]) % 100 ? "ok" : "not ok"), n, "case-" n }}"#
    );
    let manifest = "[[test]]\nname = 'tap'\ncommand = ['awk', '-f', 'cases.awk']\nformat = 'tap'";
    let pack = lab.pack("p", manifest, &[("cases.awk", &program)]);
    let counts = format!("{} passed, {} failed", devices * TESTS / 100 * 99, devices * TESTS / 100);
    (0..runs).for_each(|_| _ = lab.harness(&["run", &pack, "--quiet"]).exits(1).says(&counts));
    lab
}

fn time(lab: &Lab, (work, expected): (&str, &str)) -> Result<Duration> {
    let began = Instant::now();
    let answer = if work.starts_with('/') {
        let mut stream = TcpStream::connect(lab.url.trim_start_matches("http://"))?;
        stream.write_all(
            format!("GET /api/v1{work} HTTP/1.0\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n\r\n").as_bytes(),
        )?;
        std::io::read_to_string(stream)?
    } else {
        let output = lab.harness(&work.split(' ').collect::<Vec<_>>());
        output.stdout + &output.stderr
    };
    let time = began.elapsed();
    ensure!(answer.contains(expected), "{work} gave {answer:.500}");
    Ok(time)
}

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let runs = settings.size(1000).max(FEW_RUNS);
    let (large, small) = (lab_with(DEVICES, runs), lab_with(DEVICES, FEW_RUNS));
    let stored = |runs| format!("{} results stored", runs * DEVICES * TESTS);
    let row = |work: (&str, &str)| {
        let [on_large, on_small] = medians(settings, [&|| time(&large, work), &|| time(&small, work)])?;
        Ok(Row::baseline(&format!("`{}`, {}", work.0, stored(runs)), on_large, &stored(FEW_RUNS), on_small))
    };
    let mut rows = WORK.into_iter().map(row).collect::<Result<Vec<_>>>()?;
    let (large, small) = (Dashboard::open(&large)?, Dashboard::open(&small)?);
    for page in PAGES {
        let [on_large, on_small] = medians(settings, [&|| large.time(page), &|| small.time(page)])?;
        rows.push(Row::baseline(&format!("`#{}`, {}", page.0, stored(runs)), on_large, &stored(FEW_RUNS), on_small));
    }
    Ok(rows)
}
