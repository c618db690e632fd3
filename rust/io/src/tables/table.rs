//! An input as a whole: its parts, their common schema, and what reading them has shown.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ranktally_core::ids::Keys;
use ranktally_core::{Error, Hint, Result, Runner, bail};

use super::array_file::ArrayFile;
use super::filter::{Filter, FolderFilter, Wanted};
use super::folders::FolderColumns;
use super::header::TextOptions;
use super::memory::{ArrowData, ArrowTable, Mapping, MemoryTable};
use super::part::{Batch, Job, Jobs, Part, Selection};
use super::schema::{ColumnInfo, DataKind, Header, Schema};
use super::text::{Observations, TextFile};
use super::turns::{Order, Turns};
use super::{ipc, parquet, pickles};
use crate::arrays::{StoredArray, list_arrays};
use crate::cells::{Column, ColumnSpec, ColumnType, Marks};
use crate::columns::listed;
use crate::options::{Format, InputName, Options, SourceOptions, Spelling, Where};
use crate::source::{self, Content, PartPath, SourcePath};

/// Jobs that are taken from a stream at once, for each thread.
const WAVE_JOBS: usize = 16;
/// The work of one part, for the progress bar.
const PART_WORK: f64 = 1e6;

pub enum Data {
    /// Paths, folders and globs.
    Files(Vec<SourcePath>),
    Arrow(ArrowData),
    Mapping(Mapping),
}

pub struct Input {
    pub data: Data,
    pub options: SourceOptions,
}

pub struct Table {
    pub input: InputName,
    pub options: SourceOptions,
    /// The file, or the first of several; `None` for a table in memory.
    pub file: Option<String>,
    schema: Schema,
    text: TextOptions,
    /// The parts that have rows. Only the first is kept open.
    paths: Vec<PartPath>,
    first: Arc<dyn Part>,
    /// The arrays of each part, if the parts hold arrays.
    pub arrays: Vec<(String, Vec<StoredArray>)>,
    /// The number of columns, if the file is a sparse matrix.
    pub sparse_width: Option<usize>,
    is_stream: bool,
    has_json: bool,
    skips_empty_keys: bool,
    spelling: Spelling,
    observations: Arc<Observations>,
    marks: Mutex<HashMap<String, Marks>>,
}

impl Table {
    pub fn open(name: InputName, input: Input, options: &Options) -> Result<Self> {
        let text = TextOptions::new(name, &input.options, options);
        let rows = options.settings.batch_rows;
        let table = match input.data {
            Data::Files(given) => Self::open_files(&given, &input.options.conditions, text),
            Data::Mapping(mapping) => {
                Ok(Self::of(MemoryTable::of_mapping(mapping, name, rows), text))
            }
            Data::Arrow(data) => ArrowTable::new(data, rows)
                .map(|table| Self { is_stream: table.is_stream(), ..Self::of(table, text) }),
        };
        let table = table.map_err(|error| error.in_input(name, None))?;
        Ok(Self {
            options: input.options,
            skips_empty_keys: options.skips_empty_keys,
            spelling: options.spelling,
            ..table
        })
    }

    fn of(part: impl Part + 'static, text: TextOptions) -> Self {
        Self::starting_with(Arc::new(part), text)
    }

    fn starting_with(first: Arc<dyn Part>, text: TextOptions) -> Self {
        Self {
            input: text.input,
            options: SourceOptions::default(),
            file: None,
            schema: first.schema().clone(),
            text,
            paths: Vec::new(),
            first,
            arrays: Vec::new(),
            sparse_width: None,
            is_stream: false,
            has_json: false,
            skips_empty_keys: false,
            spelling: Spelling::Auto,
            observations: Arc::default(),
            marks: Mutex::default(),
        }
    }

