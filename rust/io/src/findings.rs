//! What can be judged only once every row has been seen, on one machine or on many.

use ranktally_core::cases::Choice;
use ranktally_core::ids::{Id, Ids};
use ranktally_core::{Error, Result, bail};
use serde::{Deserialize, Serialize};

use crate::cells::Spelling;

/// Something to show in a message. The least is kept, so that it does not depend on timing.
pub type Example = Option<String>;

pub fn keep_least(kept: &mut Example, other: Example) {
    *kept = kept.take().into_iter().chain(other).min();
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    pub any_key_matched: bool,
    pub missing: u64,
    pub missing_key: Example,
    pub unmatched_key: Example,
    pub any_target_found: bool,
    /// An id that is a number and one that is not, among the predictions and among the targets.
    pub items: [Example; 2],
    pub targets: [Example; 2],
    /// Whether some list's scores fall, and whether some list's rise.
    pub directions: [bool; 2],
    pub has_rank_below_one: bool,
    /// A key that has lost rows, if ranks start at 0 and if they start at 1.
    pub gaps: [Example; 2],
}

pub const MIXED_DIRECTIONS: &str = "the scores rise in some lists and fall in others, so the lists were not ranked; sort each list, best first";

/// An id that is a number, if one is among the first, and any id that is not.
pub fn examples(ids: &Ids<'_>) -> [Example; 2] {
    let number = ids.iter().take(64).find(|id| matches!(id.as_number(), Id::Int(_)));
    let word = ids.has_word().then(|| ids.iter().find(|id| matches!(id.as_number(), Id::Text(_))));
    [number, word.flatten()].map(|id| id.map(|id| id.to_string()))
}

impl Findings {
    pub fn merge(&mut self, other: Self) {
        self.any_key_matched |= other.any_key_matched;
        self.missing += other.missing;
        self.any_target_found |= other.any_target_found;
        self.has_rank_below_one |= other.has_rank_below_one;
        self.directions = [0, 1].map(|way| self.directions[way] | other.directions[way]);
        keep_least(&mut self.missing_key, other.missing_key);
        keep_least(&mut self.unmatched_key, other.unmatched_key);
        let ours = self.items.iter_mut().chain(&mut self.targets).chain(&mut self.gaps);
        ours.zip([other.items, other.targets, other.gaps].concat())
            .for_each(|(kept, other)| keep_least(kept, other));
    }

    pub fn check(&self, on_missing: Choice, close_gaps: bool, spelling: Spelling) -> Result<()> {
        if let (false, Some(ours), Some(theirs)) =
            (self.any_key_matched, &self.unmatched_key, &self.missing_key)
        {
            bail!(
                "the predictions and the targets have no key in common: the predictions have {ours} \
                 and the targets {theirs}. Check that they belong together, or name the key with \
                 columns={{\"key\": \"NAME\"}}"
            );
        }
        if let (Choice::Error, Some(key)) = (on_missing, &self.missing_key) {
            let count = if self.missing == 1 {
                "1 key has".into()
            } else {
                format!("{} keys have", self.missing)
            };
            bail!(
                "{count} a target but no prediction, such as {key}; is a part of the dump lost? Use \
                 on_missing=\"miss\" to count them as misses, or on_missing=\"skip\" to leave them out"
            );
        }
        if self.directions == [true, true] {
            bail!("{MIXED_DIRECTIONS}");
        }
        if let Some(gap) =
            self.gaps[usize::from(!self.has_rank_below_one)].as_ref().filter(|_| !close_gaps)
        {
            bail!(
                "{gap}, so rows were filtered out or lost; use close_gaps=True to rank the rows that are there"
            );
        }
        match (&self.items, &self.targets, self.any_target_found) {
            _ if spelling == Spelling::Text => Ok(()),
            ([Some(item), None], [_, Some(target)], _)
            | ([None, Some(item)], [Some(target), None], false) => Err(Error::wrong_type(format!(
                "the predicted ids look like {item} but a target is {target}, and integer ids \
                     (int) never match text ids (str). Write both alike, or use ids=\"text\" if \
                     such a target is a real miss"
            ))),
            _ => Ok(()),
        }
    }
}
