//! Python's many forms of ids as the core's columns, and back.

use numpy::{
    PyArray1, PyArrayDescrMethods, PyArrayMethods, PyReadonlyArray1, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PyMapping, PySet, PyString,
    PyTuple,
};
use pyo3::{IntoPyObjectExt, intern};
use ranktally_core::cases::Targets;
use ranktally_core::ids::{Bounds, IGNORE_INDEX, Id, Ids, Keys, Lists, MOST_ID_BYTES, Types};
use ranktally_core::matrix::{DType, Source};
use ranktally_core::{Error, Place};
use ranktally_io::cells::{Builder, ColumnSpec, ColumnType};
use ranktally_io::evaluate;
use ranktally_io::options::Spelling;

use crate::arrow;
use crate::errors::Result;
use crate::matrix::view;
use crate::objects::{push_plain_entries, push_plain_integers};

/// Rows of ids that are already in the core's form.
#[pyclass(frozen, module = "ranktally._core")]
pub struct IdRows(pub evaluate::IdRows<'static>);

#[pymethods]
impl IdRows {
    /// From the three arrays of a CSR matrix, and its number of columns.
    #[staticmethod]
    fn of_sparse(
        offsets: PyReadonlyArray1<'_, usize>,
        columns: PyReadonlyArray1<'_, i64>,
        gains: PyReadonlyArray1<'_, f64>,
        width: usize,
    ) -> Result<Self> {
        let offsets = offsets.as_array().to_vec();
        let gains = gains.as_array().to_vec();
        let ids = Ids::signed(columns.as_array().to_vec());
        let fits = offsets.first() == Some(&0)
            && offsets.last() == Some(&ids.len())
            && gains.len() == ids.len();
        if !(fits && offsets.is_sorted()) {
            return Err(Error::value("the arrays of the sparse matrix do not fit together").into());
        }
        let mut bounds = Bounds::default();
        offsets[1..].iter().for_each(|&end| bounds.push(end));
        let gains = if gains.iter().all(|&gain| gain == 1.0) { Vec::new() } else { gains };
        let rows = Targets { lists: Lists { ids, bounds }, gains };
        Ok(Self(evaluate::IdRows { rows, is_matrix: false, sparse_width: Some(width) }))
    }

    #[staticmethod]
    fn of_arrow(column: Bound<'_, PyAny>, name: &str) -> Result<Self> {
        let rows = arrow::rows(&column)
            .map_err(|failure| failure.map(|error| error.in_input(name, None)))?;
        Ok(Self(evaluate::IdRows { is_matrix: rows.gains.is_empty(), rows, sparse_width: None }))
    }

    fn __len__(&self) -> usize {
        self.0.rows.lists.len()
    }
}

impl From<Targets<'static>> for IdRows {
    fn from(rows: Targets<'static>) -> Self {
        Self(evaluate::IdRows { rows, ..Default::default() })
    }
}

/// Ids from the command line, which like those of a text file have no declared type.
#[pyfunction]
pub fn parse_ids(words: Vec<String>, ids: &str) -> Result<IdRows> {
    let spec = ColumnSpec::new("", ColumnType::Id, Spelling::parse(ids)?);
    let mut builder = Builder::new(&spec);
    words.iter().try_for_each(|word| builder.text_cell(word.as_bytes()))?;
    Ok(builder.finish().into_targets().into())
}

pub fn exact_float(number: &Bound<'_, PyAny>) -> Result<f64> {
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
        match float.value() {
            value if value.is_nan() => Id::Pad,
            value => Id::from_float(value, f64::MANTISSA_DIGITS)?,
        }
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
    if id != Id::Pad && id != Id::Int(IGNORE_INDEX.into()) {
        ids.types.add(Types::INT);
    }
    Ok(())
}

fn is_array_like(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    object.hasattr(intern!(object.py(), "ndim"))
}

fn to_numpy<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    object.py().import("ranktally._index")?.call_method1("id_row", (object,))
}

