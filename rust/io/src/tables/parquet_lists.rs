//! The tuned path for a Parquet column of id lists, decoded straight from its pages.
//!
//! The general reader spells out two levels and a value for every id. Here a list's length comes
//! from the runs of its levels, and a dictionary is decoded once for all ids that point into it.
//! That is 1.35x as fast.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::DataType;
use bitpacking::{BitPacker, BitPacker1x};
use fearless_simd::dispatch;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use ranktally_core::ids::{Id, Ids, Lists};
use ranktally_core::simd::level;
use ranktally_core::{Error, Result, bail};

use crate::cells::{Builder, Column, ColumnSpec, ColumnType};
use crate::source::{ColumnChunks, PlainFile, decode_with};

pub struct ListReader<'a> {
    pages: SerializedPageReader<ColumnChunks>,
    spec: &'a ColumnSpec,
    kind: Type,
    /// The levels of an element that is there and of one that is null; lower ones mark no element.
    present: u32,
    null: Option<u32>,
    dictionary: Option<Arc<Ids<'static>>>,
    /// How many ids the column has in this row group.
    chunk_values: usize,
    waiting: VecDeque<PageIds>,
    /// The lengths of their rows. The last may go on in the next page.
    lengths: VecDeque<u32>,
}

/// The ids of a page that have not all been handed out.
struct PageIds {
    values: Arc<Ids<'static>>,
    /// Places among the values; `None` if each stands once, in order.
    places: Option<Vec<u32>>,
    has_nulls: bool,
    left: Range<usize>,
}

impl PageIds {
    /// The next ids, up to `count`.
    fn take(&mut self, count: usize) -> Ids<'static> {
        let range = self.left.start..self.left.end.min(self.left.start + count);
        self.left.start = range.end;
        let Some(places) = &self.places else {
            return self.values.take_ranges([range.clone()].into_iter(), range.len());
        };
        if !self.has_nulls {
            return self.values.take(places[range].iter().map(|&place| place as usize));
        }
        let id =
            |&place: &u32| if place == NULL { Id::Pad } else { self.values.get(place as usize) };
        let mut ids: Ids<'static> = places[range].iter().map(id).collect();
        ids.types = self.values.types;
        ids
    }
}

/// Stands for a null element among places in a dictionary.
const NULL: u32 = u32::MAX;

/// A few bytes can claim any number of values; writers stay far below this.
const MAX_PAGE_VALUES: usize = 1 << 28;

fn malformed() -> Error {
    Error::damaged("a page is malformed")
}

impl<'a> ListReader<'a> {
    /// `None` unless the column is a plain list of integers or strings.
    pub fn new(
        file: &PlainFile,
        chunk: &ColumnChunkMetaData,
        rows: usize,
        kind: &DataType,
        spec: &'a ColumnSpec,
    ) -> Result<Option<Self>> {
        let DataType::List(element) = kind else { return Ok(None) };
        let is_plain = |encoding| {
            matches!(
                encoding,
                Encoding::PLAIN
                    | Encoding::RLE
                    | Encoding::RLE_DICTIONARY
                    | Encoding::PLAIN_DICTIONARY
            )
        };
        let is_id =
            matches!(element.data_type(), DataType::Int32 | DataType::Int64 | DataType::Utf8);
        if !(spec.kind == ColumnType::Ranking && is_id && chunk.encodings().all(is_plain)) {
            return Ok(None);
        }
        let file = Arc::new(ColumnChunks::open(file, [chunk])?);
        let pages = decode_with(|| SerializedPageReader::new(file, chunk, rows, None))?;
        let present = chunk.column_descr().max_def_level() as u32;
        let (null, (dictionary, waiting, lengths)) =
            (element.is_nullable().then(|| present - 1), Default::default());
        Ok(Some(Self {
            pages,
            spec,
            kind: chunk.column_type(),
            present,
            null,
            dictionary,
            chunk_values: chunk.num_values().max(0) as usize,
            waiting,
            lengths,
        }))
    }

