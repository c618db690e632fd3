//! What can be judged only once every row has been seen, on one machine or on many.

use std::collections::{BTreeMap, BTreeSet};

use ranktally_core::cases::Choice;
use ranktally_core::ids::{Id, Ids};
use ranktally_core::masks::RowProfile;
use ranktally_core::padding::Padding;
use ranktally_core::{Error, Hint, Result};
use serde::{Deserialize, Serialize};

use crate::columns::Role;
use crate::layout::GradeQuestion;
use crate::options::{InputName, Options, Spelling};

/// The least is kept, so that a message does not depend on timing.
fn keep_least<T: Ord>(kept: &mut Option<T>, other: Option<T>) {
    *kept = kept.take().into_iter().chain(other).min();
}

/// An id that is a number and one that is not, as a message shows them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IdExamples {
    number: Option<String>,
    word: Option<String>,
}

impl IdExamples {
    pub fn of(ids: &Ids<'_>) -> Self {
        let real = || ids.iter().filter(|&id| !Padding::default().contains(id, ids));
        let is_number = |id: &Id<'_>| matches!(id.as_number(), Id::Int(_));
        let number = ids.has_number().then(|| real().find(is_number)).flatten();
        let word = ids.has_word().then(|| real().find(|id| !is_number(id))).flatten();
        Self { number: number.map(|id| id.to_string()), word: word.map(|id| id.to_string()) }
    }

    fn merge(&mut self, other: Self) {
        keep_least(&mut self.number, other.number);
        keep_least(&mut self.word, other.word);
    }
}

/// The checks of several batches, or of several machines, merge in any order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DeferredChecks {
    /// The files, for messages.
    pub predictions_file: Option<String>,
    pub targets_input: Option<(String, Option<String>)>,
    /// An error that a later row could have explained away.
    pub problem: Option<Error>,

    pub any_key_matched: bool,
    pub are_predictions_filtered: bool,
    pub missing: u64,
    pub missing_key: Option<String>,
    pub unmatched_key: Option<String>,
    /// For each column that names several runs: the error if keys are missing, or `None` once a key
    /// has had two of its values.
    pub run_columns: BTreeMap<String, Option<Error>>,
    /// `None` unless exclusions were looked up by key.
    pub any_exclusion_matched: Option<bool>,

    pub any_target_found: bool,
    pub if_none_found: Option<Error>,
    pub items: IdExamples,
    /// Some predicted id is a number with a fraction.
    pub has_fractions: bool,
    pub targets: IdExamples,

    pub has_rank_below_one: bool,
    /// A ranking that has lost rows, if ranks start at 0 and if they start at 1.
    pub gaps: [Option<Error>; 2],

    pub rankings: u64,
    pub longest: usize,
    pub if_single: Option<Error>,
    /// The column of a long table's items.
    pub item_column: Option<String>,

    pub target_rows: RowProfile,
    /// Some cell of targets is not as long as its list.
    pub has_other_length: bool,
    pub if_grades: Option<GradeQuestion>,

    /// In lists of pairs of integers: how many hold a target first in a pair, and how many second.
    pub pair_hits: Option<[u64; 2]>,
    /// What each partition took for the separator of lists.
    pub separators: BTreeSet<u8>,
    /// Up to two values of each column that names a run.
    pub runs: BTreeMap<String, BTreeSet<String>>,
}

impl DeferredChecks {
    pub fn with_problem(problem: Option<Error>) -> Self {
        Self { problem, ..Self::default() }
    }

    pub fn merge(&mut self, other: Self) {
        keep_least(&mut self.predictions_file, other.predictions_file);
        keep_least(&mut self.targets_input, other.targets_input);
        keep_least(&mut self.problem, other.problem);
        self.any_key_matched |= other.any_key_matched;
        self.any_exclusion_matched = self.any_exclusion_matched.max(other.any_exclusion_matched);
        for (name, error) in other.run_columns {
            let kept = self.run_columns.entry(name).or_insert_with(|| error.clone());
            *kept = kept.take().min(error);
        }
        self.are_predictions_filtered |= other.are_predictions_filtered;
        self.missing += other.missing;
        keep_least(&mut self.missing_key, other.missing_key);
        keep_least(&mut self.unmatched_key, other.unmatched_key);
        self.any_target_found |= other.any_target_found;
        keep_least(&mut self.if_none_found, other.if_none_found);
        self.items.merge(other.items);
        self.has_fractions |= other.has_fractions;
        self.targets.merge(other.targets);
        self.has_rank_below_one |= other.has_rank_below_one;
        for (kept, gap) in self.gaps.iter_mut().zip(other.gaps) {
            keep_least(kept, gap);
        }
        self.rankings += other.rankings;
        self.longest = self.longest.max(other.longest);
        keep_least(&mut self.if_single, other.if_single);
        keep_least(&mut self.item_column, other.item_column);
        self.target_rows.merge(other.target_rows);
        self.has_other_length |= other.has_other_length;
        self.if_grades = self.if_grades.take().or(other.if_grades);
        let hits = self.pair_hits.into_iter().chain(other.pair_hits);
        self.pair_hits = hits.reduce(|a, b| [a[0] + b[0], a[1] + b[1]]);
        self.separators.extend(other.separators);
        for (name, values) in other.runs {
            let kept = self.runs.entry(name).or_default();
            *kept = kept.union(&values).take(2).cloned().collect();
        }
    }

    pub fn check(&self, options: &Options) -> Result<()> {
        let file = self.predictions_file.as_deref();
        let checked = self
            .check_reading(options)
            .and_then(|()| self.check_join(options))
            .and_then(|()| self.check_id_types(options));
        checked.map_err(|error| error.in_input(InputName::Predictions, file))
    }

