//! Proves, with 8-bit dot products, that most items score below a target.
//!
//! A vector x is written `scale * codes + rest`. For a query q and an item i, the product of the
//! codes misses the true one by at most `|q| |rest_i| + |rest_q| (|i| + |rest_i|)`. That is at most
//! `reach_q * margin_i`, where
//!
//! ```text
//! reach_q  = max(|q| + |rest_q|, |rest_q| / RATIO)
//! margin_i = |rest_i| + RATIO |i|
//! ```
//!
//! The exact chain is within about `dimensions * 2^-24 * (|q| |i| + |bias|)` of the true product,
//! and the norms and the test itself err by less. `slack` covers all of that several times over.
//! The bound assumes no overflow and harmless underflow; a vector outside `SAFE` always passes.

use std::ops::RangeInclusive;

use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*};

use super::Embeddings;
use super::multiply::{Aligned, Lane, PANEL, Panels, ROWS};
use crate::matrix::{DType, Tile};

/// About what `|rest| / |x|` comes to. Any value gives a true bound; this one gives a tight one.
const RATIO: f32 = 0.007;
/// For a vector's largest entry.
const SAFE: RangeInclusive<f32> = 1e-9..=1e9;

/// Only AVX-512 multiplies bytes so much faster than floats that screening pays.
pub fn is_available<T: Lane>(input: &Embeddings<'_>) -> bool {
    #[cfg(target_arch = "x86_64")]
    let has_vnni = input.level.as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    let has_vnni = false;
    has_vnni && T::DTYPE == DType::F32 && (8..=1 << 14).contains(&input.dimensions())
}

