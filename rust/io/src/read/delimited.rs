//! The records of CSV, TSV and TREC files.

use std::borrow::Cow;

use memchr::memchr;
use ranktally_core::{Error, Result, bail};
use simd_csv::ZeroCopyReaderBuilder;

use super::chunks::{Chunk, Framing};
use crate::cells::{Builder, find_places};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    Byte(u8),
    /// Runs of spaces and tabs.
    Spaces,
    /// Each line is one cell.
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub separator: Separator,
    pub has_header: bool,
}

#[inline(always)]
fn unquoted(cell: &[u8]) -> Cow<'_, [u8]> {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] if memchr(b'"', inner).is_some() => {
            // Spark puts a backslash before each quote, where others double it.
            if !memchr::memchr_iter(b'"', inner).all(|at| inner[..at].ends_with(b"\\")) {
                return simd_csv::unescape(inner, b'"');
            }
            let is_escape = |at: usize| inner[at..].starts_with(b"\\\"");
            (0..inner.len())
                .filter(|&at| !is_escape(at))
                .map(|at| inner[at])
                .collect::<Vec<_>>()
                .into()
        }
        [b'"', inner @ .., b'"'] => inner.into(),
        plain => plain.into(),
    }
}

impl Dialect {
    pub fn framing(self) -> Framing {
        if self.separator == Separator::Spaces { Framing::Lines } else { Framing::Quoted }
    }

    /// Calls `visit` with each record's offset and cells. An error's case is such an offset.
    #[inline]
    fn records(
        self,
        bytes: &[u8],
        has_quotes: bool,
        mut visit: impl FnMut(usize, &[&[u8]]) -> Result<()>,
    ) -> Result<()> {
        let mut spare: Vec<&[u8]> = Vec::new();
        let separator = match self.separator {
            Separator::Byte(byte) => byte,
            Separator::None => 0,
            Separator::Spaces => {
                let mut start = 0;
                for end in memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]) {
                    spare.clear();
                    spare.extend(
                        bytes[start..end]
                            .split(u8::is_ascii_whitespace)
                            .filter(|cell| !cell.is_empty()),
                    );
                    visit(start, &spare).map_err(|error| error.in_case(start))?;
                    start = end + 1;
                }
                return Ok(());
            }
        };
        if !has_quotes {
            return unquoted_records(bytes, separator, visit);
        }
        let mut reader = ZeroCopyReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(bytes.len().clamp(64, 32 << 10))
            .from_reader(bytes);
        let mut start = 0;
        while let Some(record) =
            reader.read_byte_record().map_err(|error| Error::value(error).in_case(start))?
        {
            // The record lives only until the next is read, so only the allocation is handed on.
            let mut cells: Vec<&[u8]> = spare.into_iter().map(|_| unreachable!()).collect();
            cells.extend(record.iter());
            visit(start, &cells).map_err(|error| error.in_case(start))?;
            start += bytes[start.min(bytes.len())..]
                .iter()
                .take_while(|byte| b"\r\n".contains(byte))
                .count()
                + record.as_slice().len();
            cells.clear();
            spare = cells.into_iter().map(|_| unreachable!()).collect();
        }
        Ok(())
    }

    /// The cells of one line, as text.
    pub fn split(self, line: &[u8]) -> Vec<String> {
        let mut names = Vec::new();
        let _ = self.records(line, true, |_, cells| {
            names.extend(
                cells
                    .iter()
                    .map(|cell| String::from_utf8_lossy(&unquoted(cell)).trim().to_string()),
            );
            Ok(())
        });
        names
    }

    /// Fills each builder from the column at its position, and returns where each row starts.
    pub fn parse(
        self,
        chunk: &Chunk,
        names: &[String],
        positions: &[usize],
        builders: &mut [Builder<'_>],
    ) -> Result<Vec<u32>> {
        if let Some(at) = memchr(0, &chunk.bytes) {
            return Err(crate::stream::damaged("it has NUL bytes").within(chunk.place(at)));
        }
        let has_quotes = memchr(b'"', &chunk.bytes).is_some();
        let width = names.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
        let mut starts = Vec::new();
        let parsed = self.records(&chunk.bytes, has_quotes, |start, cells| {
            // Most rows start with a digit and have the right width, and need no closer look.
            let is_usual = cells.len() == width && cells[0].first().is_some_and(u8::is_ascii_digit);
            if has_quotes {
                cells.iter().try_for_each(|cell| check_quotes(cell))?;
            }
            if !is_usual && !self.holds_data(cells, names, width)? {
                return Ok(());
            }
            for (builder, &position) in builders.iter_mut().zip(positions) {
                let cell = cells.get(position).copied().unwrap_or_default();
                let pushed = if has_quotes {
                    builder.text_cell(&unquoted(cell))
                } else {
                    builder.text_cell(cell)
                };
                pushed.map_err(|error| builder.field.blame(error))?;
            }
            starts.push(start as u32);
            Ok(())
        });
        parsed.map_err(|error| error.locate(|offset| chunk.place(offset)))?;
        Ok(starts)
    }

    /// False for a blank row, and for the header again where parts were joined end to end.
    fn holds_data(self, cells: &[&[u8]], names: &[String], width: usize) -> Result<bool> {
        let is_blank = |cell: &&[u8]| matches!(cell.trim_ascii(), b"" | b"\"\"");
        // With one column, a quoted empty cell is a row; pandas writes a missing value so.
        if cells.iter().all(is_blank) {
            return Ok(names.len() == 1 && cells == [b"\"\""]);
        }
        if cells.len() < width || !cells[width..].iter().all(is_blank) {
            return Err(wrong_width(cells.len(), width));
        }
        let is_name = |(cell, name): (&&[u8], &String)| {
            let cell = cell.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(cell);
            cell.len() >= name.len() && *unquoted(cell) == *name.as_bytes()
        };
        Ok(!(self.has_header && cells.iter().zip(names).all(is_name)))
    }
}

