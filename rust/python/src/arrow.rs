//! Takes Arrow data from any library, through the C stream interface.

use std::ffi::c_int;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{
    Array, ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader, make_array,
};
use arrow_schema::{ArrowError, DataType, Schema};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use ranktally_core::Error;
use ranktally_core::cases::Targets;
use ranktally_io::cells::{Column, Field, Spelling, Want};
use ranktally_io::read::decode_column;

use crate::errors::Result;
use crate::ids::IdRows;

/// arrow-rs reads only streams of tables, but a column's stream holds plain arrays.
struct Arrays {
    stream: FFI_ArrowArrayStream,
    schema: FFI_ArrowSchema,
}

impl Arrays {
    fn of(object: &Bound<'_, PyAny>) -> Result<Self> {
        let capsule = object
            .call_method0("__arrow_c_stream__")?
            .cast_into::<PyCapsule>()
            .map_err(PyErr::from)?;
        let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: a capsule of this name holds a stream, which is moved out and marked released.
        let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
        let mut arrays = Self { stream, schema: FFI_ArrowSchema::empty() };
        let get_schema = arrays.stream.get_schema().filter(|_| arrays.stream.release().is_some());
        let get_schema =
            get_schema.ok_or_else(|| Error::value("the Arrow stream has been read already"))?;
        // SAFETY: the stream is live, and the schema is an empty one for it to fill.
        let status = unsafe { get_schema(&mut arrays.stream, &mut arrays.schema) };
        arrays.check(status).map_err(Error::value)?;
        Ok(arrays)
    }

    fn check(&mut self, status: c_int) -> std::result::Result<(), ArrowError> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: after a failure, a stream gives null or a string that lasts until its next call.
        let reason = unsafe {
            let text = self
                .stream
                .get_last_error()
                .map(|get| get(&mut self.stream))
                .filter(|text| !text.is_null());
            text.map(|text| std::ffi::CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        Err(ArrowError::CDataInterface(reason.unwrap_or_else(|| format!("error {status}"))))
    }
}

impl Iterator for Arrays {
    type Item = std::result::Result<ArrayRef, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: the stream is live, and the array is an empty one for it to fill.
        let status = unsafe { self.stream.get_next()?(&mut self.stream, &mut array) };
        match self.check(status) {
            Err(error) => Some(Err(error)),
            Ok(()) if array.is_released() => None,
            // SAFETY: the producer vouches that its arrays follow its schema.
            Ok(()) => Some(unsafe { from_ffi(array, &self.schema) }.map(make_array)),
        }
    }
}

pub fn record_batches(table: &Bound<'_, PyAny>) -> Result<Box<dyn RecordBatchReader + Send>> {
    let arrays = Arrays::of(table)?;
    let DataType::Struct(fields) = DataType::try_from(&arrays.schema).map_err(Error::value)? else {
        return Err(
            Error::wrong_type("this is one column, not a table; pass it to rank_lists").into()
        );
    };
    let schema = Arc::new(Schema::new(fields));
    let own = schema.clone();
    let batches = arrays
        .map(move |array| RecordBatch::try_new(own.clone(), array?.as_struct().columns().to_vec()));
    Ok(Box::new(RecordBatchIterator::new(batches, schema)))
}

/// One Arrow column as a table of it alone, for `rank_lists`.
pub fn column_batches(column: &Bound<'_, PyAny>) -> Result<Box<dyn RecordBatchReader + Send>> {
    let arrays = Arrays::of(column)?;
    let kind = DataType::try_from(&arrays.schema).map_err(Error::value)?;
    if !kind.is_nested() || matches!(kind, DataType::Struct(_)) {
        return Err(Error::wrong_type(
            "lists must be one column of lists; rank_table takes whole tables",
        )
        .into());
    }
    let schema = Arc::new(Schema::new(vec![arrow_schema::Field::new("predictions", kind, true)]));
    let own = schema.clone();
    Ok(Box::new(RecordBatchIterator::new(
        arrays.map(move |array| RecordBatch::try_new(own.clone(), vec![array?])),
        schema,
    )))
}

/// An Arrow column with one id, or a list of them, in each row.
#[pyfunction]
pub fn arrow_rows(column: Bound<'_, PyAny>, name: &str) -> Result<IdRows> {
    let mut rows = Targets::default();
    for array in Arrays::of(&column)? {
        let array = array.map_err(Error::value)?;
        let field = Field::new(
            name,
            if array.data_type().is_nested() { Want::Set } else { Want::Id },
            Spelling::Text,
        );
        let decoded = decode_column(&array, &field)
            .map_err(|error| error.map_case(|row| rows.lists.len() + row).within(name))?;
        let Column { lists, numbers, .. } = decoded;
        let mut part = Targets { lists, gains: numbers };
        if let Some(nulls) =
            array.logical_nulls().filter(|nulls| field.want == Want::Id && nulls.null_count() > 0)
        {
            // A null is no target, rather than an unknown one.
            part.gains = nulls.iter().map(f64::from).collect();
        }
        rows.append(&part);
    }
    Ok(IdRows(rows))
}
