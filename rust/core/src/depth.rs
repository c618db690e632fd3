//! How far down the rankings are known, and so which cutoffs can be answered.

use serde::{Deserialize, Serialize};

use crate::{Error, Hint, Result, bail};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Depth {
    /// The longest list seen, and the most items that exclusions took from a list of that length
    /// that lacks a target. A shorter list is taken to be complete.
    pub longest: Option<(u32, u32)>,
    /// The depth that the user gave for lists.
    pub declared: Option<u32>,
    /// Counting stopped here, although the ranking goes on.
    pub stopped: Option<u32>,
}

fn least(a: Option<u32>, b: Option<u32>) -> Option<u32> {
    a.into_iter().chain(b).min()
}

impl Depth {
    pub fn of_lists(longest: (u32, u32), declared: Option<u32>) -> Self {
        Self { longest: declared.is_none().then_some(longest), declared, stopped: None }
    }

    /// The depth that both inputs would have had as one batch.
    pub fn merge(&mut self, other: Self) {
        self.longest = self.longest.max(other.longest);
        self.declared = least(self.declared, other.declared);
        self.stopped = least(self.stopped, other.stopped);
    }

    pub fn known(&self) -> Option<u32> {
        let seen = self.longest.map(|(length, removed)| length.saturating_sub(removed));
        least(seen, least(self.declared, self.stopped))
    }

    /// Refuses a metric that targets past the known depth could change.
    pub fn check(&self, metric: &str, cutoff: Option<u32>) -> Result<()> {
        if let Some(depth) = self.stopped.filter(|&depth| cutoff.is_none_or(|k| k > depth)) {
            bail!(
                "{metric} needs ranks past depth {depth}, where counting stopped; \
                 ask for a cutoff of at most {depth}, or rank again with a larger depth or none"
            );
        }
        let (Some(k), Some(depth)) = (cutoff, self.known()) else { return Ok(()) };
        if k <= depth {
            return Ok(());
        }
        let reason = match self.longest {
            Some((length, removed)) if removed > 0 => format!(
                "the longest list has {length} items, and exclusions leave only {depth} in some"
            ),
            _ => format!("the rankings are known only to depth {depth}"),
        };
        let reason = format!(
            "{metric} is refused: {reason}, so a target that is absent could still be in the top \
             {k}; ask for a cutoff of at most {depth}"
        );
        Err(Error::value(reason)
            .hint(Hint::set("depth", i64::from(k)).because("to count short lists as misses")))
    }
}
