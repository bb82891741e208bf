//! Cuts a byte stream into clean lines of bounded length, for the formats that are read line by line.

use std::borrow::Cow;

use relaylab_protocol::{CappedLog, Outcome};

use crate::{Ending, Reader};

/// Of a longer line, the head and the tail are read.
const LINE_BYTES: usize = 256 << 10;

pub(crate) struct Line<'a> {
    /// Without colour codes and the line's end.
    pub bytes: &'a [u8],
    /// Also without a kernel time stamp and trailing blanks.
    pub text: &'a str,
    pub is_stamped: bool,
}

impl Line<'_> {
    pub fn append_to(&self, log: &mut CappedLog) {
        log.push(self.bytes);
        log.push(b"\n");
    }
}

pub(crate) trait LineFormat: Send {
    fn line(&mut self, line: &Line<'_>, cases: &mut Vec<Outcome>);
    /// Where output goes that belongs to the present case.
    fn log(&mut self) -> &mut CappedLog;
    fn running(&self) -> Option<&str>;
    /// The case that a line announces before that line has ended.
    fn announced(&self, _unfinished: &str) -> Option<String> {
        None
    }
    fn is_over(&self) -> bool {
        false
    }
    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending;
}

pub(crate) struct Lines<F> {
    format: F,
    unfinished: CappedLog,
    unfinished_bytes: usize,
    /// The head of the unfinished line, which is where a name would be.
    preview: Vec<u8>,
    announced: Option<String>,
}

const PREVIEW_BYTES: usize = 2048;

impl<F: LineFormat + 'static> Lines<F> {
    pub fn boxed(format: F) -> Box<dyn Reader> {
        let unfinished = CappedLog::new(LINE_BYTES);
        Box::new(Self { format, unfinished, unfinished_bytes: 0, preview: Vec::new(), announced: None })
    }

    fn end_line(&mut self, rest: &[u8], cases: &mut Vec<Outcome>) {
        if self.unfinished_bytes == 0 && rest.len() <= LINE_BYTES {
            return clean(rest, |line| self.format.line(line, cases));
        }
        self.unfinished.push(rest);
        (self.unfinished_bytes, self.announced) = (0, None);
        self.preview.clear();
        clean(&self.unfinished.take().0, |line| self.format.line(line, cases));
    }
}

impl<F: LineFormat + 'static> Reader for Lines<F> {
    fn feed(&mut self, bytes: &[u8], cases: &mut Vec<Outcome>) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.end_line(&bytes[start..end], cases);
            start = end + 1;
        }
        let rest = &bytes[start..];
        self.unfinished.push(rest);
        self.unfinished_bytes = self.unfinished_bytes.saturating_add(rest.len());
        if let shown @ 1.. = rest.len().min(PREVIEW_BYTES - self.preview.len()) {
            self.preview.extend_from_slice(&rest[..shown]);
            self.announced = clean(&self.preview, |line| self.format.announced(line.text));
        }
    }

    fn aside(&mut self, bytes: &[u8]) {
        self.format.log().push(bytes);
    }

    fn running(&self) -> Option<&str> {
        self.announced.as_deref().or(self.format.running())
    }

    fn is_over(&self) -> bool {
        self.announced.is_none() && self.format.is_over()
    }

    fn finish(&mut self, cases: &mut Vec<Outcome>) -> Ending {
        if self.unfinished_bytes > 0 {
            self.end_line(&[], cases);
        }
        self.format.finish(cases)
    }
}

fn clean<T>(bytes: &[u8], read: impl FnOnce(&Line<'_>) -> T) -> T {
    let plain = without_colours(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    // Serial consoles put carriage returns and NULs on either side of a line.
    let mut bytes = &*plain;
    while let [b'\r' | 0, rest @ ..] | [rest @ .., b'\r' | 0] = bytes {
        bytes = rest;
    }
    let text = std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    let unstamped = after_time_stamp(&text);
    read(&Line { bytes, text: unstamped.unwrap_or(&text).trim_ascii_end(), is_stamped: unstamped.is_some() })
}

pub(crate) fn without_colours(bytes: &[u8]) -> Cow<'_, [u8]> {
    match memchr::memchr(0x1b, bytes) {
        Some(_) => anstream::adapter::strip_bytes(bytes).into_vec().into(),
        None => bytes.into(),
    }
}

/// Knows printk's `<6>[    1.250000][   T42] `, where level and caller are optional, and the dates of `dmesg -T`.
fn after_time_stamp(text: &str) -> Option<&str> {
    let text = match text.as_bytes() {
        [b'<', b'0'..=b'7', b'>', ..] => &text[3..],
        _ => text,
    };
    let (stamp, rest) = text.strip_prefix('[')?.split_once(']')?;
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_uptime = stamp.trim_start().split_once('.').is_some_and(|(whole, part)| is_digits(whole) && is_digits(part));
    let is_date = stamp.len() == 24 && stamp.as_bytes()[13] == b':' && stamp.as_bytes()[16] == b':';
    if !is_uptime && !is_date {
        return None;
    }
    let caller = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let caller = caller.filter(|(id, _)| id.trim_start().strip_prefix(['T', 'C']).is_some_and(is_digits));
    let rest = caller.map_or(rest, |(_, rest)| rest);
    Some(rest.strip_prefix(' ').unwrap_or(rest))
}
