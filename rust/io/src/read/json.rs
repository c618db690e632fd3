//! The records of JSON Lines, and of a JSON array.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use ranktally_core::ids::{Id, Types};
use ranktally_core::{Error, Result, bail};

use super::chunks::{Chunk, Framing};
use crate::cells::{Builder, Want};

const MOST_NAMES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Lines,
    /// Objects that follow each other, each over several lines.
    Indented,
    Array,
}

fn invalid(error: JiterError) -> Error {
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

/// A parser that can be moved past text that was read without it.
struct Cursor<'a> {
    bytes: &'a [u8],
    parser: Jiter<'a>,
}

impl<'a> Cursor<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, parser: Jiter::new(bytes).with_allow_inf_nan() }
    }

    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.parser.current_index()..]
    }
}

impl Dialect {
    /// The dialect, and where the first record starts.
    pub fn detect(start: &[u8]) -> Option<(Self, usize)> {
        let text = start.trim_ascii_start();
        let line = text.split(|&byte| byte == b'\n').next()?.trim_ascii();
        match text.split_first()? {
            (b'[', rest) if matches!(rest.trim_ascii(), [b'{', ..] | b"]") => {
                Some((Self::Array, start.len() - rest.len()))
            }
            (b'{', rest) if rest.trim_ascii_start().starts_with(b"\"") => {
                let is_whole =
                    line.len() == text.len() || Cursor::new(line).parser.next_skip().is_ok();
                Some((if is_whole { Self::Lines } else { Self::Indented }, 0))
            }
            _ => None,
        }
    }

    pub fn framing(self) -> Framing {
        if self == Self::Lines { Framing::Lines } else { Framing::Objects }
    }

