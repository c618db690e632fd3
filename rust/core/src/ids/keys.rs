//! What names each case: one id, or one from each of several columns.

use super::{Ids, Key, Types};
use crate::{Result, bail};

/// With no columns, the cases have no keys.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub columns: Vec<Ids<'static>>,
}

impl Keys {
    pub fn new(columns: Vec<Ids<'static>>) -> Self {
        Self { columns }
    }

    pub fn parts(&self) -> usize {
        self.columns.len()
    }

    pub fn is_absent(&self) -> bool {
        self.columns.is_empty()
    }

    #[inline]
    pub fn get(&self, row: usize) -> Key<'_> {
        Key { columns: &self.columns, row }
    }

    /// The key as a message shows it, if there are keys.
    pub fn describe(&self, row: usize) -> Option<String> {
        (!self.is_absent()).then(|| self.get(row).to_string())
    }

    pub fn append(&mut self, other: &Self) {
        self.columns.resize(self.parts().max(other.parts()), Ids::default());
        for (column, added) in self.columns.iter_mut().zip(&other.columns) {
            column.append(added);
        }
    }

    pub fn take(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        Self::new(self.columns.iter().map(|column| column.take(rows.clone())).collect())
    }

    /// Checks that each column has one type of id, and an id for each of `cases`.
    pub fn validate(&self, cases: usize) -> Result<()> {
        for column in &self.columns {
            Types::check(&[("keys", column.types)])?;
            if column.len() != cases {
                bail!(
                    "keys has {} rows but targets has {cases}; give one of each per case",
                    column.len()
                );
            }
        }
        Ok(())
    }
}

impl PartialEq for Keys {
    fn eq(&self, other: &Self) -> bool {
        let mut pairs = self.columns.iter().zip(&other.columns);
        self.parts() == other.parts() && pairs.all(|(ours, theirs)| ours.iter().eq(theirs.iter()))
    }
}
