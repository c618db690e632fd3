//! Objects in remote storage, read in ranges. The front end supplies the [`Store`].

use std::cell::RefCell;
use std::fmt::Debug;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use ranktally_core::{Error, Result};

/// Holds most headers and footers, and costs little more to fetch than one byte.
const SMALL_BLOCK: u64 = 128 << 10;
/// Takes long enough to transfer that the wait for each request matters little.
pub const LARGE_BLOCK: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    File { size: u64 },
    Folder,
    Pipe,
}

/// Its URLs hold no credentials, so they may be shown. Any thread may call it.
pub trait Store: Debug + Send + Sync {
    fn entry(&self, url: &str) -> Result<Entry>;

    /// The names of the files and folders in a folder.
    fn list(&self, url: &str) -> Result<Vec<String>>;

    /// Exactly these bytes, of the version of the object that all earlier calls saw.
    fn read(&self, url: &str, range: Range<u64>) -> Result<Bytes>;

    /// Tells apart URLs that differ only in the part that is not shown.
    fn query_hash(&self) -> i64;
}

thread_local! {
    static FAILURE: RefCell<Option<Error>> = const { RefCell::new(None) };
}

/// This thread's last failed read. Some decoders keep only the text of such an error.
pub fn take_failure() -> Option<Error> {
    FAILURE.take()
}

#[derive(Clone, Debug)]
pub struct Object {
    store: Arc<dyn Store>,
    url: String,
    size: u64,
    /// The first bytes, which several readers look at.
    head: Bytes,
}

impl Object {
    pub fn open(store: Arc<dyn Store>, url: String, size: u64) -> Result<Self> {
        let mut object = Self { store, url, size, head: Bytes::new() };
        object.head = object.read(0..size.min(SMALL_BLOCK))?;
        Ok(object)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        if range.end <= self.head.len() as u64 {
            return Ok(self.head.slice(range.start as usize..range.end as usize));
        }
        self.store.read(&self.url, range).inspect_err(|error| FAILURE.set(Some(error.clone())))
    }

    /// Reads further ahead the longer it is read in order.
    pub fn reader(&self) -> BlockReader {
        let block = self.head.clone();
        BlockReader { object: self.clone(), position: 0, block, block_start: 0, span: None }
    }

    /// For a caller that will read all of `span`, and nothing after it.
    pub fn span_reader(&self, span: Range<u64>) -> BlockReader {
        BlockReader { span: Some(span), ..self.reader() }
    }
}

pub struct BlockReader {
    object: Object,
    position: u64,
    block: Bytes,
    block_start: u64,
    span: Option<Range<u64>>,
}

impl BlockReader {
    fn block_range(&self) -> Range<u64> {
        self.block_start..self.block_start + self.block.len() as u64
    }

    /// The range to fetch for the current position.
    fn next_block(&self) -> Range<u64> {
        let (position, size) = (self.position, self.object.size);
        if let Some(span) = self.span.as_ref().filter(|span| span.contains(&position)) {
            let start = position - (position - span.start) % LARGE_BLOCK;
            return start..(start + LARGE_BLOCK).min(span.end).min(size);
        }
        if position == self.block_range().end {
            let length = (4 * self.block.len() as u64).clamp(SMALL_BLOCK, LARGE_BLOCK);
            return position..(position + length).min(size);
        }
        // A footer is read from its end backwards.
        let start = position.min(size.saturating_sub(SMALL_BLOCK));
        start..(start + SMALL_BLOCK).min(size)
    }
}

impl Read for BlockReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() || self.position >= self.object.size {
            return Ok(0);
        }
        if !self.block_range().contains(&self.position) {
            let range = self.next_block();
            self.block = self.object.read(range.clone()).map_err(io::Error::other)?;
            self.block_start = range.start;
        }
        let mut rest = &self.block[(self.position - self.block_start) as usize..];
        let length = rest.read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for BlockReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.object.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
