//! The id of each column of a score matrix.

use std::ops::Range;

use crate::cases::{Catalog, Rules};
use crate::ids::{Id, Ids, Index, Types};
use crate::padding::Padding;
use crate::simd::level;
use crate::{Error, Hint, MOST_CANDIDATES, Result, Runner, bail};
use fearless_simd::dispatch;

pub struct Columns {
    count: usize,
    first_id: i128,
    /// The ids that name the columns, and the column of each.
    named: Option<(Index, Vec<u32>)>,
    types: Types,
}

impl Columns {
    pub fn new(count: usize, first_id: i128, item_ids: Option<&Ids<'_>>) -> Result<Self> {
        if count > MOST_CANDIDATES {
            bail!("there are {count} items to rank; the limit is {MOST_CANDIDATES}");
        }
        let Some(ids) = item_ids else {
            if Id::checked_int(first_id).is_none() {
                bail!("the first id, {first_id}, is outside the range of 64-bit integers");
            }
            return Ok(Self { count, first_id, named: None, types: Types::INT });
        };
        if first_id != 0 {
            bail!("give first_id or item_ids, not both: item_ids already names every column");
        }
        if ids.len() != count {
            bail!("item_ids has {} ids but there are {count} columns; name each once", ids.len());
        }
        let columns: Vec<_> = (0..count as u32)
            .filter(|&column| !Padding::default().contains(ids.get(column as usize), ids))
            .collect();
        let real = ids.take(columns.iter().map(|&column| column as usize));
        let (index, numbers) = Index::build(vec![real], &Runner::new(Some(1)))?;
        if let Some((at, &number)) =
            numbers.iter().enumerate().find(|&(at, &number)| at != number as usize)
        {
            let (earlier, column, id) =
                (columns[number as usize], columns[at], index.key(number as usize));
            bail!("item_ids names both column {earlier} and column {column} {id}; ids must differ");
        }
        Ok(Self { count, first_id, named: Some((index, columns)), types: ids.types })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// What the columns are called in a message, and the types of their ids.
    pub(super) fn id_types(&self) -> (&'static str, Types) {
        let unnamed = "the columns, which have no item_ids,";
        (if self.named.is_some() { "item_ids" } else { unnamed }, self.types)
    }

    /// Padding for a column that has no id, or is none.
    #[inline]
    pub fn id_of(&self, column: u32) -> Id<'_> {
        match &self.named {
            None if (column as usize) < self.count => {
                Id::from_int(i128::from(column) + self.first_id)
            }
            None => Id::Pad,
            Some((index, columns)) if columns.get(column as usize) == Some(&column) => {
                index.columns()[0].get(column as usize)
            }
            Some((index, columns)) => columns
                .binary_search(&column)
                .map_or(Id::Pad, |number| index.columns()[0].get(number)),
        }
    }

