//! A column of ids, stored in the most compact form that holds all of them.

use std::borrow::Cow;
use std::io::Write;
use std::ops::Range;

use super::{Id, Types};

/// No UTF-8 text holds this byte.
const PAD: &[u8] = &[0xFF];

#[derive(Clone, Debug, Default)]
pub struct Ids<'a> {
    store: Store<'a>,
    pub types: Types,
}

#[derive(Clone, Debug)]
enum Store<'a> {
    Signed(Cow<'a, [i64]>),
    Unsigned(Cow<'a, [u64]>),
    Spelled(Spelled),
}

impl Default for Store<'_> {
    fn default() -> Self {
        Self::Signed(Cow::Owned(Vec::new()))
    }
}

#[derive(Clone, Debug)]
struct Spelled {
    bytes: Vec<u8>,
    offsets: Vec<usize>,
    has_text: bool,
    has_pad: bool,
    has_odd_number: bool,
}

impl Spelled {
    #[inline]
    fn text(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets[index]..self.offsets[index + 1]]
    }

    #[inline]
    fn push(&mut self, id: Id<'_>) {
        match id {
            Id::Int(value) => write!(self.bytes, "{value}").expect("a Vec takes every write"),
            Id::Text(text) => {
                self.has_text = true;
                self.has_odd_number |= matches!(id.as_number(), Id::Int(_));
                self.bytes.extend_from_slice(text);
            }
            Id::Pad => {
                self.has_pad = true;
                self.bytes.extend_from_slice(PAD);
            }
        }
        self.offsets.push(self.bytes.len());
    }

    #[inline]
    fn find(&self, range: Range<usize>, text: &[u8]) -> Option<usize> {
        // Ids tend to share their start, so the last byte rejects most without a call to memcmp.
        self.offsets[range.start..=range.end].windows(2).position(|span| {
            let own = &self.bytes[span[0]..span[1]];
            (own.len() == text.len()) & (own.last() == text.last()) && own == text
        })
    }
}

impl<'a> Ids<'a> {
    /// -1 pads.
    pub fn signed(values: impl Into<Cow<'a, [i64]>>) -> Self {
        let values = values.into();
        let types = Types { int: values.iter().any(|&value| value != -1), text: false };
        Self { store: Store::Signed(values), types }
    }

    pub fn unsigned(values: impl Into<Cow<'a, [u64]>>) -> Self {
        let values = values.into();
        Self {
            types: Types { int: !values.is_empty(), text: false },
            store: Store::Unsigned(values),
        }
    }

    pub fn into_owned(self) -> Ids<'static> {
        let store = match self.store {
            Store::Signed(values) => Store::Signed(values.into_owned().into()),
            Store::Unsigned(values) => Store::Unsigned(values.into_owned().into()),
            Store::Spelled(spelled) => Store::Spelled(spelled),
        };
        Ids { store, types: self.types }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.store {
            Store::Signed(values) => values.len(),
            Store::Unsigned(values) => values.len(),
            Store::Spelled(spelled) => spelled.offsets.len() - 1,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Id<'_> {
        match &self.store {
            Store::Signed(values) => Id::from_int(values[index].into()),
            Store::Unsigned(values) => Id::Int(values[index].into()),
            Store::Spelled(spelled) => match spelled.text(index) {
                PAD => Id::Pad,
                text => Id::from_text(text),
            },
        }
    }

