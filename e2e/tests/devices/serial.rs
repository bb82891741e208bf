//! A Cortex-M3 in QEMU, as a microcontroller on a serial port.

use relaylab_e2e::{Output, repository};

use super::*;

fn rig(file: &str) -> String {
    repository().join("e2e/tests/devices/board").join(file).display().to_string()
}

fn power_up(lab: &Lab) -> Process {
    let board = Process::spawn(lab.command("python3").args([&rig("board.py"), "power"]), &lab.path("board.log"));
    lab.await_file("probe");
    board
}

fn stand_in(lab: &Lab, extra: &str) -> Process {
    let tool = rig("board.py");
    let file = format!(
        "[[device]]\nname = 'mcu'\ntags = ['m3']\nfacts = {{ arch = 'arm', ram_kb = 64 }}\n{extra}\n[device.serial]\nport = 'port'\n\
         flash = ['python3', '{tool}', 'flash', '{{image}}']\nreset = ['python3', '{tool}', 'reset']\nsettle = '50ms'"
    );
    let host = host(lab, &file);
    lab.await_state("mcu", "idle");
    host
}

/// Builds the firmware once for each macro, as `MACRO.elf`, and makes a unit of each.
fn pack(lab: &Lab, units: &[(&str, &str)]) -> String {
    let unit = |(name, timeout): &(&str, &str)| {
        let image = lab.write(&format!("p/{name}.elf"), "");
        let mut compile = lab.command("/opt/relaylab-cross/bin/python-zig");
        compile.args("cc -target thumb-freestanding-eabi -mcpu=cortex_m3 -Os -nostdlib".split(' '));
        Output::of(compile.args([&format!("-D{name}"), "-T", &rig("firmware.ld"), &rig("firmware.c"), "-o", &image]))
            .exits(0);
        format!("[[test]]\nname = '{name}'\nfirmware = '{name}.elf'\nformat = 'unity'\ntimeout = '{timeout}'\n")
    };
    lab.pack("p", &units.iter().map(unit).collect::<String>(), &[])
}

#[test]
#[ignore = "needs QEMU, Python and Zig"]
fn firmware_reports_through_its_port_and_a_hang_is_recovered_by_reset() {
    let lab = Lab::start(&[], &["linux"]);
    let (_board, _host) = (power_up(&lab), stand_in(&lab, ""));
    assert_eq!(lab.device("mcu")["facts"]["ram_kb"], 64);
    // The board cannot be flashed while it hangs, so the last unit passes only if it was reset.
    let output = lab.report(&["run", &pack(&lab, &[("FAIL", "60s"), ("HANG", "2s"), ("PASS", "60s")])]).exits(1);
    let expected = [
        "passed FAIL/test_multiplies",
        "failed FAIL/test_sensor",
        "passed HANG/test_multiplies",
        "failed HANG",
        "passed PASS/test_multiplies",
        "skipped PASS/test_sensor",
    ];
    output.has(&expected).explains("HANG", "timed out after 2s").explains("FAIL/test_sensor", "Expected 3 Was 4");
}

#[test]
#[ignore = "needs QEMU, Python and Zig"]
fn trouble_with_the_image_or_the_port_is_an_error_that_says_what_to_do() {
    let lab = Lab::start(&["--quarantine-after", "0"], &[]);
    let (mut board, _host) = (power_up(&lab), stand_in(&lab, ""));
    let pack = pack(&lab, &[("HANG", "60s")]);
    let image = std::fs::read(lab.path("p/HANG.elf")).unwrap();
    let run_with =
        |image: &[u8]| (lab.write("p/HANG.elf", image), lab.report(&["run", &pack]).exits(3).has(&["error HANG"])).1;

    run_with(b"text")
        .explains("HANG", "the `flash` command of mcu exited with code 1")
        .explains("HANG", "not an image");
    run_with(&riscv_program()).explains("HANG", "built for riscv64, and mcu is arm; build it for arm");
    let terminal = std::fs::File::open(lab.path("port")).unwrap();
    terminal.lock().unwrap();
    run_with(&image).explains("HANG", "port of mcu is busy; close the terminal");
    drop(terminal);

    let mut harness = lab.spawn("harness", &["run", &pack, "--verbose"], "harness.log");
    harness.await_output("test_multiplies:PASS");
    board.kill();
    // The port's name may pass to another test's terminal.
    std::fs::remove_file(lab.path("port")).unwrap();
    assert_eq!(harness.exit_code(), Some(3));
    let unplugged = lab.report(&["show"]).has(&["passed HANG/test_multiplies", "error HANG"]);
    unplugged.explains("HANG", "of mcu went away in the middle of the test; check the board's cable");
    run_with(&image).explains("HANG", "of mcu does not exist; plug the board in");
}

#[test]
#[ignore = "needs QEMU, Python and Zig"]
fn a_board_that_is_gone_comes_back_with_a_power_cycle() {
    let lab = Lab::start(&[], &[]);
    let _host = stand_in(&lab, "power_cycle = ['sh', '-c', 'touch cycled; until [ -e probe ]; do sleep 0.05; done']");
    let run = lab.detach(&[&pack(&lab, &[("PASS", "60s")])]);
    lab.await_file("cycled");
    let _board = power_up(&lab);
    lab.report(&["watch", &run]).exits(0).has(&["passed PASS/test_multiplies", "skipped PASS/test_sensor"]);
}

#[test]
#[ignore = "needs QEMU, Python and Zig"]
fn the_manuals_board_runs_the_manuals_unit() {
    let lab = Lab::start(&[], &[]);
    let tool = rig("board.py");
    lab.fake_program(
        "probe-rs",
        &format!("[ $1 = reset ] && exec python3 '{tool}' reset; exec python3 '{tool}' flash \"$4\""),
    );
    let file = example("stand-ins", "toml", "nucleo-1")
        .replace("/dev/serial/by-id/usb-STMicroelectronics_STM32_STLink_066DFF-if02", "port");
    let (_board, _host) = (power_up(&lab), host(&lab, &file));
    lab.await_state("nucleo-1", "idle");
    pack(&lab, &[("PASS", "60s")]);
    lab.shell("mkdir p/build; mv p/PASS.elf p/build/test_math.elf");
    let output = lab.report(&["run", &lab.pack("p", &example("stand-ins", "toml", "firmware = "), &[])]).exits(0);
    assert_eq!([output.count("passed"), output.count("skipped")], [1, 1], "{output}");
}
