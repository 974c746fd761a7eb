//! The interpreter: a block of registers, and the loop that runs a program over it.

use fearless_simd::{Level, prelude::*};
use rand_distr::{Distribution, Gamma};

use super::math::{clamp, digamma, exp, expm1, ln, ln1p, splat};
use super::random::LaneGenerator;
use super::trigonometry::{sine, sine_of_half_turns};
use super::{CHUNK, Chunk, Floats, Instruction, Layout, Mask, Op, Program, Row, View, counts};
use super::{dispatch, in_parts};

pub struct Machine<'a> {
    pub level: Level,
    layout: &'a Layout,
    cells: Vec<Chunk>,
    chunks: usize,
}

impl<'a> Machine<'a> {
    pub fn new(layout: &'a Layout, chunks: usize, level: Level) -> Self {
        let cells = vec![Chunk::default(); layout.rows * chunks];
        let machine = Self { level, layout, cells, chunks };
        for &(row, value) in &layout.constants {
            machine.view().fill(row, value);
        }
        machine
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View::new(&self.cells, self.layout.rows, self.chunks)
    }

    /// Gives every lane of `view` the same parameters.
    pub fn set_up_alike(&self, view: View<'_>, parameters: &[f64]) {
        for &(row, place) in &self.layout.parameters {
            view.fill(row, parameters[place]);
        }
        self.run(&self.layout.setup, view);
    }

    pub fn run(&self, program: &Program, view: View<'_>) {
        if !program.instructions.is_empty() {
            dispatch!(self.level, simd => self.interpret(simd, program, view));
        }
    }

    #[inline(always)]
    fn interpret<S: Simd>(&self, simd: S, program: &Program, view: View<'_>) {
        for instruction in &program.instructions {
            match *instruction {
                Instruction::Linear { result, ref terms } => {
                    in_parts!(view, false, |part, _, N| {
                        add_terms::<S, N>(simd, part, result, terms)
                    });
                }
                Instruction::Apply { op, result, operands, table } => {
                    self.apply(simd, view, op, result, operands, table);
                }
            }
        }
    }

    #[inline(always)]
    fn apply<S: Simd>(
        &self,
        simd: S,
        view: View<'_>,
        op: Op,
        result: Row,
        operands: [Row; 3],
        table: u32,
    ) {
        macro_rules! lanewise {
            (|$($operand:ident),+| $value:expr) => {{
                let [$($operand,)+ ..] = operands;
                $(let $operand = view.row($operand);)+
                let outs = view.row(result);
                for chunk in 0..view.chunks() {
                    $(let $operand = $operand[chunk].load(simd);)+
                    outs[chunk].store($value);
                }
            }};
        }
        match op {
            Op::Add => lanewise!(|a, b| a + b),
            Op::Sub => lanewise!(|a, b| a - b),
            Op::Mul => lanewise!(|a, b| a * b),
            Op::Div => lanewise!(|a, b| a / b),
            Op::Mul3 => lanewise!(|a, b, c| a * b * c),
            Op::Outflow => lanewise!(|a, b, c| {
                (is_rate(b * c) | !a.simd_eq(0.0)).select(b * c, splat(simd, 0.0))
            }),
            Op::RateOr => lanewise!(|a, b| is_rate(a).select(a, b)),
            Op::Carry => {
                lanewise!(|a, b| (a.simd_eq(0.0) | b.simd_eq(0.0)).select(splat(simd, 0.0), a * b))
            }
            Op::Advance => {
                lanewise!(|a, b, c| (a + b * c).simd_lt(0.0).select(splat(simd, 0.0), a + b * c))
            }
            Op::Blend => lanewise!(|a, b, c| {
                a.simd_eq(0.0).select(c, a.simd_eq(1.0).select(b, a * b + (1.0 - a) * c))
            }),
            Op::OneIfZero => lanewise!(|a| a.simd_eq(0.0).select(splat(simd, 1.0), a)),
            Op::Neg => lanewise!(|a| -a),
            Op::Abs => lanewise!(|a| a.abs()),
            Op::Sqrt => lanewise!(|a| a.sqrt()),
            Op::Floor => lanewise!(|a| a.floor()),
            Op::Ramp => lanewise!(|a| clamp(a, 0.0, 1.0)),
            Op::Exp => lanewise!(|a| exp(a)),
            Op::Expm1 => lanewise!(|a| expm1(a)),
            Op::Log => lanewise!(|a| ln(a)),
            Op::Log1p => lanewise!(|a| ln1p(a)),
            Op::Digamma => digammas(self.level, view, result, operands[0]),
            Op::Sin => lanewise!(|a| sine::<S, false>(a)),
            Op::Cos => lanewise!(|a| sine::<S, true>(a)),
            Op::SinPi | Op::CosPi => lanewise!(|a| sine_of_half_turns(a, op == Op::CosPi)),
            Op::Min => lanewise!(|a, b| (a.simd_lt(b) | a.is_nan()).select(a, b)),
            Op::Max => lanewise!(|a, b| (a.simd_gt(b) | a.is_nan()).select(a, b)),
            Op::Less => lanewise!(|a, b| truth(a.simd_lt(b), a.simd_ge(b))),
            Op::AtMost => lanewise!(|a, b| truth(a.simd_le(b), a.simd_gt(b))),
            Op::IfElse => lanewise!(|a, b, c| a.is_nan().select(a, a.simd_eq(0.0).select(c, b))),
            Op::Binomial => counts::binomial(self.level, view, result, operands),
            Op::Poisson => counts::poisson(self.level, view, result, operands[0]),
            Op::GammaNoise => gamma_noise(view, result, operands[0]),
            _ => lane_by_lane(view, op, result, operands, self.layout.table(table)),
        }
    }
}