    #[inline]
    pub fn slice(&self, range: Range<usize>) -> impl DoubleEndedIterator<Item = Id<'_>> + Clone {
        range.map(|index| self.get(index))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Id<'_>> + Clone {
        self.slice(0..self.len())
    }

    #[inline]
    pub fn as_signed(&self) -> Option<&[i64]> {
        if let Store::Signed(values) = &self.store { Some(values) } else { None }
    }

    pub fn as_unsigned(&self) -> Option<&[u64]> {
        if let Store::Unsigned(values) = &self.store { Some(values) } else { None }
    }

    /// The storage to append small integers to, while nothing else has been pushed.
    #[inline]
    pub fn signed_mut(&mut self) -> Option<&mut Vec<i64>> {
        if let Store::Signed(values) = &mut self.store { Some(values.to_mut()) } else { None }
    }

    /// Whether the ids are to be shown as strings.
    pub fn is_text(&self) -> bool {
        self.types.text || matches!(&self.store, Store::Spelled(spelled) if spelled.has_text)
    }

    /// Whether any id is a number in an unusual spelling, such as `0123`.
    #[inline]
    pub fn has_odd_number(&self) -> bool {
        matches!(&self.store, Store::Spelled(spelled) if spelled.has_odd_number)
    }

    /// Every text id, run together.
    pub fn text_bytes(&self) -> &[u8] {
        if let Store::Spelled(spelled) = &self.store { &spelled.bytes } else { &[] }
    }

    #[inline(always)]
    pub fn push(&mut self, id: Id<'_>) {
        match (&mut self.store, id) {
            (Store::Signed(values), Id::Int(value)) if i64::try_from(value).is_ok() => {
                values.to_mut().push(value as i64);
            }
            (Store::Signed(values), Id::Pad) => values.to_mut().push(-1),
            (Store::Unsigned(values), Id::Int(value @ 0..)) => values.to_mut().push(value as u64),
            (Store::Spelled(spelled), _) => spelled.push(id),
            _ => self.widen_and_push(id),
        }
    }

    #[cold]
    fn widen_and_push(&mut self, id: Id<'_>) {
        self.store = match (&self.store, id) {
            (Store::Signed(values), Id::Int(_)) if values.iter().all(|&value| value >= 0) => {
                Store::Unsigned(values.iter().map(|&value| value as u64).collect())
            }
            _ => {
                let mut spelled = Spelled {
                    bytes: Vec::new(),
                    offsets: vec![0],
                    has_text: false,
                    has_pad: false,
                    has_odd_number: false,
                };
                self.iter().for_each(|id| spelled.push(id));
                Store::Spelled(spelled)
            }
        };
        self.push(id);
    }

    pub fn append(&mut self, other: &Ids<'_>) {
        self.types.add(other.types);
        match (self.signed_mut(), other.as_signed()) {
            (Some(values), Some(added)) => values.extend_from_slice(added),
            _ => other.iter().for_each(|id| self.push(id)),
        }
    }

    pub fn take(&self, indices: impl Iterator<Item = usize>) -> Ids<'static> {
        let mut taken: Ids<'static> = match self.as_signed() {
            Some(values) => Ids::signed(indices.map(|index| values[index]).collect::<Vec<_>>()),
            None => indices.map(|index| self.get(index)).collect(),
        };
        taken.types = self.types;
        taken
    }

    /// How many ids that are not padding stand in `range` before the first that equals `id`.
    #[inline]
    pub fn place_of(&self, range: Range<usize>, id: Id<'_>) -> Option<usize> {
        let found = match (&self.store, id) {
            (Store::Spelled(spelled), Id::Text(text)) => {
                let found = spelled.find(range.clone(), text);
                if !spelled.has_pad {
                    return found;
                }
                found?
            }
            (Store::Signed(values), Id::Int(value)) => {
                let value = i64::try_from(value).ok()?;
                values[range.clone()].iter().position(|&own| own == value)?
            }
            _ => self.slice(range.clone()).position(|own| own == id)?,
        };
        Some(self.slice(range.start..range.start + found).filter(|&own| own != Id::Pad).count())
    }
}

impl<'id> FromIterator<Id<'id>> for Ids<'_> {
    fn from_iter<I: IntoIterator<Item = Id<'id>>>(ids: I) -> Self {
        let mut column = Self::default();
        ids.into_iter().for_each(|id| column.push(id));
        column
    }
}
