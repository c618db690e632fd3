//! How each number type compares, one value and one 64-byte vector at a time.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{
    SimdElement, f32x16, f64x8, i8x64, i16x32, i32x16, i64x8, u8x64, u16x32, u32x16, u64x8,
};

pub trait Score: 'static {
    type Lane: SimdElement + Pod + Send + Sync;
    type Vector<S: Simd>: SimdBase<S, Element = Self::Lane>;
    const LANES: usize = 64 / size_of::<Self::Lane>();

    /// A value whose own order is the order of the scores.
    #[inline(always)]
    fn key(raw: Self::Lane) -> Self::Lane {
        raw
    }

    #[inline(always)]
    fn keys<S: Simd>(raw: Self::Vector<S>) -> Self::Vector<S> {
        raw
    }

    #[inline(always)]
    fn is_nan(_raw: Self::Lane) -> bool {
        false
    }

    /// A bit for each lane that is NaN.
    #[inline(always)]
    fn nans<S: Simd>(_raw: Self::Vector<S>) -> u64 {
        0
    }
}

macro_rules! integers {
    ($($lane:ty => $vector:ident),*) => {$(
        impl Score for $lane {
            type Lane = $lane;
            type Vector<S: Simd> = $vector<S>;
        }
    )*};
}

integers!(i64 => i64x8, i32 => i32x16, i16 => i16x32, i8 => i8x64);
integers!(u64 => u64x8, u32 => u32x16, u16 => u16x32, u8 => u8x64);

macro_rules! floats {
    ($($lane:ty => $vector:ident),*) => {$(
        impl Score for $lane {
            type Lane = $lane;
            type Vector<S: Simd> = $vector<S>;

            #[inline(always)]
            fn is_nan(raw: $lane) -> bool {
                raw.is_nan()
            }

            #[inline(always)]
            fn nans<S: Simd>(raw: $vector<S>) -> u64 {
                raw.is_nan().to_bitmask()
            }
        }
    )*};
}

floats!(f64 => f64x8, f32 => f32x16);

/// A 16-bit float, known by the bits of its infinity. Its key is its magnitude with its sign, as
/// an integer, which also makes -0 equal to 0.
pub struct Half<const INFINITY: i16>;
pub type F16 = Half<0x7C00>;
pub type BF16 = Half<0x7F80>;

impl<const INFINITY: i16> Score for Half<INFINITY> {
    type Lane = i16;
    type Vector<S: Simd> = i16x32<S>;

    #[inline(always)]
    fn key(raw: i16) -> i16 {
        if raw < 0 { -(raw & i16::MAX) } else { raw }
    }

    #[inline(always)]
    fn keys<S: Simd>(raw: i16x32<S>) -> i16x32<S> {
        let sign = raw >> 15;
        ((raw & i16::MAX) ^ sign) - sign
    }

    #[inline(always)]
    fn is_nan(raw: i16) -> bool {
        raw & i16::MAX > INFINITY
    }

    #[inline(always)]
    fn nans<S: Simd>(raw: i16x32<S>) -> u64 {
        (raw & i16::MAX).simd_gt(INFINITY).to_bitmask()
    }
}
