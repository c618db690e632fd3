//! Finds the separator and the header of a delimited file, under any title.

use ranktally_core::{Result, bail};

use super::delimited::{Dialect, Separator};
use crate::layout::{is_recognised, known_roles};

const MOST_TITLE_LINES: usize = 100;
const MOST_HEADER_BYTES: usize = 1 << 20;
const SEPARATORS: [Separator; 5] = [
    Separator::Byte(b'\t'),
    Separator::Byte(b';'),
    Separator::Byte(b','),
    Separator::Byte(b'|'),
    Separator::Spaces,
];

/// What is known of a text file's header before it is opened.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The user says that there is none: columns are called 0, 1, and so on.
    pub absent: bool,
    /// Names that the user has given for columns.
    pub named: Vec<String>,
    /// The file holds targets.
    pub targets: bool,
    /// The predictions have keys, so the targets may be TREC judgements.
    pub keyed: bool,
}

type Found = (Dialect, Vec<String>, usize);

/// The dialect, the names of the columns, and where the first record starts.
pub fn find(start: &[u8], header: &Header) -> Result<Found> {
    let mut offset = 0;
    let lines = start.split_inclusive(|&byte| byte == b'\n').map(|line| {
        offset += line.len();
        (line.trim_ascii(), line, offset)
    });
    let lines: Vec<_> =
        lines.filter(|(text, ..)| !text.is_empty()).take(MOST_TITLE_LINES).collect();
    let texts: Vec<_> = lines.iter().map(|&(text, ..)| text).collect();
    if let Some(trec) = trec(&texts, header) {
        return Ok(trec);
    }
    let mut best: Option<(usize, Found)> = None;
    for (number, &(text, line, end)) in lines.iter().enumerate() {
        for separator in SEPARATORS
            .into_iter()
            .chain([Separator::None])
            .filter(|_| text.len() <= MOST_HEADER_BYTES)
        {
            let dialect = Dialect { separator, has_header: true };
            // NumPy writes a header as a comment.
            let names = dialect.split(line.strip_prefix(b"# ").unwrap_or(line));
            // Only rows of the same width show that spaces part the columns, and not the words of a
            // title or of one name.
            let is_spaced_table = || {
                let is_as_wide = |row: &&[u8]| dialect.split(row).len() == names.len();
                !text.iter().any(|byte| b"\t,;|".contains(byte))
                    && !is_recognised(&String::from_utf8_lossy(text))
                    && texts[number + 1..].iter().take(5).all(is_as_wide)
            };
            let kind = match separator {
                Separator::Byte(_) if names.len() > 1 => 2,
                Separator::Spaces if names.len() > 1 && is_spaced_table() => 1,
                Separator::None => 0,
                _ => continue,
            };
            // A title such as "Predictions" loses to a header with as many known names.
            let filled = names.iter().filter(|name| !name.is_empty()).count();
            let score = 8 * known_roles(&names, &header.named) + 2 * kind + usize::from(filled > 1);
            if score >= 8 && best.as_ref().is_none_or(|(most, _)| score > *most) {
                best = Some((score, (dialect, names, end)));
            }
        }
    }
    match best {
        Some((_, found)) if !header.absent || header.targets => Ok(found),
        _ if !header.absent && texts.first().is_some_and(|text| text.len() > MOST_HEADER_BYTES) => {
            bail!("line 1: the header is longer than the limit of {} MiB", MOST_HEADER_BYTES >> 20)
        }
        _ => Ok(unrecognised(&texts, lines.first().map_or(0, |&(.., end)| end), header)),
    }
}

/// A file with no known name in it has no header, or one that the user is going to be shown.
fn unrecognised(lines: &[&[u8]], first_end: usize, header: &Header) -> Found {
    let is_even = |&separator: &Separator| {
        let mut widths = lines
            .iter()
            .take(20)
            .map(|line| Dialect { separator, has_header: false }.split(line).len());
        widths.next().is_some_and(|first| {
            first > 1 && widths.take(if header.absent { 20 } else { 0 }).all(|width| width >= first)
        })
    };
    let bracketed = lines.first().is_some_and(|line| line.starts_with(b"["));
    let separator = SEPARATORS[..4]
        .iter()
        .copied()
        .find(is_even)
        .filter(|_| !bracketed)
        .unwrap_or(Separator::None);
    let has_header = !(header.absent || header.targets && separator == Separator::None);
    let dialect = Dialect { separator, has_header };
    let names = dialect.split(lines.first().copied().unwrap_or_default());
    match has_header {
        true => (dialect, names, first_end),
        false => (dialect, (0..names.len()).map(|at| at.to_string()).collect(), 0),
    }
}

/// A run is `query Q0 doc rank score tag`, and judgements are `query 0 doc relevance`.
fn trec(lines: &[&[u8]], header: &Header) -> Option<Found> {
    let dialect = Dialect { separator: Separator::Spaces, has_header: false };
    let names: &[&str] = match header.targets {
        true if header.keyed => &["query", "iteration", "doc", "relevance"],
        true => return None,
        // As in trec_eval, the rank column is not read.
        false => &["query", "iteration", "doc", "unused", "score", "tag"],
    };
    let is_trec = |line: &&[u8]| {
        let cells = dialect.split(line);
        let is_number = |at: usize| cells[at].parse::<f64>().is_ok();
        cells.len() == names.len()
            && !cells[0].contains([',', ';'])
            && (cells[1].eq_ignore_ascii_case("q0")
                || cells[1].parse::<f64>().is_ok_and(|round| header.targets || round == 0.0))
            && is_number(3)
            && (header.targets || is_number(4) && (cells[1] != "0" || !is_number(5)))
    };
    let named_by_position = header.absent && !header.named.is_empty();
    (!lines.is_empty() && lines.iter().take(3).all(is_trec) && !named_by_position)
        .then(|| (dialect, names.iter().map(|&name| name.into()).collect(), 0))
}
