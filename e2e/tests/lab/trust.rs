//! Tokens, roles, identities, TLS and secrets.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use relaylab_client::{Client, ClientError};
use relaylab_e2e::{ADMIN_TOKEN, ENROLL_TOKEN, Lab, Output, binary, gate, unit, until};
use relaylab_protocol::*;
use uuid::Uuid;

/// Sends one request, and answers with the status line and the headers.
pub fn head_of(base: &str, method: &str, path: &str, headers: &str) -> String {
    let mut stream = TcpStream::connect(base.trim_start_matches("http://")).unwrap();
    let request = format!("{method} {path} HTTP/1.1\r\nHost: lab.test\r\n{headers}Content-Length: 0\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    BufReader::new(stream)
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

fn status(base: &str, method: &str, path: &str, token: Option<&str>) -> u16 {
    let header = token.map_or(String::new(), |token| format!("Authorization: Bearer {}\r\n", token.trim()));
    head_of(base, method, path, &header)[9..12].parse().unwrap()
}

/// A device that the test itself speaks for.
async fn device(lab: &Lab, name: &str) -> (Token, Client) {
    let (token, session) = (Token::generate(None), Uuid::new_v4());
    let enrolment = Enrolment { name: name.into(), kind: DeviceKind::Agent, token_hash: token.hash() };
    lab.client(ENROLL_TOKEN).enroll(&enrolment).await.unwrap();
    let client = lab.client(&token.secret).with_session(session);
    client.hello(&Hello { session, profile: Profile::default(), confidential: true, job: None }).await.unwrap();
    (token, client)
}

#[tokio::test]
async fn no_request_works_without_the_right_token() {
    let lab = Lab::start(&[], &[]);
    let create = |role: &str| lab.harness(&["token", "create", &format!("a-{role}"), "--role", role]).exits(0).stdout;
    let (viewer, tester, revoked) = (create("viewer"), create("tester"), create("admin"));
    assert_eq!(status(&lab.url, "GET", "/api/v1/tokens", Some(&revoked)), 200);
    lab.harness(&["token", "revoke", "a-admin"]).exits(0);
    lab.harness(&["token", "revoke", "admin"]).exits(2).says("last admin");
    let device = device(&lab, "box").await.0.secret;

    let document = Output::of(lab.command(binary("relay")).arg("--print-openapi")).stdout;
    let document: serde_json::Value = serde_json::from_str(&document).unwrap();
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.len() > 30);
    let statuses = &document["components"]["schemas"]["Status"]["enum"];
    assert_eq!(*statuses, serde_json::json!(Status::ALL), "the document spells words as the relay does");
    for (template, methods) in paths {
        let parameter = |part| match part {
            "{job}" => Uuid::nil().to_string(),
            "{digest}" => Digest::of(b"").to_string(),
            part if part.starts_with('{') => "1".into(),
            part => part.to_owned(),
        };
        let path = template.split('/').map(parameter).collect::<Vec<_>>().join("/");
        for method in methods.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let (route, status_for) = (format!("{method} {template}"), |token| status(&lab.url, &method, &path, token));
            for token in [None, Some("wrong"), Some(&revoked)] {
                assert_eq!(status_for(token), 401, "{route}");
            }
            let is_refused = |token| status_for(Some(token)) == 403;
            let is_for_agents = template.contains("/agent/") || template.contains("/jobs/");
            assert_eq!(is_refused(ENROLL_TOKEN), !template.ends_with("/enroll"), "{route}");
            assert_eq!(
                is_refused(&viewer),
                method != "GET" || is_for_agents || template.ends_with("/tokens"),
                "{route}"
            );
            assert!(is_refused(&device) || is_for_agents, "{route}");
            let is_for_admins = template.contains("/tokens") || template.ends_with("{code}") || method == "PATCH";
            assert!(is_refused(&tester) || !is_for_admins, "{route}");
            let on_device_web = status(&lab.web_url, &method, &path, Some(ADMIN_TOKEN));
            assert!([400, 401, 404, 405].contains(&on_device_web), "{route} on the device-web listener");
        }
    }
    assert_eq!([&lab.url, &lab.web_url].map(|url| status(url, "GET", "/healthz", None)), [200, 200]);
    assert!(!contains(&lab.path("relay"), ADMIN_TOKEN) && !contains(&lab.path("relay"), viewer.trim()));
}

#[tokio::test]
async fn a_hello_that_comes_late_fences_nobody() {
    let lab = Lab::start(&[], &[]);
    let (token, client) = device(&lab, "box").await;
    let late = Hello { session: Uuid::new_v4(), profile: Profile::default(), confidential: true, job: None };
    for query in [String::new(), format!("?replaces={}", Uuid::new_v4())] {
        let (url, bearer) = (format!("{}/api/v1/agent/hello{query}", lab.url), format!("Bearer {}", token.secret));
        assert_eq!(relaylab_e2e::call(&url, &bearer, Some(&serde_json::json!(late))).0, 200);
        assert!(client.poll(0).await.is_ok());
    }
    client.hello(&late).await.unwrap();
    assert_eq!(client.poll(0).await.unwrap_err().code(), Some(ProblemCode::Fenced));
}

