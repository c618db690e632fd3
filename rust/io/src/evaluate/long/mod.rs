//! The layout with a row for each key and item, in any order.
//!
//! Each key's rows are brought together, and are then ranked as a list with scores. Mostly they
//! stand together already, and one pass in flat memory does it. Otherwise they are gathered.

mod groups;
mod numbering;
mod scattered;
mod together;

use ranktally_core::ids::{Bounds, Ids, Key};
use ranktally_core::scored_lists::nan_item_score;
use ranktally_core::{Error, Result};

use super::attributes::take_values;
use super::cases::Given;
use super::lists::{finish_join, take_ids};
use super::order::orient;
use super::sink::{Collected, Sink};
use super::work::Work;
use crate::cells::Column;
use crate::columns::Role;
use crate::join::Claims;
use crate::tables::{Batch, Order};
use numbering::Numbering;

/// Consecutive rows, in runs that each have one key and one group.
struct Runs {
    /// The items if they have ids, their order, the constants, the attributes other than labels,
    /// and any inline targets.
    columns: Vec<Column>,
    bounds: Bounds,
    /// The case of each run, or `ABSENT`.
    cases: Vec<u32>,
    /// The group of each, if the rankings are in groups.
    groups: Vec<u32>,
}

impl Runs {
    fn empty(columns: usize) -> Self {
        Self {
            columns: vec![Column::default(); columns],
            bounds: Bounds::default(),
            cases: Vec::new(),
            groups: Vec::new(),
        }
    }

    /// Runs with the same one are of the same ranking.
    fn id(&self, run: usize) -> (u32, Option<u32>) {
        (self.cases[run], self.groups.get(run).copied())
    }

    /// Ends a run with the rows that have been added.
    fn push(&mut self, (case, group): (u32, Option<u32>)) {
        self.cases.push(case);
        self.groups.extend(group);
        self.bounds.push(self.columns[0].rows());
    }

    /// Adds one of `other`'s runs, which goes on from the last if it has the same id.
    fn append_run(&mut self, other: &Self, run: usize) {
        for (column, added) in self.columns.iter_mut().zip(&other.columns) {
            column.append_rows(added, other.bounds.of(run));
        }
        if self.cases.len().checked_sub(1).is_some_and(|last| self.id(last) == other.id(run)) {
            self.bounds.pop();
            self.bounds.push(self.columns[0].rows());
        } else {
            self.push(other.id(run));
        }
    }
}

/// One pass, or several, over the table.
struct Reader<'a, 'g> {
    work: &'a Work<'a>,
    given: &'a Given<'g>,
    numbering: Numbering<'a>,
    sink: Sink<'a>,
    claims: Claims,
}

pub fn rank(work: &Work<'_>, given: &Given<'_>) -> Result<Collected> {
    if let Some(cases) = given.cases(work.options) {
        cases.check(("predictions", Default::default()))?;
    }
    // Inline cases have their places only once all keys are known.
    let needs_places = given.index.is_none() && given.exclusions_by_row().is_some();
    let mut in_one_pass = None;
    if !work.tables.predictions.is_stream() && !needs_places {
        in_one_pass = work.tentatively(|| {
            let reader = Reader::new(work, given);
            together::rank(&reader)?.then(|| reader.finish()).transpose()
        })?;
    }
    if let Some(collected) = in_one_pass {
        return Ok(collected);
    }
    let reader = Reader::new(work, given);
    scattered::rank(&reader)?;
    reader.finish()
}

impl<'a, 'g> Reader<'a, 'g> {
    fn new(work: &'a Work<'a>, given: &'a Given<'g>) -> Self {
        Self {
            work,
            given,
            numbering: Numbering::new(work, given.index.as_ref()),
            sink: Sink::new(work, given),
            claims: Claims::default(),
        }
    }

