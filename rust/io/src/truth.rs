//! The targets of a table, grouped into cases.

use std::sync::Mutex;

use ranktally_core::cases::Targets;
use ranktally_core::ids::{ABSENT, Id, Ids, Index, Key, Lists};
use ranktally_core::{Error, Result, Runner, bail};

use crate::cells::{Column, Field, Want};
use crate::layout::TargetFields;
use crate::read::{Batch, Order, Table};

/// Rows of targets, with what else belongs to their cases.
#[derive(Default)]
pub struct Truth {
    pub keys: Vec<Ids<'static>>,
    pub targets: Targets<'static>,
    pub exclude: Option<Lists<'static>>,
    /// Other columns that the caller asked for.
    pub labels: Vec<Ids<'static>>,
}

impl TargetFields {
    pub fn all(&self, labels: &[String]) -> Vec<Field> {
        let labels = labels.iter().map(|name| Field::new(name, Want::Text, self.target.spelling));
        self.keys
            .iter()
            .chain([&self.target])
            .chain(&self.gain)
            .chain(&self.exclude)
            .cloned()
            .chain(labels)
            .collect()
    }

    /// From the columns of [`Self::all`].
    pub fn truth(&self, mut columns: impl Iterator<Item = Column>) -> Result<Truth> {
        let keys = columns.by_ref().take(self.keys.len()).map(|column| column.lists.ids).collect();
        let mut next = || columns.next().expect("a column for each field");
        let Column { lists, numbers, .. } = next();
        let mut targets = Targets { lists, gains: numbers };
        if let Some(field) = &self.gain {
            targets.gains = spread_gains(&targets.lists, &next(), field.is_list())
                .map_err(|error| field.blame(error))?;
        }
        if self.target.want == Want::Id {
            // An empty cell is no target; only a -1 that was written out is an unknown one.
            targets = without_padding(targets);
        }
        let exclude = self.exclude.as_ref().map(|_| next().lists);
        Ok(Truth {
            keys,
            targets,
            exclude,
            labels: columns.map(|column| column.lists.ids).collect(),
        })
    }
}

fn without_padding(mut targets: Targets<'static>) -> Targets<'static> {
    if targets.lists.ids.iter().any(|id| id == Id::Pad) {
        targets.gains.resize(targets.lists.ids.len(), 1.0);
        targets
            .gains
            .iter_mut()
            .zip(targets.lists.ids.iter())
            .filter(|(_, id)| *id == Id::Pad)
            .for_each(|(gain, _)| *gain = 0.0);
    }
    targets
}

fn spread_gains(targets: &Lists<'_>, gains: &Column, is_list: bool) -> Result<Vec<f64>> {
    let mut spread = Vec::with_capacity(targets.ids.len());
    for row in 0..targets.len() {
        let count = targets.bounds.of(row).len();
        let own = if is_list {
            &gains.numbers[gains.lists.bounds.of(row)]
        } else {
            &gains.numbers[row..=row]
        };
        if is_list && own.len() != count && targets.row(row).any(|id| id != Id::Pad) {
            return Err(Error::value(format!("there are {} gains for {count} targets", own.len()))
                .in_case(row));
        }
        for (id, &gain) in targets.row(row).zip(own.iter().cycle().chain(std::iter::repeat(&0.0))) {
            if id != Id::Pad && !gain.is_finite() {
                return Err(Error::value(format!(
                    "the gain of {id} is empty or {gain}; write 0 for an item that is not relevant"
                ))
                .in_case(row));
            }
            spread.push(if gain.is_finite() { gain } else { 0.0 });
        }
    }
    Ok(spread)
}

pub fn append_columns(whole: &mut Vec<Ids<'static>>, part: &[Ids<'_>]) {
    whole.resize(part.len().max(whole.len()), Ids::default());
    whole.iter_mut().zip(part).for_each(|(whole, part)| whole.append(part));
}

pub fn take_columns(
    columns: &[Ids<'_>],
    rows: impl Iterator<Item = usize> + Clone,
) -> Vec<Ids<'static>> {
    columns.iter().map(|column| column.take(rows.clone())).collect()
}

