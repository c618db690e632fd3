//! Lets the wrapper read compressed array files, and tell them from tables.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Mutex;

use numpy::PyReadwriteArray1;
use pyo3::prelude::*;
use ranktally_io::stream::{self, Stream};

use crate::errors::Result;

/// The file's format, and whether it is compressed.
#[pyfunction]
pub fn sniff(path: PathBuf) -> Result<(String, bool)> {
    let opened = stream::open(&path)?;
    Ok((format!("{:?}", opened.format).to_lowercase(), opened.compressed))
}

#[pyclass(frozen, module = "ranktally._core")]
pub struct Decompressed(Mutex<Stream>);

#[pymethods]
impl Decompressed {
    #[new]
    fn new(path: PathBuf) -> Result<Self> {
        Ok(Self(Mutex::new(stream::open(&path)?.stream)))
    }

    fn read_into(&self, py: Python<'_>, mut buffer: PyReadwriteArray1<'_, u8>) -> PyResult<usize> {
        let buffer = buffer.as_slice_mut()?;
        Ok(py.detach(|| self.0.lock().unwrap().read(buffer))?)
    }
}
