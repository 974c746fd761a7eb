//! Weights of particles. Sums run in the particles' order, so that no schedule changes them.

use rand::RngExt;

use crate::stream::Generator;

/// The log of the sum of the exponentials; minus infinity for none.
pub fn log_sum_exp(logs: impl IntoIterator<Item = f64>) -> f64 {
    let (mut largest, mut sum) = (f64::NEG_INFINITY, 0.0);
    for log in logs.into_iter().filter(|&log| log != f64::NEG_INFINITY) {
        if largest == f64::NEG_INFINITY {
            (largest, sum) = (log, 1.0);
        } else if log > largest {
            (largest, sum) = (log, sum * libm::exp(largest - log) + 1.0);
        } else {
            sum += libm::exp(log - largest);
        }
    }
    if sum == 1.0 { largest } else { largest + libm::log(sum) }
}

/// Turns log weights into weights that sum to one, and returns the log of their former sum.
/// That is minus infinity, and the weights are zero, when no particle has weight.
pub fn normalise(log_weights: &mut [f64]) -> f64 {
    let largest = log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if largest == f64::NEG_INFINITY {
        log_weights.fill(0.0);
        return largest;
    }
    log_weights.iter_mut().for_each(|weight| *weight = libm::exp(*weight - largest));
    let total: f64 = log_weights.iter().sum();
    log_weights.iter_mut().for_each(|weight| *weight /= total);
    largest + libm::log(total)
}

/// Kish's effective size, for weights on any scale.
pub fn kish_size(weights: &[f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    if total > 0.0 { 1.0 / weights.iter().map(|w| (w / total).powi(2)).sum::<f64>() } else { 0.0 }
}

/// The ancestors of `count` equally weighted particles, in increasing order.
/// The weights are on any scale, and at least one is positive.
pub fn systematic_resample(weights: &[f64], count: usize, generator: &mut Generator) -> Vec<usize> {
    let spacing = weights.iter().sum::<f64>() / count as f64;
    let last = weights.iter().rposition(|&weight| weight > 0.0).unwrap_or(0);
    let offset: f64 = generator.random();
    // Each particle marks the slot after its last. Unlike a search, this has no branch to mispredict.
    let (mut ancestors, mut reached) = (vec![0; count + 1], 0.0);
    for (next, weight) in (1..=last).zip(weights) {
        reached += weight;
        let edge = reached / spacing - offset;
        let whole = edge as i64;
        ancestors[count.min((whole + i64::from((whole as f64) < edge)) as usize)] = next;
    }
    ancestors.truncate(count);
    let mut latest = 0;
    for ancestor in &mut ancestors {
        latest = latest.max(*ancestor);
        *ancestor = latest;
    }
    ancestors
}

/// The chosen rows of a table stored row after row.
pub fn gather(table: &[f64], width: usize, rows: &[usize]) -> Vec<f64> {
    let mut chosen = Vec::with_capacity(rows.len() * width);
    rows.iter().for_each(|&row| chosen.extend_from_slice(&table[row * width..][..width]));
    chosen
}

/// The mean, for weights on any scale. A value of no weight may be anything.
pub fn weighted_mean(values: impl IntoIterator<Item = f64>, weights: &[f64]) -> f64 {
    let weighted = values.into_iter().zip(weights).filter(|(_, weight)| **weight > 0.0);
    weighted.map(|(value, weight)| value * weight).sum::<f64>() / weights.iter().sum::<f64>()
}

/// The variance about the weighted mean, with no correction for the sample's size.
pub fn weighted_variance(values: impl Iterator<Item = f64> + Clone, weights: &[f64]) -> f64 {
    let mean = weighted_mean(values.clone(), weights);
    weighted_mean(values.map(|value| (value - mean).powi(2)), weights)
}

/// The weighted correlation of pairs; NaN when either side does not vary.
pub fn correlation<'a>(pairs: impl Iterator<Item = (&'a f64, &'a f64)>, weights: &[f64]) -> f64 {
    let mut weighted = pairs.zip(weights).filter(|(_, weight)| **weight > 0.0).peekable();
    // Sums about one of the pairs keep their digits, whatever the mean.
    let Some(&((x0, y0), _)) = weighted.peek() else { return f64::NAN };
    let mut sums = [0.0; 6];
    for ((x, y), weight) in weighted {
        let (x, y) = (x - x0, y - y0);
        let terms = [1.0, x, y, x * x, y * y, x * y];
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
    }
    let [_, x, y, xx, yy, xy] = sums.map(|sum| sum / sums[0]);
    (xy - x * y) / ((xx - x * x).sqrt() * (yy - y * y).sqrt())
}

/// Quantiles that place each value at the middle of its weight, so the i-th of M equal weights at
/// (i - 1/2) / M, and interpolate between them. NaN if no value has weight, or one that has is NaN.
pub fn weighted_quantiles(values: &[f64], weights: &[f64], probabilities: &[f64]) -> Vec<f64> {
    let pairs = values.iter().copied().zip(weights.iter().copied());
    let mut knots: Vec<(f64, f64)> = pairs.filter(|&(_, weight)| weight > 0.0).collect();
    if knots.is_empty() || knots.iter().any(|(value, _)| value.is_nan()) {
        return vec![f64::NAN; probabilities.len()];
    }
    knots.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut total = 0.0;
    for (_, place) in &mut knots {
        (*place, total) = (total + *place / 2.0, total + *place);
    }
    let quantile = |probability: &f64| {
        let place = probability * total;
        let above = knots.partition_point(|knot| knot.1 <= place);
        let (low, high) = (knots[above.saturating_sub(1)], knots[above.min(knots.len() - 1)]);
        if low.0 == high.0 || place == low.1 {
            return low.0;
        }
        let share = (place - low.1) / (high.1 - low.1);
        (1.0 - share) * low.0 + share * high.0
    };
    probabilities.iter().map(quantile).collect()
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::stream::Stream;

    #[test]
    fn weights_survive_logs_far_from_zero() {
        let mut weights = [-1000.0, f64::NEG_INFINITY, -1000.0 + 3f64.ln()];
        assert_relative_eq!(log_sum_exp(weights), -1000.0 + 4f64.ln());
        assert_relative_eq!(normalise(&mut weights), -1000.0 + 4f64.ln());
        assert_relative_eq!(weights[..], [0.25, 0.0, 0.75], epsilon = 1e-12);
        assert_relative_eq!(kish_size(&weights), 1.6, epsilon = 1e-12);
    }

    #[test]
    fn resampling_gives_each_particle_its_share_to_within_one() {
        let weights = [0.0, 3.3, 0.0, 0.2, 6.5, 0.0];
        for stream in Stream(1.0).slots(0, 0).take(100) {
            let ancestors = systematic_resample(&weights, 10, &mut stream.generator());
            for (index, weight) in weights.iter().enumerate() {
                let copies = ancestors.iter().filter(|&&ancestor| ancestor == index).count();
                assert!((copies as f64 - weight).abs() < 1.0);
            }
        }
    }

    #[test]
    fn quantiles_place_each_value_at_the_middle_of_its_weight() {
        let equal = weighted_quantiles(&[4.0, 1.0, 3.0, 2.0], &[1.0; 4], &[0.0, 0.375, 0.5, 1.0]);
        assert_eq!(equal, [1.0, 2.0, 2.5, 4.0]);
        let unequal = weighted_quantiles(&[0.0, f64::NAN, 8.0], &[3.0, 0.0, 1.0], &[0.5]);
        assert_eq!(unequal, [2.0]);
    }
}
