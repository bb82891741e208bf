//! The readers, through the crate's public interface.

mod consoles;
mod endings;
mod junit;
mod libtest;
mod limits;
mod properties;
mod tap;

use relaylab_formats::Ending;
use relaylab_protocol::{Format, Outcome};

#[derive(Debug, PartialEq)]
struct Reading {
    cases: Vec<Outcome>,
    /// How many of the cases came before the end of the stream.
    live: usize,
    running: Option<String>,
    ending: Ending,
}

fn read(format: Format, stream: impl AsRef<[u8]>) -> Reading {
    read_pieces(format, [stream.as_ref()])
}

fn read_pieces<'a>(format: Format, pieces: impl IntoIterator<Item = &'a [u8]>) -> Reading {
    let (mut reader, mut cases) = (relaylab_formats::reader(format).unwrap(), Vec::new());
    pieces.into_iter().for_each(|piece| reader.feed(piece, &mut cases));
    let (live, running) = (cases.len(), reader.running().map(String::from));
    let ending = reader.finish(&mut cases);
    Reading { cases, live, running, ending }
}

impl Reading {
    /// Asserts the cases in order, each as `STATUS NAME`.
    #[track_caller]
    fn has(self, expected: &[&str]) -> Self {
        let line = |case: &Outcome| format!("{} {}", case.status, case.case.as_ref().unwrap());
        assert_eq!(self.cases.iter().map(line).collect::<Vec<_>>(), expected, "{self:#?}");
        self
    }

    #[track_caller]
    fn complete(self) -> Self {
        assert_eq!(self.ending, Ending::Complete, "{self:#?}");
        self
    }

    #[track_caller]
    fn incomplete(self, text: &str) -> Self {
        assert!(matches!(&self.ending, Ending::Incomplete(cause) if cause.contains(text)), "{self:#?}");
        self
    }

    fn message(&self, index: usize) -> &str {
        self.cases[index].message.as_deref().unwrap_or_default()
    }

    fn log(&self, index: usize) -> String {
        self.cases[index].log.text().into()
    }
}
