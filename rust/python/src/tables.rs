//! The driver for files, tables and dicts.

use std::num::NonZeroU32;

use numpy::PyArray1;
use pyo3::prelude::*;
use ranktally_core::Error;
use ranktally_core::embeddings::Items;
use ranktally_io::evaluate::{self as driver, Argument, Inputs, Request};
use ranktally_io::join::{self, DeferredChecks};
use ranktally_io::options::{InputName, Options};
use ranktally_io::tables::{ColumnInfo, DataKind, Schema};

use crate::arrow;
use crate::embeddings::GivenItems;
use crate::errors::Result;
use crate::ids::{IdRows, read_ids, read_keys, read_rows, to_python};
use crate::inputs::TableInput;
use crate::options::GivenOptions;
use crate::ranks::Ranks;
use crate::runner::run;
use crate::tally::Tally;

/// The predictions, targets, exclusions and item ids.
#[derive(FromPyObject)]
pub struct Arguments<'py>(
    TableInput<'py>,
    Option<Given<'py>>,
    Option<Given<'py>>,
    Option<Given<'py>>,
);

#[derive(FromPyObject)]
enum Given<'py> {
    Table(TableInput<'py>),
    Rows(Bound<'py, PyAny>),
}

fn argument<'a, 'py, T>(
    given: &'a Option<Given<'py>>,
    name: InputName,
    read: impl FnOnce(&'a Bound<'py, PyAny>, &str) -> Result<T>,
) -> Result<Option<Argument<T>>> {
    Ok(match given {
        Some(Given::Table(table)) => Some(Argument::Table(table.open(name)?.into())),
        Some(Given::Rows(rows)) => Some(Argument::Rows(read(rows, &name.to_string())?)),
        None => None,
    })
}

impl Arguments<'_> {
    fn request<'a>(&'a self, options: &'a Options) -> Result<Request<'a>> {
        let Self(predictions, targets, exclude, item_ids) = self;
        Ok(Request {
            targets: argument(targets, InputName::Targets, read_rows)?,
            exclude: argument(exclude, InputName::Exclude, read_rows)?,
            item_ids: argument(item_ids, InputName::ItemIds, read_ids)?,
            // Last, as the others would end its stream if they came from the same connection.
            predictions: predictions.open(InputName::Predictions)?,
            items: None,
            options,
            tally: None,
        })
    }
}

#[derive(IntoPyObject)]
pub struct Group<'py> {
    /// A JSON list.
    label: String,
    ranks: Ranks,
    tally: Option<Tally>,
    labels: Vec<Bound<'py, PyAny>>,
}

impl<'py> Group<'py> {
    fn of(py: Python<'py>, group: driver::Group) -> Result<Self> {
        let labels = group.labels.columns.iter().map(|column| to_python(py, column));
        Ok(Self {
            label: serde_json::to_string(&group.label).map_err(Error::value)?,
            labels: labels.collect::<PyResult<_>>()?,
            ranks: Ranks(group.ranks),
            tally: group.tally.map(Tally),
        })
    }
}

#[derive(IntoPyObject)]
pub struct Outcome<'py> {
    groups: Vec<Group<'py>>,
    key_names: Vec<String>,
    /// As JSON.
    inputs: String,
    /// For `check_together`, with those of any other partitions.
    checks: String,
}

impl<'py> Outcome<'py> {
    fn of(py: Python<'py>, outcome: driver::Outcome) -> Result<Self> {
        let groups = outcome.groups.into_iter().map(|group| Group::of(py, group));
        Ok(Self {
            groups: groups.collect::<Result<_>>()?,
            key_names: outcome.key_names,
            inputs: serde_json::to_string(&outcome.inputs).map_err(Error::value)?,
            checks: serde_json::to_string(&outcome.checks).map_err(Error::value)?,
        })
    }
}

