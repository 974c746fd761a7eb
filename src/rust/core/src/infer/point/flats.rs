//! The loss along each parameter's axis through the fit, and whether it is flat there.

use serde::{Deserialize, Serialize};

use super::{PointFit, PointSearch};
use crate::Result;
use crate::infer::Context;

/// The relative error that rounding leaves in a loss.
const ROUNDING: f64 = 1e-11;
/// Distances double from rung to rung, and this rung is at the parameter's reach.
const REACH_RUNG: usize = 7;
const MOST_RUNGS: usize = 50;
/// Over two rungs a parabola rises 16 times, and a quartic 256. More shows the end of a stretch.
const EDGE: f64 = 1e4;
/// The relative rise in the loss that is large enough to try to undo with the other parameters.
const CLEAR_RISE: f64 = 1e-4;

/// What makes a loss vary where the model's exact loss would not.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Noise {
    /// The relative error of a solver.
    pub solver: f64,
    /// Whether the loss is of random runs, and so has steps and spikes.
    pub random: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Axis {
    pub is_flat: bool,
    /// A change in the parameter that matters.
    pub reach: f64,
    /// At most one to each side.
    pub shifts: Vec<Shift>,
}

/// A value at which the loss is clearly higher, and how near the least it must return on a ridge.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Shift {
    pub value: f64,
    pub tolerance: f64,
}

/// Points ever further to one side of the fit, up to the first that fails.
struct Ladder(Vec<Rung>);

#[derive(Clone, Copy)]
struct Rung {
    value: f64,
    distance: f64,
    /// The largest change in the loss up to here.
    rise: f64,
    /// The largest fall from an earlier rung, up to here.
    fall: f64,
}

impl PointSearch {
    pub(super) fn scan_axes(&self, fit: &PointFit, context: &mut Context<'_>) -> Result<Vec<Axis>> {
        let mut scans = Vec::new();
        for index in 0..self.space.dimension() {
            let range = self.space.extent(index).quartile_range();
            let reach = self.noise.reach(fit.parameters[index], range);
            let mut side = |step| self.climb(fit, index, step, context);
            scans.push((reach, range, [side(-reach)?, side(reach)?]));
        }
        // A perfect fit has no loss to be relative to, and its errors enter squared.
        let ladders = scans.iter().flat_map(|scan| &scan.2);
        let highest = |rung| ladders.clone().map(|ladder| ladder.rise(rung)).fold(0.0, f64::max);
        let typical = highest(REACH_RUNG);
        let error = |share: f64| share * (fit.loss.abs() + share * typical);
        let (exact, solved) = (error(ROUNDING), error(ROUNDING + self.noise.solver));

        let judge = |(reach, range, sides): &(f64, f64, [Ladder; 2])| {
            let random = self.noise.random;
            let near = |rung| sides[0].rise(rung).max(sides[1].rise(rung));
            let roughness = |rung| if random { near(rung) } else { 0.0 };
            let is_flat = |side: &Ladder| {
                if random {
                    // A parameter that only shuffles the random numbers gives falls as large as its
                    // rises. So does a second minimum, but on a larger scale than any roughness.
                    let fall = side.0.last().map_or(0.0, |end| end.fall).min(2.0 * highest(2));
                    side.stays_level(exact + 3.0 * roughness(2).max(fall), range / 4.0)
                        || side.level_distance(exact) >= range / 2.0
                } else {
                    side.stays_level(solved, range / 10.0) || side.has_edge(exact, solved)
                }
            };
            let shift = |side: &Ladder| side.shift(fit.loss.abs(), solved, roughness(1));
            let shifts = sides.iter().filter_map(shift).collect();
            Axis { is_flat: sides.iter().any(is_flat), reach: *reach, shifts }
        };
        Ok(scans.iter().map(judge).collect())
    }

    /// `step` is the parameter's reach, with the sign of the side.
    fn climb(
        &self,
        fit: &PointFit,
        index: usize,
        step: f64,
        context: &mut Context<'_>,
    ) -> Result<Ladder> {
        let (from, extent) = (fit.parameters[index], self.space.extent(index));
        let bound = if step < 0.0 { extent.bounds.0 } else { extent.bounds.1 };
        // The model may fail at the bound itself.
        let far = (4.0 * extent.quartile_range()).max(from.abs()).min(0.99 * (bound - from).abs());
        let first = step.abs() / f64::from(1 << REACH_RUNG);
        let doubling = std::iter::successors(Some(first), |distance| Some(2.0 * distance));
        let distances = doubling.take(MOST_RUNGS).take_while(|&it| it < far).chain([far]);
        let values: Vec<f64> = distances.map(|distance| from + distance.copysign(step)).collect();
        let mut points = fit.parameters.repeat(values.len());
        for (point, &value) in points.chunks_exact_mut(self.space.dimension()).zip(&values) {
            point[index] = value;
        }
        let losses = self.losses(&points, context)?.into_iter().take_while(|it| it.is_finite());
        let (mut rise, mut fall) = (0.0, 0.0);
        let rungs = values.into_iter().zip(losses).map(|(value, loss)| {
            let change = (loss - fit.loss).abs();
            (rise, fall) = (change.max(rise), (rise - change).max(fall));
            Rung { value, distance: (value - from).abs(), rise, fall }
        });
        Ok(Ladder(rungs.collect()))
    }
}

impl Noise {
    /// A share of the value, or of the prior's range if that is less or the value is all but zero.
    /// A random loss needs a longer one, to rise clear of its roughness.
    fn reach(self, value: f64, range: f64) -> f64 {
        let size = if value.abs() > 1e-6 * range { value.abs().min(range) } else { range / 10.0 };
        size * if self.random { 0.5 } else { 0.2 }
    }
}

impl Ladder {
    fn rise(&self, rung: usize) -> f64 {
        self.0.get(rung).or(self.0.last()).map_or(0.0, |rung| rung.rise)
    }

    fn level_distance(&self, tolerance: f64) -> f64 {
        self.0.iter().rfind(|rung| rung.rise <= tolerance).map_or(0.0, |rung| rung.distance)
    }

    fn stays_level(&self, tolerance: f64, distance: f64) -> bool {
        self.0.last().is_some_and(|end| end.rise <= tolerance && end.distance >= distance)
    }

    /// Whether a level stretch ends more abruptly than any smooth minimum would, however shallow.
    fn has_edge(&self, exact: f64, solved: f64) -> bool {
        (1..self.0.len()).any(|rung| {
            let (rise, beyond) = (self.rise(rung), self.rise(rung + 2));
            rise <= solved && beyond > solved.max(EDGE * rise.max(exact))
        })
    }

    fn shift(&self, loss: f64, solved: f64, roughness: f64) -> Option<Shift> {
        let rungs = self.0.get(REACH_RUNG..)?;
        let clear = (CLEAR_RISE * loss).max(20.0 * roughness);
        let Rung { value, rise, .. } = *rungs.iter().find(|it| it.rise > clear).or(rungs.last())?;
        // Parameters that are merely correlated, even at 0.999999, undo less of the rise than this.
        let left = (1e-7 * rise).min(1e-5 * loss) + 1e-10 * rise;
        let tolerance = left + ROUNDING * loss + solved.min(1e-4 * rise) + roughness;
        (rise > 20.0 * tolerance).then_some(Shift { value, tolerance })
    }
}
