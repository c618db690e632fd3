//! Lets `?` carry both Python's errors and the core's.

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use ranktally_core::{Error, ErrorKind};

pub type Result<T> = std::result::Result<T, Failure>;

pub enum Failure {
    Core(Error),
    Python(PyErr),
}

impl Failure {
    pub fn map(self, change: impl FnOnce(Error) -> Error) -> Self {
        match self {
            Self::Core(error) => Self::Core(change(error)),
            python => python,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Python(error) => error,
            Failure::Core(error) if error.kind() == ErrorKind::Interrupted => {
                PyKeyboardInterrupt::new_err(())
            }
            Failure::Core(error) => {
                Python::attach(|py| exception(py, &error)).unwrap_or_else(|failed| failed)
            }
        }
    }
}

/// The wrapper words the error, from its parts.
fn exception(py: Python<'_>, error: &Error) -> PyResult<PyErr> {
    let details = serde_json::to_string(error.details()).expect("an error is plain data");
    Ok(PyErr::from_value(py.import("ranktally.errors")?.call_method1("_from_core", (details,))?))
}
