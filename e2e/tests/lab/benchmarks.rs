//! Benchmark packs, thresholds, and comparisons of measurements.

use relaylab_e2e::{Lab, Output, repository, unit};

use crate::network::shipped;

fn pack(lab: &Lab, script: &str) -> String {
    let manifest =
        "type = 'benchmark'\n[properties]\nwork = 1\nseed = 0\n[[test]]\nname = 'u'\nscript = 'u.js'\ntimeout = '10m'";
    lab.pack("p", manifest, &[("u.js", script)])
}

fn threshold(test: &str, measurement: &str, value: &str, unit: &str, more: &str) -> String {
    format!(
        "[[threshold]]\ntest = '{test}'\nmeasurement = '{measurement}'\nvalue = {value}\nunit = '{unit}'\nbetter = 'lower'\n{more}\n"
    )
}

#[test]
fn the_benchmark_pack_is_unjudged_until_it_has_thresholds() {
    let lab = Lab::default();
    let output = lab.report(&["run", &shipped("benchmark")]).exits(0).says("unjudged");
    assert_eq!((output.count("passed"), output.count("skipped")), (11, 1));
    let (sieve, write) = (output.result("cpu/sieve of 20,000"), output.result("storage/write 8 MiB and sync"));
    let time = &sieve["measurements"][0];
    assert!(
        time["interval"][0].as_f64() <= time["value"].as_f64() && time["per_second"].as_f64() > Some(0.0),
        "{time}"
    );
    assert!(sieve["judged"] == false && sieve["load"]["mem_used_mb"].as_f64() > Some(0.0), "{sieve}");
    assert_eq!(write["measurements"][2]["name"], "peak memory");
    assert_eq!(write["measurements"][0]["samples"].as_array().unwrap().len(), 10);
    lab.harness(&["threshold", "create", "last", "-o", "limits.toml", "--tolerance", "100000%"])
        .exits(0)
        .says("15 thresholds");
    let judged = lab
        .report(&["run", &shipped("benchmark"), "--test", "storage", "--thresholds", "limits.toml"])
        .exits(0)
        .says("margin +");
    assert!(judged.results().iter().all(|result| result["judged"] == true));
}

/// The clock is the script's own: it ticks in whole milliseconds, and only as the function "works".
const SIMULATION: &str = r#"
    let state = 0;
    const random = () => {
        state = (state + 0x6d2b79f5) | 0;
        let x = Math.imul(state ^ (state >>> 15), state | 1);
        x ^= x + Math.imul(x ^ (x >>> 7), x | 61);
        return (((x ^ (x >>> 14)) >>> 0) + 0.5) / 2 ** 32;
    };
    const normal = () => Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
    let now = 0, drift, noise, cost, trial = 0;
    beforeEach((t) => {
        state = t.properties.seed * 1000003 + trial * 7919;
        cost = t.properties.work * 2 ** (trial++ % 7) * 0.7;
        drift = 1 + 0.03 * normal();
    });
    performance = { now() {
        noise = (1 + 0.05 * normal()) * (random() < 0.05 ? 10 : 1);
        return Math.floor(now += 0.1);
    } };
    for (let i = 0; i < 1000; i++) bench("trial " + i, () => { now += cost * drift * noise; });
"#;

#[test]
fn default_settings_seldom_cry_wolf_and_catch_a_slowdown_of_a_quarter() {
    let lab = Lab::default();
    let pack = pack(&lab, SIMULATION);
    lab.harness(&["run", &pack, "-q", "--set", "seed=1"]).exits(0);
    lab.harness(&["threshold", "create", "1", "-o", "limits.toml"]).exits(0).says("1000 thresholds");
    let alarms = |seed: &str, work: &str| {
        let output = lab.report(&["run", &pack, "-q", "--thresholds", "limits.toml", "--set", seed, "--set", work]);
        assert_eq!(output.count("passed") + output.count("failed"), 1000);
        output.count("failed")
    };
    let (false_alarms, caught) = (alarms("seed=2", "work=1"), alarms("seed=3", "work=1.25"));
    println!("{false_alarms} false alarms, {caught} caught");
    assert!(false_alarms <= 10 && caught >= 950, "{false_alarms} false alarms, {caught} caught");
}

