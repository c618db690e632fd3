//! Sums of 1/r and 1/log2(r + 1) over a run of ranks, in time that does not grow with the run.

use std::f64::consts::LN_2;
use std::sync::LazyLock;

/// Past this rank, Euler-Maclaurin with one correction term is exact to about 1e-13.
const TABLED: u64 = 1024;

struct Series {
    term: fn(f64) -> f64,
    slope: fn(f64) -> f64,
    integral: fn(f64, f64) -> f64,
    /// Each rank's term, and the sum of the terms up to it.
    table: Vec<(f64, f64)>,
}

impl Series {
    fn new(term: fn(f64) -> f64, slope: fn(f64) -> f64, integral: fn(f64, f64) -> f64) -> Self {
        let mut table = vec![(0.0, 0.0)];
        for rank in 1..=TABLED as usize {
            let value = term(rank as f64);
            table.push((value, table[rank - 1].1 + value));
        }
        Self { term, slope, integral, table }
    }

    #[inline]
    fn sum(&self, above: u64, count: u64) -> f64 {
        let last = above + count;
        if count == 1 {
            return self
                .table
                .get(last as usize)
                .map_or_else(|| (self.term)(last as f64), |at| at.0);
        }
        let up_to = |rank: u64| self.table[rank.min(TABLED) as usize].1;
        let mut sum = up_to(last) - up_to(above);
        if last > TABLED {
            let (from, to) = (above.max(TABLED) as f64, last as f64);
            sum += (self.integral)(from, to)
                + ((self.term)(to) - (self.term)(from)) / 2.0
                + ((self.slope)(to) - (self.slope)(from)) / 12.0;
        }
        sum
    }
}

/// The sum of 1/r over the `count` ranks that follow `above`.
#[inline]
pub fn reciprocals(above: u64, count: u64) -> f64 {
    static SERIES: LazyLock<Series> = LazyLock::new(|| {
        Series::new(|r| 1.0 / r, |r| -1.0 / (r * r), |from, to| ((to - from) / from).ln_1p())
    });
    SERIES.sum(above, count)
}

/// The sum of 1/log2(r + 1) over the `count` ranks that follow `above`.
#[inline]
pub fn discounts(above: u64, count: u64) -> f64 {
    static SERIES: LazyLock<Series> = LazyLock::new(|| {
        Series::new(
            |r| 1.0 / (r + 1.0).log2(),
            |r| -LN_2 / ((r + 1.0) * (r + 1.0).ln().powi(2)),
            |from, to| LN_2 * log_integral(from + 1.0, to + 1.0),
        )
    });
    SERIES.sum(above, count)
}

/// li(to) - li(from), with the difference taken inside li's power series so that nothing cancels.
fn log_integral(from: f64, to: f64) -> f64 {
    let (low, step) = (from.ln(), ((to - from) / from).ln_1p());
    // At step n: `power` is low^n / n!, and `gap` is ((low + step)^n - low^n) / n!.
    let (mut sum, mut power, mut gap) = ((step / low).ln_1p(), 1.0, 0.0);
    for n in (1..200).map(f64::from) {
        gap = ((low + step) * gap + step * power) / n;
        power *= low / n;
        sum += gap / n;
        if gap < sum * 1e-17 {
            break;
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_match_term_by_term() {
        for above in [0, 7, 1000, 1023, 1024, 1025, 43_000, 4_000_000_000] {
            for count in [1, 2, 3, 24, 25, 1000, 200_000] {
                let ranks = || (above + 1..=above + count).rev().map(|rank| rank as f64);
                let plain: f64 = ranks().map(|rank| 1.0 / rank).sum();
                assert!((reciprocals(above, count) / plain - 1.0).abs() < 1e-11);
                let plain: f64 = ranks().map(|rank| 1.0 / (rank + 1.0).log2()).sum();
                assert!((discounts(above, count) / plain - 1.0).abs() < 1e-11);
            }
        }
    }
}
