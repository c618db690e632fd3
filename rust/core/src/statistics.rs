//! Intervals and tests for the mean of per-case values, with cases clustered into groups.
//!
//! Without groups each case is its own cluster, and the formulas are the usual ones.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rand_distr::{Binomial, Distribution};
use statrs::function::beta::beta_reg;

use crate::{Result, Runner, bail, blocks};

pub struct Sample {
    /// Each cluster's sum of values, each times its weight.
    sums: Vec<f64>,
    /// Each cluster's weight, or else its number of cases; empty if that is 1 for each.
    sizes: Vec<f64>,
    /// The sum of the sizes.
    cases: f64,
    mean: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inference {
    pub low: f64,
    pub high: f64,
    /// Two-sided, for a true mean of 0.
    pub p: f64,
}

#[derive(Clone, Copy)]
pub struct Resampling {
    pub count: usize,
    pub seed: u64,
}

impl Sample {
    /// `groups` numbers each case's cluster, below the number of cases. A cluster with a weight of
    /// 0 is left out.
    pub fn new(values: &[f64], groups: Option<&[usize]>, weights: Option<&[f64]>) -> Result<Self> {
        if !values.iter().all(|value| value.is_finite()) {
            bail!("a per-case value is not finite");
        }
        let (mut sums, mut sizes) = (values.to_vec(), Vec::new());
        let is_beyond = |group: &usize| *group >= values.len();
        if groups.is_some_and(|own| own.len() != values.len() || own.iter().any(is_beyond)) {
            bail!("groups must number the group of each of the {} cases", values.len());
        }
        if weights.is_some_and(|own| own.len() != values.len()) {
            bail!("there must be a weight for each of the {} cases", values.len());
        }
        if groups.is_some() || weights.is_some() {
            let mut clusters = vec![(0.0, 0.0); values.len()];
            for (case, value) in values.iter().enumerate() {
                let (sum, size) = &mut clusters[groups.map_or(case, |groups| groups[case])];
                let weight = weights.map_or(1.0, |weights| weights[case]);
                *sum += weight * value;
                *size += weight;
            }
            (sums, sizes) = clusters.into_iter().filter(|&(_, size)| size > 0.0).unzip();
        }
        if sums.len() < 2 {
            let unit = if groups.is_some() { "groups" } else { "cases" };
            bail!(
                "too few {unit} for a test or an interval: it takes at least 2, not {}",
                sums.len()
            );
        }
        let cases = if sizes.is_empty() { values.len() as f64 } else { sizes.iter().sum() };
        Ok(Self { mean: sums.iter().sum::<f64>() / cases, sums, sizes, cases })
    }

    pub fn mean(&self) -> f64 {
        self.mean
    }

    pub fn clusters(&self) -> usize {
        self.sums.len()
    }

    /// The cluster-robust standard error, with the usual correction for few clusters.
    pub fn standard_error(&self) -> f64 {
        let size = |cluster: usize| self.sizes.get(cluster).copied().unwrap_or(1.0);
        let residuals = self.sums.iter().enumerate().map(|(at, sum)| sum - size(at) * self.mean);
        let clusters = self.clusters() as f64;
        (residuals.map(|r| r * r).sum::<f64>() * clusters / (clusters - 1.0)).sqrt() / self.cases
    }

    pub fn t_test(&self, alpha: f64) -> Inference {
        let freedom = self.clusters() as f64 - 1.0;
        let error = self.standard_error();
        let margin = critical_value(alpha, freedom) * error;
        let p = match self.mean {
            0.0 => 1.0,
            mean => two_tails(mean / error, freedom),
        };
        Inference { low: self.mean - margin, high: self.mean + margin, p }
    }

