//! The records of JSON Lines, of a JSON array, and of one object that maps keys to lists.

use std::collections::HashMap;
use std::sync::Mutex;

use ranktally_core::{Error, Result, bail};

use super::chunks::{Chunk, Framing};
use super::header::{TextOptions, own_role};
use super::json_cells::{Cursor, cell, invalid};
use super::schema::{ColumnInfo, DataKind, Schema};
use crate::cells::Builder;
use crate::columns::{Role, normalized, numbered};
use crate::options::{Format, InputName};

const MAX_NAMES: usize = 100_000;
const KEY: &str = "key";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Lines,
    /// Objects that follow each other, each over several lines.
    Indented,
    Array,
    /// `{key: items}`, as ranx and BEIR write.
    Mapping,
}

pub fn starts_json(start: &[u8]) -> bool {
    match start.trim_ascii_start() {
        [b'[', rest @ ..] => matches!(rest.trim_ascii(), [b'{' | b'[', ..] | b"]"),
        [b'{', rest @ ..] => rest.trim_ascii_start().starts_with(b"\""),
        _ => false,
    }
}

fn kind_of(value: &[u8]) -> DataKind {
    if matches!(value.trim_ascii_start(), [b'[' | b'{', ..]) {
        DataKind::List
    } else {
        DataKind::Text
    }
}

/// An object is a record if another follows it, or if one of its names is a column's.
fn is_record(text: &[u8], options: &TextOptions) -> bool {
    let is_column = |name: &str| {
        let is_named = |own: &String| {
            own.split('.').next().is_some_and(|root| normalized(root) == normalized(name))
        };
        Role::of(name).is_some_and(Role::marks_a_header)
            || numbered(name).is_some_and(|(stem, _)| Role::of(&stem) == Some(Role::Predictions))
            || options.named.iter().any(is_named)
    };
    let mut parser = Cursor(text).parser();
    let mut name = parser.next_object().map(|name| name.map(is_column));
    while let Ok(Some(false)) = name {
        name = parser.next_skip().and_then(|()| parser.next_key()).map(|name| name.map(is_column));
    }
    match name {
        Ok(None) => !text[parser.current_index()..].trim_ascii().is_empty(),
        other => other.is_ok(),
    }
}

impl Dialect {
    /// The dialect, and where the first record starts.
    pub fn detect(start: &[u8], options: &TextOptions) -> Result<Option<(Self, usize)>> {
        let text = start.trim_ascii_start();
        match options.format {
            Some(Format::Json) if !starts_json(start) => {
                bail!("the file does not start with a JSON object")
            }
            None | Some(Format::Json) if starts_json(start) => {}
            _ => return Ok(None),
        }
        let after_bracket = start.len() - text.len() + 1;
        if text[0] == b'[' && start[after_bracket..].trim_ascii_start().starts_with(b"[") {
            bail!(
                "this is one JSON array of lists; write a record for each case, or load it and \
                 call rank_lists"
            );
        }
        if text[0] == b'[' {
            return Ok(Some((Self::Array, after_bracket)));
        }
        if !is_record(text, options) {
            return Ok(Some((Self::Mapping, after_bracket)));
        }
        let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let is_one_line = line.len() >= text.trim_ascii().len() || Cursor(line).skip().is_ok();
        Ok(Some((if is_one_line { Self::Lines } else { Self::Indented }, 0)))
    }

    pub fn framing(self) -> Framing {
        match self {
            Self::Lines => Framing::Lines,
            Self::Mapping => Framing::Entries,
            Self::Indented | Self::Array => Framing::Objects,
        }
    }

