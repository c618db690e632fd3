//! Turns ids and options into columns, once, for everything that counts scores.

use std::ops::Range;

use super::Columns;
use super::listed::Listed;
use crate::cases::{Cases, Catalog, Rules, check_lengths};
use crate::ids::{Bounds, Lists, Types};
use crate::{Error, NEVER, NO_TARGET, Result, Runner, Slots, blocks};

#[derive(Debug, Default)]
pub struct Plan {
    pub columns: usize,
    /// Each target's column, or a mark, in increasing order within a case.
    pub targets: Slots,
    /// A bit for each column that is a candidate; `None` if all are.
    pub allowed: Option<Vec<u64>>,
    /// Each case's excluded columns, which may repeat.
    pub excluded: Vec<u32>,
    /// A target's count may stop once this many candidates beat it.
    pub depth: Option<u32>,
    /// Each case's only candidates, its targets among them; `None` if it has all columns.
    pub(crate) listed: Option<Listed>,
    is_sorted: bool,
    excluded_bounds: Bounds,
}

pub fn nan_score(case: usize, column: usize) -> Error {
    let message = format!(
        "the score in column {column} is NaN, which has no rank; fix the model's output, or \
         ignore or exclude that item"
    );
    Error::value(message).in_case(case)
}

impl Plan {
    pub fn new(cases: &Cases<'_>, columns: &Columns, runner: &Runner<'_>) -> Result<Self> {
        cases.check(columns.id_types())?;
        if cases.rules.check_spelling {
            cases.rules.ignore.ids().iter().try_for_each(|id| columns.check_spelling(id))?;
        }
        let mut plan = Self {
            columns: columns.len(),
            allowed: columns.allowed(cases.rules),
            ..Self::default()
        };
        if let Some(targets) = plan.plain_targets(cases, columns) {
            plan.targets = Slots::single(targets);
            return Ok(plan);
        }
        let ids = cases.targets.lists.ids.len() + cases.exclude.map_or(0, |lists| lists.ids.len());
        let jobs = blocks(0..cases.len(), (1 << 15) * cases.len() / ids.max(1));
        for part in runner
            .map(cases.len() * 1024 + ids * 32, jobs, |range| plan.resolve(cases, columns, range))?
        {
            let before = plan.excluded.len();
            plan.targets.append(&part.targets);
            plan.excluded.extend(part.excluded);
            for row in 0..part.excluded_bounds.rows() {
                plan.excluded_bounds.push(before + part.excluded_bounds.of(row).end);
            }
        }
        Ok(plan)
    }

    /// The usual input, one known target per case and no exclusions, needs no choices.
    fn plain_targets(&self, cases: &Cases<'_>, columns: &Columns) -> Option<Vec<u32>> {
        let mut targets = Vec::new();
        let is_plain = cases.has_one_target_each()
            && self.find_plain(cases, columns, 0..cases.len(), &mut targets);
        is_plain.then_some(targets)
    }

    /// Finds the columns of the targets in `range`, and returns whether that is all there is to do.
    fn find_plain(
        &self,
        cases: &Cases<'_>,
        columns: &Columns,
        range: Range<usize>,
        found: &mut Vec<u32>,
    ) -> bool {
        let has_gains = !cases.targets.gains.is_empty() || !cases.rules.keeps_plain_targets();
        if cases.exclude.is_some() || has_gains {
            return false;
        }
        found.clear();
        columns.find_all(&cases.targets.lists.ids, range.clone(), found);
        let are_allowed =
            || self.allowed.is_none() || found.iter().all(|&at| self.is_allowed(at as usize));
        found.len() == range.len() && are_allowed()
    }

    fn resolve(&self, cases: &Cases<'_>, columns: &Columns, range: Range<usize>) -> Result<Self> {
        let mut part = Self::default();
        let (mut targets, mut placed, mut gone) = (Vec::new(), Vec::new(), Vec::new());
        let mut plain = Vec::new();
        for case in range {
            if self.find_plain(cases, columns, cases.targets.lists.bounds.of(case), &mut plain) {
                plain.sort_unstable();
                plain.dedup();
                part.targets.push(plain.iter().map(|&column| (column, 1.0)));
                continue;
            }
            if cases.rules.check_spelling {
                let mut ids = cases.targets.lists.row(case).chain(cases.excluded(case));
                ids.try_for_each(|id| columns.check_spelling(id))
                    .map_err(|error| error.in_case(case))?;
            }
            cases.resolve(case, columns, &mut targets)?;
            placed.clear();
            placed.extend(targets.iter().map(|target| {
                (columns.find(target.id).filter(|_| target.rankable).unwrap_or(NEVER), target.gain)
            }));
            placed.sort_unstable_by_key(|&(column, _)| column);
            part.targets.push(placed.iter().copied());
            if let Some(lists) = cases.exclude {
                gone.clear();
                columns.find_all(&lists.ids, lists.bounds.of(case), &mut gone);
                if targets.iter().any(|target| target.excluded && target.rankable) {
                    gone.retain(|column| placed.binary_search_by_key(column, |at| at.0).is_err());
                }
                part.excluded.extend_from_slice(&gone);
                part.excluded_bounds.push(part.excluded.len());
            }
        }
        Ok(part)
    }

