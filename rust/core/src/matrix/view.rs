//! A borrowed matrix with any strides. All of the crate's raw reads of matrices are here.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{Level, dispatch, prelude::*, u8x16, u16x16, u32x16, u64x8};

use super::{DType, Layout, Source};
use crate::Result;
use crate::simd::{level, prefetch};

#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    start: *const u8,
    layout: Layout,
    /// In bytes, from row to row and from column to column.
    strides: [isize; 2],
    borrowed: PhantomData<&'a [u8]>,
}

// SAFETY: a view only reads, like the shared slice that it stands for.
unsafe impl Send for View<'_> {}
// SAFETY: as above.
unsafe impl Sync for View<'_> {}

/// Rows that are slices.
#[derive(Clone, Copy)]
pub struct Tile<'a, T> {
    values: *const T,
    rows: usize,
    columns: usize,
    stride: isize,
    borrowed: PhantomData<&'a [T]>,
}

/// Whether every value of `size` units, at these `strides`, lies within `length` units.
fn fits(shape: [usize; 2], strides: [usize; 2], size: usize, length: usize) -> bool {
    let reach = |axis: usize| (shape[axis] - 1).checked_mul(strides[axis]);
    let end = || reach(0)?.checked_add(reach(1)?)?.checked_add(size);
    shape.contains(&0) || end().is_some_and(|end| end <= length)
}

impl<'a, T> Tile<'a, T> {
    pub fn of(values: &'a [T], rows: usize, columns: usize, stride: usize) -> Self {
        assert!(fits([rows, columns], [stride, 1], 1, values.len()));
        Self {
            values: values.as_ptr(),
            rows,
            columns,
            stride: stride as isize,
            borrowed: PhantomData,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [T] {
        assert!(row < self.rows);
        let start = self.values.wrapping_offset((row as isize).wrapping_mul(self.stride));
        // SAFETY: both constructors make sure that each row is `columns` aligned, readable values.
        unsafe { std::slice::from_raw_parts(start, self.columns) }
    }

    /// The same values, which are of type `dtype`.
    pub fn view(&self, dtype: DType) -> View<'a> {
        assert_eq!(size_of::<T>(), dtype.size());
        let (shape, size) = ([self.rows, self.columns], size_of::<T>() as isize);
        // SAFETY: each row of the tile is readable.
        unsafe {
            View::from_raw(self.values.cast(), shape, [self.stride * size, size], dtype, false)
        }
    }

    /// All values as one slice, if there is no gap between the rows.
    pub fn flat(&self) -> Option<&'a [T]> {
        (self.rows <= 1 || self.stride == self.columns as isize)
            // SAFETY: the rows are readable and follow each other.
            .then(|| unsafe { std::slice::from_raw_parts(self.values, self.rows * self.columns) })
    }
}

impl<'a> View<'a> {
    /// # Safety
    /// For `'a`, a value of `dtype` must be readable at `start` plus every multiple of `strides`
    /// that `shape` allows.
    pub unsafe fn from_raw(
        start: *const u8,
        [rows, columns]: [usize; 2],
        strides: [isize; 2],
        dtype: DType,
        swapped: bool,
    ) -> Self {
        let by_column =
            rows > 1 && columns > 1 && (1..strides[1].abs()).contains(&strides[0].abs());
        let layout = Layout { rows, columns, dtype, swapped, by_column };
        Self { start, layout, strides, borrowed: PhantomData }
    }

    /// A view of `bytes`, in which each row (or each column, if the layout says so) starts
    /// `stride` bytes after the last.
    pub fn of(bytes: &'a [u8], layout: Layout, stride: usize) -> Self {
        let Layout { rows, columns, dtype, swapped, by_column } = layout;
        let strides = if by_column { [dtype.size(), stride] } else { [stride, dtype.size()] };
        assert!(fits([rows, columns], strides, dtype.size(), bytes.len()));
        // SAFETY: the last value lies within `bytes`, and the strides are not negative.
        unsafe {
            Self::from_raw(
                bytes.as_ptr(),
                [rows, columns],
                strides.map(|s| s as isize),
                dtype,
                swapped,
            )
        }
    }

