//! Checks and ranks keys whose rows are all at hand.

use ranktally_core::cases::{Cases, Targets};
use ranktally_core::ids::{Id, Ids, Lists};
use ranktally_core::scored_lists::ScoredRanks;
use ranktally_core::{Error, Hint, Ranks, Result, UNSEEN};

use super::{Reader, Runs};
use crate::cells::Column;
use crate::columns::Role;
use crate::evaluate::attributes::Attributes;
use crate::evaluate::order::{RepeatFinder, agree, listed_twice};
use crate::evaluate::sink::Position;
use crate::evaluate::work::Rankings;
use crate::join::{DeferredChecks, TargetColumns, TargetTable, splits_key, two_weights};

impl Reader<'_, '_> {
    /// `places` gives each inline case's place among exclusions that go by order.
    pub(super) fn rank_groups(&self, runs: Runs, places: Option<&[u32]>) -> Result<()> {
        if runs.cases.is_empty() {
            return Ok(());
        }
        let (cases, groups) = (runs.cases.clone(), runs.groups.clone());
        let by_key = |error: Error| {
            error.with_key(|run| self.numbering.describe(cases[run])).locate(|_| None)
        };
        let ranks = self.rank_runs(runs, places, &by_key).map_err(by_key)?;
        self.sink.add(Position::Cases(cases), ranks, &groups)
    }

    /// An error's case is its run.
    fn rank_runs(
        &self,
        runs: Runs,
        places: Option<&[u32]>,
        by_key: &dyn Fn(Error) -> Error,
    ) -> Result<Ranks> {
        let (work, own) = (self.work, &self.work.plan.rankings);
        let rows = runs.columns[0].rows();
        let mut columns = runs.columns.into_iter();
        let ids = match own.items.is_empty() {
            true => Ids::signed((0..rows as i64).collect::<Vec<_>>()),
            false => columns.next().expect("a column for each spec").lists.ids,
        };
        let lists = Lists { ids, bounds: runs.bounds };
        let order: Vec<_> =
            columns.by_ref().take(own.order.len()).map(|column| column.numbers).collect();
        for (spec, column) in own.constants.iter().zip(columns.by_ref()) {
            check_constant(&lists, &column, |first, second| splits_key(&spec.name, first, second))?;
        }
        self.check_rows(&lists, &order)?;
        let Attributes { groups, weights, exclude } =
            self.attributes(&lists, runs.groups, &mut columns)?;

        let numbers = runs.cases.iter().map(|&case| case as usize);
        let mut table = match (self.given.cases(work.options), &work.plan.targets) {
            (Some(cases), _) => TargetTable {
                targets: cases.targets.take(numbers.clone()),
                exclude: cases.exclude.map(|all| all.take(numbers.clone())),
                ..TargetTable::default()
            },
            (None, Some(specs)) => self.inline_targets(specs, &lists, columns.collect())?,
            (None, None) => unreachable!("targets are inline or given"),
        };
        table.exclude = table.exclude.or(exclude);
        if let Some(keyed) = self.given.keyed_exclusions() {
            table.exclude =
                Some(work.look_up(keyed, &self.numbering.keys_of(&runs.cases).columns)?);
        }
        if let Some((all, places)) = self.given.exclusions_by_row().zip(places) {
            table.exclude = Some(all.take(numbers.map(|case| places[case] as usize)));
        }
        let cases = Cases {
            targets: &table.targets,
            exclude: table.exclude.as_ref(),
            rules: &work.options.rules,
        };
        let rankings = Rankings { lists: &lists, scores: Some(&order[0]), groups: &groups };
        let ranked = work.rank(rankings, &cases, 0)?;
        if self.is_by_rank() {
            let mut checks = find_gaps(&lists, &order[0], &ranked);
            checks.gaps = checks.gaps.map(|gap| gap.map(by_key));
            work.note(checks);
        }
        Ok(Ranks { weights, ..ranked.ranks })
    }

