//! A matrix of scores in one file or in shards, or the queries whose similarities make one.

use std::sync::atomic::Ordering::Relaxed;

use ranktally_core::cases::{Cases, Targets};
use ranktally_core::embeddings::Embeddings;
use ranktally_core::ids::{Bounds, Ids, Keys, Lists};
use ranktally_core::metrics::Tally;
use ranktally_core::scores::{Columns, Goal, Plan, Totals, scan_scores};
use ranktally_core::{Depth, Error, Ranks, Result, bail, simd};

use super::IdRows;
use super::attributes::{Attributes, take_values};
use super::cases::Given;
use super::lists::{Matched, finish_join, take_ids};
use super::plan::{Opened, table_of};
use super::repeats::{Repeats, note_folder_runs};
use super::separators::any_has_separator;
use super::sink::{Collected, Position, Sink};
use super::vectors::matrix_of;
use super::work::{Work, with_way_to_match};
use crate::arrays::StoredArray;
use crate::columns::Role;
use crate::join::{Claims, TargetTable};
use crate::layout::{Pairing, Shape, matrix_array};
use crate::options::{InputName, Options};
use crate::tables::{Input, Order, Table};

/// Each file's name and its matrix.
type Shards = Vec<(String, StoredArray)>;

/// Checks every shard, so that a bad one is refused before any is scored.
fn shards_of(
    table: &Table,
    role: &str,
    pick: impl Fn(&[StoredArray]) -> Result<usize>,
) -> Result<Shards> {
    table.check_whole_parts()?;
    let mut shards: Shards = Vec::new();
    for (file, arrays) in &table.arrays {
        let array =
            pick(arrays).map(|at| arrays[at].clone()).map_err(|error| error.in_file(file))?;
        if role != "bias" {
            array.check_matrix(role).map_err(|error| error.in_file(file))?;
        }
        if let Some((_, first)) = shards.first().filter(|(_, first)| first.width() != array.width())
        {
            let (own, first) = (array.width(), first.width());
            let reason = format!(
                "it has {own} columns but the first shard has {first}; shards split the rows, and \
                 each needs every column"
            );
            return Err(Error::value(reason).in_file(file));
        }
        shards.push((file.clone(), array));
    }
    Ok(shards)
}

/// The matrices in some files, for a caller that has the other arguments in memory.
pub fn open_matrices(input: Input, role: &str, options: &Options) -> Result<Shards> {
    let table = Table::open(InputName::Predictions, input, options)?;
    if table.arrays.is_empty() || table.sparse_width.is_some() {
        return Err(table.blame(Error::value(
            "this is not a .npy, .npz or .safetensors file; rank_file reads tables",
        )));
    }
    shards_of(&table, role, |arrays| {
        let names: Vec<_> = arrays.iter().map(|array| array.name.as_str()).collect();
        let bears_on_ranks =
            |name: &&&str| matches!(Role::of(name), Some(Role::Item | Role::Exclude));
        if role == "scores"
            && names.len() > 1
            && let Some(name) = names.iter().find(bears_on_ranks)
        {
            bail!(
                "the array '{name}' would be ignored here; save the scores alone, and pass it as \
                 item_ids or exclude"
            );
        }
        matrix_array(&names, role)
    })
}

