//! A block of queries, and their exact scores for chosen items.

use std::ops::Range;

use fearless_simd::dispatch;

use super::Embeddings;
use super::items::score_overflow;
use super::multiply::{Lane, PAIRS, Pair, first_not_finite, score_pairs};
use super::space::{Similarity, read_rows, squared_norm};
use crate::scores::{Plan, TopK};
use crate::simd::prefetch_all;
use crate::{Error, Result, blocks};

pub struct Queries<T> {
    pub cases: Range<usize>,
    pub values: Vec<T>,
    dimensions: usize,
}

impl<T: Lane> Queries<T> {
    pub fn read(input: &Embeddings<'_>, cases: Range<usize>) -> Result<Self> {
        let dimensions = input.dimensions();
        let mut values = Vec::with_capacity(cases.len() * dimensions);
        read_rows(input.queries, cases.clone(), &mut values)?;
        if let Some(at) = first_not_finite(input.level, &values) {
            let error = Error::value("the query has a NaN or an infinity; fix the model's output");
            return Err(error.in_case(cases.start + at / dimensions));
        }
        values.chunks_exact_mut(dimensions).for_each(|query| input.items.space.transform(query));
        Ok(Self { cases, values, dimensions })
    }

    /// The first is row 0.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.dimensions..][..self.dimensions]
    }

    /// The score of each case for its item, reading no other item.
    pub fn score_pairs(
        &self,
        input: &Embeddings<'_>,
        pairs: impl Iterator<Item = (usize, u32)>,
    ) -> Result<Vec<T>> {
        let pairs: Vec<_> = pairs.map(|(case, item)| (case, item as usize)).collect();
        let in_place = input.items.in_place::<T>();
        let (mut scores, mut vectors, mut biases) = (Vec::new(), Vec::new(), Vec::new());
        for (number, batch) in pairs.chunks(PAIRS).enumerate() {
            vectors.clear();
            biases.clear();
            for &(_, item) in batch {
                match in_place {
                    Some(_) => input.items.read_biases(item..item + 1, &mut biases)?,
                    None => input.items.read(item..item + 1, &mut vectors, &mut biases)?,
                }
            }
            for (tile, &(_, item)) in
                in_place.iter().cycle().zip(pairs.iter().skip(PAIRS * (number + 1)).take(PAIRS))
            {
                prefetch_all(tile.row(item));
            }
            let pair = |at: usize| Pair {
                query: self.row(batch[at].0 - self.cases.start),
                item: in_place
                    .map_or_else(|| &vectors[at * self.dimensions..], |tile| tile.row(batch[at].1)),
                bias: biases[at],
            };
            let own = dispatch!(input.level, simd => score_pairs(simd, batch.len(), pair));
            scores.extend(&own[..batch.len()]);
        }
        if let Some(at) = first_not_finite(input.level, &scores) {
            let (case, item) = pairs[at];
            input.items.check(item, input.level)?;
            return Err(score_overflow(case, item));
        }
        Ok(scores)
    }

    /// The score in each of the cases' slots; 0 where there is nothing to count.
    pub fn score_targets(&self, input: &Embeddings<'_>, plan: &Plan) -> Result<Vec<T>> {
        let targets = self
            .cases
            .clone()
            .flat_map(|case| plan.target_columns(case).map(move |own| (case, own)));
        let scores =
            self.score_pairs(input, targets.clone().map(|(case, (_, item))| (case, item)))?;
        let slots = plan.targets.spanning(&self.cases);
        let mut by_slot = vec![T::default(); slots.len()];
        targets.zip(scores).for_each(|((_, (slot, _)), score)| by_slot[slot - slots.start] = score);
        Ok(by_slot)
    }
}

/// Turns the scores that L2 is ranked by into minus the squared distances, plus any bias.
pub fn restore_distances<T: Lane>(input: &Embeddings<'_>, top: &mut TopK) -> Result<()> {
    let space = input.items.space;
    if space.similarity != Similarity::L2 {
        return Ok(());
    }
    let highest = if space.has_bias { f64::INFINITY } else { 0.0 };
    for cases in blocks(0..input.queries.layout().rows, 1024) {
        let queries = Queries::<T>::read(input, cases.clone())?;
        for (row, case) in cases.enumerate() {
            let own = squared_norm(queries.row(row));
            for score in &mut top.scores[case * top.k..][..top.k] {
                *score = (2.0 * *score - own).min(highest);
            }
        }
    }
    Ok(())
}
