//! Processes die in mid-run, and nothing acknowledged is lost or counted twice.

use std::time::Duration;

use relaylab_e2e::{Lab, Signal, gate, is_alive, unit, until};

/// Three units that log their runs, the middle one gated.
fn three_units(lab: &Lab) -> String {
    let logged = |name: &str, shell: &str| unit(name, &format!("echo {name} >> $LAB/ran; {shell}"), "");
    lab.pack("p", &[logged("a", "true"), logged("b", &gate("b")), logged("c", "true")].concat(), &[])
}

#[test]
fn a_run_outlives_its_relay_being_killed_for_longer_than_a_lease() {
    let mut lab = Lab::start(&["--lease", "4s"], &["box"]);
    let mut harness = lab.spawn("harness", &["run", &three_units(&lab), "--json", "report.json"], "harness.log");
    lab.await_passes(1);
    lab.relay().kill();
    lab.write("b.go", "");
    until("the agent to go on alone", || (lab.read("ran") == "a\nb\nc\n").then_some(()));
    // The agent's own restart is no obstacle either.
    until("the last unit to end", || lab.read("agent-box/spool/job.jsonl").contains("finished").then_some(()));
    lab.agent("box").kill();
    std::thread::sleep(Duration::from_secs(5));
    lab.start_agent("box", &[]);
    lab.start_relay();
    assert_eq!(harness.exit_code(), Some(0), "{harness}");
    lab.report(&["show", "1"]).has(&["passed a", "passed b", "passed c"]);
    assert_eq!(lab.read("ran"), "a\nb\nc\n");
}