pub fn rank(work: &Work<'_>, given: &Given<'_>) -> Result<Collected> {
    let (table, plan) = (&work.tables.predictions, work.plan);
    let Shape::Matrix { scores, .. } = &plan.layout.rankings.shape else {
        unreachable!("the layout is a matrix")
    };
    let shards = match work.tables.items {
        Some(_) => {
            let queries = matrix_of(table, scores, &plan.rankings.keys, "queries", work.runner)?;
            vec![(table.file.clone().unwrap_or_default(), queries)]
        }
        None => shards_of(table, "scores", |arrays| {
            match arrays.iter().position(|array| array.name == *scores) {
                Some(at) => Ok(at),
                None if arrays.len() == 1 => Ok(0),
                None => bail!("there is no array '{scores}'"),
            }
        })?,
    };
    let rows = shards.iter().map(|(_, array)| array.rows()).sum();
    let width = work.tables.items.map_or(shards[0].1.width(), |items| items.len());
    let columns = Columns::new(width, work.options.first_id, item_ids(work, width)?.as_ref())?;
    let (keys, Attributes { groups, weights, exclude }) = read_beside(work, rows)?;
    let are_exclusions_by_row = exclude.is_some();
    let inline = match (&plan.targets, plan.layout.pairing) {
        (Some(specs), Pairing::Inline) => Some(TargetTable::read(table, specs, work.runner)?),
        _ => None,
    };
    note_folder_runs(work);
    if let Some(read) = inline.as_ref().filter(|_| shards.len() > 1 && !keys.is_absent()) {
        check_no_copied_shard(work, &shards, (&keys, &groups), &read.targets.lists)?;
    }
    let targets = inline
        .as_ref()
        .map(|read| &read.targets)
        .or(given.targets.as_deref())
        .expect("targets are inline or given")
        .clone();
    let mut exclude = exclude.or_else(|| given.exclusions_by_row().cloned());
    if let Some(keyed) = given.keyed_exclusions() {
        exclude = Some(work.look_up(keyed, &keys.columns)?);
    }
    let rules = &work.options.rules;
    let target_ids = plan.targets.as_ref().and_then(|own| own.ids.as_ref());
    let has_lists = target_ids.is_none_or(|spec| spec.is_list());
    let mut targets =
        in_form(targets, &work.tables.targets, has_lists).into_targets(Some(&columns), rules)?;
    let exclude = exclude
        .map(|lists| in_form(Targets { lists, gains: Vec::new() }, &work.tables.exclude, true));
    let mut exclude =
        exclude.map(|rows| rows.into_exclusions(Some(&columns), &rules.padding)).transpose()?;

    let sink = Sink::new(work, given);
    let attributes = &plan.rankings.attributes;
    let by_key = |error: Error| error.with_key(|row| keys.describe(row));
    let Some(index) = &given.index else {
        given.check_rows(work, rows)?;
        ranktally_core::cases::check_lengths("scores", rows, targets.lists.len())?;
        let ranks = count(
            work,
            &shards,
            &columns,
            &Cases { targets: &targets, exclude: exclude.as_ref(), rules },
        )?;
        attributes.check_weights(&weights).map_err(by_key)?;
        sink.add(Position::From(0), Ranks { keys, weights, ..ranks }, &groups)?;
        return Ok(sink.finish(None));
    };
    let claims = Claims::default();
    let matched = Matched::find(work, index, (&keys, &groups), &claims, &sink).map_err(by_key)?;
    // A row whose key has no target gets the empty case that is added here.
    let mut case_of_row = vec![index.len(); rows];
    matched
        .rows
        .iter()
        .zip(&matched.cases)
        .for_each(|(&row, &case)| case_of_row[row] = case as usize);
    let empty = Lists { ids: Ids::default(), bounds: Bounds::Even { rows: 1, width: 0 } };
    targets.lists.append(&empty);
    if let Some(lists) = exclude.as_mut().filter(|_| !are_exclusions_by_row) {
        lists.append(&empty);
        *lists = lists.take(case_of_row.iter().copied());
    }
    let cases = Cases {
        targets: &targets.take(case_of_row.iter().copied()),
        exclude: exclude.as_ref(),
        rules,
    };
    let ranks = count(work, &shards, &columns, &cases)?.take(matched.rows.iter().copied());
    let weights = take_values(&weights, matched.rows.iter().copied());
    attributes
        .check_weights(&weights)
        .map_err(|error| by_key(error.map_case(|at| matched.rows[at])))?;
    let groups = take_values(&groups, matched.rows.iter().copied());
    sink.add(Position::Cases(matched.cases), Ranks { weights, ..ranks }, &groups)?;
    finish_join(work, sink, &given.cases(work.options).expect("targets are given"), index, &claims)
}

/// The keys and the attributes of a matrix with so many rows.
fn read_beside(work: &Work<'_>, rows: usize) -> Result<(Keys, Attributes)> {
    let own = &work.plan.rankings;
    let specs = [&own.keys[..], &own.attributes.all()].concat();
    let (mut keys, mut attributes) = (Keys::default(), Attributes::default());
    let Some(first) = specs.first() else { return Ok((keys, attributes)) };
    let parts = work.tables.predictions.map(&specs, Order::Any, work.runner, |batch| {
        let mut columns = batch.columns.into_iter();
        Ok((batch.rows, take_ids(&mut columns, &own.keys), work.attributes(&mut columns)?))
    })?;
    let mut count = 0;
    for (own_rows, own_keys, own_attributes) in parts {
        count += own_rows;
        keys.append(&own_keys);
        attributes.append(own_attributes);
    }
    keys.validate(rows)?;
    if count != rows {
        bail!(
            "'{}' has {count} rows but the scores have {rows}; give one of each per case",
            first.name
        );
    }
    Ok((keys, attributes))
}

