//! A matrix in a file, mapped or fetched one window at a time so that resident memory stays flat.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use memmap2::MmapOptions;
use ranktally_core::matrix::{Layout, Source, View};
use ranktally_core::{Result, bail};

use super::remote::{LARGE_BLOCK, Object};
use super::{PlainFile, guard};

/// Below this size, reading a window is quicker than mapping it.
const SMALL_WINDOW: usize = 256 << 10;
const HUGE_PAGE: usize = 2 << 20;
const ALL_WINDOWS: usize = 128 << 20;

enum Backing {
    Local(File),
    Remote(Object),
}

pub struct MatrixFile {
    backing: Backing,
    /// Keeps a temporary file there.
    _plain: PlainFile,
    offset: u64,
    layout: Layout,
    window_bytes: usize,
}

impl MatrixFile {
    /// The values start `offset` bytes into the file, with no gaps.
    pub fn open(plain: PlainFile, offset: u64, layout: Layout, threads: usize) -> Result<Self> {
        let (backing, window_bytes) = match &plain {
            PlainFile::Local { path, .. } => {
                let share = (ALL_WINDOWS / threads).min(layout.bytes() / threads / 8);
                (Backing::Local(File::open(path)?), share.clamp(1 << 20, 32 << 20))
            }
            // Each window would take a request for every column.
            PlainFile::Remote(object) if layout.by_column => {
                return Self::download(object, offset, layout, threads);
            }
            // With whole rows in a window, no score is fetched alone.
            PlainFile::Remote(object) => {
                let row_bytes = Layout { rows: 1, ..layout }.bytes();
                (Backing::Remote(object.clone()), row_bytes.max(LARGE_BLOCK as usize))
            }
        };
        let matrix = Self { backing, _plain: plain, offset, layout, window_bytes };
        matrix.check_length()?;
        Ok(matrix)
    }

    /// For a caller that reads single rows in any order, which would each take a request.
    pub fn for_random_access(self, threads: usize) -> Result<Self> {
        match &self.backing {
            Backing::Local(_) => Ok(self),
            Backing::Remote(object) => Self::download(object, self.offset, self.layout, threads),
        }
    }

    fn download(object: &Object, offset: u64, layout: Layout, threads: usize) -> Result<Self> {
        let values = PlainFile::Remote(object.clone()).open_at(offset)?;
        let copy = PlainFile::temporary(&mut values.take(layout.bytes() as u64))?;
        Self::open(copy, 0, layout, threads)
    }

    fn check_length(&self) -> Result<()> {
        let length = match &self.backing {
            Backing::Local(file) => file.metadata()?.len(),
            Backing::Remote(object) => object.size(),
        };
        let needed = self.offset.saturating_add(self.layout.bytes() as u64);
        if length < needed {
            bail!("the file was cut short while in use: {length} of {needed} bytes are left");
        }
        Ok(())
    }

    /// Unless it `reads_all`, a page is fetched only when it is touched.
    fn lend(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        reads_all: bool,
        visit: &mut dyn FnMut(View<'_>) -> Result<()>,
    ) -> Result<()> {
        let (size, whole) = (self.layout.dtype.size(), self.layout);
        let layout = Layout { rows: rows.len(), columns: columns.len(), ..whole };
        // A line is a row, or a column if the file is stored by column.
        let (lines, along, line_bytes) = match whole.by_column {
            true => (columns, rows, whole.rows * size),
            false => (rows, columns, whole.columns * size),
        };
        let start = self.offset + (lines.start * line_bytes + along.start * size) as u64;
        let piece = along.len() * size;
        let file = match &self.backing {
            Backing::Local(file) => file,
            Backing::Remote(object) => {
                let length = lines.len().saturating_sub(1) * line_bytes + piece;
                let bytes = object.read(start..start + length as u64)?;
                return visit(View::of(&bytes, layout, line_bytes));
            }
        };
        let gapless = piece == line_bytes || lines.len() == 1;
        if !gapless || layout.bytes() < SMALL_WINDOW {
            let mut buffer = vec![0; layout.bytes()];
            let piece_to_read = if gapless { layout.bytes() } else { piece };
            for (line, part) in buffer.chunks_mut(piece_to_read.max(1)).enumerate() {
                let read = read_at(file, part, start + (line * line_bytes) as u64);
                read.or_else(|error| self.check_length().and(Err(error.into())))?;
            }
            return visit(View::of(&buffer, layout, piece));
        }
        // Whole huge pages map many times quicker than parts of them.
        let page = if layout.bytes() >= 8 * HUGE_PAGE { HUGE_PAGE as u64 } else { 1 };
        let from = start / page * page;
        let to = (start + layout.bytes() as u64)
            .next_multiple_of(page)
            .min(self.offset + whole.bytes() as u64);
        // SAFETY: the map is read-only and any bytes are valid scores. If another process cuts the
        // file short, the guard turns the fault into an error.
        let map = unsafe { MmapOptions::new().offset(from).len((to - from) as usize).map(file)? };
        guard::advise(&map, reads_all);
        let (outcome, faulted) =
            guard::watch(&map, || visit(View::of(&map[(start - from) as usize..], layout, piece)));
        self.check_length()?;
        if faulted {
            bail!("part of the file could not be read; was it rewritten while in use?");
        }
        outcome
    }
}

fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset);
    #[cfg(windows)]
    match std::os::windows::fs::FileExt::seek_read(file, buffer, offset)? {
        length if length == buffer.len() => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

impl Source for MatrixFile {
    fn layout(&self) -> Layout {
        self.layout
    }

    fn window_bytes(&self) -> usize {
        self.window_bytes
    }

    fn window(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        visit: &mut dyn FnMut(View<'_>) -> Result<()>,
    ) -> Result<()> {
        self.lend(rows, columns, true, visit)
    }

    fn lazy_window(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        visit: &mut dyn FnMut(View<'_>) -> Result<()>,
    ) -> Result<()> {
        self.lend(rows, columns, false, visit)
    }
}
