use super::*;

fn unit(name: &str, file: &str, processor: &str, settings: &str) -> String {
    format!(
        "[[test]]\nname = '{name}'\nrelations = '{file}.gotten'\nprocessor = '{processor}'\nsettings = {{ {settings} }}\n"
    )
}

#[test]
fn writes_wait_to_be_asked_for_and_leave_nothing_behind() {
    let lab = Lab::default();
    let mut tests = unit("unasked", "relations", "youtube", "url = '{server.videos}/none', only = 'MR5'");
    for api in ["youtube", "vimeo"] {
        tests += &unit(api, "relations", api, "url = '{server.videos}/upload', only = 'MR5', writes = true");
        tests += &unit(
            &format!("{api}-update"),
            "patterns",
            api,
            "url = '{server.videos}/none', only = 'Difference', writes = true",
        );
    }
    let script = "test('is as it was', async (t) => {
        const { uploaded, left, first } = await t.server('videos').call({});
        assert.deepStrictEqual([uploaded, left, first.title, first.description], [12, [], 'cooking live 0', 'Video number 0']);
    });";
    let pack =
        pack(&lab, "", &format!("{tests}[[test]]\nname = 'server'\nscript = 'after.js'"), &[("after.js", script)]);
    let output = lab.report(&["run", &pack]).exits(1).explains("unasked/MR5", "needs the setting writes = true");
    assert_eq!(relations(&output, "", "passed"), "server vimeo-update youtube-update", "{output}");
}

#[test]
fn a_key_must_be_a_secret_and_is_never_shown() {
    let mut lab = Lab::default();
    let test = unit("u", "relations", "youtube", "url = '{server.videos}/order', only = 'MR1', key = '{api_key}'");
    let pack = pack(&lab, "secrets = ['api_key']", &test, &[]);
    lab.env.insert("api_key".into(), "open sesame/42".into());
    let output = lab
        .report(&["run", &pack, "--secret", "api_key"])
        .exits(1)
        .explains("u/MR1/cooking: request.orderType=DATE", "key=***");
    assert!(!format!("{output}{}", output.report).contains("sesame"), "{output}");

    lab.write("pack/pack.toml", lab.read("pack/pack.toml").replace("{api_key}", "sesame"));
    lab.harness(&["check", &pack]).exits(2).says("`key` is a key: list a name under `secrets`");
}

#[test]
fn peertube_is_a_definition_and_a_runs_recording_replays() {
    let lab = Lab::default();
    let pack =
        pack(&lab, "", &unit("u", "relations", "peertube", "url = '{server.videos}/dates', rate = '1000/s'"), &[]);
    let live = lab.report(&["run", &pack, "--artifacts", "kept"]).exits(1);
    assert_eq!([relations(&live, "u/", "failed"), relations(&live, "u/", "skipped")], ["MR2", "MR1 MR3 MR5"]);

    let found = Output::of(lab.command("find").args(["kept", "-name", "recording.csv"])).stdout;
    lab.pack("pack", &unit("u", "relations", "recording.csv", ""), &[("recording.csv", &lab.read(found.trim()))]);
    let replayed = lab.report(&["run", &pack]).exits(1);
    assert_eq!(
        ["passed", "failed"].map(|status| replayed.count(status)),
        ["passed", "failed"].map(|status| live.count(status))
    );
}

#[test]
fn a_command_is_a_processor() {
    let lab = Lab::default();
    let script = r#"[ "$mode" != crash ] || { echo no licence >&2; exit 7; }
        [ "$mode" != hang ] || sleep 60
        sed 's/.*"maxResults":\([0-9]*\).*/{"NVideos": \1}/' "$1""#;
    let test = unit("u", "relations", "count.toml", "only = 'MR4'");
    let pack = pack(
        &lab,
        "[properties]\nmode = ''",
        &test,
        &[("count.toml", "command.run = ['sh', 'count.sh']"), ("count.sh", script)],
    );
    assert_eq!(lab.report(&["run", &pack]).exits(0).count("passed"), 4);
    let crashed = lab.report(&["run", &pack, "--set", "mode=crash"]).exits(3);
    crashed.explains("u/MR4/first-forty: request.maxResults=39", "exited with code 7: no licence");

    lab.write("pack/pack.toml", lab.read("pack/pack.toml") + "timeout = '1s'");
    let hung = lab
        .report(&["run", &pack, "--set", "mode=hang"])
        .exits(3)
        .explains("u", "timed out after 1s, with 4 tests left");
    assert_eq!(hung.count("not_run"), 4);
}
