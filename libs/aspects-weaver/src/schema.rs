//! An aspect file, as it is written.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

pub type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub code: Option<Text>,
    #[serde(default)]
    pub runtime: Runtime,
    #[serde(default)]
    pub pointcuts: BTreeMap<String, Spanned<Texts>>,
    #[serde(default)]
    pub aspect: Vec<Aspect>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    pub clock: Option<Text>,
    pub free_memory: Option<Text>,
    pub pause: Option<Text>,
    pub alarm: Option<Text>,
    pub sink: Option<Text>,
    pub queue: Option<Spanned<u16>>,
    pub watches: Option<Spanned<u16>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Aspect {
    pub name: Text,

    pub on: Option<Spanned<Texts>>,
    pub except: Option<Spanned<Texts>>,
    pub from: Option<Spanned<Texts>>,
    pub to: Option<Spanned<Texts>>,

    pub pre: Option<Text>,
    pub post: Option<Text>,
    pub old: Option<Spanned<BTreeMap<String, Text>>>,
    pub show: Option<Spanned<Texts>>,
    pub order: Option<Spanned<Texts>>,
    pub state: Option<Text>,
    pub done_by: Option<Spanned<Texts>>,
    pub time_limit: Option<Text>,
    pub min_free_bytes: Option<Spanned<u32>>,

    #[serde(default)]
    pub alarm: bool,
    pub refuse: Option<Text>,
    pub handler: Option<Text>,
    pub wait: Option<Text>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Texts {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}
