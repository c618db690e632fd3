//! The running totals behind `Evaluator` and `Result`.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use ranktally_core::{Error, metrics};

use crate::errors::Result;
use crate::ranks::Ranks;
use crate::runner::run;

#[pyclass(module = "ranktally._core")]
pub struct Tally(pub metrics::Tally);

type Dict<'py> = Bound<'py, PyDict>;
/// Means, tie ranges, cases, notes, the tie rule, the depth, and whether cases have weights.
type Summary<'py> = (Dict<'py>, Dict<'py>, u64, Dict<'py>, String, Option<u32>, bool);

#[pymethods]
impl Tally {
    #[new]
    fn new(metrics: Vec<String>, ties: &str) -> Result<Self> {
        Ok(Self(metrics::Tally::new(&metrics, ties.parse()?)?))
    }

    fn names(&self) -> Vec<&str> {
        self.0.names()
    }

    /// The work is done on a copy, so that other threads can use this tally meanwhile.
    fn add(own: &Bound<'_, Self>, ranks: PyRef<'_, Ranks>) -> Result<()> {
        let (mut added, ranks) = (own.borrow().0.emptied(), &ranks.0);
        run(own.py(), None, None, |runner| added.add_in_parallel(ranks, runner))?;
        Ok(own.borrow_mut().0.merge(&added)?)
    }

    fn merge(own: &Bound<'_, Self>, other: &Bound<'_, Self>) -> Result<()> {
        let other = other.borrow().0.clone();
        Ok(own.borrow_mut().0.merge(&other)?)
    }

    #[getter]
    fn cases(&self) -> u64 {
        self.0.cases()
    }

    fn emptied(&self) -> Self {
        Self(self.0.emptied())
    }

    fn summary<'py>(&self, py: Python<'py>) -> Result<Summary<'py>> {
        let metrics::Summary { figures, cases, notes, ties, depth, is_weighted } =
            self.0.summary()?;
        let means = figures.iter().map(|figure| (&figure.name, figure.mean)).into_py_dict(py)?;
        let ranges =
            figures.iter().map(|figure| (&figure.name, figure.tie_range)).into_py_dict(py)?;
        Ok((means, ranges, cases, notes.into_py_dict(py)?, ties.to_string(), depth, is_weighted))
    }

    fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string(&self.0).map_err(Error::value)?)
    }

    #[staticmethod]
    fn from_json(state: &str) -> Result<Self> {
        Ok(Self(
            serde_json::from_str(state).map_err(|error| {
                Error::value(format!("the stored evaluator is damaged: {error}"))
            })?,
        ))
    }
}
