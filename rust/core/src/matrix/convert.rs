//! Reads the values of a matrix as ids, or as the floats that embeddings are multiplied in.

use bytemuck::Pod;
use fearless_simd::dispatch;
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{DType, Layout, Source, Tile, View};
use crate::Result;
use crate::ids::{Bounds, IGNORE_INDEX, Id, Ids, Lists};
use crate::simd::level;

/// Holds the converted values of a tile.
pub type Scratch<T> = Vec<T>;

pub trait Real: Pod + PartialOrd + Into<f64> + Send + Sync {
    const DTYPE: DType;
    /// Exact for every type that may be read as this one.
    fn from_f64(value: f64) -> Self;
}

impl Real for f32 {
    const DTYPE: DType = DType::F32;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const DTYPE: DType = DType::F64;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }
}

impl<'a> View<'a> {
    /// Fills `out` with every value, converted, row after row.
    fn convert<T: Pod, U: Pod>(&self, out: &mut Vec<U>, convert: impl Fn(T) -> U) {
        let (Layout { rows, columns, .. }, mut scratch) = (self.layout(), Vec::new());
        let tile = self.tile::<T>(&mut scratch);
        out.resize(rows * columns, U::zeroed());
        let (length, flat) = tile.flat().map_or((columns, None), |flat| (flat.len(), Some(flat)));
        dispatch!(level(), _ => for (row, out) in out.chunks_mut(length.max(1)).enumerate() {
            let values = flat.unwrap_or_else(|| tile.row(row));
            out.iter_mut().zip(values).for_each(|(out, &value)| *out = convert(value));
        });
    }

    /// The values in one slice, if they already are one of `T`, and otherwise copied to `scratch`.
    fn flat<'s, T: Pod>(&self, scratch: &'s mut Vec<T>) -> &'s [T]
    where
        'a: 's,
    {
        self.in_place().and_then(|tile| tile.flat()).unwrap_or_else(|| {
            let Layout { rows, columns, .. } = self.layout();
            scratch.resize(rows * columns, T::zeroed());
            self.copy_to(level(), scratch, columns);
            scratch
        })
    }

    pub fn as_reals<'s, T: Real>(&self, scratch: &'s mut Scratch<T>) -> Tile<'s, T>
    where
        'a: 's,
    {
        let Layout { rows, columns, dtype, .. } = self.layout();
        match dtype {
            _ if dtype == T::DTYPE => return self.tile(scratch),
            DType::F16 if T::DTYPE == DType::F32 => {
                scratch.resize(rows * columns, T::zeroed());
                self.flat::<f16>(&mut Vec::new())
                    .convert_to_f32_slice(bytemuck::cast_slice_mut(scratch));
            }
            DType::F16 => self.convert(scratch, |value: f16| T::from_f64(value.into())),
            DType::BF16 => self.convert(scratch, |value: bf16| {
                T::from_f64(f32::from_bits(u32::from(value.to_bits()) << 16).into())
            }),
            DType::F32 => self.convert(scratch, |value: f32| T::from_f64(value.into())),
            DType::F64 => self.convert(scratch, T::from_f64),
            DType::I64 => self.convert(scratch, |value: i64| T::from_f64(value as f64)),
            DType::I32 => self.convert(scratch, |value: i32| T::from_f64(value.into())),
            DType::I16 => self.convert(scratch, |value: i16| T::from_f64(value.into())),
            DType::I8 => self.convert(scratch, |value: i8| T::from_f64(value.into())),
            DType::U64 => self.convert(scratch, |value: u64| T::from_f64(value as f64)),
            DType::U32 => self.convert(scratch, |value: u32| T::from_f64(value.into())),
            DType::U16 => self.convert(scratch, |value: u16| T::from_f64(value.into())),
            DType::U8 => self.convert(scratch, |value: u8| T::from_f64(value.into())),
        }
        Tile::of(scratch, rows, columns, columns)
    }

    /// Each row as a list of ids. An error's case is its row.
    pub fn as_lists<'s>(&self, scratch: &'s mut Scratch<i64>) -> Result<Lists<'s>>
    where
        'a: 's,
    {
        let Layout { rows, columns, dtype, .. } = self.layout();
        let lists = |ids| Ok(Lists { ids, bounds: Bounds::Even { rows, width: columns } });
        match dtype {
            DType::I64 => return lists(Ids::signed(self.flat(scratch))),
            DType::U64 => return lists(Ids::unsigned(bytemuck::cast_slice(self.flat(scratch)))),
            DType::I32 => self.convert::<i32, _>(scratch, i64::from),
            DType::I16 => self.convert::<i16, _>(scratch, i64::from),
            DType::I8 => self.convert::<i8, _>(scratch, i64::from),
            DType::U32 => self.convert::<u32, _>(scratch, i64::from),
            DType::U16 => self.convert::<u16, _>(scratch, i64::from),
            DType::U8 => self.convert::<u8, _>(scratch, i64::from),
            DType::F64 => self.whole_floats(scratch, f64::MANTISSA_DIGITS)?,
            DType::F32 => self.whole_floats(scratch, f32::MANTISSA_DIGITS)?,
            DType::F16 => self.whole_floats(scratch, f16::MANTISSA_DIGITS)?,
            DType::BF16 => self.whole_floats(scratch, bf16::MANTISSA_DIGITS)?,
        }
        lists(Ids::signed(scratch.as_slice()))
    }

    fn whole_floats(&self, out: &mut Vec<i64>, digits: u32) -> Result<()> {
        let mut scratch = Vec::new();
        let tile = self.as_reals::<f64>(&mut scratch);
        out.clear();
        for row in 0..tile.rows() {
            for &value in tile.row(row) {
                if value.is_nan() {
                    // It pads, and unlike -1 is no target on its own.
                    out.push(IGNORE_INDEX);
                    continue;
                }
                Id::from_float(value, digits).map_err(|error| error.in_case(row))?;
                out.push(value as i64);
            }
        }
        Ok(())
    }
}
