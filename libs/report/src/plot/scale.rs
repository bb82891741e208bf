//! Where a value lies on an axis, and which values the axis names.

/// Values further apart than this factor get a logarithmic axis.
const MOST_LINEAR_RATIO: f64 = 20.0;
/// A narrower axis would make noise look like change.
const LEAST_RELATIVE_SPAN: f64 = 0.1;
const MARGIN: f64 = 0.06;
const MOST_TICKS: usize = 5;

pub(super) struct Scale {
    low: f64,
    span: f64,
    pub is_logarithmic: bool,
}

impl Scale {
    pub fn holding(values: impl Iterator<Item = f64>) -> Self {
        let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        let (low, high) = values.map(|value| value.clamp(-1e300, 1e300)).fold((1e300, -1e300), widen);
        let is_logarithmic = low > 0.0 && high / low > MOST_LINEAR_RATIO;
        let least = if is_logarithmic { 0.0 } else { LEAST_RELATIVE_SPAN * low.abs().max(high.abs()) };
        let (low, high) = if is_logarithmic { (low.log10(), high.log10()) } else { (low, high) };
        let span = Some((high - low).max(least)).filter(|span| *span > 1e-300).unwrap_or(1.0) * (1.0 + 2.0 * MARGIN);
        Self { low: low.midpoint(high) - span / 2.0, span, is_logarithmic }
    }

    /// From 0 to 1, or outside of that for a value off the axis.
    pub fn place(&self, value: f64) -> f64 {
        let value = if self.is_logarithmic { value.max(0.0).log10() } else { value };
        ((value - self.low) / self.span).clamp(-0.01, 1.01)
    }

    /// Round values.
    pub fn ticks(&self) -> Vec<f64> {
        let high = self.low + self.span;
        let mut ticks: Vec<_> = if self.is_logarithmic {
            let multiples: &[f64] = if self.span < 2.5 { &[1.0, 3.0] } else { &[1.0] };
            let powers = (self.low.floor() as i32..=high as i32).step_by((self.span as usize).div_ceil(MOST_TICKS));
            powers.flat_map(|power| multiples.iter().map(move |multiple| multiple * 10f64.powi(power))).collect()
        } else {
            let least = self.span / MOST_TICKS as f64;
            let power = 10f64.powf(least.log10().floor());
            let step = power * [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= least).unwrap_or(10.0);
            (0..=MOST_TICKS).map(|index| ((self.low / step).ceil() + index as f64) * step).collect()
        };
        ticks.retain(|tick| (0.0..=1.0).contains(&self.place(*tick)));
        ticks
    }
}
