//! Finds the row that holds a key. A key is one id from each of several columns.
//!
//! A join waits on memory, not on arithmetic. So this is a plain open-addressed table, which unlike
//! a library's lets a batch ask for its slots ahead of time.

use std::fmt::{self, Display};
use std::hash::{BuildHasher, Hasher};
use std::hint::select_unpredictable;
use std::sync::OnceLock;

use foldhash::quality::RandomState;

use super::{Id, Ids};
use crate::simd::prefetch;
use crate::{Result, Runner, blocks};

/// The number of a key that is not in the index.
pub const ABSENT: u32 = u32::MAX;
const EMPTY: u64 = 0;
const LOOK_AHEAD: usize = 24;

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

    #[inline(always)]
    pub fn equals(self, other: Key<'_>) -> bool {
        self.columns
            .iter()
            .zip(other.columns)
            .all(|(ours, theirs)| ours.is_same(self.row, theirs, other.row))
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

/// Hashes `0123` and `123` alike, so that one can be found from the other.
#[derive(Clone, Debug, Default)]
pub struct KeyHasher(RandomState);

impl KeyHasher {
    #[inline(always)]
    fn mix(&self, hash: u32, part: Id<'_>) -> u32 {
        self.mix_as_it_is(hash, part.as_number())
    }

    #[inline(always)]
    fn mix_as_it_is(&self, hash: u32, part: Id<'_>) -> u32 {
        let mut state = self.0.build_hasher();
        state.write_u32(hash);
        match part {
            Id::Int(value) => state.write_u64(value as u64),
            Id::Text(text) => state.write(text),
            Id::Pad => state.write_u64(u64::MAX),
        }
        state.finish() as u32
    }

    pub fn hashes(
        &self,
        columns: &[Ids<'_>],
        rows: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Vec<u32> {
        let mut hashes = vec![0; rows.len()];
        for column in columns {
            let pairs = hashes.iter_mut().zip(rows.clone());
            if let Some(values) = column.as_signed() {
                pairs.for_each(|(hash, row)| *hash = self.mix(*hash, Id::Int(values[row].into())));
                continue;
            }
            for (hash, row) in pairs {
                *hash = match column.stored_text(row).filter(|text| Id::is_plain_text(text)) {
                    Some(word) => self.mix_as_it_is(*hash, Id::Text(word)),
                    None => self.mix(*hash, column.get(row)),
                };
            }
        }
        hashes
    }
}

/// Distinct keys, numbered in the order in which they were first added.
#[derive(Clone, Debug, Default)]
pub struct Index {
    columns: Vec<Ids<'static>>,
    /// A key's hash in the upper half, and its number plus one in the lower.
    slots: Vec<u64>,
    length: usize,
    hasher: KeyHasher,
    /// Whether the last keys that were added had many that were not new.
    has_repeats: bool,
    /// For integer keys that lie close together: the lowest, and the number of each from there on.
    direct: Option<(i64, Vec<u32>)>,
}

impl Index {
    pub fn new(parts: usize, capacity: usize) -> Self {
        Self {
            columns: vec![Ids::default(); parts],
            slots: vec![EMPTY; 2 * capacity + 8],
            ..Self::default()
        }
    }

    /// The distinct keys of `columns`, and the number of each row's key.
    pub fn build(columns: Vec<Ids<'static>>, runner: &Runner<'_>) -> Result<(Self, Vec<u32>)> {
        let rows = columns.first().map_or(0, Ids::len);
        let (mut index, mut numbers) = (Self::new(columns.len(), rows), Vec::with_capacity(rows));
        for block in blocks(0..rows, 1 << 14) {
            numbers.extend(index.add_all(&columns, block));
            runner.check()?;
        }
        index.finish();
        Ok((index, numbers))
    }

    /// Says that no more keys will come, which can make look-ups quicker.
    pub fn finish(&mut self) {
        if let [only] = &self.columns[..] {
            self.direct = only.as_signed().and_then(direct_table);
        }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn hasher(&self) -> &KeyHasher {
        &self.hasher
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

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 32) as usize
    }

    #[inline(always)]
    fn fetch_ahead(&self, hashes: &[u32], at: usize) {
        if let Some(&hash) = hashes.get(at + LOOK_AHEAD) {
            let home = self.slots.as_ptr().wrapping_add(self.home(hash));
            prefetch(home);
            prefetch(home.wrapping_add(3));
        }
    }

    /// The number of the key that `is_same` accepts, or else the free slot where it belongs.
    #[inline(always)]
    fn probe(
        &self,
        hash: u32,
        is_same: impl Fn(usize) -> bool,
    ) -> std::result::Result<usize, usize> {
        let mut at = self.home(hash);
        while let Some(&slot) = self.slots.get(at).filter(|&&slot| slot != EMPTY) {
            if (slot >> 32) as u32 == hash && is_same(slot as u32 as usize - 1) {
                return Ok(slot as u32 as usize - 1);
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        Err(at)
    }

    #[inline(always)]
    fn occupy(&mut self, slot: usize, hash: u32) -> usize {
        self.length += 1;
        self.slots[slot] = u64::from(hash) << 32 | self.length as u64;
        self.length - 1
    }

    /// Makes room for so many more keys.
    pub fn reserve(&mut self, added: usize) {
        let needed = 2 * (self.length + added);
        if needed < self.slots.len() {
            return;
        }
        let larger = vec![EMPTY; needed.max(4 * self.length) + 8];
        for slot in
            std::mem::replace(&mut self.slots, larger).into_iter().filter(|&slot| slot != EMPTY)
        {
            let free = self.probe((slot >> 32) as u32, |_| false).expect_err("nothing is accepted");
            self.slots[free] = slot;
        }
    }

    /// The number of the key in each of `rows`. Those that are new get the next numbers.
    pub fn add_all(
        &mut self,
        columns: &[Ids<'_>],
        rows: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Vec<u32> {
        let hashes = self.hasher.hashes(columns, rows.clone());
        self.add_hashed(columns, rows, &hashes)
    }

    pub fn add_hashed(
        &mut self,
        columns: &[Ids<'_>],
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        hashes: &[u32],
    ) -> Vec<u32> {
        self.direct = None;
        self.reserve(rows.len());
        // Looking all up first overlaps the cache misses of those that are known, if any are.
        let mut numbers = match self.has_repeats {
            true => self.find_hashed(columns, rows.clone(), hashes),
            false => vec![ABSENT; hashes.len()],
        };
        let (known, mut new_rows) = (self.length, Vec::with_capacity(hashes.len()));
        for (at, ((number, row), &hash)) in numbers.iter_mut().zip(rows).zip(hashes).enumerate() {
            self.fetch_ahead(hashes, at);
            if *number == ABSENT {
                let key = Key { columns, row };
                let is_same = |own: usize| match own.checked_sub(known) {
                    Some(new) => key.equals(Key { columns, row: new_rows[new] }),
                    None => key.equals(self.key(own)),
                };
                *number = self.probe(hash, is_same).unwrap_or_else(|slot| {
                    new_rows.push(row);
                    self.occupy(slot, hash)
                }) as u32;
            }
        }
        self.has_repeats = 8 * new_rows.len() < 7 * hashes.len();
        for (column, added) in self.columns.iter_mut().zip(columns) {
            column.append(&added.take(new_rows.iter().copied()));
        }
        numbers
    }

    /// The number of the key in each of `rows`, or `ABSENT`.
    pub fn find_all(
        &self,
        columns: &[Ids<'_>],
        rows: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Vec<u32> {
        if let Some(((lowest, numbers), keys)) = self.direct.as_ref().zip(columns[0].as_signed()) {
            let number = |key: i64| {
                usize::try_from(key.checked_sub(*lowest)?).ok().and_then(|at| numbers.get(at))
            };
            return rows.map(|row| number(keys[row]).copied().unwrap_or(ABSENT)).collect();
        }
        self.find_hashed(columns, rows.clone(), &self.hasher.hashes(columns, rows))
    }

    pub fn find_hashed(
        &self,
        columns: &[Ids<'_>],
        rows: impl Iterator<Item = usize>,
        hashes: &[u32],
    ) -> Vec<u32> {
        let mut numbers = vec![ABSENT; hashes.len()];
        // An equal hash is only a guess. Each is a place among the rows, a row, and a number.
        let (mut guesses, mut count) = (vec![(0, 0, 0); hashes.len()], 0);
        for (at, (row, &hash)) in rows.zip(hashes).enumerate() {
            self.fetch_ahead(hashes, at);
            numbers[at] = self.guess(hash);
            guesses[count] = (at, row, numbers[at] as usize);
            count += usize::from(numbers[at] != ABSENT);
        }
        let guesses = &guesses[..count];
        for (ours, theirs) in self.columns.iter().zip(columns) {
            for (turn, &(at, row, number)) in guesses.iter().enumerate() {
                let ahead = |steps: usize| guesses[(turn + steps).min(count - 1)].2;
                ours.prefetch(ahead(LOOK_AHEAD), ahead(LOOK_AHEAD / 2));
                if !ours.is_same(number, theirs, row) {
                    let found =
                        self.probe(hashes[at], |own| self.key(own).equals(Key { columns, row }));
                    numbers[at] = found.map_or(ABSENT, |own| own as u32);
                }
            }
        }
        numbers
    }

    /// The number of some key with this hash, or `ABSENT`.
    #[inline(always)]
    fn guess(&self, hash: u32) -> u32 {
        // Nearly every search ends within four slots of its home, where it takes no branch.
        let home = self.home(hash);
        let (mut found, mut has_ended) = (0, false);
        for &slot in self.slots.get(home..home + 4).unwrap_or_default().iter().rev() {
            found = select_unpredictable((slot >> 32) as u32 == hash, slot as u32, found);
            has_ended |= slot == EMPTY;
        }
        if (found != 0) | has_ended & (hash != 0) {
            return found.wrapping_sub(1);
        }
        self.probe(hash, |_| true).map_or(ABSENT, |number| number as u32)
    }

    /// For an index of one column.
    #[inline]
    pub fn find(&self, id: Id<'_>) -> Option<usize> {
        self.probe(self.hasher.mix(0, id), |number| self.columns[0].get(number) == id).ok()
    }

    /// Finds a key that equals this one when both are read as numbers.
    pub fn find_as_number<'a>(&self, key: impl Iterator<Item = Id<'a>> + Clone) -> Option<usize> {
        let is_same = |number| {
            self.key(number).parts().zip(key.clone()).all(|(a, b)| a.as_number() == b.as_number())
        };
        self.probe(key.clone().fold(0, |hash, part| self.hasher.mix(hash, part)), is_same).ok()
    }
}

fn direct_table(keys: &[i64]) -> Option<(i64, Vec<u32>)> {
    let (&lowest, &highest) = keys.iter().min().zip(keys.iter().max())?;
    let span =
        usize::try_from(highest.abs_diff(lowest)).ok().filter(|&span| span < 4 * keys.len())?;
    let mut numbers = vec![ABSENT; span + 1];
    keys.iter().zip(0..).for_each(|(&key, number)| numbers[key.abs_diff(lowest) as usize] = number);
    Some((lowest, numbers))
}

/// Ids that are indexed only if they are ever looked up.
#[derive(Clone, Debug, Default)]
pub struct IdSet {
    ids: Ids<'static>,
    index: OnceLock<Index>,
}

impl IdSet {
    pub fn new(ids: Ids<'static>) -> Self {
        Self { ids, index: OnceLock::new() }
    }

    pub fn ids(&self) -> &Ids<'static> {
        &self.ids
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let built = Index::build(vec![self.ids.clone()], &Runner::new(Some(1)));
            built.expect("nothing interrupts").0
        })
    }

    #[inline]
    pub fn contains(&self, id: Id<'_>) -> bool {
        !self.is_empty() && self.index().find(id).is_some()
    }

    /// A member that is the same number as `id`, in any spelling.
    pub fn find_as_number(&self, id: Id<'_>) -> Option<Id<'_>> {
        let index = (!self.is_empty()).then(|| self.index())?;
        index.find_as_number([id].into_iter()).map(|at| index.columns[0].get(at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// So many keys that some are sure to share all 32 bits of their hash.
    #[test]
    fn keys_with_one_hash_stay_apart() {
        let keys = |range: std::ops::Range<i64>| {
            vec![Ids::signed(range.map(|key| key * 7919).collect::<Vec<_>>())]
        };
        let (index, numbers) = Index::build(keys(0..400_000), &Runner::new(Some(1))).unwrap();
        assert!(numbers.into_iter().eq(0..400_000));
        let expected = (200_000..600_000).map(|key| if key < 400_000 { key } else { ABSENT });
        assert!(index.find_all(&keys(200_000..600_000), 0..400_000).into_iter().eq(expected));
    }
}
