//! Embeddings in a file of arrays, or in a table's column of lists.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use arrow_schema::DataType;
use ranktally_core::ids::Keys;
use ranktally_core::matrix::DType;
use ranktally_core::{Error, Result, Runner, bail};

use super::plan::Columns;
use crate::arrays::StoredArray;
use crate::cells::{ColumnSpec, ColumnType};
use crate::layout::{RoleResolver, item_id_column, key_names, take_vectors};
use crate::options::{InputName, Options, Spelling};
use crate::tables::{Input, Order, Table};

pub struct Vectors {
    pub file: String,
    pub matrix: StoredArray,
    /// The keys of queries, or the ids of items, if the file has them.
    pub labels: Keys,
    pub has_bias: bool,
}

/// `side` is "queries" or "items".
pub fn open_vectors(
    input: Input,
    side: &str,
    options: &Options,
    runner: &Runner<'_>,
) -> Result<Vectors> {
    let table = Table::open(InputName::Predictions, input, options)?;
    let columns = Columns::new(&table, options);
    let described = columns.described();
    let mut roles = RoleResolver::new(&described, table.input, false, options)?;
    let name = take_vectors(&mut roles, side)?;
    roles.entries.retain(|entry| !entry.is_nested());
    let names = match side {
        "items" => Vec::from_iter(item_id_column(&roles)?),
        _ => key_names(&roles.keys()),
    };
    let schema = table.schema();
    let spec = |name: &String| table.spec(&schema, name, ColumnType::Id, options.spelling);
    let specs = names.iter().map(spec).collect::<Result<Vec<_>>>()?;
    Ok(Vectors {
        file: table.file.clone().unwrap_or_default(),
        matrix: matrix_of(&table, &name, &specs, side, runner)?,
        labels: table.read_ids(&specs, runner)?,
        has_bias: schema.has("bias"),
    })
}

/// The array or the column of lists called `name`. Rows may be left out for their `keys`.
pub fn matrix_of(
    table: &Table,
    name: &str,
    keys: &[ColumnSpec],
    side: &str,
    runner: &Runner<'_>,
) -> Result<StoredArray> {
    let matrix = match &table.arrays[..] {
        [] => spool_lists(table, name, keys, runner).map_err(|error| error.in_column(name)),
        [(_, arrays)] => {
            table.check_whole_parts()?;
            table.schema().position(name).map(|at| arrays[at].clone())
        }
        _ => Err(Error::value(format!("{side} must be one matrix; rank shards one at a time"))),
    };
    let checked = matrix.and_then(|matrix| matrix.check_matrix(side).map(|()| matrix));
    checked.map_err(|error| table.blame(error))
}

fn spool_lists(
    table: &Table,
    name: &str,
    keys: &[ColumnSpec],
    runner: &Runner<'_>,
) -> Result<StoredArray> {
    table.check_no_copies()?;
    let spec = table.spec(&table.schema(), name, ColumnType::Raw, Spelling::Auto)?;
    let blocks = table.map(&[&[spec], keys].concat(), Order::Any, runner, |batch| {
        let lists = batch.columns[0].raw.as_ref().filter(|lists| !lists.is_empty());
        lists.map(Block::of).transpose()
    })?;
    let blocks: Vec<_> = blocks.into_iter().flatten().collect();
    let Some(first) = blocks.first() else { bail!("there are no vectors") };
    if blocks.iter().any(|block| (block.width, block.dtype) != (first.width, first.dtype)) {
        return Err(unequal_vectors());
    }
    let shape = [blocks.iter().map(|block| block.rows).sum(), first.width];
    StoredArray::temporary(shape, first.dtype, blocks.iter().map(|block| block.values.as_slice()))
}

fn unequal_vectors() -> Error {
    Error::value("the vectors must all have one length and one type, and none may be missing")
}

/// The vectors of one batch.
struct Block {
    rows: usize,
    width: usize,
    dtype: DType,
    values: Buffer,
}

impl Block {
    fn of(lists: &ArrayRef) -> Result<Self> {
        let element = match lists.data_type() {
            DataType::List(own) | DataType::LargeList(own) | DataType::FixedSizeList(own, _) => {
                own.data_type()
            }
            _ => &DataType::Null,
        };
        let (element, dtype) = match element {
            DataType::Float16 => (DataType::Float16, DType::F16),
            DataType::Float32 => (DataType::Float32, DType::F32),
            _ if element.is_numeric() => (DataType::Float64, DType::F64),
            _ => bail!("embeddings must be lists of numbers, in Parquet or Arrow"),
        };
        let lists = arrow_cast::cast(lists, &DataType::new_large_list(element, true));
        let lists = lists.map_err(Error::value)?;
        let lists = lists.as_list::<i64>();
        let (start, width) = (lists.value_offsets()[0] as usize, lists.value_length(0) as usize);
        if lists.null_count() > 0 || lists.offsets().lengths().any(|length| length != width) {
            return Err(unequal_vectors());
        }
        let values = lists.values().slice(start, lists.len() * width).to_data();
        if values.null_count() > 0 {
            bail!("a vector has a missing value");
        }
        let size = dtype.size();
        let values =
            values.buffers()[0].slice_with_length(values.offset() * size, values.len() * size);
        Ok(Self { rows: lists.len(), width, dtype, values })
    }
}
