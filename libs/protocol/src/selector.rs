//! Selectors: expressions over devices' names, tags and facts, such as `tv & mem_mb >= 512 & !beta`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::Profile;

const DEEPEST: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Selector {
    source: String,
    root: Node,
}

#[derive(Debug, thiserror::Error)]
#[error("selector `{selector}`: expected {expected} {found}")]
pub struct SelectorError {
    selector: String,
    expected: &'static str,
    found: String,
}

#[derive(Clone, Debug, PartialEq)]
enum Node {
    Any(Vec<Node>),
    All(Vec<Node>),
    Not(Box<Node>),
    /// A name, a tag, or a fact that is true.
    Word(String),
    Compare {
        fact: String,
        accepts: &'static [Ordering],
        value: String,
    },
}

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for Selector {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        String::schema()
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Selector {}

impl Selector {
    pub fn matches(&self, device: &Profile) -> bool {
        self.root.matches(device)
    }

    /// Refuses to compare a fact that these devices give only as a number with something else, which never matches.
    pub fn check_numbers(&self, devices: &[&Profile]) -> Result<(), String> {
        match self.root.misfit(devices) {
            Some((fact, value)) => Err(format!("selector `{self}`: `{fact}` is a plain number, and `{value}` is not")),
            None => Ok(()),
        }
    }
}

impl Node {
    fn misfit(&self, devices: &[&Profile]) -> Option<(&str, &str)> {
        match self {
            Self::Any(nodes) | Self::All(nodes) => nodes.iter().find_map(|node| node.misfit(devices)),
            Self::Not(node) => node.misfit(devices),
            Self::Compare { fact, value, .. } if value.parse::<f64>().is_err() => {
                let mut given = devices.iter().filter_map(|device| device.facts.get(fact)).peekable();
                (given.peek().is_some() && given.all(Value::is_number)).then_some((fact, value))
            }
            _ => None,
        }
    }

    fn matches(&self, device: &Profile) -> bool {
        match self {
            Self::Any(nodes) => nodes.iter().any(|node| node.matches(device)),
            Self::All(nodes) => nodes.iter().all(|node| node.matches(device)),
            Self::Not(node) => !node.matches(device),
            Self::Word(word) => {
                let pattern = WildMatch::new(word);
                pattern.matches(&device.name)
                    || device.tags.iter().any(|tag| pattern.matches(tag))
                    || device.facts.get(word) == Some(&Value::Bool(true))
            }
            Self::Compare { fact, accepts, value } => {
                let ordering = match device.facts.get(fact) {
                    _ if fact == "name" => Some(compare_text(&device.name, value, accepts)),
                    Some(Value::Number(number)) => {
                        number.as_f64().zip(value.parse::<f64>().ok()).and_then(|(has, wants)| has.partial_cmp(&wants))
                    }
                    Some(Value::String(text)) => Some(compare_text(text, value, accepts)),
                    Some(Value::Bool(flag)) => value.parse().ok().map(|wants: bool| flag.cmp(&wants)),
                    _ => None,
                };
                ordering.is_some_and(|ordering| accepts.contains(&ordering))
            }
        }
    }
}

/// `=` takes wildcards. The other comparisons take runs of digits as numbers, so that 5.10 comes after 5.9.
fn compare_text(has: &str, wants: &str, accepts: &[Ordering]) -> Ordering {
    fn pieces(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|piece| {
            let digits = &piece[piece.iter().take_while(|byte| **byte == b'0').count()..];
            if piece[0].is_ascii_digit() { (digits.len(), digits) } else { (usize::MAX, piece) }
        })
    }
    match accepts {
        [Ordering::Equal] if WildMatch::new(wants).matches(has) => Ordering::Equal,
        [Ordering::Equal] => Ordering::Less,
        _ => pieces(has).cmp(pieces(wants)),
    }
}

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
}