    /// The p-value from flipping the sign of whole clusters: exact if there are no more sign
    /// patterns than resamples.
    pub fn permutation_p(&self, plan: Resampling, runner: &Runner<'_>) -> Result<f64> {
        let moving: Vec<f64> = self.sums.iter().copied().filter(|&sum| sum != 0.0).collect();
        let total: f64 = moving.iter().sum();
        // A pattern that ties with the observed one must count, however its sum was rounded.
        let observed = total.abs() - 1e-12 * moving.iter().map(|sum| sum.abs()).sum::<f64>();
        let patterns = 1usize.checked_shl(moving.len() as u32).filter(|&all| all <= plan.count);
        let plan = Resampling { count: patterns.unwrap_or(plan.count), ..plan };
        // The sums of all subsets of each four clusters turn four additions into one.
        let subset = |four: &[f64], bits: usize| {
            (0..four.len()).filter(|at| bits >> at & 1 == 1).map(|at| four[at]).sum()
        };
        let tables: Vec<[f64; 16]> =
            moving.chunks(4).map(|four| std::array::from_fn(|bits| subset(four, bits))).collect();
        let sums = resample(plan, tables.len(), runner, |number, random| {
            let mut flipped = [0.0; 4];
            for tables in tables.chunks(16) {
                let bits = if patterns.is_some() { number as u64 } else { random.next_u64() };
                for (at, table) in tables.iter().enumerate() {
                    flipped[at % 4] += table[(bits >> (4 * at)) as usize & 15];
                }
            }
            total - 2.0 * flipped.iter().sum::<f64>()
        })?;
        let extreme = sums.iter().filter(|sum| sum.abs() >= observed).count();
        let own = usize::from(patterns.is_none());
        Ok((extreme + own) as f64 / (plan.count + own) as f64)
    }

    /// The percentile bootstrap over whole clusters, and the p-value that inverts its interval.
    pub fn bootstrap(
        &self,
        alpha: f64,
        plan: Resampling,
        runner: &Runner<'_>,
    ) -> Result<Inference> {
        let mut means = if self.sizes.is_empty() {
            let urn = Urn::of(self.sums.iter().map(|&sum| [sum]).collect());
            resample(plan, self.clusters(), runner, |_, random| {
                urn.draw_sum(random)[0] / self.cases
            })?
        } else {
            let urn = Urn::of(
                self.sums.iter().zip(&self.sizes).map(|(&sum, &size)| [sum, size]).collect(),
            );
            resample(plan, self.clusters(), runner, |_, random| {
                let [sum, size] = urn.draw_sum(random);
                sum / size
            })?
        };
        means.sort_unstable_by(f64::total_cmp);
        let quantile = |share: f64| {
            let at = share * (means.len() - 1) as f64;
            let (below, above) = (means[at.floor() as usize], means[at.ceil() as usize]);
            below + (above - below) * at.fract()
        };
        let noise = 1e-12 * self.sums.iter().map(|sum| sum.abs()).sum::<f64>() / self.cases;
        let tail = means
            .iter()
            .filter(|&&mean| mean <= noise)
            .count()
            .min(means.iter().filter(|&&mean| mean >= -noise).count());
        let p = (2.0 * (tail + 1) as f64 / (plan.count + 1) as f64).min(1.0);
        Ok(Inference { low: quantile(alpha / 2.0), high: quantile(1.0 - alpha / 2.0), p })
    }
}

/// The chance that Student's t lies further from 0 than `t`.
fn two_tails(t: f64, freedom: f64) -> f64 {
    let square = t * t;
    if square == f64::INFINITY {
        return 0.0;
    }
    if freedom < 5000.0 {
        // Of the two equal forms, the one whose argument is not close to 1.
        return match square < 1.0 {
            true => 1.0 - beta_reg(0.5, freedom / 2.0, square / (freedom + square)),
            false => beta_reg(freedom / 2.0, 0.5, freedom / (freedom + square)),
        };
    }
    // The incomplete beta function loses digits here, where Hill's (1970) normal deviate gains
    // them.
    let (y, b) = ((freedom - 0.5) * (square / freedom).ln_1p(), 48.0 * (freedom - 0.5).powi(2));
    let correction = (((0.4 * y + 3.3) * y + 24.0) * y + 85.5) / (0.8 * y * y + 100.0 + b);
    libm::erfc((1.0 + (y + 3.0 - correction) / b) * (y / 2.0).sqrt())
}

/// The t with `alpha` in its two tails, by bisection.
fn critical_value(alpha: f64, freedom: f64) -> f64 {
    let (mut low, mut high) = (0.0, 1.0);
    while two_tails(high, freedom) > alpha {
        (low, high) = (high, 2.0 * high);
    }
    for _ in 0..52 {
        let middle = (low + high) / 2.0;
        *(if two_tails(middle, freedom) > alpha { &mut low } else { &mut high }) = middle;
    }
    high
}

/// Draws rows with replacement, as many as there are.
///
/// Most rows of a metric repeat a few values. One binomial draw tells how often each of those
/// comes up, and only the rare rows are drawn one by one.
struct Urn<const N: usize> {
    common: Vec<([f64; N], u64)>,
    rare: Vec<[f64; N]>,
    rows: u64,
}

impl<const N: usize> Urn<N> {
    /// A binomial draw takes about as long as this many plain ones.
    const WORTHWHILE: usize = 100;

