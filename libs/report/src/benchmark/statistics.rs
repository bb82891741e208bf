//! The median and its uncertainty. Neither assumes a distribution, and a few outliers move neither.

/// `sorted` must not be empty.
pub(super) fn median(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

pub(super) fn sorted(samples: &[f64]) -> Vec<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// The narrowest pair of samples, symmetric in rank, that holds the true median with at least 95% probability.
/// The number of samples below that median is binomial, like heads among tosses of a coin.
pub(super) fn interval(sorted: &[f64]) -> Option<[f64; 2]> {
    let count = sorted.len() as f64;
    // In logarithms, as 2 to the power of -count is soon too small for a float.
    let (mut log_probability, mut tail) = (-count * std::f64::consts::LN_2, 0.0);
    let is_outside = |below: &usize| {
        tail += log_probability.exp();
        log_probability += ((count - *below as f64) / (*below as f64 + 1.0)).ln();
        tail <= 0.025
    };
    let outside = (0..sorted.len()).take_while(is_outside).last()?;
    Some([sorted[outside], sorted[sorted.len() - 1 - outside]])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ranks are those of the published tables for the sign test.
    #[test]
    fn intervals_have_the_tabulated_ranks() {
        let ranks = |count: u32| interval(&(1..=count).map(f64::from).collect::<Vec<_>>());
        let expected = [None, Some([1.0, 6.0]), Some([2.0, 9.0]), Some([8.0, 18.0]), Some([40.0, 61.0])];
        assert_eq!([5, 6, 10, 25, 100].map(ranks), expected);
        assert_eq!(ranks(10_000), Some([4902.0, 5099.0]));
    }

    #[test]
    fn an_outlier_does_not_move_the_median() {
        assert_eq!(median(&sorted(&[2.0, 1000.0, 1.0, 3.0])), 2.5);
    }
}
