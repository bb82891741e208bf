//! Durations: whole milliseconds on the wire, `30s` or `1h 30m` for people.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A duration in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Millis(pub u64);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a duration between 1ms and a year; write it with a unit, as in 500ms, 30s, 5m or 2h")]
pub struct ParseDurationError(String);

impl Millis {
    const LONGEST: Self = Self::seconds(366 * 24 * 3600);

    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds * 1000)
    }

    /// Clamped, so that adding it to a clock reading cannot overflow whatever a client sent.
    pub fn as_i64(self) -> i64 {
        self.min(Self::LONGEST).0 as i64
    }

    pub fn as_duration(self) -> Duration {
        Duration::from_millis(self.min(Self::LONGEST).0)
    }
}

impl FromStr for Millis {
    type Err = ParseDurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let days_are_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
        let duration = text.trim().parse::<jiff::Span>().and_then(|span| span.to_duration(days_are_24_hours));
        duration
            .ok()
            .and_then(|duration| u64::try_from(duration.as_millis()).ok())
            .map(Self)
            .filter(|millis| (Self(1)..=Self::LONGEST).contains(millis))
            .ok_or_else(|| ParseDurationError(text.into()))
    }
}

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", jiff::SignedDuration::from_millis(self.as_i64()))
    }
}

#[cfg(test)]
mod tests {
    use super::Millis;

    #[test]
    fn durations_are_read_as_people_write_them() {
        for (text, millis) in [("30s", 30_000), ("1.5 s", 1500), ("1h 30m", 5_400_000), ("2 days", 172_800_000)] {
            assert_eq!(text.parse::<Millis>().unwrap(), Millis(millis), "{text}");
        }
        for text in ["30", "", "-5s", "0s", "3 months", "900 days"] {
            assert!(text.parse::<Millis>().is_err(), "{text}");
        }
        assert_eq!(Millis(90_500).to_string(), "1m 30s 500ms");
    }
}
