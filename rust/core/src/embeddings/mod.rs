//! Ranks by dot product, with no score matrix: each tile of scores is counted as soon as it is
//! made.

mod multiply;
mod queries;
mod screen;
#[cfg(test)]
mod tests;
mod worker;

use fearless_simd::Level;

use crate::matrix::{DType, Source};
use crate::scores::{Plan, Totals};
use crate::{Ranks, Result, Runner, bail, blocks};
use multiply::Lane;
use queries::Queries;
use worker::Worker;

const MOST_DIMENSIONS: usize = 1 << 16;
/// How many bytes of queries are held at a time.
const WAVE_BYTES: usize = 32 << 20;

#[derive(Clone, Copy)]
pub struct Embeddings<'a> {
    pub queries: &'a dyn Source,
    pub items: &'a dyn Source,
    /// One column, with a row for each item.
    pub bias: Option<&'a dyn Source>,
    /// A target's count may stop once this many items beat it.
    pub depth: Option<u32>,
    pub level: Level,
}

impl Embeddings<'_> {
    pub fn rank(&self, plan: &mut Plan, runner: &Runner<'_>) -> Result<Ranks> {
        let (queries, items) = (self.queries.layout(), self.items.layout());
        if queries.columns != items.columns {
            bail!(
                "queries have {} dimensions but items have {}; items must be items x dimensions, \
                 so it may need transposing",
                queries.columns,
                items.columns
            );
        }
        if !(1..=MOST_DIMENSIONS).contains(&items.columns) {
            bail!(
                "the embeddings have {} dimensions; they can have from 1 to {MOST_DIMENSIONS}",
                items.columns
            );
        }
        if let Some(bias) = self
            .bias
            .map(Source::layout)
            .filter(|bias| (bias.rows, bias.columns) != (items.rows, 1))
        {
            bail!(
                "bias has {} values but there are {} items; give one for each",
                bias.rows * bias.columns,
                items.rows
            );
        }
        assert_eq!((queries.rows, items.rows), (plan.cases(), plan.columns));
        plan.sort_exclusions(runner)?;
        let mut inputs = [self.queries, self.items].into_iter().chain(self.bias);
        match inputs
            .all(|input| matches!(input.layout().dtype, DType::F32 | DType::F16 | DType::BF16))
        {
            true => self.rank_as::<f32>(plan, runner),
            false => self.rank_as::<f64>(plan, runner),
        }
    }

    fn dimensions(&self) -> usize {
        self.items.layout().columns
    }

    fn rank_as<T: Lane>(&self, plan: &Plan, runner: &Runner<'_>) -> Result<Ranks> {
        let row_bytes = self.dimensions() * size_of::<T>();
        let screened =
            self.depth.is_some() && plan.cases() >= 24 && screen::is_available::<T>(self);
        // A tile stays in the second-level cache while the queries stream past it.
        let tile_bytes = if screened { 512 << 10 } else { 256 << 10 };
        let tile = (tile_bytes / row_bytes)
            .clamp(1, if screened { 2048 } else { 1024 })
            .next_multiple_of(64);
        let targets = plan.targets.values.len().div_ceil(plan.cases().max(1));
        let block = ((4 << 20) / row_bytes).min(4096).min((1 << 16) / targets.max(1));
        let mut totals = Totals::new(plan);
        runner.expect((plan.cases() * plan.columns) as u64);
        for wave in blocks(0..plan.cases(), WAVE_BYTES / (row_bytes + 64)) {
            let count = wave.len().div_ceil(block.max(1));
            // Several blocks let several threads prepare them.
            let count = if wave.len() > 1024 {
                count.next_multiple_of(runner.threads().min(4))
            } else {
                count
            };
            let ranges = blocks(wave.clone(), wave.len().div_ceil(count));
            let prepared = runner.map(wave.len() * row_bytes * 16, ranges.clone(), |cases| {
                Queries::<T>::prepare(self, plan, cases, screened)
            })?;
            let work = (wave.len() + 16).saturating_mul(plan.columns * row_bytes / 8);
            totals.in_blocks(plan, ranges, |sums| {
                let jobs = blocks(0..plan.columns, tile).flat_map(|items| {
                    prepared.iter().zip(sums).map(move |block| (items.clone(), block))
                });
                runner.fold(
                    work,
                    jobs,
                    || Worker::new(self, plan),
                    |worker, (items, (queries, sums))| {
                        runner.advance((items.len() * sums.cases.len()) as u64);
                        worker.run(items, queries, sums)
                    },
                )
            })?;
        }
        Ok(totals.finish(plan, self.depth))
    }
}
