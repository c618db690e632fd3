//! Matrices of any number type and layout, read in place or through small copies.

mod convert;
mod view;

use std::ops::Range;

pub use convert::{Real, Scratch};
pub use view::{Tile, View};

use crate::{Result, choose};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DType {
    F64,
    F32,
    F16,
    BF16,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
}

impl DType {
    /// From NumPy's kind and size, such as `f4`, or `bf2`.
    pub fn parse(code: &str) -> Result<Self> {
        use DType::*;
        let codes = [
            ("f8", F64),
            ("f4", F32),
            ("f2", F16),
            ("bf2", BF16),
            ("i8", I64),
            ("i4", I32),
            ("i2", I16),
            ("i1", I8),
            ("u8", U64),
            ("u4", U32),
            ("u2", U16),
            ("u1", U8),
        ];
        choose("dtype", code, &codes)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::F16 | Self::BF16)
    }

    /// Whether float32 holds every value, and is the type to multiply them in.
    pub fn is_single(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::BF16)
    }

    pub fn size(self) -> usize {
        match self {
            Self::F64 | Self::I64 | Self::U64 => 8,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F16 | Self::BF16 | Self::I16 | Self::U16 => 2,
            Self::I8 | Self::U8 => 1,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub rows: usize,
    pub columns: usize,
    pub dtype: DType,
    /// The bytes of each value are in the other order than this machine's.
    pub swapped: bool,
    /// The values of a column lie closer together than those of a row.
    pub by_column: bool,
}

impl Layout {
    pub fn bytes(&self) -> usize {
        self.rows.saturating_mul(self.columns).saturating_mul(self.dtype.size())
    }
}

/// A matrix that lends out one rectangle at a time, so that a file need not be mapped whole.
pub trait Source: Sync {
    fn layout(&self) -> Layout;

    /// How much to ask for at once.
    fn window_bytes(&self) -> usize;

    fn window(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        visit: &mut dyn FnMut(View<'_>) -> Result<()>,
    ) -> Result<()>;

    /// Like `window`, for a visitor that may read little of it.
    fn lazy_window(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        visit: &mut dyn FnMut(View<'_>) -> Result<()>,
    ) -> Result<()> {
        self.window(rows, columns, visit)
    }

    /// The whole matrix, unless it is in a file.
    fn in_memory(&self) -> Option<View<'_>> {
        None
    }
}
