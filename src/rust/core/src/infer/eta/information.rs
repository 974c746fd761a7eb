//! Information matching: the eta at which the posterior is, on average, as wide as the sandwich.
//!
//! With s_b and J_b the score and Gauss-Newton curvature of block b, J the sum of the J_b, and p
//! parameters, eta = (p - L) / tr(J^-1 sum s_b s_b'), where L = sum tr((J^-1 J_b)^2) is the part of
//! the scores' variance that fitting has absorbed. No change of units alters it.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::block_count;
use super::fisher::{quadrature, smooth_log_density};
use crate::evaluate::Batch;
use crate::family::Family;
use crate::infer::{Context, Sampler, Step};
use crate::prior::{Extent, Space};
use crate::stream::Stream;
use crate::{Error, Result};

const RELATIVE_STEP: f64 = 1e-4;
/// The least eigenvalue of a curvature with unit diagonal that is more than numerical error.
const SINGULAR: f64 = 1e-10;

#[derive(Debug, Clone, Deserialize)]
pub struct Information {
    pub space: Space,
    pub seed: Stream,
    pub fit: Vec<f64>,
    pub observed: Vec<f64>,
    pub weights: Vec<f64>,
    pub blocks: Vec<usize>,
    /// Each observation's model when the loss is the likelihood; none for a sum of squares.
    pub families: Vec<Family>,
    #[serde(skip)]
    matching: Option<Matching>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Matching {
    pub eta: f64,
    pub sandwich_sds: Vec<f64>,
}

/// What the model gives on each side of the fit along one parameter, and how far apart they are.
struct Difference<'a> {
    sides: [&'a [f64]; 2],
    width: f64,
}

#[derive(Clone)]
struct Block {
    score: DVector<f64>,
    curvature: DMatrix<f64>,
}

impl Sampler for Information {
    type State = Option<Matching>;
    type Found = Matching;

    fn state(&mut self) -> &mut Self::State {
        &mut self.matching
    }

    fn found(&self) -> Option<Matching> {
        self.matching.clone()
    }

    fn step(&mut self, context: &mut Context<'_>) -> Result<Step> {
        self.matching = Some(self.run(context)?);
        Ok(Step::last())
    }
}

impl Information {
    /// `context` evaluates means for a sum of squares, and arguments for a likelihood.
    fn run(&self, context: &mut Context<'_>) -> Result<Matching> {
        let dimension = self.fit.len();
        let mut points = self.fit.repeat(1 + 2 * dimension);
        for j in 0..dimension {
            let extent = self.space.extent(j);
            let ((lower, upper), step) = (extent.bounds, difference_step(extent, self.fit[j]));
            points[(2 * j + 1) * dimension + j] = (self.fit[j] - step).max(lower);
            points[(2 * j + 2) * dimension + j] = (self.fit[j] + step).min(upper);
        }
        let values = context.evaluate(Batch::new(&points, &vec![self.seed; 1 + 2 * dimension]))?;
        let runs: Vec<&[f64]> = values.chunks(context.abilities().width).collect();
        let difference = |j: usize| {
            // The fit itself stands in for a side at which the model fails.
            let [low, high] =
                [2 * j + 1, 2 * j + 2].map(|r| if runs[r][0].is_nan() { 0 } else { r });
            let width = points[high * dimension + j] - points[low * dimension + j];
            Difference { sides: [runs[low], runs[high]], width }
        };
        let differences: Vec<Difference> = (0..dimension).map(difference).collect();

        let (score, curvature) = (DVector::zeros(dimension), DMatrix::zeros(dimension, dimension));
        let mut blocks = vec![Block { score, curvature }; block_count(&self.blocks)];
        for (i, &block) in self.blocks.iter().enumerate().filter(|&(i, _)| self.weights[i] > 0.0) {
            context.workers.check()?;
            self.add_observation(i, runs[0], &differences, &mut blocks[block]);
        }
        self.match_information(&blocks)
    }

