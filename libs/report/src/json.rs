//! The JSON report.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::Timestamp;
use relaylab_protocol::*;
use serde::{Serialize, Serializer};

use crate::{Ledger, Notice, Report};

#[derive(Serialize)]
struct Document<'a> {
    format: u32,
    run: RunId,
    verdict: Verdict,
    summary: Summary,
    pack: &'a str,
    version: &'a str,
    bundle: Digest,
    labels: &'a BTreeMap<String, String>,
    devices: &'a [String],
    left_out: &'a [String],
    rerun_of: Option<RunId>,
    started: Timestamp,
    finished: Timestamp,
    #[serde(serialize_with = "final_results")]
    results: &'a Ledger,
    withdrawn: Vec<Attempt<'a>>,
    artifacts: &'a [Artifact],
    notices: &'a [Notice],
}

#[derive(Serialize)]
struct Attempt<'a> {
    test: &'a str,
    device: &'a str,
    status: Status,
    message: Option<&'a str>,
    duration_ms: f64,
    attempt: u32,
    flaky: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    known_bug: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    log: Cow<'a, str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    measurements: &'a [Measurement],
    #[serde(skip_serializing_if = "Load::is_empty")]
    load: &'a Load,
    #[serde(skip_serializing_if = "Option::is_none")]
    judged: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    earlier_attempts: Vec<Attempt<'a>>,
}

impl<'a> From<&'a TestResult> for Attempt<'a> {
    fn from(result: &'a TestResult) -> Self {
        Self {
            test: &result.test,
            device: &result.device,
            status: result.status,
            message: result.message.as_deref(),
            duration_ms: result.duration_ms.unwrap_or_default(),
            attempt: result.attempt,
            flaky: result.flaky,
            known_bug: result.known_bug.as_deref(),
            log: result.log.text(),
            measurements: &result.measurements,
            load: &result.load,
            judged: result.judged,
            earlier_attempts: Vec::new(),
        }
    }
}

fn final_results<S: Serializer>(ledger: &&Ledger, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(ledger.results().map(|result| Attempt {
        earlier_attempts: ledger.earlier(result).into_iter().map(Attempt::from).collect(),
        ..result.into()
    }))
}

pub fn write_json(Report { run, end, ledger }: &Report, out: &mut dyn Write) -> io::Result<()> {
    let document = Document {
        format: 1,
        run: run.id,
        verdict: end.verdict,
        summary: end.summary,
        pack: &run.pack,
        version: &run.version,
        bundle: run.bundle,
        labels: &run.options.labels,
        devices: &run.devices,
        left_out: &run.left_out,
        rerun_of: run.rerun_of,
        started: run.created,
        finished: end.at,
        results: ledger,
        withdrawn: ledger.withdrawn().map(Attempt::from).collect(),
        artifacts: &ledger.artifacts,
        notices: &ledger.notices,
    };
    let mut out = io::BufWriter::with_capacity(64 << 10, out);
    serde_json::to_writer_pretty(&mut out, &document)?;
    out.write_all(b"\n")?;
    out.flush()
}
