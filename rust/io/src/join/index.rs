//! Finds the case of each key, and keeps track of which cases have had their ranking.

use std::sync::Mutex;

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
    if check_spelling && keys.iter().chain(index.columns()).any(Ids::has_odd_number) {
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

/// A bit for each case.
#[derive(Default)]
pub struct Claims(Mutex<Vec<u64>>);

impl Claims {
    /// Claims the cases, and returns the place among them of the first that was taken already.
    pub fn claim(&self, cases: &[u32]) -> Option<usize> {
        let needed = cases.iter().max().map_or(0, |&last| last as usize / 64 + 1);
        let mut words = self.0.lock().unwrap();
        if words.len() < needed {
            words.resize(needed, 0);
        }
        cases.iter().position(|&case| {
            let (word, bit) = (&mut words[case as usize / 64], 1 << (case % 64));
            std::mem::replace(word, *word | bit) & bit != 0
        })
    }

    pub fn unclaimed(&self, cases: usize) -> Vec<u32> {
        let words = self.0.lock().unwrap();
        let is_free = |&case: &u32| {
            words.get(case as usize / 64).is_none_or(|word| word >> (case % 64) & 1 == 0)
        };
        (0..cases as u32).filter(is_free).collect()
    }
}
