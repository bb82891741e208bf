//! Reads aspect files, and refuses what could not be woven as it is meant.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use toml::Spanned;

use crate::code::Code;
use crate::order::Order;
use crate::pattern::Pattern;
use crate::schema::{self, Text, Texts};
use crate::source::{Diagnostic, Place, Result, Source};

/// The runtime counts microseconds in 32 bits.
const LONGEST: Duration = Duration::from_secs(3600);
const LONGEST_NAME: usize = 64;

#[derive(Default)]
pub struct Aspects {
    pub all: Vec<Aspect>,
    /// The `[runtime]` tables' functions and sizes.
    pub runtime: BTreeMap<&'static str, Code>,
    /// The `code` files, by the names of their modules.
    pub modules: BTreeMap<String, PathBuf>,
}

pub struct Aspect {
    pub name: String,
    pub place: Place,
    pub on: Vec<Pattern>,
    pub except: Vec<Pattern>,
    pub region: Option<Region>,
    pub pre: Option<Code>,
    pub post: Option<Code>,
    pub old: Vec<(String, Code)>,
    pub show: Option<Vec<Code>>,
    pub order: Option<Order>,
    pub limit_micros: Option<u32>,
    pub min_free_bytes: Option<u32>,
    pub alarm: bool,
    pub refuse: Option<Code>,
    pub handler: Option<Code>,
    pub wait_micros: Option<u32>,
}

pub struct Region {
    pub from: Vec<Pattern>,
    pub to: Vec<Pattern>,
}

type Pointcuts = BTreeMap<String, Vec<Pattern>>;

struct Reader<'a> {
    source: &'a Rc<Source>,
    pointcuts: &'a Pointcuts,
}

impl Aspects {
    /// Each path is an aspect file or a folder of them, with its subfolders.
    pub fn read(package: &Path, paths: &[PathBuf]) -> Result<Self> {
        let (mut files, mut seen) = (Vec::new(), std::collections::BTreeSet::new());
        let found = paths.iter().flat_map(|path| files_at(&package.join(path)));
        for path in found.filter(|path| seen.insert(path.clone())) {
            let source = Source::read(package, &path)?;
            files.push((source.settings::<schema::File>()?, source));
        }
        let (mut aspects, mut pointcuts) = (Self::default(), Pointcuts::new());
        for (file, source) in &files {
            let reader = Reader { source, pointcuts: &Pointcuts::new() };
            for (name, texts) in &file.pointcuts {
                if pointcuts.insert(name.clone(), reader.patterns(Some(texts))?).is_some() {
                    return Err(reader.at(texts).fault(format!("the pointcut `{name}` is defined twice; keep one")));
                }
            }
            aspects.add_runtime(&reader, &file.runtime)?;
            aspects.add_module(&reader, file.code.as_ref())?;
        }
        for (file, source) in &files {
            for written in &file.aspect {
                let aspect = Reader { source, pointcuts: &pointcuts }.aspect(written)?;
                if let Some(first) = aspects.all.iter().find(|other| other.name == aspect.name) {
                    let message = format!("`{}` is also the name of the aspect at {}", first.name, first.place);
                    return Err(aspect.place.fault(message));
                }
                aspects.all.push(aspect);
            }
        }
        if aspects.all.is_empty() {
            let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
            return Err(Diagnostic(format!("{}: no `.toml` file here has an `[[aspect]]`", paths.join(", "))));
        }
        Ok(aspects)
    }

    fn add_runtime(&mut self, reader: &Reader<'_>, runtime: &schema::Runtime) -> Result<()> {
        let schema::Runtime { clock, free_memory, pause, alarm, sink, queue, watches } = runtime;
        let mut settings = Vec::new();
        for (key, text) in
            [("clock", clock), ("free_memory", free_memory), ("pause", pause), ("alarm", alarm), ("sink", sink)]
        {
            settings.extend(reader.code(text)?.map(|code| (key, code)));
        }
        for (key, size) in [("queue", queue), ("watches", watches)] {
            let Some(size) = size else { continue };
            if !size.get_ref().is_power_of_two() {
                return Err(reader.at(size).fault(format!("`{key}` must be a power of two, such as 8 or 256")));
            }
            settings.push((key, Code::parse(&size.get_ref().to_string(), reader.at(size))?));
        }
        for (key, code) in settings {
            match self.runtime.entry(key) {
                Entry::Vacant(entry) => entry.insert(code),
                Entry::Occupied(first) => {
                    return Err(code.place.fault(format!("`{key}` is also set at {}; keep one", first.get().place)));
                }
            };
        }
        Ok(())
    }