#[test]
fn connections_past_the_limit_are_turned_away_while_the_others_are_served() {
    let lab = Lab::with_tokens();
    let mut command = lab.command("sh");
    command.args(["-c", "ulimit -n 200; exec \"$0\" --listen 127.0.0.1:0 --data-dir relay"]).arg(binary("relay"));
    let mut relay = relaylab_e2e::Process::spawn(&mut command, &lab.path("relay.log"));
    let log = relay.await_output("Join a device");
    let url = log.split("serving on").nth(1).unwrap().split_whitespace().next().unwrap();
    let connect = || TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let mut held: Vec<_> = (0..150).map(|_| connect()).collect();
    assert!(std::io::read_to_string(connect()).unwrap().contains("150 connections, its limit"));
    write!(held[0], "GET /readyz HTTP/1.0\r\n\r\n").unwrap();
    assert!(std::io::read_to_string(held.remove(0)).unwrap().contains(" 200 "));
    held.clear();
    until("room", || (relaylab_e2e::call(&format!("{url}/healthz"), "", None).0 == 200).then_some(()));
}

#[tokio::test]
async fn one_device_cannot_touch_anothers_job() {
    let lab = Lab::start(&[], &["box"]);
    let run = lab.detach(&[&lab.pack("p", &unit("t", &format!("{}; false", gate("t")), ""), &[]), "-d", "box"]);
    lab.await_file("t.started");
    let admin = lab.client(ADMIN_TOKEN);
    let run = admin.run(run.try_into().unwrap()).await.unwrap();
    let feed = admin.feed(run.id, &FeedQuery::default()).await.unwrap();
    let Entry::Claimed { job, .. } = feed.entries[0] else { panic!("{feed:?}") };

    let (_, other) = device(&lab, "other").await;
    let pass = || std::iter::once(&br#"{"result":{"status":"passed"}}"#[..]);
    let artifact = NewArtifact { unit: 0, attempt: 1, name: "x".into(), sha256: Digest::of(b"") };
    let mail = NewMail { key: Uuid::new_v4(), to: DEVICE_ROLE.into(), topic: "hello".into(), body: 1.into() };
    let order = ServerControl { instance: job, key: job, server: None, operation: String::new(), arguments: ().into() };
    let refusals: [Option<ClientError>; 11] = [
        other.post_events(job, 1, pass()).await.err(),
        admin.post_events(job, 1, pass()).await.err(),
        other.grant(job, 1).await.err(),
        other.start_servers(job).await.err(),
        other.control_servers(job, &order).await.err(),
        other.secrets(job).await.err(),
        other.read_mail(job, &MailQuery::default()).await.err(),
        other.send_mail(job, &mail).await.err(),
        other.upload_artifact(job, &artifact, Vec::new().into(), 0).await.err(),
        other.download_bundle(run.bundle, 0).await.err(),
        other.manifest(run.bundle).await.err(),
    ];
    assert_eq!(refusals.map(|error| error.and_then(|error| error.code())), [Some(ProblemCode::Forbidden); 11]);
    lab.write("t.go", "");
    lab.report(&["watch"]).exits(1).has(&["failed t"]);

    let bundle = |range: &str| {
        let headers = format!("Authorization: Bearer {ADMIN_TOKEN}\r\nRange: bytes={range}\r\n");
        head_of(&lab.url, "GET", &format!("/api/v1/bundles/{}", run.bundle), &headers)
    };
    assert!(bundle("10-19").contains(" 206 ") && bundle("10-19").contains("content-range: bytes 10-19/"));
    assert!(bundle("-5").contains("content-length: 5") && bundle("99999999-").contains(" 416 "));
}

#[test]
fn a_device_has_one_agent_and_one_name() {
    let mut lab = Lab::start(&[], &["box"]);
    let agent = |name: &str, state: &str| {
        lab.spawn("microagent", &["--relay", &lab.url, "--name", name, "--state-dir", state], "extra.log")
    };
    agent("box", "agent-box").await_output("another agent is using");
    agent("box", "newcomer").await_output("already enrolled");
    lab.write("clone/identity.json", lab.read("agent-box/identity.json"));
    agent("renamed", "clone").await_output("belongs to the device box");
    let mut clone = agent("box", "clone");
    lab.agent("box").await_output("another agent has started with this device's identity");
    lab.harness(&["devices"]).says("two agents ran with this identity");
    lab.harness(&["exec", "--", "true"]).exits(0);
    lab.harness(&["devices", "remove", "box"]).exits(0);
    clone.await_output("no longer knows this device");
    assert_eq!(lab.json(&["devices"]), serde_json::json!([]));
}

#[test]
fn off_loopback_the_relay_speaks_tls_and_clients_always_verify_it() {
    let mut lab = Lab::default();
    let mut relay = lab.spawn("relay", &["--listen", "0.0.0.0:0", "--data-dir", "relay"], "relay.log");
    let log = relay.await_output("Join a device");
    lab.url = log.split("serving on ").nth(1).unwrap().lines().next().unwrap().into();
    let (admin, enroll) = (lab.read("relay/admin-token"), lab.read("relay/enroll-token"));
    assert!(lab.url.starts_with("https://") && log.contains("admin-token") && !log.contains(&admin[..20]));

    lab.env.extend([("RELAYLAB_TOKEN".into(), admin.clone()), ("RELAYLAB_ENROLL_TOKEN".into(), enroll)]);
    lab.harness(&["login", &lab.url]).exits(0).says("with the role admin");
    lab.env.remove("RELAYLAB_TOKEN");
    lab.start_agent("box", &[]);
    lab.await_state("box", "idle");
    lab.harness(&["exec", "--", "true"]).exits(0).says("on box");
    assert!(lab.harness(&["token", "create", "ci"]).stdout.ends_with(admin.split('~').nth(1).unwrap()));

    let secret = admin.split('~').next().unwrap();
    lab.env.extend([
        ("RELAYLAB_URL".into(), lab.url.clone()),
        ("RELAYLAB_TOKEN".into(), format!("{secret}~sha256-{}", "0".repeat(64))),
    ]);
    lab.harness(&["devices"]).exits(3).says("not the one that the token names");
    lab.env.insert("RELAYLAB_TOKEN".into(), secret.into());
    lab.harness(&["devices"]).exits(3).says("RELAYLAB_CA_FILE");
    let as_on_windows = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    lab.env.insert("RELAYLAB_CA_FILE".into(), lab.write("ca.pem", as_on_windows(lab.read("relay/relay.pem"))));
    lab.env.insert("RELAYLAB_TOKEN".into(), as_on_windows(secret.into()));
    lab.harness(&["devices"]).exits(0);

    // An agent learns of a new certificate from a new enrolment token, and remembers it.
    relay.kill();
    lab.env.remove("RELAYLAB_ENROLL_TOKEN");
    std::fs::remove_file(lab.path("relay/tls-key.pem")).unwrap();
    let listen = format!("0.0.0.0:{}", lab.url.rsplit(':').next().unwrap());
    let mut relay = lab.spawn("relay", &["--listen", &listen, "--data-dir", "relay"], "relay.log");
    relay.await_output("Join a device");
    lab.agent("box").await_output("not the one that the token names");
    lab.env.remove("RELAYLAB_CA_FILE");
    lab.env.insert("RELAYLAB_TOKEN".into(), lab.read("relay/admin-token"));
    lab.env.insert("RELAYLAB_ENROLL_TOKEN".into(), lab.read("relay/enroll-token"));
    for _ in 0..2 {
        lab.agent("box").kill();
        lab.start_agent("box", &[]);
        lab.harness(&["exec", "--", "true"]).exits(0);
        lab.env.remove("RELAYLAB_ENROLL_TOKEN");
    }
}

fn contains(path: &Path, text: &str) -> bool {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| contains(&entry.path(), text)),
        Err(_) => String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(text),
    }
}

