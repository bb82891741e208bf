//! What the checks and reactions do, on the runtime without `std`.

use crate::package::{Package, finish};

#[test]
fn checks_and_reactions() {
    let package = Package::program("checks", &[]);
    assert_eq!(finish(&mut package.build(&[])).succeeded().stdout, package.read("expected.txt"));

    let list = finish(package.cargo(&["build"]).env("RELAYLAB_WEAVE_LIST", "1")).succeeded().stderr;
    assert!(list.contains("funds pre Account::withdraw at src/program.rs:20\n"), "{list}");
    assert!(list.contains("room memory shoot at src/program.rs:67\n"), "{list}");
}

#[test]
fn checks_after_a_call_keep_its_drops_and_closures_and_no_panic_passes() {
    let package = Package::program("exits", &["std"]);
    package.write("build.rs", package.read("build.rs").replace("aspects.toml", "aspects"));
    let plain = finish(&mut package.build(&["--no-default-features"])).succeeded().stdout;
    assert!(plain.starts_with("other self local e c b _ a ") && plain.ends_with("16 [2] 3\n"), "{plain}");
    assert_eq!(finish(package.build(&[]).env("RELAYLAB_ASPECTS_FILE", "report")).succeeded().stdout, plain);

    let report = package.read("report");
    let violations = report.lines().filter_map(|line| line.strip_prefix("@aspect violated exits/"));
    let violations: Vec<_> =
        violations.map(|line| (line.split(' ').next().unwrap(), line.rsplit("panicked=").next().unwrap())).collect();
    let in_checks = ["pre", "post", "old", "show", "state"].map(|aspect| (aspect, "check"));
    assert_eq!(violations, [&in_checks[..], &[("body", "call"); 2]].concat());
    for (aspect, has_fired) in [("reads", true), ("calls", true), ("cancelled", false), ("unfinished", false)] {
        assert_eq!(report.contains(&format!("@aspect fired exits/{aspect}\n")), has_fired, "{report}");
    }

    // Only moving `a` before the check and dropping `_b` after it would let this read `_b`.
    package.write("aspects/late.toml", "[[aspect]]\nname = 'late'\non = 'reading'\npost = '_b.0.len() == 1'");
    let refused = finish(&mut package.cargo(&["build"]));
    assert!(!refused.success && refused.stderr.contains("borrow of moved value: `a`"), "{}", refused.stderr);
    package.write("aspects/late.toml", package.read("aspects/late.toml").replace("_b.0", "b") + "\nold.b = '_b.0'");
    assert_eq!(finish(&mut package.build(&[])).succeeded().stdout, plain);
}
