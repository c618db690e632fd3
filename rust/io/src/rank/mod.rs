//! Ranks a table of predictions, in any layout, against its targets.

mod listed;
mod long;

use std::sync::Mutex;

use ranktally_core::cases::{AnyItem, Cases, Choice, Rules, Targets};
use ranktally_core::ids::{Ids, Index, Lists};
use ranktally_core::metrics::Tally;
use ranktally_core::{Error, NEVER, NO_TARGET, Ranks, Result, Runner, bail};

use crate::cells::Spelling;
use crate::findings::{Findings, examples};
use crate::layout::{Layout, Named, Shape, TargetsIn};
use crate::read::Table;
use crate::truth::Truth;

pub struct Request<'a> {
    pub predictions: &'a Table,
    pub targets: TargetsIn<'a>,
    /// The targets, if they are in memory.
    pub given: Option<&'a Targets<'a>>,
    /// A row for each case, in the order of the targets.
    pub exclude: Option<&'a Lists<'a>>,
    pub named: &'a Named,
    /// Columns beside the targets to return a value of for each case.
    pub labels: &'a [String],
    pub rules: &'a Rules,
    pub spelling: Spelling,
    pub depth: Option<u32>,
    pub on_missing: Choice,
    /// If there is one, cases are added to it instead of being kept.
    pub tally: Option<&'a Tally>,
}

/// Not to be trusted until its findings have been checked.
#[derive(Default)]
pub struct Outcome {
    pub ranks: Ranks,
    pub keys: Vec<Ids<'static>>,
    pub key_names: Vec<String>,
    pub labels: Vec<Ids<'static>>,
    pub tally: Option<Tally>,
    pub findings: Findings,
}

struct Work<'a> {
    request: &'a Request<'a>,
    layout: &'a Layout,
    runner: &'a Runner<'a>,
    tally: Option<Mutex<Tally>>,
    findings: Mutex<Findings>,
}

pub fn rank(request: &Request<'_>, runner: &Runner<'_>) -> Result<Outcome> {
    let layout = Layout::of(request.predictions, request.targets, request.named, request.spelling)?;
    let is_long = matches!(layout.shape, Shape::Long { .. });
    if is_long {
        request.predictions.keep_for_rereading()?;
    }
    let mut truth = match (&layout.targets, request.targets) {
        (Some(fields), TargetsIn::Table(table)) => {
            Some(Truth::read(table, fields, request.labels, runner)?)
        }
        (Some(fields), _) if is_long => {
            Some(Truth::read_inline(request.predictions, fields, request.labels, runner)?)
        }
        _ => None,
    };
    if layout.targets.as_ref().is_some_and(|fields| fields.exclude.is_some())
        && request.exclude.is_some()
    {
        bail!("give exclusions as a column or as an argument, not both");
    }
    let index =
        truth.as_mut().filter(|_| layout.joined).map(|truth| truth.group(runner)).transpose()?;
    let tally = request.tally.map(|tally| Mutex::new(tally.emptied()));
    let work = Work { request, layout: &layout, runner, tally, findings: Mutex::default() };
    let cases = truth.as_ref().map(|truth| &truth.targets).or(request.given).map(|targets| {
        work.note(Findings { targets: examples(&targets.lists.ids), ..Findings::default() });
        let exclude = truth.as_ref().and_then(|truth| truth.exclude.as_ref()).or(request.exclude);
        Cases { targets, exclude, rules: request.rules }
    });
    let mut outcome = match (cases, &index) {
        (Some(cases), Some(index)) if is_long => long::rank(&work, &cases, index)?,
        (Some(cases), Some(index)) => listed::rank_joined(&work, &cases, index)?,
        (cases, _) => listed::rank_in_order(&work, cases.as_ref())?,
    };
    outcome.key_names = layout.keys.iter().map(|field| field.name.clone()).collect();
    if let Some(truth) = truth {
        outcome.labels = truth.labels;
        if let Some(fields) =
            layout.targets.as_ref().filter(|fields| layout.joined || !fields.keys.is_empty())
        {
            outcome.key_names = fields.keys.iter().map(|field| field.name.clone()).collect();
            outcome.keys = index.map_or(truth.keys, Index::into_columns);
        }
    }
    outcome.findings = work.findings.into_inner().unwrap();
    outcome.tally = work.tally.map(|tally| tally.into_inner().unwrap());
    Ok(outcome)
}

impl Work<'_> {
    fn note(&self, findings: Findings) {
        self.findings.lock().unwrap().merge(findings);
    }

    /// Adds finished cases to the tally if there is one, and otherwise hands them back.
    fn settle(&self, ranks: Ranks) -> Result<Option<Ranks>> {
        if ranks.above.values.iter().any(|&above| above < NO_TARGET) {
            self.findings.lock().unwrap().any_target_found = true;
        }
        let Some((shared, empty)) = self.tally.as_ref().zip(self.request.tally) else {
            return Ok(Some(ranks));
        };
        let mut part = empty.emptied();
        part.add(&ranks);
        shared.lock().unwrap().merge(&part)?;
        Ok(None)
    }

    /// The ranks of cases that no prediction came for.
    fn unanswered(
        &self,
        cases: &Cases<'_>,
        index: &Index,
        which: impl Iterator<Item = usize>,
    ) -> Result<Ranks> {
        let (mut ranks, mut targets, mut findings) =
            (Ranks::default(), Vec::new(), Findings::default());
        for case in which {
            cases.resolve(case, &AnyItem, &mut targets).map_err(|error| by_key(error, index))?;
            if !targets.is_empty() {
                ranks.missing.push(ranks.len());
                findings.missing_key.get_or_insert_with(|| index.key(case).to_string());
            }
            ranks.above.push(
                (!targets.is_empty() && self.request.on_missing == Choice::Miss)
                    .then_some((NEVER, 1.0)),
            );
        }
        self.note(Findings { missing: ranks.missing.len() as u64, ..findings });
        Ok(ranks)
    }

    /// A target cell was cut at these bytes on the grounds that no predicted id has them.
    fn check_separators(&self, items: &Ids<'_>, targets: &Lists<'_>) -> Result<()> {
        let Some(fields) = self
            .layout
            .targets
            .as_ref()
            .filter(|_| !targets.is_one_each() && targets.ids.is_text())
        else {
            return Ok(());
        };
        match fields.target.separators.iter().find(|&&byte| items.has_byte(byte)) {
            Some(&byte) => bail!(
                "some predicted ids hold {:?}, which also parts the targets in '{}'; write the targets as JSON or Parquet",
                char::from(byte),
                fields.target.name
            ),
            None => Ok(()),
        }
    }
}

fn by_key(error: Error, index: &Index) -> Error {
    error.locate(|case| format!("key {}", index.key(case)))
}
