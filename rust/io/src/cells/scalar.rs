//! One id or one number, from text.

use ranktally_core::ids::{Id, excerpt};
use ranktally_core::{Error, Result, bail};

use super::{Field, Spelling, Want};

/// What a column's other cells show its decimal mark to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    Unknown,
    Point,
    Comma,
}

impl Decimal {
    pub fn of<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Self {
        let shown = |cell: &[u8]| match cell[cell.iter().rposition(|byte| b".,".contains(byte))?] {
            _ if is_grouped_by_thousands(cell, b',') || is_grouped_by_thousands(cell, b'.') => None,
            b',' => Some(Self::Comma),
            _ => Some(Self::Point),
        };
        cells.filter_map(shown).next().unwrap_or(Self::Unknown)
    }
}

/// Whether the text is an integer such as `12,345,678`, with at least one mark.
pub fn is_grouped_by_thousands(text: &[u8], mark: u8) -> bool {
    let mut groups = text.strip_prefix(b"-").unwrap_or(text).split(|&byte| byte == mark);
    let is_digits = |group: &[u8]| group.iter().all(u8::is_ascii_digit);
    text.contains(&mark)
        && groups.next().is_some_and(|first| {
            matches!(first, [b'1'..=b'9', ..]) && first.len() <= 3 && is_digits(first)
        })
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// The words that pandas, R, Spark and databases write for a missing value.
pub fn is_null(text: &[u8]) -> bool {
    matches!(
        text,
        b"" | b"nan"
            | b"NaN"
            | b"None"
            | b"null"
            | b"NULL"
            | b"NA"
            | b"N/A"
            | b"n/a"
            | b"NAN"
            | b"#N/A"
            | b"<NA>"
            | b"\\N"
    )
}

pub fn exact_float(value: i128) -> Result<f64> {
    if value.unsigned_abs() <= 1 << 53 {
        return Ok(value as i64 as f64);
    }
    if value as f64 as i128 != value {
        bail!("{value} is too large to compare exactly in a table; give a rank column instead");
    }
    Ok(value as f64)
}

#[inline]
pub fn number(text: &[u8], decimal: Decimal) -> Result<f64> {
    match fast_float2::parse::<f64, _>(text) {
        Ok(value) if value.abs() < 9e15 && decimal != Decimal::Comma => Ok(value),
        _ => unusual_number(text.trim_ascii(), decimal),
    }
}

fn unusual_number(text: &[u8], decimal: Decimal) -> Result<f64> {
    let text = text
        .strip_prefix(b"tensor(")
        .and_then(|rest| rest.split(|byte| b",)".contains(byte)).next())
        .unwrap_or(text);
    if is_null(text) {
        return Ok(f64::NAN);
    }
    if let Some(truth) =
        [&b"false"[..], b"true"].iter().position(|word| text.eq_ignore_ascii_case(word))
    {
        return Ok(truth as f64);
    }
    if let Id::Int(value) = Id::from_text(text) {
        return exact_float(value);
    }
    let shown = || excerpt(text);
    if decimal == Decimal::Unknown && is_grouped_by_thousands(text, b',') {
        bail!(
            "'{}' may have a decimal comma or a thousands separator; write numbers with a decimal point",
            shown()
        );
    }
    let (mark, grouping) = match decimal {
        Decimal::Point => (b'.', b','),
        Decimal::Unknown if text.contains(&b'.') => (b'.', b','),
        _ => (b',', b'.'),
    };
    let whole = text.split(|&byte| byte == mark).next().unwrap_or_default();
    if text.contains(&grouping) && !is_grouped_by_thousands(whole, grouping) {
        bail!(
            "'{}' is not a number with the decimal mark '{}', which the column uses",
            shown(),
            char::from(mark)
        );
    }
    let plain: Vec<u8> = text
        .iter()
        .filter(|&&byte| byte != grouping)
        .map(|&byte| if byte == mark { b'.' } else { byte })
        .collect();
    fast_float2::parse(plain).map_err(|_| Error::value(format!("'{}' is not a number", shown())))
}

#[inline]
pub fn id<'a>(text: &'a [u8], field: &Field) -> Result<Id<'a>> {
    let id = Id::from_text(text);
    if matches!(id, Id::Int(_)) {
        return Ok(id);
    }
    if matches!(text, b"..." | b"\xE2\x80\xA6") {
        bail!(
            "'...' stands where part of the list was left out when it was printed; write lists with .tolist(), or to Parquet"
        );
    }
    if !text.is_ascii() && std::str::from_utf8(text).is_err() {
        bail!("the id '{}' is not valid UTF-8; save the file as UTF-8", excerpt(text));
    }
    let literal = field.spelling == Spelling::Text;
    if !literal
        && matches!(text, b"#DIV/0!" | b"#VALUE!" | b"#REF!" | b"#NAME?" | b"#NUM!" | b"#NULL!")
    {
        bail!("{} is a spreadsheet's error, not an id; mend the cell", excerpt(text));
    }
    if matches!(text, b"" | b"-1") || (!literal && field.want != Want::Key && is_null(text)) {
        return Ok(Id::Pad);
    }
    if literal || !matches!(text[0], b'0'..=b'9' | b'-' | b'+') {
        return Ok(id);
    }
    let is_list = text.iter().all(|byte| b"0123456789 ,;|".contains(byte))
        && text.iter().any(|byte| b" ;|".contains(byte));
    if is_list && field.want == Want::Ranking && field.separators.len() == 1 {
        bail!(
            "'{}' looks like a list with another separator than the first rows have; use one throughout",
            excerpt(text)
        );
    }
    Ok(whole_float(text)?.unwrap_or(if field.spelling == Spelling::Number {
        id.as_number()
    } else {
        id
    }))
}

/// An integer that went through a float on its way to the file: `12.0`, `12,0` or `1.2e+01`.
fn whole_float(text: &[u8]) -> Result<Option<Id<'static>>> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, rest) =
        unsigned.split_at(unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count());
    // Without the plus sign, `12e3` is more likely a hexadecimal id.
    let exponent = rest.windows(2).position(|two| two.eq_ignore_ascii_case(b"e+"));
    let only_zeros =
        matches!(rest, [b'.' | b',', zeros @ ..] if zeros.iter().all(|&byte| byte == b'0'));
    if matches!(whole, [] | [b'0', _, ..]) || !(only_zeros || exponent.is_some()) {
        return Ok(None);
    }
    let number = if only_zeros { &text[..text.len() - rest.len()] } else { text };
    let Some(value) = unusual_number(number, Decimal::Unknown)
        .ok()
        .or(only_zeros.then(|| fast_float2::parse(number).ok()).flatten())
    else {
        return Ok(None);
    };
    if value.fract() != 0.0 {
        return Ok(None);
    }
    // A spreadsheet cuts numbers short in this form from 12 digits up, and torch prints 4 decimals.
    let is_cut =
        |shown: usize| (value.abs() >= 1e11 || shown > 4) && shown as f64 <= value.abs().log10();
    if exponent.is_some_and(is_cut) {
        bail!(
            "the id {} has lost digits, as when a spreadsheet saves a long number; export ids as text",
            excerpt(text)
        );
    }
    Id::from_float(value, f64::MANTISSA_DIGITS).map(Some)
}
