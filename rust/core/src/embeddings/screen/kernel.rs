//! How each instruction set multiplies bytes, and which codes it can take.

use fearless_simd::{Level, prelude::*};

/// An instruction set on which bytes multiply several times faster than floats.
#[derive(Clone, Copy)]
pub enum Kernel {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
}

impl Kernel {
    pub fn of(level: Level, dimensions: usize) -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        let kernel = level.as_avx512().map(Self::Avx512).or(level.as_avx2().map(Self::Avx2));
        #[cfg(target_arch = "aarch64")]
        let kernel = level
            .as_neon()
            .filter(|_| std::arch::is_aarch64_feature_detected!("dotprod"))
            .map(Self::Neon);
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let kernel = None;
        kernel.filter(|_| (8..=1 << 14).contains(&dimensions))
    }

    fn parts(self) -> (Level, Format) {
        fn of<S: ByteDot>(simd: S) -> (Level, Format) {
            (simd.level(), S::FORMAT)
        }
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => of(simd),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => of(simd),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => of(simd),
        }
    }

    pub fn level(self) -> Level {
        self.parts().0
    }

    pub fn format(self) -> Format {
        self.parts().1
    }
}

#[derive(Clone, Copy)]
pub struct Codes {
    pub largest: f32,
    /// Added to each code, to make it unsigned.
    pub offset: i32,
}

#[derive(Clone, Copy)]
pub struct Format {
    pub item: Codes,
    pub query: Codes,
    /// A lane is two sums of 16 bits: of the first two codes of each line, and of the last two.
    pub has_short_sums: bool,
    /// How many lines are summed before the sums are widened.
    pub segment_lines: usize,
    /// About what `|rest| / |x|` comes to. Any value gives a true bound; this one gives a tight one.
    pub ratio: f32,
}

const WIDE: Format = Format {
    item: Codes { largest: 127.0, offset: 128 },
    query: Codes { largest: 127.0, offset: 0 },
    has_short_sums: false,
    segment_lines: 1 << 12,
    ratio: 0.007,
};

impl Format {
    /// The sums that take the items' offset back out of a segment of a query.
    pub fn start(self, codes: impl Iterator<Item = i32>) -> i32 {
        let mut halves = [0; 2];
        for word in codes {
            let [a, b, c, d] = word.to_le_bytes().map(|code| i32::from(code as i8));
            halves = [halves[0] + a + b, halves[1] + c + d];
        }
        let [low, high] = halves.map(|sum| -self.item.offset * sum);
        if self.has_short_sums { low & 0xFFFF | high << 16 } else { low + high }
    }
}

pub trait ByteDot: Simd {
    const FORMAT: Format;

    /// Adds to each lane the products of its four codes with the query's.
    fn add_products(self, sums: Self::i32s, items: Self::i32s, query: Self::i32s) -> Self::i32s;

    #[inline(always)]
    fn widen_sums(self, sums: Self::i32s) -> Self::i32s {
        sums
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::{Avx2, Avx512, SimdInto};

    use super::{ByteDot, Codes, Format, WIDE};

    impl ByteDot for Avx512 {
        const FORMAT: Format = WIDE;

        #[inline(always)]
        fn add_products(
            self,
            sums: Self::i32s,
            items: Self::i32s,
            query: Self::i32s,
        ) -> Self::i32s {
            // SAFETY: this token proves VNNI.
            unsafe { _mm512_dpbusd_epi32(sums.into(), items.into(), query.into()) }.simd_into(self)
        }
    }

    /// Two products must not saturate: 2 * 255 * 63 fits 16 bits. The sums may wrap on the way, as
    /// long as they fit at the end of a segment, which `quantize` sees to.
    impl ByteDot for Avx2 {
        const FORMAT: Format = Format {
            query: Codes { largest: 63.0, offset: 0 },
            has_short_sums: true,
            segment_lines: 32,
            ratio: 0.013,
            ..WIDE
        };

        #[inline(always)]
        fn add_products(
            self,
            sums: Self::i32s,
            items: Self::i32s,
            query: Self::i32s,
        ) -> Self::i32s {
            // SAFETY: this token proves AVX2.
            let sums = unsafe {
                _mm256_add_epi16(sums.into(), _mm256_maddubs_epi16(items.into(), query.into()))
            };
            sums.simd_into(self)
        }

        #[inline(always)]
        fn widen_sums(self, sums: Self::i32s) -> Self::i32s {
            // SAFETY: as above.
            unsafe { _mm256_madd_epi16(sums.into(), _mm256_set1_epi16(1)) }.simd_into(self)
        }
    }
}

#[cfg(target_arch = "aarch64")]
impl ByteDot for fearless_simd::Neon {
    const FORMAT: Format = Format { item: WIDE.query, ..WIDE };

    #[inline(always)]
    fn add_products(self, sums: Self::i32s, items: Self::i32s, query: Self::i32s) -> Self::i32s {
        let [mut sums, items, query] =
            [sums, items, query].map(std::arch::aarch64::int32x4_t::from);
        // SAFETY: `Kernel::of` has found `sdot`, whose intrinsic is not stable. It touches no memory.
        unsafe {
            std::arch::asm!(
                ".arch_extension dotprod",
                "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                inout(vreg) sums,
                in(vreg) items,
                in(vreg) query,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sums.simd_into(self)
    }
}