#[test]
fn a_stream_of_results_stays_whole_while_the_relay_is_killed_again_and_again() {
    let mut lab = Lab::start(&[], &["box"]);
    let shell = "echo 1..3000; for i in $(seq 3000); do echo ok $i t$i; [ $((i % 50)) != 0 ] || sleep 0.02; done";
    let run = lab.detach(&[&lab.pack("p", &unit("u", shell, "format = 'tap'"), &[])]);
    for passes in [1, 600, 1200, 1800, 2400] {
        lab.await_passes(passes);
        lab.relay().kill();
        lab.start_relay();
        assert!(lab.json(&["runs"])[0]["summary"]["passed"].as_u64() >= Some(passes));
    }
    let expected: Vec<_> = (1..=3000).map(|number| format!("passed u/t{number}")).collect();
    lab.report(&["watch", &run]).exits(0).has(&expected.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_killed_agent_blames_the_unit_it_was_in_kills_it_and_goes_on() {
    let mut lab = Lab::start(&[], &["box"]);
    let run = lab.detach(&[&three_units(&lab)]);
    lab.await_file("b.started");
    lab.agent("box").kill();
    assert!(is_alive(&lab.read("b.started")));
    lab.start_agent("box", &[]);
    lab.report(&["watch", &run]).exits(3).has(&["passed a", "error b", "passed c"]).explains("b", "agent restarted");
    assert_eq!(lab.read("ran"), "a\nb\nc\n");
    until("the unit's process to be killed", || (!is_alive(&lab.read("b.started"))).then_some(()));
}

#[test]
fn what_comes_after_the_lease_is_evidence_and_changes_no_verdict() {
    let mut lab = Lab::start(&["--lease", "3s"], &["box"]);
    let run = lab.detach(&[&three_units(&lab)]);
    lab.await_file("b.started");
    lab.await_passes(1);
    lab.agent("box").signal(Signal::STOP);
    let expected = ["passed a", "error b", "not_run c"];
    lab.report(&["watch", &run]).exits(3).has(&expected).explains("b", "box was lost");
    lab.write("b.go", "");
    lab.agent("box").signal(Signal::CONT);
    until("the evidence", || lab.harness(&["show", &run, "--output"]).stdout.contains("finished").then_some(()));
    lab.report(&["watch", &run]).exits(3).has(&expected);
    lab.harness(&["exec", "--", "true"]).exits(0);
}

#[test]
fn an_agent_that_lost_its_spool_is_not_given_the_unit_again() {
    let mut lab = Lab::start(&[], &["box"]);
    let run = lab.detach(&[&three_units(&lab)]);
    lab.await_file("b.started");
    lab.await_passes(1);
    lab.agent("box").kill();
    std::fs::remove_dir_all(lab.path("agent-box/spool")).unwrap();
    lab.write("b.go", "");
    lab.start_agent("box", &[]);
    lab.report(&["watch", &run])
        .exits(3)
        .has(&["passed a", "error b", "not_run c"])
        .explains("b", "without its record");
    assert_eq!(lab.read("ran"), "a\nb\n");
}

#[test]
fn a_relay_that_is_asked_to_stop_does_so_while_agents_wait_on_it() {
    let mut lab = Lab::start(&[], &["box"]);
    lab.relay().signal(Signal::TERM);
    assert_eq!(lab.relay().exit_code(), Some(0));
    assert!(!lab.relay().output().contains("cutting off"));
    lab.start_relay();
    lab.harness(&["exec", "--", "true"]).exits(0);
}

#[test]
fn an_interrupt_cancels_the_run_and_keeps_what_was_reported() {
    for (signal, lab) in [(Signal::INT, Lab::default()), (Signal::TERM, Lab::start(&[], &["box"]))] {
        let mut harness = lab.spawn("harness", &["run", &three_units(&lab), "--json", "report.json"], "harness.log");
        lab.await_file("b.started");
        harness.await_output("passed  a");
        harness.signal(signal);
        assert_eq!(harness.exit_code(), Some(3), "{harness}");
        lab.harness(&["runs"]).with_report(&lab.read("report.json")).has(&["passed a", "not_run b", "not_run c"]);
        assert!(!is_alive(&lab.read("b.started")));
    }
}

#[test]
fn a_killed_harness_ends_its_run_only_if_it_asked_for_that() {
    let lab = Lab::start(&["--lease", "4s"], &["box"]);
    let pack = three_units(&lab);
    let mut harness = lab.spawn("harness", &["run", &pack, "--cancel-on-disconnect"], "harness.log");
    lab.await_file("b.started");
    harness.kill();
    until("the run to end", || lab.json(&["runs"])[0]["end"].is_object().then_some(()));
    lab.report(&["show"]).has(&["passed a", "not_run b", "not_run c"]).says("command that started it is gone");

    let mut harness = lab.spawn("harness", &["run", &pack], "harness.log");
    harness.await_output("passed  a");
    harness.kill();
    lab.write("b.go", "");
    lab.harness(&["watch", "2"]).exits(0);
}

#[test]
fn embedded_commands_share_a_history_and_leave_each_other_alone() {
    let lab = Lab::default();
    let mut first = lab.spawn("harness", &["run", &three_units(&lab)], "first.log");
    first.await_output("passed  a");
    lab.await_file("b.started");
    lab.report(&["exec", "--", "true"]).exits(0).says("on local-2");
    assert!(lab.json(&["runs"])[1]["end"].is_null());
    first.kill();
    lab.report(&["exec", "--", "true"]).exits(0).says("on local\n");
    lab.report(&["show", "1"]).has(&["passed a", "error b", "not_run c"]);
    until("the killed run's process to go", || (!is_alive(&lab.read("b.started"))).then_some(()));

    let others: Vec<_> = (0..4).map(|n| lab.spawn("harness", &["exec", "--", "true"], &format!("{n}.log"))).collect();
    others.into_iter().for_each(|mut harness| assert_eq!(harness.exit_code(), Some(0), "{harness}"));
    assert_eq!(lab.json(&["runs"]).as_array().unwrap().len(), 7);
}

#[test]
fn a_unit_that_reboots_its_device_carries_on_afterwards() {
    let mut lab = Lab::start(&["--lease", "4s"], &[]);
    let options = ["--boot-id-file", &lab.write("boot", "1")];
    lab.start_agent("box", &options);
    lab.await_state("box", "idle");
    let pack = |timeout: &str| {
        let reboot = format!("reboot = ['sh', '-c', 'touch before $LAB/rebooting']\nreboot_timeout = '{timeout}'");
        lab.pack(timeout, &(unit("reboots", "[ -e before ]", &reboot) + &unit("next", "true", "")), &[])
    };
    let (patient, hasty) = (pack("2m"), pack("1s"));
    let mut reboot = |boot: &str, away: Duration| {
        let run = lab.detach(&[&patient]);
        lab.await_file("rebooting");
        std::fs::remove_file(lab.path("rebooting")).unwrap();
        lab.agent("box").signal(Signal::TERM);
        lab.agent("box").exit_code();
        std::thread::sleep(away);
        lab.write("boot", boot);
        lab.start_agent("box", &options);
        lab.report(&["watch", &run])
    };
    reboot("2", Duration::from_secs(6)).exits(0).has(&["passed reboots", "passed next"]);
    reboot("2", Duration::ZERO).exits(1).has(&["failed reboots", "passed next"]).explains("reboots", "did not reboot");
    lab.report(&["run", &hasty]).exits(1).explains("reboots", "did not reboot within 1s");
}

#[test]
fn a_job_that_lingers_after_its_units_says_why() {
    let lab = Lab::default();
    let manifest = format!("[teardown]\ncommand = ['sh', 'down.sh']\n{}", unit("t", "true", ""));
    let mut harness = lab.spawn("harness", &["run", &lab.pack("p", &manifest, &[("down.sh", &gate("down"))])], "log");
    harness.await_output("Waiting for local: tearing down or sending artifacts");
    lab.write("down.go", "");
    assert_eq!(harness.exit_code(), Some(0));
}
