//! Test servers, their control channel, and scripts' network calls.

use std::net::TcpStream;

use relaylab_e2e::{ENROLL_TOKEN, Lab, Output, Signal, gate, repository, unit, until};
use relaylab_protocol::{DeviceKind, Enrolment, Hello, Profile, ServerControl, Token};
use serde_json::{Value, json};
use uuid::Uuid;

pub fn shipped(pack: &str) -> String {
    repository().join("test-packs").join(pack).display().to_string()
}

/// A copy of a shipped pack, with something in one of its files broken.
pub fn broken_copy(lab: &Lab, pack: &str, file: &str, (good, bad): (&str, &str)) -> String {
    Output::of(lab.command("cp").args(["-r", &shipped(pack), pack])).exits(0);
    let (path, text) = (format!("{pack}/{file}"), lab.read(&format!("{pack}/{file}")));
    assert!(text.contains(good), "{file} has no {good}");
    lab.write(&path, text.replacen(good, bad, 1));
    pack.into()
}

pub fn server(name: &str, kind: &str, more: &str) -> String {
    format!("[[server]]\nname = '{name}'\ntype = '{kind}'\n{more}\n")
}

const SCRIPT_UNIT: &str = "[[test]]\nname = 'u'\nscript = 'u.js'\n";

#[test]
fn the_network_pack_passes_and_goes_red_when_a_bad_certificate_is_accepted() {
    let lab = Lab::default();
    assert_eq!(lab.report(&["run", &shipped("network")]).exits(0).count("passed"), 20);
    let pack = broken_copy(&lab, "network", "pack.toml", (r#"certificate = "expired""#, ""));
    let output = lab.report(&["run", &pack, "--test", "net/tls"]).exits(1);
    assert_eq!(output.explains("net/tls/refuses a certificate that is expired", "there was none").count("failed"), 1);
}

#[test]
fn a_test_controls_its_server_and_answers_for_what_it_expected() {
    let lab = Lab::default();
    let script = r#"
        test("canned", async (t) => {
            const web = t.server("web");
            await web.respond({ path: "/a", status: 418, headers: { "x-a": "b" }, body: [104, 105], times: 1 });
            const first = await t.fetch(web.url + "/a?q=1", { method: "PUT", body: "sent" });
            assert.deepEqual([first.status, first.headers["x-a"], first.body], [418, "b", "hi"]);
            assert.strictEqual((await t.fetch(web.url + "/a")).status, 404);
            const [seen] = await web.seen();
            assert.deepEqual([seen.method, seen.path, seen.query, seen.data], ["PUT", "/a", "q=1", "sent"]);
        });
        test("unmet", async (t) => {
            await t.server("web").expect({ path: "/wanted" });
            await t.fetch(t.server("web").url + "/other");
        });
        test("forbidden", async (t) => {
            await t.server("web").expect({ path: "/other", times: 0 });
            await t.fetch(t.server("web").url + "/other");
        });
        test("starts clean", async (t) => assert.deepEqual(await t.server("web").seen(), []));
        test("streams", async (t) => {
            const tcp = t.server("tcp");
            await tcp.set({ echo: false, cut_at: 5 });
            await tcp.send({ data: "hello world" });
            const socket = await t.connect(tcp);
            assert.strictEqual(await socket.receive({ length: 11 }), "hello");
            assert.strictEqual(await socket.receive(), null);
        });
        test("loses evenly", async (t) => {
            const [udp, socket] = [t.server("udp"), await t.udp()];
            for (const text of "abcd") await socket.send(text, udp);
            assert.deepEqual((await udp.seen({ count: 2, wait: 60000 })).map((seen) => seen.data), ["a", "c"]);
        });
        test("scripted", async (t) => {
            const socket = await t.websocket(t.server("bot").url);
            await t.server("bot").call({ prefix: "> " });
            await socket.send("hi");
            assert.strictEqual(await socket.receive(), "> HI");
            await socket.send("bad");
            await t.server("bot").seen({ count: 2, wait: 60000 });
            await t.server("bot").call({});
        });
        test("typo", (t) => t.server("web").set({ cut: 1 }));
        test("not awaited", (t) => { t.fetch(t.server("web").url).then((response) => assert.ok(response.status < 400)); });
    "#;
    let bot = "var prefix; onCall((order) => { prefix = order.prefix; }); \
               onMessage(({ data }) => { assert.notEqual(data, 'bad'); return prefix + data.toUpperCase(); });";
    let servers = [
        server("web", "http", ""),
        server("tcp", "tcp", ""),
        server("udp", "udp", "loss = 0.5"),
        server("bot", "wss", "script = 'bot.js'"),
    ];
    let output =
        lab.report(&["run", &lab.pack("p", &(servers.concat() + SCRIPT_UNIT), &[("u.js", script), ("bot.js", bot)])]);
    assert!(output.result("u/unmet")["log"].as_str().unwrap().contains("[web] GET /other"), "{output}");
    output
        .explains("u/unmet", r#"expected at least 1 like {"path":"/wanted"}, and saw 0"#)
        .explains("u/typo", "unknown field `cut`")
        .explains("u/scripted", "bot.js:1")
        .has(&[
            "passed u/canned",
            "failed u/unmet",
            "failed u/forbidden",
            "passed u/starts clean",
            "passed u/streams",
            "passed u/loses evenly",
            "failed u/scripted",
            "failed u/typo",
            "passed u/not awaited",
            "failed u",
        ]);
}

#[test]
#[ignore = "needs curl and openssl"]
fn curl_and_openssl_see_each_fault_and_certificate() {
    let lab = Lab::start(&[], &["box"]);
    let mut manifest = server("web", "http", "files = 'www'");
    let curl = |name: &str, faults: &str, options: &str, expected: &str| {
        let ask = format!("curl -s -o out -w '%{{http_code}} %{{size_download}} %{{exitcode}}' {options}");
        let shell = format!(
            r#"U=$RELAYLAB_SERVER_WEB_URL; "$RELAYLAB_CTL" web set {faults} && got=$({ask}); echo "$got"; [ "$got" = "{expected}" ]"#
        );
        unit(name, &shell, "")
    };
    let timed = |name: &str, faults: &str| {
        let ask = "curl -s -o out -w '%{time_total}' $RELAYLAB_SERVER_WEB_URL/bytes/50000";
        unit(
            name,
            &format!(
                r#""$RELAYLAB_CTL" web set {faults} && {ask} | awk '{{ exit $1 < 0.45 }}' && [ $(wc -c < out) = 50000 ]"#
            ),
            "",
        )
    };
    manifest += &[
        curl("file", "", "$U/a%20b.txt", "200 10 0"),
        curl("outside", "", "--path-as-is $U/../pack.toml", "404 0 0"),
        curl("range", "", "-r 2-4 $U/a%20b.txt", "206 3 0"),
        curl("bad range", "", "-r 20- $U/a%20b.txt", "416 0 0"),
        curl("redirect", "", "-L $U/redirect/2", "200 7 0"),
        curl("status", "", "$U/status/503", "503 0 0"),
        curl("upload", "", "-H 'Expect: 100-continue' --data-binary 12345 $U/echo", "200 5 0"),
        curl("cut", "cut_at:=700001", "$U/bytes/2000000", "200 700001 18"),
        curl("stall", "stall_at:=123", "-m 3 $U/bytes/1000", "200 123 28"),
        timed("delay", "delay:=500"),
        timed("bandwidth", "bandwidth:=100000"),
        unit("unmet", r#""$RELAYLAB_CTL" web expect path=/never"#, ""),
    ]
    .concat();
    // The numbers are OpenSSL's own: ok, expired, IP address mismatch, unknown issuer.
    for (kind, code, exit) in [("good", 0, 0), ("expired", 10, 60), ("wrong-host", 64, 60), ("untrusted", 21, 60)] {
        manifest += &server(kind, "https", &format!("certificate = '{kind}'"));
        let prefix = format!("$RELAYLAB_SERVER_{}", kind.to_uppercase().replace('-', "_"));
        let openssl = format!(
            "openssl s_client -connect {prefix}_HOST:{prefix}_PORT -CAfile $RELAYLAB_TEST_CA -verify_ip {prefix}_HOST"
        );
        let curl = format!("curl -s --cacert $RELAYLAB_TEST_CA {prefix}_URL/bytes/1");
        manifest += &unit(
            kind,
            &format!(
                "{openssl} | tee /dev/stderr | grep 'Verify return code: {code} ' && {{ {curl}; [ $? = {exit} ]; }}"
            ),
            "",
        );
    }
    let output =
        lab.report(&["run", &lab.pack("p", &manifest, &[("www/a b.txt", "0123456789")])]).explains("unmet", "/never");
    assert_eq!((output.count("passed"), output.count("failed")), (15, 1), "{output}");
}

#[test]
fn a_server_script_that_loops_or_hoards_ends_only_its_own_job() {
    let lab = Lab::start(&[], &["a", "b"]);
    let bystander =
        server("web", "http", "") + &unit("waits", &format!(r#"{}; "$RELAYLAB_CTL" web seen"#, gate("b")), "");
    let bystander = lab.detach(&[&lab.pack("bystander", &bystander, &[]), "-d", "b"]);
    lab.await_file("b.started");
    let test = "test('t', (t) => t.fetch(t.server('web').url).catch(() => {}));";
    for (script, expected) in [
        ("onRequest(() => { for (;;); });", "ran for more than 2s"),
        ("var kept = []; onRequest(() => { for (;;) kept.push(new Uint8Array(1 << 20)); });", "more than 32 MiB"),
        ("for (;;);", "cannot start the test servers"),
    ] {
        let pack = lab.pack(
            "p",
            &(server("web", "http", "script = 's.js'") + SCRIPT_UNIT),
            &[("u.js", test), ("s.js", script)],
        );
        assert_eq!(lab.report(&["run", &pack, "-d", "a"]).exits(3).says(expected).count("passed"), 0);
    }
    lab.write("b.go", "");
    lab.harness(&["watch", &bystander]).exits(0);
    assert_eq!(lab.device("a")["reason"].as_str().filter(|reason| reason.contains("quarantined")), None);
}

#[test]
fn servers_use_the_given_ports_and_stop_however_their_job_ends() {
    let mut lab = Lab::start(&["--server-ports", "17100-17101", "--lease", "3s"], &["box"]);
    let note = "echo $RELAYLAB_SERVER_ECHO_HOST:$RELAYLAB_SERVER_ECHO_PORT > $LAB/address";
    for ending in ["finish", "cancel", "lose"] {
        let pack =
            lab.pack("p", &(server("echo", "tcp", "") + &unit("t", &format!("{note}; {}", gate(ending)), "")), &[]);
        let run = lab.detach(&[&pack]);
        lab.await_file(&format!("{ending}.started"));
        let address = lab.read("address");
        assert!(address.contains(":1710") && TcpStream::connect(address.trim()).is_ok());
        match ending {
            "cancel" => _ = lab.harness(&["cancel", &run]),
            "lose" => lab.agent("box").kill(),
            _ => {}
        }
        lab.write(&format!("{ending}.go"), "");
        lab.harness(&["watch", &run]);
        until("the server to stop", || TcpStream::connect(address.trim()).err());
    }
    lab.start_agent("box", &[]);
    let three = ["a", "b", "c"].map(|name| server(name, "tcp", "")).concat();
    lab.harness(&["run", &lab.pack("p", &(three + &unit("t", "true", "")), &[])]).exits(3).says("wider --server-ports");
}

#[test]
fn a_test_whose_servers_went_with_the_relay_is_an_error_and_the_next_gets_new_ones() {
    let mut lab = Lab::start(&[], &["box"]);
    let manifest =
        server("web", "http", "") + &unit("during", &gate("t"), "") + &unit("after", r#""$RELAYLAB_CTL" web seen"#, "");
    let run = lab.detach(&[&lab.pack("p", &manifest, &[])]);
    lab.await_file("t.started");
    lab.relay().kill();
    lab.start_relay();
    lab.write("t.go", "");
    lab.report(&["watch", &run]).exits(3).has(&["error during", "passed after"]);
}

#[tokio::test]
async fn an_order_that_comes_again_is_answered_as_before_and_does_nothing() {
    let (lab, token, session) = (Lab::start(&[], &[]), Token::generate(None), Uuid::new_v4());
    let enrolment = Enrolment { name: "box".into(), kind: DeviceKind::Agent, token_hash: token.hash() };
    lab.client(ENROLL_TOKEN).enroll(&enrolment).await.unwrap();
    let agent = lab.client(&token.secret).with_session(session);
    let profile = Profile { executes: ["script".into(), Profile::RELAYED.into()].into(), ..Profile::default() };
    agent.hello(&Hello { session, profile, confidential: true, job: None }).await.unwrap();
    lab.detach(&[&lab.pack("p", &(server("web", "http", "") + SCRIPT_UNIT), &[("u.js", "")]), "-d", "box"]);
    let job = agent.poll(20_000).await.unwrap().unwrap().id;
    let instance = agent.start_servers(job).await.unwrap().instance;
    let order = |server: Option<&str>, operation: &str, values: Value| ServerControl {
        instance,
        server: server.map(String::from),
        operation: operation.into(),
        key: Uuid::new_v4(),
        arguments: values,
    };
    let give = async |order: &ServerControl| agent.control_servers(job, order).await.unwrap();
    let [first, second] = ["/first", "/second"].map(|path| order(Some("web"), "expect", json!({"path": path})));
    let [first_end, second_end] = [(); 2].map(|()| order(None, "", Value::Null));
    give(&first).await;
    let settlement = give(&first_end).await;
    give(&second).await;
    assert_eq!(give(&first_end).await, settlement);
    give(&first).await;
    let unmet = give(&second_end).await["unmet"].to_string();
    assert!(unmet.contains("/second") && !unmet.contains("/first"), "{unmet}");
}

#[test]
fn what_a_crashed_test_told_its_server_does_not_count_for_the_next() {
    let mut lab = Lab::start(&[], &["box"]);
    let crashes = |name| unit(name, &format!(r#""$RELAYLAB_CTL" web expect path=/never; {}"#, gate(name)), "");
    let units = [server("web", "http", ""), crashes("a"), SCRIPT_UNIT.into(), crashes("b"), unit("c", "true", "")];
    let run = lab.detach(&[&lab.pack("p", &units.concat(), &[("u.js", "test('t', () => {});")])]);
    for file in ["a.started", "b.started"] {
        lab.await_file(file);
        lab.agent("box").kill();
        lab.start_agent("box", &[]);
    }
    lab.report(&["watch", &run]).exits(3).has(&["error a", "passed u/t", "error b", "passed c"]);
}

#[test]
fn a_test_that_runs_out_of_time_while_the_relay_owes_it_an_answer_is_an_error() {
    let mut lab = Lab::start(&[], &["box"]);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!(
        "test('t', {{ timeout: 4000 }}, async (t) => {{
            await (await t.connect({{ host: '127.0.0.1', port: {} }})).receive();
            await t.server('web').set({{ delay: 1 }});
        }});
        afterEach((t) => t.connect({{ host: '127.0.0.1', port: {0} }}));",
        listener.local_addr().unwrap().port()
    );
    let run = lab.detach(&[&lab.pack("p", &(server("web", "http", "") + SCRIPT_UNIT), &[("u.js", &script)])]);
    let test_waits = listener.accept().unwrap();
    lab.relay().signal(Signal::STOP);
    drop(test_waits);
    let _its_time_is_up = listener.accept().unwrap();
    lab.relay().signal(Signal::CONT);
    lab.report(&["watch", &run]).exits(3).has(&["error u/t"]).explains("u/t", "the relay did not answer");
}

#[test]
fn a_case_that_fails_once_its_server_is_lost_is_an_error() {
    let mut lab = Lab::start(&[], &["box"]);
    let cases = format!("echo 1..3; echo not ok 1 before; echo ok 2 between; {}; echo not ok 3 after", gate("u"));
    let run = lab.detach(&[&lab.pack("p", &(server("web", "http", "") + &unit("u", &cases, "format = 'tap'")), &[])]);
    lab.await_file("u.started");
    until("the first failure", || (lab.json(&["runs"])[0]["summary"]["failed"] == 1).then_some(()));
    lab.relay().kill();
    lab.start_relay();
    lab.write("u.go", "");
    let output = lab.report(&["watch", &run]).has(&["failed u/before", "passed u/between", "error u/after", "error u"]);
    output.explains("u/after", "the relay has restarted");
}

#[test]
fn a_command_that_fails_while_the_relay_owes_it_an_answer_is_an_error() {
    let mut lab = Lab::start(&[], &["box"]);
    let impatient = format!(r#"{}; timeout 3 "$RELAYLAB_CTL" web set delay:=1 || ! touch $LAB/gave-up"#, gate("u"));
    let run = lab.detach(&[&lab.pack("p", &(server("web", "http", "") + &unit("u", &impatient, "")), &[])]);
    lab.await_file("u.started");
    lab.relay().signal(Signal::STOP);
    lab.write("u.go", "");
    lab.await_file("gave-up");
    lab.relay().signal(Signal::CONT);
    lab.report(&["watch", &run]).exits(3).explains("u", "the relay did not answer");
}

#[test]
fn a_wrong_server_is_named_with_its_line() {
    let lab = Lab::default();
    for (manifest, expected) in [
        (server("a", "htpp", ""), "pack.toml:5:8: unknown value `htpp`; did you mean `http`?"),
        (server("a", "tcp", "loss = 0.1"), "pack.toml:6:8: `loss` does not apply to a server of type tcp"),
        (server("a", "http", "files = 'www'"), "pack.toml:6:9: the pack has no files in a folder `www`"),
        (server("a-b", "tcp", "") + &server("a_b", "tcp", ""), "pack.toml:8:8: another server has this name"),
    ] {
        lab.harness(&["check", &lab.pack("p", &manifest, &[])]).exits(2).says(expected);
    }
}

#[test]
fn checks_that_could_not_fail_are_refused_or_fail() {
    let lab = Lab::default();
    let logic = r#"onRequest((request) => {
        const rejected = Promise.reject(new Error("astray"));
        if (request.path === "/handled") rejected.catch(() => {});
        return { body: "x" };
    });"#;
    let script = r#"
        for (const name of ["stray", "handled"]) test(name, (t) => t.fetch(t.server("web").url + "/" + name));
        test("query", (t) => t.server("web").expect({ path: "/a?b=1", times: 0 }));
        test("relative", (t) => t.server("web").expect({ path: "a", times: 0 }));
        test("option", (t) => t.fetch(t.server("web").url + "/handled", { metod: "POST" }));
        test("tls", (t) => t.connect(t.server("echo"), { tsl: true }));
        test("pathless", (t) => t.server("echo").expect({ path: "/a", times: 0 }));
        test("wildcard", (t) => t.server("web").expect({ path: "/a*", times: 0 }));
        test("undefined", (t) => t.server("web").expect({ path: t.properties.typo }));
        test("empty", (t) => t.server("web").expect({ contains: "" }));
        test("NaN", (t) => t.server("web").set({ cut_at: Number(t.properties.typo) }));
        test("console", () => { console.assert(true); console.assert(false, "said", 1); });"#;
    let ctl = unit("ctl", r#""$RELAYLAB_CTL" web respond status=503; true"#, "")
        + &unit("twice", r#""$RELAYLAB_CTL" web expect path=/a path=/b times:=0"#, "");
    let manifest = server("web", "http", "script = 'logic.js'") + &server("echo", "tcp", "") + SCRIPT_UNIT + &ctl;
    let output = lab.report(&["run", &lab.pack("p", &manifest, &[("u.js", script), ("logic.js", logic)])]);
    assert_eq!((output.count("failed"), &output.result("u/handled")["status"]), (13, &"passed".into()), "{output}");
    output
        .explains("u/stray", "unhandled rejection: Error: astray")
        .explains("u/query", "have no query")
        .explains("u/relative", "must start with `/`")
        .explains("u/option", "not metod")
        .explains("u/tls", "not tsl")
        .explains("u/pathless", "sees no method, path or headers")
        .explains("u/console", "console.assert failed: said 1")
        .explains("u/empty", "`contains` is empty")
        .explains("u/NaN", "NaN as its cut_at")
        .says("a key is given twice")
        .explains("u/wildcard", "no wildcard")
        .explains("u/undefined", "undefined as its path")
        .explains("ctl", "refused an order")
        .says("KEY:=VALUE");
}

#[test]
fn no_expectation_is_dropped_or_left_to_another_test() {
    let lab = Lab::default();
    let run = |script: &str| {
        let script = format!("const never = (t) => t.server('web').expect({{ path: '/never' }}); {script}");
        lab.report(&["run", &lab.pack("p", &(server("web", "http", "") + SCRIPT_UNIT), &[("u.js", &script)])])
    };
    run("test('a', (t) => never(t).then(() => t.wakeAfter(1, 'up'))); onWake('up', () => {}); test('b', () => {});")
        .has(&["failed u/a", "passed u/b"]);
    run("onWake('up', () => {}); onWake('up', () => {}); test('a', () => {});").exits(1).says("registered twice");
    let unawaited = "for (let n = 0; n < 8; n++) test('t' + n, (t) => {
        t.server('web').respond({ path: '/', status: 418 });
        t.server('web').expect({ path: '/', times: 0 });
        if (n % 2) return t.fetch(t.server('web').url).then((answer) => t.log('status', answer.status));
        t.server('web').expect({ path: '/never', times: n });
    });";
    let output = run(unawaited);
    assert_eq!((output.count("failed"), output.report.to_string().matches("status 418").count()), (7, 4), "{output}");
    run("test('a', () => {}); after(never);").exits(1).explains("u", "/never");
    run("test('a', () => {}); before(never);").exits(1).explains("u/a", "beforeEach");
    run("test('a', (t) => { setTimeout(never, 300, t); });").exits(1).says("expect() came too late");
    run("let early; before((t) => { early = t; }); test('a', () => never(early));").explains("u/a", "/never");
}

#[test]
fn the_fault_tests_fail_when_the_request_goes_elsewhere() {
    let lab = Lab::default();
    let elsewhere = (r#"web.url + "/bytes/20000""#, r#"web.url + "/bytes/20001""#);
    let pack = broken_copy(&lab, "network", "tests/faults.js", elsewhere);
    assert_eq!(lab.report(&["run", &pack, "--test", "does not take half*"]).count("failed"), 1);
}

/// `options` choose the agent.
pub fn check_that_escaped_secrets_are_masked(lab: &Lab, options: &[&str]) {
    let script = r#"
        test("url", async (t) => {
            const key = t.properties.KEY;
            for (const rest of ["?k=" + key, "/" + key, "?k=" + encodeURIComponent(key)]) await t.fetch(t.server("web").url + "/echo" + rest);
            assert.fail();
        });
        test("pattern", (t) => assert.match("x", new RegExp(t.properties.KEY)));"#;
    let manifest = format!("secrets = ['KEY']\n{}{SCRIPT_UNIT}", server("web", "http", ""));
    let pack = lab.pack("p", &manifest, &[("u.js", script)]);
    let output = lab.report(&[&["run", &pack, "--secret", "KEY=ZQXJ a/é'^ KKWW"], options].concat());
    let output = output.has(&["failed u/url", "failed u/pattern"]).says("GET /echo?k=****");
    assert!(!output.report.to_string().contains("ZQXJ"), "{output}");
}

#[test]
fn a_secret_is_masked_in_a_url_and_in_a_regular_expression() {
    check_that_escaped_secrets_are_masked(&Lab::default(), &[]);
}