impl Truth {
    pub fn len(&self) -> usize {
        self.targets.lists.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every row of the table, each as a case.
    pub fn read(
        table: &Table,
        fields: &TargetFields,
        labels: &[String],
        runner: &Runner<'_>,
    ) -> Result<Self> {
        let parts = table.map(&fields.all(labels), Order::Any, runner, |batch| {
            fields.truth(batch.columns.into_iter()).map(Some)
        })?;
        let mut whole = Self::default();
        parts.into_iter().for_each(|part| whole.append(&part));
        Ok(whole)
    }

    /// From a long table of predictions, only the rows that say something new about their case.
    pub fn read_inline(
        table: &Table,
        fields: &TargetFields,
        labels: &[String],
        runner: &Runner<'_>,
    ) -> Result<Self> {
        let state = Mutex::new((Self::default(), Index::new(fields.keys.len(), 0)));
        let marks_items = fields.target.want == Want::Id;
        table.scan(&fields.all(labels), Order::Serial, runner, &|batch: Batch| {
            let (part, (whole, index)) = (fields.truth(batch.columns.into_iter())?, &mut *state.lock().unwrap());
            let (mut kept, mut cases, mut case) = (Vec::new(), Vec::new(), 0);
            for row in 0..part.len() {
                let (key, known) = (Key { columns: &part.keys, row }, index.len());
                if row == 0 || !key.equals(Key { row: row - 1, ..key }) {
                    case = index.add(key);
                }
                cases.push(case);
                kept.extend((index.len() > known || marks_items && part.targets.gains[row] > 0.0).then_some(row));
            }
            whole.append(&part.take(kept.into_iter()));
            let differs = |&row: &usize| !part.targets.lists.row(row).eq(whole.targets.lists.row(cases[row]));
            if let Some(row) = (!marks_items).then(|| (0..part.len()).find(differs)).flatten() {
                let (key, name) = (index.key(cases[row]), &fields.target.name);
                let message = format!("'{name}' differs between the rows of key {key}; if it marks which items are relevant, use columns={{\"gain\": {name:?}}}");
                return Err(Error::value(message).in_case(row));
            }
            Ok(())
        })?;
        Ok(state.into_inner().unwrap().0)
    }

    fn append(&mut self, part: &Self) {
        append_columns(&mut self.keys, &part.keys);
        append_columns(&mut self.labels, &part.labels);
        self.targets.append(&part.targets);
        if let Some(exclude) = &part.exclude {
            self.exclude.get_or_insert_default().append(exclude);
        }
    }

    fn take(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        Self {
            keys: take_columns(&self.keys, rows.clone()),
            labels: take_columns(&self.labels, rows.clone()),
            exclude: self.exclude.as_ref().map(|lists| lists.take(rows.clone())),
            targets: self.targets.take(rows),
        }
    }

    /// Makes one case of all the rows with one key, which moves into the index.
    pub fn group(&mut self, runner: &Runner<'_>) -> Result<Index> {
        if self.len() >= ABSENT as usize {
            bail!("there are more than {ABSENT} rows of targets, which is the limit");
        }
        let keys = std::mem::take(&mut self.keys);
        let (index, cases) = Index::build(keys, runner)?;
        if index.len() == self.len() {
            return Ok(index);
        }
        let mut rows: Vec<u32> = (0..cases.len() as u32).collect();
        rows.sort_by_key(|&row| cases[row as usize]);
        let groups = || rows.chunk_by(|&a, &b| cases[a as usize] == cases[b as usize]);
        let merged = |lists: &Lists<'_>, gains: &[f64]| {
            let mut merged = Targets::default();
            merged.lists.ids.types = lists.ids.types;
            for group in groups() {
                for at in group.iter().flat_map(|&row| lists.bounds.of(row as usize)) {
                    merged.lists.ids.push(lists.ids.get(at));
                    merged.gains.extend(gains.get(at));
                }
                merged.lists.end_row();
            }
            merged
        };
        for (label, group) in
            self.labels.iter().flat_map(|label| groups().map(move |group| (label, group)))
        {
            if group.iter().any(|&row| label.get(row as usize) != label.get(group[0] as usize)) {
                bail!(
                    "a column to group or slice by differs between the rows of key {}",
                    index.key(cases[group[0] as usize] as usize)
                );
            }
        }
        self.labels = take_columns(&self.labels, groups().map(|group| group[0] as usize));
        self.exclude = self.exclude.as_ref().map(|lists| merged(lists, &[]).lists);
        self.targets = merged(&self.targets.lists, &self.targets.gains);
        Ok(index)
    }
}

/// The case of the key in each of `rows`, or `ABSENT`.
pub fn find_cases(
    index: &Index,
    keys: &[Ids<'_>],
    rows: impl ExactSizeIterator<Item = usize> + Clone,
    check_spelling: bool,
) -> Result<Vec<u32>> {
    let cases = index.find_all(keys, rows.clone());
    if check_spelling && keys.iter().chain(index.columns()).any(Ids::has_odd_number) {
        for (row, _) in rows.zip(&cases).filter(|(_, case)| **case == ABSENT) {
            let key = Key { columns: keys, row };
            let twin = index
                .find_as_number(key.parts())
                .into_iter()
                .flat_map(|case| index.key(case).parts());
            if let Some((ours, theirs)) =
                key.parts().zip(twin).find(|(ours, theirs)| ours != theirs)
            {
                return Err(ours
                    .spelled_differently(theirs)
                    .within("the keys differ from the targets'")
                    .in_case(row));
            }
        }
    }
    Ok(cases)
}
