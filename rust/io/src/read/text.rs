//! A text file of any kind, read as a stream.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ranktally_core::{Result, bail};

use super::chunks::{Chunk, Chunker, Framing};
use super::header::{self, Header};
use super::{Batch, Extent, Job, Jobs, Origin, Part, delimited, json, position_of};
use crate::cells::{Builder, Field};
use crate::stream::{self, Opened};

const PREVIEW_BYTES: usize = 128 << 10;

#[derive(Clone, Copy)]
enum Syntax {
    Delimited(delimited::Dialect),
    Json(json::Dialect),
}

pub struct File {
    path: PathBuf,
    syntax: Syntax,
    names: Vec<String>,
    header: Header,
    preview: Arc<Chunk>,
    compressed: bool,
    /// The stream, until the first pass takes it.
    unread: Mutex<Option<Chunker>>,
}

impl Syntax {
    fn framing(self) -> Framing {
        match self {
            Self::Delimited(dialect) => dialect.framing(),
            Self::Json(dialect) => dialect.framing(),
        }
    }
}

impl File {
    pub fn open(path: &Path, opened: Opened, header: &Header) -> Result<Option<Self>> {
        let mut chunker = Chunker::new(opened.stream);
        chunker.fill()?;
        if chunker.ended && chunker.pending.trim_ascii().is_empty() {
            return Ok(None);
        }
        if memchr::memchr(0, &chunker.pending).is_some() {
            bail!(
                "this is not a whole text file: it has NUL bytes. If it is UTF-16, save it with a byte order mark, or as UTF-8"
            );
        }
        if chunker.pending.trim_ascii_start().starts_with(b"[[") {
            bail!(
                "this is one JSON array of lists; write a record for each case, or load it and call rank_lists"
            );
        }
        let (syntax, mut names, start) = match json::Dialect::detect(&chunker.pending) {
            Some((dialect, start)) => (Syntax::Json(dialect), Vec::new(), start),
            None => {
                let (dialect, names, start) =
                    header::find(&chunker.preview(Framing::Lines, usize::MAX)?.bytes, header)?;
                (Syntax::Delimited(dialect), names, start)
            }
        };
        chunker.skip(start);
        let preview = Arc::new(chunker.preview(syntax.framing(), PREVIEW_BYTES)?);
        if let Syntax::Json(dialect) = syntax {
            names = dialect.names(&preview)?;
        }
        let (path, compressed, unread) =
            (path.into(), opened.compressed, Mutex::new(Some(chunker)));
        Ok(Some(Self { path, syntax, names, header: header.clone(), preview, compressed, unread }))
    }

    fn parse(&self, chunk: Arc<Chunk>, fields: &[Field], positions: &[usize]) -> Result<Batch> {
        let mut builders: Vec<_> =
            fields.iter().map(|field| Builder::within(field, &chunk.bytes)).collect();
        let starts = match self.syntax {
            Syntax::Delimited(dialect) => {
                dialect.parse(&chunk, &self.names, positions, &mut builders)?
            }
            Syntax::Json(dialect) => dialect.parse(
                &chunk,
                &self.names,
                &positions.iter().map(|&at| self.names[at].as_str()).collect::<Vec<_>>(),
                &mut builders,
            )?,
        };
        let columns = builders.into_iter().map(Builder::finish).collect();
        Ok(Batch {
            rows: starts.len(),
            columns,
            first_row: 0,
            origin: Origin::Lines { chunk, starts },
        })
    }

    fn positions(&self, fields: &[Field]) -> Result<Vec<usize>> {
        fields.iter().map(|field| position_of(&self.names, field)).collect()
    }

    /// Opens the file as it was first opened, so that it is cut into the same chunks.
    fn reopen(&self) -> Result<Chunker> {
        let again = Self::open(&self.path, stream::open(&self.path)?, &self.header)?;
        let chunker = again.and_then(|file| file.unread.into_inner().ok()?);
        chunker.ok_or_else(|| stream::damaged("it was emptied while in use"))
    }
}

impl Part for File {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn peek(&self, fields: &[Field]) -> Result<Option<Batch>> {
        let batch = self.parse(self.preview.clone(), fields, &self.positions(fields)?)?;
        Ok((batch.rows > 0 || !self.preview.is_last).then_some(batch))
    }

    fn jobs<'a>(self: Arc<Self>, fields: &'a [Field], alone: bool) -> Result<Jobs<'a>> {
        if self.peek(&[])?.is_none() {
            return Ok(Box::new(std::iter::empty()));
        }
        let (positions, framing) = (Arc::new(self.positions(fields)?), self.syntax.framing());
        let mut chunker = self.unread.lock().unwrap().take().map_or_else(|| self.reopen(), Ok)?;
        let chunks = std::iter::from_fn(move || chunker.next(framing));
        // Decompression is serial, so compressed parts are quicker side by side than in turn.
        if self.compressed && !alone {
            let run = Box::new(move |emit: super::Emit<'_>| {
                { chunks }
                    .try_for_each(|chunk| emit(self.parse(Arc::new(chunk?), fields, &positions)?))
            });
            return Ok(Box::new(
                [Ok(Job { extent: Extent::Unknown, share: 1.0, run })].into_iter(),
            ));
        }
        let size = self
            .path
            .metadata()
            .ok()
            .filter(|about| about.is_file() && !self.compressed)
            .map(|about| about.len());
        Ok(Box::new(chunks.map(move |chunk| {
            let (chunk, file, positions) = (Arc::new(chunk?), self.clone(), positions.clone());
            let share = size.map_or(0.0, |size| chunk.bytes.len() as f64 / size as f64);
            let run =
                Box::new(move |emit: super::Emit<'_>| emit(file.parse(chunk, fields, &positions)?));
            Ok(Job { extent: Extent::OneBatch, share, run })
        })))
    }

    fn keep_for_rereading(&self) -> Result<()> {
        if self.path == Path::new("-") || !self.path.is_file() {
            bail!(
                "a long layout (a row for each key and item) is read twice, so it cannot come from a pipe; save it to a file"
            );
        }
        Ok(())
    }

    fn header_line(&self) -> Option<usize> {
        matches!(self.syntax, Syntax::Delimited(_)).then(|| self.preview.first_line - 1)
    }

    fn bytes(&self) -> usize {
        if self.preview.is_last { 0 } else { usize::MAX }
    }
}
