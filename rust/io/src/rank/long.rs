//! The layout with a row for each key and item, in any order and with no sort.
//!
//! One pass finds each target's score, and a second counts the rows that beat it. A rank is
//! treated as the negative of a score.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use ranktally_core::cases::{AnyItem, Cases};
use ranktally_core::ids::{Id, Ids, Index, Key};
use ranktally_core::{Depth, Error, NEVER, NO_TARGET, Ranks, Result, Slots, UNSEEN};

use super::listed::with_key;
use super::{Outcome, Work, by_key};
use crate::findings::{Findings, examples};
use crate::layout::Shape;
use crate::read::{Batch, Order};
use crate::truth::{UNMATCHED, find_cases};

/// A target's best row. The score is NaN until one is found.
#[derive(Clone, Copy)]
struct Spot {
    score: f64,
    row: u64,
}

/// What the first pass learns of a case.
#[derive(Default)]
struct Seen {
    rows: AtomicU32,
    removed: AtomicU32,
    /// The bits of the largest rank, which order as the ranks do.
    last_rank: AtomicU64,
}

/// Steps from one of a case's targets to the next, best first; their running sums are the counts.
#[derive(Default)]
struct Steps {
    above: AtomicU32,
    removed_above: AtomicU32,
    /// On the first target of a tie only.
    equal: AtomicU32,
    before: AtomicU32,
}

struct Rows {
    keys: Vec<Ids<'static>>,
    items: Ids<'static>,
    scores: Vec<f64>,
    cases: Vec<u32>,
    first_row: u64,
}

impl Rows {
    /// The runs of rows that belong to one case.
    fn runs(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        let mut start = 0;
        self.cases.chunk_by(|a, b| a == b).map(move |run| {
            start += run.len();
            (run[0], start - run.len()..start)
        })
    }
}

struct Long<'a> {
    work: &'a Work<'a>,
    cases: &'a Cases<'a>,
    index: &'a Index,
    by_rank: bool,
    /// Each target's mark and id, in the order of the ids within a case.
    marks: Slots,
    ids: Ids<'static>,
    seen: Vec<Seen>,
}

pub fn rank(work: &Work<'_>, cases: &Cases<'_>, index: &Index) -> Result<Outcome> {
    let (mut marks, mut ids, mut targets) = (Slots::default(), Ids::default(), Vec::new());
    cases.check(("predictions", Default::default()))?;
    for case in 0..cases.len() {
        cases.resolve(case, &AnyItem, &mut targets).map_err(|error| by_key(error, index))?;
        marks.push(
            targets
                .iter()
                .map(|target| (if target.rankable { UNSEEN } else { NEVER }, target.gain)),
        );
        targets
            .iter()
            .map(|target| target.id)
            .chain(targets.is_empty().then_some(Id::Pad))
            .for_each(|id| ids.push(id));
        if case % (1 << 16) == 0 {
            work.runner.check()?;
        }
    }
    let by_rank = matches!(work.layout.shape, Shape::Long { by_rank: true, .. });
    let seen = (0..cases.len()).map(|_| Seen::default()).collect();
    let long = Long { work, cases, index, by_rank, marks, ids, seen };
    let (mut spots, unmatched) = long.find_targets()?;
    let best_first = long.sort(&mut spots);
    let steps = long.count(&spots)?;
    let ranks = Ranks { unmatched, ..long.sum_up(&best_first, &spots, &steps)? };
    Ok(Outcome { ranks: work.settle(ranks)?.unwrap_or_default(), ..Outcome::default() })
}

