//! Losses: sums of one weighted term for each observation.

use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LossKind {
    Sse,
    Rmse,
    Mae,
    Nll,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Loss {
    pub kind: LossKind,
    /// One for each observation, with any normalisation folded in.
    pub weights: Vec<f64>,
}

impl Loss {
    /// The weighted terms. `fitted` holds means, or log densities for the likelihood.
    pub fn terms<'a>(
        &'a self,
        fitted: &'a [f64],
        observed: &'a [f64],
    ) -> impl Iterator<Item = f64> + 'a {
        let count = observed.len() as f64;
        let rows = fitted.iter().zip(observed).zip(&self.weights);
        rows.map(move |((&fitted, &observed), &weight)| {
            let gap = fitted - observed;
            let term = match self.kind {
                LossKind::Sse => gap * gap,
                LossKind::Rmse => gap * gap / count,
                LossKind::Mae => gap.abs() / count,
                LossKind::Nll => -fitted,
            };
            // A weight of zero drops its term, even an infinite one.
            if weight == 0.0 { 0.0 } else { weight * term }
        })
    }

    pub fn total(&self, fitted: &[f64], observed: &[f64]) -> f64 {
        self.kind.finish(self.terms(fitted, observed).sum())
    }

    /// The derivative of the loss, which is `total`, by each fitted value.
    pub fn slopes(
        &self,
        fitted: &[f64],
        observed: &[f64],
        total: f64,
    ) -> impl Iterator<Item = f64> {
        let count = observed.len() as f64;
        let rows = fitted.iter().zip(observed).zip(&self.weights);
        rows.map(move |((&fitted, &observed), &weight)| {
            let gap = fitted - observed;
            match self.kind {
                _ if weight == 0.0 => 0.0,
                LossKind::Nll => -weight,
                _ if gap == 0.0 => 0.0,
                LossKind::Sse => weight * 2.0 * gap,
                LossKind::Rmse => weight * gap / (count * total),
                LossKind::Mae => weight * gap.signum() / count,
            }
        })
    }
}

impl LossKind {
    /// The loss, from the sum of its terms.
    pub fn finish(self, sum: f64) -> f64 {
        if self == Self::Rmse { sum.sqrt() } else { sum }
    }
}
