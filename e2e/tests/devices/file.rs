//! Mistakes in the stand-in file and in firmware tests.

use relaylab_e2e::{Lab, Output, binary};

use super::*;

#[test]
fn a_mistake_in_the_file_is_pointed_at_before_anything_enrols() {
    let lab = Lab::default();
    let serial =
        |port: &str, flash: &str| format!("serial = {{ port = '{port}', flash = [{flash}], reset = ['r'] }}\n");
    let board = serial("/dev/a", "'f', '{image}'");
    for (rest, expected) in [
        (String::new(), "2:8: a device needs exactly one of"),
        (format!("{board}adb.serial = 's'"), "2:8: a device needs exactly one of"),
        ("ssh.hots = 'h'".into(), "3:5: unknown key `hots`; did you mean `host`?"),
        ("ssh.host = '-oProxyCommand=x'".into(), "cannot be empty or start with `-`"),
        ("ssh = { host = 'h', work_dir = '~/x' }".into(), "starting with `/`"),
        ("tv.launch = 'open it'".into(), "a program and its arguments"),
        ("tv.launch = ['open', '{image}']".into(), "`launch` is not given {image}"),
        (serial("/dev/a", "'f'"), "`flash` must have {image}"),
        (format!("{board}facts.list = [1]"), "the fact `list` must be text"),
        (format!("{board}timeout = 5"), "with a unit"),
        (format!("{board}[[device]]\nname = 'a'\nadb.serial = 's'"), "5:8: another device has the name `a`"),
        (format!("{board}[[device]]\nname = 'b'\n{board}"), "another device has the port `/dev/a`"),
    ] {
        lab.write("f.toml", format!("[[device]]\nname = 'a'\n{rest}\n"));
        let arguments = ["--relay", "http://127.0.0.1:1", "--state-dir", "state", "--stand-ins", "f.toml"];
        Output::of(lab.command(binary("microagent")).args(arguments)).exits(2).says(expected);
    }
    assert!(!lab.path("state").exists());
}

#[test]
fn a_firmware_test_needs_a_format_that_marks_its_end_and_a_microcontroller() {
    let lab = Lab::default();
    let pack =
        |keys: &str| lab.pack("p", &format!("[[test]]\nname = 't'\nfirmware = 'a.bin'\n{keys}"), &[("a.bin", "")]);
    for (keys, expected) in [
        ("", "`firmware` needs format"),
        ("format = 'junit'", "`firmware` needs format"),
        ("format = 'unity'\nresults = 'x'", "`results` applies only to a test with `command`"),
        ("format = 'unity'\ncommand = ['true']", "needs exactly one of"),
    ] {
        lab.harness(&["check", &pack(keys)]).exits(2).says(expected);
    }
    lab.harness(&["run", &pack("format = 'unity'")]).exits(2).says("no device can execute this pack");
}

#[test]
fn a_name_that_is_taken_stops_only_that_device() {
    let lab = Lab::start(&[], &["taken"]);
    let device = |name: &str| {
        format!("[[device]]\nname = '{name}'\nserial = {{ port = '{name}', flash = ['{{image}}'], reset = ['r'] }}\n")
    };
    let mut host = host(&lab, &(device("taken") + &device("free")));
    host.await_output("a device named taken is already enrolled");
    lab.await_state("free", "idle");
}

#[test]
fn a_program_for_another_architecture_is_an_error_on_the_agents_own_machine() {
    let lab = Lab::start(&[], &["box"]);
    lab.write("p/program", riscv_program());
    let pack = lab.pack("p", "[[test]]\nname = 't'\ncommand = ['./program']", &[]);
    lab.report(&["run", &pack]).exits(3).has(&["error t"]).explains("t", "built for riscv64, and box is ");
}

#[test]
#[ignore = "needs ssh"]
fn a_device_that_never_answers_is_quarantined() {
    let lab = Lab::start(&[], &[]);
    let _host = host(&lab, "[[device]]\nname = 'closed'\nssh = { host = '127.0.0.1', port = 1 }");
    lab.await_state("closed", "idle");
    (0..3).for_each(|_| _ = lab.harness(&["exec", "--device", "closed", "--", "true"]).exits(3).says("refused"));
    assert_eq!(lab.device("closed")["state"], "quarantined");
}