fn is_scalar(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    if object.is_instance_of::<PyInt>() || object.is_instance_of::<PyString>() {
        return Ok(true);
    }
    if object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyDict>()
        || is_set(object)
    {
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
            return Ok(rows.get().0.rows.lists.ids.clone());
        }
        if let Some(array) = number_array(object).filter(|array| array.ndim() == 1) {
            return Ok(array_lists(array)?.ids);
        }
        let mut ids = Ids::default();
        push_sequence(&mut ids, object)?;
        Result::Ok(ids)
    };
    read().map_err(|failure| {
        failure.map(|error| error.locate(|at| Some(Place::Row(at))).in_input(name, None))
    })
}

pub fn read_keys(columns: &[Bound<'_, PyAny>]) -> Result<Keys> {
    let read = |column| Ok(read_ids(column, "keys")?.into_owned());
    columns.iter().map(read).collect::<Result<_>>().map(Keys::new)
}

/// One id, several, or a mapping to gains, for each case.
pub fn read_rows<'a>(object: &'a Bound<'_, PyAny>, name: &str) -> Result<evaluate::IdRows<'a>> {
    read_unnamed_rows(object).map_err(|failure| failure.map(|error| error.in_input(name, None)))
}

fn read_unnamed_rows<'a>(object: &'a Bound<'_, PyAny>) -> Result<evaluate::IdRows<'a>> {
    if let Ok(rows) = object.cast::<IdRows>() {
        return Ok(rows.get().0.clone());
    }
    let mut read = evaluate::IdRows { is_matrix: true, ..Default::default() };
    if let Some(array) = number_array(object) {
        read.rows.lists = array_lists(array)?;
        if array.ndim() > 1 {
            read.rows = Targets::padded(read.rows.lists);
        } else if array.dtype().kind() == b'f' && read.rows.lists.ids.has_padding() {
            // Only as an object can NaN, which is no target, be told from -1.
            let objects = object.call_method0("tolist")?;
            let Targets { lists, gains } = read_unnamed_rows(&objects)?.rows;
            read.rows = Targets { lists: lists.into_owned(), gains };
        }
    } else if push_plain_integers(&mut read.rows.lists.ids, object) {
        read.rows.lists = Lists::one_each(read.rows.lists.ids);
    } else {
        for (case, row) in object.try_iter()?.enumerate() {
            let row = row?;
            push_row(&mut read.rows, &row)
                .map_err(|failure| failure.map(|error| error.in_case(case)))?;
            read.is_matrix &= !is_set(&row);
            if case % 4096 == 0 {
                object.py().check_signals()?;
            }
        }
        read.is_matrix &= read.rows.gains.is_empty();
    }
    Ok(read)
}

pub fn is_set(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<PySet>() || object.is_instance_of::<PyFrozenSet>()
}

pub fn is_mapping(object: &Bound<'_, PyAny>) -> bool {
    let is_sequence = object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>();
    !is_sequence && object.cast::<PyMapping>().is_ok()
}

/// Appends each id of a mapping, and its gain or score.
pub fn push_entries(
    ids: &mut Ids<'_>,
    numbers: &mut Vec<f64>,
    mapping: &Bound<'_, PyAny>,
) -> Result<()> {
    let done = push_plain_entries(ids, numbers, mapping);
    let mut push = |(id, number): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
        numbers.push(exact_float(&number)?);
        push_id(ids, &id)
    };
    match mapping.cast_exact::<PyDict>() {
        Ok(dict) if done == dict.len() => Ok(()),
        Ok(dict) => dict.iter().skip(done).try_for_each(push),
        Err(_) => {
            mapping.call_method0("items")?.try_iter()?.try_for_each(|pair| push(pair?.extract()?))
        }
    }
}

fn push_row(Targets { lists, gains }: &mut Targets<'_>, row: &Bound<'_, PyAny>) -> Result<()> {
    let start = lists.ids.len();
    let is_one_value = is_scalar(row)?;
    if is_one_value {
        push_id(&mut lists.ids, row)?;
    } else if is_mapping(row) {
        gains.resize(start, 1.0);
        push_entries(&mut lists.ids, gains, row)?;
    } else {
        push_sequence(&mut lists.ids, row)?;
    }
    let is_lone_pad = lists.ids.len() == start + 1 && lists.ids.get(start) == Id::Pad;
    if is_lone_pad && !(is_one_value && row.eq(-1)?) {
        // Only a lone -1 is an unknown target. Two pads are no target.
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