    fn of(mut rows: Vec<[f64; N]>) -> Self {
        rows.sort_unstable_by_key(|row| row.map(f64::to_bits));
        let (common, rare): (Vec<_>, Vec<_>) =
            rows.chunk_by(|a, b| a == b).partition(|same| same.len() >= Self::WORTHWHILE);
        let common = common.into_iter().map(|same| (same[0], same.len() as u64)).collect();
        Self { common, rare: rare.concat(), rows: rows.len() as u64 }
    }

    fn draw_sum(&self, random: &mut Xoshiro256PlusPlus) -> [f64; N] {
        let (mut sum, mut draws, mut rows) = ([0.0; N], self.rows, self.rows);
        for &(row, copies) in &self.common {
            let times = Binomial::new(draws, copies as f64 / rows as f64)
                .expect("a share is a chance")
                .sample(random);
            sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * times as f64);
            (draws, rows) = (draws - times, rows - copies);
        }
        let rare = draw_sum(&self.rare, draws as usize, random);
        std::array::from_fn(|at| sum[at] + rare[at])
    }
}

/// The sum of so many draws with replacement.
fn draw_sum<const N: usize>(
    rows: &[[f64; N]],
    draws: usize,
    random: &mut Xoshiro256PlusPlus,
) -> [f64; N] {
    let count = rows.len() as u128;
    // The low half of the product is still uniform, and serves for the next draw. Using no more
    // than 48 of a word's 64 bits keeps the bias far below the resampling error.
    let draw = |word: &mut u64, sum: &mut [f64; N]| {
        let product = u128::from(*word) * count;
        *word = product as u64;
        sum.iter_mut().zip(rows[(product >> 64) as usize]).for_each(|(sum, value)| *sum += value);
    };
    let (mut sums, mut left) = ([[0.0; N]; 4], draws);
    while left >= 4 && count <= 1 << 24 {
        let [mut first, mut second] = [random.next_u64(), random.next_u64()];
        let [a, b, c, d] = &mut sums;
        draw(&mut first, a);
        draw(&mut second, b);
        draw(&mut first, c);
        draw(&mut second, d);
        left -= 4;
    }
    (0..left).for_each(|_| draw(&mut random.next_u64(), &mut sums[0]));
    std::array::from_fn(|at| sums.iter().map(|sum| sum[at]).sum())
}

/// Each resample has a generator of its own, so the result does not depend on the threads.
fn resample(
    plan: Resampling,
    steps: usize,
    runner: &Runner<'_>,
    statistic: impl Fn(usize, &mut Xoshiro256PlusPlus) -> f64 + Sync,
) -> Result<Vec<f64>> {
    let first_seed = Xoshiro256PlusPlus::seed_from_u64(plan.seed).next_u64();
    let jobs = blocks(0..plan.count, (1 << 20) / steps.max(1));
    let parts = runner.map(plan.count.saturating_mul(steps * 16), jobs, |numbers| {
        let one = |number| {
            statistic(
                number,
                &mut Xoshiro256PlusPlus::seed_from_u64(first_seed.wrapping_add(number as u64)),
            )
        };
        Ok(numbers.map(one).collect::<Vec<_>>())
    })?;
    Ok(parts.concat())
}
