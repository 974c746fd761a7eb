//! Registers: aligned rows of lanes. They are cells, because one kernel reads and writes many rows.

use std::cell::Cell;

use fearless_simd::prelude::*;

use super::Floats;

/// The lanes that a kernel handles at once.
pub const CHUNK: usize = 8;
/// A block has at most 64 lanes, so that a set of them fits a word.
pub const MAX_CHUNKS: usize = 8;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Row(pub u32);

impl Row {
    #[inline(always)]
    pub const fn after(self, offset: usize) -> Row {
        Row(self.0 + offset as u32)
    }
}

#[derive(Debug, Clone, Default)]
#[repr(C, align(64))]
pub struct Chunk(Cell<[f64; CHUNK]>);

impl Chunk {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Floats<S> {
        self.0.get().simd_into(simd)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&self, values: Floats<S>) {
        self.0.set(values.into());
    }
}

#[inline(always)]
fn flatten(chunks: &[Chunk]) -> &[Cell<f64>] {
    // SAFETY: a chunk is a cell of `CHUNK` doubles with no padding, laid out as that many cells.
    unsafe { std::slice::from_raw_parts(chunks.as_ptr().cast(), chunks.len() * CHUNK) }
}

/// A run of chunks in every row of a block.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// Holds `chunks` chunks from `row * stride`, for every row below `rows`.
    cells: &'a [Chunk],
    rows: usize,
    stride: usize,
    chunks: usize,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub(super) fn new(cells: &'a [Chunk], rows: usize, stride: usize) -> Self {
        assert_eq!(Some(cells.len()), rows.checked_mul(stride));
        Self { cells, rows, stride, chunks: stride }
    }

    #[inline(always)]
    pub fn chunks(self) -> usize {
        self.chunks
    }

    #[inline(always)]
    pub fn part(self, first: usize, chunks: usize) -> Self {
        assert!(first <= self.chunks && chunks <= self.chunks - first);
        Self { cells: &self.cells[first..], chunks, ..self }
    }

    #[inline(always)]
    pub fn first(self, chunks: usize) -> Self {
        self.part(0, chunks)
    }

    #[inline(always)]
    pub fn only(self, chunk: usize) -> Self {
        self.part(chunk, 1)
    }

    #[inline(always)]
    pub fn row(self, row: Row) -> &'a [Chunk] {
        assert!((row.0 as usize) < self.rows);
        let first = row.0 as usize * self.stride;
        // SAFETY: `new` checks what `cells` must hold, and `part` keeps it so.
        unsafe { self.cells.get_unchecked(first..first + self.chunks) }
    }

    #[inline(always)]
    pub fn chunk(self, row: Row, chunk: usize) -> &'a Chunk {
        &self.row(row)[chunk]
    }

    /// The first `N` chunks of a row.
    #[inline(always)]
    pub fn load<S: Simd, const N: usize>(self, simd: S, row: Row) -> [Floats<S>; N] {
        let (row, mut values) = (self.row(row), [Floats::splat(simd, 0.0); N]);
        for chunk in 0..N {
            values[chunk] = row[chunk].load(simd);
        }
        values
    }

    #[inline(always)]
    pub fn store<S: Simd, const N: usize>(self, row: Row, values: [Floats<S>; N]) {
        let row = self.row(row);
        for chunk in 0..N {
            row[chunk].store(values[chunk]);
        }
    }

    #[inline(always)]
    pub fn lanes(self, row: Row) -> &'a [Cell<f64>] {
        flatten(self.row(row))
    }

    #[inline(always)]
    pub fn cell(self, row: Row, lane: usize) -> &'a Cell<f64> {
        &flatten(self.cells)[row.0 as usize * self.stride * CHUNK + lane]
    }

    #[inline(always)]
    pub fn get(self, row: Row, lane: usize) -> f64 {
        self.cell(row, lane).get()
    }

    #[inline(always)]
    pub fn set(self, row: Row, lane: usize, value: f64) {
        self.cell(row, lane).set(value);
    }

    #[inline(always)]
    pub fn gather<S: Simd>(self, simd: S, row: Row, lanes: [usize; CHUNK]) -> Floats<S> {
        let (cells, mut values) = (self.lanes(row), [0.0; CHUNK]);
        for place in 0..CHUNK {
            values[place] = cells[lanes[place]].get();
        }
        values.simd_into(simd)
    }

    #[inline]
    pub fn fill(self, row: Row, value: f64) {
        self.row(row).iter().for_each(|chunk| chunk.0.set([value; CHUNK]));
    }
}

/// Runs `$work` on each part of a view, whose `$n` chunks are few enough to stay in the processor's
/// own registers: four, or eight if `$is_roomy`. `$first` is the number of the part's first chunk.
macro_rules! in_parts {
    ($view:expr, $is_roomy:expr, |$part:ident, $first:pat_param, $n:ident| $work:expr) => {{
        let (view, mut next): ($crate::lanes::View<'_>, usize) = ($view, 0);
        macro_rules! take {
            ($size:literal) => {
                while view.chunks() - next >= $size {
                    const $n: usize = $size;
                    let ($part, $first) = (view.part(next, $n), next);
                    $work;
                    next += $n;
                }
            };
        }
        if $is_roomy {
            take!(8);
        }
        take!(4);
        take!(1);
    }};
}

/// Whether one of the processor's registers holds a whole chunk.
#[inline(always)]
pub fn has_wide_registers<S: Simd>(_: S) -> bool {
    size_of::<S::f64s>() >= size_of::<Chunk>()
}

pub(crate) use in_parts;
