//! The one definition of a score: the bias, then a fused multiply-add for each dimension in turn.
//!
//! Lanes run across items, never across dimensions, so a score has the same bits whatever the
//! vector width, the tile or the thread, and equal items tie exactly.

use fearless_simd::{Level, dispatch, f32x4, f64x4, prelude::*};

use crate::Result;
use crate::matrix::{Real, Tile};
use crate::scores::Score;

/// How many items lie side by side in a panel.
pub const PANEL: usize = 64;
/// How many queries are multiplied at once.
pub const ROWS: usize = 6;

/// How many pairs are scored at once, to hide the latency of each one's chain.
pub const PAIRS: usize = 8;

pub trait Lane: Real + Score<Lane = Self> + fearless_simd::SimdFloatElement {
    type Four<S: Simd>: SimdFloat<S, Element = Self>;

    fn fused(self, factor: Self, sum: Self) -> Self;
}

impl Lane for f32 {
    type Four<S: Simd> = f32x4<S>;

    #[inline(always)]
    fn fused(self, factor: f32, sum: f32) -> f32 {
        self.mul_add(factor, sum)
    }
}

impl Lane for f64 {
    type Four<S: Simd> = f64x4<S>;

    #[inline(always)]
    fn fused(self, factor: f64, sum: f64) -> f64 {
        self.mul_add(factor, sum)
    }
}

#[derive(Clone, Copy)]
pub struct Pair<'a, T> {
    pub query: &'a [T],
    /// It may go on past its last dimension.
    pub item: &'a [T],
    pub bias: T,
}

/// The scores of the first `count` pairs, from 1 to `PAIRS`.
#[inline(always)]
pub fn score_pairs<'a, S: Simd, T: Lane>(
    simd: S,
    count: usize,
    pair: impl Fn(usize) -> Pair<'a, T>,
) -> [T; PAIRS] {
    let dimensions = pair(0).query.len();
    let (mut queries, mut items) = ([&[][..]; PAIRS], [&[][..]; PAIRS]);
    let mut scores = [T::default(); PAIRS];
    for at in 0..PAIRS {
        let Pair { query, item, bias } = pair(at.min(count - 1));
        (queries[at], items[at], scores[at]) = (&query[..dimensions], &item[..dimensions], bias);
    }
    let mut sums = [T::Four::<S>::splat(simd, T::default()); PAIRS / 4];
    for group in 0..PAIRS / 4 {
        sums[group] = SimdBase::from_slice(simd, &scores[4 * group..][..4]);
    }
    for step in 0..dimensions / 4 {
        for (group, sum) in sums.iter_mut().enumerate() {
            let queries = transposed::<S, T>(simd, &queries[4 * group..], step);
            let items = transposed::<S, T>(simd, &items[4 * group..], step);
            for at in 0..4 {
                *sum = items[at].mul_add_precise(queries[at], *sum);
            }
        }
    }
    for group in 0..PAIRS / 4 {
        sums[group].store_slice(&mut scores[4 * group..][..4]);
    }
    for dimension in dimensions / 4 * 4..dimensions {
        for at in 0..PAIRS {
            scores[at] = items[at][dimension].fused(queries[at][dimension], scores[at]);
        }
    }
    scores
}

/// Four dimensions of four vectors, with a lane for each vector.
#[inline(always)]
fn transposed<S: Simd, T: Lane>(simd: S, vectors: &[&[T]], step: usize) -> [T::Four<S>; 4] {
    let mut rows = [T::Four::<S>::splat(simd, T::default()); 4];
    for at in 0..4 {
        rows[at] = SimdBase::from_slice(simd, &vectors[at].as_chunks::<4>().0[step]);
    }
    let (even, odd) = (rows[0].interleave(rows[2]), rows[1].interleave(rows[3]));
    let (low, high) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    [low.0, low.1, high.0, high.1]
}

/// A buffer that starts on a cache line.
#[derive(Default)]
pub struct Aligned<T> {
    values: Vec<T>,
    start: usize,
    length: usize,
}

impl<T: bytemuck::Pod> Aligned<T> {
    pub fn resize(&mut self, length: usize) -> &mut [T] {
        if self.values.len() < length + 64 {
            self.values = vec![T::zeroed(); length + 64];
            self.start = self.values.as_ptr().align_offset(64);
        }
        self.length = length;
        &mut self.values[self.start..][..length]
    }

    pub fn get_mut(&mut self) -> &mut [T] {
        &mut self.values[self.start..][..self.length]
    }

    #[inline(always)]
    pub fn get(&self) -> &[T] {
        &self.values[self.start..][..self.length]
    }
}

impl<T: bytemuck::Pod + Default> Clone for Aligned<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.resize(self.length).copy_from_slice(self.get());
        copy
    }
}

/// Vectors in panels. A panel is a line of biases, then a line for each dimension.
#[derive(Default)]
pub struct Panels<T> {
    values: Aligned<T>,
    pub dimensions: usize,
    pub count: usize,
}

/// The position of the first value that is NaN or infinite.
pub fn first_not_finite<T: Lane>(level: Level, values: &[T]) -> Option<usize> {
    // Only for those is x - x not zero.
    #[expect(clippy::eq_op)]
    let is_bad = |&value: &T| value - value != T::default();
    let any = dispatch!(level, _ => values.iter().fold(false, |any, value| any | is_bad(value)));
    any.then(|| values.iter().position(is_bad)).flatten()
}

