//! Ranks and their keys, as a Python object.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use ranktally_core::ids::{Ids, Index, Key, Types};
use ranktally_core::{Error, Slots, metrics};

use crate::errors::Result;
use crate::ids::{read_ids, to_python};

#[pyclass(module = "ranktally._core")]
pub struct Ranks {
    pub ranks: ranktally_core::Ranks,
    /// A column for each part of the key; none if the cases have no keys.
    pub keys: Vec<Ids<'static>>,
}

impl From<ranktally_core::Ranks> for Ranks {
    fn from(ranks: ranktally_core::Ranks) -> Self {
        Self { ranks, keys: Vec::new() }
    }
}

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Everything but the keys. See `ranktally_core::Ranks` for what each part means.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct Parts<'py> {
    above: Array<'py, u32>,
    ends: Array<'py, usize>,
    gains: Array<'py, f64>,
    ties: Array<'py, u32>,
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
            missing: to_vec(&parts.missing),
            unmatched,
        };
        ranks.validate()?;
        Ok(ranks.into())
    }

    fn parts<'py>(&self, py: Python<'py>) -> Parts<'py> {
        let ranktally_core::Ranks { above, ties, depth, missing, unmatched } = &self.ranks;
        Parts {
            above: PyArray1::from_slice(py, &above.values),
            ends: PyArray1::from_slice(py, &above.ends),
            gains: PyArray1::from_slice(py, &above.gains),
            ties: PyArray1::from_slice(py, ties.as_flattened()),
            missing: PyArray1::from_slice(py, missing),
            unmatched: *unmatched,
            longest: depth.longest,
            declared: depth.declared,
            stopped: depth.stopped,
        }
    }

    fn __len__(&self) -> usize {
        self.ranks.len()
    }

    #[getter]
    fn depth(&self) -> Option<u32> {
        self.ranks.depth.known()
    }

    #[getter]
    fn key_parts(&self) -> usize {
        self.keys.len()
    }

    fn key_columns<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.keys.iter().map(|column| to_python(py, column)).collect()
    }

    fn set_keys(&mut self, columns: Vec<Bound<'_, PyAny>>) -> Result<()> {
        let read = |column| {
            let ids = read_ids(column, "keys")?.into_owned();
            Types::check(&[("keys", ids.types)])?;
            ranktally_core::cases::check_lengths("keys", ids.len(), self.ranks.len())?;
            Result::Ok(ids)
        };
        self.keys = columns.iter().map(read).collect::<Result<_>>()?;
        Ok(())
    }

    fn per_case<'py>(&self, py: Python<'py>, metric: &str, ties: &str) -> Result<Array<'py, f64>> {
        let (metric, ties) = (metric.parse()?, ties.parse()?);
        Ok(PyArray1::from_vec(py, py.detach(|| metrics::per_case(&self.ranks, &metric, ties))?))
    }

    fn positions<'py>(&self, py: Python<'py>, ties: &str) -> Result<Array<'py, f64>> {
        let ties = ties.parse()?;
        Ok(PyArray1::from_vec(py, py.detach(|| metrics::positions(&self.ranks, ties))?))
    }

    fn take(&self, cases: PyReadonlyArray1<'_, usize>) -> Result<Self> {
        let cases = cases.as_array();
        if cases.iter().any(|&case| case >= self.ranks.len()) {
            return Err(Error::value("a case number is out of range").into());
        }
        let keys = self.keys.iter().map(|column| column.take(cases.iter().copied())).collect();
        Ok(Self { ranks: self.ranks.take(cases.iter().copied()), keys })
    }

    #[staticmethod]
    fn concat(parts: Vec<PyRef<'_, Self>>) -> Result<Self> {
        let filled: Vec<_> = parts.iter().filter(|part| !part.ranks.is_empty()).collect();
        let mut keys = vec![Ids::default(); filled.first().map_or(0, |part| part.keys.len())];
        for part in filled {
            if part.keys.len() != keys.len() {
                return Err(Error::value("cannot join ranks with different kinds of keys; give all of them keys of one shape, or none").into());
            }
            for (whole, column) in keys.iter_mut().zip(&part.keys) {
                whole.append(column);
                Types::check(&[("the keys", whole.types)])?;
            }
        }
        Ok(Self {
            ranks: ranktally_core::Ranks::concat(parts.iter().map(|part| &part.ranks)),
            keys,
        })
    }
}

/// Numbers the keys of all runs alike, from 0 by first appearance, going by their first `parts`.
#[pyfunction]
pub fn number_keys<'py>(
    py: Python<'py>,
    runs: Vec<PyRef<'py, Ranks>>,
    parts: usize,
) -> Result<Vec<Array<'py, i64>>> {
    let mut index = Index::new(parts, runs.first().map_or(0, |run| run.ranks.len()));
    let number = |run: &PyRef<'py, Ranks>| {
        let columns =
            run.keys.get(..parts).ok_or_else(|| Error::value("the keys have too few parts"))?;
        Ok(PyArray1::from_iter(
            py,
            (0..run.ranks.len()).map(|row| index.add(Key { columns, row }) as i64),
        ))
    };
    runs.iter().map(number).collect()
}
