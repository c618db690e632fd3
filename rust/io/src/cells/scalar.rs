//! One id or one number, from text.

use ranktally_core::ids::{Id, excerpt};
use ranktally_core::{Error, Result, bail};

use super::spec::{ColumnSpec, ColumnType};
use super::syntax::Marks;
use crate::columns::is_null;
use crate::options::Spelling;

/// Whether the text is an integer such as `12,345,678`, with at least one mark.
pub fn is_grouped_by_thousands(text: &[u8], mark: u8) -> bool {
    let mut groups = text.strip_prefix(b"-").unwrap_or(text).split(|&byte| byte == mark);
    let is_digits = |group: &[u8]| group.iter().all(u8::is_ascii_digit);
    let is_first = |group: &[u8]| matches!(group, [b'1'..=b'9', ..]) && group.len() <= 3;
    text.contains(&mark)
        && groups.next().is_some_and(|first| is_first(first) && is_digits(first))
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// Whether the text is a number such as `0.25`.
#[inline]
pub fn is_fraction(text: &[u8]) -> bool {
    matches!(text, [b'0'..=b'9', b'.', ..] | [_, b'0'..=b'9', b'.', ..])
        && fast_float2::parse::<f64, _>(text).is_ok()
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

/// A number's last point or comma is its decimal mark, which is added to `marks`.
#[inline]
pub fn number(text: &[u8], marks: &mut Marks) -> Result<f64> {
    match fast_float2::parse::<f64, _>(text) {
        Ok(value) if value.abs() < 9e15 => {
            if !marks.contains(Marks::POINT) && text.contains(&b'.') {
                *marks |= Marks::POINT;
            }
            Ok(value)
        }
        _ => unusual_number(text.trim_ascii(), marks),
    }
}

fn unusual_number(text: &[u8], marks: &mut Marks) -> Result<f64> {
    if is_null(text) {
        return Ok(f64::NAN);
    }
    for (word, value) in [("false", 0.0), ("no", 0.0), ("true", 1.0), ("yes", 1.0)] {
        if text.eq_ignore_ascii_case(word.as_bytes()) {
            return Ok(value);
        }
    }
    if let Id::Int(value) = Id::from_text(text) {
        return exact_float(value);
    }
    let mut plain = text.to_vec();
    if let Some(at) = text.iter().rposition(|byte| b".,".contains(byte)) {
        let (grouping, seen) = match text[at] {
            b'.' => (b',', Marks::POINT),
            _ if is_grouped_by_thousands(text, b',') => (b'.', Marks::UNSURE_COMMA),
            _ => (b'.', Marks::DECIMAL_COMMA),
        };
        *marks |= seen;
        plain[at] = b'_';
        if is_grouped_by_thousands(&text[..at], grouping) {
            plain.retain(|&byte| byte != grouping);
        }
        let mark = plain.len() - (text.len() - at);
        plain[mark] = b'.';
    }
    fast_float2::parse(plain)
        .map_err(|_| Error::value(format!("'{}' is not a number", excerpt(text))))
}

#[inline]
pub fn id<'a>(text: &'a [u8], spec: &ColumnSpec) -> Result<Id<'a>> {
    let id = Id::from_text(text);
    if matches!(id, Id::Int(_)) {
        return Ok(id);
    }
    check_utf8(text)?;
    let is_label = spec.is_label();
    if matches!(text, b"..." | b"\xE2\x80\xA6") && !is_label {
        bail!(
            "'...' stands where part of the list was left out when it was printed; write lists \
             with .tolist(), or to Parquet"
        );
    }
    let is_literal = spec.spelling == Spelling::Text;
    let is_spreadsheet_error =
        matches!(text, b"#DIV/0!" | b"#VALUE!" | b"#REF!" | b"#NAME?" | b"#NUM!" | b"#NULL!");
    if is_spreadsheet_error && !is_literal && spec.kind != ColumnType::Label {
        bail!("{} is a spreadsheet's error, not an id; fix the cell", excerpt(text));
    }
    let has_null_words = !is_literal && !is_label && spec.kind != ColumnType::Key;
    if matches!(text, b"" | b"-1") || has_null_words && is_null(text) {
        return Ok(Id::Pad);
    }
    if is_literal || !matches!(text[0], b'0'..=b'9' | b'-' | b'+') {
        return Ok(id);
    }
    let id = if spec.spelling == Spelling::Number { id.as_number() } else { id };
    Ok(whole_float(text)?.unwrap_or(id))
}

pub fn check_utf8(text: &[u8]) -> Result<&str> {
    std::str::from_utf8(text).map_err(|_| {
        Error::value(format!("'{}' is not valid UTF-8; save the file as UTF-8", excerpt(text)))
    })
}

/// An integer that went through a float on its way to the file: `12.0`, `12,0`, `1.2e+01`, or as
/// Java prints it, `1.2E7`.
pub fn whole_float(text: &[u8]) -> Result<Option<Id<'static>>> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let digits = unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (whole, rest) = unsigned.split_at(digits);
    // With neither a plus sign nor a point, `12e3` is more likely a hexadecimal id.
    let exponent = rest.windows(2).position(|two| two.eq_ignore_ascii_case(b"e+"));
    let is_java = digits == 1 && rest.starts_with(b".") && rest.contains(&b'E');
    let only_zeros = matches!(rest, [b'.', zeros @ ..] | [b',', zeros @ ..]
        if zeros.iter().all(|&byte| byte == b'0') && !is_grouped_by_thousands(text, b','));
    if matches!(whole, [] | [b'0', _, ..]) || !(only_zeros || is_java || exponent.is_some()) {
        return Ok(None);
    }
    let spelled = if only_zeros { &text[..text.len() - rest.len()] } else { text };
    let parsed = fast_float2::parse::<f64, _>(spelled).ok();
    let parsed = parsed.or_else(|| number(spelled, &mut Marks::empty()).ok());
    let Some(value) = parsed.filter(|value| value.fract() == 0.0) else { return Ok(None) };
    // A spreadsheet cuts numbers short in this form from 12 digits up, and torch prints 4 decimals.
    let is_cut =
        |shown: usize| (value.abs() >= 1e11 || shown > 4) && shown as f64 <= value.abs().log10();
    if exponent.is_some_and(is_cut) {
        bail!(
            "the id {} has lost digits, as when a spreadsheet saves a long number; export ids as \
             text",
            excerpt(text)
        );
    }
    Id::from_float(value, f64::MANTISSA_DIGITS).map(Some)
}
