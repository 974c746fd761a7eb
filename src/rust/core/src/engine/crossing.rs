//! Where in a solver's step a gap closes, by the cubic through its values and slopes at both ends.

pub struct Cubic([f64; 4]);

impl Cubic {
    /// Each slope is per whole step.
    pub fn new([start, end]: [f64; 2], slopes: [f64; 2]) -> Self {
        let rise = end - start;
        let [first, last] = if (slopes[0] + slopes[1]).is_finite() { slopes } else { [rise; 2] };
        Self([start, first, 3.0 * rise - 2.0 * first - last, first + last - 2.0 * rise])
    }

    fn at(&self, share: f64) -> f64 {
        let [a, b, c, d] = self.0;
        ((d * share + c) * share + b) * share + a
    }

    /// The shares of the step at which it turns, in order.
    fn turns(&self) -> impl Iterator<Item = f64> {
        let [_, b, c, d] = self.0;
        let far = -(c + (c * c - 3.0 * b * d).sqrt().copysign(c));
        let (one, other) = (far / (3.0 * d), b / far);
        let turns = if other < one { [other, one] } else { [one, other] };
        turns.into_iter().filter(|&share| share > 0.0 && share < 1.0)
    }

    /// The first share of the step at which it falls through zero, or turns below `lowest_turn`.
    /// `is_closed` says that it has by the end.
    pub fn first_event(&self, is_closed: bool, lowest_turn: f64) -> Option<f64> {
        let mut open = 0.0;
        for turn in self.turns() {
            match self.at(turn) {
                gap if gap < 0.0 => return Some(self.root(open, turn)),
                gap if gap < lowest_turn => return Some(turn),
                _ => open = turn,
            }
        }
        is_closed.then(|| self.root(open, 1.0))
    }

    fn root(&self, mut open: f64, mut closed: f64) -> f64 {
        while closed - open > 1e-10 {
            let middle = open.midpoint(closed);
            if self.at(middle) > 0.0 { open = middle } else { closed = middle }
        }
        closed
    }
}
