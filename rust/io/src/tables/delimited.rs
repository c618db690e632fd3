//! The records of CSV, TSV and TREC files, and of plain lines.

use std::borrow::Cow;
use std::collections::HashSet;

use memchr::{memchr, memchr_iter, memmem};
use ranktally_core::ids::excerpt;
use ranktally_core::{Error, Hint, Result, bail};
use simd_csv::ZeroCopyReaderBuilder;

use super::chunks::{Chunk, Framing};
use crate::cells::{Builder, Marks, find_places};
use crate::options::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delimiter {
    Byte(u8),
    /// Tabs, with quotes as ordinary characters.
    PlainTabs,
    /// `::`, as in MovieLens.
    Colons,
    /// Runs of spaces and tabs.
    Spaces,
    /// The first space, tab or comma of a line.
    AfterKey,
    /// Each line is one cell.
    None,
}

type Visit<'a> = &'a mut dyn FnMut(usize, &[&[u8]]) -> Result<()>;

#[inline(always)]
fn unquoted(cell: &[u8]) -> Cow<'_, [u8]> {
    match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] => simd_csv::unescape(inner, b'"'),
        plain => plain.into(),
    }
}

impl Delimiter {
    fn has_quoting(self) -> bool {
        matches!(self, Self::Byte(_) | Self::None)
    }

    /// Calls `visit` with each record's offset and cells. An error's case is such an offset.
    #[inline]
    fn records(
        self,
        bytes: &[u8],
        has_quotes: bool,
        mut visit: impl FnMut(usize, &[&[u8]]) -> Result<()>,
    ) -> Result<()> {
        let byte = match self {
            Self::Byte(byte) => byte,
            Self::PlainTabs => b'\t',
            Self::None => 0,
            _ => return self.line_records(bytes, &mut visit),
        };
        if has_quotes && self.has_quoting() {
            quoted_records(bytes, byte, visit)
        } else {
            unquoted_records(bytes, byte, visit)
        }
    }

    fn line_records(self, bytes: &[u8], visit: Visit<'_>) -> Result<()> {
        let colons = memmem::Finder::new(b"::");
        let mut cells = Vec::new();
        let mut start = 0;
        for end in memchr_iter(b'\n', bytes).chain([bytes.len()]) {
            let line = bytes[start..end].trim_ascii();
            cells.clear();
            match self {
                Self::Colons => {
                    let mut from = 0;
                    for to in colons.find_iter(line).chain([line.len()]) {
                        cells.push(&line[from..to]);
                        from = to + 2;
                    }
                }
                Self::AfterKey => {
                    let mut halves = line.splitn(2, |byte| b" \t,".contains(byte));
                    cells.extend([(); 2].map(|()| halves.next().unwrap_or_default()));
                }
                _ => cells
                    .extend(line.split(u8::is_ascii_whitespace).filter(|cell| !cell.is_empty())),
            }
            visit(start, &cells).map_err(|error| error.in_case(start))?;
            start = end + 1;
        }
        Ok(())
    }

    /// The cells of one line, as text.
    pub fn split(self, line: &[u8]) -> Vec<String> {
        let mut names = Vec::new();
        let name = |cell: &&[u8]| String::from_utf8_lossy(&unquoted(cell)).trim().to_string();
        let breaks = line.iter().rev().take_while(|byte| b"\r\n".contains(byte)).count();
        // A line that is no valid record is no header either.
        let _ = self.records(&line[..line.len() - breaks], true, |_, cells| {
            names.extend(cells.iter().map(name));
            Ok(())
        });
        names
    }
}

#[derive(Clone, Debug)]
pub struct Dialect {
    pub format: Format,
    delimiter: Delimiter,
    /// The number of cells in a row, without empty ones at the end of the header.
    width: usize,
    /// Empty if there is no header, or none that could be told from a row.
    names: Vec<String>,
    name_set: HashSet<Vec<u8>>,
    /// The bytes that a row can start with if it is blank, a comment, a header or a total.
    unusual_starts: [bool; 256],
    /// The second cell of every row of a file that was recognized as TREC by it.
    pub fixed_field: Option<String>,
}

