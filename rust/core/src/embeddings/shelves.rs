//! Items in the order that ends a search soonest: by falling norm, as long vectors score highest.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch, prelude::*};

use super::multiply::{Lane, PANEL, Panels};
use super::screen::{CoarseItems, Kernel, MAX_PANELS, slack};
use crate::ids::Bounds;
use crate::matrix::Tile;
use crate::scores::read_ahead;
use crate::simd::prefetch_all;
use crate::{Result, Runner};

/// Shelves double in size from this one, so that a query meets few items before it has a bar.
const FIRST_SHELF: usize = 128;
/// The codes of a shelf stay in the second-level cache while the queries pass.
const SHELF_BYTES: usize = 128 << 10;

/// A shelf's rows lie anywhere in memory, so they are asked for early.
const ROWS_AHEAD: usize = 8;

/// Transformed items, row after row.
pub struct Vectors<'a, T: Lane> {
    pub values: Cow<'a, [T]>,
    pub biases: Cow<'a, [T]>,
    pub dimensions: usize,
}

impl<T: Lane> Vectors<'_, T> {
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.dimensions..][..self.dimensions]
    }

    pub fn tile(&self) -> Tile<'_, T> {
        Tile::of(&self.values, self.biases.len(), self.dimensions, self.dimensions)
    }

    pub fn into_owned(self) -> Vectors<'static, T> {
        Vectors {
            values: self.values.into_owned().into(),
            biases: self.biases.into_owned().into(),
            dimensions: self.dimensions,
        }
    }

    /// Packs one row or more, as the type of the panels.
    pub fn pack<U: Lane>(
        &self,
        rows: &[u32],
        level: Level,
        panels: &mut Panels<U>,
        scratch: &mut Vec<U>,
    ) {
        let bias = |at: usize| U::from_f64(self.biases[rows[at] as usize].into());
        if T::DTYPE == U::DTYPE && rows.is_sorted_by(|a, b| a + 1 == *b) {
            let values = bytemuck::cast_slice(&self.values[rows[0] as usize * self.dimensions..]);
            let tile = Tile::of(values, rows.len(), self.dimensions, self.dimensions);
            return panels.pack(level, tile, self.dimensions, bias);
        }
        scratch.clear();
        dispatch!(level, _ => for (at, &row) in rows.iter().enumerate() {
            if let Some(&later) = rows.get(at + ROWS_AHEAD) {
                prefetch_all(self.row(later as usize));
            }
            scratch.extend(self.row(row as usize).iter().map(|&value| U::from_f64(value.into())));
        });
        let tile = Tile::of(scratch, rows.len(), self.dimensions, self.dimensions);
        panels.pack(level, tile, self.dimensions, bias);
    }
}

#[derive(Clone)]
pub struct Shelf {
    /// The row of each item among the vectors.
    pub rows: Vec<u32>,
    /// `None` where there is no screen.
    pub coarse: Option<CoarseItems>,
    largest_norm: f64,
    largest_bias: f64,
}

impl Shelf {
    /// `norms` are those of all vectors, or empty if they are not known yet.
    fn new<T: Lane>(
        vectors: &Vectors<'_, T>,
        rows: &[u32],
        norms: &[f64],
        level: Level,
        check: impl Fn(usize) -> Result<()>,
    ) -> Result<Self> {
        let kernel = Kernel::of(level, vectors.dimensions);
        let mut coarse =
            kernel.map(|kernel| CoarseItems::new(kernel, rows.len(), vectors.dimensions));
        let slack = f64::from(slack(vectors.dimensions));
        let (mut largest_norm, mut largest_bias) = (0.0, f64::MIN);
        let (mut panel, mut scratch) = (Panels::default(), Vec::new());
        for (number, rows) in rows.chunks(PANEL).enumerate() {
            dispatch!(level, simd => {
                for &row in rows {
                    let row = row as usize;
                    let norm = if norms.is_empty() { norm_bound(simd, vectors.row(row)) } else { norms[row] };
                    let bias: f64 = vectors.biases[row].into();
                    if !(norm.is_finite() && bias.is_finite()) {
                        check(row)?;
                    }
                    largest_norm = norm.max(largest_norm);
                    largest_bias = (bias + slack * bias.abs()).max(largest_bias);
                }
                Result::Ok(())
            })?;
            if let Some(coarse) = &mut coarse {
                vectors.pack(rows, level, &mut panel, &mut scratch);
                coarse.set_panel(number, &panel);
            }
        }
        Ok(Self { rows: rows.to_vec(), coarse, largest_norm, largest_bias })
    }

