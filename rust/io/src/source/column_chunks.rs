//! A file as the Parquet reader takes it.
//!
//! That reader asks for each page and its header separately, and for several columns in turn. So
//! each column chunk of a remote file has its own read-ahead, and no other column is fetched.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use ranktally_core::Result;

use super::remote::{BlockReader, LARGE_BLOCK};
use super::{PlainFile, Stream};

type SharedReader = Arc<Mutex<BlockReader>>;

pub enum ColumnChunks {
    Local(File),
    Remote { size: u64, spans: Vec<(Range<u64>, SharedReader)>, elsewhere: SharedReader },
}

impl ColumnChunks {
    /// `chunks` are those that will be read.
    pub fn open<'a>(
        file: &PlainFile,
        chunks: impl IntoIterator<Item = &'a ColumnChunkMetaData>,
    ) -> Result<Self> {
        let object = match file {
            PlainFile::Local { path, .. } => return Ok(Self::Local(File::open(path)?)),
            PlainFile::Remote(object) => object,
        };
        let shared = |reader| Arc::new(Mutex::new(reader));
        let spans = joined(chunks.into_iter().map(byte_range).collect()).into_iter();
        Ok(Self::Remote {
            size: object.size(),
            spans: spans.map(|span| (span.clone(), shared(object.span_reader(span)))).collect(),
            elsewhere: shared(object.reader()),
        })
    }
}

/// The library's own method panics if the footer is damaged.
fn byte_range(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64;
    start..start.saturating_add(chunk.compressed_size() as u64)
}

/// Neighbours that nearly touch, and fit in one block together, take one request.
fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    const MAX_GAP: u64 = 16 << 10;
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, span| {
        let is_near = next.start.saturating_sub(span.end) <= MAX_GAP;
        let joins = is_near && next.end - span.start <= LARGE_BLOCK;
        if joins {
            span.end = span.end.max(next.end);
        }
        joins
    });
    ranges
}

impl Length for ColumnChunks {
    fn len(&self) -> u64 {
        match self {
            Self::Local(file) => file.len(),
            Self::Remote { size, .. } => *size,
        }
    }
}

impl ChunkReader for ColumnChunks {
    type T = Stream;

    fn get_read(&self, start: u64) -> ParquetResult<Stream> {
        match self {
            Self::Local(file) => Ok(Box::new(file.get_read(start)?)),
            Self::Remote { spans, elsewhere, .. } => {
                let before = &spans[..spans.partition_point(|(span, _)| span.start <= start)];
                let own = before.last().filter(|(span, _)| span.contains(&start));
                let reader = own.map_or(elsewhere, |(_, reader)| reader).clone();
                Ok(Box::new(SharedCursor { reader, position: start }))
            }
        }
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        if let Self::Local(file) = self {
            return file.get_bytes(start, length);
        }
        let mut bytes = Vec::with_capacity(length.min(LARGE_BLOCK as usize));
        if self.get_read(start)?.take(length as u64).read_to_end(&mut bytes)? < length {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        Ok(bytes.into())
    }
}

struct SharedCursor {
    reader: SharedReader,
    position: u64,
}

impl Read for SharedCursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut reader = self.reader.lock().unwrap();
        reader.seek(SeekFrom::Start(self.position))?;
        let length = reader.read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}
