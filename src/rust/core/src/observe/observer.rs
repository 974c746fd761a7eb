//! The outputs of a simulation, compiled: what must be recorded and when, and how to compute each
//! output's arguments from that.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::engine::{Stops, Tracked};
use crate::error::ensure_intact;
use crate::family::Family;
use crate::lanes::{Layout, Program, Row};
use crate::limits::TIME_BLUR;
use crate::model::{
    Compiler, Engine, Expr, Graph, Leaf, Noise, Panel, Shape, Simulation, Translator,
    with_empty_shares,
};

/// Where a leaf's value comes from at each of a panel's times.
#[derive(Clone)]
pub(crate) enum Source {
    /// A tracked variable.
    Level(usize),
    /// The rise in a total of whole units, over one of the panel's windows.
    Rise {
        counter: usize,
        window: usize,
    },
    /// The sum of a counter's rises between stops, over a window or else since the start.
    Sum {
        counter: usize,
        window: Option<usize>,
    },
    Given(Vec<f64>),
}

#[derive(Clone)]
pub(crate) struct Series {
    pub output: usize,
    pub family: Family,
    /// The place of its first value among a run's.
    pub offset: usize,
    /// How many of the first times have a window that begins before the run.
    pub undefined: usize,
}

#[derive(Clone)]
pub(crate) struct CompiledPanel {
    pub times: Vec<f64>,
    pub stops: Vec<usize>,
    /// For each window, the stop at which it begins for each time.
    pub windows: Vec<Vec<usize>>,
    pub sources: Vec<(Row, Source)>,
    /// The leaf of each source.
    pub leaves: Vec<Leaf>,
    /// Gives three arguments for each series.
    pub program: Program,
    pub series: Vec<Series>,
    pub noise_key: u64,
}

pub struct Observer {
    pub(crate) layout: Layout,
    pub(crate) panels: Vec<CompiledPanel>,
    /// The number of values in a run.
    pub count: usize,
}

/// A panel's expressions, and the times at which its windows begin.
pub(super) struct Draft<'g> {
    pub arguments: Vec<Expr<'g>>,
    leaves: Vec<Leaf>,
    widths: Vec<f64>,
    /// Minus infinity for the start of the run, and `None` for before it.
    starts: Vec<Vec<Option<f64>>>,
}

fn width_of(simulation: &Simulation, panel: &Panel, incidence: usize) -> f64 {
    let own = simulation.model.incidences.window[incidence];
    if own == 0.0 { panel.window } else { own }
}

fn window_starts(simulation: &Simulation, times: &[f64], width: f64) -> Vec<Option<f64>> {
    if width == f64::INFINITY {
        return [f64::NEG_INFINITY]
            .iter()
            .chain(times)
            .take(times.len())
            .copied()
            .map(Some)
            .collect();
    }
    let start = |&time: &f64| {
        let (start, blur) = (time - width, TIME_BLUR * time.abs().max(width));
        match simulation.model.start {
            None if start < simulation.t0 - blur => None,
            None if start <= simulation.t0 + blur => Some(f64::NEG_INFINITY),
            _ => Some(start),
        }
    };
    times.iter().map(start).collect()
}

impl<'g> Draft<'g> {
    pub fn new(
        graph: &'g Graph,
        translator: &mut Translator<'g>,
        simulation: &Simulation,
        panel: &Panel,
    ) -> Result<Self> {
        let in_order = panel.times.is_sorted() && panel.times.iter().all(|time| time.is_finite());
        ensure_intact(in_order, "its times are not finite and in order")?;
        let mut arguments = Vec::new();
        for output in &panel.outputs {
            let nodes = simulation.model.outputs.arguments.get(3 * output..3 * output + 3);
            ensure_intact(nodes.is_some(), "it names an output that the model lacks")?;
            let (own, outputs) =
                (translator.exprs(nodes.unwrap_or_default())?, &simulation.model.outputs);
            // A plain output is what R would give. An observation of nobody must still be possible.
            arguments.extend(match outputs.families[outputs.family[*output]] {
                Family::None => own,
                _ => with_empty_shares(graph, &own),
            });
        }
        let leaves: Vec<Leaf> =
            graph.reachable(&arguments).into_iter().filter_map(Expr::leaf).collect();
        let mut widths = Vec::new();
        for &leaf in &leaves {
            if let Leaf::Incidence(incidence) = leaf {
                let width = width_of(simulation, panel, incidence);
                ensure_intact(width > 0.0, "a window is not positive")?;
                if !widths.contains(&width) {
                    widths.push(width);
                }
            }
        }
        let starts = widths.iter().map(|&width| window_starts(simulation, &panel.times, width));
        Ok(Self { arguments, leaves, starts: starts.collect(), widths })
    }
}

