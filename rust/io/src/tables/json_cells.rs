//! One JSON value as a cell.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use ranktally_core::ids::Id;
use ranktally_core::{Error, Result, bail};

use crate::cells::{Attached, Builder, ColumnType, leading_integer};
use crate::columns::normalized;

pub fn invalid(error: JiterError) -> Error {
    use JsonErrorType::*;
    Error::value(match error.error_type {
        JiterErrorType::JsonError(
            EofWhileParsingList
            | EofWhileParsingObject
            | EofWhileParsingString
            | EofWhileParsingValue,
        ) => "the record ends early; was the file cut short?".into(),
        JiterErrorType::JsonError(RecursionLimitExceeded) => {
            "the record is nested deeper than the limit of 200".into()
        }
        other => format!("this is not a valid JSON record: {other}"),
    })
}

/// The part of a record that has not been read yet.
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn parser(&self) -> Jiter<'a> {
        Jiter::new(self.0).with_allow_inf_nan()
    }

    /// Moves past what `parser` has read.
    pub fn follow(&mut self, parser: &Jiter<'_>) {
        self.0 = &self.0[parser.current_index()..];
    }

    #[inline(always)]
    pub fn skip(&mut self) -> Result<()> {
        if let Some((_, rest)) = integer(self.0) {
            self.0 = rest;
            return Ok(());
        }
        let mut parser = self.parser();
        parser.next_skip().map_err(invalid)?;
        self.follow(&parser);
        Ok(())
    }
}

/// Integers and lists of them are read directly, and anything else by the parser.
#[inline(always)]
pub fn cell(cursor: &mut Cursor<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let rest = cursor.0;
    if !builder.spec.path.is_empty() {
        let mut parser = cursor.parser();
        nested_cell(&mut parser, builder, &builder.spec.path)?;
        cursor.follow(&parser);
        return Ok(());
    }
    if let Some((value, after)) = integer(rest)
        && builder.integer_cell(value)
    {
        cursor.0 = after;
    } else if let [b'[', b'0'..=b'9', ..] = rest
        && builder.spec.is_list()
        && let Some(end) = memchr::memchr(b']', rest)
        && builder.integers(&rest[1..end]).is_some()
    {
        builder.end_list();
        cursor.0 = &rest[end + 1..];
    } else {
        let mut parser = cursor.parser();
        any_cell(&mut parser, builder)?;
        cursor.follow(&parser);
        return Ok(());
    }
    builder.ids().types.int = true;
    Ok(())
}

#[inline(always)]
fn integer(text: &[u8]) -> Option<(i64, &[u8])> {
    let (value, length) = leading_integer(text)?;
    matches!(text.get(length), Some(b',' | b'}')).then(|| (value, &text[length..]))
}

/// Follows `path` through objects. Within a list, its last name is a field of each element.
fn nested_cell(parser: &mut Jiter<'_>, builder: &mut Builder<'_>, path: &[String]) -> Result<()> {
    let peek = parser.peek().map_err(invalid)?;
    let Some((wanted, deeper)) = path.split_first().filter(|_| peek == Peek::Object) else {
        builder.field = builder.spec.path.last().map(String::as_str).filter(|_| !path.is_empty());
        return any_cell(parser, builder);
    };
    let is_wanted = |name: &str| name == wanted || normalized(name) == normalized(wanted);
    let mut is_found = false;
    let mut next = parser.known_object().map_err(invalid)?.map(is_wanted);
    while let Some(is_next) = next {
        if is_next && !is_found {
            nested_cell(parser, builder, deeper)?;
            is_found = true;
        } else {
            parser.next_skip().map_err(invalid)?;
        }
        next = parser.next_key().map_err(invalid)?.map(is_wanted);
    }
    if is_found { Ok(()) } else { builder.empty_cell() }
}

