//! Python's many forms of ids as the core's columns, and back.

use std::borrow::Cow;

use numpy::{
    PyArray1, PyArrayDescrMethods, PyArrayMethods, PyReadonlyArray1, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};
use ranktally_core::Error;
use ranktally_core::cases::Targets;
use ranktally_core::ids::{Bounds, Id, Ids, Lists, MOST_ID_BYTES, Types};
use ranktally_core::matrix::{DType, Source};

use crate::errors::Result;
use crate::matrix::view;
use crate::objects::push_plain_integers;

/// Rows of ids that are already in the core's form.
#[pyclass(frozen, module = "ranktally._core")]
pub struct IdRows(pub Targets<'static>);

#[pymethods]
impl IdRows {
    /// From the three arrays of a CSR matrix.
    #[new]
    fn new(
        offsets: PyReadonlyArray1<'_, usize>,
        ids: Bound<'_, PyAny>,
        gains: PyReadonlyArray1<'_, f64>,
    ) -> Result<Self> {
        let (offsets, gains) = (offsets.as_array().to_vec(), gains.as_array().to_vec());
        let ids = read_ids(&ids, "a sparse matrix")?.into_owned();
        let fits = offsets.first() == Some(&0)
            && offsets.last() == Some(&ids.len())
            && gains.len() == ids.len();
        if !(fits && offsets.is_sorted()) {
            return Err(Error::value("the arrays of the sparse matrix do not fit together").into());
        }
        let mut bounds = Bounds::default();
        offsets[1..].iter().for_each(|&end| bounds.push(end));
        let gains = if gains.iter().all(|&gain| gain == 1.0) { Vec::new() } else { gains };
        Ok(Self(Targets { lists: Lists { ids, bounds }, gains }))
    }

    fn __len__(&self) -> usize {
        self.0.lists.len()
    }
}

/// A key and a mapping from item to score for each case, as a long table's columns.
#[pyfunction]
pub fn explode<'py>(
    keys: Vec<Bound<'py, PyAny>>,
    rankings: Bound<'py, PyAny>,
) -> Result<(Vec<IdRows>, IdRows, Bound<'py, PyArray1<f64>>)> {
    let Targets { lists, gains: mut scores } = read_rows(&rankings, "predictions")?.into_owned();
    let one_each = |ids| IdRows(Targets { lists: Lists::one_each(ids), gains: Vec::new() });
    let cases =
        (0..lists.len()).flat_map(|case| std::iter::repeat_n(case, lists.bounds.of(case).len()));
    let repeat = |column| {
        let mut ids = read_ids(column, "keys")?;
        ids.share();
        Result::Ok(one_each(ids.take(cases.clone())))
    };
    let keys = keys.iter().map(repeat).collect::<Result<_>>()?;
    scores.resize(lists.ids.len(), 0.0);
    Ok((keys, one_each(lists.ids.into_owned()), PyArray1::from_vec(rankings.py(), scores)))
}

fn exact_float(number: &Bound<'_, PyAny>) -> Result<f64> {
    let value: f64 = number
        .extract()
        .map_err(|_| Error::wrong_type(format!("the gain or score {number:?} is not a number")))?;
    match (value.abs() >= 2f64.powi(53)).then(|| number.extract().ok()).flatten() {
        Some(integer) => Ok(ranktally_io::cells::exact_float(integer)?),
        None => Ok(value),
    }
}

fn not_an_id(object: &Bound<'_, PyAny>) -> Error {
    if object.is_instance_of::<PyBool>() {
        return Error::wrong_type(
            "True and False are not ids; pass a mask as a CSR matrix: scipy.sparse.csr_array(mask)",
        );
    }
    let kind = object.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    Error::wrong_type(format!(
        "{object:.80} ({kind}) is not an id: ids are integers or strings",
        object = object.to_string()
    ))
}

