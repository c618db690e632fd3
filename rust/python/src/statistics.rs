//! Tests and intervals for `compare`.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use ranktally_core::Error;
use ranktally_core::statistics::{self, Inference, Resampling};

use crate::errors::Result;
use crate::runner::run;

#[pyclass(frozen, module = "ranktally._core")]
pub struct Sample(statistics::Sample);

fn check(alpha: f64, resamples: usize) -> Result<()> {
    if !(alpha > 0.0 && alpha < 1.0) {
        return Err(Error::value(format!("alpha must lie between 0 and 1, not be {alpha}")).into());
    }
    if !(1..=10_000_000).contains(&resamples) {
        return Err(Error::value(format!(
            "resamples must be from 1 to 10,000,000, not {resamples}"
        ))
        .into());
    }
    Ok(())
}

#[pymethods]
impl Sample {
    #[new]
    #[pyo3(signature = (values, groups, weights = None))]
    fn new(
        values: PyReadonlyArray1<'_, f64>,
        groups: Option<PyReadonlyArray1<'_, usize>>,
        weights: Option<PyReadonlyArray1<'_, f64>>,
    ) -> Result<Self> {
        let groups = groups.map(|groups| groups.as_array().to_vec());
        let weights = weights.map(|weights| weights.as_array().to_vec());
        let values = values.as_array().to_vec();
        Ok(Self(statistics::Sample::new(&values, groups.as_deref(), weights.as_deref())?))
    }

    #[getter]
    fn mean(&self) -> f64 {
        self.0.mean()
    }

    #[getter]
    fn clusters(&self) -> usize {
        self.0.clusters()
    }

    #[getter]
    fn standard_error(&self) -> f64 {
        self.0.standard_error()
    }

    fn t_test(&self, alpha: f64) -> Result<(f64, f64, f64)> {
        check(alpha, 1)?;
        let Inference { low, high, p } = self.0.t_test(alpha);
        Ok((low, high, p))
    }

    fn bootstrap(
        &self,
        py: Python<'_>,
        alpha: f64,
        count: usize,
        seed: u64,
        threads: Option<usize>,
    ) -> Result<(f64, f64, f64)> {
        check(alpha, count)?;
        let Inference { low, high, p } = run(py, threads, None, |runner| {
            self.0.bootstrap(alpha, Resampling { count, seed }, runner)
        })?;
        Ok((low, high, p))
    }

    fn permutation_p(
        &self,
        py: Python<'_>,
        count: usize,
        seed: u64,
        threads: Option<usize>,
    ) -> Result<f64> {
        check(0.5, count)?;
        run(py, threads, None, |runner| self.0.permutation_p(Resampling { count, seed }, runner))
    }
}
