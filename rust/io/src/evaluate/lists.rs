//! The layouts with one ranking in each row, in one pass.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ranktally_core::cases::Cases;
use ranktally_core::ids::{ABSENT, Bounds, Id, Ids, Index, Keys, Lists};
use ranktally_core::{Error, Hint, Ranks, Result};

use super::attributes::{Attributes, take_values};
use super::cases::Given;
use super::order::{RepeatFinder, check_falling, listed_twice, orient, out_of_order, pair_hits};
use super::repeats::{Repeats, note_runs};
use super::sink::{Collected, Position, Sink};
use super::work::{Rankings, Work};
use crate::cells::{Column, ColumnSpec, Marks};
use crate::columns::Role;
use crate::join::{Claims, DeferredChecks, FirstValues, find_cases};
use crate::layout::{Pairing, Shape};
use crate::tables::{Batch, Order};

/// The rankings of one batch.
struct ListBatch {
    /// Its numbers are the scores, if those give the order.
    column: Column,
    is_scored: bool,
    /// It holds pairs whose parts have no names.
    has_pairs: bool,
}

pub fn rank(work: &Work<'_>, given: &Given<'_>) -> Result<Collected> {
    match (given.cases(work.options), &given.index) {
        (Some(cases), Some(index)) => rank_joined(work, given, &cases, index),
        _ => rank_in_order(work, given),
    }
}

pub fn take_ids(columns: &mut impl Iterator<Item = Column>, specs: &[ColumnSpec]) -> Keys {
    Keys::new(columns.take(specs.len()).map(Column::into_ids).collect())
}

/// Pairs rows with the given targets by their order, or with the targets that the rows carry.
fn rank_in_order(work: &Work<'_>, given: &Given<'_>) -> Result<Collected> {
    let (table, own) = (&work.tables.predictions, &work.plan.rankings);
    let inline = work.plan.targets.as_ref().filter(|_| work.plan.layout.pairing == Pairing::Inline);
    // A tally needs no keys, unless they tie the rows to something or a check needs them.
    let needs_keys = work.tally.is_none()
        || table.file.is_none()
        || given.keyed_exclusions().is_some()
        || !given.row_numbers.is_absent()
        || inline.is_some() && (table.parts() > 1 || !work.sample.has_long_list);
    let keys = if needs_keys { &own.keys[..] } else { &[] };
    let numbers = own.row_number.as_slice();
    let specs = [
        keys,
        numbers,
        &own.constants,
        &own.items,
        &own.order,
        &own.attributes.all(),
        &inline.map(|own| own.all()).unwrap_or_default(),
    ]
    .concat();
    let expected = given
        .targets
        .as_ref()
        .map(|targets| targets.lists.len())
        .into_iter()
        .chain(given.exclusions_by_row().map(Lists::len))
        .min();

    let (sink, repeats, lines, rows) =
        (Sink::new(work, given), Repeats::default(), FirstValues::default(), AtomicU64::new(0));
    let order = if expected.is_some() { Order::Numbered } else { Order::Any };
    table.scan(&specs, order, work.runner, &|batch: Batch| {
        rows.fetch_add(batch.rows as u64, Relaxed);
        let span = batch.first_row as usize..batch.next_row as usize;
        let mut columns = batch.columns.into_iter();
        let (keys, numbers) = (take_ids(&mut columns, keys), take_ids(&mut columns, numbers));
        let by_key = |error: Error| error.with_key(|row| keys.describe(row));
        note_runs(work, &take_ids(&mut columns, &own.constants));
        let lists = ListBatch::decode(work, &mut columns).map_err(by_key)?;
        let Attributes { groups, weights, exclude } = work.attributes(&mut columns)?;
        own.attributes.check_weights(&weights).map_err(by_key)?;
        if work.plan.layout.rankings.is_unnamed_lines {
            lines.add(&lists.column.lists);
        }
        if expected.is_some_and(|count| span.end > count) {
            return Ok(());
        }
        let read = inline
            .map(|own| own.decode(columns, Some(&lists.column.lists)))
            .transpose()
            .map_err(by_key)?;
        let looked_up =
            given.keyed_exclusions().map(|keyed| work.look_up(keyed, &keys.columns)).transpose()?;
        let exclude = exclude.or(looked_up);
        let rules = &work.options.rules;
        let ranks = match (&read, given.cases(work.options)) {
            (Some(read), _) => {
                repeats.add_cases(
                    work,
                    batch.part,
                    (&keys, &groups),
                    lists.column.lists.bounds.longest() > 1,
                    &read.targets.lists,
                );
                lists.note_inline_targets(work, &read.targets);
                let exclude =
                    exclude.or_else(|| given.exclusions_by_row().map(|all| all.take(span.clone())));
                let cases = Cases { targets: &read.targets, exclude: exclude.as_ref(), rules };
                lists.rank(work, &groups, &cases, 0)
            }
            (None, Some(cases)) => {
                check_row_numbers(work, given, &keys, &numbers, span.start)?;
                match &exclude {
                    Some(exclude) => lists.rank(
                        work,
                        &groups,
                        &Cases {
                            targets: &cases.targets.take(span),
                            exclude: Some(exclude),
                            rules,
                        },
                        0,
                    ),
                    None => lists.rank(work, &groups, &cases, span.start),
                }
            }
            (None, None) => unreachable!("targets are inline or given"),
        };
        let ranks = ranks.map_err(by_key)?;
        sink.add(Position::From(batch.first_row), Ranks { keys, weights, ..ranks }, &groups)
    })?;
    let rows = rows.into_inner() as usize;
    if work.plan.layout.rankings.is_unnamed_lines {
        lines.check(table.marks(&own.items[0].name), Role::Predictions, expected == Some(rows))?;
    }
    given.check_rows(work, rows)?;
    work.note(DeferredChecks::with_problem(repeats.check(work).err()));
    Ok(sink.finish(None))
}

