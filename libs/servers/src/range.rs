//! What an HTTP `Range` header asks of a resource.

use std::ops::Range;

#[derive(Debug, PartialEq, Eq)]
pub enum ByteRange {
    /// HTTP lets a server ignore a header that it cannot parse, or that has several parts.
    Whole,
    Part {
        range: Range<u64>,
        content_range: String,
    },
    Unsatisfiable {
        content_range: String,
    },
}

impl ByteRange {
    pub fn of(header: Option<&str>, size: u64) -> Self {
        let asked = header.and_then(|header| http_range_header::parse_range_header(header).ok());
        let Some(asked) = asked.filter(|asked| asked.len() == 1) else { return Self::Whole };
        let part = asked.validate(size).ok().and_then(|mut ranges| ranges.pop()).filter(|part| *part.start() < size);
        match part.map(|part| part.into_inner()) {
            Some((first, last)) => {
                Self::Part { range: first..last + 1, content_range: format!("bytes {first}-{last}/{size}") }
            }
            None => Self::Unsatisfiable { content_range: format!("bytes */{size}") },
        }
    }
}
