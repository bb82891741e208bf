//! Text from tests, made safe to show.

use std::borrow::Cow;

/// Drops colour codes and replaces other control characters, which could rewrite a terminal or break XML.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let plain = anstream::adapter::strip_str(text).to_string();
    plain.replace("\r\n", "\n").replace('\r', "\n").replace(is_unsafe, "\u{fffd}").into()
}

/// A duration with as many digits as a person wants.
pub fn duration(ms: f64) -> String {
    match ms {
        ..10.0 => format!("{ms:.1} ms"),
        ..1000.0 => format!("{ms:.0} ms"),
        ..60_000.0 => format!("{:.1} s", ms / 1000.0),
        _ => format!("{:#}", jiff::SignedDuration::from_secs((ms / 1000.0).round() as i64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(printable("\x1b[31mred\x1b[0m\r\n\x1b]0;title\x07ok\tü"), "red\nok\tü");
    }

    #[test]
    fn durations_keep_few_digits() {
        assert_eq!([0.24, 412.4, 3140.0, 125_000.0].map(duration), ["0.2 ms", "412 ms", "3.1 s", "2m 5s"]);
    }
}
