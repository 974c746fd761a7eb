//! Faults that end a call, and failures that end only one run.

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

/// A fault that ends the call. R raises it as a condition of class `tempera_error_<kind>`.
#[derive(Debug, Clone, thiserror::Error, Serialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "detail")]
pub enum Error {
    /// The request cannot be met. The text is a sentence for the user.
    #[error("{0}")]
    Input(String),
    /// A time is between the steps of an engine. The text is a sentence for the user.
    #[error("{0}")]
    OffGrid(String),
    /// The request is past a stated limit of size.
    #[error("{0}")]
    Limit(String),
    /// A description or a saved state is not as the package wrote it.
    #[error("The object is damaged: {0}")]
    Damaged(String),
    /// A panic, with its place in the source.
    #[error("This is a bug in tempera, whose compiled code {0}")]
    Bug(String),
    /// A sampler cannot go on. The text is a sentence for the user.
    #[error("{0}")]
    Sampler(String),
    #[error("Every run failed.")]
    AllFailed(Vec<FailureCount>),
    #[error("The budget of runs is spent.")]
    MaxRuns,
    #[error("The time allowed is spent.")]
    MaxTime,
    #[error("Interrupted.")]
    Interrupted,
    /// The caller's evaluator raised a condition, which the caller kept.
    #[error("The evaluator raised a condition.")]
    Callback,
}

impl Error {
    pub fn out_of_memory(numbers: usize) -> Self {
        Self::Limit(format!("There is not enough memory for {numbers} numbers."))
    }
}

/// Why one run has no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The rate of flow `index` is negative or not finite.
    Rate,
    /// State `index` starts negative or not finite.
    InitialState,
    /// State `index` starts at a fixed fraction in a stochastic engine.
    FractionalState,
    /// An event sets state `index` to a negative or non-finite value.
    EventValue,
    /// Event `index` has a time or a period that cannot be used.
    EventTime,
    /// Output `index` has arguments outside its distribution's range.
    Observation,
    /// The estimated start is not finite, or is after the first output time.
    Start,
    /// The run passed the limit on steps or events, which is `value`.
    Steps,
    /// The run passed the limit on switches and scheduled events, which is `value`.
    Breaks,
    /// State `index` grew without bound.
    Explosion,
    /// None of a filter's `value` particles could have given the data at `time`.
    Filter,
    /// The simulated values, the loss or the distance are not numbers.
    Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub index: usize,
    pub time: f64,
    pub value: f64,
}

impl Failure {
    pub fn new(cause: Cause, index: usize, time: f64, value: f64) -> Self {
        Self { cause, index, time, value }
    }

    pub fn not_a_number() -> Self {
        Self::new(Cause::Value, 0, f64::NAN, f64::NAN)
    }
}

/// How many runs failed for one cause in one place, and the first that did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailureCount {
    pub first: Failure,
    pub count: u64,
}

impl FailureCount {
    pub fn add_to(self, counts: &mut Vec<Self>) {
        let place = (self.first.cause, self.first.index);
        match counts.iter_mut().find(|seen| (seen.first.cause, seen.first.index) == place) {
            Some(seen) => seen.count += self.count,
            None => counts.push(self),
        }
    }
}

/// Returns `Error::Damaged` unless a description holds what the package always writes.
pub fn ensure_intact(intact: bool, what: &str) -> Result<()> {
    if intact { Ok(()) } else { Err(Error::Damaged(format!("{what}."))) }
}
