//! Files, tables and dicts as the inputs of the driver.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString, PyTuple};
use ranktally_core::Error;
use ranktally_core::ids::Keys;
use ranktally_io::cells::{Attached, Builder, Column, ColumnSpec, ColumnType};
use ranktally_io::options::{
    Format, InputName, NamedColumns, SourceOptions, Spelling, Where, parse_separator,
};
use ranktally_io::tables::{Data, Input, Mapping};

use crate::arrow;
use crate::errors::Result;
use crate::ids::{
    exact_float, is_mapping, is_set, push_entries, push_id, push_sequence, read_keys, read_rows,
};
use crate::paths::source_paths;

/// `ranktally._types.TableInput`
#[derive(FromPyObject)]
pub struct TableInput<'py> {
    form: String,
    data: Bound<'py, PyAny>,
    format: Option<String>,
    header: Option<bool>,
    columns: Vec<(String, Vec<String>)>,
    separator: Option<String>,
    conditions: Where,
}

impl TableInput<'_> {
    pub fn open(&self, name: InputName) -> Result<Input> {
        self.open_unnamed(name).map_err(|failure| failure.map(|error| error.in_input(name, None)))
    }

    fn open_unnamed(&self, name: InputName) -> Result<Input> {
        let options = SourceOptions {
            format: self.format.as_deref().map(Format::parse).transpose()?,
            header: self.header,
            columns: NamedColumns::parse(self.columns.clone())?,
            separator: self.separator.as_deref().map(parse_separator).transpose()?,
            conditions: self.conditions.clone(),
        };
        let can_stream = matches!(name, InputName::Predictions | InputName::Log);
        let data = match self.form.as_str() {
            "files" => Data::Files(source_paths(self.data.extract()?)),
            "table" => Data::Arrow(arrow::table(&self.data, false)?),
            "stream" => Data::Arrow(arrow::table(&self.data, can_stream)?),
            "column" => Data::Arrow(arrow::table_of_lists(&self.data)?),
            _ => Data::Mapping(mapping(&self.data, name)?),
        };
        Ok(Input { data, options })
    }
}

fn mapping(data: &Bound<'_, PyAny>, name: InputName) -> Result<Mapping> {
    let (key_names, keys, values): (_, Vec<_>, Bound<'_, PyAny>) = data.extract()?;
    let keys = read_keys(&keys)?;
    let values = match name {
        InputName::Predictions => rankings(&values),
        _ => read_rows(&values, &name.to_string()).map(|read| Column::of_targets(read.rows)),
    };
    let values = values.map_err(|failure| failure.map(|error| by_key(error, &keys)))?;
    Ok(Mapping { keys, key_names, values })
}

fn by_key(error: Error, keys: &Keys) -> Error {
    error.with_key(|case| keys.describe(case)).locate(|_| None)
}

/// Refuses what can be iterated over, but is no ranked list.
pub fn check_order(row: &Bound<'_, PyAny>) -> Result<()> {
    let problem = if row.is_instance_of::<PyList>() || row.is_instance_of::<numpy::PyUntypedArray>()
    {
        return Ok(());
    } else if is_set(row) {
        "a set has no order, so it is not a ranking; pass a list"
    } else if row.is_instance_of::<PyString>() || row.is_instance_of::<PyBytes>() {
        "a string is not a list of ids; split it, or pass its table to rank_table"
    } else if is_mapping(row) {
        "a mapping is not a ranked list; pass {key: {item: score}} to rank_table"
    } else {
        return Ok(());
    };
    Err(Error::wrong_type(problem).into())
}

fn rankings(values: &Bound<'_, PyAny>) -> Result<Column> {
    let spec = ColumnSpec::new("predictions", ColumnType::Ranking, Spelling::Text);
    let mut builder = Builder::new(&spec);
    for (case, row) in values.try_iter()?.enumerate() {
        push_ranking(&mut builder, &row?)
            .map_err(|failure| failure.map(|error| error.in_case(case)))?;
        if case % 4096 == 0 {
            values.py().check_signals()?;
        }
    }
    Ok(builder.finish())
}

/// A list of ids, a list of pairs of an id and a score, or a mapping from id to score.
fn push_ranking(builder: &mut Builder<'_>, row: &Bound<'_, PyAny>) -> Result<()> {
    if is_mapping(row) {
        let (ids, scores) = builder.ids_and_scores();
        push_entries(ids, scores, row)?;
        builder.end_map();
        return Ok(());
    }
    check_order(row)?;
    let is_sequence = row.is_instance_of::<PyList>() || row.is_instance_of::<PyTuple>();
    if is_sequence && row.len()? > 0 && row.get_item(0)?.is_instance_of::<PyTuple>() {
        for pair in row.try_iter()? {
            let not_a_pair = |_| Error::value("expected pairs of an item and its score");
            let (id, score): (Bound<'_, PyAny>, Bound<'_, PyAny>) =
                pair?.extract().map_err(not_a_pair)?;
            push_id(builder.ids(), &id)?;
            builder.attach(exact_float(&score)?, Attached::Unnamed);
        }
    } else {
        push_sequence(builder.ids(), row)?;
    }
    builder.end_list();
    Ok(())
}
