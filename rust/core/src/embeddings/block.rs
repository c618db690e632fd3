//! Finds every item that can reach the bar of a query in a block, while the bars rise.

use fearless_simd::{Simd, dispatch};

use super::Embeddings;
use super::items::{Chunk, score_overflow};
use super::multiply::{Aligned, Lane, PAIRS, Pair, Panels, ROWS, score_pairs};
use super::queries::Queries;
use super::screen::{CoarseQueries, Estimate, Hits, Kernel, Live};
use super::shelves::{Shelf, norm_bound};
use crate::scores::Plan;
use crate::simd::prefetch_all;
use crate::{Result, Runner};

/// If the screen cannot place one item in so many, as with ties, the whole shelf is multiplied.
const CROWDED: usize = 4;
/// Looking for an interruption reads the clock, which one query would notice at each shelf.
const SHELVES_PER_CHECK: usize = 8;

/// A query's row in its block, and an item's column.
pub type Pairs = Vec<(u32, u32)>;

/// What a block of queries keeps of the items that reach their bars.
pub trait Collector<T>: Send {
    /// No item that scores less can matter to the query. Infinite once no item can.
    fn bar(&self, row: usize) -> f64;

    fn add(&mut self, row: usize, column: u32, score: T);

    /// Where bounds are not enough, it puts the item into `unscored`, now or later, and is then
    /// given its score through `add`.
    fn add_estimates(&mut self, row: usize, estimates: &[Estimate], unscored: &mut Pairs);

    /// At the end of a chunk of items, this is called until it asks for no more scores.
    fn flush(&mut self, _row: usize, _unscored: &mut Pairs) {}

    /// Writes the results.
    fn finish(self);
}

pub struct Block<'a, T, C> {
    input: &'a Embeddings<'a>,
    plan: &'a Plan,
    queries: Queries<T>,
    coarse: Option<CoarseQueries>,
    norms: Vec<f64>,
    collector: C,
}

#[derive(Default)]
pub struct Buffers<T> {
    live: Vec<Live>,
    /// Those that so many items come near that the whole shelf is multiplied.
    crowded: Vec<Live>,
    hits: Hits,
    estimates: Vec<Estimate>,
    unscored: Pairs,
    panels: Panels<T>,
    gathered: Vec<T>,
    scores: Aligned<T>,
}

impl<'a, T: Lane, C: Collector<T>> Block<'a, T, C> {
    pub fn new(
        input: &'a Embeddings<'a>,
        plan: &'a Plan,
        queries: Queries<T>,
        collector: C,
    ) -> Self {
        let kernel = Kernel::of(input.level, input.dimensions());
        Self {
            input,
            plan,
            coarse: kernel
                .map(|kernel| CoarseQueries::of(kernel, &queries.values, input.dimensions())),
            norms: queries
                .values
                .chunks_exact(input.dimensions())
                .map(|query| dispatch!(input.level, simd => norm_bound(simd, query)))
                .collect(),
            collector,
            queries,
        }
    }

    pub fn finish(self) {
        self.collector.finish();
    }

    pub fn search(
        &mut self,
        chunk: &Chunk<'_, T>,
        buffers: &mut Buffers<T>,
        runner: &Runner<'_>,
    ) -> Result<()> {
        for shelves in chunk.shelves.chunks(SHELVES_PER_CHECK) {
            runner.check()?;
            shelves.iter().try_for_each(|shelf| self.visit(chunk, shelf, buffers))?;
        }
        loop {
            for row in 0..self.norms.len() {
                self.collector.flush(row, &mut buffers.unscored);
            }
            if buffers.unscored.is_empty() {
                return Ok(());
            }
            self.score(chunk, &mut buffers.unscored)?;
        }
    }

    fn visit(
        &mut self,
        chunk: &Chunk<'_, T>,
        shelf: &Shelf,
        buffers: &mut Buffers<T>,
    ) -> Result<()> {
        buffers.live.resize(self.norms.len(), Live::default());
        let mut count = 0;
        for (row, &norm) in self.norms.iter().enumerate() {
            let bar = self.collector.bar(row);
            buffers.live[count] = Live { row, bar };
            count += usize::from(shelf.may_reach(norm, bar));
        }
        buffers.live.truncate(count);
        dispatch!(self.input.level, simd => self.screen(simd, chunk, shelf, buffers));
        self.score(chunk, &mut buffers.unscored)?;
        if buffers.crowded.is_empty() {
            return Ok(());
        }
        self.multiply(chunk, shelf, buffers)
    }

