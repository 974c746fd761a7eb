//! What each run has done, in order, for a gradient to go back through.
//!
//! A tape is a ring of bounded size. A run too long for it is made again for its earlier parts.

use super::Dynamics;
use crate::lanes::{LaneSet, Row, View};

/// The most values that the tapes of one block hold.
const BLOCK_VALUES: usize = 1 << 23;
const FEWEST_ENTRIES: usize = 16;
/// An entry's kind, its detail, its time and its piece's time come before its inputs.
const HEAD: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    Step {
        to: f64,
    },
    /// A part of the stiff solver's step, with no stop inside. Its inputs are those at its middle.
    Implicit {
        to: f64,
    },
    /// An event by its number, or after those, the initial state.
    Assignment(usize),
    /// A piece begins, after any events, with this many stops recorded.
    Break {
        recorded: usize,
    },
}

/// The memory of one lane's tape, which can serve many runs.
#[derive(Default)]
pub struct Tape {
    values: Vec<f64>,
    /// How many entries the run has made, less those taken off, and the oldest that may be left.
    count: usize,
    oldest: usize,
    /// Entries from this one on are not wanted.
    limit: usize,
}

pub struct Tapes {
    pub lanes: Vec<Tape>,
    step_inputs: Vec<Row>,
    states: Vec<Row>,
    clock: Row,
    piece_time: Row,
    width: usize,
    /// One less than a ring's entries, which are a power of two.
    mask: usize,
    stepping: LaneSet,
}

impl Tapes {
    pub fn new(dynamics: &Dynamics, lanes: Vec<Tape>) -> Self {
        let rows = &dynamics.rows;
        let states: Vec<Row> = (0..dynamics.states).map(|at| rows.variables.after(at)).collect();
        let step_inputs = dynamics.method.step_inputs().unwrap_or_else(|| states.clone());
        let width = HEAD + step_inputs.len();
        let entries = (BLOCK_VALUES / (width * lanes.len())).max(FEWEST_ENTRIES);
        Self {
            lanes,
            step_inputs,
            states,
            clock: rows.clock,
            piece_time: rows.piece_time,
            width,
            mask: (1 << entries.ilog2()) - 1,
            stepping: LaneSet::default(),
        }
    }

    /// Readies a tape for a new run.
    pub fn clear(&mut self, lane: usize) {
        let tape = &mut self.lanes[lane];
        (tape.count, tape.oldest, tape.limit) = (0, 0, usize::MAX);
    }

    /// Readies a tape for the same run again, as far as the entries that have been taken off.
    pub fn repeat(&mut self, lane: usize) {
        let limit = self.lanes[lane].count;
        self.clear(lane);
        self.lanes[lane].limit = limit;
    }

    /// Writes a lane's next entry without counting it. Returns whether it is wanted.
    #[inline(always)]
    fn draft(&mut self, lane: usize, entry: Entry, value: impl Fn(Row) -> f64) -> bool {
        let tape = &mut self.lanes[lane];
        if tape.count >= tape.limit {
            return false;
        }
        let (kind, detail, rows) = match entry {
            Entry::Step { to } => (0.0, to, &self.step_inputs[..]),
            Entry::Implicit { to } => (3.0, to, &self.step_inputs[..]),
            Entry::Assignment(number) => (1.0, number as f64, &self.states[..]),
            Entry::Break { recorded } => (2.0, recorded as f64, &[][..]),
        };
        let first = (tape.count & self.mask) * self.width;
        if tape.values.len() < first + self.width {
            tape.values.resize(first + self.width, 0.0);
        }
        tape.oldest = tape.count.saturating_sub(self.mask);
        let (head, inputs) = tape.values[first..][..self.width].split_at_mut(HEAD);
        let times = [self.clock, self.piece_time].map(&value);
        head.copy_from_slice(&[kind, detail, times[0], times[1]]);
        inputs.iter_mut().zip(rows).for_each(|(input, &row)| *input = value(row));
        true
    }

    #[inline(never)]
    pub fn note(&mut self, view: View<'_>, lane: usize, entry: Entry) {
        self.note_from(lane, entry, |row| view.get(row, lane));
    }

    /// Adds an entry from other registers than the lane's, in place of any step begun.
    pub fn note_from(&mut self, lane: usize, entry: Entry, value: impl Fn(Row) -> f64) {
        self.stepping.remove(lane);
        self.lanes[lane].count += usize::from(self.draft(lane, entry, value));
    }

    #[inline(never)]
    pub fn begin_step(&mut self, view: View<'_>, lanes: LaneSet) {
        self.stepping = LaneSet::default();
        for lane in lanes.iter() {
            let is_wanted =
                self.draft(lane, Entry::Step { to: f64::NAN }, |row| view.get(row, lane));
            self.stepping.insert_if(lane, is_wanted);
        }
    }

    /// Keeps the steps that were accepted, which are those that moved their clocks.
    #[inline(never)]
    pub fn end_step(&mut self, view: View<'_>) {
        for lane in self.stepping.iter() {
            let (tape, now) = (&mut self.lanes[lane], view.get(self.clock, lane));
            let head = &mut tape.values[(tape.count & self.mask) * self.width..][..HEAD];
            head[1] = now;
            tape.count += usize::from(now > head[2]);
        }
    }

    /// Whether the ring has lost some of a lane's entries, and whether it has lost the last.
    #[inline(always)]
    pub fn losses(&self, lane: usize) -> (bool, bool) {
        let tape = &self.lanes[lane];
        (tape.oldest > 0, tape.oldest > 0 && tape.count <= tape.oldest)
    }

    /// A lane's last entry, with its time and its piece's time, and its inputs.
    #[inline(always)]
    pub fn last(&self, lane: usize) -> Option<(Entry, [f64; 2], &[f64])> {
        let tape = &self.lanes[lane];
        let values = &tape.values[(tape.count.checked_sub(1)? & self.mask) * self.width..];
        let entry = match values[0] {
            0.0 => Entry::Step { to: values[1] },
            1.0 => Entry::Assignment(values[1] as usize),
            3.0 => Entry::Implicit { to: values[1] },
            _ => Entry::Break { recorded: values[1] as usize },
        };
        Some((entry, [values[2], values[3]], &values[HEAD..self.width]))
    }

    #[inline(always)]
    pub fn pop(&mut self, lane: usize) {
        self.lanes[lane].count -= 1;
    }
}
