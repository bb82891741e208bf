use relaylab_protocol::Limit;

use super::scale::Scale;
use super::*;

fn time(value: f64, unit: &str) -> Measurement {
    Measurement { name: "time".into(), value, unit: unit.into(), ..Measurement::default() }
}

/// With one device for each list.
fn markup(devices: &[Vec<Measurement>]) -> String {
    let load = Load::from([("cpu_percent".into(), 41.6)]);
    let result = |measurements| Measured { device: "tv", status: Status::Passed, measurements, load: &load };
    let results: Vec<_> = devices.iter().map(Vec::as_slice).map(result).collect();
    distributions(&results, results.len()).iter().map(Node::to_string).collect()
}

/// In percent: an attribute of each element that starts like this.
fn positions(markup: &str, start: &str) -> Vec<f64> {
    markup.split(start).skip(1).map(|rest| rest.split('%').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn devices_share_an_axis_whatever_their_units_and_outliers() {
    let limit = Some(Limit { reference: 1.0, bound: 1.5, margin_percent: -33.3 });
    let samples = vec![980.0, 990.0, 1000.0, 1010.0, 1020.0, 90_000.0];
    let fast = Measurement { samples, interval: Some([980.0, 1020.0]), per_second: Some(1.0), ..time(1000.0, "ms") };
    let markup = markup(&[vec![fast], vec![Measurement { limit, ..time(2.0, "s") }]]);
    let (medians, limits) = (positions(&markup, "<circle cx=\""), positions(&markup, "\"limit\" x1=\""));
    assert!(medians[0] < 10.0 && medians[1] > 90.0, "{medians:?}");
    assert!((limits[0] - medians[0].midpoint(medians[1])).abs() < 0.02, "{limits:?}");
    for text in ["1 more →", "980 ms to 1.02 s · 1 ops/s", "unjudged", "33.3% beyond the limit of 1.5 s", "42%"] {
        assert!(markup.contains(text), "{text} is not in {markup}");
    }
    assert_eq!(markup.matches("<figure").count(), 1);
}

#[test]
fn names_and_units_stay_text() {
    let markup = markup(&[vec![Measurement { name: "\"><em>".into(), ..time(1.0, "</text><em>") }]]);
    assert!(!markup.contains("<em") && markup.contains("aria-label=\"&quot;&gt;&lt;em&gt; on tv"), "{markup}");
}

#[test]
fn any_values_have_a_place_and_a_few_ticks() {
    for values in [[0.0, 0.0], [7.0, 7.0], [-3.0, 0.5], [0.002, 0.05], [1.0, 9e5], [1e-300, 1e300], [-1e300, 1e300]] {
        let scale = Scale::holding(values.into_iter());
        assert!(values.iter().all(|value| (0.01..0.99).contains(&scale.place(*value))), "{values:?}");
        assert!((2..=6).contains(&scale.ticks().len()), "{values:?}: {:?}", scale.ticks());
    }
}

#[test]
fn a_large_test_is_cut_short_but_keeps_what_failed() {
    let mut many: Vec<_> = (0..100).map(|index| Measurement { name: format!("m{index}"), ..time(2.0, "s") }).collect();
    many[99].limit = Some(Limit { reference: 1.0, bound: 1.0, margin_percent: -100.0 });
    let markup = markup(&vec![many; 40]);
    assert_eq!(markup.matches("<circle").count(), MOST_DEVICES * MOST_MEASUREMENTS);
    assert!(["<b>m99</b>", "Only 20 of its", "Only 30 of its 40"].iter().all(|text| markup.contains(text)));
}
