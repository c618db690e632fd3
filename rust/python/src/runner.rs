//! Runs work with the GIL released, but still answers Ctrl-C.

use std::cell::RefCell;

use pyo3::prelude::*;
use ranktally_core::Runner;

use crate::errors::Result;

thread_local! {
    /// What a signal handler or a progress callback raised during this thread's `run`.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Returns whether `call` raised.
fn note_raised(call: impl FnOnce(Python<'_>) -> PyResult<()>) -> bool {
    Python::attach(call).map_err(|error| RAISED.set(Some(error))).is_err()
}

pub fn is_interrupted() -> bool {
    note_raised(|py| py.check_signals())
}

/// Runs `work` without the GIL, but still answering signals and reporting to `progress`.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Runner<'_>) -> ranktally_core::Result<T> + Send,
) -> Result<T> {
    let watcher = |done: u64, expected: u64| {
        !note_raised(|py| {
            py.check_signals()?;
            progress.map_or(Ok(()), |progress| progress.call1(py, (done, expected)).map(drop))
        })
    };
    let runner = Runner::new(threads).watched_by(&watcher);
    let outcome = py.detach(|| work(&runner));
    match RAISED.take() {
        Some(error) => Err(error.into()),
        None => Ok(outcome?),
    }
}
