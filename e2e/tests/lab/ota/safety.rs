//! What keeps an OTA run from harming devices, or one device from speaking for another.

use std::process::Command;

use relaylab_e2e::{Lab, Output, Signal, until};

use super::has_summary;
use super::http::get;
use super::scripted::{ARTIFACT, Device, Update};

const PROTOCOLS: [&str; 2] = ["hawkbit", "mender"];

/// Each test has a name and further keys, and expects success.
fn pack(lab: &Lab, protocol: &str, tests: &[(&str, &str)]) -> String {
    let offer = "artifact = 'update.bin'\nattributes.name = 'v2'\nexpect = ['success']";
    let test =
        |(name, keys): &(&str, &str)| format!("[[test]]\nname = '{name}'\nota = '{protocol}'\n{offer}\n{keys}\n");
    lab.pack("p", &format!("type = 'ota'\n{}", tests.iter().map(test).collect::<String>()), &[("update.bin", ARTIFACT)])
}

/// Starts a run on three devices. Answers with it, the device that goes first, its update, and the others.
fn start_fleet(lab: &Lab, protocol: &str, tests: &[(&str, &str)]) -> (String, Device, Update, Vec<Device>) {
    let mut devices = Vec::from(["a", "b", "c"].map(|name| Device::add(lab, name, protocol)));
    let run = lab.detach(&[&pack(lab, protocol, tests), "-d", "a", "-d", "b", "-d", "c"]);
    let (first, update) =
        until("an update", || devices.iter().enumerate().find_map(|(index, device)| Some((index, device.poll()?))));
    (run, devices.remove(first), update, devices)
}

#[track_caller]
fn have_no_update(devices: &[Device]) {
    assert!(devices.iter().all(|device| device.poll().is_none()));
}

#[test]
fn an_update_goes_only_to_devices_that_are_named_and_have_the_client() {
    let lab = Lab::start(&[], &["box"]);
    for protocol in PROTOCOLS {
        let (device, pack) = (Device::add(&lab, protocol, protocol), pack(&lab, protocol, &[("t", "")]));
        lab.harness(&["run", &pack]).exits(2).says("--device");
        lab.harness(&["run", &pack, "--any"]).exits(2).says("--device");
        lab.harness(&["run", &pack, "-d", "box"]).exits(2).says(&format!("harness devices add box --ota {protocol}"));
        have_no_update(&[device]);
    }
}

fn check_one_goes_first(lab: &Lab) {
    let (run, first, update, others) = start_fleet(lab, "hawkbit", &[("one", ""), ("two", "")]);
    have_no_update(&others);
    first.take(&update, "success");
    let update = first.await_update();
    update.fetch();
    first.report(&update.reports, "success", "");
    have_no_update(&others);
    first.poll();
    for _test in ["one", "two"] {
        let all_at_once: Vec<_> = others.iter().map(Device::await_update).collect();
        others.iter().zip(&all_at_once).for_each(|(device, update)| device.take(update, "success"));
    }
    assert_eq!(lab.report(&["watch", &run]).exits(0).count("passed"), 6);
}

#[test]
fn one_device_goes_first_and_the_rest_once_it_is_back() {
    check_one_goes_first(&Lab::start(&[], &[]));
}

#[test]
#[ignore = "needs PostgreSQL, at RELAYLAB_TEST_POSTGRES_URL"]
fn one_device_goes_first_on_postgresql() {
    let server = std::env::var("RELAYLAB_TEST_POSTGRES_URL").expect("run this under .ci/with-postgres");
    let database = format!("ota_{}", fastrand::u64(..));
    Output::of(Command::new("psql").args([&server, "-c", &format!("CREATE DATABASE {database}")])).exits(0);
    let url = format!("{}/{database}", server.rsplit_once('/').unwrap().0);
    check_one_goes_first(&Lab::start(&["--database-url", &url], &[]));
}

#[test]
fn a_device_that_does_not_come_back_has_failed_and_the_others_are_spared() {
    for protocol in PROTOCOLS {
        let lab = Lab::start(&[], &[]);
        let (run, first, update, others) = start_fleet(&lab, protocol, &[("t", "reboot_timeout = '1s'")]);
        update.fetch();
        let mut harness = lab.spawn("harness", &["watch", &run], "harness.log");
        until("the run to end", || {
            have_no_update(&others);
            has_summary(&harness.output()).then_some(())
        });
        assert_ne!(harness.exit_code(), Some(0));
        have_no_update(&others);
        let output = lab.report(&["show", &run]).has(&["failed t", "not_run t", "not_run t"]);
        output.says("last seen: it downloaded the file").says(&format!("{} did not come back", first.name));
    }
}

