//! Summary statistics of a data set.

use serde::Deserialize;

use super::distance::sum_terms;

/// One number from the `length` observations that begin at `start`.
#[derive(Debug, Clone, Deserialize)]
pub struct Summary {
    pub start: usize,
    pub length: usize,
    pub statistic: Statistic,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    Total,
    PeakSize,
    /// The first time of the largest value.
    PeakTime {
        times: Vec<f64>,
    },
    /// The last time with a positive value, or the first time if there is none.
    LastDay {
        times: Vec<f64>,
    },
    /// The least-squares slope of log(1 + value) on time. Negative values count as zero.
    GrowthRate {
        times: Vec<f64>,
    },
    Linear {
        intercept: f64,
        coefficients: Vec<f64>,
    },
}

impl Summary {
    /// NaN if any value that it reads is.
    pub fn of(&self, data: &[f64]) -> f64 {
        let values = &data[self.start..][..self.length];
        let total = sum_terms([values], |[value]| value);
        let peak =
            || (1..values.len()).fold(0, |at, i| if values[i] > values[at] { i } else { at });
        match &self.statistic {
            _ if total.is_nan() => f64::NAN,
            Statistic::Total => total,
            Statistic::PeakSize => values[peak()],
            Statistic::PeakTime { times } => times[peak()],
            Statistic::LastDay { times } => {
                times[values.iter().rposition(|&value| value > 0.0).unwrap_or(0)]
            }
            Statistic::GrowthRate { times } => {
                let centre = times.iter().sum::<f64>() / times.len() as f64;
                let rise = |[time, value]: [f64; 2]| (time - centre) * libm::log1p(value.max(0.0));
                sum_terms([times, values], rise) / sum_terms([times], |[t]| (t - centre).powi(2))
            }
            Statistic::Linear { intercept, coefficients } => {
                intercept + sum_terms([values, coefficients], |[value, slope]| value * slope)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn a_summary_reads_only_its_own_series() {
        let data = [99.0, 0.0, 7.0, 7.0, 1.0, 0.0, f64::NAN];
        let times = vec![10.0, 20.0, 30.0, 40.0, 50.0];
        let of = |statistic| Summary { start: 1, length: 5, statistic }.of(&data);
        assert_eq!(of(Statistic::Total), 15.0);
        assert_eq!(of(Statistic::PeakSize), 7.0);
        assert_eq!(of(Statistic::PeakTime { times: times.clone() }), 20.0);
        assert_eq!(of(Statistic::LastDay { times: times.clone() }), 40.0);
        assert_eq!(of(Statistic::Linear { intercept: 1.0, coefficients: times }), 391.0);
        assert!(Summary { start: 1, length: 6, statistic: Statistic::PeakSize }.of(&data).is_nan());
    }

    #[test]
    fn the_growth_rate_of_an_exponential_is_its_rate() {
        let times = vec![0.0, 1.0, 4.0, 5.0];
        let data: Vec<f64> = times.iter().map(|time: &f64| (0.3 * time).exp_m1()).collect();
        let summary = Summary { start: 0, length: 4, statistic: Statistic::GrowthRate { times } };
        assert_relative_eq!(summary.of(&data), 0.3, epsilon = 1e-12);
    }
}
