//! Distances between a simulated and the observed data set.

use serde::Deserialize;

use super::Pace;
use super::loss::Loss;
use super::summary::Summary;

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Distance {
    L1,
    L2,
    /// The sum of the absolute gaps, each times its weight.
    Weighted {
        weights: Vec<f64>,
    },
    /// The median absolute gap.
    Median,
    Loss(Loss),
    /// The largest, over the series, of the typical gap divided by the series' scale.
    Series {
        norm: Norm,
        lengths: Vec<usize>,
        scales: Vec<f64>,
    },
    /// The norm of the gaps between the summaries and their `targets`, each divided by its scale.
    Summaries {
        norm: Norm,
        summaries: Vec<Summary>,
        targets: Vec<f64>,
        scales: Vec<f64>,
    },
    /// Another distance, made infinite for a run that falls behind.
    #[serde(skip)]
    Paced(Box<Distance>, Pace),
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Norm {
    L1,
    L2,
}

impl Norm {
    fn term(self, gap: f64) -> f64 {
        match self {
            Self::L1 => gap.abs(),
            Self::L2 => gap * gap,
        }
    }

    fn finish(self, sum: f64) -> f64 {
        match self {
            Self::L1 => sum,
            Self::L2 => sum.sqrt(),
        }
    }

    fn sum(self, simulated: &[f64], observed: &[f64]) -> f64 {
        match self {
            Self::L1 => sum_terms([simulated, observed], |[s, o]| (s - o).abs()),
            Self::L2 => sum_terms([simulated, observed], |[s, o]| (s - o) * (s - o)),
        }
    }
}

impl Distance {
    /// NaN if any simulated value is.
    pub fn between(&self, simulated: &[f64], observed: &[f64]) -> f64 {
        match self {
            Self::L1 => Norm::L1.sum(simulated, observed),
            Self::L2 => Norm::L2.sum(simulated, observed).sqrt(),
            Self::Weighted { weights } => {
                sum_terms([simulated, observed, weights], |[s, o, w]| w * (s - o).abs())
            }
            Self::Median => median_gap(simulated, observed),
            Self::Loss(loss) => loss.total(simulated, observed),
            Self::Series { norm, lengths, scales } => {
                let mut start = 0;
                let each = lengths.iter().zip(scales).map(|(&length, scale)| {
                    let rows = start..start + length;
                    start = rows.end;
                    let sum = norm.sum(&simulated[rows.clone()], &observed[rows]);
                    norm.finish(sum / length as f64) / scale
                });
                each.fold(0.0, |most, next| if next > most || next.is_nan() { next } else { most })
            }
            Self::Summaries { norm, summaries, targets, scales } => {
                let gaps =
                    summaries.iter().zip(targets).map(|(s, target)| s.of(simulated) - target);
                norm.finish(gaps.zip(scales).map(|(gap, scale)| norm.term(gap / scale)).sum())
            }
            Self::Paced(distance, pace) => pace.judge(distance, simulated, observed),
        }
    }

    /// A bound on the distance from below, which is quick to find for a run that is under way.
    pub fn at_least(&self, seen: &[f64], observed: &[f64]) -> f64 {
        match self {
            Self::Paced(distance, pace) => pace.judge_latest(distance, seen, observed),
            _ => self.between(seen, observed),
        }
    }

    /// Whether putting the observed value in place of a simulated one can never raise the distance.
    /// If so, the part of a run seen so far bounds the whole, and a hopeless run can stop.
    pub fn only_grows(&self) -> bool {
        !matches!(self, Self::Summaries { .. })
    }
}

/// Adds up a term for each row of the columns. Four partial sums let the compiler use vector
/// instructions, in an order that is the same for all of them.
pub(super) fn sum_terms<const N: usize>(
    columns: [&[f64]; N],
    term: impl Fn([f64; N]) -> f64,
) -> f64 {
    let rows = columns[0].len();
    let split = columns.map(|column| column[..rows].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for block in 0..rows / 4 {
        for (offset, sum) in sums.iter_mut().enumerate() {
            *sum += term(std::array::from_fn(|column| split[column].0[block][offset]));
        }
    }
    for (offset, sum) in sums.iter_mut().enumerate().take(rows % 4) {
        *sum += term(std::array::from_fn(|column| split[column].1[offset]));
    }
    (sums[0] + sums[2]) + (sums[1] + sums[3])
}

fn median_gap(simulated: &[f64], observed: &[f64]) -> f64 {
    let mut gaps: Vec<f64> = simulated.iter().zip(observed).map(|(s, o)| (s - o).abs()).collect();
    if gaps.is_empty() || gaps.iter().any(|gap| gap.is_nan()) {
        return f64::NAN;
    }
    median(&mut gaps)
}

/// Of at least one number.
pub(super) fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    let (below, &mut middle, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    let next_below = below.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if count % 2 == 1 { middle } else { next_below.midpoint(middle) }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::evaluate::loss::LossKind;

    const OBSERVED: [f64; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    // The gaps are 3, 0, 4, 1, 2 and 7.
    const SIMULATED: [f64; 6] = [4.0, 2.0, -1.0, 5.0, 3.0, 13.0];

    fn cases() -> Vec<(Distance, f64)> {
        let weights = vec![1.0, 9.0, 0.5, 0.0, 2.0, 1.0];
        let series = |norm| Distance::Series { norm, lengths: vec![3, 3], scales: vec![1.0, 2.0] };
        vec![
            (Distance::L1, 17.0),
            (Distance::L2, 79f64.sqrt()),
            (Distance::Weighted { weights: weights.clone() }, 16.0),
            (Distance::Median, 2.5),
            (Distance::Loss(Loss { kind: LossKind::Sse, weights }), 74.0),
            (series(Norm::L1), 7.0 / 3.0),
            (series(Norm::L2), (25.0f64 / 3.0).sqrt()),
        ]
    }

    #[test]
    fn distances_match_their_definitions() {
        for (distance, expected) in cases() {
            assert_relative_eq!(distance.between(&SIMULATED, &OBSERVED), expected);
        }
        assert_eq!(Distance::Median.between(&SIMULATED[..5], &OBSERVED[..5]), 2.0);
    }

    #[test]
    fn the_part_of_a_run_seen_so_far_bounds_its_distance() {
        for (distance, _) in cases() {
            assert!(distance.only_grows());
            let bounds = (0..=6).map(|seen| {
                distance.between(&[&SIMULATED[..seen], &OBSERVED[seen..]].concat(), &OBSERVED)
            });
            assert!(bounds.is_sorted());
        }
    }

    #[test]
    fn a_value_that_is_not_a_number_spoils_the_distance() {
        for (distance, _) in cases() {
            for row in [0, 5] {
                let mut simulated = SIMULATED;
                simulated[row] = f64::NAN;
                assert!(distance.between(&simulated, &OBSERVED).is_nan(), "{distance:?}");
            }
        }
    }
}
