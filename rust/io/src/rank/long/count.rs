//! Counts the rows of a long table that beat or tie each target.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ranktally_core::ids::{ABSENT, Id};
use ranktally_core::simd::prefetch;
use ranktally_core::{Depth, Error, NO_TARGET, Ranks, Result, Slots, UNSEEN};

use super::rows::{Rows, Run};
use super::{Long, Spot};
use crate::findings::Findings;

/// Steps from one of a case's targets to the next, best first; their running sums are the counts.
#[derive(Default)]
pub struct Steps {
    above: AtomicU32,
    removed_above: AtomicU32,
    /// On the first target of a tie only.
    equal: AtomicU32,
    before: AtomicU32,
}

impl Long<'_> {
    /// Puts each case's spots in order, best first, and returns the marks and gains in that order.
    pub(super) fn sort(&self, spots: &mut [Spot]) -> Slots {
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

    pub(super) fn count(&self, rows: &Rows, spots: &[Spot]) {
        for (number, run) in rows.runs.iter().enumerate().filter(|(_, run)| run.case != ABSENT) {
            if let Some(next) = rows.runs.get(number + 24).map(|run| run.case as usize) {
                prefetch(spots.as_ptr().wrapping_add(next));
                prefetch(self.steps.as_ptr().wrapping_add(next));
            }
            let slots = self.marks.of(run.case as usize);
            let found = spots[slots.clone()].partition_point(|spot| !spot.score.is_nan());
            self.count_run(rows, run, &spots[slots.start..][..found], &self.steps[slots]);
        }
    }

    /// `spots` are those of the case's targets that were found, best first.
    #[inline(always)]
    pub(super) fn count_run(&self, rows: &Rows, run: &Run, spots: &[Spot], steps: &[Steps]) {
        let Some(worst) = spots.last() else { return };
        let add = |counter: &AtomicU32| _ = counter.fetch_add(1, Relaxed);
        let mut above_all = 0;
        for row in run.rows().filter(|&row| rows.scores[row] >= worst.score) {
            let (id, score) = (rows.items.get(row), rows.scores[row]);
            let tie = || spots.partition_point(|spot| spot.score > score);
            if id == Id::Pad || self.is_removed(run.case as usize, id) {
                // For the check on gaps, these rows still hold their ranks.
                add(&steps[tie()].removed_above);
            } else if score > spots[0].score {
                above_all += 1;
            } else {
                let (tie, beaten) = (tie(), spots.partition_point(|spot| spot.score >= score));
                let later =
                    tie + spots[tie..beaten].partition_point(|spot| spot.row <= run.number_of(row));
                (beaten < spots.len()).then(|| add(&steps[beaten].above));
                (tie < beaten).then(|| add(&steps[tie].equal));
                (later < beaten).then(|| add(&steps[later].before));
            }
        }
        if above_all > 0 {
            steps[0].above.fetch_add(above_all, Relaxed);
        }
    }

    pub(super) fn sum_up(&self, marks: &Slots, spots: &[Spot]) -> Result<Ranks> {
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
                let (Spot { score, .. }, step) = (spots[slot], &self.steps[slot]);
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
                note_gap(seen.last_rank.load(Relaxed).into(), rows);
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
