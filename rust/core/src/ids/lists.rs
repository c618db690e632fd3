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

    /// Where some consecutive rows lie together.
    #[inline]
    pub fn spanning(&self, rows: Range<usize>) -> Range<usize> {
        match self {
            Self::Even { width, .. } => rows.start * width..rows.end * width,
            Self::Offsets(offsets) => offsets[rows.start]..offsets[rows.end],
        }
    }

    pub fn longest(&self) -> usize {
        match self {
            Self::Even { rows, width } => (*rows).min(1) * width,
            Self::Offsets(offsets) => {
                offsets.windows(2).map(|two| two[1] - two[0]).max().unwrap_or(0)
            }
        }
    }

    /// Adds rows as long as some of `other`'s.
    pub fn append_rows(&mut self, other: &Self, added: Range<usize>) {
        if let (Self::Even { rows, width }, Self::Even { width: other_width, .. }) = (&*self, other)
            && (*rows == 0 || width == other_width)
        {
            *self = Self::Even { rows: rows + added.len(), width: *other_width };
            return;
        }
        let mut end = self.spanning(0..self.rows()).end;
        for row in added {
            end += other.of(row).len();
            self.push(end);
        }
    }

    pub fn take(&self, rows: impl Iterator<Item = usize>) -> Self {
        if let Self::Even { width, .. } = *self {
            return Self::Even { rows: rows.count(), width };
        }
        let (mut taken, mut end) = (Self::default(), 0);
        for length in Vec::from_iter(rows.map(|row| self.of(row).len())) {
            end += length;
            taken.push(end);
        }
        taken
    }

    /// The places of `numbers`, which are below `count`, sorted stably by their number; and where
    /// each number's places then lie.
    pub fn group(numbers: &[u32], count: usize) -> (Vec<u32>, Self) {
        let mut offsets = vec![0; count + 2];
        numbers.iter().for_each(|&number| offsets[number as usize + 2] += 1);
        (2..offsets.len()).for_each(|at| offsets[at] += offsets[at - 1]);
        let mut places = vec![0; numbers.len()];
        for (&number, place) in numbers.iter().zip(0..) {
            let next = &mut offsets[number as usize + 1];
            places[*next] = place;
            *next += 1;
        }
        offsets.pop();
        (places, Self::Offsets(offsets))
    }

    /// Forgets where the last row ends.
    pub fn pop(&mut self) {
        match self {
            Self::Even { rows, .. } => *rows -= 1,
            Self::Offsets(offsets) => _ = offsets.pop(),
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
        self.append_rows(other, 0..other.len());
    }

    pub fn append_rows(&mut self, other: &Lists<'_>, rows: Range<usize>) {
        let span = other.bounds.spanning(rows.clone());
        self.bounds.append_rows(&other.bounds, rows);
        self.ids.append_range(&other.ids, span);
    }

    pub fn take(&self, rows: impl Iterator<Item = usize> + Clone) -> Lists<'static> {
        if self.is_one_each() {
            return Lists::one_each(self.ids.take(rows));
        }
        let bounds = self.bounds.take(rows.clone());
        let count = bounds.spanning(0..bounds.rows()).len();
        Lists { ids: self.ids.take_ranges(rows.map(|row| self.bounds.of(row)), count), bounds }
    }

    /// Makes one row of each group of consecutive rows.
    pub fn merge_rows(&mut self, groups: &Bounds) {
        let mut merged = Bounds::default();
        (0..groups.rows())
            .for_each(|group| merged.push(self.bounds.spanning(groups.of(group)).end));
        self.bounds = merged;
    }

    pub fn into_owned(self) -> Lists<'static> {
        Lists { ids: self.ids.into_owned(), bounds: self.bounds }
    }
}
