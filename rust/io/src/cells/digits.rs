//! The tuned path for text that is nothing but plain integers.

use fearless_simd::{dispatch, prelude::*, u8x64, u16x32, u32x16, u64x8};
use ranktally_core::simd::{level, low_bits};

/// Bytes before the text, which let a token's last 16 be loaded whole, and bytes after it.
const MARGIN: usize = 16;
const SLACK: usize = 72;

/// The value and the length of the digits that `text` starts with, if they have no leading zero.
#[inline(always)]
pub fn leading_integer(text: &[u8]) -> Option<(i64, usize)> {
    let (mut value, mut length) = (0i64, 0);
    while let Some(digit @ 0..=9) = text.get(length).map(|byte| byte.wrapping_sub(b'0')) {
        (value, length) = (value.wrapping_mul(10).wrapping_add(digit.into()), length + 1);
    }
    (length == 1 || (2..=18).contains(&length) && text[0] != b'0').then_some((value, length))
}

/// What came right after the integers of a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gaps {
    pub comma: bool,
    /// A space with a digit on both sides.
    pub space: bool,
}

/// Appends integers of up to 16 digits between spaces or commas. For any other text, appends
/// nothing and is `None`. If `text` is part of `around`, it need not be copied to be padded.
#[inline]
pub fn push_integers(
    text: &[u8],
    around: &[u8],
    values: &mut Vec<i64>,
    scratch: &mut Vec<u8>,
) -> Option<Gaps> {
    let margin =
        (text.as_ptr() as usize).wrapping_sub(around.as_ptr() as usize).checked_sub(MARGIN);
    let in_place = margin.and_then(|start| around.get(start..)?.get(..MARGIN + text.len() + SLACK));
    let padded = in_place
        .filter(|padded| !padded[MARGIN - 1].is_ascii_digit())
        .unwrap_or_else(|| pad(text, scratch));
    let start = values.len();
    let gaps = dispatch!(level(), simd => parse(simd, padded, text.len(), values));
    if gaps.is_none() {
        values.truncate(start);
    }
    gaps
}

fn pad<'a>(text: &[u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    scratch.resize(scratch.len().max(MARGIN + text.len() + SLACK), b' ');
    scratch[MARGIN..][..text.len()].copy_from_slice(text);
    scratch
}

#[inline(always)]
fn parse<S: Simd>(simd: S, padded: &[u8], length: usize, values: &mut Vec<i64>) -> Option<Gaps> {
    let (mut earlier, mut earlier_zeros, mut earlier_minus) = (0u64, 0u64, 0u64);
    let (first, mut signs) = (values.len(), 0);
    let (mut any_comma, mut any_space, mut earlier_spaces) = (0, 0, 0u64);
    // A token is read in the block where it has ended, so the last block may lie past the text.
    for offset in (0..=length).step_by(64) {
        let block: &[u8; MARGIN + SLACK] =
            padded[offset..].first_chunk().expect("the text is padded");
        let bytes = u8x64::from_slice(simd, &block[MARGIN..][..64]);
        let inside = low_bits((length - offset).min(64));
        let digits = (bytes - b'0').simd_lt(10).to_bitmask() & inside;
        let minus = bytes.simd_eq(b'-').to_bitmask() & inside;
        let commas = bytes.simd_eq(b',').to_bitmask();
        let gaps = commas | (bytes.simd_eq(b' ') | bytes.simd_eq(b'\n')).to_bitmask();
        let after_digit = digits << 1 | earlier >> 63;
        let spaces = gaps & !commas & after_digit;
        any_comma |= commas & inside;
        any_space |= digits & (spaces << 1 | earlier_spaces >> 63);
        earlier_spaces = spaces;
        let zeros = bytes.simd_eq(b'0').to_bitmask() & inside & !after_digit;
        let (after_zero, after_minus) =
            (zeros << 1 | earlier_zeros >> 63, minus << 1 | earlier_minus >> 63);
        let both = u128::from(digits) << 64 | u128::from(earlier);
        let twos = both & both << 1;
        let fours = twos & twos << 2;
        let nines = fours & fours << 4 & both << 8;
        let odd = inside & !(digits | minus | gaps)
            | digits & after_zero
            | minus & after_digit
            | after_minus & (!digits | zeros);
        if odd != 0 || (nines & nines << 8) >> 64 != 0 {
            return None;
        }
        let mut ends = after_digit & !digits;
        let total = values.len() + ends.count_ones() as usize;
        while ends != 0 {
            values.reserve(8);
            let (mut last, mut first) = ([0; 8], [0; 8]);
            for lane in 0..8 {
                let at = (ends.trailing_zeros() as usize).min(64);
                ends &= ends.wrapping_sub(1);
                (first[lane], last[lane]) = (word_at(block, at), word_at(block, at + 8));
            }
            let (mut numbers, is_full) = trailing_numbers(simd, u64x8::simd_from(simd, last));
            if nines >> 63 != 0 {
                let high = trailing_numbers(simd, u64x8::simd_from(simd, first)).0 * 100_000_000;
                numbers += is_full.select(high, u64x8::splat(simd, 0));
            }
            values.extend_from_slice(&bytemuck::must_cast::<[u64; 8], [i64; 8]>(numbers.into()));
        }
        values.truncate(total);
        signs |= minus;
        (earlier, earlier_zeros, earlier_minus) = (digits, zeros, minus);
    }
    if signs != 0 {
        negate(&padded[MARGIN..][..length], &mut values[first..]);
    }
    Some(Gaps { comma: any_comma != 0, space: any_space != 0 })
}

