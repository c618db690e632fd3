//! A Parquet file, read a row group per job.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::ColumnChunkMetaData;
use ranktally_core::{Error, Place, Result, bail};

use super::parquet_lists::ListReader;
use super::part::{Batch, Emit, Extent, Job, Jobs, Part, Specs};
use super::schema::{ColumnInfo, DataKind, Schema};
use super::{arrow, memory};
use crate::cells::{ColumnSpec, ColumnType};
use crate::options::Format;
use crate::source::{PlainFile, decode_with};

/// With this many values for each of `batch_rows`, a batch stays in the second-level cache.
const VALUES_PER_ROW: usize = 8;
const SAMPLE_ROWS: usize = 1000;

pub struct ParquetFile {
    file: PlainFile,
    metadata: ArrowReaderMetadata,
    schema: Schema,
    /// The leaves of each column.
    leaves: Vec<Vec<usize>>,
    /// The last column of `schema`, if that is not stored.
    index: Option<RangeIndex>,
    batch_values: usize,
}

/// pandas stores an index of evenly spaced ids as a note alone.
#[derive(Clone, serde::Deserialize)]
struct RangeIndex {
    name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    fn of(metadata: &ArrowReaderMetadata) -> Option<Self> {
        let notes = metadata.metadata().file_metadata().key_value_metadata()?;
        let note = notes.iter().find(|note| note.key == "pandas")?.value.as_ref()?;
        let mut note: serde_json::Value = serde_json::from_str(note).ok()?;
        serde_json::from_value(note.pointer_mut("/index_columns/0")?.take()).ok()
    }

    /// The note outlives a slice or filter that was made outside pandas.
    fn check(&self, rows: i64) -> Result<()> {
        let span = i128::from(self.stop) - i128::from(self.start);
        let step = i128::from(self.step);
        if (span + step - step.signum()).checked_div(step) != Some(rows.into()) {
            bail!(
                "the pandas index '{}' was noted for another number of rows than the file has; \
                 write it as a column, with reset_index()",
                self.name
            );
        }
        Ok(())
    }

    fn values(&self, first: usize, rows: usize) -> ArrayRef {
        let value = |row: usize| self.start.wrapping_add((row as i64).wrapping_mul(self.step));
        Arc::new(Int64Array::from_iter_values((first..first + rows).map(value)))
    }
}

fn has_range_index(metadata: &ArrowReaderMetadata) -> bool {
    let entries = metadata.metadata().file_metadata().key_value_metadata();
    let pandas = entries.into_iter().flatten().find(|entry| entry.key == "pandas");
    let pandas = pandas.and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok());
    pandas.is_some_and(|pandas: serde_json::Value| {
        let index = &pandas["index_columns"][0];
        let counts_rows = index["name"].is_null() && index["start"] == 0 && index["step"] == 1;
        index["kind"] == "range" && !counts_rows
    })
}

impl ParquetFile {
    pub fn open(file: PlainFile, batch_rows: usize) -> Result<Self> {
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let bytes = file.open()?;
        let metadata = decode_with(|| ArrowReaderMetadata::load(&bytes, options))?;
        let mut schema = arrow::schema_of(metadata.schema());
        schema.has_range_index = has_range_index(&metadata);
        let mut leaves = vec![Vec::new(); schema.columns().len() + 1];
        for leaf in 0..metadata.parquet_schema().num_columns() {
            let root = metadata.parquet_schema().get_column_root_idx(leaf);
            leaves
                .get_mut(root)
                .ok_or_else(|| Error::damaged("its schema is malformed"))?
                .push(leaf);
        }
        let index = RangeIndex::of(&metadata).filter(|index| !schema.has(&index.name));
        if let Some(index) = &index {
            schema.merge(&[ColumnInfo::new(&index.name, DataKind::Number)]);
        }
        Ok(Self {
            file,
            metadata,
            schema,
            leaves,
            index,
            batch_values: batch_rows * VALUES_PER_ROW,
        })
    }

    fn rows(&self) -> i64 {
        self.metadata.metadata().file_metadata().num_rows()
    }

    fn rows_in(&self, group: usize) -> usize {
        self.metadata.metadata().row_group(group).num_rows().max(0) as usize
    }

    fn chunks(&self, group: usize, column: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let chunks = self.metadata.metadata().row_group(group).columns();
        self.leaves[column].iter().filter_map(|&leaf| chunks.get(leaf))
    }

