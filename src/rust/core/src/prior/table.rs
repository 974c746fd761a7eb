//! A fast inverse of `Prior::to_normal`, by Hermite interpolation.
//!
//! It interpolates the log or logit of the position between the bounds, so that values keep their
//! relative accuracy beside a bound. Every piece is checked against the exact function, and the
//! table declines a value that no checked piece covers.

use std::ops::Range;
use std::sync::OnceLock;

use libm::{asinh, exp, hypot, log, sinh};
use statrs::consts::LN_SQRT_2PI;

use super::Prior;
use super::family::log_ratio;

/// The normal scores of the central table, which hold all the prior's mass that a sum can see.
pub const REACH: f64 = 30.0;
/// The error allowed over a pair of pieces. Each piece alone is about 60 times as accurate.
const TOLERANCE: f64 = 1e-9;
const MAX_SPLITS: usize = 4000;

/// The tables on each side of the central one. Each reaches twice as far as the last.
const TAIL_TABLES: usize = 8;

/// Data can pull a sampler thousands of scores into a tail, where a search would take a thousand
/// times as long as a table. Most never leave the centre, so each table is made on first use.
#[derive(Debug, Default)]
pub struct Tables {
    centre: OnceLock<Table>,
    tails: [[OnceLock<Table>; TAIL_TABLES]; 2],
}

impl Tables {
    pub fn value(&self, prior: &Prior, score: f64) -> Option<f64> {
        if score.abs() <= REACH {
            return self.centre.get_or_init(|| Table::new(prior, -REACH..REACH)).value(score);
        }
        let doublings = ((score.abs() / REACH) as u64).ilog2();
        let table = self.tails[usize::from(score > 0.0)].get(doublings as usize)?;
        let near = REACH * f64::from(1 << doublings);
        let scores = if score > 0.0 { near..2.0 * near } else { -2.0 * near..-near };
        table.get_or_init(|| Table::new(prior, scores)).value(score)
    }
}

#[derive(Debug)]
struct Table {
    bounds: Bounds,
    /// The innermost numbers beside each bound.
    edges: [Knot; 2],
    ends: Vec<f64>,
    pieces: Vec<Piece>,
}

impl Table {
    fn new(prior: &Prior, scores: Range<f64>) -> Self {
        // Rounding in the knots' derivatives grows with the score.
        let tolerance = TOLERANCE * (scores.end.max(-scores.start) / REACH).powi(2);
        let (lower, upper) = prior.bounds();
        let bounds = Bounds { lower, upper };
        let (first, last) = prior.interior();
        let edges = [first, last].map(|x| Knot::new(prior, bounds, x));
        let mut pieces = Vec::new();
        let mut pending = vec![edges];
        for _ in 0..MAX_SPLITS {
            let Some([left, right]) = pending.pop() else { break };
            let x = bounds.value(0.5 * (left.position + right.position));
            if left.score > scores.end || right.score < scores.start || x <= left.x || x >= right.x
            {
                continue;
            }
            let middle = Knot::new(prior, bounds, x);
            if Piece::new(&left, &right).passes_through(&middle, prior, bounds, tolerance) {
                pieces.extend([Piece::new(&left, &middle), Piece::new(&middle, &right)]);
            } else {
                pending.extend([[middle, right], [left, middle]]);
            }
        }
        Self { bounds, edges, ends: pieces.iter().map(|piece| piece.end).collect(), pieces }
    }

    fn value(&self, score: f64) -> Option<f64> {
        let [first, last] = &self.edges;
        match self.pieces.get(self.ends.partition_point(|&end| end < score)) {
            Some(piece) if piece.start <= score => {
                Some(self.bounds.value(piece.position(score)).max(first.x).min(last.x))
            }
            _ if score <= first.score => Some(first.x),
            _ if score >= last.score => Some(last.x),
            _ => None,
        }
    }
}

/// Maps the values between two bounds to positions on the whole line.
#[derive(Debug, Clone, Copy)]
struct Bounds {
    lower: f64,
    upper: f64,
}

impl Bounds {
    /// The distances to the bounds, with 1 for an absent one.
    fn gaps(self, x: f64) -> [f64; 2] {
        let gap =
            |bound: f64| if bound.is_finite() { (x - bound).abs().min(f64::MAX) } else { 1.0 };
        [gap(self.lower), gap(self.upper)]
    }

