//! A raw click log, as Arrow arrays for the protocols that split it.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray};
use ranktally_core::ids::{Id, Ids};
use ranktally_core::{Error, Result, Runner};

use crate::cells::{Column, ColumnSpec, ColumnType};
use crate::options::{InputName, Options, Spelling};
use crate::tables::{Batch, Input, Order, Origin, Table};

pub struct Log {
    pub table: Table,
}

/// Some rows of a log.
pub struct LogRows {
    pub columns: Vec<ArrayRef>,
    pub file: Option<String>,
    pub origin: Origin,
    /// Grows with the order of the rows.
    pub first_row: u64,
}

/// The names of the columns to read.
pub struct LogColumns {
    /// In these, `101.0` is `101`.
    pub ids: Vec<String>,
    pub others: Vec<String>,
}

impl Log {
    pub fn open(input: Input, options: &Options) -> Result<Self> {
        let table = Table::open(InputName::Log, input, options)?;
        table.check_no_copies()?;
        Ok(Self { table })
    }

    fn specs(&self, columns: &LogColumns) -> Result<Vec<ColumnSpec>> {
        let schema = self.table.schema();
        let ids = columns.ids.iter().map(|name| (name, ColumnType::LogId));
        let all = ids.chain(columns.others.iter().map(|name| (name, ColumnType::Raw)));
        all.map(|(name, kind)| self.table.spec(&schema, name, kind, Spelling::Auto)).collect()
    }

    fn rows_of(&self, batch: Batch) -> Result<LogRows> {
        let array = |column: Column| column.raw.map_or_else(|| to_arrow(&column.lists.ids), Ok);
        Ok(LogRows {
            columns: batch.columns.into_iter().map(array).collect::<Result<_>>()?,
            file: self.table.part_name(batch.part),
            origin: batch.origin,
            first_row: batch.first_row,
        })
    }

    /// The first few rows, if the log is a table that has any.
    pub fn first_rows(&self, columns: &LogColumns) -> Result<Option<LogRows>> {
        let batch = self.table.sample(&self.specs(columns)?)?;
        batch.filter(|batch| batch.rows > 0).map(|batch| self.rows_of(batch)).transpose()
    }

    /// Visits batches on several threads, and returns their outputs in order.
    pub fn read<T: Send>(
        &self,
        columns: &LogColumns,
        runner: &Runner<'_>,
        visit: impl Fn(LogRows) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let specs = self.specs(columns)?;
        let read =
            || self.table.map(&specs, Order::Any, runner, |batch| visit(self.rows_of(batch)?));
        let had_escapes = self.table.has_backslash_escapes();
        match read() {
            Err(error)
                if error.is_bad_input() && self.table.has_backslash_escapes() != had_escapes =>
            {
                read()
            }
            outputs => outputs,
        }
    }
}

/// An empty id is null.
fn to_arrow(ids: &Ids<'_>) -> Result<ArrayRef> {
    if let Some(values) = ids.as_signed() {
        return Ok(Arc::new(Int64Array::from(values.to_vec())));
    }
    let text = |(row, id): (usize, Id<'_>)| match id {
        Id::Text(b"") => Ok(None),
        Id::Text(text) => String::from_utf8(text.into())
            .map(Some)
            .map_err(|_| Error::value("an id is not valid UTF-8").in_case(row)),
        number => Ok(Some(number.to_string())),
    };
    Ok(Arc::new(ids.iter().enumerate().map(text).collect::<Result<StringArray>>()?))
}
