//! One pass of up to six queries over the codes of some items.

#![expect(clippy::needless_range_loop, reason = "loops over constants unroll into registers")]

use fearless_simd::{f32x16, prelude::*};

use super::kernel::{ByteDot, Kernel};
use super::{CoarseItems, CoarseQueries, Estimate, Facts, Live};
use crate::embeddings::multiply::{PANEL, ROWS};
use crate::simd::{outlined, set_bits};

type Mask<S> = <<S as Simd>::f32s as SimdBase<S>>::Mask;

/// The most that one pass can take.
pub const MAX_PANELS: usize = 32;

/// The upper bounds in a panel that has some item near some query's bar.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Hit {
    highs: [[f32; PANEL]; ROWS],
    panel: usize,
}

/// What a pass found, and its buffers.
#[derive(Default)]
pub struct Hits {
    /// The words of the group's queries side by side, so that one register addresses them all.
    words: Vec<[i32; ROWS]>,
    panels: Vec<Hit>,
    /// For each query, a bit for each of `panels` that concerns it.
    concerns: [u64; ROWS],
}

/// What the test needs to know of a query.
#[derive(Clone, Copy)]
struct Test {
    scale: f32,
    reach: f32,
    bar: f32,
}

impl CoarseItems {
    /// Finds, for each of up to six queries, every item that may reach its bar.
    pub fn screen(&self, queries: &CoarseQueries, group: &[Live], hits: &mut Hits) {
        let length = queries.words.len() / queries.sizes.len();
        hits.words.resize(length, [0; ROWS]);
        // A place that no query fills passes nothing.
        let mut tests = [Test { scale: 0.0, reach: 0.0, bar: f32::INFINITY }; ROWS];
        for (at, query) in group.iter().enumerate() {
            let own = &queries.words[query.row * length..][..length];
            hits.words.iter_mut().zip(own).for_each(|(line, &word)| line[at] = word);
            let [scale, reach] = queries.sizes[query.row];
            tests[at] = Test { scale, reach, bar: query.bar as f32 };
        }
        let panels = self.facts().len();
        assert!(panels <= MAX_PANELS);
        if hits.panels.len() < panels {
            hits.panels.resize(panels, Hit { highs: [[0.0; PANEL]; ROWS], panel: 0 });
        }
        match self.kernel {
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512(simd) => self.screen_with::<_, 4>(simd, group.len(), &tests, hits),
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2(simd) => self.screen_with::<_, 2>(simd, group.len(), &tests, hits),
            #[cfg(target_arch = "aarch64")]
            Kernel::Neon(simd) => self.screen_with::<_, 4>(simd, group.len(), &tests, hits),
        }
    }

    /// `VECTORS` of sums for each of six queries fill the registers.
    fn screen_with<S: ByteDot, const VECTORS: usize>(
        &self,
        simd: S,
        count: usize,
        tests: &[Test; ROWS],
        hits: &mut Hits,
    ) {
        macro_rules! with_shape {
            ($queries:literal, $vectors:tt) => {
                outlined(
                    simd,
                    #[inline(always)]
                    || self.screen_panels::<S, $queries, $vectors>(simd, tests, hits),
                )
            };
        }
        match count {
            1 => with_shape!(1, 4),
            2 => with_shape!(2, 4),
            3 | 4 => with_shape!(4, VECTORS),
            _ => with_shape!(6, VECTORS),
        }
    }

    #[inline(always)]
    fn screen_panels<S: ByteDot, const QUERIES: usize, const VECTORS: usize>(
        &self,
        simd: S,
        &tests: &[Test; ROWS],
        hits: &mut Hits,
    ) {
        let lanes = S::i32s::LEN;
        let panels = self.codes.get().as_chunks::<PANEL>().0.chunks_exact(self.lines);
        let (words, slots) = (&hits.words[..], &mut hits.panels[..]);
        let mut count = 0;
        for (number, (panel, own)) in panels.zip(self.facts()).enumerate() {
            let hit = &mut slots[count];
            let mut below = Mask::<S>::splat(simd, true);
            for step in 0..PANEL / (VECTORS * lanes) {
                let first = step * VECTORS * lanes;
                let sums = products::<S, QUERIES, VECTORS>(simd, panel, first, words);
                for row in 0..QUERIES {
                    let test = tests[row];
                    for vector in 0..VECTORS {
                        let at = first + vector * lanes;
                        let scale = S::f32s::from_slice(simd, &own.scale[at..at + lanes]);
                        let margin = S::f32s::from_slice(simd, &own.margin[at..at + lanes]);
                        let bias = S::f32s::from_slice(simd, &own.bias[at..at + lanes]);
                        let product = sums[row][vector].to_float::<S::f32s>() * scale;
                        let high = product.mul_add(test.scale, margin.mul_add(test.reach, bias));
                        high.store_slice(&mut hit.highs[row][at..at + lanes]);
                        // NaN is not below.
                        below &= high.simd_lt(test.bar);
                    }
                }
            }
            // If nothing passed, the next panel overwrites this one.
            hit.panel = number;
            count += usize::from(!below.all_true());
        }
        for row in 0..QUERIES {
            let mut concerns = 0;
            for (slot, hit) in slots[..count].iter().enumerate() {
                let mut below = Mask::<S>::splat(simd, true);
                for highs in hit.highs[row].chunks_exact(lanes) {
                    below &= S::f32s::from_slice(simd, highs).simd_lt(tests[row].bar);
                }
                concerns |= u64::from(!below.all_true()) << slot;
            }
            hits.concerns[row] = concerns;
        }
    }

