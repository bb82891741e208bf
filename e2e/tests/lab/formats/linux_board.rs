//! test-packs/linux-board, on this machine and on a made-up board.

use relaylab_e2e::{Lab, Output, repository};

/// The kernel log is the real one, and a busy build machine's may hold anything.
const ANY_LOG: &str = "ignored_kernel_log=.";

fn run(lab: &Lab, properties: &[&str]) -> Output {
    let pack = repository().join("test-packs/linux-board");
    let settings = properties.iter().flat_map(|property| ["--set", property]);
    lab.report(&["run", pack.to_str().unwrap()].into_iter().chain(settings).collect::<Vec<_>>())
}

fn failures(output: &Output) -> Vec<&str> {
    let failed = output.results().iter().filter(|result| result["status"] != "passed" && result["status"] != "skipped");
    let mut names: Vec<_> = failed.map(|result| result["test"].as_str().unwrap()).collect();
    names.sort();
    names
}

/// A lab whose folder `board` holds the proc and sys of a healthy board with all the hardware that the pack knows.
fn lab_with_board() -> (Lab, String) {
    let lab = Lab::default();
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().to_string();
    for (file, contents) in [
        ("proc/sys/kernel/osrelease", "6.6.12-board"),
        ("proc/sys/kernel/tainted", "4096"),
        ("proc/sys/kernel/random/entropy_avail", "256"),
        (
            "proc/mounts",
            "proc /proc proc rw\nsysfs /sys sysfs rw\npstore /sys/fs/pstore pstore rw\n/dev/a /sys ext4 rw,noatime",
        ),
        ("proc/stat", "cpu 1\ncpu0 1\ncpu1 1"),
        ("proc/meminfo", "MemTotal: 524288 kB\nMemAvailable: 262144 kB"),
        ("proc/7/comm", "player"),
        ("sys/module/dvb_core/refcnt", "1"),
        ("sys/kernel/debug/devices_deferred", ""),
        ("sys/fs/pstore/console-ramoops-0", ""),
        ("sys/fs/ext4/a/errors_count", "0"),
        ("sys/block/mmcblk0/device/life_time", "0x01 0x02"),
        ("sys/devices/system/cpu/present", "0-1"),
        ("sys/devices/system/cpu/online", "0-1"),
        ("sys/devices/system/cpu/cpufreq/policy0/scaling_max_freq", "1200000"),
        ("sys/devices/system/cpu/cpufreq/policy0/cpuinfo_max_freq", "1200000"),
        ("sys/devices/system/edac/mc/mc0/ue_count", "0"),
        ("sys/devices/system/clocksource/clocksource0/current_clocksource", "arch_sys_counter"),
        ("sys/class/rtc/rtc0/since_epoch", &now),
        ("sys/class/thermal/thermal_zone0/type", "soc"),
        ("sys/class/thermal/thermal_zone0/temp", "48000"),
        ("sys/class/watchdog/watchdog0/bootstatus", "0"),
        ("sys/class/net/lo/carrier", "1"),
        ("sys/class/net/eth0/device", ""),
        ("sys/class/net/eth0/carrier", "1"),
        ("sys/class/net/eth0/statistics/rx_errors", "0"),
        ("sys/class/net/eth0/statistics/tx_errors", "0"),
        ("sys/class/net/eth0/statistics/rx_packets", "500"),
        ("sys/class/net/eth0/statistics/tx_packets", "500"),
    ] {
        lab.write(&format!("board/{file}"), format!("{contents}\n"));
    }
    std::os::unix::fs::symlink("/dev", lab.path("board/dev")).unwrap();
    let sysroot = format!("sysroot={}", lab.path("board").display());
    (lab, sysroot)
}

fn set_kernel_log(lab: &Lab, log: &str) {
    lab.fake_program("dmesg", &format!("echo '{log}'"));
}

