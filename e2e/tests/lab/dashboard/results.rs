//! What the matrix and the report make of a run with every kind of result.

use std::process::Command;

use relaylab_e2e::{ADMIN_TOKEN, ENROLL_TOKEN, Lab, Output};
use serde_json::{Value, json};

use super::call;
use super::tab::Tab;

const PLAIN_TESTS: usize = 600;
/// The tests that come first, and how they end on tv-2, which has the trouble, and on tv-1.
const NOTABLE: [[&str; 3]; 4] = [
    ["u/z fails", "failed", "passed"],
    ["u/y mended", "unexpected", "unexpected"],
    ["u/x flaky", "flaky", "passed"],
    ["u/w known", "known", "known"],
];

const TAP: &str = r#"
    here() { if [ "$RELAYLAB_DEVICE" = tv-2 ] && [ "$RELAYLAB_ATTEMPT" -le "$1" ]; then echo "not ok"; else echo ok; fi; }
    seq -f 'ok - plain %03g' 600
    echo "not ok - w known"; echo "$(here 1) - x flaky"; echo "ok - y mended"; echo "$(here 9) - z fails"
    echo "ok - 100% SÛR"; echo 1..605; echo kept > trace.txt"#;

/// A lab whose run 1 is that run. A unit crashes at its first attempt, which leaves a result that is withdrawn.
fn lab(relay_options: &[&str]) -> Lab {
    let lab = Lab::start(relay_options, &["tv-1", "tv-2"]);
    let manifest = r#"
        [[test]]
        name = "u"
        command = ["sh", "u.sh"]
        format = "tap"
        artifacts = ["trace.txt"]
        [[test]]
        name = "v"
        command = ["sh", "-c", "[ $RELAYLAB_ATTEMPT = 2 ] && echo 1..1 && echo ok - recovers"]
        format = "tap""#;
    let pack = lab.pack("p", manifest, &[("u.sh", TAP)]);
    let known = lab.write("known.toml", "failure = [{test = 'u/w*', bug = 'BUG-1'}, {test = 'u/y*', bug = 'BUG-2'}]");
    lab.harness(&["run", &pack, "--retries", "1", "--known-failures", &known, "--html", "run.html"]).exits(1);
    lab
}

fn get(lab: &Lab, path: &str) -> (u16, Value) {
    call(&format!("{}/api/v1/{path}", lab.url), ADMIN_TOKEN, None)
}

/// The names on all pages.
fn tests(lab: &Lab, query: &str) -> Vec<String> {
    let (mut names, mut after) = (Vec::new(), String::new());
    loop {
        let page = get(lab, &format!("runs/1/matrix?{query}{after}")).1;
        names.extend(page["tests"].as_array().unwrap().iter().map(|test| test["name"].as_str().unwrap().to_owned()));
        let Some(next) = page["next"].as_str() else { return names };
        after = format!("&after={}", next.replace('%', "%25"));
    }
}

#[test]
fn the_matrix_lists_each_test_once_and_the_worst_first() {
    check_views(lab(&[]));
}

#[test]
#[ignore = "needs PostgreSQL, at RELAYLAB_TEST_POSTGRES_URL"]
fn the_views_are_the_same_on_postgresql() {
    let server = std::env::var("RELAYLAB_TEST_POSTGRES_URL").expect("run this under .ci/with-postgres");
    let database = format!("views_{}", fastrand::u64(..));
    Output::of(Command::new("psql").args([&server, "-c", &format!("CREATE DATABASE {database}")])).exits(0);
    check_views(lab(&["--database-url", &format!("{}/{database}", server.rsplit_once('/').unwrap().0)]));
}

