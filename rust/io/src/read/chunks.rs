//! Cuts a stream of text into chunks of whole records, for threads to parse.

use std::io::Read;

use memchr::{memchr, memchr_iter, memchr2, memchr3, memrchr};
use ranktally_core::{Error, Result};

use crate::stream::{Stream, damaged};

pub const CHUNK_BYTES: usize = 256 << 10;
pub const MOST_RECORD_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Lines,
    /// Lines, but a line break between double quotes does not end one.
    Quoted,
    /// JSON objects, however they are laid out.
    Objects,
}

pub struct Chunk {
    pub bytes: Vec<u8>,
    pub first_line: usize,
    pub is_last: bool,
}

impl Chunk {
    pub fn place(&self, offset: usize) -> String {
        let rest = &self.bytes[offset.min(self.bytes.len())..];
        let start = self.bytes.len() - rest.len()
            + rest.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        format!("line {}", self.first_line + memchr_iter(b'\n', &self.bytes[..start]).count())
    }
}

pub struct Chunker {
    stream: Stream,
    /// Read, and not yet handed out.
    pub pending: Vec<u8>,
    line: usize,
    pub ended: bool,
    finished: bool,
    /// Lines end in a bare carriage return, as a Mac spreadsheet writes them.
    bare_returns: Option<bool>,
}

impl Chunker {
    pub fn new(stream: Stream) -> Self {
        let stream = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(stream);
        Self {
            stream: Box::new(stream),
            pending: Vec::new(),
            line: 1,
            ended: false,
            finished: false,
            bare_returns: None,
        }
    }

    /// Reads on: at least one chunk's worth, and as much again as is pending.
    pub fn fill(&mut self) -> Result<()> {
        let (start, wanted) = (self.pending.len(), self.pending.len().max(CHUNK_BYTES));
        if start > MOST_RECORD_BYTES {
            return Err(Error::value(format!(
                "line {}: a record is longer than the limit of {} MiB; is a quote or bracket left open?",
                self.line,
                MOST_RECORD_BYTES >> 20
            )));
        }
        let wanted = wanted.min(MOST_RECORD_BYTES + 1 - start);
        self.pending.reserve_exact(wanted);
        let read = self.stream.by_ref().take(wanted as u64).read_to_end(&mut self.pending);
        let line = || self.line + memchr_iter(b'\n', &self.pending).count();
        self.ended =
            read.map_err(|error| damaged(error).within(format!("line {}", line())))? < wanted;
        if self.bare_returns.is_none() && memchr2(b'\r', b'\n', &self.pending).is_some() {
            self.bare_returns = Some(memchr(b'\n', &self.pending).is_none());
        }
        if self.bare_returns == Some(true) {
            self.pending[start..]
                .iter_mut()
                .filter(|byte| **byte == b'\r')
                .for_each(|byte| *byte = b'\n');
        }
        Ok(())
    }

    pub fn skip(&mut self, bytes: usize) {
        self.line += memchr_iter(b'\n', &self.pending[..bytes]).count();
        self.pending.drain(..bytes);
    }

    /// The first records, up to about `bytes` of them, which stay pending.
    pub fn preview(&mut self, framing: Framing, bytes: usize) -> Result<Chunk> {
        let short = self.pending.get(..bytes).and_then(|start| last_end(start, framing));
        let end = short.map_or_else(|| self.whole_records(framing), Ok)?;
        let is_last = self.ended && end == self.pending.len();
        Ok(Chunk { bytes: self.pending[..end].to_vec(), first_line: self.line, is_last })
    }

    fn whole_records(&mut self, framing: Framing) -> Result<usize> {
        loop {
            if self.ended {
                return Ok(self.pending.len());
            }
            if let Some(end) = (self.pending.len() >= CHUNK_BYTES)
                .then(|| last_end(&self.pending, framing))
                .flatten()
            {
                return Ok(end);
            }
            self.fill()?;
        }
    }

    pub fn next(&mut self, framing: Framing) -> Option<Result<Chunk>> {
        if self.finished {
            return None;
        }
        let end = self.whole_records(framing);
        self.finished = self.ended || end.is_err();
        Some(end.map(|end| {
            let rest = self.pending.split_off(end);
            let (bytes, first_line) = (std::mem::replace(&mut self.pending, rest), self.line);
            self.line += memchr_iter(b'\n', &bytes).count();
            Chunk { bytes, first_line, is_last: self.ended }
        }))
    }
}

/// Where the last whole record ends.
fn last_end(bytes: &[u8], framing: Framing) -> Option<usize> {
    match framing {
        Framing::Lines => memrchr(b'\n', bytes).map(|at| at + 1),
        Framing::Quoted => {
            let (mut end, mut quotes) = (bytes.len(), memchr_iter(b'"', bytes).count());
            loop {
                let at = memrchr(b'\n', &bytes[..end])?;
                quotes -= memchr_iter(b'"', &bytes[at..end]).count();
                if quotes % 2 == 0 {
                    return Some(at + 1);
                }
                end = at;
            }
        }
        Framing::Objects => {
            let (mut at, mut depth, mut end) = (0, 0usize, None);
            while let Some(step) = memchr3(b'{', b'}', b'"', &bytes[at..]) {
                at += step + 1;
                match bytes[at - 1] {
                    b'{' => depth += 1,
                    b'}' if depth > 1 => depth -= 1,
                    b'}' => (depth, end) = (0, Some(at)),
                    _ => match string_length(&bytes[at..]) {
                        Some(length) => at += length,
                        None => break,
                    },
                }
            }
            end
        }
    }
}

/// The length of the rest of a JSON string, with its closing quote.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    while *bytes.get(at)? != b'"' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}