impl Observer {
    /// Two simulations that are given the same `shared` stops record alike: every state and
    /// counter, at those stops.
    pub fn compile(
        simulation: &Simulation,
        shared: Option<Stops>,
    ) -> Result<(Self, Stops, Tracked)> {
        let (graph, model) = (Graph::default(), &simulation.model);
        let mut translator = Translator::new(&graph, simulation, Noise::Mean)?;
        let drafts: Vec<Draft<'_>> = (simulation.panels.iter())
            .map(|panel| Draft::new(&graph, &mut translator, simulation, panel))
            .collect::<Result<_>>()?;

        let counter_of = |leaf: Leaf| match leaf {
            Leaf::Incidence(incidence) => Some(model.incidences.counter[incidence]),
            Leaf::Cumulative(counter) => Some(counter),
            _ => None,
        };
        let leaves = drafts.iter().flat_map(|draft| &draft.leaves).copied();
        let states = leaves
            .clone()
            .filter_map(|leaf| if let Leaf::State(at) = leaf { Some(at) } else { None });
        let all_counters = model.all_counters();
        // Counters steer the ODE's steps, and may cost a chain binomial a draw.
        let counts_all = simulation.all_stops.is_some() && simulation.engine != Engine::Gillespie;
        let tracked = match shared {
            Some(_) => Tracked::new(0..model.initial.len(), all_counters),
            None if counts_all => Tracked::new(states, all_counters),
            None => Tracked::new(states, leaves.filter_map(counter_of)),
        };
        let stops = shared.unwrap_or_else(|| {
            let starts = drafts.iter().flat_map(|draft| draft.starts.iter().flatten().flatten());
            let times = simulation.panels.iter().flat_map(|panel| &panel.times);
            let others = simulation.all_stops.iter().flatten();
            Stops::new(times.chain(starts).chain(others).copied(), simulation.t0)
        });

        let mut compiler = Compiler::new(&graph);
        let (mut panels, mut count) = (Vec::new(), 0);
        for (draft, panel) in drafts.iter().zip(&simulation.panels) {
            let window_of = |incidence: usize| {
                let width = width_of(simulation, panel, incidence);
                draft
                    .widths
                    .iter()
                    .position(|&known| known == width)
                    .expect("drafts list every width")
            };
            let given: FxHashMap<usize, &Vec<f64>> =
                panel.known.iter().map(|known| (known.parameter, &known.values)).collect();
            let source = |leaf: Leaf| match (leaf, counter_of(leaf)) {
                (Leaf::State(state), _) => Some(Source::Level(tracked.place_of_state(state))),
                (_, Some(counter)) => {
                    let counter = tracked.place_of_counter(counter);
                    let window =
                        if let Leaf::Incidence(at) = leaf { Some(window_of(at)) } else { None };
                    Some(match window {
                        _ if !simulation.engine.is_stochastic() => Source::Sum { counter, window },
                        Some(window) => Source::Rise { counter, window },
                        None => Source::Level(counter),
                    })
                }
                (Leaf::Time, _) => Some(Source::Given(panel.times.clone())),
                (Leaf::Known(slot), _) => Some(Source::Given(match given.get(&slot) {
                    Some(&values) => values.clone(),
                    None => vec![simulation.parameters[slot]; panel.times.len()],
                })),
                _ => None,
            };
            let undefined =
                graph.fold(&draft.arguments, |expr, parts: &[usize]| match expr.shape() {
                    Shape::Leaf(Leaf::Incidence(incidence)) => {
                        draft.starts[window_of(incidence)].partition_point(Option::is_none)
                    }
                    _ => parts.iter().copied().max().unwrap_or(0),
                });
            let series =
                panel.outputs.iter().zip(undefined.chunks(3)).map(|(&output, undefined)| {
                    count += panel.times.len();
                    Series {
                        output,
                        family: model.outputs.families[model.outputs.family[output]],
                        offset: count - panel.times.len(),
                        undefined: undefined.iter().copied().max().unwrap_or(0),
                    }
                });
            let stop_of = |start: &Option<f64>| start.map_or(0, |start| stops.at(start));
            let (leaves, sources) = (draft.leaves.iter())
                .filter_map(|&leaf| Some((source(leaf)?, leaf)))
                .map(|(source, leaf)| (leaf, (compiler.row_of(leaf), source)))
                .unzip();
            panels.push(CompiledPanel {
                times: panel.times.clone(),
                stops: panel.times.iter().map(|&time| stops.at(time)).collect(),
                windows: draft
                    .starts
                    .iter()
                    .map(|starts| starts.iter().map(stop_of).collect())
                    .collect(),
                sources,
                leaves,
                program: compiler.program(&draft.arguments),
                series: series.collect(),
                noise_key: panel.noise_key.unwrap_or(panels.len()) as u64,
            });
        }
        Ok((Self { layout: compiler.finish(), panels, count }, stops, tracked))
    }

    /// The observation model of each of a run's values.
    pub fn families(&self) -> impl Iterator<Item = Family> {
        self.panels.iter().flat_map(|panel| {
            panel
                .series
                .iter()
                .flat_map(|series| std::iter::repeat_n(series.family, panel.times.len()))
        })
    }
}
