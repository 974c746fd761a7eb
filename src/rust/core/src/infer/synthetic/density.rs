//! The density of simulated summaries at the observed ones, by a local Gaussian fit.
//!
//! Runs are weighted by a Gaussian kernel that is one at the data. Where their density is Gaussian
//! within the kernel's reach, so is its product with the kernel, and the fit to the weighted runs
//! times their mean weight is that density (Loader 1996; Hjort and Jones 1996). So the kernel blurs
//! nothing, far modes drop out, and with no kernel this is Wood's estimate.

use std::f64::consts::TAU;

use libm::{exp, log, log1p};

use crate::infer::covariance::{Cloud, dot};
use crate::weights::kish_size;

/// The sd of the log weights that one narrowing of the kernel adds.
const NARROWING: f64 = 0.35;
const MOST_NARROWINGS: usize = 60;
/// A summary with less of its variance left, given the earlier ones, is a function of them.
const DETERMINED: f64 = 1e-12;

/// The effective number of runs that a local fit aims for, out of `count`.
pub fn neighbourhood(dimension: usize, count: usize) -> f64 {
    ((dimension + 1) * (dimension + 2)) as f64 + (count as f64).sqrt()
}

/// The log of the number of runs per unit volume at the origin. `gaps` holds each run's summaries
/// less the observed ones. A summary on a lattice is in units of its spacing.
pub fn log_intensity(gaps: &[f64], on_lattice: &[bool]) -> f64 {
    let dimension = on_lattice.len();
    let count = gaps.len() / dimension;
    if count <= dimension + 1 {
        return f64::NEG_INFINITY;
    }
    let Some(mut fit) = LocalFit::new(gaps, vec![0.0; count], on_lattice) else {
        return f64::NEG_INFINITY;
    };
    if fit.looks_gaussian() {
        return fit.log_intensity;
    }
    let (aim, least) = (neighbourhood(dimension, count), (3 * dimension + 5) as f64);
    for _ in 0..MOST_NARROWINGS {
        match LocalFit::new(gaps, fit.narrower_kernel(gaps), on_lattice) {
            Some(next) if next.size >= least && next.rank == fit.rank => fit = next,
            _ => break,
        }
        // A mode with few runs needs a kernel that holds fewer than the aim.
        if fit.size <= aim && fit.looks_gaussian() {
            break;
        }
    }
    fit.log_intensity
}

/// Takes the square root or log of a positive summary, if that lessens its skew. Each is scaled to
/// have a slope of one at the data, so the density there is unchanged.
pub fn unskew(gaps: &mut [f64], dimension: usize, column: usize, observed: f64) {
    let plain = || gaps.iter().skip(column).step_by(dimension);
    if observed <= 0.0 || plain().any(|&gap| gap <= -observed) {
        return;
    }
    let scales: [fn(f64) -> f64; 3] = [|x| x, |x| 2.0 * x / ((1.0 + x).sqrt() + 1.0), log1p];
    let scaled = scales.map(|scale| {
        let values: Vec<f64> = plain().map(|gap| observed * scale(gap / observed)).collect();
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let sum = |power| values.iter().map(|value| (value - mean).powi(power)).sum::<f64>();
        (sum(3).powi(2) / sum(2).powi(3) * values.len() as f64, values)
    });
    // A squared skewness has this mean in Gaussian runs, which are better left alone.
    let chance = 6.0 / scaled[0].1.len() as f64;
    let [plain, root, log] = scaled;
    let best = if log.0 < root.0 { log } else { root };
    if best.0 + 2.0 * chance < plain.0 {
        gaps.iter_mut().skip(column).step_by(dimension).zip(best.1).for_each(|(gap, to)| *gap = to);
    }
}

struct LocalFit {
    log_kernel: Vec<f64>,
    /// The kernel over its largest value, since far from the data it would underflow.
    weights: Vec<f64>,
    size: f64,
    /// The number of summaries that the others do not determine.
    rank: usize,
    /// In units in which the weighted runs have mean 0 and covariance 1.
    runs: Vec<f64>,
    variances: Vec<f64>,
    log_intensity: f64,
}

