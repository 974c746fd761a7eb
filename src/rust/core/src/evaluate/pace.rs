//! Limits on a run's distance part of the way through it.

use super::distance::Distance;

#[derive(Debug, Clone)]
pub struct Pace {
    /// The stage of each observation, from 0, in the order of time.
    pub stages: Vec<usize>,
    /// For each stage but the last, the largest distance that the observations up to its end may
    /// add up to. A run above one of them is *behind*.
    pub limits: Vec<f64>,
}

impl Pace {
    /// The distance at the end of each stage. `distance` must be one that only grows.
    pub fn profile<'a>(
        &'a self,
        distance: &'a Distance,
        simulated: &'a [f64],
        observed: &'a [f64],
    ) -> impl Iterator<Item = f64> + 'a {
        (0..=self.limits.len()).map(|stage| self.up_to(stage, distance, simulated, observed))
    }

    /// The run's distance; infinite if it is behind.
    pub fn judge(&self, distance: &Distance, simulated: &[f64], observed: &[f64]) -> f64 {
        let whole = distance.between(simulated, observed);
        // Each stage bounds those before it, so most need no sum of their own.
        let mut bound = whole;
        for (stage, &limit) in self.limits.iter().enumerate().rev() {
            if bound > limit {
                bound = self.up_to(stage, distance, simulated, observed);
                if bound > limit {
                    return f64::INFINITY;
                }
            }
        }
        whole
    }

    /// As `judge`, but it notices only a run that is behind where it last differs from the data.
    pub fn judge_latest(&self, distance: &Distance, seen: &[f64], observed: &[f64]) -> f64 {
        let whole = distance.between(seen, observed);
        let passed = self.limits.iter().take_while(|&&limit| whole > limit).count();
        let mut rows = self.stages.iter().zip(seen).zip(observed);
        let is_behind = passed > 0 && rows.all(|((&stage, s), o)| stage < passed || s == o);
        if is_behind { f64::INFINITY } else { whole }
    }

    fn up_to(&self, last: usize, distance: &Distance, simulated: &[f64], observed: &[f64]) -> f64 {
        let rows = self.stages.iter().zip(simulated).zip(observed);
        let seen: Vec<f64> = rows.map(|((&at, &s), &o)| if at <= last { s } else { o }).collect();
        distance.between(&seen, observed)
    }
}