    #[inline(always)]
    fn address(&self, row: usize, column: usize) -> *const u8 {
        self.start
            .wrapping_offset(row as isize * self.strides[0] + column as isize * self.strides[1])
    }

    pub fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.layout.rows);
        assert!(columns.start <= columns.end && columns.end <= self.layout.columns);
        let layout = Layout { rows: rows.len(), columns: columns.len(), ..self.layout };
        Self { start: self.address(rows.start, columns.start), layout, ..*self }
    }

    #[inline(always)]
    pub fn get<T: Pod>(&self, row: usize, column: usize) -> T {
        assert!(row < self.layout.rows && column < self.layout.columns);
        assert_eq!(size_of::<T>(), self.layout.dtype.size());
        // SAFETY: the position is within the shape, and any bytes of that size are a valid `T`.
        let value = unsafe { self.address(row, column).cast::<T>().read_unaligned() };
        if self.layout.swapped { swap_bytes(value) } else { value }
    }

    /// The rows where they lie, if they are plain slices.
    pub fn in_place<T: Pod>(&self) -> Option<Tile<'a, T>> {
        let (Layout { rows, columns, .. }, size) = (self.layout, size_of::<T>() as isize);
        assert_eq!(size_of::<T>(), self.layout.dtype.size());
        let plain = !self.layout.swapped
            && rows > 0
            && columns > 0
            && (self.strides[1] == size || columns == 1)
            && self.strides[0] % size == 0
            && self.start.cast::<T>().is_aligned();
        let (values, stride) = (self.start.cast(), self.strides[0] / size);
        plain.then_some(Tile { values, rows, columns, stride, borrowed: PhantomData })
    }

    /// The rows as slices: in place if they can be, else copied to `scratch`.
    pub fn tile<'s, T: Pod>(&self, scratch: &'s mut Vec<T>) -> Tile<'s, T>
    where
        'a: 's,
    {
        if let Some(tile) = self.in_place() {
            return tile;
        }
        let Layout { rows, columns, .. } = self.layout;
        // Rows a power of two apart would compete for the same few cache sets.
        let stride = if columns % 256 == 0 { columns + 64 / size_of::<T>() } else { columns };
        let length = rows.checked_mul(stride).expect("a tile fits in memory");
        if scratch.len() < length {
            scratch.resize(length, T::zeroed());
        }
        self.copy_to(level(), scratch, stride);
        Tile::of(scratch, rows, columns, stride)
    }

    /// Writes the rows to `out`, each `stride` values after the last.
    pub fn copy_to<T: Pod>(&self, level: Level, out: &mut [T], stride: usize) {
        assert_eq!(size_of::<T>(), self.layout.dtype.size());
        self.copy_bytes(level, bytemuck::cast_slice_mut(out), stride);
    }

    fn copy_bytes(&self, level: Level, out: &mut [u8], stride: usize) {
        use bytemuck::cast_slice_mut as cast;
        dispatch!(level, simd => match self.layout.dtype.size() {
            1 => self.copy::<_, u8x16<_>, 16>(simd, out, stride),
            2 => self.copy::<_, u16x16<_>, 16>(simd, cast(out), stride),
            4 => self.copy::<_, u32x16<_>, 16>(simd, cast(out), stride),
            _ => self.copy::<_, u64x8<_>, 8>(simd, cast(out), stride),
        });
    }

    /// The bytes of a matrix that is stored by row with no gaps.
    pub fn as_bytes(&self) -> &'a [u8] {
        let size = self.layout.dtype.size() as isize;
        assert_eq!(self.strides, [self.layout.columns as isize * size, size]);
        // SAFETY: the values follow each other without a gap.
        unsafe { std::slice::from_raw_parts(self.start, self.layout.bytes()) }
    }

    pub fn transposed(&self) -> Self {
        let (Layout { rows, columns, dtype, swapped, .. }, [down, across]) =
            (self.layout, self.strides);
        // SAFETY: the same values, with the two axes exchanged.
        unsafe { Self::from_raw(self.start, [columns, rows], [across, down], dtype, swapped) }
    }

    #[inline(always)]
    fn copy<S: Simd, V: SimdInt<S, Element: Pod, Array: Pod>, const N: usize>(
        &self,
        simd: S,
        out: &mut [V::Element],
        stride: usize,
    ) {
        let (Layout { rows, columns, swapped, .. }, size) =
            (self.layout, size_of::<V::Element>() as isize);
        if self.strides[0] == size && rows >= N && columns >= N {
            // The last square of each side overlaps its neighbour rather than being cut short.
            for column in (0..columns).step_by(N).map(|column| column.min(columns - N)) {
                for row in (0..rows).step_by(N).map(|row| row.min(rows - N)) {
                    let mut square = [V::splat(simd, Default::default()); N];
                    for (step, vector) in square.iter_mut().enumerate() {
                        prefetch(self.address(row, column + step + N));
                        // SAFETY: N adjacent values of one column, all within the shape.
                        let values = unsafe {
                            self.address(row, column + step).cast::<V::Array>().read_unaligned()
                        };
                        *vector = V::load_array(simd, values);
                    }
                    for (step, vector) in transpose(square).into_iter().enumerate() {
                        let vector = if swapped { vector.swap_bytes() } else { vector };
                        vector.store_slice(&mut out[(row + step) * stride + column..][..N]);
                    }
                }
            }
            return;
        }
        for row in 0..rows {
            let (out, start) = (&mut out[row * stride..][..columns], self.address(row, 0));
            // SAFETY: each step lands on a value of this row. Constant steps let the loop
            // vectorise.
            unsafe {
                match self.strides[1] {
                    step if step == size => gather(start, size, out),
                    step if step == -size => gather(start, -size, out),
                    step if step == 2 * size => gather(start, 2 * size, out),
                    step => gather(start, step, out),
                }
            }
            if swapped {
                let mut vectors = out.chunks_exact_mut(N);
                for values in &mut vectors {
                    V::from_slice(simd, values).swap_bytes().store_slice(values);
                }
                vectors.into_remainder().iter_mut().for_each(|value| *value = swap_bytes(*value));
            }
        }
    }
}

