//! The options that every ranking function shares.

use pyo3::prelude::*;
use ranktally_core::cases::{Choice, Gains, Rules};
use ranktally_core::choose;
use ranktally_core::ids::IdSet;
use ranktally_core::padding::Padding;
use ranktally_io::options::{MatrixKind, NamedColumns, Options, ReadSettings, Spelling};

use crate::arrow;
use crate::errors::Result;
use crate::ids::read_ids;
use crate::runner::is_interrupted;

/// `ranktally._options.Options`, once it has been checked.
#[derive(FromPyObject)]
pub struct GivenOptions<'py> {
    columns: Option<Vec<(String, Vec<String>)>>,
    kind: Option<String>,
    header: bool,
    ids: String,
    on_missing: String,
    on_empty_key: String,
    close_gaps: bool,
    depth: Option<u32>,
    first_id: i128,
    ignore: Option<Bound<'py, PyAny>>,
    pad: Option<Bound<'py, PyAny>>,
    on_excluded: String,
    on_unknown: String,
    gains: Option<String>,
    min_gain: Option<f64>,
    on_empty: String,
    by: Vec<String>,
    labels: Vec<String>,
    runs: Vec<Bound<'py, PyAny>>,
    /// The bytes of text and the rows in one batch.
    batch: Option<(usize, usize)>,
    pub threads: Option<usize>,
}

impl GivenOptions<'_> {
    pub fn parse(&self) -> Result<Options> {
        let owned = |ids: &Option<Bound<'_, PyAny>>, name| match ids {
            Some(ids) => read_ids(ids, name).map(|ids| Some(ids.into_owned())),
            None => Ok(None),
        };
        let spelling = Spelling::parse(&self.ids)?;
        let mut settings = ReadSettings { is_interrupted, ..ReadSettings::default() };
        if let Some((bytes, rows)) = self.batch {
            settings = ReadSettings { chunk_bytes: bytes, batch_rows: rows, ..settings };
        }
        Ok(Options {
            rules: Rules {
                ignore: owned(&self.ignore, "ignore")?.map(IdSet::new).unwrap_or_default(),
                padding: owned(&self.pad, "pad")?.map(Padding::with_ids).unwrap_or_default(),
                on_excluded: Choice::parse("on_excluded", &self.on_excluded)?,
                on_unknown: Choice::parse("on_unknown", &self.on_unknown)?,
                check_spelling: spelling == Spelling::Auto,
                gains: self.gains.as_deref().map(Gains::parse).transpose()?.unwrap_or_default(),
                min_gain: self.min_gain.unwrap_or_default(),
                counts_empty: choose(
                    "on_empty",
                    &self.on_empty,
                    &[("skip", false), ("miss", true)],
                )?,
            },
            columns: NamedColumns::parse(self.columns.clone().unwrap_or_default())?,
            no_header: !self.header,
            plain_tabs: false,
            kind: self.kind.as_deref().map(MatrixKind::parse).transpose()?,
            spelling,
            on_missing: Choice::parse("on_missing", &self.on_missing)?,
            skips_empty_keys: choose(
                "on_empty_key",
                &self.on_empty_key,
                &[("error", false), ("skip", true)],
            )?,
            close_gaps: self.close_gaps,
            depth: self.depth,
            first_id: self.first_id,
            labels: [&self.by[..], &self.labels].concat(),
            group_by: self.by.len(),
            runs: self.runs.iter().map(arrow::one_array).collect::<Result<_>>()?,
            settings,
        })
    }
}
