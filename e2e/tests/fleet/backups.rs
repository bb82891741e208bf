//! Backing up, restoring, and moving to PostgreSQL.

use relaylab_e2e::manual::example;
use relaylab_e2e::{Lab, Output, Signal, binary, gate, own_address, postgres, unit, until};

use crate::http::artifacts;
use crate::leaving;
use crate::services::S3;

fn relay(lab: &Lab, arguments: &str) -> Output {
    Output::of(lab.command(binary("relay")).args(arguments.split(' ')))
}

fn stop(lab: &mut Lab) {
    lab.relay().signal(Signal::TERM);
    assert_eq!(lab.relay().exit_code(), Some(0));
}

/// Replaces the lab's data folder with the backup.
fn go_back(lab: &mut Lab) {
    lab.relay().kill();
    std::fs::remove_dir_all(lab.path("relay")).unwrap();
    relay(lab, "restore backup --data-dir relay").exits(0).says("Devices: 1, runs: 1, results: 1, files: 2");
    lab.start_relay();
}

#[test]
fn a_run_that_was_backed_up_goes_on_if_its_agent_is_still_there_and_is_an_error_if_not() {
    let mut lab = Lab::start(&[], &["box"]);
    let run = lab.detach(&[&lab.pack("p", &(leaving("a", "kept") + &unit("b", &gate("b"), "")), &[])]);
    lab.await_file("b.started");
    lab.await_passes(1);
    until("the artifact", || (artifacts(&lab, "1") == ["kept"]).then_some(()));
    relay(&lab, "backup backup --data-dir relay").exits(0);

    go_back(&mut lab);
    lab.write("b.go", "");
    lab.report(&["watch", &run]).exits(0).has(&["passed a", "passed b"]);
    assert_eq!(artifacts(&lab, "1"), ["kept"]);
    until("the agent to let the job go", || lab.read("agent-box/spool/job.jsonl").is_empty().then_some(()));

    go_back(&mut lab);
    lab.report(&["watch", &run]).exits(3).has(&["passed a", "error b"]).explains("b", "restored from a backup");
}

#[test]
fn nothing_is_overwritten_and_no_damaged_backup_is_restored() {
    let lab = Lab::start(&[], &["box"]);
    lab.harness(&["run", &lab.pack("p", &unit("t", "true", ""), &[])]).exits(0);
    relay(&lab, "backup backup --data-dir nowhere").exits(1).says("there is no lab");
    relay(&lab, "backup p --data-dir relay").exits(1).says("is not empty");
    relay(&lab, "backup backup --data-dir relay").exits(0);
    relay(&lab, "restore backup --data-dir relay").exits(1).says("already holds a lab");
    relay(&lab, "restore relay --data-dir new").exits(1).says("not a whole backup");
    relay(&lab, "migrate --data-dir relay").exits(1).says("--database-url");

    let bundle = lab.path("backup/blobs/bundles").read_dir().unwrap().next().unwrap().unwrap().path();
    let whole = std::fs::read(&bundle).unwrap();
    std::fs::write(&bundle, &whole[1..]).unwrap();
    relay(&lab, "restore backup --data-dir new").exits(1).says("does not match its SHA-256");
    std::fs::write(&bundle, whole).unwrap();
    let database = std::fs::read(lab.path("backup/relaylab.db")).unwrap();
    lab.write("backup/relaylab.db", "");
    relay(&lab, "restore backup --data-dir new").exits(1).says("relaylab.db has changed");
    lab.write("backup/relaylab.db", database);
    relay(&lab, "restore backup --data-dir new").exits(0).says("runs: 1");
}

