//! Cuts a score matrix into jobs and tiles, and counts them on several threads.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::score::{BF16, F16};
use super::{Counter, Plan, Score, Totals};
use crate::matrix::{DType, Layout, Source, View};
use crate::{Result, Runner, bail, blocks};

/// Adds the counts of `source`, whose rows are the plan's cases from `first_case` on.
pub fn count_scores(
    level: Level,
    source: &dyn Source,
    plan: &mut Plan,
    first_case: usize,
    totals: &mut Totals,
    runner: &Runner<'_>,
) -> Result<()> {
    let layout = source.layout();
    if layout.columns != plan.columns || first_case + layout.rows > plan.cases() {
        bail!("the scores do not have the shape that was announced");
    }
    let cuts = Cuts::new(source, plan);
    if cuts.job[1].min(cuts.tile[1]) < layout.columns {
        plan.sort_exclusions(runner)?;
    }
    let scan = Scan { level, source, plan, first_case, cuts };
    match layout.dtype {
        DType::F64 => scan.run::<f64>(totals, runner),
        DType::F32 => scan.run::<f32>(totals, runner),
        DType::F16 => scan.run::<F16>(totals, runner),
        DType::BF16 => scan.run::<BF16>(totals, runner),
        DType::I64 => scan.run::<i64>(totals, runner),
        DType::I32 => scan.run::<i32>(totals, runner),
        DType::I16 => scan.run::<i16>(totals, runner),
        DType::I8 => scan.run::<i8>(totals, runner),
        DType::U64 => scan.run::<u64>(totals, runner),
        DType::U32 => scan.run::<u32>(totals, runner),
        DType::U16 => scan.run::<u16>(totals, runner),
        DType::U8 => scan.run::<u8>(totals, runner),
    }
}

/// Rows and columns of a job, which is one window of the source, and of a tile within it.
/// Columns are cut at multiples of 64.
struct Cuts {
    job: [usize; 2],
    tile: [usize; 2],
}

impl Cuts {
    /// A tile that has to be copied stays in the second-level cache.
    const TILE_BYTES: usize = 256 << 10;

    fn new(source: &dyn Source, plan: &Plan) -> Self {
        let Layout { rows, columns, dtype, by_column, .. } = source.layout();
        let (job, tile) = (source.window_bytes() / dtype.size(), Self::TILE_BYTES / dtype.size());
        let fit = |values: usize, other: usize| (values / other.max(1)).max(1);
        if by_column {
            // A case's targets are gone over once per tile, so many of them call for wide tiles.
            let targets = plan.targets.values.len() / plan.cases().max(1);
            let width = (256 * targets).clamp(256, tile / 16).min(columns).next_multiple_of(64);
            let height = rows.min(fit(job, width)).min(1 << 14);
            let job = [height, fit(job, height).next_multiple_of(width)];
            return Self { job, tile: [fit(tile, width).next_multiple_of(16), width] };
        }
        let job = [fit(job, columns).min(1 << 14), job.next_multiple_of(64)];
        Self { job, tile: [fit(tile, columns), tile] }
    }
}

struct Scan<'a> {
    level: Level,
    source: &'a dyn Source,
    plan: &'a Plan,
    first_case: usize,
    cuts: Cuts,
}

impl Scan<'_> {
    fn run<K: Score>(&self, totals: &mut Totals, runner: &Runner<'_>) -> Result<()> {
        let layout = self.source.layout();
        let cases = self.first_case..self.first_case + layout.rows;
        // A job that sees only some of the columns has to be told its targets' scores.
        let fetched =
            (self.cuts.job[1] < layout.columns).then(|| self.fetch_scores::<K>(&cases, runner));
        let (fetched, first_slot) =
            (fetched.transpose()?, self.plan.targets.spanning(&cases).start);
        let passes =
            1 + (self.plan.targets.values.len() / self.plan.cases().max(1)).max(1).ilog2() as usize;
        runner.expect(layout.bytes() as u64);
        totals.in_blocks(self.plan, blocks(cases, self.cuts.job[0]), |all| {
            let jobs = all.iter().flat_map(|block| {
                blocks(0..layout.columns, self.cuts.job[1]).map(move |columns| (block, columns))
            });
            let start = || (Counter::<K>::new(self.plan), Vec::new());
            let work = layout.bytes().saturating_add(256 * layout.rows).saturating_mul(passes);
            runner.fold(work, jobs, start, |(counter, scratch), (block, columns)| {
                let rows = block.cases.start - self.first_case..block.cases.end - self.first_case;
                counter.start(&block.cases);
                if let Some(fetched) = &fetched {
                    let slots = self.plan.targets.spanning(&block.cases);
                    counter
                        .scores
                        .copy_from_slice(&fetched[slots.start - first_slot..][..slots.len()]);
                }
                self.source.window(rows, columns.clone(), &mut |view| {
                    runner.advance(view.layout().bytes() as u64);
                    self.count(
                        view,
                        [block.cases.start, columns.start],
                        fetched.is_none(),
                        counter,
                        scratch,
                    )
                })?;
                block.add(&counter.counts);
                Ok(())
            })
        })?;
        Ok(())
    }

    fn fetch_scores<K: Score>(
        &self,
        cases: &Range<usize>,
        runner: &Runner<'_>,
    ) -> Result<Vec<K::Lane>> {
        let parts = runner.map(cases.len() * 1024, blocks(cases.clone(), 1024), |cases| {
            let mut counter = Counter::<K>::new(self.plan);
            counter.start(&cases);
            for case in cases {
                let row = case - self.first_case;
                for (slot, column) in counter.targets(case) {
                    self.source.window(row..row + 1, column..column + 1, &mut |view| {
                        counter.scores[slot] = view.get(0, 0);
                        Ok(())
                    })?;
                }
            }
            Ok(counter.scores)
        })?;
        Ok(parts.concat())
    }

    /// Counts one window, whose first value is that of the case and column in `corner`.
    fn count<K: Score>(
        &self,
        view: View<'_>,
        corner: [usize; 2],
        holds_targets: bool,
        counter: &mut Counter<'_, K>,
        scratch: &mut Vec<K::Lane>,
    ) -> Result<()> {
        let Layout { rows, columns, .. } = view.layout();
        for columns in blocks(0..columns, self.cuts.tile[1]) {
            counter.move_to(corner[1] + columns.start..corner[1] + columns.end);
            let reads_targets = holds_targets && columns.start == 0;
            for rows in blocks(0..rows, self.cuts.tile[0]) {
                let tile = view.part(rows.clone(), columns.clone()).tile(scratch);
                dispatch!(self.level, simd => {
                    for (index, row) in rows.enumerate() {
                        let (case, values) = (corner[0] + row, tile.row(index));
                        if reads_targets {
                            for (slot, column) in counter.targets(case) {
                                counter.scores[slot] = values.get(column).copied().unwrap_or_else(|| view.get(row, column));
                            }
                        }
                        counter.add(simd, case, values)?;
                    }
                    Result::Ok(())
                })?;
            }
        }
        Ok(())
    }
}
