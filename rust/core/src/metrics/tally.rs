//! Running totals of metrics. They are integers, so every order of adding gives the same bits.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::case::{BINS, Case, Run, bin, weight};
use super::exact_sum::ExactSum;
use super::{Metric, Ties};
use crate::{Depth, NO_TARGET, Ranks, Result, Runner, bail, blocks};

/// A value of 1 in fixed point. It leaves room for 2^44 cases.
const ONE: f64 = (1u128 << 84) as f64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    metrics: Vec<Metric>,
    ties: Ties,
    totals: Vec<Total>,
    depth: Depth,
    cases: u64,
    tied: u64,
    skipped: u64,
    missing: u64,
    unmatched: u64,
    /// How many of the cases came with a weight.
    #[serde(default)]
    weighted: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Total {
    /// Under the chosen, the pessimistic and the optimistic rule.
    sums: [u128; 3],
    /// Some case's value depends on ranks past the known depth.
    open: bool,
    /// It takes the place of `sums` where cases count unequally.
    #[serde(default)]
    weighted: WeightedTotal,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct WeightedTotal {
    sums: [ExactSum; 3],
    weight: ExactSum,
}

impl WeightedTotal {
    fn add(&mut self, values: [f64; 3], weight: f64) {
        self.sums.iter_mut().zip(values).for_each(|(sum, value)| sum.add(value * weight));
        self.weight.add(weight);
    }

    fn merge(&mut self, other: &Self) {
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, added)| sum.merge(added));
        self.weight.merge(&other.weight);
    }

    fn means(&self, metric: &str) -> Result<[f64; 3]> {
        let weight = self.weight.value();
        if weight == 0.0 {
            bail!("{metric} has no value: every case has a weight of 0, or no target");
        }
        Ok(self.sums.each_ref().map(|sum| (sum.value() / weight).min(1.0)))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    pub name: String,
    pub mean: f64,
    /// Under the pessimistic and the optimistic rule.
    pub tie_range: (f64, f64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub figures: Vec<Figure>,
    pub cases: u64,
    pub notes: [(&'static str, u64); 4],
    pub ties: Ties,
    pub depth: Option<u32>,
    pub is_weighted: bool,
}

/// `value * ONE` for a value in [0, 1], by shifting its bits: the cast is a slow library call.
#[inline]
fn fixed(value: f64) -> u128 {
    let (exponent, fraction) = ((value.to_bits() >> 52) as u32, value.to_bits() & ((1 << 52) - 1));
    (u128::from(fraction | 1 << 52) << 32).checked_shr(1023u32.wrapping_sub(exponent)).unwrap_or(0)
}

impl Tally {
    pub fn new(names: &[impl AsRef<str>], ties: Ties) -> Result<Self> {
        let mut metrics: Vec<Metric> = Vec::new();
        for name in names {
            let metric = name.as_ref().parse()?;
            if !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        if metrics.is_empty() {
            bail!("no metric was asked for; name at least one, such as hit@20");
        }
        Ok(Self::starting(metrics, ties))
    }

    fn starting(metrics: Vec<Metric>, ties: Ties) -> Self {
        let (totals, depth) = (vec![Total::default(); metrics.len()], Depth::default());
        Self {
            metrics,
            ties,
            totals,
            depth,
            cases: 0,
            tied: 0,
            skipped: 0,
            missing: 0,
            unmatched: 0,
            weighted: 0,
        }
    }

    /// A tally of the same metrics, with no cases.
    pub fn emptied(&self) -> Self {
        Self::starting(self.metrics.clone(), self.ties)
    }

    pub fn names(&self) -> Vec<&str> {
        self.metrics.iter().map(|metric| metric.name.as_str()).collect()
    }

    /// The largest cutoff, if every metric has one.
    pub fn deepest_cutoff(&self) -> Option<u32> {
        self.metrics.iter().try_fold(0, |deepest: u32, metric| Some(deepest.max(metric.cutoff?)))
    }

    /// Adds the cases on the calling thread. After an interruption the totals mean nothing.
    pub fn add(&mut self, ranks: &Ranks, runner: &Runner<'_>) -> Result<()> {
        self.add_cases(ranks, 0..ranks.len(), runner);
        self.add_notes(ranks);
        runner.check()
    }

    /// Like [`Self::add`], on several threads. If it is interrupted, nothing has been added.
    pub fn add_in_parallel(&mut self, ranks: &Ranks, runner: &Runner<'_>) -> Result<()> {
        let plain = !self.is_weighted(ranks) && ranks.ties.is_empty() && ranks.above.is_single();
        let cost = if plain { 16 } else { 256 * self.metrics.len() };
        let slots = ranks.above.values.len();
        // A job works out each of its bins once, so it pays to have few.
        let job_slots = ((1 << 20) / cost).max(slots / (8 * runner.threads())).min(1 << 16);
        let jobs = blocks(0..ranks.len(), job_slots * ranks.len() / slots.max(1));
        let parts = runner.fold(
            slots * cost,
            jobs,
            || self.emptied(),
            |part, cases| {
                part.add_cases(ranks, cases, runner);
                Ok(())
            },
        )?;
        parts.iter().try_for_each(|part| self.merge(part))?;
        self.add_notes(ranks);
        Ok(())
    }

    /// Whether cases count unequally in some metric.
    fn is_weighted(&self, ranks: &Ranks) -> bool {
        !ranks.weights.is_empty() || self.metrics.iter().any(Metric::is_pooled)
    }

    /// Replaces what the ranks have said of their depth.
    pub fn set_depth(&mut self, depth: Depth) {
        self.depth = depth;
    }

    /// How many cases have been scored.
    pub fn cases(&self) -> u64 {
        self.cases
    }

    fn add_notes(&mut self, ranks: &Ranks) {
        self.depth.merge(ranks.depth);
        self.missing += ranks.missing.len() as u64;
        self.skipped -=
            ranks.missing.iter().filter(|&&case| !ranks.has_target(case)).count() as u64;
        self.unmatched += ranks.unmatched;
    }

    fn add_cases(&mut self, ranks: &Ranks, cases: Range<usize>, runner: &Runner<'_>) {
        let (mut case, mut runs) = (Case::default(), Default::default());
        if self.is_weighted(ranks) {
            for index in cases {
                case.load(ranks, index);
                self.add_case(&case, ranks, index, 1, &mut runs, runner);
            }
            return;
        }
        let worthless = self.deepest_cutoff().unwrap_or(NO_TARGET)..NO_TARGET;
        // Each bin's number of cases, and one of them.
        let mut bins = vec![(0, 0); BINS.min(2 * cases.len())];
        for index in cases {
            if let Some(bin) = bin(ranks, index).filter(|&bin| bin < bins.len()) {
                bins[bin] = (bins[bin].0 + 1, index);
            } else if ranks.above.values[ranks.above.of(index)]
                .iter()
                .all(|at| worthless.contains(at))
            {
                self.cases += 1;
            } else {
                case.load(ranks, index);
                self.add_case(&case, ranks, index, 1, &mut runs, runner);
            }
        }
        for (times, index) in bins.into_iter().filter(|&(times, _)| times > 0) {
            case.load(ranks, index);
            self.add_case(&case, ranks, index, times, &mut runs, runner);
        }
    }

    /// `case` holds the case of `ranks` at `index`. Only unweighted cases come several `times`.
    fn add_case(
        &mut self,
        case: &Case,
        ranks: &Ranks,
        index: usize,
        times: u64,
        runs: &mut [Vec<Run>; 3],
        runner: &Runner<'_>,
    ) {
        if !case.has_target() {
            self.skipped += times;
            return;
        }
        let (is_tied, mut rule_matters) = (case.is_tied(), false);
        let has_weight = !ranks.weights.is_empty();
        let rules = [self.ties, Ties::Pessimistic, Ties::Optimistic];
        for (rule, runs) in rules.into_iter().zip(&mut *runs).take(if is_tied { 3 } else { 1 }) {
            case.arrange(rule, runs);
        }
        for (metric, total) in self.metrics.iter().zip(&mut self.totals) {
            let value = |rule: usize| case.value(metric, &runs[rule], runner);
            let mut values = [0.0; 3];
            if is_tied {
                values = [0.0, value(1), value(2)];
                // Where the order cannot matter, every rule gives the very same bits.
                values[0] = if values[1] == values[2] { values[1] } else { value(0) };
                rule_matters |= values[1] != values[2];
            } else {
                values.fill(value(0));
            }
            if has_weight || metric.is_pooled() {
                total.weighted.add(values, weight(ranks, index, metric));
            } else {
                let sums = total.sums.iter_mut().zip(values);
                sums.for_each(|(sum, value)| *sum += fixed(value) * u128::from(times));
            }
            total.open |= case.is_open(metric);
        }
        self.cases += times;
        self.weighted += u64::from(has_weight);
        self.tied += times * u64::from(rule_matters);
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.metrics.len() != other.metrics.len()
            || !self.metrics.iter().all(|metric| other.metrics.contains(metric))
            || self.ties != other.ties
        {
            let describe =
                |tally: &Self| format!("{} with ties {}", tally.names().join(", "), tally.ties);
            bail!(
                "cannot merge an evaluator of {} into one of {}; give both the same settings",
                describe(other),
                describe(self)
            );
        }
        if self.cases > 0 && other.cases > 0 && (self.weighted > 0) != (other.weighted > 0) {
            bail!("cannot add cases with weights to cases with none; give all of them weights");
        }
        for (metric, total) in self.metrics.iter().zip(&mut self.totals) {
            let twins = other.metrics.iter().zip(&other.totals).filter(|(twin, _)| *twin == metric);
            for (_, added) in twins {
                total.sums.iter_mut().zip(added.sums).for_each(|(sum, added)| *sum += added);
                total.weighted.merge(&added.weighted);
                total.open |= added.open;
            }
        }
        self.depth.merge(other.depth);
        self.cases += other.cases;
        self.weighted += other.weighted;
        self.tied += other.tied;
        self.skipped += other.skipped;
        self.missing += other.missing;
        self.unmatched += other.unmatched;
        Ok(())
    }

    pub fn summary(&self) -> Result<Summary> {
        if self.cases == 0 {
            match self.skipped + self.missing {
                0 => bail!("there are no cases to score; give at least one"),
                count => bail!(
                    "there are no cases to score: all {count} were left out, with no target to rank"
                ),
            }
        }
        let figure = |(metric, total): (&Metric, &Total)| {
            if total.open {
                self.depth.check(&metric.name, metric.cutoff)?;
            }
            let [mean, worst, best] = match self.weighted > 0 || metric.is_pooled() {
                true => total.weighted.means(&metric.name)?,
                false => total.sums.map(|sum| sum as f64 / ONE / self.cases as f64),
            };
            Ok(Figure { name: metric.name.clone(), mean, tie_range: (worst, best) })
        };
        Ok(Summary {
            figures: self.metrics.iter().zip(&self.totals).map(figure).collect::<Result<_>>()?,
            cases: self.cases,
            notes: [
                ("tied", self.tied),
                ("skipped", self.skipped),
                ("missing", self.missing),
                ("unmatched", self.unmatched),
            ],
            ties: self.ties,
            depth: self.depth.known(),
            is_weighted: self.weighted > 0,
        })
    }
}
