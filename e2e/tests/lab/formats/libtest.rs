//! Real libtest programs, directly and through Cargo's runner.

use relaylab_e2e::{Lab, Output, binary};

const SOURCE: &str = r#"
#[test] fn aborts() { if std::path::Path::new(&std::env::var("LAB").unwrap()).join("crash").exists() { std::process::abort() } }
#[test] fn fails() { println!("tuning\nok"); panic!("no signal") }
#[test] #[ignore = "no disk"] fn records() {}
#[test] #[should_panic] fn refuses() { panic!() }
mod talks { #[test] fn loudly() { print!("no newline") } }
"#;

const CASES: [&str; 5] =
    ["passed tv/aborts", "failed tv/fails", "skipped tv/records", "passed tv/refuses", "passed tv/talks::loudly"];

fn lab_with_program() -> Lab {
    let lab = Lab::start(&[], &["board"]);
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    Output::of(lab.command(rustc).args(["--test", "-Cstrip=symbols", &lab.write("tv.rs", SOURCE)])).exits(0);
    lab
}

#[test]
fn a_libtest_program_gives_the_counts_of_its_own_summary() {
    let lab = lab_with_program();
    let exec =
        |options: &[&str]| lab.report(&[&["exec", "--format", "libtest", "--", "./tv"], options].concat()).exits(1);
    Output::of(&mut lab.command(lab.path("tv"))).says("3 passed; 1 failed; 1 ignored");
    for options in [&["--test-threads=4"][..], &["--test-threads=1", "--color=always"], &["--show-output"]] {
        let output = exec(options).has(&CASES).explains("tv/fails", "no signal").explains("tv/records", "no disk");
        assert!(output.result("tv/fails")["log"].as_str().unwrap().contains("tuning"));
    }
    exec(&["--nocapture", "--test-threads=1"]).has(&CASES);
    let output = exec(&["-q"]).explains("tv/fails", "no signal");
    assert_eq!(["passed", "failed", "skipped", "error"].map(|status| output.count(status)), [3, 1, 1, 0]);
}

#[test]
fn with_a_list_an_abort_does_not_hide_the_other_tests() {
    let lab = lab_with_program();
    lab.write("crash", "");
    for threads in ["--test-threads=1", "--test-threads=4"] {
        let output = lab.report(&["exec", "--format", "libtest", "--list", "--", "./tv", threads]).exits(1);
        output.has(&[&["failed tv/aborts"], &CASES[1..]].concat()).explains("tv/aborts", "never ended");
    }
}

#[test]
fn a_test_that_was_being_reported_is_not_blamed_for_the_abort_of_another() {
    let lab = Lab::default();
    let program = r#"case "$*" in
        --list) echo 'aborts: test'; echo 'works: test' ;;
        '--exact aborts') echo 'running 1 test'; kill -ABRT $$ ;;
        '--exact works') echo 'running 1 test'; echo 'test works ... ok'; echo 'test result: ok. 1 passed; 0 failed; 0 ignored' ;;
        *) echo 'running 2 tests'; printf 'test works ... '; kill -ABRT $$ ;;
    esac"#;
    let manifest = "[[test]]\nname = 'tv'\ncommand = ['sh', 'tv.sh']\nformat = 'libtest'\nlist = true";
    lab.report(&["run", &lab.pack("p", manifest, &[("tv.sh", program)])]).has(&["failed tv/aborts", "passed tv/works"]);
}

#[test]
fn cargo_runs_a_crates_tests_on_a_device() {
    let lab = Lab::start(&[], &["board"]);
    lab.write("tv/Cargo.toml", "[package]\nname = 'tv'\nedition = '2024'\n[lib]\ndoctest = false\n[workspace]");
    lab.write("tv/src/lib.rs", "");
    lab.write("tv/tests/tv.rs", SOURCE);
    let version = Output::of(lab.command(env!("CARGO")).arg("-vV")).stdout;
    let host = version.lines().find_map(|line| line.strip_prefix("host: ")).unwrap().to_uppercase().replace('-', "_");
    let runner =
        format!("{} exec --format libtest --json {} --", binary("harness").display(), lab.path("r.json").display());
    let cargo_test = |options: &[&str]| {
        let mut cargo = lab.command(env!("CARGO"));
        cargo.args(["test", "--offline", "--manifest-path=tv/Cargo.toml", "--target-dir=target", "--"]).args(options);
        Output::of(cargo.env(format!("CARGO_TARGET_{host}_RUNNER"), &runner)).with_report(&lab.read("r.json"))
    };
    cargo_test(&[]).exits(1).has(&CASES);
    cargo_test(&["--skip", "fails"]).exits(0).has(&[&CASES[..1], &CASES[2..]].concat());
}