fn passes_a_healthy_board_and_finds_each_fault(lab: Lab, sysroot: &str) {
    let properties = [
        sysroot,
        "required_modules=dvb-core",
        "required_processes=player",
        "writable_mounts=/sys",
        "max_rtc_drift_s=3600",
    ];
    set_kernel_log(&lab, "[ 0.0] Booting Linux");
    let healthy = run(&lab, &properties).exits(0);
    assert_eq!(healthy.count("skipped"), 0, "{healthy}");

    set_kernel_log(&lab, "Internal error: Oops: 5\nrcu_sched detected stalls\nEXT4-fs error\nOut of memory: Killed");
    let faults = [
        ("proc/sys/kernel/osrelease", "3.18.140", "kernel/the kernel is recent enough"),
        ("proc/sys/kernel/tainted", "128", "kernel/the kernel is not tainted by a fault"),
        ("proc/sys/kernel/random/entropy_avail", "3", "system/the entropy pool is filled"),
        ("proc/7/comm", "other", "system/the process player runs"),
        ("proc/meminfo", "MemTotal: 524288 kB\nMemAvailable: 9 kB", "memory/enough memory is available"),
        (
            "proc/mounts",
            "a /p proc rw\nb /s sysfs rw\nc /c pstore rw\nd /sys ext4 ro",
            "storage//sys is mounted writable",
        ),
        ("sys/kernel/debug/devices_deferred", "hdmi", "kernel/no driver's probe is still deferred"),
        ("sys/fs/pstore/dmesg-ramoops-0", "", "kernel/no earlier boot left a crash record"),
        ("sys/fs/ext4/a/errors_count", "2", "storage/ext4 has recorded no error"),
        ("sys/block/mmcblk0/device/life_time", "0x01 0x0a", "storage/the eMMC is not worn out"),
        ("sys/devices/system/cpu/online", "0", "cpu/every CPU came up"),
        ("sys/devices/system/cpu/cpufreq/policy0/scaling_max_freq", "6", "cpu/no CPU is held below its top frequency"),
        ("sys/devices/system/edac/mc/mc0/ue_count", "1", "memory/ECC has seen no uncorrected error"),
        (
            "sys/devices/system/clocksource/clocksource0/current_clocksource",
            "jiffies",
            "clock/a hardware timer drives the clock",
        ),
        ("sys/class/rtc/rtc0/since_epoch", "5", "clock/the real-time clock agrees with the system's"),
        ("sys/class/thermal/thermal_zone0/temp", "97000", "protection/no thermal zone is too hot"),
        ("sys/class/watchdog/watchdog0/bootstatus", "32", "protection/the last reset was not the watchdog's"),
        ("sys/class/net/eth0/carrier", "0", "network/an interface has a link"),
        ("sys/class/net/eth0/statistics/rx_errors", "40", "network/few packets have errors"),
    ];
    let mut expected = vec![
        "kernel/the log has no oops, bug or warning",
        "kernel/the log has no lock-up or stall",
        "kernel/the log has no storage error",
        "kernel/no process was killed for lack of memory",
    ];
    for (file, contents, test) in faults {
        lab.write(&format!("board/{file}"), format!("{contents}\n"));
        expected.push(test);
    }
    expected.sort();
    assert_eq!(failures(&run(&lab, &properties).exits(1)), expected);
}

#[test]
fn each_fault_of_a_board_is_found() {
    let (lab, sysroot) = lab_with_board();
    passes_a_healthy_board_and_finds_each_fault(lab, &sysroot);
}

#[test]
#[ignore = "needs busybox"]
fn the_pack_needs_only_busybox() {
    let (mut lab, sysroot) = lab_with_board();
    std::fs::create_dir(lab.path("applets")).unwrap();
    Output::of(lab.command("busybox").args(["--install", "-s", "applets"])).exits(0);
    lab.env.insert("PATH".into(), format!("{}:{}", lab.path("bin").display(), lab.path("applets").display()));
    let output = run(&lab, &[&sysroot, ANY_LOG, "max_rtc_drift_s=3600", "max_temperature_c=40"]).exits(1);
    assert_eq!(failures(&output), ["protection/no thermal zone is too hot"]);
    assert!(output.count("passed") >= 28, "{output}");
}

#[test]
#[ignore = "needs a machine that is itself healthy"]
fn this_machine_passes() {
    assert!(run(&Lab::default(), &[ANY_LOG]).exits(0).count("passed") >= 15);
}

#[test]
fn a_limit_that_is_not_met_is_red() {
    let limits = ["min_cpus=9999", "min_memory_mb=999999999", "required_interfaces=absent0"];
    let output = run(&Lab::default(), &limits).exits(1);
    let output = output
        .explains("cpu/enough CPUs are online", "at least 9999")
        .explains("network/absent0 has a link", "no interface");
    assert!(failures(&output).contains(&"memory/all memory was found"));
}