    fn check_runs(&self) -> Result<()> {
        for (name, values) in &self.runs {
            if let [first, second] = Vec::from_iter(values)[..] {
                let reason = format!(
                    "there are rows for {first} and for {second}, whose figures would be mixed"
                );
                let hint =
                    Hint::column("unused", &[name]).because("to take the mean over all rows");
                let by = Hint::set("by", name.as_str()).because("to score each on its own");
                return Err(Error::value(reason).in_column(name).hint(by).hint(hint));
            }
        }
        Ok(())
    }

    fn check_reading(&self, options: &Options) -> Result<()> {
        self.check_runs()?;
        if let Some(error) =
            self.problem.as_ref().or(self.if_single.as_ref().filter(|_| self.longest == 1))
        {
            return Err(error.clone());
        }
        if let Some(error) = self.if_none_found.as_ref().filter(|_| !self.any_target_found) {
            return Err(error.clone());
        }
        let has_no_item =
            self.rankings > 0 && self.items.number.is_none() && self.items.word.is_none();
        if let Some(name) = self.item_column.as_ref().filter(|_| has_no_item) {
            let hint = Hint::column("item", &["NAME"]).because("if another column holds them");
            return Err(Error::value("no row has an item").in_column(name).hint(hint));
        }
        if let Some(question) = &self.if_grades {
            let is_like_lists = !self.has_other_length && self.target_rows.longest() > 1;
            let is_mask = self.target_rows.is_within(1) && self.target_rows.longest() > 2;
            let grades_lists = is_like_lists && self.target_rows.is_within(question.highest);
            if is_mask || grades_lists || question.is_raised_by(&self.target_rows) {
                return Err(question.error.clone());
            }
        }
        let padding = &options.rules.padding;
        let checked = self
            .target_rows
            .check_not_labels("targets", None, padding)
            .and_then(|()| self.target_rows.check_zeros(padding));
        checked.map_err(|error| match &self.targets_input {
            Some((input, file)) => error.in_input(input, file.as_deref()),
            None => error,
        })?;
        if self
            .pair_hits
            .is_some_and(|[first, second]| second > first || self.rankings == 1 && second > 0)
        {
            return Err(Error::value(
                "the lists hold pairs of integers, and the targets are among the second of each, \
                 where a score belongs; write each pair as (id, score), and one record for each \
                 case",
            ));
        }
        if self.separators.len() > 1 {
            let reason = "the partitions have different separators in their lists; split the \
                          lists before they are scored";
            return Err(Error::value(reason));
        }
        match &self.gaps[usize::from(!self.has_rank_below_one)] {
            Some(gap) if !options.close_gaps => Err(gap.clone()),
            _ => Ok(()),
        }
    }

    fn check_join(&self, options: &Options) -> Result<()> {
        if self.any_exclusion_matched == Some(false) {
            let reason = "the exclusions have no key in common with the cases; check that they \
                          belong together";
            return Err(Error::value(reason).in_input(InputName::Exclude, None));
        }
        let Some(theirs) = &self.missing_key else { return Ok(()) };
        if let (false, Some(ours)) = (self.any_key_matched, &self.unmatched_key) {
            return Err(Error::value(format!(
                "the predictions and the targets have no key in common: the predictions have \
                 {ours} and the targets {theirs}; check that they belong together"
            ))
            .hint(Hint::column("key", &["NAME"]).because("if another column is the key")));
        }
        if let Some(error) = self.run_columns.values().flatten().next() {
            return Err(error.clone());
        }
        if options.on_missing != Choice::Error {
            return Ok(());
        }
        let count = if self.missing == 1 {
            "1 key has".into()
        } else {
            format!("{} keys have", self.missing)
        };
        let filter =
            if self.are_predictions_filtered { ", or do the targets need its where" } else { "" };
        Err(Error::value(format!(
            "{count} a target but no prediction, such as {theirs}; is a part of the dump lost{filter}?"
        ))
        .hint(Hint::set("on_missing", "miss").because("to count them as misses"))
        .hint(Hint::set("on_missing", "skip").because("to leave them out")))
    }

    fn check_id_types(&self, options: &Options) -> Result<()> {
        let (item, target) = match (&self.items, &self.targets) {
            _ if options.spelling == Spelling::Text => return Ok(()),
            (_, IdExamples { number: Some(_), word: None }) if self.has_fractions => {
                return Err(Error::value(
                    "some predicted ids have fractions. Are these scores? Save a matrix of scores \
                     as .npy, or pass it to rank_scores",
                ));
            }
            (
                IdExamples { number: Some(item), word: None },
                IdExamples { word: Some(target), .. },
            ) => (item, target),
            (
                IdExamples { number: None, word: Some(item) },
                IdExamples { number: Some(target), word: None },
            ) if !self.any_target_found => (item, target),
            _ => return Ok(()),
        };
        let error = Error::wrong_type(format!(
            "the predicted ids look like {item} but a target is {target}, and integer ids (int) \
             never match text ids (str); write both alike"
        ));
        if target.contains([' ', '[', ',', '|', ';']) {
            let input = self.targets_input.as_ref().map_or("predictions", |(input, _)| input);
            return Err(error
                .hint(Hint::set("separator", " ").of(input).because("if the targets are lists")));
        }
        if item.contains([' ', '[', ',', '|', ';']) {
            return Err(error);
        }
        if [item, target].into_iter().any(|word| Role::of(word).is_some()) {
            let hint = Hint::column("target", &["NAME"]);
            return Err(error.hint(hint.because("to name a field within a column, as in a.b")));
        }
        Err(error.hint(Hint::set("ids", "text").because("if such a target is a real miss")))
    }
}
