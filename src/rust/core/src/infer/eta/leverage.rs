//! How much of the noise a fit absorbs, read from a posterior sample so that it serves any loss.

use nalgebra::{DMatrix, DVector};

use crate::infer::Sample;
use crate::infer::covariance::Cloud;

/// With more parameters a quadratic has too many terms, and blocks are taken to weigh alike.
const MOST_PARAMETERS: usize = 20;

/// The share of the scores' variance that fitting removes: sum(tr(H_b^2)) / sum(tr(H_b)), with
/// H_b the curvature of block b over the posterior's. `block_losses` has a row for each point of
/// `sample`, and is on the scale of its log density. Blocks that weigh alike give the least.
pub fn absorbed_share(sample: &Sample, block_losses: &DMatrix<f64>) -> f64 {
    let least = (block_losses.ncols() as f64).recip();
    let share = curvatures(sample, block_losses).map(|(squares, trace)| squares / trace);
    share.filter(|share| share.is_finite()).unwrap_or(least).min(0.5).max(least)
}

/// Fits a quadratic to each block's loss, on the scale where the sample's covariance is 1.
fn curvatures(sample: &Sample, block_losses: &DMatrix<f64>) -> Option<(f64, f64)> {
    let cloud = Cloud::new(&sample.parameters, &sample.weights);
    let dimension = Some(cloud.dimension()).filter(|&dimension| dimension <= MOST_PARAMETERS)?;
    let (mean, covariance) = cloud.moments();
    let (mean, factor) = (DVector::from_vec(mean), covariance.cholesky()?.unpack());
    let pairs: Vec<_> = (0..dimension).flat_map(|i| (0..=i).map(move |j| (i, j))).collect();
    let mut rows = Vec::new();
    for (point, _) in cloud.iter() {
        let z = factor.solve_lower_triangular(&(DVector::from_column_slice(point) - &mean))?;
        rows.extend(pairs.iter().map(|&(i, j)| z[i] * z[j] * if i == j { 0.5 } else { 1.0 }));
        rows.extend(z.iter().chain(&[1.0]));
    }
    let terms = pairs.len() + dimension + 1;
    let design = DMatrix::from_vec(terms, rows.len() / terms, rows);
    let fitted = (&design * design.transpose()).cholesky()?.solve(&(&design * block_losses));
    let (mut squares, mut trace) = (0.0, 0.0);
    for (&(i, j), entries) in pairs.iter().zip(fitted.row_iter()) {
        squares += entries.norm_squared() * if i == j { 1.0 } else { 2.0 };
        trace += if i == j { entries.sum() } else { 0.0 };
    }
    Some((squares, trace))
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::stream::Stream;

    #[test]
    fn a_regression_absorbs_its_squared_hat_values() {
        // A line through x = -2, ..., 2 has hat values 1/5 + x^2/10, whose squares sum to 0.94.
        const POINTS: usize = 20_000;
        let normals = Stream(1.0).generator().sample_iter::<f64, _>(StandardNormal);
        let scales = [5f64.sqrt(), 10f64.sqrt()].into_iter().cycle();
        let parameters: Vec<f64> =
            normals.zip(scales).map(|(z, by)| z / by).take(2 * POINTS).collect();
        let losses = DMatrix::from_fn(POINTS, 5, |point, block| {
            let residual = [1.0, -1.0, 0.0, -1.0, 1.0][block];
            let line = parameters[2 * point] + parameters[2 * point + 1] * (block as f64 - 2.0);
            0.5 * (residual - line).powi(2)
        });
        let weights = vec![1.0 / POINTS as f64; POINTS];
        let sample = Sample { parameters, weights, ..Sample::default() };
        assert_relative_eq!(absorbed_share(&sample, &losses), 0.94 / 2.0, max_relative = 0.03);
    }
}
