//! How each number type compares, one value and one 64-byte vector at a time.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{
    SimdElement, f32x16, f64x8, i8x64, i16x32, i32x16, i64x8, u8x64, u16x32, u32x16, u64x8,
};

use super::best::Packed;

pub type Mask<S, K> = <<K as Score>::Vector<S> as SimdBase<S>>::Mask;

pub trait Score: 'static {
    type Lane: SimdElement<Mask: Into<i64>> + Pod + Send + Sync;
    type Vector<S: Simd>: SimdBase<S, Element = Self::Lane>;
    /// Wide enough for an ordinal and a column.
    type Packed: Packed;
    const LANES: usize = 64 / size_of::<Self::Lane>();
    /// No key is lower.
    const LOWEST: Self::Lane;

    /// A value whose own order is the order of the scores.
    #[inline(always)]
    fn key(raw: Self::Lane) -> Self::Lane {
        raw
    }

    #[inline(always)]
    fn keys<S: Simd>(raw: Self::Vector<S>) -> Self::Vector<S> {
        raw
    }

    /// A signed integer of the key's width and with its order. The key is not NaN.
    fn ordinal(key: Self::Lane) -> i64;

    fn from_ordinal(ordinal: i64) -> Self::Lane;

    /// The score that has this key.
    fn to_f64(key: Self::Lane) -> f64;

    #[inline(always)]
    fn is_nan(_raw: Self::Lane) -> bool {
        false
    }

    #[inline(always)]
    fn nans<S: Simd>(simd: S, _raw: Self::Vector<S>) -> Mask<S, Self> {
        SimdMask::splat(simd, false)
    }

    /// The lanes that neither tie with `key` nor are NaN.
    #[inline(always)]
    fn differ<S: Simd>(simd: S, raw: Self::Vector<S>, key: Self::Lane) -> Mask<S, Self> {
        !(Self::keys(raw).simd_eq(key) | Self::nans(simd, raw))
    }
}

/// Evaluates `$work` with `$score` as the [`Score`] of a `DType`.
macro_rules! with_score {
    ($dtype:expr, $score:ident => $work:expr) => {
        with_score!($dtype, $score, $work; F64: f64, F32: f32, I64: i64, I32: i32, I16: i16, I8: i8,
            U64: u64, U32: u32, U16: u16, U8: u8, F16: super::score::F16, BF16: super::score::BF16)
    };
    ($dtype:expr, $score:ident, $work:expr; $($name:ident: $own:ty),*) => {
        match $dtype {
            $(crate::matrix::DType::$name => {
                type $score = $own;
                $work
            })*
        }
    };
}
pub(super) use with_score;

macro_rules! integers {
    ($($lane:ty => $vector:ident, $signed:ty, $packed:ty;)*) => {$(
        impl Score for $lane {
            type Lane = $lane;
            type Vector<S: Simd> = $vector<S>;
            type Packed = $packed;
            const LOWEST: $lane = <$lane>::MIN;

            #[inline(always)]
            fn ordinal(key: $lane) -> i64 {
                ((key ^ Self::LOWEST) as $signed ^ <$signed>::MIN).into()
            }

            #[inline(always)]
            fn from_ordinal(ordinal: i64) -> $lane {
                (ordinal as $signed ^ <$signed>::MIN) as $lane ^ Self::LOWEST
            }

            fn to_f64(key: $lane) -> f64 {
                key as f64
            }
        }
    )*};
}

integers! {
    i64 => i64x8, i64, i128;
    u64 => u64x8, i64, i128;
    i32 => i32x16, i32, i64;
    u32 => u32x16, i32, i64;
    i16 => i16x32, i16, i64;
    u16 => u16x32, i16, i64;
    i8 => i8x64, i8, i64;
    u8 => u8x64, i8, i64;
}

macro_rules! floats {
    ($($lane:ty => $vector:ident, $packed:ty;)*) => {$(
        impl Score for $lane {
            type Lane = $lane;
            type Vector<S: Simd> = $vector<S>;
            type Packed = $packed;
            const LOWEST: $lane = <$lane>::NEG_INFINITY;

            #[inline(always)]
            fn ordinal(key: $lane) -> i64 {
                let magnitude = key.abs().to_bits() as i64;
                if key < 0.0 { -magnitude } else { magnitude }
            }

            #[inline(always)]
            fn from_ordinal(ordinal: i64) -> $lane {
                let magnitude = <$lane>::from_bits(ordinal.unsigned_abs() as _);
                if ordinal < 0 { -magnitude } else { magnitude }
            }

            fn to_f64(key: $lane) -> f64 {
                key.into()
            }

            #[inline(always)]
            fn is_nan(raw: $lane) -> bool {
                raw.is_nan()
            }

            #[inline(always)]
            fn nans<S: Simd>(_simd: S, raw: $vector<S>) -> Mask<S, Self> {
                raw.is_nan()
            }

            #[inline(always)]
            fn differ<S: Simd>(_simd: S, raw: $vector<S>, key: $lane) -> Mask<S, Self> {
                raw.simd_lt(key) | raw.simd_gt(key)
            }
        }
    )*};
}

floats! {
    f64 => f64x8, i128;
    f32 => f32x16, i64;
}

/// A 16-bit float, known by the bits of its infinity. Its key is its magnitude with its sign, as
/// an integer, which also makes -0 equal to 0.
pub struct Half<const INFINITY: i16>;
pub type F16 = Half<0x7C00>;
pub type BF16 = Half<0x7F80>;

impl<const INFINITY: i16> Score for Half<INFINITY> {
    type Lane = i16;
    type Vector<S: Simd> = i16x32<S>;
    type Packed = i64;
    const LOWEST: i16 = -INFINITY;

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
    fn ordinal(key: i16) -> i64 {
        key.into()
    }

    #[inline(always)]
    fn from_ordinal(ordinal: i64) -> i16 {
        ordinal as i16
    }

    fn to_f64(key: i16) -> f64 {
        let magnitude: f64 = match INFINITY {
            0x7C00 => half::f16::from_bits(key.unsigned_abs()).into(),
            _ => half::bf16::from_bits(key.unsigned_abs()).into(),
        };
        magnitude.copysign(key.into())
    }

    #[inline(always)]
    fn is_nan(raw: i16) -> bool {
        raw & i16::MAX > INFINITY
    }

    #[inline(always)]
    fn nans<S: Simd>(_simd: S, raw: i16x32<S>) -> Mask<S, Self> {
        (raw & i16::MAX).simd_gt(INFINITY)
    }
}