    /// Visits what `screen` let through for the query at place `at` of its group. Items are
    /// numbered from 0, and those that fill up the last panel may be among them.
    #[inline(always)]
    pub fn each_estimate<S: Simd>(
        &self,
        simd: S,
        queries: &CoarseQueries,
        (at, query): (usize, &Live),
        hits: &Hits,
        mut visit: impl FnMut(Estimate),
    ) {
        let [_, reach] = queries.sizes[query.row];
        for hit in set_bits(hits.concerns[at]).map(|slot| &hits.panels[slot]) {
            let (own, highs) = (&self.facts()[hit.panel], &hit.highs[at]);
            let mut below = 0;
            for first in [0, 16, 32, 48] {
                let highs = f32x16::from_slice(simd, &highs[first..first + 16]);
                below |= highs.simd_lt(query.bar as f32).to_bitmask() << first;
            }
            for lane in set_bits(!below) {
                let width =
                    2.0 * own.margin[lane] * reach + 3.0 * self.slack * own.bias[lane].abs();
                let (mut low, mut high) = (highs[lane] - width, highs[lane]);
                if !low.is_finite() {
                    (low, high) = (f32::NEG_INFINITY, f32::INFINITY);
                }
                visit(Estimate { item: (hit.panel * PANEL + lane) as u32, low, high });
            }
        }
    }

    #[inline(always)]
    fn facts(&self) -> &[Facts] {
        bytemuck::cast_slice(self.facts.get())
    }
}

/// The products of the codes of each query with those of some items, from the one at `first`.
#[inline(always)]
fn products<S: ByteDot, const QUERIES: usize, const VECTORS: usize>(
    simd: S,
    panel: &[[i32; PANEL]],
    first: usize,
    words: &[[i32; ROWS]],
) -> [[S::i32s; VECTORS]; QUERIES] {
    let length = S::FORMAT.segment_lines;
    // Wide sums need one segment; saying so keeps the totals out of the registers.
    if !S::FORMAT.has_short_sums || panel.len() <= length {
        return segment_products(simd, panel, first, words);
    }
    let mut totals = [[S::i32s::splat(simd, 0); VECTORS]; QUERIES];
    for (lines, words) in panel.chunks(length).zip(words.chunks(length + 1)) {
        let sums = segment_products::<S, QUERIES, VECTORS>(simd, lines, first, words);
        for row in 0..QUERIES {
            for vector in 0..VECTORS {
                totals[row][vector] += sums[row][vector];
            }
        }
    }
    totals
}

#[inline(always)]
fn segment_products<S: ByteDot, const QUERIES: usize, const VECTORS: usize>(
    simd: S,
    lines: &[[i32; PANEL]],
    first: usize,
    words: &[[i32; ROWS]],
) -> [[S::i32s; VECTORS]; QUERIES] {
    let lanes = S::i32s::LEN;
    assert!(first <= PANEL - VECTORS * lanes);
    let mut items = [S::i32s::splat(simd, 0); VECTORS];
    let mut sums = [items; QUERIES];
    for row in 0..QUERIES {
        sums[row] = [S::i32s::splat(simd, words[0][row]); VECTORS];
    }
    for (line, words) in lines.iter().zip(&words[1..]) {
        for vector in 0..VECTORS {
            items[vector] = S::i32s::from_slice(simd, &line[first + vector * lanes..][..lanes]);
        }
        for row in 0..QUERIES {
            let query = S::i32s::splat(simd, words[row]);
            for vector in 0..VECTORS {
                sums[row][vector] = simd.add_products(sums[row][vector], items[vector], query);
            }
        }
    }
    for row in 0..QUERIES {
        for vector in 0..VECTORS {
            sums[row][vector] = simd.widen_sums(sums[row][vector]);
        }
    }
    sums
}
