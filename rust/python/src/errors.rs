//! Lets `?` carry both Python's errors and the core's.

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use ranktally_core::{Error, ErrorKind};

pyo3::import_exception!(ranktally.errors, InputError);
pyo3::import_exception!(ranktally.errors, InputTypeError);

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
            Failure::Core(error) => match error.kind() {
                ErrorKind::Value => InputError::new_err(error.to_string()),
                ErrorKind::Type => InputTypeError::new_err(error.to_string()),
                ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(()),
            },
        }
    }
}
