//! Logs are bytes: how they travel in JSON, and how they are capped.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::{Error, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// In JSON, a string when the bytes are UTF-8 and `{"base64": "..."}` when they are not.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

impl From<&str> for Bytes {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b\"{}\"", self.0.escape_ascii())
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match std::str::from_utf8(&self.0) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => {
                let mut map = serializer.serialize_map(Some(1))?;
                map.serialize_entry("base64", &STANDARD.encode(&self.0))?;
                map.end()
            }
        }
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrBase64;

        impl<'de> Visitor<'de> for TextOrBase64 {
            type Value = Bytes;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(r#"a string or {"base64": "..."}"#)
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Bytes, E> {
                Ok(text.into())
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Bytes, A::Error> {
                match map.next_entry::<String, String>()? {
                    Some((key, text)) if key == "base64" => STANDARD.decode(text).map(Bytes).map_err(Error::custom),
                    _ => Err(Error::missing_field("base64")),
                }
            }
        }

        deserializer.deserialize_any(TextOrBase64)
    }
}

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for Bytes {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        use utoipa::openapi::{ObjectBuilder, OneOfBuilder};
        let encoded = ObjectBuilder::new().property("base64", String::schema()).required("base64");
        OneOfBuilder::new().item(String::schema()).item(encoded).into()
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Bytes {}

/// Keeps the head and the tail of a stream, and says how much fell between them.
#[derive(Debug)]
pub struct CappedLog {
    half: usize,
    head: Vec<u8>,
    head_len: usize,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl CappedLog {
    pub fn new(limit: usize) -> Self {
        Self { half: limit / 2, head: Vec::new(), head_len: 0, tail: VecDeque::new(), dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head_len));
        self.head.extend_from_slice(head);
        self.head_len += head.len();
        let kept = &rest[rest.len().saturating_sub(self.half)..];
        let evicted = (self.tail.len() + kept.len()).saturating_sub(self.half);
        self.dropped += (evicted + rest.len() - kept.len()) as u64;
        self.tail.drain(..evicted);
        self.tail.extend(kept);
    }

    /// Hands out the part of the head that has arrived since the last call, for live output.
    pub fn take_head(&mut self) -> Bytes {
        Bytes(std::mem::take(&mut self.head))
    }

    /// Hands out all that has not been taken, and starts afresh.
    pub fn take(&mut self) -> Bytes {
        let Self { mut head, tail, dropped, .. } = std::mem::replace(self, Self::new(self.half * 2));
        if dropped > 0 {
            head.extend_from_slice(format!("\n[... {dropped} bytes left out ...]\n").as_bytes());
        }
        head.extend(tail);
        Bytes(head)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_utf8_survives_json() {
        for bytes in [Bytes(vec![0xff, 0, b'a']), Bytes::from("ünï\0")] {
            let json = serde_json::to_string(&bytes).unwrap();
            assert_eq!(serde_json::from_str::<Bytes>(&json).unwrap(), bytes);
        }
    }

    #[test]
    fn head_and_tail_are_kept_however_the_stream_is_split() {
        for chunk in 1..=26 {
            let mut log = CappedLog::new(8);
            b"abcdefghijklmnopqrstuvwxyz".chunks(chunk).for_each(|bytes| log.push(bytes));
            assert_eq!(log.take().text(), "abcd\n[... 18 bytes left out ...]\nwxyz");
        }
    }

    #[test]
    fn a_taken_head_is_not_handed_out_again() {
        let mut log = CappedLog::new(8);
        log.push(b"abc");
        assert_eq!(log.take_head().text(), "abc");
        log.push(b"defg");
        assert_eq!(log.take().text(), "defg");
    }
}