pub fn push_id(ids: &mut Ids<'_>, object: &Bound<'_, PyAny>) -> Result<()> {
    let id = if object.is_none() {
        Id::Pad
    } else if let Ok(text) = object.cast::<PyString>() {
        let text = text.to_str().ok().filter(|text| text.len() <= MOST_ID_BYTES);
        let unfit = || {
            Error::value(format!("an id must be valid Unicode of at most {MOST_ID_BYTES} bytes"))
        };
        ids.push_string(text.ok_or_else(unfit)?.as_bytes());
        return Ok(());
    } else if object.is_instance_of::<PyInt>() && !object.is_instance_of::<PyBool>() {
        let value = object.extract::<i64>().map(i128::from).or_else(|_| object.extract());
        let too_large = || {
            Error::value(format!("the id {object} does not fit in 64 bits; pass ids as strings"))
        };
        value.ok().and_then(Id::checked_int).ok_or_else(too_large)?
    } else if let Ok(float) = object.cast::<PyFloat>() {
        Id::from_float(float.value(), f64::MANTISSA_DIGITS)?
    } else if is_array_like(object)? && is_scalar(object)? {
        let value = object.call_method0(intern!(object.py(), "item"))?;
        if !value.is_instance_of::<PyFloat>() && !value.is_exact_instance(&object.get_type()) {
            return push_id(ids, &value);
        }
        // A narrow float must be judged by its own precision.
        ids.append(&read_ids(&to_numpy(object)?.call_method1("reshape", (1,))?, "a scalar")?);
        return Ok(());
    } else {
        return Err(not_an_id(object).into());
    };
    ids.push(id);
    if id != Id::Pad {
        ids.types.add(Types::INT);
    }
    Ok(())
}

fn is_array_like(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    object.hasattr(intern!(object.py(), "ndim"))
}

fn to_numpy<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    object.py().import("ranktally._arrays")?.call_method1("id_array", (object,))
}

fn is_scalar(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    if object.is_instance_of::<PyInt>() || object.is_instance_of::<PyString>() {
        return Ok(true);
    }
    if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        return Ok(false);
    }
    if is_array_like(object)? {
        return object.getattr(intern!(object.py(), "ndim"))?.eq(0);
    }
    Ok(object.is_instance_of::<PyBytes>() || object.try_iter().is_err())
}

fn number_array<'a, 'py>(object: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, PyUntypedArray>> {
    object.cast::<PyUntypedArray>().ok().filter(|array| b"iufV".contains(&array.dtype().kind()))
}

fn array_lists<'a>(array: &'a Bound<'_, PyUntypedArray>) -> Result<Lists<'a>> {
    let view = view(array)?;
    let layout = view.layout();
    let in_place = (layout.dtype == DType::I64).then(|| view.in_place::<i64>()?.flat()).flatten();
    Ok(match in_place {
        Some(values) => Lists {
            ids: Ids::signed(values),
            bounds: Bounds::Even { rows: layout.rows, width: layout.columns },
        },
        None => view.as_lists(&mut Vec::new())?.into_owned(),
    })
}

/// Appends the ids of a list, tuple, array or other iterable.
pub fn push_sequence(ids: &mut Ids<'_>, row: &Bound<'_, PyAny>) -> Result<()> {
    if push_plain_integers(ids, row) {
        return Ok(());
    }
    if let Ok(list) = row.cast_exact::<PyList>() {
        return list.iter().try_for_each(|item| push_id(ids, &item));
    }
    if let Ok(array) = row.cast::<PyArray1<i64>>()
        // SAFETY: the GIL is held, and the slice is copied before any Python code can run.
        && let Ok(values) = unsafe { array.as_slice() }
    {
        ids.append(&Ids::signed(values));
        return Ok(());
    }
    if let Some(array) = number_array(row).filter(|array| array.ndim() == 1) {
        ids.append(&array_lists(array)?.ids);
        return Ok(());
    }
    if is_scalar(row)? {
        return Err(Error::wrong_type(format!("expected a list of ids, not {row:?}")).into());
    }
    if is_array_like(row)? && !row.is_instance_of::<PyUntypedArray>() {
        return push_sequence(ids, &to_numpy(row)?);
    }
    row.try_iter()?.try_for_each(|item| push_id(ids, &item?))
}

/// A flat collection of ids.
pub fn read_ids<'a>(object: &'a Bound<'_, PyAny>, name: &str) -> Result<Ids<'a>> {
    let read = || {
        if let Ok(rows) = object.cast::<IdRows>() {
            return Ok(rows.get().0.lists.ids.clone());
        }
        if let Some(array) = number_array(object).filter(|array| array.ndim() == 1) {
            return Ok(array_lists(array)?.ids);
        }
        let mut ids = Ids::default();
        push_sequence(&mut ids, object)?;
        Result::Ok(ids)
    };
    read().map_err(|failure| {
        failure.map(|error| error.locate(|at| format!("entry {at}")).within(name))
    })
}

/// One id, several, or a mapping to gains, for each case.
pub fn read_rows<'a>(object: &'a Bound<'_, PyAny>, name: &str) -> Result<Cow<'a, Targets<'a>>> {
    let read = || {
        if let Ok(rows) = object.cast::<IdRows>() {
            return Ok(Cow::Borrowed(&rows.get().0));
        }
        let mut rows = Targets::default();
        if let Some(array) = number_array(object) {
            rows.lists = array_lists(array)?;
            return Ok(Cow::Owned(if array.ndim() == 1 {
                rows
            } else {
                Targets::padded(rows.lists)
            }));
        }
        if push_plain_integers(&mut rows.lists.ids, object) {
            rows.lists = Lists::one_each(rows.lists.ids);
            return Ok(Cow::Owned(rows));
        }
        for (case, row) in object.try_iter()?.enumerate() {
            push_row(&mut rows, &row?)
                .map_err(|failure| failure.map(|error| error.in_case(case)))?;
            if case % 4096 == 0 {
                object.py().check_signals()?;
            }
        }
        Result::Ok(Cow::Owned(rows))
    };
    read().map_err(|failure| failure.map(|error| error.within(name)))
}

