//! Benchmarks in a browser.

use super::*;
use crate::network::shipped;

#[test]
#[ignore = "needs Chromium"]
fn the_benchmark_packs_scripts_give_samples_and_dropped_frames() {
    let tv = Tv::start(&[]);
    let output = tv.lab.report(&["run", &shipped("benchmark"), "--device", "tv"]).exits(0);
    assert_eq!((output.count("passed"), output.count("skipped")), (11, 2), "{output}");
    for test in ["cpu/floating point", "network/a small request", "browser/build and lay out 200 tiles"] {
        let result = output.result(test);
        assert!(result["measurements"][0]["samples"].as_array().unwrap().len() >= 9, "{result}");
        assert!(result["load"]["dropped_frames"].is_number(), "{result}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_busy_page_drops_frames_and_a_measurement_keeps_its_direction() {
    let tv = Tv::start(&[]);
    let script = "test('busy', (t) => {
        for (const end = performance.now() + 500; performance.now() < end; );
        t.measure('quality', 93, 'points', 'higher');
        for (let n = 0; n < 10100; n++) t.measure('frame', n, 'ms');
    });";
    let pack = tv.lab.pack("b", "type = 'benchmark'\n[[test]]\nname = 'u'\nscript = 'u.js'", &[("u.js", script)]);
    let output = tv.lab.report(&["run", &pack]).exits(0);
    let result = output.result("u/busy");
    assert_eq!(result["measurements"][0]["better"], "higher");
    assert_eq!(result["measurements"][1]["value"], 5049.5);
    assert!(result["load"]["dropped_frames"].as_f64() >= Some(29.0), "{result}");
}