    fn open_files(given: &[SourcePath], conditions: &Where, text: TextOptions) -> Result<Self> {
        let prepared = match given {
            [only] if text.input == InputName::Targets => source::prepared_targets(only)?,
            _ => None,
        };
        if let Some(path) =
            prepared.as_ref().filter(|path| path.as_path().extension() == Some("txt".as_ref()))
        {
            let file = source::name_of(path);
            let cases = pickles::read(path, text.settings.batch_rows);
            let cases = cases.map_err(|error| error.in_file(&file))?;
            return Ok(Self { file: Some(file), ..Self::of(cases, text) });
        }
        let given = prepared.as_ref().map_or(given, std::slice::from_ref);
        let parts = find_parts(given, conditions)?;
        if parts.len() > 1 && parts.iter().any(|part| source::is_pipe(&part.path)) {
            bail!("a pipe cannot be one of several parts; join them into one stream");
        }
        let observations = Arc::new(Observations::default());
        let mut table: Option<Self> = None;
        let mut empty = None;
        for path in &parts {
            let file = source::name_of(&path.path);
            let opened = open_part(&path.path, &text, &observations);
            let Some(part) = opened.map_err(|error| error.in_file(&file))? else {
                empty = Some(file);
                continue;
            };
            let table = table.get_or_insert_with(|| Self {
                file: Some(file.clone()),
                is_stream: source::is_pipe(&path.path)
                    && part.as_part().format().is_some_and(Format::is_text),
                observations: observations.clone(),
                ..Self::starting_with(part.as_part(), text.clone())
            });
            table.add_part(path, part).map_err(|error| error.in_file(&file))?;
        }
        match (table, empty) {
            // A table may have an empty partition, but even an empty array has a header.
            (Some(table), empty) if empty.is_none() || table.arrays.is_empty() => Ok(table),
            (_, empty) => {
                let reason = "there are no rows: the file is empty, or has only a header";
                Err(Error::value(reason).in_file(empty.unwrap_or_default()))
            }
        }
    }

    fn add_part(&mut self, path: &PartPath, opened: OpenedPart) -> Result<()> {
        let part = opened.as_part();
        let holds_arrays = matches!(opened, OpenedPart::Arrays(_));
        if !self.paths.is_empty() && holds_arrays == self.arrays.is_empty() {
            bail!("arrays and tables cannot be parts of one input; name the files of one kind");
        }
        let is_named = |header: Header| header == Header::Named;
        if is_named(part.schema().header) != is_named(self.schema.header) {
            bail!("some parts have a header and some have none; write all parts alike");
        }
        if let OpenedPart::Arrays(file) = opened {
            self.sparse_width = self.sparse_width.or(file.sparse_width());
            self.arrays.push((source::name_of(&path.path), file.arrays().to_vec()));
        }
        self.has_json |= part.format() == Some(Format::Json);
        // Shards that hold one array each may call it differently.
        if !self.arrays.iter().all(|(_, arrays)| arrays.len() == 1) || !holds_arrays {
            self.schema.merge_part(part.schema());
        }
        let folder = |(name, _): &(String, String)| ColumnInfo {
            is_folder: true,
            ..ColumnInfo::new(name, DataKind::Other)
        };
        self.schema.merge(&path.folders.iter().map(folder).collect::<Vec<_>>());
        self.paths.push(path.clone());
        Ok(())
    }

    /// With the names that JSON records have shown so far.
    pub fn schema(&self) -> Schema {
        let mut schema = self.schema.clone();
        schema.merge(self.observations.late_columns.lock().unwrap().columns());
        schema
    }

    /// `None` for a table in memory.
    pub fn format(&self) -> Option<Format> {
        self.first.format()
    }

    pub fn parts(&self) -> usize {
        self.paths.len().max(1)
    }

    pub fn part_name(&self, part: usize) -> Option<String> {
        self.paths.get(part).map(|own| source::name_of(&own.path)).or_else(|| self.file.clone())
    }

