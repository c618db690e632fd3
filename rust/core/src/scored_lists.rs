//! Ranks from lists in any order, in which each id has a score.

use std::ops::Range;

use fearless_simd::dispatch;

use crate::cases::{AnyItem, Cases, FEW_TARGETS, Removals, Target};
use crate::ids::{Id, Lists};
use crate::simd::level;
use crate::{Depth, Error, NEVER, Ranks, Result, UNSEEN};

/// A pass over numbers for each of so many targets is quicker than one sort.
const MAX_PASSES: usize = 64;

pub struct ScoredRanks {
    pub ranks: Ranks,
    /// The score of each target in `ranks`; NaN if its list lacks it.
    pub target_scores: Vec<f64>,
}

pub fn nan_item_score(id: Id<'_>) -> Error {
    Error::value(format!(
        "the score or rank of item {id} is NaN or empty, so the item has no place; fix the model's \
         output, or drop the row"
    ))
}

/// Ranks `lists` against the cases from `first_case` on. `scores` has one for each id, and higher
/// is better. Of an id that is listed twice, the better score counts.
pub fn rank_scored_lists(
    lists: &Lists<'_>,
    scores: &[f64],
    cases: &Cases<'_>,
    first_case: usize,
    depth: Option<u32>,
) -> Result<ScoredRanks> {
    let lists = &*cases.rules.padding.normalize(lists);
    let mut counter = Counter {
        lists,
        scores,
        cases,
        is_plain: !cases.removes_items() && !lists.ids.has_padding(),
        targets: Vec::new(),
        found: Vec::new(),
        removals: Removals::new(cases),
        candidates: Vec::new(),
        sorted: Vec::new(),
        ranked: ScoredRanks { ranks: Ranks::default(), target_scores: Vec::new() },
        longest: (0, 0),
    };
    for row in 0..lists.len() {
        let case = first_case + row;
        counter.add_case(row, case).map_err(|error| error.in_case(case))?;
    }
    let Counter { mut ranked, longest, .. } = counter;
    if !ranked.ranks.ties.is_empty() {
        ranked.ranks.ties.resize(ranked.ranks.above.values.len(), [0, 0]);
    }
    ranked.ranks.depth = Depth::of_lists(longest, depth);
    Ok(ranked)
}

struct Counter<'a> {
    lists: &'a Lists<'a>,
    scores: &'a [f64],
    cases: &'a Cases<'a>,
    /// Whether every id is a candidate.
    is_plain: bool,
    targets: Vec<Target<'a>>,
    /// Where each target stands in its list, or a mark.
    found: Vec<u32>,
    removals: Removals<'a>,
    /// The list's scores, with NaN for the ids that are taken out.
    candidates: Vec<f64>,
    /// For many targets: each candidate's score and place, best first.
    sorted: Vec<(f64, u32)>,
    ranked: ScoredRanks,
    longest: (u32, u32),
}