    /// Takes the columns of the weights and the exclusions, which each row of a key repeats.
    fn attributes(
        &self,
        lists: &Lists<'_>,
        groups: Vec<u32>,
        columns: &mut impl Iterator<Item = Column>,
    ) -> Result<Attributes> {
        let specs = &self.work.plan.rankings.attributes;
        let mut all = specs.decode(Vec::new(), columns);
        let firsts = (0..lists.len()).map(|run| lists.bounds.of(run).start);
        let own = Attributes { groups, ..all.take(firsts) };
        specs.check_weights(&own.weights)?;
        if let Some(spec) = &specs.weight {
            for (run, &weight) in own.weights.iter().enumerate() {
                if let Some(&other) =
                    all.weights[lists.bounds.of(run)].iter().find(|&&other| other != weight)
                {
                    return Err(two_weights(&spec.name, weight, other).in_case(run));
                }
            }
        }
        if let Some((spec, cells)) = specs.exclude.as_ref().zip(all.exclude.take()) {
            let column = Column::of_lists(cells);
            check_constant(lists, &column, |first, second| splits_key(&spec.name, first, second))?;
        }
        Ok(own)
    }

    fn is_by_rank(&self) -> bool {
        self.work.plan.layout.rankings.order[0].role == Role::Rank
    }

    /// The columns of the order must agree, and no item may count twice.
    fn check_rows(&self, lists: &Lists<'_>, order: &[Vec<f64>]) -> Result<()> {
        let layout = &self.work.plan.layout.rankings;
        let mut finder = RepeatFinder::new(lists);
        let (mut pairs, mut sorted) = (Vec::new(), Vec::new());
        for run in 0..lists.len() {
            let span = lists.bounds.of(run);
            let scores = &order[0][span.clone()];
            let mut has_tied_ranks = || self.is_by_rank() && has_ties(scores, &mut sorted);
            // Distinct ranks can spell out a list that repeats an item, whose first place counts.
            if let Some(at) = finder.find(lists, run, &self.work.options.rules.padding)
                && (!self.is_by_rank() || has_tied_ranks())
            {
                return Err(listed_twice(lists.ids.get(at)).in_case(run));
            }
            if let Some(error) = layout.if_tied_ranks.as_ref().filter(|_| has_tied_ranks()) {
                return Err(error.clone().in_case(run));
            }
            for (other, column) in order.iter().zip(&layout.order).skip(1) {
                if !agree(scores, &other[span.clone()], &mut pairs) {
                    let (first, second) = (&layout.order[0], column);
                    let reason = format!(
                        "'{}' and '{}' put the items in different orders",
                        first.name, second.name
                    );
                    let hints = [first, second].map(|own| {
                        Hint::column(own.role.word(), &[&own.name]).because("to go by it")
                    });
                    return Err(Error::value(reason).hints(hints).in_case(run));
                }
            }
        }
        Ok(())
    }

    /// Each key's targets: the items that the gains mark, or the ids that each of its rows repeats.
    fn inline_targets(
        &self,
        specs: &TargetColumns,
        lists: &Lists<'_>,
        mut columns: Vec<Column>,
    ) -> Result<TargetTable> {
        let marked = specs
            .ids
            .is_none()
            .then(|| marked_items(lists, &columns.remove(0).numbers))
            .transpose()?;
        let per_case = TargetColumns {
            gain: specs.gain.clone().filter(|_| marked.is_none()),
            ..specs.clone()
        };
        for (spec, column) in per_case.all().iter().zip(&columns) {
            check_constant(lists, column, |first, second| {
                match Some(spec) == specs.ids.as_ref() {
                    true => {
                        Error::value(format!("'{}' differs between the rows of the key", spec.name))
                            .hint(
                                Hint::column("gain", &[&spec.name])
                                    .because("if it marks which items are relevant"),
                            )
                    }
                    false => splits_key(&spec.name, first, second),
                }
            })?;
        }
        let firsts = (0..lists.len()).map(|run| lists.bounds.of(run).start);
        let columns = columns.iter().map(|column| column.take(firsts.clone()));
        let none = Lists::default();
        let mut table = per_case.decode(columns, Some(&none))?;
        self.work.note_targets(marked.as_ref().unwrap_or(&table.targets), marked.is_none());
        table.targets = marked.unwrap_or(table.targets);
        Ok(table)
    }
}

