//! Counts for many targets in about log2(targets) passes.
//!
//! Like a quicksort that uses only targets as pivots and stops when few are left. The partition
//! is stable, so each target still knows which of its ties came before it.

use std::cmp::Ordering;

use fearless_simd::prelude::*;

use super::Score;
use super::kernel::{Count, Mark, Stretch, read_ahead};
use crate::simd::{low_bits, outlined};

/// Up to this many targets, a sweep for each is quicker than a partition.
const FEW: usize = 6;

/// A mark, and which count it adds to.
pub type Entry<K> = (Mark<<K as Score>::Lane>, usize);

/// Buffers that are reused from row to row.
pub struct Splitter<K: Score> {
    spare_values: Vec<Vec<K::Lane>>,
    spare_entries: Vec<Vec<Entry<K>>>,
    keys: Vec<K::Lane>,
}

struct Side<K: Score> {
    values: Vec<K::Lane>,
    length: usize,
    entries: Vec<Entry<K>>,
}

impl<K: Score> Splitter<K> {
    pub fn new() -> Self {
        Self { spare_values: Vec::new(), spare_entries: Vec::new(), keys: Vec::new() }
    }

    /// Adds each entry's count, plus `higher`, and returns whether any candidate is NaN.
    /// The entries are in the order of their positions.
    pub fn count<S: Simd>(
        &mut self,
        simd: S,
        stretch: &Stretch<'_, K>,
        entries: &[Entry<K>],
        higher: u32,
        counts: &mut [Count],
    ) -> bool {
        if entries.len() <= FEW {
            return outlined(
                simd,
                #[inline(always)]
                || {
                    let mut any_nan = false;
                    for &(mark, slot) in entries {
                        let (count, nan) = stretch.count(simd, mark, u32::MAX);
                        counts[slot] += Count { above: count.above + higher, ..count };
                        any_nan |= nan;
                    }
                    any_nan
                },
            );
        }
        self.keys.clear();
        self.keys.extend(entries.iter().step_by(entries.len() / 8 + 1).map(|(mark, _)| mark.key));
        let middle = self.keys.len() / 2;
        let by_value = |a: &K::Lane, b: &K::Lane| a.partial_cmp(b).unwrap_or(Ordering::Equal);
        let pivot = *self.keys.select_nth_unstable_by(middle, by_value).1;

        let mut sides = [(); 3].map(|()| self.side(stretch.values.len()));
        let any_nan = outlined(
            simd,
            #[inline(always)]
            || partition(simd, stretch, entries, pivot, &mut sides),
        );
        let [low, level, high] = &sides;
        for (mark, slot) in &level.entries {
            let after = level.length.saturating_sub(mark.at + usize::from(mark.inside));
            counts[*slot] += Count {
                above: higher + high.length as u32,
                before: mark.at as u32,
                after: after as u32,
            };
        }
        for (side, higher) in [(high, higher), (low, higher + (high.length + level.length) as u32)]
        {
            let stretch = Stretch { values: &side.values[..side.length], allowed: None };
            self.count(simd, &stretch, &side.entries, higher, counts);
        }
        for side in sides.into_iter().rev() {
            self.spare_values.push(side.values);
            self.spare_entries.push(side.entries);
        }
        any_nan
    }

    fn side(&mut self, length: usize) -> Side<K> {
        let mut values = self.spare_values.pop().unwrap_or_default();
        if values.len() < length + K::LANES {
            values = vec![K::Lane::default(); length + K::LANES];
        }
        let mut entries = self.spare_entries.pop().unwrap_or_default();
        entries.clear();
        Side { values, length: 0, entries }
    }
}

/// Sends values and entries below, at and above `pivot` to the three sides. Values at the pivot
/// are only counted. Returns whether any candidate is NaN.
#[inline(always)]
fn partition<S: Simd, K: Score>(
    simd: S,
    stretch: &Stretch<'_, K>,
    entries: &[Entry<K>],
    pivot: K::Lane,
    sides: &mut [Side<K>; 3],
) -> bool {
    let (whole, rest) = stretch.values.split_at(stretch.values.len() / K::LANES * K::LANES);
    let mut last = [K::Lane::default(); 64];
    last[..rest.len()].copy_from_slice(rest);
    let [low, level, high] = sides;
    let mut sorter = Sorter::<K> {
        pivot,
        low: &mut low.values,
        high: &mut high.values,
        lengths: (0, 0, 0),
        nans: 0,
    };
    let moved = [&mut low.entries, &mut level.entries, &mut high.entries];
    let (mut start, mut waiting) = (0, entries);
    while start <= whole.len() {
        // Vectors with no entry in them need no bookkeeping.
        let stop = waiting.first().map_or(whole.len(), |(mark, _)| mark.at / K::LANES * K::LANES);
        for values in whole[start..stop].chunks_exact(K::LANES) {
            sorter.add(simd, values, stretch.allowed_from(start));
            start += K::LANES;
        }
        // The last vector may be empty; it still places the entries that stand after every value.
        let (values, wanted) = match whole.get(start..start + K::LANES) {
            Some(values) => (values, stretch.allowed_from(start)),
            None if rest.is_empty() => (&last[..K::LANES], 0),
            None => (&last[..K::LANES], stretch.allowed_from(start) & low_bits(rest.len())),
        };
        let lengths = <[usize; 3]>::from(sorter.lengths);
        let bits = sorter.add(simd, values, wanted);
        start += K::LANES;
        while let [(mark, slot), later @ ..] = waiting
            && mark.at < start
        {
            let side = usize::from(mark.key >= pivot) + usize::from(mark.key > pivot);
            let at =
                lengths[side] + (bits[side] & low_bits(mark.at % K::LANES)).count_ones() as usize;
            moved[side].push((Mark { at, ..*mark }, *slot));
            waiting = later;
        }
    }
    let Sorter { lengths, nans, .. } = sorter;
    (low.length, level.length, high.length) = lengths;
    nans != 0
}

struct Sorter<'a, K: Score> {
    pivot: K::Lane,
    low: &'a mut [K::Lane],
    high: &'a mut [K::Lane],
    lengths: (usize, usize, usize),
    nans: u64,
}

impl<K: Score> Sorter<'_, K> {
    /// Returns which of the wanted lanes went to each side.
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, values: &[K::Lane], wanted: u64) -> [u64; 3] {
        let raw = read_ahead::<S, K>(simd, values);
        let keys = K::keys(raw);
        let (below, above) = (
            keys.simd_lt(self.pivot).to_bitmask() & wanted,
            keys.simd_gt(self.pivot).to_bitmask() & wanted,
        );
        let level = wanted & low_bits(K::LANES) & !(below | above);
        self.nans |= K::nans(simd, raw).to_bitmask() & wanted;
        // Merging into `raw` avoids the zeroing form, which on some processors waits for its last
        // use.
        raw.compress_merge(SimdMask::from_bitmask(simd, below), raw)
            .store_slice(&mut self.low[self.lengths.0..][..K::LANES]);
        raw.compress_merge(SimdMask::from_bitmask(simd, above), raw)
            .store_slice(&mut self.high[self.lengths.2..][..K::LANES]);
        let count = |bits: u64| bits.count_ones() as usize;
        self.lengths = (
            self.lengths.0 + count(below),
            self.lengths.1 + count(level),
            self.lengths.2 + count(above),
        );
        [below, level, above]
    }
}
