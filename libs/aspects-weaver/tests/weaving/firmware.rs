//! The runtime on a Cortex-M3.

use std::process::Command;

use crate::package::{Package, finish, target};

const TARGET: &str = "thumbv7m-none-eabi";

#[test]
#[ignore = "needs Rust's library source and qemu-system-arm"]
fn four_checks_fit_in_4_kb_of_flash_and_report_over_the_serial_line() {
    let package = Package::program("firmware", &[]);
    let image = target().join(TARGET).join("release/firmware");
    let flash = |options: &[&str]| {
        let mut build = package.cargo(&["rustc", "--release", "--target", TARGET, "-Zbuild-std=core"]);
        // The standard library has dependencies of its own to fetch.
        build.env_remove("CARGO_NET_OFFLINE");
        let link = ["--", "-Clink-arg=-Tlink.x", "-Clink-arg=--oformat=binary"];
        finish(build.args(options).args(link).env("RUSTC_BOOTSTRAP", "1")).succeeded();
        std::fs::metadata(&image).unwrap().len()
    };
    let (plain, woven) = (flash(&["--no-default-features"]), flash(&[]));
    println!("{plain} bytes of flash without aspects, {woven} with: {} more", woven - plain);
    assert!(woven - plain <= 4096);

    let mut qemu = Command::new("timeout");
    qemu.args(["60", "qemu-system-arm", "-M", "lm3s6965evb", "-nographic", "-no-reboot", "-nic", "none", "-kernel"]);
    let console = finish(qemu.arg(image)).succeeded().stdout;
    let violations: Vec<_> =
        console.lines().filter_map(|line| line.strip_prefix("@aspect violated firmware/")).collect();
    assert_eq!(
        violations,
        [
            "camera-memory memory refuse photograph@src/program.rs:26 free_bytes=14586 needed_bytes=19900",
            "turn-time time record turn@src/program.rs:15 elapsed_us=1300000 limit_us=1000000",
            "sound-level pre refuse receive@src/program.rs:11 decibels=43",
            "sound-level pre refuse receive@src/program.rs:11 decibels=139",
            "start-up order record boot@src/program.rs:7 next=boot log=[boot -> receive -> receive -> receive]",
        ]
    );
    assert_eq!(console.matches("picture").count(), 2);
}