fn any_cell(parser: &mut Jiter<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let peek = parser.peek().map_err(invalid)?;
    match peek {
        Peek::Null | Peek::NaN => {
            parser.known_skip(peek).map_err(invalid)?;
            builder.empty_cell()?;
        }
        Peek::String => builder.string_cell(parser.known_str().map_err(invalid)?.as_bytes())?,
        Peek::Array | Peek::Object if builder.spec.kind == ColumnType::Raw => {
            let start = parser.current_index();
            parser.known_skip(peek).map_err(invalid)?;
            builder.string_cell(parser.slice_to_current(start))?;
        }
        Peek::Array if builder.spec.is_list() => list(parser, builder)?,
        Peek::Object if matches!(builder.spec.kind, ColumnType::Ranking | ColumnType::Set) => {
            let mut id = parser.known_object().map_err(invalid)?;
            while let Some(name) = id {
                // JSON has only strings for names, whatever the ids were.
                builder.token(name.as_bytes())?;
                attach(parser, builder, Attached::HigherIsBetter)?;
                id = parser.next_key().map_err(invalid)?;
            }
            builder.end_map();
        }
        _ => {
            scalar(parser, peek, builder)?;
            builder.end_value();
        }
    }
    Ok(())
}

fn list(parser: &mut Jiter<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let mut element = parser.known_array().map_err(invalid)?;
    while let Some(peek) = element {
        match peek {
            Peek::Array if !builder.spec.is_numeric() => pair(parser, builder)?,
            Peek::Object => record(parser, builder)?,
            _ => scalar(parser, peek, builder)?,
        }
        element = parser.array_step().map_err(invalid)?;
    }
    builder.end_list();
    Ok(())
}

fn pair(parser: &mut Jiter<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let not_a_pair = || {
        Error::value(
            "a list holds ids, or pairs of an id and a score; write one record for each case",
        )
    };
    let id = parser.known_array().map_err(invalid)?.ok_or_else(not_a_pair)?;
    scalar(parser, id, builder)?;
    parser.array_step().map_err(invalid)?.ok_or_else(not_a_pair)?;
    attach(parser, builder, Attached::Unnamed)?;
    parser.array_step().map_err(invalid)?.map_or(Ok(()), |_| Err(not_a_pair()))
}

fn record(parser: &mut Jiter<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let (mut names, mut values) = (Vec::with_capacity(4), Vec::with_capacity(4));
    let mut name = parser.known_object().map_err(invalid)?.map(str::to_string);
    while let Some(own) = name {
        let start = parser.current_index();
        parser.next_skip().map_err(invalid)?;
        names.push(own);
        values.push(parser.slice_to_current(start).trim_ascii());
        name = parser.next_key().map_err(invalid)?.map(str::to_string);
    }
    let fields = builder.record_fields(&names)?;
    let mut value = Cursor(values[fields.id]).parser();
    value.peek().map_err(invalid).and_then(|peek| scalar(&mut value, peek, builder))?;
    match fields.number {
        // A title.
        Some((at, Attached::Unnamed)) if values[at].starts_with(b"\"") => Ok(()),
        Some((at, meaning)) => attach(&mut Cursor(values[at]).parser(), builder, meaning),
        None => Ok(()),
    }
}

fn attach(parser: &mut Jiter<'_>, builder: &mut Builder<'_>, meaning: Attached) -> Result<()> {
    let number = match parser.peek().map_err(invalid)? {
        peek if builder.spec.ids_only => return parser.known_skip(peek).map_err(invalid),
        Peek::Null => parser.known_null().map(|()| f64::NAN).map_err(invalid)?,
        Peek::String => builder.number(parser.known_str().map_err(invalid)?.as_bytes())?,
        peek @ (Peek::True | Peek::False) => parser.known_bool(peek).map_err(invalid)?.into(),
        peek => parser.known_float(peek).map_err(invalid)?,
    };
    builder.attach(number, meaning);
    Ok(())
}

#[inline]
fn scalar(parser: &mut Jiter<'_>, peek: Peek, builder: &mut Builder<'_>) -> Result<()> {
    match peek {
        Peek::String => builder.string(parser.known_str().map_err(invalid)?.as_bytes()),
        Peek::Null => parser.known_null().map(|()| builder.null()).map_err(invalid),
        Peek::True | Peek::False => builder.boolean(parser.known_bool(peek).map_err(invalid)?),
        Peek::Array | Peek::Object => bail!("expected one value here, not a list or an object"),
        _ => {
            let text = parser.known_number_bytes(peek).map_err(invalid)?;
            match Id::from_text(text) {
                Id::Int(value) => builder.int(value),
                _ if text == b"-1" => builder.int(-1),
                _ => builder
                    .float(fast_float2::parse(text).map_err(Error::value)?, f64::MANTISSA_DIGITS),
            }
        }
    }
}
