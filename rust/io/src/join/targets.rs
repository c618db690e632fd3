//! The targets of a table, grouped into cases.

use ranktally_core::cases::Targets;
use ranktally_core::ids::{ABSENT, Id, Index, Keys, Lists};
use ranktally_core::{Error, Hint, Result, Runner, bail, check_weights};

use super::Labels;
use super::key_numbers::KeyNumbers;
use crate::cells::{Column, ColumnSpec, ColumnType};
use crate::layout::TargetLayout;
use crate::tables::{Order, Table};

/// The columns that a table's targets are read from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetColumns {
    pub keys: Vec<ColumnSpec>,
    /// `None` if the gains grade the predicted items.
    pub ids: Option<ColumnSpec>,
    pub gain: Option<ColumnSpec>,
    pub exclude: Option<ColumnSpec>,
    pub weight: Option<ColumnSpec>,
    /// Those that must not have two values for one key.
    pub constants: Vec<ColumnSpec>,
    pub row_number: Option<ColumnSpec>,
    /// Those that the cases are grouped or sliced by.
    pub labels: Vec<ColumnSpec>,
}

/// Rows of targets, with what else belongs to their cases.
#[derive(Default)]
pub struct TargetTable {
    pub keys: Keys,
    pub targets: Targets<'static>,
    pub exclude: Option<Lists<'static>>,
    pub weights: Vec<f64>,
    pub constants: Keys,
    pub row_numbers: Keys,
    /// The number of each row among `labels`; empty if there are no such columns.
    pub groups: Vec<u32>,
    pub labels: Labels,
}

/// The error for a column that has two values for one key.
pub fn splits_key(name: &str, first: Id<'_>, second: Id<'_>) -> Error {
    let reason = format!(
        "the key has rows for {} and for {}, which would be mixed into one case; keep the rows of \
         one",
        first.min(second),
        first.max(second)
    );
    Error::value(reason)
        .in_column(name)
        .hint(Hint::column("key", &["NAME", name]).because("if it is a part of the key"))
        .hint(Hint::column("unused", &[name]).because("if the rows do belong together"))
}

pub fn two_weights(name: &str, first: f64, second: f64) -> Error {
    let reason = format!(
        "the key has the weights {first} and {second}, but a case has one; if they grade its \
         items, name the column as the gain instead"
    );
    Error::value(reason).in_column(name)
}

impl TargetColumns {
    pub fn all(&self) -> Vec<ColumnSpec> {
        let singles = [&self.ids, &self.gain, &self.exclude, &self.weight].into_iter().flatten();
        self.keys
            .iter()
            .chain(singles)
            .chain(&self.constants)
            .chain(&self.row_number)
            .chain(&self.labels)
            .cloned()
            .collect()
    }

    /// From the columns of [`Self::all`], but for the labels. `predicted` are the items that the
    /// gains may grade.
    pub fn decode(
        &self,
        columns: impl IntoIterator<Item = Column>,
        predicted: Option<&Lists<'_>>,
    ) -> Result<TargetTable> {
        let mut columns = columns.into_iter();
        let keys = ids_of(&mut columns, self.keys.len());
        let mut next = || columns.next().expect("a column for each spec");
        let mut targets = match &self.ids {
            Some(_) => next().into_targets(),
            None => Targets {
                lists: predicted.expect("the targets are inline").clone().into_owned(),
                gains: Vec::new(),
            },
        };
        if let Some(spec) = &self.gain {
            targets.gains = spread_gains(&targets.lists, &next(), self.ids.is_some())
                .map_err(|error| error.in_column(&spec.name))?;
        }
        if self.ids.as_ref().is_some_and(|spec| spec.kind == ColumnType::Id)
            && targets.lists.ids.has_padding()
        {
            // An empty cell is no target; only a -1 among targets is an unknown one.
            targets.gains.resize(targets.lists.ids.len(), 1.0);
            for (gain, id) in targets.gains.iter_mut().zip(targets.lists.ids.iter()) {
                *gain = if id == Id::Pad { 0.0 } else { *gain };
            }
        }
        let exclude = self.exclude.as_ref().map(|_| next().lists);
        let mut weights = Vec::new();
        if let Some(spec) = &self.weight {
            weights = next().numbers;
            check_weights(&weights, targets.lists.len())
                .map_err(|error| error.in_column(&spec.name))?;
        }
        let constants = ids_of(&mut columns, self.constants.len());
        let row_numbers = ids_of(&mut columns, self.row_number.iter().len());
        Ok(TargetTable {
            keys,
            targets,
            exclude,
            weights,
            constants,
            row_numbers,
            ..TargetTable::default()
        })
    }
}

fn ids_of(columns: &mut impl Iterator<Item = Column>, count: usize) -> Keys {
    Keys::new(columns.take(count).map(Column::into_ids).collect())
}

/// A gain for each id. If `may_share`, one gain in a row serves all of its ids.
fn spread_gains(targets: &Lists<'_>, gains: &Column, may_share: bool) -> Result<Vec<f64>> {
    let mut spread = Vec::with_capacity(targets.ids.len());
    for row in 0..targets.len() {
        let count = targets.bounds.of(row).len();
        let own = &gains.numbers[gains.lists.bounds.of(row)];
        let fits = own.len() == count || may_share && own.len() <= 1;
        if !fits && targets.row(row).any(|id| id != Id::Pad) {
            return Err(
                Error::value(format!("there are {} gains for {count} ids", own.len())).in_case(row)
            );
        }
        for (id, &gain) in
            targets.row(row).zip(own.iter().cycle().chain(std::iter::repeat(&f64::NAN)))
        {
            if id != Id::Pad && !gain.is_finite() {
                let reason = format!(
                    "the gain of {id} is empty or {gain}; write 0 for an item that is not relevant"
                );
                return Err(Error::value(reason).in_case(row));
            }
            spread.push(if gain.is_finite() { gain } else { 0.0 });
        }
    }
    Ok(spread)
}