    /// False if no item can score as much as `bar`, by Cauchy and Schwarz.
    #[inline(always)]
    pub fn may_reach(&self, query_norm: f64, bar: f64) -> bool {
        let most = query_norm * self.largest_norm + self.largest_bias;
        most >= bar || most.is_nan()
    }
}

/// At least the vector's norm, with room for the rounding of a score.
#[inline(always)]
pub fn norm_bound<S: Simd, T: Lane>(simd: S, vector: &[T]) -> f64 {
    let (lanes, mut sums) = (T::LANES, T::Vector::<S>::splat(simd, T::default()));
    let whole = vector.chunks_exact(lanes);
    let rest = whole.remainder().iter().fold(T::default(), |sum, &value| sum + value * value);
    for values in whole {
        let values = read_ahead::<S, T>(simd, values);
        sums += values * values;
    }
    let sum = sums.reduce_sum() + rest;
    // The constant stands for squares that underflowed.
    (sum.into() + 1e-30).sqrt() * (1.0 + f64::from(slack(vector.len())))
}

/// In which order the items are shelved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// One pass straight through the items, for so few queries that sorting would not pay.
    AsGiven,
    FallingNorm,
}

/// `check` is asked about each row whose norm or bias is not finite.
pub fn arrange<T: Lane>(
    vectors: &Vectors<'_, T>,
    order: Order,
    level: Level,
    runner: &Runner<'_>,
    check: impl Fn(usize) -> Result<()> + Sync,
) -> Result<Vec<Shelf>> {
    let (norms, order) = match order {
        Order::AsGiven => (Vec::new(), Vec::from_iter(0..vectors.biases.len() as u32)),
        Order::FallingNorm => {
            let norms = all_norms(vectors, level, runner)?;
            let order = by_falling_norm(&norms);
            (norms, order)
        }
    };
    let largest =
        (SHELF_BYTES / vectors.dimensions).clamp(FIRST_SHELF, MAX_PANELS * PANEL) / PANEL * PANEL;
    let mut rest = &order[..];
    let shelves = std::iter::from_fn(|| {
        let size = (order.len() - rest.len()).clamp(FIRST_SHELF, largest).min(rest.len());
        rest.split_off(..size).filter(|rows| !rows.is_empty())
    });
    let shelves: Vec<_> = shelves.collect();
    let work = 4 * size_of_val(&vectors.values[..]);
    runner.map(work, shelves.into_iter(), |rows| Shelf::new(vectors, rows, &norms, level, &check))
}

fn all_norms<T: Lane>(
    vectors: &Vectors<'_, T>,
    level: Level,
    runner: &Runner<'_>,
) -> Result<Vec<f64>> {
    let mut norms = vec![0.0; vectors.biases.len()];
    runner.map(
        size_of_val(&vectors.values[..]),
        norms.chunks_mut(2048).enumerate(),
        |(job, norms)| {
            dispatch!(level, simd => for (row, norm) in (2048 * job..).zip(norms) {
                *norm = norm_bound(simd, vectors.row(row));
            });
            Ok(())
        },
    )?;
    Ok(norms)
}

/// To within 1%, which is enough: each shelf has its own bound. Equal norms keep their order.
fn by_falling_norm(norms: &[f64]) -> Vec<u32> {
    const CLASSES: u32 = 2048;
    let class = |norm: f64| (norm as f32).to_bits() >> 16;
    let largest = norms.iter().map(|&norm| class(norm)).max().unwrap_or(0);
    let classes: Vec<_> =
        norms.iter().map(|&norm| (largest - class(norm)).min(CLASSES - 1)).collect();
    Bounds::group(&classes, CLASSES as usize).0
}
