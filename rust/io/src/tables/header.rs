//! Finds the delimiter and the header of a delimited file, under any title.

use ranktally_core::ids::excerpt;
use ranktally_core::{Error, Hint, Place, Result};

use super::delimited::{Delimiter, Dialect};
use super::schema::{ColumnInfo, DataKind, Header, Schema};
use crate::columns::{Role, header_score};
use crate::options::{Format, InputName, Options, ReadSettings, SourceOptions};

const MAX_TITLE_LINES: usize = 100;
const MAX_HEADER_BYTES: usize = 1 << 20;

/// What is known of a text file before it is opened.
#[derive(Clone)]
pub struct TextOptions {
    pub input: InputName,
    pub format: Option<Format>,
    header: Option<bool>,
    /// A first line that is not recognized is a row.
    no_header_by_default: bool,
    /// The names and positions that the user has given for columns.
    pub named: Vec<String>,
    plain_tabs: bool,
    pub settings: ReadSettings,
}

impl TextOptions {
    pub fn new(input: InputName, source: &SourceOptions, options: &Options) -> Self {
        let is_headerless = options.no_header && input == InputName::Predictions;
        let shared = options
            .columns
            .names()
            .filter(|_| !matches!(input, InputName::Exclude | InputName::ItemIds));
        Self {
            input,
            format: source.format,
            header: source.header.or(is_headerless.then_some(false)),
            no_header_by_default: options.no_header,
            named: source.columns.names().chain(shared).cloned().collect(),
            plain_tabs: options.plain_tabs,
            settings: options.settings,
        }
    }

    fn delimiters(&self) -> Vec<Delimiter> {
        match self.format {
            Some(Format::Csv) => vec![Delimiter::Byte(b',')],
            Some(Format::Tsv) => vec![Delimiter::Byte(b'\t')],
            _ => {
                let [tab, semicolon, comma, bar] = b"\t;,|".map(Delimiter::Byte);
                vec![tab, Delimiter::Colons, semicolon, comma, bar, Delimiter::Spaces]
            }
        }
    }

    fn positions(&self) -> impl Iterator<Item = usize> {
        self.named.iter().filter_map(|name| name.parse().ok())
    }
}

pub struct Found {
    pub dialect: Dialect,
    pub schema: Schema,
    /// Where the first row starts.
    pub skipped: usize,
}

/// A line that is not blank.
#[derive(Clone, Copy)]
struct Line<'a> {
    text: &'a [u8],
    number: usize,
    /// The lines above it that are not blank.
    filled_above: usize,
    start: usize,
}

impl Line<'_> {
    fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

pub fn find(start: &[u8], options: &TextOptions) -> Result<Found> {
    let mut offset = 0;
    let lines = start.split_inclusive(|&byte| byte == b'\n').zip(1..).map(|(text, number)| {
        offset += text.len();
        Line { text, number, filled_above: 0, start: offset - text.len() }
    });
    let is_filled = |line: &Line<'_>| line.text.iter().any(|byte| !b" \t\r\n,;".contains(byte));
    let filled = lines.filter(is_filled).zip(0..MAX_TITLE_LINES);
    let lines: Vec<_> = filled.map(|(line, filled_above)| Line { filled_above, ..line }).collect();
    if matches!(options.format, Some(Format::Lines | Format::Lists)) {
        return Ok(plain_lines(&lines, options));
    }
    if let Some(found) = trec(&lines, options) {
        return Ok(found);
    }
    if options.header != Some(false) {
        if let Some((at, delimiter)) = recognized_header(&lines, options) {
            let names = names_in(&lines[at], delimiter);
            check_titles(&lines[..at], &lines[at], delimiter, &names)?;
            return Ok(table(delimiter, &lines[at..], Header::Named, options));
        }
        if lines.first().is_some_and(|line| line.text.len() > MAX_HEADER_BYTES)
            && !options.no_header_by_default
        {
            let reason =
                format!("the header is longer than the limit of {} MiB", MAX_HEADER_BYTES >> 20);
            return Err(Error::value(reason).at(Place::Line(lines[0].number)));
        }
    }
    unrecognized(&lines, options)
}

