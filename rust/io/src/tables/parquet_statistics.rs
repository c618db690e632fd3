//! What the footer of a Parquet file says of a filter, before any row is read.

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::statistics::Statistics;

use super::arrow::decode_column;
use super::filter::Wanted;
use crate::cells::ColumnSpec;
use crate::source::decode_with;

/// True if every row of the group passes, false if none does, and `None` if they have to be read.
/// `statistics` are those of the column of `spec`.
pub fn judge(
    metadata: &ArrowReaderMetadata,
    group: usize,
    statistics: &Statistics,
    spec: &ColumnSpec,
    wanted: &Wanted,
) -> Option<bool> {
    let kind = metadata.schema().field_with_name(&spec.root).ok()?.data_type();
    // Dates are spelled so that they sort as text. The range of floats leaves out NaN.
    let is_text = matches!(kind, DataType::Utf8 | DataType::Boolean)
        || matches!(kind, DataType::Date32 | DataType::Timestamp(..)) && spec.is_category;
    if !(is_text || kind.is_integer()) || statistics.is_min_max_deprecated() {
        return None;
    }
    let converter = decode_with(|| {
        StatisticsConverter::try_new(&spec.root, metadata.schema(), metadata.parquet_schema())
    });
    let converter = converter.ok()?;
    let groups = || [metadata.metadata().row_group(group)];
    let ids = |bound: ArrayRef| {
        let column = bound.is_valid(0).then(|| decode_column(&bound, spec).ok()).flatten();
        column.map(|column| column.into_ids())
    };
    let least = ids(decode_with(|| converter.row_group_mins(groups())).ok()?)?;
    let most = ids(decode_with(|| converter.row_group_maxes(groups())).ok()?)?;
    let verdict = wanted.judge_range(least.get(0), most.get(0), is_text)?;
    let has_no_nulls = statistics.null_count_opt() == Some(0);
    (has_no_nulls || wanted.takes_empty_cells() == verdict).then_some(verdict)
}
