//! Gathers the rows of a long table whose keys are in no order.
//!
//! Rows are dealt into buckets by their case, and each bucket is then grouped in cache. A table
//! that is too large to hold is read several times, for some of the buckets each time.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ranktally_core::ids::{ABSENT, Bounds};
use ranktally_core::{Result, blocks};

use super::{Reader, Runs};
use crate::cells::Column;
use crate::evaluate::attributes::take_values;
use crate::evaluate::sink::inverse;
use crate::tables::Order;

const BUCKETS: usize = 256;

/// The rows of one batch, in the order of their buckets.
struct Dealt {
    first_row: u64,
    columns: Vec<Column>,
    cases: Vec<u32>,
    groups: Vec<u32>,
    buckets: Bounds,
}

pub fn rank(reader: &Reader<'_, '_>) -> Result<()> {
    let is_stream = reader.work.tables.predictions.is_stream();
    let budget = if is_stream { usize::MAX } else { reader.work.options.settings.held_rows };
    let (dealt, rows) = deal(reader, 0..BUCKETS, budget)?;
    let mut places = None;
    if reader.given.index.is_none() && reader.given.exclusions_by_row().is_some() {
        reader.given.check_rows(reader.work, reader.numbering.cases())?;
        places = Some(inverse(&reader.numbering.in_order_of_appearance()));
    }
    if rows <= budget {
        return rank_buckets(reader, &dealt, 0..BUCKETS, places.as_deref());
    }
    for buckets in blocks(0..BUCKETS, BUCKETS / rows.div_ceil(budget)) {
        let (dealt, _) = deal(reader, buckets.clone(), usize::MAX)?;
        rank_buckets(reader, &dealt, buckets, places.as_deref())?;
    }
    Ok(())
}

/// The rows of some buckets, unless they are more than `budget`; and their number.
fn deal(
    reader: &Reader<'_, '_>,
    wanted: Range<usize>,
    budget: usize,
) -> Result<(Vec<Dealt>, usize)> {
    let (all, total) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
    reader.scan(Order::Any, |runs, first_row, _| {
        let (mut cases, mut groups) = (runs.cases, runs.groups);
        if cases.len() < runs.columns[0].rows() {
            let repeated = |(run, value)| std::iter::repeat_n(value, runs.bounds.of(run).len());
            cases = cases.into_iter().enumerate().flat_map(repeated).collect();
            groups = groups.into_iter().enumerate().flat_map(repeated).collect();
        }
        // Rows that are not wanted go to a last bucket of their own.
        let bucket = |&case: &u32| match case as usize % BUCKETS {
            bucket if case != ABSENT && wanted.contains(&bucket) => bucket as u32,
            _ => BUCKETS as u32,
        };
        let (rows, buckets) =
            Bounds::group(&cases.iter().map(bucket).collect::<Vec<_>>(), BUCKETS + 1);
        let rows = rows[buckets.spanning(0..BUCKETS)].iter().map(|&row| row as usize);
        if total.fetch_add(rows.len(), Relaxed) + rows.len() > budget {
            *all.lock().unwrap() = Vec::new();
            return Ok(());
        }
        let columns = runs.columns.iter().map(|column| column.take(rows.clone())).collect();
        let (cases, groups) = (take_values(&cases, rows.clone()), take_values(&groups, rows));
        let dealt = Dealt { first_row, columns, cases, groups, buckets };
        all.lock().unwrap().push(dealt);
        Ok(())
    })?;
    let mut all = all.into_inner().unwrap();
    all.sort_unstable_by_key(|dealt| dealt.first_row);
    Ok((all, total.into_inner()))
}

fn rank_buckets(
    reader: &Reader<'_, '_>,
    all: &[Dealt],
    buckets: Range<usize>,
    places: Option<&[u32]>,
) -> Result<()> {
    let Some(first) = all.first() else { return Ok(()) };
    let bytes = all.iter().map(|dealt| 64 * dealt.cases.len()).sum();
    let cases = reader.numbering.cases().div_ceil(BUCKETS);
    let ranked = reader.work.runner.map(bytes, buckets, |bucket| {
        let mut columns = vec![Column::default(); first.columns.len()];
        let (mut numbers, mut groups) = (Vec::new(), Vec::new());
        for dealt in all {
            let rows = dealt.buckets.of(bucket);
            columns
                .iter_mut()
                .zip(&dealt.columns)
                .for_each(|(column, added)| column.append_rows(added, rows.clone()));
            groups.extend_from_slice(dealt.groups.get(rows.clone()).unwrap_or_default());
            numbers.extend(dealt.cases[rows].iter().map(|&case| case / BUCKETS as u32));
        }
        let (mut rows, by_case) = Bounds::group(&numbers, cases);
        let mut runs = Runs::empty(0);
        let group = |row: &u32| groups.get(*row as usize).copied();
        for case in 0..cases {
            let mut end = by_case.of(case).start;
            let own = &mut rows[by_case.of(case)];
            if !groups.is_empty() {
                own.sort_by_key(group);
            }
            for same in own.chunk_by(|a, b| group(a) == group(b)) {
                end += same.len();
                runs.bounds.push(end);
                runs.cases.push((case * BUCKETS + bucket) as u32);
                runs.groups.extend(group(&same[0]));
            }
        }
        let rows = rows.iter().map(|&row| row as usize);
        runs.columns = columns.iter().map(|column| column.take(rows.clone())).collect();
        reader.claims.claim(&runs.cases, &runs.groups);
        reader.rank_groups(runs, places)
    });
    ranked.map(drop)
}
