//! Files and tables of predictions.

use std::fs::File;
use std::path::PathBuf;

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use ranktally_core::Error;
use ranktally_core::cases::{Choice, Targets};
use ranktally_core::ids::Lists;
use ranktally_io::cells::{Builder, Column, Field, Spelling, Want};
use ranktally_io::layout::{Layout, Named, TargetFields, TargetsIn};
use ranktally_io::read::{ArrowStream, Decoded, Header, Table, position_of};
use ranktally_io::write::{self, PerCase};
use ranktally_io::{Findings, Request, Truth};

use crate::arrow::{column_batches, record_batches};
use crate::errors::{Failure, Result};
use crate::ids::{IdRows, read_rows, to_python};
use crate::options::{Options, run};
use crate::ranks::Ranks;
use crate::tally::Tally;

#[derive(FromPyObject)]
pub struct Reading {
    columns: Vec<(String, Vec<String>)>,
    header: bool,
    ids: String,
    on_missing: String,
    close_gaps: bool,
    depth: Option<u32>,
    labels: Vec<String>,
}

#[derive(FromPyObject)]
pub enum Source<'py> {
    Files {
        #[pyo3(item)]
        paths: Vec<PathBuf>,
    },
    Arrow {
        #[pyo3(item)]
        stream: Bound<'py, PyAny>,
    },
    Lists {
        #[pyo3(item)]
        lists: Bound<'py, PyAny>,
    },
    /// Each column's name, and its rows of ids or its numbers.
    Columns {
        #[pyo3(item)]
        columns: Vec<(String, Bound<'py, PyAny>)>,
    },
}

impl Source<'_> {
    fn open(&self, py: Python<'_>, name: &str, header: Header) -> Result<Table> {
        Ok(match self {
            Self::Files { paths } => py.detach(|| Table::open(paths, header))?,
            Self::Arrow { stream } => {
                let batches = record_batches(stream)?;
                py.detach(|| ArrowStream::table(name, batches))?
            }
            Self::Lists { lists } => {
                let batches = column_batches(lists)?;
                py.detach(|| ArrowStream::table("lists", batches))?
            }
            Self::Columns { columns } => {
                let column = |(title, values): &(String, Bound<'_, PyAny>)| {
                    if let Ok(numbers) = values.extract::<PyReadonlyArray1<'_, f64>>() {
                        return Ok((
                            title.clone(),
                            Column::new(Lists::default(), numbers.as_array().to_vec()),
                        ));
                    }
                    let Targets { lists, gains } = read_rows(values, name)?.into_owned();
                    Result::Ok((title.clone(), Column::new(lists.into_owned(), gains)))
                };
                Decoded::table(name, columns.iter().map(column).collect::<Result<_>>()?)
            }
        })
    }
}

impl Reading {
    fn named(&self) -> Result<Named> {
        Ok(Named::new(self.columns.clone())?)
    }

    fn header(&self, targets: bool, keyed: bool) -> Result<Header> {
        Ok(Header { absent: !self.header, named: self.named()?.names(), targets, keyed })
    }

    fn open(
        &self,
        py: Python<'_>,
        predictions: &Source<'_>,
        targets: Option<&Source<'_>>,
    ) -> Result<(Table, Option<Table>)> {
        let targets = targets
            .map(|source| source.open(py, "targets", self.header(true, true)?))
            .transpose()?;
        if let Some(table) = targets.as_ref().filter(|table| table.is_in_memory()) {
            // A DuckDB connection ends one stream when the next is opened.
            py.detach(|| table.keep_for_rereading())?;
        }
        Ok((predictions.open(py, "predictions", self.header(false, false)?)?, targets))
    }

    fn on_missing(&self) -> Result<Choice> {
        Ok(Choice::parse("on_missing", &self.on_missing)?)
    }
}

#[derive(IntoPyObject)]
pub struct Outcome<'py> {
    ranks: Ranks,
    tally: Option<Tally>,
    key_names: Vec<String>,
    labels: Vec<Bound<'py, PyAny>>,
    /// To be passed to `check_findings`, with those of any other partitions.
    findings: String,
}

/// The targets are in `targets`, or else in `options`, or else among the predictions.
#[pyfunction]
pub fn rank_table<'py>(
    py: Python<'py>,
    predictions: Source<'py>,
    targets: Option<Source<'py>>,
    reading: Reading,
    options: Options<'py>,
    tally: Option<PyRef<'py, Tally>>,
    progress: Option<Py<PyAny>>,
) -> Result<Outcome<'py>> {
    let (named, rules, exclude) = (reading.named()?, options.rules()?, options.exclude()?);
    let (spelling, on_missing) = (Spelling::parse(&reading.ids)?, reading.on_missing()?);
    let (predictions, table) = reading.open(py, &predictions, targets.as_ref())?;
    let given = (!options.targets.is_none()).then(|| options.targets()).transpose()?;
    let targets = match (&table, &given) {
        (Some(table), _) => TargetsIn::Table(table),
        (None, Some(_)) => TargetsIn::Memory,
        (None, None) => TargetsIn::Predictions,
    };
    let request = Request {
        predictions: &predictions,
        targets,
        given: given.as_deref(),
        exclude: exclude.as_ref(),
        named: &named,
        labels: &reading.labels,
        rules: &rules,
        spelling,
        depth: reading.depth,
        on_missing,
        tally: tally.as_ref().map(|tally| &tally.0),
    };
    let outcome =
        run(py, options.threads, progress.as_ref(), |runner| ranktally_io::rank(&request, runner))?;
    Ok(Outcome {
        labels: outcome
            .labels
            .iter()
            .map(|column| to_python(py, column))
            .collect::<PyResult<_>>()?,
        ranks: Ranks { ranks: outcome.ranks, keys: outcome.keys },
        tally: outcome.tally.map(Tally),
        key_names: outcome.key_names,
        findings: serde_json::to_string(&outcome.findings).map_err(Error::value)?,
    })
}

