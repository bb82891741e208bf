//! The module `crate::woven`: the statics that woven code refers to, and the aspects' own code.

use crate::aspects::{Aspect, Aspects};
use crate::code::Snippets;
use crate::source::{self, Diagnostic, Result};

/// The runtime, as woven code names it.
pub const RUNTIME: &str = "crate::woven::rt";

const HEAD: &str = "\n#[doc(hidden)]\n#[allow(unused, unreachable_pub, unused_qualifications, clippy::all, clippy::pedantic)]\n\
                    pub mod woven {\n";

pub struct Site {
    pub aspect: usize,
    pub check: &'static str,
    pub limit: u32,
    pub function: String,
    pub place: String,
}

/// With the feature off, a program that polls still compiles.
pub fn empty() -> String {
    format!("{HEAD}#[inline(always)]\npub fn poll() {{}}\n}}\n")
}

pub fn module(program: &str, aspects: &Aspects, sites: &[Site], snippets: &mut Snippets) -> Result<String> {
    if sites.len() > usize::from(u16::MAX) {
        return Err(Diagnostic(format!("{program}: more than {} checks to weave; narrow the wildcards", u16::MAX)));
    }
    let mut setting =
        |key: &str, default: &str| aspects.runtime.get(key).map_or(Ok(default.into()), |code| snippets.code(code));
    let mut platform = String::new();
    for key in ["clock", "free_memory", "pause", "alarm"] {
        platform += &format!("{key}: {}, ", setting(key, &format!("rt::{key}"))?);
    }
    let sink = optional(Some(setting("sink", "")?).filter(|sink| !sink.is_empty()));
    let (queue, watches) = (setting("queue", "rt::QUEUE")?, setting("watches", "rt::WATCHES")?);
    let watches = if aspects.all.iter().any(|aspect| aspect.limit_micros.is_some()) { watches } else { "0".into() };

    let (mut items, mut aspect_rows) = (String::new(), String::new());
    for (name, path) in &aspects.modules {
        items += &format!("#[path = {}]\npub(crate) mod {name};\n", source::literal(path));
    }
    for (index, aspect) in aspects.all.iter().enumerate() {
        let handler = optional(aspect.handler.as_ref().map(|code| snippets.code(code)).transpose()?);
        let mut conclusive = format!("TALLIES[{index}]");
        if aspect.order.as_ref().is_some_and(|order| !order.done_by.is_empty()) {
            conclusive = format!("DONE_{index}");
            items += &format!("static {conclusive}: rt::Tally = rt::Tally::new();\n");
        }
        aspect_rows += &format!(
            "rt::Aspect {{ name: {:?}, tally: &TALLIES[{index}], conclusive: &{conclusive}, alarm: {}, \
             handler: {handler}, reactions: {:?} }},\n",
            aspect.name,
            aspect.alarm,
            aspect.reactions(),
        );
        if let Some(order) = &aspect.order {
            let (names, next) = (order.short_names(), &order.next);
            items += &format!(
                "pub(crate) static ORDER_{index}: rt::Order = rt::Order {{ names: &{names:?}, next: &{next:?} }};\n"
            );
        }
        items += &needs(aspect, aspects, snippets)?;
    }
    let site_rows: String = sites.iter().enumerate().map(site_row).collect();
    let (aspect_count, site_count) = (aspects.all.len(), sites.len());
    Ok(format!(
        "{HEAD}pub(crate) use ::relaylab_aspects::woven as rt;
{items}
static TALLIES: [rt::Tally; {aspect_count}] = [const {{ rt::Tally::new() }}; {aspect_count}];
static ASPECTS: [rt::Aspect; {aspect_count}] = [\n{aspect_rows}];
pub(crate) static SITES: [rt::Site; {site_count}] = [\n{site_rows}];
static CURSORS: rt::Cursors = rt::Cursors::empty();
static SLOTS: [rt::Slot; {queue}] = [const {{ rt::Slot::empty() }}; {queue}];
static WATCHES: [rt::Watch; {watches}] = [const {{ rt::Watch::free() }}; {watches}];
static DECLARED: rt::AtomicBool = rt::AtomicBool::new(false);
static PROGRAM: rt::Program = rt::Program {{
    name: {program:?},
    platform: rt::Platform {{ {platform}sink: {sink} }},
    aspects: &ASPECTS,
    sites: &SITES,
    queue: rt::Queue {{ cursors: &CURSORS, slots: &SLOTS }},
    watches: &WATCHES,
    declared: &DECLARED,
}};
::relaylab_aspects::register!(PROGRAM);
pub fn poll() {{ PROGRAM.poll() }}
}}
"
    ))
}

fn optional(function: Option<String>) -> String {
    function.map_or("rt::None".into(), |function| format!("rt::Some({function})"))
}

fn site_row((index, Site { aspect, check, limit, function, place }): (usize, &Site)) -> String {
    // A report's fields are parted by spaces.
    let place = format!("{function}@{place}").replace(char::is_whitespace, "_");
    format!(
        "rt::Site {{ program: &PROGRAM, aspect: &ASPECTS[{aspect}], tally: &TALLIES[{aspect}], index: {index}, \
         check: {check:?}, place: {place:?}, limit: {limit} }},\n"
    )
}

/// Fails the build where an aspect needs what only `std` has by default. The compiler knows the runtime's features.
fn needs(aspect: &Aspect, aspects: &Aspects, snippets: &mut Snippets) -> Result<String> {
    let needs = [
        ("clock", aspect.limit_micros.or(aspect.wait_micros).is_some()),
        ("free_memory", aspect.min_free_bytes.is_some()),
    ];
    let mut items = String::new();
    for (key, _) in needs.iter().filter(|(key, is_needed)| *is_needed && !aspects.runtime.contains_key(key)) {
        let message = format!("`{}` needs `{key}` in a `[runtime]` table, or the runtime's `std` feature", aspect.name);
        let check = snippets.include(&aspect.place, &format!("rt::assert!(rt::HOSTED, {message:?})"))?;
        items += &format!("const _: () = {check};\n");
    }
    Ok(items)
}
