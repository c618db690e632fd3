//! Ids as text: spans of one buffer, which several columns can share.

use std::ops::Range;
use std::sync::Arc;

use super::{IGNORE_INDEX, Id};

/// No UTF-8 text holds this byte.
const PAD: &[u8] = &[0xFF];
const LENGTH_BITS: u32 = 27;
pub const MOST_ID_BYTES: usize = (1 << LENGTH_BITS) - 1;

#[derive(Clone, Copy, Debug)]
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
}

#[derive(Clone, Debug, Default)]
pub(super) struct Spelled {
    own: Vec<u8>,
    /// If there is one, the spans point here and not into `own`.
    shared: Option<Arc<Vec<u8>>>,
    spans: Vec<Span>,
    pub holds: Holds,
}

impl Spelled {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        self.shared.as_deref().unwrap_or(&self.own)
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
        self.shared.get_or_insert_with(|| Arc::new(std::mem::take(&mut self.own)));
    }

    #[inline(always)]
    fn own(&mut self) -> &mut Vec<u8> {
        if self.shared.is_some() {
            *self = self.copied(0..self.len());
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

    #[inline]
    pub fn push(&mut self, id: Id<'_>) {
        let start = self.own().len();
        match id {
            Id::Int(value) => {
                self.holds.integer = true;
                self.holds.other_padding |= value == IGNORE_INDEX.into();
                self.own.extend(itoa::Buffer::new().format(value).as_bytes());
            }
            Id::Text(text) => {
                let is_number = matches!(id.as_number(), Id::Int(_));
                self.holds.other_padding |= text.is_empty();
                self.holds.word |= !is_number;
                self.holds.odd_number |= is_number;
                self.own.extend_from_slice(text);
            }
            Id::Pad => {
                self.holds.pad = true;
                self.own.extend_from_slice(PAD);
            }
        }
        self.spans.push(Span::new(start..self.own.len()));
    }

    pub fn extend_from(&mut self, other: &Self, indices: impl Iterator<Item = usize>) {
        let (ours, theirs) = (self.holds, other.holds);
        self.holds = Holds {
            word: ours.word | theirs.word,
            pad: ours.pad | theirs.pad,
            integer: ours.integer | theirs.integer,
            other_padding: ours.other_padding | theirs.other_padding,
            odd_number: ours.odd_number | theirs.odd_number,
        };
        // Finding every span first lets their cache misses overlap.
        let spans: Vec<_> = indices.map(|index| other.spans[index]).collect();
        for (at, span) in spans.iter().enumerate() {
            spans
                .get(at + 8)
                .inspect(|next| crate::simd::prefetch(other.bytes()[next.range()].as_ptr()));
            let start = self.stash(&other.bytes()[span.range()]);
            self.spans.push(Span::new(start..self.own.len()));
        }
    }

    fn copied(&self, indices: impl Iterator<Item = usize>) -> Self {
        let mut copy = Self::default();
        copy.extend_from(self, indices);
        copy
    }

    pub fn take(&self, indices: impl Iterator<Item = usize>) -> Self {
        if self.shared.is_none() {
            return self.copied(indices);
        }
        let spans = indices.map(|index| self.spans[index]).collect();
        Self { own: Vec::new(), shared: self.shared.clone(), spans, holds: self.holds }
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