/// Where both sides label their rows and one label is a plain index, they must not contradict the
/// order: each is the other's, or counts the rows.
fn check_row_numbers(
    work: &Work<'_>,
    given: &Given<'_>,
    keys: &Keys,
    numbers: &Keys,
    first_row: usize,
) -> Result<()> {
    let ours = numbers.columns.first().or(keys.columns.first());
    let theirs = given.row_numbers.columns.first().or(given.keys.columns.first());
    let (Some(ours), Some(theirs), false) = (ours, theirs, work.has_no_key()) else {
        return Ok(());
    };
    // Numbers from 1 could be ids, unless the other side has no keys that they could match.
    let may_start_at_one = !numbers.is_absent()
        && !given.row_numbers.is_absent()
        && keys.is_absent()
        && given.keys.is_absent();
    // An index may start again in each part.
    let counts = |ids: &Ids<'_>, at: usize, row: usize, parts: usize| match (
        ids.get(at),
        at.checked_sub(1).map(|last| ids.get(last)),
    ) {
        (Id::Int(number), _) if parts == 1 => {
            let is_from_one = may_start_at_one && ids.get(0) != Id::Int(0);
            number == row as i128 || number == row as i128 + 1 && is_from_one
        }
        (Id::Int(number), Some(Id::Int(last))) => number == last + 1 || number <= 1,
        (id, _) => matches!(id, Id::Int(_)),
    };
    let their_parts = work.tables.of_targets().map_or(1, |table| table.parts());
    for at in 0..ours.len() {
        let row = first_row + at;
        let are_plain = !given.needs_same_index
            && (numbers.is_absent() || counts(ours, at, row, work.tables.predictions.parts()))
            && (given.row_numbers.is_absent() || counts(theirs, row, row, their_parts));
        if !are_plain && ours.get(at) != theirs.get(row) {
            let reason = format!(
                "the index says {} here and {} in the targets, so it could be a key",
                ours.get(at),
                theirs.get(row)
            );
            return Err(Error::value(reason)
                .in_case(at)
                .hint(
                    Hint::column("key", &["NAME"])
                        .and_column("target_key", &["NAME"])
                        .because("to join on it, by name or position"),
                )
                .hint(Hint::no_column("key").because("to pair the rows in order")));
        }
    }
    Ok(())
}

