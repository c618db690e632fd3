//! One job's counts: applies a plan to stretches of rows, wherever their scores come from.

use std::ops::Range;

use fearless_simd::Simd;

use super::best::Best;
use super::kernel::{Count, Mark, Stretch};
use super::many::{Entry, Splitter};
use super::masker::Masker;
use super::select::Selector;
use super::{Block, Plan, Score, nan_score};
use crate::matrix::Tile;
use crate::simd::{READ_AHEAD, prefetch};
use crate::{NO_TARGET, Result};

pub struct Counter<'a, K: Score> {
    plan: &'a Plan,
    first_slot: usize,
    /// The score of each target, and its count so far.
    pub scores: Vec<K::Lane>,
    pub counts: Vec<Count>,
    /// How many candidates other jobs have found above each target; empty if none have.
    known: Vec<u32>,
    masker: Masker<'a>,
    entries: Vec<Entry<K>>,
    splitter: Splitter<K>,
    selector: Selector<K>,
}

impl<'a, K: Score> Counter<'a, K> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            first_slot: 0,
            scores: Vec::new(),
            counts: Vec::new(),
            known: Vec::new(),
            masker: Masker::new(plan),
            entries: Vec::new(),
            splitter: Splitter::new(),
            selector: Selector::new(),
        }
    }

    /// Starts from zero on these cases. The caller then fills in `scores`.
    pub fn start(&mut self, cases: &Range<usize>) {
        let slots = self.plan.targets.spanning(cases);
        self.first_slot = slots.start;
        self.scores.resize(slots.len(), K::Lane::default());
        self.counts.clear();
        self.counts.resize(slots.len(), Count::default());
        self.known.clear();
    }

    /// Counts only grow, so a target that is past the depth stays so, whichever thread saw it.
    pub fn learn_from(&mut self, block: &Block<'_>) {
        if self.plan.depth.is_some() {
            block.read_above(&mut self.known);
        }
    }

    /// The positions of a case's targets in `scores` and `counts`, each with its column.
    #[inline(always)]
    pub fn targets(&self, case: usize) -> impl Iterator<Item = (usize, usize)> + use<'a, K> {
        let first = self.first_slot;
        self.plan.target_columns(case).map(move |(slot, column)| (slot - first, column as usize))
    }

    /// How many more candidates it takes to put a target past the depth.
    #[inline(always)]
    pub fn room(&self, slot: usize) -> u32 {
        let Some(depth) = self.plan.depth else { return u32::MAX };
        let known = self.known.get(slot).copied().unwrap_or(0);
        depth.saturating_sub(known).saturating_sub(self.counts[slot].above)
    }

    pub fn has_room(&self, mut cases: Range<usize>) -> bool {
        cases.any(|case| self.targets(case).any(|(slot, _)| self.room(slot) > 0))
    }

    /// Says which columns the next stretches hold. They start at a multiple of 64.
    pub fn move_to(&mut self, columns: Range<usize>) {
        self.masker.move_to(columns);
    }

    #[inline(always)]
    fn mark(&self, slot: usize, column: usize) -> Mark<K::Lane> {
        let Range { start, end } = self.masker.columns;
        Mark {
            key: K::key(self.scores[slot]),
            at: column.clamp(start, end) - start,
            inside: (start..end).contains(&column),
        }
    }

    /// Whether `add_plain_rows` can count the current columns.
    pub fn is_plain(&self) -> bool {
        let plan = self.plan;
        let takes_nothing_out = plan.allowed.is_none() && plan.excluded.is_empty();
        plan.targets.is_single() && takes_nothing_out && self.masker.columns.len() == plan.columns
    }

    /// The tuned path for whole rows with one target each, which matters where rows are short.
    #[inline(always)]
    pub fn add_plain_rows<S: Simd>(
        &mut self,
        simd: S,
        first_case: usize,
        tile: Tile<'_, K::Lane>,
    ) -> Result<()> {
        let enough = self.plan.depth.unwrap_or(u32::MAX);
        let columns = &self.plan.targets.values[first_case..][..tile.rows()];
        let counts = &mut self.counts[first_case - self.first_slot..];
        for (row, (&column, count)) in columns.iter().zip(counts).enumerate() {
            if column < NO_TARGET {
                let (values, at) = (tile.row(row), column as usize);
                if let Some(&next) =
                    columns.get(row + 1).filter(|_| size_of_val(values) > READ_AHEAD)
                {
                    prefetch(tile.row(row + 1).as_ptr().wrapping_add(next as usize));
                }
                let mark = Mark { key: K::key(values[at]), at, inside: true };
                let (own, has_nan) =
                    Stretch::<K> { values, allowed: None }.count(simd, mark, enough);
                if has_nan || K::is_nan(values[at]) {
                    return Err(self.masker.nan_error::<K>(first_case + row, values));
                }
                *count = own;
            }
        }
        Ok(())
    }

    /// Counts the case's scores in the current columns.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, case: usize, values: &[K::Lane]) -> Result<()> {
        self.entries.clear();
        let mut room = 0;
        for (slot, column) in self.targets(case) {
            if K::is_nan(self.scores[slot]) {
                return Err(nan_score(case, column));
            }
            if self.room(slot) > 0 {
                room = room.max(self.room(slot));
                self.entries.push((self.mark(slot, column), slot));
            }
        }
        let stretch = self.masker.stretch::<K>(case, values);
        let has_nan = match self.entries[..] {
            [] => false,
            [(mark, slot)] => {
                let (count, has_nan) = stretch.count(simd, mark, room);
                self.counts[slot] += count;
                has_nan
            }
            _ => {
                // Selecting costs about as much for each place as a pass does for 512 values.
                let passes = self.entries.len().ilog2() as usize;
                let selects = room as usize <= values.len() * passes / 512;
                let (entries, counts) = (&mut self.entries, &mut self.counts);
                selects
                    && count_by_selecting(simd, &mut self.selector, &stretch, room, entries, counts)
                    || self.splitter.count(simd, &stretch, entries, 0, counts)
            }
        };
        if has_nan { Err(self.masker.nan_error::<K>(case, values)) } else { Ok(()) }
    }
}

/// Counts any number of targets from the `room` best candidates, in one pass. Leaves the entries
/// that tie with the last of those, whose ties may go on. Returns whether a NaN was read.
#[inline(always)]
fn count_by_selecting<S: Simd, K: Score>(
    simd: S,
    selector: &mut Selector<K>,
    stretch: &Stretch<'_, K>,
    room: u32,
    entries: &mut Vec<Entry<K>>,
    counts: &mut [Count],
) -> bool {
    let highest = entries.iter().map(|(mark, _)| mark.key).reduce(|a, b| if b > a { b } else { a });
    let mut best = Best::<K>::new(room as usize);
    if selector.offer(simd, stretch, 0, highest, &mut best) {
        return true;
    }
    let sorted = best.into_sorted();
    let bar = sorted.key_at(room as usize - 1);
    entries.retain(|&(mark, slot)| {
        match bar {
            Some(bar) if mark.key == bar => return true,
            Some(bar) if mark.key < bar => counts[slot].above += room,
            _ => {
                let mut count = sorted.count(mark.key, mark.at as u32);
                // A target in an earlier stretch has place 0, but the value there is not its own.
                let first_ties = !mark.inside && sorted.contains(mark.key, mark.at as u32);
                count.after += u32::from(first_ties);
                counts[slot] += count;
            }
        }
        false
    });
    false
}
