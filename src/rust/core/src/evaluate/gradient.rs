//! A loss with its derivatives by the free parameters, in reverse mode.

use std::sync::Mutex;

use super::loss::{Loss, LossKind};
use super::model::not_numbers;
use super::{Batch, Evaluations, Measure, ModelEvaluator};
use crate::Result;
use crate::engine::{Adjoint, Rewinder, Tape};
use crate::error::{Failure, ensure_intact};
use crate::lanes::LaneSet;
use crate::model::Simulation;
use crate::observe::{ObserverAdjoint, Reader, Reading, SlopeReader};
use crate::stream::Stream;

/// What an evaluator keeps for gradients.
pub(super) struct Reverse {
    simulation: Simulation,
    /// Compiled for the first gradient.
    adjoints: Option<(Adjoint, ObserverAdjoint)>,
    /// Kept between batches, since fresh memory is slow to touch.
    spare_tapes: Mutex<Vec<Tape>>,
}

impl Reverse {
    pub fn new(simulation: Simulation) -> Self {
        Self { simulation, adjoints: None, spare_tapes: Mutex::default() }
    }
}

impl ModelEvaluator<'_> {
    /// Whether the engine is deterministic and the measure is a built-in loss.
    pub fn has_gradient(&self) -> bool {
        matches!(self.measure, Measure::Loss(_)) && !self.simulator.dynamics.is_stochastic()
    }

    /// For each run, the loss that `evaluate` gives, and then its derivative by each parameter.
    ///
    /// The derivatives are NaN, with no failure, if the loss is infinite. They are good to a few
    /// per cent if the run went to the stiff solver. They are rough if it swung about a threshold,
    /// or drew on an empty source that was being refilled.
    pub fn gradients(&mut self, batch: Batch<'_>) -> Result<Evaluations> {
        ensure_intact(self.has_gradient(), "its loss has no gradient")?;
        let (simulator, Measure::Loss(loss)) = (&self.simulator, &self.measure) else {
            unreachable!("only a loss has a gradient")
        };
        let simulation = &self.reverse.simulation;
        simulator.check_parameters(batch.parameters, batch.runs())?;
        if self.reverse.adjoints.is_none() {
            self.reverse.adjoints = Some((
                Adjoint::compile(simulation, &simulator.dynamics)?,
                ObserverAdjoint::compile(
                    simulation,
                    &simulator.observer,
                    loss.kind == LossKind::Nll,
                )?,
            ));
        }
        let width = 1 + simulation.free.len();
        let mut values = not_numbers(width, batch.runs())?;
        let (threads, lanes) = simulator.threads_and_lanes(batch.runs().max(1), self.workers);
        let groups = Mutex::new(values.chunks_mut(lanes * width).zip((0..).step_by(lanes)));
        let failures = Mutex::new(Vec::new());
        self.workers.broadcast(threads, || {
            let take = || groups.lock().expect("taking a group cannot panic").next();
            let failed = self.differentiate((loss, batch.parameters), lanes, take)?;
            failures.lock().expect("a push cannot panic").extend(failed);
            Ok(())
        })?;
        let mut failures = failures.into_inner().expect("a push cannot panic");
        failures.sort_by_key(|failure| failure.0);
        Ok(Evaluations { values, failures: failures.into_iter().map(|it| it.1).collect() })
    }

    /// Fills the values of each group that `take` gives with its first run. Returns the failures.
    fn differentiate<'v>(
        &self,
        (loss, parameters): (&Loss, &[f64]),
        lanes: usize,
        take: impl Fn() -> Option<(&'v mut [f64], usize)>,
    ) -> Result<Vec<(usize, Failure)>> {
        let (simulator, observed, level) =
            (&self.simulator, &self.data.values, self.workers.level());
        let (dynamics, observer) = self.reverse.adjoints.as_ref().expect("they are compiled");
        let spare_tapes = || self.reverse.spare_tapes.lock().expect("moving tapes cannot panic");
        let tapes = (0..lanes).map(|_| spare_tapes().pop().unwrap_or_default()).collect();
        let mut rewinder = Rewinder::new((&simulator.dynamics, dynamics), tapes, self.workers);
        let reader = Reader::new(&simulator.observer, self.readout(), true, level);
        let mut slope_reader = SlopeReader::new(observer, observed, level);
        let (mut reading, mut slopes, mut failures) = (Reading::default(), Vec::new(), Vec::new());
        let width = 1 + self.reverse.simulation.free.len();
        while let Some((values, first)) = take() {
            let parameters_of = |lane: usize| simulator.parameters_of(parameters, first + lane);
            rewinder.run((0..values.len() / width).map(parameters_of))?;
            let mut smooth = LaneSet::default();
            for (lane, values) in values.chunks_mut(width).enumerate() {
                let (trace, failure, by_trace) = rewinder.outcome(lane);
                reader.begin(&mut reading, Stream(0.0));
                reader.read(&mut reading, parameters_of(lane), trace);
                let total = loss.total(&reading.values, observed);
                let failure = failure.or(reading.failure);
                if let Some(failure) = failure.or(total.is_nan().then(Failure::not_a_number)) {
                    failures.push((first + lane, failure));
                    continue;
                }
                values[0] = total;
                if total.is_finite() {
                    slopes.clear();
                    slopes.extend(loss.slopes(&reading.values, observed, total));
                    values[1..].fill(0.0);
                    slope_reader.read(
                        (parameters_of(lane), trace),
                        &slopes,
                        by_trace,
                        &mut values[1..],
                    );
                    smooth.insert(lane);
                }
            }
            rewinder
                .rewind(smooth, |lane, place, slope| values[lane * width + 1 + place] += slope)?;
        }
        spare_tapes().extend(rewinder.into_tapes());
        Ok(failures)
    }
}
