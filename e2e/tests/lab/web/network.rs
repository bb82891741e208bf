//! Network calls and test servers in a browser.

use super::*;
use crate::network::{broken_copy, shipped};

#[test]
#[ignore = "needs Chromium"]
fn the_network_pack_passes_skips_what_a_browser_lacks_and_can_go_red() {
    let as_an_old_tv = "delete window.Promise; delete window.fetch; delete window.TextDecoder;";
    let tv = Tv::prepared(&[ONE_PROCESS], as_an_old_tv);
    let output = tv.lab.report(&["run", &shipped("network")]).exits(0);
    assert_eq!((output.count("passed"), output.count("skipped")), (13, 7), "{output}");
    output
        .explains("net/sockets/UDP echoes", "no UDP")
        .explains("net/sockets/TCP carries more than a window", "no TCP")
        .explains("net/tls/accepts a good certificate", "certificates");

    let pack = broken_copy(&tv.lab, "network", "tests/http.js", (r#""X-Device": "ready""#, r#""X-Device": "busy""#));
    let output = tv.lab.report(&["run", &pack]).exits(1);
    assert_eq!(output.count("failed"), 1, "{output}");
    output.explains("net/http/uploads a body with its headers", "/echo");
}

#[test]
#[ignore = "needs Chromium"]
fn calls_carry_bytes_time_out_and_name_mistakes() {
    let tv = Tv::start(&[]);
    let script = r#"
        test("http bytes", async (t) => {
            const response = await t.fetch(t.server("web").url + "/echo", { method: "put", body: [0, 255], binary: true });
            assert.deepEqual([response.body, response.headers["content-length"]], [[0, 255], "2"]);
        });
        test("a long body is counted", async (t) => {
            const response = await t.fetch(t.server("web").url + "/bytes/17000000", { timeout: 60000 });
            assert.deepEqual([response.size, response.body], [17000000, null]);
        });
        test("socket", async (t) => {
            const socket = await t.websocket(t.server("ws").url);
            await assert.rejects(socket.receive({ timeout: 20 }), { code: "timeout" });
            await socket.send([0, 255]);
            assert.deepEqual(await socket.receive({ binary: true }), [0, 255]);
            await socket.send("é");
            assert.deepEqual(await socket.receive({ binary: true }), [195, 169]);
            const last = socket.receive();
            await socket.close();
            assert.strictEqual(await last, null);
            await assert.rejects(socket.send("late"), { code: "network" });
        });
        test("mistakes", async (t) => {
            await assert.rejects(t.fetch("u.js"), { code: "usage" });
            await assert.rejects(t.server("web").set({ speed: 1 }), { code: "usage" });
            await assert.rejects(t.websocket(t.server("web").url.replace("http", "ws")), { code: "network" });
        });
        test("unmet", (t) => t.server("web").expect({ path: "/never" }));
        onWake("w", () => {});
        test("push", (t) => t.wakeAfter(1, "w"));"#;
    let servers = "[[server]]\nname = 'web'\ntype = 'http'\n[[server]]\nname = 'ws'\ntype = 'ws'";
    tv.run(servers, &[("u.js", script)]).explains("u/unmet", "/never").explains("u/push", "wake").has(&[
        "passed u/http bytes",
        "passed u/a long body is counted",
        "passed u/socket",
        "passed u/mistakes",
        "failed u/unmet",
        "skipped u/push",
    ]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_masks_a_secret_in_a_url_and_in_a_regular_expression() {
    crate::network::check_that_escaped_secrets_are_masked(&Lab::default(), &["--browser"]);
}
