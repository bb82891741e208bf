//! Overwrites secrets with asterisks. The length is kept, so that a binary artifact stays readable.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem::Finder;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use relaylab_protocol::{Properties, limits};

/// What ends a text that was cut short, between two characters or inside one.
const CUT_MARKS: [&str; 4] = ["...", "…", "\u{fffd}...", "\u{fffd}…"];

/// A job's set-up can leave a program running with its secrets, which then reports from outside any job.
static OF_ALL_JOBS: Mutex<Option<Mask>> = Mutex::new(None);

#[derive(Clone, Default)]
pub(crate) struct Mask(Arc<[Form]>);

/// One way of writing a secret.
#[derive(Clone)]
struct Form {
    whole: String,
    /// The shortest start that is masked.
    head: Finder<'static>,
}

impl Form {
    /// Where it stands whole, and where its start runs into a cut.
    fn places<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> {
        let next = |last: &usize| Some(last + 1 + self.head.find(&bytes[last + 1..])?);
        std::iter::successors(self.head.find(bytes), next).filter_map(|start| {
            let rest = &bytes[start..];
            let shared = rest.iter().zip(self.whole.as_bytes()).take_while(|(found, own)| found == own).count();
            let is_cut = |length: usize| CUT_MARKS.iter().any(|mark| rest[length..].starts_with(mark.as_bytes()));
            let mut lengths = (limits::SHORTEST_SECRET..=shared).rev();
            lengths.find(|&length| length == self.whole.len() || is_cut(length)).map(|length| start..start + length)
        })
    }

    /// How many of the last bytes could be its start, with or without the start of a cut's mark.
    fn undecided(&self, bytes: &[u8]) -> usize {
        let whole = self.whole.as_bytes();
        let marks = CUT_MARKS.iter().flat_map(|mark| (1..mark.len()).map(|length| &mark.as_bytes()[..length]));
        let ends = marks.filter_map(|mark| bytes.strip_suffix(mark)).chain([bytes]);
        let held = |before: &[u8]| {
            let length = (1..whole.len()).rev().find(|&length| before.ends_with(&whole[..length]))?;
            Some(length + bytes.len() - before.len())
        };
        ends.filter_map(held).max().unwrap_or(0)
    }
}

/// Masks a stream in which a secret may be split between chunks.
pub(crate) struct MaskedStream {
    mask: Mask,
    /// The undecided end of the stream, as it came and as it will go out.
    held: Vec<u8>,
    held_masked: Vec<u8>,
}

/// As a query, a path (by three rules), `encodeURI`, `encodeURIComponent` (alone and then in a query) and a form have it.
fn url_forms(text: &str) -> impl Iterator<Item = String> {
    const ALWAYS: AsciiSet = CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>');
    const PATH: AsciiSet = ALWAYS.add(b'`').add(b'{').add(b'}');
    const FORM: AsciiSet = NON_ALPHANUMERIC.remove(b'*').remove(b'-').remove(b'.').remove(b'_');
    const COMPONENT: AsciiSet = FORM.remove(b'!').remove(b'~').remove(b'(').remove(b')');
    static ESCAPES: [AsciiSet; 8] = [
        ALWAYS.add(b'\''),
        PATH,
        PATH.add(b'^'),
        PATH.add(b'^').add(b'|'),
        PATH.add(b'^').add(b'|').add(b'\\').add(b'[').add(b']').add(b'%'),
        COMPONENT.remove(b'\''),
        COMPONENT,
        FORM,
    ];
    let with_pluses = utf8_percent_encode(text, &FORM).to_string().replace("%20", "+");
    ESCAPES.iter().map(|escaped| utf8_percent_encode(text, escaped).to_string()).chain([with_pluses])
}

