//! Ids as text: spans of one buffer, which several columns can share.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::column::gather_ranges;
use super::{IGNORE_INDEX, Id};
use crate::simd::prefetch;

/// No UTF-8 text holds this byte.
const PAD: &[u8] = &[0xFF];
const LENGTH_BITS: u32 = 27;
pub const MOST_ID_BYTES: usize = (1 << LENGTH_BITS) - 1;

#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
struct Span(u64);

impl Span {
    #[inline(always)]
    fn new(range: Range<usize>) -> Self {
        assert!(
            range.len() <= MOST_ID_BYTES && (range.start as u64) < 1 << (64 - LENGTH_BITS),
            "an id is too long"
        );
        Self((range.start as u64) << LENGTH_BITS | range.len() as u64)
    }

    #[inline(always)]
    fn range(self) -> Range<usize> {
        let start = (self.0 >> LENGTH_BITS) as usize;
        start..start + (self.0 as usize & MOST_ID_BYTES)
    }
}

/// What the ids may include. It spares most columns the checks that few of them need.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Holds {
    /// Text that is no number in any spelling.
    pub word: bool,
    pub pad: bool,
    pub integer: bool,
    /// The empty string, or -100.
    pub other_padding: bool,
    pub odd_number: bool,
    /// A bit for the length of each number that is nothing but digits; bit 0 for any other number.
    pub number_widths: u32,
}

/// The bit for a number among [`Holds::number_widths`].
#[inline(always)]
fn width_bit(number: &[u8]) -> u32 {
    let is_digits = number.len() < 32 && number.iter().all(u8::is_ascii_digit);
    if is_digits { 1 << number.len() } else { 1 }
}

/// Text that several columns point into.
#[derive(Debug, Default)]
struct Shared {
    bytes: Vec<u8>,
    /// If there is one, equal ids have equal spans, which are these.
    dictionary: Option<HashTable<Span>>,
    hasher: RandomState,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Spelled {
    own: Vec<u8>,
    /// If there is one, the spans point here and not into `own`.
    shared: Option<Arc<Shared>>,
    spans: Vec<Span>,
    pub holds: Holds,
}

impl Spelled {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        self.shared.as_ref().map_or(&self.own, |shared| &shared.bytes)
    }

    #[inline(always)]
    pub fn text(&self, index: usize) -> &[u8] {
        &self.bytes()[self.spans[index].range()]
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Id<'_> {
        match self.text(index) {
            PAD => Id::Pad,
            text => Id::from_text(text),
        }
    }

    /// Makes `take` copy only spans from now on.
    pub fn share(&mut self) {
        let bytes = std::mem::take(&mut self.own);
        self.shared.get_or_insert_with(|| Arc::new(Shared { bytes, ..Shared::default() }));
    }

    /// Like [`Self::share`], and what is taken then has [`Self::codes`].
    pub fn share_as_dictionary(&mut self) {
        let (bytes, hasher) = (std::mem::take(self.own()), RandomState::default());
        let mut table = HashTable::with_capacity(self.len());
        for span in &mut self.spans {
            let text = &bytes[span.range()];
            let is_same = |own: &Span| bytes[own.range()] == *text;
            let rehash = |own: &Span| hasher.hash_one(&bytes[own.range()]);
            match table.entry(hasher.hash_one(text), is_same, rehash) {
                Entry::Occupied(first) => *span = *first.get(),
                Entry::Vacant(free) => _ = free.insert(*span),
            }
        }
        self.shared = Some(Arc::new(Shared { bytes, dictionary: Some(table), hasher }));
    }

    /// The first of two steps that bring an id into the cache.
    #[inline(always)]
    pub fn prefetch_span(&self, index: usize) {
        prefetch(self.spans.as_ptr().wrapping_add(index));
    }

    #[inline(always)]
    pub fn prefetch_text(&self, index: usize) {
        let Range { start, end } = self.spans[index].range();
        prefetch(self.bytes().as_ptr().wrapping_add(start));
        prefetch(self.bytes().as_ptr().wrapping_add(end));
    }

    #[inline(always)]
    fn own(&mut self) -> &mut Vec<u8> {
        if self.shared.is_some() {
            let shared = std::mem::take(self);
            self.append(&shared, 0..shared.len());
        }
        &mut self.own
    }

    #[inline(always)]
    pub fn stash(&mut self, bytes: &[u8]) -> usize {
        let own = self.own();
        own.extend_from_slice(bytes);
        own.len() - bytes.len()
    }

    #[inline(always)]
    pub fn push_stashed(&mut self, range: Range<usize>) {
        self.holds.word = true;
        self.spans.push(Span::new(range));
    }