#[test]
fn after_a_failure_devices_still_go_one_at_a_time() {
    let lab = Lab::start(&[], &[]);
    let (run, first, update, mut others) = start_fleet(&lab, "hawkbit", &[("t", "")]);
    first.take(&update, "failure");
    let (second, update) =
        until("an update", || others.iter().enumerate().find_map(|(index, device)| Some((index, device.poll()?))));
    let second = others.remove(second);
    update.fetch();
    have_no_update(&others);
    second.take(&update, "success");
    others[0].take(&others[0].await_update(), "success");
    lab.report(&["watch", &run]).exits(1).has(&["failed t", "passed t", "passed t"]).says("own report");
    lab.harness(&["rerun", &run, "--set", "artifact=other.bin"]).exits(2).says("same files");
}

#[test]
fn a_success_after_part_of_a_download_has_failed() {
    let lab = Lab::start(&[], &[]);
    let device = Device::add(&lab, "a", "hawkbit");
    let run = lab.detach(&[&pack(&lab, "hawkbit", &[("t", "faults.truncate_at = '50%'")]), "-d", "a"]);
    let update = device.await_update();
    get(&update.download);
    device.report(&update.reports, "success", "");
    device.poll();
    lab.report(&["watch", &run]).exits(1).explains("t", "only part of the file");
}

#[test]
fn a_repeated_report_of_success_is_no_return() {
    let lab = Lab::start(&[], &[]);
    let (run, first, update, _) = start_fleet(&lab, "hawkbit", &[("t", "reboot_timeout = '2s'")]);
    update.fetch();
    for _ in 0..2 {
        first.report(&update.reports, "success", "");
    }
    lab.report(&["watch", &run]).has(&["failed t", "not_run t", "not_run t"]).says("did not come back");
}

#[test]
fn a_device_that_never_polls_fails_at_the_time_out() {
    let lab = Lab::start(&[], &[]);
    Device::add(&lab, "a", "mender");
    let pack = pack(&lab, "mender", &[("one", "timeout = '1s'"), ("two", "")]);
    lab.report(&["run", &pack, "-d", "a"]).has(&["failed one", "not_run two"]).explains("one", "never asked for the");
}

#[test]
fn malformed_and_late_reports_decide_nothing_and_credentials_are_masked() {
    for protocol in PROTOCOLS {
        let lab = Lab::start(&[], &[]);
        let device = Device::add(&lab, "a", protocol);
        let run = lab.detach(&[&pack(&lab, protocol, &[("one", ""), ("two", "")]), "-d", "a"]);
        let first = device.await_update();
        let odd_outcome = r#"{"status": {"execution": "closed", "result": {"finished": "failed"}}}"#;
        for body in ["", "success", r#"{"status": "done"}"#, r#"{"status": {"execution": "closed"}}"#, odd_outcome] {
            assert_eq!(device.send(&first.reports, body), 400, "{protocol}: {body}");
        }
        device.take(&first, "success");

        let second = device.await_update();
        second.fetch();
        assert!([409, 410].contains(&device.report(&first.reports, "success", "belated")));
        assert_eq!(get(&first.download).status, 404);
        device.report(&second.reports, "failure", &format!("used {} for {}", device.credential, second.download));
        device.poll();
        lab.report(&["watch", &run]).exits(1).has(&["passed one", "failed two"]).explains("two", "reported failure");
        let log = lab.harness(&["show", &run, "--logs"]).says("malformed report").says("belated").says("used *** for");
        let token = second.download.split('/').rfind(|part| part.len() == 14).unwrap();
        assert!(!log.stdout.contains(&device.credential) && !log.stdout.contains(token), "{log}");
    }
}

#[test]
fn one_device_cannot_fetch_or_answer_for_another() {
    for protocol in PROTOCOLS {
        let lab = Lab::start(&[], &[]);
        let [owner, other] = ["owner", "other"].map(|name| Device::add(&lab, name, protocol));
        let pack = pack(&lab, protocol, &[("t", "")]);
        let [owners_run, others_run] = ["owner", "other"].map(|name| lab.detach(&[&pack, "-d", name]));
        let [owners, others] = [&owner, &other].map(Device::await_update);
        owners.fetch();
        assert_eq!(get(&owner.address()).status, 401);
        if protocol == "hawkbit" {
            assert_eq!(other.call("GET", &owner.address(), "").status, 401);
        }
        assert_eq!(get(&others.download.replace("/other/", "/owner/")).status, 404);
        for url in [owners.reports.clone(), owners.reports.replace("/owner/", "/other/")] {
            assert!([401, 409, 410].contains(&other.report(&url, "failure", "")));
        }
        owner.take(&owners, "success");
        other.take(&others, "success");
        for run in [owners_run, others_run] {
            lab.report(&["watch", &run]).has(&["passed t"]);
        }
        Device::add(&lab, "owner", protocol);
        assert_eq!(owner.call("GET", &owner.address(), "").status, 401);
    }
}

