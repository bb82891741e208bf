//! What people see of a benchmark.

use relaylab_e2e::{ADMIN_TOKEN, Lab};
use serde_json::json;

use super::tab::Tab;

const SCRIPT: &str = "test('start', (t) => {
    for (let i = -4; i <= 4; i++) t.measure('time', (100 + i) * t.properties.work, 'ms');
    t.measure('score', 7, 'points', 'higher');
});";
const THRESHOLDS: &str =
    "threshold = [{test = 'u/start', measurement = 'time', value = 0.1, unit = 's', better = 'lower'}]";

/// Three runs: one without a threshold, one that passes it, and one that is twice as slow.
pub(super) fn run_benchmarks(lab: &Lab) {
    let manifest = "type = 'benchmark'\nproperties.work = 1\n[[test]]\nname = 'u'\nscript = 'u.js'";
    let (pack, limits) = (lab.pack("b", manifest, &[("u.js", SCRIPT)]), lab.write("limits.toml", THRESHOLDS));
    lab.harness(&["run", &pack]).exits(0);
    lab.harness(&["run", &pack, "--thresholds", &limits]).exits(0);
    lab.harness(&["run", &pack, "--thresholds", &limits, "--set", "work=2", "--html", "run.html"]).exits(1);
}

#[test]
#[ignore = "needs Chromium"]
fn benchmarks_are_plotted_and_compared() {
    let lab = Lab::start(&[], &["tv-1", "tv-2"]);
    run_benchmarks(&lab);
    let all = |tab: &Tab, selector: &str, each: &str| {
        tab.evaluate(&format!("[...document.querySelectorAll('{selector}')].map(e => {each})")).unwrap()
    };
    let shows_distributions = |tab: &Tab| {
        let texts = ["tv-2", "194 ms to 206 ms · 5 ops/s", "77.0% beyond the limit of 113 ms", "unjudged", "MB"];
        texts.iter().for_each(|text| tab.shows(text));
        let is_right_of_limit = "e.getBBox().x > e.parentNode.querySelector('.limit').getBBox().x";
        assert_eq!(all(tab, ".plot > .failed circle", is_right_of_limit), json!([true, true]));
        tab.is_clean();
    };
    shows_distributions(&Tab::file(&lab, "run.html"));

    let tab = Tab::signed_in(&lab, ADMIN_TOKEN, "/runs/3/test?name=u/start&device=tv-2");
    tab.shows("Trend on tv-2");
    shows_distributions(&tab);
    let trend = ".plot:first-of-type .trend";
    assert_eq!(all(&tab, &format!("{trend} g"), "e.classList[0]"), json!(["unjudged", "passed", "failed"]));
    let is_above_limit = "e.getBBox().y < document.querySelector('.trend .limit').getBBox().y";
    assert_eq!(all(&tab, &format!("{trend} circle"), is_above_limit), json!([false, false, true]));

    tab.go("/compare");
    ["+100.0% ± 8.5%", "2 measurements worse", "too few samples to tell"].iter().for_each(|text| tab.shows(text));
    tab.is_clean();
}
