//! Turns ids and options into columns, once, for everything that counts scores.

use std::ops::Range;

use crate::cases::{Cases, Catalog, Rules};
use crate::ids::{Bounds, Id, Ids, Index, Types};
use crate::padding::Padding;
use crate::{Error, Hint, MOST_CANDIDATES, NEVER, Result, Runner, Slots, bail, blocks};

/// Which id each column of a score matrix has.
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
        let id_of = |column: Id<'_>| match (column, &self.named) {
            (Id::Int(column), None) => Id::from_int(column + self.first_id),
            (Id::Int(column), Some((index, columns))) => {
                match columns.binary_search(&(column as u32)) {
                    Ok(number) => index.columns()[0].get(number),
                    Err(_) => Id::Pad,
                }
            }
            _ => Id::Pad,
        };
        *ids = ids.iter().map(id_of).collect();
        ids.types = self.types;
        Ok(())
    }

    #[inline]
    fn find(&self, id: Id<'_>) -> Option<u32> {
        match (&self.named, id) {
            (Some((index, columns)), _) => index.find(id).map(|number| columns[number]),
            (None, Id::Int(id)) => u32::try_from(id - self.first_id)
                .ok()
                .filter(|&column| (column as usize) < self.count),
            (None, _) => None,
        }
    }

    /// Appends the column of each id in `range` that has one.
    fn find_all(&self, ids: &Ids<'_>, range: Range<usize>, found: &mut Vec<u32>) {
        let Some((values, first)) = ids.as_signed().zip(self.plain_first_id()) else {
            return found.extend(ids.slice(range).filter_map(|id| self.find(id)));
        };
        let mut end = found.len();
        found.resize(end + range.len(), 0);
        for &id in &values[range] {
            found[end] = id.wrapping_sub(first) as u32;
            end += usize::from((id >= first) & (id.wrapping_sub(first) < self.count as i64));
        }
        found.truncate(end);
    }

    /// The first id, if every id's column is a plain subtraction away, and padding has none.
    fn plain_first_id(&self) -> Option<i64> {
        i64::try_from(self.first_id).ok().filter(|&first| first >= 0 && self.named.is_none())
    }

    /// A bit for each column that is neither ignored nor padding; `None` if all are.
    fn allowed(&self, rules: &Rules) -> Option<Vec<u64>> {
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
    fn check_spelling(&self, id: Id<'_>) -> Result<()> {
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

#[derive(Debug, Default)]
pub struct Plan {
    pub columns: usize,
    /// Each target's column, or a mark, in increasing order within a case.
    pub targets: Slots,
    /// A bit for each column that is a candidate; `None` if all are.
    pub allowed: Option<Vec<u64>>,
    /// Each case's excluded columns, which may repeat.
    pub excluded: Vec<u32>,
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
        let items = if columns.named.is_some() {
            "item_ids"
        } else {
            "the columns, which have no item_ids,"
        };
        cases.check((items, columns.types))?;
        if cases.rules.check_spelling {
            cases.rules.ignore.ids().iter().try_for_each(|id| columns.check_spelling(id))?;
        }
        let mut plan = Self {
            columns: columns.count,
            allowed: columns.allowed(cases.rules),
            ..Self::default()
        };
        if let Some(targets) = plan.plain_targets(cases, columns) {
            plan.targets = Slots::single(targets);
            return Ok(plan);
        }
        let ids = cases.targets.lists.ids.len() + cases.exclude.map_or(0, |lists| lists.ids.len());
        let jobs = blocks(0..cases.len(), (1 << 15) * cases.len() / ids.max(1));
        for part in runner.map(cases.len() * 1024 + ids * 32, jobs, |range| {
            Self::resolve(cases, columns, range)
        })? {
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
        if !cases.has_one_target_each() || cases.exclude.is_some() {
            return None;
        }
        let mut targets = Vec::new();
        columns.find_all(&cases.targets.lists.ids, 0..cases.len(), &mut targets);
        let are_allowed =
            || self.allowed.is_none() || targets.iter().all(|&at| self.is_allowed(at as usize));
        (targets.len() == cases.len() && are_allowed()).then_some(targets)
    }

    fn resolve(cases: &Cases<'_>, columns: &Columns, range: Range<usize>) -> Result<Self> {
        let mut part = Self::default();
        let (mut targets, mut placed, mut gone) = (Vec::new(), Vec::new(), Vec::new());
        for case in range {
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

    #[inline]
    pub fn is_candidate(&self, case: usize, column: usize) -> bool {
        self.is_allowed(column) && self.excluded_within(case, &(column..column + 1)).is_empty()
    }
}
