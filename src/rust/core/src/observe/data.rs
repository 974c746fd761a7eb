//! Observed values, and their log densities at a row of arguments.

use std::cell::Cell;

use fearless_simd::{Level, prelude::*};

use super::Observer;
use crate::family::{Family, Rising, negative_binomial_kernel, poisson_kernel};
use crate::lanes::math::{ln, ln1p, splat};
use crate::lanes::{CHUNK, Floats, dispatch};

/// Observed values, with the parts of their log densities that no parameter changes.
pub struct Data {
    pub values: Vec<f64>,
    constants: Vec<f64>,
}

impl Data {
    pub fn new(values: Vec<f64>, observer: &Observer) -> Self {
        let constants = observer.families().zip(&values).map(|(family, &y)| family.log_constant(y));
        Self { constants: constants.collect(), values }
    }

    /// Gives `take` each lane's log density, or `None` if its arguments are out of range. The
    /// lane's observation is at `place_of(lane)`.
    #[inline]
    pub(crate) fn log_densities(
        &self,
        (family, level): (Family, Level),
        [a, b, c]: [&[Cell<f64>]; 3],
        place_of: impl Fn(usize) -> usize,
        mut take: impl FnMut(usize, Option<f64>),
    ) {
        let mut rising = Rising::new(f64::INFINITY);
        for first in (0..a.len()).step_by(CHUNK) {
            let [log_means, log_excesses] = count_logs((family, level), &a[first..], &b[first..]);
            for (at, lane) in (first..a.len().min(first + CHUNK)).enumerate() {
                let (place, mean) = (place_of(lane), a[lane].get());
                let y = self.values[place];
                let kernel = if log_means[at].is_nan() {
                    family.log_kernel(y, [mean, b[lane].get(), c[lane].get()])
                } else if family == Family::Poisson {
                    Some(poisson_kernel(y, mean, log_means[at]))
                } else {
                    rising.move_to(b[lane].get());
                    Some(negative_binomial_kernel(y, &mut rising, log_means[at], log_excesses[at]))
                };
                take(lane, kernel.map(|kernel| kernel + self.constants[place]));
            }
        }
    }
}

/// For a chunk of Poissons or negative binomials: ln(mean) and ln(1 + mean / size). The first is
/// NaN for other families, and for arguments that are not ordinary.
fn count_logs(
    (family, level): (Family, Level),
    means: &[Cell<f64>],
    sizes: &[Cell<f64>],
) -> [[f64; CHUNK]; 2] {
    if !matches!(family, Family::Poisson | Family::NegBinomial) {
        return [[f64::NAN; CHUNK]; 2];
    }
    let chunk_of = |cells: &[Cell<f64>]| -> [f64; CHUNK] {
        match cells.first_chunk::<CHUNK>() {
            Some(whole) => whole.each_ref().map(Cell::get),
            None => std::array::from_fn(|at| cells.get(at).map_or(1.0, Cell::get)),
        }
    };
    dispatch!(level, simd => {
        let (mean, one): (Floats<_>, _) = (chunk_of(means).simd_into(simd), splat(simd, 1.0));
        let is_zero = mean.simd_eq(0.0);
        let mut is_ordinary = mean.simd_gt(1e-300) & mean.simd_lt(1e15);
        let mut excess = one;
        let log_mean = ln(is_ordinary.select(mean, one));
        let log_mean = is_zero.select(splat(simd, f64::NEG_INFINITY), log_mean);
        is_ordinary |= is_zero;
        if family == Family::NegBinomial {
            let size: Floats<_> = chunk_of(sizes).simd_into(simd);
            is_ordinary &= size.simd_gt(1e-100) & size.simd_lt(f64::INFINITY);
            excess = ln1p(is_ordinary.select(mean / size, one));
        }
        [is_ordinary.select(log_mean, splat(simd, f64::NAN)).into(), excess.into()]
    })
}
