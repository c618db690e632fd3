//! The first pass over a long table: finds each target's row, and checks all rows.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ranktally_core::ids::{ABSENT, Id, Index, Key};
use ranktally_core::simd::prefetch;
use ranktally_core::{Error, Result, UNSEEN};

use super::rows::{Rows, Run};
use super::{Long, Spot};
use crate::findings::{Findings, examples};
use crate::rank::by_key;

/// How many rows may be kept back to spare a second pass.
const MOST_KEPT: usize = 1 << 20;

pub struct Found {
    pub spots: Vec<Spot>,
    /// The number of keys that have no target.
    pub unmatched: u64,
    /// The rows that are still to be counted; `None` if the table has to be read again.
    pub uncounted: Option<Vec<Rows>>,
}

/// A target's slot, and the place of a row that holds it, in its batch and in the table.
type Hit = (usize, usize, u64);

impl Long<'_> {
    pub(super) fn find_targets(&self) -> Result<Found> {
        let spots = Mutex::new(vec![Spot { score: f64::NAN, row: 0 }; self.marks.values.len()]);
        let (strangers, twins) =
            (Mutex::new(Index::new(self.work.layout.keys.len(), 0)), Mutex::new(Vec::new()));
        let (kept, kept_rows) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
        self.each_batch(|rows| {
            self.check_batch(rows)?;
            let mut unmatched = rows.runs.iter().filter(|run| run.case == ABSENT).peekable();
            if let Some(mut strangers) = unmatched.peek().map(|_| strangers.lock().unwrap()) {
                unmatched.for_each(|run| {
                    _ = strangers.add(Key { columns: &rows.keys, row: run.rows().start })
                });
            }
            twins.lock().unwrap().extend(self.spelling_twins(rows));
            let counts_now = kept_rows.load(Relaxed) <= MOST_KEPT;
            let (hits, later, is_scattered) = self.look_through(rows, counts_now);
            let added = if is_scattered {
                MOST_KEPT + 1
            } else {
                later.iter().map(|run| run.rows.len()).sum()
            };
            if counts_now && kept_rows.fetch_add(added, Relaxed) + added <= MOST_KEPT {
                let rest = rows.keep(&later);
                kept.lock().unwrap().push(rest);
            }
            record(&hits, rows, self.by_rank, &mut spots.lock().unwrap())
        })?;
        let spots = spots.into_inner().unwrap();
        let unfound = twins
            .into_inner()
            .unwrap()
            .into_iter()
            .filter(|(slot, ..)| spots[*slot].score.is_nan());
        if let Some((slot, case, twin)) = unfound.min_by_key(|(slot, ..)| *slot) {
            return Err(by_key(
                self.ids.get(slot).spelled_differently(Id::from_text(&twin)).in_case(case),
                self.index,
            ));
        }
        let was_all =
            |seen: &super::Seen| [0, seen.rows.load(Relaxed)].contains(&seen.counted.load(Relaxed));
        let suffices = kept_rows.into_inner() <= MOST_KEPT && self.seen.iter().all(was_all);
        let unmatched = strangers.into_inner().unwrap().len() as u64;
        Ok(Found { spots, unmatched, uncounted: suffices.then(|| kept.into_inner().unwrap()) })
    }

    fn check_batch(&self, rows: &Rows) -> Result<()> {
        self.cases.check(("predictions", rows.items.types)).map_err(Error::with_way_to_match)?;
        self.work.check_separators(&rows.items, &self.cases.targets.lists)?;
        let any = |test: &dyn Fn(&Run) -> bool| rows.runs.iter().find(|run| test(run));
        self.work.note(Findings {
            items: examples(&rows.items),
            any_key_matched: any(&|run| run.case != ABSENT).is_some(),
            unmatched_key: any(&|run| run.case == ABSENT)
                .map(|run| Key { columns: &rows.keys, row: run.rows().start }.to_string()),
            has_rank_below_one: self.by_rank
                && rows.scores.iter().fold(false, |any, &score| any | (score > -1.0)),
            ..Findings::default()
        });
        let highest = if self.by_rank { 0.0 } else { f64::INFINITY };
        if rows.scores.iter().fold(true, |all, &score| all & (score <= highest)) {
            return Ok(());
        }
        let matched = rows.runs.iter().filter(|run| run.case != ABSENT);
        for (case, row) in matched.flat_map(|run| run.rows().map(|row| (run.case as usize, row))) {
            let (id, score) = (rows.items.get(row), rows.scores[row]);
            if score <= highest || id == Id::Pad || self.is_removed(case, id) {
                continue;
            }
            let message = match self.by_rank {
                true if score.is_nan() => {
                    format!("the rank of item {id} is NaN or empty; give it one, or drop the row")
                }
                true => format!("the rank of item {id} is {}; ranks count from 0 or 1", -score),
                false => format!(
                    "the score of item {id} is NaN or empty, which has no rank; mend the model's output, or drop the row"
                ),
            };
            return Err(Error::value(message).in_case(row));
        }
        Ok(())
    }

    /// The rows that hold targets, the runs that were not counted, and whether a key that was
    /// counted has turned out to have rows elsewhere.
    fn look_through<'r>(&self, rows: &'r Rows, counts_now: bool) -> (Vec<Hit>, Vec<&'r Run>, bool) {
        let (mut hits, mut later, mut is_scattered) = (Vec::new(), Vec::new(), false);
        let integers = rows.items.as_signed().zip(self.ids.as_signed());
        for (number, run) in rows.runs.iter().enumerate().filter(|(_, run)| run.case != ABSENT) {
            if let Some(next) = rows.runs.get(number + 24).map(|run| run.case as usize) {
                prefetch(self.seen.as_ptr().wrapping_add(next));
                prefetch(self.marks.values.as_ptr().wrapping_add(next));
                integers.inspect(|(_, targets)| prefetch(targets.as_ptr().wrapping_add(next)));
                counts_now.then(|| prefetch(self.steps.as_ptr().wrapping_add(next)));
            }
            let (case, first_hit) = (run.case as usize, hits.len());
            let (slots, is_new) = (self.marks.of(case), self.note_run(rows, run));
            let hit = |slot, row| (slot, row, run.number_of(row));
            match integers.filter(|_| slots.len() == 1 && self.marks.values[slots.start] == UNSEEN)
            {
                Some((items, targets)) => {
                    let own = run
                        .rows()
                        .zip(&items[run.rows()])
                        .filter(|(_, item)| **item == targets[slots.start]);
                    own.for_each(|(row, _)| hits.push(hit(slots.start, row)));
                }
                None if slots.len() == 1 && self.marks.values[slots.start] == UNSEEN => {
                    let own =
                        run.rows().filter(|&row| rows.items.is_same(row, &self.ids, slots.start));
                    own.for_each(|row| hits.push(hit(slots.start, row)));
                }
                None => hits
                    .extend(run.rows().filter_map(|row| {
                        Some(hit(self.slot_of(case, rows.items.get(row))?, row))
                    })),
            }
            if !counts_now {
                continue;
            }
            // The first and the last run may go on in another batch.
            let is_whole = 0 < number && number + 1 < rows.runs.len();
            is_scattered |= is_whole && !is_new;
            if is_whole && slots.len() == 1 && hits.len() - first_hit <= 1 {
                let spot =
                    hits.get(first_hit).map(|&(_, at, row)| Spot { score: rows.scores[at], row });
                self.count_run(rows, run, spot.as_slice(), &self.steps[slots]);
                self.seen[case].counted.store(run.rows.len() as u32, Relaxed);
            } else {
                later.push(run);
            }
        }
        (hits, later, is_scattered)
    }

    /// Returns whether the run is the first of its case.
    #[inline(always)]
    fn note_run(&self, rows: &Rows, run: &Run) -> bool {
        let (case, seen) = (run.case as usize, &self.seen[run.case as usize]);
        if self.cases.removes_items() {
            let removed = rows
                .items
                .slice(run.rows())
                .filter(|&id| id != Id::Pad && self.is_removed(case, id));
            seen.removed.fetch_add(removed.count() as u32, Relaxed);
        }
        if self.by_rank {
            let last_rank = -rows.scores[run.rows()]
                .iter()
                .fold(0.0, |lowest, &score| if score < lowest { score } else { lowest })
                as u32;
            if last_rank > seen.last_rank.load(Relaxed) {
                seen.last_rank.fetch_max(last_rank, Relaxed);
            }
        }
        seen.rows.fetch_add(run.rows.len() as u32, Relaxed) == 0
    }

    /// The slot, case and text of each row whose item is a target's number, spelled otherwise.
    fn spelling_twins(&self, rows: &Rows) -> Vec<(usize, usize, Vec<u8>)> {
        let mut twins = Vec::new();
        if self.cases.rules.check_spelling
            && (rows.items.has_odd_number() || self.ids.has_odd_number())
        {
            let matched = rows.runs.iter().filter(|run| run.case != ABSENT);
            for (case, id) in matched
                .flat_map(|run| rows.items.slice(run.rows()).map(|id| (run.case as usize, id)))
            {
                let number = id.as_number();
                let is_twin = |&slot: &usize| {
                    self.marks.values[slot] == UNSEEN
                        && self.ids.get(slot) != id
                        && self.ids.get(slot).as_number() == number
                };
                let text = || {
                    if let Id::Text(text) = id {
                        text.to_vec()
                    } else {
                        id.to_string().into_bytes()
                    }
                };
                twins.extend(self.marks.of(case).filter(is_twin).map(|slot| (slot, case, text())));
            }
        }
        twins
    }
}

/// Ranks can spell out a list that repeats an item, whose first place then counts. Two scores for
/// one item mean that two rankings were mixed.
fn record(hits: &[Hit], rows: &Rows, by_rank: bool, spots: &mut [Spot]) -> Result<()> {
    hits.iter().for_each(|&(slot, ..)| prefetch(&spots[slot]));
    for &(slot, at, row) in hits {
        let score = rows.scores[at];
        if score == spots[slot].score || !(by_rank || spots[slot].score.is_nan()) {
            let message = format!(
                "the row for item {} is there twice; was a part written twice, or does the key have another part, such as a model or a step?",
                rows.items.get(at)
            );
            return Err(Error::value(message).in_case(at));
        }
        if score > spots[slot].score || spots[slot].score.is_nan() {
            spots[slot] = Spot { score, row };
        }
    }
    Ok(())
}