impl<T: Lane> Panels<T> {
    pub fn pack(
        &mut self,
        level: Level,
        vectors: Tile<'_, T>,
        dimensions: usize,
        bias: impl Fn(usize) -> T,
    ) {
        (self.dimensions, self.count) = (dimensions, vectors.rows());
        let size = (dimensions + 1) * PANEL;
        let panels = self.values.resize(self.count.div_ceil(PANEL) * size).chunks_exact_mut(size);
        for (rows, panel) in crate::blocks(0..vectors.rows(), PANEL).zip(panels) {
            if rows.len() < PANEL {
                panel.fill(T::default());
            }
            panel.iter_mut().zip(rows.clone()).for_each(|(slot, row)| *slot = bias(row));
            vectors.view(T::DTYPE).part(rows, 0..dimensions).transposed().copy_to(
                level,
                &mut panel[PANEL..],
                PANEL,
            );
        }
    }

    /// A vector that has a NaN or an infinity.
    pub fn first_not_finite(&self, level: Level) -> Option<usize> {
        let (at, size) =
            (first_not_finite(level, self.values.get())?, (self.dimensions + 1) * PANEL);
        Some(at / size * PANEL + at % PANEL)
    }

    #[inline(always)]
    pub fn panel(&self, number: usize) -> &[[T; PANEL]] {
        &self.values.get().as_chunks().0[number * (self.dimensions + 1)..][..self.dimensions + 1]
    }

    /// Visits each query's scores, with its place among them, unless none reaches its bar.
    pub fn each_row(
        &self,
        level: Level,
        queries: &[(&[T], f64)],
        scratch: &mut Aligned<T>,
        mut visit: impl FnMut(usize, &[T]) -> Result<()>,
    ) -> Result<()> {
        // The odd line keeps the rows from falling into the same cache sets.
        let stride = self.count.next_multiple_of(PANEL) + 16;
        let scores = scratch.resize(ROWS * stride);
        for (number, group) in queries.chunks(ROWS).enumerate() {
            let vectors = std::array::from_fn(|at| group[at.min(group.len() - 1)].0);
            let highest = dispatch!(level, simd => self.multiply(simd, vectors, scores));
            for (at, &(_, bar)) in group.iter().enumerate() {
                if highest[at].into() >= bar {
                    visit(number * ROWS + at, &scores[at * stride..][..self.count])?;
                }
            }
        }
        Ok(())
    }

    /// Writes each query's scores to a row of `out`. Rows are a whole number of panels long.
    /// Returns, for each query, a value that none of its scores exceeds.
    #[inline(always)]
    fn multiply<S: Simd>(&self, simd: S, queries: [&[T]; ROWS], out: &mut [T]) -> [T; ROWS] {
        // AVX2 has 16 registers where the others that matter have 32.
        match size_of::<T::Native<S>>() {
            32 => self.multiply_by::<S, 2>(simd, queries, out),
            _ => self.multiply_by::<S, 4>(simd, queries, out),
        }
    }

    #[inline(always)]
    fn multiply_by<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        queries: [&[T]; ROWS],
        out: &mut [T],
    ) -> [T; ROWS] {
        let (lanes, stride) = (T::Native::<S>::LEN, out.len() / ROWS);
        let mut highest = [T::Native::<S>::splat(simd, T::from_f64(f64::NEG_INFINITY)); ROWS];
        for first in (0..self.count).step_by(VECTORS * lanes) {
            let sums = chain::<S, T, ROWS, VECTORS>(
                simd,
                queries,
                self.panel(first / PANEL),
                first % PANEL,
            );
            for row in 0..ROWS {
                let out = &mut out[row * stride + first..][..VECTORS * lanes];
                for vector in 0..VECTORS {
                    sums[row][vector].store_slice(&mut out[vector * lanes..][..lanes]);
                    highest[row] = highest[row].max(sums[row][vector]);
                }
            }
        }
        let mut bounds = [T::default(); ROWS];
        for row in 0..ROWS {
            bounds[row] = highest[row].reduce_max();
        }
        bounds
    }
}

#[inline(always)]
fn chain<S: Simd, T: Lane, const QUERIES: usize, const VECTORS: usize>(
    simd: S,
    mut queries: [&[T]; QUERIES],
    panel: &[[T; PANEL]],
    first: usize,
) -> [[T::Native<S>; VECTORS]; QUERIES] {
    let (lanes, lines) = (T::Native::<S>::LEN, &panel[1..]);
    assert!(first <= PANEL - VECTORS * lanes);
    let mut items = [T::Native::<S>::splat(simd, T::default()); VECTORS];
    for vector in 0..VECTORS {
        items[vector] = SimdBase::from_slice(simd, &panel[0][first + vector * lanes..][..lanes]);
    }
    for query in &mut queries {
        *query = &query[..lines.len()];
    }
    let mut sums = [items; QUERIES];
    for dimension in 0..lines.len() {
        for vector in 0..VECTORS {
            items[vector] =
                SimdBase::from_slice(simd, &lines[dimension][first + vector * lanes..][..lanes]);
        }
        for row in 0..QUERIES {
            let factor = T::Native::<S>::splat(simd, queries[row][dimension]);
            for vector in 0..VECTORS {
                sums[row][vector] = items[vector].mul_add_precise(factor, sums[row][vector]);
            }
        }
    }
    sums
}
