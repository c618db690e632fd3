//! A file of arrays as a table: each array is a column, of values or of lists.

use std::sync::Arc;

use ranktally_core::cases::Targets;
use ranktally_core::ids::{Bounds, Id};
use ranktally_core::{Result, bail, blocks};

use super::memory::MemoryTable;
use super::part::{Batch, Jobs, Origin, Part, Selection};
use super::schema::{ColumnInfo, DataKind, Schema};
use crate::arrays::{SparseMatrix, StoredArray};
use crate::cells::{Column, ColumnSpec, ColumnType};
use crate::columns::Role;
use crate::options::{Format, Spelling};
use crate::source::Content;

pub struct ArrayFile {
    format: Format,
    schema: Schema,
    arrays: Vec<StoredArray>,
    /// The rows and the width of a sparse matrix, which stands for all of the arrays.
    sparse: Option<(Arc<MemoryTable>, usize)>,
    batch_rows: usize,
}

impl ArrayFile {
    pub fn new(content: Content, mut arrays: Vec<StoredArray>, batch_rows: usize) -> Result<Self> {
        let format = match content {
            Content::Npy => Format::Npy,
            Content::Zip => Format::Npz,
            _ => Format::Safetensors,
        };
        if SparseMatrix::is_among(&arrays) {
            let matrix = SparseMatrix::read(&arrays)?;
            let info = ColumnInfo::with_role("target", DataKind::List, Role::Target);
            let table = MemoryTable::new(vec![(info, Column::of_targets(matrix.rows))], batch_rows);
            let schema = table.schema().clone();
            let sparse = Some((Arc::new(table), matrix.width));
            return Ok(Self { format, schema, arrays: Vec::new(), sparse, batch_rows });
        }
        if content == Content::Npy {
            arrays[0].name = "array".into();
        } else {
            // One value is a setting, and says nothing of the cases.
            arrays.retain(|array| !array.shape.is_empty());
        }
        let column = |array: &StoredArray| {
            let kind = if array.shape.len() > 1 { DataKind::List } else { DataKind::Other };
            ColumnInfo::new(&array.name, kind)
        };
        let schema = Schema::new(arrays.iter().map(column));
        Ok(Self { format, schema, arrays, sparse: None, batch_rows })
    }

    pub fn arrays(&self) -> &[StoredArray] {
        &self.arrays
    }

    pub fn sparse_width(&self) -> Option<usize> {
        self.sparse.as_ref().map(|(_, width)| *width)
    }
}

fn decode(array: &StoredArray, bytes: &[u8], rows: usize, spec: &ColumnSpec) -> Result<Column> {
    if array.shape.len() > 2 || array.width() != 1 && !spec.is_list() {
        bail!("the array has the shape {:?}, which has too many dimensions", array.shape);
    }
    if spec.is_numeric() {
        let bounds = Bounds::Even { rows, width: array.width() };
        return Ok(Column::of_numbers(array.numbers(bytes, rows)?, bounds));
    }
    let mut lists = array.lists(bytes, rows)?;
    if spec.spelling == Spelling::Number {
        lists.ids = lists.ids.iter().map(Id::as_number).collect();
    }
    let is_padded = spec.kind == ColumnType::Set && array.shape.len() == 2;
    Ok(if is_padded { Column::of_targets(Targets::padded(lists)) } else { Column::of_lists(lists) })
}

impl Part for ArrayFile {
    fn format(&self) -> Option<Format> {
        Some(self.format)
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn jobs(self: Arc<Self>, selection: Arc<Selection>, alone: bool) -> Result<Jobs> {
        if let Some((table, _)) = &self.sparse {
            return table.clone().jobs(selection, alone);
        }
        let specs: Arc<[ColumnSpec]> = selection.all_specs().cloned().collect();
        let array = |spec: &ColumnSpec| match &self.arrays[..] {
            [only] if specs.len() == 1 => Ok(only.clone()),
            all => Ok(all[self.schema.position(&spec.root)?].clone()),
        };
        let arrays: Arc<[StoredArray]> = specs.iter().map(array).collect::<Result<_>>()?;
        // If only folders are asked for, the rows are those of the matrix.
        let largest =
            self.arrays.iter().max_by_key(|array| array.rows().saturating_mul(array.width()));
        let rows = arrays.first().or(largest).map_or(0, StoredArray::rows);
        if let Some(other) = arrays.iter().find(|array| array.rows() != rows) {
            let (first, name, own) = (&arrays[0].name, &other.name, other.rows());
            bail!("'{first}' has {rows} rows but '{name}' has {own}; give one of each per case");
        }
        let widest = arrays.iter().map(StoredArray::width).max().unwrap_or(1);
        let mut readers = arrays.iter().map(StoredArray::reader).collect::<Result<Vec<_>>>()?;
        let step = self.batch_rows.min(32 * self.batch_rows / widest.max(1));
        Ok(Box::new(blocks(0..rows, step).map(move |own| {
            let bytes = readers
                .iter_mut()
                .map(|reader| reader.read(own.clone()))
                .collect::<Result<Vec<_>>>()?;
            let (arrays, specs, filter) = (arrays.clone(), specs.clone(), selection.filter.clone());
            Ok(selection.job(own.len(), move || {
                let origin = Origin::Rows { first: own.start };
                let column = |at: usize| {
                    decode(&arrays[at], &bytes[at], own.len(), &specs[at])
                        .map_err(|error| error.locate(|row| origin.place(row)))
                };
                let columns = (0..specs.len()).map(column).collect::<Result<_>>()?;
                filter.apply(Batch::new(own.len(), columns, origin), own.start)
            }))
        })))
    }
}
