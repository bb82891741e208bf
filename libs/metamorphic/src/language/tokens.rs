//! Splits a program into tokens, and hands them to the parsers.

use super::tree::Word;
use crate::problem::{Mistake, Span, mistake};
use crate::value::Value;

/// Longer ones first.
const SYMBOLS: [&str; 29] = [
    "->", "::", ":=", "==", "=>", "<>", "!=", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "%", "~", "(", ")", "[",
    "]", "{", "}", ",", ":", ".", "|", ";",
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    Symbol,
    Literal(Value),
    End,
}

pub(super) struct Tokens<'a> {
    text: &'a str,
    all: Vec<(Kind, Span)>,
    next: usize,
    /// How deep the expression that is being parsed has become.
    pub depth: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, Mistake> {
        let (mut all, mut rest) = (Vec::new(), text.trim_start());
        while let Some(first) = rest.chars().next() {
            let start = text.len() - rest.len();
            let (kind, length) = token(rest, first).map_err(|why| Mistake(start, why))?;
            all.extend(kind.map(|kind| (kind, start..start + length)));
            rest = rest[length..].trim_start();
        }
        all.push((Kind::End, text.trim_end().len()..text.len()));
        Ok(Self { text, all, next: 0, depth: 0 })
    }

    fn ahead(&self, count: usize) -> &(Kind, Span) {
        &self.all[(self.next + count).min(self.all.len() - 1)]
    }

    pub fn kind(&self) -> &Kind {
        &self.ahead(0).0
    }

    pub fn span(&self) -> Span {
        self.ahead(0).1.clone()
    }

    /// The text of the token that is `count` ahead.
    pub fn peek(&self, count: usize) -> &'a str {
        &self.text[self.ahead(count).1.clone()]
    }

    /// From `start` to the end of the last token that was taken.
    pub fn since(&self, start: usize) -> Span {
        start..self.all[self.next.saturating_sub(1)].1.end
    }

    pub fn advance(&mut self) {
        self.next = (self.next + 1).min(self.all.len() - 1);
    }

    pub fn take(&mut self, text: &str) -> bool {
        (self.peek(0) == text).then(|| self.advance()).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result<(), Mistake> {
        if self.take(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn expected<T>(&self, what: &str) -> Result<T, Mistake> {
        match self.kind() {
            Kind::End => mistake(&self.span(), format!("expected {what}, but the file ends")),
            _ => mistake(&self.span(), format!("expected {what}, found `{:.40}`", self.peek(0))),
        }
    }

    pub fn word(&mut self, what: &str) -> Result<Word, Mistake> {
        if *self.kind() != Kind::Word {
            return self.expected(what);
        }
        let word = Word { text: self.peek(0).into(), span: self.span() };
        self.advance();
        Ok(word)
    }

    /// As it is written between its quotes, so that a Windows path keeps its backslashes.
    pub fn path(&mut self, what: &str) -> Result<Word, Mistake> {
        let (Kind::Literal(Value::Text(_)), quoted) = (self.kind(), self.peek(0)) else { return self.expected(what) };
        let word = Word { text: quoted[1..quoted.len() - 1].into(), span: self.span() };
        self.advance();
        Ok(word)
    }
}

/// The token at the start of `rest`, or none for a comment, and its length.
fn token(rest: &str, first: char) -> Result<(Option<Kind>, usize), String> {
    let run =
        |from: usize, holds: fn(char) -> bool| rest[from..].find(|c| !holds(c)).map_or(rest.len(), |end| from + end);
    Ok(match first {
        _ if rest.starts_with("//") || rest.starts_with("-- ") => (None, run(0, |c| c != '\n' && c != '\r')),
        _ if rest.starts_with("/*") => (None, rest[2..].find("*/").ok_or("this comment has no `*/`")? + 4),
        '"' | '\'' => quoted(rest, first)?,
        '0'..='9' => {
            let mut end = run(0, |c| c.is_ascii_digit());
            for joint in [".", "e-", "e+", "e", "E-", "E+", "E"] {
                if rest[end..].strip_prefix(joint).is_some_and(|more| more.starts_with(|c: char| c.is_ascii_digit())) {
                    end = run(end + joint.len(), |c| c.is_ascii_digit());
                }
            }
            (Some(Kind::Literal(Value::parse_number(&rest[..end]).ok_or("this is not a number that fits")?)), end)
        }
        _ if first.is_alphabetic() || first == '_' => (Some(Kind::Word), run(0, |c| c.is_alphanumeric() || c == '_')),
        '“' | '”' | '‘' | '’' => return Err("this is a typographic quote; write \" or '".into()),
        _ => {
            let symbol = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
            (Some(Kind::Symbol), symbol.ok_or_else(|| format!("{first:?} has no meaning here"))?.len())
        }
    })
}

fn quoted(rest: &str, quote: char) -> Result<(Option<Kind>, usize), String> {
    let (mut text, mut characters) = (String::new(), rest.char_indices().skip(1).take_while(|(_, c)| *c != '\n'));
    while let Some((index, character)) = characters.next() {
        match character {
            _ if character == quote => return Ok((Some(Kind::Literal(Value::Text(text.into()))), index + 1)),
            '\\' => text.extend(characters.next().map(|(_, escaped)| match escaped {
                'n' => '\n',
                't' => '\t',
                other => other,
            })),
            _ => text.push(character),
        }
    }
    Err("this text has no closing quote on its line".into())
}
