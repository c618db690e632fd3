//! A text file of any kind, read as a stream.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ranktally_core::{Error, Result, bail};

use super::chunks::{Chunk, Chunker, Framing, has_escaped_quote};
use super::header::{self, TextOptions};
use super::part::{Batch, Emit, Extent, Job, Jobs, Origin, Part, Selection};
use super::schema::Schema;
use super::{delimited, json};
use crate::cells::{Builder, ColumnSpec};
use crate::options::Format;
use crate::source::{self, Opened, SourcePath};

/// How much is read to find the header, and the first names of JSON records.
const HEAD_BYTES: usize = 64 << 10;

/// What any row of any part can show about all of them.
#[derive(Default)]
pub struct Observations {
    /// The names and types that the first JSON records of a part lack.
    pub late_columns: Mutex<Schema>,
    backslash_escapes: AtomicBool,
}

impl Observations {
    /// Whether a quote within quotes is `\"`, as Spark writes it, and not `""`.
    pub fn has_backslash_escapes(&self) -> bool {
        self.backslash_escapes.load(Relaxed)
    }

    /// Called with text that standard CSV cannot explain.
    fn suspect_escapes(&self, bytes: &[u8]) {
        self.backslash_escapes.fetch_or(has_escaped_quote(bytes), Relaxed);
    }
}

enum Syntax {
    Delimited(Box<delimited::Dialect>),
    Json(json::Dialect),
}

impl Syntax {
    fn framing(&self) -> Framing {
        match self {
            Self::Delimited(dialect) => dialect.framing(),
            Self::Json(dialect) => dialect.framing(),
        }
    }
}

pub struct TextFile {
    path: SourcePath,
    options: TextOptions,
    observations: Arc<Observations>,
    syntax: Syntax,
    schema: Schema,
    head: Arc<Chunk>,
    /// Unless it is compressed or a pipe.
    size: Option<u64>,
    /// The stream, until the first pass takes it.
    unread: Mutex<Option<Chunker>>,
}

impl TextFile {
    pub fn open(
        path: &SourcePath,
        opened: Opened,
        options: &TextOptions,
        observations: &Arc<Observations>,
    ) -> Result<Option<Self>> {
        let size = opened.plain.map(|file| file.size()).transpose()?;
        let mut chunker = Chunker::new(opened.stream, options.settings.chunk_bytes);
        let start = chunker.preview(Framing::Lines, HEAD_BYTES, json::starts_json)?;
        if start.is_last && start.bytes.trim_ascii().is_empty() {
            return Ok(None);
        }
        if let Some(at) = memchr::memchr(0, &start.bytes) {
            return Err(Error::value(
                "this is not a whole text file: it has NUL bytes. If it is UTF-16, save it with a \
                 byte order mark, or as UTF-8",
            )
            .at(start.place(at)));
        }
        let (syntax, mut schema, skipped) = match json::Dialect::detect(&start.bytes, options)? {
            Some((dialect, skipped)) => (Syntax::Json(dialect), Schema::default(), skipped),
            None => {
                let found = header::find(&start.bytes, options)?;
                (Syntax::Delimited(found.dialect.into()), found.schema, found.skipped)
            }
        };
        chunker.skip(skipped);
        if let Syntax::Delimited(dialect) = &syntax
            && dialect.framing() == Framing::Quoted
        {
            let rows = &start.bytes[skipped..];
            if has_escaped_quote(rows) && dialect.has_stray_quote(rows) {
                observations.suspect_escapes(rows);
            }
            if observations.has_backslash_escapes() {
                chunker.translate_backslashes();
            }
        }
        let head = Arc::new(chunker.preview(syntax.framing(), HEAD_BYTES, |_| false)?);
        if let Syntax::Json(dialect) = &syntax {
            schema = dialect.schema(&head, options.input)?;
        }
        Ok(Some(Self {
            path: path.clone(),
            options: options.clone(),
            observations: observations.clone(),
            syntax,
            schema,
            head,
            size,
            unread: Mutex::new(Some(chunker)),
        }))
    }

    /// `positions` are those of [`Selection::all_specs`].
    fn parse(
        &self,
        chunk: Arc<Chunk>,
        selection: &Selection,
        positions: &[usize],
    ) -> Result<Batch> {
        let Selection { specs, filter } = selection;
        let (own, tested) = positions.split_at(specs.len().min(positions.len()));
        let mut mask = Vec::new();
        if !filter.is_empty() {
            let all = self.parse_rows(chunk.clone(), &filter.specs, tested, &[])?;
            mask = filter.mask(&all.columns, all.rows)?;
        }
        self.parse_rows(chunk, specs, own, &mask)
    }

