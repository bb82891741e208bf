//! Each of the weaver's diagnostics fails a real build, and so does bad code in an aspect, at its own line.

use crate::package::{Package, finish};

const PROGRAM: &str = "struct Sensor;
impl Sensor {
    fn receive(&self, level: u32) -> u32 { self.first(); self.second(); level }
    fn first(&self) {}
    fn second(&self) {}
    const fn zero() -> u32 { 0 }
    #[track_caller] fn tracked(&self) {}
    fn halt(&self) -> ! { loop {} }
}
fn main() {}
";

/// The lines of an aspect after its name, parted by `; `, and what the build says of them.
const ASPECTS: &[(&str, &str)] = &[
    (
        "on = 'Sensor::recieve'; pre = 'true'",
        "aspects.toml:3:6: `Sensor::recieve` matches no function; did you mean `Sensor::receive`?",
    ),
    ("on = ['first', 'motor::*']; pre = 'true'", "`motor::*` matches no function"),
    ("on = '*'; except = 'third'; pre = 'true'", "aspects.toml:4:10: `third` matches no function"),
    (
        "on = 'fir*'; except = 'first'; pre = 'true'",
        "every function that `fir*` matches is in `except` or cannot be woven",
    ),
    ("on = 'receive(u32)'; pre = 'true'", "`receive(u32)` is not a pointcut"),
    ("on = []; pre = 'true'", "this list is empty"),
    ("on = 3; pre = 'true'", "expected a string or a list of strings"),
    ("on = '@input'; pre = 'true'", "no `[pointcuts]` table defines `input`"),
    ("on = 'zero'; pre = 'true'", "`Sensor::zero` at src/program.rs:6 cannot be woven: it is a `const fn`"),
    ("on = 'halt'; post = 'true'", "cannot be woven: it never returns"),
    ("on = 'tracked'; post = 'true'", "would undo its `#[track_caller]`"),
    ("on = 'receive'; pre = 'self.receive(1) > 0'", "the check itself calls it"),
    (
        "from = 'frist'; to = 'second'; pre = 'true'",
        "`frist` matches no call outside closures and macros; did you mean `first`?",
    ),
    ("from = 'second'; to = 'first'; pre = 'true'", "no function calls `second` and later `first`"),
    ("from = 'first'; pre = 'true'", "needs both `from` and `to`"),
    ("from = 'first'; to = 'second'; post = 'true'", "has a region, which has no result or log"),
    ("on = 'receive'", "aspects.toml:2:8: `a` checks nothing"),
    ("pre = 'true'", "has no pointcut"),
    ("on = 'receive'; per = 'true'", "aspects.toml:4:1: unknown field `per`"),
    ("on = 'receive", "aspects.toml:3:14: invalid literal string"),
    ("on = 'receive'; pre = 'level >'", "aspects.toml:4:8: `level >` is not a Rust expression"),
    ("on = 'receive'; time_limit = '100'", "`100` is not a duration from 1us to 1h"),
    ("on = 'receive'; time_limit = '1s'; refuse = '0'", "cannot `refuse`"),
    ("on = 'receive'; pre = 'true'; wait = '1s'", "has `wait`, which is for `min_free_bytes`"),
    ("on = 'receive'; pre = 'true'; old = { x = 'level' }", "has `old`, which only `post` can use"),
    ("on = 'receive'; post = 'true'; old = { fn = 'level' }", "`fn` cannot be a variable's name"),
    ("on = 'receive'; time_limit = '1s'; show = 'level'", "has `show`, which is for `pre` and `post`"),
    ("on = 'receive'; pre = 'true'; state = 'level'", "has `state` or `done_by`, but no `order`"),
    ("on = 'receive'; order = 'first -> second'", "so it takes no `on`"),
    ("order = 'first, second'", "each entry of `order` is a chain"),
    ("order = 'first -> Sensor::first'", "`Sensor::first` is two states of `order`"),
    ("on = 'receive'; state = 'level'; order = 'Off -> On'", "`Off` is not a state"),
    (
        "on = 'first'; pre = 'true'; [[aspect]]; name = 'a'; on = 'first'; pre = 'true'",
        "`a` is also the name of the aspect at aspects.toml:2",
    ),
    ("on = 'first'; pre = 'true'; [[aspect]]; name = 'a b'", "an aspect's name is 1 to 64 letters"),
    ("on = 'first'; pre = 'true'; [runtime]; queue = 10", "`queue` must be a power of two"),
    // The compiler's own.
    (
        "on = 'receive'; time_limit = '1s'",
        "aspects.toml:2:8: error[E0080]: evaluation panicked: `a` needs `clock` in a `[runtime]` table",
    ),
    ("on = 'receive'; min_free_bytes = 1", "`a` needs `free_memory` in a `[runtime]` table"),
    ("on = 'receive'; pre = 'true && levle > 0'", "aspects.toml:4:16: error[E0425]: cannot find value `levle`"),
    ("on = 'receive'; pre = '''; true; && level > \"x\"'''", "aspects.toml:6:12: error[E0308]"),
    ("on = 'receive'; pre = 'true'; refuse = 'None'", "aspects.toml:5:11: error[E0308]"),
];

