//! Numbers keys by their first appearance, while other threads are still decoding later ones.
//!
//! Integers take so little memory that they wait until all have been read. The index can then be
//! made at its full size, which is quicker than growing it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use ranktally_core::ids::{ABSENT, Ids, Index, KeyHasher, Keys};
use ranktally_core::{Result, Runner, bail};

pub struct KeyNumbers {
    hasher: KeyHasher,
    /// By their first row.
    waiting: Mutex<BTreeMap<u64, Hashed>>,
    numbered: Mutex<Numbered>,
}

struct Hashed {
    keys: Keys,
    hashes: Vec<u32>,
    next_row: u64,
}

struct Numbered {
    index: Index,
    numbers: Vec<u32>,
    next_row: u64,
}

impl KeyNumbers {
    pub fn new(parts: usize) -> Self {
        let index = Index::new(parts, 0);
        Self {
            hasher: index.hasher().clone(),
            waiting: Mutex::default(),
            numbered: Mutex::new(Numbered { index, numbers: Vec::new(), next_row: 0 }),
        }
    }

    /// Takes the batches of a linked scan in any order.
    pub fn add(
        &self,
        keys: Keys,
        first_row: u64,
        next_row: u64,
        runner: &Runner<'_>,
    ) -> Result<()> {
        let rows = keys.columns.first().map_or(0, Ids::len);
        let has_text = keys.columns.iter().any(Ids::is_text);
        let hashes = self.hasher.hashes(&keys.columns, 0..rows);
        self.waiting.lock().unwrap().insert(first_row, Hashed { keys, hashes, next_row });
        // If another thread is at it, this one goes back to decoding.
        if has_text && let Ok(mut numbered) = self.numbered.try_lock() {
            self.catch_up(&mut numbered, runner)?;
        }
        Ok(())
    }

    fn catch_up(&self, numbered: &mut Numbered, runner: &Runner<'_>) -> Result<()> {
        loop {
            let next = self.waiting.lock().unwrap().remove(&numbered.next_row);
            let Some(Hashed { keys, hashes, next_row }) = next else { return Ok(()) };
            if numbered.numbers.len() + hashes.len() >= ABSENT as usize {
                bail!("there are more than {ABSENT} rows, which is the limit");
            }
            let numbers = numbered.index.add_hashed(&keys.columns, 0..hashes.len(), &hashes);
            numbered.numbers.extend(numbers);
            numbered.next_row = next_row;
            runner.check()?;
        }
    }

    /// The distinct keys, and the number of each row's.
    pub fn finish(self, runner: &Runner<'_>) -> Result<(Index, Vec<u32>)> {
        let rows = self.waiting.lock().unwrap().values().map(|batch| batch.hashes.len()).sum();
        let mut numbered = self.numbered.lock().unwrap();
        if numbered.index.is_empty() {
            numbered.index.reserve(rows);
        }
        numbered.numbers.reserve_exact(rows);
        self.catch_up(&mut numbered, runner)?;
        numbered.index.finish();
        Ok((std::mem::take(&mut numbered.index), std::mem::take(&mut numbered.numbers)))
    }
}
