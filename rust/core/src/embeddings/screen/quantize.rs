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

/// For a vector that is too large, the scale is 0 and the rest infinite.
pub struct Sizes<S: Simd> {
    pub scale: f32x16<S>,
    pub norm: f32x16<S>,
    pub rest: f32x16<S>,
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
    let (lanes, zero) = (first..first + 16, f32x16::splat(simd, 0.0));
    let (mut largest, mut largest_half, mut norm) = (zero, zero, zero);
    for segment in values.chunks(4 * format.segment_lines) {
        let mut halves = [zero; 2];
        for two in segment.chunks(2) {
            for line in two {
                let value = f32x16::from_slice(simd, &line[lanes.clone()]);
                largest = largest.max(value.abs());
                halves[0] = value.mul_add(value, halves[0]);
            }
            halves = [halves[1], halves[0]];
        }
        largest_half = largest_half.max(halves[0]).max(halves[1]);
        norm += halves[0] + halves[1];
    }
    let mut scale = largest.max(*SAFE.start()) / codes.largest;
    if format.has_short_sums {
        scale = scale.max(largest_half.sqrt() / SHORT_NORM);
    }
    let inverse = f32x16::splat(simd, 1.0) / scale;
    let mut rest = zero;
    for (four, out) in values.chunks(4).zip(out) {
        let mut packed = i32x16::splat(simd, 0);
        for (step, line) in four.iter().enumerate() {
            let value = f32x16::from_slice(simd, &line[lanes.clone()]);
            let rounded = (value * inverse).round_ties_even();
            let left = (-rounded).mul_add(scale, value);
            rest = left.mul_add(left, rest);
            packed |= (rounded.to_int::<i32x16<S>>() & 0xFF) << (8 * step as u32);
        }
        (packed ^ codes.offset.wrapping_mul(0x0101_0101)).store_slice(&mut out[lanes.clone()]);
    }
    let is_too_large = largest.simd_gt(*SAFE.end());
    Sizes {
        scale: is_too_large.select(zero, scale),
        norm: norm.sqrt(),
        rest: is_too_large.select(f32x16::splat(simd, f32::INFINITY), rest.sqrt()),
    }
}
