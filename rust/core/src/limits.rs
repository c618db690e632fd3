//! The least that any program must do, for benchmarks to compare with: read memory, or multiply.

use std::hint::black_box;

use fearless_simd::{Simd, dispatch, prelude::*, u8x64};

use crate::matrix::{Layout, Source};
use crate::simd::{READ_AHEAD, level, prefetch};
use crate::{Result, Runner, blocks};

/// Reads every byte of a matrix that is stored by row, through its own windows.
pub fn read_through(source: &dyn Source, runner: &Runner<'_>) -> Result<()> {
    let layout @ Layout { rows, columns, .. } = source.layout();
    let jobs = blocks(0..rows, source.window_bytes() * rows / layout.bytes().max(1));
    runner.map(layout.bytes(), jobs, |rows| {
        source.window(rows, 0..columns, &mut |view| {
            dispatch!(level(), simd => {
                let mut sum = u8x64::splat(simd, 0);
                for line in view.as_bytes().chunks_exact(64) {
                    prefetch(line.as_ptr().wrapping_add(READ_AHEAD));
                    sum ^= u8x64::from_slice(simd, line);
                }
                black_box(sum.reduce_max());
            });
            Ok(())
        })
    })?;
    Ok(())
}

/// Does so many float32 multiply-adds, all in registers.
pub fn multiply_add(count: usize, runner: &Runner<'_>) -> Result<()> {
    #[inline(always)]
    fn spin<S: Simd>(simd: S, count: usize) {
        let factor = S::f32s::splat(simd, black_box(1e-3));
        let mut sums = [factor; 12];
        sums.iter_mut().for_each(|sum| *sum += black_box(1.0));
        for _ in 0..count / (12 * S::f32s::LEN) {
            for sum in &mut sums {
                *sum = factor.mul_add(factor, *sum);
            }
        }
        black_box(sums.map(|sum| sum.reduce_max()));
    }
    runner.map(count / 2, blocks(0..count, 1 << 22), |part| {
        dispatch!(level(), simd => spin(simd, part.len()));
        Ok(())
    })?;
    Ok(())
}
