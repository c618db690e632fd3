//! What a column is to be read as.

use super::syntax::ListSyntax;
use crate::options::Spelling;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColumnType {
    /// One id that is never empty.
    Key,
    /// One id, or none.
    #[default]
    Id,
    /// One value as text, which may be empty. No word is special.
    Label,
    /// Like a label, but a float must be a whole number.
    LogId,
    Number,
    /// A list of numbers.
    Numbers,
    /// A list of ids, perhaps each with a score.
    Ranking,
    /// One id or several, perhaps each with a gain.
    Set,
    /// An Arrow array of the column's own type; strings for a text file.
    Raw,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnSpec {
    /// As the user calls it.
    pub name: String,
    /// The table's column, and the fields that lead from there to the values.
    pub root: String,
    pub path: Vec<String>,
    pub kind: ColumnType,
    pub spelling: Spelling,
    pub syntax: ListSyntax,
    /// The scores or gains within the cells are not wanted.
    pub ids_only: bool,
    /// It is a label that rows are filtered or grouped by: dates are spelled out, and the column
    /// may be decoded as a dictionary.
    pub is_category: bool,
    /// Cells of text may be left as they are, until it is known which rows are needed.
    pub may_defer: bool,
}

impl ColumnSpec {
    pub fn new(name: &str, kind: ColumnType, spelling: Spelling) -> Self {
        Self { name: name.into(), root: name.into(), kind, spelling, ..Self::default() }
    }

    pub fn into_category(self) -> Self {
        // Version 1.0 is not to be shown as 1.
        let spelling = if self.spelling == Spelling::Auto { Spelling::Text } else { self.spelling };
        Self { kind: ColumnType::Label, spelling, is_category: true, ..self }
    }

    #[inline]
    pub fn is_list(&self) -> bool {
        matches!(self.kind, ColumnType::Numbers | ColumnType::Ranking | ColumnType::Set)
    }

    #[inline]
    pub fn is_label(&self) -> bool {
        matches!(self.kind, ColumnType::Label | ColumnType::LogId)
    }

    #[inline]
    pub fn is_numeric(&self) -> bool {
        matches!(self.kind, ColumnType::Number | ColumnType::Numbers)
    }
}
