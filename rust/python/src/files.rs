//! Files that are not tables: matrices, saved ranks, per-case figures and top-k lists.

use std::path::PathBuf;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use ranktally_io::arrays::saved;
use ranktally_io::evaluate::Vectors;
use ranktally_io::options::{InputName, Where};
use ranktally_io::write::{self, PerCase};
use ranktally_io::{evaluate, source, tables};

use crate::errors::Result;
use crate::ids::{read_ids, read_keys, to_python};
use crate::inputs::TableInput;
use crate::matrix::StoredMatrix;
use crate::options::GivenOptions;
use crate::paths::{self, GivenPath, source_paths};
use crate::ranks::Ranks;
use crate::runner::run;

/// The files that paths, folders and globs stand for.
#[pyfunction]
pub fn find_parts(
    py: Python<'_>,
    given: Vec<GivenPath>,
    conditions: Where,
) -> Result<Vec<Bound<'_, PyAny>>> {
    let parts = tables::find_parts(&source_paths(given), &conditions)?;
    Ok(parts.into_iter().map(|part| paths::to_python(py, part.path)).collect::<PyResult<_>>()?)
}

/// The matrix called `role` in each part of an input.
#[pyfunction]
pub fn open_matrices(
    py: Python<'_>,
    table: TableInput<'_>,
    role: &str,
    given: GivenOptions<'_>,
) -> Result<Vec<StoredMatrix>> {
    let (input, options) = (table.open(InputName::Predictions)?, given.parse()?);
    let opened = run(py, None, None, |_| evaluate::open_matrices(input, role, &options))?;
    Ok(opened.into_iter().map(|(file, array)| StoredMatrix { file, array }).collect())
}

/// The queries or items in a file, the keys or ids beside them, and whether a bias is there too.
#[pyfunction]
pub fn open_vectors<'py>(
    py: Python<'py>,
    table: TableInput<'py>,
    side: &str,
    given: GivenOptions<'py>,
) -> Result<(StoredMatrix, Vec<Bound<'py, PyAny>>, bool)> {
    let (input, options) = (table.open(InputName::Predictions)?, given.parse()?);
    let Vectors { file, matrix, labels, has_bias } =
        run(py, None, None, |runner| evaluate::open_vectors(input, side, &options, runner))?;
    let labels = labels.columns.iter().map(|ids| to_python(py, ids)).collect::<PyResult<_>>()?;
    Ok((StoredMatrix { file, array: matrix }, labels, has_bias))
}

#[pyfunction]
pub fn is_saved_ranks(path: GivenPath) -> Result<bool> {
    Ok(saved::is_saved_ranks(&path.0).map_err(|error| error.in_file(source::name_of(&path.0)))?)
}

#[pyfunction]
pub fn load_ranks(py: Python<'_>, path: GivenPath) -> Result<Ranks> {
    Ok(Ranks(py.detach(|| saved::load(&path.0))?))
}

/// Without a `separator`, the file is Parquet.
#[pyfunction]
pub fn write_per_case(
    py: Python<'_>,
    path: PathBuf,
    separator: Option<char>,
    ranks: PyRef<'_, Ranks>,
    key_names: Vec<String>,
    figures: Vec<(String, PyReadonlyArray1<'_, f64>)>,
) -> Result<()> {
    let figures = figures.iter().map(|(name, values)| Ok((name.as_str(), values.as_slice()?)));
    let table = PerCase {
        keys: key_names.iter().map(String::as_str).zip(&ranks.0.keys.columns).collect(),
        figures: figures.collect::<PyResult<_>>()?,
    };
    run(py, None, None, |runner| match separator {
        Some(separator) => table.write_csv(&path, separator as u8, runner),
        None => table.write_parquet(&path, runner),
    })
}

/// Writes lists of `k` ids to Parquet, beside the named columns of their keys.
#[pyfunction]
pub fn write_lists(
    py: Python<'_>,
    path: PathBuf,
    key_names: Vec<String>,
    keys: Vec<Bound<'_, PyAny>>,
    ids: Bound<'_, PyAny>,
    k: usize,
) -> Result<()> {
    let (keys, ids) = (read_keys(&keys)?, read_ids(&ids, "ids")?);
    keys.validate(ids.len() / k)?;
    let keys: Vec<_> = key_names.iter().map(String::as_str).zip(&keys.columns).collect();
    run(py, None, None, |runner| write::write_lists(&path, &keys, &ids, k, runner))
}

#[pyfunction]
pub fn spreadsheet_text(text: &str) -> String {
    write::spreadsheet_text(text).into_owned()
}
