//! The targets of a table, grouped into cases.

use ranktally_core::cases::Targets;
use ranktally_core::ids::{ABSENT, Id, Index, Keys, Lists};
use ranktally_core::{Error, Hint, Result, Runner, bail};

use crate::cells::{Column, ColumnSpec, ColumnType};
use crate::tables::{Order, Table};

/// The columns that a table's targets are read from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetColumns {
    pub keys: Vec<ColumnSpec>,
    /// `None` if the gains grade the predicted items.
    pub ids: Option<ColumnSpec>,
    pub gain: Option<ColumnSpec>,
    pub exclude: Option<ColumnSpec>,
    /// Those that the caller asked for, then those that must not have two values for one key.
    pub labels: Vec<ColumnSpec>,
    pub row_number: Option<ColumnSpec>,
}

/// Rows of targets, with what else belongs to their cases.
#[derive(Default)]
pub struct TargetTable {
    pub keys: Keys,
    pub targets: Targets<'static>,
    pub exclude: Option<Lists<'static>>,
    pub labels: Keys,
    pub row_numbers: Keys,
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

impl TargetColumns {
    pub fn all(&self) -> Vec<ColumnSpec> {
        let singles = [&self.ids, &self.gain, &self.exclude].into_iter().flatten();
        self.keys
            .iter()
            .chain(singles)
            .chain(&self.labels)
            .chain(&self.row_number)
            .cloned()
            .collect()
    }

    /// From the columns of [`Self::all`]. `predicted` are the items that the gains may grade.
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
        let labels = ids_of(&mut columns, self.labels.len());
        Ok(TargetTable { keys, targets, exclude, labels, row_numbers: ids_of(&mut columns, 1) })
    }
}

fn ids_of(columns: &mut impl Iterator<Item = Column>, count: usize) -> Keys {
    Keys::new(columns.take(count).map(|column| column.lists.ids).collect())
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
        let parts = table
            .map(&columns.all(), Order::Any, runner, |batch| columns.decode(batch.columns, None))?;
        let mut whole = Self::default();
        whole.keys.columns.resize(columns.keys.len(), Default::default());
        whole.labels.columns.resize(columns.labels.len(), Default::default());
        for part in parts {
            whole.keys.append(&part.keys);
            whole.labels.append(&part.labels);
            whole.row_numbers.append(&part.row_numbers);
            whole.targets.append(&part.targets);
            if let Some(exclude) = &part.exclude {
                whole.exclude.get_or_insert_default().append(exclude);
            }
        }
        Ok(whole)
    }

    /// Makes one case of all the rows with one key, which moves into the index.
    pub fn group(&mut self, columns: &TargetColumns, runner: &Runner<'_>) -> Result<Index> {
        if self.len() >= ABSENT as usize {
            bail!("there are more than {ABSENT} rows, which is the limit");
        }
        let (index, cases) = Index::build(std::mem::take(&mut self.keys).columns, runner)?;
        if index.len() == self.len() {
            return Ok(index);
        }
        let (rows, groups) = ranktally_core::ids::Bounds::group(&cases, index.len());
        let rows_of = |case: usize| rows[groups.of(case)].iter().map(|&row| row as usize);
        let firsts = (0..index.len()).map(|case| rows[groups.of(case).start] as usize);
        for (label, spec) in self.labels.columns.iter().zip(&columns.labels) {
            for (case, first) in firsts.clone().enumerate() {
                if let Some(other) = rows_of(case).find(|&row| !label.is_same(row, label, first)) {
                    let error = splits_key(&spec.name, label.get(first), label.get(other));
                    return Err(error
                        .in_case(case)
                        .with_key(|case| Some(index.key(case).to_string()))
                        .locate(|_| None));
                }
            }
        }
        self.labels = self.labels.take(firsts);
        let in_order = rows.iter().map(|&row| row as usize);
        self.targets = self.targets.take(in_order.clone());
        self.targets.lists.merge_rows(&groups);
        if let Some(exclude) = &mut self.exclude {
            *exclude = exclude.take(in_order);
            exclude.merge_rows(&groups);
        }
        Ok(index)
    }
}