fn rank_joined(
    work: &Work<'_>,
    given: &Given<'_>,
    cases: &Cases<'_>,
    index: &Index,
) -> Result<Collected> {
    let own = &work.plan.rankings;
    cases.check(("predictions", Default::default()))?;
    let (sink, claims) = (Sink::new(work, given), Claims::default());
    let table = &work.tables.predictions;
    // A list whose key has no target is never parsed.
    let deferred = |spec: &ColumnSpec| ColumnSpec { may_defer: spec.is_list(), ..spec.clone() };
    let rankings = Vec::from_iter(own.items.iter().chain(&own.order).map(deferred));
    let specs = [&own.keys[..], &own.attributes.all(), &rankings].concat();
    table.scan(&specs, Order::Any, work.runner, &|batch: Batch| {
        let mut columns = batch.columns.into_iter();
        let keys = take_ids(&mut columns, &own.keys);
        let by_key = |error: Error| error.with_key(|row| keys.describe(row));
        let mut attributes = work.attributes(&mut columns)?;
        let matched = Matched::find(work, index, (&keys, &attributes.groups), &claims, &sink);
        let matched = matched.map_err(by_key)?;
        let in_batch = |error: Error| by_key(error.map_case(|at| matched.rows[at]));
        let needed = rankings
            .iter()
            .zip(columns)
            .map(|(spec, column)| table.take_rows(spec, column, &matched.rows));
        let needed = needed.collect::<Result<Vec<_>>>()?;
        let lists = ListBatch::decode(work, &mut needed.into_iter()).map_err(in_batch)?;
        if matched.rows.len() < batch.rows {
            attributes = attributes.take(matched.rows.iter().copied());
        }
        let Attributes { groups, weights, exclude } = attributes;
        let in_order = matched.cases.iter().map(|&case| case as usize);
        let targets = cases.targets.take(in_order.clone());
        let exclude = exclude.or_else(|| cases.exclude.map(|all| all.take(in_order)));
        let cases = Cases { targets: &targets, exclude: exclude.as_ref(), rules: cases.rules };
        let ranks = own
            .attributes
            .check_weights(&weights)
            .and_then(|()| lists.rank(work, &groups, &cases, 0));
        let ranks = ranks.map_err(in_batch)?;
        sink.add(Position::Cases(matched.cases), Ranks { weights, ..ranks }, &groups)
    })?;
    finish_join(work, sink, cases, index, &claims)
}

/// Adds the cases that no ranking came for.
pub fn finish_join(
    work: &Work<'_>,
    sink: Sink<'_>,
    cases: &Cases<'_>,
    index: &Index,
    claims: &Claims,
) -> Result<Collected> {
    let missing = work.groups.find_missing(index, claims);
    let unanswered = work.unanswered(cases, index, &missing)?;
    sink.add(Position::Cases(missing.cases), unanswered, &missing.groups)?;
    Ok(sink.finish(None))
}

/// The rows whose key has targets, and their cases.
pub struct Matched {
    pub rows: Vec<usize>,
    pub cases: Vec<u32>,
}

