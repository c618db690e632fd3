//! A search for top-k lists. Lower bounds raise a query's bar, so that only the few items that
//! are still near the top in the end have to be scored.

use fearless_simd::{Level, dispatch};

use super::Embeddings;
use super::block::{Collector, Pairs};
use super::multiply::Lane;
use super::screen::Estimate;
use super::search::Search;
use crate::scores::{Best, Plan, Score, TopBlock, TopK, threshold};
use crate::{NO_TARGET, Result, Runner};

/// Stands for the column of an item that has been scored.
const SCORED: u32 = NO_TARGET;

pub fn select<T: Lane>(
    input: &Embeddings<'_>,
    plan: &Plan,
    top: &mut TopK,
    runner: &Runner<'_>,
) -> Result<()> {
    let mut search = Search::<T>::new(input, plan, runner);
    for (wave, size) in search.waves(64 * top.k.min(plan.columns) + 2048) {
        let outputs = top.blocks(wave, size).map(|output| (output.cases.clone(), output));
        search.run(outputs, |_, output| {
            let lists = output.cases.clone().map(|_| Shortlist::new(output.new_best())).collect();
            Ok(Shortlists { level: input.level, lists, output })
        })?;
    }
    Ok(())
}

struct Shortlists<'a, T: Lane> {
    level: Level,
    lists: Vec<Shortlist<T>>,
    output: TopBlock<'a>,
}

struct Shortlist<T: Lane> {
    scored: Best<T>,
    /// k items score at least this much.
    floor: f32,
    /// The lower bound of each item that may be among the best; then its upper bound and column.
    lows: Vec<f32>,
    items: Vec<(f32, u32)>,
    /// How many more items it takes before the floor is worth raising.
    patience: usize,
    /// How many items the last pruning left.
    survivors: usize,
}

impl<T: Lane> Shortlist<T> {
    fn new(scored: Best<T>) -> Self {
        let capacity = 4 * scored.k().clamp(64, 1024);
        Self {
            floor: f32::NEG_INFINITY,
            lows: Vec::with_capacity(capacity),
            items: Vec::with_capacity(capacity),
            patience: scored.k(),
            survivors: 0,
            scored,
        }
    }

    #[inline(always)]
    fn push(&mut self, estimates: &[Estimate], level: Level) {
        self.lows.extend(estimates.iter().map(|own| own.low));
        self.items.extend(estimates.iter().map(|own| (own.high, own.item)));
        self.patience = self.patience.saturating_sub(estimates.len());
        if self.patience == 0 {
            self.raise_floor(level);
            if self.items.len() > 2 * self.survivors.max(self.scored.k()).max(64) {
                self.prune();
            }
        }
    }

    fn raise_floor(&mut self, level: Level) {
        let k = self.scored.k();
        self.lows.resize(self.items.len().next_multiple_of(f32::LANES), f32::NEG_INFINITY);
        self.floor = dispatch!(level, simd => threshold::<_, f32>(simd, &self.lows, k, self.floor));
        self.lows.truncate(self.items.len());
        self.patience = k;
    }

    /// Drops what can neither be among the best nor raise the floor.
    fn prune(&mut self) {
        let mut kept = 0;
        for at in 0..self.items.len() {
            let (high, column) = self.items[at];
            (self.lows[kept], self.items[kept]) = (self.lows[at], self.items[at]);
            kept += usize::from((high > self.floor) | (high == self.floor) & (column != SCORED));
        }
        self.lows.truncate(kept);
        self.items.truncate(kept);
        self.survivors = kept;
    }

    /// Hands over the unscored items whose lower bound is at least `low`, and returns how many.
    /// They come back through `Collector::add`.
    fn hand_over(&mut self, low: f32, row: usize, unscored: &mut Pairs) -> usize {
        let (length, start) = (self.items.len(), unscored.len());
        unscored.resize(start + length, (0, 0));
        let mut kept = 0;
        for at in 0..length {
            let (own_low, (high, column)) = (self.lows[at], self.items[at]);
            unscored[start + at - kept] = (row as u32, column);
            (self.lows[kept], self.items[kept]) = (own_low, (high, column));
            kept += usize::from((own_low < low) | (column == SCORED));
        }
        self.lows.truncate(kept);
        self.items.truncate(kept);
        unscored.truncate(start + length - kept);
        self.patience += length - kept;
        length - kept
    }
}

impl<T: Lane> Collector<T> for Shortlists<'_, T> {
    #[inline(always)]
    fn bar(&self, row: usize) -> f64 {
        let list = &self.lists[row];
        list.scored.bar().map_or(f64::NEG_INFINITY, Into::into).max(list.floor.into())
    }

    #[inline(always)]
    fn add(&mut self, row: usize, column: u32, score: T) {
        let list = &mut self.lists[row];
        if list.scored.offer(score, column) {
            // A float64 may have been rounded up.
            let low = (score.into() as f32).next_down();
            list.push(&[Estimate { item: SCORED, low, high: low }], self.level);
        }
    }

    #[inline(always)]
    fn add_estimates(&mut self, row: usize, estimates: &[Estimate], unscored: &mut Pairs) {
        let list = &mut self.lists[row];
        let k = list.scored.k();
        list.push(estimates, self.level);
        if list.items.len() > 16 * k + 1024 {
            // Bounds cannot tell near ties apart, and there may be any number of those.
            list.hand_over(f32::NEG_INFINITY, row, unscored);
        } else if list.survivors > 4 * k && list.patience == k {
            // Wide bounds let so many through that a floor of exact scores is worth its cost.
            list.hand_over(list.floor, row, unscored);
        }
    }

    fn flush(&mut self, row: usize, unscored: &mut Pairs) {
        let list = &mut self.lists[row];
        if list.items.iter().all(|&(_, column)| column == SCORED) {
            return;
        }
        list.raise_floor(self.level);
        list.prune();
        // The likeliest go first, as their scores rule out half of the others.
        if list.hand_over(list.floor, row, unscored) == 0 {
            list.hand_over(f32::NEG_INFINITY, row, unscored);
        }
    }

    fn finish(mut self) {
        for (case, list) in self.output.cases.clone().zip(self.lists) {
            self.output.set(case, list.scored);
        }
    }
}