#[test]
fn secrets_reach_trusted_devices_and_appear_nowhere() {
    const SECRET: &str = "s3cret-\"value";
    let mut lab = Lab::start(&[], &["box"]);
    let leak =
        format!("echo $key > out.txt; printf s3c; sleep 0.1; echo $key | cut -c4-; {}; [ ${{#key}} != 13 ]", gate("t"));
    let manifest = format!(
        "secrets = ['key']\n{}[[test]]\nname = 'js'\nscript = 'a.js'",
        unit("sh", &leak, "artifacts = ['out.txt']")
    );
    let script = "test('t', (t) => { t.log(t.properties); assert.strictEqual(t.properties.key, ''); });";
    let pack = lab.pack("p", &manifest, &[("a.js", script)]);
    lab.harness(&["run", &pack]).exits(2).says("--secret key");
    lab.env.insert("key".into(), SECRET.into());
    lab.harness(&["run", &pack, "--secret", "key"]).exits(2).says("harness devices trust box");
    lab.harness(&["devices", "trust", "box"]).exits(0);
    let run = lab.detach(&[&pack, "--set", &format!("key={SECRET}")]);
    lab.await_file("t.started");
    assert!(!contains(&lab.path("relay"), "s3cret") && !contains(&lab.path("agent-box/spool"), "s3cret"));
    lab.write("t.go", "");
    let output = lab.report(&["watch", &run, "-v", "--artifacts", "out", "--junit", "out/junit.xml"]);
    assert_eq!(
        (lab.read("out/box/sh/out.txt").trim(), &output.result("sh")["log"]),
        ("*************", &"*************\n".into())
    );
    assert!(!format!("{output} {}", output.report).contains("s3cret"));
    output.has(&["failed sh", "failed js/t"]);
    assert!(["relay", "out", "relay.log", "agent-box.log"].iter().all(|name| !contains(&lab.path(name), "s3cret")));
}