fn slack(dimensions: usize) -> f32 {
    (dimensions + 16) as f32 / (1 << 22) as f32
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Facts {
    scale: [f32; PANEL],
    norm: [f32; PANEL],
    rest: [f32; PANEL],
    margin: [f32; PANEL],
    /// Rounded up.
    bias: [f32; PANEL],
    /// Takes back the 128 that is added to a query's codes to make them unsigned.
    offset: [i32; PANEL],
}

/// Panels in 8 bits. Each lane of a line holds the codes of four dimensions.
#[derive(Default)]
pub struct Coarse {
    codes: Aligned<i32>,
    facts: Aligned<f32>,
    lines: usize,
}

impl Coarse {
    pub fn fill<T: Lane>(&mut self, level: Level, panels: &Panels<T>) {
        let count = panels.count.div_ceil(PANEL);
        self.lines = panels.dimensions.div_ceil(4);
        let codes = self
            .codes
            .resize(count * self.lines * PANEL)
            .as_chunks_mut()
            .0
            .chunks_exact_mut(self.lines);
        let facts = bytemuck::cast_slice_mut(self.facts.resize(count * size_of::<Facts>() / 4));
        dispatch!(level, simd => for (number, (codes, facts)) in codes.zip(facts).enumerate() {
            let panel = bytemuck::cast_slice::<T, f32>(panels.panel(number).as_flattened()).as_chunks().0;
            for first in (0..PANEL).step_by(16) {
                quantise(simd, panel, first, codes, facts);
            }
        });
    }

    fn panels(&self) -> impl Iterator<Item = (&[[i32; PANEL]], &Facts)> {
        self.codes
            .get()
            .as_chunks()
            .0
            .chunks_exact(self.lines)
            .zip(bytemuck::cast_slice(self.facts.get()))
    }

    /// Sets, in a row of `bits` for each query, the bit of every item that may reach its bar.
    pub fn screen(
        &self,
        level: Level,
        queries: &CoarseQueries,
        group: [(usize, f64); ROWS],
        bits: &mut [u64],
    ) {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = level.as_avx512() {
            return vnni::screen(avx512, self, queries, group, bits);
        }
        unreachable!(
            "{level:?} cannot screen {} queries for {group:?} into {bits:?}",
            queries.sizes.len()
        );
    }
}

/// Sixteen of a panel's vectors, from the one at `first`.
#[inline(always)]
fn quantise<S: Simd>(
    simd: S,
    panel: &[[f32; PANEL]],
    first: usize,
    codes: &mut [[i32; PANEL]],
    facts: &mut Facts,
) {
    let (lanes, lines, zero) = (first..first + 16, &panel[1..], f32x16::splat(simd, 0.0));
    let mut largest = zero;
    for line in lines {
        largest = largest.max(f32x16::from_slice(simd, &line[lanes.clone()]).abs());
    }
    let too_large = largest.simd_gt(*SAFE.end());
    let scale = largest.max(*SAFE.start()) / 127.0;
    let inverse = f32x16::splat(simd, 1.0) / scale;
    let (mut norm, mut rest, mut total) = (zero, zero, i32x16::splat(simd, 0));
    for (four, out) in lines.chunks(4).zip(codes) {
        let mut packed = i32x16::splat(simd, 0);
        for (step, line) in four.iter().enumerate() {
            let value = f32x16::from_slice(simd, &line[lanes.clone()]);
            let rounded = (value * inverse).round_ties_even();
            let (left, code) = ((-rounded).mul_add(scale, value), rounded.to_int::<i32x16<S>>());
            (norm, rest, total) =
                (value.mul_add(value, norm), left.mul_add(left, rest), total + code);
            packed |= (code & 0xFF) << (8 * step as u32);
        }
        packed.store_slice(&mut out[lanes.clone()]);
    }
    let (norm, rest, slack) = (norm.sqrt(), rest.sqrt(), slack(lines.len()));
    // The constant stands for squares that underflowed.
    let margin = (norm * (RATIO + slack) + rest + 1e-15) * (1.0 + slack);
    let bias = f32x16::from_slice(simd, &panel[0][lanes.clone()]);
    too_large.select(zero, scale).store_slice(&mut facts.scale[lanes.clone()]);
    too_large
        .select(f32x16::splat(simd, f32::INFINITY), margin)
        .store_slice(&mut facts.margin[lanes.clone()]);
    norm.store_slice(&mut facts.norm[lanes.clone()]);
    rest.store_slice(&mut facts.rest[lanes.clone()]);
    bias.abs().mul_add(slack, bias).store_slice(&mut facts.bias[lanes.clone()]);
    (total * -128).store_slice(&mut facts.offset[lanes]);
}

pub struct CoarseQueries {
    /// Each query's codes plus 128, four to a word.
    codes: Vec<i32>,
    /// Each query's scale and reach.
    sizes: Vec<[f32; 2]>,
}

impl CoarseQueries {
    pub fn of(level: Level, values: &[f32], dimensions: usize) -> Self {
        let (mut panels, mut coarse) = (Panels::default(), Coarse::default());
        let mut queries = Self { codes: Vec::with_capacity(values.len() / 4), sizes: Vec::new() };
        for values in values.chunks(PANEL * dimensions) {
            panels.pack(
                level,
                Tile::of(values, values.len() / dimensions, dimensions, dimensions),
                dimensions,
                |_| 0.0,
            );
            coarse.fill(level, &panels);
            for ((lines, facts), lane) in
                coarse.panels().flat_map(|panel| (0..panels.count).map(move |lane| (panel, lane)))
            {
                queries.codes.extend(lines.iter().map(|line| line[lane] ^ 0x8080_8080_u32 as i32));
                let (scale, norm, rest) = (facts.scale[lane], facts.norm[lane], facts.rest[lane]);
                let reach = (norm + rest).max(rest / RATIO) * (1.0 + slack(dimensions));
                let is_safe = scale > 0.0 && norm >= *SAFE.start();
                queries.sizes.push(if is_safe { [scale, reach] } else { [0.0, f32::INFINITY] });
            }
        }
        queries
    }
}

#[cfg(target_arch = "x86_64")]
mod vnni {
    use std::arch::x86_64::*;

    use bytemuck::must_cast_ref;

    use super::{Coarse, CoarseQueries, PANEL, ROWS};

    #[inline(always)]
    fn quarter<T: bytemuck::Pod, V: bytemuck::Pod>(line: &[T; PANEL], at: usize) -> V {
        bytemuck::must_cast(must_cast_ref::<_, [[T; 16]; 4]>(line)[at])
    }

    fearless_simd::kernel!(
        #[expect(
            clippy::needless_range_loop,
            reason = "indexed loops over constants unroll into registers"
        )]
        pub fn screen(
            _avx512: Avx512,
            items: &Coarse,
            queries: &CoarseQueries,
            group: [(usize, f64); ROWS],
            bits: &mut [u64],
        ) {
            let (lines, words) = (items.lines, bits.len() / ROWS);
            let codes = group.map(|(row, _)| &queries.codes[row * lines..][..lines]);
            let sizes =
                group.map(|(row, bar)| [queries.sizes[row][0], queries.sizes[row][1], bar as f32]);
            for (word, (panel, facts)) in items.panels().enumerate() {
                let mut sums =
                    [[0, 1, 2, 3].map(|at| quarter::<_, __m512i>(&facts.offset, at)); ROWS];
                let panel = &panel[..lines];
                for line in 0..lines {
                    for row in 0..ROWS {
                        let query = _mm512_set1_epi32(codes[row][line]);
                        for at in 0..4 {
                            sums[row][at] = _mm512_dpbusd_epi32(
                                sums[row][at],
                                query,
                                quarter(&panel[line], at),
                            );
                        }
                    }
                }
                for row in 0..ROWS {
                    let [scale, reach, bar] = sizes[row];
                    let mut masks = [0u16; 4];
                    for at in 0..4 {
                        let product = _mm512_mul_ps(
                            _mm512_cvtepi32_ps(sums[row][at]),
                            quarter(&facts.scale, at),
                        );
                        let doubt = _mm512_fmadd_ps(
                            _mm512_set1_ps(reach),
                            quarter(&facts.margin, at),
                            quarter(&facts.bias, at),
                        );
                        let most = _mm512_fmadd_ps(product, _mm512_set1_ps(scale), doubt);
                        // "Not less" is also true of NaN.
                        masks[at] = _mm512_cmp_ps_mask::<_CMP_NLT_UQ>(most, _mm512_set1_ps(bar));
                    }
                    bits[row * words + word] = bytemuck::must_cast(masks);
                }
            }
        }
    );
}