impl Matched {
    /// Tells the sink of the other rows. An error's case is its row.
    pub fn find(
        work: &Work<'_>,
        index: &Index,
        (keys, groups): (&Keys, &[u32]),
        claims: &Claims,
        sink: &Sink<'_>,
    ) -> Result<Self> {
        let count = keys.columns[0].len();
        let mut cases =
            find_cases(index, &keys.columns, 0..count, work.options.rules.check_spelling)?;
        let rows: Vec<_> = (0..count).filter(|&row| cases[row] != ABSENT).collect();
        let unmatched_key =
            cases.iter().position(|&case| case == ABSENT).and_then(|row| keys.describe(row));
        work.note(DeferredChecks {
            any_key_matched: !rows.is_empty(),
            unmatched_key,
            ..DeferredChecks::default()
        });
        let unmatched = (0..count).filter(|&row| cases[row] == ABSENT);
        sink.add_unmatched(count - rows.len(), &take_values(groups, unmatched));
        cases.retain(|&case| case != ABSENT);
        let groups = take_values(groups, rows.iter().copied());
        let Some(at) = claims.claim(&cases, &groups) else { return Ok(Self { rows, cases }) };
        let mut error =
            Error::value("the key is repeated: it has two rankings; keep one").in_case(rows[at]);
        error =
            error.hint(Hint::column("key", &["NAME", "NAME"]).because("if the key has more parts"));
        let (schema, labels) = (work.tables.predictions.schema(), &work.options.labels);
        let is_free_run = |name: &&str| Role::of(name) == Some(Role::Run) && labels.is_empty();
        if let Some(name) = schema.names().into_iter().find(is_free_run) {
            error = error.hint(Hint::set("by", name).because("to score each on its own"));
        }
        if let Shape::List(name) = &work.plan.layout.rankings.shape {
            error = error.hint(
                Hint::column("item", &[name])
                    .and_column("score", &["NAME"])
                    .because("if there is a row for each item"),
            );
        }
        Err(error)
    }
}

impl ListBatch {
    /// Takes the columns of the items and of their order. An error's case is its row.
    fn decode(work: &Work<'_>, columns: &mut impl Iterator<Item = Column>) -> Result<Self> {
        let (own, layout) = (&work.plan.rankings, &work.plan.layout.rankings);
        if let Shape::Wide(_) = layout.shape {
            let column = Column::of_lists(side_by_side(&take_ids(columns, &own.items).columns));
            check_wide_order(work, &column.lists, columns.take(own.order.len()).collect())?;
            return Ok(Self { column, is_scored: false, has_pairs: false });
        }
        let mut next = || columns.next().expect("a column for each spec");
        let (mut column, name, padding) = (next(), &own.items[0].name, &work.options.rules.padding);
        (column.marks & (Marks::MAP | Marks::ORDERED)).check()?;
        let own_role =
            layout.order.iter().find(|order| order.name == *name).map(|order| order.role);
        if let Some(error) = layout.if_maps.as_ref().filter(|_| column.marks.contains(Marks::MAP)) {
            return Err(error.clone());
        }
        let is_unnamed = column.marks.intersects(Marks::PAIRS | Marks::MAP);
        if let Some(role) = own_role.filter(|_| is_unnamed) {
            orient(&mut column.numbers, role);
        }
        let mut is_scored =
            !column.numbers.is_empty() && (own_role.is_some() || column.marks.contains(Marks::MAP));
        if !is_scored && !column.numbers.is_empty() {
            check_falling(&column.lists, &column.numbers, padding, || {
                out_of_order(name, name, Role::Score)
            })?;
        }
        for order in layout.order.iter().filter(|order| order.name != *name) {
            let mut scores = parallel_scores(&column.lists, next(), &order.name, order.role)?;
            orient(&mut scores, order.role);
            if layout.is_order_named && !is_scored {
                (column.numbers, is_scored) = (scores, true);
            } else if !is_scored {
                check_falling(&column.lists, &scores, padding, || {
                    out_of_order(name, &order.name, order.role)
                })?;
            }
        }
        let has_pairs = column.marks.contains(Marks::PAIRS) && own_role.is_none();
        Ok(Self { column, is_scored, has_pairs })
    }