fn check_views(lab: Lab) {
    let plain = (1..=PLAIN_TESTS).map(|number| format!("u/plain {number:03}"));
    let first = NOTABLE.map(|[name, ..]| name).into_iter().chain(["u/100% SÛR"]).map(String::from);
    assert_eq!(tests(&lab, ""), first.chain(plain).chain(["v/recovers".into()]).collect::<Vec<_>>());
    assert_eq!(tests(&lab, "search=%25"), ["u/100% SÛR"]);
    assert_eq!(tests(&lab, "search=sÛr"), ["u/100% SÛR"]);
    assert_eq!(tests(&lab, "search=PLAIN 60"), ["u/plain 600"]);
    assert_eq!(tests(&lab, "device=tv-1")[..3], ["u/y mended", "u/w known", "u/100% SÛR"]);

    let page = get(&lab, "runs/1/matrix").1;
    assert_eq!(page["devices"], json!([{"name": "tv-2", "trouble": 1}, {"name": "tv-1", "trouble": 0}]));
    let group = |status, device| json!({"status": status, "flaky": false, "known": false, "devices": [device]});
    assert_eq!(page["tests"][0]["groups"], json!([group("failed", 0), group("passed", 1)]));
    assert_eq!(get(&lab, "devices/tv-2/runs").1["runs"][0]["trouble"], 1);
    assert_eq!(get(&lab, "devices/tv/runs").1["runs"], json!([]));
    let outline = get(&lab, "runs/1/outline").1;
    assert_eq!((&outline["units_done"], &outline["artifacts"][0]["name"]), (&json!(4), &json!("trace.txt")));

    lab.harness(&["run", "p", "--test", "u"]).exits(1);
    let (changes, expected) = (get(&lab, "runs/2/changes/1").1, lab.json(&["compare", "1", "2"]));
    assert_eq!((&changes["changes"], &changes["unchanged"]), (&expected["changes"], &expected["unchanged"]));
    assert_eq!(changes["kinds"][0], json!({"kind": "new_failure", "title": "New failures", "count": 1}));

    assert_eq!(get(&lab, "runs/1/matrix?after=nonsense").0, 400);
    for path in ["runs/9/matrix", "runs/9/outline", "runs/9/changes/1"] {
        assert_eq!(get(&lab, path).0, 404, "{path}");
    }
    let plots = "runs/3/plots?test=u/start&device=tv-2";
    assert_eq!(get(&lab, plots).0, 404);
    super::plots::run_benchmarks(&lab);
    let drawn = get(&lab, plots).1;
    assert_eq!(["distributions", "trends"].map(|kind| drawn[kind].as_array().unwrap().len()), [2, 2]);
    assert_eq!(drawn["distributions"][0]["children"][1]["children"][0]["children"][0]["text"], "tv-2");
    // Two new failures come before the four measurements.
    let rest = get(&lab, "runs/5/changes/4?offset=3").1;
    assert_eq!((rest["measurements"].as_array().unwrap().len(), &rest["worse"]), (3, &json!(2)));
    for path in ["runs/1/matrix", "runs/1/outline", "runs/2/changes/1", "devices/tv-1/runs", plots] {
        let status = |token| call(&format!("{}/api/v1/{path}", lab.url), token, None).0;
        assert_eq!([status(""), status(ENROLL_TOKEN)], [401, 403], "{path}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_report_and_the_dashboard_show_the_same_matrix() {
    let lab = lab(&[]);
    let report = Tab::file(&lab, "run.html");
    let rows = report.matrix().as_array().unwrap().clone();
    assert_eq!((json!(rows[..4]), rows.len()), (json!(NOTABLE), PLAIN_TESTS + 6));
    for text in ["Listed as a known failure: BUG-1", "Attempt 1 on tv-2: failed", "trace.txt", "Made obsolete"] {
        report.shows(text);
    }
    report.click(".matrix td .flaky").unwrap();
    report.wait_for("document.querySelector(':target').innerText.includes('u/x flaky')").unwrap();
    report.is_clean();

    let dashboard = Tab::signed_in(&lab, ADMIN_TOKEN, "/runs/1");
    dashboard.shows("Next page");
    assert_eq!(dashboard.matrix(), json!(rows[..100]));
    dashboard.click(".pager a").unwrap();
    dashboard.shows("First page");
    assert_eq!(dashboard.matrix(), json!(rows[100..200]));
    dashboard.enter("search", "flaky");
    dashboard.press("Enter").unwrap();
    dashboard.activate("u/x flaky");
    dashboard.shows("Attempt 1 on tv-2");
    dashboard.is_clean();
}