    fn value(self, position: f64) -> f64 {
        match (self.lower.is_finite(), self.upper.is_finite()) {
            (true, true) => {
                let odds = exp(-position.abs());
                let width = self.upper - self.lower;
                let gap = match odds.is_normal() {
                    true => width * (odds / (1.0 + odds)),
                    false => exp(log(width) - position.abs()),
                };
                if position < 0.0 { self.lower + gap } else { self.upper - gap }
            }
            (true, false) => self.lower + exp(position),
            (false, true) => self.upper - exp(-position),
            (false, false) => sinh(position),
        }
    }

    fn position(self, x: f64) -> f64 {
        let [below, above] = self.gaps(x);
        if self.lower.is_finite() || self.upper.is_finite() {
            log_ratio(below, above)
        } else {
            asinh(x)
        }
    }

    /// The derivative of `value` at `x`, and the derivative of its log with respect to position.
    fn derivatives(self, x: f64) -> (f64, f64) {
        let [below, above] = self.gaps(x);
        let width = self.upper - self.lower;
        match (self.lower.is_finite(), self.upper.is_finite()) {
            (true, true) => {
                (below.min(above) * (below.max(above) / width), (above - below) / width)
            }
            (true, false) => (below, 1.0),
            (false, true) => (above, -1.0),
            (false, false) => (hypot(1.0, x), x / hypot(1.0, x)),
        }
    }
}

/// An exact point of position against normal score, with two derivatives.
#[derive(Debug, Clone, Copy)]
struct Knot {
    x: f64,
    score: f64,
    position: f64,
    slope: f64,
    bend: f64,
}

impl Knot {
    fn new(prior: &Prior, bounds: Bounds, x: f64) -> Self {
        let score = prior.to_normal(x);
        let (step, step_change) = bounds.derivatives(x);
        let slope = exp(-0.5 * score * score - LN_SQRT_2PI - prior.log_density(x) - log(step));
        let density_change = prior.log_density_change(x, step) + step_change;
        let bend = -slope * (score + density_change * slope);
        Self { x, score, position: bounds.position(x), slope, bend }
    }
}

/// The quintic that matches two knots.
#[derive(Debug)]
struct Piece {
    start: f64,
    end: f64,
    coefficients: [f64; 6],
}

impl Piece {
    fn new(left: &Knot, right: &Knot) -> Self {
        let width = right.score - left.score;
        let (linear, quadratic) = (left.slope * width, 0.5 * left.bend * width * width);
        // What the left knot's parabola misses at the right knot.
        let value = right.position - left.position - linear - quadratic;
        let slope = right.slope * width - linear - 2.0 * quadratic;
        let bend = 0.5 * right.bend * width * width - quadratic;
        let coefficients = [
            6.0 * value - 3.0 * slope + bend,
            -15.0 * value + 7.0 * slope - 2.0 * bend,
            10.0 * value - 4.0 * slope + bend,
            quadratic,
            linear,
            left.position,
        ];
        Self { start: left.score, end: right.score, coefficients }
    }

    fn share(&self, score: f64) -> f64 {
        (score - self.start) / (self.end - self.start)
    }

    fn position(&self, score: f64) -> f64 {
        let share = self.share(score);
        self.coefficients.iter().fold(0.0, |sum, coefficient| sum * share + coefficient)
    }

    /// Whether the piece is accurate at a knot near its middle, where its error is largest.
    fn passes_through(&self, knot: &Knot, prior: &Prior, bounds: Bounds, tolerance: f64) -> bool {
        let position = self.position(knot.score);
        let rounding = 16.0 * f64::EPSILON;
        let allowed = tolerance * knot.slope.min(1.0)
            + rounding * (knot.position.abs() + prior.log_area.abs() * knot.slope);
        // A wider piece would round away the small positions inside it.
        self.end - self.start < 8.0
            && (0.3..0.7).contains(&self.share(knot.score))
            && ((position - knot.position).abs() <= allowed
                || (bounds.value(position) - knot.x).abs() <= rounding * knot.x.abs())
    }
}
