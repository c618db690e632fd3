//! The layouts with one ranking in each row, in one pass.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use ranktally_core::cases::{Cases, check_lengths};
use ranktally_core::ids::{ABSENT, Bounds, Id, Ids, Index, Key, Lists};
use ranktally_core::lists::rank_lists;
use ranktally_core::{Error, Ranks, Result};

use super::{Outcome, Work};
use crate::cells::Column;
use crate::findings::{Findings, MIXED_DIRECTIONS, examples};
use crate::layout::Shape;
use crate::read::Order;
use crate::truth::{append_columns, find_cases};

/// Pairs rows with `cases` by their order, or with the targets that the rows carry.
pub fn rank_in_order(work: &Work<'_>, cases: Option<&Cases<'_>>) -> Result<Outcome> {
    let Work { request, layout, .. } = work;
    let inline = layout.targets.as_ref().filter(|_| cases.is_none());
    // A tally needs no keys, but they say which case is at fault where rows have no line.
    let keys = if work.tally.is_none() || request.predictions.is_in_memory() {
        &layout.keys[..]
    } else {
        &[]
    };
    let fields = [
        keys.to_vec(),
        layout.shape.fields(),
        inline.map_or_else(Vec::new, |fields| fields.all(request.labels)),
    ]
    .concat();
    let expected = cases
        .map(|cases| ("targets", cases.len()))
        .or(request.exclude.map(|exclude| ("exclude", exclude.len())));
    let rows = AtomicU64::new(0);
    let order = if expected.is_some() { Order::Numbered } else { Order::Any };
    let parts = request.predictions.map(&fields, order, work.runner, |batch| {
        rows.fetch_add(batch.rows as u64, Relaxed);
        let own = batch.first_row as usize..batch.first_row as usize + batch.rows;
        if expected.is_some_and(|(_, count)| own.end > count) {
            return Ok(None);
        }
        let mut columns = batch.columns.into_iter();
        let keys: Vec<_> =
            columns.by_ref().take(keys.len()).map(|column| column.lists.ids).collect();
        let rank = || {
            let lists = rankings(work, &mut columns)?;
            let Some(fields) = inline else {
                let cases = cases.expect("targets are inline or given");
                let ranks = rank_checked(work, &lists, cases, own.start);
                return Ok((
                    ranks.map_err(|error| error.map_case(|case| case - own.start))?,
                    Vec::new(),
                ));
            };
            let truth = fields.truth(columns)?;
            work.note(Findings {
                targets: examples(&truth.targets.lists.ids),
                ..Findings::default()
            });
            let exclude = truth.exclude.or(request.exclude.map(|lists| lists.take(own.clone())));
            let cases =
                Cases { targets: &truth.targets, exclude: exclude.as_ref(), rules: request.rules };
            Ok((rank_checked(work, &lists, &cases, 0)?, truth.labels))
        };
        let (ranks, labels) =
            Result::<_>::from({ rank }()).map_err(|error| with_key(error, &keys))?;
        Ok(work.settle(ranks)?.map(|ranks| (ranks, keys, labels)))
    })?;
    if let Some((name, count)) = expected.filter(|&(_, count)| count as u64 != rows.load(Relaxed)) {
        let mismatch = check_lengths(request.predictions.name(), rows.into_inner() as usize, count);
        mismatch.map_err(|error| {
            Error::value(error.to_string().replace("but targets", &format!("but {name}")))
        })?;
    }
    let mut outcome = Outcome::default();
    for (ranks, keys, labels) in parts {
        outcome.ranks.append(&ranks);
        append_columns(&mut outcome.keys, &keys);
        append_columns(&mut outcome.labels, &labels);
    }
    Ok(outcome)
}

