//! What the user says of each input, and of the call as a whole.

use std::fmt::{self, Display};

use arrow_array::ArrayRef;
use ranktally_core::cases::{Choice, Rules};
use ranktally_core::{Result, bail, choose};

use crate::columns::Role;

/// Which argument a table was given as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InputName {
    #[default]
    Predictions,
    Targets,
    Exclude,
    ItemIds,
    Log,
}

impl Display for InputName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Predictions => "predictions",
            Self::Targets => "targets",
            Self::Exclude => "exclude",
            Self::ItemIds => "item_ids",
            Self::Log => "raw",
        })
    }
}

/// How ids that look like numbers are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spelling {
    /// `12.0` in a text file is 12; `0123` beside `123` is an error.
    #[default]
    Auto,
    Text,
    Number,
}

impl Spelling {
    pub fn parse(given: &str) -> Result<Self> {
        choose(
            "ids",
            given,
            &[("auto", Self::Auto), ("text", Self::Text), ("number", Self::Number)],
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Cells between any delimiter. Only as the user's choice does it mean commas.
    Csv,
    Tsv,
    Json,
    Trec,
    /// A key, then its items.
    Lines,
    /// A list of ids on each line.
    Lists,
    Parquet,
    Arrow,
    Npy,
    Npz,
    Safetensors,
}

const FORMATS: [(&str, Format); 12] = [
    ("csv", Format::Csv),
    ("tsv", Format::Tsv),
    ("json", Format::Json),
    ("jsonl", Format::Json),
    ("trec", Format::Trec),
    ("lines", Format::Lines),
    ("lists", Format::Lists),
    ("parquet", Format::Parquet),
    ("arrow", Format::Arrow),
    ("npy", Format::Npy),
    ("npz", Format::Npz),
    ("safetensors", Format::Safetensors),
];

impl Format {
    pub fn parse(given: &str) -> Result<Self> {
        choose("format", given, &FORMATS)
    }

    pub fn word(self) -> &'static str {
        FORMATS.iter().find(|(_, format)| *format == self).expect("every format is listed").0
    }

    pub fn is_text(self) -> bool {
        use Format::*;
        matches!(self, Csv | Tsv | Json | Trec | Lines | Lists)
    }
}

/// The columns that the user named for roles. No names mean that the role has no column.
#[derive(Clone, Debug, Default)]
pub struct NamedColumns(pub Vec<(Role, Vec<String>)>);

impl NamedColumns {
    pub fn parse(given: Vec<(String, Vec<String>)>) -> Result<Self> {
        let entries = given.into_iter().map(|(role, names)| Ok((Role::parse(&role)?, names)));
        entries.collect::<Result<_>>().map(Self)
    }

    /// The last entry for a role counts.
    pub fn get(&self, role: Role) -> Option<&[String]> {
        self.0.iter().rfind(|(own, _)| *own == role).map(|(_, names)| &names[..])
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|(_, names)| names)
    }
}

/// Columns, each with the values that its rows may have. The empty string is a missing value.
pub type Where = Vec<(String, Vec<String>)>;

/// The description of one input.
#[derive(Clone, Debug, Default)]
pub struct SourceOptions {
    pub format: Option<Format>,
    /// `None` leaves it to be detected.
    pub header: Option<bool>,
    pub columns: NamedColumns,
    /// What stands between the ids of a list in a cell.
    pub separator: Option<u8>,
    pub conditions: Where,
}

pub fn parse_separator(given: &str) -> Result<u8> {
    match given.as_bytes() {
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\"'[](){}\n\r".contains(&byte) => Ok(byte),
        _ => bail!("the separator must be one character such as '|', ',' or ' ', not {given:?}"),
    }
}

/// What a matrix holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixKind {
    Scores,
    Lists,
}

impl MatrixKind {
    pub fn parse(given: &str) -> Result<Self> {
        choose("kind", given, &[("scores", Self::Scores), ("lists", Self::Lists)])
    }
}

/// How reading is cut up and stopped. No result depends on it.
#[derive(Clone, Copy)]
pub struct ReadSettings {
    pub chunk_bytes: usize,
    pub batch_rows: usize,
    /// The most rows of a shuffled long table that are held at once.
    pub held_rows: usize,
    /// Asked on the calling thread while a pipe is silent.
    pub is_interrupted: fn() -> bool,
}

impl Default for ReadSettings {
    fn default() -> Self {
        Self {
            chunk_bytes: 256 << 10,
            batch_rows: 4096,
            held_rows: 1 << 25,
            is_interrupted: || false,
        }
    }
}

/// The options of a call.
#[derive(Clone, Default)]
pub struct Options {
    pub rules: Rules,
    /// Each applies to the input that has its role.
    pub columns: NamedColumns,
    /// The predictions have no header, nor has any other input in which none is recognized.
    pub no_header: bool,
    /// Quotes are ordinary characters between tabs, as in Last.fm's log.
    pub plain_tabs: bool,
    pub kind: Option<MatrixKind>,
    pub spelling: Spelling,
    pub on_missing: Choice,
    /// Rows with an empty key are left out, and are no error.
    pub skips_empty_keys: bool,
    pub close_gaps: bool,
    pub depth: Option<u32>,
    pub first_id: i128,
    /// Columns of either side. The cases are grouped by the first `group_by` of them, and each
    /// case's value of the others is returned.
    pub labels: Vec<String>,
    pub group_by: usize,
    /// If the predictions are a partition: all runs of the whole, as a column for each that names
    /// them.
    pub runs: Vec<ArrayRef>,
    pub settings: ReadSettings,
}
