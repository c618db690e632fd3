//! NumPy arrays and matrix files as the core's matrices.

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use ranktally_core::matrix::{DType, Source, View};
use ranktally_core::{Error, Runner, limits};
use ranktally_io::arrays::StoredArray;
use ranktally_io::source::MatrixFile;

use crate::errors::Result;
use crate::runner::run;

/// A one-dimensional array is seen as one column.
pub fn view<'a>(array: &'a Bound<'_, PyUntypedArray>) -> Result<View<'a>> {
    let (descr, dtype) = (array.dtype(), dtype_code(array));
    let (shape, strides) = match (array.shape(), array.strides()) {
        (&[rows], &[down]) => ([rows, 1], [down, 0]),
        (&[rows, columns], &[down, across]) => ([rows, columns], [down, across]),
        (shape, _) => {
            return Err(
                Error::value(format!("expected 1 or 2 dimensions, not {}", shape.len())).into()
            );
        }
    };
    let dtype = DType::parse(&dtype)
        .map_err(|_| Error::wrong_type(format!("cannot read an array of {descr}")))?;
    // SAFETY: NumPy vouches for the shape and strides, and the borrow keeps the array alive.
    Ok(unsafe {
        let start = (*array.as_array_ptr()).fields.data.cast();
        View::from_raw(start, shape, strides, dtype, descr.is_native_byteorder() == Some(false))
    })
}

/// NumPy has no bfloat16; the wrapper passes it, as `ml_dtypes` does, as two opaque bytes.
fn dtype_code(array: &Bound<'_, PyUntypedArray>) -> String {
    match (array.dtype().kind(), array.dtype().itemsize()) {
        (b'V', 2) => "bf2".into(),
        (kind, size) => format!("{}{size}", char::from(kind)),
    }
}

/// A matrix in a file, whose header has been checked.
#[pyclass(frozen, module = "ranktally._core")]
pub struct StoredMatrix {
    pub file: String,
    pub array: StoredArray,
}

#[pymethods]
impl StoredMatrix {
    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.array.rows(), self.array.width())
    }
}

#[derive(FromPyObject)]
pub enum Matrix<'py> {
    Array(Bound<'py, PyUntypedArray>),
    Stored(Bound<'py, StoredMatrix>),
}

impl Matrix<'_> {
    pub fn open(&self, threads: Option<usize>) -> Result<Box<dyn Source + '_>> {
        self.open_with(threads, |file, _| Ok(file))
    }

    pub fn open_for_random_access(&self, threads: Option<usize>) -> Result<Box<dyn Source + '_>> {
        self.open_with(threads, MatrixFile::for_random_access)
    }

    fn open_with(
        &self,
        threads: Option<usize>,
        prepare: fn(MatrixFile, usize) -> ranktally_core::Result<MatrixFile>,
    ) -> Result<Box<dyn Source + '_>> {
        Ok(match self {
            Self::Array(array) => Box::new(view(array)?),
            Self::Stored(stored) => {
                let threads = Runner::new(threads).threads();
                let file = stored.get().array.map(threads).and_then(|file| prepare(file, threads));
                Box::new(file.map_err(|error| self.blame(error))?)
            }
        })
    }

    /// Names the file, if the matrix is in one.
    pub fn blame(&self, error: Error) -> Error {
        match self {
            Self::Array(_) => error,
            Self::Stored(stored) => error.in_file(&stored.get().file),
        }
    }
}

/// Reads every byte of a matrix and does nothing else: a limit in benchmarks.
#[pyfunction]
pub fn read_through(py: Python<'_>, matrix: Matrix<'_>, threads: Option<usize>) -> Result<()> {
    let opened = matrix.open(threads)?;
    let source = &*opened;
    run(py, threads, None, |runner| limits::read_through(source, runner))
}

/// Does so many float32 multiply-adds and nothing else: a limit in benchmarks.
#[pyfunction]
pub fn multiply_add(py: Python<'_>, count: usize, threads: Option<usize>) -> Result<()> {
    run(py, threads, None, |runner| limits::multiply_add(count, runner))
}
