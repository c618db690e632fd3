//! Which of some columns are a case's candidates, as bits.

use std::ops::Range;

use super::kernel::Stretch;
use super::{Plan, Score, nan_score};
use crate::Error;

pub struct Masker<'a> {
    plan: &'a Plan,
    pub columns: Range<usize>,
    /// Empty if nothing is ever taken out.
    allowed: Vec<u64>,
    /// The exclusions that `allowed` now has cleared.
    excluded: &'a [u32],
}

impl<'a> Masker<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, columns: 0..0, allowed: Vec::new(), excluded: &[] }
    }

    /// Says which columns the next stretches hold. They start at a multiple of 64.
    pub fn move_to(&mut self, columns: Range<usize>) {
        if columns != self.columns {
            self.columns = columns;
            self.reset();
        }
    }

    fn reset(&mut self) {
        self.excluded = &[];
        if self.plan.allowed.is_some() || !self.plan.excluded.is_empty() {
            let words = self.columns.start / 64..self.columns.end.div_ceil(64);
            self.allowed.clear();
            self.allowed.extend(words.map(|word| self.plan.allowed_word(word)));
        }
    }

    #[inline(always)]
    pub fn stretch<'s, K: Score>(
        &'s mut self,
        case: usize,
        values: &'s [K::Lane],
    ) -> Stretch<'s, K> {
        let first_word = self.columns.start / 64;
        if self.excluded.len() > self.allowed.len() / 4 {
            self.reset();
        }
        for word in self.excluded.iter().map(|&column| column as usize / 64) {
            self.allowed[word - first_word] = self.plan.allowed_word(word);
        }
        self.excluded = self.plan.excluded_within(case, &self.columns);
        for &column in self.excluded {
            self.allowed[column as usize / 64 - first_word] &= !(1 << (column % 64));
        }
        let is_masked = self.plan.allowed.is_some() || !self.excluded.is_empty();
        Stretch { values, allowed: is_masked.then_some(&self.allowed) }
    }

    /// The error for the first candidate among the case's `values` that is NaN.
    #[cold]
    pub fn nan_error<K: Score>(&mut self, case: usize, values: &[K::Lane]) -> Error {
        let start = self.columns.start;
        let stretch = self.stretch::<K>(case, values);
        let is_culprit = |&at: &usize| K::is_nan(values[at]) && stretch.allowed_from(at) & 1 == 1;
        nan_score(case, start + (0..values.len()).find(is_culprit).unwrap_or(0))
    }
}
