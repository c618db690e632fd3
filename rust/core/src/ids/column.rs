//! A column of ids, stored in the most compact form that holds all of them.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::dispatch;

use super::spelled::Spelled;
use super::{IGNORE_INDEX, Id, Types};
use crate::simd::{level, prefetch};
use crate::{Error, Result};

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

impl<'a> Ids<'a> {
    /// -1 pads.
    pub fn signed(values: impl Into<Cow<'a, [i64]>>) -> Self {
        let values = values.into();
        let types = Types {
            int: values.iter().any(|&value| value != -1 && value != IGNORE_INDEX),
            text: false,
        };
        Self { store: Store::Signed(values), types }
    }

    pub fn unsigned(values: impl Into<Cow<'a, [u64]>>) -> Self {
        let values = values.into();
        Self {
            types: Types { int: !values.is_empty(), text: false },
            store: Store::Unsigned(values),
        }
    }

    /// Strings of `length` code points each, filled up with zeros, as NumPy stores them.
    pub fn from_code_points(codes: &[u32], length: usize) -> Result<Self> {
        let mut ids = Self { store: Store::Spelled(Spelled::default()), types: Types::TEXT };
        let used = |string: &[u32]| {
            string.iter().zip(1..).fold(0, |end, (&code, at)| if code == 0 { end } else { at })
                as u32
        };
        if codes.iter().fold(0, |all, code| all | code) >= 0x80 {
            for string in codes.chunks_exact(length) {
                let text: Option<String> = string[..used(string) as usize]
                    .iter()
                    .map(|&code| char::from_u32(code))
                    .collect();
                ids.push(Id::from_text(
                    text.ok_or_else(|| Error::value("an id is not valid Unicode"))?.as_bytes(),
                ));
            }
            return Ok(ids);
        }
        let bytes: Vec<u8> = codes.iter().map(|&code| code as u8).collect();
        let spelled = ids.spelled();
        spelled.stash(&bytes);
        // Strings are compared only with strings here, so none has to be looked at as a number.
        for (string, start) in codes.chunks_exact(length.max(1)).zip((0..).step_by(length.max(1))) {
            let length = used(string) as usize;
            spelled.holds.other_padding |= length == 0;
            spelled.push_stashed(start..start + length);
        }
        Ok(ids)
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
            Store::Spelled(spelled) => spelled.len(),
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
            Store::Spelled(spelled) => spelled.get(index),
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
        self.types.text || self.has_word() || self.has_odd_number()
    }

    /// Whether any id may be text that is no number in any spelling.
    pub fn has_word(&self) -> bool {
        matches!(&self.store, Store::Spelled(spelled) if spelled.holds.word)
    }

    /// Whether any id may be a number, in any spelling.
    pub fn has_number(&self) -> bool {
        !matches!(&self.store, Store::Spelled(own) if !own.holds.integer && !own.holds.odd_number)
    }

    /// Whether any id is a number in an unusual spelling, such as `0123`.
    #[inline]
    pub fn has_odd_number(&self) -> bool {
        matches!(&self.store, Store::Spelled(spelled) if spelled.holds.odd_number)
    }