    /// Calls `visit` with each record's offset; it must read the whole record.
    fn records(
        self,
        chunk: &Chunk,
        mut visit: impl FnMut(usize, &mut Cursor<'_>) -> Result<()>,
    ) -> Result<()> {
        let closer = match self {
            Self::Array => Some(b']'),
            Self::Mapping => Some(b'}'),
            _ => None,
        };
        let (bytes, mut at, mut closed) = (&chunk.bytes[..], 0, false);
        while let Some(&byte) = bytes.get(at) {
            let is_punctuation =
                closer.is_some_and(|closer| !closed && [b',', closer].contains(&byte));
            if byte.is_ascii_whitespace() || is_punctuation {
                closed |= Some(byte) == closer;
                at += 1;
                continue;
            }
            if closed {
                return Err(
                    Error::value("the file goes on after its last bracket").at(chunk.place(at))
                );
            }
            let line_end =
                (self == Self::Lines).then(|| memchr::memchr(b'\n', &bytes[at..])).flatten();
            let record = &bytes[at..line_end.map_or(bytes.len(), |length| at + length)];
            let mut cursor = Cursor(record);
            visit(at, &mut cursor).map_err(|error| error.at(chunk.place(at)))?;
            at += record.len() - cursor.0.len();
        }
        if closer.is_some() && chunk.is_last && !closed {
            return Err(Error::value("the first bracket is never closed; was the file cut short?")
                .at(chunk.place(at)));
        }
        Ok(())
    }

    /// The names in the first records. Later ones may have more, as a writer may leave out nulls.
    pub fn schema(self, chunk: &Chunk, input: InputName) -> Result<Schema> {
        if self == Self::Mapping {
            let role = own_role(input);
            let mut schema = Schema::new([
                ColumnInfo::with_role(KEY, DataKind::Text, Role::Key),
                ColumnInfo::with_role(role.word(), DataKind::List, role),
            ]);
            schema.is_mapping = true;
            return Ok(schema);
        }
        let found = Mutex::default();
        self.parse(chunk, &Schema::default(), &found, &[], &mut [])?;
        Ok(found.into_inner().unwrap())
    }

    /// Fills each builder from the value of its name, and returns where each row starts. Columns
    /// that `known` lacks are added to `late`. Rows for which `mask` has false are left out.
    pub fn parse(
        self,
        chunk: &Chunk,
        known: &Schema,
        late: &Mutex<Schema>,
        mask: &[bool],
        builders: &mut [Builder<'_>],
    ) -> Result<Vec<u32>> {
        let mut starts = Vec::new();
        let mut reader = RecordReader::new(known, late, builders);
        let mut mask = mask.iter();
        self.records(chunk, |start, cursor| {
            if mask.next() == Some(&false) {
                return if self == Self::Mapping { entry(cursor, &mut []) } else { cursor.skip() };
            }
            starts.push(start as u32);
            if self == Self::Mapping {
                entry(cursor, reader.builders)
            } else {
                reader.read(start, cursor)
            }
        })?;
        Ok(starts)
    }
}

/// `"key": items`
fn entry(cursor: &mut Cursor<'_>, builders: &mut [Builder<'_>]) -> Result<()> {
    let mut parser = cursor.parser();
    let key = parser.next_str().map_err(invalid)?.to_string();
    cursor.follow(&parser);
    let Some(value) = cursor.0.trim_ascii_start().strip_prefix(b":") else {
        bail!("the entry '{key}' has no value; was the file cut short?");
    };
    let value = value.trim_ascii_start();
    let mut is_read = false;
    for builder in builders {
        if builder.spec.root == KEY {
            // JSON has only strings for names, whatever the keys were.
            builder.text_cell(key.as_bytes())?;
        } else {
            *cursor = Cursor(value);
            cell(cursor, builder)?;
            is_read = true;
        }
    }
    if !is_read {
        *cursor = Cursor(value);
        cursor.skip()?;
    }
    Ok(())
}

/// What stood at one place in the last record.
#[derive(Default)]
struct Slot {
    /// The bytes before the value. Records nearly always repeat them, which then need no parsing.
    before: Vec<u8>,
    name: usize,
}

struct Name {
    column: ColumnInfo,
    /// The builders that want its value.
    takers: Vec<usize>,
}

struct RecordReader<'a, 'b> {
    known: &'a Schema,
    late: &'a Mutex<Schema>,
    builders: &'a mut [Builder<'b>],
    takers: HashMap<String, Vec<usize>>,
    names: Vec<Name>,
    numbers: HashMap<String, usize>,
    slots: Vec<Slot>,
    /// The record from which each builder was last filled.
    filled: Vec<usize>,
}