/// With a `tally`, the cases go to a new one like it instead of being kept. With `items`, the
/// predictions are queries.
#[pyfunction]
pub fn evaluate<'py>(
    py: Python<'py>,
    arguments: Arguments<'py>,
    given: GivenOptions<'py>,
    tally: Option<PyRef<'py, Tally>>,
    progress: Option<Py<PyAny>>,
    items: Option<GivenItems<'py>>,
) -> Result<Outcome<'py>> {
    let options = given.parse()?;
    let evaluate = |items: Option<Items<'_>>| {
        let tally = tally.as_ref().map(|tally| &tally.0);
        let request = Request { tally, items, ..arguments.request(&options)? };
        run(py, given.threads, progress.as_ref(), |runner| driver::evaluate(request, runner))
    };
    let outcome = match items {
        Some(items) => items.with_items(given.threads, |items| evaluate(Some(items)))?,
        None => evaluate(None)?,
    };
    Outcome::of(py, outcome)
}

#[pyfunction]
pub fn check_together(parts: Vec<String>, given: GivenOptions<'_>) -> Result<()> {
    let mut whole = DeferredChecks::default();
    for part in parts {
        whole.merge(serde_json::from_str(&part).map_err(Error::value)?);
    }
    Ok(whole.check(&given.parse()?)?)
}

/// What a shuffle has to know of one input.
#[derive(IntoPyObject)]
pub struct Needs {
    /// The columns whose values cannot matter.
    unread: Vec<String>,
    /// The columns on which its rows meet those of the other inputs.
    keys: Vec<String>,
}

/// How the tables would be read, as JSON; and what each needs.
#[pyfunction]
pub fn describe(arguments: Arguments<'_>, given: GivenOptions<'_>) -> Result<(String, Vec<Needs>)> {
    let options = given.parse()?;
    let inputs: Inputs = driver::describe(arguments.request(&options)?)?;
    let needs = inputs.iter().map(|(_, own)| Needs {
        unread: own.unused.iter().filter(|name| !own.checked.contains(name)).cloned().collect(),
        keys: own.common_keys.clone(),
    });
    Ok((serde_json::to_string(&inputs).map_err(Error::value)?, needs.collect()))
}

/// The rows in the order of their buckets, and each bucket's number of rows.
#[pyfunction]
pub fn deal_by_key<'py>(
    py: Python<'py>,
    keys: Vec<(Bound<'py, PyAny>, Vec<String>)>,
    buckets: NonZeroU32,
) -> Result<(Bound<'py, PyArray1<u32>>, Vec<usize>)> {
    let part = |(column, path)| Ok((arrow::one_array(&column)?, path));
    let keys = keys.into_iter().map(part).collect::<Result<Vec<_>>>()?;
    let (rows, bounds) = join::deal_by_key(&keys, buckets.get())?;
    let sizes = (0..bounds.rows()).map(|bucket| bounds.of(bucket).len());
    Ok((PyArray1::from_vec(py, rows), sizes.collect()))
}

/// Which of `names` a column is found by, and the fields that lead from there to its values.
#[pyfunction]
pub fn locate_column(names: Vec<String>, name: &str) -> Result<(usize, Vec<String>)> {
    let columns = names.into_iter().map(|own| ColumnInfo::new(own, DataKind::Other));
    Ok(Schema::new(columns).locate(name)?)
}

/// A table of targets or exclusions as rows in the order of `keys`, and how it was read.
#[pyfunction]
pub fn align<'py>(
    py: Python<'py>,
    table: TableInput<'py>,
    are_targets: bool,
    keys: Vec<Bound<'py, PyAny>>,
    key_names: Vec<String>,
    given: GivenOptions<'py>,
) -> Result<(IdRows, String)> {
    let name = if are_targets { InputName::Targets } else { InputName::Exclude };
    let (input, keys, options) = (table.open(name)?, read_keys(&keys)?, given.parse()?);
    let (rows, description) = run(py, given.threads, None, |runner| {
        driver::align(name, input, &keys, &key_names, &options, runner)
    })?;
    Ok((IdRows(rows), serde_json::to_string(&description).map_err(Error::value)?))
}

/// The keys and the `labels` of a table of targets.
#[pyfunction]
pub fn read_labels<'py>(
    py: Python<'py>,
    table: TableInput<'py>,
    given: GivenOptions<'py>,
) -> Result<Outcome<'py>> {
    let (input, options) = (table.open(InputName::Targets)?, given.parse()?);
    Outcome::of(
        py,
        run(py, given.threads, None, |runner| driver::read_labels(input, &options, runner))?,
    )
}
