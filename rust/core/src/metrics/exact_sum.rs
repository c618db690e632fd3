//! A sum of floats of any size that never rounds, and so is the same in every order.

use serde::{Deserialize, Serialize};

/// The exponents that share one integer. It leaves room for 2^43 terms.
const BIN_WIDTH: u64 = 32;

/// For each bin of exponents in use, in rising order, its number and the sum of its terms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ExactSum(Vec<(u8, u128)>);

impl ExactSum {
    /// `term` is finite and not negative. Subnormal numbers count as 0.
    #[inline]
    pub fn add(&mut self, term: f64) {
        if term.is_normal() {
            let (exponent, fraction) = (term.to_bits() >> 52, term.to_bits() & ((1 << 52) - 1));
            let shifted = u128::from(fraction | 1 << 52) << (exponent % BIN_WIDTH);
            self.add_to_bin((exponent / BIN_WIDTH) as u8, shifted);
        }
    }

    #[inline]
    fn add_to_bin(&mut self, bin: u8, amount: u128) {
        match self.0.binary_search_by_key(&bin, |&(own, _)| own) {
            Ok(at) => self.0[at].1 += amount,
            Err(at) => self.0.insert(at, (bin, amount)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&(bin, amount)| self.add_to_bin(bin, amount));
    }

    pub fn value(&self) -> f64 {
        let term = |&(bin, amount): &(u8, u128)| {
            libm::ldexp(amount as f64, i32::from(bin) * BIN_WIDTH as i32 - 1075)
        };
        self.0.iter().map(term).fold(0.0, |sum, term| sum + term)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_terms_are_not_lost_beside_a_large_one() {
        let mut sum = ExactSum::default();
        sum.add(2f64.powi(60));
        (0..1024).for_each(|_| sum.add(0.25));
        sum.add(0.0);
        assert_eq!(sum.value(), 2f64.powi(60) + 256.0);
    }
}
