//! Sums over a window that only moves forward. Nothing is subtracted, so a sum of 1e-100 is accurate
//! though sums of a million came before it, and each term is read at most twice.

#[derive(Clone, Default)]
pub struct SlidingSum {
    /// Entry k is the sum of the k terms up to `pivot`.
    back: Vec<f64>,
    pivot: usize,
    /// The sum of the terms after `pivot`, up to `end`.
    front: f64,
    end: usize,
}

impl SlidingSum {
    pub fn restart(&mut self) {
        self.pivot = 0;
    }

    /// The sum of the terms after `from`, up to `to`. Neither may be less than in the last call.
    #[inline]
    pub fn over(&mut self, from: usize, to: usize, term: impl Fn(usize) -> f64) -> f64 {
        if to == from + 1 {
            return term(to);
        }
        if from >= self.pivot {
            self.back.clear();
            self.back.push(0.0);
            for at in (from + 1..=to).rev() {
                self.back.push(self.back[to - at] + term(at));
            }
            (self.pivot, self.front, self.end) = (to, 0.0, to);
        }
        (self.end + 1..=to).for_each(|at| self.front += term(at));
        self.end = to;
        self.back[self.pivot - from] + self.front
    }
}