    /// The values that the parts' `name=value` folders give the column.
    pub fn folder_values(&self, name: &str) -> impl Iterator<Item = &str> {
        let folders = self.paths.iter().flat_map(|path| &path.folders);
        folders.filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// Refuses a part that has the very bytes of another.
    pub fn check_no_copies(&self) -> Result<()> {
        source::check_no_copies(&self.paths).map_err(|error| self.blame(error))
    }

    pub fn is_in_text_order_only(&self) -> bool {
        source::is_in_text_order_only(&self.paths)
    }

    /// Whether it can be read only once.
    pub fn is_stream(&self) -> bool {
        self.is_stream
    }

    pub fn has_backslash_escapes(&self) -> bool {
        self.observations.has_backslash_escapes()
    }

    /// What the column's cells have shown so far.
    pub fn marks(&self, name: &str) -> Marks {
        self.marks.lock().unwrap().get(name).copied().unwrap_or_default()
    }

    /// Says that the error is about this input.
    pub fn blame(&self, error: Error) -> Error {
        error.in_input(self.input, self.file.as_deref())
    }

    /// `schema` is this table's.
    pub fn spec(
        &self,
        schema: &Schema,
        name: &str,
        kind: ColumnType,
        spelling: Spelling,
    ) -> Result<ColumnSpec> {
        let (root, path) = schema.locate(name).map_err(|error| self.blame(error))?;
        let root = schema.columns()[root].name.clone();
        Ok(ColumnSpec { root, path, ..ColumnSpec::new(name, kind, spelling) })
    }

    /// The columns, and the rows that the user wants.
    fn select(&self, specs: &[ColumnSpec]) -> Result<Selection> {
        let mut filter = Filter::default();
        for (name, values) in &self.options.conditions {
            let spec = self.spec(&self.schema(), name, ColumnType::Label, Spelling::Text)?;
            filter.push(spec.into_category(), Wanted::one_of(values, self.spelling));
        }
        if self.skips_empty_keys {
            filter.require_keys(specs);
        }
        Ok(Selection { specs: specs.to_vec(), filter })
    }

    /// For a caller that reads the arrays itself, and so would not apply the filter.
    pub fn check_whole_parts(&self) -> Result<()> {
        let selection = self.select(&[]).map_err(|error| self.blame(error))?;
        for part in 0..self.parts() {
            let left =
                self.split(part, &*self.first, &selection).map_err(|error| self.blame(error))?;
            if left.is_none_or(|(own, _)| !own.filter.is_empty()) {
                return Err(self.blame(Error::value(
                    "the rows of a matrix can be chosen only by name=value folders, as they are \
                     spelled; filter its targets instead",
                )));
            }
        }
        Ok(())
    }

    /// The first few rows, whose marks are noted.
    pub fn sample(&self, specs: &[ColumnSpec]) -> Result<Option<Batch>> {
        let selection = self.select(specs)?;
        let Some((own, folders)) = self.split(0, &*self.first, &selection)? else {
            return Ok(None);
        };
        let sample = self.first.sample(&own);
        let batch = sample.and_then(|batch| batch.map(|own| folders.add_to(own)).transpose());
        let batch = batch.map_err(|error| self.blame(error))?;
        Ok(batch.inspect(|batch| self.note_marks(specs, &batch.columns)))
    }

    /// Some rows of a column, which rise. If its cells were deferred, only those are parsed.
    pub fn take_rows(&self, spec: &ColumnSpec, column: Column, rows: &[usize]) -> Result<Column> {
        let Some(cells) = &column.deferred else {
            let is_whole = rows.len() == column.rows();
            return Ok(if is_whole { column } else { column.take(rows.iter().copied()) });
        };
        let parsed = cells.parse(spec, rows)?;
        self.note_marks(std::slice::from_ref(spec), std::slice::from_ref(&parsed));
        Ok(parsed)
    }

    fn note_marks(&self, specs: &[ColumnSpec], columns: &[Column]) {
        let mut marks = self.marks.lock().unwrap();
        for (spec, column) in specs.iter().zip(columns) {
            match marks.get_mut(&spec.name) {
                Some(known) => *known |= column.marks,
                None => _ = marks.insert(spec.name.clone(), column.marks),
            }
        }
    }

    /// Looks through all JSON records for names that the first ones lack.
    pub fn find_late_columns(&self, runner: &Runner<'_>) -> Result<()> {
        if self.has_json && !self.is_stream && !self.schema.is_mapping {
            self.scan_selection(&Selection::default(), Order::Any, runner, &|_| Ok(()))?;
        }
        Ok(())
    }

    /// Visits every batch. An error's case is taken for a row of the batch, and is located.
    pub fn scan(
        &self,
        specs: &[ColumnSpec],
        order: Order,
        runner: &Runner<'_>,
        visit: &(dyn Fn(Batch) -> Result<()> + Sync),
    ) -> Result<()> {
        let has_rows = AtomicBool::new(false);
        self.scan_selection(&self.select(specs)?, order, runner, &|batch| {
            if batch.rows > 0 {
                has_rows.store(true, Relaxed);
            }
            visit(batch)
        })?;
        if !has_rows.into_inner() && !self.options.conditions.is_empty() && self.first.has_rows() {
            return Err(self.blame(no_row_passes(&self.options.conditions)));
        }
        Ok(())
    }

    fn scan_selection(
        &self,
        selection: &Selection,
        order: Order,
        runner: &Runner<'_>,
        visit: &(dyn Fn(Batch) -> Result<()> + Sync),
    ) -> Result<()> {
        let turns = Turns::default();
        let run = |(): &mut (), (number, (part, job)): (usize, (usize, Result<Job>))| {
            let mut turn = turns.of(number, order, runner);
            let visit = |batch: Batch| {
                self.note_marks(&selection.specs, &batch.columns);
                visit(Batch { part, ..batch })
            };
            let outcome = job.and_then(|job| {
                let work = job.share * PART_WORK;
                turn.run(job, &visit).map(|()| runner.advance(work as u64))
            });
            outcome.map_err(|error| error.in_input(self.input, self.part_name(part).as_deref()))
        };
        let jobs_of = |part: usize| {
            let jobs = self
                .jobs(part, selection)
                .unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
            jobs.map(move |job| (part, job))
        };
        let mut jobs = (0..self.parts()).flat_map(jobs_of).enumerate();
        runner.expect(PART_WORK as u64 * self.parts() as u64);
        let bytes = if self.parts() == 1 { self.first.bytes() } else { usize::MAX };
        if !self.is_stream {
            return runner.fold(bytes, jobs, || (), run).map(drop);
        }
        // A stream may belong to the calling thread, which is also the one that sees Ctrl-C.
        loop {
            let wave: Vec<_> = jobs.by_ref().take(WAVE_JOBS * runner.threads()).collect();
            if wave.is_empty() {
                return Ok(());
            }
            runner.fold(bytes, wave.into_iter(), || (), run)?;
        }
    }

    /// Each batch's output, in the order of the rows.
    pub fn map<T: Send>(
        &self,
        specs: &[ColumnSpec],
        order: Order,
        runner: &Runner<'_>,
        visit: impl Fn(Batch) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let outputs = Mutex::new(Vec::new());
        self.scan(specs, order, runner, &|batch| {
            let output = (batch.first_row, visit(batch)?);
            outputs.lock().unwrap().push(output);
            Ok(())
        })?;
        let mut outputs = outputs.into_inner().unwrap();
        outputs.sort_unstable_by_key(|(first_row, _)| *first_row);
        Ok(outputs.into_iter().map(|(_, output)| output).collect())
    }

    /// Whole columns of one id each.
    pub fn read_ids(&self, specs: &[ColumnSpec], runner: &Runner<'_>) -> Result<Keys> {
        let mut all = Keys::default();
        if !specs.is_empty() {
            let read = |batch: Batch| {
                Ok(Keys::new(batch.columns.into_iter().map(Column::into_ids).collect()))
            };
            self.map(specs, Order::Any, runner, read)?.iter().for_each(|part| all.append(part));
        }
        Ok(all)
    }

    fn jobs(&self, number: usize, selection: &Selection) -> Result<Jobs> {
        let mut part = self.first.clone();
        if number > 0 {
            let opened = open_part(&self.paths[number].path, &self.text, &self.observations)?;
            part = opened.ok_or_else(|| Error::damaged("it was emptied while in use"))?.as_part();
        }
        let Some((own, folders)) = self.split(number, &*part, selection)? else {
            return Ok(Box::new(std::iter::empty()));
        };
        Ok(folders.add_to_jobs(part.jobs(Arc::new(own), self.parts() == 1)?))
    }

    /// The columns that are in a part's file, and those that its folders give.
    fn split(
        &self,
        number: usize,
        part: &dyn Part,
        selection: &Selection,
    ) -> Result<Option<(Selection, FolderColumns)>> {
        let folders = self.paths.get(number).map_or(&[][..], |path| &path.folders);
        FolderColumns::split(selection, folders, part.schema())
    }
}

/// The files of an input, without those whose `name=value` folders fail the conditions.
pub fn find_parts(given: &[SourcePath], conditions: &Where) -> Result<Vec<PartPath>> {
    let filter = FolderFilter::new(conditions);
    let parts = source::find_parts(given, &|name, value| filter.passes(name, value))?;
    match given.first().filter(|_| parts.is_empty()) {
        Some(first) => Err(no_row_passes(conditions).in_file(source::name_of(first))),
        None => Ok(parts),
    }
}

fn no_row_passes(conditions: &Where) -> Error {
    let shown =
        |(name, values): &(String, Vec<String>)| format!("'{name}' among {}", listed(values));
    let shown: Vec<_> = conditions.iter().map(shown).collect();
    Error::value(format!("no row has {}; check how the values are spelled", shown.join(" and ")))
}

enum OpenedPart {
    Arrays(Arc<ArrayFile>),
    Table(Arc<dyn Part>),
}

impl OpenedPart {
    fn as_part(&self) -> Arc<dyn Part> {
        match self {
            Self::Arrays(file) => file.clone(),
            Self::Table(part) => part.clone(),
        }
    }
}

/// `None` for a file with no rows.
fn open_part(
    path: &SourcePath,
    text: &TextOptions,
    observations: &Arc<Observations>,
) -> Result<Option<OpenedPart>> {
    let opened = source::open(path, &text.settings)?;
    let rows = text.settings.batch_rows;
    let part = match opened.content {
        Content::Text => match TextFile::open(path, opened, text, observations)? {
            Some(file) => OpenedPart::Table(Arc::new(file)),
            None => return Ok(None),
        },
        Content::Parquet => OpenedPart::Table(Arc::new(parquet::ParquetFile::open(
            opened.into_plain_file()?,
            rows,
        )?)),
        Content::ArrowFile | Content::ArrowStream => {
            OpenedPart::Table(Arc::new(ipc::IpcFile::open(opened, rows)?))
        }
        Content::Npy | Content::Zip | Content::Safetensors => OpenedPart::Arrays(Arc::new(
            ArrayFile::new(opened.content, list_arrays(opened)?, rows)?,
        )),
    };
    if let (Some(said), Some(found)) = (text.format, part.as_part().format())
        && said != found
        && !(said.is_text() && found.is_text())
    {
        let reason = format!("the file is not {}, but {}", said.word(), found.word());
        return Err(Error::value(reason).hint(Hint::set("format", found.word())));
    }
    Ok(part.as_part().has_rows().then_some(part))
}
