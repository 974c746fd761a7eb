//! The derivatives of an observation's mean and log density by its three arguments.

use crate::family::Family;
use crate::lanes::Op;
use crate::model::Expr;

pub fn mean_slopes<'g>(family: Family, [a, b, _]: [Expr<'g>; 3]) -> [Expr<'g>; 3] {
    let (zero, one) = (a.number(0.0), a.number(1.0));
    match family {
        Family::None | Family::Poisson | Family::NegBinomial | Family::Normal => [one, zero, zero],
        Family::Binomial | Family::BetaBinomial => [b, a, zero],
        Family::LogNormal => {
            let mean = (a + b * b * 0.5).map(Op::Exp);
            [mean, mean * b, zero]
        }
        Family::Gamma => [one / b, -a / b / b, zero],
        Family::StudentT => [zero, one, zero],
    }
}

/// A binomial's size is rounded, so its density moves in small steps. The slope given for the size
/// is that of the curve through them, which is what a search or a sampler must follow.
pub fn density_slopes<'g>(family: Family, y: Expr<'g>, [a, b, c]: [Expr<'g>; 3]) -> [Expr<'g>; 3] {
    let (zero, one) = (a.number(0.0), a.number(1.0));
    let digamma = |x: Expr<'g>| x.map(Op::Digamma);
    match family {
        Family::None => [zero; 3],
        Family::Poisson => [y.carry(one / a) - 1.0, zero, zero],
        Family::NegBinomial => {
            // The size is usually the same at all times, so its inverse is taken once.
            let excess = a * (one / b);
            let pull = (y * (one / b) + 1.0) / (excess + 1.0);
            let by_size = rising_slope(b, y) - excess.map(Op::Log1p) + pull * excess;
            [y.carry(one / a) - pull, by_size, zero]
        }
        Family::Binomial | Family::BetaBinomial => {
            let (size, rest) = ((a + 0.5).map(Op::Floor), one - b);
            let misses = size - y;
            let by_chance = y.carry(one / b) - misses.carry(one / rest);
            let arrangements = digamma(size + 1.0) - digamma(misses + 1.0);
            // Where every trial succeeds, no other size is possible.
            let by_miss = rest.is_positive().choose((-b).map(Op::Log1p), 0.0);
            if family == Family::Binomial {
                return [arrangements + by_miss, by_chance, zero];
            }
            let precision = (one - c) / c;
            let [hit, miss, all] = [(b, y), (rest, misses), (one, size)]
                .map(|(share, count)| rising_slope(share * precision, count));
            let spread = digamma(rest * precision + misses) - digamma(precision + size);
            [
                arrangements + (c * rest).is_positive().choose(spread, by_miss),
                by_chance + precision.carry(hit - miss),
                (all - b * hit - rest * miss).carry(one / (c * c)),
            ]
        }
        Family::Normal | Family::LogNormal => {
            let z = (if family == Family::Normal { y } else { y.map(Op::Log) } - a) / b;
            [z / b, (z * z - 1.0) / b, zero]
        }
        Family::Gamma => [b.map(Op::Log) - digamma(a) + y.map(Op::Log), a / b - y, zero],
        Family::StudentT => {
            let z = (y - b) / c;
            let excess = z * z / a;
            let pull = (one / a + 1.0) / (excess + 1.0);
            let by_df =
                rising_slope(a * 0.5, a.number(0.5)) - excess.map(Op::Log1p) + pull * excess;
            [by_df * 0.5, pull * z / c, (pull * z * z - 1.0) / c]
        }
    }
}

/// The derivative by s of ln(s (s + 1) ... (s + n - 1) / s^n). Where s is large, the difference
/// of two digammas would be all rounding, so it comes from Stirling's series.
fn rising_slope<'g>(s: Expr<'g>, n: Expr<'g>) -> Expr<'g> {
    let (ratio, inverse) = (n * (s.number(1.0) / s), s.number(1.0) / (s + n));
    let series = ratio.map(Op::Log1p) - ratio
        + ratio * inverse * ((ratio + 2.0) * inverse * (1.0 / 12.0) + 0.5);
    let exact = (s + n).map(Op::Digamma) - s.map(Op::Digamma) - ratio;
    n.choose(s.below(1e3).choose(exact, series), 0.0)
}
