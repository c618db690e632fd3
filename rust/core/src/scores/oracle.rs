//! Checks any scan against a plain sort of its scores.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Columns, Goal, Plan, TopK, Totals};
use crate::cases::{Cases, Rules, Targets};
use crate::ids::{Id, IdSet, Ids, Lists};
use crate::{NO_TARGET, Result, Runner, UNSEEN};

/// What the cases are given beside their targets.
#[derive(Clone, Copy, Debug)]
enum Extra {
    Nothing,
    Exclusions,
    Candidates,
}

struct Case {
    /// Rising.
    targets: Vec<usize>,
    excluded: Vec<usize>,
    listed: Vec<usize>,
    /// The columns that compete, best first.
    ranking: Vec<usize>,
}

fn lists<'a>(rows: impl Iterator<Item = &'a Vec<usize>>) -> Lists<'static> {
    let mut lists = Lists::default();
    for row in rows {
        row.iter().for_each(|&column| lists.ids.push(Id::Int(column as i128)));
        lists.end_row();
    }
    lists
}

impl Case {
    /// Half of the targets are near the top. Column 0 is ignored unless there is no `extra`.
    fn draw(row: &[f64], targets: usize, extra: Extra, random: &mut Xoshiro256PlusPlus) -> Self {
        let first = usize::from(!matches!(extra, Extra::Nothing));
        let mut ranking = Vec::from_iter(first..row.len());
        ranking.sort_by(|&a, &b| row[b].partial_cmp(&row[a]).unwrap());
        let mut draw = |count: usize| {
            let mut one = || {
                let reach = if random.random_bool(0.5) { 30 } else { usize::MAX };
                ranking[random.random_range(0..ranking.len().min(reach))]
            };
            Vec::from_iter((0..count).map(|_| one()))
        };
        let (mut targets, mut excluded, listed) = (draw(targets), draw(10 * first), draw(60));
        targets.sort_unstable();
        targets.dedup();
        excluded.retain(|column| !targets.contains(column));
        ranking.retain(|column| !excluded.contains(column));
        if matches!(extra, Extra::Candidates) {
            ranking.retain(|column| listed.contains(column) || targets.contains(column));
        }
        Self { targets, excluded, listed, ranking }
    }

    fn counts(&self, row: &[f64], depth: Option<u32>) -> Vec<(u32, [u32; 2])> {
        let count = |&target: &usize| {
            let above = self.ranking.partition_point(|&at| row[at] > row[target]) as u32;
            let end = self.ranking.partition_point(|&at| row[at] >= row[target]) as u32;
            let place = self.ranking.iter().position(|&at| at == target).unwrap() as u32;
            match depth.is_some_and(|depth| above >= depth) {
                true => (UNSEEN, [0, 0]),
                false => (above, [place - above, end - place - 1]),
            }
        };
        self.targets.iter().map(count).collect()
    }
}

fn plan_of(cases: &[Case], width: usize, extra: Extra, runner: &Runner<'_>) -> Plan {
    let is_plain = matches!(extra, Extra::Nothing);
    let ignore = IdSet::new(Ids::signed(if is_plain { vec![] } else { vec![0] }));
    let rules = Rules { ignore, ..Rules::default() };
    let targets =
        Targets { lists: lists(cases.iter().map(|case| &case.targets)), gains: Vec::new() };
    let exclude = lists(cases.iter().map(|case| &case.excluded));
    let given =
        Cases { targets: &targets, exclude: (!is_plain).then_some(&exclude), rules: &rules };
    let columns = Columns::new(width, 0, None).unwrap();
    let mut plan = Plan::new(&given, &columns, runner).unwrap();
    if matches!(extra, Extra::Candidates) {
        plan.restrict(&lists(cases.iter().map(|case| &case.listed)), &columns, &rules, runner)
            .unwrap();
    }
    plan
}

/// Each of the named `scans` must rank and list as `scores` say, which have 2 columns or more.
pub fn check_scans<S>(
    scores: &[Vec<f64>],
    scans: &[(String, S)],
    run: impl Fn(&S, &mut Plan, &mut Goal, &Runner<'_>) -> Result<()>,
) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
    let runner = Runner::new(Some(2));
    for extra in [Extra::Nothing, Extra::Exclusions, Extra::Candidates] {
        for (targets, depth, k) in [(1, 20, 20), (3, 1, 1), (40, 5, 100)] {
            let cases: Vec<_> =
                scores.iter().map(|row| Case::draw(row, targets, extra, &mut random)).collect();
            let mut plan = plan_of(&cases, scores[0].len(), extra, &runner);
            for (name, scan) in scans {
                let name = format!("{name}, {extra:?}, {targets} targets");
                for depth in [Some(depth), None] {
                    plan.depth = depth;
                    let mut goal = Goal::Ranks(Totals::new(&plan));
                    run(scan, &mut plan, &mut goal, &runner).unwrap();
                    let Goal::Ranks(totals) = goal else { unreachable!() };
                    let ranks = totals.finish(&plan);
                    for (at, (case, row)) in cases.iter().zip(scores).enumerate() {
                        let found = ranks
                            .above
                            .of(at)
                            .map(|slot| (ranks.above.values[slot], ranks.ties_of(slot)));
                        assert_eq!(
                            Vec::from_iter(found),
                            case.counts(row, depth),
                            "{name}, {depth:?}, case {at}"
                        );
                    }
                }
                let mut goal = Goal::Top(TopK::new(scores.len(), k).unwrap());
                run(scan, &mut plan, &mut goal, &runner).unwrap();
                let Goal::Top(top) = goal else { unreachable!() };
                for (at, (case, row)) in cases.iter().zip(scores).enumerate() {
                    let best = case.ranking.iter().map(|&column| (column as u32, row[column]));
                    let padded = best.chain(std::iter::repeat((NO_TARGET, f64::NEG_INFINITY)));
                    let found = (at * k..(at + 1) * k).map(|at| (top.columns[at], top.scores[at]));
                    assert_eq!(
                        Vec::from_iter(found),
                        Vec::from_iter(padded.take(k)),
                        "{name}, case {at}"
                    );
                }
            }
        }
    }
}
