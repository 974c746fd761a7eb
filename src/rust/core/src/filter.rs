//! A bootstrap particle filter with systematic resampling. A particle is a lane. Resampling copies
//! states between lanes; what a particle recorded earlier is found through its ancestors.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};

use rand::RngExt;

use crate::engine::{Block, Path, Trace};
use crate::error::{Cause, Failure, ensure_intact};
use crate::lanes::{CHUNK, MAX_CHUNKS};
use crate::observe::{Data, Reader, Readout, arguments_of};
use crate::simulator::Simulator;
use crate::stream::{Generator, Purpose, Stream};
use crate::weights::{normalise, systematic_resample};
use crate::workers::Workers;
use crate::{Error, Result};

const MAX_FILTER_VALUES: usize = 100_000_000;
const LANES: usize = CHUNK * MAX_CHUNKS;
/// How often to filter afresh for a path, when no particle fits the data.
const ATTEMPTS: u64 = 10;

type Outcome<T> = Result<std::result::Result<T, Failure>>;

pub struct Filter<'a> {
    simulator: &'a Simulator,
    data: &'a Data,
    workers: &'a Workers,
    reader: Reader<'a>,
    blocks: Vec<Block<'a>>,
    /// For each stop with data: the panels observed there, and which of their times it is.
    schedule: Vec<(usize, Vec<(usize, usize)>)>,
    /// How many stops back anything is looked up.
    memory: usize,
    /// Each particle's parent at the stops where they were resampled, latest first.
    ancestors: VecDeque<(usize, Vec<usize>)>,
    log_weights: Vec<f64>,
    /// One variable of every particle, during a resampling.
    column: Vec<f64>,
    /// Why the last estimate was zero.
    last_observation: Failure,
}

impl Simulator {
    /// Gives each run a particle filter to itself, and returns what `task` makes of it.
    pub fn filter<T: Send>(
        &self,
        (parameters, streams): (&[f64], &[Stream]),
        (data, particles, keep_paths): (&Data, usize, bool),
        workers: &Workers,
        task: impl Fn(&mut Filter<'_>, &[f64], Stream) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.check_parameters(parameters, streams.len())?;
        ensure_intact(
            particles > 0 && self.dynamics.is_stochastic(),
            "a filter needs particles and a stochastic engine",
        )?;
        let memory = Filter::memory(self, keep_paths);
        if self.dynamics.lane_size(memory).saturating_mul(particles) > MAX_FILTER_VALUES {
            return Err(Error::Limit(format!(
                "A filter of {particles} particles would need over 800 MB for this model."
            )));
        }
        let mut results: Vec<Option<T>> = streams.iter().map(|_| None).collect();
        let new_filter = || Filter::new(self, data, particles, memory, workers);
        workers.for_each_with(
            results.iter_mut().enumerate(),
            new_filter,
            |filter, (run, result)| {
                *result = Some(task(filter, self.parameters_of(parameters, run), streams[run])?);
                Ok(())
            },
        )?;
        Ok(results.into_iter().flatten().collect())
    }
}

impl<'a> Filter<'a> {
    /// How many stops back a filter must remember: its longest window, or all for whole paths.
    pub fn memory(simulator: &Simulator, keep_paths: bool) -> usize {
        let reaches = simulator.observer.panels.iter().flat_map(|panel| {
            panel
                .windows
                .iter()
                .flat_map(|starts| panel.stops.iter().zip(starts).map(|(to, from)| to - from))
        });
        if keep_paths { simulator.dynamics.stops.count() } else { reaches.max().unwrap_or(0) + 1 }
    }

    pub fn new(
        simulator: &'a Simulator,
        data: &'a Data,
        particles: usize,
        memory: usize,
        workers: &'a Workers,
    ) -> Self {
        let (panels, dynamics) = (&simulator.observer.panels, &simulator.dynamics);
        let mut schedule: BTreeMap<usize, Vec<(usize, usize)>> = BTreeMap::new();
        for (number, panel) in panels.iter().enumerate() {
            let stops = panel.stops.iter().enumerate();
            stops.for_each(|(time, &stop)| schedule.entry(stop).or_default().push((number, time)));
        }
        let sizes = (0..particles).step_by(LANES).map(|first| LANES.min(particles - first));
        Self {
            simulator,
            data,
            workers,
            reader: Reader::new(
                &simulator.observer,
                Readout::LogDensities(data),
                true,
                workers.level(),
            ),
            blocks: sizes
                .map(|lanes| Block::new(dynamics, lanes, memory, workers.level()))
                .collect(),
            schedule: schedule.into_iter().collect(),
            memory,
            ancestors: VecDeque::new(),
            log_weights: vec![0.0; particles],
            column: Vec::new(),
            last_observation: Failure::not_a_number(),
        }
    }

    /// The log of an unbiased estimate of the likelihood. A particle that fails, fails the estimate.
    pub fn log_likelihood(&mut self, parameters: &[f64], stream: Stream) -> Outcome<f64> {
        let (mut streams, mut generator) =
            (stream.slots(0, 0), stream.generator_for(Purpose::Noise));
        for block in &mut self.blocks {
            self.workers.check()?;
            (0..block.lanes.len())
                .zip(&mut streams)
                .for_each(|(lane, stream)| block.start(lane, parameters, stream));
        }
        self.reader.machine.set_up_alike(self.reader.machine.view(), parameters);
        self.ancestors.clear();
        let mut total = 0.0;
        for turn in 0..self.schedule.len() {
            let stop = self.schedule[turn].0;
            for block in &mut self.blocks {
                self.workers.check()?;
                (0..block.lanes.len()).for_each(|lane| block.resume(lane, stop + 1));
                while !block.advance(self.workers)?.is_empty() {}
                if let Some(failure) = block.lanes.iter().find_map(|lane| lane.failure) {
                    return Ok(Err(failure));
                }
            }
            if let Err(failure) = self.weigh(turn) {
                return Ok(Err(failure));
            }
            total += self.resample(stop, &mut generator);
            if total == f64::NEG_INFINITY {
                break;
            }
        }
        Ok(Ok(total))
    }

