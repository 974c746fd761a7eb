//! Many ascents side by side, by limited-memory BFGS (Liu and Nocedal 1989). The optimisation
//! crates ask for one point at a time, which would leave the lanes empty.

use std::collections::VecDeque;

use super::Context;
use super::covariance::dot;
use super::landscape::{Landscape, Site};
use crate::Result;

const MEMORY: usize = 8;
/// A rise in the log density that is not worth a further step.
const NEGLIGIBLE: f64 = 1e-4;
const FIRST_STEP: f64 = 0.1;

struct Climb {
    best: Option<Site>,
    trial: Site,
    /// Earlier steps, each with the fall in the slope along it.
    memory: VecDeque<[Vec<f64>; 2]>,
    small_gains: usize,
    has_ended: bool,
}

/// The highest site that each start reaches in `rounds` runs. A start that fails has none.
pub fn climb(
    landscape: Landscape<'_>,
    starts: &[f64],
    rounds: usize,
    context: &mut Context<'_>,
) -> Result<Vec<Site>> {
    let new = |start| {
        let (trial, memory) = (Site::at(start), VecDeque::new());
        Climb { best: None, trial, memory, small_gains: 0, has_ended: false }
    };
    let mut climbs: Vec<Climb> = starts.chunks(landscape.space.dimension()).map(new).collect();
    let mut peaks = Vec::new();
    for _ in 0..rounds {
        landscape.survey(&mut climbs, |climb| &mut climb.trial, Climb::go_on, context)?;
        peaks.extend(climbs.extract_if(.., |climb| climb.has_ended).filter_map(|climb| climb.best));
    }
    peaks.extend(climbs.into_iter().filter_map(|climb| climb.best));
    Ok(peaks)
}

fn difference(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(a, b)| a - b).collect()
}

fn add(sum: &mut [f64], scale: f64, terms: &[f64]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += scale * term);
}

impl Climb {
    /// Takes in the surveyed trial, and chooses the next.
    fn go_on(&mut self) {
        if let Some(best) = &self.best {
            let step = difference(&self.trial.position, &best.position);
            let (gain, promised) = (self.trial.height - best.height, dot(&step, &best.slope));
            if gain <= 1e-4 * promised {
                // The top of the parabola that has the promised slope and the gain that was found.
                let share = (promised / (2.0 * (promised - gain))).clamp(0.1, 0.5);
                add(&mut self.trial.position, share - 1.0, &step);
                self.has_ended = promised < NEGLIGIBLE * NEGLIGIBLE;
                return;
            }
            let fall = difference(&best.slope, &self.trial.slope);
            if dot(&step, &fall) > 0.0 {
                self.memory.truncate(MEMORY - 1);
                self.memory.push_front([step, fall]);
            }
            self.small_gains = if gain < NEGLIGIBLE { self.small_gains + 1 } else { 0 };
        }
        self.has_ended = self.small_gains == 2 || !self.trial.height.is_finite();
        self.best = self.trial.height.is_finite().then(|| self.trial.clone());
        let direction = self.direction();
        let length = dot(&direction, &direction).sqrt();
        // No step goes further than the prior's sd, so that none lands where runs are slow or fail.
        let scale =
            if self.memory.is_empty() { FIRST_STEP / length } else { length.max(1.0).recip() };
        self.has_ended |= !length.is_normal();
        add(&mut self.trial.position, scale, &direction);
    }

    fn direction(&self) -> Vec<f64> {
        let (mut direction, mut shares) = (self.trial.slope.clone(), Vec::new());
        for [step, fall] in &self.memory {
            shares.push(dot(step, &direction) / dot(step, fall));
            add(&mut direction, -shares[shares.len() - 1], fall);
        }
        if let Some([step, fall]) = self.memory.front() {
            let scale = dot(step, fall) / dot(fall, fall);
            direction.iter_mut().for_each(|part| *part *= scale);
        }
        for ([step, fall], share) in self.memory.iter().zip(shares).rev() {
            let back = dot(fall, &direction) / dot(step, fall);
            add(&mut direction, share - back, step);
        }
        direction
    }
}