impl Parser<'_> {
    fn eat(&mut self, symbols: &[&str]) -> bool {
        self.rest = self.rest.trim_start();
        symbols.iter().find_map(|symbol| self.rest.strip_prefix(symbol)).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, expected: &'static str) -> SelectorError {
        let found = if self.rest.is_empty() { "at the end".into() } else { format!("before `{}`", self.rest) };
        SelectorError { selector: self.source.into(), expected, found }
    }

    fn any(&mut self, depth: usize) -> Result<Node, SelectorError> {
        let mut alternatives = Vec::new();
        loop {
            let mut terms = vec![self.term(depth)?];
            while self.eat(&["&&", "&"]) {
                terms.push(self.term(depth)?);
            }
            alternatives.push(Node::All(terms));
            if !self.eat(&["||", "|"]) {
                return Ok(Node::Any(alternatives));
            }
        }
    }

    fn term(&mut self, depth: usize) -> Result<Node, SelectorError> {
        use Ordering::{Equal, Greater, Less};
        if depth > DEEPEST {
            return Err(self.expected("at most 64 levels of nesting"));
        }
        if self.eat(&["!"]) {
            return Ok(Node::Not(Box::new(self.term(depth + 1)?)));
        }
        if self.eat(&["("]) {
            let inner = self.any(depth + 1)?;
            return if self.eat(&[")"]) { Ok(inner) } else { Err(self.expected("`)`")) };
        }
        let fact = self.word("a name, tag or fact")?;
        if self.eat(&["!="]) {
            return Ok(Node::Not(Box::new(Node::Compare { fact, accepts: &[Equal], value: self.word("a value")? })));
        }
        let comparisons: [(&[&str], &'static [Ordering]); 5] = [
            (&["==", "="], &[Equal]),
            (&[">="], &[Greater, Equal]),
            (&["<="], &[Less, Equal]),
            (&[">"], &[Greater]),
            (&["<"], &[Less]),
        ];
        match comparisons.into_iter().find(|(symbols, _)| self.eat(symbols)) {
            Some((_, accepts)) => Ok(Node::Compare { fact, accepts, value: self.word("a value")? }),
            None => Ok(Node::Word(fact)),
        }
    }

    fn word(&mut self, expected: &'static str) -> Result<String, SelectorError> {
        let quote = ["\"", "'"].into_iter().find(|quote| self.eat(&[quote]));
        let (word, rest) = match quote {
            Some(quote) => self.rest.split_once(quote).ok_or_else(|| self.expected("a closing quote"))?,
            None => {
                let end = self.rest.find(|c: char| c.is_whitespace() || "&|!()=<>,\"'".contains(c));
                self.rest.split_at(end.unwrap_or(self.rest.len()))
            }
        };
        if word.is_empty() && quote.is_none() {
            return Err(self.expected(expected));
        }
        self.rest = rest;
        Ok(word.into())
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(source: &str) -> Result<Self, SelectorError> {
        let mut parser = Parser { source, rest: source };
        let root = parser.any(0)?;
        if !parser.rest.is_empty() {
            return Err(parser.expected("`&` (and) or `|` (or)"));
        }
        Ok(Self { source: source.trim().into(), root })
    }
}

impl TryFrom<String> for Selector {
    type Error = SelectorError;

    fn try_from(source: String) -> Result<Self, SelectorError> {
        source.parse()
    }
}

impl From<Selector> for String {
    fn from(selector: Selector) -> Self {
        selector.source
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(selector: &str) -> bool {
        let facts = serde_json::json!({"mem_mb": 1024, "kernel": "5.10.3", "model": "Pi 4", "hdr": true, "drm": false});
        let device = Profile {
            name: "tv-1".into(),
            tags: ["tv".into()].into(),
            facts: serde_json::from_value(facts).unwrap(),
            ..Default::default()
        };
        selector.parse::<Selector>().unwrap().matches(&device)
    }

    #[test]
    fn names_tags_and_facts_select() {
        for selector in [
            "tv-1",
            "tv-*",
            "tv & mem_mb >= 512 & !beta",
            "phone | tv && hdr",
            "!(phone | drm)",
            "kernel > 5.9",
            "model == 'Pi 4' & name=tv-?",
            "absent != 1",
            "drm = false",
        ] {
            assert!(matches(selector), "{selector}");
        }
        for selector in ["tv-2", "tv & beta", "mem_mb < 512", "mem_mb > lots", "absent < 1", "drm", "kernel = 5.1"] {
            assert!(!matches(selector), "{selector}");
        }
    }

    #[test]
    fn mistakes_are_pointed_at() {
        let error = |selector: &str| selector.parse::<Selector>().unwrap_err().to_string();
        assert_eq!(error("tv &"), "selector `tv &`: expected a name, tag or fact at the end");
        assert_eq!(error("a,b"), "selector `a,b`: expected `&` (and) or `|` (or) before `,b`");
        assert!(error("(tv").contains("`)`"));
        assert!(error(&"(".repeat(100_000)).contains("64 levels"));
    }
}
