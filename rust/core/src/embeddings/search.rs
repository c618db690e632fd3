//! Takes blocks of queries through chunks of items, on several threads.

use std::ops::Range;

use super::block::{Block, Buffers, Collector};
use super::items::Chunk;
use super::multiply::{Lane, ROWS};
use super::queries::Queries;
use super::shelves::Order;
use super::{Embeddings, WAVE_BYTES};
use crate::scores::Plan;
use crate::{Result, Runner, blocks};

const MAX_QUERIES_PER_BLOCK: usize = 384;
/// Long lists make for smaller blocks, so that their state stays in the cache.
const BLOCK_BYTES: usize = 2 << 20;
/// With fewer, sorting the items by norm takes longer than it saves.
const MIN_QUERIES_TO_SORT: usize = 768;

pub struct Search<'a, T: Lane> {
    input: &'a Embeddings<'a>,
    plan: &'a Plan,
    runner: &'a Runner<'a>,
    /// Kept from wave to wave, in case it is the only one.
    chunk: Option<Chunk<'a, T>>,
}

impl<'a, T: Lane> Search<'a, T> {
    pub fn new(input: &'a Embeddings<'a>, plan: &'a Plan, runner: &'a Runner<'a>) -> Self {
        runner.expect((plan.cases() * plan.columns) as u64);
        Self { input, plan, runner, chunk: None }
    }

    /// The cases that are searched together, and the size of their blocks. `state_bytes` is about
    /// how much a collector holds for each query.
    pub fn waves(
        &self,
        state_bytes: usize,
    ) -> impl Iterator<Item = (Range<usize>, usize)> + use<T> {
        let bytes = self.input.dimensions() * size_of::<T>() + state_bytes + 64;
        let most = (BLOCK_BYTES / bytes).clamp(ROWS, MAX_QUERIES_PER_BLOCK);
        let threads = self.runner.threads();
        blocks(0..self.plan.cases(), (WAVE_BYTES / bytes).max(threads)).map(move |wave| {
            let count = wave.len().div_ceil(most).next_multiple_of(threads);
            let size = wave.len().div_ceil(count).next_multiple_of(ROWS);
            (wave, size)
        })
    }

    /// Searches for one wave, given as blocks of cases, each with the place for its results.
    pub fn run<Output: Send, C: Collector<T>>(
        &mut self,
        outputs: impl Iterator<Item = (Range<usize>, Output)>,
        start: impl Fn(&Queries<T>, Output) -> Result<C> + Sync,
    ) -> Result<()> {
        let Self { input, plan, runner, .. } = *self;
        let order =
            if plan.cases() < MIN_QUERIES_TO_SORT { Order::AsGiven } else { Order::FallingNorm };
        let mut jobs: Vec<_> = outputs
            .map(|(cases, output)| Job { cases, output: Some(output), block: None })
            .collect();
        let queries: usize = jobs.iter().map(|job| job.cases.len()).sum();
        // With no items, the queries are still checked.
        for items in input.items.chunks::<T>().chain((plan.columns == 0).then_some(0..0)) {
            if self.chunk.as_ref().is_none_or(|chunk| chunk.items != items) {
                drop(self.chunk.take());
                self.chunk = Some(input.items.chunk(items, order, input.level, runner)?);
            }
            let chunk = self.chunk.as_ref().expect("it was just made");
            let work = queries.saturating_mul(size_of_val(&chunk.vectors.values[..]) / 32);
            runner.fold(work, jobs.iter_mut(), Buffers::default, |buffers, job| {
                if let Some(output) = job.output.take() {
                    let queries = Queries::read(input, job.cases.clone())?;
                    let collector = start(&queries, output)?;
                    job.block = Some(Block::new(input, plan, queries, collector));
                }
                let block = job.block.as_mut().expect("it lasts until the last chunk");
                runner.advance((job.cases.len() * chunk.items.len()) as u64);
                block.search(chunk, buffers, runner)?;
                if let Some(block) = job.block.take_if(|_| chunk.items.end == plan.columns) {
                    block.finish();
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

/// A block is made by the thread that first needs it, and freed as soon as it is done.
struct Job<'a, T, Output, C> {
    cases: Range<usize>,
    output: Option<Output>,
    block: Option<Block<'a, T, C>>,
}
