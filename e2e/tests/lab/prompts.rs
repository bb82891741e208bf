//! Interactive tests on the native agent, answered from the command line.

use relaylab_e2e::{Lab, until};

fn pack(lab: &Lab, script: &str) -> String {
    let page = r#"<h1>Look &amp; see</h1><img src="bars.svg" alt="colour bars">"#;
    lab.pack(
        "p",
        "[[test]]\nname = 'u'\nscript = 'u.js'",
        &[("u.js", script), ("ask/look.html", page), ("ask/bars.svg", "<svg/>")],
    )
}

fn next_prompt(lab: &Lab, test: &str) -> String {
    until(test, || {
        lab.json(&["prompts"])
            .as_array()
            .unwrap()
            .iter()
            .find(|prompt| prompt["test"] == test)
            .map(|prompt| prompt["id"].to_string())
    })
}

#[test]
fn the_first_answer_decides_and_is_recorded_with_its_author() {
    let lab = Lab::start(&[], &["box"]);
    let script = r#"
        test("picture", (t) => t.ask("ask/look.html").then(() => t.measure("went on", 1)));
        test("sound", (t) => { t.ask("Do you hear a tone?"); });
        test("keys", async (t) => { await t.ask("Press OK"); assert.fail("not after a skip"); });
        test("typo", (t) => t.ask("ask/missing.html"));"#;
    let mut harness = lab.spawn("harness", &["run", &pack(&lab, script)], "harness.log");
    assert!(harness.await_output("harness answer 1").contains("| Look & see\n  | [image: colour bars]"));
    lab.harness(&["answer", "1", "passed", "--photo", &lab.write("notes.txt", "x")]).exits(2).says("JPEG");
    lab.harness(&["answer", "1", "passed", "--photo", &lab.write("photo", b"\x89PNG...")]).exits(0);
    lab.harness(&["answer", "1", "failed"]).exits(2).says("already marked passed by admin");
    lab.harness(&["answer", &next_prompt(&lab, "u/sound"), "f", "-m", "only a hum"]).exits(0);
    lab.harness(&["answer", &next_prompt(&lab, "u/keys"), "skip"]).exits(0);
    assert_eq!(harness.exit_code(), Some(1));
    let output = lab.report(&["show"]).has(&["passed u/picture", "failed u/sound", "skipped u/keys", "failed u/typo"]);
    assert_eq!(output.result("u/picture")["measurements"][0]["name"], "went on");
    output
        .explains("u/sound", "marked failed by admin: only a hum")
        .explains("u/picture", "by admin")
        .says("box/u/photo-1.png");
}

#[test]
fn an_unanswered_test_is_not_run_and_an_unattended_one_is_skipped() {
    let lab = Lab::default();
    let pack = pack(&lab, "test('asks', { timeout: 200 }, (t) => { t.ask('Anyone?'); }); test('next', () => {});");
    lab.report(&["run", &pack])
        .exits(3)
        .has(&["not_run u/asks", "passed u/next"])
        .explains("u/asks", "nobody answered");
    lab.harness(&["answer", "1", "passed"]).exits(2).says("is over");
    lab.report(&["run", &pack, "--unattended"]).exits(0).has(&["skipped u/asks", "passed u/next"]);
    lab.pack(
        "p",
        "[[test]]\nname = 'u'\nscript = 'u.js'\ntimeout = '1s'",
        &[("u.js", "test('asks', (t) => t.ask('Anyone?'));")],
    );
    lab.report(&["run", &pack]).exits(3).has(&["not_run u/asks"]);
}

#[test]
fn an_embedded_runs_prompt_is_answered_from_another_command() {
    let lab = Lab::default();
    let mut harness =
        lab.spawn("harness", &["run", &pack(&lab, "test('asks', (t) => t.ask('Anyone?'));")], "harness.log");
    harness.await_output("harness answer 1");
    lab.harness(&["answer", "1", "pass"]).exits(0);
    assert_eq!(harness.exit_code(), Some(0));
}

#[test]
fn instructions_past_their_limit_are_not_shown_in_part() {
    let lab = Lab::default();
    let pack = pack(&lab, "test('asks', (t) => t.ask('ask/look.html'));");
    lab.write("p/ask/look.html", "<img src=bars.svg>".repeat(17));
    lab.write("p/ask/bars.svg", " ".repeat(1 << 20));
    let mut harness = lab.spawn("harness", &["run", &pack], "harness.log");
    let shown = harness.await_output("harness answer 1");
    assert!(shown.contains("with ask/bars.svg, ask/look.html shows more than the limit of 16 MiB"), "{shown}");
}
