//! A Parquet file, read a row group per job.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::ColumnChunkMetaData;
use ranktally_core::{Error, Place, Result, bail};

use super::filter::Filter;
use super::parquet_lists::ListReader;
use super::part::{Batch, Emit, Extent, Job, Jobs, Part, Selection};
use super::schema::{ColumnInfo, DataKind, Schema};
use super::{arrow, memory, parquet_statistics};
use crate::cells::{Column, ColumnSpec, ColumnType};
use crate::options::Format;
use crate::source::{ColumnChunks, PlainFile, decode_with};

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
        let bytes = ColumnChunks::open(&file, [])?;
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

    /// The conditions that the footer leaves open for a row group; `None` if no row of it passes.
    fn narrowed(&self, group: usize, selection: &Selection) -> Option<Selection> {
        let mut filter = Filter::default();
        for (spec, wanted) in selection.filter.specs.iter().zip(&selection.filter.wanted) {
            let column = self.schema.position(&spec.root).ok();
            let statistics = column.and_then(|at| self.chunks(group, at).next()?.statistics());
            let verdict = statistics.and_then(|statistics| {
                parquet_statistics::judge(&self.metadata, group, statistics, spec, wanted)
            });
            match verdict {
                Some(false) => return None,
                Some(true) => {}
                None => filter.push(spec.clone(), wanted.clone()),
            }
        }
        (self.rows_in(group) > 0).then(|| Selection { specs: selection.specs.clone(), filter })
    }

    /// The metadata with which strings that are read as categories stay dictionaries.
    fn metadata_for(&self, selection: &Selection) -> Result<ArrowReaderMetadata> {
        let mut categories = selection.all_specs().filter(|spec| spec.is_category).peekable();
        if categories.peek().is_none() {
            return Ok(self.metadata.clone());
        }
        let mut fields = self.metadata.schema().fields().to_vec();
        for spec in categories {
            let field = fields.get_mut(self.schema.position(&spec.root)?);
            let has_other_use =
                selection.all_specs().any(|other| other.root == spec.root && !other.is_category);
            if let Some(field) =
                field.filter(|own| *own.data_type() == DataType::Utf8 && !has_other_use)
            {
                let kind = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
                *field = Arc::new(field.as_ref().clone().with_data_type(kind));
            }
        }
        let options =
            ArrowReaderOptions::new().with_schema(arrow_schema::Schema::new(fields).into());
        decode_with(|| ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options))
    }

    fn reader(
        &self,
        metadata: ArrowReaderMetadata,
        group: usize,
        columns: &[usize],
        batch_rows: usize,
    ) -> Result<ParquetRecordBatchReader> {
        let leaves = columns.iter().flat_map(|&column| self.leaves[column].iter().copied());
        let chunks = columns.iter().flat_map(|&column| self.chunks(group, column));
        let bytes = ColumnChunks::open(&self.file, chunks)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, metadata)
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
        selection: &Selection,
        emit: Emit<'_>,
    ) -> Result<()> {
        let mut wanted = memory::positions(&self.schema, selection)?;
        let index =
            self.index.as_ref().filter(|_| wanted.contains(&(self.schema.columns().len() - 1)));
        index.map_or(Ok(()), |index| index.check(self.rows()))?;
        let chunks = wanted.iter().flat_map(|&column| self.chunks(group, column));
        let values = chunks
            .fold(1usize, |sum, chunk| sum.saturating_add(chunk.num_values().max(0) as usize));
        let batch_rows =
            (self.batch_values.saturating_mul(self.rows_in(group)) / values).max(16).min(rows);

        let mut lists = None;
        if selection.filter.is_empty() {
            lists = self.list_reader(group, &selection.specs, &wanted)?;
        }
        let mut others = selection.clone();
        if let Some((place, _)) = lists {
            others.specs.remove(place);
            wanted.remove(place);
        }
        let (columns, positions) = arrow::projection(&wanted);
        let mut batches =
            self.reader(self.metadata_for(selection)?, group, &columns, batch_rows)?;
        let mut done = 0;
        while done < rows {
            let here = |error: Error| error.at(Place::Row(first + done));
            let arrays = decode_with(|| batches.next().transpose()).map_err(here)?;
            let arrays = arrays.ok_or_else(|| here(Error::damaged("rows are missing")))?;
            let mut columns = arrays.columns().to_vec();
            columns.extend(index.map(|index| index.values(first + done, arrays.num_rows())));
            let end = done + arrays.num_rows();
            while done < end {
                let here = |error: Error| error.at(Place::Row(first + done));
                let column = lists.as_mut().map(|(_, reader)| reader.read(end - done));
                let column = column.transpose().map_err(here)?;
                let count = column.as_ref().map_or(end - done, Column::rows);
                if count == 0 {
                    return Err(here(Error::damaged("rows are missing")));
                }
                let part = |array: &ArrayRef| array.slice(array.len() - (end - done), count);
                let parts = Vec::from_iter(columns.iter().map(part));
                let mut batch = arrow::decode(&parts, count, &others, &positions, first + done)?;
                if let Some(((place, _), column)) = lists.as_ref().zip(column) {
                    batch.columns.insert(*place, column);
                }
                done += count;
                emit(batch)?;
            }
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

    fn sample(&self, selection: &Selection) -> Result<Option<Batch>> {
        let mut groups = 0..self.metadata.metadata().num_row_groups();
        let mut first = None;
        let narrowed = |group| Some((group, self.narrowed(group, selection)?));
        if let Some((group, own)) = groups.find_map(narrowed) {
            self.read(group, 0, self.rows_in(group).min(SAMPLE_ROWS), &own, &mut |batch| {
                first.get_or_insert(batch);
                Ok(())
            })?;
        }
        Ok(first)
    }

    fn jobs(self: Arc<Self>, selection: Arc<Selection>, _alone: bool) -> Result<Jobs> {
        let mut next = 0usize;
        Ok(Box::new((0..self.metadata.metadata().num_row_groups()).filter_map(move |group| {
            let (first, rows) = (next, self.rows_in(group));
            next = next.saturating_add(rows);
            let (file, own) = (self.clone(), self.narrowed(group, &selection)?);
            let extent = if own.filter.is_empty() { Extent::Rows(rows) } else { Extent::Unknown };
            let run = Box::new(move |emit: Emit<'_>| file.read(group, first, rows, &own, emit));
            Some(Ok(Job { extent, share: rows as f64 / self.rows() as f64, run }))
        })))
    }

    fn bytes(&self) -> usize {
        (self.rows() as usize).saturating_mul(1024)
    }
}
