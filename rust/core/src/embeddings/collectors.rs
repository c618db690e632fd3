//! The two things that a search can keep: counts up to a depth, and top-k lists.

use std::ops::Range;

use super::Embeddings;
use super::multiply::Lane;
use super::queries::Queries;
use super::search::{Collector, search};
use crate::scores::{Best, Count, Plan, TopK, Totals};
use crate::{Result, Runner};

pub fn count<T: Lane>(
    input: &Embeddings<'_>,
    plan: &Plan,
    depth: u32,
    totals: &mut Totals,
    runner: &Runner<'_>,
) -> Result<()> {
    let start = |queries: &Queries<T>| {
        Ok(Counts::new(plan, depth, queries.cases.clone(), &queries.score_targets(input, plan)?))
    };
    search(input, plan, 40 * plan.targets_per_case(), runner, start, |blocks| {
        blocks.into_iter().for_each(|(cases, own)| totals.add(plan, cases, &own.counts));
        Ok(())
    })
}

pub fn select<T: Lane>(
    input: &Embeddings<'_>,
    plan: &Plan,
    top: &mut TopK,
    runner: &Runner<'_>,
) -> Result<()> {
    let k = top.k;
    let start =
        |queries: &Queries<T>| Ok(Vec::from_iter(queries.cases.clone().map(|_| Best::<T>::new(k))));
    search(input, plan, 32 * k.min(plan.columns), runner, start, |blocks| {
        let (Some((first, _)), Some((last, _))) = (blocks.first(), blocks.last()) else {
            return Ok(());
        };
        let (cases, size) = (first.start..last.end, first.len());
        let jobs = top.blocks(cases.clone(), size).zip(blocks);
        let filled = runner.map(512 * k * cases.len(), jobs, |(mut lists, (cases, bests))| {
            cases.zip(bests).for_each(|(case, best)| lists.set(case, best));
            Ok(())
        });
        filled.map(drop)
    })
}

impl<T: Lane> Collector<T> for Vec<Best<T>> {
    #[inline(always)]
    fn bar(&self, row: usize) -> f64 {
        self[row].bar().map_or(f64::NEG_INFINITY, Into::into)
    }

    #[inline(always)]
    fn add(&mut self, row: usize, column: u32, score: T) {
        self[row].offer(score, column);
    }
}

/// A target that is still within the depth.
#[derive(Clone, Copy)]
struct Open<T> {
    score: T,
    column: u32,
    /// Its place among the counts.
    slot: usize,
}

struct Counts<T> {
    depth: u32,
    counts: Vec<Count>,
    /// By query, and within each by falling score.
    open: Vec<Open<T>>,
    /// The part of `open` that is left of each query, and the score of its last.
    spans: Vec<Range<usize>>,
    bars: Vec<f64>,
}

impl<T: Lane> Counts<T> {
    fn new(plan: &Plan, depth: u32, cases: Range<usize>, scores: &[T]) -> Self {
        let first_slot = plan.targets.spanning(&cases).start;
        let (mut open, mut spans) = (Vec::new(), Vec::new());
        for case in cases {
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
        Self { depth, counts: vec![Count::default(); scores.len()], open, spans, bars }
    }
}

fn lowest<T: Lane>(targets: &[Open<T>]) -> f64 {
    targets.last().map_or(f64::INFINITY, |target| target.score.into())
}

impl<T: Lane> Collector<T> for Counts<T> {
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
}
