//! The value of a metric for one case.
//!
//! A tie rule turns the targets into runs of ranks, within which every order is equally likely.
//! Only `expected` leaves a run longer than one, so one set of formulas serves all rules.

use super::series::{discounts, reciprocals};
use super::{Kind, Metric, Ties};
use crate::{NO_TARGET, Ranks, Result, Runner, UNSEEN, bail};

#[derive(Clone, Copy)]
struct Place {
    above: u64,
    before: u64,
    size: u64,
    gain: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Run {
    above: u64,
    size: u64,
    targets: u64,
    gain: f64,
}

#[derive(Default)]
pub(super) struct Case {
    /// The targets that have a rank, best first and then by falling gain.
    places: Vec<Place>,
    /// Every target's gain over the largest, in falling order.
    gains: Vec<f64>,
    unseen: bool,
}

impl Case {
    pub fn load(&mut self, ranks: &Ranks, case: usize) {
        self.places.clear();
        self.gains.clear();
        self.unseen = false;
        for slot in ranks.above.of(case) {
            let (above, gain) = (ranks.above.values[slot], ranks.above.gain(slot));
            if above < NO_TARGET {
                let [before, after] = ranks.ties_of(slot).map(u64::from);
                self.places.push(Place {
                    above: above.into(),
                    before,
                    size: before + after + 1,
                    gain,
                });
            }
            self.unseen |= above == UNSEEN;
            self.gains.extend((above != NO_TARGET).then_some(gain));
        }
        if self.gains.len() > 1 {
            self.gains.sort_unstable_by(|a, b| b.total_cmp(a));
            self.places
                .sort_unstable_by(|a, b| a.above.cmp(&b.above).then(b.gain.total_cmp(&a.gain)));
        }
        let is_graded = |largest: &&f64| !ranks.above.gains.is_empty() && **largest > 0.0;
        if let Some(&largest) = self.gains.first().filter(is_graded) {
            self.gains.iter_mut().for_each(|gain| *gain /= largest);
            self.places.iter_mut().for_each(|place| place.gain /= largest);
        }
    }

    pub fn has_target(&self) -> bool {
        !self.gains.is_empty()
    }

    pub fn is_tied(&self) -> bool {
        self.places.iter().any(|place| place.size > 1)
    }

    /// Whether a ranking known to a greater depth could change the metric.
    pub fn is_open(&self, metric: &Metric) -> bool {
        self.unseen && (self.places.is_empty() || !metric.needs_only_best())
    }

    pub fn arrange(&self, ties: Ties, runs: &mut Vec<Run>) {
        runs.clear();
        for tie in self.places.chunk_by(|a, b| a.above == b.above) {
            let Place { above, size, .. } = tie[0];
            let alone = |offset, place: &Place| Run {
                above: above + offset,
                size: 1,
                targets: 1,
                gain: place.gain,
            };
            let targets = tie.len() as u64;
            match ties {
                Ties::Expected => {
                    runs.push(Run { above, size, targets, gain: tie.iter().map(|p| p.gain).sum() });
                }
                Ties::Optimistic => runs.extend((0..).zip(tie).map(|(at, place)| alone(at, place))),
                Ties::Pessimistic => {
                    let offsets = size.saturating_sub(targets)..;
                    runs.extend(offsets.zip(tie.iter().rev()).map(|(at, place)| alone(at, place)));
                }
                Ties::First => runs.extend(tie.iter().map(|place| alone(place.before, place))),
            }
        }
        if ties == Ties::First {
            runs.sort_unstable_by_key(|run| run.above);
        }
    }

    /// The value means nothing once `runner` is interrupted.
    pub fn value(&self, metric: &Metric, runs: &[Run], runner: &Runner<'_>) -> f64 {
        let k = metric.cutoff.map_or(u64::MAX, u64::from);
        let Some(best) = runs.first().filter(|run| run.above < k) else { return 0.0 };
        let within = || runs.iter().take_while(|run| run.above < k);
        let found = || within().map(|run| run.targets_within(k)).sum::<f64>();
        let precisions = || {
            let add = |(sum, earlier), run: &Run| {
                (sum + run.precisions(k, earlier), earlier + run.targets)
            };
            within().fold((0.0, 0), add).0
        };
        let (all, capped) = (self.gains.len() as f64, k.min(self.gains.len() as u64));
        let value = match metric.kind {
            Kind::Hit => best.chance_of_hit(k),
            Kind::Mrr => best.reciprocal_of_first(k, runner),
            Kind::Recall => found() / all,
            Kind::RecallCapped | Kind::RecallPooled => found() / capped as f64,
            Kind::Precision => found() / k as f64,
            Kind::Map => precisions() / all,
            Kind::MapCapped => precisions() / capped as f64,
            Kind::Ndcg => {
                let earned = |run: &Run| {
                    run.gain * discounts(run.above, run.ranks_within(k)) / run.size as f64
                };
                let ideal =
                    (0..capped).zip(&self.gains).map(|(above, gain)| gain * discounts(above, 1));
                within().map(earned).sum::<f64>() / ideal.sum::<f64>()
            }
        };
        value.min(1.0)
    }
}

impl Run {
    fn ranks_within(&self, k: u64) -> u64 {
        self.size.min(k - self.above)
    }

