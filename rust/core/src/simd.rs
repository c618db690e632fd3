//! Which instruction set the kernels run on.

use std::sync::LazyLock;

use fearless_simd::{Level, Simd};

/// The instruction sets that this machine has, best first.
pub fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let levels = [
        best.as_avx512().map(|simd| ("avx512", Level::Avx512(simd))),
        best.as_avx2().map(|simd| ("avx2", Level::Avx2(simd))),
        best.as_sse4_2().map(|simd| ("sse4.2", Level::Sse4_2(simd))),
    ];
    #[cfg(target_arch = "aarch64")]
    let levels = [best.as_neon().map(|simd| ("neon", Level::Neon(simd)))];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
    let levels: [Option<_>; 0] = [];
    levels.into_iter().flatten().chain([("portable", Level::baseline())]).collect()
}

/// The best instruction set, or the one that `RANKTALLY_SIMD` names if this machine has it.
pub fn chosen() -> (&'static str, Level) {
    static CHOSEN: LazyLock<(&str, Level)> = LazyLock::new(|| {
        let asked = std::env::var("RANKTALLY_SIMD").unwrap_or_default();
        let levels = levels();
        *levels.iter().find(|(name, _)| *name == asked).unwrap_or(&levels[0])
    });
    *CHOSEN
}

pub fn level() -> Level {
    chosen().1
}

/// A word with its lowest `count` bits set; `count` is at most 64.
#[inline(always)]
pub fn low_bits(count: usize) -> u64 {
    ((1u128 << count) - 1) as u64
}

/// The places of the bits that are set, lowest first.
#[inline(always)]
pub fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        place
    })
}

/// How many bytes ahead of itself a scan asks for memory. The hardware's own prefetcher stops at
/// every page, and with half of this distance a scan is 8% slower.
pub const READ_AHEAD: usize = 6144;

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults, and touches no register or flag.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Asks for every cache line of `values`.
#[inline(always)]
pub fn prefetch_all<T>(values: &[T]) {
    let start = values.as_ptr().cast::<u8>();
    let skew = start.addr() % 64;
    for offset in (0..skew + size_of_val(values)).step_by(64) {
        prefetch(start.wrapping_sub(skew).wrapping_add(offset));
    }
}

/// Runs `work` in a function of its own that is compiled for `simd`, to keep a hot loop small.
#[inline(never)]
pub fn outlined<S: Simd, T>(simd: S, work: impl FnOnce() -> T) -> T {
    simd.vectorize(work)
}