/// # Safety
/// A `T` must be readable at `start` and after each of `out.len() - 1` steps of `step` bytes.
#[inline(always)]
unsafe fn gather<T: Pod>(start: *const u8, step: isize, out: &mut [T]) {
    for (index, value) in out.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        *value = unsafe { start.offset(index as isize * step).cast::<T>().read_unaligned() };
    }
}

#[inline(always)]
fn swap_bytes<T: Pod>(mut value: T) -> T {
    bytemuck::bytes_of_mut(&mut value).reverse();
    value
}

/// log2(N) perfect shuffles transpose a square.
#[inline(always)]
fn transpose<S: Simd, V: SimdBase<S>, const N: usize>(mut square: [V; N]) -> [V; N] {
    for _ in 0..N.ilog2() {
        let last = square;
        for index in 0..N / 2 {
            (square[2 * index], square[2 * index + 1]) =
                last[index].interleave(last[index + N / 2]);
        }
    }
    square
}

impl Source for View<'_> {
    fn layout(&self) -> Layout {
        self.layout
    }

    fn window_bytes(&self) -> usize {
        // Small enough to share out evenly, large enough to leave the prefetcher undisturbed.
        (self.layout.bytes() / 64).clamp(512 << 10, 8 << 20)
    }

    fn window(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        visit: &mut dyn FnMut(View<'_>) -> Result<()>,
    ) -> Result<()> {
        visit(self.part(rows, columns))
    }

    fn in_memory(&self) -> Option<View<'_>> {
        Some(*self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "fits")]
    fn a_view_whose_extent_wraps_around_is_refused() {
        let layout =
            Layout { rows: 5, columns: 1, dtype: DType::F32, swapped: false, by_column: false };
        View::of(&[0; 4], layout, usize::MAX / 4 + 1);
    }

    #[test]
    #[should_panic(expected = "fits")]
    fn a_tile_whose_extent_wraps_around_is_refused() {
        Tile::of(&[0u8], 3, 1, usize::MAX / 2 + 1);
    }
}
