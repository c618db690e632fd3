//! The names and declared types of a table's columns: all that its layout may depend on.

use std::collections::HashMap;

use ranktally_core::ids::excerpt;
use ranktally_core::{Result, bail};

use crate::columns::{Role, listed, normalized};

/// In the order in which they prevail, where parts declare different ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum DataKind {
    Other,
    /// A string, or a cell of no declared type. It may be a printed list.
    #[default]
    Text,
    Time,
    Number,
    Record,
    List,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnInfo {
    pub name: String,
    pub kind: DataKind,
    /// The role that the format itself gives the column.
    pub role: Option<Role>,
    /// It comes from `name=value` folders.
    pub is_folder: bool,
    /// Its strings are Python objects as they print, and so have no declared type.
    pub is_printed: bool,
}

impl ColumnInfo {
    pub fn new(name: impl Into<String>, kind: DataKind) -> Self {
        Self { name: name.into(), kind, ..Self::default() }
    }

    pub fn with_role(name: impl Into<String>, kind: DataKind, role: Role) -> Self {
        Self { role: Some(role), ..Self::new(name, kind) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Header {
    /// The names are declared, recognized, or vouched for by the user.
    #[default]
    Named,
    /// The names are the cells of this line, which may as well be a row.
    Unrecognized { line: usize },
    /// The columns are called 0, 1, and so on.
    Absent,
}

#[derive(Clone, Debug, Default)]
pub struct Schema {
    columns: Vec<ColumnInfo>,
    /// The columns with each normalized name.
    by_name: HashMap<String, Vec<usize>>,
    pub header: Header,
    /// It was a dict, whose order means nothing.
    pub is_mapping: bool,
    /// pandas stored an index that says more than the order of the rows, but not as a column.
    pub has_range_index: bool,
    /// The lines of text above the table.
    pub title_lines: usize,
}

impl Schema {
    pub fn new(columns: impl IntoIterator<Item = ColumnInfo>) -> Self {
        let mut schema = Self::default();
        columns.into_iter().for_each(|column| schema.push(column));
        schema
    }

    fn push(&mut self, column: ColumnInfo) {
        self.by_name.entry(normalized(&column.name)).or_default().push(self.columns.len());
        self.columns.push(column);
    }

    pub fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// The columns with this very name, or else with one that is spelled alike.
    fn matches(&self, name: &str) -> Vec<usize> {
        let alike = self.by_name.get(&normalized(name)).cloned().unwrap_or_default();
        let exact: Vec<_> =
            alike.iter().copied().filter(|&at| self.columns[at].name == name).collect();
        if exact.is_empty() { alike } else { exact }
    }

    pub fn has(&self, name: &str) -> bool {
        !self.matches(name).is_empty()
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        let shown = || excerpt(name.as_bytes());
        match self.matches(name)[..] {
            [only] => Ok(only),
            [] => {
                bail!("there is no column '{}'; the columns are {}", shown(), listed(&self.names()))
            }
            _ => bail!("two columns are called '{}'; rename one", shown()),
        }
    }

    /// A column by its name, its position, or a dotted path; and the fields after the first dot.
    pub fn locate(&self, name: &str) -> Result<(usize, Vec<String>)> {
        let is_exact = self.matches(name).iter().any(|&at| self.columns[at].name == name);
        let mut dots = name.match_indices('.').map(|(at, _)| at);
        if let Some(dot) = dots.find(|&dot| !is_exact && self.has(&name[..dot])) {
            let path = name[dot + 1..].split('.').map(Into::into).collect();
            return Ok((self.position(&name[..dot])?, path));
        }
        match name.parse::<usize>() {
            Ok(position) if !self.has(name) && position < self.columns.len() => {
                Ok((position, Vec::new()))
            }
            _ => Ok((self.position(name)?, Vec::new())),
        }
    }

    /// The result does not depend on the order of the parts.
    pub fn merge_part(&mut self, part: &Self) {
        let before = self.clone();
        self.merge(part.columns());
        // Row numbers that only some parts have say nothing of the whole.
        for column in &mut self.columns {
            let is_in_all = before.has(&column.name) && part.has(&column.name);
            if !is_in_all && Role::of(&column.name) == Some(Role::RowNumber) {
                column.role = Some(Role::Unused);
            }
        }
    }

    /// Adds the columns that are new.
    pub fn merge(&mut self, other: &[ColumnInfo]) {
        for column in other {
            match self.matches(&column.name)[..] {
                [] => self.push(column.clone()),
                [at] => self.columns[at].kind = self.columns[at].kind.max(column.kind),
                _ => {}
            }
        }
    }
}
