//! Whichever relay a request reaches, and whichever dies.

use std::collections::BTreeSet;

use relaylab_e2e::{Lab, Output, binary, call, gate, own_address, postgres, repository, unit, until};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::http::{Webhook, artifacts, metric};
use crate::services::S3;

const UNITS: u64 = 24;
const CASES: u64 = 100;

fn on_a_shared_folder(agents: &[&str]) -> Cluster {
    let mut lab = Lab::with_tokens();
    lab.env.insert("RELAYLAB_BLOBS".into(), "shared".into());
    Cluster::start(lab, agents)
}

/// Each unit logs its execution, streams its results and leaves a file. Every sixth waits for the test in the middle.
fn long_pack(lab: &Lab) -> String {
    let one = |number| {
        let pause = if number % 6 == 5 { gate(&format!("u{number}")) } else { "sleep 0.3".into() };
        let shell = format!(
            "echo u{number} >> $LAB/ran; echo ${{#token}} u{number} > out; echo 1..{CASES}; \
             for i in $(seq {CASES}); do echo ok $i t$i; [ $i != 50 ] || {{ {pause}; }}; done"
        );
        unit(&format!("u{number}"), &shell, "format = 'tap'\nartifacts = ['out']")
    };
    let pack = lab.pack("p", &format!("secrets = ['token']\n{}", (0..UNITS).map(one).collect::<String>()), &[]);
    // Large enough to be uploaded in parts.
    lab.write("p/ballast", std::iter::repeat_with(|| fastrand::u8(..)).take(6 << 20).collect::<Vec<_>>());
    pack
}

