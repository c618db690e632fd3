//! Where each target stands: all that any metric needs.

use crate::ids::{Index, Keys};
use crate::slots::append_sparse;
use crate::{Depth, Error, MOST_CANDIDATES, NEVER, NO_TARGET, Result, Slots, bail};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranks {
    /// For each target, how many candidates score higher, or a mark.
    pub above: Slots,
    /// For each target, how many candidates tie before it and after it; empty if none do.
    pub ties: Vec<[u32; 2]>,
    pub depth: Depth,
    pub keys: Keys,
    /// How much each case counts in a mean; empty if the cases have no weights.
    pub weights: Vec<f64>,
    /// The cases whose key had no prediction, in increasing order.
    pub missing: Vec<usize>,
    /// How many predictions had a key with no target.
    pub unmatched: u64,
}

impl Ranks {
    pub fn untied(above: Slots, depth: Depth) -> Self {
        Self { above, depth, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.above.cases()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn ties_of(&self, slot: usize) -> [u32; 2] {
        self.ties.get(slot).copied().unwrap_or_default()
    }

    pub fn has_target(&self, case: usize) -> bool {
        self.above.values[self.above.of(case)].iter().any(|&above| above != NO_TARGET)
    }

    pub fn append(&mut self, other: &Self) {
        let (cases, slots) = (self.len(), self.above.values.len());
        append_sparse(&mut self.ties, slots, &other.ties, other.above.values.len(), [0, 0]);
        self.above.append(&other.above);
        self.keys.append(&other.keys);
        self.weights.extend_from_slice(&other.weights);
        self.depth.merge(other.depth);
        self.missing.extend(other.missing.iter().map(|case| cases + case));
        self.unmatched += other.unmatched;
    }

    pub fn concat<'a>(parts: impl IntoIterator<Item = &'a Self, IntoIter: Clone>) -> Result<Self> {
        let parts = parts.into_iter();
        let mut whole = Self::default();
        whole.above.values.reserve(parts.clone().map(|part| part.above.values.len()).sum());
        for part in parts {
            if part.is_empty() {
                whole.depth.merge(part.depth);
                whole.unmatched += part.unmatched;
                continue;
            }
            if !whole.is_empty() && whole.keys.parts() != part.keys.parts() {
                bail!(
                    "cannot join ranks with different kinds of keys; give all of them keys of one \
                     shape, or none"
                );
            }
            if !whole.is_empty() && whole.weights.is_empty() != part.weights.is_empty() {
                bail!(
                    "cannot join ranks with weights to ranks with none; give all of them weights"
                );
            }
            whole.append(part);
        }
        whole.keys.validate(whole.len())?;
        Ok(whole)
    }

    /// The given cases, in the given order. Unmatched predictions belong to no case.
    pub fn take(&self, cases: impl Iterator<Item = usize> + Clone) -> Self {
        let keys = self.keys.take(cases.clone());
        let mut taken = Self { depth: self.depth, keys, ..Self::default() };
        for (index, case) in cases.enumerate() {
            let slots = self.above.of(case);
            if !self.ties.is_empty() {
                taken.ties.extend_from_slice(&self.ties[slots.clone()]);
            }
            taken.above.push(slots.map(|slot| (self.above.values[slot], self.above.gain(slot))));
            taken.weights.extend(self.weights.get(case));
            if self.missing.binary_search(&case).is_ok() {
                taken.missing.push(index);
            }
        }
        taken
    }

    /// Numbers the keys of all runs alike, from 0 by first appearance, by their first `parts`.
    pub fn number_keys(runs: &[&Self], parts: usize) -> Result<Vec<Vec<usize>>> {
        let mut index = Index::new(parts, runs.first().map_or(0, |run| run.len()));
        let mut numbers = Vec::new();
        for run in runs {
            let Some(columns) = run.keys.columns.get(..parts) else {
                bail!("the keys have too few parts");
            };
            numbers.push(
                index
                    .add_all(columns, 0..run.len())
                    .into_iter()
                    .map(|number| number as usize)
                    .collect(),
            );
        }
        Ok(numbers)
    }

    /// Checks ranks that came from outside: they must describe a ranking that can exist.
    pub fn validate(&self) -> Result<()> {
        let Slots { values, ends, gains } = &self.above;
        let fits = |length| length == 0 || length == values.len();
        if !(fits(gains.len()) && fits(self.ties.len()))
            || ends.first() == Some(&0)
            || ends.last().is_some_and(|&end| end != values.len())
            || !ends.is_sorted_by(|a, b| a < b)
            || !self.missing.is_sorted_by(|a, b| a < b)
            || self.missing.last().is_some_and(|&case| case >= self.len())
        {
            bail!("the arrays of counts do not fit together");
        }
        if !self.weights.is_empty() {
            check_weights(&self.weights, self.len())?;
        }
        let is_valid =
            |gain: f64, value: u32| gain.is_finite() && gain > 0.0 || gain == 0.0 && value == NEVER;
        if let Some((gain, _)) = gains.iter().zip(values).find(|(a, b)| !is_valid(**a, **b)) {
            bail!("the gain {gain} is not a positive number");
        }
        self.keys.validate(self.len())?;
        let mut places = Vec::new();
        (0..self.len()).try_for_each(|case| {
            places.clear();
            places.extend(self.above.of(case).filter(|&slot| values[slot] < NO_TARGET).map(
                |slot| {
                    let [before, after] = self.ties_of(slot).map(u64::from);
                    (u64::from(values[slot]), before, before + after + 1)
                },
            ));
            check_places(&mut places).map_err(|error| error.in_case(case))
        })
    }
}

/// An error's case is that of the weight.
pub fn check_weights(weights: &[f64], cases: usize) -> Result<()> {
    if weights.len() != cases {
        bail!("there are {} weights for {cases} cases; give one for each", weights.len());
    }
    // Within this range, no product or square of a sum overflows or loses digits.
    let is_valid = |weight: &f64| *weight == 0.0 || (1e-100..=1e100).contains(weight);
    match weights.iter().position(|weight| !is_valid(weight)) {
        Some(case) => {
            let shown = if weights[case].is_nan() {
                "empty".into()
            } else {
                format!("{:?}", weights[case])
            };
            let reason = format!("the weight is {shown}, but must be 0, or from 1e-100 to 1e100");
            Err(Error::value(reason).in_case(case))
        }
        None => Ok(()),
    }
}

/// Each place is the count above, the count tied before, and the size of the tie.
fn check_places(places: &mut [(u64, u64, u64)]) -> Result<()> {
    places.sort_unstable();
    if places.iter().any(|(above, _, size)| above + size > MOST_CANDIDATES as u64) {
        bail!("the counts add up to more than {MOST_CANDIDATES} candidates");
    }
    let follows = |a: &(u64, u64, u64), b: &(u64, u64, u64)| {
        a.0 + a.2 <= b.0 || (a.0 == b.0 && a.2 == b.2 && a.1 < b.1)
    };
    if !places.is_sorted_by(follows) {
        bail!("the counts put two targets in one place");
    }
    Ok(())
}
