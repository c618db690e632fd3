//! The decoded cells of one column.

use std::ops::Range;

use arrow_array::ArrayRef;
use ranktally_core::append_sparse;
use ranktally_core::cases::Targets;
use ranktally_core::ids::{Bounds, Ids, Lists};

use super::deferred::DeferredCells;
use super::syntax::Marks;

#[derive(Clone, Debug, Default)]
pub struct Column {
    /// A column of numbers has only the bounds.
    pub lists: Lists<'static>,
    /// The values of a column of numbers; or else a score or gain for each id, or nothing.
    /// Ranks and distances among ids are negated, so that higher is better.
    pub numbers: Vec<f64>,
    pub marks: Marks,
    pub raw: Option<ArrayRef>,
    /// For a category that is a dictionary: which of the ids each row has.
    pub codes: Option<Vec<u32>>,
    /// If there are any, nothing else has been filled in.
    pub deferred: Option<Box<DeferredCells>>,
}

impl Column {
    pub fn of_lists(lists: Lists<'static>) -> Self {
        Self { lists, ..Self::default() }
    }

    pub fn of_ids(ids: Ids<'static>) -> Self {
        Self::of_lists(Lists::one_each(ids))
    }

    pub fn of_numbers(numbers: Vec<f64>, bounds: Bounds) -> Self {
        Self { numbers, ..Self::of_lists(Lists { ids: Ids::default(), bounds }) }
    }

    pub fn of_targets(targets: Targets<'_>) -> Self {
        Self { numbers: targets.gains, ..Self::of_lists(targets.lists.into_owned()) }
    }

    pub fn into_targets(self) -> Targets<'static> {
        Targets { lists: self.lists, gains: self.numbers }
    }

    /// For a column with one id in each row.
    pub fn into_ids(mut self) -> Ids<'static> {
        let Some(codes) = self.codes else { return self.lists.ids };
        self.lists.ids.share();
        self.lists.ids.take(codes.into_iter().map(|code| code as usize))
    }

    pub fn rows(&self) -> usize {
        match (&self.codes, &self.deferred) {
            (Some(codes), _) => codes.len(),
            (_, Some(cells)) => cells.len(),
            _ => self.lists.len(),
        }
    }

    /// Not for a dictionary, and nor is [`Self::append_rows`].
    pub fn take(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        let bounds = &self.lists.bounds;
        let mut taken = Self { marks: self.marks, ..Self::default() };
        if self.lists.ids.is_empty() {
            taken.lists.bounds = bounds.take(rows.clone());
        } else {
            taken.lists = self.lists.take(rows.clone());
        }
        if self.numbers.is_empty() {
            return taken;
        }
        if self.lists.is_one_each() {
            taken.numbers.extend(rows.map(|row| self.numbers[row]));
        } else {
            rows.for_each(|row| taken.numbers.extend_from_slice(&self.numbers[bounds.of(row)]));
        }
        taken
    }

    pub fn append_rows(&mut self, other: &Self, rows: Range<usize>) {
        let span = other.lists.bounds.spanning(rows.clone());
        let length = self.lists.bounds.spanning(0..self.rows()).len();
        let added = other.numbers.get(span.clone()).unwrap_or_default();
        append_sparse(&mut self.numbers, length, added, span.len(), 1.0);
        if other.lists.ids.is_empty() {
            self.lists.bounds.append_rows(&other.lists.bounds, rows);
        } else {
            self.lists.append_rows(&other.lists, rows);
        }
        self.marks |= other.marks;
    }
}