const GOOD: &str = "[[aspect]]\nname = 'a'\non = 'receive'\npre = 'level > 0'\npost = 'result == level'\n";

#[track_caller]
fn assert_fails(package: &Package, message: &str) {
    let built = finish(&mut package.cargo(&["check", "--message-format=short"]));
    assert!(!built.success && built.stderr.contains(message), "expected: {message}\n{}", built.stderr);
}

fn package(name: &'static str) -> Package {
    let package = Package::new(name, &[]);
    package.write("src/program.rs", PROGRAM);
    package.write("aspects.toml", GOOD);
    finish(&mut package.cargo(&["check"])).succeeded();
    package
}

#[test]
fn faults_in_an_aspect() {
    let package = package("bad-aspect");
    let states: Vec<_> = (0..31).map(|state| state.to_string()).collect();
    let many_states = format!("on = 'receive'; state = 'level'; order = '{}'", states.join(" -> "));
    for (lines, message) in [ASPECTS, &[(&many_states, "`order` has more than 30 states")]].concat() {
        package.write("aspects.toml", format!("[[aspect]]\nname = 'a'\n{}\n", lines.replace("; ", "\n")));
        assert_fails(&package, message);
    }
}

#[test]
fn faults_among_the_files() {
    let package = package("bad-files");
    package.write(
        "build.rs",
        r#"fn main() { relaylab_aspects_weaver::weave("src/program.rs", &["aspects.toml", "more"]) }"#,
    );
    assert_fails(&package, "more: cannot be read");
    package.write("console.rs", "");
    package.write("more/console.rs", "");
    for (text, message) in [
        ("[runtime]\nqueue = 8\n", "more/b.toml:2:9: `queue` is also set at aspects.toml:2"),
        ("[pointcuts]\ninput = 'receive'\n", "more/b.toml:2:9: the pointcut `input` is defined twice"),
        ("code = 'console.rs'\n", "another `code` file is named `console` too"),
        ("code = 'missing.rs'\n", "`missing.rs` is not a Rust module's file beside this one"),
        ("# To come.\n", "aspects.toml, more: no `.toml` file here has an `[[aspect]]`"),
        (&" ".repeat(17 << 20), "aspects.toml: larger than 16 MiB"),
    ] {
        package.write("aspects.toml", text);
        package.write("more/b.toml", text);
        assert_fails(&package, message);
    }
}

#[test]
fn faults_in_the_program() {
    let package = package("bad-program");
    let functions: String = (0..33_000).map(|number| format!("fn f{number}() {{}}\n")).collect();
    for (program, message) in [
        (format!("{PROGRAM}fn (\n) {{}}"), "src/program.rs:11:4: not valid Rust"),
        (
            format!("#![no_implicit_prelude]\n{PROGRAM}"),
            "src/program.rs:1:1: this attribute has an effect only in the crate's root; move it to src/main.rs",
        ),
        (format!("//! Docs.\n{PROGRAM}fn f() -> u8 {{ \"\" }}"), "src/program.rs:12:16: error[E0308]"),
    ] {
        package.write("src/program.rs", program);
        assert_fails(&package, message);
    }
    package.write("aspects.toml", "[[aspect]]\nname = 'a'\non = '*'\npre = 'true'\ntime_limit = '1s'\n");
    package.write("src/program.rs", functions);
    assert_fails(&package, "more than 65535 checks to weave");
    package.write("src/main.rs", "fn main() {}");
    assert_fails(&package, "no crate root includes it, so nothing would be checked");
}
