//! Every format as one thing: a table that yields batches of decoded columns, in parallel.

mod arrow;
mod chunks;
mod delimited;
mod header;
mod json;
mod memory;
mod parquet;
mod parquet_lists;
mod text;
mod turns;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ranktally_core::ids::excerpt;
use ranktally_core::{Error, Result, Runner, bail};

pub use arrow::decode_column;
pub use header::Header;
pub use memory::{ArrowStream, Decoded};
use turns::Turns;

use crate::cells::{Column, Field};
use crate::layout::{is_recognised, normalised};
use crate::stream::{self, Format};

pub struct Batch {
    pub rows: usize,
    /// One for each field that was asked for.
    pub columns: Vec<Column>,
    /// Grows with the order of the rows. It is their true number unless the order is `Any`.
    pub first_row: u64,
    origin: Origin,
}

/// Where a batch's rows came from, for messages.
#[derive(Clone)]
enum Origin {
    Rows { first: usize },
    Lines { chunk: Arc<chunks::Chunk>, starts: Vec<u32> },
}

impl Origin {
    fn place(&self, row: usize) -> String {
        match self {
            Self::Rows { first } => format!("row {}", first + row),
            Self::Lines { chunk, starts } => chunk.place(starts[row] as usize),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Any,
    /// Batches are visited in parallel, but know the numbers of their rows.
    Numbered,
    /// Batches are decoded in parallel, and visited one by one in order.
    Serial,
}

type Emit<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

enum Extent {
    OneBatch,
    Rows(usize),
    Unknown,
}

struct Job<'a> {
    extent: Extent,
    /// The share of its part that the job is, for the progress bar.
    share: f64,
    run: Box<dyn FnOnce(Emit<'_>) -> Result<()> + Send + 'a>,
}

type Jobs<'a> = Box<dyn Iterator<Item = Result<Job<'a>>> + Send + 'a>;

/// One file, or one table in memory.
trait Part: Send + Sync {
    fn names(&self) -> &[String];

    /// The first few rows, without using them up.
    fn peek(&self, fields: &[Field]) -> Result<Option<Batch>>;

    /// `alone` is false if there are other parts to keep the other threads busy.
    fn jobs<'a>(self: Arc<Self>, fields: &'a [Field], alone: bool) -> Result<Jobs<'a>>;

    /// Called before the first of several passes.
    fn keep_for_rereading(&self) -> Result<()> {
        Ok(())
    }

    /// The line of a delimited file's header, or 0 if it has none.
    fn header_line(&self) -> Option<usize> {
        None
    }

    /// Whether it was a dict, whose order means nothing.
    fn is_mapping(&self) -> bool {
        false
    }

    fn bytes(&self) -> usize {
        usize::MAX
    }
}

pub fn position_of(names: &[String], field: &Field) -> Result<usize> {
    let exact: Vec<_> = (0..names.len()).filter(|&at| names[at] == field.name).collect();
    let alike = || {
        (0..names.len()).filter(|&at| normalised(&names[at]) == normalised(&field.name)).collect()
    };
    match (if exact.is_empty() { alike() } else { exact })[..] {
        [only] => Ok(only),
        [] => bail!(
            "there is no column '{}'; the columns are {}",
            excerpt(field.name.as_bytes()),
            listed(names)
        ),
        _ => bail!("two columns are called '{}'; rename one", excerpt(field.name.as_bytes())),
    }
}

pub fn listed(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<_> = names
        .iter()
        .take(20)
        .map(|name| format!("'{}'", excerpt(name.as_ref().as_bytes())))
        .collect();
    format!("{}{}", shown.join(", "), if names.len() > 20 { ", ..." } else { "" })
}

pub struct Table {
    /// The first part that has rows, and its name. The others are opened when their turn comes.
    first: (String, Arc<dyn Part>),
    others: Vec<PathBuf>,
    header: Header,
    in_memory: bool,
}

impl Table {
    pub fn open(paths: &[PathBuf], header: Header) -> Result<Self> {
        if let Some(name) = partition_column(paths) {
            bail!(
                "{}: the parts' folders hold the column '{name}', which is not in the files; read \
                 them with DuckDB, polars or pyarrow, and pass that to rank_table",
                stream::name_of(&paths[0])
            );
        }
        let mut rowless = None;
        for (at, path) in paths.iter().enumerate() {
            let Some(part) = open_part(path, &header)? else { continue };
            let first = (stream::name_of(path), part);
            if guarded(|| first.1.peek(&[])).map_err(|error| error.within(&first.0))?.is_some() {
                return Ok(Self {
                    first,
                    others: paths[at + 1..].to_vec(),
                    header,
                    in_memory: false,
                });
            }
            rowless.get_or_insert(first.0);
        }
        let name =
            rowless.or_else(|| paths.first().map(|path| stream::name_of(path))).unwrap_or_default();
        bail!(
            "{name}: there are no rows, and so no cases; if its one line is not a header, use header=False"
        )
    }

    fn in_memory(name: &str, part: impl Part + 'static) -> Self {
        Self {
            first: (name.into(), Arc::new(part)),
            others: Vec::new(),
            header: Header::default(),
            in_memory: true,
        }
    }

    pub fn name(&self) -> &str {
        &self.first.0
    }

    pub fn names(&self) -> &[String] {
        self.first.1.names()
    }

    /// Whether the cells have no declared types.
    pub fn is_text(&self) -> bool {
        self.first.1.header_line().is_some()
    }

