//! The targets and exclusions that are given apart from the predictions.

use std::borrow::Cow;

use ranktally_core::cases::{Cases, Targets};
use ranktally_core::ids::{Id, Ids, Index, Keys, Lists};
use ranktally_core::masks::{self, RowProfile};
use ranktally_core::{Error, Hint, Result};

use super::exclusions::{Exclusions, KeyedLists};
use super::plan::{Opened, SideInput, table_of};
use super::sink::Collected;
use super::work::Work;
use crate::cells::Marks;
use crate::columns::Role;
use crate::join::{
    DeferredChecks, FirstValues, IdExamples, KeyNumbers, Labels, TargetColumns, TargetTable,
};
use crate::layout::{KeyColumn, Pairing, Shape, TargetLayout, key_names};
use crate::options::Options;
use crate::tables::Table;

#[derive(Default)]
pub struct Given<'a> {
    /// `None` if they are among the predictions.
    pub targets: Option<Cow<'a, Targets<'a>>>,
    pub exclude: Option<Exclusions<'a>>,
    /// The keys of the targets, unless they are in `index`.
    pub keys: Keys,
    pub index: Option<Index>,
    /// Each case's weight, and its number among `labels`; empty if the targets have none.
    pub weights: Vec<f64>,
    pub groups: Vec<u32>,
    pub labels: Labels,
    pub row_numbers: Keys,
    /// The targets are paired by row, which their keys allow only if the predictions' index agrees.
    pub needs_same_index: bool,
    /// The targets' lines, if they have no header.
    lines: Option<FirstValues>,
}

impl<'a> Given<'a> {
    pub fn read(work: &'a Work<'a>) -> Result<Self> {
        let mut given = Self::default();
        match &work.tables.targets {
            Some(Opened::Table(table)) => {
                given.read_targets(work, table).map_err(|error| table.blame(error))?
            }
            Some(Opened::Rows(rows)) => {
                given.targets = Some(Cow::Borrowed(&rows.rows));
                work.note_targets(&rows.rows, rows.is_matrix);
            }
            None => {}
        }
        match (&work.tables.exclude, &work.plan.exclude) {
            (Some(Opened::Table(table)), Some(side)) => {
                given.read_exclusions(work, table, side).map_err(|error| table.blame(error))?
            }
            (Some(Opened::Rows(rows)), _) => {
                if rows.is_matrix && !work.is_matrix() {
                    masks::check_exclusions(&rows.rows.lists, None, &work.options.rules.padding)?;
                }
                given.exclude = Some(Exclusions::ByRow(Cow::Borrowed(&rows.rows.lists)));
            }
            _ => {}
        }
        Ok(given)
    }

    fn read_targets(&mut self, work: &Work<'_>, table: &Table) -> Result<()> {
        let (Some(layout), Some(columns)) = (&work.plan.layout.targets, &work.plan.targets) else {
            unreachable!("a table has a layout")
        };
        let numbers = (work.plan.layout.pairing == Pairing::ByKey)
            .then(|| KeyNumbers::new(columns.keys.len()));
        let mut read = TargetTable::read_rows(table, columns, numbers.as_ref(), work.runner)?;
        work.note_targets(&read.targets, table.sparse_width.is_none());
        self.lines = first_values(table, layout, columns, &read, Role::Target)?;
        if let Some(numbers) = numbers {
            self.index = Some(read.merge_rows(
                numbers.finish(work.runner)?,
                layout,
                columns,
                work.runner,
            )?);
        } else if !work.has_no_key() {
            // A file is paired by its order, and its keys then name the cases.
            let checked = match table.file.is_some() && !table.schema().is_mapping {
                true => check_not_shuffled(&read.keys),
                false => check_labels_are_rows(table, layout, &read),
            };
            match work.plan.rankings.row_number {
                Some(_) => self.needs_same_index = checked.is_err(),
                None => checked?,
            }
        }
        self.targets = Some(Cow::Owned(read.targets));
        self.exclude = read.exclude.map(|lists| Exclusions::ByRow(Cow::Owned(lists)));
        (self.keys, self.row_numbers) = (read.keys, read.row_numbers);
        (self.weights, self.groups, self.labels) = (read.weights, read.groups, read.labels);
        Ok(())
    }

