//! Finds the case of each key, and keeps track of which cases have had their ranking.

use std::sync::Mutex;

use foldhash::HashMap;
use ranktally_core::Result;
use ranktally_core::ids::{ABSENT, Ids, Index, Key};

/// The case of the key in each of `rows`, or `ABSENT`. An error's case is its row.
pub fn find_cases(
    index: &Index,
    keys: &[Ids<'_>],
    rows: impl ExactSizeIterator<Item = usize> + Clone,
    check_spelling: bool,
) -> Result<Vec<u32>> {
    let cases = index.find_all(keys, rows.clone());
    let mut both = keys.iter().zip(index.columns());
    if check_spelling && both.any(|(ours, theirs)| ours.may_spell_differently(theirs)) {
        for (row, _) in rows.zip(&cases).filter(|(_, case)| **case == ABSENT) {
            let key = Key { columns: keys, row };
            let twin = index
                .find_as_number(key.parts())
                .into_iter()
                .flat_map(|case| index.key(case).parts());
            if let Some((ours, theirs)) =
                key.parts().zip(twin).find(|(ours, theirs)| ours != theirs)
            {
                return Err(ours.spelled_differently(theirs).in_case(row));
            }
        }
    }
    Ok(cases)
}

/// A bit for each case that has had its ranking; or, if the rankings are in groups, for each case
/// in each group.
#[derive(Default)]
pub struct Claims {
    words: Mutex<Vec<u64>>,
    /// By the number of the word and the group. A group may have few of the cases.
    grouped: Mutex<HashMap<(u32, u32), u64>>,
}

/// Sets the case's bit in its word, and says whether it was set already.
fn set_bit(word: &mut u64, case: u32) -> bool {
    let bit = 1 << (case % 64);
    std::mem::replace(word, *word | bit) & bit != 0
}

impl Claims {
    /// Claims the cases, and returns the place among them of the first that was taken already.
    /// `groups` has one for each, or is empty.
    pub fn claim(&self, cases: &[u32], groups: &[u32]) -> Option<usize> {
        if !groups.is_empty() {
            let mut words = self.grouped.lock().unwrap();
            let mut both = cases.iter().zip(groups);
            return both.position(|(&case, &group)| {
                set_bit(words.entry((case / 64, group)).or_default(), case)
            });
        }
        let needed = cases.iter().max().map_or(0, |&last| last as usize / 64 + 1);
        let mut words = self.words.lock().unwrap();
        if words.len() < needed {
            words.resize(needed, 0);
        }
        cases.iter().position(|&case| set_bit(&mut words[case as usize / 64], case))
    }

    /// For rankings that are in no groups.
    pub fn unclaimed(&self, cases: usize) -> Vec<u32> {
        let words = self.words.lock().unwrap();
        let is_free = |&case: &u32| {
            words.get(case as usize / 64).is_none_or(|word| word >> (case % 64) & 1 == 0)
        };
        (0..cases as u32).filter(is_free).collect()
    }

    /// For each 64 of the cases, the groups that have claimed any, with a bit for each case.
    pub fn by_word(&self, cases: usize) -> Vec<Vec<(u32, u64)>> {
        let mut words = vec![Vec::new(); cases.div_ceil(64)];
        for (&(word, group), &bits) in self.grouped.lock().unwrap().iter() {
            words[word as usize].push((group, bits));
        }
        words
    }
}
