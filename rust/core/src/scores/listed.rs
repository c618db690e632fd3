//! Cases that have only a few candidates each, which are listed by their columns.

use std::ops::Range;

use super::best::Sorted;
use super::{Count, Goal, Plan, Score, TopBlock, nan_score};
use crate::ids::Bounds;
use crate::{Result, Runner, blocks};

/// With more targets in a case than this, sorting its candidates is quicker than a pass for each.
const FEW_TARGETS: usize = 16;

/// Distinct columns for each of some cases, in any order.
#[derive(Debug, Default)]
pub struct Listed {
    pub columns: Vec<u32>,
    pub bounds: Bounds,
}

impl Listed {
    pub fn of(&self, case: usize) -> &[u32] {
        &self.columns[self.bounds.of(case)]
    }

    pub fn append(&mut self, other: &Self) {
        self.columns.extend(&other.columns);
        self.bounds.append_rows(&other.bounds, 0..other.bounds.rows());
    }

    /// How many cases make a job of a good size.
    pub fn cases_per_job(&self) -> usize {
        ((1 << 14) * self.bounds.rows() / self.columns.len().max(1)).max(1)
    }
}

/// One case's candidates and their scores, with its targets among them.
pub struct Row<'a, K: Score> {
    pub case: usize,
    pub columns: &'a [u32],
    pub values: &'a [K::Lane],
}

impl<K: Score> Row<'_, K> {
    fn keys(&self) -> impl Iterator<Item = (K::Lane, u32)> {
        self.values.iter().map(|&raw| K::key(raw)).zip(self.columns.iter().copied())
    }

    fn check(&self) -> Result<()> {
        match self.values.iter().position(|&raw| K::is_nan(raw)) {
            Some(at) => Err(nan_score(self.case, self.columns[at] as usize)),
            None => Ok(()),
        }
    }

    /// Appends a count for each of the case's slots.
    pub fn count(&self, plan: &Plan, counts: &mut Vec<Count>) -> Result<()> {
        let slots = plan.targets.of(self.case);
        let first = counts.len();
        counts.resize(first + slots.len(), Count::default());
        let targets = plan.target_columns(self.case).map(|(_, column)| column);
        if targets.clone().next().is_some() {
            self.check()?;
        }
        if slots.len() <= FEW_TARGETS {
            for (column, count) in targets.zip(&mut counts[first..]) {
                let target =
                    self.keys().find(|&(_, own)| own == column).expect("targets are listed");
                self.keys().for_each(|candidate| *count += Count::of(candidate, target));
            }
            return Ok(());
        }
        let sorted = Sorted::<K>::of(self.keys());
        for (key, column) in self.keys() {
            // A case's targets are in the order of their columns.
            if let Ok(at) = plan.targets.values[slots.clone()].binary_search(&column) {
                counts[first + at] = sorted.count(key, column);
            }
        }
        Ok(())
    }

    pub fn select(&self, block: &mut TopBlock<'_>) -> Result<()> {
        self.check()?;
        let mut best = block.new_best::<K>();
        for (key, column) in self.keys() {
            best.offer(key, column);
        }
        block.set(self.case, best);
        Ok(())
    }
}

/// Fills in `cases`, in jobs of up to `max_cases`. `read` gives the scores of a job's candidates,
/// each of which costs about as much as reading `cost` bytes.
pub fn fill_from_listed<K: Score>(
    goal: &mut Goal,
    plan: &Plan,
    cases: Range<usize>,
    max_cases: usize,
    cost: usize,
    runner: &Runner<'_>,
    read: impl Fn(Range<usize>) -> Result<Vec<K::Lane>> + Sync,
) -> Result<()> {
    let listed = plan.listed.as_ref().expect("the plan lists candidates");
    let size = listed.cases_per_job().min(max_cases);
    let work = listed.bounds.spanning(cases.clone()).len().saturating_mul(cost);
    let each_row = |cases: Range<usize>, visit: &mut dyn FnMut(Row<'_, K>) -> Result<()>| {
        let values = read(cases.clone())?;
        let first = listed.bounds.spanning(cases.clone()).start;
        cases.into_iter().try_for_each(|case| {
            let own = listed.bounds.of(case);
            visit(Row {
                case,
                columns: listed.of(case),
                values: &values[own.start - first..own.end - first],
            })
        })
    };
    match goal {
        Goal::Ranks(totals) => totals.in_blocks(plan, blocks(cases, size), |all| {
            runner.map(work, all.iter(), |block| {
                let mut counts = Vec::new();
                each_row(block.cases.clone(), &mut |row| row.count(plan, &mut counts))?;
                block.add(&counts);
                Ok(())
            })
        }),
        Goal::Top(top) => runner.map(work, top.blocks(cases, size), |mut block| {
            each_row(block.cases.clone(), &mut |row| row.select(&mut block))
        }),
    }
    .map(drop)
}
