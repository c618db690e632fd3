//! The test cases that the papers' model code reads: a pickle of (prefixes, targets).
//!
//! The parser knows only plain values, and has no way to run code.

use ranktally_core::ids::{Id, Ids};
use ranktally_core::{Error, Result, bail};

use super::memory::MemoryTable;
use super::schema::{ColumnInfo, DataKind};
use crate::cells::Column;
use crate::source::{self, SourcePath};

const EXPECTED: &str =
    "the papers' test.txt is a pickle of two plain lists of one length: prefixes, then targets";

/// With the columns of a prepared split's `test.parquet` that a pickle can give.
pub fn read(path: &SourcePath, batch_rows: usize) -> Result<MemoryTable> {
    let parsed = serde_pickle::from_slice(&source::read_all(path)?, Default::default());
    let (prefixes, targets): (Vec<Vec<i64>>, Vec<i64>) =
        parsed.map_err(|error| Error::value(format!("it cannot be read ({error}); {EXPECTED}")))?;
    if prefixes.len() != targets.len() {
        bail!("{EXPECTED}");
    }
    let lengths =
        || Ids::signed(prefixes.iter().map(|prefix| prefix.len() as i64).collect::<Vec<_>>());
    let repeat = |(prefix, target): (&Vec<i64>, &i64)| {
        Id::Text(if prefix.contains(target) { b"true" } else { b"false" })
    };
    let columns = [
        ("session", Ids::signed(sessions(&prefixes, &targets))),
        ("position", lengths()),
        ("target", Ids::signed(targets.clone())),
        ("repeat", prefixes.iter().zip(&targets).map(repeat).collect()),
        ("prefix_length", lengths()),
    ];
    let column = |(name, ids)| (ColumnInfo::new(name, DataKind::Number), Column::of_ids(ids));
    Ok(MemoryTable::new(columns.map(column).into(), batch_rows))
}

/// Numbers the sessions from 0, as `datasets.load` does: the cases are every prefix of each
/// session in turn, longest or shortest first, or else one for each session.
fn sessions(prefixes: &[Vec<i64>], targets: &[i64]) -> Vec<i64> {
    let extends = |long: usize, short: usize| {
        prefixes[long].split_last() == Some((&targets[short], &prefixes[short]))
    };
    let is_shortest = |case: usize| prefixes[case].len() <= 1;
    let cases = prefixes.len();
    let is_longest_first =
        (0..cases).all(|case| is_shortest(case) || case + 1 < cases && extends(case, case + 1));
    let is_shortest_first =
        (0..cases).all(|case| is_shortest(case) || case > 0 && extends(case, case - 1));
    let mut session = -1;
    let number = |case: usize| {
        let starts = match is_longest_first {
            true => case == 0 || is_shortest(case - 1),
            false => !is_shortest_first || is_shortest(case),
        };
        session += i64::from(starts);
        session
    };
    (0..cases).map(number).collect()
}