    fn read_exclusions(&mut self, work: &Work<'_>, table: &Table, side: &SideInput) -> Result<()> {
        let layout = &work.plan.layout;
        let target_keys = layout.targets.as_ref().map_or(&[][..], |targets| &targets.keys);
        if !target_keys.is_empty() && !side.layout.keys.is_empty() {
            let index = self.index.as_ref();
            let keys = index.map_or(&self.keys.columns[..], Index::columns);
            let lists = work.join_exclusions(table, side, target_keys, keys, index)?;
            self.exclude = Some(Exclusions::ByRow(Cow::Owned(lists)));
            return Ok(());
        }
        let mut read = TargetTable::read(table, &side.columns, work.runner)?;
        let cases = self.targets.as_ref().map(|targets| targets.lists.len());
        if let Some(lines) = first_values(table, &side.layout, &side.columns, &read, Role::Exclude)?
        {
            lines.check(
                table.marks(&ids_name(&side.columns)),
                Role::Exclude,
                cases.is_none_or(|cases| cases == read.len()),
            )?;
        }
        if table.sparse_width.is_none() && !work.is_matrix() {
            masks::check_exclusions(&read.targets.lists, None, &work.options.rules.padding)?;
        }
        if side.layout.keys.is_empty() || layout.rankings.keys.is_empty() {
            check_labels_are_rows(table, &side.layout, &read)?;
            self.exclude = Some(Exclusions::ByRow(Cow::Owned(read.targets.lists)));
            return Ok(());
        }
        let keyed = KeyedLists::new(&mut read, side, &layout.rankings.keys, work.runner)?;
        self.exclude = Some(Exclusions::ByKey(Box::new(keyed)));
        Ok(())
    }

    /// The exclusions, if they are in the order of the cases.
    pub fn exclusions_by_row(&self) -> Option<&Lists<'a>> {
        if let Some(Exclusions::ByRow(lists)) = &self.exclude { Some(lists) } else { None }
    }

    pub fn keyed_exclusions(&self) -> Option<&KeyedLists> {
        if let Some(Exclusions::ByKey(keyed)) = &self.exclude { Some(keyed) } else { None }
    }

    /// `None` if the targets are among the predictions.
    pub fn cases<'c>(&'c self, options: &'c Options) -> Option<Cases<'c>> {
        Some(Cases {
            targets: self.targets.as_deref()?,
            exclude: self.exclusions_by_row(),
            rules: &options.rules,
        })
    }

    /// Checks what is paired by order against the number of rankings.
    pub fn check_rows(&self, work: &Work<'_>, rows: usize) -> Result<()> {
        let targets = self.targets.as_ref().map(|targets| targets.lists.len());
        if let (Some(lines), Some(table), Some(columns)) =
            (&self.lines, table_of(&work.tables.targets), &work.plan.targets)
        {
            lines
                .check(table.marks(&ids_name(columns)), Role::Target, targets == Some(rows))
                .map_err(|error| table.blame(error))?;
        }
        let exclude = self.exclusions_by_row().map(Lists::len);
        let sides = [
            ("targets", targets, table_of(&work.tables.targets)),
            ("exclude", exclude, table_of(&work.tables.exclude)),
        ];
        for (name, count, table) in sides {
            let Some(count) = count else { continue };
            if count != rows {
                return Err(Error::value(format!(
                    "the predictions have {rows} rows but {name} has {count}; give one of each \
                     per case"
                )));
            }
            let ours = &work.tables.predictions;
            let has_blank_line = |table: &Table| {
                let names = table.schema();
                names.names().iter().any(|name| table.marks(name).contains(Marks::BLANK_LINE))
            };
            if let Some(table) = table.filter(|own| has_blank_line(own) && has_blank_line(ours)) {
                return Err(table.blame(Error::value(
                    "it has blank lines, and so have the predictions; if they are empty cells, \
                     rows would be paired wrongly. Write \"\" on such lines, or delete them",
                )));
            }
            if ours.is_in_text_order_only() != table.is_some_and(Table::is_in_text_order_only) {
                let at_fault = table.filter(|table| table.is_in_text_order_only()).unwrap_or(ours);
                return Err(at_fault.blame(Error::value(
                    "the parts are in the order of their names as text, 10 before 2, and are \
                     paired by row; name their folder, or put a glob in quotes, to go by their \
                     numbers",
                )));
            }
        }
        Ok(())
    }

    /// Gives the cases the keys of the targets, if those have any. Returns the names of the keys.
    pub fn name_cases(self, work: &Work<'_>, collected: &mut Collected) -> Vec<String> {
        let layout = &work.plan.layout;
        let mut keys = self.index.map_or(self.keys, |index| Keys::new(index.into_columns()));
        let Some(targets) = layout.targets.as_ref().filter(|_| !keys.is_absent()) else {
            return key_names(&layout.rankings.keys);
        };
        if work.tally.is_none() {
            // The labels that were joined on are no part of a case's name.
            keys.columns.truncate(targets.keys.len());
            collected.set_keys(keys);
        }
        key_names(&targets.keys)
    }
}

