//! Weaving changes nothing but the checks, and with the feature off not even that.

use std::path::Path;
use std::process::Command;

use crate::package::{Package, finish, target, weaver};

#[test]
fn a_program_does_the_same_with_and_without_aspects() {
    let package = Package::program("shapes", &["std"]);
    let expected =
        "[2]\n1 Ok(2) Err(\"bailed\")\n3 2 87 87\nincluded shapes::nested::leaf elsewhere\nshapes::in_macro\n";
    let has = |text: &str| {
        let binary = std::fs::read(target().join("debug/shapes")).unwrap();
        binary.windows(text.len()).any(|bytes| bytes == text.as_bytes())
    };
    for (options, is_woven) in [(&[][..], true), (&["--no-default-features"], false)] {
        let ran = finish(package.build(options).env("RELAYLAB_ASPECTS_FILE", format!("{is_woven}"))).succeeded();
        assert_eq!(ran.stdout, expected);
        assert_eq!(package.read(&is_woven.to_string()).matches("@aspect fired").count(), if is_woven { 3 } else { 0 });
        assert_eq!([has("relaylab_aspects"), has("@aspect"), has("deepest")], [is_woven; 3]);
    }
}

/// The source of a crate that the workspace depends on.
fn source_of(name: &str) -> std::path::PathBuf {
    let mut metadata = Command::new(env!("CARGO"));
    metadata
        .args(["metadata", "--offline", "--format-version=1", "--filter-platform=host-tuple"])
        .current_dir(weaver());
    let metadata: serde_json::Value = serde_json::from_str(&finish(&mut metadata).succeeded().stdout).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == name).unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src")
}

#[test]
fn a_real_crate_passes_its_own_tests_with_a_wildcard_aspect() {
    let package = Package::new("regex-syntax", &["std"]);
    package.copy(&source_of("regex-syntax"), "src");
    let features = ["std", "unicode", "unicode-age", "unicode-bool", "unicode-case", "unicode-gencat", "unicode-perl"];
    let features = [&features[..], &["unicode-script", "unicode-segment"]].concat();
    let declared: String = features.iter().map(|feature| format!("{feature} = []\n")).collect();
    let manifest = package.read("Cargo.toml").replace("edition = \"2024\"", "edition = \"2021\"\nautobins = false");
    package.write("Cargo.toml", format!("{manifest}{declared}arbitrary = []\n[lib]\npath = 'root.rs'\n"));
    package.write("build.rs", package.read("build.rs").replace("program.rs", "lib.rs"));
    let attributes = syn::parse_file(&package.read("src/lib.rs")).unwrap().attrs;
    package.write("root.rs", quote::quote!(#(#attributes)* include!(env!("WOVEN_LIB"));).to_string());
    package
        .write("aspects.toml", "[[aspect]]\nname = 'all'\non = '*'\npre = 'true'\npost = 'true'\ntime_limit = '1h'\n");

    let report = package.folder.join("report");
    let mut test = package.cargo(&["test", "--lib", "--features", &features.join(",")]);
    let tested = finish(test.env("RELAYLAB_ASPECTS_FILE", report).env("RELAYLAB_WEAVE_LIST", "1")).succeeded();
    let passed = tested.stdout.matches("... ok\n").count();
    let woven = tested.stderr.matches(": all post ").count();
    println!("{passed} tests passed with {woven} functions woven");
    assert!(passed > 100 && woven > 500, "{passed} tests, {woven} functions");
    let report = package.read("report");
    // Some of its tests expect a panic.
    let others: Vec<_> = report.lines().filter(|line| !line.ends_with(" panicked=call")).collect();
    assert_eq!(others, ["@aspect declared regex-syntax/all", "@aspect fired regex-syntax/all"]);
}