    /// The next rows, up to `most`. They stop at the end of a page, whose text they then share.
    /// There are none only at the end.
    pub fn read(&mut self, most: usize) -> Result<Column> {
        // The last row may go on in the next page.
        while self.lengths.len() < 2 && self.read_page()? {}
        let most = most.min(self.lengths.len().saturating_sub(1).max(1));
        let mut lists = Lists::default();
        let (in_page, mut wanted) = (self.waiting.front().map_or(0, |page| page.left.len()), 0);
        while lists.len() < most
            && let Some(&length) = self.lengths.front()
            && (wanted + length as usize <= in_page || lists.is_empty())
        {
            self.lengths.pop_front();
            wanted += length as usize;
            lists.bounds.push(wanted);
        }
        while lists.ids.len() < wanted {
            let page = self.waiting.front_mut().ok_or_else(malformed)?;
            let ids = page.take(wanted - lists.ids.len());
            if page.left.is_empty() {
                self.waiting.pop_front();
            }
            if lists.ids.is_empty() { lists.ids = ids } else { lists.ids.append(&ids) }
        }
        Ok(Column::of_lists(lists))
    }

    fn read_page(&mut self) -> Result<bool> {
        let Some(page) = decode_with(|| self.pages.get_next_page())? else {
            return Ok(false);
        };
        let (mut bytes, count) = (&page.buffer()[..], page.num_values() as usize);
        if count > MAX_PAGE_VALUES {
            bail!("a page has {count} values; the limit is {MAX_PAGE_VALUES}");
        }
        let mut levels = |length: Option<u32>| {
            let length =
                length.or_else(|| Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?)));
            length.and_then(|length| bytes.split_off(..length as usize)).ok_or_else(malformed)
        };
        let (repetitions, definitions) = match page {
            Page::DictionaryPage { .. } => {
                let mut ids = self.plain_values(bytes, count)?;
                if self.chunk_values / 16 > count {
                    ids.share_as_dictionary();
                }
                self.dictionary = Some(Arc::new(ids));
                return Ok(true);
            }
            Page::DataPage { .. } => (levels(None)?, levels(None)?),
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                (levels(Some(rep_levels_byte_len))?, levels(Some(def_levels_byte_len))?)
            }
        };
        let (starts, mut levels) = (row_starts(repetitions, count)?, Vec::new());
        let width = 32 - self.present.leading_zeros();
        if !matches!(Runs { bytes: definitions, width }.next(), Some(Run::Repeat(level, times)) if level == self.present && times >= count)
        {
            levels = unpack(definitions, width, count)?;
        }
        let is_element = |level: &&u32| **level == self.present || Some(**level) == self.null;
        let edges = [0]
            .into_iter()
            .chain(starts.iter().copied())
            .zip(starts.iter().copied().chain([count]));
        let mut lengths = edges.map(|(start, end)| {
            levels
                .get(start..end)
                .filter(|_| !levels.is_empty())
                .map_or(end - start, |own| own.iter().filter(is_element).count()) as u32
        });
        match (lengths.next(), self.lengths.back_mut()) {
            (Some(0), _) => {}
            (Some(rest), Some(last)) => *last += rest,
            _ => return Err(malformed()),
        }
        self.lengths.extend(lengths);

        let stored = if levels.is_empty() {
            count
        } else {
            levels.iter().filter(|&&level| level == self.present).count()
        };
        let (values, mut places) = match (page.encoding(), &self.dictionary, bytes) {
            _ if stored == 0 => (Arc::default(), None),
            (Encoding::PLAIN, ..) => (Arc::new(self.plain_values(bytes, stored)?), None),
            (
                Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY,
                Some(dictionary),
                [width @ ..32, rest @ ..],
            ) => {
                let places = unpack(rest, (*width).into(), stored)?;
                let highest =
                    dispatch!(level(), _ => places.iter().fold(0, |most, &place| place.max(most)));
                if highest as usize >= dictionary.len() {
                    return Err(malformed());
                }
                (dictionary.clone(), Some(places))
            }
            _ => return Err(malformed()),
        };
        let has_nulls = levels.iter().any(|&level| Some(level) == self.null);
        if has_nulls {
            let mut stored = places.unwrap_or_else(|| (0..stored as u32).collect()).into_iter();
            let place = |&level: &u32| {
                if level == self.present { stored.next().unwrap_or(NULL) } else { NULL }
            };
            places = Some(levels.iter().filter(is_element).map(place).collect());
        }
        let left = 0..places.as_ref().map_or(stored, Vec::len);
        if !left.is_empty() {
            self.waiting.push_back(PageIds { values, places, has_nulls, left });
        }
        Ok(true)
    }

    fn plain_values(&self, mut bytes: &[u8], count: usize) -> Result<Ids<'static>> {
        let mut builder = Builder::new(self.spec);
        match self.kind {
            Type::INT64 => {
                *builder.ids() = Ids::signed(Vec::from_iter(
                    bytes.as_chunks().0.iter().take(count).map(|&raw| i64::from_le_bytes(raw)),
                ))
            }
            Type::INT32 => {
                *builder.ids() = Ids::signed(Vec::from_iter(
                    bytes
                        .as_chunks()
                        .0
                        .iter()
                        .take(count)
                        .map(|&raw| i32::from_le_bytes(raw).into()),
                ))
            }
            _ => {
                let (whole, mut at) = (bytes, 0);
                let parts = std::iter::from_fn(|| {
                    let length =
                        u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize;
                    at += 4 + bytes.split_off(..length)?.len();
                    Some(at - length..at)
                });
                builder.parts(whole, parts.take(count), Builder::string)?;
                builder.declare_strings();
            }
        }
        let mut ids = builder.finish().lists.ids;
        ids.share();
        if ids.len() == count { Ok(ids) } else { Err(malformed()) }
    }
}

