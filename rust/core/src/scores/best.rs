//! The k best candidates so far. Of two that tie, the lower column is the better.

use super::kernel::Count;
use super::score::Score;

/// An ordinal and a column in one integer, which sorts quickly. The better of two is the lesser.
pub trait Packed: Copy + Ord + Send {
    fn new(ordinal: i64, column: u32) -> Self;
    fn ordinal(self) -> i64;
    fn column(self) -> u32;
}

macro_rules! packed {
    ($($integer:ty),*) => {$(
        impl Packed for $integer {
            #[inline(always)]
            fn new(ordinal: i64, column: u32) -> Self {
                Self::from(!ordinal) << 32 | Self::from(column)
            }

            #[inline(always)]
            fn ordinal(self) -> i64 {
                !((self >> 32) as i64)
            }

            #[inline(always)]
            fn column(self) -> u32 {
                self as u32
            }
        }
    )*};
}

packed!(i64, i128);

#[inline(always)]
fn pack<K: Score>(key: K::Lane, column: u32) -> K::Packed {
    Packed::new(K::ordinal(key), column)
}

/// Candidates, best first.
pub struct Sorted<K: Score>(Vec<K::Packed>);

impl<K: Score> Sorted<K> {
    /// From the key and the column of each.
    pub fn of(candidates: impl Iterator<Item = (K::Lane, u32)>) -> Self {
        let mut all: Vec<_> = candidates.map(|(key, column)| pack::<K>(key, column)).collect();
        all.sort_unstable();
        Self(all)
    }

    /// The key and the column of each.
    pub fn iter(&self) -> impl Iterator<Item = (K::Lane, u32)> {
        self.0.iter().map(|own| (K::from_ordinal(own.ordinal()), own.column()))
    }

    pub fn key_at(&self, place: usize) -> Option<K::Lane> {
        self.0.get(place).map(|own| K::from_ordinal(own.ordinal()))
    }

    pub fn contains(&self, key: K::Lane, column: u32) -> bool {
        self.0.binary_search(&pack::<K>(key, column)).is_ok()
    }

    /// The count of a target among these.
    pub fn count(&self, key: K::Lane, column: u32) -> Count {
        let ahead_of = |column| self.0.partition_point(|&own| own < pack::<K>(key, column)) as u32;
        let above = ahead_of(0);
        Count {
            above,
            before: ahead_of(column) - above,
            after: ahead_of(u32::MAX) - ahead_of(column + 1),
        }
    }
}

/// Keeps candidates unsorted, and drops all but the best k whenever it has twice as many. That
/// takes constant time for each, where a heap takes log k.
pub struct Best<K: Score> {
    k: usize,
    kept: Vec<K::Packed>,
    /// The k-th best at the last pruning.
    cutoff: Option<K::Packed>,
}

impl<K: Score> Best<K> {
    pub fn new(k: usize) -> Self {
        Self { k, kept: Vec::with_capacity(2 * k.min(512)), cutoff: None }
    }

    pub fn k(&self) -> usize {
        self.k
    }

    /// A key that k candidates have reached.
    #[inline(always)]
    pub fn bar(&self) -> Option<K::Lane> {
        self.cutoff.map(|cutoff| K::from_ordinal(cutoff.ordinal()))
    }

    /// Returns whether the candidate is kept.
    #[inline(always)]
    pub fn offer(&mut self, key: K::Lane, column: u32) -> bool {
        let candidate = pack::<K>(key, column);
        if self.cutoff.is_some_and(|cutoff| candidate > cutoff) {
            return false;
        }
        self.kept.push(candidate);
        if self.kept.len() / 2 >= self.k {
            self.prune();
        }
        true
    }

    fn prune(&mut self) {
        self.cutoff = Some(*self.kept.select_nth_unstable(self.k - 1).1);
        self.kept.truncate(self.k);
    }

    pub fn into_sorted(mut self) -> Sorted<K> {
        self.kept.sort_unstable();
        self.kept.truncate(self.k);
        Sorted(self.kept)
    }
}
