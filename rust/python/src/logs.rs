//! A raw click log, handed to the wrapper as Arrow columns.

use std::collections::BTreeMap;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3_arrow::PyArray;
use ranktally_core::{Error, ErrorKind, Place};
use ranktally_io::columns::{self, Role};
use ranktally_io::evaluate::{self, LogColumns, LogRows};
use ranktally_io::options::{InputName, Options};
use ranktally_io::tables::{Header, Origin};

use crate::errors::Result;
use crate::inputs::TableInput;
use crate::options::GivenOptions;
use crate::runner::run;

#[pyclass(frozen, module = "ranktally._core")]
pub struct Log(evaluate::Log);

/// Where some rows came from.
#[pyclass(frozen, module = "ranktally._core")]
pub struct RowPlaces {
    #[pyo3(get)]
    file: Option<String>,
    origin: Origin,
}

#[pymethods]
impl RowPlaces {
    fn place(&self, row: usize) -> Option<(&'static str, usize)> {
        self.origin.place(row).map(|place| match place {
            Place::Line(line) => ("line", line),
            Place::Row(row) | Place::Case(row) => ("row", row),
        })
    }
}

fn to_python(rows: LogRows) -> (Vec<PyArray>, RowPlaces) {
    let columns = rows.columns.into_iter().map(PyArray::from_array_ref).collect();
    (columns, RowPlaces { file: rows.file, origin: rows.origin })
}

#[pymethods]
impl Log {
    #[new]
    fn new(
        py: Python<'_>,
        table: TableInput<'_>,
        plain_tabs: bool,
        given: GivenOptions<'_>,
    ) -> Result<Self> {
        let input = table.open(InputName::Log)?;
        let options = Options { plain_tabs, ..given.parse()? };
        run(py, None, None, |_| evaluate::Log::open(input, &options)).map(Self)
    }

    #[getter]
    fn file(&self) -> Option<&str> {
        self.0.table.file.as_deref()
    }

    #[getter]
    fn names(&self) -> Vec<String> {
        self.0.table.schema().names().into_iter().map(Into::into).collect()
    }

    #[getter]
    fn has_header(&self) -> bool {
        self.0.table.schema().header == Header::Named
    }

    #[getter]
    fn title_lines(&self) -> usize {
        self.0.table.schema().title_lines
    }

    fn first_rows(
        &self,
        ids: Vec<String>,
        others: Vec<String>,
    ) -> Result<Option<(Vec<PyArray>, RowPlaces)>> {
        Ok(self.0.first_rows(&LogColumns { ids, others })?.map(to_python))
    }

    /// Calls `visit` with each batch on several threads, and returns its outputs in order.
    fn read(
        &self,
        py: Python<'_>,
        ids: Vec<String>,
        others: Vec<String>,
        visit: Py<PyAny>,
    ) -> Result<Vec<Py<PyAny>>> {
        let raised = Mutex::new(BTreeMap::new());
        let visit = |rows: LogRows| {
            let first_row = rows.first_row;
            Python::attach(|py| visit.call1(py, to_python(rows))).map_err(|error| {
                raised.lock().unwrap().insert(first_row, error);
                Error::new(ErrorKind::Interrupted, "the visitor raised")
            })
        };
        let outputs = run(py, None, None, |runner| {
            Ok(self.0.read(&LogColumns { ids, others }, runner, visit))
        })?;
        match (outputs, raised.into_inner().unwrap().pop_first()) {
            (Err(error), Some((_, first))) if error.kind() == ErrorKind::Interrupted => {
                Err(first.into())
            }
            (outputs, _) => Ok(outputs?),
        }
    }
}

/// What a column of a log with this name holds, if it is a usual name.
#[pyfunction]
pub fn role_of(name: &str) -> Option<&'static str> {
    match Role::of(name)? {
        Role::Session => Some("session"),
        Role::User => Some("user"),
        Role::Item => Some("item"),
        Role::Time => Some("time"),
        _ => None,
    }
}

/// Without letter case, spaces and punctuation.
#[pyfunction]
pub fn normalized_name(name: &str) -> String {
    columns::normalized(name)
}
