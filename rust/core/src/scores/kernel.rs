//! The counting kernel, written once for every number type and instruction set.

use std::ops::{AddAssign, Range};

use fearless_simd::prelude::*;

use super::Score;
use crate::simd::{READ_AHEAD, low_bits, prefetch};

/// How many candidates beat a target, and how many tie before and after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub above: u32,
    pub before: u32,
    pub after: u32,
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

#[derive(Clone, Copy, Default)]
struct Sweep {
    above: u32,
    equal: u32,
    nans: u64,
}

impl<K: Score> Stretch<'_, K> {
    /// The bits of `allowed` from `start` to the end of its word.
    #[inline(always)]
    pub fn allowed_from(&self, start: usize) -> u64 {
        self.allowed.map_or(u64::MAX, |words| words[start / 64] >> (start % 64))
    }

    /// The target's count within the stretch, and whether any candidate is NaN.
    #[inline(always)]
    pub fn count<S: Simd>(&self, simd: S, mark: Mark<K::Lane>) -> (Count, bool) {
        // Stopping at the target tells earlier ties from later ones. On a short row the stop costs
        // more than counting again in the rare case of a tie.
        let split = if self.values.len() > 512 { mark.at & !63 } else { 0 };
        let head = self.sweep(simd, 0..split, mark.key);
        let tail = self.sweep(simd, split..self.values.len(), mark.key);
        let others = tail.equal.saturating_sub(mark.inside.into());
        let near = if others > 0 { self.sweep(simd, split..mark.at, mark.key).equal } else { 0 };
        let (above, before) = (head.above + tail.above, head.equal + near);
        (Count { above, before, after: others.saturating_sub(near) }, head.nans | tail.nans != 0)
    }

    /// `range` starts at a multiple of 64.
    #[inline(always)]
    fn sweep<S: Simd>(&self, simd: S, range: Range<usize>, key: K::Lane) -> Sweep {
        let mut sum = Sweep::default();
        if self.values.len() < K::LANES {
            for index in range {
                let (raw, allowed) = (self.values[index], self.allowed_from(index) & 1 == 1);
                sum.above += u32::from(allowed & (K::key(raw) > key));
                sum.equal += u32::from(allowed & (K::key(raw) == key));
                sum.nans |= u64::from(allowed & K::is_nan(raw));
            }
            return sum;
        }
        let vectors = self.values[range.clone()].chunks_exact(K::LANES);
        let left = vectors.remainder().len();
        if self.allowed.is_none() {
            for values in vectors {
                sum.add::<S, K>(simd, values, key, u64::MAX);
            }
        } else {
            for (index, values) in vectors.enumerate() {
                sum.add::<S, K>(
                    simd,
                    values,
                    key,
                    self.allowed_from(range.start + index * K::LANES),
                );
            }
        }
        if left > 0 {
            // The last vector reaches back over values already counted, rather than past the end.
            let start = range.end - left;
            let from = start.min(self.values.len() - K::LANES);
            let wanted = (self.allowed_from(start) & low_bits(left)) << (start - from);
            sum.add::<S, K>(simd, &self.values[from..from + K::LANES], key, wanted);
        }
        sum
    }
}

impl Sweep {
    #[inline(always)]
    fn add<S: Simd, K: Score>(&mut self, simd: S, values: &[K::Lane], key: K::Lane, wanted: u64) {
        prefetch(values.as_ptr().wrapping_byte_add(READ_AHEAD));
        let raw = K::Vector::<S>::from_slice(simd, values);
        let keys = K::keys(raw);
        self.above += (keys.simd_gt(key).to_bitmask() & wanted).count_ones();
        self.equal += (keys.simd_eq(key).to_bitmask() & wanted).count_ones();
        self.nans |= K::nans(raw) & wanted;
    }
}