    /// `mask` says which rows are wanted; all are if it is empty.
    fn parse_rows(
        &self,
        chunk: Arc<Chunk>,
        specs: &[ColumnSpec],
        positions: &[usize],
        mask: &[bool],
    ) -> Result<Batch> {
        let mut builders: Vec<_> =
            specs.iter().map(|spec| Builder::within(spec, &chunk.bytes)).collect();
        let starts = match &self.syntax {
            Syntax::Delimited(dialect) => {
                builders.iter_mut().for_each(Builder::defer_if_allowed);
                let starts = dialect.parse(&chunk, positions, mask, &mut builders);
                if starts.is_err() && dialect.has_stray_quote(&chunk.bytes) {
                    self.observations.suspect_escapes(&chunk.bytes);
                }
                starts?
            }
            Syntax::Json(dialect) => dialect.parse(
                &chunk,
                &self.schema,
                &self.observations.late_columns,
                mask,
                &mut builders,
            )?,
        };
        let columns = builders.into_iter().map(Builder::finish).collect();
        Ok(Batch::new(starts.len(), columns, Origin::Lines { chunk, starts: starts.into() }))
    }

    /// JSON goes by names, which a record may lack.
    fn positions(&self, selection: &Selection) -> Result<Vec<usize>> {
        match self.syntax {
            Syntax::Delimited(_) => {
                selection.all_specs().map(|spec| self.schema.position(&spec.root)).collect()
            }
            Syntax::Json(_) => Ok(Vec::new()),
        }
    }

    fn take_chunker(&self) -> Result<Chunker> {
        let unread = self.unread.lock().unwrap().take();
        if let Some(chunker) = unread {
            return Ok(chunker);
        }
        if source::is_pipe(&self.path) {
            bail!(
                "the input has to be read again, so it cannot come from a pipe; save it to a file"
            );
        }
        let opened = source::open(&self.path, &self.options.settings)?;
        let again = Self::open(&self.path, opened, &self.options, &self.observations)?;
        let chunker = again.and_then(|file| file.unread.into_inner().ok()?);
        chunker.ok_or_else(|| Error::damaged("it was emptied while in use"))
    }
}

impl Part for TextFile {
    fn format(&self) -> Option<Format> {
        Some(match &self.syntax {
            Syntax::Delimited(dialect) => dialect.format,
            Syntax::Json(_) => Format::Json,
        })
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    /// A line that was not recognized as a header may be the one row.
    fn has_rows(&self) -> bool {
        let is_empty = self.head.is_last
            && matches!(self.sample(&Selection::default()), Ok(Some(batch)) if batch.rows == 0);
        !is_empty || self.schema.header != super::schema::Header::Named
    }

    fn sample(&self, selection: &Selection) -> Result<Option<Batch>> {
        self.parse(self.head.clone(), selection, &self.positions(selection)?).map(Some)
    }

    fn jobs(self: Arc<Self>, selection: Arc<Selection>, alone: bool) -> Result<Jobs> {
        let positions: Arc<[usize]> = self.positions(&selection)?.into();
        let mut chunker = self.take_chunker()?;
        let file = self.clone();
        let mut chunks = std::iter::from_fn(move || {
            let chunk = chunker.next(file.syntax.framing())?;
            if chunk.is_err() && file.syntax.framing() == Framing::Quoted {
                file.observations.suspect_escapes(chunker.pending());
            }
            Some(chunk.map(Arc::new))
        });
        // Decompression is serial, so compressed parts are quicker side by side than in turn.
        if self.size.is_none() && !alone {
            let run = Box::new(move |emit: Emit<'_>| {
                chunks.try_for_each(|chunk| emit(self.parse(chunk?, &selection, &positions)?))
            });
            return Ok(Box::new(
                [Ok(Job { extent: Extent::Unknown, share: 1.0, run })].into_iter(),
            ));
        }
        Ok(Box::new(chunks.map(move |chunk| {
            let (chunk, file, selection, positions) =
                (chunk?, self.clone(), selection.clone(), positions.clone());
            let share = self.size.map_or(0.0, |size| chunk.bytes.len() as f64 / size as f64);
            let run =
                Box::new(move |emit: Emit<'_>| emit(file.parse(chunk, &selection, &positions)?));
            Ok(Job { extent: Extent::OneBatch, share, run })
        })))
    }

    fn bytes(&self) -> usize {
        if self.head.is_last && self.head.bytes.len() < self.options.settings.chunk_bytes {
            0
        } else {
            usize::MAX
        }
    }
}