    /// The tuned reader for the column of rankings, and that column's place among `specs`.
    fn list_reader<'a>(
        &self,
        group: usize,
        specs: &'a [ColumnSpec],
        wanted: &[usize],
    ) -> Result<Option<(usize, ListReader<'a>)>> {
        let Some(place) = specs.iter().position(|spec| spec.kind == ColumnType::Ranking) else {
            return Ok(None);
        };
        let Some(chunk) = self.chunks(group, wanted[place]).next() else { return Ok(None) };
        let kind = self.metadata.schema().field(wanted[place]).data_type();
        let reader = ListReader::new(&self.file, chunk, self.rows_in(group), kind, &specs[place])?;
        Ok(reader.map(|reader| (place, reader)))
    }

    fn reader(
        &self,
        group: usize,
        columns: &[usize],
        batch_rows: usize,
    ) -> Result<ParquetRecordBatchReader> {
        let leaves = columns.iter().flat_map(|&column| self.leaves[column].iter().copied());
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.file.open()?,
            self.metadata.clone(),
        )
        .with_row_groups(vec![group])
        .with_projection(ProjectionMask::leaves(self.metadata.parquet_schema(), leaves))
        .with_batch_size(batch_rows);
        decode_with(|| builder.build())
    }

    /// Reads the first `rows` of a row group that starts at row `first` of the file.
    fn read(
        &self,
        group: usize,
        first: usize,
        rows: usize,
        specs: &[ColumnSpec],
        emit: Emit<'_>,
    ) -> Result<()> {
        let mut wanted = memory::positions(&self.schema, specs)?;
        let index =
            self.index.as_ref().filter(|_| wanted.contains(&(self.schema.columns().len() - 1)));
        index.map_or(Ok(()), |index| index.check(self.rows()))?;
        let chunks = wanted.iter().flat_map(|&column| self.chunks(group, column));
        let values = chunks
            .fold(1usize, |sum, chunk| sum.saturating_add(chunk.num_values().max(0) as usize));
        let batch_rows =
            (self.batch_values.saturating_mul(self.rows_in(group)) / values).max(16).min(rows);

        let mut lists = self.list_reader(group, specs, &wanted)?;
        let mut others = specs.to_vec();
        if let Some((place, _)) = lists {
            others.remove(place);
            wanted.remove(place);
        }
        let (columns, positions) = arrow::projection(&wanted);
        let mut batches = self.reader(group, &columns, batch_rows)?;
        let mut done = 0;
        while done < rows {
            let here = |error: Error| error.at(Place::Row(first + done));
            let arrays = decode_with(|| batches.next().transpose()).map_err(here)?;
            let arrays = arrays.ok_or_else(|| here(Error::damaged("rows are missing")))?;
            let mut columns = arrays.columns().to_vec();
            columns.extend(index.map(|index| index.values(first + done, arrays.num_rows())));
            let mut batch =
                arrow::decode(&columns, arrays.num_rows(), &others, &positions, first + done)?;
            if let Some((place, reader)) = &mut lists {
                let column = reader.read(batch.rows).map_err(here)?;
                if column.rows() < batch.rows {
                    return Err(here(Error::damaged("rows are missing")));
                }
                batch.columns.insert(*place, column);
            }
            done += batch.rows;
            emit(batch)?;
        }
        if rows == self.rows_in(group)
            && (done > rows || decode_with(|| batches.next().transpose())?.is_some())
        {
            return Err(Error::damaged("there are more rows than the footer says"));
        }
        Ok(())
    }
}

impl Part for ParquetFile {
    fn format(&self) -> Option<Format> {
        Some(Format::Parquet)
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn has_rows(&self) -> bool {
        (0..self.metadata.metadata().num_row_groups()).any(|group| self.rows_in(group) > 0)
    }

    fn sample(&self, specs: &[ColumnSpec]) -> Result<Option<Batch>> {
        let mut groups = 0..self.metadata.metadata().num_row_groups();
        let mut first = None;
        if let Some(group) = groups.find(|&group| self.rows_in(group) > 0) {
            self.read(group, 0, self.rows_in(group).min(SAMPLE_ROWS), specs, &mut |batch| {
                first.get_or_insert(batch);
                Ok(())
            })?;
        }
        Ok(first)
    }

    fn jobs(self: Arc<Self>, specs: Specs, _alone: bool) -> Result<Jobs> {
        let mut next = 0usize;
        Ok(Box::new((0..self.metadata.metadata().num_row_groups()).filter_map(move |group| {
            let (file, specs) = (self.clone(), specs.clone());
            let (first, rows) = (next, self.rows_in(group));
            next = next.saturating_add(rows);
            let run = Box::new(move |emit: Emit<'_>| file.read(group, first, rows, &specs, emit));
            let share = rows as f64 / self.rows() as f64;
            (rows > 0).then_some(Ok(Job { extent: Extent::Rows(rows), share, run }))
        })))
    }

    fn bytes(&self) -> usize {
        (self.rows() as usize).saturating_mul(1024)
    }
}
