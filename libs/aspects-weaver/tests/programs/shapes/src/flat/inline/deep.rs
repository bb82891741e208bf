//! Reads a file by a relative path.

pub fn text() -> &'static str {
    include_str!("../../data/text.txt")
}
