//! Seeded fuzzing of the parsers that read users' files: each gives a value or a message, and never panics.
//! Parsers that a crate keeps to itself have theirs beside them.

use std::io::Read;

use relaylab_damage::{fuzz, fuzz_file, fuzz_text};
use relaylab_e2e::{Lab, repository, unit};
use relaylab_metamorphic::{Definition, Program, Settings, fill};
use relaylab_pack::{Pack, read_known_failures, read_scenario, read_thresholds};
use relaylab_protocol::{Digest, Millis, Profile, Selector, Token};

use crate::copy_pack;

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
    fuzz_text("a selector", r#"(tv-* | mem_mb >= 512) & !beta & model != "Pi 4*" & kernel > 5.9"#, |text| {
        text.parse::<Selector>().map(|selector| (selector.matches(&Profile::default()), selector.to_string())).is_ok()
    });
    fuzz_text("a duration", "1h 30m 500ms", |text| text.parse::<Millis>().map(|duration| duration.to_string()).is_ok());
}

#[test]
fn tokens() {
    fuzz_text("a token", &format!("rl_00ff~sha256-{}", Digest::of(b"")), |text| {
        let token = Token::from(text);
        assert_eq!(token.reveal().to_lowercase(), text.trim_start_matches('\u{feff}').trim().to_lowercase());
        token.pin.is_some()
    });
}

#[test]
fn recordings_and_settings() {
    let lab = Lab::default();
    let path = lab.write("recording.csv", "A title\r\ninput;Results;error\r\n1f;\"[\"\"a;b\"\"]\";\r\n2e;;spent\r\n");
    fuzz_file(path.as_ref(), || Definition::load("recording.csv", &lab.path("")).is_ok());
    lab.write("command.toml", "command.run = ['x']");
    let properties = Settings::from([("count".into(), "50".into())]);
    fuzz_text("a rate", "{count}/1m 30s", |text| {
        let definition = Definition::load("command.toml", &lab.path("")).unwrap();
        fill(text, &properties).and_then(|rate| definition.with([("rate".into(), rate)].into())).is_ok()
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

#[test]
fn results_of_an_offline_run() {
    let lab = Lab::default();
    let pack = lab.pack("p", &unit("t", "echo kept > log", "artifacts = ['log']"), &[]);
    lab.shell(&format!("harness bundle {pack} -o p.bundle; HOME=$LAB microagent run p.bundle -o results"));
    fuzz_file(&lab.path("results"), || {
        let output = lab.harness(&["import", "results"]);
        assert!(matches!(output.code, Some(0 | 2)), "{output}");
        output.code == Some(0)
    });
}
