//! Cuts a score matrix into jobs and tiles, and scans them on several threads.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::listed::fill_from_listed;
use super::masker::Masker;
use super::score::with_score;
use super::select::Selector;
use super::{Counter, Goal, Plan, Score, TopK, Totals};
use crate::matrix::{Layout, Source, Tile, View};
use crate::{Result, Runner, bail, blocks};

/// Fills in the plan's cases from `first_case` on, which are the rows of `source`.
pub fn scan_scores(
    level: Level,
    source: &dyn Source,
    plan: &mut Plan,
    first_case: usize,
    goal: &mut Goal,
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
    let scan = Scan { level, source, plan, first_case, cuts, runner };
    with_score!(layout.dtype, K => scan.run::<K>(goal))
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
            let width = (256 * plan.targets_per_case())
                .clamp(256, tile / 16)
                .min(columns)
                .next_multiple_of(64);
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
    runner: &'a Runner<'a>,
}

/// Some cases and some columns.
#[derive(Clone)]
struct Area {
    cases: Range<usize>,
    columns: Range<usize>,
}

impl Scan<'_> {
    fn cases(&self) -> Range<usize> {
        self.first_case..self.first_case + self.source.layout().rows
    }

    fn rows_of(&self, cases: &Range<usize>) -> Range<usize> {
        cases.start - self.first_case..cases.end - self.first_case
    }

    /// The cost of one pass, as an amount of memory to read.
    fn work(&self) -> usize {
        let layout = self.source.layout();
        layout.bytes().saturating_add(256 * layout.rows)
    }

    fn run<K: Score>(&self, goal: &mut Goal) -> Result<()> {
        if let Some(listed) = &self.plan.listed {
            let max_cases =
                if self.source.in_memory().is_some() { usize::MAX } else { self.cuts.job[0] };
            let read = |cases| self.gather::<K, _>(cases, |case| listed.of(case).iter().copied());
            return fill_from_listed::<K>(
                goal,
                self.plan,
                self.cases(),
                max_cases,
                256,
                self.runner,
                read,
            );
        }
        self.runner.expect(self.source.layout().bytes() as u64);
        match goal {
            Goal::Ranks(totals) => self.count::<K>(totals),
            Goal::Top(top) => self.select::<K>(top),
        }
    }

    /// The scores in some columns of each case, reading nothing else.
    fn gather<K: Score, I: Iterator<Item = u32>>(
        &self,
        cases: Range<usize>,
        columns: impl Fn(usize) -> I,
    ) -> Result<Vec<K::Lane>> {
        let mut values = Vec::new();
        let layout = self.source.layout();
        let mut read = |view: View<'_>| {
            for (row, case) in cases.clone().enumerate() {
                values
                    .extend(columns(case).map(|column| view.get::<K::Lane>(row, column as usize)));
            }
            Ok(())
        };
        if self.source.in_memory().is_some() || self.cuts.job[1] >= layout.columns {
            self.source.lazy_window(self.rows_of(&cases), 0..layout.columns, &mut read)?;
            return Ok(values);
        }
        for (row, case) in self.rows_of(&cases).zip(cases) {
            for column in columns(case).map(|column| column as usize) {
                self.source.window(row..row + 1, column..column + 1, &mut |view| {
                    values.push(view.get(0, 0));
                    Ok(())
                })?;
            }
        }
        Ok(values)
    }

    /// Visits each tile of a window, column by column.
    fn each_tile<K: Score>(
        &self,
        window: Area,
        scratch: &mut Vec<K::Lane>,
        mut visit: impl FnMut(View<'_>, &Area, &mut Vec<K::Lane>) -> Result<()>,
    ) -> Result<()> {
        let mut visit_tiles = |view: View<'_>| {
            self.runner.advance(view.layout().bytes() as u64);
            for columns in blocks(window.columns.clone(), self.cuts.tile[1]) {
                for cases in blocks(window.cases.clone(), self.cuts.tile[0]) {
                    // It goes on to the window's last column, so that it can hold the targets.
                    let rows = cases.start - window.cases.start..cases.end - window.cases.start;
                    let rest =
                        view.part(rows, columns.start - window.columns.start..window.columns.len());
                    visit(rest, &Area { cases, columns: columns.clone() }, scratch)?;
                }
            }
            Ok(())
        };
        let rows = self.rows_of(&window.cases);
        match self.plan.depth {
            Some(_) => self.source.lazy_window(rows, window.columns.clone(), &mut visit_tiles),
            None => self.source.window(rows, window.columns.clone(), &mut visit_tiles),
        }
    }

    fn count<K: Score>(&self, totals: &mut Totals) -> Result<()> {
        let (plan, [height, width]) = (self.plan, self.cuts.job);
        // A job that sees only some of the columns has to be told its targets' scores.
        let is_split = width < plan.columns;
        let passes = 1 + plan.targets_per_case().max(1).ilog2() as usize;
        totals.in_blocks(plan, blocks(self.cases(), height), |all| {
            let targets = |case| plan.target_columns(case).map(|(_, column)| column);
            let to_fetch = if is_split { all } else { &[] };
            let fetched = self.runner.map(1024 * self.cases().len(), to_fetch.iter(), |block| {
                self.gather::<K, _>(block.cases.clone(), targets)
            })?;
            let jobs = (0..all.len()).flat_map(|block| {
                blocks(0..plan.columns, width).map(move |columns| (block, columns))
            });
            let start = || (Counter::<K>::new(plan), Vec::new());
            let work = self.work().saturating_mul(passes);
            self.runner.fold(work, jobs, start, |(counter, scratch), (number, columns)| {
                let cases = all[number].cases.clone();
                counter.start(&cases);
                if is_split {
                    let slots: Vec<_> =
                        cases.clone().flat_map(|case| counter.targets(case)).collect();
                    for ((slot, _), &score) in slots.into_iter().zip(&fetched[number]) {
                        counter.scores[slot] = score;
                    }
                    counter.learn_from(&all[number]);
                }
                self.each_tile::<K>(Area { cases, columns }, scratch, |view, area, scratch| {
                    self.count_tile(
                        view,
                        area,
                        !is_split && area.columns.start == 0,
                        counter,
                        scratch,
                    )
                })?;
                all[number].add(&counter.counts);
                Ok(())
            })
        })?;
        Ok(())
    }

    fn count_tile<K: Score>(
        &self,
        view: View<'_>,
        area: &Area,
        reads_targets: bool,
        counter: &mut Counter<'_, K>,
        scratch: &mut Vec<K::Lane>,
    ) -> Result<()> {
        if !counter.has_room(area.cases.clone()) {
            return Ok(());
        }
        counter.move_to(area.columns.clone());
        let tile = tile_of::<K>(view, area, scratch);
        if counter.is_plain() {
            return dispatch!(self.level, simd => counter.add_plain_rows(simd, area.cases.start, tile));
        }
        for (row, case) in area.cases.clone().enumerate().filter(|_| reads_targets) {
            for (slot, column) in counter.targets(case) {
                counter.scores[slot] = view.get(row, column);
            }
        }
        dispatch!(self.level, simd => {
            for (row, case) in area.cases.clone().enumerate() {
                counter.add(simd, case, tile.row(row))?;
            }
            Ok(())
        })
    }

    fn select<K: Score>(&self, top: &mut TopK) -> Result<()> {
        let work = self.work().saturating_add(1024 * top.k * self.cases().len());
        let height = self.cuts.job[0].min((1 << 16) / top.k);
        let start = || (Masker::new(self.plan), Selector::new(), Vec::new());
        self.runner.fold(work, top.blocks(self.cases(), height), start, |(masker, selector, scratch), mut block| {
            let cases = block.cases.clone();
            let mut bests: Vec<_> = cases.clone().map(|_| block.new_best::<K>()).collect();
            for columns in blocks(0..self.plan.columns, self.cuts.job[1]) {
                self.runner.check()?;
                self.each_tile::<K>(Area { cases: cases.clone(), columns }, scratch, |view, area, scratch| {
                    masker.move_to(area.columns.clone());
                    let tile = tile_of::<K>(view, area, scratch);
                    for (row, case) in area.cases.clone().enumerate() {
                        let (best, stretch) = (&mut bests[case - cases.start], masker.stretch::<K>(case, tile.row(row)));
                        if dispatch!(self.level, simd => selector.offer(simd, &stretch, area.columns.start, None, best)) {
                            return Err(masker.nan_error::<K>(case, tile.row(row)));
                        }
                    }
                    Ok(())
                })?;
            }
            cases.zip(bests).for_each(|(case, best)| block.set(case, best));
            Ok(())
        })?;
        Ok(())
    }
}

fn tile_of<'s, K: Score>(
    view: View<'s>,
    area: &Area,
    scratch: &'s mut Vec<K::Lane>,
) -> Tile<'s, K::Lane> {
    view.part(0..area.cases.len(), 0..area.columns.len()).tile(scratch)
}
