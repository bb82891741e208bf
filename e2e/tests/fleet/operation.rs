//! Metrics, logs, retention and the webhook.

use relaylab_e2e::manual::{assert_looks_like, example};
use relaylab_e2e::{Lab, Output, Process, binary, call, gate, postgres, unit, until};
use serde_json::Value;

use crate::http::{Webhook, artifacts, metric};
use crate::leaving;

#[test]
fn metrics_count_what_was_stored_and_need_a_token() {
    let lab = Lab::start(&[], &["box"]);
    lab.harness(&["run", &lab.pack("p", &(unit("a", "true", "") + &unit("b", "false", "")), &[])]).exits(1);
    let names =
        ["results_total", r#"runs_ended_total{verdict="failed"}"#, "lab_devices_online", "lab_open_runs", "lab_relays"];
    assert_eq!(names.map(|name| metric(&lab.url, name)), [2.0, 1.0, 1.0, 0.0, 1.0]);
    let statuses = [(&lab.url, "metrics"), (&lab.web_url, "metrics"), (&lab.url, "readyz")];
    assert_eq!(statuses.map(|(url, path)| call(&format!("{url}/{path}"), "", None).0), [401, 404, 200]);
    assert_eq!(metric(&lab.url, r#"responses_total{status="4xx"}"#), 2.0);
}

#[test]
fn a_relay_logs_json_and_raises_its_open_file_limit() {
    let lab = Lab::default();
    let mut shell = lab.command("sh");
    shell.args(["-c", r#"ulimit -Sn 64; exec "$0" --listen 127.0.0.1:0 --data-dir d --log-format json"#]);
    let mut relay = Process::spawn(shell.arg(binary("relay")), &lab.path("log"));
    let line: Value = serde_json::from_str(&relay.await_output("serving")).unwrap();
    assert_eq!((&line["level"], &line["message"]), (&"info".into(), &"serving".into()));
    assert_eq!(call(&format!("{}/healthz", line["url"].as_str().unwrap()), "", None).0, 200);
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", relay.id())).unwrap();
    let files: Vec<_> =
        limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap().split_whitespace().collect();
    assert!(files[0] == files[1] && files[0] != "64", "{files:?}");

    let url = line["url"].as_str().unwrap();
    lab.shell(&format!(
        "RELAYLAB_ENROLL_TOKEN=$(cat d/enroll-token) microagent --relay {url} --name tv --state-dir tv --enroll-only"
    ));
    let line = relay.await_output("enrolled").lines().last().unwrap().parse().unwrap();
    assert_looks_like(&line, &example("operations", "json", "enrolled"));
}

#[test]
fn the_webhook_is_signed_follows_no_redirect_and_is_owed_across_a_crash() {
    let (mut lab, webhook) = (Lab::with_tokens(), Webhook::start(&[500, 307]));
    lab.env.extend([
        ("RELAYLAB_WEBHOOK".into(), webhook.url.clone()),
        ("RELAYLAB_WEBHOOK_SECRET".into(), "sesame".into()),
    ]);
    lab.start_relay();
    lab.start_agent("box", &[]);
    lab.await_state("box", "idle");
    lab.harness(&["run", &lab.pack("p", &unit("t", "false", ""), &[]), "--label", "build=7"]).exits(1);
    let first = webhook.next();
    until("the failure to be noted", || (metric(&lab.url, "webhook_failures_total") > 0.0).then_some(()));
    lab.relay().kill();
    lab.start_relay();
    assert_eq!([webhook.next(), webhook.next()], [first.clone(), first.clone()]);
    until("the debt to be cleared", || (metric(&lab.url, "lab_owed_webhooks") == 0.0).then_some(()));
    assert!(webhook.is_quiet());

    let body: Value = serde_json::from_str(&first.1).unwrap();
    assert_looks_like(&body, &example("operations", "json", "run_ended"));
    let run = &body["run"];
    assert_eq!([&run["id"], &run["end"]["verdict"], &run["options"]["labels"]["build"]], ["1", "failed", "7"]);
    let digest = Output::of(lab.command("openssl").args([
        "dgst",
        "-r",
        "-sha256",
        "-hmac",
        "sesame",
        &lab.write("body", &first.1),
    ]));
    assert!(first.0.contains(&format!("relaylab-signature: sha256={}\r\n", &digest.stdout[..64])), "{}", first.0);
}

fn check_retention(options: &[&str]) {
    let mut lab = Lab::start(options, &["a", "b"]);
    let count = |lab: &Lab, shelf| lab.path("relay/blobs").join(shelf).read_dir().map_or(0, Iterator::count);
    let stored =
        |lab: &Lab| (lab.json(&["runs"]).as_array().unwrap().len(), count(lab, "bundles"), count(lab, "artifacts"));
    let many = unit("many", "echo 1..5000; seq 5000 | sed 's/^/ok /'", "format = 'tap'");
    let old = lab.pack("old", &[leaving("own", "one"), leaving("common", "two"), many].concat(), &[]);
    lab.harness(&["run", &old, "-d", "a"]).exits(0);
    lab.harness(&["pack", "push", &lab.pack("installed", &unit("t", "true", ""), &[])]).exits(0);
    let open =
        lab.detach(&[&lab.pack("open", &(leaving("common", "two") + &unit("t", &gate("t"), "")), &[]), "-d", "b"]);
    until("all to be stored", || (stored(&lab) == (2, 3, 2) && artifacts(&lab, &open) == ["two"]).then_some(()));

    lab.relay().kill();
    lab.env.insert("RELAYLAB_KEEP".into(), "1s".into());
    lab.start_relay();
    until("the old run and its files to go", || (stored(&lab) == (1, 2, 1)).then_some(()));
    lab.harness(&["show", "1"]).exits(2).says("no run 1");
    assert_eq!(artifacts(&lab, &open), ["two"]);
    lab.write("t.go", "");
    until("all but the installed pack to go", || (stored(&lab) == (0, 1, 0)).then_some(()));

    lab.relay().kill();
    lab.env.remove("RELAYLAB_KEEP");
    lab.start_relay();
    let mut backup = lab.command(binary("relay"));
    Output::of(backup.args(["backup", "rest", "--data-dir", "relay"]).args(options))
        .says("runs: 0, results: 0, files: 1");
    assert_eq!(lab.report(&["run", &old, "-d", "a"]).exits(0).run(), "3");
}

#[test]
fn retention_deletes_ended_runs_and_only_the_files_that_nothing_needs() {
    check_retention(&[]);
}

#[test]
#[ignore = "needs PostgreSQL, at RELAYLAB_TEST_POSTGRES_URL"]
fn retention_is_the_same_on_postgresql() {
    check_retention(&["--database-url", &postgres::new_database(&postgres::shared_server())]);
}

#[test]
#[ignore = "needs PostgreSQL, at RELAYLAB_TEST_POSTGRES_URL"]
fn a_database_that_cannot_hold_all_text_is_refused() {
    let (lab, server) = (Lab::default(), postgres::shared_server());
    let name = format!("latin_{}", fastrand::u64(..));
    let create = format!("CREATE DATABASE {name} TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'");
    Output::of(lab.command("psql").args([&server, "--command", &create])).exits(0);
    let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
    let arguments = ["--listen", "127.0.0.1:0", "--data-dir", "relay", "--database-url", &url];
    Output::of(lab.command(binary("relay")).args(arguments)).exits(1).says("LATIN1").says("ENCODING 'UTF8'");
}

#[test]
fn a_slip_in_where_or_how_long_the_lab_is_kept_is_refused() {
    let lab = Lab::default();
    for (option, value, expected) in [
        ("--keep", "3m", "minutes or months"),
        ("--blobs", "s3:/bucket", "s3://BUCKET/PREFIX"),
        ("--database-url", "postgres://127.0.0.1:1/lab?ssl_mode=verify-full", "`ssl_mode` is not one of sslmode"),
        ("--database-url", "postgres://127.0.0.1:1/lab?sslrootcert=ca.pem", "cannot read the sslrootcert ca.pem"),
        ("--database-url", "postgres://user:pass/word@127.0.0.1:1/lab", "%2F"),
    ] {
        let arguments = ["--listen", "127.0.0.1:0", "--data-dir", "relay", option, value];
        assert_ne!(Output::of(lab.command(binary("relay")).args(arguments)).says(expected).code, Some(0));
    }
}

#[test]
#[ignore = "needs PostgreSQL, at RELAYLAB_TEST_POSTGRES_URL"]
fn a_forgotten_database_url_does_not_serve_an_empty_lab() {
    let mut lab = Lab::start(&["--database-url", &postgres::new_database(&postgres::shared_server())], &[]);
    lab.relay().kill();
    let arguments = ["--listen", "127.0.0.1:0", "--data-dir", "relay"];
    Output::of(lab.command(binary("relay")).args(arguments)).exits(1).says("give its --database-url");
}