impl Dialect {
    pub fn new(format: Format, delimiter: Delimiter, width: usize, header: &[String]) -> Self {
        let has_word = header.iter().any(|name| name.contains(char::is_alphabetic));
        let names = if has_word { header.to_vec() } else { Vec::new() };
        let mut unusual_starts = [format == Format::Trec; 256];
        for &byte in b" \t\r\"\xEFTtGgSs"
            .iter()
            .chain(names.iter().filter_map(|name| name.as_bytes().first()))
        {
            unusual_starts[usize::from(byte)] = true;
        }
        let name_set = names.iter().map(|name| name.clone().into_bytes()).collect();
        Self { format, delimiter, width, names, name_set, unusual_starts, fixed_field: None }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn framing(&self) -> Framing {
        if self.delimiter.has_quoting() { Framing::Quoted } else { Framing::Lines }
    }

    pub fn has_stray_quote(&self, bytes: &[u8]) -> bool {
        let check = |_, cells: &[&[u8]]| cells.iter().try_for_each(|cell| check_quotes(cell));
        self.delimiter.has_quoting() && self.delimiter.records(bytes, true, check).is_err()
    }

    /// Fills each builder from the column at its position, and returns where each row starts.
    /// Rows for which `mask` has false are left out.
    pub fn parse(
        &self,
        chunk: &Chunk,
        positions: &[usize],
        mask: &[bool],
        builders: &mut [Builder<'_>],
    ) -> Result<Vec<u32>> {
        if let Some(at) = memchr(0, &chunk.bytes) {
            return Err(Error::damaged("it has NUL bytes").at(chunk.place(at)));
        }
        let has_quotes = memchr(b'"', &chunk.bytes).is_some()
            && (self.delimiter.has_quoting() || self.delimiter == Delimiter::Spaces);
        if self.width == 1 && has_blank_line(chunk) {
            builders.iter_mut().for_each(|builder| builder.mark(Marks::BLANK_LINE));
        }
        let mut starts = Vec::new();
        let mut mask = mask.iter();
        let parsed = self.delimiter.records(&chunk.bytes, has_quotes, |start, cells| {
            if has_quotes && self.format != Format::Trec {
                cells.iter().try_for_each(|cell| check_quotes(cell))?;
            }
            let is_usual = cells.len() == self.width
                && cells[0].first().is_some_and(|&byte| !self.unusual_starts[usize::from(byte)]);
            if !is_usual && !self.holds_data(cells)? || mask.next() == Some(&false) {
                return Ok(());
            }
            for (builder, &position) in builders.iter_mut().zip(positions) {
                let cell = cells.get(position).copied().unwrap_or_default();
                let pushed = if has_quotes {
                    builder.text_cell(&unquoted(cell))
                } else {
                    builder.text_cell(cell)
                };
                pushed.map_err(|error| error.in_column(&builder.spec.name))?;
            }
            starts.push(start as u32);
            Ok(())
        });
        parsed.map_err(|error| error.locate(|offset| Some(chunk.place(offset))))?;
        Ok(starts)
    }

    /// False for a blank row, a comment, and the header again where parts were joined end to end.
    fn holds_data(&self, cells: &[&[u8]]) -> Result<bool> {
        let is_blank = |cell: &&[u8]| matches!(cell.trim_ascii(), b"" | b"\"\"");
        if cells.iter().all(is_blank) {
            // With one column, a quoted empty cell is a row; pandas writes a missing value so.
            return Ok(self.width == 1 && cells == [b"\"\""]);
        }
        if self.format == Format::Trec {
            return self.holds_trec_data(cells);
        }
        if cells.len() < self.width || !cells[self.width..].iter().all(is_blank) {
            return Err(wrong_width(cells.len(), self.width));
        }
        if is_total(cells[0]) && cells[1..self.width].iter().any(is_blank) {
            bail!("this is a row of totals; delete it");
        }
        let texts = || {
            let cells = cells[..self.width].iter();
            cells.map(|cell| unquoted(cell.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(cell)))
        };
        let could_be_name = |text: &[u8]| self.names.iter().any(|name| name.len() == text.len());
        let is_name = |text: Cow<'_, [u8]>| {
            (self.width > 8 || could_be_name(&text)) && self.name_set.contains(&*text)
        };
        if !texts().all(is_name) {
            return Ok(true);
        }
        if texts().zip(&self.names).all(|(text, name)| *text == *name.as_bytes()) {
            return Ok(false);
        }
        if texts().collect::<HashSet<_>>().len() < self.width {
            return Ok(true);
        }
        bail!(
            "this is a second header, with the columns in another order; read the parts as \
             separate files"
        )
    }

    /// As in trec_eval, a run may have more fields.
    fn holds_trec_data(&self, cells: &[&[u8]]) -> Result<bool> {
        if cells[0].starts_with(b"#") {
            return Ok(false);
        }
        if cells.len() < self.width || cells.len() > self.width && self.width == 4 {
            return Err(wrong_width(cells.len(), self.width));
        }
        match &self.fixed_field {
            Some(fixed) if !cells[1].eq_ignore_ascii_case(fixed.as_bytes()) => {
                let reason = format!(
                    "the second field is '{}', but the first rows were taken for TREC's because \
                     theirs is '{fixed}'",
                    excerpt(cells[1])
                );
                Err(Error::value(reason)
                    .hint(Hint::set("format", "trec").because("if the file is TREC's")))
            }
            _ => Ok(true),
        }
    }
}

fn is_total(cell: &[u8]) -> bool {
    let words: [&[u8]; 4] = [b"total", b"totals", b"grand total", b"sum"];
    cell.len() < 16 && words.iter().any(|word| word.eq_ignore_ascii_case(&unquoted(cell)))
}

/// Those at the end of the file do not count.
fn has_blank_line(chunk: &Chunk) -> bool {
    let bytes = if chunk.is_last { chunk.bytes.trim_ascii_end() } else { &chunk.bytes };
    let has =
        |breaks: &[u8]| bytes.starts_with(&breaks[1..]) || memmem::find(bytes, breaks).is_some();
    has(b"\n\n") || has(b"\n\r\n")
}

fn quoted_records(
    bytes: &[u8],
    delimiter: u8,
    mut visit: impl FnMut(usize, &[&[u8]]) -> Result<()>,
) -> Result<()> {
    let mut reader = ZeroCopyReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(bytes.len().clamp(64, 32 << 10))
        .from_reader(bytes);
    let mut spare: Vec<&[u8]> = Vec::new();
    let mut start = 0;
    while let Some(record) =
        reader.read_byte_record().map_err(|error| Error::value(error).in_case(start))?
    {
        // The record lives only until the next is read, so only the allocation is handed on.
        let mut cells: Vec<&[u8]> = spare.into_iter().map(|_| unreachable!()).collect();
        cells.extend(record.iter());
        visit(start, &cells).map_err(|error| error.in_case(start))?;
        let rest = &bytes[start.min(bytes.len())..];
        start +=
            rest.iter().take_while(|byte| b"\r\n".contains(byte)).count() + record.as_slice().len();
        cells.clear();
        spare = cells.into_iter().map(|_| unreachable!()).collect();
    }
    Ok(())
}

/// With no quotes there is nothing to parse, and cells can stay where they are: 1.9x as fast as
/// the library.
#[inline(always)]
fn unquoted_records(
    bytes: &[u8],
    delimiter: u8,
    mut visit: impl FnMut(usize, &[&[u8]]) -> Result<()>,
) -> Result<()> {
    let (mut places, mut cells, mut row, mut start) = (Vec::new(), Vec::new(), 0, 0);
    find_places(bytes, &[delimiter, b'\n'], &mut places);
    places.push(bytes.len() as u32);
    for end in places.into_iter().map(|end| end as usize) {
        let cell = &bytes[std::mem::replace(&mut start, end + 1)..end];
        if bytes.get(end) == Some(&delimiter) {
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

/// A stray quote would swallow the delimiters and lines after it.
#[inline]
fn check_quotes(cell: &[u8]) -> Result<()> {
    let is_fine = match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] => {
            let mut quotes = memchr_iter(b'"', inner);
            std::iter::from_fn(|| Some((quotes.next()?, quotes.next())))
                .all(|(at, next)| next == Some(at + 1))
        }
        [b'"', rest @ ..] if !rest.contains(&b'"') => {
            bail!("a stray quote is never closed; was the file cut short?")
        }
        plain => {
            memchr(b'"', plain).is_none()
                || memchr(b'\n', plain).is_none()
                    && memchr_iter(b'"', plain).count().is_multiple_of(2)
                    && memmem::find(plain, b"\\\"").is_none()
        }
    };
    if !is_fine {
        bail!("a cell has a stray quote; quote the whole cell, and double the quotes within it");
    }
    Ok(())
}

fn wrong_width(cells: usize, width: usize) -> Error {
    let advice = if cells < width {
        "fix the row, unless the file was cut short"
    } else {
        "a list that holds the delimiter must be in quotes"
    };
    Error::value(format!("the row has {cells} cells but the table has {width} columns; {advice}"))
}
