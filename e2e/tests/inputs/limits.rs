//! Input past each limit in docs/limits.md gets the stated answer, and costs little memory.

use std::fs::File;

use relaylab_e2e::ota::scripted::Device;
use relaylab_e2e::{ADMIN_TOKEN, ENROLL_TOKEN, Lab, Output, binary, unit, until};
use relaylab_protocol::{Digest, limits};

/// What no process may need to refuse an input, however large that is.
const MEMORY_KIB: u64 = 128 << 10;

fn capped(lab: &Lab, program: &str, arguments: &[&str]) -> Output {
    let script = format!("ulimit -d {MEMORY_KIB}; exec \"$0\" \"$@\"");
    Output::of(lab.command("sh").args(["-c", &script]).arg(binary(program)).args(arguments))
}

#[track_caller]
fn assert_stayed_small(lab: &mut Lab) {
    let peaks = [lab.relay().peak_data_kib(), lab.agent("box").peak_data_kib()];
    assert!(peaks.iter().all(|peak| *peak < MEMORY_KIB), "{peaks:?}");
}

fn repeated(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

#[test]
fn a_pack_past_a_limit_is_refused() {
    let lab = Lab::default();
    let script = "[[test]]\nname = 't'\nscript = 't.js'\n";
    let ota = "type = 'ota'\n[[test]]\nname = 't'\nota = 'hawkbit'\nartifact = 't.js'\nexpect = ['success']\nverify = 'sh steps/big'";
    let servers = repeated(65, |n| format!("[[server]]\nname = 's{n}'\ntype = 'tcp'\n"));
    let roles = format!("{script}{}", repeated(33, |n| format!("roles.r{n} = 'partner'\n")));
    let nested = format!("{script}requires = '{}'", "(".repeat(1_000_000));
    let deep = format!("[properties]\na = {}", "[".repeat(1_000_000));
    let glob = script.replace("t.js", &"*".repeat(1025));
    let cases = [
        (script, "image", limits::BUNDLE_BYTES, "16 GiB"),
        (script, "pack.toml", 1 << 40, "64 MiB"),
        (script, "t.js", 1 << 30, "64 MiB"),
        (ota, "steps/big", 1 << 30, "96 KiB"),
        (&servers, "empty", 0, "at most 64"),
        (&roles, "empty", 0, "at most 32"),
        (&nested, "empty", 0, "64"),
        (&deep, "empty", 0, "recurs"),
        (&glob, "empty", 0, "1 KiB"),
        ("[[test]]\nname = 't'\npage = 'a.html'", "a.html", (16 << 20) + 1, "16 MiB"),
        ("[[test]]\nname = 't'\nscenario = 'a.xml'", "a.xml", 1 << 30, "16 MiB"),
    ];
    for (index, (manifest, file, bytes, expected)) in cases.into_iter().enumerate() {
        let pack =
            lab.pack(&format!("p{index}"), manifest, &[("t.js", "test('a', function () {});"), ("steps/big", "")]);
        File::create(format!("{pack}/{file}")).unwrap().set_len(bytes).unwrap();
        capped(&lab, "harness", &["check", &pack]).exits(2).says(expected);
    }
}

#[test]
fn a_pack_with_too_many_units_or_files_is_refused() {
    let lab = Lab::default();
    (0..1000).for_each(|n| _ = lab.write(&format!("p/0/{n}"), ""));
    let check = |manifest: &str| capped(&lab, "harness", &["check", &lab.pack("p", manifest, &[])]).exits(2);
    check(&repeated(2000, |n| format!("[[test]]\nname = 't{n}'\npage = '0/*'\n"))).says("at most 100000 units");
    check(&format!("[[test]]\nname = 't'\npage = '0/*'\ntags = ['{}']", "t".repeat(33 << 10))).says("32 MiB");
    // Each link to the folder counts with all of its files.
    (1..=500).for_each(|n| std::os::unix::fs::symlink("0", lab.path(&format!("p/{n}"))).unwrap());
    check(&unit("t", "true", "")).says("at most 500000 files");
}

#[test]
fn a_scenario_with_too_many_includes_is_refused() {
    let lab = Lab::default();
    let scenario = |name: &str, steps: String| {
        lab.write(name, format!("<scenario app='a.html'><key name='ok'/>{steps}</scenario>"))
    };
    let include = |name: String| format!("<include file='{name}.xml'/>");
    (0..20).for_each(|n| _ = scenario(&format!("deep{n}.xml"), include(format!("deep{}", n + 1))));
    (0..1000).for_each(|n| _ = scenario(&format!("{n}.xml"), String::new()));
    for file in ["deep0.xml".into(), scenario("wide.xml", repeated(1000, |n| include(n.to_string())))] {
        capped(&lab, "harness", &["check", &file]).exits(2).says("at most 1000 files, 16 deep");
    }
}

#[test]
fn a_photo_or_a_processors_answer_past_its_limit_is_refused() {
    let mut lab = Lab::start(&[], &["box"]);
    let script = [("u.js", "test('t', (t) => t.ask('Is it on?'));")];
    let run = lab.detach(&[&lab.pack("p", "[[test]]\nname = 'u'\nscript = 'u.js'", &script)]);
    until("the prompt", || lab.json(&["prompts"]).get(0).map(drop));
    File::options().append(true).open(lab.write("a.jpg", b"\xff\xd8\xff")).unwrap().set_len(1 << 30).unwrap();
    capped(&lab, "harness", &["answer", "1", "passed", "--photo", "a.jpg"]).exits(2).says("16 MiB");
    lab.harness(&["answer", "1", "passed"]).exits(0);
    lab.harness(&["watch", &run]).exits(0);

    crate::copy_pack("video-api", &lab.path("v"));
    let test = "[[test]]\nname = 'u'\nrelations = 'patterns.gotten'\nprocessor = 'own.toml'\n\
                settings = { only = 'Subset', concurrency = 1, follow_ups = 1 }";
    let pack = lab.pack("v", test, &[("own.toml", "command.run = ['sh', '-c', 'head -c 150M /dev/zero']")]);
    lab.harness(&["run", &pack]).exits(3).says("more than the limit of 32 MiB");
    assert_stayed_small(&mut lab);
}

#[test]
fn a_request_past_a_limit_is_refused() {
    let mut lab = Lab::start(&[], &["box"]);
    let pack = lab.pack("p", &unit("t", "true", ""), &[]);
    let labels = repeated(101, |n| format!("--label=l{n}=1 "));
    for (options, expected) in [
        ("--retries=21", "20"),
        (&labels, "at most 100 labels"),
        (&format!("--label=long={}", "a".repeat(1025)), "1024 bytes"),
        (&format!("--device={}box", "!".repeat(100_000)), "64"),
    ] {
        let arguments = Vec::from_iter(["run", &pack].into_iter().chain(options.split_whitespace()));
        capped(&lab, "harness", &arguments).exits(2).says(expected);
    }

    let tags = repeated(2000, |n| format!("--tag={n:060} "));
    let agent = ["--relay", &lab.url, "--name", "tagged", "--state-dir", "tagged"];
    capped(&lab, "microagent", &Vec::from_iter(agent.into_iter().chain(tags.split_whitespace()))).says("64 KiB");

    let huge = lab.path("huge");
    File::create(&huge).unwrap().set_len(1 << 40).unwrap();
    let bundle = format!("bundles/{}", Digest::of(b""));
    for (method, path, token, body) in [
        ("POST", "runs", ADMIN_TOKEN, huge.to_str().unwrap()),
        // Its length is not known beforehand.
        ("POST", "runs", ADMIN_TOKEN, "/dev/zero"),
        ("POST", "enroll", ENROLL_TOKEN, "/dev/zero"),
        ("PUT", &bundle, ADMIN_TOKEN, huge.to_str().unwrap()),
    ] {
        let mut curl = lab.command("curl");
        curl.args(["--silent", "--include", "-X", method, "-T", body, "-H", &format!("Authorization: Bearer {token}")]);
        Output::of(curl.arg(format!("{}/api/v1/{path}", lab.url))).says("HTTP/1.1 413").says("can have at most");
    }
    assert_stayed_small(&mut lab);
}

#[test]
fn a_script_past_a_limit_is_cut_or_fails() {
    let mut lab = Lab::start(&[], &["box"]);
    lab.start_partner("peer", &[]);
    let script = r#"
        function times(count, act) { return Promise.all(Array.from({ length: count }, (_, n) => act(n))); }
        test("n".repeat(1e6), () => {});
        test("message", () => assert.fail("m".repeat(1e6)));
        test("log", (t) => { t.log("head"); times(30, () => t.log("l".repeat(1e5))); t.log("tail"); assert.fail(); });
        test("measurements", (t) => times(1001, (n) => t.measure("m" + n, 1, "ms")));
        test("samples", (t) => { for (let n = 0; n <= 30000; n++) t.measure("m", n, "ms"); });
        test("all samples", (t) => times(11, (m) => { for (let n = 0; n < 9100; n++) t.measure("m" + m, 1, "ms"); }));
        test("sockets", (t) => times(513, () => t.udp({})));
        test("mail", (t) => t.send("peer", "topic", "m".repeat(256 * 1024 + 1)));"#;
    let manifest = "[[test]]\nname = 'u'\nscript = 'u.js'\nroles = { peer = 'partner' }";
    let output = lab.report(&["run", &lab.pack("p", manifest, &[("u.js", script)])]).exits(1);
    let length = |text: &serde_json::Value| text.as_str().unwrap().len();
    assert_eq!(length(&output.results()[0]["test"]), "u/".len() + limits::NAME_BYTES);
    assert_eq!(length(&output.result("u/message")["message"]), limits::MESSAGE_BYTES);
    let log = output.result("u/log")["log"].as_str().unwrap();
    assert!(log.starts_with("head") && log.ends_with("tail\n") && log.len() < limits::TEST_LOG_BYTES + 100);
    let measurement = &output.result("u/samples")["measurements"][0];
    assert_eq!(measurement["samples"].as_array().unwrap().len(), limits::SAMPLES_PER_MEASUREMENT);
    assert_eq!(measurement["value"], 15000.0);
    let output = output.explains("u/measurements", "1000").explains("u/sockets", "512");
    output.explains("u/all samples", "100000").explains("u/mail", "256 KiB");
    assert_stayed_small(&mut lab);

    let timers = [("u.js", "test('timers', () => { for (;;) setTimeout(Object, 1e6); });")];
    let pack = lab.pack("t", "[[test]]\nname = 'u'\nscript = 'u.js'\nmemory_mb = 256", &timers);
    lab.report(&["run", &pack]).has(&["failed u/timers"]).explains("u/timers", "100000");

    let sleepers = "for (let n = 0; n <= 256; n++) test('t' + n, (t) => t.wakeAfter(1, 'up')); onWake('up', () => {});";
    let output = lab.report(&["run", &lab.pack("w", "[[test]]\nname = 'u'\nscript = 'u.js'", &[("u.js", sleepers)])]);
    assert_eq!(output.exits(3).explains("u/t256", "at most 256").count("passed"), 256);
}

#[test]
fn a_command_past_a_limit_is_cut_or_an_error() {
    let mut lab = Lab::start(&[], &["box"]);
    let units = [
        unit("output", "echo head; head -c 150M /dev/zero; echo tail; false", ""),
        unit("line", "echo 1..1; head -c 150M /dev/zero; echo; echo ok 1 after", "format = 'tap'"),
        unit("large", "truncate -s 5G large", "artifacts = ['large']"),
        unit("aspects", "seq 1001 | sed 's,^,@aspect fired p/a,' >> $RELAYLAB_ASPECTS_FILE", ""),
        unit("many", "mkdir many; cd many; seq 1001 | xargs touch", "artifacts = ['many/*']"),
    ];
    let output = lab.report(&["run", &lab.pack("p", &units.concat(), &[]), "--artifacts", "kept"]).exits(1);
    let log = output.result("output")["log"].as_str().unwrap();
    assert!(log.starts_with("head") && log.ends_with("tail\n"));
    assert_eq!(output.result("line/after")["status"], "passed");
    let errors = output.results().iter().filter(|result| result["status"] == "error");
    let errors: Vec<_> = errors.map(|result| result["message"].as_str().unwrap()).collect();
    assert!(
        matches!(errors[..], [large, aspects, many]
        if large.contains("4 GiB") && aspects.contains("1000 aspects") && many.contains("1000")),
        "{errors:?}"
    );
    assert_eq!(lab.path("kept/box/output/output.log").metadata().unwrap().len(), limits::FULL_OUTPUT_BYTES);
    assert_eq!(lab.path("kept/box/many/many").read_dir().unwrap().count(), limits::ARTIFACTS_PER_UNIT);
    assert_stayed_small(&mut lab);
}

#[test]
fn a_test_server_past_a_limit_waits_forgets_or_refuses() {
    let mut lab = Lab::start(&[], &["box"]);
    let script = r#"
        test("connections", async (t) => {
          const call = async () => { const socket = await t.connect(t.server("echo")); await socket.send("a"); return socket; };
          const served = [];
          while (served.length < 256) { served.push(await call()); await served.at(-1).receive(); }
          const waiting = await call();
          await assert.rejects(waiting.receive({ timeout: 300 }), { code: "timeout" });
          await served[0].close();
          assert.equal(await waiting.receive(), "a");
        });
        const post = (t) => t.fetch(t.server("web").url + "/status/204", { method: "POST", body: "b".repeat(70000) });
        test("a request", async (t) => {
          await post(t);
          const [{ data, size }] = await t.server("web").seen();
          assert.deepStrictEqual([data.length, size], [65536, 70000]);
        });
        test("unseen text", (t) => t.server("web").expect({ contains: "a", times: 0 }).then(() => post(t)));
        test("all requests", async (t) => {
          await t.server("web").expect({ path: "/late", times: 0 });
          for (let n = 0; n < 130; n++) await post(t);
        });
        test("an order", (t) => t.server("web").respond({ path: "/", body: "b".repeat(256 * 1024) }));
        test("orders", async (t) => { for (let n = 0; n <= 256; n++) await t.server("web").respond({ path: "/" + n }); });"#;
    let manifest = "[[server]]\nname = 'echo'\ntype = 'tcp'\n[[server]]\nname = 'web'\ntype = 'http'\n\
                    [[test]]\nname = 'u'\nscript = 'u.js'";
    let output = lab.report(&["run", &lab.pack("p", manifest, &[("u.js", script)])]).has(&[
        "passed u/connections",
        "passed u/a request",
        "failed u/unseen text",
        "failed u/all requests",
        "failed u/an order",
        "failed u/orders",
    ]);
    output
        .explains("u/all requests", "exactly 0")
        .explains("u/an order", "256 KiB")
        .explains("u/orders", "at most 256");
    assert_stayed_small(&mut lab);
}

#[test]
fn an_update_past_a_limit_is_refused_or_an_error() {
    let mut lab = Lab::start(&[], &["box"]);
    let device = Device::add(&lab, "board", "hawkbit");
    let mut curl = lab.command("curl");
    curl.args([
        "--silent",
        "--include",
        "-T",
        "/dev/zero",
        "-H",
        &format!("Authorization: TargetToken {}", device.credential),
    ]);
    Output::of(curl.arg(device.address() + "/configData")).says("HTTP/1.1 413").says("4194304 bytes");

    let pack = lab.pack("p", "type = 'ota'\n[[test]]\nname = 't'\nota = 'midp'\njar = 'a.jar'\nexpect = [900]", &[]);
    File::create(lab.path("p/a.jar")).unwrap().set_len((64 << 20) + 1).unwrap();
    lab.report(&["run", &pack]).has(&["error t"]).explains("t", "larger than 64 MiB");
    assert_stayed_small(&mut lab);
}
