//! Changes to a file's text. None adds or removes a line break, so every line keeps its number.

use std::cmp::Reverse;
use std::ops::Range;

#[derive(Default)]
pub struct Edits(Vec<Edit>);

struct Edit {
    replaced: Range<usize>,
    text: String,
    /// Among edits at one byte: what closes, innermost first, and then what opens, outermost first.
    nesting: (bool, Reverse<usize>, isize),
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Of two wrappings of the same bytes, the first is the outer.
    pub fn wrap(&mut self, Range { start, end }: Range<usize>, mut before: String, after: &str) {
        let order = self.0.len() as isize;
        if start == end {
            before.push_str(after);
        } else {
            self.0.push(Edit { replaced: end..end, text: after.into(), nesting: (false, Reverse(start), -order) });
        }
        self.0.push(Edit { replaced: start..start, text: before, nesting: (true, Reverse(end), order) });
    }

    /// Other edits inside the range go with it.
    pub fn replace(&mut self, replaced: Range<usize>, text: String) {
        self.0.push(Edit { replaced, text, nesting: (true, Reverse(0), 0) });
    }

    pub fn apply(mut self, source: &str) -> String {
        self.0.sort_by_key(|edit| (edit.replaced.start, edit.nesting));
        let (mut edited, mut done) = (String::new(), 0);
        for Edit { replaced, text, .. } in self.0 {
            if replaced.start >= done {
                edited.extend([&source[done..replaced.start], &text]);
                done = replaced.end;
                edited.extend(source[replaced].matches('\n'));
            }
        }
        edited + &source[done..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappings_nest_and_lines_stay() {
        let mut edits = Edits::default();
        edits.wrap(0..1, "inner(".into(), ")");
        edits.wrap(0..3, "first[".into(), "]");
        edits.wrap(0..3, "second<".into(), ">");
        edits.wrap(3..3, "{".into(), "}");
        edits.replace(4..7, "z".into());
        assert_eq!(edits.apply("a.b x\ny;"), "first[second<inner(a).b>]{} z\n;");
    }
}
