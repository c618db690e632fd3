//! Takes Arrow data from any library, through the C stream interface.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use pyo3_arrow::{PyArray, PyArrayReader};
use ranktally_core::cases::Targets;
use ranktally_core::{Error, ErrorKind};
use ranktally_io::cells::{ColumnSpec, ColumnType};
use ranktally_io::options::Spelling;
use ranktally_io::tables::{ArrowData, decode_column};

use crate::errors::Result;

type Arrays = Box<dyn Iterator<Item = std::result::Result<ArrayRef, ArrowError>> + Send>;

fn arrays(object: &Bound<'_, PyAny>) -> PyResult<(DataType, Arrays)> {
    let capsule = object.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let reader = PyArrayReader::from_arrow_pycapsule(&capsule)?;
    Ok((reader.field_ref()?.data_type().clone(), Box::new(reader.into_reader()?)))
}

/// The producer failed, which says nothing against the data.
fn failed_read(error: ArrowError) -> Error {
    Error::new(ErrorKind::Io(None), format!("the Arrow stream failed: {error}"))
}

/// Unless it `is_stream`, the table is read at once: DuckDB ends one stream when the next is
/// opened.
pub fn table(object: &Bound<'_, PyAny>, is_stream: bool) -> Result<ArrowData> {
    let (DataType::Struct(fields), arrays) = arrays(object)? else {
        return Err(
            Error::wrong_type("this is one column, not a table; pass it to rank_lists").into()
        );
    };
    let schema = Arc::new(Schema::new(fields));
    let mut data = batches(arrays, schema, |array| array.as_struct().columns().to_vec());
    if !is_stream {
        let all: Vec<_> =
            object.py().detach(|| data.batches.by_ref().collect::<ranktally_core::Result<_>>())?;
        data.batches = Box::new(all.into_iter().map(Ok));
    }
    Ok(ArrowData { is_stream, ..data })
}

/// One column of ranked lists, as a table of it alone.
pub fn table_of_lists(column: &Bound<'_, PyAny>) -> Result<ArrowData> {
    let (kind, arrays) = arrays(column)?;
    if !kind.is_nested() || matches!(kind, DataType::Struct(_)) {
        let reason = "lists must be one column of lists; rank_table takes whole tables";
        return Err(Error::wrong_type(reason).into());
    }
    let schema = Arc::new(Schema::new(vec![Field::new("predictions", kind, true)]));
    Ok(batches(arrays, schema, |array| vec![array]))
}

fn batches(
    arrays: Arrays,
    schema: Arc<Schema>,
    columns: fn(ArrayRef) -> Vec<ArrayRef>,
) -> ArrowData {
    let own = schema.clone();
    let batch = move |array: std::result::Result<ArrayRef, _>| {
        RecordBatch::try_new(own.clone(), columns(array.map_err(failed_read)?))
            .map_err(Error::value)
    };
    ArrowData { schema, batches: Box::new(arrays.map(batch)), is_stream: false }
}

/// A column that is held in one piece.
pub fn one_array(column: &Bound<'_, PyAny>) -> Result<ArrayRef> {
    Ok(column.extract::<PyArray>()?.into_inner().0)
}

/// A column with one id, or a list of them, in each row.
pub fn rows(column: &Bound<'_, PyAny>) -> Result<Targets<'static>> {
    let mut rows = Targets::default();
    let spec = ColumnSpec::new("", ColumnType::Set, Spelling::Text);
    for array in arrays(column)?.1 {
        let decoded = decode_column(&array.map_err(failed_read)?, &spec);
        let decoded = decoded.map_err(|error| error.map_case(|row| rows.lists.len() + row))?;
        rows.append(&decoded.into_targets());
    }
    Ok(rows)
}
