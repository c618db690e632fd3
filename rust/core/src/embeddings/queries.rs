//! A block of queries, with the scores of their targets.

use std::ops::Range;

use fearless_simd::dispatch;

use super::Embeddings;
use super::multiply::{Lane, PANEL, Panels, first_not_finite};
use super::screen::CoarseQueries;
use crate::matrix::{Source, Tile};
use crate::scores::{Counter, Plan};
use crate::{Error, Result, blocks};

pub struct Queries<T> {
    values: Vec<T>,
    dimensions: usize,
    pub target_scores: Vec<T>,
    pub coarse: Option<CoarseQueries>,
}

/// Appends rows of `source` to `out`.
pub fn read_rows<T: Lane>(source: &dyn Source, rows: Range<usize>, out: &mut Vec<T>) -> Result<()> {
    source.window(rows, 0..source.layout().columns, &mut |view| {
        let mut scratch = Vec::new();
        let tile = view.as_reals(&mut scratch);
        (0..tile.rows()).for_each(|row| out.extend_from_slice(tile.row(row)));
        Ok(())
    })
}

/// Refuses panels whose vector `n` is the item in row `row_of(n)`, if one is not finite.
pub fn check_items<T: Lane>(
    input: &Embeddings<'_>,
    panels: &Panels<T>,
    row_of: impl Fn(usize) -> usize,
) -> Result<()> {
    let Some((vector, is_bias)) = panels.first_not_finite(input.level) else { return Ok(()) };
    let (name, row) = (if is_bias { "bias" } else { "items" }, row_of(vector));
    Err(Error::value(format!(
        "{name} has a NaN or an infinity in row {row}; make it finite, and to mask the item pass \
         it as ignore"
    )))
}

impl<T: Lane> Queries<T> {
    pub fn prepare(
        input: &Embeddings<'_>,
        plan: &Plan,
        cases: Range<usize>,
        screened: bool,
    ) -> Result<Self> {
        let dimensions = input.dimensions();
        let mut values = Vec::with_capacity(cases.len() * dimensions);
        read_rows(input.queries, cases.clone(), &mut values)?;
        if let Some(at) = first_not_finite(input.level, &values) {
            let error = Error::value("the query has a NaN or an infinity; mend the model's output");
            return Err(error.in_case(cases.start + at / dimensions));
        }
        let coarse = screened
            .then(|| CoarseQueries::of(input.level, bytemuck::cast_slice(&values), dimensions));
        let mut queries = Self { values, dimensions, target_scores: Vec::new(), coarse };
        queries.target_scores = queries.score_targets(input, plan, cases)?;
        Ok(queries)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.dimensions..][..self.dimensions]
    }

    fn score_targets(
        &self,
        input: &Embeddings<'_>,
        plan: &Plan,
        cases: Range<usize>,
    ) -> Result<Vec<T>> {
        let mut counter = Counter::<T>::new(plan);
        counter.start(&cases);
        let of = |case| counter.targets(case).map(move |(slot, item)| (case, slot, item));
        let targets: Vec<_> = cases.clone().flat_map(of).collect();
        let (mut vectors, mut biases, mut panels) = (Vec::new(), Vec::new(), Panels::default());
        for targets in blocks(0..targets.len(), PANEL).map(|range| &targets[range]) {
            vectors.clear();
            biases.clear();
            for &(_, _, item) in targets {
                read_rows(input.items, item..item + 1, &mut vectors)?;
                input.bias.map(|bias| read_rows(bias, item..item + 1, &mut biases)).transpose()?;
            }
            let tile = Tile::of(&vectors, targets.len(), self.dimensions, self.dimensions);
            panels.pack(input.level, tile, self.dimensions, |at| {
                biases.get(at).copied().unwrap_or_default()
            });
            check_items(input, &panels, |at| targets[at].2)?;
            dispatch!(input.level, simd => for (at, &(case, slot, _)) in targets.iter().enumerate() {
                counter.scores[slot] = panels.score(simd, self.row(case - cases.start), at);
            });
        }
        if let Some(&(case, ..)) =
            targets.iter().find(|&&(_, slot, _)| !counter.scores[slot].into().is_finite())
        {
            let error = Error::value(
                "the target's score overflows; scale the embeddings down, or pass them as float64",
            );
            return Err(error.in_case(case));
        }
        Ok(counter.scores)
    }
}