    fn targets_within(&self, k: u64) -> f64 {
        self.targets as f64 * self.ranks_within(k) as f64 / self.size as f64
    }

    /// Adds up the chance that the i-th target is the first of them to land within the cutoff.
    fn chance_of_hit(&self, k: u64) -> f64 {
        let within = self.ranks_within(k);
        if within + self.targets > self.size {
            return 1.0;
        }
        (0..self.targets)
            .fold(0.0, |hit, i| hit + (1.0 - hit) * within as f64 / (self.size - i) as f64)
    }

    fn reciprocal_of_first(&self, k: u64, runner: &Runner<'_>) -> f64 {
        let within = self.ranks_within(k);
        if self.targets == 1 {
            return reciprocals(self.above, within) / self.size as f64;
        }
        let (mut sum, mut none_yet) = (0.0, 1.0);
        for step in 0..within {
            let here = self.targets as f64 / (self.size - step) as f64;
            sum += none_yet * here / (self.above + step + 1) as f64;
            none_yet *= 1.0 - here;
            // A tie can span billions of ranks.
            if none_yet < 1e-18 || step % (1 << 14) == 1 << 13 && runner.check().is_err() {
                break;
            }
        }
        sum
    }

    /// The expected sum of precision@r over the run's targets, after `earlier` better ones.
    ///
    /// The run's j-th rank holds a target with chance targets/size, and each of the j - 1 ranks
    /// before it then holds another with chance `crowding`.
    fn precisions(&self, k: u64, earlier: u64) -> f64 {
        let within = self.ranks_within(k);
        let crowding = (self.targets - 1) as f64 / (self.size - 1).max(1) as f64;
        let inverse = reciprocals(self.above, within);
        let others = within as f64 - (self.above + 1) as f64 * inverse;
        ((earlier + 1) as f64 * inverse + crowding * others) * self.targets as f64
            / self.size as f64
    }
}

/// The metric for each case, or NaN for a case that is left out.
pub fn per_case(
    ranks: &Ranks,
    metric: &Metric,
    ties: Ties,
    runner: &Runner<'_>,
) -> Result<Vec<f64>> {
    let mut open = false;
    let values = each_case(ranks, ties, |case, runs| {
        open |= case.is_open(metric);
        case.value(metric, runs, runner)
    });
    runner.check()?;
    if open {
        ranks.depth.check(&metric.name, metric.cutoff)?;
    }
    Ok(values)
}

/// How much the case counts in the metric's mean. All hits over the sum of min(k, R) is the mean of
/// capped recall, with each case weighted by its min(k, R).
pub(super) fn weight(ranks: &Ranks, case: usize, metric: &Metric) -> f64 {
    let own = ranks.weights.get(case).copied().unwrap_or(1.0);
    let Some(k) = metric.cutoff.filter(|_| metric.is_pooled()) else { return own };
    let targets = ranks.above.of(case).filter(|&slot| ranks.above.gain(slot) > 0.0);
    own * targets.count().min(k as usize) as f64
}

/// How much each case counts in the metric's mean; `None` if all count alike.
pub fn case_weights(ranks: &Ranks, metric: &Metric) -> Option<Vec<f64>> {
    let is_weighted = metric.is_pooled() || !ranks.weights.is_empty();
    is_weighted.then(|| (0..ranks.len()).map(|case| weight(ranks, case, metric)).collect())
}

/// The best target's rank from 1: infinite if none has a rank, NaN for a case that is left out.
pub fn positions(ranks: &Ranks, ties: Ties) -> Result<Vec<f64>> {
    if ties == Ties::Expected {
        bail!(
            "a tied target has no one position under expected ties, and a metric of its mean \
             position is wrong; use first, optimistic or pessimistic, or ask for per-case metrics"
        );
    }
    Ok(each_case(ranks, ties, |_, runs| {
        runs.first().map_or(f64::INFINITY, |run| (run.above + 1) as f64)
    }))
}

fn each_case(ranks: &Ranks, ties: Ties, mut value: impl FnMut(&Case, &[Run]) -> f64) -> Vec<f64> {
    let (mut case, mut runs) = (Case::default(), Vec::new());
    let mut compute = |index| {
        case.load(ranks, index);
        case.arrange(ties, &mut runs);
        if case.has_target() { value(&case, &runs) } else { f64::NAN }
    };
    let mut known = vec![None; BINS];
    (0..ranks.len())
        .map(|index| match bin(ranks, index) {
            Some(bin) => *known[bin].get_or_insert_with(|| compute(index)),
            None => compute(index),
        })
        .collect()
}

pub(super) const BINS: usize = 1024;

/// Cases with one untied target at the same rank have the same values, so they share a bin.
#[inline(always)]
pub(super) fn bin(ranks: &Ranks, case: usize) -> Option<usize> {
    let slots = ranks.above.of(case);
    // The three marks wrap around to the first bins.
    let bin = ranks.above.values[slots.start].wrapping_add(3) as usize;
    (slots.len() == 1 && bin < BINS && ranks.ties_of(slots.start) == [0, 0]).then_some(bin)
}