impl Counter<'_> {
    fn add_case(&mut self, row: usize, case: usize) -> Result<()> {
        let span = self.lists.bounds.of(row);
        self.cases.resolve(case, &AnyItem, &mut self.targets)?;
        self.find_targets(span.clone());
        self.cases.check_spelling(self.lists, row, &self.targets, &self.found)?;
        let removed = self.find_candidates(span.clone(), case)?;
        let lacks_target = self.found.contains(&UNSEEN);
        self.longest =
            self.longest.max((span.len() as u32, if lacks_target { removed } else { 0 }));

        let scores = if self.is_plain { &self.scores[span] } else { &self.candidates[..] };
        let has_many = self.targets.len() > MAX_PASSES;
        if has_many {
            self.sorted.clear();
            self.sorted.extend(scores.iter().copied().zip(0..).filter(|own| !own.0.is_nan()));
            // Adding 0 makes -0 equal to 0.
            self.sorted.sort_by(|a, b| (b.0 + 0.0).total_cmp(&(a.0 + 0.0)));
        }
        let ScoredRanks { ranks, target_scores } = &mut self.ranked;
        for place in &mut self.found {
            let Some(&score) = scores.get(*place as usize) else {
                target_scores.push(f64::NAN);
                continue;
            };
            let (above, tie) = match has_many {
                true => count_in_sorted(&self.sorted, score, *place),
                false => dispatch!(level(), _ => count(scores, *place as usize)),
            };
            if tie != [0, 0] {
                ranks.ties.resize(target_scores.len(), [0, 0]);
                ranks.ties.push(tie);
            }
            target_scores.push(score);
            *place = above;
        }
        let gains = self.targets.iter().map(|target| target.gain);
        ranks.above.push(self.found.iter().copied().zip(gains));
        target_scores.resize(ranks.above.values.len(), f64::NAN);
        Ok(())
    }

    fn find_targets(&mut self, span: Range<usize>) {
        let marks = self.targets.iter().map(|target| if target.rankable { UNSEEN } else { NEVER });
        self.found.clear();
        self.found.extend(marks);
        let scores = &self.scores[span.clone()];
        let keep_best = |found: &mut u32, place: usize| {
            if *found == UNSEEN || *found != NEVER && scores[place] > scores[*found as usize] {
                *found = place as u32;
            }
        };
        let most = if self.lists.ids.as_signed().is_some() { MAX_PASSES } else { FEW_TARGETS };
        if self.targets.len() <= most {
            for (target, found) in self.targets.iter().zip(&mut self.found) {
                let mut rest = span.clone();
                while let Some(step) = self.lists.ids.position(rest.clone(), target.id) {
                    keep_best(found, rest.start + step - span.start);
                    rest.start += step + 1;
                }
            }
            return;
        }
        for (place, id) in self.lists.ids.slice(span).enumerate() {
            if let Ok(at) = self.targets.binary_search_by_key(&id, |target| target.id) {
                keep_best(&mut self.found[at], place);
            }
        }
    }

    /// Refuses NaN among the candidates, and returns how many ids were excluded or ignored.
    fn find_candidates(&mut self, span: Range<usize>, case: usize) -> Result<u32> {
        let scores = &self.scores[span.clone()];
        if self.is_plain && !scores.iter().fold(false, |any, score| any | score.is_nan()) {
            return Ok(0);
        }
        self.removals.start(case);
        self.candidates.clear();
        let mut removed = 0;
        for (id, &score) in self.lists.ids.slice(span).zip(scores) {
            let is_target = || {
                let at = self.targets.binary_search_by_key(&id, |target| target.id);
                at.is_ok_and(|at| self.targets[at].rankable)
            };
            let is_removed = id == Id::Pad || self.removals.contains(id)? && !is_target();
            if score.is_nan() && !is_removed {
                return Err(nan_item_score(id));
            }
            removed += u32::from(is_removed && id != Id::Pad);
            self.candidates.push(if is_removed { f64::NAN } else { score });
        }
        Ok(removed)
    }
}

/// How many scores beat the one at `place`, and how many tie before and after it.
#[inline(always)]
fn count(scores: &[f64], place: usize) -> (u32, [u32; 2]) {
    let own = scores[place];
    let equal = |part: &[f64]| part.iter().filter(|&&score| score == own).count() as u32;
    let above = scores.iter().filter(|&&score| score > own).count() as u32;
    if equal(scores) == 1 {
        return (above, [0, 0]);
    }
    (above, [equal(&scores[..place]), equal(&scores[place + 1..])])
}

fn count_in_sorted(sorted: &[(f64, u32)], own: f64, place: u32) -> (u32, [u32; 2]) {
    let above = sorted.partition_point(|&(score, _)| score > own);
    let tie = &sorted[above..sorted.partition_point(|&(score, _)| score >= own)];
    let before = tie.partition_point(|&(_, other)| other < place);
    (above as u32, [before as u32, (tie.len() - before - 1) as u32])
}