    /// Gives the collector estimates for each live query, or else notes it as crowded.
    #[inline(always)]
    fn screen<S: Simd>(
        &mut self,
        simd: S,
        chunk: &Chunk<'_, T>,
        shelf: &Shelf,
        buffers: &mut Buffers<T>,
    ) {
        let Buffers { live, crowded, hits, estimates, unscored, .. } = buffers;
        crowded.clear();
        let Some((items, queries)) = shelf.coarse.as_ref().zip(self.coarse.as_ref()) else {
            return crowded.extend_from_slice(live);
        };
        for group in live.chunks(ROWS) {
            items.screen(queries, group, hits);
            for (at, query) in group.iter().enumerate() {
                let case = self.queries.cases.start + query.row;
                let mut undecided = 0;
                estimates.clear();
                items.each_estimate(
                    simd,
                    queries,
                    (at, query),
                    hits,
                    #[inline(always)]
                    |estimate| {
                        let Some(&row) = shelf.rows.get(estimate.item as usize) else { return };
                        let column = chunk.items.start + row as usize;
                        if self.plan.is_candidate(case, column) {
                            undecided += usize::from(f64::from(estimate.low) <= query.bar);
                            estimates.push(Estimate { item: column as u32, ..estimate });
                        }
                    },
                );
                if undecided * CROWDED > shelf.rows.len() {
                    crowded.push(*query);
                } else if !estimates.is_empty() {
                    self.collector.add_estimates(query.row, estimates, unscored);
                }
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, row: usize, column: usize, score: T) -> Result<()> {
        if T::is_nan(score) {
            return Err(score_overflow(self.queries.cases.start + row, column));
        }
        self.collector.add(row, column as u32, score);
        Ok(())
    }

    /// Gives the collector the scores that it has asked for.
    fn score(&mut self, chunk: &Chunk<'_, T>, pairs: &mut Pairs) -> Result<()> {
        let item_of = |column: u32| column as usize - chunk.items.start;
        dispatch!(self.input.level, simd => {
            for (number, batch) in pairs.chunks(PAIRS).enumerate() {
                for &(_, column) in pairs.iter().skip(PAIRS * (number + 2)).take(PAIRS) {
                    prefetch_all(chunk.vectors.row(item_of(column)));
                }
                let scores = score_pairs(simd, batch.len(), #[inline(always)] |at| {
                    let (row, item) = (batch[at].0 as usize, item_of(batch[at].1));
                    let bias = chunk.vectors.biases[item];
                    Pair { query: self.queries.row(row), item: chunk.vectors.row(item), bias }
                });
                for (&(row, column), score) in batch.iter().zip(scores) {
                    self.add(row as usize, column as usize, score)?;
                }
            }
            Result::Ok(())
        })?;
        pairs.clear();
        Ok(())
    }

    fn multiply(
        &mut self,
        chunk: &Chunk<'_, T>,
        shelf: &Shelf,
        buffers: &mut Buffers<T>,
    ) -> Result<()> {
        let Buffers { crowded, panels, gathered, scores, .. } = buffers;
        chunk.vectors.pack(&shelf.rows, self.input.level, panels, gathered);
        let values = std::mem::take(&mut self.queries.values);
        let dimensions = chunk.vectors.dimensions;
        let vector = |query: &Live| (&values[query.row * dimensions..][..dimensions], query.bar);
        let queries: Vec<_> = crowded.iter().map(vector).collect();
        let added = panels.each_row(self.input.level, &queries, scores, |at, scores| {
            let row = crowded[at].row;
            for (&item, &score) in shelf.rows.iter().zip(scores) {
                let (case, column) =
                    (self.queries.cases.start + row, chunk.items.start + item as usize);
                // NaN is not below the bar.
                let is_below = score.into() < self.collector.bar(row);
                if !is_below && self.plan.is_candidate(case, column) {
                    self.add(row, column, score)?;
                }
            }
            Ok(())
        });
        self.queries.values = values;
        added
    }
}