impl TargetTable {
    pub fn len(&self) -> usize {
        self.targets.lists.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every row of the table, each as a case.
    pub fn read(table: &Table, columns: &TargetColumns, runner: &Runner<'_>) -> Result<Self> {
        Self::read_rows(table, columns, None, runner)
    }

    /// Like [`Self::read`], but the keys go to `numbers` if that is given.
    pub fn read_rows(
        table: &Table,
        columns: &TargetColumns,
        numbers: Option<&KeyNumbers>,
        runner: &Runner<'_>,
    ) -> Result<Self> {
        let labels = Labels::new(columns.labels.len());
        let parts = table.map(&columns.all(), Order::Linked, runner, |mut batch| {
            let mut part = Self::default();
            if batch.rows > 0 {
                let own = batch.columns.split_off(batch.columns.len() - columns.labels.len());
                let groups = labels.number(own, runner)?;
                part = Self { groups, ..columns.decode(batch.columns, None)? };
            }
            if let Some(numbers) = numbers {
                numbers.add(
                    std::mem::take(&mut part.keys),
                    batch.first_row,
                    batch.next_row,
                    runner,
                )?;
            }
            Ok(part)
        })?;
        let mut whole = Self { labels, ..Self::default() };
        if numbers.is_none() {
            whole.keys.columns.resize(columns.keys.len(), Default::default());
        }
        for part in parts.into_iter().filter(|part| !part.is_empty()) {
            whole.keys.append(&part.keys);
            whole.weights.extend(part.weights);
            whole.groups.extend(part.groups);
            whole.constants.append(&part.constants);
            whole.row_numbers.append(&part.row_numbers);
            whole.targets.append(&part.targets);
            if let Some(exclude) = &part.exclude {
                whole.exclude.get_or_insert_default().append(exclude);
            }
        }
        Ok(whole)
    }

    /// Like [`Self::merge_rows`], for keys that are still here, and move into the index.
    pub fn group(
        &mut self,
        layout: &TargetLayout,
        columns: &TargetColumns,
        runner: &Runner<'_>,
    ) -> Result<Index> {
        if self.len() >= ABSENT as usize {
            bail!("there are more than {ABSENT} rows, which is the limit");
        }
        let numbered = Index::build(std::mem::take(&mut self.keys).columns, runner)?;
        self.merge_rows(numbered, layout, columns, runner)
    }

    /// Makes one case of all the rows with one key. `cases` has the number in `index` of each row's key.
    pub fn merge_rows(
        &mut self,
        (index, cases): (Index, Vec<u32>),
        layout: &TargetLayout,
        columns: &TargetColumns,
        runner: &Runner<'_>,
    ) -> Result<Index> {
        if index.len() == self.len() {
            return Ok(index);
        }
        let (rows, groups) = ranktally_core::ids::Bounds::group(&cases, index.len());
        let firsts = (0..index.len()).map(|case| rows[groups.of(case).start] as usize);
        if !(self.constants.is_absent() && self.weights.is_empty() && self.groups.is_empty()) {
            let first_rows: Vec<_> = firsts.collect();
            for (row, case) in cases.iter().map(|&case| case as usize).enumerate() {
                self.check_alike(first_rows[case], row, columns).map_err(|error| {
                    let error = error.in_case(case);
                    error.with_key(|case| Some(index.key(case).to_string())).locate(|_| None)
                })?;
            }
            self.constants = Keys::default();
            self.weights =
                first_rows.iter().filter_map(|&row| self.weights.get(row)).copied().collect();
            self.groups =
                first_rows.iter().filter_map(|&row| self.groups.get(row)).copied().collect();
        }
        if let Some(error) = &layout.if_several_rows {
            return Err(error.clone());
        }
        let in_order = rows.iter().map(|&row| row as usize);
        let parts = runner.map(256 * rows.len(), rows.chunks(1 << 15), |rows| {
            Ok(self.targets.take(rows.iter().map(|&row| row as usize)))
        })?;
        self.targets = Targets::default();
        parts.into_iter().for_each(|part| self.targets.append(&part));
        self.targets.lists.merge_rows(&groups);
        if let Some(exclude) = &mut self.exclude {
            *exclude = exclude.take(in_order);
            exclude.merge_rows(&groups);
        }
        Ok(index)
    }

    /// Refuses two rows of one key that differ in what a case has one of.
    fn check_alike(&self, first: usize, other: usize, columns: &TargetColumns) -> Result<()> {
        for (ids, spec) in self.constants.columns.iter().zip(&columns.constants) {
            if !ids.is_same(first, ids, other) {
                return Err(splits_key(&spec.name, ids.get(first), ids.get(other)));
            }
        }
        if let Some(spec) = &columns.weight
            && self.weights[first] != self.weights[other]
        {
            return Err(two_weights(&spec.name, self.weights[first], self.weights[other]));
        }
        if self.groups.get(first) == self.groups.get(other) {
            return Ok(());
        }
        let [first, other] = [first, other].map(|row| self.groups[row] as usize);
        let labels = self.labels.values();
        let mut both = labels.columns.iter().zip(&columns.labels);
        let (ids, spec) =
            both.find(|(ids, _)| !ids.is_same(first, ids, other)).expect("they differ");
        let reason = format!(
            "the key has rows for {} and for {}, but a case is in one group; score the rows of \
             each value on their own, with where",
            ids.get(first),
            ids.get(other)
        );
        Err(Error::value(reason).in_column(&spec.name))
    }
}
