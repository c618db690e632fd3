//! The counting kernel, written once for every number type and instruction set.

use std::ops::{AddAssign, Range};

use fearless_simd::prelude::*;

use super::score::{Mask, Score};
use crate::simd::{READ_AHEAD, low_bits, prefetch};

/// How many candidates beat a target, and how many tie before and after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub above: u32,
    pub before: u32,
    pub after: u32,
}

impl Count {
    /// What one candidate adds to a target's count.
    #[inline(always)]
    pub fn of<T: PartialOrd>(
        (key, column): (T, u32),
        (target_key, target_column): (T, u32),
    ) -> Self {
        let is_tied = key == target_key;
        Self {
            above: u32::from(key > target_key),
            before: u32::from(is_tied & (column < target_column)),
            after: u32::from(is_tied & (column > target_column)),
        }
    }
}

impl AddAssign for Count {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.above += other.above;
        self.before += other.before;
        self.after += other.after;
    }
}

/// Part of a row of scores.
pub struct Stretch<'a, K: Score> {
    pub values: &'a [K::Lane],
    /// A bit for each value that is a candidate; `None` if all are.
    pub allowed: Option<&'a [u64]>,
}

/// A target as one stretch sees it.
#[derive(Clone, Copy, Debug)]
pub struct Mark<Lane> {
    pub key: Lane,
    /// How many of the stretch's values stand before the target.
    pub at: usize,
    /// Whether the value at `at` is the target's own.
    pub inside: bool,
}

/// Few enough for a count to fit any lane, and the step in which a row is left early.
const SWEEP_VECTORS: usize = 64;

#[derive(Clone, Copy, Default)]
struct Sweep {
    above: u32,
    equal: u32,
    has_nan: bool,
}

impl<K: Score> Stretch<'_, K> {
    /// The bits of `allowed` from `start` to the end of its word.
    #[inline(always)]
    pub fn allowed_from(&self, start: usize) -> u64 {
        self.allowed.map_or(u64::MAX, |words| words[start / 64] >> (start % 64))
    }

    /// Whether every value in `range` is a candidate. It starts at a multiple of 64.
    #[inline(always)]
    pub fn allows_all(&self, range: Range<usize>) -> bool {
        let words = self.allowed.map(|words| &words[range.start / 64..range.end.div_ceil(64)]);
        words.is_none_or(|words| words.iter().all(|&word| word == u64::MAX))
    }

    /// The target's count within the stretch, and whether any candidate that was read is NaN.
    /// Once `enough` candidates beat the target, the rest is not read.
    #[inline(always)]
    pub fn count<S: Simd>(&self, simd: S, mark: Mark<K::Lane>, enough: u32) -> (Count, bool) {
        let length = self.values.len();
        if length <= SWEEP_VECTORS * K::LANES && enough > 0 {
            // A short row with no tie is over before the loop below has been set up.
            let sweep = self.sweep(simd, 0..length, mark.key);
            if sweep.equal == u32::from(mark.inside) {
                return (Count { above: sweep.above, before: 0, after: 0 }, sweep.has_nan);
            }
        }
        let (mut count, mut has_nan) = (Count::default(), false);
        let mut start = 0;
        while start < self.values.len() && count.above < enough {
            let end = self.values.len().min(start + SWEEP_VECTORS * K::LANES);
            let holds_target = mark.inside && (start..end).contains(&mark.at);
            let expects_ties = holds_target || count.before + count.after > 0;
            if !expects_ties && let Some(above) = self.quick_sweep(simd, start..end, mark.key) {
                count.above += above;
                start = end;
                continue;
            }
            let sweep = self.sweep(simd, start..end, mark.key);
            let tied = sweep.equal.saturating_sub(holds_target.into());
            if tied > 0 {
                let before = match mark.at {
                    at if at <= start => 0,
                    at if at >= end => tied,
                    at => self.sweep(simd, start..at, mark.key).equal,
                };
                count += Count { above: 0, before, after: tied.saturating_sub(before) };
            }
            count.above += sweep.above;
            has_nan |= sweep.has_nan;
            start = end;
        }
        (count, has_nan)
    }

    /// How many values beat the key, if all are candidates and none ties or is NaN. That is the
    /// rule, and takes half the instructions of a `sweep`.
    #[inline(always)]
    fn quick_sweep<S: Simd>(&self, simd: S, range: Range<usize>, key: K::Lane) -> Option<u32> {
        if range.len() < SWEEP_VECTORS * K::LANES || !self.allows_all(range.clone()) {
            return None;
        }
        let mut differ = Mask::<S, K>::splat(simd, true);
        let mut above = Mask::<S, K>::splat(simd, false).to_vector();
        for values in self.values[range][..SWEEP_VECTORS * K::LANES].chunks_exact(K::LANES) {
            let raw = read_ahead::<S, K>(simd, values);
            above -= K::keys(raw).simd_gt(key).to_vector();
            differ &= K::differ(simd, raw, key);
        }
        if differ.all_true() { Some(Lanes::<S, K>::total(above)) } else { None }
    }

    /// `range` starts at a multiple of 64.
    #[inline(always)]
    fn sweep<S: Simd>(&self, simd: S, range: Range<usize>, key: K::Lane) -> Sweep {
        if self.values.len() < K::LANES {
            let mut sum = Sweep::default();
            for index in range {
                let (raw, allowed) = (self.values[index], self.allowed_from(index) & 1 == 1);
                sum.above += u32::from(allowed & (K::key(raw) > key));
                sum.equal += u32::from(allowed & (K::key(raw) == key));
                sum.has_nan |= allowed & K::is_nan(raw);
            }
            return sum;
        }
        let mut lanes = Lanes::<S, K>::new(simd, key);
        let vectors = self.values[range.clone()].chunks_exact(K::LANES);
        let left = vectors.remainder().len();
        if self.allows_all(range.clone()) {
            for values in vectors {
                lanes.add(values, SimdMask::splat(simd, true));
            }
        } else {
            for (index, values) in vectors.enumerate() {
                let wanted = self.allowed_from(range.start + index * K::LANES);
                lanes.add(values, SimdMask::from_bitmask(simd, wanted));
            }
        }
        if left > 0 {
            // The last vector reaches back over values already counted, rather than past the end.
            let start = range.end - left;
            let from = start.min(self.values.len() - K::LANES);
            let wanted = (self.allowed_from(start) & low_bits(left)) << (start - from);
            lanes.add(&self.values[from..from + K::LANES], SimdMask::from_bitmask(simd, wanted));
        }
        lanes.finish()
    }
}

