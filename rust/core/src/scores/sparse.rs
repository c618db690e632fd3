//! Scores in compressed rows, where an absent one is 0. Time goes by what is stored.

use std::ops::Range;

use super::listed::{Row, fill_from_listed};
use super::{Count, Goal, Plan};
use crate::simd::low_bits;
use crate::{Result, Runner, bail, blocks};

const CASES_PER_JOB: usize = 256;

pub struct SparseScores<'a> {
    /// Where each row starts, and where the last ends.
    pub offsets: &'a [usize],
    /// Rising within a row.
    pub columns: &'a [u32],
    pub values: &'a [f64],
}

/// A case's candidates that are stored or needed, in rising order, and their scores.
#[derive(Default)]
struct Explicit {
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl SparseScores<'_> {
    fn row(&self, case: usize) -> Range<usize> {
        self.offsets[case]..self.offsets[case + 1]
    }

    fn get(&self, case: usize, column: u32) -> f64 {
        let row = self.row(case);
        self.columns[row.clone()]
            .binary_search(&column)
            .map_or(0.0, |at| self.values[row.start + at])
    }

    fn validate(&self, plan: &Plan) -> Result<()> {
        let fits = self.offsets.len() == plan.cases() + 1
            && self.offsets.is_sorted()
            && self.offsets.last() <= Some(&self.columns.len().min(self.values.len()))
            && self.columns.iter().all(|&column| (column as usize) < plan.columns);
        if !(fits
            && (0..plan.cases())
                .all(|case| self.columns[self.row(case)].is_sorted_by(|a, b| a < b)))
        {
            bail!("the arrays of the sparse matrix do not fit together");
        }
        Ok(())
    }

    pub fn scan(&self, plan: &mut Plan, goal: &mut Goal, runner: &Runner<'_>) -> Result<()> {
        self.validate(plan)?;
        plan.sort_exclusions(runner)?;
        let (plan, cases) = (&*plan, 0..plan.cases());
        if let Some(listed) = &plan.listed {
            let row = |case| listed.of(case).iter().map(move |&column| self.get(case, column));
            let read = |cases: Range<usize>| Ok(cases.flat_map(row).collect());
            return fill_from_listed::<f64>(goal, plan, cases, usize::MAX, 256, runner, read);
        }
        let work = 128 * self.values.len() + 2048 * plan.cases();
        match goal {
            Goal::Ranks(totals) => {
                let allowed = AllowedColumns::of(plan);
                totals.in_blocks(plan, blocks(cases, CASES_PER_JOB), |all| {
                    runner.fold(work, all.iter(), Explicit::default, |explicit, block| {
                        let mut counts = Vec::new();
                        for case in block.cases.clone() {
                            self.count(case, &allowed, explicit, &mut counts)?;
                        }
                        block.add(&counts);
                        Ok(())
                    })
                })
            }
            Goal::Top(top) => {
                let k = top.k;
                runner.fold(
                    work,
                    top.blocks(cases, CASES_PER_JOB),
                    Explicit::default,
                    |explicit, mut block| {
                        block.cases.clone().try_for_each(|case| {
                            let stored = &self.columns[self.row(case)];
                            let is_zero = |&column: &u32| {
                                stored.binary_search(&column).is_err()
                                    && plan.is_candidate(case, column as usize)
                            };
                            // Of the absent scores, only the first k can be among the best.
                            let zeros = (0..plan.columns as u32).filter(is_zero).take(k);
                            self.list(plan, case, zeros, explicit).select(&mut block)
                        })
                    },
                )
            }
        }
        .map(drop)
    }

    /// The stored candidates and `needed`, which rise.
    fn list<'e>(
        &self,
        plan: &Plan,
        case: usize,
        needed: impl Iterator<Item = u32>,
        explicit: &'e mut Explicit,
    ) -> Row<'e, f64> {
        let Explicit { columns, values } = explicit;
        columns.clear();
        values.clear();
        let mut push = |column, value| {
            columns.push(column);
            values.push(value);
        };
        let mut needed = needed.peekable();
        for at in self.row(case) {
            while let Some(column) = needed.next_if(|&column| column <= self.columns[at]) {
                if column < self.columns[at] {
                    push(column, 0.0);
                }
            }
            if plan.is_candidate(case, self.columns[at] as usize) {
                push(self.columns[at], self.values[at]);
            }
        }
        needed.for_each(|column| push(column, 0.0));
        Row { case, columns, values }
    }

    fn count(
        &self,
        case: usize,
        allowed: &AllowedColumns<'_>,
        explicit: &mut Explicit,
        counts: &mut Vec<Count>,
    ) -> Result<()> {
        let plan = allowed.plan;
        let targets = plan.target_columns(case).map(|(_, column)| column);
        let row = self.list(plan, case, targets.clone(), explicit);
        let first = counts.len();
        row.count(plan, counts)?;
        let mut excluded = plan.excluded_from(case).to_vec();
        excluded.dedup();
        excluded.retain(|&column| plan.is_allowed(column as usize));
        let zeros_before = |column: u32| {
            let among = |columns: &[u32]| columns.partition_point(|&own| own < column) as u32;
            allowed.before(column) - among(&excluded) - among(row.columns)
        };
        let zeros = zeros_before(plan.columns as u32);
        for (column, count) in targets.zip(&mut counts[first..]) {
            let score = self.get(case, column);
            if score < 0.0 {
                count.above += zeros;
            } else if score == 0.0 {
                let before = zeros_before(column);
                *count += Count { above: 0, before, after: zeros - before };
            }
        }
        Ok(())
    }
}

/// Counts the columns that are not ignored.
struct AllowedColumns<'a> {
    plan: &'a Plan,
    /// Before each word of the plan's bits, and after the last; empty if all are allowed.
    sums: Vec<u32>,
}

impl<'a> AllowedColumns<'a> {
    fn of(plan: &'a Plan) -> Self {
        let mut sums = Vec::new();
        if let Some(words) = &plan.allowed {
            sums.push(0u32);
            words
                .iter()
                .for_each(|word| sums.push(sums[sums.len() - 1].wrapping_add(word.count_ones())));
        }
        Self { plan, sums }
    }

    fn before(&self, column: u32) -> u32 {
        let Some(words) = &self.plan.allowed else { return column };
        let word = column as usize / 64;
        let within = words.get(word).map_or(0, |bits| bits & low_bits(column as usize % 64));
        self.sums[word] + within.count_ones()
    }
}
