//! One attempt at reading the inputs, and the step that every layout of lists ends in.

use std::sync::Mutex;

use ranktally_core::cases::{AnyItem, Cases, Choice};
use ranktally_core::ids::{Index, Lists};
use ranktally_core::lists::rank_lists;
use ranktally_core::metrics::Tally;
use ranktally_core::scored_lists::{ScoredRanks, rank_scored_lists};
use ranktally_core::{Depth, Error, ErrorKind, Hint, NEVER, NO_TARGET, Ranks, Result, Runner};

use super::attributes::{Attributes, take_values};
use super::plan::{Plan, Sample, Tables};
use super::runs::{Missing, RankingGroups};
use super::separators;
use crate::cells::{Column, ColumnSpec, Marks};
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
    pub groups: RankingGroups<'a>,
    checks: Mutex<DeferredChecks>,
}

/// Some rankings, and the score of each id unless their order is the lists' own.
#[derive(Clone, Copy)]
pub struct Rankings<'a> {
    pub lists: &'a Lists<'a>,
    pub scores: Option<&'a [f64]>,
    /// One for each, if they are in groups.
    pub groups: &'a [u32],
}

impl Rankings<'_> {
    fn rank(self, cases: &Cases<'_>, first_case: usize, depth: Option<u32>) -> Result<ScoredRanks> {
        match self.scores {
            Some(scores) => rank_scored_lists(self.lists, scores, cases, first_case, depth),
            None => rank_lists(self.lists, cases, first_case, depth)
                .map(|ranks| ScoredRanks { ranks, target_scores: Vec::new() }),
        }
    }

    /// The depth that some of the rows would have on their own, if the user gives none.
    fn depth_of(self, rows: &[usize], cases: &Cases<'_>, first_case: usize) -> Result<Depth> {
        let spans = rows.iter().map(|&row| self.lists.bounds.of(row));
        if !cases.removes_items() {
            let longest = spans.map(|span| span.len() as u32).max().unwrap_or(0);
            return Ok(Depth::of_lists((longest, 0), None));
        }
        let own = rows.iter().map(|&row| first_case + row);
        let (targets, exclude) =
            (cases.targets.take(own.clone()), cases.exclude.map(|all| all.take(own)));
        let scores = self.scores.map(|scores| take_values(scores, spans.flatten()));
        let lists = self.lists.take(rows.iter().copied());
        let cases = Cases { targets: &targets, exclude: exclude.as_ref(), rules: cases.rules };
        let rankings = Rankings { lists: &lists, scores: scores.as_deref(), groups: &[] };
        Ok(rankings.rank(&cases, 0, None)?.ranks.depth)
    }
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
        let groups = RankingGroups::new(&plan.layout.rankings);
        Self { tables, plan, options, tally, sample, runner, groups, checks: Mutex::default() }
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
            are_predictions_filtered: !self.tables.predictions.options.conditions.is_empty(),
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
        let ranked = rankings.rank(cases, first_case, depth);
        let ranked = ranked.map_err(|error| error.map_case(|case| case - first_case))?;
        if depth.is_none() {
            self.groups.note_depths(rankings.groups, |rows| match rows.len() == lists.len() {
                true => Ok(ranked.ranks.depth),
                false => rankings.depth_of(rows, cases, first_case),
            })?;
        }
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

    /// Takes the columns of the attributes.
    pub fn attributes(&self, columns: &mut impl Iterator<Item = Column>) -> Result<Attributes> {
        let groups = self.groups.number(columns, self.runner)?;
        Ok(self.plan.rankings.attributes.decode(groups, columns))
    }

    /// The ranks of cases that no prediction came for.
    pub fn unanswered(&self, cases: &Cases<'_>, index: &Index, which: &Missing) -> Result<Ranks> {
        let mut ranks = Ranks::default();
        let mut targets = Vec::new();
        let mut first = None;
        let is_miss = self.options.on_missing == Choice::Miss;
        for case in which.cases.iter().map(|&case| case as usize) {
            cases.resolve(case, &AnyItem, &mut targets).map_err(|error| by_key(error, index))?;
            if !targets.is_empty() {
                ranks.missing.push(ranks.len());
                first = first.into_iter().chain([case]).min();
            }
            // Pooled recall counts every target.
            ranks.above.push(targets.iter().filter(|_| is_miss).map(|own| (NEVER, own.gain)));
        }
        let in_runs = |case: usize| {
            let places = (0..which.cases.len()).filter(|&at| which.cases[at] as usize == case);
            places.map(|at| self.groups.describe_run(which.groups.get(at).copied())).min()
        };
        let missing_key =
            first.map(|case| format!("{}{}", index.key(case), in_runs(case).unwrap_or_default()));
        if let Some(spec) = &self.plan.rankings.attributes.weight {
            if let Some(key) = missing_key.as_ref().filter(|_| is_miss) {
                let reason = format!(
                    "{key} has no prediction, and so no weight to count as a miss with; put the \
                     weights beside the targets"
                );
                return Err(Error::value(reason).in_column(&spec.name));
            }
            ranks.weights = vec![0.0; ranks.len()];
        }
        self.note(DeferredChecks {
            missing: ranks.missing.len() as u64,
            missing_key,
            ..which.checks.clone()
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
