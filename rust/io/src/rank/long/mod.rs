//! The layout with a row for each key and item, in any order and with no sort.
//!
//! One pass finds each target's score, and a second counts the rows that beat it. A rank is
//! treated as the negative of a score. Where each key's rows stand together, as they mostly do,
//! the first pass does the counting too.

mod count;
mod find;
mod rows;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ranktally_core::cases::{AnyItem, Cases};
use ranktally_core::ids::{Id, Ids, Index};
use ranktally_core::{NEVER, Ranks, Result, Slots, UNSEEN, bail};

use super::{Outcome, Work, by_key};
use crate::layout::Shape;
use count::Steps;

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
    /// How many of them it counted at once, in the hope that they were all.
    counted: AtomicU32,
    removed: AtomicU32,
    /// The largest rank, rounded down.
    last_rank: AtomicU32,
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
    steps: Vec<Steps>,
}

pub fn rank(work: &Work<'_>, cases: &Cases<'_>, index: &Index) -> Result<Outcome> {
    cases.check(("predictions", Default::default()))?;
    let (marks, ids) = targets(work, cases, index)?;
    let by_rank = matches!(work.layout.shape, Shape::Long { by_rank: true, .. });
    let seen = (0..cases.len()).map(|_| Seen::default()).collect();
    let steps = marks.values.iter().map(|_| Steps::default()).collect();
    let mut long = Long { work, cases, index, by_rank, marks, ids, seen, steps };
    let mut found = long.find_targets()?;
    if let Some(name) = &work.layout.position
        && long.seen.iter().all(|seen| seen.rows.load(Relaxed) <= 1)
        && long.seen.iter().filter(|seen| seen.rows.load(Relaxed) == 1).nth(1).is_some()
    {
        bail!(
            "{}: with '{name}' as part of the key, each ranking has one item; choose with \
             columns={{\"rank\": {name:?}}} or columns={{\"position\": {name:?}}}",
            work.request.predictions.name()
        );
    }
    let best_first = long.sort(&mut found.spots);
    match found.uncounted {
        Some(rest) => rest.iter().for_each(|rows| long.count(rows, &found.spots)),
        None => {
            long.steps.fill_with(Steps::default);
            long.each_batch(|rows| {
                long.count(rows, &found.spots);
                Ok(())
            })?;
        }
    }
    let ranks = Ranks { unmatched: found.unmatched, ..long.sum_up(&best_first, &found.spots)? };
    Ok(Outcome { ranks: work.settle(ranks)?.unwrap_or_default(), ..Outcome::default() })
}

fn targets(work: &Work<'_>, cases: &Cases<'_>, index: &Index) -> Result<(Slots, Ids<'static>)> {
    let given = &cases.targets.lists.ids;
    if cases.has_one_target_each() && !cases.removes_items() && given.iter().all(|id| id != Id::Pad)
    {
        return Ok((Slots::single(vec![UNSEEN; cases.len()]), given.clone().into_owned()));
    }
    let (mut marks, mut ids, mut targets) = (Slots::default(), Ids::default(), Vec::new());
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
    Ok((marks, ids))
}

impl Long<'_> {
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
    #[inline(always)]
    fn is_removed(&self, case: usize, id: Id<'_>) -> bool {
        let is_excluded = || {
            self.cases.exclude.is_some_and(|lists| lists.ids.contains(lists.bounds.of(case), id))
        };
        self.cases.removes_items()
            && (self.cases.rules.ignore.contains(id)
                || is_excluded() && self.slot_of(case, id).is_none())
    }
}