    /// A draw of the run given the data. The filter must keep paths.
    pub fn path(&mut self, parameters: &[f64], stream: Stream) -> Outcome<Path> {
        for stream in (0..ATTEMPTS).map(|attempt| stream.child(1, attempt)) {
            match self.log_likelihood(parameters, stream)? {
                Ok(f64::NEG_INFINITY) => {}
                Ok(_) => {
                    return Ok(Ok(
                        self.path_of(stream.generator().random_range(0..self.log_weights.len()))
                    ));
                }
                Err(failure) => return Ok(Err(failure)),
            }
        }
        Ok(Err(self.last_observation))
    }

    fn path_of(&self, particle: usize) -> Path {
        let (dynamics, last) =
            (&self.simulator.dynamics, self.schedule.last().map_or(0, |turn| turn.0));
        let mut lineage = vec![particle; last + 1];
        let (mut ancestor, mut resamplings) = (particle, self.ancestors.iter().peekable());
        for stop in (0..=last).rev() {
            if let Some((_, parents)) = resamplings.next_if(|(at, _)| *at == stop) {
                ancestor = parents[ancestor];
            }
            lineage[stop] = ancestor;
        }
        let mut trace = Trace::new(dynamics.tracked(), dynamics.stops.count(), self.memory);
        for (stop, &ancestor) in lineage.iter().enumerate() {
            trace.record(
                (0..dynamics.tracked()).map(|place| self.trace_of(ancestor).get(place, stop)),
            );
        }
        let (block, lane) = (&self.blocks[particle / LANES], particle % LANES);
        Path { trace, variables: block.variables(lane).collect(), events: block.past_events(lane) }
    }

    fn trace_of(&self, particle: usize) -> &Trace {
        &self.blocks[particle / LANES].lanes[particle % LANES].trace
    }

    fn weigh(&mut self, turn: usize) -> std::result::Result<(), Failure> {
        let mut log_weights = std::mem::take(&mut self.log_weights);
        log_weights.fill(0.0);
        let outcome = self.schedule[turn]
            .1
            .iter()
            .try_for_each(|&observed| self.weigh_panel(observed, &mut log_weights));
        self.log_weights = log_weights;
        let (panel, time) = self.schedule[turn].1[0];
        let time = self.simulator.observer.panels[panel].times[time];
        self.last_observation = Failure::new(Cause::Filter, 0, time, self.log_weights.len() as f64);
        outcome
    }

    fn weigh_panel(
        &self,
        (panel, time): (usize, usize),
        log_weights: &mut [f64],
    ) -> std::result::Result<(), Failure> {
        let panel = &self.simulator.observer.panels[panel];
        for (block, log_weights) in log_weights.chunks_mut(LANES).enumerate() {
            let recorded = |lane: usize, place: usize, stop: usize| {
                let mut ancestor = block * LANES + lane;
                for (_, parents) in self.ancestors.iter().take_while(|(at, _)| *at >= stop) {
                    ancestor = parents[ancestor];
                }
                self.trace_of(ancestor).get(place, stop)
            };
            let view = self.reader.evaluate(panel, log_weights.len(), |_| time, recorded);
            for (number, series) in panel.series.iter().enumerate() {
                let columns = arguments_of(view, panel, number, log_weights.len());
                let mut unusable = None;
                self.data.log_densities(
                    (series.family, self.workers.level()),
                    columns,
                    |_| series.offset + time,
                    |lane, density| match density {
                        Some(density) => log_weights[lane] += density,
                        None => unusable = unusable.or(Some(lane)),
                    },
                );
                if let Some(lane) = unusable {
                    let culprit = series.family.culprit(columns.map(|column| column[lane].get()));
                    let time = panel.times[time];
                    return Err(Failure::new(Cause::Observation, series.output, time, culprit));
                }
            }
        }
        Ok(())
    }

    /// Returns the log of the mean weight.
    fn resample(&mut self, stop: usize, generator: &mut Generator) -> f64 {
        let particles = self.log_weights.len();
        let log_total = normalise(&mut self.log_weights);
        if log_total == f64::NEG_INFINITY {
            return log_total;
        }
        let parents = systematic_resample(&self.log_weights, particles, generator);
        for variable in 0..self.simulator.dynamics.variables() {
            self.column.clear();
            for block in &self.blocks {
                self.column.extend(block.variable_by_lane(variable).iter().map(Cell::get));
            }
            for (block, parents) in self.blocks.iter().zip(parents.chunks(LANES)) {
                let children = block.variable_by_lane(variable).iter().zip(parents);
                children.for_each(|(child, &parent)| child.set(self.column[parent]));
            }
        }
        self.ancestors.push_front((stop, parents));
        self.ancestors.truncate(self.memory);
        log_total - libm::log(particles as f64)
    }
}
