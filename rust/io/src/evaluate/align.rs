//! A table of targets or exclusions on its own, for cases whose predictions are no table.

use ranktally_core::cases::Targets;
use ranktally_core::ids::{ABSENT, Bounds, Ids, Keys, Lists};
use ranktally_core::masks::{self, RowProfile};
use ranktally_core::{Error, Result, Runner};

use super::Outcome;
use super::cases::{check_labels_are_rows, keyed_lists};
use super::describe::Description;
use super::plan::{Columns, SideInput, Words};
use crate::cells::ListSyntax;
use crate::columns::Role;
use crate::join::TargetTable;
use crate::layout::{KeyColumn, RoleResolver, TargetLayout};
use crate::options::{InputName, Options};
use crate::tables::{Input, Table};

/// Joins a table in memory to cases that have `keys`, or else checks that it can go by its order.
/// `key_names` may be empty.
pub fn align(
    name: InputName,
    input: Input,
    keys: &Keys,
    key_names: &[String],
    options: &Options,
    runner: &Runner<'_>,
) -> Result<(Targets<'static>, Description)> {
    let table = Table::open(name, input, options)?;
    let blame = |error| table.blame(error);
    let (side, read) = read_alone(&table, !keys.is_absent(), options, runner).map_err(blame)?;
    if read.exclude.is_some() {
        let reason =
            "beside predictions that are no table, exclusions are an argument of their own";
        return Err(blame(Error::value(reason)));
    }
    let role = if name == InputName::Targets { Role::Target } else { Role::Exclude };
    let is_joined = !keys.is_absent() && !side.layout.keys.is_empty();
    let (_, description) =
        Description::of_side(&side.layout, &side.columns, role, is_joined).finish(&table);
    let rows = match is_joined {
        true => join(name, &side, read, keys, key_names, runner),
        false => check_labels_are_rows(&table, &side.layout, &read).map(|()| read.targets),
    };
    Ok((rows.map_err(blame)?, description))
}

fn read_alone(
    table: &Table,
    is_joined: bool,
    options: &Options,
    runner: &Runner<'_>,
) -> Result<(SideInput, TargetTable)> {
    let first = plan_alone(table, is_joined, options)?;
    let mut read = TargetTable::read(table, &first.columns, runner)?;
    let side = plan_alone(table, is_joined, options)?;
    let kind_of_ids = |side: &SideInput| side.columns.ids.as_ref().map(|spec| spec.kind);
    if kind_of_ids(&side) != kind_of_ids(&first) {
        read = TargetTable::read(table, &side.columns, runner)?;
    }
    if let Some(question) = &side.layout.if_grades
        && question.is_raised_by(&RowProfile::of(&read.targets.lists))
    {
        return Err(question.error.clone());
    }
    if table.input == InputName::Targets && table.sparse_width.is_none() {
        masks::check_ids("targets", &read.targets.lists, None, &options.rules.padding)?;
    }
    Ok((side, read))
}

fn plan_alone(table: &Table, is_joined: bool, options: &Options) -> Result<SideInput> {
    let columns = Columns::new(table, options);
    let words = Words::LikePredictions(ListSyntax::default());
    if table.input != InputName::Targets {
        return columns.side_input(words);
    }
    let described = columns.described();
    let layout = TargetLayout::of(&RoleResolver::new(&described, table.input, false, options)?)?;
    let is_joined = is_joined && !layout.keys.is_empty();
    Ok(SideInput { columns: columns.targets(&layout, is_joined, words)?, layout })
}

fn join(
    name: InputName,
    side: &SideInput,
    mut read: TargetTable,
    keys: &Keys,
    key_names: &[String],
    runner: &Runner<'_>,
) -> Result<Targets<'static>> {
    let name_of = |part| key_names.get(part).cloned().unwrap_or_else(|| format!("keys[{part}]"));
    let case_keys: Vec<_> =
        (0..keys.parts()).map(|part| KeyColumn { role: Role::Key, name: name_of(part) }).collect();
    let keyed = keyed_lists(&mut read, side, &case_keys, runner)?;
    let found = keyed.find(&keys.columns, false)?;
    let mut is_used = vec![false; keyed.index.len()];
    found.iter().filter(|&&row| row != ABSENT).for_each(|&row| is_used[row as usize] = true);
    let is_lost = match name {
        InputName::Targets => is_used.contains(&false),
        _ => !found.is_empty() && !is_used.contains(&true),
    };
    if let Some(lost) = is_used.iter().position(|&used| !used).filter(|_| is_lost) {
        return Err(Error::value(format!(
            "no case has the key {}; pass the rows of these cases only, with keys that match",
            keyed.index.key(lost)
        )));
    }
    // A case with no row gets the empty one that is added here.
    let empty = Lists { ids: Ids::default(), bounds: Bounds::Even { rows: 1, width: 0 } };
    let rows = found.iter().map(|&row| (row as usize).min(keyed.index.len()));
    read.targets.lists.append(&empty);
    Ok(read.targets.take(rows))
}

/// The keys of a table of targets, and the columns that `options` asks for.
pub fn read_labels(input: Input, options: &Options, runner: &Runner<'_>) -> Result<Outcome> {
    let table = Table::open(InputName::Targets, input, options)?;
    let (side, read) =
        read_alone(&table, false, options, runner).map_err(|error| table.blame(error))?;
    let mut outcome = Outcome {
        key_names: side.layout.keys.into_iter().map(|key| key.name).collect(),
        ..Outcome::default()
    };
    outcome.ranks.above.values = vec![0; read.len()];
    outcome.ranks.keys = read.keys;
    outcome.labels = read.labels;
    Ok(outcome)
}
