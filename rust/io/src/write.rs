//! Writes each case's key, with its figures or its list.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray,
    UInt64Array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use arrow_select::nullif::nullif;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use ranktally_core::ids::{Id, Ids};
use ranktally_core::{Error, Result, Runner, blocks};

use crate::source::{create, decoding_error};

const BLOCK_ROWS: usize = 1 << 14;

/// NaN in a figure stands for a case that is left out.
pub struct PerCase<'a> {
    pub keys: Vec<(&'a str, &'a Ids<'a>)>,
    pub figures: Vec<(&'a str, &'a [f64])>,
}

fn text_of(id: Id<'_>) -> Cow<'_, str> {
    if let Id::Text(text) = id { String::from_utf8_lossy(text) } else { id.to_string().into() }
}

fn id_array(ids: &Ids<'_>, range: Range<usize>) -> ArrayRef {
    match (ids.is_text(), ids.as_signed(), ids.as_unsigned()) {
        (false, Some(values), _) => Arc::new(Int64Array::from(values[range].to_vec())),
        (false, _, Some(values)) => Arc::new(UInt64Array::from(values[range].to_vec())),
        _ => Arc::new(StringArray::from_iter_values(ids.slice(range).map(text_of))),
    }
}

fn write_batches(
    path: &Path,
    rows: usize,
    batch_rows: usize,
    runner: &Runner<'_>,
    batch: impl Fn(Range<usize>) -> Result<RecordBatch>,
) -> Result<()> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(create(path)?, batch(0..0)?.schema(), Some(properties))
        .map_err(decoding_error)?;
    for rows in blocks(0..rows, batch_rows) {
        writer.write(&batch(rows)?).map_err(decoding_error)?;
        runner.check()?;
    }
    writer.close().map(drop).map_err(decoding_error)
}

/// Writes a Parquet dump with a list of `k` of the `ids` for each case. Padding is null.
pub fn write_lists(
    path: &Path,
    keys: &[(&str, &Ids<'_>)],
    ids: &Ids<'_>,
    k: usize,
    runner: &Runner<'_>,
) -> Result<()> {
    write_batches(path, ids.len() / k, 64 * BLOCK_ROWS / k, runner, |rows| {
        let range = rows.start * k..rows.end * k;
        let is_pad: BooleanArray = ids.slice(range.clone()).map(|id| Some(id == Id::Pad)).collect();
        let values = nullif(&id_array(ids, range), &is_pad).map_err(Error::value)?;
        let field = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        let lists = ListArray::new(
            field,
            OffsetBuffer::from_lengths(rows.clone().map(|_| k)),
            values,
            None,
        );
        let keys = keys.iter().map(|&(name, ids)| (name, id_array(ids, rows.clone()), false));
        let columns = keys.chain([("predictions", Arc::new(lists) as ArrayRef, false)]);
        RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::value)
    })
}

impl PerCase<'_> {
    fn rows(&self) -> usize {
        self.figures.first().map_or(0, |(_, values)| values.len())
    }

    pub fn write_parquet(&self, path: &Path, runner: &Runner<'_>) -> Result<()> {
        let batch = |rows: Range<usize>| {
            let keys =
                self.keys.iter().map(|&(name, ids)| (name, id_array(ids, rows.clone()), false));
            let figures = self.figures.iter().map(|&(name, values)| {
                let known =
                    values[rows.clone()].iter().map(|&value| (!value.is_nan()).then_some(value));
                (name, Arc::new(Float64Array::from_iter(known)) as ArrayRef, true)
            });
            RecordBatch::try_from_iter_with_nullable(keys.chain(figures)).map_err(Error::value)
        };
        write_batches(path, self.rows(), BLOCK_ROWS, runner, batch)
    }

    pub fn write_csv(&self, path: &Path, separator: u8, runner: &Runner<'_>) -> Result<()> {
        let mut file = create(path)?;
        let encode = |fill: &dyn Fn(&mut simd_csv::Writer<Vec<u8>>) -> simd_csv::Result<()>| {
            let mut writer =
                simd_csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
            fill(&mut writer).map_err(Error::value)?;
            writer.into_inner().map_err(Error::value)
        };
        let names = self
            .keys
            .iter()
            .map(|(name, _)| *name)
            .chain(self.figures.iter().map(|(name, _)| *name));
        file.write_all(&encode(&|writer| {
            writer.write_record(names.clone().map(|name| spreadsheet_text(name).into_owned()))
        })?)?;
        for wave in blocks(0..self.rows(), BLOCK_ROWS * runner.threads() * 4) {
            let lines = runner.map(wave.len() * 4096, blocks(wave, BLOCK_ROWS), |rows| {
                encode(&|writer| {
                    let mut record = simd_csv::ByteRecord::new();
                    rows.clone().try_for_each(|row| {
                        record.clear();
                        for (_, ids) in &self.keys {
                            match ids.get(row) {
                                Id::Int(value) if value.abs() < 100_000_000_000 => {
                                    record.fmt_field(&(value as i64))
                                }
                                Id::Pad => record.push_field(b"-1"),
                                id => record.push_field(spreadsheet_text(&text_of(id)).as_bytes()),
                            }
                        }
                        for value in self.figures.iter().map(|(_, values)| values[row]) {
                            if value.is_nan() {
                                record.push_field(b"")
                            } else {
                                record.fmt_field(&value)
                            }
                        }
                        writer.write_byte_record(&record)
                    })
                })
            })?;
            lines.iter().try_for_each(|bytes| file.write_all(bytes))?;
        }
        Ok(())
    }
}

/// Puts an apostrophe before text that a spreadsheet would run, or turn into a number or a date.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    const WORDS: [&str; 17] = [
        "", "e", "am", "pm", "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "sept",
        "oct", "nov", "dec",
    ];
    let letters: String = text
        .chars()
        .filter(|letter| letter.is_alphabetic())
        .take(6)
        .flat_map(char::to_lowercase)
        .collect();
    let is_value = text.contains(|letter: char| letter.is_ascii_digit())
        && !text.contains('_')
        && WORDS.contains(&letters.as_str());
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '\'', '＝', '＋', '－', '＠']);
    let is_truth = text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
    if is_value || is_formula || is_truth { format!("'{text}").into() } else { text.into() }
}
