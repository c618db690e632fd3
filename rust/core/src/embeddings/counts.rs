//! A search that counts the items above each target, up to a depth.

use std::ops::Range;

use super::Embeddings;
use super::block::{Collector, Pairs};
use super::multiply::Lane;
use super::screen::Estimate;
use super::search::Search;
use crate::scores::{Block, Count, Plan, Totals};
use crate::{Result, Runner, blocks};

pub fn count<T: Lane>(
    input: &Embeddings<'_>,
    plan: &Plan,
    depth: u32,
    totals: &mut Totals,
    runner: &Runner<'_>,
) -> Result<()> {
    let mut search = Search::<T>::new(input, plan, runner);
    for (wave, size) in search.waves(40 * plan.targets_per_case()) {
        totals.in_blocks(plan, blocks(wave, size), |all| {
            search.run(all.iter().map(|sums| (sums.cases.clone(), sums)), |queries, sums| {
                Ok(Counts::new(plan, depth, sums, &queries.score_targets(input, plan)?))
            })
        })?;
    }
    Ok(())
}

/// A target that is still within the depth.
#[derive(Clone, Copy)]
struct Open<T> {
    score: T,
    column: u32,
    /// Its place among the counts.
    slot: usize,
}

struct Counts<'a, 'b, T> {
    sums: &'a Block<'b>,
    depth: u32,
    counts: Vec<Count>,
    /// By query, and within each by falling score.
    open: Vec<Open<T>>,
    /// The part of `open` that is left of each query, and the score of its last.
    spans: Vec<Range<usize>>,
    bars: Vec<f64>,
}

impl<'a, 'b, T: Lane> Counts<'a, 'b, T> {
    fn new(plan: &Plan, depth: u32, sums: &'a Block<'b>, scores: &[T]) -> Self {
        let first_slot = plan.targets.spanning(&sums.cases).start;
        let (mut open, mut spans) = (Vec::new(), Vec::new());
        for case in sums.cases.clone() {
            let first = open.len();
            for (slot, column) in plan.target_columns(case) {
                open.push(Open {
                    score: scores[slot - first_slot],
                    column,
                    slot: slot - first_slot,
                });
            }
            open[first..].sort_unstable_by(|a, b| b.score.into().total_cmp(&a.score.into()));
            spans.push(first..open.len());
        }
        let bars = spans.iter().map(|span| lowest(&open[span.clone()])).collect();
        Self { sums, depth, counts: vec![Count::default(); scores.len()], open, spans, bars }
    }
}

fn lowest<T: Lane>(targets: &[Open<T>]) -> f64 {
    targets.last().map_or(f64::INFINITY, |target| target.score.into())
}

impl<T: Lane> Collector<T> for Counts<'_, '_, T> {
    #[inline(always)]
    fn bar(&self, row: usize) -> f64 {
        self.bars[row]
    }

    #[inline(always)]
    fn add(&mut self, row: usize, column: u32, score: T) {
        let span = &mut self.spans[row];
        for target in self.open[span.clone()].iter().rev().take_while(|own| own.score <= score) {
            self.counts[target.slot] += Count::of((score, column), (target.score, target.column));
        }
        // A lower target has at least as many items above it.
        while span.end > span.start && self.counts[self.open[span.end - 1].slot].above >= self.depth
        {
            span.end -= 1;
        }
        self.bars[row] = lowest(&self.open[span.clone()]);
    }

    #[inline(always)]
    fn add_estimates(&mut self, row: usize, estimates: &[Estimate], unscored: &mut Pairs) {
        for &Estimate { item, low, high } in estimates {
            let rising =
                self.open[self.spans[row].clone()].iter().rev().map(|own| own.score.into());
            let mut reached = rising.take_while(|&score| score <= f64::from(high));
            if reached.any(|score| score >= f64::from(low)) {
                unscored.push((row as u32, item));
            } else {
                // With no target between the bounds, any score there counts alike.
                self.add(row, item, T::from_f64(low.into()));
            }
        }
    }

    fn finish(self) {
        self.sums.add(&self.counts);
    }
}
