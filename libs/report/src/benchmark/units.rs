//! Units of time, size and rate. Any other unit converts only to itself.

use relaylab_protocol::Better;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dimension {
    Time,
    Size,
    Count,
}

/// What a unit measures, whether it is per time, and how many seconds, bytes or counts one of it is.
#[derive(Clone, Copy)]
struct Meaning {
    dimension: Dimension,
    is_rate: bool,
    scale: f64,
}

fn simple(unit: &str) -> Option<(Dimension, f64)> {
    let time = [
        ("ns", 1e-9),
        ("us", 1e-6),
        ("µs", 1e-6),
        ("μs", 1e-6),
        ("ms", 1e-3),
        ("s", 1.0),
        ("sec", 1.0),
        ("min", 60.0),
        ("h", 3600.0),
    ];
    if let Some((_, seconds)) = time.into_iter().find(|(name, _)| *name == unit) {
        return Some((Dimension::Time, seconds));
    }
    let bases = [("bytes", 1.0), ("B", 1.0), ("bit", 0.125)];
    let (prefix, bytes) = bases.into_iter().find_map(|(name, bytes)| Some((unit.strip_suffix(name)?, bytes)))?;
    let multiple = match prefix {
        "" => 1.0,
        "k" | "K" => 1e3,
        "M" => 1e6,
        "G" => 1e9,
        "Ki" => 1024.0,
        "Mi" => 1024.0 * 1024.0,
        "Gi" => 1024.0 * 1024.0 * 1024.0,
        _ => return None,
    };
    Some((Dimension::Size, multiple * bytes))
}

fn meaning(unit: &str) -> Option<Meaning> {
    let rate = |(dimension, scale): (Dimension, f64)| Meaning { dimension, is_rate: true, scale };
    if matches!(unit, "Hz" | "fps") {
        return Some(rate((Dimension::Count, 1.0)));
    }
    if let Some(prefix) = unit.strip_suffix("bps") {
        return simple(&format!("{prefix}bit")).map(rate);
    }
    match unit.split_once('/').map(|(amount, per)| (amount, simple(per))) {
        Some((amount, Some((Dimension::Time, seconds)))) => {
            let is_count = matches!(amount, "" | "1" | "op" | "ops" | "items" | "frames");
            let (dimension, scale) = if is_count { (Dimension::Count, 1.0) } else { simple(amount)? };
            Some(rate((dimension, scale / seconds)))
        }
        _ => simple(unit).map(|(dimension, scale)| Meaning { dimension, is_rate: false, scale }),
    }
}

/// `None` if the two units do not measure the same thing.
pub fn convert(value: f64, from: &str, to: &str) -> Option<f64> {
    if from == to {
        return Some(value);
    }
    let (from, to) = (meaning(from)?, meaning(to)?);
    ((from.dimension, from.is_rate) == (to.dimension, to.is_rate)).then(|| value * from.scale / to.scale)
}

pub(super) fn is_time(unit: &str) -> bool {
    convert(1.0, unit, "s").is_some()
}

/// Times and sizes improve downwards, and rates upwards.
pub(super) fn usual_direction(unit: &str) -> Option<Better> {
    match meaning(unit) {
        Some(Meaning { is_rate: false, .. }) => Some(Better::Lower),
        known => (known.is_some() || unit.ends_with("/s")).then_some(Better::Higher),
    }
}

/// A value for people: four digits, and a time in the unit that suits its size.
pub fn quantity(value: f64, unit: &str) -> String {
    let fits = |unit: &'static str, from: &str| {
        Some((convert(value, from, unit)?, unit)).filter(|(value, _)| value.abs() >= 1.0)
    };
    let (value, unit) = ["s", "ms", "µs", "ns"].into_iter().find_map(|to| fits(to, unit)).unwrap_or((value, unit));
    let decimals = (3.0 - value.abs().log10().floor()).clamp(0.0, 12.0) as usize;
    let digits = format!("{value:.decimals$}");
    let digits = if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits };
    format!("{digits} {unit}").trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_convert_only_within_their_kind() {
        for (value, from, to, expected) in [
            (1.5, "s", "ms", 1500.0),
            (2.0, "KiB", "B", 2048.0),
            (8.0, "Mbps", "kB/s", 1000.0),
            (60.0, "ops/min", "Hz", 1.0),
        ] {
            assert!((convert(value, from, to).unwrap() - expected).abs() < 1e-9, "{from} to {to}");
        }
        assert_eq!(
            [("ms", "MB"), ("MB", "MB/s"), ("apples", "pears"), ("mb", "MB")].map(|(from, to)| convert(1.0, from, to)),
            [None; 4]
        );
        assert_eq!(
            ["ms", "MB", "fps", "rows/s", "points"].map(usual_direction),
            [Some(Better::Lower), Some(Better::Lower), Some(Better::Higher), Some(Better::Higher), None]
        );
    }

    #[test]
    fn damaged_units() {
        relaylab_damage::fuzz_text("a unit", "KiB/µs", |unit| {
            assert!(quantity(1.5, unit).starts_with('1'));
            convert(1.0, unit, "Mbps").is_some()
        });
    }

    #[test]
    fn quantities_are_short() {
        let shown = [(0.000_214_99, "ms"), (44930.0, "ns"), (0.0, "ms"), (41666.67, "kB/s"), (-0.5, "")]
            .map(|(value, unit)| quantity(value, unit));
        assert_eq!(shown, ["215 ns", "44.93 µs", "0 ms", "41667 kB/s", "-0.5"]);
    }
}
