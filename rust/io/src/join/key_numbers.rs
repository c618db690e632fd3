//! Numbers keys by their first appearance, while other threads are still decoding later ones.

use std::collections::BTreeMap;
use std::sync::Mutex;

use ranktally_core::ids::{ABSENT, Index, KeyHasher, Keys};
use ranktally_core::{Result, bail};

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
    pub fn add(&self, keys: Keys, first_row: u64, next_row: u64) -> Result<()> {
        let rows = keys.columns.first().map_or(0, |column| column.len());
        let hashes = self.hasher.hashes(&keys.columns, 0..rows);
        self.waiting.lock().unwrap().insert(first_row, Hashed { keys, hashes, next_row });
        // If another thread is at it, this one goes back to decoding.
        match self.numbered.try_lock() {
            Ok(mut numbered) => self.catch_up(&mut numbered),
            Err(_) => Ok(()),
        }
    }

    fn catch_up(&self, numbered: &mut Numbered) -> Result<()> {
        loop {
            let next = self.waiting.lock().unwrap().remove(&numbered.next_row);
            let Some(Hashed { keys, hashes, next_row }) = next else { return Ok(()) };
            if numbered.numbers.len() + hashes.len() >= ABSENT as usize {
                bail!("there are more than {ABSENT} rows, which is the limit");
            }
            numbered.numbers.extend(numbered.index.add_hashed(
                &keys.columns,
                0..hashes.len(),
                &hashes,
            ));
            numbered.next_row = next_row;
        }
    }

    /// The distinct keys, and the number of each row's.
    pub fn finish(self) -> Result<(Index, Vec<u32>)> {
        self.catch_up(&mut self.numbered.lock().unwrap())?;
        let Numbered { mut index, numbers, .. } = self.numbered.into_inner().unwrap();
        index.finish();
        Ok((index, numbers))
    }
}