#[derive(IntoPyObject)]
pub struct Description {
    roles: Vec<(&'static str, Vec<String>)>,
    keys: Vec<String>,
    target_keys: Vec<String>,
    joined: bool,
}

/// How tables that start with these rows would be read.
#[pyfunction]
pub fn describe_tables(
    py: Python<'_>,
    predictions: Source<'_>,
    targets: Option<Source<'_>>,
    reading: Reading,
) -> Result<Description> {
    let (predictions, targets) = reading.open(py, &predictions, targets.as_ref())?;
    let targets = targets.as_ref().map_or(TargetsIn::Predictions, TargetsIn::Table);
    let layout =
        Layout::of(&predictions, targets, &reading.named()?, Spelling::parse(&reading.ids)?)?;
    let names = |fields: &[Field]| fields.iter().map(|field| field.name.clone()).collect();
    let target_keys = layout.targets.as_ref().map(|fields| names(&fields.keys)).unwrap_or_default();
    Ok(Description {
        roles: layout.roles(),
        keys: names(&layout.keys),
        target_keys,
        joined: layout.joined,
    })
}

/// The name among `names` that a column is found by.
#[pyfunction]
pub fn find_column(names: Vec<String>, name: &str) -> Result<String> {
    Ok(names[position_of(&names, &Field::new(name, Want::Text, Spelling::Auto))?].clone())
}

#[pyfunction]
pub fn check_findings(parts: Vec<String>, reading: Reading) -> Result<()> {
    let mut whole = Findings::default();
    for part in parts {
        whole.merge(serde_json::from_str(&part).map_err(Error::value)?);
    }
    Ok(whole.check(reading.on_missing()?, reading.close_gaps, Spelling::parse(&reading.ids)?)?)
}

#[derive(IntoPyObject)]
pub struct RowTargets<'py> {
    targets: IdRows,
    exclude: Option<IdRows>,
    possible_key: Option<String>,
    keys: Vec<Bound<'py, PyAny>>,
    key_names: Vec<String>,
    labels: Vec<Bound<'py, PyAny>>,
}

/// Targets that go with a matrix, a case in each row.
#[pyfunction]
pub fn read_targets<'py>(
    py: Python<'py>,
    source: Source<'py>,
    reading: Reading,
    threads: Option<usize>,
) -> Result<RowTargets<'py>> {
    let table = source.open(py, "targets", reading.header(true, false)?)?;
    let fields = TargetFields::alone(&table, &reading.named()?, Spelling::parse(&reading.ids)?)?;
    let truth =
        run(py, threads, None, |runner| Truth::read(&table, &fields, &reading.labels, runner))?;
    let columns = |columns: &[_]| {
        columns.iter().map(|column| to_python(py, column)).collect::<PyResult<Vec<_>>>()
    };
    Ok(RowTargets {
        possible_key: fields.possible_key(&table),
        keys: columns(&truth.keys)?,
        labels: columns(&truth.labels)?,
        key_names: fields.keys.into_iter().map(|field| field.name).collect(),
        targets: IdRows(truth.targets),
        exclude: truth.exclude.map(|lists| IdRows(Targets { lists, gains: Vec::new() })),
    })
}

/// Ids from the command line, which like those of a text file have no declared type.
#[pyfunction]
pub fn parse_ids(words: Vec<String>, ids: &str) -> Result<IdRows> {
    let field = Field::new("", Want::Id, Spelling::parse(ids)?);
    let mut builder = Builder::new(&field);
    words.iter().try_for_each(|word| builder.text_cell(word.as_bytes()))?;
    Ok(IdRows(Targets { lists: builder.finish().lists, gains: Vec::new() }))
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
    let figures = figures
        .iter()
        .map(|(name, values)| Ok((name.as_str(), values.as_slice()?)))
        .collect::<PyResult<_>>()?;
    let table =
        PerCase { keys: key_names.iter().map(String::as_str).zip(&ranks.keys).collect(), figures };
    run(py, None, None, |runner| match separator {
        Some(separator) => table.write_csv(File::create(path)?, separator as u8, runner),
        None => table.write_parquet(File::create(path)?, runner),
    })
    .map_err(|failure| match failure {
        Failure::Core(error) => PyOSError::new_err(error.to_string()).into(),
        interrupted => interrupted,
    })
}

#[pyfunction]
pub fn spreadsheet_text(text: &str) -> String {
    write::spreadsheet_text(text).into_owned()
}
