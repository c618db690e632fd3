//! One pass over a long table in which each key's rows stand together.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ranktally_core::ids::{ABSENT, Bounds};
use ranktally_core::{Error, Result};

use super::{Reader, Runs};
use crate::evaluate::attributes::take_values;
use crate::tables::Order;

/// A batch's first and last run, either of which may go on in another batch.
struct Ends {
    runs: Runs,
    next_row: u64,
}

/// Joins the ends of batches in the order of the rows, whatever the order they arrive in.
#[derive(Default)]
struct Stitcher {
    waiting: BTreeMap<u64, Ends>,
    next_row: u64,
    /// The last run so far.
    open: Option<Runs>,
}

impl Stitcher {
    /// Returns the runs that have come to their end.
    fn add(&mut self, first_row: u64, ends: Ends) -> Vec<Runs> {
        self.waiting.insert(first_row, ends);
        let mut closed = Vec::new();
        while let Some(Ends { runs, next_row }) = self.waiting.remove(&self.next_row) {
            self.next_row = next_row;
            for run in 0..runs.cases.len() {
                closed.extend(self.open.take_if(|open| run > 0 || open.id(0) != runs.id(run)));
                self.open
                    .get_or_insert_with(|| Runs::empty(runs.columns.len()))
                    .append_run(&runs, run);
            }
        }
        closed
    }
}

/// Returns false as soon as a key turns out to have rows in two places.
pub fn rank(reader: &Reader<'_, '_>) -> Result<bool> {
    let stitcher = Mutex::new(Stitcher::default());
    let is_scattered = AtomicBool::new(false);
    let rank_whole = |mut runs: Runs| {
        if runs.cases.contains(&ABSENT) {
            runs = matched(&runs);
        }
        if reader.claims.claim(&runs.cases, &runs.groups).is_some() {
            is_scattered.store(true, Relaxed);
            return Err(Error::value("a key has rows in two places"));
        }
        reader.rank_groups(runs, None)
    };
    let scanned = reader.scan(Order::Linked, |runs, first_row, next_row| {
        let count = runs.cases.len();
        if count > 2 && runs.id(0) == runs.id(count - 1) && runs.cases[0] != ABSENT {
            is_scattered.store(true, Relaxed);
            return Err(Error::value("a key has rows in two places"));
        }
        let mut ends = Runs::empty(runs.columns.len());
        for run in (0..count).step_by(count.saturating_sub(1).max(1)) {
            match runs.cases[run] {
                // The rows of a key with no target need not be kept.
                ABSENT => ends.push(runs.id(run)),
                _ => ends.append_run(&runs, run),
            }
        }
        let closed = stitcher.lock().unwrap().add(first_row, Ends { runs: ends, next_row });
        closed.into_iter().try_for_each(rank_whole)?;
        let Bounds::Offsets(edges) = runs.bounds else { return Ok(()) };
        if count <= 2 {
            return Ok(());
        }
        let bounds = Bounds::Offsets(edges[1..count].to_vec());
        let (cases, groups) =
            (runs.cases[1..count - 1].to_vec(), take_values(&runs.groups, 1..count - 1));
        rank_whole(Runs { columns: runs.columns, bounds, cases, groups })
    });
    let finished =
        scanned.and_then(|()| stitcher.into_inner().unwrap().open.map_or(Ok(()), rank_whole));
    match finished {
        Err(error) if error.is_bad_input() && is_scattered.into_inner() => Ok(false),
        finished => finished.map(|()| true),
    }
}

fn matched(runs: &Runs) -> Runs {
    let kept = (0..runs.cases.len()).filter(|&run| runs.cases[run] != ABSENT);
    let rows = kept.clone().flat_map(|run| runs.bounds.of(run));
    Runs {
        columns: runs.columns.iter().map(|column| column.take(rows.clone())).collect(),
        bounds: runs.bounds.take(kept.clone()),
        groups: take_values(&runs.groups, kept.clone()),
        cases: kept.map(|run| runs.cases[run]).collect(),
    }
}