impl Work<'_> {
    pub fn is_matrix(&self) -> bool {
        matches!(self.plan.layout.rankings.shape, Shape::Matrix { .. })
    }

    /// Whether the user has said that rows are paired in order.
    pub fn has_no_key(&self) -> bool {
        let named =
            self.tables.all().map(|table| &table.options.columns).chain([&self.options.columns]);
        named.filter_map(|columns| columns.get(Role::Key)).any(<[_]>::is_empty)
    }

    /// `is_matrix` says that the rows were sequences, which could be those of a mask.
    pub fn note_targets(&self, targets: &Targets<'_>, is_matrix: bool) {
        let target_rows = if is_matrix && !self.is_matrix() {
            RowProfile::of(&targets.lists)
        } else {
            RowProfile::default()
        };
        self.note(DeferredChecks {
            targets: IdExamples::of(&targets.lists.ids),
            target_rows,
            has_other_length: self.tables.targets.is_some(),
            ..DeferredChecks::default()
        });
    }
}

fn ids_name(columns: &TargetColumns) -> String {
    columns.ids.as_ref().map(|spec| spec.name.clone()).unwrap_or_default()
}

pub fn first_values(
    table: &Table,
    layout: &TargetLayout,
    columns: &TargetColumns,
    read: &TargetTable,
    role: Role,
) -> Result<Option<FirstValues>> {
    if !layout.is_unnamed_lines {
        return Ok(None);
    }
    let lines = FirstValues::default();
    lines.add(&read.targets.lists);
    // What no number of rankings could settle is refused at once.
    lines.check(table.marks(&ids_name(columns)), role, true)?;
    Ok(Some(lines))
}

/// Whether the keys are 0, 1, 2 and so on, and so say no more than the order of the rows.
pub fn counts_rows(keys: &Keys) -> bool {
    let [only] = &keys.columns[..] else { return false };
    !only.types.text && only.iter().zip(0..).all(|(id, row)| id == Id::Int(row))
}

/// Keys that are the numbers of the rows, in another order, could say which row each is for.
fn check_not_shuffled(keys: &Keys) -> Result<()> {
    let [only] = &keys.columns[..] else { return Ok(()) };
    let Some(values) = only.as_signed().filter(|values| !values.is_sorted()) else { return Ok(()) };
    let mut sorted = values.to_vec();
    sorted.sort_unstable();
    if !matches!(sorted[0], 0 | 1) || !sorted.iter().zip(sorted[0]..).all(|(&a, b)| a == b) {
        return Ok(());
    }
    let reason = "its keys could be the numbers of the predictions' rows, but are in another \
                  order; if they are, sort it by them";
    Err(Error::value(reason).hint(Hint::no_column("key").because("to pair the rows in order")))
}

fn no_keys_to_join() -> Error {
    Error::value(
        "it has keys but the cases have none, so its keys would be dropped; give the cases keys, \
         or pass its values alone, in the order of the cases",
    )
}

/// Whether keys say no more than the order of the rows, as the index of a filtered frame does.
fn keeps_order(keys: &Keys, is_index: bool) -> bool {
    let rises = |ids: &Ids<'_>| !ids.is_text() && ids.iter().is_sorted_by(|a, b| a < b);
    keys.is_absent() || counts_rows(keys) || is_index && keys.columns.iter().all(rises)
}

/// For rows that go by their order. That of a dict or a frame cannot be taken to be meant if its
/// labels say otherwise.
pub fn check_labels_are_rows(
    table: &Table,
    layout: &TargetLayout,
    read: &TargetTable,
) -> Result<()> {
    let is_index = layout.keys.iter().all(KeyColumn::is_index);
    let is_numbered_in_order = table.file.is_some() || keeps_order(&read.row_numbers, true);
    if keeps_order(&read.keys, is_index) && is_numbered_in_order {
        Ok(())
    } else {
        Err(no_keys_to_join())
    }
}
