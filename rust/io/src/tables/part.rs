//! One file of a table, or one table in memory, and the batches that it is read in.

use std::sync::Arc;

use ranktally_core::{Place, Result};

use super::chunks::Chunk;
use super::filter::Filter;
use super::schema::Schema;
use crate::cells::{Column, ColumnSpec};
use crate::options::Format;

pub struct Batch {
    pub rows: usize,
    /// One for each column that was asked for.
    pub columns: Vec<Column>,
    /// Grows with the order of the rows. It is their true number if the order is `Numbered`.
    pub first_row: u64,
    /// The `first_row` of the batch that follows.
    pub next_row: u64,
    /// The number of its part.
    pub part: usize,
    pub origin: Origin,
}

impl Batch {
    pub fn new(rows: usize, columns: Vec<Column>, origin: Origin) -> Self {
        Self { rows, columns, first_row: 0, next_row: 0, part: 0, origin }
    }
}

/// Where a batch's rows came from, for messages.
#[derive(Clone)]
pub enum Origin {
    Rows {
        first: usize,
    },
    /// Those that passed a filter, counted from `first`.
    SomeRows {
        first: usize,
        rows: Arc<[u32]>,
    },
    Lines {
        chunk: Arc<Chunk>,
        starts: Arc<[u32]>,
    },
}

impl Origin {
    pub fn place(&self, row: usize) -> Option<Place> {
        match self {
            Self::Rows { first } => Some(Place::Row(first + row)),
            Self::SomeRows { first, rows } => Some(Place::Row(first + *rows.get(row)? as usize)),
            Self::Lines { chunk, starts } => Some(chunk.place(*starts.get(row)? as usize)),
        }
    }
}

pub type Emit<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

/// The columns and the rows to read.
#[derive(Clone, Default)]
pub struct Selection {
    pub specs: Vec<ColumnSpec>,
    pub filter: Filter,
}

impl Selection {
    /// The columns that are asked for, and then those of the filter.
    pub fn all_specs(&self) -> impl Iterator<Item = &ColumnSpec> {
        self.specs.iter().chain(&self.filter.specs)
    }

    /// A job that decodes one batch, out of so many rows.
    pub fn job(&self, rows: usize, decode: impl FnOnce() -> Result<Batch> + Send + 'static) -> Job {
        let extent = if self.filter.is_empty() { Extent::Rows(rows) } else { Extent::OneBatch };
        Job { extent, share: 0.0, run: Box::new(move |emit| emit(decode()?)) }
    }
}

#[derive(Clone, Copy)]
pub enum Extent {
    OneBatch,
    Rows(usize),
    Unknown,
}

pub type Work = Box<dyn FnOnce(Emit<'_>) -> Result<()> + Send>;

pub struct Job {
    pub extent: Extent,
    /// The share of its part that the job is, for the progress bar.
    pub share: f64,
    pub run: Work,
}

pub type Jobs = Box<dyn Iterator<Item = Result<Job>> + Send>;

pub trait Part: Send + Sync {
    /// `None` for a table in memory.
    fn format(&self) -> Option<Format>;

    fn schema(&self) -> &Schema;

    fn has_rows(&self) -> bool {
        true
    }

    /// The first few rows, without using them up. Only formats that can hold text need give any.
    fn sample(&self, _selection: &Selection) -> Result<Option<Batch>> {
        Ok(None)
    }

    /// `alone` is false if there are other parts to keep the other threads busy.
    fn jobs(self: Arc<Self>, selection: Arc<Selection>, alone: bool) -> Result<Jobs>;

    /// An estimate of the work, as an amount of memory to read.
    fn bytes(&self) -> usize {
        usize::MAX
    }
}