    fn note_inline_targets(&self, work: &Work<'_>, targets: &ranktally_core::cases::Targets<'_>) {
        let is_own = work.plan.targets.as_ref().is_some_and(|columns| columns.ids.is_some());
        work.note_targets(targets, is_own);
        let has_other_length = targets.lists.bounds != self.column.lists.bounds;
        work.note(DeferredChecks { has_other_length, ..DeferredChecks::default() });
    }

    fn rank(
        &self,
        work: &Work<'_>,
        groups: &[u32],
        cases: &Cases<'_>,
        first_case: usize,
    ) -> Result<Ranks> {
        let Column { lists, numbers, marks, .. } = &self.column;
        if marks.contains(Marks::MAP) && work.tables.predictions.file.is_some() {
            let mut finder = RepeatFinder::new(lists);
            for row in 0..lists.len() {
                if let Some(at) = finder.find(lists, row, &cases.rules.padding) {
                    return Err(listed_twice(lists.ids.get(at)).in_case(row));
                }
            }
        }
        if self.has_pairs {
            work.note(DeferredChecks {
                pair_hits: pair_hits(lists, numbers, cases, first_case),
                ..DeferredChecks::default()
            });
        }
        Ok(work
            .rank(
                Rankings { lists, scores: self.is_scored.then_some(numbers), groups },
                cases,
                first_case,
            )?
            .ranks)
    }
}

/// The `scores` of a wide layout, one column for each rank, must fall.
fn check_wide_order(work: &Work<'_>, lists: &Lists<'_>, scores: Vec<Column>) -> Result<()> {
    let Some(first) = work.plan.layout.rankings.order.first() else { return Ok(()) };
    let row = |row: usize| scores.iter().map(move |column| column.numbers[row]);
    let mut by_row: Vec<_> = (0..lists.len()).flat_map(row).collect();
    orient(&mut by_row, first.role);
    check_falling(lists, &by_row, &work.options.rules.padding, || {
        let word = first.role.word();
        let reason = format!("by its {word}s the row is not ranked best first; sort it");
        let hint = Hint::no_column(word).because("to go by the order of the columns");
        Error::value(reason).in_column(&first.name).hint(hint)
    })
}

/// A number for each id. Padding at the end of a list needs none.
fn parallel_scores(lists: &Lists<'_>, scores: Column, name: &str, role: Role) -> Result<Vec<f64>> {
    if scores.lists.bounds == lists.bounds {
        return Ok(scores.numbers);
    }
    let mut parallel = Vec::with_capacity(lists.ids.len());
    for row in 0..lists.len() {
        let (own, length) =
            (&scores.numbers[scores.lists.bounds.of(row)], lists.bounds.of(row).len());
        if own.len() > length || lists.row(row).skip(own.len()).any(|id| id != Id::Pad) {
            let reason = format!("there are {} {}s for {length} ids", own.len(), role.word());
            let hint = Hint::no_column(role.word()).because("if they are not those of the ids");
            return Err(Error::value(reason).in_column(name).in_case(row).hint(hint));
        }
        parallel.extend(own.iter().copied().chain(std::iter::repeat(f64::NAN)).take(length));
    }
    Ok(parallel)
}

fn side_by_side(columns: &[Ids<'_>]) -> Lists<'static> {
    let (rows, width) = (columns[0].len(), columns.len());
    let mut ids = match columns.iter().map(Ids::as_signed).collect::<Option<Vec<_>>>() {
        Some(columns) => {
            let mut values = vec![0; rows * width];
            for (place, column) in columns.into_iter().enumerate() {
                values
                    .chunks_exact_mut(width)
                    .zip(column)
                    .for_each(|(row, &value)| row[place] = value);
            }
            Ids::signed(values)
        }
        None => {
            (0..rows).flat_map(|row| columns.iter().map(move |column| column.get(row))).collect()
        }
    };
    ids.types = Default::default();
    columns.iter().for_each(|column| ids.types.add(column.types));
    Lists { ids, bounds: Bounds::Even { rows, width } }
}
