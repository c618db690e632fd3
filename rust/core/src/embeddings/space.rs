//! Turns every similarity into a dot product plus a bias.
//!
//! For cosine, vectors are scaled to length 1. For L2, `-|q - i|^2` is `2 (q . i - |i|^2 / 2) - |q|^2`.

use super::multiply::Lane;
use crate::matrix::Source;
use crate::{Result, bail, choose};

const MAX_DIMENSIONS: usize = 1 << 16;
const ITEMS_FOR_CENTRE: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Similarity {
    Dot,
    Cosine,
    L2,
}

impl Similarity {
    pub fn parse(given: &str) -> Result<Self> {
        choose(
            "similarity",
            given,
            &[("dot", Self::Dot), ("cosine", Self::Cosine), ("l2", Self::L2)],
        )
    }
}

#[derive(Clone)]
pub struct Space {
    pub similarity: Similarity,
    /// The items are float32 or narrower.
    pub is_single: bool,
    pub(super) has_bias: bool,
    /// For L2, a point near the items. Far from the origin, the products would cancel.
    centre: Vec<f64>,
}

/// Appends rows of `source` to `out`.
pub fn read_rows<T: Lane>(
    source: &dyn Source,
    rows: std::ops::Range<usize>,
    out: &mut Vec<T>,
) -> Result<()> {
    source.window(rows, 0..source.layout().columns, &mut |view| {
        let mut scratch = Vec::new();
        let tile = view.as_reals(&mut scratch);
        (0..tile.rows()).for_each(|row| out.extend_from_slice(tile.row(row)));
        Ok(())
    })
}

pub fn squared_norm<T: Lane>(vector: &[T]) -> f64 {
    vector.iter().map(|&value| value.into() * value.into()).sum()
}

impl Space {
    /// `bias` is one column, with a row for each item.
    pub fn new(
        similarity: Similarity,
        items: &dyn Source,
        bias: Option<&dyn Source>,
    ) -> Result<Self> {
        let layout = items.layout();
        if !(1..=MAX_DIMENSIONS).contains(&layout.columns) {
            bail!(
                "the embeddings have {} dimensions; they can have from 1 to {MAX_DIMENSIONS}",
                layout.columns
            );
        }
        let bias = bias.map(Source::layout);
        if let Some(bias) = bias.filter(|bias| (bias.rows, bias.columns) != (layout.rows, 1)) {
            bail!(
                "bias has {} values but there are {} items; give one for each",
                bias.rows * bias.columns,
                layout.rows
            );
        }
        Ok(Self {
            similarity,
            is_single: layout.dtype.is_single() && bias.is_none_or(|bias| bias.dtype.is_single()),
            has_bias: bias.is_some(),
            centre: if similarity == Similarity::L2 { centre(items)? } else { Vec::new() },
        })
    }

    pub(super) fn transform<T: Lane>(&self, vector: &mut [T]) {
        match self.similarity {
            Similarity::Dot => {}
            Similarity::Cosine => normalize(vector),
            Similarity::L2 => {
                for (value, centre) in vector.iter_mut().zip(&self.centre) {
                    *value = T::from_f64((*value).into() - centre);
                }
            }
        }
    }

    /// An item has the same bits whatever the type of the queries.
    pub(super) fn transform_item<T: Lane>(&self, vector: &mut [T], bias: &mut T) {
        let round =
            |value: f64| T::from_f64(if self.is_single { (value as f32).into() } else { value });
        self.transform(vector);
        vector.iter_mut().for_each(|value| *value = round((*value).into()));
        if self.similarity == Similarity::L2 {
            *bias = round(((*bias).into() - squared_norm(vector)) / 2.0);
        }
    }
}

/// A zero vector stays as it is. Dividing by the largest entry first keeps the squares in range.
fn normalize<T: Lane>(vector: &mut [T]) {
    let largest = vector.iter().fold(0.0, |largest: f64, &value| largest.max(value.into().abs()));
    if largest > 0.0 {
        let scaled = |value: T| value.into() / largest;
        let norm = vector.iter().map(|&value| scaled(value).powi(2)).sum::<f64>().sqrt();
        vector.iter_mut().for_each(|value| *value = T::from_f64(scaled(*value) / norm));
    }
}

/// Each coordinate is a round number, as coarse as the first items' spread, so that subtracting it
/// is exact for integers, and leaves alone what lies around the origin.
fn centre(items: &dyn Source) -> Result<Vec<f64>> {
    let dimensions = items.layout().columns;
    let mut values = Vec::new();
    read_rows::<f64>(items, 0..items.layout().rows.min(ITEMS_FOR_CENTRE), &mut values)?;
    let coordinate = |dimension: usize| {
        let mut own: Vec<_> = values.iter().skip(dimension).step_by(dimensions).copied().collect();
        own.sort_unstable_by(f64::total_cmp);
        // Quartiles pay no heed to a row of zeros that stands for padding.
        let [low, middle, high] =
            [1, 2, 3].map(|quarter| own.get(own.len() * quarter / 4).copied().unwrap_or(0.0));
        let step = 2f64.powi(libm::frexp(high - low).1 + 1);
        let rounded = if high > low { (middle / step).round() * step } else { middle };
        if rounded.is_finite() { rounded } else { 0.0 }
    };
    Ok((0..dimensions).map(coordinate).collect())
}