    /// Calls `visit` with each record's offset; it must read the whole record.
    fn records(
        self,
        chunk: &Chunk,
        mut visit: impl FnMut(usize, &mut Cursor<'_>) -> Result<()>,
    ) -> Result<()> {
        let (bytes, mut at, mut closed) = (&chunk.bytes[..], 0, false);
        while let Some(&byte) = bytes.get(at) {
            if byte.is_ascii_whitespace() || self == Self::Array && !closed && b",]".contains(&byte)
            {
                closed |= byte == b']';
                at += 1;
                continue;
            }
            let line_end =
                (self == Self::Lines).then(|| memchr::memchr(b'\n', &bytes[at..])).flatten();
            let record = &bytes[at..line_end.map_or(bytes.len(), |length| at + length)];
            let mut cursor = Cursor::new(record);
            let visited = if closed {
                Err(Error::value("the file goes on after its array"))
            } else {
                visit(at, &mut cursor)
            };
            visited.map_err(|error| error.within(chunk.place(at)))?;
            at += record.len() - cursor.rest().len();
        }
        if self == Self::Array && chunk.is_last && !closed {
            bail!("{}: the array is never closed; was the file cut short?", chunk.place(at));
        }
        Ok(())
    }

    /// The names in the first records, since a writer may leave out those whose value is null.
    pub fn names(self, chunk: &Chunk) -> Result<Vec<String>> {
        let (mut names, mut seen) = (Vec::new(), std::collections::HashSet::new());
        self.records(chunk, |_, Cursor { parser, .. }| {
            let mut name = parser.next_object().map_err(invalid)?.map(str::to_string);
            while let Some(own) = name {
                names.extend(seen.insert(own.clone()).then_some(own));
                if names.len() > MOST_NAMES {
                    bail!("the records have more than {MOST_NAMES} names, the limit; write one record per case");
                }
                parser.next_skip().map_err(invalid)?;
                name = parser.next_key().map_err(invalid)?.map(str::to_string);
            }
            Ok(())
        })?;
        Ok(names)
    }

    /// Fills each builder from the value of its name, and returns where each row starts.
    pub fn parse(
        self,
        chunk: &Chunk,
        names: Vec<&str>,
        builders: &mut [Builder<'_>],
    ) -> Result<Vec<u32>> {
        let (mut starts, mut filled) = (Vec::new(), vec![usize::MAX; names.len()]);
        let is_shared: Vec<_> = (0..names.len())
            .map(|at| names.len() < 64 && names[at + 1..].contains(&names[at]))
            .collect();
        self.records(chunk, |start, cursor| {
            let (mut count, mut last) = (0, names.len().wrapping_sub(1));
            // Names come in the same order in each record, so the search starts after the last hit.
            let mut find = |name: &[u8]| {
                let found = (last.wrapping_add(1)..names.len())
                    .chain(0..names.len())
                    .find(|&at| names[at].as_bytes() == name);
                last = found.unwrap_or(last);
                found.map(|at| {
                    if names.len() < 64 && is_shared.contains(&true) {
                        names.iter().position(|own| *own == names[at]).unwrap_or(at)
                    } else {
                        at
                    }
                })
            };
            let mut next =
                cursor.parser.next_object().map_err(invalid)?.map(|name| find(name.as_bytes()));
            while let Some(wanted) = next {
                let Some(mut at) = wanted else {
                    cursor.parser.next_skip().map_err(invalid)?;
                    next = cursor
                        .parser
                        .next_key()
                        .map_err(invalid)?
                        .map(|name| find(name.as_bytes()));
                    continue;
                };
                let value = cursor.rest();
                loop {
                    let builder = &mut builders[at];
                    if std::mem::replace(&mut filled[at], start) == start {
                        return Err(builder
                            .field
                            .blame(Error::value("the record has this name twice")));
                    }
                    cell(cursor, builder).map_err(|error| builder.field.blame(error))?;
                    count += 1;
                    // One value can serve two roles, such as a key and a label.
                    match is_shared[at]
                        .then(|| (at + 1..names.len()).find(|&other| names[other] == names[at]))
                        .flatten()
                    {
                        Some(other) => (at, *cursor) = (other, Cursor::new(value)),
                        None => break,
                    }
                }
                next = cursor.parser.next_key().map_err(invalid)?.map(|name| find(name.as_bytes()));
            }
            if count < names.len() {
                for (builder, _) in builders.iter_mut().zip(&filled).filter(|(_, at)| **at != start)
                {
                    let absent = if builder.field.want == Want::Ranking {
                        Err(Error::value("the record lacks it; write [] for no predictions"))
                    } else {
                        builder.empty_cell()
                    };
                    absent.map_err(|error| builder.field.blame(error))?;
                }
            }
            starts.push(start as u32);
            Ok(())
        })?;
        Ok(starts)
    }
}

fn cell(cursor: &mut Cursor<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let peek = cursor.parser.peek().map_err(invalid)?;
    match peek {
        Peek::Null => {
            return cursor.parser.known_null().map_err(invalid).and_then(|()| builder.empty_cell());
        }
        Peek::String => {
            return builder.string_cell(cursor.parser.known_str().map_err(invalid)?.as_bytes());
        }
        Peek::NaN => {
            return cursor
                .parser
                .known_skip(peek)
                .map_err(invalid)
                .and_then(|()| builder.empty_cell());
        }
        Peek::Array | Peek::Object if builder.field.want == Want::Text => {
            cursor.parser.known_skip(peek).map_err(invalid)?;
            builder.string(b"[")?;
        }
        Peek::Array if builder.field.is_list() => list(cursor, builder)?,
        Peek::Object if matches!(builder.field.want, Want::Ranking | Want::Set) => {
            let parser = &mut cursor.parser;
            let mut id = parser.known_object().map_err(invalid)?;
            while let Some(name) = id {
                // JSON has only strings for names, whatever the ids were.
                builder.token(name.as_bytes())?;
                builder.attach(number(parser)?);
                id = parser.next_key().map_err(invalid)?;
            }
        }
        _ => {
            scalar(&mut cursor.parser, peek, builder)?;
            builder.end_value();
            return Ok(());
        }
    }
    builder.end_list();
    Ok(())
}

fn list(cursor: &mut Cursor<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let rest = cursor.rest();
    if rest.get(1).is_some_and(u8::is_ascii_digit)
        && let Some(end) = memchr::memchr(b']', rest)
        && builder.integers(&rest[1..end])
    {
        builder.ids().types.add(Types::INT);
        *cursor = Cursor::new(&rest[end + 1..]);
        return Ok(());
    }
    let parser = &mut cursor.parser;
    let mut element = parser.known_array().map_err(invalid)?;
    while let Some(peek) = element {
        match peek {
            Peek::Array if builder.field.want != Want::Numbers => pair(parser, builder)?,
            Peek::Object if builder.field.want != Want::Numbers => record(parser, builder)?,
            _ => scalar(parser, peek, builder)?,
        }
        element = parser.array_step().map_err(invalid)?;
    }
    Ok(())
}

fn pair(parser: &mut Jiter<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let not_a_pair = || Error::value("a list holds ids, or pairs of an id and a score");
    let id = parser.known_array().map_err(invalid)?.ok_or_else(not_a_pair)?;
    scalar(parser, id, builder)?;
    parser.array_step().map_err(invalid)?.ok_or_else(not_a_pair)?;
    builder.attach(number(parser)?);
    parser.array_step().map_err(invalid)?.map_or(Ok(()), |_| Err(not_a_pair()))
}

fn record(parser: &mut Jiter<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let (mut names, mut values) = (Vec::with_capacity(4), Vec::with_capacity(4));
    let mut name = parser.known_object().map_err(invalid)?.map(str::to_string);
    while let Some(own) = name {
        let start = parser.current_index();
        parser.next_skip().map_err(invalid)?;
        names.push(own);
        values.push(parser.slice_to_current(start));
        name = parser.next_key().map_err(invalid)?.map(str::to_string);
    }
    let (id, score) = builder.pair_order(&names)?;
    let mut value = Cursor::new(values[id]).parser;
    value.peek().map_err(invalid).and_then(|peek| scalar(&mut value, peek, builder))?;
    if let Some(score) = score {
        builder.attach(number(&mut Cursor::new(values[score]).parser)?);
    }
    Ok(())
}

fn number(parser: &mut Jiter<'_>) -> Result<f64> {
    match parser.peek().map_err(invalid)? {
        Peek::Null => parser.known_null().map(|()| f64::NAN),
        peek => parser.known_float(peek),
    }
    .map_err(invalid)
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
