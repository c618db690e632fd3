//! A Parquet file, read a row group per job.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use ranktally_core::{Error, Result};

use super::parquet_lists::ListReader;
use super::{Batch, Emit, Extent, Job, Jobs, Part, arrow, position_of};
use crate::cells::{Field, Want};
use crate::stream::damaged;

/// About this many values make a batch that stays in the second-level cache.
const BATCH_VALUES: usize = 1 << 15;

pub struct File {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    names: Vec<String>,
    /// The start and step of the last of `names`, if that is a pandas index with no column.
    index: Option<(i64, i64)>,
}

/// pandas stores an index of evenly spaced ids as a note alone.
fn range_index(metadata: &ArrowReaderMetadata) -> Option<(String, (i64, i64))> {
    let notes = metadata.metadata().file_metadata().key_value_metadata()?;
    let note = notes.iter().find(|note| note.key == "pandas")?.value.as_ref()?;
    let index = &serde_json::from_str::<serde_json::Value>(note).ok()?["index_columns"][0];
    Some((index["name"].as_str()?.into(), (index["start"].as_i64()?, index["step"].as_i64()?)))
}

impl File {
    pub fn open(path: &Path) -> Result<Self> {
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata =
            ArrowReaderMetadata::load(&std::fs::File::open(path)?, options).map_err(damaged)?;
        let mut names: Vec<_> =
            metadata.schema().fields().iter().map(|field| field.name().clone()).collect();
        let (name, index) =
            range_index(&metadata).filter(|(name, _)| !names.contains(name)).unzip();
        names.extend(name);
        Ok(Self { path: path.into(), metadata, names, index })
    }

    fn rows_in(&self, group: usize) -> usize {
        self.metadata.metadata().row_group(group).num_rows().max(0) as usize
    }

    /// Reads the first `rows` of a row group that starts at row `first` of the file.
    fn read(
        &self,
        group: usize,
        first: usize,
        rows: usize,
        fields: &[Field],
        emit: Emit<'_>,
    ) -> Result<()> {
        let mut wanted = fields
            .iter()
            .map(|field| position_of(&self.names, field))
            .collect::<Result<Vec<_>>>()?;
        let (schema, chunks) =
            (self.metadata.parquet_schema(), self.metadata.metadata().row_group(group).columns());
        let leaves = |root: usize| {
            chunks
                .iter()
                .enumerate()
                .filter(move |(leaf, _)| schema.get_column_root_idx(*leaf) == root)
                .map(|(_, chunk)| chunk)
        };
        let values: usize = wanted
            .iter()
            .flat_map(|&root| leaves(root))
            .map(|chunk| chunk.num_values().max(0) as usize)
            .sum();
        let batch_rows =
            (BATCH_VALUES.saturating_mul(self.rows_in(group)) / values.max(1)).max(16).min(rows);
        let at = |row: usize| {
            move |error: &dyn std::fmt::Display| {
                damaged(error).within(format!("from row {}", first + row))
            }
        };

        let (mut fields_left, mut lists) = (fields.to_vec(), None);
        if let Some(place) = fields.iter().position(|field| field.want == Want::Ranking)
            && let Some(chunk) = leaves(wanted[place]).next()
        {
            let kind = self.metadata.schema().field(wanted[place]).data_type();
            lists = ListReader::new(&self.path, chunk, self.rows_in(group), kind, &fields[place])?
                .map(|reader| (place, reader));
            lists.iter().for_each(|_| _ = (fields_left.remove(place), wanted.remove(place)));
        }
        let mut roots = wanted.clone();
        roots.sort_unstable();
        roots.dedup();
        let positions: Vec<_> =
            wanted.iter().map(|at| roots.partition_point(|root| root < at)).collect();
        roots.retain(|&root| root < self.metadata.schema().fields().len());
        // Clones of a file share its position, so each reader opens its own.
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(
            std::fs::File::open(&self.path)?,
            self.metadata.clone(),
        )
        .with_row_groups(vec![group])
        .with_projection(ProjectionMask::roots(schema, roots))
        .with_batch_size(batch_rows);
        let (mut batches, mut done) = (reader.build().map_err(|error| at(0)(&error))?, 0);
        while done < rows {
            let arrays = batches
                .next()
                .ok_or_else(|| at(done)(&"rows are missing"))?
                .map_err(|error| at(done)(&error))?;
            let mut columns = arrays.columns().to_vec();
            columns.extend(self.index.map(|(start, step)| {
                let rows = (first + done) as i64..(first + done + arrays.num_rows()) as i64;
                Arc::new(Int64Array::from_iter_values(
                    rows.map(|row| start.wrapping_add(row.wrapping_mul(step))),
                )) as ArrayRef
            }));
            let mut batch =
                arrow::decode(&columns, arrays.num_rows(), &fields_left, &positions, first + done)?;
            if let Some((place, reader)) = &mut lists {
                let column = reader.read(batch.rows).map_err(|error| at(done)(&error))?;
                if column.lists.len() < batch.rows {
                    return Err(at(done)(&"rows are missing"));
                }
                batch.columns.insert(*place, column);
            }
            done += batch.rows;
            emit(batch)?;
        }
        if rows == self.rows_in(group) && (done > rows || batches.next().is_some()) {
            return Err(at(rows)(&"there are more rows than the footer says"));
        }
        Ok(())
    }
}

impl Part for File {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn peek(&self, fields: &[Field]) -> Result<Option<Batch>> {
        let mut first = None;
        if let Some(group) =
            (0..self.metadata.metadata().num_row_groups()).find(|&group| self.rows_in(group) > 0)
        {
            self.read(group, 0, self.rows_in(group).min(1000), fields, &mut |batch| {
                first.get_or_insert(batch);
                Ok::<_, Error>(())
            })?;
        }
        Ok(first)
    }

    fn jobs<'a>(self: Arc<Self>, fields: &'a [Field], _alone: bool) -> Result<Jobs<'a>> {
        let (total, mut next) = (self.metadata.metadata().file_metadata().num_rows(), 0);
        Ok(Box::new((0..self.metadata.metadata().num_row_groups()).filter_map(move |group| {
            let (file, first, rows) = (self.clone(), next, self.rows_in(group));
            next += rows;
            let run = Box::new(move |emit: Emit<'_>| file.read(group, first, rows, fields, emit));
            (rows > 0).then_some(Ok(Job {
                extent: Extent::Rows(rows),
                share: rows as f64 / total as f64,
                run,
            }))
        })))
    }

    fn bytes(&self) -> usize {
        (self.metadata.metadata().file_metadata().num_rows() as usize).saturating_mul(1024)
    }
}
