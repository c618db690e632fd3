//! The arguments that every ranking function shares, and running work with the GIL released.

use std::sync::Mutex;

use pyo3::prelude::*;
use ranktally_core::Runner;
use ranktally_core::cases::{Cases, Choice, Rules, Targets};
use ranktally_core::ids::{IdSet, Lists};

use crate::errors::Result;
use crate::ids::{read_ids, read_rows};

#[derive(FromPyObject)]
pub struct Options<'py> {
    pub targets: Bound<'py, PyAny>,
    pub exclude: Option<Bound<'py, PyAny>>,
    pub ignore: Option<Bound<'py, PyAny>>,
    on_excluded: String,
    on_unknown: String,
    check_spelling: bool,
    pub threads: Option<usize>,
}

impl Options<'_> {
    pub fn rules(&self) -> Result<Rules> {
        let ignore = self.ignore.as_ref().map(|ids| read_ids(ids, "ignore")).transpose()?;
        Ok(Rules {
            ignore: IdSet::new(ignore.unwrap_or_default().into_owned()),
            on_excluded: Choice::parse("on_excluded", &self.on_excluded)?,
            on_unknown: Choice::parse("on_unknown", &self.on_unknown)?,
            check_spelling: self.check_spelling,
        })
    }

    pub fn targets(&self) -> Result<std::borrow::Cow<'_, Targets<'_>>> {
        read_rows(&self.targets, "targets")
    }

    pub fn exclude(&self) -> Result<Option<Lists<'_>>> {
        let rows = self.exclude.as_ref().map(|rows| read_rows(rows, "exclude")).transpose()?;
        Ok(rows.map(|rows| rows.into_owned().lists))
    }

    pub fn with_cases<T>(&self, work: impl FnOnce(&Cases<'_>) -> Result<T>) -> Result<T> {
        let (targets, exclude, rules) = (self.targets()?, self.exclude()?, self.rules()?);
        work(&Cases { targets: &targets, exclude: exclude.as_ref(), rules: &rules })
    }
}

/// Runs `work` without the GIL, but still answering signals and reporting to `progress`.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Runner<'_>) -> ranktally_core::Result<T> + Send,
) -> Result<T> {
    let raised = Mutex::new(None);
    let watcher = |done: u64, expected: u64| {
        let outcome = Python::attach(|py| {
            py.check_signals()?;
            progress.map(|progress| progress.call1(py, (done, expected)).map(drop)).transpose()
        });
        outcome.map_err(|error| *raised.lock().unwrap() = Some(error)).is_ok()
    };
    let runner = Runner::new(threads).watched_by(&watcher);
    let outcome = py.detach(|| work(&runner));
    match raised.lock().unwrap().take() {
        Some(error) => Err(error.into()),
        None => Ok(outcome?),
    }
}