fn push_row(Targets { lists, gains }: &mut Targets<'_>, row: &Bound<'_, PyAny>) -> Result<()> {
    let start = lists.ids.len();
    let scalar = is_scalar(row)?;
    let is_list = row.is_instance_of::<PyList>();
    if scalar && !row.is_none() {
        push_id(&mut lists.ids, row)?;
    } else if !scalar
        && !is_list
        && (row.is_instance_of::<PyDict>() || row.cast::<PyMapping>().is_ok())
    {
        gains.resize(start, 1.0);
        let mut push = |(id, gain): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
            gains.push(exact_float(&gain)?);
            push_id(&mut lists.ids, &id)
        };
        match row.cast_exact::<PyDict>() {
            Ok(dict) => dict.iter().try_for_each(push)?,
            Err(_) => row
                .call_method0("items")?
                .try_iter()?
                .try_for_each(|pair| push(pair?.extract()?))?,
        }
    } else if !scalar {
        push_sequence(&mut lists.ids, row)?;
    }
    if !scalar && lists.ids.len() == start + 1 && lists.ids.get(start) == Id::Pad {
        // In a sequence this is padding; on its own it would be read as a lone -1.
        lists.ids.push(Id::Pad);
    }
    if !gains.is_empty() {
        gains.resize(lists.ids.len(), 1.0);
    }
    lists.end_row();
    Ok(())
}

/// An array of integers where one fits, and otherwise a list.
pub fn to_python<'py>(py: Python<'py>, ids: &Ids<'_>) -> PyResult<Bound<'py, PyAny>> {
    let is_text = ids.is_text();
    match (ids.as_signed(), ids.as_unsigned()) {
        (Some(values), _) if !is_text => return Ok(PyArray1::from_slice(py, values).into_any()),
        (_, Some(values)) if !is_text => return Ok(PyArray1::from_slice(py, values).into_any()),
        _ => {}
    }
    let objects = ids.iter().map(|id| match id {
        Id::Text(text) => String::from_utf8_lossy(text).into_bound_py_any(py),
        Id::Pad => (-1).into_bound_py_any(py),
        Id::Int(value) if is_text => value.to_string().into_bound_py_any(py),
        Id::Int(value) => value.into_bound_py_any(py),
    });
    objects.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
}
