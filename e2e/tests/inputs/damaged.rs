//! Seeded fuzzing of the parsers that read users' files: each gives a value or a message, and never panics.
//! The readers of result formats have theirs in their own crate.

use std::io::Read;
use std::path::Path;

use relaylab_e2e::{Lab, repository};
use relaylab_metamorphic::{Definition, Program};
use relaylab_pack::{Pack, read_known_failures, read_scenario, read_thresholds};
use relaylab_protocol::{Digest, Millis, Profile, Selector};

use crate::copy_pack;

const AWKWARD: [&str; 24] = [
    "\n",
    "\r",
    "\0",
    "é",
    "😀",
    "\u{feff}",
    "(",
    ")",
    "[",
    "{",
    "}",
    "\"",
    "'",
    "<",
    "&",
    "${",
    "\\",
    "-",
    "not ",
    "!",
    "0",
    "-1",
    "1e999",
    "18446744073709551616",
];

fn rounds() -> u64 {
    std::env::var("RELAYLAB_FUZZ_ROUNDS").map_or(100, |rounds| rounds.parse().unwrap())
}

fn damage(valid: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = valid.to_vec();
    for _ in 0..random.usize(1..4) {
        let (at, from) = (random.usize(..=bytes.len()), random.usize(..valid.len()));
        let own = &valid[from..valid.len().min(from + random.usize(1..40))];
        let awkward = random.choice(AWKWARD).unwrap().as_bytes();
        let (removed, added) = match random.u8(..16) {
            0 => (usize::MAX, Vec::new()),
            // Deep nesting and long chains.
            1 => (0, awkward.repeat(20_000)),
            2 => (0, own.repeat(2000)),
            3 => (1, vec![random.u8(..)]),
            4..8 => (own.len(), Vec::new()),
            8..12 => (random.usize(..4), awkward.to_vec()),
            _ => (random.usize(..8), own.to_vec()),
        };
        bytes.splice(at..bytes.len().min(at.saturating_add(removed)), added);
    }
    bytes
}

/// `accepts` must take the valid input, and refuse some of the damaged ones.
#[track_caller]
fn fuzz(name: &str, valid: &[u8], accepts: impl Fn(&[u8]) -> bool) {
    let mut refused = 0;
    for seed in 0..rounds() {
        let damaged = damage(valid, &mut fastrand::Rng::with_seed(seed));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| accepts(&damaged)));
        refused += u64::from(!outcome.unwrap_or_else(|_| panic!("{name} panics with seed {seed}")));
    }
    assert!(accepts(valid) && refused > 0, "{name}: {refused} were refused");
}

#[track_caller]
fn fuzz_file(path: &Path, accepts: impl Fn() -> bool) {
    fuzz(&path.display().to_string(), &std::fs::read(path).unwrap(), |bytes| {
        std::fs::write(path, bytes).unwrap();
        accepts()
    });
}

#[test]
fn manifests() {
    let lab = Lab::default();
    for name in ["smoke", "network", "distributed", "benchmark", "scenarios", "ota-midp", "ota-hawkbit", "ota-mender"] {
        copy_pack(name, &lab.path(name));
        fuzz_file(&lab.path(name).join("pack.toml"), || {
            Pack::load(&lab.path(name)).map_err(|error| error.to_string()).is_ok()
        });
    }
}

#[test]
fn scenarios() {
    let lab = Lab::default();
    for (path, _) in copy_pack("scenarios", &lab.path("p")) {
        if path.extension().is_some_and(|extension| extension == "xml") {
            fuzz_file(&path, || read_scenario(&path, &|_| Some(None)).map_err(|error| error.to_string()).is_ok());
        }
    }
}

#[test]
fn relations_and_models() {
    let lab = Lab::default();
    copy_pack("video-api", &lab.path("p"));
    for (file, relations) in [
        ("relations.gotten", "relations.gotten"),
        ("patterns.gotten", "patterns.gotten"),
        ("video.ecore", "relations.gotten"),
        ("models/relations/nearby.json", "relations.gotten"),
        ("models/relations/first-forty.model", "relations.gotten"),
    ] {
        fuzz_file(&lab.path("p").join(file), || Program::load(&lab.path("p").join(relations), None).is_ok());
    }
}

#[test]
fn processors() {
    let lab = Lab::default();
    for name in ["youtube.toml", "vimeo.toml", "peertube.toml", "meilisearch.toml"] {
        std::fs::copy(repository().join("libs/metamorphic/definitions").join(name), lab.path(name)).unwrap();
        fuzz_file(&lab.path(name), || Definition::load(name, &lab.path("")).is_ok());
    }
}

#[test]
fn thresholds_and_known_failures() {
    let (lab, pack) = (Lab::default(), Pack::load(&repository().join("test-packs/benchmark")).unwrap());
    let test = format!("test = '{}/a'", pack.manifest.units[0].name);
    let threshold =
        format!("[[threshold]]\n{test}\nmeasurement = 'time'\nvalue = 1.5\nunit = 'ms'\nbetter = 'lower'\n");
    let path = lab.write("thresholds.toml", format!("tolerance_percent = 13\nselector = 'tv'\n{threshold}"));
    fuzz_file(path.as_ref(), || read_thresholds(path.as_ref(), &pack.manifest.units).is_ok());
    let path = lab.write("known.toml", format!("[[failure]]\n{test}\nselector = 'model = \"UE*\"'\nbug = 'B-1'\n"));
    fuzz_file(path.as_ref(), || read_known_failures(path.as_ref()).is_ok());
}

#[test]
fn selectors_and_durations() {
    fuzz("a selector", br#"(tv-* | mem_mb >= 512) & !beta & model != "Pi 4*" & kernel > 5.9"#, |bytes| {
        let selector = String::from_utf8_lossy(bytes).parse::<Selector>();
        selector.map(|selector| (selector.matches(&Profile::default()), selector.to_string())).is_ok()
    });
    fuzz("a duration", b"1h 30m 500ms", |bytes| {
        String::from_utf8_lossy(bytes).parse::<Millis>().map(|duration| duration.to_string()).is_ok()
    });
}

#[test]
fn bundles() {
    let (lab, mut bundle) = (Lab::default(), Vec::new());
    let pack = Pack::load(&repository().join("test-packs/distributed")).unwrap();
    pack.bundle().unwrap().reader().unwrap().read_to_end(&mut bundle).unwrap();
    fuzz("a bundle", &bundle, |bytes| {
        let folder = tempfile::tempdir_in(lab.path("")).unwrap();
        let is_indexed = relaylab_pack::index(std::io::Cursor::new(bytes)).is_ok();
        relaylab_pack::unpack(bytes, Digest::of(bytes), folder.path(), "x86_64").is_ok() && is_indexed
    });
}
