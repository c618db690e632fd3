//! Where each target stands: all that any metric needs.

use crate::slots::append_sparse;
use crate::{Depth, MOST_CANDIDATES, NO_TARGET, Result, Slots, bail};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranks {
    /// For each target, how many candidates score higher, or a mark.
    pub above: Slots,
    /// For each target, how many candidates tie before it and after it; empty if none do.
    pub ties: Vec<[u32; 2]>,
    pub depth: Depth,
    /// The cases whose key had no prediction, in increasing order.
    pub missing: Vec<usize>,
    /// How many predictions had a key with no target.
    pub unmatched: u64,
}

impl Ranks {
    pub fn untied(above: Slots, depth: Depth) -> Self {
        Self { above, depth, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.above.cases()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn ties_of(&self, slot: usize) -> [u32; 2] {
        self.ties.get(slot).copied().unwrap_or_default()
    }

    pub fn has_target(&self, case: usize) -> bool {
        self.above.values[self.above.of(case)].iter().any(|&above| above != NO_TARGET)
    }

    pub fn append(&mut self, other: &Self) {
        let (cases, slots) = (self.len(), self.above.values.len());
        append_sparse(&mut self.ties, slots, &other.ties, other.above.values.len(), [0, 0]);
        self.above.append(&other.above);
        self.depth.merge(other.depth);
        self.missing.extend(other.missing.iter().map(|case| cases + case));
        self.unmatched += other.unmatched;
    }

    pub fn concat<'a>(parts: impl IntoIterator<Item = &'a Self, IntoIter: Clone>) -> Self {
        let (parts, mut whole) = (parts.into_iter(), Self::default());
        whole.above.values.reserve(parts.clone().map(|part| part.above.values.len()).sum());
        parts.for_each(|part| whole.append(part));
        whole
    }

    /// The given cases, in the given order. Unmatched predictions belong to no case.
    pub fn take(&self, cases: impl Iterator<Item = usize>) -> Self {
        let mut taken = Self { depth: self.depth, ..Self::default() };
        for (index, case) in cases.enumerate() {
            let slots = self.above.of(case);
            if !self.ties.is_empty() {
                taken.ties.extend_from_slice(&self.ties[slots.clone()]);
            }
            taken.above.push(slots.map(|slot| (self.above.values[slot], self.above.gain(slot))));
            if self.missing.binary_search(&case).is_ok() {
                taken.missing.push(index);
            }
        }
        taken
    }

    /// Checks ranks that came from outside: they must describe a ranking that can exist.
    pub fn validate(&self) -> Result<()> {
        let Slots { values, ends, gains } = &self.above;
        let fits = |length| length == 0 || length == values.len();
        if !(fits(gains.len()) && fits(self.ties.len()))
            || ends.first() == Some(&0)
            || ends.last().is_some_and(|&end| end != values.len())
            || !ends.is_sorted_by(|a, b| a < b)
            || !self.missing.is_sorted_by(|a, b| a < b)
            || self.missing.last().is_some_and(|&case| case >= self.len())
        {
            bail!("the arrays of counts do not fit together");
        }
        if let Some(gain) = gains.iter().find(|gain| !(gain.is_finite() && **gain > 0.0)) {
            bail!("the gain {gain} is not a positive number");
        }
        let mut places = Vec::new();
        (0..self.len()).try_for_each(|case| {
            places.clear();
            places.extend(self.above.of(case).filter(|&slot| values[slot] < NO_TARGET).map(
                |slot| {
                    let [before, after] = self.ties_of(slot).map(u64::from);
                    (u64::from(values[slot]), before, before + after + 1)
                },
            ));
            check_places(&mut places).map_err(|error| error.in_case(case))
        })
    }
}

/// Each place is the count above, the count tied before, and the size of the tie.
fn check_places(places: &mut [(u64, u64, u64)]) -> Result<()> {
    places.sort_unstable();
    if places.iter().any(|(above, _, size)| above + size > MOST_CANDIDATES as u64) {
        bail!("the counts add up to more than {MOST_CANDIDATES} candidates");
    }
    let follows = |a: &(u64, u64, u64), b: &(u64, u64, u64)| {
        a.0 + a.2 <= b.0 || (a.0 == b.0 && a.2 == b.2 && a.1 < b.1)
    };
    if !places.is_sorted_by(follows) {
        bail!("the counts put two targets in one place");
    }
    Ok(())
}
