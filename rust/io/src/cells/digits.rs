//! The tuned path for text that is nothing but plain integers.

use fearless_simd::{dispatch, prelude::*, u8x64};
use ranktally_core::simd::level;

/// Digits with no sign and no leading zero.
#[inline(always)]
pub fn plain_integer(text: &[u8]) -> Option<i64> {
    if text.is_empty() || text.len() > 18 || (text[0] == b'0' && text.len() > 1) {
        return None;
    }
    text.iter()
        .try_fold(0, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0')))
}

/// Appends integers that spaces or commas part. For any other text, appends nothing and is false.
#[inline]
pub fn push_integers(text: &[u8], values: &mut Vec<i64>, scratch: &mut Vec<u8>) -> bool {
    // Spaces after the text let every load be a whole one.
    scratch.clear();
    scratch.extend_from_slice(text);
    scratch.extend_from_slice(&[b' '; 96]);
    let start = values.len();
    let plain = dispatch!(level(), simd => parse(simd, scratch, text.len(), values));
    if !plain {
        values.truncate(start);
    }
    plain
}

#[inline(always)]
fn parse<S: Simd>(simd: S, padded: &[u8], length: usize, values: &mut Vec<i64>) -> bool {
    let (mut carry, mut odd) = (0, false);
    for offset in (0..length).step_by(64) {
        let block: &[u8; 96] = padded[offset..].first_chunk().expect("the text is padded");
        let bytes = u8x64::from_slice(simd, &block[..64]);
        let minus = bytes.simd_eq(b'-').to_bitmask();
        let in_token = (bytes - b'0').simd_lt(10).to_bitmask() | minus;
        let gaps = (bytes.simd_eq(b' ') | bytes.simd_eq(b',') | bytes.simd_eq(b'\n')).to_bitmask();
        let mut starts = in_token & !(in_token << 1 | carry);
        carry = in_token >> 63;
        if in_token | gaps != u64::MAX || minus & !starts != 0 {
            return false;
        }
        values.extend((0..starts.count_ones()).map(|_| {
            let at = starts.trailing_zeros() as usize % 64;
            starts &= starts - 1;
            let word = word_at(block, at);
            let count = digit_count(word);
            if (1..8).contains(&count) && block[at] != b'0' {
                return value_of(word, count);
            }
            unusual(&block[at..]).unwrap_or_else(|| {
                odd = true;
                0
            })
        }));
    }
    !odd
}

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*bytes[at..].first_chunk().expect("the text is padded"))
}

/// Among digits, gaps and minus signs, only digits have bit 4 set.
#[inline(always)]
fn digit_count(word: u64) -> usize {
    (!word & 0x1010_1010_1010_1010).trailing_zeros() as usize / 8
}

/// The first `count` digits, from 1 to 8, joined in pairs, then in fours, then whole.
#[inline(always)]
fn value_of(word: u64, count: usize) -> i64 {
    let digits = (word << (64 - 8 * count)) & 0x0F0F_0F0F_0F0F_0F0F;
    let pairs = digits.wrapping_mul(1 + (10 << 8)) >> 8 & 0x00FF_00FF_00FF_00FF;
    let fours = pairs.wrapping_mul(1 + (100 << 16)) >> 16 & 0x0000_FFFF_0000_FFFF;
    (fours.wrapping_mul(1 + (10_000 << 32)) >> 32) as i64
}

/// Zero, a negative number or a long one.
#[inline(always)]
fn unusual(token: &[u8]) -> Option<i64> {
    const SCALES: [i64; 9] =
        [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
    let sign = usize::from(token[0] == b'-');
    let (mut value, mut length) = (0i64, 0);
    // Three words hold more digits than any i64, so the loop ends by a gap or by overflow.
    while let count @ 1.. = digit_count(word_at(token, sign + length)) {
        value = value
            .checked_mul(SCALES[count])?
            .checked_add(value_of(word_at(token, sign + length), count))?;
        length += count;
        if count < 8 || token[sign] == b'0' {
            break;
        }
    }
    let canonical = length > 0 && (token[sign] != b'0' || sign + length == 1);
    canonical.then_some(if sign == 1 { -value } else { value })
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
                token
                    .parse()
                    .ok()
                    .filter(|value: &i64| value.to_string() == token && *value != i64::MIN)
            })
            .collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_the_standard_parser(text in "(-?[1-9][0-9]{0,18}[ ,\n]{1,2}){0,12}[-0-9 x.;]{0,26}") {
            let padded = [text.as_bytes(), &[b' '; 96]].concat();
            for (name, level) in ranktally_core::simd::levels() {
                let mut values = Vec::new();
                let plain = dispatch!(level, simd => parse(simd, &padded, text.len(), &mut values));
                prop_assert_eq!(plain.then_some(values), oracle(&text), "{}", name);
            }
        }
    }
}
