//! Local paths and URLs as the reader's paths.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use pyo3::call::PyCallArgs;
use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use ranktally_core::{Error, ErrorKind, Result};
use ranktally_io::source::{self, Entry, SourcePath, Store};

/// A URL with its store. It shows no credentials, and cannot be pickled.
#[pyclass(frozen, module = "ranktally._core")]
pub struct RemotePath(SourcePath);

#[pymethods]
impl RemotePath {
    #[new]
    fn new(store: Py<PyAny>, url: &str, query_hash: i64) -> Self {
        Self(SourcePath::remote(
            Arc::new(PythonStore { store, query_hash, failed_read: OnceLock::new() }),
            url,
        ))
    }

    fn __str__(&self) -> String {
        source::name_of(&self.0)
    }

    fn is_file(&self) -> crate::errors::Result<bool> {
        Ok(self.0.is_file()?)
    }
}

pub struct GivenPath(pub SourcePath);

impl FromPyObject<'_, '_> for GivenPath {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match given.cast::<RemotePath>() {
            Ok(remote) => Ok(Self(remote.get().0.clone())),
            Err(_) => Ok(Self(given.extract::<PathBuf>()?.into())),
        }
    }
}

pub fn source_paths(given: Vec<GivenPath>) -> Vec<SourcePath> {
    given.into_iter().map(|own| own.0).collect()
}

pub fn to_python(py: Python<'_>, path: SourcePath) -> PyResult<Bound<'_, PyAny>> {
    if path.is_remote() {
        Ok(Bound::new(py, RemotePath(path))?.into_any())
    } else {
        path.as_path().into_pyobject(py)
    }
}

/// `ranktally._store.Store`. Worker threads take the GIL to call it, so whoever waits for them
/// must have released it, as `runner::run` does.
#[derive(Debug)]
struct PythonStore {
    store: Py<PyAny>,
    query_hash: i64,
    /// Every later read fails too, since a look at the first rows drops its errors, even Ctrl-C.
    failed_read: OnceLock<Error>,
}

impl PythonStore {
    fn call<T>(
        &self,
        method: &str,
        url: &str,
        arguments: impl for<'py> PyCallArgs<'py>,
    ) -> Result<T>
    where
        T: for<'py> FromPyObjectOwned<'py>,
    {
        Python::attach(|py| {
            let returned = self.store.bind(py).call_method1(method, arguments);
            let value = returned.and_then(|value| value.extract().map_err(Into::into));
            value.map_err(|raised| as_error(py, &raised).in_file(url))
        })
    }
}

/// The store raises `OSError`s in its own words. Any other text could quote a credential.
fn as_error(py: Python<'_>, raised: &PyErr) -> Error {
    if raised.is_instance_of::<PyKeyboardInterrupt>(py) {
        return Error::new(ErrorKind::Interrupted, "interrupted");
    }
    let arguments = raised.value(py).getattr("args").and_then(|own| own.extract::<(i32, String)>());
    match arguments {
        Ok((code, reason)) if raised.is_instance_of::<PyOSError>(py) => {
            Error::new(ErrorKind::Remote(code), reason)
        }
        _ => Error::new(ErrorKind::Io(None), format!("a read raised {}", raised.get_type(py))),
    }
}

impl Store for PythonStore {
    fn entry(&self, url: &str) -> Result<Entry> {
        let size: Option<u64> = self.call("size", url, (url,))?;
        Ok(size.map_or(Entry::Folder, |size| Entry::File { size }))
    }

    fn list(&self, url: &str) -> Result<Vec<String>> {
        self.call("names_in", url, (url,))
    }

    fn read(&self, url: &str, range: Range<u64>) -> Result<Bytes> {
        if let Some(error) = self.failed_read.get() {
            return Err(error.clone());
        }
        let read = self.call("read", url, (url, range.start, range.end));
        let bytes: PyBackedBytes =
            read.map_err(|error| self.failed_read.get_or_init(|| error).clone())?;
        // A copy, since Python's bytes would be freed only when a thread next takes the GIL.
        Ok(Bytes::copy_from_slice(&bytes))
    }

    fn query_hash(&self) -> i64 {
        self.query_hash
    }
}
