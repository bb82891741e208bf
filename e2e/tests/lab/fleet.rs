//! Choosing devices and tests, spreading work, and waiting.

use std::collections::BTreeSet;

use relaylab_e2e::{Lab, Output, gate, unit, until};

fn devices(output: &Output) -> Vec<&str> {
    let names: BTreeSet<_> = output.results().iter().map(|result| result["device"].as_str().unwrap()).collect();
    names.into_iter().collect()
}

#[test]
fn selectors_choose_devices_and_requires_skips_units() {
    let mut lab = Lab::start(&[], &["phone"]);
    lab.start_agent("tv-1", &["--tag", "tv"]);
    lab.start_agent("tv-2", &["--tag", "tv", "--tag", "beta"]);
    ["tv-1", "tv-2"].iter().for_each(|name| lab.await_state(name, "idle"));
    let pack = lab.pack("p", &(unit("all", "true", "") + &unit("hdr", "true", "requires = 'hdr'")), &[]);
    let run = |options: &[&str]| lab.report(&[&["run", &pack], options].concat());

    let output = run(&["--device", "tv & mem_mb >= 64 & !beta"]).exits(0).has(&["passed all", "skipped hdr"]);
    assert_eq!(devices(&output.explains("hdr", "requires hdr")), ["tv-1"]);
    assert_eq!(devices(&run(&["-d", "phone", "-d", "beta"])), ["phone", "tv-2"]);
    assert_eq!(devices(&run(&[])).len(), 3);
    run(&["--test", "hdr"]).exits(4);
    run(&["-d", "fridge"]).exits(2).says("no device matches `fridge`").says("tv-2 (idle, beta, tv)");

    lab.harness(&["devices", "tag", "phone", "hdr"]).exits(0);
    lab.harness(&["devices", "untag", "tv-2", "beta"]).exits(0);
    assert_eq!(devices(&run(&["--any"]).has(&["passed all", "passed hdr"])), ["phone"]);
    assert_eq!(run(&["--shard"]).has(&["passed all", "passed hdr"]).result("hdr")["device"], "phone");
    run(&["-d", "beta"]).exits(2);
}

#[test]
fn filters_choose_tests_by_name_tag_and_severity() {
    let lab = Lab::default();
    let script = "[[test]]\nname = 'js'\nscript = 'a.js'\nseverity = 1\n";
    let files = [("a.js", "test('plays', () => {}); test('seeks', () => {});")];
    let pack = lab.pack("p", &(unit("slow", "true", "tags = ['night']") + script), &files);
    let run = |options: &[&str]| lab.report(&[&["run", &pack], options].concat());
    run(&["--test", "js/se*"]).has(&["passed js/seeks"]);
    run(&["--test", "plays", "--test", "slow"]).has(&["passed js/plays", "passed slow"]);
    run(&["--test-tag", "night"]).has(&["passed slow"]);
    run(&["--severity", "2"]).has(&["passed js/plays", "passed js/seeks"]);
    run(&["--test", "nothing"]).exits(4).has(&[]);
    run(&["--test-tag", "nigth"]).exits(4).says("did you mean `night`");
    run(&["--test-tag", "night", "--test-tag", "day"]).exits(2).says("no unit has the tag `day`");
}

#[test]
fn an_offline_device_is_not_run_unless_it_is_left_out() {
    let mut lab = Lab::start(&["--offline-grace", "4s"], &["up", "down"]);
    lab.agent("down").kill();
    lab.await_state("down", "offline");
    let pack = lab.pack("p", &unit("t", "true", ""), &[]);
    lab.report(&["run", &pack]).exits(3).has(&["passed t", "not_run t"]).says("down is offline");
    lab.report(&["run", &pack, "--online"]).exits(0).has(&["passed t"]).says("Left out, as not online: down");
    lab.start_agent("down", &[]);
    lab.await_state("down", "idle");
    lab.report(&["rerun", "1"]).exits(0).has(&["passed t", "passed t"]);
}

