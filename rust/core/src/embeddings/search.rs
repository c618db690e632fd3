//! Finds every item that can reach a query's bar, while the bar rises.

use std::ops::Range;

use fearless_simd::dispatch;

use super::items::{Chunk, score_overflow};
use super::multiply::{Aligned, Lane, PAIRS, PANEL, Pair, Panels, ROWS, score_pairs};
use super::queries::Queries;
use super::screen::{CoarseQueries, Kernel, Live};
use super::shelves::{Order, Shelf, norm_bound};
use super::{Embeddings, WAVE_BYTES};
use crate::scores::Plan;
use crate::simd::{prefetch_all, set_bits};
use crate::{Result, Runner, blocks};

const MAX_QUERIES_PER_BLOCK: usize = 384;
/// With fewer, sorting the items by norm takes longer than it saves.
const MIN_QUERIES_TO_SORT: usize = 768;
/// Scoring one item alone takes as long as scoring so many in a panel.
const PAIR_COST: usize = 16;

/// What a block of queries keeps of the items that reach their bars.
pub trait Collector<T>: Send {
    /// No item that scores less can matter to the query. Infinite once no item can.
    fn bar(&self, row: usize) -> f64;
    fn add(&mut self, row: usize, column: u32, score: T);
}

/// Calls `finish` with each block's cases and collector, in order. `state_bytes` is about how much
/// a collector holds for each query.
pub fn search<T: Lane, C: Collector<T>>(
    input: &Embeddings<'_>,
    plan: &Plan,
    state_bytes: usize,
    runner: &Runner<'_>,
    start: impl Fn(&Queries<T>) -> Result<C> + Sync,
    mut finish: impl FnMut(Vec<(Range<usize>, C)>) -> Result<()>,
) -> Result<()> {
    let row_bytes = input.dimensions() * size_of::<T>();
    let order =
        if plan.cases() < MIN_QUERIES_TO_SORT { Order::AsGiven } else { Order::FallingNorm };
    let mut chunk: Option<Chunk<'_, T>> = None;
    runner.expect((plan.cases() * plan.columns) as u64);
    for wave in blocks(0..plan.cases(), WAVE_BYTES / (row_bytes + state_bytes + 64)) {
        let count = wave.len().div_ceil(MAX_QUERIES_PER_BLOCK).next_multiple_of(runner.threads());
        let ranges = blocks(wave.clone(), wave.len().div_ceil(count).max(ROWS));
        let mut all: Vec<_> = ranges.map(|cases| (cases, None)).collect();
        // With no items, the queries are still checked.
        for items in input.items.chunks::<T>().chain((plan.columns == 0).then_some(0..0)) {
            if chunk.as_ref().is_none_or(|chunk| chunk.items != items) {
                drop(chunk.take());
                chunk = Some(input.items.chunk(items, order, input.level, runner)?);
            }
            let chunk = chunk.as_ref().expect("it was just made");
            let work = wave.len().saturating_mul(chunk.items.len() * row_bytes / 32);
            runner.fold(work, all.iter_mut(), Buffers::default, |buffers, (cases, block)| {
                let block = match block {
                    Some(block) => block,
                    None => block.insert(Block::new(input, plan, cases.clone(), &start)?),
                };
                runner.advance((cases.len() * chunk.items.len()) as u64);
                chunk.shelves.iter().try_for_each(|shelf| {
                    runner.check()?;
                    block.visit(chunk, shelf, buffers)
                })
            })?;
        }
        let collectors =
            all.into_iter().filter_map(|(cases, block)| Some((cases, block?.collector)));
        finish(collectors.collect())?;
    }
    Ok(())
}

struct Block<'a, T, C> {
    input: &'a Embeddings<'a>,
    plan: &'a Plan,
    queries: Queries<T>,
    coarse: Option<CoarseQueries>,
    norms: Vec<f64>,
    collector: C,
}