    /// Leaves each case only its targets and these ids.
    pub fn restrict(
        &mut self,
        ids: &Lists<'_>,
        columns: &Columns,
        rules: &Rules,
        runner: &Runner<'_>,
    ) -> Result<()> {
        check_lengths("candidates", ids.len(), self.cases())?;
        Types::check(&[columns.id_types(), ("candidates", ids.ids.types)])?;
        let jobs = blocks(0..ids.len(), (1 << 15) * ids.len() / ids.ids.len().max(1));
        let parts =
            runner.map(ids.ids.len() * 64, jobs, |cases| self.list(ids, cases, columns, rules))?;
        let mut listed = Listed::default();
        parts.iter().for_each(|part| listed.append(part));
        self.listed = Some(listed);
        Ok(())
    }

    fn list(
        &self,
        ids: &Lists<'_>,
        cases: Range<usize>,
        columns: &Columns,
        rules: &Rules,
    ) -> Result<Listed> {
        let mut listed = Listed::default();
        let mut is_taken = vec![false; self.columns];
        let mut found = Vec::new();
        for case in cases {
            if ids.bounds.of(case).is_empty() && self.target_columns(case).next().is_some() {
                let reason =
                    "there are none, so the target would rank first; give some for each case";
                return Err(Error::value(reason).in_case(case).in_input("candidates", None));
            }
            found.clear();
            columns.find_all(&ids.ids, ids.bounds.of(case), &mut found);
            let is_unknown = |&id: &_| !columns.has(id) && !rules.padding.contains(id, &ids.ids);
            if found.len() < ids.bounds.of(case).len()
                && let Some(id) = ids.row(case).find(is_unknown)
            {
                let reason = format!("{id} is not an item; check the first id, or the item ids");
                return Err(Error::value(reason).in_case(case).in_input("candidates", None));
            }
            found.extend(self.target_columns(case).map(|(_, column)| column));
            let excluded = self.excluded_from(case);
            excluded.iter().for_each(|&column| is_taken[column as usize] = true);
            let mut is_new = |column: usize| !std::mem::replace(&mut is_taken[column], true);
            listed.columns.extend(
                found.iter().filter(|&&at| is_new(at as usize) && self.is_allowed(at as usize)),
            );
            listed.bounds.push(listed.columns.len());
            found.iter().chain(excluded).for_each(|&column| is_taken[column as usize] = false);
        }
        Ok(listed)
    }

    /// The slot and the column of each of the case's targets that has to be counted.
    #[inline(always)]
    pub fn target_columns(&self, case: usize) -> impl Iterator<Item = (usize, u32)> + Clone {
        let slots = self.targets.of(case);
        slots
            .clone()
            .zip(self.targets.values[slots].iter().copied())
            .take_while(|&(_, at)| at < NO_TARGET)
    }

    pub fn targets_per_case(&self) -> usize {
        self.targets.values.len().div_ceil(self.cases().max(1))
    }

    /// Must come before counting in tiles that hold only some of the columns.
    pub fn sort_exclusions(&mut self, runner: &Runner<'_>) -> Result<()> {
        if !self.is_sorted && !self.excluded.is_empty() {
            let (bytes, mut rest) = (self.excluded.len() * 256, &mut self.excluded[..]);
            let rows = (0..self.excluded_bounds.rows())
                .map(|case| rest.split_off_mut(..self.excluded_bounds.of(case).len()));
            let mut rows: Vec<_> = rows.flatten().collect();
            runner.map(bytes, rows.chunks_mut(64), |rows| {
                rows.iter_mut().for_each(|row| row.sort_unstable());
                Ok(())
            })?;
        }
        self.is_sorted = true;
        Ok(())
    }

    /// The case's exclusions among `columns`.
    #[inline(always)]
    pub fn excluded_within(&self, case: usize, columns: &Range<usize>) -> &[u32] {
        let all = self.excluded_from(case);
        if all.is_empty() || columns.len() == self.columns {
            return all;
        }
        assert!(self.is_sorted);
        let before = |column: usize| all.partition_point(|&at| (at as usize) < column);
        &all[before(columns.start)..before(columns.end)]
    }

    pub fn cases(&self) -> usize {
        self.targets.cases()
    }

    #[inline]
    pub fn excluded_from(&self, case: usize) -> &[u32] {
        if self.excluded.is_empty() { &[] } else { &self.excluded[self.excluded_bounds.of(case)] }
    }

    #[inline(always)]
    pub fn allowed_word(&self, word: usize) -> u64 {
        self.allowed.as_ref().map_or(u64::MAX, |words| words[word])
    }

    #[inline(always)]
    pub fn is_allowed(&self, column: usize) -> bool {
        self.allowed_word(column / 64) >> (column % 64) & 1 == 1
    }

    #[inline(always)]
    pub fn is_candidate(&self, case: usize, column: usize) -> bool {
        self.is_allowed(column) && self.excluded_within(case, &(column..column + 1)).is_empty()
    }
}
