//! The selecting kernel: finds the few values of a row that can be among its k best.
//!
//! One pass, with no branch that depends on a value, takes the maximum of each small group. If k
//! maxima reach a threshold then so do the k best values, so only those groups are read again.

use fearless_simd::prelude::*;

use super::best::Best;
use super::kernel::{Stretch, read_ahead};
use super::score::{Mask, Score};
use crate::simd::{outlined, set_bits};

/// A segment is so many vectors, and a group is one lane of a segment.
const SEGMENT_VECTORS: usize = 16;

/// Buffers that are reused from row to row.
pub struct Selector<K: Score> {
    /// A vector for each segment.
    maxima: Vec<K::Lane>,
    merged: Vec<K::Lane>,
}

impl<K: Score> Selector<K> {
    const SEGMENT: usize = SEGMENT_VECTORS * K::LANES;

    pub fn new() -> Self {
        Self { maxima: Vec::new(), merged: Vec::new() }
    }

    /// Offers a stretch whose columns, from `first_column` on, come after all earlier ones. Stops
    /// once k candidates beat `highest`. Returns whether a candidate that was read is NaN.
    pub fn offer<S: Simd>(
        &mut self,
        simd: S,
        stretch: &Stretch<'_, K>,
        first_column: usize,
        highest: Option<K::Lane>,
        best: &mut Best<K>,
    ) -> bool {
        outlined(
            simd,
            #[inline(always)]
            || {
                let Some(end) = self.find_maxima(simd, stretch, highest, best.k()) else {
                    return true;
                };
                let floor = self.floor(simd, best.k());
                self.offer_groups(simd, stretch, first_column, floor, best);
                let tail = (end..stretch.values.len())
                    .take_while(|_| stretch.values.len() - end < K::LANES);
                for at in tail.filter(|&at| stretch.allowed_from(at) & 1 == 1) {
                    let raw = stretch.values[at];
                    if K::is_nan(raw) {
                        return true;
                    }
                    if K::key(raw) >= floor {
                        best.offer(K::key(raw), (first_column + at) as u32);
                    }
                }
                false
            },
        )
    }

    /// Reads whole vectors, and returns how many values that was, or `None` if one was NaN.
    #[inline(always)]
    fn find_maxima<S: Simd>(
        &mut self,
        simd: S,
        stretch: &Stretch<'_, K>,
        highest: Option<K::Lane>,
        k: usize,
    ) -> Option<usize> {
        let whole = &stretch.values[..stretch.values.len() / K::LANES * K::LANES];
        let lowest = K::Vector::<S>::splat(simd, K::LOWEST);
        let mut nans = Mask::<S, K>::splat(simd, false);
        let (mut end, mut above_highest) = (0, 0);
        self.maxima.resize(whole.len().div_ceil(Self::SEGMENT) * K::LANES, K::LOWEST);
        for (segment, out) in
            whole.chunks(Self::SEGMENT).zip(self.maxima.chunks_exact_mut(K::LANES))
        {
            let mut maxima = lowest;
            let vectors = segment.chunks_exact(K::LANES);
            if stretch.allows_all(end..end + segment.len()) {
                for values in vectors {
                    let raw = read_ahead::<S, K>(simd, values);
                    nans |= K::nans(simd, raw);
                    maxima = maxima.max(K::keys(raw));
                }
            } else {
                for (index, values) in vectors.enumerate() {
                    let bits = stretch.allowed_from(end + index * K::LANES);
                    let wanted = Mask::<S, K>::from_bitmask(simd, bits);
                    let raw = read_ahead::<S, K>(simd, values);
                    nans |= K::nans(simd, raw) & wanted;
                    maxima = maxima.max(wanted.select(K::keys(raw), lowest));
                }
            }
            maxima.store_slice(out);
            end += segment.len();
            if let Some(highest) = highest {
                above_highest += maxima.simd_gt(highest).to_bitmask().count_ones() as usize;
                if above_highest >= k {
                    break;
                }
            }
        }
        self.maxima.truncate(end.div_ceil(Self::SEGMENT) * K::LANES);
        (!nans.any_true()).then_some(end)
    }

    /// A key that the k best reach.
    #[inline(always)]
    fn floor<S: Simd>(&mut self, simd: S, k: usize) -> K::Lane {
        // With 3k larger groups, few of the k best share one.
        let length = k.saturating_mul(3).min(self.maxima.len()).next_multiple_of(K::LANES);
        self.merged.clear();
        self.merged.resize(length, K::LOWEST);
        for maxima in self.maxima.chunks(length.max(1)) {
            for (own, merged) in
                maxima.chunks_exact(K::LANES).zip(self.merged.chunks_exact_mut(K::LANES))
            {
                let own = K::Vector::<S>::from_slice(simd, own);
                own.max(K::Vector::<S>::from_slice(simd, merged)).store_slice(merged);
            }
        }
        threshold::<S, K>(simd, &self.merged, k, K::LOWEST)
    }

    #[inline(always)]
    fn offer_groups<S: Simd>(
        &self,
        simd: S,
        stretch: &Stretch<'_, K>,
        first_column: usize,
        floor: K::Lane,
        best: &mut Best<K>,
    ) {
        for (number, maxima) in self.maxima.chunks_exact(K::LANES).enumerate() {
            let maxima = K::Vector::<S>::from_slice(simd, maxima);
            let groups = match best.bar() {
                // A later column loses a tie.
                Some(bar) if bar >= floor => maxima.simd_gt(bar),
                _ => maxima.simd_ge(floor),
            };
            for lane in set_bits(groups.to_bitmask()) {
                let start = number * Self::SEGMENT;
                let vectors = stretch.values[start..].chunks_exact(K::LANES).take(SEGMENT_VECTORS);
                let mut reaching = 0;
                for (index, values) in vectors.enumerate() {
                    reaching |= u64::from(K::key(values[lane]) >= floor) << index;
                }
                for at in set_bits(reaching).map(|index| start + index * K::LANES + lane) {
                    if stretch.allowed_from(at) & 1 == 1 {
                        best.offer(K::key(stretch.values[at]), (first_column + at) as u32);
                    }
                }
            }
        }
    }
}

/// A key that k of `keys` reach, and few more; or `known`, if that is higher or there is none.
/// `keys` are whole vectors. Bisecting needs no branch for each key, as selecting would.
#[inline(always)]
pub fn threshold<S: Simd, K: Score>(
    simd: S,
    keys: &[K::Lane],
    k: usize,
    known: K::Lane,
) -> K::Lane {
    if keys.len() < k {
        return known;
    }
    let mut maxima = K::Vector::<S>::splat(simd, known);
    for vector in keys.chunks_exact(K::LANES) {
        maxima = maxima.max(K::Vector::<S>::from_slice(simd, vector));
    }
    let (mut low, mut high) = (K::ordinal(known), K::ordinal(maxima.reduce_max()));
    while low < high {
        let middle = high - (high.abs_diff(low) / 2) as i64;
        let mut reaching = 0;
        for vector in keys.chunks_exact(K::LANES) {
            let mask = K::Vector::<S>::from_slice(simd, vector).simd_ge(K::from_ordinal(middle));
            reaching += mask.to_bitmask().count_ones() as usize;
        }
        (low, high) =
            std::hint::select_unpredictable(reaching >= k, (middle, high), (low, middle - 1));
        if reaching.wrapping_sub(k) <= k / 16 {
            break;
        }
    }
    K::from_ordinal(low)
}