#[inline(never)]
fn negate(text: &[u8], values: &mut [i64]) {
    let tokens = text.split(|byte| b" ,\n".contains(byte)).filter(|token| !token.is_empty());
    values
        .iter_mut()
        .zip(tokens)
        .filter(|(_, token)| token[0] == b'-')
        .for_each(|(value, _)| *value = -*value);
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*bytes[at..].first_chunk().expect("the text is padded"))
}

/// The number that each eight bytes end with, and whether it fills them.
#[inline(always)]
fn trailing_numbers<S: Simd>(
    simd: S,
    words: u64x8<S>,
) -> (u64x8<S>, <u64x8<S> as SimdBase<S>>::Mask) {
    let values = words.bitcast::<u8x64<S>>() - b'0';
    let mut stop: u64x8<S> = values.simd_gt(9).to_vector().bitcast();
    for bytes in [1, 2, 4] {
        stop |= stop >> (8 * bytes);
    }
    let digits: u16x32<S> = (values.bitcast::<u64x8<S>>() & !stop).bitcast();
    let twos: u32x16<S> = ((digits * (1 + (10 << 8))) >> 8).bitcast();
    let fours: u64x8<S> = ((twos * (1 + (100 << 16))) >> 16).bitcast();
    let high: u64x8<S> = ((fours & 0xFFFF).bitcast::<u32x16<S>>() * 10_000).bitcast();
    (high + (fours >> 32), stop.simd_eq(u64x8::splat(simd, 0)))
}

/// Whether any byte of `text` is one of `wanted`.
#[inline(always)]
pub fn has_any<const N: usize>(text: &[u8], wanted: &[u8; N]) -> bool {
    any_byte(text, |byte| wanted.iter().fold(false, |any, &own| any | (own == byte)))
}

/// With no early exit, a simple `test` runs on whole vectors.
#[inline(always)]
pub fn any_byte(text: &[u8], test: impl Fn(u8) -> bool) -> bool {
    let any = |part: &[u8]| part.iter().fold(0, |any, &byte| any | u8::from(test(byte))) != 0;
    if text.len() < 256 { any(text) } else { dispatch!(level(), _ => any(text)) }
}

/// Fills `places` with the place of each byte of `text` that is one of `wanted`.
#[inline]
pub fn find_places(text: &[u8], wanted: &[u8], places: &mut Vec<u32>) {
    let (blocks, rest) = text.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    places.clear();
    dispatch!(level(), simd => for number in 0..=blocks.len() {
        let (bytes, offset, mut bits) = (u8x64::from_slice(simd, blocks.get(number).unwrap_or(&last)), 64 * number, 0);
        for &byte in wanted {
            bits |= bytes.simd_eq(byte).to_bitmask();
        }
        bits &= low_bits((text.len() - offset).min(64));
        let total = places.len() + bits.count_ones() as usize;
        while bits != 0 {
            let mut eight = [0; 8];
            for place in &mut eight {
                *place = offset as u32 + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            places.extend_from_slice(&eight);
        }
        places.truncate(total);
    });
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn oracle(text: &str) -> Option<Vec<i64>> {
        let tokens = text.split([' ', ',', '\n']).filter(|token| !token.is_empty());
        tokens
            .map(|token| {
                token.parse().ok().filter(|value: &i64| {
                    value.to_string() == token && value.unsigned_abs() < 10u64.pow(16)
                })
            })
            .collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_the_standard_parser(text in "((-?[1-9][0-9]{0,15}|[0-9]{1,2}|-1)[ ,\n]{1,2}){0,14}([-0-9 x.;]{0,3}|[0-9]{15,26})") {
            for (name, level) in ranktally_core::simd::levels() {
                let (mut values, mut scratch) = (Vec::new(), Vec::new());
                let plain = dispatch!(level, simd => parse(simd, pad(text.as_bytes(), &mut scratch), text.len(), &mut values));
                prop_assert_eq!(plain.map(|_| values), oracle(&text), "{}", name);
            }
        }
    }
}