/// Every step leaves a line in the file `steps`, and `verify` goes on with this command.
fn steps(verify: &str) -> String {
    let step =
        |(name, then)| format!("{name} = ['sh', '-c', 'echo {name} $RELAYLAB_OTA_REPORT >> $LAB/steps; {then}']\n");
    [("before", ""), ("trigger", ""), ("verify", verify), ("restore", "")].map(step).concat()
}

fn await_step(lab: &Lab, name: &str) {
    until(name, || lab.read("steps").contains(name).then_some(()));
}

#[test]
fn steps_run_across_restarts_of_the_agent() {
    let mut lab = Lab::start(&[], &["board"]);
    let device = Device::add(&lab, "board", "mender");
    let keys = steps("while [ -e $LAB/busy ]; do sleep 0.05; done");
    lab.write("busy", "");
    let run = lab.detach(&[&pack(&lab, "mender", &[("t", &keys)]), "-d", "board"]);
    await_step(&lab, "trigger");
    let update = device.await_update();
    lab.agent("board").kill();
    device.take(&update, "success");
    lab.start_agent("board", &[]);
    await_step(&lab, "verify");
    lab.agent("board").kill();
    std::fs::remove_file(lab.path("busy")).unwrap();
    lab.start_agent("board", &[]);
    lab.report(&["watch", &run]).exits(0).has(&["passed t"]);
    assert_eq!(lab.read("steps"), "before\ntrigger\nverify success\nverify success\nrestore success\n");
}

#[test]
fn verify_overrules_the_devices_report() {
    let lab = Lab::start(&[], &["board"]);
    let device = Device::add(&lab, "board", "hawkbit");
    let run = lab.detach(&[&pack(&lab, "hawkbit", &[("t", &steps("echo still v1; exit 1"))]), "-d", "board"]);
    await_step(&lab, "trigger");
    device.take(&device.await_update(), "success");
    let output = lab.report(&["watch", &run]).exits(1).has(&["failed t"]);
    output.explains("t", "the device reported success, and the `verify` step");
    lab.harness(&["show", &run, "--logs"]).says("still v1");
    assert!(lab.read("steps").ends_with("restore success\n"));
}

#[test]
fn a_download_that_starts_after_the_corrupt_byte_proves_nothing_and_the_wait_for_a_poll_says_why() {
    let lab = Lab::start(&[], &[]);
    let device = Device::add(&lab, "board", "hawkbit");
    let pack = pack(&lab, "hawkbit", &[("t", "faults.corrupt_at = 1")]);
    lab.write("p/pack.toml", lab.read("p/pack.toml").replace("success", "failure"));
    let mut harness = lab.spawn("harness", &["run", &pack, "-d", "board"], "harness.log");
    let update = device.await_update();
    Output::of(lab.command("curl").args(["--fail", "--range", "2-", &update.download])).exits(0);
    device.report(&update.reports, "failure", "");
    harness.await_output("for board to poll again");
    device.poll();
    lab.report(&["watch", "1"]).exits(3).explains("t", "never met the fault `corrupt_at`");
}

#[test]
fn a_verify_that_cannot_start_is_an_error() {
    let lab = Lab::start(&[], &["board"]);
    let device = Device::add(&lab, "board", "hawkbit");
    let run = lab.detach(&[&pack(&lab, "hawkbit", &[("t", "verify = ['no-such-program']")]), "-d", "board"]);
    device.take(&device.await_update(), "success");
    lab.report(&["watch", &run]).exits(3).has(&["error t"]).explains("t", "the `verify` step did not start");
}

#[test]
fn restore_runs_after_a_cancel() {
    let lab = Lab::start(&[], &["board"]);
    let device = Device::add(&lab, "board", "hawkbit");
    let run = lab.detach(&[&pack(&lab, "hawkbit", &[("one", &steps("")), ("two", &steps(""))]), "-d", "board"]);
    await_step(&lab, "trigger");
    device.await_update().fetch();
    lab.harness(&["cancel", &run]).exits(0);
    lab.report(&["watch", &run]).exits(3).has(&["error one", "not_run two"]);
    assert_eq!(lab.read("steps"), "before\ntrigger\nrestore\n");
    have_no_update(&[device]);
}

