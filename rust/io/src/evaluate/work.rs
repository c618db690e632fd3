//! One attempt at reading the inputs, and the step that every layout of lists ends in.

use std::sync::Mutex;

use ranktally_core::cases::{AnyItem, Cases, Choice};
use ranktally_core::ids::{Index, Lists};
use ranktally_core::lists::rank_lists;
use ranktally_core::metrics::Tally;
use ranktally_core::scored_lists::{ScoredRanks, rank_scored_lists};
use ranktally_core::{Error, ErrorKind, Hint, NEVER, NO_TARGET, Ranks, Result, Runner};

use super::plan::{Plan, Sample, Tables};
use super::separators;
use crate::cells::{ColumnSpec, Marks};
use crate::join::{DeferredChecks, IdExamples};
use crate::layout::Shape;
use crate::options::Options;

pub struct Work<'a> {
    pub tables: &'a Tables<'a>,
    pub plan: &'a Plan,
    pub options: &'a Options,
    pub tally: Option<&'a Tally>,
    pub sample: Sample,
    pub runner: &'a Runner<'a>,
    checks: Mutex<DeferredChecks>,
}

/// Some rankings, and the score of each id unless their order is the lists' own.
#[derive(Clone, Copy)]
pub struct Rankings<'a> {
    pub lists: &'a Lists<'a>,
    pub scores: Option<&'a [f64]>,
}

impl<'a> Work<'a> {
    pub fn new(
        tables: &'a Tables<'a>,
        plan: &'a Plan,
        options: &'a Options,
        tally: Option<&'a Tally>,
        sample: Sample,
        runner: &'a Runner<'a>,
    ) -> Self {
        Self { tables, plan, options, tally, sample, runner, checks: Mutex::default() }
    }

    pub fn note(&self, checks: DeferredChecks) {
        self.checks.lock().unwrap().merge(checks);
    }

    /// Forgets what `read` has noted if it gives no output.
    pub fn tentatively<T>(&self, read: impl FnOnce() -> Result<Option<T>>) -> Result<Option<T>> {
        let before = self.checks.lock().unwrap().clone();
        let output = read()?;
        if output.is_none() {
            *self.checks.lock().unwrap() = before;
        }
        Ok(output)
    }

    pub fn finish_checks(&self) -> DeferredChecks {
        let layout = &self.plan.layout;
        let has_fractions =
            |spec: &ColumnSpec| self.tables.predictions.marks(&spec.name).contains(Marks::FRACTION);
        DeferredChecks {
            predictions_file: self.tables.predictions.file.clone(),
            targets_input: self
                .tables
                .of_targets()
                .map(|table| (table.input.to_string(), table.file.clone())),
            if_single: layout.rankings.if_single.clone(),
            if_none_found: layout.rankings.if_none_found.clone(),
            has_fractions: self.plan.rankings.items.iter().any(has_fractions),
            item_column: if let Shape::Long(name) = &layout.rankings.shape {
                name.clone()
            } else {
                None
            },
            if_grades: layout.targets.as_ref().and_then(|targets| targets.if_grades.clone()),
            separators: self.plan.guessed_separator().into_iter().collect(),
            ..self.checks.lock().unwrap().clone()
        }
    }

    /// Ranks against the cases from `first_case` on. An error's case is its row of the rankings.
    pub fn rank(
        &self,
        rankings: Rankings<'_>,
        cases: &Cases<'_>,
        first_case: usize,
    ) -> Result<ScoredRanks> {
        let (lists, depth) = (rankings.lists, self.options.depth);
        cases.check(("predictions", lists.ids.types)).map_err(with_way_to_match)?;
        let ranked = match rankings.scores {
            Some(scores) => rank_scored_lists(lists, scores, cases, first_case, depth),
            None => rank_lists(lists, cases, first_case, depth)
                .map(|ranks| ScoredRanks { ranks, target_scores: Vec::new() }),
        };
        let ranked = ranked.map_err(|error| error.map_case(|case| case - first_case))?;
        self.note(DeferredChecks {
            problem: separators::check(self, lists, cases, first_case),
            any_target_found: ranked.ranks.above.values.iter().any(|&above| above < NO_TARGET),
            items: IdExamples::of(&lists.ids),
            rankings: lists.len() as u64,
            longest: lists.bounds.longest(),
            ..DeferredChecks::default()
        });
        Ok(ranked)
    }

    /// The ranks of cases that no prediction came for.
    pub fn unanswered(&self, cases: &Cases<'_>, index: &Index, which: &[u32]) -> Result<Ranks> {
        let mut ranks = Ranks::default();
        let mut targets = Vec::new();
        let mut missing_key = None;
        for case in which.iter().map(|&case| case as usize) {
            cases.resolve(case, &AnyItem, &mut targets).map_err(|error| by_key(error, index))?;
            if !targets.is_empty() {
                ranks.missing.push(ranks.len());
                missing_key.get_or_insert_with(|| index.key(case).to_string());
            }
            let is_miss = !targets.is_empty() && self.options.on_missing == Choice::Miss;
            ranks.above.push(is_miss.then_some((NEVER, 1.0)));
        }
        self.note(DeferredChecks {
            missing: ranks.missing.len() as u64,
            missing_key,
            ..DeferredChecks::default()
        });
        Ok(ranks)
    }
}

/// Adds the way out that files and tables have from a clash of id types.
pub fn with_way_to_match(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Type => error.hint(
            Hint::set("ids", "number").because("to match text with the number that it spells"),
        ),
        _ => error,
    }
}

/// Names the case by its key, as it stands on no one line.
pub fn by_key(error: Error, index: &Index) -> Error {
    error.with_key(|case| Some(index.key(case).to_string())).locate(|_| None)
}
