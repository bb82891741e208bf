//! Frames XML that arrives in pieces. quick-xml's own reader pulls its input and holds each text whole.

use std::borrow::Cow;

use quick_xml::escape::unescape;
use quick_xml::events::BytesStart;
use quick_xml::parser::{ElementParser, Parser};

use crate::case::Log;
use crate::lines::without_colours;

/// Of a longer tag, the attributes at its start are read.
const TAG_BYTES: usize = 256 << 10;

pub(super) trait Handler {
    fn is_inside_root(&self) -> bool;
    fn start(&mut self, tag: &Tag<'_>);
    fn end(&mut self, name: &str);
    fn text(&mut self, text: &[u8]);
}

pub(super) struct Tag<'a>(BytesStart<'a>);

impl Tag<'_> {
    pub fn name(&self) -> &str {
        self.0.name().into_inner()
    }

    pub fn attribute(&self, key: &str) -> Option<String> {
        let mut attributes = self.0.attributes();
        let found = attributes.with_checks(false).map_while(Result::ok).find(|found| found.key.into_inner() == key)?;
        Some(unescaped(&found.value))
    }
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    /// After `<`, until it is clear what that starts.
    Opening,
    Tag(ElementParser),
    /// A comment, CDATA or a processing instruction, which ends with these bytes and `>`.
    Section(&'static [u8]),
}

const CDATA_END: &[u8] = b"]]";
const SECTIONS: [(&[u8], &[u8]); 3] = [(b"!--", b"--"), (b"![CDATA[", CDATA_END), (b"?", b"?")];

#[derive(Default)]
pub(super) struct Framer {
    state: State,
    tag: Vec<u8>,
    text: Log,
    /// The last bytes of the present tag or section.
    recent: [u8; 2],
}

impl Framer {
    pub fn is_inside_markup(&self) -> bool {
        !matches!(self.state, State::Text)
    }

    pub fn feed(&mut self, mut bytes: &[u8], handler: &mut impl Handler) {
        while !bytes.is_empty() {
            let used = match self.state {
                State::Text => self.read_text(bytes, handler),
                State::Opening => self.read_opening(bytes[0], handler),
                State::Tag(parser) => self.read_tag(parser, bytes, handler),
                State::Section(end) => self.read_section(end, bytes, handler),
            };
            bytes = &bytes[used..];
        }
    }

    fn remember(&mut self, bytes: &[u8]) {
        bytes[bytes.len().saturating_sub(2)..].iter().for_each(|&byte| self.recent = [self.recent[1], byte]);
    }

    fn read_text(&mut self, bytes: &[u8], handler: &mut impl Handler) -> usize {
        let end = memchr::memchr(b'<', bytes);
        self.text.push(&bytes[..end.unwrap_or(bytes.len())]);
        let Some(end) = end else { return bytes.len() };
        let text = self.text.take();
        if !text.0.trim_ascii().is_empty() {
            handler.text(unescaped(&text.text()).as_bytes());
        }
        self.tag.clear();
        (self.state, self.recent) = (State::Opening, [0; 2]);
        end + 1
    }

    fn read_opening(&mut self, byte: u8, handler: &impl Handler) -> usize {
        const ROOT: &[u8] = b"test";
        self.tag.push(byte);
        if let Some((start, end)) = SECTIONS.iter().find(|(start, _)| start.starts_with(&self.tag)) {
            self.state = if start.len() == self.tag.len() { State::Section(end) } else { State::Opening };
            return 1;
        }
        // Around the report, a program's other output may hold any `<`.
        let is_tag = handler.is_inside_root() || self.tag == ROOT;
        if !is_tag && ROOT.starts_with(&self.tag) {
            return 1;
        }
        self.tag.pop();
        self.state = if is_tag { State::Tag(ElementParser::default()) } else { State::Text };
        0
    }

    fn read_tag(&mut self, mut parser: ElementParser, bytes: &[u8], handler: &mut impl Handler) -> usize {
        let end = parser.feed(bytes);
        let part = &bytes[..end.unwrap_or(bytes.len())];
        self.remember(part);
        self.tag.extend_from_slice(&part[..part.len().min(TAG_BYTES - self.tag.len())]);
        self.state = if end.is_some() { State::Text } else { State::Tag(parser) };
        let Some(end) = end else { return bytes.len() };
        if self.tag.len() == TAG_BYTES {
            self.tag.push(b'"');
        }
        let content = String::from_utf8_lossy(&self.tag);
        if let Some(name) = content.strip_prefix('/') {
            handler.end(name.trim_end());
        } else {
            let content = content.trim_end_matches('/');
            let name_length = content.find([' ', '\t', '\r', '\n']).unwrap_or(content.len());
            let tag = Tag(BytesStart::from_content(content, name_length));
            handler.start(&tag);
            if self.recent[1] == b'/' {
                handler.end(tag.name());
            }
        }
        end + 1
    }

    fn read_section(&mut self, ending: &[u8], bytes: &[u8], handler: &mut impl Handler) -> usize {
        let close = memchr::memchr(b'>', bytes);
        let part = &bytes[..close.unwrap_or(bytes.len())];
        self.remember(part);
        self.text.push(part);
        let Some(close) = close else { return bytes.len() };
        if self.recent.ends_with(ending) {
            let text = self.text.take().0;
            if let Some(text) = text.strip_suffix(CDATA_END).filter(|_| ending == CDATA_END) {
                handler.text(&without_colours(text));
            }
            self.state = State::Text;
        } else {
            self.remember(b">");
            self.text.push(b">");
        }
        close + 1
    }
}

/// A reference that XML does not define stays as it is written: no entity is ever expanded.
fn unescaped(raw: &str) -> String {
    let pieces = raw.split_inclusive(';').map(|piece| unescape(piece).unwrap_or(Cow::Borrowed(piece)));
    let text: String = pieces.collect();
    match without_colours(text.as_bytes()) {
        Cow::Borrowed(_) => text,
        Cow::Owned(plain) => String::from_utf8_lossy(&plain).into(),
    }
}
