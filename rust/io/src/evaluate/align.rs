//! A table of targets or exclusions on its own, for cases whose predictions are no table.

use ranktally_core::cases::Targets;
use ranktally_core::ids::{ABSENT, Bounds, Ids, Keys, Lists};
use ranktally_core::masks::{self, RowProfile};
use ranktally_core::{Depth, Error, Ranks, Result, Runner, Slots};

use super::cases::{check_labels_are_rows, first_values};
use super::describe::Description;
use super::exclusions::KeyedLists;
use super::plan::{Columns, SideInput, Words};
use super::separators::{could_be_list, has_separator};
use super::{Group, IdRows, Outcome};
use crate::cells::{ListSyntax, Marks};
use crate::columns::Role;
use crate::join::TargetTable;
use crate::layout::{KeyColumn, RoleResolver, TargetLayout};
use crate::options::{InputName, Options};
use crate::tables::{Input, Table};

/// Joins a table to cases that have `keys`, or else checks that it can go by its order.
/// `key_names` may be empty.
pub fn align(
    name: InputName,
    input: Input,
    keys: &Keys,
    key_names: &[String],
    options: &Options,
    runner: &Runner<'_>,
) -> Result<(IdRows<'static>, Description)> {
    let table = Table::open(name, input, options)?;
    let blame = |error| table.blame(error);
    let (side, mut read) = read_alone(&table, !keys.is_absent(), options, runner).map_err(blame)?;
    if read.exclude.is_some() {
        let reason =
            "beside predictions that are no table, exclusions are an argument of their own";
        return Err(blame(Error::value(reason)));
    }
    if side.layout.weight.is_some() {
        return Err(blame(Error::value(
            "beside predictions that are no table, pass weights to metrics",
        )));
    }
    let role = if name == InputName::Targets { Role::Target } else { Role::Exclude };
    if table.file.is_some() {
        check_file(&table, &side, &read, role).map_err(blame)?;
        // Beside integers, text that a file does not declare as such would go unmatched in silence.
        read.targets.lists.ids.types.text = read.targets.lists.ids.is_text();
    }
    let is_joined = !keys.is_absent() && !side.layout.keys.is_empty();
    let (_, description) =
        Description::of_side(&side.layout, &side.columns, role, is_joined).finish(&table);
    let rows = match is_joined {
        true => join(name, &side, read, keys, key_names, options, runner),
        false => check_labels_are_rows(&table, &side.layout, &read).map(|()| read.targets),
    };
    let (rows, sparse_width) = (rows.map_err(blame)?, table.sparse_width);
    let has_lists = side.columns.ids.as_ref().is_some_and(|spec| spec.is_list());
    let is_matrix = has_lists && !is_joined && sparse_width.is_none() && rows.gains.is_empty();
    Ok((IdRows { rows, is_matrix, sparse_width }, description))
}

/// With no lists of predictions to go by, a cell that could be one id or several is refused.
fn check_file(table: &Table, side: &SideInput, read: &TargetTable, role: Role) -> Result<()> {
    first_values(table, &side.layout, &side.columns, read, role)?;
    for spec in side.columns.all() {
        let marks = table.marks(&spec.name);
        marks.check().map_err(|error| error.in_column(&spec.name))?;
        let may_be_uncut = spec.is_list() && !spec.syntax.is_given && marks.contains(Marks::UNCUT);
        let mut ids = read.targets.lists.ids.iter();
        if may_be_uncut && let Some(id) = ids.find(|&id| has_separator(id)) {
            return Err(could_be_list(id, Some(table), table.input).in_column(&spec.name));
        }
    }
    Ok(())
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
    if side.columns != first.columns {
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
    let mut layout =
        TargetLayout::of(&RoleResolver::new(&described, table.input, false, options)?)?;
    layout.labels = options.labels.clone();
    let is_joined = is_joined && !layout.keys.is_empty();
    Ok(SideInput { columns: columns.targets(&layout, is_joined, words)?, layout })
}

fn join(
    name: InputName,
    side: &SideInput,
    mut read: TargetTable,
    keys: &Keys,
    key_names: &[String],
    options: &Options,
    runner: &Runner<'_>,
) -> Result<Targets<'static>> {
    let name_of = |part| key_names.get(part).cloned().unwrap_or_else(|| format!("keys[{part}]"));
    let case_keys: Vec<_> =
        (0..keys.parts()).map(|part| KeyColumn { role: Role::Key, name: name_of(part) }).collect();
    let keyed = KeyedLists::new(&mut read, side, &case_keys, runner)?;
    let found = keyed.find(&keys.columns, options.rules.check_spelling)?;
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
    let rows = found.iter().map(|&row| (row as usize).min(is_used.len()));
    read.targets.lists = keyed.lists;
    read.targets.lists.append(&empty);
    Ok(read.targets.take(rows))
}

/// The keys of a table of targets, and the columns that `options` asks for.
pub fn read_labels(input: Input, options: &Options, runner: &Runner<'_>) -> Result<Outcome> {
    let table = Table::open(InputName::Targets, input, options)?;
    let (side, read) =
        read_alone(&table, false, options, runner).map_err(|error| table.blame(error))?;
    let mut ranks = Ranks::untied(Slots::single(vec![0; read.len()]), Depth::default());
    ranks.keys = read.keys;
    let labels = read.labels.values().take(read.groups.iter().map(|&group| group as usize));
    Ok(Outcome {
        groups: vec![Group { ranks, labels, ..Group::default() }],
        key_names: side.layout.keys.into_iter().map(|key| key.name).collect(),
        ..Outcome::default()
    })
}
