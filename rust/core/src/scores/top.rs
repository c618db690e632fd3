//! The best columns of each case.

use std::ops::Range;

use super::{Best, Score};
use crate::{NO_TARGET, Result, bail};

const MAX_ENTRIES: usize = 1 << 32;

/// Cases x k, best first. A case with fewer candidates ends in `NO_TARGET` and -infinity.
#[derive(Default)]
pub struct TopK {
    pub k: usize,
    pub columns: Vec<u32>,
    pub scores: Vec<f64>,
}

/// The lists of some consecutive cases, for one job to fill in.
pub struct TopBlock<'a> {
    pub cases: Range<usize>,
    k: usize,
    columns: &'a mut [u32],
    scores: &'a mut [f64],
}

impl TopK {
    pub fn new(cases: usize, k: usize) -> Result<Self> {
        match cases.checked_mul(k).filter(|&entries| k > 0 && entries <= MAX_ENTRIES) {
            Some(entries) => Ok(Self { k, columns: vec![0; entries], scores: vec![0.0; entries] }),
            None => bail!("{cases} lists of {k} items are past the limit of {MAX_ENTRIES} entries"),
        }
    }

    /// In blocks of `size` cases.
    pub(crate) fn blocks(
        &mut self,
        cases: Range<usize>,
        size: usize,
    ) -> impl Iterator<Item = TopBlock<'_>> + Send {
        let (k, size) = (self.k, size.max(1));
        let columns = self.columns[cases.start * k..cases.end * k].chunks_mut(size * k);
        let scores = self.scores[cases.start * k..cases.end * k].chunks_mut(size * k);
        let blocks = crate::blocks(cases, size).zip(columns.zip(scores));
        blocks.map(move |(cases, (columns, scores))| TopBlock { cases, k, columns, scores })
    }
}

impl TopBlock<'_> {
    pub fn new_best<K: Score>(&self) -> Best<K> {
        Best::new(self.k)
    }

    pub fn set<K: Score>(&mut self, case: usize, best: Best<K>) {
        let sorted = best.into_sorted();
        let entries = sorted.iter().map(|(key, column)| (column, K::to_f64(key)));
        let padded = entries.chain(std::iter::repeat((NO_TARGET, f64::NEG_INFINITY)));
        for (at, (column, score)) in ((case - self.cases.start) * self.k..).zip(padded.take(self.k))
        {
            self.columns[at] = column;
            self.scores[at] = score;
        }
    }
}
