//! Ranks and their keys, as a Python object.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use ranktally_core::{Error, Slots, check_weights, metrics};

use crate::errors::Result;
use crate::ids::{read_keys, to_python};
use crate::runner::run;

#[pyclass(module = "ranktally._core")]
pub struct Ranks(pub ranktally_core::Ranks);

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Everything but the keys. See `ranktally_core::Ranks` for what each part means.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct Parts<'py> {
    above: Array<'py, u32>,
    ends: Array<'py, usize>,
    gains: Array<'py, f64>,
    ties: Array<'py, u32>,
    weights: Array<'py, f64>,
    missing: Array<'py, usize>,
    unmatched: u64,
    longest: Option<(u32, u32)>,
    declared: Option<u32>,
    stopped: Option<u32>,
}

fn to_vec<T: numpy::Element + Copy>(array: &Array<'_, T>) -> Vec<T> {
    use numpy::PyArrayMethods;
    array.readonly().as_array().to_vec()
}

#[pymethods]
impl Ranks {
    #[new]
    fn new(parts: Parts<'_>) -> Result<Self> {
        let Parts { unmatched, longest, declared, stopped, .. } = parts;
        let ties = to_vec(&parts.ties);
        let ranks = ranktally_core::Ranks {
            above: Slots {
                values: to_vec(&parts.above),
                ends: to_vec(&parts.ends),
                gains: to_vec(&parts.gains),
            },
            ties: bytemuck::try_cast_slice(&ties)
                .map_err(|_| Error::value("ties must come in pairs"))?
                .to_vec(),
            depth: ranktally_core::Depth { longest, declared, stopped },
            weights: to_vec(&parts.weights),
            missing: to_vec(&parts.missing),
            unmatched,
            keys: Default::default(),
        };
        ranks.validate()?;
        Ok(Self(ranks))
    }

    fn parts<'py>(&self, py: Python<'py>) -> Parts<'py> {
        let ranktally_core::Ranks { above, ties, depth, weights, missing, unmatched, .. } = &self.0;
        Parts {
            above: PyArray1::from_slice(py, &above.values),
            ends: PyArray1::from_slice(py, &above.ends),
            gains: PyArray1::from_slice(py, &above.gains),
            ties: PyArray1::from_slice(py, ties.as_flattened()),
            weights: PyArray1::from_slice(py, weights),
            missing: PyArray1::from_slice(py, missing),
            unmatched: *unmatched,
            longest: depth.longest,
            declared: depth.declared,
            stopped: depth.stopped,
        }
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[getter]
    fn depth(&self) -> Option<u32> {
        self.0.depth.known()
    }

    #[getter]
    fn key_parts(&self) -> usize {
        self.0.keys.parts()
    }

    fn key_columns<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.keys.columns.iter().map(|column| to_python(py, column)).collect()
    }

    fn set_keys(&mut self, columns: Vec<Bound<'_, PyAny>>) -> Result<()> {
        let keys = read_keys(&columns)?;
        keys.validate(self.0.len())?;
        self.0.keys = keys;
        Ok(())
    }

    fn per_case<'py>(&self, py: Python<'py>, metric: &str, ties: &str) -> Result<Array<'py, f64>> {
        let (metric, ties) = (metric.parse()?, ties.parse()?);
        let values =
            run(py, None, None, |runner| metrics::per_case(&self.0, &metric, ties, runner))?;
        Ok(PyArray1::from_vec(py, values))
    }

    #[getter]
    fn weights<'py>(&self, py: Python<'py>) -> Option<Array<'py, f64>> {
        (!self.0.weights.is_empty()).then(|| PyArray1::from_slice(py, &self.0.weights))
    }

    fn with_weights(&self, weights: Array<'_, f64>) -> Result<Self> {
        let weights = to_vec(&weights);
        check_weights(&weights, self.0.len()).map_err(|error| {
            error.with_key(|case| self.0.keys.describe(case)).in_input("weights", None)
        })?;
        Ok(Self(ranktally_core::Ranks { weights, ..self.0.clone() }))
    }

    fn case_weights<'py>(&self, py: Python<'py>, metric: &str) -> Result<Option<Array<'py, f64>>> {
        let weights = metrics::case_weights(&self.0, &metric.parse()?);
        Ok(weights.map(|weights| PyArray1::from_vec(py, weights)))
    }

    fn positions<'py>(&self, py: Python<'py>, ties: &str) -> Result<Array<'py, f64>> {
        let ties = ties.parse()?;
        Ok(PyArray1::from_vec(py, py.detach(|| metrics::positions(&self.0, ties))?))
    }

    fn take(&self, cases: PyReadonlyArray1<'_, usize>) -> Result<Self> {
        let cases = cases.as_array();
        if cases.iter().any(|&case| case >= self.0.len()) {
            return Err(Error::value("a case number is out of range").into());
        }
        Ok(Self(self.0.take(cases.iter().copied())))
    }

    #[staticmethod]
    fn concat(parts: Vec<PyRef<'_, Self>>) -> Result<Self> {
        Ok(Self(ranktally_core::Ranks::concat(parts.iter().map(|part| &part.0))?))
    }
}

/// Numbers the keys of all runs alike, from 0 by first appearance, going by their first `parts`.
#[pyfunction]
pub fn number_keys<'py>(
    py: Python<'py>,
    runs: Vec<PyRef<'py, Ranks>>,
    parts: usize,
) -> Result<Vec<Array<'py, i64>>> {
    let runs: Vec<_> = runs.iter().map(|run| &run.0).collect();
    let to_array = |numbers: Vec<usize>| {
        PyArray1::from_iter(py, numbers.into_iter().map(|number| number as i64))
    };
    Ok(ranktally_core::Ranks::number_keys(&runs, parts)?.into_iter().map(to_array).collect())
}
