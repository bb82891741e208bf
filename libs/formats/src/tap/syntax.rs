//! What one line of TAP says, once its indentation is gone.

use relaylab_protocol::Status;

use crate::case::{duration, leading_number};

pub(super) enum Statement<'a> {
    Version {
        is_ktap: bool,
    },
    Plan {
        count: u64,
        comment: &'a str,
    },
    /// `ok` or `not ok`, and the rest of the line.
    Point(bool, &'a str),
    Subtest(&'a str),
    BailOut(&'a str),
    ClosingBrace,
    Other,
}

impl<'a> Statement<'a> {
    pub fn parse(text: &'a str) -> Self {
        let after =
            |word| text.strip_prefix(word).filter(|rest: &&str| rest.is_empty() || rest.starts_with([' ', '\t']));
        if let Some(rest) = after("ok") {
            Self::Point(true, rest)
        } else if let Some(rest) = after("not ok") {
            Self::Point(false, rest)
        } else if let Some((count, rest)) = text.strip_prefix("1..").and_then(leading_number) {
            match rest.trim_start() {
                "" => Self::Plan { count, comment: "" },
                rest => rest.strip_prefix('#').map_or(Self::Other, |comment| Self::Plan { count, comment }),
            }
        } else if let Some(version) = text.strip_prefix("TAP version ").or(text.strip_prefix("KTAP version ")) {
            leading_number(version).map_or(Self::Other, |_| Self::Version { is_ktap: text.starts_with('K') })
        } else if let Some(name) = text.strip_prefix("# Subtest:").or((text == "# Subtest").then_some("")) {
            Self::Subtest(name.trim())
        } else if text.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("Bail out!")) {
            Self::BailOut(text[9..].trim())
        } else if text == "}" {
            Self::ClosingBrace
        } else {
            Self::Other
        }
    }
}

/// A test point: one `ok` or `not ok` line.
pub(super) struct Point<'a> {
    pub number: Option<u64>,
    /// With its escapes.
    pub description: &'a str,
    pub status: Status,
    pub reason: &'a str,
    pub duration_ms: Option<f64>,
}

impl<'a> Point<'a> {
    /// In the kernel's dialect any text after `#` is a remark; in TAP it is part of the name unless it is a directive.
    pub fn parse(is_ok: bool, text: &'a str, is_kernel: bool) -> Self {
        let text = text.trim_ascii_start();
        let numbered = leading_number(text).filter(|(_, rest)| rest.is_empty() || rest.starts_with([' ', '\t', '#']));
        let (number, text) = numbered.map_or((None, text), |(number, rest)| (Some(number), rest.trim_ascii_start()));
        let text = text.strip_prefix('-').filter(|rest| rest.is_empty() || rest.starts_with(' ')).unwrap_or(text);
        let status = if is_ok { Status::Passed } else { Status::Failed };
        let mut point = Self { number, description: text.trim_ascii(), status, reason: "", duration_ms: None };
        let is_blank = |at: usize| text.as_bytes().get(at).is_none_or(u8::is_ascii_whitespace);
        let hashes = || memchr::memchr_iter(b'#', text.as_bytes()).filter(|&at| at == 0 || is_blank(at - 1));
        // Few tools escape a selector such as `#skip-intro` in a name, so a sign that stands alone comes first.
        let Some(hash) = hashes().find(|at| is_blank(at + 1)).or_else(|| hashes().next()) else { return point };
        let comment = text[hash + 1..].trim_ascii();
        let (word, rest) = split_word(comment);
        let (stands_alone, is_whole) =
            (is_blank(hash + 1), comment[word.len()..].bytes().next().is_none_or(|next| b": \t".contains(&next)));
        // A failure is excused only by the exact word: "not ok 3 - counts # skips" is a failure.
        let is = |directive: &str| stands_alone && is_whole && word.eq_ignore_ascii_case(directive);
        match word {
            _ if is("skip") || (is_ok && is_skip(word) && (stands_alone || is_whole)) => {
                (point.status, point.reason) = (Status::Skipped, rest)
            }
            _ if is("todo") && is_ok => point.reason = comment,
            _ if is("todo") || (word == "XFAIL" && is(word)) => {
                (point.status, point.reason) = (Status::Skipped, comment)
            }
            "TIMEOUT" | "ERROR" if is_kernel => (point.status, point.reason) = (Status::Failed, comment),
            "time" if comment.starts_with("time=") => point.duration_ms = time(&comment[5..]),
            "timeout" if !is_ok => point.reason = comment,
            _ if is_kernel => point.reason = comment,
            _ => return point,
        }
        point.description = text[..hash].trim_ascii();
        point
    }
}

/// Why a plan of `1..0` skips everything.
pub(super) fn skip_reason(comment: &str) -> &str {
    let comment = comment.trim();
    let (word, rest) = split_word(comment);
    Some(if is_skip(word) { rest } else { comment })
        .filter(|reason| !reason.is_empty())
        .unwrap_or("no tests are planned")
}

pub(super) fn push_unescaped(name: &mut String, description: &str) {
    let mut rest = description;
    while let Some((before, after)) = rest.split_once('\\') {
        let is_escape = after.starts_with(['\\', '#']);
        name.push_str(before);
        name.push_str(if is_escape { &after[..1] } else { "\\" });
        rest = &after[usize::from(is_escape)..];
    }
    name.push_str(rest);
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) =
        text.split_at(text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count());
    (word, rest.trim_start_matches([':', ' ', '\t']))
}

fn is_skip(word: &str) -> bool {
    word.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("skip"))
}

fn time(text: &str) -> Option<f64> {
    text.strip_suffix("ms").map_or_else(|| duration(text.strip_suffix('s')?, 1000.0), |ms| duration(ms, 1.0))
}
