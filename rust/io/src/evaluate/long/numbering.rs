//! Gives each key of a long table the number of its case.

use std::sync::Mutex;

use ranktally_core::Result;
use ranktally_core::ids::{ABSENT, Id, Ids, Index, Key, Keys};

use crate::evaluate::work::Work;
use crate::join::{DeferredChecks, find_cases};

pub struct Numbering<'a> {
    work: &'a Work<'a>,
    /// The keys of the targets, unless those are inline.
    joined: Option<&'a Index>,
    /// The keys that `joined` lacks, each followed by its group if it has one; or else all keys,
    /// and the first row of each.
    others: Mutex<(Index, Vec<u64>)>,
}

impl<'a> Numbering<'a> {
    pub fn new(work: &'a Work<'a>, joined: Option<&'a Index>) -> Self {
        let own = &work.plan.rankings;
        let parts =
            own.keys.len() + usize::from(joined.is_some() && !own.attributes.labels.is_empty());
        Self { work, joined, others: Mutex::new((Index::new(parts, 0), Vec::new())) }
    }

    /// The case of the key in each of `rows`, or `ABSENT`.
    pub fn number(
        &self,
        keys: &Keys,
        groups: &[u32],
        rows: &[usize],
        first_row: u64,
    ) -> Result<Vec<u32>> {
        let Some(index) = self.joined else {
            let (index, first_rows) = &mut *self.others.lock().unwrap();
            let cases = index.add_all(&keys.columns, rows.iter().copied());
            first_rows.resize(index.len(), u64::MAX);
            for (&case, &row) in cases.iter().zip(rows) {
                let first = &mut first_rows[case as usize];
                *first = (first_row + row as u64).min(*first);
            }
            return Ok(cases);
        };
        let cases = find_cases(
            index,
            &keys.columns,
            rows.iter().copied(),
            self.work.options.rules.check_spelling,
        )?;
        let mut unmatched = rows
            .iter()
            .zip(&cases)
            .filter(|(_, case)| **case == ABSENT)
            .map(|(&row, _)| row)
            .peekable();
        let unmatched_key = unmatched.peek().and_then(|&row| keys.describe(row));
        if unmatched_key.is_some() {
            let rows: Vec<_> = unmatched.collect();
            let mut keys = keys.take(rows.iter().copied());
            if !groups.is_empty() {
                keys.columns.push(rows.iter().map(|&row| Id::Int(groups[row].into())).collect());
            }
            let (others, _) = &mut *self.others.lock().unwrap();
            others.add_all(&keys.columns, 0..rows.len());
        }
        let any_key_matched = cases.iter().any(|&case| case != ABSENT);
        self.work.note(DeferredChecks {
            any_key_matched,
            unmatched_key,
            ..DeferredChecks::default()
        });
        Ok(cases)
    }

    /// The number of cases so far.
    pub fn cases(&self) -> usize {
        self.joined.map_or_else(|| self.others.lock().unwrap().0.len(), Index::len)
    }

    /// The number of rankings whose key has no target, and their groups if they are in any.
    pub fn unmatched(&self) -> (usize, Vec<u32>) {
        let Some(joined) = self.joined else { return (0, Vec::new()) };
        let (others, _) = &*self.others.lock().unwrap();
        let groups = others.columns().get(joined.columns().len()).and_then(Ids::as_signed);
        (others.len(), groups.unwrap_or_default().iter().map(|&group| group as u32).collect())
    }

    pub fn keys_of(&self, cases: &[u32]) -> Keys {
        let others = self.others.lock().unwrap();
        let columns = self.joined.unwrap_or(&others.0).columns().iter();
        Keys::new(
            columns.map(|column| column.take(cases.iter().map(|&case| case as usize))).collect(),
        )
    }

    pub fn describe(&self, case: u32) -> Option<String> {
        Some(Key { columns: &self.keys_of(&[case]).columns, row: 0 }.to_string())
    }

    /// Inline cases are numbered as threads happen to meet them; this is their true order.
    pub fn in_order_of_appearance(&self) -> Vec<u32> {
        let (_, first_rows) = &*self.others.lock().unwrap();
        let mut cases: Vec<_> = (0..first_rows.len() as u32).collect();
        cases.sort_by_key(|&case| first_rows[case as usize]);
        cases
    }
}
