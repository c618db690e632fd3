//! Whole rankings: each tile of scores is counted as soon as it is made.

use std::ops::Range;

use fearless_simd::dispatch;

use super::multiply::{Aligned, Lane, Panels};
use super::queries::Queries;
use super::{Embeddings, WAVE_BYTES};
use crate::scores::{Block, Counter, Plan, Totals};
use crate::{Result, Runner, blocks};

/// A tile of items stays in the second-level cache while the queries stream past it.
const TILE_BYTES: usize = 256 << 10;

struct Prepared<T> {
    queries: Queries<T>,
    target_scores: Vec<T>,
}

pub fn count<T: Lane>(
    input: &Embeddings<'_>,
    plan: &Plan,
    totals: &mut Totals,
    runner: &Runner<'_>,
) -> Result<()> {
    let row_bytes = input.dimensions() * size_of::<T>();
    let tile = (TILE_BYTES / row_bytes).clamp(1, 1024).next_multiple_of(64);
    let block = ((4 << 20) / row_bytes).min(4096).min((1 << 16) / plan.targets_per_case().max(1));
    runner.expect((plan.cases() * plan.columns) as u64);
    for wave in blocks(0..plan.cases(), WAVE_BYTES / (row_bytes + 64)) {
        let mut count = wave.len().div_ceil(block.max(1));
        if wave.len() > 1024 {
            // Several blocks let several threads prepare them.
            count = count.next_multiple_of(runner.threads().min(4));
        }
        let ranges = blocks(wave.clone(), wave.len().div_ceil(count));
        let prepared = runner.map(wave.len() * row_bytes * 16, ranges.clone(), |cases| {
            let queries = Queries::<T>::read(input, cases)?;
            Ok(Prepared { target_scores: queries.score_targets(input, plan)?, queries })
        })?;
        let work = (wave.len() + 16).saturating_mul(plan.columns * row_bytes / 8);
        totals.in_blocks(plan, ranges, |sums| {
            let jobs = blocks(0..plan.columns, tile).flat_map(|items| {
                prepared.iter().zip(sums).map(move |block| (items.clone(), block))
            });
            let new_worker = || Worker::new(input, plan);
            runner.fold(work, jobs, new_worker, |worker, (items, (prepared, sums))| {
                runner.advance((items.len() * sums.cases.len()) as u64);
                worker.run(items, prepared, sums)
            })
        })?;
    }
    Ok(())
}

/// One thread's work: a tile of items against a block of queries.
struct Worker<'a, T: Lane> {
    input: &'a Embeddings<'a>,
    counter: Counter<'a, T>,
    /// The items that are packed.
    items: Range<usize>,
    panels: Panels<T>,
    scores: Aligned<T>,
}

impl<'a, T: Lane> Worker<'a, T> {
    fn new(input: &'a Embeddings<'a>, plan: &'a Plan) -> Self {
        Self {
            input,
            counter: Counter::new(plan),
            items: 0..0,
            panels: Panels::default(),
            scores: Aligned::default(),
        }
    }

    fn run(&mut self, items: Range<usize>, block: &Prepared<T>, sums: &Block<'_>) -> Result<()> {
        if self.items != items {
            self.pack(items)?;
        }
        let (counter, level) = (&mut self.counter, self.input.level);
        counter.start(&sums.cases);
        counter.scores.copy_from_slice(&block.target_scores);
        counter.learn_from(sums);
        // A query's bar is the lowest score of a target that is still within the depth.
        let (mut cases, mut queries) = (Vec::new(), Vec::new());
        for (row, case) in sums.cases.clone().enumerate() {
            let open = counter.targets(case).filter(|&(slot, _)| counter.room(slot) > 0);
            if let Some(bar) = open.map(|(slot, _)| counter.scores[slot].into()).reduce(f64::min) {
                cases.push(case);
                queries.push((block.queries.row(row), bar));
            }
        }
        self.panels.each_row(
            level,
            &queries,
            &mut self.scores,
            |at, scores| dispatch!(level, simd => counter.add(simd, cases[at], scores)),
        )?;
        sums.add(&counter.counts);
        Ok(())
    }

    fn pack(&mut self, items: Range<usize>) -> Result<()> {
        let Embeddings { items: all, level, .. } = *self.input;
        let vectors = all.vectors::<T>(items.clone(), &Runner::new(Some(1)))?;
        self.panels.pack(level, vectors.tile(), vectors.dimensions, |at| vectors.biases[at]);
        self.counter.move_to(items.clone());
        self.items = items;
        self.panels
            .first_not_finite(level)
            .map_or(Ok(()), |at| all.check(self.items.start + at, level))
    }
}