/// Parquet's mix of run lengths and packed bits.
struct Runs<'a> {
    bytes: &'a [u8],
    width: u32,
}

enum Run<'a> {
    Repeat(u32, usize),
    /// The bytes from the run's start to the end of the input, and its number of values.
    Packed(&'a [u8], usize),
}

impl<'a> Iterator for Runs<'a> {
    type Item = Run<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Run<'a>> {
        let mut header = 0;
        for shift in (0..35).step_by(7) {
            let byte = *self.bytes.split_off_first()?;
            header |= usize::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                break;
            }
        }
        let (start, count) = (self.bytes, header >> 1);
        if header & 1 == 0 {
            let value = self.bytes.split_off(..self.width.div_ceil(8) as usize)?;
            return Some(Run::Repeat(
                value.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte)),
                count,
            ));
        }
        // Some writers leave out the padding of the last run.
        let size = (count * self.width as usize).min(start.len());
        self.bytes = &start[size..];
        Some(Run::Packed(start, (8 * size).checked_div(self.width as usize).unwrap_or(8 * count)))
    }
}

fn unpack(bytes: &[u8], width: u32, count: usize) -> Result<Vec<u32>> {
    const BLOCK: usize = BitPacker1x::BLOCK_LEN;
    let mut runs = Runs { bytes, width };
    let mut values = Vec::with_capacity(count.min(1 << 22) + BLOCK);
    let block_bytes = BLOCK * width as usize / 8;
    while values.len() < count {
        match runs.next().ok_or_else(malformed)? {
            Run::Repeat(value, times) => values.resize(count.min(values.len() + times), value),
            Run::Packed(bytes, times) => {
                let (start, end) = (values.len(), count.min(values.len() + times));
                values.resize(start + (end - start).next_multiple_of(BLOCK), 0);
                for (number, out) in values[start..].chunks_exact_mut(BLOCK).enumerate() {
                    let mut block = Cow::Borrowed(&bytes[number * block_bytes..]);
                    if block.len() < block_bytes {
                        block.to_mut().resize(block_bytes, 0);
                    }
                    BitPacker1x::new().decompress(&block, out, width as u8);
                }
                values.truncate(end);
            }
        }
    }
    Ok(values)
}

/// Where the repetition level is 0, among `count` levels.
fn row_starts(bytes: &[u8], count: usize) -> Result<Vec<usize>> {
    let (mut runs, mut starts, mut at) = (Runs { bytes, width: 1 }, Vec::new(), 0);
    while at < count {
        match runs.next().ok_or_else(malformed)? {
            Run::Repeat(level, times) => {
                starts.extend(at..if level == 0 { count.min(at + times) } else { at });
                at += times;
            }
            Run::Packed(bytes, times) => {
                for mut zeros in bytes[..times / 8].iter().map(|byte| !byte) {
                    while zeros != 0 {
                        starts.push(at + zeros.trailing_zeros() as usize);
                        zeros &= zeros - 1;
                    }
                    at += 8;
                }
            }
        }
    }
    starts.truncate(starts.partition_point(|&start| start < count));
    Ok(starts)
}
