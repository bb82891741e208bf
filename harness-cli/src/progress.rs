//! A run as it happens: lines for results, and on a terminal a bar beneath them.

use std::collections::HashMap;
use std::fmt::Write;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use relaylab_protocol::{Entry, Run, Spread, Waiting};
use relaylab_report::{Ledger, printable};

use crate::summary;
use crate::terminal::{self, FAINT, STRONG, WARNING, counted, one_line};

/// Beyond these, a line for each would bury the rest; counts stand in for them.
const MOST_PASSES_SHOWN: u64 = 200;
const MOST_TROUBLES_SHOWN: u64 = 500;
const COUNTS_EVERY: Duration = Duration::from_secs(10);
/// A run that ends sooner is over before a bar could be read.
const BAR_DELAY: Duration = Duration::from_millis(100);
const LONGEST_LINE: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only the closing summary.
    Quiet,
    Results,
    /// Every result, and the units' output line by line.
    Verbose,
    /// The program's output exactly as it wrote it, as if it ran here.
    Passthrough,
}

pub struct Progress {
    detail: Detail,
    units: u64,
    names_devices: bool,
    has_one_speaker: bool,
    bar: Option<ProgressBar>,
    began: Instant,
    counts_shown: Instant,
    text: String,
    /// How many results have come that were, and were not, trouble.
    seen: [u64; 2],
    waiting: Vec<Waiting>,
    unfinished_lines: HashMap<String, Vec<u8>>,
}

impl Progress {
    pub fn new(run: &Run, detail: Detail) -> Self {
        let place = match (&run.devices[..], run.options.spread) {
            ([only], _) => only.clone(),
            (devices, Spread::Every) if devices.len() <= 4 => devices.join(", "),
            (devices, Spread::Every) => counted(devices.len(), "device"),
            (devices, Spread::Any) => format!("one of {} devices", devices.len()),
            (devices, Spread::Shard) => format!("{} devices, sharded", devices.len()),
        };
        if detail != Detail::Quiet {
            terminal::say(&format!(
                "{STRONG}Run {}{STRONG:#}: {} {} on {place}",
                run.id,
                run.pack,
                one_line(&run.version)
            ));
        }
        if !run.left_out.is_empty() {
            terminal::say(&format!("{WARNING}Left out, as not online:{WARNING:#} {}", run.left_out.join(", ")));
        }
        let now = Instant::now();
        Self {
            detail,
            units: run.units,
            names_devices: run.devices.len() > 1,
            has_one_speaker: run.devices.len() == 1 || run.options.spread == Spread::Any,
            bar: None,
            began: now,
            counts_shown: now,
            text: String::new(),
            seen: [0; 2],
            waiting: Vec::new(),
            unfinished_lines: HashMap::new(),
        }
    }

    /// A prompt that offers only to skip, and has no address to open, needs nobody.
    pub fn hides(&self, entry: &Entry) -> bool {
        let needs_nobody = matches!(entry, Entry::Prompt(prompt) if prompt.only_skip && prompt.link.is_none());
        needs_nobody && self.detail == Detail::Quiet
    }

    pub fn wants_output(&self) -> bool {
        matches!(self.detail, Detail::Verbose | Detail::Passthrough)
    }

    pub fn entry(&mut self, entry: &Entry) {
        match (entry, self.detail) {
            (Entry::Output { data, .. }, Detail::Passthrough) if self.has_one_speaker => terminal::print_raw(&data.0),
            (Entry::Output { device, data, .. }, _) => self.output(device, &data.0),
            (Entry::Result(result), Detail::Passthrough) if !result.measurements.is_empty() => {
                summary::result_line(&mut self.text, result, self.names_devices);
            }
            (Entry::Result(result), Detail::Results | Detail::Verbose) => {
                let is_notable = result.status.is_trouble() || result.flaky;
                let seen = &mut self.seen[usize::from(is_notable)];
                *seen += 1;
                let limit = if is_notable { MOST_TROUBLES_SHOWN } else { MOST_PASSES_SHOWN };
                if self.detail == Detail::Verbose || *seen <= limit {
                    summary::result_line(&mut self.text, result, self.names_devices);
                } else if *seen == limit + 1 {
                    let kind = if is_notable { "failures" } else { "passes" };
                    _ = writeln!(
                        self.text,
                        "{FAINT}Further {kind} are only counted; --verbose lists them all.{FAINT:#}"
                    );
                }
            }
            (Entry::Notice { device, text }, _) => {
                let about = device
                    .as_ref()
                    .filter(|device| !text.contains(*device))
                    .map_or(String::new(), |name| format!("{name}: "));
                _ = writeln!(self.text, "{WARNING}{about}{}{WARNING:#}", one_line(text));
            }
            _ => {}
        }
    }

    /// Devices' output is mixed only by whole lines.
    fn output(&mut self, device: &str, bytes: &[u8]) {
        let pending = self.unfinished_lines.entry(device.into()).or_default();
        pending.extend_from_slice(bytes);
        let whole = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let whole = if pending.len() - whole > LONGEST_LINE { pending.len() } else { whole };
        let lines: Vec<_> = pending.drain(..whole).collect();
        for line in printable(&String::from_utf8_lossy(&lines)).lines() {
            _ = writeln!(self.text, "{FAINT}{device} |{FAINT:#} {line}");
        }
    }

    pub fn waiting(&mut self, waiting: Vec<Waiting>) {
        for Waiting { device, reason } in waiting.iter().filter(|wait| !self.waiting.contains(wait)).take(20) {
            _ = writeln!(self.text, "{WARNING}Waiting for {device}:{WARNING:#} {}", one_line(reason));
        }
        self.waiting = waiting;
    }

    /// While a tester is asked, the bar would write over what they type.
    pub fn flush(&mut self, ledger: &Ledger, is_asking: bool) {
        self.bar.take_if(|_| is_asking).iter().for_each(ProgressBar::finish_and_clear);
        let wants_bar =
            matches!(self.detail, Detail::Results | Detail::Verbose) && self.began.elapsed() > BAR_DELAY && !is_asking;
        if wants_bar && self.bar.is_none() && std::io::stderr().is_terminal() {
            let style = ProgressStyle::with_template(
                "{spinner} {elapsed} {bar:24.cyan/black.bright} {pos}/{len} units  {wide_msg}",
            );
            let bar = ProgressBar::new(self.units)
                .with_elapsed(self.began.elapsed())
                .with_style(style.expect("the template is valid").progress_chars("━━━"));
            bar.enable_steady_tick(Duration::from_millis(120));
            self.bar = Some(bar);
        }
        if !self.text.is_empty() {
            self.counts_shown = Instant::now();
        } else if wants_bar && self.bar.is_none() && self.counts_shown.elapsed() > COUNTS_EVERY {
            self.counts_shown = Instant::now();
            _ = writeln!(self.text, "{} of {} units done: {}", ledger.units_done, self.units, ledger.summary);
        }
        let text = std::mem::take(&mut self.text);
        match &self.bar {
            Some(bar) => {
                bar.set_position(ledger.units_done);
                bar.set_message(ledger.summary.to_string());
                bar.suspend(|| terminal::print(&text));
            }
            None => terminal::print(&text),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        let unfinished = self.unfinished_lines.iter().filter(|(_, line)| !line.is_empty());
        for device in unfinished.map(|(device, _)| device.clone()).collect::<Vec<_>>() {
            self.output(&device, b"\n");
        }
        terminal::print(&self.text);
    }
}