    /// Whether one number may be spelled in one way here and in another there.
    #[inline]
    pub fn may_spell_differently(&self, other: &Ids<'_>) -> bool {
        let widths = |ids: &Ids<'_>| match &ids.store {
            Store::Spelled(spelled) => spelled.holds.number_widths,
            _ => u32::from(!ids.is_empty()),
        };
        let both = widths(self) | widths(other);
        // Digits that are filled up to one width have one spelling.
        (self.has_odd_number() || other.has_odd_number()) && (both == 1 || both.count_ones() > 1)
    }

    pub fn has_padding(&self) -> bool {
        match &self.store {
            Store::Signed(values) => values.contains(&-1),
            Store::Unsigned(_) => false,
            Store::Spelled(spelled) => spelled.holds.pad,
        }
    }

    /// Whether any id may be -100 or the empty string.
    pub(crate) fn may_have_other_padding(&self) -> bool {
        match &self.store {
            Store::Signed(values) => values.contains(&IGNORE_INDEX),
            Store::Unsigned(_) => false,
            Store::Spelled(spelled) => spelled.holds.other_padding,
        }
    }

    #[inline(always)]
    pub fn is_same(&self, index: usize, other: &Ids<'_>, other_index: usize) -> bool {
        match (&self.store, &other.store) {
            (Store::Signed(ours), Store::Signed(theirs)) => ours[index] == theirs[other_index],
            (Store::Spelled(ours), Store::Spelled(theirs)) => {
                ours.text(index) == theirs.text(other_index)
            }
            _ => self.get(index) == other.get(other_index),
        }
    }

    /// Lets what is taken from this column share its text instead of copying it.
    pub fn share(&mut self) {
        if let Store::Spelled(spelled) = &mut self.store {
            spelled.share();
        }
    }

    /// Like [`Self::share`], for a column from which each id will be taken several times.
    pub fn share_as_dictionary(&mut self) {
        if let Store::Spelled(spelled) = &mut self.store {
            spelled.share_as_dictionary();
        }
    }

    /// Brings the id at `later` one step nearer to the cache, and the id at `soon` all the way.
    #[inline(always)]
    pub fn prefetch(&self, later: usize, soon: usize) {
        match &self.store {
            Store::Signed(values) => prefetch(values.as_ptr().wrapping_add(later)),
            Store::Unsigned(values) => prefetch(values.as_ptr().wrapping_add(later)),
            Store::Spelled(spelled) => {
                spelled.prefetch_span(later);
                spelled.prefetch_text(soon);
            }
        }
    }

    /// Pushes text that its source declared to be a string.
    #[inline(always)]
    pub fn push_string(&mut self, text: &[u8]) {
        self.types.text |= !text.is_empty();
        if Id::is_plain_text(text) {
            let start = self.stash(text);
            self.push_stashed(start..start + text.len());
        } else {
            self.push(Id::from_text(text));
        }
    }

    /// Keeps a copy of `bytes` for [`Self::push_stashed`], and returns where it starts.
    #[inline(always)]
    pub fn stash(&mut self, bytes: &[u8]) -> usize {
        self.spelled().stash(bytes)
    }

    /// Pushes stashed text that [`Id::is_plain_text`].
    #[inline(always)]
    pub fn push_stashed(&mut self, range: Range<usize>) {
        self.spelled().push_stashed(range);
    }

    /// Pushes stashed text that [`Id::is_zero_padded`].
    #[inline(always)]
    pub fn push_stashed_digits(&mut self, range: Range<usize>) {
        self.spelled().push_stashed_digits(range);
    }

    #[inline(always)]
    fn spelled(&mut self) -> &mut Spelled {
        if !matches!(self.store, Store::Spelled(_)) {
            self.spell_out();
        }
        let Store::Spelled(spelled) = &mut self.store else { unreachable!("just spelled out") };
        spelled
    }

    #[cold]
    fn spell_out(&mut self) {
        let mut spelled = Spelled::default();
        self.iter().for_each(|id| spelled.push(id));
        self.store = Store::Spelled(spelled);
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
        match (&self.store, id) {
            (Store::Signed(values), Id::Int(_)) if values.iter().all(|&value| value >= 0) => {
                self.store = Store::Unsigned(values.iter().map(|&value| value as u64).collect());
            }
            _ => self.spell_out(),
        }
        self.push(id);
    }

    pub fn append(&mut self, other: &Ids<'_>) {
        self.append_range(other, 0..other.len());
    }

    pub fn append_range(&mut self, other: &Ids<'_>, range: Range<usize>) {
        self.types.add(other.types);
        match (self.signed_mut(), &other.store) {
            (Some(values), Store::Signed(added)) => values.extend_from_slice(&added[range]),
            (_, Store::Spelled(added)) => self.spelled().append(added, range),
            _ => other.slice(range).for_each(|id| self.push(id)),
        }
    }

    pub fn take(&self, indices: impl Iterator<Item = usize>) -> Ids<'static> {
        let store = match &self.store {
            Store::Signed(values) => Store::Signed(gather(values, indices)),
            Store::Unsigned(values) => Store::Unsigned(gather(values, indices)),
            Store::Spelled(spelled) => Store::Spelled(spelled.take(indices)),
        };
        Ids { store, types: self.types }
    }

    /// `count` is how many ids there are in all the ranges.
    pub fn take_ranges(
        &self,
        ranges: impl Iterator<Item = Range<usize>>,
        count: usize,
    ) -> Ids<'static> {
        let store = match &self.store {
            Store::Signed(values) => Store::Signed(gather_ranges(values, ranges, count).into()),
            Store::Unsigned(values) => Store::Unsigned(gather_ranges(values, ranges, count).into()),
            Store::Spelled(spelled) => Store::Spelled(spelled.take_ranges(ranges, count)),
        };
        Ids { store, types: self.types }
    }

    #[inline]
    pub fn contains(&self, range: Range<usize>, id: Id<'_>) -> bool {
        match (&self.store, id) {
            (Store::Signed(values), Id::Int(value)) => {
                i64::try_from(value).is_ok_and(|value| values[range].contains(&value))
            }
            _ => self.position(range, id).is_some(),
        }
    }

    /// How many ids stand in `range` before the first that equals `id`.
    #[inline]
    pub fn position(&self, range: Range<usize>, id: Id<'_>) -> Option<usize> {
        match (&self.store, id) {
            (Store::Signed(values), Id::Int(value)) => {
                let value = i64::try_from(value).ok()?;
                let values = &values[range];
                let skipped = if values.len() > 64 { length_without(values, value) } else { 0 };
                Some(skipped + values[skipped..].iter().position(|&own| own == value)?)
            }
            (Store::Spelled(spelled), Id::Text(text)) => spelled.find(range, text),
            (Store::Spelled(spelled), Id::Int(value)) => {
                spelled.find(range, itoa::Buffer::new().format(value).as_bytes())
            }
            _ => self.slice(range).position(|own| own == id),
        }
    }

    /// Like [`Self::position`], but padding takes no place.
    #[inline]
    pub fn place_of(&self, range: Range<usize>, id: Id<'_>) -> Option<usize> {
        let before = range.start..range.start + self.position(range, id)?;
        Some(match &self.store {
            Store::Signed(values) => values[before].iter().filter(|&&own| own != -1).count(),
            Store::Spelled(spelled) if spelled.holds.pad => {
                self.slice(before).filter(|&own| own != Id::Pad).count()
            }
            _ => before.len(),
        })
    }

    /// Integers that stand for these ids and for some of `others`, if both are text with no
    /// padding, and these were taken from a dictionary.
    pub fn codes(&self, others: &Ids<'_>, range: Range<usize>) -> Option<(&[i64], Vec<i64>)> {
        let (Store::Spelled(ours), Store::Spelled(theirs)) = (&self.store, &others.store) else {
            return None;
        };
        if [ours, theirs].iter().any(|own| own.holds.pad || own.holds.other_padding) {
            return None;
        }
        ours.codes(range.map(|index| theirs.text(index)))
    }

    /// The bytes of an id, if the column is stored as text. Equal ids have equal bytes.
    #[inline(always)]
    pub fn stored_text(&self, index: usize) -> Option<&[u8]> {
        if let Store::Spelled(spelled) = &self.store { Some(spelled.text(index)) } else { None }
    }
}

/// The length of a start of `values` that lacks `wanted`, found a vector at a time.
fn length_without(values: &[i64], wanted: i64) -> usize {
    let (blocks, _) = values.as_chunks::<32>();
    dispatch!(level(), _ => {
        let mut passed = 0;
        while passed < blocks.len() && !blocks[passed].iter().fold(false, |any, &own| any | (own == wanted)) {
            passed += 1;
        }
        32 * passed
    })
}

fn gather<T: Copy>(values: &[T], indices: impl Iterator<Item = usize>) -> Cow<'static, [T]> {
    indices.map(|index| values[index]).collect::<Vec<_>>().into()
}

pub(super) fn gather_ranges<T: Copy>(
    values: &[T],
    ranges: impl Iterator<Item = Range<usize>>,
    count: usize,
) -> Vec<T> {
    let mut gathered = Vec::with_capacity(count);
    ranges.for_each(|range| gathered.extend_from_slice(&values[range]));
    gathered
}

impl<'id> FromIterator<Id<'id>> for Ids<'_> {
    fn from_iter<I: IntoIterator<Item = Id<'id>>>(ids: I) -> Self {
        let mut column = Self::default();
        ids.into_iter().for_each(|id| column.push(id));
        column
    }
}
