//! Walks XML element by element, as the parser's events come.

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

pub(crate) const DEEPEST: usize = 200;

/// A mistake, at an offset into the text.
#[derive(Debug)]
pub(crate) struct Flaw {
    pub at: usize,
    pub message: String,
}

pub(crate) struct Tag {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub start: usize,
    pub line: usize,
    pub depth: usize,
    is_empty: bool,
}

impl Tag {
    pub fn flaw(&self, message: impl Into<String>) -> Flaw {
        Flaw { at: self.start, message: message.into() }
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        let index = self.attributes.iter().position(|(key, _)| key == name)?;
        Some(self.attributes.remove(index).1)
    }
}

pub(crate) struct Cursor<'a> {
    reader: Reader<&'a [u8]>,
    text: &'a str,
    /// An offset, and the line that it is on.
    counted: (usize, usize),
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { reader: Reader::from_str(text), text, counted: (0, 1) }
    }

    pub fn position(&self) -> usize {
        self.reader.buffer_position() as usize
    }

    fn next(&mut self, parent: Option<&Tag>) -> Result<Event<'a>, Flaw> {
        match (self.reader.read_event(), parent) {
            (Ok(Event::Eof), Some(parent)) => Err(parent.flaw(format!("<{}> is never closed", parent.name))),
            (Ok(event), _) => Ok(event),
            (Err(error), _) => {
                Err(Flaw { at: self.reader.error_position() as usize, message: format!("malformed XML: {error}") })
            }
        }
    }

    /// The next element inside `parent`, or at the top. Its own content must be read before the next call.
    pub fn child(&mut self, parent: Option<&Tag>) -> Result<Option<Tag>, Flaw> {
        if parent.is_some_and(|parent| parent.is_empty) {
            return Ok(None);
        }
        let depth = parent.map_or(0, |parent| parent.depth + 1);
        loop {
            let at = self.position();
            match self.next(parent)? {
                Event::Start(start) => return self.tag(&start, at, depth, false).map(Some),
                Event::Empty(start) => return self.tag(&start, at, depth, true).map(Some),
                Event::End(_) | Event::Eof => return Ok(None),
                Event::Text(text) if text.trim().is_empty() => {}
                Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => {
                    let at = self.text.len() - self.text[at..].trim_start().len();
                    return Err(Flaw { at, message: "stray text; a note goes in <!-- -->".into() });
                }
                _ => {}
            }
        }
    }

    fn tag(&mut self, element: &BytesStart<'_>, start: usize, depth: usize, is_empty: bool) -> Result<Tag, Flaw> {
        self.counted = (start, self.counted.1 + self.text[self.counted.0..start].matches('\n').count());
        let name = element.local_name().into_inner().to_owned();
        let mut tag = Tag { name, attributes: Vec::new(), start, line: self.counted.1, depth, is_empty };
        if depth > DEEPEST {
            return Err(tag.flaw(format!("elements nest deeper than the limit of {DEEPEST}")));
        }
        for attribute in element.attributes() {
            let read = attribute.map_err(quick_xml::Error::from).and_then(|attribute| {
                Ok((attribute.key.0.to_owned(), attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned()))
            });
            tag.attributes.push(read.map_err(|error| tag.flaw(format!("malformed XML in <{}>: {error}", tag.name)))?);
        }
        Ok(tag)
    }

    /// The content of an element that holds only text.
    pub fn text(&mut self, parent: &Tag) -> Result<String, Flaw> {
        let mut content = String::new();
        if parent.is_empty {
            return Ok(content);
        }
        loop {
            let at = self.position();
            match self.next(Some(parent))? {
                Event::End(_) => return Ok(content),
                Event::Text(text) => content += &text.xml10_content(),
                Event::CData(text) => content += &text.xml10_content(),
                Event::GeneralRef(_) => {
                    let malformed = |error| Flaw { at, message: format!("malformed XML: {error}") };
                    content += &unescape(&self.text[at..self.position()]).map_err(malformed)?;
                }
                Event::Start(_) | Event::Empty(_) => {
                    return Err(Flaw { at, message: format!("<{}> holds only text; write < as &lt;", parent.name) });
                }
                _ => {}
            }
        }
    }
}
