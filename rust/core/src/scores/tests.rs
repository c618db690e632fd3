//! Every instruction set that this machine has, against a naive oracle.

use std::ops::Range;

use fearless_simd::dispatch;
use half::{bf16, f16};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::kernel::{Count, Mark, Stretch};
use super::many::Splitter;
use super::oracle::check_scans;
use super::score::{BF16, F16};
use super::select::Selector;
use super::{Best, Score, SparseScores, scan_scores};
use crate::Result;
use crate::ids::Bounds;
use crate::lists::find_each;
use crate::matrix::{DType, Layout, Source, Tile, View};
use crate::simd::levels;

fn oracle(values: &[f64], allowed: &[bool], target: usize) -> Count {
    let count = |test: &dyn Fn(usize) -> bool| {
        (0..values.len()).filter(|&at| allowed[at] && test(at)).count() as u32
    };
    Count {
        above: count(&|at| values[at] > values[target]),
        before: count(&|at| values[at] == values[target] && at < target),
        after: count(&|at| values[at] == values[target] && at > target),
    }
}

/// Counts `targets` and selects as many best values, on every instruction set. Returns whether a
/// NaN was seen.
fn check<K: Score>(
    raw: &[K::Lane],
    value: fn(K::Lane) -> f64,
    allowed: &[bool],
    targets: &[usize],
) -> bool {
    let values: Vec<f64> = raw.iter().map(|&raw| value(raw)).collect();
    let has_nan = values.iter().zip(allowed).any(|(value, &allowed)| allowed && value.is_nan());
    let expected: Vec<_> = targets.iter().map(|&target| oracle(&values, allowed, target)).collect();
    let word = |bits: &[bool]| bits.iter().rev().fold(0, |word, &bit| word << 1 | u64::from(bit));
    let words: Vec<u64> = allowed.chunks(64).map(word).collect();
    let stretch = Stretch::<K> { values: raw, allowed: allowed.contains(&false).then_some(&words) };
    let mark = |at: usize| Mark { key: K::key(raw[at]), at, inside: true };
    let entries: Vec<_> = targets.iter().map(|&at| mark(at)).zip(0..).collect();
    let mut ranking = Vec::from_iter((0..raw.len()).filter(|&at| allowed[at] && !has_nan));
    ranking.sort_by(|&a, &b| values[b].partial_cmp(&values[a]).unwrap());
    for (name, level) in levels() {
        let mut counts = vec![Count::default(); targets.len()];
        let saw_nan = dispatch!(level, simd => Splitter::new().count(simd, &stretch, &entries, 0, &mut counts));
        assert_eq!(saw_nan, has_nan, "{name}, length {}", raw.len());
        assert!(has_nan || counts == expected, "{name}, length {}", raw.len());

        let mut best = Best::<K>::new(targets.len());
        let saw_nan =
            dispatch!(level, simd => Selector::new().offer(simd, &stretch, 0, None, &mut best));
        assert_eq!(saw_nan, has_nan, "{name}, length {}", raw.len());
        let sorted = best.into_sorted();
        let found = sorted.iter().map(|(key, column)| (K::to_f64(key), column as usize));
        let expected = ranking.iter().take(targets.len()).map(|&at| (values[at], at));
        assert!(has_nan || found.eq(expected), "{name}, length {}", raw.len());
    }
    has_nan
}

fn every_tail_length<K: Score>(pool: &[K::Lane], value: fn(K::Lane) -> f64, nan: Option<K::Lane>) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for length in (1..200).chain(505..650) {
        let mut raw: Vec<_> =
            (0..length).map(|_| pool[random.random_range(0..pool.len())]).collect();
        for share in [1.0, 0.7] {
            let mut allowed: Vec<_> = (0..length).map(|_| random.random_bool(share)).collect();
            let one = random.random_range(0..length);
            allowed[one] = true;
            let many: Vec<_> = (0..length)
                .filter(|&at| at == one || allowed[at] && random.random_bool(0.2))
                .collect();
            assert!(!check::<K>(&raw, value, &allowed, &[one]));
            assert!(!check::<K>(&raw, value, &allowed, &many));
            if let Some(nan) = nan.filter(|_| !many.contains(&(length - 1))) {
                let last = std::mem::replace(&mut raw[length - 1], nan);
                assert_eq!(check::<K>(&raw, value, &allowed, &[one]), allowed[length - 1]);
                assert_eq!(check::<K>(&raw, value, &allowed, &many), allowed[length - 1]);
                raw[length - 1] = last;
            }
        }
    }
}