#[test]
fn thresholds_convert_units_and_never_pass_what_was_not_measured() {
    let lab = Lab::default();
    let script = r#"
        for (const name of ["inside", "outside", "elsewhere", "other unit", "unmeasured"]) test(name, (t) => t.measure("start", 412, "ms"));
        test("zero", (t) => t.measure("start", 0, "ms"));
        test("rate", (t) => { t.measure("speed", 1, "MB/s"); t.measure("score", 7, "points", "higher"); t.measure("=count", 1); });
        test("not a number", (t) => t.measure("start", 0 / 0, "ms"));
        bench("throws", () => assert.fail("broken"));"#;
    let thresholds = [
        "tolerance_percent = 5\n".into(),
        threshold("u/inside", "start", "0.4", "s", ""),
        threshold("u/outside", "start", "0.4", "s", "tolerance_percent = 1"),
        threshold("u/elsewhere", "start", "1", "ns", "selector = 'tv'"),
        threshold("u/other unit", "start", "1", "MB", ""),
        threshold("u/unmeasured", "stop", "1", "s", ""),
        threshold("u/zero", "start", "1", "s", ""),
        threshold("u/rate", "speed", "16", "Mbps", "").replace("lower", "higher"),
        threshold("u/throws", "time", "1", "s", ""),
        threshold("u/renamed", "time", "1", "s", ""),
    ];
    let pack = pack(&lab, script);
    lab.write("p/thresholds.toml", thresholds.concat());
    let output = lab.report(&["run", &pack, "--csv", "out.csv"]).exits(1).has(&[
        "passed u/inside",
        "failed u/outside",
        "passed u/elsewhere",
        "error u/other unit",
        "error u/unmeasured",
        "error u/zero",
        "failed u/rate",
        "failed u/not a number",
        "failed u/throws",
        "error u/renamed",
    ]);
    assert_eq!([&output.result("u/inside")["judged"], &output.result("u/elsewhere")["judged"]], [true, false]);
    output
        .explains("u/outside", "412 ms, 2.0% beyond its limit of 404 ms")
        .explains("u/other unit", "`MB` does not convert")
        .explains("u/not a number", "not NaN");
    assert!(lab.read("out.csv").contains(r#""u/rate","failed","'=count",1,"#), "{}", lab.read("out.csv"));
    lab.harness(&["threshold", "create", "1", "-o", "new.toml"]).exits(0).says("`=count` of u/rate");

    for (wrong, expected) in [
        (
            threshold("uu/inside", "start", "1", "s", ""),
            "thresholds.toml:2:8: the pack has no test `uu/inside`; did you mean the unit `u`?",
        ),
        (
            threshold("u/inside", "start", "nan", "s", ""),
            "thresholds.toml:4:9: the threshold for `u/inside` must be a finite number",
        ),
        (
            threshold("u/inside", "start", "1", "s", "tolerance_percent = inf"),
            "thresholds.toml:7:21: a tolerance is a percentage",
        ),
    ] {
        lab.write("p/thresholds.toml", wrong);
        lab.harness(&["check", &pack]).exits(2).says(expected);
    }
}

#[test]
fn compare_shows_a_change_with_its_uncertainty() {
    let lab = Lab::default();
    let script = "test('t', (t) => { for (let i = -4; i <= 4; i++) { t.measure('start', (100 + i) * t.properties.work, 'ms'); t.measure('steady', 1 + i / 10, 's'); } });";
    ["work=1", "work=2"].iter().for_each(|work| _ = lab.harness(&["run", &pack(&lab, script), "--set", work]).exits(0));
    lab.harness(&["compare", "1", "2"]).exits(0).says("100 ms  200 ms  +100.0% ± 8.5%  worse").says("within noise");
}

#[test]
fn a_commands_peak_memory_is_its_own_and_a_failed_repeat_fails_it() {
    let lab = Lab::default();
    let hoard = [("u.js", "test('t', () => void new Uint8Array(100 << 20).fill(1));")];
    let units = [
        // A child's peak starts from its parent's, so the agent is made large first.
        "[[test]]\nname = 'agent'\nscript = 'u.js'\nmemory_mb = 200\n".into(),
        "[[test]]\nname = 'large'\ncommand = ['dd', 'if=/dev/zero', 'of=/dev/null', 'bs=100M', 'count=1']\nrepeats = 1\n".into(),
        unit("small", "true", "repeats = 1"),
        unit("once", "mkdir once", ""),
    ];
    let output = lab
        .report(&["run", &lab.pack("p", &format!("type = 'benchmark'\n{}", units.concat()), &hoard)])
        .explains("once", "repeat 1 exited");
    assert_eq!(output.result("agent/t")["status"], "passed");
    let peak = |test| output.result(test)["measurements"][2]["value"].as_f64().unwrap() / 1024.0;
    assert!((100.0..150.0).contains(&peak("large")) && peak("small") < 80.0, "{} and {}", peak("large"), peak("small"));
}

#[test]
fn types_never_mix_in_a_pack() {
    let lab = Lab::default();
    for (test, expected) in [
        ("script = 'u.js'", "u.js:2:1: bench() belongs in a pack with type = \"benchmark\""),
        ("command = ['x']\nformat = 'gbench'", "pack.toml:6:10: this belongs in a pack with type = \"benchmark\""),
        ("command = ['x']\nrepeats = 3", "pack.toml:6:11: this belongs in a pack"),
    ] {
        let pack = lab.pack("p", &format!("[[test]]\nname = 'u'\n{test}"), &[("u.js", "\nbench('b', () => {});")]);
        lab.harness(&["check", &pack]).exits(2).says(expected);
    }
}

#[test]
#[ignore = "needs ../shared/samples"]
fn google_benchmark_samples_give_their_expected_counts() {
    let (lab, folder) = (Lab::default(), repository().join("../shared/samples/results"));
    let expected = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let rows: Vec<Vec<_>> =
        expected.lines().filter(|row| row.starts_with("gbench/")).map(|row| row.split('\t').collect()).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let code =
            ["PASS", "FAIL", "", "INCOMPLETE"].iter().position(|verdict| Some(*verdict) == row[4].split(':').next());
        let output = lab
            .report(&["exec", "--format", "gbench", "--", "cat", &folder.join(row[0]).display().to_string()])
            .exits(code.unwrap() as i32);
        assert_eq!(
            ["passed", "failed", "skipped"].map(|status| output.count(status).to_string()),
            row[1..4],
            "{}",
            row[0]
        );
    }
}

#[test]
#[ignore = "needs g++ and Google Benchmark"]
fn a_real_google_benchmark_program_runs() {
    let lab = Lab::default();
    let source = r#"#include <benchmark/benchmark.h>
        static void Adds(benchmark::State& s) { int n = 0; for (auto _ : s) benchmark::DoNotOptimize(n++); s.SetBytesProcessed(n); s.counters["odd"] = 0.0 / n / 0.0; }
        static void Breaks(benchmark::State& s) { s.SkipWithError("no tuner"); }
        BENCHMARK(Adds); BENCHMARK(Breaks); BENCHMARK_MAIN();"#;
    Output::of(lab.command("g++").args([&lab.write("b.cc", source), "-o", "b", "-lbenchmark", "-pthread"])).exits(0);
    let run = |more: &[&str]| {
        let words = [
            &["exec", "--format", "gbench", "--", "./b", "--benchmark_format=json", "--benchmark_min_time=0.01"],
            more,
        ]
        .concat();
        lab.report(&words).exits(1).has(&["passed b/Adds", "failed b/Breaks"]).explains("b/Breaks", "no tuner")
    };
    assert_eq!(run(&[]).result("b/Adds")["measurements"][2]["better"], "higher");
    assert_eq!(
        run(&["--benchmark_repetitions=6"]).result("b/Adds")["measurements"][0]["samples"].as_array().unwrap().len(),
        6
    );
}

#[test]
fn thresholds_are_never_left_out_in_silence() {
    let lab = Lab::default();
    let pack = pack(&lab, "for (const name of ['start', 'stop']) test(name, (t) => t.measure('time', 400, 'ms'));");
    lab.write("p/pack.toml", format!("exclude = ['*.toml']\n{}", lab.read("p/pack.toml")));
    let run = |thresholds: String, options: &[&str]| {
        lab.write("p/thresholds.toml", thresholds);
        lab.report(&[&["run", &pack], options].concat())
    };
    let strict = |test, more| threshold(test, "time", "1", "ms", more);
    run(strict("u/start", ""), &[]).exits(1);
    run(strict("u/start", "").replace("lower", "higher"), &[]).exits(3).explains("u/start", "is better lower");
    run(strict("u/strat", ""), &["--test", "u/*"]).exits(3).explains("u/strat", "no such test");
    run(strict("u/start", ""), &["--test", "u/stop"]).has(&["passed u/stop"]);
    run(strict("u/start", "selector = 'tv'"), &[]).exits(0).says("No threshold applied");
    let given = lab.write("given.toml", strict("u/start", "selector = 'tv'"));
    lab.write("p/thresholds.toml", strict("u/start", ""));
    lab.harness(&["run", &pack, "--thresholds", &given]).exits(0).says("No threshold applied");
    lab.harness(&["bundle", &pack, "-o", "p.bundle"]).exits(0);
    Output::of(lab.command(relaylab_e2e::binary("microagent")).args(["run", "p.bundle", "-o", "r.jsonl"]))
        .says("judged at import");
}

#[test]
fn a_thresholds_file_is_replaced_only_by_force_and_counts_a_run_once() {
    let lab = Lab::default();
    lab.harness(&["exec", "--repeats", "3", "--", "true"]).exits(0).says("3 samples");
    lab.write("limits.toml", "edited");
    lab.harness(&["threshold", "create", "1", "-o", "limits.toml"]).exits(2).says("--force");
    assert_eq!(lab.read("limits.toml"), "edited");
    lab.harness(&["threshold", "create", "1", "1", "last", "-o", "limits.toml", "--force"]).exits(0);
    assert!(lab.read("limits.toml").contains(", run 1\n"));
}

#[test]
fn compare_lists_measurements_that_vanished() {
    let lab = Lab::default();
    for name in ["old", "new"] {
        lab.harness(&["run", &pack(&lab, &format!("test('t', (t) => t.measure('{name}', 1, 's'));"))]).exits(0);
    }
    lab.harness(&["compare", "1", "2"]).says("No longer measured (1)").says("old of u/t");
}

#[test]
fn the_html_report_has_the_trend_over_runs_with_each_limit() {
    let lab = Lab::default();
    let manifest = "type = 'benchmark'\n[properties]\nms = 0\n[[test]]\nname = 'b'\nscript = 'b.js'";
    let pack = lab.pack("p", manifest, &[("b.js", "test('t', (t) => t.measure('start', +t.properties.ms, 'ms'));")]);
    lab.harness(&["run", &pack, "--set", "ms=100", "--html", "r.html"]).exits(0);
    assert!(!lab.read("r.html").contains("From run to run"));
    lab.harness(&["threshold", "create", "1", "-o", "limits.toml"]).exits(0);
    lab.harness(&["run", &pack, "--set", "ms=200", "--thresholds", "limits.toml", "--html", "r.html"]).exits(1);
    let trend = lab.read("r.html").split_once("From run to run on local").unwrap().1.to_owned();
    for shown in ["Run 1 (1.0.0): 100 ms, unjudged", "Run 2 (1.0.0): 200 ms, limit 113 ms", r#"class="limit""#] {
        assert!(trend.contains(shown), "{shown} is not in {trend}");
    }
}
