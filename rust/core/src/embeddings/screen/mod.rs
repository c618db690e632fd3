//! Proves, with 8-bit dot products, that most items score below a target.
//!
//! A vector x is written `scale * codes + rest`. For a query q and an item i, the product of the
//! codes misses the true one by at most `|q| |rest_i| + |rest_q| (|i| + |rest_i|)`. That is at most
//! `reach_q * margin_i`, where
//!
//! ```text
//! reach_q  = max(|q| + |rest_q|, |rest_q| / ratio)
//! margin_i = |rest_i| + ratio |i|
//! ```
//!
//! The exact chain is within about `dimensions * 2^-24 * (|q| |i| + |bias|)` of the true product,
//! and the norms and the test itself err by less. `slack` covers all of that several times over.
//! The bound assumes no overflow and harmless underflow; a vector outside `SAFE` always passes.

mod kernel;
mod quantize;

use fearless_simd::{dispatch, f32x16, prelude::*};

use kernel::ByteDot;
pub use kernel::Kernel;
use quantize::{Sizes, quantize};

use super::multiply::{Aligned, Lane, PANEL, Panels};
use crate::matrix::Tile;

/// A query, and the score that an item must reach to matter to it.
#[derive(Clone, Copy, Default)]
pub struct Live {
    pub row: usize,
    pub bar: f64,
}

pub fn slack(dimensions: usize) -> f32 {
    (dimensions + 16) as f32 / (1 << 22) as f32
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Facts {
    scale: [f32; PANEL],
    margin: [f32; PANEL],
    /// Rounded up.
    bias: [f32; PANEL],
}

/// Panels in 8 bits. Each lane of a line holds the codes of four dimensions.
#[derive(Clone)]
pub struct CoarseItems {
    kernel: Kernel,
    codes: Aligned<i32>,
    facts: Aligned<f32>,
    lines: usize,
}

pub struct CoarseQueries {
    /// Each query's codes, four to a word.
    codes: Vec<i32>,
    /// For each query and segment, what its sums start from.
    starts: Vec<i32>,
    /// Each query's scale and reach.
    sizes: Vec<[f32; 2]>,
}

impl CoarseItems {
    pub fn new(kernel: Kernel, count: usize, dimensions: usize) -> Self {
        let (panels, lines) = (count.div_ceil(PANEL), dimensions.div_ceil(4));
        let mut items =
            Self { kernel, codes: Aligned::default(), facts: Aligned::default(), lines };
        items.codes.resize(panels * lines * PANEL);
        items.facts.resize(panels * size_of::<Facts>() / 4);
        items
    }

    /// From the first of `panels`.
    pub fn set_panel(&mut self, number: usize, panels: &Panels<f32>) {
        let (panel, format) = (panels.panel(0), self.kernel.format());
        let codes =
            &mut self.codes.get_mut().as_chunks_mut().0[number * self.lines..][..self.lines];
        let facts = &mut bytemuck::cast_slice_mut::<_, Facts>(self.facts.get_mut())[number];
        let slack = slack(panels.dimensions);
        dispatch!(self.kernel.level(), simd => for first in (0..PANEL).step_by(16) {
            let lanes = first..first + 16;
            let Sizes { scale, norm, rest } = quantize(simd, &panel[1..], first, format, format.item, codes);
            // The constant stands for squares that underflowed.
            let margin = (norm * (format.ratio + slack) + rest + 1e-15) * (1.0 + slack);
            let bias = f32x16::from_slice(simd, &panel[0][lanes.clone()]);
            scale.store_slice(&mut facts.scale[lanes.clone()]);
            margin.store_slice(&mut facts.margin[lanes.clone()]);
            bias.abs().mul_add(slack, bias).store_slice(&mut facts.bias[lanes]);
        });
    }

    /// Sets, in a row of `bits` for each of up to six queries, the bit of every item that may reach
    /// its bar.
    pub fn screen(&self, queries: &CoarseQueries, group: &[Live], bits: &mut [u64]) {
        match self.kernel {
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512(simd) => self.screen_with::<_, 4>(simd, queries, group, bits),
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2(simd) => self.screen_with::<_, 2>(simd, queries, group, bits),
            #[cfg(target_arch = "aarch64")]
            Kernel::Neon(simd) => self.screen_with::<_, 4>(simd, queries, group, bits),
        }
    }

    /// `VECTORS` of sums for each of six queries fill the registers.
    fn screen_with<S: ByteDot, const VECTORS: usize>(
        &self,
        simd: S,
        queries: &CoarseQueries,
        group: &[Live],
        bits: &mut [u64],
    ) {
        match group.len() {
            1 => self.screen_rows::<S, 1, 4>(simd, queries, group, bits),
            2 => self.screen_rows::<S, 2, 4>(simd, queries, group, bits),
            3 | 4 => self.screen_rows::<S, 4, VECTORS>(simd, queries, group, bits),
            _ => self.screen_rows::<S, 6, VECTORS>(simd, queries, group, bits),
        }
    }

    #[expect(clippy::needless_range_loop, reason = "loops over constants unroll into registers")]
    fn screen_rows<S: ByteDot, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        queries: &CoarseQueries,
        group: &[Live],
        bits: &mut [u64],
    ) {
        let (lines, lanes) = (self.lines, S::i32s::LEN);
        let segments = lines.div_ceil(S::FORMAT.segment_lines);
        let group: [Live; ROWS] = std::array::from_fn(|at| group[at.min(group.len() - 1)]);
        let codes = group.map(|query| &queries.codes[query.row * lines..][..lines]);
        let starts = group.map(|query| &queries.starts[query.row * segments..][..segments]);
        let sizes = group.map(|query| queries.sizes[query.row]);
        let bars = group.map(|query| query.bar as f32);
        let facts: &[Facts] = bytemuck::cast_slice(self.facts.get());
        let panels = self.codes.get().as_chunks::<PANEL>().0.chunks_exact(lines);
        simd.vectorize(
            #[inline(always)]
            || {
                for (word, (panel, own)) in panels.zip(facts).enumerate() {
                    let mut words = [0; ROWS];
                    for first in (0..PANEL).step_by(VECTORS * lanes) {
                        let sums = products::<S, ROWS, VECTORS>(simd, panel, first, codes, starts);
                        for vector in 0..VECTORS {
                            let at = first + vector * lanes;
                            let scale = S::f32s::from_slice(simd, &own.scale[at..at + lanes]);
                            let margin = S::f32s::from_slice(simd, &own.margin[at..at + lanes]);
                            let bias = S::f32s::from_slice(simd, &own.bias[at..at + lanes]);
                            for row in 0..ROWS {
                                let [query_scale, reach] = sizes[row];
                                let product = sums[row][vector].to_float::<S::f32s>() * scale;
                                let most =
                                    product.mul_add(query_scale, margin.mul_add(reach, bias));
                                // "Not less" is also true of NaN.
                                words[row] |= (!most.simd_lt(bars[row])).to_bitmask() << at;
                            }
                        }
                    }
                    for row in 0..ROWS {
                        bits[row * facts.len() + word] = words[row];
                    }
                }
            },
        )
    }
}

