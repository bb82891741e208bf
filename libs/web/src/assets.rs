//! The web agent's files, as the device-web listener serves them.

use std::io::Write;
use std::sync::LazyLock;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::TEST_RUNTIME;

/// The script in every unit's frame. The runtime leaves stack frames with this name out of failures.
pub const FRAME_SCRIPT: &str = "relaylab-runtime.js";

/// The probe with its link to the relay, for an app on a TV that has no debug port.
pub const IN_PAGE_SCRIPT: &str = "relaylab-driver.js";

const HTML: &str = "text/html; charset=utf-8";
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! sources {
    ($($file:literal),+) => { concat!($(include_str!(concat!("../browser/", $file))),+) };
}

const AGENT: &str = sources!(
    "duration.js",
    "launch.js",
    "agent/link.js",
    "agent/credential.js",
    "agent/platform.js",
    "agent/screen.js",
    "agent/outbox.js",
    "agent/frames.js",
    "agent/operations.js",
    "agent/relayed.js",
    "agent/unit.js",
    "agent/job.js",
    "agent/main.js"
);
const FRAME: &str = sources!(
    "duration.js",
    "frame/channel.js",
    "frame/smoothness.js",
    "frame/recorder.js",
    "frame/network.js",
    "frame/surroundings.js",
    "frame/script.js",
    "frame/adapters.js",
    "frame/page.js",
    "frame/main.js"
);

const PROBE: &str = sources!(
    "probe/elements.js",
    "probe/work.js",
    "probe/changes.js",
    "probe/media.js",
    "probe/markers.js",
    "probe/focus.js",
    "probe/layout.js",
    "probe/health.js",
    "probe/platform.js",
    "probe/checks.js",
    "probe/main.js"
);
const IN_PAGE: &str = sources!("launch.js", "probe/keys.js", "probe/mailbox.js");

/// The script that a driver puts first in an app's page. `events` is a JSON array of the events to listen for.
pub fn probe_script(events: &str) -> String {
    script(PROBE, &format!("startProbe({events});"))
}

/// What a TV app includes, to have its functions checked by aspects.
const ASPECTS: &str = sources!(
    "../js/inspect.js",
    "agent/link.js",
    "agent/credential.js",
    "aspects/pointcuts.js",
    "aspects/wrap.js",
    "aspects/report.js",
    "aspects/checks.js",
    "aspects/weave.js",
    "aspects/main.js"
);

pub struct Asset {
    /// From the listener's root, without the slash.
    pub path: &'static str,
    pub content_type: &'static str,
    /// Pack code runs in it, so it must never have the agent's origin.
    pub is_sandboxed: bool,
    pub text: String,
    pub gzipped: Vec<u8>,
}

pub const ASSET_PATHS: [&str; 6] = ["", "aspects.js", "agent.js", "unit.html", FRAME_SCRIPT, IN_PAGE_SCRIPT];

pub static ASSETS: LazyLock<[Asset; 6]> = LazyLock::new(|| {
    let [entry, aspects, agent, unit, frame, in_page] = ASSET_PATHS;
    let style = compact(sources!("agent/screen.css")).replace('\n', "");
    let constants = format!("var VERSION = {:?}, STYLE = {style:?};\n", env!("CARGO_PKG_VERSION"));
    [
        Asset::new(entry, HTML, sources!("agent/index.html").into()),
        Asset::new(aspects, JAVASCRIPT, script("var Relaylab = {};", ASPECTS)),
        Asset::new(agent, JAVASCRIPT, script(&constants, AGENT)),
        Asset { is_sandboxed: true, ..Asset::new(unit, HTML, sources!("frame/unit.html").into()) },
        Asset::new(frame, JAVASCRIPT, script(TEST_RUNTIME, FRAME)),
        Asset::new(in_page, JAVASCRIPT, script(PROBE, IN_PAGE)),
    ]
});

impl Asset {
    fn new(path: &'static str, content_type: &'static str, text: String) -> Self {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let gzipped = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).expect("it writes to memory");
        Self { path, content_type, is_sandboxed: false, text, gzipped }
    }
}

/// One function, so that none of its names is seen by a pack or by the app that includes the agent.
fn script(prelude: &str, body: &str) -> String {
    format!("(function () {{\n{}{}}})();\n", compact(prelude), compact(body))
}

/// Drops indentation, and the comments that begin a line. ES5 has no string that spans lines.
fn compact(source: &str) -> String {
    let (mut compact, mut rest) = (String::new(), source.trim_start());
    while !rest.is_empty() {
        let end = if rest.starts_with("/*") { "*/" } else { "\n" };
        let (piece, after) = rest.split_once(end).unwrap_or((rest, ""));
        if !piece.starts_with("/*") && !piece.starts_with("//") {
            compact.extend([piece, "\n"]);
        }
        rest = after.trim_start();
    }
    compact
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_comments_and_indentation_are_dropped() {
        let source = "// a\n  /** b\n   * c */\n  /** @type {X} */ (d).e();\n\n  f('//', 2\n    * 3); // g\n";
        assert_eq!(compact(source), "(d).e();\nf('//', 2\n* 3); // g\n");
    }
}
