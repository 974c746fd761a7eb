//! A request for runs of a model, as R describes it.

use serde::Deserialize;

use super::Model;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    Ode { rtol: f64, atol: f64 },
    Difference { dt: f64 },
    ChainBinomial { dt: f64 },
    Gillespie,
}

impl Engine {
    pub fn is_stochastic(self) -> bool {
        matches!(self, Self::ChainBinomial { .. } | Self::Gillespie)
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Simulation {
    pub model: Model,
    pub engine: Engine,
    /// Unless the model estimates its start.
    pub t0: f64,
    /// The data's first time, if outputs begin before it. A run stands still until its start.
    pub first_observed: Option<f64>,
    /// A value for each of the model's slots. Those of free and known parameters are not read.
    pub parameters: Vec<f64>,
    /// The slots that each run gives a value for, in order.
    pub free: Vec<usize>,
    /// A run's values come panel by panel, output by output, and then in order of time.
    pub panels: Vec<Panel>,
    /// The stops that all of the model's outputs would need. Given these, a run is the same
    /// whichever outputs the panels hold.
    pub all_stops: Option<Vec<f64>>,
}

/// Outputs that are read at the same times.
#[derive(Debug, Clone, Deserialize)]
pub struct Panel {
    pub outputs: Vec<usize>,
    pub times: Vec<f64>,
    /// For incidences with none of their own. Infinity reaches back to the previous time.
    pub window: f64,
    #[serde(default)]
    pub known: Vec<Known>,
    /// With an output's index, it picks that output's noise. By default, the panel's number.
    pub noise_key: Option<usize>,
}

/// A parameter with a value for each of a panel's times.
#[derive(Debug, Clone, Deserialize)]
pub struct Known {
    pub parameter: usize,
    pub values: Vec<f64>,
}

impl Simulation {
    pub fn first_output(&self) -> f64 {
        self.panels
            .iter()
            .flat_map(|panel| self.first_observed.as_ref().or(panel.times.first()))
            .fold(f64::INFINITY, |a, &b| a.min(b))
    }

    /// The number of values in a run.
    pub fn values(&self) -> usize {
        self.panels.iter().map(|panel| panel.outputs.len() * panel.times.len()).sum()
    }
}