/// Fails with the first value of two rows of one run that differ.
fn check_constant(
    lists: &Lists<'_>,
    column: &Column,
    error: impl Fn(Id<'_>, Id<'_>) -> Error,
) -> Result<()> {
    let own = &column.lists;
    let is_same = |a: usize, b: usize| match own.is_one_each() {
        _ if own.ids.is_empty() => true,
        true => own.ids.is_same(a, &own.ids, b),
        false => own.row(a).eq(own.row(b)),
    };
    for run in 0..lists.len() {
        let mut rows = lists.bounds.of(run);
        let first = rows.start;
        if let Some(other) = rows.find(|&row| !is_same(first, row)) {
            let [first, other] = [first, other].map(|row| own.row(row).next().unwrap_or(Id::Pad));
            return Err(error(first, other).in_case(run));
        }
    }
    Ok(())
}

fn marked_items(lists: &Lists<'_>, gains: &[f64]) -> Result<Targets<'static>> {
    let mut targets = Targets::default();
    targets.lists.ids.types = lists.ids.types;
    for run in 0..lists.len() {
        for row in
            lists.bounds.of(run).filter(|&row| gains[row] != 0.0 && lists.ids.get(row) != Id::Pad)
        {
            if !gains[row].is_finite() {
                let reason = format!(
                    "a gain is empty or {}; write 0 for an item that is not relevant",
                    gains[row]
                );
                return Err(Error::value(reason).in_case(run));
            }
            targets.lists.ids.push(lists.ids.get(row));
            targets.gains.push(gains[row]);
        }
        targets.lists.end_row();
    }
    Ok(targets)
}

/// The scores, best first: as they are if they can be, and else in `sorted`.
fn falling<'a>(scores: &'a [f64], sorted: &'a mut Vec<f64>) -> &'a [f64] {
    if scores.is_sorted_by(|a, b| a >= b) {
        return scores;
    }
    sorted.clear();
    sorted.extend(scores.iter().filter(|score| !score.is_nan()));
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));
    sorted
}

fn has_ties(scores: &[f64], sorted: &mut Vec<f64>) -> bool {
    falling(scores, sorted).windows(2).any(|two| two[0] == two[1])
}

/// A gap in the ranks that could change a figure means that rows were lost.
fn find_gaps(lists: &Lists<'_>, negated_ranks: &[f64], ranked: &ScoredRanks) -> DeferredChecks {
    let mut checks = DeferredChecks::default();
    let mut sorted = Vec::new();
    for run in 0..lists.len() {
        let ranks = falling(&negated_ranks[lists.bounds.of(run)], &mut sorted);
        checks.has_rank_below_one |= ranks.first().is_some_and(|&best| best > -1.0);
        for slot in ranked.ranks.above.of(run) {
            // The row that is lost could be an absent target's own.
            let is_absent = ranked.ranks.above.values[slot] == UNSEEN;
            let reached = if is_absent {
                ranks.last().copied().unwrap_or(f64::NAN)
            } else {
                ranked.target_scores[slot]
            };
            let rows = ranks.partition_point(|&own| own >= reached);
            for (first, gap) in checks.gaps.iter_mut().enumerate() {
                if gap.is_none() && (-reached).floor() - first as f64 >= rows as f64 {
                    let reason = format!(
                        "there is a gap in the ranks: they start at {first}, but only {rows} rows \
                         reach rank {}, so rows were filtered out or lost",
                        -reached
                    );
                    *gap = Some(
                        Error::value(reason)
                            .hint(
                                Hint::set("close_gaps", true)
                                    .because("to rank the rows that are there"),
                            )
                            .in_case(run),
                    );
                }
            }
        }
    }
    checks
}