impl<'a, 'b> RecordReader<'a, 'b> {
    fn new(known: &'a Schema, late: &'a Mutex<Schema>, builders: &'a mut [Builder<'b>]) -> Self {
        let mut takers = HashMap::<_, Vec<_>>::new();
        for (at, builder) in builders.iter().enumerate() {
            takers.entry(normalized(&builder.spec.root)).or_default().push(at);
        }
        let filled = vec![usize::MAX; builders.len()];
        Self {
            known,
            late,
            builders,
            takers,
            names: Vec::new(),
            numbers: HashMap::new(),
            slots: Vec::new(),
            filled,
        }
    }

    #[inline]
    fn read(&mut self, start: usize, cursor: &mut Cursor<'_>) -> Result<()> {
        for place in 0.. {
            match self.slots.get(place).and_then(|slot| cursor.0.strip_prefix(&slot.before[..])) {
                Some(rest) => cursor.0 = rest,
                None if place > 0 && cursor.0.starts_with(b"}") => {
                    cursor.0 = &cursor.0[1..];
                    break;
                }
                None if self.read_name(place, cursor)? => {}
                None => break,
            }
            let value = cursor.0.trim_ascii_start();
            let number = self.slots[place].name;
            if kind_of(value) > self.names[number].column.kind {
                self.names[number].column.kind = kind_of(value);
                self.report(number)?;
            }
            let takers = &self.names[number].takers;
            if takers.is_empty() {
                *cursor = Cursor(value);
                cursor.skip()?;
            }
            for &at in takers {
                let builder = &mut self.builders[at];
                *cursor = Cursor(value);
                let read = match std::mem::replace(&mut self.filled[at], start) == start {
                    true => Err(Error::value("the record has this name twice")),
                    false => cell(cursor, builder),
                };
                read.map_err(|error| error.in_column(&builder.spec.name))?;
            }
        }
        for (builder, _) in
            self.builders.iter_mut().zip(&self.filled).filter(|(_, at)| **at != start)
        {
            builder.empty_cell().map_err(|error| error.in_column(&builder.spec.name))?;
        }
        Ok(())
    }

    /// False at the end of the record.
    fn read_name(&mut self, place: usize, cursor: &mut Cursor<'_>) -> Result<bool> {
        let before = cursor.0;
        let mut parser = cursor.parser();
        let name = if place == 0 { parser.next_object() } else { parser.next_key() };
        let name = name.map_err(invalid)?.map(|name| self.number_of(name));
        cursor.follow(&parser);
        let Some(name) = name else { return Ok(false) };
        self.slots.resize_with(self.slots.len().max(place + 1), Slot::default);
        self.slots[place] = Slot { before: before[..parser.current_index()].to_vec(), name };
        Ok(true)
    }

    fn number_of(&mut self, name: &str) -> usize {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        let kind =
            self.known.position(name).map_or(DataKind::Other, |at| self.known.columns()[at].kind);
        let takers = self.takers.get(&normalized(name)).cloned().unwrap_or_default();
        self.names.push(Name { column: ColumnInfo::new(name, kind), takers });
        self.numbers.insert(name.into(), self.names.len() - 1);
        self.names.len() - 1
    }

    #[cold]
    fn report(&self, number: usize) -> Result<()> {
        let mut late = self.late.lock().unwrap();
        late.merge(std::slice::from_ref(&self.names[number].column));
        if late.columns().len() > MAX_NAMES {
            bail!(
                "the records have more than {MAX_NAMES} names, the limit; write one record per case"
            );
        }
        Ok(())
    }
}
