//! Finds the row that holds a key. A key is one id from each of several columns.

use std::fmt::{self, Display};
use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::{Id, Ids};
use crate::{Result, Runner, blocks};

#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub columns: &'a [Ids<'a>],
    pub row: usize,
}

impl<'a> Key<'a> {
    #[inline]
    pub fn parts(self) -> impl Iterator<Item = Id<'a>> + Clone {
        self.columns.iter().map(move |column| column.get(self.row))
    }
}

impl Display for Key<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.parts().map(|id| id.to_string()).collect();
        match parts.as_slice() {
            [only] => out.write_str(only),
            _ => write!(out, "({})", parts.join(", ")),
        }
    }
}

/// Distinct keys, numbered in the order in which they were first added.
#[derive(Clone, Debug, Default)]
pub struct Index {
    columns: Vec<Ids<'static>>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

/// Hashes `0123` and `123` alike, so that one can be found from the other.
#[inline]
fn hash<'a>(hasher: &RandomState, parts: impl Iterator<Item = Id<'a>>) -> u64 {
    let mut state = hasher.build_hasher();
    for part in parts {
        match part.as_number() {
            Id::Int(value) => state.write_u64(value as u64),
            Id::Text(text) => state.write(text),
            Id::Pad => {}
        }
    }
    state.finish()
}

impl Index {
    pub fn new(parts: usize, capacity: usize) -> Self {
        let numbers = HashTable::with_capacity(capacity);
        Self { columns: vec![Ids::default(); parts], numbers, hasher: RandomState::default() }
    }

    /// The distinct ids of one column, without padding.
    pub fn of(ids: &Ids<'_>) -> Self {
        let mut index = Self::new(1, ids.len());
        for id in ids.iter().filter(|&id| id != Id::Pad) {
            index.add([id].into_iter());
        }
        index.columns[0].types = ids.types;
        index
    }

    /// The distinct keys of `columns`, and the number of each row's key.
    pub fn build(columns: Vec<Ids<'static>>, runner: &Runner<'_>) -> Result<(Self, Vec<u32>)> {
        let rows = columns.first().map_or(0, Ids::len);
        let (mut index, mut numbers) = (Self::new(columns.len(), rows), Vec::with_capacity(rows));
        for block in blocks(0..rows, 1 << 16) {
            numbers
                .extend(block.map(|row| index.add(Key { columns: &columns, row }.parts()) as u32));
            runner.check()?;
        }
        index.columns.iter_mut().zip(&columns).for_each(|(own, given)| own.types = given.types);
        Ok((index, numbers))
    }

    /// The number of each row's key, or `u32::MAX`.
    pub fn find_all(&self, columns: &[Ids<'_>], rows: usize) -> Vec<u32> {
        let mut numbers: Vec<u32> = Vec::with_capacity(rows);
        for row in 0..rows {
            let key = Key { columns, row };
            numbers.push(match numbers.last() {
                Some(&last) if key.parts().eq(Key { row: row - 1, ..key }.parts()) => last,
                _ => self.find(key.parts()).map_or(u32::MAX, |number| number as u32),
            });
        }
        numbers
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    pub fn columns(&self) -> &[Ids<'static>] {
        &self.columns
    }

    pub fn into_columns(self) -> Vec<Ids<'static>> {
        self.columns
    }

    #[inline]
    pub fn key(&self, number: usize) -> Key<'_> {
        Key { columns: &self.columns, row: number }
    }

    /// The key's number, which is the next one if the key is new.
    #[inline]
    pub fn add<'a>(&mut self, key: impl Iterator<Item = Id<'a>> + Clone) -> usize {
        let (columns, next) = (&self.columns, self.numbers.len());
        let stored = |&number: &u32| Key { columns, row: number as usize }.parts();
        let same = |number: &u32| stored(number).zip(key.clone()).all(|(a, b)| a == b);
        let rehash = |number: &u32| hash(&self.hasher, stored(number));
        match self.numbers.entry(hash(&self.hasher, key.clone()), same, rehash) {
            Entry::Occupied(entry) => return *entry.get() as usize,
            Entry::Vacant(entry) => entry.insert(next as u32),
        };
        self.columns.iter_mut().zip(key).for_each(|(column, id)| column.push(id));
        next
    }

    #[inline]
    fn find_by<'a>(
        &self,
        key: impl Iterator<Item = Id<'a>> + Clone,
        same: impl Fn(Id<'_>, Id<'_>) -> bool,
    ) -> Option<usize> {
        let matches = |&number: &u32| {
            self.key(number as usize).parts().zip(key.clone()).all(|(a, b)| same(a, b))
        };
        self.numbers.find(hash(&self.hasher, key.clone()), matches).map(|&number| number as usize)
    }

    #[inline]
    pub fn find<'a>(&self, key: impl Iterator<Item = Id<'a>> + Clone) -> Option<usize> {
        self.find_by(key, |a, b| a == b)
    }

    /// Finds a key that equals this one when both are read as numbers.
    pub fn find_as_number<'a>(&self, key: impl Iterator<Item = Id<'a>> + Clone) -> Option<usize> {
        self.find_by(key, |a, b| a.as_number() == b.as_number())
    }

    #[inline]
    pub fn contains(&self, id: Id<'_>) -> bool {
        !self.is_empty() && self.find([id].into_iter()).is_some()
    }
}
