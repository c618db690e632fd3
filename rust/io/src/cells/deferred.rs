//! Cells of text that are parsed only in the rows that turn out to be needed.

use ranktally_core::Result;

use super::printed::has_words;
use super::{Builder, Column, ColumnSpec, SEPARATORS};

#[derive(Clone, Debug, Default)]
pub struct DeferredCells {
    /// A line break follows each cell.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl DeferredCells {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ends: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, cell: &[u8]) {
        self.bytes.extend_from_slice(cell);
        self.ends.push(self.bytes.len());
        self.bytes.push(b'\n');
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    fn cell(&self, row: usize) -> &[u8] {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before] + 1);
        &self.bytes[start..self.ends[row]]
    }

    /// A column of some rows, which rise. An error's case is its row among all.
    pub fn parse(&self, spec: &ColumnSpec, rows: &[usize]) -> Result<Column> {
        let mut builder = Builder::within(spec, &self.bytes);
        for &row in rows {
            let parsed = builder.text_cell(self.cell(row));
            parsed.map_err(|error| error.in_column(&spec.name).in_case(row))?;
        }
        // The separator is that of the whole column, so a row that is not needed may still set it.
        if rows.len() < self.len() && self.may_change_separator(spec) {
            for row in (0..self.len()).filter(|row| rows.binary_search(row).is_err()) {
                builder.note_separator(self.cell(row));
            }
        }
        Ok(builder.finish())
    }

    fn may_change_separator(&self, spec: &ColumnSpec) -> bool {
        let is_current = |&&byte: &&u8| Some(byte) == spec.syntax.separator;
        let mut better = SEPARATORS.iter().take_while(|byte| !is_current(byte));
        !spec.syntax.is_given
            && has_words(&self.bytes)
            && better.any(|&byte| memchr::memchr(byte, &self.bytes).is_some())
    }
}
