//! Tables that are already in memory.

use std::sync::{Arc, Mutex};

use arrow_array::{RecordBatch, RecordBatchReader};
use ranktally_core::ids::{Id, Ids, Lists};
use ranktally_core::{Error, Result, blocks};

use super::{Batch, Emit, Extent, Job, Jobs, Origin, Part, Table, arrow, position_of};
use crate::cells::{Column, Field, Spelling, Want};

const BATCH_ROWS: usize = 4096;

type Batches = Box<dyn RecordBatchReader + Send>;

/// A stream of Arrow batches, which are kept only if they must be read twice.
pub struct ArrowStream {
    names: Vec<String>,
    /// The batches that were taken from the stream, and the rest of it.
    state: Mutex<(Vec<RecordBatch>, Option<Batches>)>,
}

impl ArrowStream {
    pub fn table(name: &str, mut stream: Batches) -> Result<Table> {
        let names = stream.schema().fields().iter().map(|field| field.name().clone()).collect();
        let first = stream.find(|batch| !matches!(batch, Ok(batch) if batch.num_rows() == 0));
        let first = first.transpose().map_err(|error| Error::value(error).within(name))?;
        Ok(Table::in_memory(
            name,
            Self { names, state: Mutex::new((Vec::from_iter(first), Some(stream))) },
        ))
    }

    fn positions(&self, fields: &[Field]) -> Result<Vec<usize>> {
        fields.iter().map(|field| position_of(&self.names, field)).collect()
    }
}

impl Part for ArrowStream {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn peek(&self, fields: &[Field]) -> Result<Option<Batch>> {
        let first = self
            .state
            .lock()
            .unwrap()
            .0
            .first()
            .map(|first| first.slice(0, first.num_rows().min(1000)));
        first
            .map(|first| {
                arrow::decode(
                    first.columns(),
                    first.num_rows(),
                    fields,
                    &self.positions(fields)?,
                    0,
                )
            })
            .transpose()
    }

    fn jobs<'a>(self: Arc<Self>, fields: &'a [Field], _alone: bool) -> Result<Jobs<'a>> {
        let positions = Arc::new(self.positions(fields)?);
        let (kept, stream) = &mut *self.state.lock().unwrap();
        let (batches, mut next) =
            (kept.clone().into_iter().map(Ok).chain(stream.take().into_iter().flatten()), 0);
        let slices = batches.flat_map(|batch| match batch {
            Ok(batch) => blocks(0..batch.num_rows(), BATCH_ROWS)
                .map(|rows| Ok(batch.slice(rows.start, rows.len())))
                .collect(),
            Err(error) => vec![Err(Error::value(error))],
        });
        Ok(Box::new(slices.map(move |slice| {
            let (slice, first, positions) = (slice?, next, positions.clone());
            next += slice.num_rows();
            let extent = Extent::Rows(slice.num_rows());
            let run = Box::new(move |emit: Emit<'_>| {
                emit(arrow::decode(slice.columns(), slice.num_rows(), fields, &positions, first)?)
            });
            Ok(Job { extent, share: 0.0, run })
        })))
    }

    fn keep_for_rereading(&self) -> Result<()> {
        let (kept, stream) = &mut *self.state.lock().unwrap();
        stream
            .take()
            .into_iter()
            .flatten()
            .try_for_each(|batch| batch.map(|batch| kept.push(batch)))
            .map_err(Error::value)
    }
}

/// Columns that were made from Python objects.
pub struct Decoded {
    names: Vec<String>,
    columns: Vec<Column>,
}

impl Decoded {
    pub fn table(name: &str, columns: Vec<(String, Column)>) -> Table {
        let (names, mut columns): (_, Vec<Column>) = columns.into_iter().unzip();
        columns.iter_mut().for_each(|column| column.lists.ids.share());
        Table::in_memory(name, Self { names, columns })
    }

    fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.lists.len())
    }

    fn batch(&self, fields: &[Field], rows: std::ops::Range<usize>) -> Result<Batch> {
        let column = |field: &Field| {
            let Column { lists, numbers, .. } = &self.columns[position_of(&self.names, field)?];
            if lists.is_empty() {
                return Ok(Column::new(
                    Lists::default(),
                    if field.want == Want::Text {
                        Vec::new()
                    } else {
                        numbers[rows.clone()].to_vec()
                    },
                ));
            }
            if field.want == Want::Text && !lists.is_one_each() {
                return Ok(Column::new(
                    Lists::one_each(rows.clone().map(|_| Id::Text(b"[")).collect::<Ids<'_>>()),
                    Vec::new(),
                ));
            }
            let mut part = lists.take(rows.clone());
            if field.spelling == Spelling::Number {
                part.ids = part.ids.iter().map(Id::as_number).collect();
            }
            let span = lists.bounds.of(rows.start).start..lists.bounds.of(rows.end - 1).end;
            Ok(Column::new(part, numbers.get(span).unwrap_or_default().to_vec()))
        };
        let columns = fields.iter().map(column).collect::<Result<_>>()?;
        Ok(Batch {
            rows: rows.len(),
            columns,
            first_row: 0,
            origin: Origin::Rows { first: rows.start },
        })
    }
}

impl Part for Decoded {
    fn is_mapping(&self) -> bool {
        true
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn peek(&self, fields: &[Field]) -> Result<Option<Batch>> {
        (self.rows() > 0).then(|| self.batch(fields, 0..self.rows().min(1000))).transpose()
    }

    fn jobs<'a>(self: Arc<Self>, fields: &'a [Field], _alone: bool) -> Result<Jobs<'a>> {
        Ok(Box::new(blocks(0..self.rows(), BATCH_ROWS).map(move |rows| {
            let (table, extent) = (self.clone(), Extent::Rows(rows.len()));
            Ok(Job {
                extent,
                share: 0.0,
                run: Box::new(move |emit: Emit<'_>| emit(table.batch(fields, rows)?)),
            })
        })))
    }
}
