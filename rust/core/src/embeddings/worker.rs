//! One thread's work: a tile of items against a block of queries.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::Embeddings;
use super::multiply::{Aligned, Lane, PANEL, Panels, ROWS};
use super::queries::{Queries, check_items, read_rows};
use super::screen::Coarse;
use crate::Result;
use crate::scores::{Block, Counter, Plan};
use crate::simd::outlined;

pub struct Worker<'a, T: Lane> {
    input: &'a Embeddings<'a>,
    counter: Counter<'a, T>,
    /// The items that are packed, and whether they have been made coarse too.
    items: Range<usize>,
    is_coarse: bool,
    panels: Panels<T>,
    coarse: Coarse,
    scores: Aligned<T>,
    scratch: Vec<T>,
    above: Vec<u32>,
}

/// A query that still has a target within the depth, and the lowest score of such a target.
type Live = (usize, f64);

impl<'a, T: Lane> Worker<'a, T> {
    pub fn new(input: &'a Embeddings<'a>, plan: &'a Plan) -> Self {
        let (panels, coarse, scores, scratch, above) = Default::default();
        Self {
            input,
            counter: Counter::new(plan),
            items: 0..0,
            is_coarse: false,
            panels,
            coarse,
            scores,
            scratch,
            above,
        }
    }

    pub fn run(
        &mut self,
        items: Range<usize>,
        queries: &Queries<T>,
        sums: &Block<'_>,
    ) -> Result<()> {
        if self.items != items {
            self.pack(items)?;
        }
        self.counter.start(&sums.cases);
        self.counter.scores.copy_from_slice(&queries.target_scores);
        let live = self.live(sums);
        dispatch!(self.input.level, simd => {
            let unsettled = self.screen(simd, &live, queries, sums.cases.start);
            self.count_exactly(simd, &unsettled, queries, sums.cases.start)
        })?;
        sums.add(&self.counter.counts);
        Ok(())
    }

    fn pack(&mut self, items: Range<usize>) -> Result<()> {
        let (input, mut biases) = (self.input, Vec::new());
        input.bias.map(|bias| read_rows(bias, items.clone(), &mut biases)).transpose()?;
        input.items.window(items.clone(), 0..input.dimensions(), &mut |view| {
            let bias = |at: usize| biases.get(at).copied().unwrap_or_default();
            self.panels.pack(
                input.level,
                view.as_reals(&mut self.scratch),
                input.dimensions(),
                bias,
            );
            Ok(())
        })?;
        self.counter.move_to(items.clone());
        (self.items, self.is_coarse) = (items, false);
        check_items(input, &self.panels, |at| self.items.start + at)
    }

    /// Counts only grow, so a target that is past the depth stays so, whichever thread saw it.
    fn live(&mut self, sums: &Block<'_>) -> Vec<Live> {
        sums.read_above(&mut self.above);
        let depth = self.input.depth.unwrap_or(u32::MAX);
        let mut live = vec![(0, 0.0); sums.cases.len()];
        let mut count = 0;
        for (row, case) in sums.cases.clone().enumerate() {
            let bar = |(slot, _): (usize, _)| {
                if self.above[slot] < depth {
                    self.counter.scores[slot].into()
                } else {
                    f64::INFINITY
                }
            };
            live[count] = (row, self.counter.targets(case).map(bar).fold(f64::INFINITY, f64::min));
            count += usize::from(live[count].1 < f64::INFINITY);
        }
        live.truncate(count);
        live
    }

    /// Counts the queries that few items come near, and returns the others.
    #[inline(always)]
    fn screen<S: Simd>(
        &mut self,
        simd: S,
        live: &[Live],
        queries: &Queries<T>,
        first_case: usize,
    ) -> Vec<Live> {
        let Some(coarse) = queries.coarse.as_ref().filter(|_| !live.is_empty()) else {
            return live.to_vec();
        };
        if !std::mem::replace(&mut self.is_coarse, true) {
            self.coarse.fill(self.input.level, &self.panels);
        }
        let (mut unsettled, mut near) = (Vec::new(), Vec::new());
        let words = self.items.len().div_ceil(PANEL);
        let mut bits = vec![0u64; ROWS * words];
        for group in live.chunks(ROWS) {
            self.coarse.screen(
                self.input.level,
                coarse,
                std::array::from_fn(|at| group[at.min(group.len() - 1)]),
                &mut bits,
            );
            for (&(row, bar), bits) in group.iter().zip(bits.chunks_exact(words)) {
                match bits.iter().map(|word| word.count_ones() as usize).sum::<usize>() {
                    0 => {}
                    // Scoring one item alone takes as long as scoring some fifty in a panel.
                    count if count > words + 1 => unsettled.push((row, bar)),
                    _ => {
                        for (word, mut bits) in bits.iter().copied().enumerate() {
                            while bits != 0 {
                                near.push((row, word * PANEL + bits.trailing_zeros() as usize));
                                bits &= bits - 1;
                            }
                        }
                    }
                }
            }
        }
        for (row, at) in near.into_iter().filter(|&(_, at)| at < self.panels.count) {
            let score = self.panels.score(simd, queries.row(row), at);
            self.counter.add_one(first_case + row, self.items.start + at, score);
        }
        unsettled
    }

    #[inline(always)]
    fn count_exactly<S: Simd>(
        &mut self,
        simd: S,
        rows: &[Live],
        queries: &Queries<T>,
        first_case: usize,
    ) -> Result<()> {
        // The odd line keeps the rows from falling into the same cache sets.
        let stride = self.items.len().next_multiple_of(PANEL) + 16;
        let scores = self.scores.resize(ROWS * stride);
        for group in rows.chunks(ROWS) {
            let vectors = std::array::from_fn(|at| queries.row(group[at.min(group.len() - 1)].0));
            let highest = outlined(
                simd,
                #[inline(always)]
                || self.panels.multiply(simd, vectors, scores),
            );
            for ((&(row, bar), scores), highest) in
                group.iter().zip(scores.chunks_exact(stride)).zip(highest)
            {
                if highest.into() >= bar {
                    self.counter.add(simd, first_case + row, &scores[..self.items.len()])?;
                }
            }
        }
        Ok(())
    }
}
