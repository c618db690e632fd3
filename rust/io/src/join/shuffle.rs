//! Deals rows out by key, so that each machine of a cluster can join its share alone.

use arrow_array::ArrayRef;
use ranktally_core::Result;
use ranktally_core::ids::{Bounds, Id};

use crate::cells::{ColumnSpec, ColumnType};
use crate::options::Spelling;
use crate::tables::decode_column;

/// The same on every machine and in every process, which a hash table's hasher need not be.
fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    product ^ product >> 32
}

fn add_id(hash: u64, id: Id<'_>) -> u64 {
    match id.as_number() {
        Id::Int(value) => mix(hash, value as u64),
        Id::Pad | Id::Text(b"" | b"-1") => hash,
        Id::Text(text) => text.iter().fold(hash, |hash, &byte| mix(hash, byte.into())),
    }
}

/// The rows in the order of their buckets, and where each bucket lies among them. Each part of the
/// key is a column, with the fields that lead to its values. 7, 7.0, "7" and "007" are in one
/// bucket, so that the join can judge them.
pub fn deal_by_key(keys: &[(ArrayRef, Vec<String>)], buckets: u32) -> Result<(Vec<u32>, Bounds)> {
    let mut hashes = vec![0; keys.first().map_or(0, |(column, _)| column.len())];
    for (column, path) in keys {
        let spec = ColumnSpec::new("", ColumnType::Label, Spelling::Text);
        let ids = decode_column(column, &ColumnSpec { path: path.clone(), ..spec })?.into_ids();
        hashes.iter_mut().zip(ids.iter()).for_each(|(hash, id)| *hash = add_id(*hash, id));
    }
    let bucket = |&hash: &u64| (((mix(hash, 0) >> 32) * u64::from(buckets)) >> 32) as u32;
    Ok(Bounds::group(&Vec::from_iter(hashes.iter().map(bucket)), buckets as usize))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{Float64Array, Int64Array, StringArray};

    use super::*;

    #[test]
    fn spellings_meet_and_buckets_are_even() {
        let keys = || (0..8000).map(|key| key * 1024);
        let columns: [ArrayRef; 3] = [
            Arc::new(Int64Array::from_iter_values(keys())),
            Arc::new(Float64Array::from_iter_values(keys().map(|key| key as f64))),
            Arc::new(StringArray::from_iter_values(keys().map(|key| format!("{key:09}")))),
        ];
        let dealt = columns.map(|column| deal_by_key(&[(column, Vec::new())], 8).unwrap());
        assert!(dealt.iter().all(|own| *own == dealt[0]));
        assert!(dealt[0].1.longest() < 1100);
    }
}