impl LocalFit {
    /// None if the runs lie in a plane that misses the data.
    fn new(gaps: &[f64], log_kernel: Vec<f64>, on_lattice: &[bool]) -> Option<Self> {
        let dimension = on_lattice.len();
        let top = log_kernel.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let weights: Vec<f64> = log_kernel.iter().map(|value| exp(value - top)).collect();
        let size = kish_size(&weights);
        let (mean, covariance) = Cloud::new(gaps, &weights).moments();
        let covariance = covariance * (size / (size - 1.0));

        // Cholesky's factor, one summary at a time. A library's cannot drop or widen a pivot.
        let mut factor = vec![0.0; dimension * dimension];
        let mut scales = vec![0.0; dimension];
        let mut data = vec![0.0; dimension];
        let mut log_intensity = top + log(weights.iter().sum());
        for j in 0..dimension {
            let (earlier, row) = factor.split_at_mut(j * dimension);
            for k in 0..j {
                let shared = dot(&row[..k], &earlier[k * dimension..]);
                row[k] = (covariance[(j, k)] - shared) * scales[k];
            }
            let variance = covariance[(j, j)] - dot(&row[..j], row);
            let residual = -mean[j] - dot(&row[..j], &data);
            let negligible = DETERMINED * covariance[(j, j)];
            if variance > negligible {
                // No point of a lattice has a probability above one.
                let variance = if on_lattice[j] { variance.max(1.0 / TAU) } else { variance };
                scales[j] = variance.sqrt().recip();
                data[j] = residual * scales[j];
                log_intensity -= (log(TAU * variance) + data[j] * data[j]) / 2.0;
            } else if residual * residual > 100.0 * negligible {
                return None;
            }
        }
        let mut runs = gaps.to_vec();
        for run in runs.chunks_exact_mut(dimension) {
            for j in 0..dimension {
                run[j] = (run[j] - mean[j] - dot(&run[..j], &factor[j * dimension..])) * scales[j];
            }
        }
        let rank = scales.iter().filter(|&&scale| scale > 0.0).count();
        let variances = covariance.diagonal().data.into();
        let fit = Self { log_kernel, weights, size, rank, runs, variances, log_intensity };
        log_intensity.is_finite().then_some(fit)
    }

    /// The kernel times another, in units of each summary's sd among the runs that it now holds.
    /// That cuts the long axes first. One that followed their correlations too would cut the thin
    /// axes as hard, and so favour a tight mode far from the data, as of outbreaks that died out.
    fn narrower_kernel(&self, gaps: &[f64]) -> Vec<f64> {
        let distance = |run: &[f64]| -> f64 {
            let terms = run.iter().zip(&self.variances).filter(|term| *term.1 > 0.0);
            terms.map(|(gap, variance)| gap * gap / variance).sum()
        };
        let distances: Vec<f64> = gaps.chunks_exact(self.variances.len()).map(distance).collect();
        let (_, variance) = Cloud::new(&distances, &self.weights).moments();
        let precision = NARROWING / variance[(0, 0)].sqrt();
        self.log_kernel.iter().zip(distances).map(|(old, far)| old - precision * far).collect()
    }

    /// Jarque and Bera's test of skewness and kurtosis, summed over the summaries. Its level is
    /// lax, since a needless local fit costs only a little noise.
    fn looks_gaussian(&self) -> bool {
        let (dimension, total) = (self.variances.len(), self.weights.iter().sum::<f64>());
        let departure = |j: usize| {
            let column = self.runs[j..].iter().step_by(dimension).zip(&self.weights);
            let moment =
                |power| column.clone().map(|(z, w)| w * z.powi(power)).sum::<f64>() / total;
            let variance = moment(2);
            if variance == 0.0 {
                return 0.0;
            }
            let excess = moment(4) / variance.powi(2) - 3.0;
            moment(3).powi(2) / variance.powi(3) / 6.0 + excess * excess / 24.0
        };
        let freedom = 2.0 * self.rank as f64;
        self.size * (0..dimension).map(departure).sum::<f64>() <= freedom + (2.0 * freedom).sqrt()
    }
}
