//! The records of JSON Lines, and of a JSON array.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use ranktally_core::ids::Id;
use ranktally_core::{Error, Result, bail};

use super::chunks::{Chunk, Framing};
use crate::cells::{self, Builder, Decimal, Want, leading_integer};

use crate::layout::is_recognised;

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

/// The part of a record that has not been read yet.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.0
    }

    fn parser(&self) -> Jiter<'a> {
        Jiter::new(self.0).with_allow_inf_nan()
    }

    /// Moves past what `parser` has read.
    fn follow(&mut self, parser: &Jiter<'_>) {
        self.0 = &self.0[parser.current_index()..];
    }

    #[inline(always)]
    fn skip(&mut self) -> Result<()> {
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
                let is_whole = line.len() == text.len() || Cursor(line).skip().is_ok();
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
            let mut cursor = Cursor(record);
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
        self.records(chunk, |_, cursor| {
 let mut parser = cursor.parser();
            let mut name = parser.next_object().map_err(invalid)?.map(str::to_string);
            while let Some(own) = name {
                names.extend(seen.insert(own.clone()).then_some(own));
                if names.len() > MOST_NAMES {
                    bail!("the records have more than {MOST_NAMES} names, the limit; write one record per case");
                }
                parser.next_skip().map_err(invalid)?;
                name = parser.next_key().map_err(invalid)?.map(str::to_string);
            }
            cursor.follow(&parser);
            Ok(())
        })?;
        Ok(names)
    }

    /// Fills each builder from the value of its name, and returns where each row starts.
    pub fn parse(
        self,
        chunk: &Chunk,
        known: &[String],
        names: &[&str],
        builders: &mut [Builder<'_>],
    ) -> Result<Vec<u32>> {
        let (mut starts, mut filled) = (Vec::new(), vec![usize::MAX; names.len()]);
        // What stood before each value in the last record, and the builders that want that value.
        // Records nearly always repeat these bytes, which then need no parsing.
        let mut usual: Vec<(Vec<u8>, Vec<usize>)> = Vec::new();
        self.records(chunk, |start, cursor| {
            for number in 0.. {
                match usual
                    .get(number)
                    .and_then(|(before, _)| cursor.rest().strip_prefix(&before[..]))
                {
                    Some(rest) => cursor.0 = rest,
                    None if number > 0 && cursor.rest().starts_with(b"}") => {
                        cursor.0 = &cursor.0[1..];
                        break;
                    }
                    None => {
                        let (before, mut parser) = (cursor.rest(), cursor.parser());
                        let name =
                            if number == 0 { parser.next_object() } else { parser.next_key() }
                                .map_err(invalid)?;
                        if let Some(new) = name.filter(|name| is_recognised(name) && !known.iter().any(|own| own == name)) {
                            bail!("the record has '{new}', which the first records lack; give every record the same names");
                        }
                        let takers = name
                            .map(|name| (0..names.len()).filter(|&at| names[at] == name).collect());
                        cursor.follow(&parser);
                        let Some(takers) = takers else { break };
                        usual.resize_with(usual.len().max(number + 1), Default::default);
                        usual[number] = (before[..parser.current_index()].to_vec(), takers);
                    }
                }
                let value = cursor.rest().trim_ascii_start();
                if usual[number].1.is_empty() {
                    *cursor = Cursor(value);
                    cursor.skip()?;
                }
                for &at in &usual[number].1 {
                    let builder = &mut builders[at];
                    if std::mem::replace(&mut filled[at], start) == start {
                        return Err(builder
                            .field
                            .blame(Error::value("the record has this name twice")));
                    }
                    *cursor = Cursor(value);
                    cell(cursor, builder).map_err(|error| builder.field.blame(error))?;
                }
            }
            for (builder, _) in builders.iter_mut().zip(&filled).filter(|(_, at)| **at != start) {
                let absent = match builder.field.want {
                    Want::Ranking => {
                        Err(Error::value("the record lacks it; write [] for no predictions"))
                    }
                    _ => builder.empty_cell(),
                };
                absent.map_err(|error| builder.field.blame(error))?;
            }
            starts.push(start as u32);
            Ok(())
        })?;
        Ok(starts)
    }
}

/// Integers and lists of them are read directly, and anything else by the parser.
#[inline(always)]
fn cell(cursor: &mut Cursor<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let rest = cursor.rest();
    if let Some((value, after)) = integer(rest)
        && builder.integer_cell(value)
    {
        cursor.0 = after;
    } else if let [b'[', b'0'..=b'9', ..] = rest
        && builder.field.is_list()
        && let Some(end) = memchr::memchr(b']', rest)
        && builder.integers(&rest[1..end])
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

fn any_cell(parser: &mut Jiter<'_>, builder: &mut Builder<'_>) -> Result<()> {
    let peek = parser.peek().map_err(invalid)?;
    match peek {
        Peek::Null => {
            return parser.known_null().map_err(invalid).and_then(|()| builder.empty_cell());
        }
        Peek::String => {
            return builder.string_cell(parser.known_str().map_err(invalid)?.as_bytes());
        }
        Peek::NaN => {
            return parser.known_skip(peek).map_err(invalid).and_then(|()| builder.empty_cell());
        }
        Peek::Array | Peek::Object if builder.field.want == Want::Text => {
            parser.known_skip(peek).map_err(invalid)?;
            builder.string(b"[")?;
        }
        Peek::Array if builder.field.is_list() => list(parser, builder)?,
        Peek::Object if matches!(builder.field.want, Want::Ranking | Want::Set) => {
            builder.start_map();
            let mut id = parser.known_object().map_err(invalid)?;
            while let Some(name) = id {
                // JSON has only strings for names, whatever the ids were.
                builder.token(name.as_bytes())?;
                builder.attach(number(parser)?);
                id = parser.next_key().map_err(invalid)?;
            }
        }
        _ => {
            scalar(parser, peek, builder)?;
            builder.end_value();
            return Ok(());
        }
    }
    builder.end_list();
    Ok(())
}

fn list(parser: &mut Jiter<'_>, builder: &mut Builder<'_>) -> Result<()> {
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
    let mut value = Cursor(values[id]).parser();
    value.peek().map_err(invalid).and_then(|peek| scalar(&mut value, peek, builder))?;
    if let Some(score) = score {
        builder.attach(number(&mut Cursor(values[score]).parser())?);
    }
    Ok(())
}

fn number(parser: &mut Jiter<'_>) -> Result<f64> {
    match parser.peek().map_err(invalid)? {
        Peek::Null => parser.known_null().map(|()| f64::NAN),
        Peek::String => {
            return cells::number(parser.known_str().map_err(invalid)?.as_bytes(), Decimal::Point);
        }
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
