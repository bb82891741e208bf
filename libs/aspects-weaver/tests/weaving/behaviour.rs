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
