//! One number and one gain for each target, grouped by case.

use std::ops::Range;

/// Marks a target that is a miss at every cutoff.
pub const NEVER: u32 = u32::MAX;
/// Marks a target that lies past the known part of its ranking, if it is there at all.
pub const UNSEEN: u32 = u32::MAX - 1;
/// Marks a slot that holds nothing. A case with no target has one such slot.
pub const NO_TARGET: u32 = u32::MAX - 2;
/// Every number below this is a real column or count, and not a mark.
pub const MOST_CANDIDATES: usize = NO_TARGET as usize;

/// With one target per case and no gains, this is just `values`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slots {
    pub values: Vec<u32>,
    /// Where each case's slots end; empty if each case has one.
    pub ends: Vec<usize>,
    /// Empty if every gain is 1. A case that counts although it has no target has one `NEVER`,
    /// with a gain of 0.
    pub gains: Vec<f64>,
}

impl Slots {
    pub fn single(values: Vec<u32>) -> Self {
        Self { values, ..Self::default() }
    }

    pub fn is_single(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn cases(&self) -> usize {
        if self.is_single() { self.values.len() } else { self.ends.len() }
    }

    #[inline(always)]
    fn start(&self, case: usize) -> usize {
        if self.is_single() || case == 0 { case } else { self.ends[case - 1] }
    }

    #[inline(always)]
    pub fn of(&self, case: usize) -> Range<usize> {
        self.start(case)..self.start(case + 1)
    }

    pub fn spanning(&self, cases: &Range<usize>) -> Range<usize> {
        self.start(cases.start)..self.start(cases.end)
    }

    #[inline]
    pub fn gain(&self, slot: usize) -> f64 {
        self.gains.get(slot).copied().unwrap_or(1.0)
    }

    /// Adds a case from its targets' values and gains.
    #[inline]
    pub fn push(&mut self, targets: impl IntoIterator<Item = (u32, f64)>) {
        let start = self.values.len();
        for (value, gain) in targets {
            if gain != 1.0 || !self.gains.is_empty() {
                self.gains.resize(self.values.len(), 1.0);
                self.gains.push(gain);
            }
            self.values.push(value);
        }
        if self.values.len() == start {
            self.values.push(NO_TARGET);
            self.gains.extend((!self.gains.is_empty()).then_some(1.0));
        }
        if self.is_single() && self.values.len() > start + 1 {
            self.ends.extend((1..=start).chain([self.values.len()]));
        } else if !self.is_single() {
            self.ends.push(self.values.len());
        }
    }

    pub fn append(&mut self, other: &Self) {
        let before = self.values.len();
        if !other.is_single() && self.is_single() {
            self.ends.extend(1..=before);
        }
        if !other.is_single() || !self.is_single() {
            self.ends.extend((0..other.cases()).map(|case| before + other.of(case).end));
        }
        append_sparse(&mut self.gains, before, &other.gains, other.values.len(), 1.0);
        self.values.extend_from_slice(&other.values);
    }
}

/// Appends to a column that stays empty for as long as all of its values are `usual`.
pub fn append_sparse<T: Copy>(
    column: &mut Vec<T>,
    length: usize,
    added: &[T],
    added_length: usize,
    usual: T,
) {
    if !column.is_empty() || !added.is_empty() {
        column.resize(length, usual);
        column.extend_from_slice(added);
        column.resize(length + added_length, usual);
    }
}