    pub fn ids_of(&self, columns: impl Iterator<Item = u32>) -> Ids<'static> {
        let fits = |first: &i64| first.checked_add(self.count as i64).is_some();
        let mut ids: Ids<'static> = match self.plain_first_id().filter(fits) {
            Some(first) => {
                let id_of =
                    |at: u32| if (at as usize) < self.count { first + i64::from(at) } else { -1 };
                Ids::signed(Vec::from_iter(columns.map(id_of)))
            }
            None => columns.map(|column| self.id_of(column)).collect(),
        };
        ids.types = self.types;
        ids
    }

    /// Turns the column numbers of a sparse matrix into ids, if it lines up with these columns.
    pub fn name_sparse(&self, name: &str, ids: &mut Ids<'_>, width: usize) -> Result<()> {
        if width != self.count {
            let holds_ids =
                self.first_id == 0 || width as i128 == self.count as i128 + self.first_id;
            if self.named.is_some() || !holds_ids {
                let count = self.count;
                bail!(
                    "{name} has {width} columns but there are {count} items; give it one for each"
                );
            }
            return Ok(());
        }
        if self.named.is_none() && self.first_id == 0 {
            return Ok(());
        }
        let column_of = |id| if let Id::Int(column) = id { column as u32 } else { u32::MAX };
        *ids = self.ids_of(ids.iter().map(column_of));
        Ok(())
    }

    #[inline]
    pub(super) fn find(&self, id: Id<'_>) -> Option<u32> {
        match (&self.named, id) {
            (Some((index, columns)), _) => index.find(id).map(|number| columns[number]),
            (None, Id::Int(id)) => u32::try_from(id - self.first_id)
                .ok()
                .filter(|&column| (column as usize) < self.count),
            (None, _) => None,
        }
    }

    /// Appends the column of each id in `range` that has one.
    pub(super) fn find_all(&self, ids: &Ids<'_>, range: Range<usize>, found: &mut Vec<u32>) {
        let Some((values, first)) = ids.as_signed().zip(self.plain_first_id()) else {
            return found.extend(ids.slice(range).filter_map(|id| self.find(id)));
        };
        let (values, start) = (&values[range], found.len());
        // Most often every id has a column, which vectors can check.
        let column_of = |id: i64| id.wrapping_sub(first) as u64;
        let has_column = |id: i64| (id >= first) & (column_of(id) < self.count as u64);
        let all_found = dispatch!(level(), _ => {
            found.extend(values.iter().map(|&id| column_of(id) as u32));
            values.iter().fold(true, |all, &id| all & has_column(id))
        });
        if all_found {
            return;
        }
        let mut end = start;
        for (at, &id) in (start..).zip(values) {
            found[end] = found[at];
            end += usize::from(has_column(id));
        }
        found.truncate(end);
    }

    /// The first id, if every id's column is a plain subtraction away, and padding has none.
    fn plain_first_id(&self) -> Option<i64> {
        i64::try_from(self.first_id).ok().filter(|&first| first >= 0 && self.named.is_none())
    }

    /// A bit for each column that is neither ignored nor padding; `None` if all are.
    pub(super) fn allowed(&self, rules: &Rules) -> Option<Vec<u64>> {
        let (ignore, padding) = (&rules.ignore, rules.padding.added());
        let unnamed = self.named.as_ref().filter(|(_, columns)| columns.len() < self.count);
        if ignore.is_empty() && padding.is_none() && unnamed.is_none() {
            return None;
        }
        let mut words = vec![if unnamed.is_some() { 0 } else { u64::MAX }; self.count.div_ceil(64)];
        for &column in unnamed.iter().flat_map(|(_, columns)| columns) {
            words[column as usize / 64] |= 1 << (column % 64);
        }
        let mut ignored = Vec::new();
        for set in [ignore].into_iter().chain(padding) {
            self.find_all(set.ids(), 0..set.ids().len(), &mut ignored);
        }
        for column in ignored {
            words[column as usize / 64] &= !(1 << (column % 64));
        }
        Some(words)
    }

    /// Refuses an id that names no column when another spelling of its number does.
    pub(super) fn check_spelling(&self, id: Id<'_>) -> Result<()> {
        let twin = match &self.named {
            _ if self.has(id) => None,
            Some((index, _)) => {
                index.find_as_number([id].into_iter()).map(|at| index.columns()[0].get(at))
            }
            None => Some(id.as_number()).filter(|&number| self.has(number)),
        };
        twin.map_or(Ok(()), |twin| Err(id.spelled_differently(twin)))
    }
}

impl Catalog for Columns {
    #[inline]
    fn has(&self, id: Id<'_>) -> bool {
        self.find(id).is_some()
    }

    fn unknown(&self, id: Id<'_>) -> Error {
        if self.named.is_some() {
            return Error::value(format!("target {id} is not in item_ids"));
        }
        let (first, count) = (self.first_id, self.count);
        let last = first + count as i128 - 1;
        let reason = format!(
            "target {id} is not an item: the {count} columns are the ids {first} to {last}"
        );
        Error::value(reason).hint(Hint::set("first_id", "N").because("if column 0 has another id"))
    }
}
