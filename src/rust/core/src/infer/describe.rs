//! The statistics that tables and bands report for weighted runs.

use crate::Result;
use crate::weights::{kish_size, weighted_mean, weighted_quantiles, weighted_variance};
use crate::workers::Workers;

/// About this many values make a task worth handing to a thread.
const VALUES_PER_TASK: usize = 20_000;

/// The mean, sd and quantiles of each variable in turn. `values` holds the variables run after run,
/// and there is a weight for each run.
pub fn describe_variables(
    values: &[f64],
    weights: &[f64],
    probabilities: &[f64],
    workers: &Workers,
) -> Result<Vec<f64>> {
    let variables = values.len() / weights.len();
    let rows = workers.map(variables, VALUES_PER_TASK.div_ceil(weights.len()), |variable| {
        describe(values[variable..].iter().step_by(variables), weights, probabilities)
    })?;
    Ok(rows.concat())
}

/// Runs without a value are left out. Equal weights give the usual sd, with divisor n - 1.
fn describe<'a>(
    values: impl Iterator<Item = &'a f64>,
    weights: &[f64],
    probabilities: &[f64],
) -> Vec<f64> {
    let (values, mut weights): (Vec<f64>, Vec<f64>) =
        values.zip(weights).filter(|(value, weight)| !value.is_nan() && **weight > 0.0).unzip();
    if values.is_empty() {
        return vec![f64::NAN; 2 + probabilities.len()];
    }
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    let size = kish_size(&weights);
    let variance = weighted_variance(values.iter().copied(), &weights) * size / (size - 1.0);
    let mut row = vec![weighted_mean(values.iter().copied(), &weights), variance.sqrt()];
    row.extend(weighted_quantiles(&values, &weights, probabilities));
    row
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn each_variable_leaves_out_only_its_own_missing_runs() {
        let values = [1.0, 10.0, 2.0, f64::NAN, 6.0, 30.0];
        let rows = describe_variables(&values, &[1.0; 3], &[0.5], &Workers::new(2)).unwrap();
        let expected = [3.0, 7f64.sqrt(), 2.0, 20.0, 200f64.sqrt(), 20.0];
        assert_relative_eq!(rows[..], expected[..], epsilon = 1e-12);
    }
}