impl Mask {
    /// Also covers each line of a secret, and the forms that it takes inside JSON, XML, a URL, a regular expression
    /// and Rust's `Debug`.
    pub fn new(secrets: &Properties) -> Self {
        let mut forms = BTreeSet::new();
        for text in secrets.values().flat_map(|secret| secret.lines().chain([secret.as_str()])).map(str::trim) {
            let json = serde_json::Value::from(text).to_string();
            let xml = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            forms.extend([text.into(), json[1..json.len() - 1].into(), xml.replace('"', "&quot;"), xml]);
            let debug = format!("{text:?}");
            forms.extend([text.replace('/', r"\/"), debug[1..debug.len() - 1].into()]);
            // What follows a `#` is never sent.
            forms.extend([text].into_iter().chain(text.split('#').next()).flat_map(url_forms));
        }
        forms.retain(|form: &String| form.len() >= limits::SHORTEST_SECRET);
        let mask = Self::of_forms(forms.clone());
        let mut all = OF_ALL_JOBS.lock();
        forms.extend(all.iter().flat_map(|all| all.0.iter()).map(|form| form.whole.clone()));
        *all = Some(Self::of_forms(forms));
        mask
    }

    /// Covers the secrets of every job since the agent started.
    pub fn of_all_jobs() -> Self {
        OF_ALL_JOBS.lock().clone().unwrap_or_default()
    }

    fn of_forms(forms: BTreeSet<String>) -> Self {
        let head = |whole: &str| Finder::new(&whole.as_bytes()[..limits::SHORTEST_SECRET]).into_owned();
        Self(forms.into_iter().map(|whole| Form { head: head(&whole), whole }).collect())
    }

    fn places<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().flat_map(|form| form.places(bytes))
    }

    pub fn bytes(&self, bytes: &mut [u8]) {
        self.places(bytes).collect::<Vec<_>>().into_iter().for_each(|place| bytes[place].fill(b'*'));
    }

    pub fn text(&self, text: &mut String) {
        if !self.0.is_empty() {
            let mut bytes = std::mem::take(text).into_bytes();
            self.bytes(&mut bytes);
            *text = String::from_utf8_lossy(&bytes).into();
        }
    }

    pub fn stream(&self) -> MaskedStream {
        MaskedStream { mask: self.clone(), held: Vec::new(), held_masked: Vec::new() }
    }
}

impl MaskedStream {
    /// Answers with all that cannot be the start of a secret.
    pub fn push<'a>(&mut self, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        if self.mask.0.is_empty() {
            return chunk.into();
        }
        self.held.extend_from_slice(chunk);
        self.held_masked.extend_from_slice(chunk);
        self.mask.places(&self.held).for_each(|place| self.held_masked[place].fill(b'*'));
        let decided = self.held.len() - self.mask.0.iter().map(|form| form.undecided(&self.held)).max().unwrap_or(0);
        self.held.drain(..decided);
        self.held_masked.drain(..decided).collect::<Vec<_>>().into()
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.held.clear();
        std::mem::take(&mut self.held_masked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_however_the_stream_is_split() {
        let secrets = [("a", "hunter2"), ("b", "hunter2-long"), ("c", "say \"<hi>\""), ("d", "abab-ab")];
        let mask = Mask::new(&secrets.map(|(name, value)| (name.into(), value.into())).into());
        let text = r#"hunt hunter2-long, say \"<hi>\", say &quot;&lt;hi&gt;&quot;, abab-ab hunter2"#;
        let text = format!("{text} hunter2-l... hunte… ababab-\u{fffd}... hunte.. hunting...").into_bytes();
        for size in 1..=text.len() {
            let mut stream = mask.stream();
            let mut masked: Vec<u8> = text.chunks(size).flat_map(|chunk| stream.push(chunk).into_owned()).collect();
            masked.extend(stream.finish());
            let expected = "hunt ************, ************, **************************, ******* *******";
            let expected = format!("{expected} *********... *****… ab*****\u{fffd}... hunte.. hunting...");
            assert_eq!(String::from_utf8(masked).unwrap(), expected, "in chunks of {size}");
        }
    }
}
