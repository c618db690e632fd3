//! Writes vectors as `scale * codes + rest`.

use std::ops::RangeInclusive;

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::kernel::{Codes, Format};
use crate::embeddings::multiply::PANEL;

/// For a vector's largest entry.
pub const SAFE: RangeInclusive<f32> = 1e-9..=1e9;
/// The norm of the codes that go into one short sum, before rounding. That adds at most 4 for 64
/// codes, and the product of two norms of 181 fits 16 bits.
const SHORT_NORM: f32 = 176.0;
/// Adding this rounds a small number to an integer, which the lowest bits then hold.
const ROUNDER: f32 = (3 << 22) as f32;

/// For a vector that is too large, the scale is 0 and the rest infinite.
pub struct Sizes<S: Simd> {
    pub scale: f32x16<S>,
    pub norm: f32x16<S>,
    pub rest: f32x16<S>,
}

/// Zeros past the last dimension.
#[inline(always)]
fn load<S: Simd>(simd: S, lines: &[[f32; PANEL]], line: usize, first: usize) -> f32x16<S> {
    match lines.get(line) {
        Some(line) => f32x16::from_slice(simd, &line[first..first + 16]),
        None => f32x16::splat(simd, 0.0),
    }
}

/// Sixteen vectors, from the one at `first`. There is a line of `values` for each dimension.
#[inline(always)]
pub fn quantize<S: Simd>(
    simd: S,
    values: &[[f32; PANEL]],
    first: usize,
    format: Format,
    codes: Codes,
    out: &mut [[i32; PANEL]],
) -> Sizes<S> {
    let zero = f32x16::splat(simd, 0.0);
    let (mut largest, mut largest_half, mut norm) = (zero, zero, zero);
    // Each of a word's four codes has sums of its own, so that none waits for the one before.
    for segment in values.chunks(4 * format.segment_lines) {
        let (mut squares, mut sizes) = ([zero; 4], [zero; 4]);
        for four in segment.chunks(4) {
            for step in 0..4 {
                let value = load(simd, four, step, first);
                sizes[step] = sizes[step].max(value.abs());
                squares[step] = value.mul_add(value, squares[step]);
            }
        }
        let halves = [squares[0] + squares[1], squares[2] + squares[3]];
        largest = largest.max(sizes[0].max(sizes[1])).max(sizes[2].max(sizes[3]));
        largest_half = largest_half.max(halves[0]).max(halves[1]);
        norm += halves[0] + halves[1];
    }
    let mut scale = largest.max(*SAFE.start()) / codes.largest;
    if format.has_short_sums {
        scale = scale.max(largest_half.sqrt() / SHORT_NORM);
    }
    let inverse = f32x16::splat(simd, 1.0) / scale;
    let mut rests = [zero; 4];
    for (four, out) in values.chunks(4).zip(out) {
        let mut packed = i32x16::splat(simd, 0);
        for (step, rest) in rests.iter_mut().enumerate() {
            let value = load(simd, four, step, first);
            let shifted = value.mul_add(inverse, ROUNDER);
            let left = (shifted - ROUNDER).mul_add(-scale, value);
            *rest = left.mul_add(left, *rest);
            packed |= (shifted.bitcast::<i32x16<S>>() & 0xFF) << (8 * step as u32);
        }
        (packed ^ codes.offset.wrapping_mul(0x0101_0101)).store_slice(&mut out[first..first + 16]);
    }
    let rest = (rests[0] + rests[1]) + (rests[2] + rests[3]);
    let is_too_large = largest.simd_gt(*SAFE.end());
    Sizes {
        scale: is_too_large.select(zero, scale),
        norm: norm.sqrt(),
        rest: is_too_large.select(f32x16::splat(simd, f32::INFINITY), rest.sqrt()),
    }
}
