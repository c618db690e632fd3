//! Exclusions that are given apart from the predictions, and their join on keys.

use std::borrow::Cow;
use std::sync::Mutex;

use ranktally_core::ids::{ABSENT, Ids, Index, Keys, Lists};
use ranktally_core::masks::RowProfile;
use ranktally_core::{Error, Hint, Result, Runner};

use super::plan::SideInput;
use super::work::Work;
use crate::columns::listed;
use crate::join::{DeferredChecks, Gatherer, TargetTable, find_cases};
use crate::layout::{KeyColumn, key_names, pair_keys};
use crate::options::Options;
use crate::tables::{Order, Table};

/// Exclusions that are not a column of the targets.
pub enum Exclusions<'a> {
    ByRow(Cow<'a, Lists<'a>>),
    ByKey(Box<KeyedLists>),
}

pub struct KeyedLists {
    pub index: Index,
    pub lists: Lists<'static>,
    /// Which part of a case's key each column of the index is.
    parts: Vec<usize>,
}

/// Each part of the cases' keys that the rows have, with its place among the rows' keys.
fn key_pairs(case_keys: &[KeyColumn], side: &SideInput) -> Result<Vec<(usize, usize)>> {
    pair_keys(case_keys, &side.layout.keys, true).ok_or_else(|| {
        let [ours, theirs] = [case_keys, &side.layout.keys].map(|keys| listed(&key_names(keys)));
        let reason = format!("the cases are keyed by {ours} but these rows by {theirs}");
        match &key_names(&side.layout.keys)[..] {
            [only] if only == "key" => Error::value(format!(
                "{reason}; give a table in which their column has the name of its part of the key"
            )),
            _ => Error::value(reason).hint(Hint::column("key", &["NAME"])),
        }
    })
}

impl KeyedLists {
    /// Groups the rows of `read` by the parts of their keys that the cases have.
    pub fn new(
        read: &mut TargetTable,
        side: &SideInput,
        case_keys: &[KeyColumn],
        runner: &Runner<'_>,
    ) -> Result<Self> {
        let mut pairs = key_pairs(case_keys, side)?;
        pairs.sort_by_key(|&(_, theirs)| theirs);
        read.keys.columns =
            pairs.iter().map(|&(_, theirs)| read.keys.columns[theirs].clone()).collect();
        let index = read.group(&side.layout, &side.columns, runner)?;
        let parts = pairs.iter().map(|&(ours, _)| ours).collect();
        Ok(Self { index, lists: std::mem::take(&mut read.targets.lists), parts })
    }

    /// The row of each case's key, or `ABSENT`.
    pub fn find(&self, keys: &[Ids<'_>], check_spelling: bool) -> Result<Vec<u32>> {
        let keys: Vec<_> = self.parts.iter().map(|&part| keys[part].clone()).collect();
        find_cases(&self.index, &keys, 0..keys[0].len(), check_spelling)
    }

    /// The list of each key, which is empty if there is none; and whether any key has one.
    fn look_up(&self, keys: &[Ids<'_>], options: &Options) -> Result<(Lists<'static>, bool)> {
        let found = self.find(keys, options.rules.check_spelling)?;
        let mut lists = Lists::default();
        lists.ids.types = self.lists.ids.types;
        for &row in &found {
            match row {
                ABSENT => lists.end_row(),
                row => lists.append_rows(&self.lists, row as usize..row as usize + 1),
            }
        }
        Ok((lists, found.iter().any(|&row| row != ABSENT)))
    }
}

impl Work<'_> {
    /// The exclusions of some cases, by their keys.
    pub fn look_up(&self, keyed: &KeyedLists, keys: &[Ids<'_>]) -> Result<Lists<'static>> {
        let (lists, is_any_found) = keyed.look_up(keys, self.options)?;
        let is_compared = !lists.is_empty() && !keyed.index.is_empty();
        self.note(DeferredChecks {
            any_exclusion_matched: is_compared.then_some(is_any_found),
            ..DeferredChecks::default()
        });
        Ok(lists)
    }

    /// The exclusions of cases whose `keys` are all known, and may have an `index`. Rows of other
    /// keys are not kept, since a history is often far longer than the targets.
    pub fn join_exclusions(
        &self,
        table: &Table,
        side: &SideInput,
        case_keys: &[KeyColumn],
        keys: &[Ids<'static>],
        index: Option<&Index>,
    ) -> Result<Lists<'static>> {
        let pairs = key_pairs(case_keys, side)?;
        if let Some(index) = index.filter(|_| pairs.len() == keys.len()) {
            return self.gather(table, side, &pairs, index);
        }
        let parts = pairs.iter().map(|&(ours, _)| keys[ours].clone()).collect();
        let (index, numbers) = Index::build(parts, self.runner)?;
        let lists = self.gather(table, side, &pairs, &index)?;
        Ok(lists.take(numbers.iter().map(|&number| number as usize)))
    }

    /// A list for each key of `index`, whose parts are the first of each of `pairs`.
    fn gather(
        &self,
        table: &Table,
        side: &SideInput,
        pairs: &[(usize, usize)],
        index: &Index,
    ) -> Result<Lists<'static>> {
        let rules = &self.options.rules;
        let (gatherer, profile) = (Gatherer::new(index.len()), Mutex::new(RowProfile::default()));
        let has_lists = side.columns.ids.as_ref().is_some_and(|spec| spec.is_list());
        table.scan(&side.columns.all(), Order::Any, self.runner, &|batch| {
            let mut read = side.columns.decode(batch.columns, None)?;
            let part = |&(_, theirs): &(_, usize)| std::mem::take(&mut read.keys.columns[theirs]);
            let keys = Keys::new(pairs.iter().map(part).collect());
            let cases = find_cases(index, &keys.columns, 0..batch.rows, rules.check_spelling)?;
            gatherer.add(batch.first_row, &cases, &read.targets.lists);
            if has_lists && !self.is_matrix() {
                let own = RowProfile::of(&read.targets.lists);
                profile.lock().unwrap().merge(own);
            }
            let is_any_found = cases.iter().any(|&case| case != ABSENT);
            self.note(DeferredChecks {
                any_exclusion_matched: (!index.is_empty()).then_some(is_any_found),
                ..DeferredChecks::default()
            });
            Ok(())
        })?;
        profile.into_inner().unwrap().check_not_labels("exclude", None, &rules.padding)?;
        gatherer.finish(self.runner)
    }
}