    /// The text is up to 19 digits, and starts with a zero that is not needed.
    #[inline(always)]
    pub fn push_stashed_digits(&mut self, range: Range<usize>) {
        self.holds.odd_number = true;
        self.holds.number_widths |= 1 << range.len();
        self.spans.push(Span::new(range));
    }

    #[inline]
    pub fn push(&mut self, id: Id<'_>) {
        let start = self.own().len();
        match id {
            Id::Int(value) => {
                self.holds.integer = true;
                self.holds.other_padding |= value == IGNORE_INDEX.into();
                self.own.extend(itoa::Buffer::new().format(value).as_bytes());
                self.holds.number_widths |=
                    if value < 0 { 1 } else { 1 << (self.own.len() - start) };
            }
            Id::Text(text) => {
                let is_number = matches!(id.as_number(), Id::Int(_));
                self.holds.other_padding |= text.is_empty();
                self.holds.word |= !is_number;
                self.holds.odd_number |= is_number;
                if is_number {
                    self.holds.number_widths |= width_bit(text);
                }
                self.own.extend_from_slice(text);
            }
            Id::Pad => {
                self.holds.pad = true;
                self.own.extend_from_slice(PAD);
            }
        }
        self.spans.push(Span::new(start..self.own.len()));
    }

    fn add_holds(&mut self, theirs: Holds) {
        let ours = self.holds;
        self.holds = Holds {
            word: ours.word | theirs.word,
            pad: ours.pad | theirs.pad,
            integer: ours.integer | theirs.integer,
            other_padding: ours.other_padding | theirs.other_padding,
            odd_number: ours.odd_number | theirs.odd_number,
            number_widths: ours.number_widths | theirs.number_widths,
        };
    }

    pub fn append(&mut self, other: &Self, range: Range<usize>) {
        self.add_holds(other.holds);
        self.copy_in(other.bytes(), &other.spans[range]);
    }

    fn copy_in(&mut self, bytes: &[u8], spans: &[Span]) {
        self.own().reserve(spans.iter().map(|span| span.range().len()).sum());
        self.spans.reserve(spans.len());
        // Ids that stand side by side are copied together.
        let mut run = 0..0;
        for (at, span) in spans.iter().enumerate() {
            if let Some(later) = spans.get(at + 16) {
                prefetch(bytes.as_ptr().wrapping_add(later.range().start));
            }
            let range = span.range();
            if range.start != run.end {
                self.own.extend_from_slice(&bytes[run]);
                run = range.start..range.start;
            }
            let start = self.own.len() + run.len();
            self.spans.push(Span::new(start..start + range.len()));
            run.end = range.end;
        }
        self.own.extend_from_slice(&bytes[run]);
    }

    /// A column with these spans of this one's text.
    fn with_spans(&self, spans: Vec<Span>) -> Self {
        let mut taken = Self { holds: self.holds, ..Self::default() };
        match &self.shared {
            Some(shared) => (taken.shared, taken.spans) = (Some(shared.clone()), spans),
            None => taken.copy_in(&self.own, &spans),
        }
        taken
    }

    pub fn take(&self, indices: impl Iterator<Item = usize>) -> Self {
        // Finding every span first lets their cache misses overlap.
        self.with_spans(indices.map(|index| self.spans[index]).collect())
    }

    pub fn take_ranges(&self, ranges: impl Iterator<Item = Range<usize>>, count: usize) -> Self {
        self.with_spans(gather_ranges(&self.spans, ranges, count))
    }

    /// For a column that was taken from a dictionary: an integer for each of its ids, and one for
    /// each of `others`, that are equal if the ids are.
    pub fn codes<'a>(&self, others: impl Iterator<Item = &'a [u8]>) -> Option<(&[i64], Vec<i64>)> {
        let Shared { bytes, dictionary, hasher } = self.shared.as_deref()?;
        let table = dictionary.as_ref()?;
        // Hashing all first leaves a loop so short that its cache misses overlap.
        let hashed: Vec<_> = others.map(|text| (hasher.hash_one(text), text)).collect();
        let code = |(hash, text): (u64, &[u8])| {
            let found = table.find(hash, |span| bytes[span.range()] == *text);
            found.map_or(i64::MAX, |span| span.0 as i64)
        };
        Some((bytemuck::cast_slice(&self.spans), hashed.into_iter().map(code).collect()))
    }

    #[inline]
    pub fn find(&self, range: Range<usize>, text: &[u8]) -> Option<usize> {
        // Ids tend to share their start, so their ends reject most without a call to memcmp.
        let end = |text: &[u8]| text.last_chunk().map_or(0, |four| u32::from_ne_bytes(*four));
        let (bytes, wanted) = (self.bytes(), end(text));
        self.spans[range].iter().position(|span| {
            let own = &bytes[span.range()];
            end(own) == wanted && own == text
        })
    }
}