#[test]
fn only_closed_confirms_a_cancellation_as_in_hawkbit() {
    let lab = Lab::start(&[], &[]);
    let device = Device::add(&lab, "board", "hawkbit");
    let test = "type = 'ota'\n[[test]]\nname = 't'\nota = 'hawkbit'\nartifact = 'a'\nexpect = ['canceled']\nfaults.cancel = 'offer'";
    let run = lab.detach(&[&lab.pack("p", test, &[("a", "firmware")]), "-d", "board"]);
    let cancellation = || {
        let links = device.call("GET", &device.address().replace("DEFAULT", "default"), "").json()["_links"].take();
        _ = links["deploymentBase"]["href"].as_str().map(|url| device.call("GET", url, ""));
        links["cancelAction"]["href"].as_str().map(String::from)
    };
    let url = until("the cancellation", cancellation);
    assert!(url.contains("/DEFAULT/"), "{url}");
    device.call("GET", &url, "");
    let feedback = format!("{url}/feedback");
    assert_eq!(device.send(&feedback, r#"{"status": {"execution": "canceled", "result": {"finished": "none"}}}"#), 200);
    assert_eq!(cancellation(), Some(url));
    device.report(&feedback, "success", "");
    assert_eq!(cancellation(), None);
    lab.report(&["watch", &run]).exits(0);
}

#[test]
fn a_relay_killed_in_mid_test_gives_an_error_and_offers_nothing_more() {
    let mut lab = Lab::start(&[], &[]);
    let (run, first, update, others) = start_fleet(&lab, "hawkbit", &[("t", "")]);
    update.fetch();
    lab.relay().kill();
    lab.start_relay();
    assert_eq!(first.report(&update.reports, "success", ""), 410);
    let output = lab.report(&["watch", &run]).exits(3).has(&["error t", "not_run t", "not_run t"]);
    output.says(&format!("check what state {} is in", first.name));
    have_no_update(&others);
    have_no_update(&[first]);
}

#[test]
fn silence_while_the_relay_was_away_is_an_error_and_the_others_are_spared() {
    let mut lab = Lab::start(&[], &[]);
    let (run, _, update, _) = start_fleet(&lab, "hawkbit", &[("t", "reboot_timeout = '2s'")]);
    update.fetch();
    lab.relay().signal(Signal::STOP);
    std::thread::sleep(std::time::Duration::from_secs(3));
    lab.relay().signal(Signal::CONT);
    lab.report(&["watch", &run]).exits(3).has(&["error t", "not_run t", "not_run t"]).says("was away");
}

#[test]
fn mistakes_in_a_pack_are_named() {
    let lab = Lab::default();
    let check = |manifest: &str| lab.harness(&["check", &lab.pack("p", manifest, &[("a.jar", "")])]).exits(2);
    check("[[test]]\nname = 't'\nota = 'midp'\njar = 'a.jar'\nexpect = [900]").says(r#"type = "ota""#);
    for (keys, message) in [
        ("ota = 'midp'", "an offer needs `file`"),
        ("jar = 'a.jar'", "needs `name`, and `ota`"),
        ("ota = 'rauc'\njar = 'a.jar'", "hawkbit"),
        ("ota = 'midp'\njar = 'b.jar'", "b.jar"),
        ("ota = 'midp'\njar = '$jar'", "no property `jar`"),
        ("ota = 'midp'\njar = 'a.jar'\nexpects = [900]", "expects"),
        ("ota = 'midp'\njar = 'a.jar'\nexpect = [200]", "midp ends with one of 900"),
        ("ota = 'midp'\njar = 'a.jar'\nexpect = [900]\nsequence = [900]", "not both"),
        ("ota = 'midp'\njar = 'a.jar'\nexpect = [900]\nbare = true", "a bare JAR has no address"),
        ("ota = 'midp'\njar = 'a.jar'\nsequence = [900, 900]", "immediate repeat"),
        ("ota = 'midp'\njar = 'a.jar'\nfaults.wrong_hash = true", "only hawkBit advertises a hash"),
        ("ota = 'midp'\njar = 'a.jar'\nfaults.cut_at = '150%'", "a position is"),
        ("ota = 'midp'\njar = 'a.jar'\nverify = 'true'", "write a command"),
        ("ota = 'file'\nfile = 'a.jar'\nexpect = [900]", "a tester judges it"),
    ] {
        check(&format!("type = 'ota'\n[[test]]\nname = 't'\n{keys}")).says(message).says("pack.toml:");
    }
}
