//! The static builds that `cargo xtask dist` has made.

use std::io::Write;

use relaylab_e2e::repository;

use super::*;

const LARGEST_IDLE_KIB: u64 = 7 << 10;

#[test]
#[ignore = "needs `cargo xtask dist x86_64`, and qemu-user for any ARM build"]
fn each_build_passes_the_smoke_pack_and_the_native_one_idles_small() {
    let dist = repository().join("target/dist");
    let builds = [
        ("x86_64", "x86_64-unknown-linux-musl"),
        ("aarch64", "aarch64-unknown-linux-musl"),
        ("arm", "armv7-unknown-linux-musleabihf"),
    ];
    for (arch, triple) in builds {
        let (program, is_native) = (dist.join(triple).join("microagent"), arch == std::env::consts::ARCH);
        // CI has time for one build. The release workflow makes all three before it runs this.
        if !is_native && !program.exists() {
            _ = writeln!(std::io::stderr(), "not tried, as it has not been built: {}", program.display());
            continue;
        }
        let lab = Lab::start(&[], &[]);
        let mut command = lab.command(if is_native { "env".into() } else { format!("qemu-{arch}") });
        command.arg(&program).args(["--relay", &lab.url, "--name", arch, "--state-dir", "state"]);
        let mut agent = Process::spawn(&mut command, &lab.path("agent.log"));
        agent.await_output("enrolled");
        lab.await_state(arch, "idle");
        if is_native {
            let status = std::fs::read_to_string(format!("/proc/{}/status", agent.id())).unwrap();
            let kib: u64 = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
            assert!(kib < LARGEST_IDLE_KIB, "it idles at {kib} KiB");
        }
        assert_eq!(lab.device(arch)["facts"]["arch"], arch);
        let smoke = repository().join("test-packs/smoke").display().to_string();
        assert_eq!(lab.report(&["run", &smoke]).exits(0).count("passed"), 20, "{triple}");
    }
}
