//! Item ids and keys: integers or text, compared exactly.

mod column;
mod index;
mod keys;
mod lists;
mod spelled;

use std::fmt::{self, Display};

pub use column::Ids;
pub use index::{ABSENT, IdSet, Index, Key, KeyHasher};
pub use keys::Keys;
pub use lists::{Bounds, Lists};
pub use spelled::MOST_ID_BYTES;

use crate::{Error, Hint, Result, bail};

/// PyTorch's label for a position that is not scored. It pads, and on its own is no target.
pub const IGNORE_INDEX: i64 = -100;

/// Text that spells an integer in its one plain way is that integer, so that ids from a text file
/// meet ids from a typed one. [`Types`] keeps what a typed source declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Id<'a> {
    Int(i128),
    Text(&'a [u8]),
    Pad,
}

impl<'a> Id<'a> {
    #[inline]
    pub fn from_int(value: i128) -> Self {
        if value == -1 { Self::Pad } else { Self::Int(value) }
    }

    #[inline]
    pub fn from_text(text: &'a [u8]) -> Self {
        let (sign, digits) = match text {
            [b'0'] => return Self::Int(0),
            // The string "-1" is an id like any other; only the number pads.
            b"-1" => return Self::Text(text),
            [b'1'..=b'9', ..] => (1, text),
            [b'-', b'1'..=b'9', ..] => (-1, &text[1..]),
            _ => return Self::Text(text),
        };
        if digits.len() > 20 || !digits.iter().all(u8::is_ascii_digit) {
            return Self::Text(text);
        }
        let (head, last) = digits.split_at(digits.len() - 1);
        let head = head.iter().fold(0u64, |sum, digit| sum * 10 + u64::from(digit - b'0'));
        let value = sign * (i128::from(head) * 10 + i128::from(last[0] - b'0'));
        Self::checked_int(value).unwrap_or(Self::Text(text))
    }

    /// A quick test that most text ids pass, and that no number in any spelling does, nor any
    /// word for a missing value.
    #[inline(always)]
    pub fn is_plain_text(text: &[u8]) -> bool {
        let letters = |four: &[u8; 4]| (u32::from_ne_bytes(*four) & 0x4040_4040).count_ones();
        // A hash starts with a digit or a letter by chance, so that is not asked first.
        if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
            let letters = |eight: &[u8; 8]| u64::from_ne_bytes(*eight) & 0x4040_4040_4040_4040;
            // Where the ends overlap, one letter would count twice.
            let both = letters(first) | if text.len() >= 16 { letters(last) >> 1 } else { 0 };
            if both & both.wrapping_sub(1) != 0 {
                return true;
            }
        }
        match text {
            [] => false,
            [b'n' | b'N', ..] => text.len() > 4,
            [first, ..] if first.is_ascii_alphabetic() => true,
            _ => {
                text.len() > 4
                    && text
                        .first_chunk()
                        .into_iter()
                        .chain(text.last_chunk())
                        .any(|four| letters(four) > 1)
            }
        }
    }

    /// Whether the text is a number such as `0123`.
    #[inline(always)]
    pub fn is_zero_padded(text: &[u8]) -> bool {
        matches!(text, [b'0', _, ..]) && text.len() < 20 && text.iter().all(u8::is_ascii_digit)
    }

    #[inline]
    pub fn checked_int(value: i128) -> Option<Self> {
        (i128::from(i64::MIN)..=i128::from(u64::MAX))
            .contains(&value)
            .then(|| Self::from_int(value))
    }

    /// A whole float, if a float with `digits` binary digits cannot have rounded it.
    #[inline]
    pub fn from_float(value: f64, digits: u32) -> Result<Self> {
        if value as i64 as f64 == value && value.abs() < (1u64 << digits) as f64 {
            return Ok(Self::from_int((value as i64).into()));
        }
        if value.fract() != 0.0 {
            bail!("{value} is not an id: ids are integers or strings. Are these scores?");
        }
        bail!(
            "the id {value:.1} is a float too large to be exact (from 2**{digits}), so it may \
             have been rounded; keep ids as integers or strings"
        )
    }

    /// The number that text such as `0123` or `12.0` stands for; any other id is itself.
    #[inline]
    pub fn as_number(self) -> Self {
        let Self::Text(text @ [b'0'..=b'9' | b'+' | b'-', ..]) = self else { return self };
        let text = text.strip_prefix(b"+").unwrap_or(text);
        let whole =
            match &text[..text.len() - text.iter().rev().take_while(|&&b| b == b'0').count()] {
                [whole @ .., b'.'] => whole,
                _ => text,
            };
        let zeros = whole.iter().take_while(|&&byte| byte == b'0').count();
        match Self::from_text(&whole[zeros.min(whole.len().saturating_sub(1))..]) {
            number @ Self::Int(_) => number,
            _ => self,
        }
    }

    /// The error for two ids that differ as text and agree as numbers.
    pub fn spelled_differently(self, other: Id<'_>) -> Error {
        Error::value(format!(
            "{self} and {other} are one number spelled in two ways, and may or may not be one id"
        ))
        .hint(Hint::set("ids", "number").because("to match them"))
        .hint(Hint::set("ids", "text").because("to keep them apart"))
    }
}

impl Display for Id<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(out, "{value}"),
            Self::Text(text) => write!(out, "'{}'", excerpt(text)),
            Self::Pad => out.write_str("-1"),
        }
    }
}

/// The start of some text of the user's, safe to print in a message.
pub fn excerpt(text: &[u8]) -> String {
    let start = String::from_utf8_lossy(&text[..text.len().min(100)]);
    let more = if text.len() > 100 { "..." } else { "" };
    format!("{}{more}", start.escape_debug().to_string().replace("\\'", "'").replace("\\\"", "\""))
}

/// The types that a source gave its ids. Text files declare none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Types {
    pub int: bool,
    pub text: bool,
}

impl Types {
    pub const INT: Self = Self { int: true, text: false };
    pub const TEXT: Self = Self { int: false, text: true };

    #[inline]
    pub fn add(&mut self, other: Self) {
        self.int |= other.int;
        self.text |= other.text;
    }

    /// Refuses integers beside strings: they would never match, and every figure would be 0.
    pub fn check(sides: &[(&str, Self)]) -> Result<()> {
        let ints = sides.iter().find(|(_, types)| types.int);
        let texts = sides.iter().find(|(_, types)| types.text);
        match (ints, texts) {
            (Some((ints, _)), Some((texts, _))) => Err(Error::wrong_type(format!(
                "there are integer ids (int) in {ints} and text ids (str) in {texts}, which never \
                 match; convert them to one type"
            ))),
            _ => Ok(()),
        }
    }
}
