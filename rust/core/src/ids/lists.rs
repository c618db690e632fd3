//! A row of ids for each case.

use std::ops::Range;

use super::{Id, Ids};

/// Where each row lies in a flat column.
#[derive(Clone, Debug, PartialEq)]
pub enum Bounds {
    Even { rows: usize, width: usize },
    Offsets(Vec<usize>),
}

impl Default for Bounds {
    fn default() -> Self {
        Self::Even { rows: 0, width: 0 }
    }
}

impl Bounds {
    #[inline]
    pub fn rows(&self) -> usize {
        match self {
            Self::Even { rows, .. } => *rows,
            Self::Offsets(offsets) => offsets.len() - 1,
        }
    }

    #[inline(always)]
    pub fn of(&self, row: usize) -> Range<usize> {
        match self {
            Self::Even { width, .. } => row * width..(row + 1) * width,
            Self::Offsets(offsets) => offsets[row]..offsets[row + 1],
        }
    }

    /// Adds a row that runs from the end of the last to `end`.
    #[inline]
    pub fn push(&mut self, end: usize) {
        match self {
            Self::Even { rows: 0, .. } => *self = Self::Even { rows: 1, width: end },
            Self::Even { rows, width } if end == (*rows + 1) * *width => *rows += 1,
            Self::Even { rows, width } => {
                *self = Self::Offsets((0..=*rows).map(|row| row * *width).chain([end]).collect());
            }
            Self::Offsets(offsets) => offsets.push(end),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lists<'a> {
    pub ids: Ids<'a>,
    pub bounds: Bounds,
}

impl<'a> Lists<'a> {
    pub fn one_each(ids: Ids<'a>) -> Self {
        Self { bounds: Bounds::Even { rows: ids.len(), width: 1 }, ids }
    }

    pub fn len(&self) -> usize {
        self.bounds.rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_one_each(&self) -> bool {
        matches!(self.bounds, Bounds::Even { width: 1, .. })
    }

    #[inline]
    pub fn row(&self, row: usize) -> impl DoubleEndedIterator<Item = Id<'_>> + Clone {
        self.ids.slice(self.bounds.of(row))
    }

    /// Makes a row of the ids pushed since the last one.
    #[inline]
    pub fn end_row(&mut self) {
        self.bounds.push(self.ids.len());
    }

    pub fn append(&mut self, other: &Lists<'_>) {
        let before = self.ids.len();
        self.ids.append(&other.ids);
        (0..other.len()).for_each(|row| self.bounds.push(before + other.bounds.of(row).end));
    }

    pub fn take(&self, rows: impl Iterator<Item = usize> + Clone) -> Lists<'static> {
        if self.is_one_each() {
            return Lists::one_each(self.ids.take(rows));
        }
        let (mut bounds, mut end) = (Bounds::default(), 0);
        for row in rows.clone() {
            end += self.bounds.of(row).len();
            bounds.push(end);
        }
        Lists { ids: self.ids.take(rows.flat_map(|row| self.bounds.of(row))), bounds }
    }

    pub fn into_owned(self) -> Lists<'static> {
        Lists { ids: self.ids.into_owned(), bounds: self.bounds }
    }
}
