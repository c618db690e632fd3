//! The k best candidates so far. Of two that tie, the lower column is the better.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use fearless_simd::prelude::*;

use super::kernel::{Count, Stretch};
use super::score::{Mask, Score};
use crate::simd::{READ_AHEAD, low_bits, prefetch, set_bits};

/// The better of two is the lesser.
pub struct Candidate<K: Score> {
    order: u128,
    pub key: K::Lane,
}

impl<K: Score> Candidate<K> {
    #[inline(always)]
    pub fn new(key: K::Lane, column: u32) -> Self {
        let falling = (K::ordinal(key) ^ i64::MAX) as u64;
        Self { order: u128::from(falling) << 64 | u128::from(column), key }
    }

    pub fn column(&self) -> u32 {
        self.order as u32
    }

    /// The count of a target among candidates that are sorted, best first.
    pub fn count_in(sorted: &[Self], key: K::Lane, column: u32) -> Count {
        let ahead_of = |column| sorted.partition_point(|own| *own < Self::new(key, column)) as u32;
        let above = ahead_of(0);
        Count {
            above,
            before: ahead_of(column) - above,
            after: ahead_of(u32::MAX) - ahead_of(column + 1),
        }
    }
}

impl<K: Score> Ord for Candidate<K> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        self.order.cmp(&other.order)
    }
}

impl<K: Score> PartialOrd for Candidate<K> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: Score> PartialEq for Candidate<K> {
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl<K: Score> Eq for Candidate<K> {}

pub struct Best<K: Score> {
    k: usize,
    /// The worst is on top.
    heap: BinaryHeap<Candidate<K>>,
}

impl<K: Score> Best<K> {
    pub fn new(k: usize) -> Self {
        Self { k, heap: BinaryHeap::with_capacity(k.min(1024)) }
    }

    /// The key of the k-th best, once there are k.
    #[inline(always)]
    pub fn bar(&self) -> Option<K::Lane> {
        self.heap.peek().filter(|_| self.heap.len() == self.k).map(|worst| worst.key)
    }

    #[inline(always)]
    pub fn offer(&mut self, key: K::Lane, column: u32) {
        let candidate = Candidate::new(key, column);
        if self.heap.len() < self.k {
            self.heap.push(candidate);
        } else if let Some(mut worst) = self.heap.peek_mut().filter(|worst| candidate < **worst) {
            *worst = candidate;
        }
    }

    /// Best first.
    pub fn into_sorted(self) -> Vec<Candidate<K>> {
        let mut all = self.heap.into_vec();
        all.sort_unstable();
        all
    }

    /// Offers a stretch whose columns, from `first_column` on, come after all earlier ones.
    /// Returns whether a candidate that was read is NaN. Stops once the bar is above `highest`.
    #[inline(always)]
    pub fn scan<S: Simd>(
        &mut self,
        simd: S,
        stretch: &Stretch<'_, K>,
        first_column: usize,
        highest: Option<K::Lane>,
    ) -> bool {
        let (words, rest) = stretch.values.as_chunks::<64>();
        let mut word = 0;
        while word <= words.len() {
            let mut wanted = u64::MAX;
            if let Some(bar) = self.bar() {
                if highest.is_some_and(|highest| bar > highest) {
                    break;
                }
                while word < words.len() && !any_beats::<S, K>(simd, &words[word], bar) {
                    word += 1;
                }
                if let Some(values) = words.get(word) {
                    wanted = beating::<S, K>(simd, values, bar);
                }
            }
            let values = words.get(word).map_or(rest, |values| values);
            if !values.is_empty() {
                wanted &= stretch.allowed_from(64 * word) & low_bits(values.len());
                for at in set_bits(wanted) {
                    if K::is_nan(values[at]) {
                        return true;
                    }
                    self.offer(K::key(values[at]), (first_column + 64 * word + at) as u32);
                }
            }
            word += 1;
        }
        false
    }
}

#[inline(always)]
fn any_beats<S: Simd, K: Score>(simd: S, values: &[K::Lane; 64], bar: K::Lane) -> bool {
    let mut any = Mask::<S, K>::splat(simd, false);
    for vector in values.chunks_exact(K::LANES) {
        prefetch(vector.as_ptr().wrapping_byte_add(READ_AHEAD));
        any |= K::beat_or_nan(simd, SimdBase::from_slice(simd, vector), bar);
    }
    any.any_true()
}

/// A bit for each value that beats the bar, or is NaN.
#[inline(always)]
fn beating<S: Simd, K: Score>(simd: S, values: &[K::Lane; 64], bar: K::Lane) -> u64 {
    let mut bits = 0;
    for (number, vector) in values.chunks_exact(K::LANES).enumerate() {
        let mask = K::beat_or_nan(simd, SimdBase::from_slice(simd, vector), bar);
        bits |= mask.to_bitmask() << (number * K::LANES);
    }
    bits
}
