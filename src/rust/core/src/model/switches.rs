//! Finds where rates jump in time. Between two jumps, a piece of the run, each switch is read once,
//! in the piece's middle. So no engine reads one on the wrong side of its edge.

use super::{Expr, Graph, Leaf, Uses};
use crate::lanes::Op;

pub struct Switches<'g> {
    /// The rates within a piece.
    pub rates: Vec<Expr<'g>>,
    /// Step functions of time. A piece ends when one of them changes.
    pub jumps: Vec<Expr<'g>>,
    /// Step functions that change at kinks and at the centres of smooth pulses and ramps, which an
    /// adaptive solver might otherwise stride over.
    pub landmarks: Vec<Expr<'g>>,
}

fn moves_with_time_alone(expr: Expr<'_>) -> bool {
    expr.uses().any(Uses::TIME) && !expr.uses().any(Uses::STATE)
}

/// For a wave in time, a step function that changes at each peak and trough.
fn crests(expr: Expr<'_>) -> Option<Expr<'_>> {
    let (peak, period) = expr.op().filter(|_| moves_with_time_alone(expr))?.wave()?;
    Some(((expr.operands().next()? - peak) / (period / 2.0)).map(Op::Floor))
}

#[derive(Clone, Copy)]
struct Versions<'g> {
    /// Read wholly at the middle of the piece.
    frozen: Expr<'g>,
    /// With only the switches read there.
    running: Expr<'g>,
}

impl<'g> Switches<'g> {
    pub fn find(graph: &'g Graph, rates: &[Expr<'g>]) -> Self {
        let (mut jumps, mut landmarks) = (Vec::new(), Vec::new());
        let time = graph.leaf(Leaf::Time);
        let versions = graph.fold(rates, |expr, parts: &[Versions<'g>]| {
            if !expr.uses().any(Uses::TIME) {
                return Versions { frozen: expr, running: expr };
            }
            if expr == time {
                return Versions { frozen: graph.leaf(Leaf::PieceTime), running: time };
            }
            let (frozen_parts, running_parts): (Vec<_>, Vec<_>) =
                parts.iter().map(|part| (part.frozen, part.running)).unzip();
            let frozen = expr.with_operands(&frozen_parts);
            let mut running = expr.with_operands(&running_parts);
            let Some(op) = expr.op().filter(|_| moves_with_time_alone(running)) else {
                return Versions { frozen, running };
            };
            let literal: Vec<Expr<'g>> = expr.operands().collect();
            use Op::*;
            match op {
                // The timeline knows an input's knots without a search.
                Knot => running = frozen,
                Less | AtMost | Floor | Ceiling | Trunc | Round | Sign | IntDiv => {
                    jumps.push(expr);
                    running = frozen;
                }
                Mod => {
                    jumps.push(graph.apply(IntDiv, &literal));
                    let [a, b] = [running_parts[0], running_parts[1]];
                    let remainder = a - b * graph.apply(IntDiv, &frozen_parts);
                    running = remainder.map(Abs) * b.map(Sign);
                }
                Min | Max => landmarks.push(literal[0].below(literal[1])),
                Abs | Tanh | Atan | Cosh => landmarks.push(literal[0].is_positive()),
                Exp | Expm1 | Pow => {
                    landmarks.push(literal[0].is_positive());
                    // These can sharpen a wave's crests into narrow pulses.
                    landmarks.extend(graph.reachable(&literal).into_iter().filter_map(crests));
                }
                Mul if literal[0] == literal[1] => landmarks.push(literal[0].is_positive()),
                _ => {}
            }
            Versions { frozen, running }
        });
        Self { rates: versions.into_iter().map(|rate| rate.running).collect(), jumps, landmarks }
    }
}
