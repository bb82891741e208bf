//! Picks the report lines out of a stream that may hold anything else too.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use relaylab_protocol::ASPECT_MARK;

/// Far more than a program writes in one.
const LONGEST_LINE: usize = 4096;

static MARK: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(ASPECT_MARK));

#[derive(Default)]
pub(super) struct Lines {
    /// A report line without its end, or else the last bytes, in which a mark may begin.
    held: Vec<u8>,
}

impl Lines {
    /// Gives `found` what follows the mark, for each line that has now ended.
    pub fn feed(&mut self, bytes: &[u8], mut found: impl FnMut(&str)) {
        self.held.extend_from_slice(bytes);
        let mut rest = &self.held[..];
        let kept = loop {
            let Some(mark) = MARK.find(rest) else { break rest.len().min(ASPECT_MARK.len() - 1) };
            let line = &rest[mark + ASPECT_MARK.len()..];
            if line.first().is_some_and(|next| !b" \t:".contains(next)) {
                rest = line;
                continue;
            }
            let end = memchr::memchr(b'\n', &line[..line.len().min(LONGEST_LINE)]);
            let Some(end) = end.or((line.len() >= LONGEST_LINE).then_some(LONGEST_LINE)) else {
                break rest.len() - mark;
            };
            found(&String::from_utf8_lossy(&line[..end]));
            rest = &line[end..];
        };
        self.held.drain(..self.held.len() - kept);
    }
}

#[test]
fn lines_are_found_however_the_stream_is_cut() {
    let stream =
        b"boot \xff\n[1.5] @aspect fired a/b\r\n@asp\n@aspects\n@aspect\tviolated a/b x=\"@aspect \"\n@aspect cut";
    for size in 1..stream.len() {
        let (mut lines, mut found) = (Lines::default(), Vec::new());
        stream.chunks(size).for_each(|chunk| lines.feed(chunk, |line| found.push(line.to_owned())));
        assert_eq!(found, [" fired a/b\r", "\tviolated a/b x=\"@aspect \""]);
    }
}