/// Loads a vector, and asks for the memory that a scan will need soon.
#[inline(always)]
pub fn read_ahead<S: Simd, K: Score>(simd: S, values: &[K::Lane]) -> K::Vector<S> {
    prefetch(values.as_ptr().wrapping_byte_add(READ_AHEAD));
    SimdBase::from_slice(simd, values)
}

type Counts<S, K> = <Mask<S, K> as SimdMask<S>>::Ints;

/// A count in each lane. Turning comparisons into bits to count is slow on AVX2 and NEON.
struct Lanes<S: Simd, K: Score> {
    simd: S,
    key: K::Lane,
    above: Counts<S, K>,
    equal: Counts<S, K>,
    nans: Mask<S, K>,
}

impl<S: Simd, K: Score> Lanes<S, K> {
    #[inline(always)]
    fn new(simd: S, key: K::Lane) -> Self {
        let none = Mask::<S, K>::splat(simd, false);
        Self { simd, key, above: none.to_vector(), equal: none.to_vector(), nans: none }
    }

    #[inline(always)]
    fn add(&mut self, values: &[K::Lane], wanted: Mask<S, K>) {
        let raw = read_ahead::<S, K>(self.simd, values);
        let keys = K::keys(raw);
        // True is -1.
        self.above -= (keys.simd_gt(self.key) & wanted).to_vector();
        self.equal -= (keys.simd_eq(self.key) & wanted).to_vector();
        self.nans |= K::nans(self.simd, raw) & wanted;
    }

    #[inline(always)]
    fn total(counts: Counts<S, K>) -> u32 {
        match K::LANES {
            // The sum of all lanes does not fit a byte.
            64 => counts.as_slice().iter().map(|&count| count.into() as u32).sum(),
            _ => counts.reduce_sum().into() as u32,
        }
    }

    #[inline(always)]
    fn finish(self) -> Sweep {
        Sweep {
            above: Self::total(self.above),
            equal: Self::total(self.equal),
            has_nan: self.nans.any_true(),
        }
    }
}
