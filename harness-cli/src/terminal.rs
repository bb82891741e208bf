//! Writing for people: colour where it is wanted, and tables.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use relaylab_protocol::{Status, Verdict};
use relaylab_report::printable;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const FAINT: Style = Style::new().dimmed();
pub const STRONG: Style = Style::new().bold();

/// Set when standard output carries a report or a program's own output.
static STDOUT_IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Answers whether something else had it already.
pub fn leave_stdout_to_others() -> bool {
    STDOUT_IS_TAKEN.swap(true, Ordering::Relaxed)
}

/// A reader that has gone, such as `head`, must not change the exit code, so errors are ignored.
pub fn print(text: &str) {
    match STDOUT_IS_TAKEN.load(Ordering::Relaxed) {
        true => _ = anstream::stderr().write_all(text.as_bytes()),
        false => _ = anstream::stdout().write_all(text.as_bytes()),
    }
}

pub fn say(line: &str) {
    print(&format!("{line}\n"));
}

/// A line that is about the command, and not its result.
pub fn note(line: &str) {
    _ = writeln!(anstream::stderr(), "{line}");
}

pub fn print_raw(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    _ = stdout.write_all(bytes).and_then(|()| stdout.flush());
}

pub fn print_json(value: &impl serde::Serialize) {
    print_raw((serde_json::to_string_pretty(value).expect("the API's types have only string keys") + "\n").as_bytes());
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Passed => GOOD,
        Status::Failed => BAD,
        Status::Error | Status::NotRun => WARNING.bold(),
        Status::Skipped => FAINT,
    }
}

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Passed => GOOD.bold(),
        Verdict::Failed => BAD,
        Verdict::Error | Verdict::Empty => WARNING.bold(),
    }
}

/// Text from a test or a device, on one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

pub struct Cell(Style, String);

impl Cell {
    pub fn styled(style: Style, text: impl ToString) -> Self {
        Self(style, one_line(&text.to_string()))
    }

    pub fn plain(text: impl ToString) -> Self {
        Self::styled(Style::new(), text)
    }
}

pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [Cell; N]>) {
    let rows: Vec<_> = std::iter::once(heading.map(|title| Cell::styled(FAINT, title))).chain(rows).collect();
    let width_of = |column: usize| rows.iter().map(|row| row[column].1.chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| if column + 1 == N { 0 } else { width_of(column) + 2 });
    let mut text = String::new();
    for row in &rows {
        let cells = row.iter().zip(widths).map(|(Cell(style, cell), width)| format!("{style}{cell:width$}{style:#}"));
        text += cells.collect::<String>().trim_end();
        text += "\n";
    }
    print(&text);
}

/// Light blocks on the terminal's own dark ground, or the reverse: cameras read both. Empty if the text is too long.
pub fn qr_code(text: &str) -> String {
    use qrcode::render::unicode::Dense1x2;
    let code = qrcode::QrCode::with_error_correction_level(text, qrcode::EcLevel::L);
    code.map(|code| code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build()).unwrap_or_default()
}