/// NumPy writes a header as a comment.
fn names_in(line: &Line<'_>, delimiter: Delimiter) -> Vec<String> {
    delimiter.split(line.text.strip_prefix(b"# ").unwrap_or(line.text))
}

/// The line with the most known names. A title such as "Predictions" loses to a header with as
/// many.
fn recognized_header(lines: &[Line<'_>], options: &TextOptions) -> Option<(usize, Delimiter)> {
    let mut best = None;
    let mut most = 0;
    for (at, line) in
        lines.iter().enumerate().filter(|(_, line)| line.text.len() <= MAX_HEADER_BYTES)
    {
        if !line.text.iter().any(u8::is_ascii_alphabetic) && line.text.is_ascii() {
            continue;
        }
        for delimiter in options.delimiters().into_iter().chain([Delimiter::None]) {
            let names = names_in(line, delimiter);
            // Only rows of the same width show that spaces stand between the columns, and not
            // between the words of a title or of one name.
            let is_spaced_table = || {
                let is_as_wide = |row: &Line<'_>| delimiter.split(row.text).len() == names.len();
                !line.text.iter().any(|byte| b"\t,;|".contains(byte))
                    && Role::of(&String::from_utf8_lossy(line.text)).is_none()
                    && lines[at + 1..].iter().take(5).all(is_as_wide)
            };
            let likelihood = match delimiter {
                Delimiter::None => 0,
                _ if names.len() < 2 => continue,
                Delimiter::Spaces if is_spaced_table() => 1,
                Delimiter::Spaces => continue,
                _ => 2,
            };
            let known = header_score(&names, &options.named);
            // One such word in a row of a log is a title, of a song perhaps.
            if known == 1 && options.input == InputName::Log && is_log_row(line, options) {
                continue;
            }
            let filled = names.iter().filter(|name| !name.is_empty()).count();
            let score = 8 * known + 2 * likelihood + usize::from(filled > 1);
            if score >= 8 && score > most {
                most = score;
                best = Some((at, delimiter));
            }
        }
    }
    best
}

/// A line above the header is dropped only if it cannot be a row.
fn check_titles(
    titles: &[Line<'_>],
    header: &Line<'_>,
    delimiter: Delimiter,
    names: &[String],
) -> Result<()> {
    let width = names.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
    for title in titles.iter().filter(|title| !title.text.starts_with(b"#")) {
        let cells = delimiter.split(title.text);
        let filled = || cells.iter().filter(|cell| !cell.is_empty());
        let has_number = filled()
            .any(|cell| !cell.contains(char::is_alphabetic) && cell.contains(char::is_numeric));
        let could_be_row = match delimiter {
            Delimiter::None | Delimiter::Spaces => cells.len() == width && has_number,
            _ => {
                cells.len() >= width
                    && (filled().count() >= width.max(2)
                        || cells.first().is_some_and(|cell| cell.starts_with(char::is_numeric))
                            && has_number)
            }
        };
        if could_be_row {
            let reason = format!(
                "'{}' looks like a row, but the header is on line {}; move the header up, or \
                 remove the lines above it",
                excerpt(title.text.trim_ascii()),
                header.number
            );
            let hint = Hint::set("header", false).because("if there is no header");
            return Err(Error::value(reason).at(Place::Line(title.number)).hint(hint));
        }
    }
    Ok(())
}

/// The first row may itself be the one with a cell too many.
fn usual_width(lines: &[Line<'_>], delimiter: Delimiter) -> usize {
    let mut widths: Vec<_> =
        lines.iter().take(5).map(|line| delimiter.split(line.text).len()).collect();
    widths.sort_unstable();
    widths.get(widths.len() / 2).map_or(1, |&width| width.max(1))
}

/// The first of `lines` is the header, or the first row if there is none.
fn table(delimiter: Delimiter, lines: &[Line<'_>], header: Header, options: &TextOptions) -> Found {
    let line = lines.first().unwrap_or(&Line { text: b"", number: 1, filled_above: 0, start: 0 });
    let is_plain =
        options.plain_tabs && delimiter == Delimiter::Byte(b'\t') && !line.text.starts_with(b"\"");
    let format = if delimiter == Delimiter::Byte(b'\t') { Format::Tsv } else { Format::Csv };
    let delimiter = if is_plain { Delimiter::PlainTabs } else { delimiter };
    let (names, dialect, skipped) = if header == Header::Absent {
        let width = usual_width(lines, delimiter);
        let names = (0..width).map(|position| position.to_string()).collect();
        (names, Dialect::new(format, delimiter, width, &[]), line.start)
    } else {
        let names = names_in(line, delimiter);
        let width = names.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
        let dialect = Dialect::new(format, delimiter, width, &names[..width.min(names.len())]);
        (names, dialect, line.end())
    };
    let mut schema = Schema::new(
        names.into_iter().take(dialect.width()).map(|name| ColumnInfo::new(name, DataKind::Text)),
    );
    schema.header = header;
    schema.title_lines = line.filled_above;
    Found { dialect, schema, skipped }
}

/// A file with no known name in it has no header, or one that the user is going to be shown.
fn unrecognized(lines: &[Line<'_>], options: &TextOptions) -> Result<Found> {
    let is_log = options.input == InputName::Log;
    let mut rows = lines;
    if is_log && options.header != Some(true) {
        // Every row of a log has a time, and so a run of digits.
        let is_row = |line: &Line<'_>| is_log_row(line, options);
        rows = lines.iter().position(is_row).map_or(lines, |first| &lines[first..]);
    }
    let delimiter = delimiter_of(rows, options)?;
    let is_row = is_log || options.no_header_by_default || delimiter == Delimiter::None;
    let header = match options.header {
        Some(true) => Header::Named,
        None if !is_row => Header::Unrecognized { line: rows[0].number },
        _ => Header::Absent,
    };
    Ok(table(delimiter, rows, header, options))
}

fn is_log_row(line: &Line<'_>, options: &TextOptions) -> bool {
    let has_digits = |cell: &String| {
        cell.starts_with(|letter: char| letter.is_ascii_digit())
            || cell.as_bytes().windows(2).any(|two| two.iter().all(u8::is_ascii_digit))
    };
    let mut delimiters = options.delimiters().into_iter().filter(|&own| own != Delimiter::Spaces);
    !line.text.iter().any(u8::is_ascii_alphabetic)
        || delimiters.any(|delimiter| {
            let cells = delimiter.split(line.text);
            cells.iter().filter(|cell| !cell.is_empty()).count() > 1 && cells.iter().any(has_digits)
        })
}

/// The delimiter of a file whose names say nothing.
fn delimiter_of(lines: &[Line<'_>], options: &TextOptions) -> Result<Delimiter> {
    let Some(first) = lines.first() else { return Ok(Delimiter::None) };
    let is_one_list = matches!(first.text.trim_ascii(), [b'[', .., b']']);
    if is_one_list || options.input == InputName::ItemIds && options.named.is_empty() {
        return Ok(Delimiter::None);
    }
    let needed = options.positions().max().map(|last| last + 1);
    let takes_spaces = needed.is_some_and(|width| width > 1) || options.input == InputName::Log;
    let width = |delimiter: Delimiter, line: &Line<'_>| delimiter.split(line.text).len();
    let mut present = options.delimiters();
    present.retain(|&own| width(own, first) > 1 && (own != Delimiter::Spaces || takes_spaces));
    let mut even = present.clone();
    even.retain(|&own| {
        let is_as_wide = |line: &Line<'_>| width(own, line) == width(own, first);
        width(own, first) >= needed.unwrap_or(0) && lines.iter().take(20).all(is_as_wide)
    });
    let [semicolon, comma] = b";,".map(Delimiter::Byte);
    if needed.is_some() && even.starts_with(&[semicolon, comma]) {
        let reason = "the columns could be separated by commas or by semicolons; add a header line";
        return Err(
            Error::value(reason).hint(Hint::set("format", "csv").because("if it is commas"))
        );
    }
    let is_table =
        needed.is_some() || options.input == InputName::Log || options.header == Some(true);
    Ok(even.first().or(present.first().filter(|_| is_table)).copied().unwrap_or(Delimiter::None))
}

/// The role of the ids in a file that has nothing else.
pub fn own_role(input: InputName) -> Role {
    if input == InputName::Predictions { Role::Predictions } else { Role::Target }
}

fn with_roles(dialect: Dialect, columns: &[(&str, Role)], skipped: usize) -> Found {
    let column = |&(name, role): &(&str, Role)| ColumnInfo::with_role(name, DataKind::Text, role);
    Found { dialect, schema: Schema::new(columns.iter().map(column)), skipped }
}

fn plain_lines(lines: &[Line<'_>], options: &TextOptions) -> Found {
    let role = own_role(options.input);
    let columns = [("key", Role::Key), (role.word(), role)];
    let skipped = lines.first().filter(|_| options.header == Some(true)).map_or(0, Line::end);
    match options.format {
        Some(Format::Lines) => {
            with_roles(Dialect::new(Format::Lines, Delimiter::AfterKey, 2, &[]), &columns, skipped)
        }
        _ => {
            with_roles(Dialect::new(Format::Lists, Delimiter::None, 1, &[]), &columns[1..], skipped)
        }
    }
}

/// A run is `query Q0 doc rank score tag`, and judgements are `query 0 doc relevance`.
fn trec(lines: &[Line<'_>], options: &TextOptions) -> Option<Found> {
    use Role::*;
    let is_run = options.input == InputName::Predictions;
    // As in trec_eval, the rank is not read.
    let columns: &[_] = match is_run {
        true => &[
            ("query", Query),
            ("iteration", Unused),
            ("doc", Item),
            ("rank", Unused),
            ("score", Score),
            ("tag", Run),
        ],
        false => &[("query", Query), ("iteration", Unused), ("doc", Item), ("relevance", Gain)],
    };
    let mut dialect = Dialect::new(Format::Trec, Delimiter::Spaces, columns.len(), &[]);
    if options.format == Some(Format::Trec) {
        return Some(with_roles(dialect, columns, 0));
    }
    let is_described = options.format.is_some()
        || options.header == Some(true)
        || options.positions().next().is_some();
    if is_described || !matches!(options.input, InputName::Predictions | InputName::Targets) {
        return None;
    }
    let mut rows = lines
        .iter()
        .filter(|line| !line.text.starts_with(b"#"))
        .map(|line| Delimiter::Spaces.split(line.text));
    let first = rows.next()?;
    let is_trec = |cells: &Vec<String>| {
        let is_number = |at: usize| cells[at].parse::<f64>().is_ok();
        let has_width = if is_run { cells.len() >= 6 } else { cells.len() == 4 };
        has_width
            && !cells[0].contains([',', ';'])
            && cells[1].eq_ignore_ascii_case(&first[1])
            && is_number(if is_run { 4 } else { 3 })
            && (cells[1].eq_ignore_ascii_case("q0")
                || if is_run {
                    cells[1] == "0" && !is_number(5)
                } else {
                    matches!(&*cells[1], "0" | "1")
                })
    };
    if !is_trec(&first) || !rows.take(2).all(|cells| is_trec(&cells)) {
        return None;
    }
    dialect.fixed_field = Some(first[1].clone());
    Some(with_roles(dialect, columns, 0))
}