    pub fn header_line(&self) -> usize {
        self.first.1.header_line().unwrap_or(0).max(1)
    }

    /// Whether the columns are known only by their positions.
    pub fn is_headerless(&self) -> bool {
        self.first.1.header_line() == Some(0)
            && self.names().first().is_some_and(|name| name == "0")
    }

    pub fn is_mapping(&self) -> bool {
        self.first.1.is_mapping()
    }

    pub fn is_in_memory(&self) -> bool {
        self.in_memory
    }

    /// The first few rows of one column.
    pub fn peek(&self, field: &Field) -> Result<Column> {
        let batch = guarded(|| self.first.1.peek(std::slice::from_ref(field)))
            .map_err(|error| error.within(self.name()))?;
        Ok(batch.and_then(|mut batch| batch.columns.pop()).unwrap_or_default())
    }

    pub fn keep_for_rereading(&self) -> Result<()> {
        self.first.1.keep_for_rereading().map_err(|error| error.within(self.name()))
    }

    /// Visits every batch. An error's case is taken for a row of the batch, and is located.
    pub fn scan(
        &self,
        fields: &[Field],
        order: Order,
        runner: &Runner<'_>,
        visit: &(dyn Fn(Batch) -> Result<()> + Sync),
    ) -> Result<()> {
        const PART: f64 = 1e6;
        let alone = self.others.is_empty();
        let later = self.others.iter().filter_map(|path| self.open_later(path).transpose());
        let jobs = [Ok(self.first.clone())].into_iter().chain(later).flat_map(|opened| {
            let (name, jobs) = match opened {
                Ok((name, part)) => (Some(name), part.jobs(fields, alone)),
                Err(error) => (None, Err(error)),
            };
            let mut jobs = jobs.unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
            std::iter::from_fn(move || {
                Some((name.clone(), guarded(|| jobs.next().transpose()).transpose()?))
            })
        });
        runner.expect((PART as u64) * (1 + self.others.len() as u64));
        let (turns, bytes) =
            (Turns::default(), if alone { self.first.1.bytes() } else { usize::MAX });
        runner.fold(
            bytes,
            jobs.enumerate(),
            || (),
            |(), (number, (name, job))| {
                let mut turn = turns.of(number, order, runner);
                let outcome = job.and_then(|job| {
                    let share = job.share;
                    guarded(|| turn.run(job, visit))?;
                    runner.advance((share * PART) as u64);
                    Ok(())
                });
                outcome.map_err(|error| name.iter().fold(error, |error, name| error.within(name)))
            },
        )?;
        Ok(())
    }

    /// Each batch's output, in the order of the rows.
    pub fn map<T: Send>(
        &self,
        fields: &[Field],
        order: Order,
        runner: &Runner<'_>,
        visit: impl Fn(Batch) -> Result<Option<T>> + Sync,
    ) -> Result<Vec<T>> {
        let outputs = Mutex::new(Vec::new());
        self.scan(fields, order, runner, &|batch| {
            let first_row = batch.first_row;
            let output = visit(batch)?;
            outputs.lock().unwrap().extend(output.map(|output| (first_row, output)));
            Ok(())
        })?;
        let mut outputs = outputs.into_inner().unwrap();
        outputs.sort_unstable_by_key(|(first_row, _)| *first_row);
        Ok(outputs.into_iter().map(|(_, output)| output).collect())
    }

    fn open_later(&self, path: &Path) -> Result<Option<(String, Arc<dyn Part>)>> {
        let (name, Some(part)) = (stream::name_of(path), open_part(path, &self.header)?) else {
            return Ok(None);
        };
        let is_new = |own: &&String| {
            is_recognised(own)
                && !self.names().iter().any(|first| normalised(first) == normalised(own))
        };
        if let Some(new) = part.names().iter().find(is_new) {
            bail!(
                "{name}: it has the column '{}', which {} lacks; parts must agree",
                excerpt(new.as_bytes()),
                self.name()
            );
        }
        Ok(Some((name, part)))
    }
}

/// A column with a role that the parts were partitioned by, into folders such as `step=1`.
fn partition_column(paths: &[PathBuf]) -> Option<&str> {
    let first = paths.first()?;
    let folders = paths.iter().flat_map(|path| {
        path.parent()?.iter().find(|&folder| !first.iter().any(|own| own == folder))
    });
    folders
        .filter_map(|folder| Some(folder.to_str()?.split_once('=')?.0))
        .find(|name| is_recognised(name))
}

/// `None` for a file with nothing in it.
fn open_part(path: &Path, header: &Header) -> Result<Option<Arc<dyn Part>>> {
    let opened = stream::open(path)?;
    let part = guarded(|| match opened.format {
        Format::Parquet if opened.compressed || !path.is_file() => {
            bail!("Parquet is read from its end, so it must be a plain file; save it to one")
        }
        Format::Parquet => Ok(Some(Arc::new(parquet::File::open(path)?) as Arc<dyn Part>)),
        Format::Text => {
            Ok(text::File::open(path, opened, header)?.map(|file| Arc::new(file) as Arc<dyn Part>))
        }
        _ => bail!("an array must be a plain file, and cannot be mixed with tables"),
    });
    part.map_err(|error| error.within(stream::name_of(path)))
}

/// Decoders of binary formats may panic on damaged input, which to the user is just an error.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let reason = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Error::value(format!(
            "the data could not be decoded, and may be damaged: {}",
            reason.unwrap_or_default()
        )))
    })
}