#[derive(Default)]
struct Buffers<T> {
    live: Vec<Live>,
    /// Those that so many items come near that the whole shelf is multiplied.
    crowded: Vec<Live>,
    bits: Vec<u64>,
    /// A query's row, and an item's.
    pairs: Vec<(u32, u32)>,
    panels: Panels<T>,
    gathered: Vec<T>,
    scores: Aligned<T>,
}

impl<'a, T: Lane, C: Collector<T>> Block<'a, T, C> {
    fn new(
        input: &'a Embeddings<'a>,
        plan: &'a Plan,
        cases: Range<usize>,
        start: impl Fn(&Queries<T>) -> Result<C>,
    ) -> Result<Self> {
        let queries = Queries::read(input, cases)?;
        let kernel = Kernel::of(input.level, input.dimensions());
        Ok(Self {
            input,
            plan,
            coarse: kernel
                .map(|kernel| CoarseQueries::of(kernel, &queries.values, input.dimensions())),
            norms: queries.values.chunks_exact(input.dimensions()).map(norm_bound).collect(),
            collector: start(&queries)?,
            queries,
        })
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
        self.screen(shelf, buffers);
        self.score_near(chunk, &buffers.pairs)?;
        if buffers.crowded.is_empty() {
            return Ok(());
        }
        self.multiply(chunk, shelf, buffers)
    }

    /// Sorts the live queries into `pairs` and `crowded`.
    fn screen(&self, shelf: &Shelf, Buffers { live, crowded, bits, pairs, .. }: &mut Buffers<T>) {
        crowded.clear();
        pairs.clear();
        let Some((items, queries)) = shelf.coarse.as_ref().zip(self.coarse.as_ref()) else {
            return crowded.extend_from_slice(live);
        };
        let words = shelf.rows.len().div_ceil(PANEL);
        bits.resize(ROWS * words, 0);
        for group in live.chunks(ROWS) {
            items.screen(queries, group, bits);
            for (query, bits) in group.iter().zip(bits.chunks_exact(words)) {
                let first = pairs.len();
                let most = first + shelf.rows.len() / PAIR_COST;
                for (word, &bits) in bits.iter().enumerate().filter(|(_, bits)| **bits != 0) {
                    let rows = set_bits(bits).filter_map(|bit| shelf.rows.get(word * PANEL + bit));
                    pairs.extend(rows.map(|&item| (query.row as u32, item)));
                    if pairs.len() > most {
                        pairs.truncate(first);
                        crowded.push(*query);
                        break;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, row: usize, column: usize, score: T) -> Result<()> {
        let case = self.queries.cases.start + row;
        // NaN goes on.
        if score.into() < self.collector.bar(row) || !self.plan.is_candidate(case, column) {
            return Ok(());
        }
        if T::is_nan(score) {
            return Err(score_overflow(case, column));
        }
        self.collector.add(row, column as u32, score);
        Ok(())
    }

    fn score_near(&mut self, chunk: &Chunk<'_, T>, pairs: &[(u32, u32)]) -> Result<()> {
        for (number, batch) in pairs.chunks(PAIRS).enumerate() {
            for &(_, item) in pairs.iter().skip(PAIRS * (number + 2)).take(PAIRS) {
                prefetch_all(chunk.vectors.row(item as usize));
            }
            let pair = |at: usize| {
                let (row, item) = (batch[at].0 as usize, batch[at].1 as usize);
                Pair {
                    query: self.queries.row(row),
                    item: chunk.vectors.row(item),
                    bias: chunk.vectors.biases[item],
                }
            };
            let scores = dispatch!(self.input.level, _ => score_pairs(batch.len(), pair));
            for (&(row, item), score) in batch.iter().zip(scores) {
                self.add(row as usize, chunk.items.start + item as usize, score)?;
            }
        }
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
            let mut items = shelf.rows.iter().zip(scores);
            items.try_for_each(|(&item, &score)| {
                self.add(crowded[at].row, chunk.items.start + item as usize, score)
            })
        });
        self.queries.values = values;
        added
    }
}
