//! Templates such as `"{model.request.orderType|order}"`, filled in from a tree of values.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;

use crate::problem::hint;

const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const FILTERS: [&str; 4] = ["json", "last", "pad4", "thousandfold"];

/// Tables that translate a model's words into an API's.
pub(super) type Words = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    Hole(&'a str),
}

pub(super) fn pieces(template: &str) -> Result<Vec<Piece<'_>>, String> {
    let (mut pieces, mut rest) = (Vec::new(), template);
    while let Some(at) = rest.find(['{', '}']) {
        let (before, brace, after) = (&rest[..at], &rest[at..=at], &rest[at + 1..]);
        pieces.extend((at > 0).then_some(Piece::Text(before)));
        let piece;
        (piece, rest) = match (after.strip_prefix(brace), after.split_once('}')) {
            (Some(rest), _) => (Piece::Text(brace), rest),
            (None, Some((hole, rest))) if brace == "{" => (Piece::Hole(hole.trim()), rest),
            _ => return Err(format!("{template:?} has a `{brace}` with no partner; double it to have it as text")),
        };
        pieces.push(piece);
    }
    pieces.extend((!rest.is_empty()).then_some(Piece::Text(rest)));
    Ok(pieces)
}

/// A hole's paths, of which the first with a value counts, and its filter.
fn parts(hole: &str) -> (impl Iterator<Item = &str>, Option<&str>) {
    let (paths, filter) = hole.split_once('|').map_or((hole, None), |(paths, filter)| (paths, Some(filter.trim())));
    (paths.split(" or ").map(str::trim), filter)
}

fn literal(path: &str) -> Option<&str> {
    path.strip_prefix('\'')?.strip_suffix('\'')
}

/// The paths that a template reads. Refuses one that cannot be filled in.
pub(super) fn paths<'a>(template: &'a str, words: &Words) -> Result<Vec<&'a str>, String> {
    let (mut all, filters) = (Vec::new(), words.keys().map(String::as_str).chain(FILTERS));
    for piece in pieces(template)? {
        let Piece::Hole(hole) = piece else { continue };
        let (paths, filter) = parts(hole);
        if let Some(unknown) = filter.filter(|filter| filters.clone().all(|known| known != *filter)) {
            return Err(format!("there is no filter or table of words `{unknown}`{}", hint(unknown, filters)));
        }
        all.extend(paths.filter(|path| literal(path).is_none()));
    }
    Ok(all)
}

/// A path into a model that a definition writes.
pub(super) struct ModelPath<'a> {
    /// The text by which its place in the file is found.
    pub written: &'a str,
    pub path: &'a str,
    /// The text that it is compared with.
    pub value: Option<&'a str>,
}

pub(super) fn model_paths<'a>(template: &'a str, words: &Words) -> Vec<ModelPath<'a>> {
    let inner = |written: &'a str| Some(ModelPath { written, path: written.strip_prefix("model.")?, value: None });
    paths(template, words).into_iter().flatten().filter_map(inner).collect()
}

/// `path` is as in `items.0.id`; an empty one is the whole.
pub(super) fn at<'a>(json: &'a Json, path: &str) -> Option<&'a Json> {
    let step = |json: &'a Json, key: &str| json.get(key).or_else(|| json.get(key.parse::<usize>().ok()?));
    path.split('.').filter(|key| !key.is_empty()).try_fold(json, step).filter(|found| !found.is_null())
}

pub(super) fn plain(json: &Json) -> String {
    json.as_str().map_or_else(|| json.to_string(), String::from)
}

/// Each method gives `None` if a hole has no value, and an error if a table lacks a word.
pub(super) struct Filler<'a> {
    pub scope: &'a Json,
    pub words: &'a Words,
}

impl Filler<'_> {
    fn hole(&self, hole: &str) -> Result<Option<Json>, String> {
        let (mut paths, filter) = parts(hole);
        // A model's list that was never given is empty, and must not hide the next choice.
        let given = |path| {
            at(self.scope, path)
                .filter(|value| value.as_array().is_none_or(|items| !items.is_empty()) || !hole.contains(" or "))
        };
        let found =
            paths.find_map(|path| Some((path, literal(path).map(Json::from).or_else(|| given(path).cloned())?)));
        let Some((path, value)) = found else { return Ok(None) };
        let text = plain(&value);
        Ok(Some(match filter {
            None => value,
            Some("json") => value.to_string().into(),
            Some("last") => text.rsplit('/').next().into(),
            Some("thousandfold") => (value.as_f64().ok_or_else(|| format!("{path} is not a number"))? * 1000.0).into(),
            Some("pad4") => format!("{text:0>4}").into(),
            Some(table) => match self.words.get(table).and_then(|words| words.get(&text)) {
                Some(word) if word.is_empty() => return Ok(None),
                Some(word) => word.as_str().into(),
                None => return Err(format!("it has no word for {} = {text}", path.trim_start_matches("model."))),
            },
        }))
    }

    fn join(&self, template: &str, write: impl Fn(usize, String) -> String) -> Result<Option<String>, String> {
        let piece = |(index, piece)| match piece {
            Piece::Text(text) => Ok(Some(String::from(text))),
            Piece::Hole(hole) => Ok(self.hole(hole)?.map(|value| write(index, plain(&value)))),
        };
        pieces(template)?.into_iter().enumerate().map(piece).collect()
    }

    pub fn text(&self, template: &str) -> Result<Option<String>, String> {
        self.join(template, |_, text| text)
    }

    /// A hole at the start is an address; any other stays within its segment.
    pub fn url(&self, template: &str) -> Result<Option<String>, String> {
        let url =
            self.join(
                template,
                |index, text| if index == 0 { text } else { utf8_percent_encode(&text, IN_URL).to_string() },
            )?;
        match url.as_ref().filter(|url| url.split('/').any(|segment| matches!(segment, "." | ".."))) {
            Some(url) => Err(format!("the address {url} has a segment of dots")),
            None => Ok(url),
        }
    }

    /// A string that is one hole has its value's type. Keys and items with no value are left out.
    pub fn json(&self, template: &Json) -> Result<Option<Json>, String> {
        Ok(match template {
            Json::String(text) => match pieces(text)?[..] {
                [Piece::Hole(hole)] => self.hole(hole)?,
                _ => self.text(text)?.map(Json::from),
            },
            Json::Array(items) => {
                Some(items.iter().filter_map(|item| self.json(item).transpose()).collect::<Result<_, _>>()?)
            }
            Json::Object(entries) => {
                let filled = entries
                    .iter()
                    .filter_map(|(key, item)| Some(self.json(item).transpose()?.map(|item| (key.clone(), item))));
                Some(Json::Object(filled.collect::<Result<_, _>>()?))
            }
            other => Some(other.clone()),
        })
    }
}

/// All the strings in a tree.
pub(super) fn strings(json: &Json) -> Vec<&str> {
    match json {
        Json::String(text) => vec![text],
        Json::Array(items) => items.iter().flat_map(strings).collect(),
        Json::Object(entries) => entries.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
