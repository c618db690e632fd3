//! An Arrow IPC file or stream, which is also Feather.

use std::io::BufReader;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use ranktally_core::Result;

use super::part::{Batch, Jobs, Part, Selection};
use super::schema::Schema;
use super::{arrow, memory};
use crate::options::Format;
use crate::source::{Content, Opened, PlainFile, decode_with};

pub struct IpcFile {
    file: PlainFile,
    has_footer: bool,
    schema: Schema,
    batch_rows: usize,
}

type Reader = Box<dyn RecordBatchReader + Send>;

impl IpcFile {
    pub fn open(opened: Opened, batch_rows: usize) -> Result<Self> {
        let has_footer = opened.content == Content::ArrowFile;
        let mut file = Self {
            file: opened.into_plain_file()?,
            has_footer,
            schema: Schema::default(),
            batch_rows,
        };
        file.schema = arrow::schema_of(&file.reader(None)?.schema());
        Ok(file)
    }

    fn reader(&self, columns: Option<Vec<usize>>) -> Result<Reader> {
        let bytes = BufReader::new(self.file.open()?);
        decode_with(|| match self.has_footer {
            true => FileReader::try_new(bytes, columns).map(|own| Box::new(own) as Reader),
            false => StreamReader::try_new(bytes, columns).map(|own| Box::new(own) as Reader),
        })
    }
}

impl Part for IpcFile {
    fn format(&self) -> Option<Format> {
        Some(Format::Arrow)
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn sample(&self, selection: &Selection) -> Result<Option<Batch>> {
        let (columns, positions) = arrow::projection(&memory::positions(&self.schema, selection)?);
        let mut reader = self.reader(Some(columns))?;
        while let Some(batch) = decode_with(|| reader.next().transpose())? {
            if batch.num_rows() > 0 {
                return memory::first_rows(&batch, selection, &positions).map(Some);
            }
        }
        Ok(None)
    }

    fn jobs(self: Arc<Self>, selection: Arc<Selection>, _alone: bool) -> Result<Jobs> {
        let (columns, positions) = arrow::projection(&memory::positions(&self.schema, &selection)?);
        let mut reader = Some(self.reader(Some(columns))?);
        let batch_rows = self.batch_rows;
        let batches = std::iter::from_fn(move || {
            // A temporary file lasts as long as its part.
            let _part = &self;
            let mut own = reader.take()?;
            let batch: Result<RecordBatch> = decode_with(|| own.next().transpose()).transpose()?;
            reader = batch.is_ok().then_some(own);
            Some(batch)
        });
        Ok(memory::jobs_of(Box::new(batches), positions, selection, batch_rows))
    }
}