    /// Visits the runs of each batch, with the batch's `first_row` and `next_row`.
    fn scan(
        &self,
        order: Order,
        visit: impl Fn(Runs, u64, u64) -> Result<()> + Sync,
    ) -> Result<()> {
        let (plan, own) = (self.work.plan, &self.work.plan.rankings);
        let inline = plan.targets.as_ref().filter(|_| self.given.index.is_none());
        let specs = [
            &own.keys[..],
            &own.attributes.labels,
            &own.items,
            &own.order,
            &own.constants,
            own.attributes.weight.as_slice(),
            own.attributes.exclude.as_slice(),
            &inline.map(|own| own.all()).unwrap_or_default(),
        ]
        .concat();
        self.work.tables.predictions.scan(&specs, order, self.work.runner, &|batch: Batch| {
            if batch.rows == 0 {
                return visit(Runs::empty(0), batch.first_row, batch.next_row);
            }
            let mut columns = batch.columns.into_iter();
            let keys = take_ids(&mut columns, &own.keys);
            let groups = self.work.groups.number(&mut columns, self.work.runner)?;
            let mut columns: Vec<_> = columns.collect();
            let by_key = |error: Error| error.with_key(|row| keys.describe(row));
            for (column, order) in
                columns[own.items.len()..].iter_mut().zip(&plan.layout.rankings.order)
            {
                orient(&mut column.numbers, order.role);
            }
            let edges = run_edges(&keys.columns, &groups, batch.rows);
            let starts = &edges[..edges.len() - 1];
            let cases =
                self.numbering.number(&keys, &groups, starts, batch.first_row).map_err(by_key)?;
            let groups = take_values(&groups, starts.iter().copied());
            let runs = Runs { columns, bounds: Bounds::Offsets(edges), cases, groups };
            self.check_numbers(&runs).map_err(by_key)?;
            visit(runs, batch.first_row, batch.next_row)
        })
    }

    /// Refuses a score or rank while its line is still known.
    fn check_numbers(&self, runs: &Runs) -> Result<()> {
        let plan = self.work.plan;
        let scores = &runs.columns[plan.rankings.items.len()].numbers;
        let by_rank = plan.layout.rankings.order[0].role == Role::Rank;
        let highest = if by_rank { 0.0 } else { f64::INFINITY };
        if scores.iter().fold(true, |all, &score| all & (score <= highest)) {
            return Ok(());
        }
        let rules = &self.work.options.rules;
        let has_column = plan.rankings.attributes.exclude.is_some();
        let may_be_removed = has_column || self.given.exclude.is_some() || !rules.ignore.is_empty();
        let matched =
            (0..runs.cases.len()).filter(|&run| runs.cases[run] != ranktally_core::ids::ABSENT);
        for row in matched.flat_map(|run| runs.bounds.of(run)) {
            let items = &runs.columns[0].lists.ids;
            let id = (!items.is_empty()).then(|| items.get(row));
            if scores[row] <= highest || id.is_some_and(|id| rules.padding.contains(id, items)) {
                continue;
            }
            let error = match id {
                _ if !scores[row].is_nan() => Error::value(format!(
                    "the rank is {}, but ranks count from 0 or 1",
                    -scores[row]
                )),
                _ if may_be_removed => continue,
                Some(id) => nan_item_score(id),
                None => Error::value(
                    "the score is NaN or empty; fix the model's output, or drop the row",
                ),
            };
            return Err(error.in_case(row));
        }
        Ok(())
    }

    fn finish(self) -> Result<Collected> {
        let (count, groups) = self.numbering.unmatched();
        self.sink.add_unmatched(count, &groups);
        if let (Some(cases), Some(index)) = (self.given.cases(self.work.options), &self.given.index)
        {
            return finish_join(self.work, self.sink, &cases, index, &self.claims);
        }
        if self.work.tally.is_some() {
            return Ok(self.sink.finish(None));
        }
        let order = self.numbering.in_order_of_appearance();
        let mut collected = self.sink.finish(Some(&order));
        collected.set_keys(self.numbering.keys_of(&order));
        Ok(collected)
    }
}

/// The rows where a new key or group starts, and then the number of rows.
fn run_edges(keys: &[Ids<'_>], groups: &[u32], rows: usize) -> Vec<usize> {
    let mut edges = vec![0; rows + 1];
    let mut count = 1;
    let mut note = |row: usize, is_new: bool| {
        edges[count] = row;
        count += usize::from(is_new);
    };
    match keys.iter().map(Ids::as_signed).collect::<Option<Vec<_>>>().as_deref() {
        Some([only]) if groups.iter().all(|group| *group == groups[0]) => {
            only.windows(2).zip(1..).for_each(|(two, row)| note(row, two[0] != two[1]))
        }
        _ => (1..rows).for_each(|row| {
            let has_same_key =
                Key { columns: keys, row }.equals(Key { columns: keys, row: row - 1 });
            note(row, !has_same_key || groups.get(row) != groups.get(row - 1))
        }),
    }
    edges.truncate(count);
    edges.push(rows);
    edges
}