pub fn rank_joined(work: &Work<'_>, cases: &Cases<'_>, index: &Index) -> Result<Outcome> {
    let Work { request, layout, .. } = work;
    cases.check(("predictions", Default::default()))?;
    let answered: Vec<_> = (0..cases.len()).map(|_| AtomicBool::new(false)).collect();
    let fields = [layout.keys.clone(), layout.shape.fields()].concat();
    let parts = request.predictions.map(&fields, Order::Any, work.runner, |batch| {
        let mut columns = batch.columns.into_iter();
        let keys: Vec<_> = columns.by_ref().take(layout.keys.len()).map(|column| column.lists.ids).collect();
        let mut lists = rankings(work, &mut columns).map_err(|error| with_key(error, &keys))?;
        let found = find_cases(index, &keys, 0..batch.rows, request.rules.check_spelling)?;
        let rows: Vec<_> = (0..batch.rows).filter(|&row| found[row] != ABSENT).collect();
        let unmatched_key = found.iter().position(|&case| case == ABSENT).map(|row| Key { columns: &keys, row }.to_string());
        if unmatched_key.is_some() {
            lists = lists.take(rows.iter().copied());
        }
        work.note(Findings { any_key_matched: !rows.is_empty(), unmatched_key, ..Findings::default() });
        let own: Vec<_> = rows.iter().map(|&row| found[row]).collect();
        let in_order = || own.iter().map(|&case| case as usize);
        // Plain loads overlap their cache misses; the swaps that follow could not.
        let repeated = in_order().position(|case| answered[case].load(Relaxed));
        let (targets, exclude) = (cases.targets.take(in_order()), cases.exclude.map(|lists| lists.take(in_order())));
        let ranks = match repeated.or_else(|| in_order().position(|case| answered[case].swap(true, Relaxed))) {
            Some(at) => Err(Error::value(
                "the key is repeated: it has two lists. Keep one, or if the key has more parts, name them all with columns={\"key\": [\"NAME\", \"NAME\"]}",
            )
            .in_case(at)),
            None => rank_checked(work, &lists, &Cases { targets: &targets, exclude: exclude.as_ref(), rules: request.rules }, 0),
        };
        let mut ranks = ranks.map_err(|error| with_key(error.map_case(|at| rows[at]), &keys))?;
        ranks.unmatched = (batch.rows - rows.len()) as u64;
        Ok(work.settle(ranks)?.map(|ranks| (own, ranks)))
    })?;
    let lost: Vec<_> =
        (0..cases.len() as u32).filter(|&case| !answered[case as usize].load(Relaxed)).collect();
    let unanswered = work.unanswered(cases, index, lost.iter().map(|&case| case as usize))?;
    let Some(unanswered) = work.settle(unanswered)? else { return Ok(Outcome::default()) };
    let (mut whole, mut places) = (Ranks::default(), vec![0u32; cases.len()]);
    for (own, ranks) in parts.into_iter().chain([(lost, unanswered)]) {
        own.iter()
            .zip(whole.len() as u32..)
            .for_each(|(&case, place)| places[case as usize] = place);
        whole.append(&ranks);
    }
    let ranks = Ranks {
        unmatched: whole.unmatched,
        ..whole.take(places.iter().map(|&place| place as usize))
    };
    Ok(Outcome { ranks, ..Outcome::default() })
}

pub(super) fn with_key(error: Error, keys: &[Ids<'_>]) -> Error {
    match error.case().filter(|_| !keys.is_empty()) {
        Some(row) => error.within(format_args!("key {}", Key { columns: keys, row })),
        None => error,
    }
}

fn rank_checked(
    work: &Work<'_>,
    lists: &Lists<'_>,
    cases: &Cases<'_>,
    first_case: usize,
) -> Result<Ranks> {
    cases.check(("predictions", lists.ids.types)).map_err(Error::with_way_to_match)?;
    work.check_separators(&lists.ids, &cases.targets.lists)?;
    rank_lists(lists, cases, first_case, work.request.depth)
}

/// Takes the columns of the layout's shape, and gives each row's ranking.
fn rankings(work: &Work<'_>, columns: &mut impl Iterator<Item = Column>) -> Result<Lists<'static>> {
    let (mut directions, mut next) =
        ([false; 2], || columns.next().expect("a column for each field"));
    let lists = match &work.layout.shape {
        Shape::Wide(fields) => {
            side_by_side(&fields.iter().map(|_| next().lists.ids).collect::<Vec<_>>())
        }
        Shape::List { order, by_rank, .. } => {
            let Column { lists, numbers, must_fall } = next();
            if !numbers.is_empty() {
                check_order(&lists, &lists.bounds, &numbers, must_fall, &mut directions)?;
            }
            if let Some(field) = order {
                let mut own = next();
                own.numbers.iter_mut().filter(|_| *by_rank).for_each(|rank| *rank = -*rank);
                check_order(&lists, &own.lists.bounds, &own.numbers, *by_rank, &mut directions)
                    .map_err(|error| field.blame(error))?;
            }
            lists
        }
        Shape::Long { .. } => unreachable!("a long layout has no lists"),
    };
    work.note(Findings { items: examples(&lists.ids), directions, ..Findings::default() });
    Ok(lists)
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

/// The order of a list is its ranking, so its scores must fall, or as distances do, all rise.
fn check_order(
    lists: &Lists<'_>,
    bounds: &Bounds,
    scores: &[f64],
    must_fall: bool,
    directions: &mut [bool; 2],
) -> Result<()> {
    for row in 0..lists.len() {
        let (own, mut seen, mut last) = (&scores[bounds.of(row)], [false; 2], f64::NAN);
        let fail = |message: String| Err(Error::value(message).in_case(row));
        for (id, &score) in lists.row(row).zip(own).filter(|(id, _)| *id != Id::Pad) {
            if score.is_nan() {
                return fail(format!(
                    "the score of {id} is NaN or missing, so the list cannot have been ranked; mend the model's output"
                ));
            }
            seen = [seen[0] | (score < last), seen[1] | (score > last)];
            last = score;
        }
        *directions = [directions[0] | seen[0], directions[1] | seen[1]];
        if seen[1] && (seen[0] || must_fall) {
            return fail("the scores or ranks are out of order, so the list was not ranked; sort it, best first, or write a row for each item".into());
        }
        if *directions == [true, true] {
            return fail(MIXED_DIRECTIONS.into());
        }
    }
    Ok(())
}
