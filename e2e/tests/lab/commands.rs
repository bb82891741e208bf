//! Command units, set-up and tear-down, artifacts and `harness exec`.

use relaylab_e2e::{Lab, is_alive, unit, until};

#[test]
fn a_command_is_judged_by_how_it_ends() {
    let lab = Lab::default();
    let manifest = [
        "[properties]\nword = 'two words; $HOME'\n".into(),
        unit("passes", r#"[ "$word" = 'two words; $HOME' ] && [ -f pack.toml ] && [ $RELAYLAB_DEVICE = local ]"#, ""),
        unit("fails", "echo out; echo err >&2; exit 7", ""),
        unit("crashes", "kill -SEGV $$", ""),
        unit("cut", "echo 1..2; echo ok 1 a", "format = 'tap'"),
        unit("lies", "echo 1..1; echo ok 1 a; exit 1", "format = 'tap'"),
        unit("silent", "true", "format = 'tap'"),
        "[[test]]\nname = 'absent'\ncommand = ['no-such-program']\n".into(),
        "[[test]]\nname = 'lost run bit'\ncommand = ['./ok.sh']\n".into(),
        "[[test]]\nname = 'crlf'\ncommand = ['./crlf']\n".into(),
    ];
    let pack = lab.pack("p", &manifest.concat(), &[("ok.sh", "#!/bin/sh\n"), ("crlf", "#!/bin/sh\r\n")]);
    let output = lab.report(&["run", &pack]).exits(1).explains("fails", "code 7").explains("crashes", "SIGSEGV");
    assert_eq!(output.result("fails")["log"], "out\nerr\n");
    output.explains("absent", "no such program").explains("crlf", "Windows line endings").has(&[
        "passed passes",
        "failed fails",
        "failed crashes",
        "passed cut/a",
        "error cut",
        "passed lies/a",
        "failed lies",
        "error silent",
        "error absent",
        "passed lost run bit",
        "error crlf",
    ]);
}

#[test]
fn a_command_that_hangs_floods_or_prints_garbage_hurts_only_itself() {
    let lab = Lab::start(&[], &["box"]);
    let hang = "trap '' TERM; sleep 600 & echo $! > $LAB/child; setsid sleep 600 & echo $! > $LAB/daemon; wait";
    let manifest = [
        unit("hangs", hang, "timeout = '3s'"),
        unit("floods", "yes", "timeout = '1s'"),
        unit("talks", "echo first; yes | head -c 3000000; echo last; exit 1", ""),
        unit("garbage", r"printf '1..1\nnot ok 1 a\377\000b \033[31mred\n'", "format = 'tap'"),
        unit("leaves", "sleep 600 & echo $! > $LAB/left", ""),
        unit("after", "true", ""),
    ];
    let output = lab.report(&["run", &lab.pack("p", &manifest.concat(), &[]), "--artifacts", "out"]).exits(1);
    assert_eq!((output.count("failed"), output.count("passed"), output.results().len()), (4, 2, 6), "{output}");
    let log = output.result("talks")["log"].as_str().unwrap();
    assert!(log.starts_with("first\n") && log.ends_with("last\n") && log.contains("left out") && log.len() < 70_000);
    assert_eq!(lab.read("out/box/talks/output.log").len(), 3_000_011);
    assert!(!output.explains("hangs", "timed out after 3s").stdout.contains(['\x1b', '\0']));
    for file in ["child", "daemon", "left"] {
        until("its processes to be killed", || (!is_alive(&lab.read(file))).then_some(()));
    }
}

#[test]
fn tests_inherit_no_lab_token_and_no_earlier_jobs_files() {
    let lab = Lab::start(&[], &["box"]);
    let pack = lab.pack("p", &unit("t", "! env | grep -e token-for-tests && [ ! -e old ] && touch old", ""), &[]);
    lab.harness(&["run", &pack]).exits(0);
    lab.harness(&["run", &pack]).exits(0);
}

#[test]
fn output_is_live_and_artifacts_are_kept() {
    let lab = Lab::start(&[], &["box"]);
    let shell = "echo started; until [ -e $LAB/go ]; do sleep 0.02; done; mkdir -p shots/a; echo png > shots/a/1.png; touch no.txt";
    let pack = lab.pack("p", &unit("t", shell, "artifacts = ['**/*.png']"), &[]);
    let mut harness = lab.spawn("harness", &["run", &pack, "--verbose"], "harness.log");
    harness.await_output("box | started");
    lab.write("go", "");
    assert_eq!(harness.exit_code(), Some(0));
    lab.harness(&["show", "--artifacts", "out"]).exits(0).says("1 artifact").says("box/t/shots/a/1.png");
    assert_eq!(lab.read("out/box/t/shots/a/1.png"), "png\n");
    lab.harness(&["show", "1", "--test", "t"]).says("| started");
    lab.harness(&["show", "1", "--output"]).says("t on box\nstarted");
}

#[test]
fn set_up_serves_the_units_and_tear_down_always_follows() {
    let lab = Lab::default();
    let hooks = r#"
        [properties]
        setup = "true"
        teardown = "true"
        [setup]
        command = ["sh", "-c", "sleep 600 & echo $! > service; cp service $LAB; echo hello; $setup"]
        [teardown]
        command = ["sh", "-c", "echo down >> $LAB/log; $teardown"]
    "#;
    let pack =
        lab.pack("p", &(hooks.to_owned() + &unit("a", "kill -0 $(cat service)", "") + &unit("b", "true", "")), &[]);
    lab.report(&["run", &pack]).exits(0).has(&["passed a", "passed b"]);
    until("the service to be killed", || (!is_alive(&lab.read("service"))).then_some(()));
    lab.report(&["run", &pack, "--set", "setup=false"])
        .exits(3)
        .has(&["error (set-up)", "not_run a", "not_run b"])
        .says("| hello");
    lab.report(&["rerun", "--set", "setup=true"]).exits(0).has(&["passed a", "passed b"]);
    lab.report(&["run", &pack, "--set", "teardown=false"]).exits(3).has(&["passed a", "passed b", "error (tear-down)"]);
    assert_eq!(lab.read("log"), "down\n".repeat(4));
}

#[test]
fn each_architecture_gets_its_own_files() {
    let lab = Lab::default();
    let arch = std::env::consts::ARCH;
    let test = unit("t", "[ $(cat bin/tool) = mine ] && [ ! -e other ]", "");
    let files = [("bin/tool", "generic"), ("mine/bin/tool", "mine"), ("other/bin/tool", "other")];
    lab.harness(&["run", &lab.pack("p", &format!("[arch]\n{arch} = 'mine'\nsparc = 'other'\n{test}"), &files)])
        .exits(0);
    lab.harness(&["run", &lab.pack("q", &format!("[arch]\nsparc = 'other'\n{test}"), &files)])
        .exits(3)
        .says(&format!("none for {arch}"));
}

#[test]
fn exec_ships_a_script_to_one_device_and_passes_its_output_through() {
    let lab = Lab::start(&[], &["a", "b"]);
    lab.write("check.sh", "#!/bin/sh\necho 1..2\necho \"ok 1 $1\"\ncat data/line\n");
    lab.write("data/line", "not ok 2 second\n");
    let output = lab.report(&["exec", "--format", "tap", "--file", "data", "--", "./check.sh", "it's $text"]).exits(1);
    assert_eq!(output.stdout, "1..2\nok 1 it's $text\nnot ok 2 second\n");
    output.has(&["passed check.sh/it's $text", "failed check.sh/second"]);
    assert_eq!(lab.harness(&["exec", "-d", "b", "--", "sh", "-c", "echo $RELAYLAB_DEVICE"]).exits(0).stdout, "b\n");
    lab.report(&["exec", "--all", "--", "grep", "-q", "second", "data/line"])
        .exits(0)
        .has(&["passed grep", "passed grep"]);
    lab.harness(&["exec", "--", "./missing"]).exits(2).says("no program ./missing");
}
