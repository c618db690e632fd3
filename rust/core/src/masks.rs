//! Tells rows of ids from what only looks like them: masks, grades, and rows padded with zeros.

use serde::{Deserialize, Serialize};

use crate::ids::{Bounds, IGNORE_INDEX, Id, Lists};
use crate::padding::Padding;
use crate::{Error, Hint, Result};

const HIGHEST_GRADE: u8 = 10;
const MASK_ADVICE: &str =
    "pass a mask or grades as a CSR matrix, scipy.sparse.csr_array(matrix), or give the ids";

/// For targets and candidates. `items` is the width of the scores, if there are scores.
pub fn check_ids(
    name: &str,
    lists: &Lists<'_>,
    items: Option<usize>,
    padding: &Padding,
) -> Result<()> {
    let Bounds::Even { width: width @ 2.., .. } = lists.bounds else { return Ok(()) };
    if items != Some(width) && are_plainly_ids(lists, width) {
        return Ok(());
    }
    let profile = RowProfile::of(lists);
    profile.check_not_labels(name, items, padding)?;
    profile.check_zeros_in(name, padding)
}

/// A quick test that spares most matrices their profile: no row repeats 0, and it is no mask.
fn are_plainly_ids(lists: &Lists<'_>, width: usize) -> bool {
    let Some(values) = lists.ids.as_signed() else { return !lists.ids.has_number() };
    let repeats_zero = |row: &[i64]| row.iter().filter(|&&id| id == 0).count() > 1;
    values.iter().any(|&id| id > 1) && !values.chunks_exact(width).any(repeats_zero)
}

/// Zeros that pad exclusions are harmless, but a mask is not.
pub fn check_exclusions(lists: &Lists<'_>, items: Option<usize>, padding: &Padding) -> Result<()> {
    let Bounds::Even { width: width @ 2.., .. } = lists.bounds else { return Ok(()) };
    let could_be_mask = || lists.ids.iter().all(|id| matches!(id, Id::Int(0 | 1)));
    if items.map_or_else(could_be_mask, |items| items == width) {
        RowProfile::of(lists).check_not_labels("exclude", items, padding)?;
    }
    Ok(())
}

/// What the rows of targets or exclusions have in common. Profiles of parts merge.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RowProfile {
    /// Those that were looked at.
    pub rows: usize,
    /// The lengths of the shortest and the longest row.
    lengths: Option<(usize, usize)>,
    /// The largest id; `u8::MAX` for any larger, negative or text id.
    highest: Option<u8>,
    has_zero: bool,
    has_repeated_zero: bool,
    ends_in_zeros: bool,
    /// Some row's zeros are not all at its end, and some row's not all at its start.
    has_early_zero: bool,
    has_late_zero: bool,
    /// Some row has an id after padding.
    has_early_padding: bool,
}

impl RowProfile {
    pub fn of(lists: &Lists<'_>) -> Self {
        let mut profile = Self::default();
        for row in 0..lists.len() {
            profile.add_row(lists, row);
            if profile.is_settled() {
                break;
            }
        }
        profile
    }

    /// Whether no further row can make these rows anything but ids.
    fn is_settled(&self) -> bool {
        let cannot_be_matrix = self.lengths.is_some_and(|(least, most)| least < most || most < 2);
        cannot_be_matrix && self.highest == Some(u8::MAX)
    }

    fn add_row(&mut self, lists: &Lists<'_>, row: usize) {
        let length = lists.bounds.of(row).len();
        self.merge(Self { rows: 1, lengths: Some((length, length)), ..Self::default() });
        let mut zeros = 0;
        let mut others = 0;
        for (place, id) in lists.row(row).enumerate() {
            let value = match id {
                Id::Pad => continue,
                Id::Int(value) if value == IGNORE_INDEX.into() => continue,
                Id::Int(value) => u8::try_from(value).unwrap_or(u8::MAX),
                Id::Text(_) => u8::MAX,
            };
            self.highest = self.highest.max(Some(value));
            self.has_early_padding |= zeros + others < place;
            if value == 0 {
                zeros += 1;
                self.has_late_zero |= others > 0;
            } else {
                others += 1;
                self.has_early_zero |= zeros > 0;
            }
        }
        self.has_zero |= zeros > 0;
        self.has_repeated_zero |= zeros > 1;
        self.ends_in_zeros |= zeros > 1 && lists.row(row).rev().take(2).all(|id| id == Id::Int(0));
    }

    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        let both = self.lengths.into_iter().chain(other.lengths);
        self.lengths = both.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.highest = self.highest.max(other.highest);
        self.has_zero |= other.has_zero;
        self.has_repeated_zero |= other.has_repeated_zero;
        self.ends_in_zeros |= other.ends_in_zeros;
        self.has_early_zero |= other.has_early_zero;
        self.has_late_zero |= other.has_late_zero;
        self.has_early_padding |= other.has_early_padding;
    }

    /// Whether there are ids, and all are integers from 0 to `highest`.
    pub fn is_within(&self, highest: u8) -> bool {
        self.highest.is_some_and(|own| own <= highest)
    }

    pub fn longest(&self) -> usize {
        self.lengths.map_or(0, |(_, most)| most)
    }

    /// The width, if the rows make a matrix of several columns.
    fn width(&self) -> Option<usize> {
        self.lengths.filter(|&(least, most)| least == most && most > 1).map(|(width, _)| width)
    }

    /// Refuses a matrix of labels. `items` is the width of the scores, if there are scores.
    pub fn check_not_labels(
        &self,
        name: &str,
        items: Option<usize>,
        padding: &Padding,
    ) -> Result<()> {
        let Some(width) = self.width() else { return Ok(()) };
        let is_like_scores = items == Some(width);
        let is_mask = match items {
            Some(_) => is_like_scores,
            None => width > 2 && self.has_zero && !padding.is_given(),
        };
        if is_mask && self.is_within(1) {
            return Err(Error::value(format!(
                "{name} is a 0/1 matrix, which would be read as the ids 0 and 1; {MASK_ADVICE}"
            )));
        }
        let has_gaps = self.has_repeated_zero || self.has_early_padding;
        if is_like_scores && has_gaps && !padding.is_given() {
            return Err(Error::value(format!(
                "{name} has a value for each item, as grades do, but would be read as ids; \
                 {MASK_ADVICE}"
            )));
        }
        Ok(())
    }

    /// Refuses a matrix of targets in which item 0 would count as a target of most cases.
    pub fn check_zeros(&self, padding: &Padding) -> Result<()> {
        self.check_zeros_in("targets", padding)
    }

    fn check_zeros_in(&self, name: &str, padding: &Padding) -> Result<()> {
        if self.width().is_none() || !self.has_repeated_zero || padding.is_given() {
            return Ok(());
        }
        let zero_is_an_id = Hint::set("pad", -1).because("if 0 is an id");
        if self.has_early_zero && self.has_late_zero && self.is_within(HIGHEST_GRADE) {
            let reason = format!("rows of {name} repeat 0, as grades do; {MASK_ADVICE}");
            return Err(Error::value(reason).hint(zero_is_an_id));
        }
        if self.has_late_zero && !self.ends_in_zeros {
            return Ok(());
        }
        Err(Error::value(format!(
            "rows of {name} are filled up with zeros, which would count as item 0"
        ))
        .hint(Hint::set("pad", 0).because("if 0 is padding"))
        .hint(zero_is_an_id))
    }
}