#[test]
fn a_busy_device_is_waited_for_with_a_reason_a_deadline_and_priorities() {
    let lab = Lab::start(&[], &["box"]);
    lab.detach(&[&lab.pack("long", &unit("t", &gate("long"), ""), &[])]);
    lab.await_file("long.started");
    let pack = lab.pack("p", &format!("[properties]\nwho = ''\n{}", unit("t", "echo $who >> $LAB/order", "")), &[]);
    lab.report(&["run", &pack, "--wait", "1s"]).exits(3).explains("t", "box was still busy with run 1 after 1s");

    let mut low = lab.spawn("harness", &["run", &pack, "--set", "who=low", "--priority", "-1"], "low.log");
    low.await_output("Waiting for box: busy with run 1");
    let cancelled = lab.detach(&[&pack, "--set", "who=cancelled"]);
    lab.detach(&[&pack, "--set", "who=usual"]);
    lab.detach(&[&pack, "--set", "who=high", "--priority", "5"]);
    lab.harness(&["cancel", &cancelled]).exits(0);
    lab.write("long.go", "");
    assert_eq!(low.exit_code(), Some(0));
    assert_eq!(lab.read("order"), "high\nusual\nlow\n");
    lab.report(&["watch", &cancelled]).exits(3).has(&["not_run t"]);
}

#[test]
fn a_reservation_holds_others_off_until_it_runs_out() {
    let mut lab = Lab::start(&[], &["box"]);
    let other = lab.harness(&["token", "create", "other"]).stdout;
    lab.harness(&["devices", "reserve", "box", "--for", "1h"]).exits(0);
    lab.harness(&["exec", "--", "true"]).exits(0);
    let admin = lab.env.insert("RELAYLAB_TOKEN".into(), other).unwrap();
    lab.harness(&["exec", "--wait", "1s", "--", "true"]).exits(3).says("reserved by admin");
    lab.harness(&["devices", "release", "box"]).exits(2).says("only they or an admin");
    let waiting = lab.detach(&[&lab.pack("p", &unit("t", "true", ""), &[])]);
    lab.env.insert("RELAYLAB_TOKEN".into(), admin);
    lab.harness(&["devices", "reserve", "box", "--for", "1s"]).exits(0);
    lab.harness(&["watch", &waiting]).exits(0);
}

#[test]
fn a_sharded_run_finishes_whole_when_a_device_is_lost() {
    let mut lab = Lab::start(&["--lease", "4s"], &["a", "b", "c"]);
    let victim = format!("[ -e $LAB/victim ] || {{ echo $RELAYLAB_DEVICE > $LAB/victim; {}; }}", gate("v"));
    let quick: String =
        (0..30).map(|number| unit(&format!("u{number}"), &format!("echo {number} >> $LAB/ran"), "")).collect();
    let run = lab.detach(&[&lab.pack("p", &(unit("victim", &victim, "") + &quick), &[]), "--shard"]);
    lab.await_file("v.started");
    let lost = lab.read("victim");
    lab.agent(lost.trim()).kill();
    lab.write("v.go", "");
    let output = lab.report(&["watch", &run]).exits(0);
    assert_eq!((output.count("passed"), output.results().len(), lab.read("ran").lines().count()), (31, 31, 30));
    let moved = output.result("victim");
    assert!(
        moved["device"] != lost.trim() && moved["earlier_attempts"][0]["status"] == "error" && moved["flaky"] == false
    );
}

#[test]
fn a_unit_that_takes_its_device_down_moves_only_once() {
    let lab = Lab::start(&["--lease", "3s"], &["a", "b", "c"]);
    let pack = lab.pack("p", &unit("killer", "echo x >> $LAB/ran; kill -9 $PPID", ""), &[]);
    lab.report(&["run", &pack, "--shard"]).exits(3).has(&["error killer"]);
    assert_eq!(lab.read("ran"), "x\nx\n");
}

#[test]
fn a_device_that_keeps_spoiling_jobs_is_quarantined_until_restored() {
    let mut lab = Lab::start(&["--quarantine-after", "2"], &["box"]);
    let pack = lab.pack("p", &(unit("first", "true", "") + &unit("killer", "kill -9 $PPID", "")), &[]);
    for _ in 0..2 {
        let run = lab.detach(&[&pack]);
        lab.agent("box").exit_code();
        lab.start_agent("box", &[]);
        lab.await_passes(1);
        lab.harness(&["watch", &run]).exits(3);
    }
    until("the quarantine", || (lab.device("box")["state"] == "quarantined").then_some(()));
    lab.harness(&["exec", "--", "true"]).exits(3).says("harness devices restore box");
    lab.harness(&["devices", "restore", "box"]).exits(0);
    lab.harness(&["exec", "--", "true"]).exits(0);
}
