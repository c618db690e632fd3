//! One job's counts: applies a plan to stretches of rows, wherever their scores come from.

use std::ops::Range;

use fearless_simd::Simd;

use super::kernel::{Count, Mark, Stretch};
use super::many::{Entry, Splitter};
use super::{Plan, Score, nan_score};
use crate::{NO_TARGET, Result};

pub struct Counter<'a, K: Score> {
    plan: &'a Plan,
    first_slot: usize,
    /// The score of each target, and its count so far.
    pub scores: Vec<K::Lane>,
    pub counts: Vec<Count>,
    columns: Range<usize>,
    /// The plan's bits for `columns`; empty if nothing is ever taken out.
    allowed: Vec<u64>,
    entries: Vec<Entry<K>>,
    splitter: Splitter<K>,
}

impl<'a, K: Score> Counter<'a, K> {
    pub fn new(plan: &'a Plan) -> Self {
        let (scores, counts, allowed, entries) = Default::default();
        Self {
            plan,
            first_slot: 0,
            scores,
            counts,
            columns: 0..0,
            allowed,
            entries,
            splitter: Splitter::new(),
        }
    }

    /// Starts from zero on these cases. The caller then fills in `scores`.
    pub fn start(&mut self, cases: &Range<usize>) {
        let slots = self.plan.targets.spanning(cases);
        self.first_slot = slots.start;
        self.scores.resize(slots.len(), K::Lane::default());
        self.counts.clear();
        self.counts.resize(slots.len(), Count::default());
    }

    /// The positions of a case's targets in `scores` and `counts`, each with its column.
    #[inline(always)]
    pub fn targets(&self, case: usize) -> impl Iterator<Item = (usize, usize)> + use<'a, K> {
        let (slots, first) = (self.plan.targets.of(case), self.first_slot);
        let columns =
            self.plan.targets.values[slots.clone()].iter().take_while(|&&at| at < NO_TARGET);
        (slots.start - first..).zip(columns.map(|&column| column as usize))
    }

    /// Says which columns the next stretches hold. They start at a multiple of 64.
    pub fn move_to(&mut self, columns: Range<usize>) {
        self.columns = columns;
        if self.plan.allowed.is_some() || !self.plan.excluded.is_empty() {
            let words = self.columns.start / 64..self.columns.end.div_ceil(64);
            self.allowed.clear();
            self.allowed.extend(words.map(|word| self.plan.allowed_word(word)));
        }
    }

    #[inline(always)]
    fn mark(&self, slot: usize, column: usize) -> Mark<K::Lane> {
        let Range { start, end } = self.columns;
        Mark {
            key: K::key(self.scores[slot]),
            at: column.clamp(start, end) - start,
            inside: (start..end).contains(&column),
        }
    }

    /// Counts one score, for when all that are not passed here are known to be below the targets.
    #[inline(always)]
    pub fn add_one(&mut self, case: usize, column: usize, score: K::Lane) {
        if self.plan.is_candidate(case, column) {
            for (slot, own) in self.targets(case) {
                let (higher, level) = (
                    K::key(score) > K::key(self.scores[slot]),
                    K::key(score) == K::key(self.scores[slot]),
                );
                let [above, before, after] =
                    [higher, level & (column < own), level & (column > own)].map(u32::from);
                self.counts[slot] += Count { above, before, after };
            }
        }
    }

    /// Counts the case's scores in the current columns.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, case: usize, values: &[K::Lane]) -> Result<()> {
        let (start, excluded) =
            (self.columns.start, self.plan.excluded_within(case, &self.columns));
        for &column in excluded {
            self.allowed[(column as usize - start) / 64] &= !(1 << (column % 64));
        }
        let masked = self.plan.allowed.is_some() || !excluded.is_empty();
        let stretch = Stretch::<K> { values, allowed: masked.then_some(&self.allowed) };
        let slots = self.plan.targets.of(case);
        let any_nan = if slots.len() > 1 {
            let mut entries = std::mem::take(&mut self.entries);
            entries.clear();
            entries
                .extend(self.targets(case).map(|(slot, column)| (self.mark(slot, column), slot)));
            if let Some((_, column)) =
                self.targets(case).find(|&(slot, _)| K::is_nan(self.scores[slot]))
            {
                return Err(nan_score(case, column));
            }
            self.entries = entries;
            self.splitter.count(simd, &stretch, &self.entries, 0, &mut self.counts)
        } else if let column @ ..NO_TARGET = self.plan.targets.values[slots.start] {
            let slot = slots.start - self.first_slot;
            let (count, any_nan) = stretch.count(simd, self.mark(slot, column as usize));
            self.counts[slot] += count;
            any_nan
        } else {
            false
        };
        if any_nan {
            let is_culprit =
                |&at: &usize| K::is_nan(values[at]) && stretch.allowed_from(at) & 1 == 1;
            return Err(nan_score(case, start + (0..values.len()).find(is_culprit).unwrap_or(0)));
        }
        if excluded.len() > self.allowed.len() / 4 {
            self.move_to(self.columns.clone());
        } else {
            for &column in excluded {
                self.allowed[(column as usize - start) / 64] =
                    self.plan.allowed_word(column as usize / 64);
            }
        }
        Ok(())
    }
}
