//! Damaged aspect files and programs give a diagnostic, or a woven program that is still Rust.

use relaylab_damage::fuzz_file;

use super::*;

/// A copy of one of the tests' programs.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn of(program: &str) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        let original = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(program);
        for file in walkdir::WalkDir::new(original).into_iter().flatten().filter(|entry| entry.path().is_file()) {
            scratch.write(file.relative_path(), &fs::read_to_string(file.path()).unwrap());
        }
        scratch.write("Cargo.toml", "");
        scratch.write("src/main.rs", r#"include!(env!("WOVEN_PROGRAM"));"#);
        scratch
    }

    fn write(&self, name: impl AsRef<Path>, text: &str) {
        source::write(&self.0.path().join(name), text).unwrap();
    }

    fn weave(&self) -> Result<(), String> {
        let build = Build {
            name: "p".into(),
            package: self.0.path().into(),
            program: "src/program.rs".into(),
            aspects: vec!["aspects.toml".into()],
            variable: "WOVEN_PROGRAM".into(),
            out: self.0.path().join("out"),
        };
        nesting::with_room(|| {
            build.run().map_err(|Faults(faults)| faults[0].0.clone())?;
            Source::read(&build.out, "src/program.rs".as_ref()).and_then(|woven| woven.syntax()).unwrap();
            Ok(())
        })
    }
}

#[test]
fn damaged_aspects_and_programs() {
    for (program, file) in [("checks", "aspects.toml"), ("checks", "src/program.rs"), ("hosted", "aspects.toml")] {
        let scratch = Scratch::of(program);
        fuzz_file(&scratch.0.path().join(file), || scratch.weave().is_ok());
    }
}

#[test]
fn code_and_pointcuts_past_a_limit_are_refused() {
    let scratch = Scratch::of("hosted");
    let weave = |on: &str, pre: &str| {
        scratch.write("aspects.toml", &format!("[[aspect]]\nname = 'a'\non = '{on}'\npre = '{pre}'"));
        scratch.weave()
    };
    let nested = |depth| format!("{}true{}", "(".repeat(depth), ")".repeat(depth));
    assert_eq!(weave(&format!("{}main", "**::".repeat(250)), &nested(256)), Ok(()));
    assert_eq!(weave("main", &format!("{}{{ true }}", "if true { true } else ".repeat(5000))), Ok(()));
    for pre in [nested(257), nested(100_000), "!".repeat(100_000) + "true"] {
        assert!(weave("main", &pre).unwrap_err().ends_with("it nests more than 256 deep"));
    }
    assert!(weave("main", &"9".repeat(400_000)).unwrap_err().ends_with("number is longer than 1 KiB"));
    assert!(weave(&"a".repeat(1025), "true").unwrap_err().contains("longer than 1 KiB"));
}