/// The products of the codes of each query with those of some items, from the one at `first`.
#[inline(always)]
fn products<S: ByteDot, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    panel: &[[i32; PANEL]],
    first: usize,
    codes: [&[i32]; ROWS],
    starts: [&[i32]; ROWS],
) -> [[S::i32s; VECTORS]; ROWS] {
    let lanes = S::i32s::LEN;
    assert!(first <= PANEL - VECTORS * lanes);
    let zeros = [S::i32s::splat(simd, 0); VECTORS];
    let mut totals = [zeros; ROWS];
    for (segment, lines) in panel.chunks(S::FORMAT.segment_lines).enumerate() {
        let (mut sums, mut queries) = ([zeros; ROWS], codes);
        for row in 0..ROWS {
            sums[row] = [S::i32s::splat(simd, starts[row][segment]); VECTORS];
            queries[row] = &codes[row][segment * S::FORMAT.segment_lines..][..lines.len()];
        }
        for line in 0..lines.len() {
            let mut items = zeros;
            for vector in 0..VECTORS {
                items[vector] =
                    S::i32s::from_slice(simd, &lines[line][first + vector * lanes..][..lanes]);
            }
            for row in 0..ROWS {
                let query = S::i32s::splat(simd, queries[row][line]);
                for vector in 0..VECTORS {
                    sums[row][vector] = simd.add_products(sums[row][vector], items[vector], query);
                }
            }
        }
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                let sum = simd.widen_sums(sums[row][vector]);
                totals[row][vector] = if segment == 0 { sum } else { totals[row][vector] + sum };
            }
        }
        if !S::FORMAT.has_short_sums {
            // There is one segment; saying so keeps the totals out of the registers.
            break;
        }
    }
    totals
}

impl CoarseQueries {
    pub fn of<T: Lane>(kernel: Kernel, values: &[T], dimensions: usize) -> Self {
        let (format, slack) = (kernel.format(), slack(dimensions));
        let mut queries = Self { codes: Vec::new(), starts: Vec::new(), sizes: Vec::new() };
        let mut panels = Panels::default();
        let mut lines = vec![[0; PANEL]; dimensions.div_ceil(4)];
        for values in values.chunks(PANEL * dimensions) {
            let values: Vec<_> = values.iter().map(|&value| value.into() as f32).collect();
            let tile = Tile::of(&values, values.len() / dimensions, dimensions, dimensions);
            panels.pack(kernel.level(), tile, dimensions, |_| 0.0);
            for first in (0..panels.count).step_by(16) {
                let [scales, norms, rests] = dispatch!(kernel.level(), simd => {
                    let own = quantize(simd, &panels.panel(0)[1..], first, format, format.query, &mut lines);
                    [*own.scale, *own.norm, *own.rest]
                });
                for lane in 0..(panels.count - first).min(16) {
                    let start = queries.codes.len();
                    queries.codes.extend(lines.iter().map(|line| line[first + lane]));
                    let segments = queries.codes[start..].chunks(format.segment_lines);
                    queries.starts.extend(segments.map(|codes| format.start(codes)));
                    let (norm, rest) = (norms[lane], rests[lane]);
                    let reach = (norm + rest).max(rest / format.ratio) * (1.0 + slack);
                    let is_safe = norm >= *quantize::SAFE.start() && reach.is_finite();
                    queries.sizes.push(if is_safe {
                        [scales[lane], reach]
                    } else {
                        [0.0, f32::INFINITY]
                    });
                }
            }
        }
        queries
    }
}