const FLOATS: [f32; 9] = [f32::NEG_INFINITY, -2.5, -1.0, -0.0, 0.0, 0.5, 1.0, 300.0, f32::INFINITY];

fn from_f16(bits: i16) -> f64 {
    f16::from_bits(bits as u16).into()
}

fn from_bf16(bits: i16) -> f64 {
    bf16::from_bits(bits as u16).into()
}

#[test]
fn floats_at_every_tail_length() {
    every_tail_length::<f32>(&FLOATS, f64::from, Some(f32::NAN));
    every_tail_length::<f64>(&FLOATS.map(f64::from), |value| value, Some(-f64::NAN));
    every_tail_length::<F16>(
        &FLOATS.map(|value| f16::from_f32(value).to_bits() as i16),
        from_f16,
        Some(0x7C01),
    );
    every_tail_length::<BF16>(
        &FLOATS.map(|value| bf16::from_f32(value).to_bits() as i16),
        from_bf16,
        Some(-1),
    );
}

#[test]
fn integers_at_every_tail_length() {
    macro_rules! each {
        ($($lane:ty),*) => {$(
            let pool = [<$lane>::MIN, 0, 1, 2, 100, <$lane>::MAX / 2 + 1, <$lane>::MAX];
            every_tail_length::<$lane>(&pool, |value| value as f64, None);
        )*};
    }
    each!(i64, i32, i16, i8, u64, u32, u16, u8);
}

#[test]
fn one_tie_or_nan_is_found_anywhere_in_a_long_row() {
    fn each_place<K: Score>(lane: fn(f32) -> K::Lane, value: fn(K::Lane) -> f64) {
        let mut raw = Vec::from_iter((0..7000).map(|at| lane((at % 97) as f32)));
        raw[3000] = lane(50.5);
        for place in (0..raw.len()).step_by(331) {
            for (odd, is_nan) in [(50.5, false), (f32::NAN, true), (-f32::NAN, true)] {
                let usual = std::mem::replace(&mut raw[place], lane(odd));
                assert_eq!(check::<K>(&raw, value, &[true; 7000], &[3000]), is_nan);
                raw[place] = usual;
            }
        }
    }
    each_place::<f32>(|value| value, f64::from);
    each_place::<F16>(|value| f16::from_f32(value).to_bits() as i16, from_f16);
}

fn every_bit_pattern<K: Score<Lane = i16>>(value: fn(i16) -> f64) {
    let (mut numbers, nans): (Vec<_>, Vec<_>) =
        (i16::MIN..=i16::MAX).partition(|&bits| !value(bits).is_nan());
    numbers.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
    // Order is transitive, so it is enough to count each pattern among its neighbours.
    for start in (0..numbers.len()).step_by(32) {
        let near = &numbers[start.min(numbers.len() - 64)..][..64];
        check::<K>(near, value, &[true; 64], &Vec::from_iter(0..64));
    }
    check::<K>(
        &numbers,
        value,
        &vec![true; numbers.len()],
        &Vec::from_iter((0..numbers.len()).step_by(997)),
    );
    for nan in nans {
        let mut row = [0; 40];
        row[1 + nan.unsigned_abs() as usize % 39] = nan;
        assert!(check::<K>(&row, value, &[true; 40], &[0]));
    }
}

#[test]
fn all_half_precision_bit_patterns() {
    every_bit_pattern::<F16>(from_f16);
    every_bit_pattern::<BF16>(from_bf16);
}

