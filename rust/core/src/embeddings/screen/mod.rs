//! Proves, with 8-bit dot products, that most items score below a target.
//!
//! A vector x is written `scale * codes + rest`. For a query q and an item i, the product of the
//! codes misses the true one by at most `|q| |rest_i| + |rest_q| (|i| + |rest_i|)`. That is at most
//! `reach_q * margin_i`, where
//!
//! ```text
//! reach_q  = max(|q| + |rest_q|, |rest_q| / ratio)
//! margin_i = |rest_i| + ratio |i|
//! ```
//!
//! The exact chain is within about `dimensions * 2^-24 * (|q| |i| + |bias|)` of the true product,
//! and the norms and the test itself err by less. `slack` covers all of that several times over.
//! So the product of the codes bounds a score from below as well as from above.
//! The bound assumes no overflow and harmless underflow; a vector outside `SAFE` always passes.

mod kernel;
mod pass;
mod quantize;

use fearless_simd::{dispatch, f32x16, prelude::*};

pub use kernel::Kernel;
pub use pass::{Hits, MAX_PANELS};
use quantize::{Sizes, quantize};

use super::multiply::{Aligned, Lane, PANEL, Panels};
use crate::matrix::Tile;

/// A query, and the score that an item must reach to matter to it.
#[derive(Clone, Copy, Default)]
pub struct Live {
    pub row: usize,
    pub bar: f64,
}

/// An item that passed the screen, and bounds on its score, which are never NaN.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub item: u32,
    pub low: f32,
    pub high: f32,
}

pub fn slack(dimensions: usize) -> f32 {
    (dimensions + 16) as f32 / (1 << 22) as f32
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Facts {
    scale: [f32; PANEL],
    margin: [f32; PANEL],
    /// Rounded up.
    bias: [f32; PANEL],
}

/// Panels in 8 bits. Each lane of a line holds the codes of four dimensions.
#[derive(Clone)]
pub struct CoarseItems {
    kernel: Kernel,
    codes: Aligned<i32>,
    facts: Aligned<f32>,
    lines: usize,
    slack: f32,
}

pub struct CoarseQueries {
    /// For each query and segment: what its sums start from, then its codes, four to a word.
    words: Vec<i32>,
    /// Each query's scale and reach.
    sizes: Vec<[f32; 2]>,
}

impl CoarseItems {
    pub fn new(kernel: Kernel, count: usize, dimensions: usize) -> Self {
        let (panels, lines) = (count.div_ceil(PANEL), dimensions.div_ceil(4));
        let mut items = Self {
            kernel,
            codes: Aligned::default(),
            facts: Aligned::default(),
            lines,
            slack: slack(dimensions),
        };
        items.codes.resize(panels * lines * PANEL);
        items.facts.resize(panels * size_of::<Facts>() / 4);
        items
    }

    /// From the first of `panels`.
    pub fn set_panel(&mut self, number: usize, panels: &Panels<f32>) {
        let (panel, format) = (panels.panel(0), self.kernel.format());
        let codes =
            &mut self.codes.get_mut().as_chunks_mut().0[number * self.lines..][..self.lines];
        let facts = &mut bytemuck::cast_slice_mut::<_, Facts>(self.facts.get_mut())[number];
        let slack = self.slack;
        dispatch!(self.kernel.level(), simd => for first in (0..PANEL).step_by(16) {
            let lanes = first..first + 16;
            let Sizes { scale, norm, rest } = quantize(simd, &panel[1..], first, format, format.item, codes);
            // The constant stands for squares that underflowed.
            let margin = (norm * (format.ratio + slack) + rest + 1e-15) * (1.0 + slack);
            let bias = f32x16::from_slice(simd, &panel[0][lanes.clone()]);
            scale.store_slice(&mut facts.scale[lanes.clone()]);
            margin.store_slice(&mut facts.margin[lanes.clone()]);
            bias.abs().mul_add(slack, bias).store_slice(&mut facts.bias[lanes]);
        });
    }
}

impl CoarseQueries {
    pub fn of<T: Lane>(kernel: Kernel, values: &[T], dimensions: usize) -> Self {
        let (format, slack) = (kernel.format(), slack(dimensions));
        let mut queries = Self { words: Vec::new(), sizes: Vec::new() };
        let mut panels = Panels::default();
        let mut lines = vec![[0; PANEL]; dimensions.div_ceil(4)];
        for values in values.chunks(PANEL * dimensions) {
            let values: Vec<_> = values.iter().map(|&value| value.into() as f32).collect();
            let tile = Tile::of(&values, values.len() / dimensions, dimensions, dimensions);
            panels.pack(kernel.level(), tile, dimensions, |_| 0.0);
            for first in (0..panels.count).step_by(16) {
                let [scales, norms, rests] = dispatch!(kernel.level(), simd => {
                    let own = quantize(simd, &panels.panel(0)[1..], first, format, format.query, &mut lines);
                    [*own.scale, *own.norm, *own.rest]
                });
                for lane in 0..(panels.count - first).min(16) {
                    for segment in lines.chunks(format.segment_lines) {
                        let codes = segment.iter().map(|line| line[first + lane]);
                        queries.words.push(format.start(codes.clone()));
                        queries.words.extend(codes);
                    }
                    let (norm, rest) = (norms[lane], rests[lane]);
                    let reach = (norm + rest).max(rest / format.ratio) * (1.0 + slack);
                    let is_safe = norm >= *quantize::SAFE.start() && reach.is_finite();
                    queries.sizes.push(if is_safe {
                        [scales[lane], reach]
                    } else {
                        [0.0, f32::INFINITY]
                    });
                }
            }
        }
        queries
    }
}