/// A proxy that takes `GET http://relay.test/lab/...`, and passes it on to `relay` without the prefix.
fn start_proxy(relay: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serve = move |client: TcpStream| -> std::io::Result<()> {
        let (mut request, mut line) = (BufReader::new(client.try_clone()?), String::new());
        request.read_line(&mut line)?;
        let mut upstream = TcpStream::connect(relay.trim_start_matches("http://"))?;
        write!(upstream, "{}Connection: close\r\n", line.replace(" http://relay.test/lab/", " /"))?;
        let mut answer = upstream.try_clone()?;
        std::thread::spawn(move || std::io::copy(&mut request, &mut upstream));
        std::io::copy(&mut answer, &mut &client)?;
        client.shutdown(std::net::Shutdown::Both)
    };
    std::thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .map(|client| (client, serve.clone()))
            .for_each(|(client, serve)| _ = std::thread::spawn(move || serve(client)));
    });
    url
}

#[test]
fn an_agent_works_through_a_proxy_and_a_path_prefix_but_gets_no_secret_in_the_clear() {
    let lab = Lab::start(&[], &[]);
    let mut command = lab.command(binary("microagent"));
    command.args(["--relay", "http://relay.test/lab/", "--name", "far", "--state-dir", "far", "--work-dir", "scratch"]);
    let _agent =
        relaylab_e2e::Process::spawn(command.env("http_proxy", start_proxy(lab.url.clone())), &lab.path("far.log"));
    until("the agent", || (lab.device("far")["facts"]["os"] == std::env::consts::OS).then_some(()));
    assert!(lab.harness(&["exec", "--", "pwd"]).exits(0).stdout.contains("/scratch/relaylab-far/"));
    lab.harness(&["devices", "trust", "far"]).exits(0);
    lab.harness(&["exec", "--secret", "key=value", "--", "true"]).exits(3).says("over plain HTTP");
}

#[test]
#[ignore = "needs root, to mount file systems in a namespace of its own"]
fn an_agent_names_a_folder_that_will_not_do() {
    let lab = Lab::start(&[], &[]);
    let agent = |mount: &str, name: &str| {
        let script =
            format!("mkdir {name} && mount -t tmpfs -o {mount} none {name} && exec \"$@\" --state-dir {name}/state");
        let mut command = lab.command("unshare");
        command
            .args(["--mount", "sh", "-c", &script, "sh"])
            .arg(binary("microagent"))
            .args(["--relay", &lab.url, "--name", name]);
        relaylab_e2e::Process::spawn(&mut command, &lab.path("agent.log"))
    };
    agent("ro", "a").await_output("read-only file system; point --state-dir");
    let mut running = agent("noexec", "b");
    assert!(running.await_output("is volatile").contains("is mounted noexec"));
    lab.await_state("b", "idle");
    lab.write("t.sh", "#!/bin/sh\n");
    lab.harness(&["exec", "--", "./t.sh"]).exits(3).says("mounted noexec");
}

#[tokio::test]
async fn a_partner_that_starts_anew_before_it_has_heard_of_its_job_keeps_it() {
    let lab = Lab::start(&[], &["box"]);
    let (token, _) = device(&lab, "peer").await;
    let start_anew = async || {
        let (session, profile) =
            (Uuid::new_v4(), Profile { executes: [Profile::RELAYED.into()].into(), ..Profile::default() });
        let client = lab.client(&token.secret).with_session(session);
        client.hello(&Hello { session, profile, confidential: true, job: None }).await.map(|()| client).unwrap()
    };
    start_anew().await.poll(0).await.unwrap();
    let manifest = unit("hold", &gate("hold"), "") + "[[test]]\nname = 's'\nscript = 's.js'\nroles = { peer = 'peer' }";
    lab.detach(&[&lab.pack("p", &manifest, &[("s.js", "test('t', () => {});")]), "-d", "box"]);
    lab.await_file("hold.started");
    assert_eq!(start_anew().await.poll(0).await.unwrap().map(|job| job.role).as_deref(), Some("peer"));
    assert!(start_anew().await.poll(0).await.unwrap().is_none());
}