    fn add_observation(&self, i: usize, at_fit: &[f64], along: &[Difference], block: &mut Block) {
        let gradient = |of: &dyn Fn(&[f64]) -> f64| {
            let slope =
                |Difference { sides, width }: &Difference| (of(sides[1]) - of(sides[0])) / width;
            DVector::from_iterator(along.len(), along.iter().map(slope))
        };
        let (weight, observed) = (self.weights[i], self.observed[i]);
        let Some(&family) = self.families.get(i) else {
            let slope = gradient(&|means| means[i]);
            block.score.axpy(2.0 * weight * (at_fit[i] - observed), &slope, 1.0);
            return block.curvature.ger(2.0 * weight, &slope, &slope, 1.0);
        };
        // For a likelihood, the Gauss-Newton curvature is the Fisher information.
        let arguments = |run: &[f64]| [run[3 * i], run[3 * i + 1], run[3 * i + 2]];
        let score = |y: f64| gradient(&|run| -smooth_log_density(family, y, arguments(run)));
        block.score.axpy(weight, &score(observed), 1.0);
        for (y, probability) in quadrature(family, arguments(at_fit)) {
            let score = score(y);
            if score.iter().all(|slope| slope.is_finite()) {
                block.curvature.ger(weight * probability, &score, &score, 1.0);
            }
        }
    }

    fn match_information(&self, blocks: &[Block]) -> Result<Matching> {
        let dimension = self.fit.len();
        let total: DMatrix<f64> = blocks.iter().map(|block| &block.curvature).sum();
        let has_slope = |j: usize| blocks.iter().all(|block| block.score[j].is_finite());
        if !(0..dimension).all(has_slope) {
            let names = self.list(|j| !has_slope(j));
            return Err(refusal(&format!("the loss has no slope in {names} at the fit")));
        }
        let solve = self.solver(&total)?;
        let (mut leverage, mut spread, mut variances) = (0.0, 0.0, DVector::zeros(dimension));
        for Block { score, curvature } in blocks {
            let influence = solve(score.clone());
            spread += influence.dot(score);
            variances += influence.component_mul(&influence);
            let columns: Vec<_> = curvature.column_iter().map(|c| solve(c.into_owned())).collect();
            let share = DMatrix::from_columns(&columns);
            leverage += share.tr_dot(&share);
        }
        let freedom = dimension as f64 - leverage;
        if freedom < 1e-6 {
            return Err(refusal("each parameter is fitted to one block, which leaves no residual"));
        }
        // A likelihood has a scale of its own, on which this is no noise at all.
        if spread <= if self.families.is_empty() { 0.0 } else { 1e-8 } {
            return Err(refusal("the residuals are zero in every block"));
        }
        let sd = |variance: &f64| (variance * dimension as f64 / freedom).sqrt();
        Ok(Matching { eta: freedom / spread, sandwich_sds: variances.iter().map(sd).collect() })
    }

    /// Multiplies by the inverse of the curvature, which is standardised so that units cannot
    /// make it look singular.
    fn solver(&self, curvature: &DMatrix<f64>) -> Result<impl Fn(DVector<f64>) -> DVector<f64>> {
        let singular = |names: String| {
            refusal(&format!("the curvature is singular, as the data do not identify {names}"))
        };
        let scales = curvature.diagonal().map(f64::sqrt);
        if !scales.iter().all(|scale| scale.is_normal()) {
            return Err(singular(self.list(|j| !scales[j].is_normal())));
        }
        let standard = curvature.map_with_location(|i, j, entry| entry / scales[i] / scales[j]);
        let eigen = standard.clone().symmetric_eigen();
        let Some(factor) = standard.cholesky().filter(|_| eigen.eigenvalues.min() > SINGULAR)
        else {
            let ridge = eigen.eigenvectors.column(eigen.eigenvalues.imin());
            return Err(singular(
                self.list(|j| ridge[j].abs() > 0.1 * ridge.amax()) + " separately",
            ));
        };
        Ok(move |x: DVector<f64>| factor.solve(&x.component_div(&scales)).component_div(&scales))
    }

    fn list(&self, include: impl Fn(usize) -> bool) -> String {
        let chosen = (0..self.fit.len()).filter(|&j| include(j));
        chosen.map(|j| format!("`{}`", self.space.name(j))).collect::<Vec<_>>().join(", ")
    }
}

fn refusal(cause: &str) -> Error {
    Error::Input(format!("Information matching cannot choose eta: {cause}. Give `eta` a number."))
}

/// A value's own size sets its step, unless it is at or could cross zero, or its prior is narrower.
fn difference_step(extent: Extent, value: f64) -> f64 {
    let ((lower, upper), range) = (extent.bounds, extent.quartile_range());
    let is_scale = value.abs() > 1e-12 * range && (lower >= 0.0 || upper <= 0.0);
    RELATIVE_STEP * value.abs().clamp(if is_scale { 0.0 } else { 1e-3 * range }, range)
}