/// With no quotes there is nothing to parse, and cells can stay where they are.
#[inline(always)]
fn unquoted_records(
    bytes: &[u8],
    separator: u8,
    mut visit: impl FnMut(usize, &[&[u8]]) -> Result<()>,
) -> Result<()> {
    let (mut places, mut cells, mut row, mut start) = (Vec::new(), Vec::new(), 0, 0);
    find_places(bytes, &[separator, b'\n'], &mut places);
    places.push(bytes.len() as u32);
    for end in places.into_iter().map(|end| end as usize) {
        let cell = &bytes[std::mem::replace(&mut start, end + 1)..end];
        if bytes.get(end) == Some(&separator) {
            cells.push(cell);
            continue;
        }
        cells.push(cell.strip_suffix(b"\r").unwrap_or(cell));
        visit(row, &cells).map_err(|error| error.in_case(row))?;
        cells.clear();
        row = start;
    }
    Ok(())
}

/// A stray quote would swallow the separators and lines after it.
#[inline]
fn check_quotes(cell: &[u8]) -> Result<()> {
    match cell.trim_ascii() {
        [b'"', .., b'"'] => Ok(()),
        [b'"', rest @ ..] if !rest.contains(&b'"') => {
            bail!("a quote is never closed; was the file cut short?")
        }
        plain
            if memchr(b'\n', plain).is_some()
                || memchr::memchr_iter(b'"', plain).count() % 2 == 1 =>
        {
            bail!(
                "a cell has a stray double quote; quote the whole cell, and double the quotes within it"
            )
        }
        _ => Ok(()),
    }
}

fn wrong_width(cells: usize, width: usize) -> Error {
    let advice = if cells < width {
        "was the file cut short?"
    } else {
        "a list that holds the separator must be in quotes"
    };
    Error::value(format!("the row has {cells} cells but the table has {width} columns; {advice}"))
}