#[test]
#[ignore = "needs PostgreSQL, at RELAYLAB_TEST_POSTGRES_URL"]
fn a_lab_moves_to_postgresql_in_mid_run() {
    let (mut lab, database) = (Lab::start(&[], &["box", "gone"]), postgres::new_database(&postgres::shared_server()));
    lab.agent("gone").kill();
    lab.harness(&["devices", "remove", "gone"]).exits(0);
    let first = lab.pack("first", &(leaving("a", "kept") + &unit("bad", r"printf '\000\377é'; false", "")), &[]);
    lab.harness(&["run", &first, "--label", "build=7"]).exits(1);
    lab.harness(&["pack", "push", &first]).exits(0);
    until("the artifact", || (artifacts(&lab, "1") == ["kept"]).then_some(()));
    let run = lab.detach(&[&lab.pack("second", &unit("t", &gate("t"), ""), &[])]);
    lab.await_file("t.started");
    let look = |lab: &Lab| (lab.json(&["runs"]), lab.json(&["pack", "list"]), lab.report(&["show", "1"]).report);
    let before = look(&lab);

    let migrate = format!("migrate --data-dir relay --database-url {database} --blobs shared");
    relay(&lab, &migrate).exits(1).says("stop it first");
    stop(&mut lab);
    let serve = |folder: &str, database: &str| {
        format!("--listen 127.0.0.1:0 --data-dir {folder} --database-url {database} --blobs shared")
    };
    relay(&lab, &serve("relay", &database)).exits(1).says("move it with `relay migrate`");
    relay(&lab, &migrate).exits(0).says("Devices: 1, runs: 2, results: 2, files: 3");
    relay(&lab, &serve("relay", &postgres::new_database(&postgres::shared_server()))).exits(1).says("is in another");
    relay(&lab, &serve("replaced", &database)).exits(1).says("does not have the lab's keys");
    for forgetful in ["backup stale --data-dir relay", "--listen 127.0.0.1:0 --data-dir relay"] {
        relay(&lab, forgetful).exits(1).says("is on PostgreSQL");
    }
    relay(&lab, &format!("--listen 127.0.0.1:0 --data-dir relay --database-url {database}"))
        .exits(1)
        .says("not the lab's");
    std::fs::remove_file(lab.path("relay/moved-to-postgresql")).unwrap();
    relay(&lab, &migrate).exits(1).says("already holds a lab");
    std::fs::remove_dir_all(lab.path("relay")).unwrap();
    let schema = database.rsplit('=').next().unwrap();
    let foreign = format!("CREATE VIEW {schema}.statistics AS SELECT now()");
    Output::of(lab.command("psql").args([&postgres::shared_server(), "-c", &foreign])).exits(0);
    lab.env.extend([("RELAYLAB_DATABASE_URL".into(), database), ("RELAYLAB_BLOBS".into(), "shared".into())]);
    lab.relay_options.push("--replace-keys".into());
    lab.start_relay();

    assert_eq!(look(&lab), before);
    assert_eq!(artifacts(&lab, "1"), ["kept"]);
    lab.write("t.go", "");
    lab.report(&["watch", &run]).exits(0).has(&["passed t"]);
    lab.start_agent("new", &[]);
    lab.await_state("new", "idle");
    assert_eq!(lab.report(&["run", "first@1.0.0"]).exits(1).run(), "3");
    relay(&lab, "backup backup --data-dir typo").exits(1).says("lacks the lab's keys");
    relay(&lab, "backup backup --data-dir relay").exits(0).says("runs: 3");
}

#[test]
#[ignore = "needs SeaweedFS, and PostgreSQL at RELAYLAB_TEST_POSTGRES_URL"]
fn a_lab_moves_and_serves_as_the_manual_says() {
    let (mut lab, database) = (Lab::start(&[], &["box"]), postgres::new_database(&postgres::shared_server()));
    lab.harness(&["run", &lab.pack("p", &leaving("a", "kept"), &[])]).exits(0);
    until("the artifact", || (artifacts(&lab, "1") == ["kept"]).then_some(()));
    stop(&mut lab);
    let (_storage, host) = (S3::start(&mut lab), own_address());
    let here = |text: String| text.replace("/var/lib/relaylab", "relay").replace("s3://relaylab/", "s3://lab/");
    lab.shell(&here(example("fleet", "sh", "relay migrate")).replace("postgres://...", &format!("'{database}'")));

    let start = here(example("fleet", "sh", "--peer-listen"))
        .replace("postgres://relaylab:PASSWORD@db.example/relaylab?sslmode=verify-full", &database)
        .replace("AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=...", "")
        .replace("relay-1.example", &host)
        .replace("0.0.0.0", &host)
        .replace("\nrelay ", "\nexec relay ");
    let mut relay = relaylab_e2e::Process::spawn(&mut lab.shell_command(&start), &lab.path("fleet.log"));
    relay.await_output("Join a device");
    lab.url = format!("http://{host}:7070");
    assert_eq!(artifacts(&lab, "1"), ["kept"]);
}
