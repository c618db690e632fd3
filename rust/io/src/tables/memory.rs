//! Tables that are already in memory.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use ranktally_core::ids::{Id, Keys};
use ranktally_core::{Result, bail, blocks};

use super::arrow;
use super::header::own_role;
use super::part::{Batch, Jobs, Origin, Part, Selection};
use super::schema::{ColumnInfo, DataKind, Schema};
use crate::cells::{Column, ColumnSpec};
use crate::columns::Role;
use crate::options::{Format, InputName, Spelling};

const SAMPLE_ROWS: usize = 1000;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub struct ArrowData {
    pub schema: SchemaRef,
    pub batches: Batches,
    /// The batches are made as they are asked for, and are not to be kept.
    pub is_stream: bool,
}

pub struct ArrowTable {
    schema: Schema,
    /// All batches, or the first of a stream.
    kept: Vec<RecordBatch>,
    is_stream: bool,
    rest: Mutex<Option<Batches>>,
    batch_rows: usize,
}

impl ArrowTable {
    pub fn new(mut data: ArrowData, batch_rows: usize) -> Result<Self> {
        let filled = data
            .batches
            .by_ref()
            .filter(|batch| !matches!(batch, Ok(batch) if batch.num_rows() == 0));
        let kept: Vec<_> =
            filled.take(if data.is_stream { 2 } else { usize::MAX }).collect::<Result<_>>()?;
        let is_stream = data.is_stream && kept.len() == 2;
        let rest = Mutex::new(is_stream.then_some(data.batches));
        Ok(Self { schema: arrow::schema_of(&data.schema), kept, is_stream, rest, batch_rows })
    }

    pub fn is_stream(&self) -> bool {
        self.is_stream
    }
}

impl Part for ArrowTable {
    fn format(&self) -> Option<Format> {
        None
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn has_rows(&self) -> bool {
        !self.kept.is_empty()
    }

    fn sample(&self, selection: &Selection) -> Result<Option<Batch>> {
        let positions = positions(&self.schema, selection)?;
        self.kept.first().map(|first| first_rows(first, selection, &positions)).transpose()
    }

    fn jobs(self: Arc<Self>, selection: Arc<Selection>, _alone: bool) -> Result<Jobs> {
        let rest = self.rest.lock().unwrap().take();
        if self.is_stream && rest.is_none() {
            bail!("the input has to be read again, so it cannot be a stream; pass a table");
        }
        let batches = self.kept.clone().into_iter().map(Ok).chain(rest.into_iter().flatten());
        let positions = positions(&self.schema, &selection)?;
        Ok(jobs_of(Box::new(batches), positions, selection, self.batch_rows))
    }

    fn bytes(&self) -> usize {
        let rows: usize = self.kept.iter().map(RecordBatch::num_rows).sum();
        if self.is_stream { usize::MAX } else { rows.saturating_mul(1024) }
    }
}

pub fn positions(schema: &Schema, selection: &Selection) -> Result<Vec<usize>> {
    selection.all_specs().map(|spec| schema.position(&spec.root)).collect()
}

pub fn first_rows(
    batch: &RecordBatch,
    selection: &Selection,
    positions: &[usize],
) -> Result<Batch> {
    let first = batch.slice(0, batch.num_rows().min(SAMPLE_ROWS));
    arrow::decode(first.columns(), first.num_rows(), selection, positions, 0)
}

/// Jobs that decode the columns at `positions`, in slices of so many rows.
pub fn jobs_of(
    batches: Batches,
    positions: Vec<usize>,
    selection: Arc<Selection>,
    rows: usize,
) -> Jobs {
    let positions = Arc::new(positions);
    let slices = batches.flat_map(move |batch| match batch {
        Ok(batch) => blocks(0..batch.num_rows(), rows)
            .map(|own| Ok(batch.slice(own.start, own.len())))
            .collect(),
        Err(error) => vec![Err(error)],
    });
    let mut next = 0;
    Box::new(slices.map(move |slice| {
        let (slice, own, positions) = (slice?, selection.clone(), positions.clone());
        let (first, rows) = (next, slice.num_rows());
        next += rows;
        Ok(selection
            .job(rows, move || arrow::decode(slice.columns(), rows, &own, &positions, first)))
    }))
}

/// A dict, or anything else that gives some items for each key.
pub struct Mapping {
    pub keys: Keys,
    /// The name of each part of the key, if they have names.
    pub key_names: Vec<String>,
    pub values: Column,
}

/// Columns that are decoded already.
pub struct MemoryTable {
    schema: Schema,
    columns: Vec<Column>,
    batch_rows: usize,
}

impl MemoryTable {
    pub fn new(columns: Vec<(ColumnInfo, Column)>, batch_rows: usize) -> Self {
        let (infos, mut columns): (Vec<_>, Vec<Column>) = columns.into_iter().unzip();
        columns.iter_mut().for_each(|column| column.lists.ids.share());
        Self { schema: Schema::new(infos), columns, batch_rows }
    }

    pub fn of_mapping(mapping: Mapping, input: InputName, batch_rows: usize) -> Self {
        let parts = mapping.keys.parts();
        let key = |(part, ids)| {
            let unnamed = if parts == 1 { "key".into() } else { format!("key_{}", part + 1) };
            let name = mapping.key_names.get(part).cloned().unwrap_or(unnamed);
            let role = Role::of(&name).filter(|role| role.is_key()).unwrap_or(Role::Key);
            (ColumnInfo::with_role(name, DataKind::Other, role), Column::of_ids(ids))
        };
        let role = own_role(input);
        let mut columns: Vec<_> = mapping.keys.columns.into_iter().enumerate().map(key).collect();
        columns.push((ColumnInfo::with_role(role.word(), DataKind::List, role), mapping.values));
        let mut table = Self::new(columns, batch_rows);
        table.schema.is_mapping = true;
        table
    }

    fn rows(&self) -> usize {
        self.columns[0].rows()
    }

    fn batch(&self, selection: &Selection, rows: Range<usize>) -> Result<Batch> {
        let column = |spec: &ColumnSpec| {
            let mut part = self.columns[self.schema.position(&spec.root)?].take(rows.clone());
            if spec.spelling == Spelling::Number {
                part.lists.ids = part.lists.ids.iter().map(Id::as_number).collect();
            }
            Ok(part)
        };
        let columns = selection.all_specs().map(column).collect::<Result<_>>()?;
        let batch = Batch::new(rows.len(), columns, Origin::Rows { first: rows.start });
        selection.filter.apply(batch, rows.start)
    }
}

impl Part for MemoryTable {
    fn format(&self) -> Option<Format> {
        None
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn jobs(self: Arc<Self>, selection: Arc<Selection>, _alone: bool) -> Result<Jobs> {
        Ok(Box::new(blocks(0..self.rows(), self.batch_rows).map(move |rows| {
            let (table, own) = (self.clone(), selection.clone());
            Ok(selection.job(rows.len(), move || table.batch(&own, rows)))
        })))
    }

    fn bytes(&self) -> usize {
        self.columns.iter().map(|column| 64 * column.lists.ids.len()).sum()
    }
}
