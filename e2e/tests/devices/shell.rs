//! Boards and phones: a real sshd on loopback, and a script in adb's place.

use std::net::{TcpListener, TcpStream};

use relaylab_e2e::{Output, until};

use super::*;

const AWKWARD: &str = "it's $(touch pwned) `touch pwned`; \"a\" * \\ ünï\n-n";

/// An sshd that accepts the key `key`, and its port.
fn sshd(lab: &Lab) -> (Process, String) {
    for key in ["host-key", "key", "other-key"].into_iter().filter(|key| !lab.path(key).exists()) {
        Output::of(lab.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", key])).exits(0);
    }
    // The lab's own address keeps the port free while the server is down.
    let host = address(lab);
    if lab.read("sshd-port").is_empty() {
        lab.write("sshd-port", TcpListener::bind((host, 0)).unwrap().local_addr().unwrap().port().to_string());
    }
    let (port, folder) = (lab.read("sshd-port"), lab.path("").display().to_string());
    lab.write("known_hosts", format!("[{host}]:{port} {}", lab.read("host-key.pub")));
    let config = lab.write(
        "sshd_config",
        format!(
            "ListenAddress {host}:{port}\nHostKey {folder}host-key\nAuthorizedKeysFile {folder}key.pub\nStrictModes no\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\nPidFile none\nSetEnv HOME={folder} LAB={folder}\n"
        ),
    );
    // A login's chatter must not get into files or facts.
    lab.write(".bashrc", "echo Welcome\n");
    let _only_root_needs_it = std::fs::create_dir_all("/run/sshd");
    let server = Process::spawn(lab.command("/usr/sbin/sshd").args(["-D", "-e", "-f", &config]), &lab.path("sshd.log"));
    until("sshd", || TcpStream::connect(format!("{host}:{port}")).ok());
    (server, port)
}

fn address(lab: &Lab) -> &str {
    lab.url.trim_start_matches("http://").split(':').next().unwrap()
}

fn ssh_device(lab: &Lab, port: &str, key: &str, extra: &str) -> Process {
    let (host_name, folder) = (address(lab), lab.path("").display().to_string());
    lab.write("boot", "first");
    let file = format!(
        "[[device]]\nname = 'board'\n{extra}\n[device.ssh]\nhost = '{host_name}'\nport = {port}\nkey = '{key}'\n\
         options = ['UserKnownHostsFile={folder}known_hosts']\nwork_dir = \"{folder}the device's disk\"\nboot_id_file = '{folder}boot'"
    );
    let host = host(lab, &file);
    lab.await_state("board", "idle");
    host
}

/// What a pack can count on, on any device with a shell.
fn commands_run_as_on_an_agent(lab: &Lab) {
    assert_eq!(lab.device("board")["facts"]["arch"], std::env::consts::ARCH);
    let (awkward, arch) = (serde_json::json!(AWKWARD), std::env::consts::ARCH);
    let manifest = format!(
        r#"
        [properties]
        text = {awkward}
        "odd.name" = "kept"
        [arch]
        {arch} = "build"
        [setup]
        command = ["sh", "-c", "sleep 600 & echo $! > $LAB/service"]
        [[test]]
        name = "text"
        command = ["./check", {awkward}]
        artifacts = ["out"]
        [[test]]
        name = "property"
        command = ["printenv", "odd.name"]
        [[test]]
        name = "tap"
        command = ["sh", "-c", "sleep 600 & echo 1..2; echo ok 1 - a; echo not ok 2 - b; exit 1"]
        format = "tap"
        [[test]]
        name = "files"
        command = ["sh", "-c", "printf '1..1\nok 1 - new\n' > new.tap"]
        format = "tap"
        results = "*.tap"
        [[test]]
        name = "hangs"
        command = ["sh", "-c", "echo $$ > hung; exec sleep 600"]
        timeout = "2s"
        [[test]]
        name = "after"
        command = ["sh", "-c", "! grep -qs '^State:.S' /proc/$(cat hung)/status && kill -0 $(cat $LAB/service) && [ -z $RELAYLAB_TOKEN ]"]
        [[test]]
        name = "255"
        command = ["sh", "-c", "exit 255"]
        [[test]]
        name = "200"
        command = ["sh", "-c", "exit 200"]
        [[test]]
        name = "crashes"
        command = ["sh", "-c", "kill -SEGV $$"]
        [[test]]
        name = "missing"
        command = ["no-such-program"]
        [[test]]
        name = "foreign"
        command = ["./foreign"]
        [[test]]
        name = "script"
        script = "a.js"
        "#
    );
    let check = r#"#!/bin/sh
        [ "$1" = "$text" ] && [ "$(cat "data/$1")" = found ] && [ ! -e pwned ] && mkdir out && cp "data/$1" out/"#;
    let data = format!("data/{}", AWKWARD.replace(['\\', '\n'], ""));
    let check = check.replace("\"data/$1\"", r#""data/$(printf %s "$1" | tr -d '\\\n')""#);
    lab.write("p/foreign", riscv_program());
    let files = [
        ("build/check", &*check),
        (&data, "found"),
        ("old.tap", "1..1\nok 1 - old\n"),
        ("a.js", "test('t', function () {});"),
    ];
    let output = lab.report(&["run", &lab.pack("p", &manifest, &files), "--device", "board"]).exits(1);
    let expected = [
        "passed text",
        "passed property",
        "passed tap/a",
        "failed tap/b",
        "passed files/new",
        "failed hangs",
        "passed after",
        "failed 255",
        "failed 200",
        "failed crashes",
        "error missing",
        "error foreign",
        "skipped script",
    ];
    let output = output.has(&expected).explains("255", "code 255").explains("crashes", "SIGSEGV");
    let output = output.explains("foreign", &format!("built for riscv64, and board is {arch}; build it for {arch}"));
    lab.harness(&["show", output.run()]).says("out/it's $(touch pwned)");
    until("the service's end", || (!relaylab_e2e::is_alive(&lab.read("service"))).then_some(()));
    assert!(!lab.path("pwned").exists());
}

#[test]
#[ignore = "needs sshd"]
fn commands_run_through_ssh() {
    let lab = Lab::start(&[], &[]);
    let (_server, port) = sshd(&lab);
    let _host = ssh_device(&lab, &port, "key", "");
    commands_run_as_on_an_agent(&lab);
    until("the device to be tidied", || (!lab.path("the device's disk/relaylab-board").exists()).then_some(()));
}

/// Like older versions of adb, the script exits with 0 when the phone is unplugged.
fn phone() -> (Lab, Process) {
    let lab = Lab::start(&[], &[]);
    let adb = r#"set +e
        [ "$1 $2 $3 $4 $#" = "-s SERIAL shell -T 5" ] || exit 99
        [ ! -e "$LAB/locked" ] || { echo "error: device unauthorized." >&2; exit 1; }
        env -i PATH="$PATH" LAB="$LAB" sh -c "$5"
        code=$?
        [ $code = 137 ] || exit $code"#;
    lab.fake_program("adb", adb);
    let host = host(
        &lab,
        &format!("[[device]]\nname = 'board'\nadb = {{ serial = 'SERIAL', work_dir = {:?} }}", lab.path("phone")),
    );
    lab.await_state("board", "idle");
    (lab, host)
}

#[test]
fn commands_run_through_adb() {
    let (lab, _host) = phone();
    commands_run_as_on_an_agent(&lab);
}

#[test]
fn a_phone_that_drops_out_or_is_locked_never_passes() {
    let (lab, _host) = phone();
    let pack = lab.pack(
        "p",
        "[[test]]\nname = 'a'\ncommand = ['sh', '-c', 'kill -9 $PPID']\n[[test]]\nname = 'b'\ncommand = ['true']",
        &[],
    );
    lab.report(&["run", &pack]).exits(3).has(&["error a", "passed b"]).explains("a", "lost the connection to board");
    lab.write("locked", "");
    let output = lab.report(&["run", &pack]).exits(3).says("cannot reach board through adb: allow this computer");
    assert_eq!((output.count("error"), output.count("not_run")), (1, 2));
}

#[test]
#[ignore = "needs sshd"]
fn a_refused_key_is_an_error_and_no_reason_to_cut_the_power() {
    let lab = Lab::start(&[], &[]);
    let (_server, port) = sshd(&lab);
    let _host = ssh_device(&lab, &port, "other-key", "power_cycle = ['touch', 'cycled']");
    let pack = lab.pack("p", "[[test]]\nname = 't'\ncommand = ['true']", &[]);
    let output = lab
        .report(&["run", &pack])
        .exits(3)
        .says("cannot reach board through ssh: it refuses the ssh key; add the key");
    assert_eq!((output.count("error"), output.count("not_run")), (1, 1));
    assert!(!lab.path("cycled").exists());

    lab.write("key.pub", lab.read("other-key.pub"));
    lab.report(&["run", &pack]).exits(0);
    until("its facts", || lab.device("board")["facts"]["kernel"].as_str().map(drop));
}

#[test]
#[ignore = "needs sshd"]
fn a_board_that_dies_is_power_cycled_and_set_up_again_and_one_that_reboots_is_waited_for() {
    let lab = Lab::start(&[], &[]);
    let (mut server, port) = sshd(&lab);
    let _host = ssh_device(&lab, &port, "key", "power_cycle = ['touch', 'cycled']");
    let manifest = r#"
        setup.command = ["sh", "-c", "cp $LAB/boot set-up-in"]
        [[test]]
        name = "dies"
        command = ["sh", "-c", "touch $LAB/dying; until [ -e $LAB/dead ]; do sleep 0.05; done; kill -9 $(cut -d ' ' -f 4 /proc/$PPID/stat) $PPID"]
        [[test]]
        name = "after"
        command = ["grep", "second", "set-up-in"]
        [[test]]
        name = "reboots"
        reboot = ["sh", "-c", "echo third > $LAB/boot"]
        command = ["grep", "second", "set-up-in"]
        [[test]]
        name = "stays up"
        reboot = ["true"]
        reboot_timeout = "2s"
        command = ["true"]
    "#;
    let run = lab.detach(&[&lab.pack("p", manifest, &[])]);
    lab.await_file("dying");
    server.kill();
    lab.write("dead", "");
    lab.await_file("cycled");
    lab.write("boot", "second");
    let _server = sshd(&lab);
    let output = lab.report(&["watch", &run]).has(&["error dies", "passed after", "passed reboots", "failed stays up"]);
    output.explains("dies", "lost the connection to board").explains("stays up", "did not reboot");
}

/// Scripts take the place of ssh and adb, so nothing reaches the addresses that the examples name.
#[test]
fn the_manuals_boards_and_phone_run_a_command() {
    let lab = Lab::start(&[], &[]);
    for tool in ["ssh", "adb"] {
        lab.fake_program(
            tool,
            r#"for script; do echo "$script" | head -n 1; done >> $LAB/arguments; exec sh -c "$script""#,
        );
    }
    lab.write("keys/lab", "");
    let file = example("stand-ins", "toml", "pi-3") + &example("stand-ins", "toml", "gateway");
    let _host = host(
        &lab,
        &file
            .replace(" = { host", &format!(" = {{ work_dir = {:?}, host", lab.path("boards")))
            .replace("{ serial", &format!("{{ work_dir = {:?}, serial", lab.path("phone"))),
    );
    ["pi-3", "gateway", "pixel"].iter().for_each(|name| lab.await_state(name, "idle"));
    assert_eq!(lab.report(&["exec", "--all", "--", "true"]).exits(0).count("passed"), 3);
    for argument in ["root@192.168.1.23", "2222", "ProxyJump=bastion", "1A2B3C4D"] {
        assert!(lab.read("arguments").contains(argument), "{argument}");
    }
}