#[test]
fn id_search_at_every_tail_length() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    for width in 0..150 {
        let values: Vec<i64> =
            (0..20 * width).map(|_| random.random_range(-2..width as i64)).collect();
        let targets: Vec<i64> = (0..20).map(|_| random.random_range(0..=width as i64)).collect();
        let bounds = Bounds::Even { rows: 20, width };
        let place = |row: usize| {
            values[bounds.of(row)].iter().filter(|&&id| id != -1).position(|&id| id == targets[row])
        };
        let expected: Vec<_> =
            (0..20).map(|row| place(row).map_or(crate::UNSEEN, |at| at as u32)).collect();
        for (name, level) in levels() {
            assert_eq!(
                dispatch!(level, simd => find_each(simd, &values, &bounds, &targets, true)),
                expected,
                "{name}"
            );
        }
    }
}

/// A matrix that is lent out as a file would be, in windows narrower than a row.
struct InWindows<'a>(View<'a>);

impl Source for InWindows<'_> {
    fn layout(&self) -> Layout {
        self.0.layout()
    }

    fn window_bytes(&self) -> usize {
        4096
    }

    fn window(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        visit: &mut dyn FnMut(View<'_>) -> Result<()>,
    ) -> Result<()> {
        self.0.window(rows, columns, visit)
    }
}

/// Whole numbers around 0, of which fewer `levels` make more ties.
fn random_scores(rows: usize, columns: usize, levels: i32) -> Vec<Vec<f64>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    let mut score = || f64::from(random.random_range(0..levels) - levels / 2);
    (0..rows).map(|_| (0..columns).map(|_| score()).collect()).collect()
}

fn check_matrix<T: bytemuck::Pod>(scores: &[Vec<f64>], dtype: DType, convert: fn(f64) -> T) {
    let (rows, columns) = (scores.len(), scores[0].len());
    let by_row: Vec<_> = scores.iter().flatten().map(|&score| convert(score)).collect();
    let by_column: Vec<_> =
        (0..by_row.len()).map(|at| by_row[at % rows * columns + at / rows]).collect();
    let whole = Tile::of(&by_row, rows, columns, columns).view(dtype);
    let turned = Tile::of(&by_column, columns, rows, rows).view(dtype).transposed();
    let windows = InWindows(whole);
    let sources: [(_, &dyn Source); 3] =
        [("by row", &whole), ("by column", &turned), ("in windows", &windows)];
    let mut scans = Vec::new();
    for (name, level) in levels() {
        scans.extend(
            sources.map(|(form, source)| (format!("{dtype:?} {form}, {name}"), (level, source))),
        );
    }
    check_scans(scores, &scans, |&(level, source), plan, goal, runner| {
        scan_scores(level, source, plan, 0, goal, runner)
    });
}

#[test]
fn depth_top_k_and_candidates_equal_a_sort() {
    for (columns, levels) in [(2, 2), (101, 5), (1100, 3), (4500, 250), (4500, 2000)] {
        let scores = random_scores(9, columns, levels);
        check_matrix(&scores, DType::F32, |score| score as f32);
        check_matrix(&scores, DType::F16, f16::from_f64);
        match levels {
            ..256 => check_matrix(&scores, DType::I8, |score| score as i8),
            _ => check_matrix(&scores, DType::F64, |score| score),
        }
    }
}

#[test]
fn sparse_scores_equal_dense_ones() {
    for (columns, levels) in [(2, 2), (64, 2), (101, 3), (300, 9)] {
        let scores = random_scores(20, columns, levels);
        let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in &scores {
            // Some zeros are stored.
            for (column, &score) in
                (0..).zip(row).filter(|&(at, &score)| score != 0.0 || at % 7 == 0)
            {
                columns.push(column);
                values.push(score);
            }
            offsets.push(values.len());
        }
        let sparse = SparseScores { offsets: &offsets, columns: &columns, values: &values };
        check_scans(&scores, &[("sparse".into(), sparse)], SparseScores::scan);
    }
}