#[inline(always)]
fn is_rate<S: Simd>(value: Floats<S>) -> Mask<S> {
    value.simd_ge(0.0) & value.simd_lt(f64::INFINITY)
}

/// 1 where `yes`, 0 where `no`, and NaN where neither holds.
#[inline(always)]
fn truth<S: Simd>(yes: Mask<S>, no: Mask<S>) -> Floats<S> {
    let simd = yes.token();
    yes.select(splat(simd, 1.0), no.select(splat(simd, 0.0), splat(simd, f64::NAN)))
}

#[inline(always)]
fn add_terms<S: Simd, const N: usize>(simd: S, view: View<'_>, result: Row, terms: &[(f64, Row)]) {
    let mut sums = [splat(simd, 0.0); N];
    for &(weight, row) in terms {
        let row = view.row(row);
        for chunk in 0..N {
            sums[chunk] += row[chunk].load(simd) * weight;
        }
    }
    view.store(result, sums);
}

#[inline(never)]
fn lane_by_lane(view: View<'_>, op: Op, result: Row, operands: [Row; 3], table: &[f64]) {
    let mut last = None;
    for lane in 0..view.chunks() * CHUNK {
        let values = operands.map(|row| view.get(row, lane));
        let bits = values.map(f64::to_bits);
        // Lanes that keep in step, or are idle, often hold the same operands.
        let value = match last {
            Some((seen, value)) if seen == bits => value,
            _ => op.apply(values, table),
        };
        last = Some((bits, value));
        view.set(result, lane, value);
    }
}

/// Kept out of the interpreter, where its many constants would burden every program.
#[inline(never)]
fn digammas(level: Level, view: View<'_>, result: Row, operand: Row) {
    dispatch!(level, simd => {
        for (out, value) in view.row(result).iter().zip(view.row(operand)) {
            out.store(digamma(value.load(simd)));
        }
    })
}

#[inline(never)]
fn gamma_noise(view: View<'_>, result: Row, variances: Row) {
    for lane in 0..view.chunks() * CHUNK {
        let variance = view.get(variances, lane);
        let value = match Gamma::new(1.0 / variance, variance) {
            _ if (0.0..1e-300).contains(&variance) => 1.0,
            Ok(gamma) => gamma.sample(&mut LaneGenerator::load(view, lane)),
            Err(_) => f64::NAN,
        };
        view.set(result, lane, value);
    }
}