fn check_no_copied_shard(
    work: &Work<'_>,
    shards: &Shards,
    (keys, groups): (&Keys, &[u32]),
    targets: &Lists<'_>,
) -> Result<()> {
    let repeats = Repeats::default();
    let mut start = 0;
    for (part, (_, array)) in shards.iter().enumerate() {
        let rows = start..(start + array.rows()).min(targets.len());
        start = rows.end;
        let (keys, groups) = (keys.take(rows.clone()), take_values(groups, rows.clone()));
        repeats.add_cases(work, part, (&keys, &groups), true, &targets.take(rows));
    }
    repeats.check(work)
}

fn item_ids(work: &Work<'_>, width: usize) -> Result<Option<Ids<'static>>> {
    let given = match (&work.tables.item_ids, &work.plan.item_ids) {
        (Some(Opened::Rows(ids)), _) => Some(ids.clone().into_owned()),
        (Some(Opened::Table(table)), Some(side)) => {
            let read = TargetTable::read(table, &side.columns, work.runner)?;
            let others = table.schema().columns().len() - 1 - read.row_numbers.parts();
            let is_in_order =
                read.row_numbers.is_absent() || super::cases::counts_rows(&read.row_numbers);
            if table.arrays.is_empty() && (others > 0 || !is_in_order) {
                let reason = "item ids are read in row order, so another column would be ignored; \
                              put the rows in the order of the scores' columns, and keep only the \
                              ids";
                return Err(table.blame(Error::value(reason)));
            }
            Some(read.targets.lists.ids)
        }
        _ => None,
    };
    let mut ids = given;
    // Each shard may have its own copy.
    for beside in work.tables.predictions.read_ids(&work.plan.rankings.items, work.runner)?.columns
    {
        let known = ids.get_or_insert_with(|| beside.take(0..width.min(beside.len())));
        if !beside.iter().eq(known.iter().cycle().take(beside.len())) {
            bail!(
                "the item ids beside the scores differ from shard to shard, or from those that \
                 were given"
            );
        }
    }
    work.tables
        .item_ids_have_separators
        .store(ids.as_ref().is_some_and(any_has_separator), Relaxed);
    Ok(ids)
}

/// The rows with what is known of the form that they were given in.
fn in_form<'a>(
    rows: Targets<'a>,
    opened: &Option<Opened<IdRows<'_>>>,
    has_lists: bool,
) -> IdRows<'a> {
    if let Some(Opened::Rows(given)) = opened {
        return IdRows { rows, ..*given };
    }
    let sparse_width = table_of(opened).and_then(|table| table.sparse_width);
    let is_matrix = sparse_width.is_none() && has_lists;
    IdRows { rows, is_matrix, sparse_width }
}

fn count(work: &Work<'_>, shards: &Shards, columns: &Columns, cases: &Cases<'_>) -> Result<Ranks> {
    let mut plan = Plan::new(cases, columns, work.runner).map_err(with_way_to_match)?;
    plan.depth = work.tally.map_or(work.options.depth, Tally::deepest_cutoff);
    let mut goal = Goal::Ranks(Totals::new(&plan));
    let mut first_case = 0;
    for (file, array) in shards {
        let (level, runner) = (simd::level(), work.runner);
        let counted = match work.tables.items {
            Some(items) => array.map(runner.threads()).and_then(|queries| {
                Embeddings { queries: &queries, items, level }.scan(&mut plan, &mut goal, runner)
            }),
            None => array.each_block(runner.threads(), |block, first_row| {
                scan_scores(level, block, &mut plan, first_case + first_row, &mut goal, runner)
            }),
        };
        counted.map_err(|error| error.in_file(file))?;
        first_case += array.rows();
    }
    let Goal::Ranks(totals) = goal else { unreachable!("the goal is ranks") };
    let ranks = totals.finish(&plan);
    // A tally's figures are those of the whole ranking, so its settings name no depth.
    Ok(if work.tally.is_some() { Ranks { depth: Depth::default(), ..ranks } } else { ranks })
}