#[test]
#[ignore = "needs PostgreSQL and SeaweedFS"]
fn a_run_and_its_backup_stay_whole_while_each_relay_and_the_database_die() {
    let (mut lab, webhook) = (Lab::with_tokens(), Webhook::start(&[]));
    let _s3 = S3::start(&mut lab);
    lab.env
        .extend([("RELAYLAB_BLOBS".into(), "s3://lab/first".into()), ("RELAYLAB_WEBHOOK".into(), webhook.url.clone())]);
    let mut cluster = Cluster::start(lab, &["a", "b", "c"]);
    ["a", "b", "c"].iter().for_each(|name| _ = cluster.lab.harness(&["devices", "trust", name]).exits(0));
    let pack = long_pack(&cluster.lab);
    let arguments = ["run", &pack, "--shard", "--secret", "token=sesame", "--json", "report.json"];
    let mut harness = cluster.lab.spawn("harness", &arguments, "harness.log");

    // The gates keep the run open, so that each blow lands in the middle of some unit.
    cluster.lab.await_file("u5.started");
    cluster.lab.await_passes(4 * CASES);
    assert!([0, 1].iter().all(|relay| metric(&cluster.url(*relay), "results_total") > 0.0));
    let before_backup = cluster.lab.passes();
    let backup =
        Output::of(cluster.lab.command(binary("relay")).args(["backup", "backup", "--data-dir", "relay-0"])).exits(0);
    for (relay, gate) in [(0, "u5.go"), (1, "u11.go")] {
        let acknowledged = cluster.lab.passes();
        cluster.lab.write(gate, "");
        cluster.relays[relay].kill();
        cluster.lab.await_passes(acknowledged + CASES / 2);
        cluster.restart(relay);
    }
    cluster.lab.write("u17.go", "");
    cluster.restart_database();
    cluster.lab.write("u23.go", "");

    assert_eq!(harness.exit_code(), Some(0), "{harness}");
    let lab = &cluster.lab;
    let all: Vec<_> =
        (0..UNITS).flat_map(|unit| (1..=CASES).map(move |case| format!("passed u{unit}/t{case}"))).collect();
    let shown = lab.report(&["show", "1"]).has(&all.iter().map(String::as_str).collect::<Vec<_>>());
    let watched: Value = serde_json::from_str(&lab.read("report.json")).unwrap();
    assert_eq!(watched["results"], shown.report["results"]);
    let ran = lab.read("ran");
    assert_eq!((ran.lines().count() as u64, BTreeSet::from_iter(ran.lines()).len() as u64), (UNITS, UNITS));
    let call: Value = serde_json::from_str(&webhook.next().1).unwrap();
    assert_eq!(call["run"]["end"]["summary"]["passed"], UNITS * CASES);

    // Into another database and another prefix, through a relay that shares nothing with the first two.
    let (mut restored, database) = (Lab::with_tokens(), postgres::new_database(&cluster.database.url));
    restored.env.extend(lab.env.clone().into_iter().filter(|(name, _)| name.starts_with("AWS_")));
    restored
        .env
        .extend([("RELAYLAB_BLOBS".into(), "s3://lab/second".into()), ("RELAYLAB_DATABASE_URL".into(), database)]);
    let mut restore = restored.command(binary("relay"));
    let counts = backup.stdout.split_once(". ").unwrap().1;
    Output::of(restore.arg("restore").arg(lab.path("backup")).args(["--data-dir", "relay"])).exits(0).says(counts);
    restored.start_relay();
    let (then, early, late) = (restored.feed("1"), artifacts(&restored, "1"), artifacts(lab, "1"));
    assert!(lab.feed("1").starts_with(&then));
    assert_eq!(then.iter().filter(|entry| entry["result"].is_object()).count() as u64, restored.passes());
    assert!((before_backup..UNITS * CASES).contains(&restored.passes()));
    assert!(!early.is_empty() && late.starts_with(&early), "{early:?}");
    assert_eq!(BTreeSet::from_iter(late), (0..UNITS).map(|unit| format!("6 u{unit}\n")).collect());
    assert_eq!(restored.read("relay/secrets.key"), lab.read("relay-0/secrets.key"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn servers_and_partners_work_through_any_relay_and_a_lost_server_is_an_error() {
    let mut cluster = on_a_shared_folder(&["box"]);
    cluster.lab.start_partner("partner", &[]);
    for (pack, passes) in [("network", 20), ("distributed", 7)] {
        let pack = repository().join("test-packs").join(pack);
        assert_eq!(cluster.lab.report(&["run", pack.to_str().unwrap()]).exits(0).count("passed"), passes);
    }
    assert!([0, 1].map(|relay| metric(&cluster.url(relay), "forwarded_requests_total")).iter().sum::<f64>() > 0.0);

    let during = unit("during", &format!("env | grep ^RELAYLAB_SERVER > $LAB/server; {}", gate("t")), "");
    let manifest = format!(
        "[[server]]\nname = 'web'\ntype = 'http'\n{during}{}",
        unit("after", r#""$RELAYLAB_CTL" web seen"#, "")
    );
    let run = cluster.lab.detach(&[&cluster.lab.pack("p", &manifest, &[])]);
    cluster.lab.await_file("t.started");
    let host = cluster.relay_in(&cluster.lab.read("server"));
    cluster.relays[host].kill();
    cluster.lab.write("t.go", "");
    cluster.lab.report(&["watch", &run]).exits(3).has(&["error during", "passed after"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_update_goes_through_any_relay_and_outlives_the_database_but_not_its_own_relay() {
    let mut cluster = on_a_shared_folder(&[]);
    let added = cluster.lab.json(&["devices", "add", "tv", "--ota", "hawkbit"]);
    let token = format!("TargetToken {}", added["credential"].as_str().unwrap());
    let test = "type = 'ota'\n[[test]]\nname = 't'\nota = 'hawkbit'\nartifact = 'new.bin'\nattributes.name = 'v2'\nexpect = ['success']";
    let (pack, home) = (
        cluster.lab.pack("p", test, &[("new.bin", "firmware")]),
        format!("{}/DEFAULT/controller/v1/tv", cluster.lab.web_url),
    );
    let get = |url: &str| serde_json::from_str::<Value>(&call(url, &token, None).1).unwrap_or_default();
    let offer = || get(&home)["_links"]["deploymentBase"]["href"].as_str().map(String::from);

    let run = cluster.lab.detach(&[&pack, "-d", "tv"]);
    let action = until("an update", offer);
    cluster.restart_database();
    for _each_relay in 0..2 {
        let deployment = get(&action);
        let link =
            deployment["deployment"]["chunks"][0]["artifacts"][0]["_links"]["download-http"]["href"].as_str().unwrap();
        assert_eq!([(); 2].map(|()| call(link, &token, None).1), ["firmware"; 2]);
    }
    let success = json!({"status": {"execution": "closed", "result": {"finished": "success"}}});
    assert_eq!(call(&format!("{action}/feedback"), &token, Some(&success)).0, 200);
    assert_eq!(offer(), None);
    cluster.lab.report(&["watch", &run]).exits(0).has(&["passed t"]);

    let run = cluster.lab.detach(&[&pack, "-d", "tv"]);
    until("an update", offer);
    let forwarded = || [0, 1].map(|relay| metric(&cluster.url(relay), "forwarded_requests_total"));
    let before = forwarded();
    assert!(offer().is_some() && offer().is_some());
    let host = usize::from(forwarded()[0] > before[0]);
    cluster.relays[host].kill();
    cluster.lab.report(&["watch", &run]).exits(3).has(&["error t"]).says("check what state tv is in");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn relays_agree_on_tokens_and_presence_and_refuse_one_that_is_set_up_otherwise() {
    let mut cluster = on_a_shared_folder(&[]);
    let (first, second) = (cluster.url(0), cluster.url(1));
    let lab = &mut cluster.lab;
    lab.url.clone_from(&first);
    lab.env.insert("RELAYLAB_URL".into(), second.clone());
    lab.start_agent("box", &[]);
    lab.await_state("box", "idle");
    // Longer than a stored sighting counts: only the other relay's heartbeat keeps it online.
    std::thread::sleep(std::time::Duration::from_secs(6));
    assert_eq!((metric(&second, "lab_devices_online"), metric(&second, "lab_relays")), (1.0, 2.0));
    lab.harness(&["run", &lab.pack("p", &unit("t", "true", ""), &[]), "--online"]).exits(0);
    lab.agent("box").kill();
    lab.await_state("box", "offline");

    let token =
        format!("Bearer {}", lab.harness(&["token", "create", "ci", "--role", "viewer"]).exits(0).stdout.trim());
    let status = || call(&format!("{first}/api/v1/runs"), &token, None).0;
    assert_eq!(status(), 200);
    lab.harness(&["token", "revoke", "ci"]).exits(0);
    until("the other relay to refuse it", || (status() == 401).then_some(()));

    let mut curl = lab.command("curl");
    let as_a_peer = format!("{}/healthz", first.replace("http", "https").replace(":7070", ":7090"));
    let handover =
        json!({"secret": "", "transport": {"confidential": true, "peer": "127.0.0.1"}, "is_device_web": false});
    Output::of(curl.args(["--insecure", "-H", &format!("relaylab-handover: {handover}"), &as_a_peer]))
        .says("unauthenticated");

    let third = |options: &[&str]| {
        Output::of(lab.command(binary("relay")).args(["--listen", &format!("{}:0", own_address())]).args(options))
    };
    third(&["--data-dir", "relay-0", "--blobs", "elsewhere"]).exits(1).says("give every relay the same --blobs");
    third(&["--data-dir", "relay-2"]).exits(1).says("copy secrets.key");
    third(&["--data-dir", "relay-2", "--replace-keys"]).exits(1).says("serves this lab with other keys");
}
