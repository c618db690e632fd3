//! Cuts a stream of text into chunks of whole records, for threads to parse.

use std::io::Read;

use memchr::{memchr, memchr_iter, memchr2, memchr3, memmem, memrchr};
use ranktally_core::{Error, Place, Result};

use crate::source::Stream;

pub const MAX_RECORD_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    Lines,
    /// Lines, but a line break between double quotes does not end one.
    Quoted,
    /// JSON objects, however they are laid out.
    Objects,
    /// The entries of one JSON object, from after its opening brace.
    Entries,
}

pub struct Chunk {
    pub bytes: Vec<u8>,
    pub first_line: usize,
    pub is_last: bool,
}

impl Chunk {
    pub fn place(&self, offset: usize) -> Place {
        let offset = offset.min(self.bytes.len());
        let breaks = self.bytes[offset..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        Place::Line(self.first_line + memchr_iter(b'\n', &self.bytes[..offset + breaks]).count())
    }
}

pub fn has_escaped_quote(bytes: &[u8]) -> bool {
    memmem::find(bytes, b"\\\"").is_some()
}

/// Turns Spark's quoting into the standard one: within quotes, `\"` is `""` and `\\` is `\`.
#[derive(Default)]
struct Translator {
    in_quotes: bool,
    after_backslash: bool,
}

impl Translator {
    fn translate(&mut self, bytes: &mut Vec<u8>, start: usize) {
        for byte in bytes.split_off(start) {
            match (std::mem::take(&mut self.after_backslash), byte) {
                (true, b'"') => bytes.extend(b"\"\""),
                (true, b'\\') => bytes.push(byte),
                (true, _) => bytes.extend([b'\\', byte]),
                (false, b'\\') if self.in_quotes => self.after_backslash = true,
                (false, _) => {
                    self.in_quotes ^= byte == b'"';
                    bytes.push(byte);
                }
            }
        }
    }
}

pub struct Chunker {
    stream: Stream,
    chunk_bytes: usize,
    /// Read, and not yet handed out.
    pending: Vec<u8>,
    line: usize,
    ended: bool,
    finished: bool,
    /// Lines end in a bare carriage return, as a Mac spreadsheet writes them.
    bare_returns: Option<bool>,
    translator: Option<Translator>,
}

impl Chunker {
    pub fn new(stream: Stream, chunk_bytes: usize) -> Self {
        let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
        Self {
            stream: Box::new(decoder.utf8_passthru(true).strip_bom(true).build(stream)),
            chunk_bytes: chunk_bytes.max(1),
            pending: Vec::new(),
            line: 1,
            ended: false,
            finished: false,
            bare_returns: None,
            translator: None,
        }
    }

    pub fn pending(&self) -> &[u8] {
        &self.pending
    }

    /// Applies from the pending text on.
    pub fn translate_backslashes(&mut self) {
        self.translator.insert(Translator::default()).translate(&mut self.pending, 0);
    }

    /// Reads until so many bytes are pending, or the stream has ended.
    fn fill(&mut self, length: usize) -> Result<()> {
        let start = self.pending.len();
        if self.ended || start >= length {
            return Ok(());
        }
        self.pending.reserve_exact(length - start);
        let read =
            self.stream.by_ref().take((length - start) as u64).read_to_end(&mut self.pending);
        let line = || Place::Line(self.line + memchr_iter(b'\n', &self.pending).count());
        self.ended = read.map_err(|error| Error::from(error).at(line()))? < length - start;
        if self.bare_returns.is_none() && memchr2(b'\r', b'\n', &self.pending).is_some() {
            self.bare_returns = Some(memchr(b'\n', &self.pending).is_none());
        }
        if self.bare_returns == Some(true) {
            let returns = self.pending[start..].iter_mut().filter(|byte| **byte == b'\r');
            returns.for_each(|byte| *byte = b'\n');
        }
        if let Some(translator) = &mut self.translator {
            translator.translate(&mut self.pending, start);
        }
        Ok(())
    }

    pub fn skip(&mut self, bytes: usize) {
        self.line += memchr_iter(b'\n', &self.pending[..bytes]).count();
        self.pending.drain(..bytes);
    }

    /// The first records, up to about `bytes` of them, which stay pending. Text that
    /// `has_no_lines` is cut anywhere.
    pub fn preview(
        &mut self,
        framing: Framing,
        bytes: usize,
        has_no_lines: fn(&[u8]) -> bool,
    ) -> Result<Chunk> {
        self.fill(bytes)?;
        let end = match has_no_lines(&self.pending) {
            true => self.pending.len(),
            false => self.whole_records(framing, bytes)?,
        };
        let is_last = self.ended && end == self.pending.len();
        Ok(Chunk { bytes: self.pending[..end].to_vec(), first_line: self.line, is_last })
    }

    /// The length of the records that fit in `bytes`, or of a few more if none does.
    fn whole_records(&mut self, framing: Framing, mut bytes: usize) -> Result<usize> {
        loop {
            self.fill(bytes)?;
            if self.ended && self.pending.len() <= bytes {
                return Ok(self.pending.len());
            }
            if let Some(end) = last_end(&self.pending[..bytes.min(self.pending.len())], framing) {
                return Ok(end);
            }
            if bytes > MAX_RECORD_BYTES {
                let reason = format!(
                    "a record is longer than the limit of {} MiB; is a quote or bracket left open?",
                    MAX_RECORD_BYTES >> 20
                );
                return Err(Error::value(reason).at(Place::Line(self.line)));
            }
            bytes = (2 * bytes).min(MAX_RECORD_BYTES + 1);
        }
    }

    pub fn next(&mut self, framing: Framing) -> Option<Result<Chunk>> {
        if self.finished {
            return None;
        }
        let end = self.whole_records(framing, self.chunk_bytes);
        self.finished = end.as_ref().map_or(true, |&end| self.ended && end == self.pending.len());
        Some(end.map(|end| {
            let rest = self.pending.split_off(end);
            let bytes = std::mem::replace(&mut self.pending, rest);
            let first_line = self.line;
            self.line += memchr_iter(b'\n', &bytes).count();
            Chunk { bytes, first_line, is_last: self.finished }
        }))
    }
}

/// Where the last whole record ends.
fn last_end(bytes: &[u8], framing: Framing) -> Option<usize> {
    match framing {
        Framing::Lines => memrchr(b'\n', bytes).map(|at| at + 1),
        Framing::Quoted => last_unquoted_break(bytes),
        Framing::Objects => last_object_end(bytes),
        Framing::Entries => last_entry_end(bytes),
    }
}

fn last_unquoted_break(bytes: &[u8]) -> Option<usize> {
    let mut end = bytes.len();
    let mut quotes =
        memchr(b'"', bytes).map_or(0, |first| memchr_iter(b'"', &bytes[first..]).count());
    loop {
        let at = memrchr(b'\n', &bytes[..end])?;
        quotes -= memchr_iter(b'"', &bytes[at..end]).count();
        if quotes.is_multiple_of(2) {
            return Some(at + 1);
        }
        end = at;
    }
}

fn last_object_end(bytes: &[u8]) -> Option<usize> {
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

fn last_entry_end(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth, mut end) = (0, 0isize, None);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 0 => break,
            b'}' | b']' => depth -= 1,
            b',' if depth == 0 => end = Some(at),
            b'"' => match string_length(&bytes[at..]) {
                Some(length) => at += length,
                None => break,
            },
            _ => {}
        }
    }
    end
}

/// The length of the rest of a JSON string, with its closing quote.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    while *bytes.get(at)? != b'"' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}