    fn add_module(&mut self, reader: &Reader<'_>, file: Option<&Text>) -> Result<()> {
        let Some(file) = file else { return Ok(()) };
        let path = reader.source.folder().join(file.get_ref());
        let name = path.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
        if !path.is_file() || syn::parse_str::<syn::Ident>(&name).is_err() {
            let message = format!("`{}` is not a Rust module's file beside this one", file.get_ref());
            return Err(reader.at(file).fault(message));
        }
        if *self.modules.entry(name.clone()).or_insert(path.clone()) != path {
            return Err(reader.at(file).fault(format!("another `code` file is named `{name}` too; rename one")));
        }
        Ok(())
    }
}

fn files_at(path: &Path) -> Vec<PathBuf> {
    let Ok(folder) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let counts = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        (name.ends_with(".toml") || path.is_dir()) && !name.starts_with('.')
    };
    let mut entries: Vec<_> = folder.flatten().map(|entry| entry.path()).filter(counts).collect();
    entries.sort();
    entries.iter().flat_map(|entry| files_at(entry)).collect()
}

impl Reader<'_> {
    fn at<T>(&self, value: &Spanned<T>) -> Place {
        self.source.at(value.span().start)
    }

    fn code(&self, text: &Option<Text>) -> Result<Option<Code>> {
        text.as_ref().map(|text| Code::read(self.source, text)).transpose()
    }

    fn micros(&self, text: &Option<Text>) -> Result<Option<u32>> {
        let Some(text) = text else { return Ok(None) };
        let duration = humantime::parse_duration(text.get_ref().trim()).ok();
        let duration = duration.filter(|duration| (Duration::from_micros(1)..=LONGEST).contains(duration));
        let fault = format!("`{}` is not a duration from 1us to 1h; write it as in 250us, 40ms or 2s", text.get_ref());
        duration.map(|duration| Some(duration.as_micros() as u32)).ok_or_else(|| self.at(text).fault(fault))
    }

    fn patterns(&self, texts: Option<&Spanned<Texts>>) -> Result<Vec<Pattern>> {
        let Some(texts) = texts else { return Ok(Vec::new()) };
        let (place, mut patterns) = (self.at(texts), Vec::new());
        for text in texts.get_ref().all() {
            patterns.extend(self.pointcut(text, &place)?);
        }
        if patterns.is_empty() {
            return Err(place.fault("this list is empty, and so matches nothing"));
        }
        Ok(patterns)
    }

    fn pointcut(&self, text: &str, place: &Place) -> Result<Vec<Pattern>> {
        let Some(name) = text.trim().strip_prefix('@') else { return Ok(vec![Pattern::parse(text, place)?]) };
        self.pointcuts.get(name).cloned().ok_or_else(|| {
            place.fault(format!("no `[pointcuts]` table defines `{name}`; add `{name} = \"Type::method\"` to one"))
        })
    }

    fn aspect(&self, written: &schema::Aspect) -> Result<Aspect> {
        self.check_name(&written.name)?;
        self.check_keys(written)?;
        let mut old = Vec::new();
        for (name, text) in written.old.iter().flat_map(|old| old.get_ref()) {
            if syn::parse_str::<syn::Ident>(name).is_err() {
                return Err(self.at(text).fault(format!("`{name}` cannot be a variable's name in `post`")));
            }
            old.push((name.clone(), Code::read(self.source, text)?));
        }
        let show = written.show.as_ref().map(|show| {
            show.get_ref().all().iter().map(|text| Code::parse(text, self.at(show))).collect::<Result<Vec<_>>>()
        });
        let order = written.order.as_ref().map(|order| {
            let (state, done_by) = (self.code(&written.state)?, self.patterns(written.done_by.as_ref())?);
            let place = self.at(order);
            Order::parse(order.get_ref().all(), &place, state, done_by, |text| self.pointcut(text, &place))
        });
        let (from, to) = (self.patterns(written.from.as_ref())?, self.patterns(written.to.as_ref())?);
        Ok(Aspect {
            name: written.name.get_ref().clone(),
            place: self.at(&written.name),
            on: self.patterns(written.on.as_ref())?,
            except: self.patterns(written.except.as_ref())?,
            region: (!from.is_empty()).then_some(Region { from, to }),
            pre: self.code(&written.pre)?,
            post: self.code(&written.post)?,
            old,
            show: show.transpose()?,
            order: order.transpose()?,
            limit_micros: self.micros(&written.time_limit)?,
            min_free_bytes: written.min_free_bytes.as_ref().map(|bytes| *bytes.get_ref()),
            alarm: written.alarm,
            refuse: self.code(&written.refuse)?,
            handler: self.code(&written.handler)?,
            wait_micros: self.micros(&written.wait)?,
        })
    }

    fn check_name(&self, name: &Text) -> Result<()> {
        let is_plain = name.get_ref().chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
        if is_plain && (1..=LONGEST_NAME).contains(&name.get_ref().chars().count()) {
            return Ok(());
        }
        Err(self.at(name).fault(format!("an aspect's name is 1 to {LONGEST_NAME} letters, digits, `-`, `_` and `.`")))
    }

    /// A key that would have no effect is a mistake: its author believes that something is checked.
    fn check_keys(&self, aspect: &schema::Aspect) -> Result<()> {
        let (pre, post, order) = (aspect.pre.is_some(), aspect.post.is_some(), aspect.order.is_some());
        let (time, memory) = (aspect.time_limit.is_some(), aspect.min_free_bytes.is_some());
        let (on, region, state) = (aspect.on.is_some(), aspect.from.is_some(), aspect.state.is_some());
        let orders_calls = order && !state;
        let faults = [
            (
                !(pre || post || order || time || memory),
                "checks nothing; give it `pre`, `post`, `order`, `time_limit` or `min_free_bytes`",
            ),
            (region != aspect.to.is_some(), "needs both `from` and `to` for a region"),
            (!(on || region || orders_calls), "has no pointcut; give it `on`, or `from` and `to`"),
            (
                region && (post || order),
                "has a region, which has no result or log; put `post` and `order` on functions",
            ),
            (
                orders_calls && (on || pre || post || time || memory),
                "orders the calls that `order` names, so it takes no `on` and no other check; or add `state`",
            ),
            (!order && (state || aspect.done_by.is_some()), "has `state` or `done_by`, but no `order`"),
            (!post && aspect.old.is_some(), "has `old`, which only `post` can use"),
            (!(pre || post) && aspect.show.is_some(), "has `show`, which is for `pre` and `post`"),
            (!memory && aspect.wait.is_some(), "has `wait`, which is for `min_free_bytes`"),
            (
                aspect.refuse.is_some() && !(pre || post || memory || orders_calls),
                "cannot `refuse`: a time limit or a state is judged when the call has run; use `alarm` or `handler`",
            ),
        ];
        match faults.iter().find(|(is_fault, _)| *is_fault) {
            Some((_, fault)) => Err(self.at(&aspect.name).fault(format!("`{}` {fault}", aspect.name.get_ref()))),
            None => Ok(()),
        }
    }
}

impl Aspect {
    /// Says whether it has something to do once a function has returned.
    pub fn follows_calls(&self) -> bool {
        self.post.is_some() || self.order.as_ref().is_some_and(|order| order.state.is_some())
    }

    /// The code that runs inside the functions that it is woven into.
    pub fn code(&self) -> impl Iterator<Item = &Code> {
        let state = self.order.iter().flat_map(|order| &order.state);
        let conditions = [&self.pre, &self.post, &self.refuse].into_iter().flatten();
        conditions.chain(state).chain(self.old.iter().map(|(_, code)| code)).chain(self.show.iter().flatten())
    }

    pub fn reactions(&self) -> String {
        let reactions = [
            (self.wait_micros.is_some(), "wait"),
            (self.refuse.is_some(), "refuse"),
            (self.alarm, "alarm"),
            (self.handler.is_some(), "handler"),
        ];
        let chosen: Vec<_> = reactions.iter().filter(|(is_chosen, _)| *is_chosen).map(|(_, name)| *name).collect();
        if chosen.is_empty() { "record".into() } else { chosen.join(",") }
    }
}