impl Long<'_> {
    fn each_batch(&self, visit: impl Fn(&Rows) -> Result<()> + Sync) -> Result<()> {
        let Work { request, layout, runner, .. } = self.work;
        let fields = [layout.keys.clone(), layout.shape.fields()].concat();
        request.predictions.scan(
            &fields,
            Order::Any,
            runner,
            &|Batch { rows, mut columns, first_row, .. }| {
                let mut last = || columns.pop().expect("a column for each field");
                let (mut scores, items) = (last().numbers, last().lists.ids);
                if self.by_rank {
                    scores.iter_mut().for_each(|rank| *rank = -*rank);
                }
                let keys: Vec<_> = columns.into_iter().map(|column| column.lists.ids).collect();
                let cases = find_cases(self.index, &keys, rows, request.rules.check_spelling)?;
                let rows = Rows { keys, items, scores, cases, first_row };
                visit(&rows).map_err(|error| with_key(error, &rows.keys))
            },
        )
    }

    /// The slot of the case's rankable target with this id.
    #[inline]
    fn slot_of(&self, case: usize, id: Id<'_>) -> Option<usize> {
        let Range { mut start, mut end } = self.marks.of(case);
        while end - start > 1 {
            let middle = start + (end - start) / 2;
            *(if self.ids.get(middle) <= id { &mut start } else { &mut end }) = middle;
        }
        (self.ids.get(start) == id && self.marks.values[start] == UNSEEN).then_some(start)
    }

    /// Whether a row that is not padding is taken out of its ranking.
    #[inline]
    fn is_removed(&self, case: usize, id: Id<'_>) -> bool {
        let is_excluded = || {
            self.cases
                .exclude
                .is_some_and(|lists| lists.ids.place_of(lists.bounds.of(case), id).is_some())
        };
        self.cases.removes_items()
            && (self.cases.rules.ignore.contains(id)
                || is_excluded() && self.slot_of(case, id).is_none())
    }

    /// The first pass. Also returns the number of keys that have no target.
    fn find_targets(&self) -> Result<(Vec<Spot>, u64)> {
        let spots = Mutex::new(vec![Spot { score: f64::NAN, row: 0 }; self.marks.values.len()]);
        let (strangers, twins) =
            (Mutex::new(Index::new(self.work.layout.keys.len(), 0)), Mutex::new(Vec::new()));
        self.each_batch(|rows| {
            self.cases
                .check(("predictions", rows.items.types))
                .map_err(Error::with_way_to_match)?;
            self.work.check_separators(&rows.items, &self.cases.targets.lists)?;
            let mut findings = Findings { items: examples(&rows.items), ..Findings::default() };
            let (mut hits, mut unmatched) = (Vec::new(), Vec::new());
            for (case, run) in rows.runs() {
                if case == UNMATCHED {
                    unmatched.extend(run);
                    continue;
                }
                findings.any_key_matched = true;
                self.look_through(case as usize, rows, run, &mut hits)?;
            }
            findings.has_rank_below_one =
                self.by_rank && rows.scores.iter().any(|&score| score > -1.0);
            let key = |row| Key { columns: &rows.keys, row };
            findings.unmatched_key = unmatched.first().map(|&row| key(row).to_string());
            self.work.note(findings);
            unmatched.dedup_by(|row, last| key(*row).parts().eq(key(*last).parts()));
            if !unmatched.is_empty() {
                let mut strangers = strangers.lock().unwrap();
                unmatched.into_iter().for_each(|row| _ = strangers.add(key(row).parts()));
            }
            twins.lock().unwrap().extend(self.spelling_twins(rows));
            let mut spots = spots.lock().unwrap();
            for (slot, row) in hits {
                let score = rows.scores[row];
                if score == spots[slot].score {
                    let message = format!(
                        "the row for item {} is there twice; was a part written twice?",
                        rows.items.get(row)
                    );
                    return Err(Error::value(message).in_case(row));
                }
                if score > spots[slot].score || spots[slot].score.is_nan() {
                    spots[slot] = Spot { score, row: rows.first_row + row as u64 };
                }
            }
            Ok(())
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
        Ok((spots, strangers.into_inner().unwrap().len() as u64))
    }

    #[inline]
    fn look_through(
        &self,
        case: usize,
        rows: &Rows,
        run: Range<usize>,
        hits: &mut Vec<(usize, usize)>,
    ) -> Result<()> {
        let (seen, mut removed, mut lowest) = (&self.seen[case], 0, 0.0f64);
        seen.rows.fetch_add(run.len() as u32, Relaxed);
        for row in run {
            let (id, score) = (rows.items.get(row), rows.scores[row]);
            lowest = lowest.min(score);
            if id == Id::Pad {
                continue;
            }
            if self.is_removed(case, id) {
                removed += 1;
                continue;
            }
            if score.is_nan() || self.by_rank && score > 0.0 {
                let message = match self.by_rank {
                    true => format!(
                        "the rank of item {id} is {}; ranks are numbers from 0 or 1",
                        if score.is_nan() { "NaN or empty".into() } else { (-score).to_string() }
                    ),
                    false => format!(
                        "the score of item {id} is NaN or empty, which has no rank; mend the model's output, or drop the row"
                    ),
                };
                return Err(Error::value(message).in_case(row));
            }
            hits.extend(self.slot_of(case, id).map(|slot| (slot, row)));
        }
        if removed > 0 {
            seen.removed.fetch_add(removed, Relaxed);
        }
        if self.by_rank && lowest.abs().to_bits() > seen.last_rank.load(Relaxed) {
            seen.last_rank.fetch_max(lowest.abs().to_bits(), Relaxed);
        }
        Ok(())
    }

    /// The slot, case and text of each row whose item is a target's number, spelled otherwise.
    fn spelling_twins(&self, rows: &Rows) -> Vec<(usize, usize, Vec<u8>)> {
        let mut twins = Vec::new();
        if self.cases.rules.check_spelling
            && (rows.items.has_odd_number() || self.ids.has_odd_number())
        {
            for (row, &case) in
                rows.cases.iter().enumerate().filter(|(_, case)| **case != UNMATCHED)
            {
                let (id, case) = (rows.items.get(row), case as usize);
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

    /// Puts each case's spots in order, best first, and returns the marks and gains in that order.
    fn sort(&self, spots: &mut [Spot]) -> Slots {
        let (mut sorted, mut own) = (Slots::default(), Vec::new());
        if self.marks.is_single() {
            return self.marks.clone();
        }
        for slots in (0..self.cases.len()).map(|case| self.marks.of(case)) {
            own.clear();
            own.extend(
                slots
                    .clone()
                    .map(|slot| (spots[slot], self.marks.values[slot], self.marks.gain(slot))),
            );
            own.sort_by(|(a, ..), (b, ..)| {
                b.score
                    .partial_cmp(&a.score)
                    .map_or(a.score.is_nan().cmp(&b.score.is_nan()), |order| {
                        order.then(a.row.cmp(&b.row))
                    })
            });
            spots[slots].iter_mut().zip(&own).for_each(|(spot, (sorted, ..))| *spot = *sorted);
            sorted.push(own.iter().map(|&(_, mark, gain)| (mark, gain)));
        }
        sorted
    }

    /// The second pass.
    fn count(&self, spots: &[Spot]) -> Result<Vec<Steps>> {
        let steps: Vec<_> = spots.iter().map(|_| Steps::default()).collect();
        self.each_batch(|rows| {
            for (case, run) in rows.runs().filter(|(case, _)| *case != UNMATCHED) {
                let slots = self.marks.of(case as usize);
                let (spots, steps) = (&spots[slots.clone()], &steps[slots]);
                let spots = &spots[..spots.partition_point(|spot| !spot.score.is_nan())];
                let Some(worst) = spots.last() else { continue };
                let mut above_all = 0;
                for row in run.filter(|&row| rows.scores[row] >= worst.score) {
                    let (id, score) = (rows.items.get(row), rows.scores[row]);
                    let beaten = spots.partition_point(|spot| spot.score >= score);
                    if id == Id::Pad || self.is_removed(case as usize, id) {
                        // For the check on gaps, these rows still hold their ranks.
                        steps[spots.partition_point(|spot| spot.score > score)]
                            .removed_above
                            .fetch_add(1, Relaxed);
                    } else if beaten == 0 {
                        above_all += 1;
                    } else {
                        let tie = spots.partition_point(|spot| spot.score > score);
                        let later = tie
                            + spots[tie..beaten]
                                .partition_point(|spot| spot.row <= rows.first_row + row as u64);
                        let counters = [
                            (beaten < spots.len()).then(|| &steps[beaten].above),
                            (tie < beaten).then(|| &steps[tie].equal),
                            (later < beaten).then(|| &steps[later].before),
                        ];
                        counters
                            .into_iter()
                            .flatten()
                            .for_each(|counter| _ = counter.fetch_add(1, Relaxed));
                    }
                }
                if above_all > 0 {
                    steps[0].above.fetch_add(above_all, Relaxed);
                }
            }
            Ok(())
        })?;
        Ok(steps)
    }

    fn sum_up(&self, marks: &Slots, spots: &[Spot], steps: &[Steps]) -> Result<Ranks> {
        let lost = |&case: &usize| self.seen[case].rows.load(Relaxed) == 0;
        let unanswered =
            self.work.unanswered(self.cases, self.index, (0..self.cases.len()).filter(lost))?;
        let (mut ranks, mut longest, mut findings, mut next_lost) =
            (Ranks::default(), (0, 0), Findings::default(), 0);
        let mut own = Vec::new();
        for (case, seen) in self.seen.iter().enumerate() {
            own.clear();
            if lost(&case) {
                ranks
                    .missing
                    .extend(unanswered.missing.binary_search(&next_lost).ok().map(|_| case));
                own.push((unanswered.above.values[next_lost], 1.0));
                next_lost += 1;
            }
            let mut note_gap = |rank: f64, rows: u32| {
                for (first, gap) in
                    findings.gaps.iter_mut().enumerate().filter(|(first, _)| {
                        self.by_rank && rank - *first as f64 >= f64::from(rows)
                    })
                {
                    gap.get_or_insert_with(|| format!("key {} has a gap in its ranks: they start at {first}, but only {rows} rows reach rank {rank}", self.index.key(case)));
                }
            };
            let (mut above, mut removed, mut equal, mut before) = (0, 0, 0, 0);
            for slot in marks.of(case).filter(|_| !lost(&case)) {
                let (Spot { score, .. }, step) = (spots[slot], &steps[slot]);
                if score.is_nan() {
                    own.push((marks.values[slot], marks.gain(slot)));
                    continue;
                }
                if own.is_empty() || score != spots[slot - 1].score {
                    (equal, before) = (step.equal.load(Relaxed), 0);
                }
                (above, removed, before) = (
                    above + step.above.load(Relaxed),
                    removed + step.removed_above.load(Relaxed),
                    before + step.before.load(Relaxed),
                );
                if equal <= before {
                    return Err(Error::value("the predictions changed while they were being read"));
                }
                if equal > 1 {
                    ranks.ties.resize(ranks.above.values.len() + own.len(), [0, 0]);
                    ranks.ties.push([before, equal - before - 1]);
                }
                note_gap(score.abs(), above + removed + equal);
                own.push((above.min(NO_TARGET - 1), marks.gain(slot)));
            }
            let (rows, lacks_target) =
                (seen.rows.load(Relaxed), own.iter().any(|&(mark, _)| mark == UNSEEN));
            if lacks_target {
                // The row that is lost could be the target's own.
                note_gap(f64::from_bits(seen.last_rank.load(Relaxed)), rows);
            }
            longest =
                longest.max((rows, if lacks_target { seen.removed.load(Relaxed) } else { 0 }));
            ranks.above.push(own.iter().copied());
        }
        if !ranks.ties.is_empty() {
            ranks.ties.resize(ranks.above.values.len(), [0, 0]);
        }
        self.work.note(findings);
        Ok(Ranks { depth: Depth::of_lists(longest, self.work.request.depth), ..ranks })
    }
}
