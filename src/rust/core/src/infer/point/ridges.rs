//! Parameters that are determined only in combination. Each is held at another value while the
//! rest are searched afresh; if the least loss comes back, the fit is on a ridge.
//!
//! A Hessian would be cheaper, but a loss with kinks or steps has none, nor has a fit on a bound.

use serde::{Deserialize, Serialize};

use super::coordinate::Coordinates;
use super::flats::{Axis, Shift};
use super::search::{Generation, Search};
use super::{FINE, LOCAL_STEP, PointSearch};
use crate::Result;
use crate::infer::Context;

/// A search is given up when its losses differ by this share of what it has yet to gain.
const HOPELESS: f64 = 1e-4;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Probes {
    axes: Vec<Axis>,
    /// All of one round, in which the redundant parameters found so far stay fixed.
    round: Vec<Probe>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Probe {
    held: usize,
    shift: Shift,
    /// The parameters that the search moves.
    free: Vec<usize>,
    search: Search,
}

impl Probes {
    pub fn new(axes: Vec<Axis>) -> Self {
        Self { axes, round: Vec::new() }
    }
}

impl PointSearch {
    /// Does one piece of the work, or nothing if it fails, and says whether that was the last.
    pub(super) fn probe(&mut self, context: &mut Context<'_>) -> Result<bool> {
        let Some(mut probes) = self.state.probes.take() else { return Ok(true) };
        let outcome = self.advance_probes(&mut probes, context);
        self.state.probes = Some(probes);
        outcome
    }

    fn advance_probes(&mut self, probes: &mut Probes, context: &mut Context<'_>) -> Result<bool> {
        if probes.round.is_empty() {
            probes.round = self.next_round(&probes.axes);
            return Ok(probes.round.is_empty());
        }
        let running = probes.round.iter_mut().filter(|probe| !self.has_settled(probe));
        let asked: Vec<(Generation, &mut Probe)> =
            running.map(|it| (it.search.ask(), it)).collect();
        if !asked.is_empty() {
            let points = asked.iter().flat_map(|it| self.points(it.1, it.0.candidates.as_slice()));
            let losses = self.losses(&points.collect::<Vec<_>>(), context)?;
            let each = losses.chunks(losses.len() / asked.len());
            for ((generation, probe), losses) in asked.into_iter().zip(each) {
                probe.search.tell(&generation, losses);
            }
            return Ok(false);
        }
        let ridges: Vec<&Probe> = probes.round.iter().filter(|it| self.is_level(it)).collect();
        let Some(first) = ridges.first() else { return Ok(true) };
        let mut combined = self.state.fit.combined.clone();
        for probe in &ridges {
            combined.push(probe.held);
            combined.extend(self.partners(probe, &probes.axes, context)?);
        }
        combined.sort_unstable();
        combined.dedup();
        self.state.fit.combined = combined;
        // Fixing one parameter removes one dimension of the ridge. The next round looks for more.
        self.state.fit.redundant.push(first.held);
        probes.round.clear();
        Ok(false)
    }

    fn next_round(&self, axes: &[Axis]) -> Vec<Probe> {
        let fit = &self.state.fit;
        let open: Vec<usize> = (0..axes.len()).filter(|j| !fit.redundant.contains(j)).collect();
        let mut suspects = open.clone();
        suspects.retain(|j| fit.combined.is_empty() || fit.combined.contains(j));
        let mut round = Vec::new();
        for &held in suspects.iter().filter(|_| suspects.len() > 1) {
            let free: Vec<usize> = open.iter().copied().filter(|&j| j != held).collect();
            let scale = self.subspace(&free);
            let at = |shift: f64| -> Vec<f64> {
                let point = free.iter().map(|&j| fit.parameters[j] + shift * axes[j].reach);
                scale.position(&point.collect::<Vec<_>>())
            };
            // Under a vague prior, a share of its spread would be far too long a first step.
            let (start, below, above) = (at(0.0), at(-0.5), at(0.5));
            let step = |j: usize| (above[j] - start[j]).abs().max((start[j] - below[j]).abs());
            let least = scale.steps(LOCAL_STEP / 100.0);
            let steps: Vec<f64> = (0..free.len()).map(|j| step(j).max(least[j])).collect();
            for &shift in &axes[held].shifts {
                let stream = self.seed.child(3, round.len() as u64);
                let search = Search::new(start.clone(), f64::MAX, steps.clone(), stream);
                round.push(Probe { held, shift, free: free.clone(), search });
            }
        }
        round
    }

    fn subspace(&self, free: &[usize]) -> Coordinates {
        Coordinates::new(&self.space, free.iter().copied())
    }

    /// All the parameters, at each of a probe's positions.
    fn points(&self, probe: &Probe, positions: &[f64]) -> Vec<f64> {
        let scale = self.subspace(&probe.free);
        let mut values = scale.parameters(positions);
        let mut points = self.state.fit.parameters.repeat(positions.len() / probe.free.len());
        for point in points.chunks_exact_mut(self.space.dimension()) {
            point[probe.held] = probe.shift.value;
            probe.free.iter().zip(&mut values).for_each(|(&j, value)| point[j] = value);
        }
        points
    }

    /// A much lower loss shows another minimum, and no ridge, unless it may be luck.
    fn is_level(&self, probe: &Probe) -> bool {
        let (gap, tolerance) = (probe.search.least - self.state.fit.loss, probe.shift.tolerance);
        gap <= tolerance && (self.noise.random || gap >= -100.0 * tolerance)
    }

    fn has_settled(&self, probe: &Probe) -> bool {
        let least = probe.search.least;
        let spread = HOPELESS * ((least - self.state.fit.loss) / least).abs();
        self.is_level(probe) || probe.search.has_ended(spread.max(FINE))
    }

    /// The parameters that had to move for the loss to come back. Their own probes miss a ridge
    /// that another's bounds cut short.
    fn partners(
        &self,
        probe: &Probe,
        axes: &[Axis],
        context: &mut Context<'_>,
    ) -> Result<Vec<usize>> {
        let (end, fit) = (self.points(probe, &probe.search.best), &self.state.fit);
        let mut moved = probe.free.clone();
        let share = if self.noise.random { 0.25 } else { 0.01 };
        moved.retain(|&j| (end[j] - fit.parameters[j]).abs() > share * axes[j].reach);
        let mut points = end.repeat(moved.len());
        for (point, &j) in points.chunks_exact_mut(end.len()).zip(&moved) {
            point[j] = fit.parameters[j];
        }
        let losses = moved.into_iter().zip(self.losses(&points, context)?);
        Ok(losses
            .filter(|it| it.1 - fit.loss > 10.0 * probe.shift.tolerance)
            .map(|it| it.0)
            .collect())
    }
}
