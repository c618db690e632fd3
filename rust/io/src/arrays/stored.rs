//! One array in a file, and the ways to read its values.

use std::io::{self, Read};
use std::ops::Range;

use ranktally_core::ids::{Bounds, Ids, Lists, Types};
use ranktally_core::matrix::{DType, Layout, Source, View};
use ranktally_core::{Error, Result, bail, blocks};

use crate::source::{MatrixFile, Member, PlainFile, Stream};

const BLOCK_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Element {
    Number(DType),
    Boolean,
    /// Strings of so many code points.
    Unicode(usize),
    /// Strings of so many bytes.
    Bytes(usize),
    /// Python objects, as a pickle.
    Object,
    Other(String),
}

#[derive(Clone, Debug)]
pub(super) enum Location {
    File(PlainFile),
    Member(Member),
}

#[derive(Clone, Debug)]
pub struct StoredArray {
    /// Empty for a `.npy` file.
    pub name: String,
    pub shape: Vec<usize>,
    pub element: Element,
    pub(super) swapped: bool,
    pub(super) by_column: bool,
    pub(super) location: Location,
    /// Where the values start.
    pub(super) offset: u64,
}

impl StoredArray {
    /// A matrix in a temporary file, from the bytes of its rows.
    pub fn temporary<'a>(
        shape: [usize; 2],
        dtype: DType,
        blocks: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Self> {
        Ok(Self {
            name: String::new(),
            shape: shape.into(),
            element: Element::Number(dtype),
            swapped: false,
            by_column: false,
            location: Location::File(PlainFile::temporary_of(blocks)?),
            offset: 0,
        })
    }

    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The number of values in a row.
    pub fn width(&self) -> usize {
        self.shape.iter().skip(1).fold(1, |width, &length| width.saturating_mul(length))
    }

    fn element_size(&self) -> Result<usize> {
        match &self.element {
            Element::Number(dtype) => Ok(dtype.size()),
            Element::Boolean => Ok(1),
            Element::Unicode(length) => Ok(4 * length),
            Element::Bytes(length) => Ok(*length),
            Element::Object => bail!(
                "the array holds Python objects as a pickle, which can run code when it is loaded; \
                 save numbers, padded with -1, or write Parquet"
            ),
            Element::Other(name) => bail!(
                "the array must hold floats or integers of 8 to 64 bits, not {name}; use \
                 .safetensors for bfloat16"
            ),
        }
    }

    fn layout(&self, rows: usize) -> Result<Layout> {
        self.element_size()?;
        let dtype = match self.element {
            Element::Number(dtype) => dtype,
            Element::Boolean => DType::U8,
            _ => bail!("the array must hold floats or integers of 8 to 64 bits, not strings"),
        };
        let (swapped, by_column) = (self.swapped, self.by_column);
        Ok(Layout { rows, columns: self.width(), dtype, swapped, by_column })
    }

    /// Refuses anything but a matrix of numbers.
    pub fn check_matrix(&self, name: &str) -> Result<()> {
        self.layout(0)?;
        match self.shape.len() {
            2 => Ok(()),
            0 | 1 => bail!(
                "{name} must have 2 dimensions, not the shape {:?}; for one row, save x[None]",
                self.shape
            ),
            _ => bail!(
                "{name} must have 2 dimensions, not the shape {:?}; for a last step, save x[:, \
                 -1, :]",
                self.shape
            ),
        }
    }

    fn values(&self) -> Result<Stream> {
        match &self.location {
            Location::File(file) => Ok(file.open_at(self.offset)?),
            Location::Member(member) => {
                let mut stream = member.open()?;
                io::copy(&mut stream.by_ref().take(self.offset), &mut io::sink())?;
                Ok(stream)
            }
        }
    }

    /// The whole matrix, which is first unpacked to a temporary file if it is in an archive.
    pub fn map(&self, threads: usize) -> Result<MatrixFile> {
        let layout = self.layout(self.rows())?;
        match &self.location {
            Location::File(file) => MatrixFile::open(file.clone(), self.offset, layout, threads),
            Location::Member(_) => {
                MatrixFile::open(PlainFile::temporary(&mut self.values()?)?, 0, layout, threads)
            }
        }
    }

    /// Lends out the matrix in blocks of whole rows, with the number of each block's first row.
    pub fn each_block(
        &self,
        threads: usize,
        mut visit: impl FnMut(&dyn Source, usize) -> Result<()>,
    ) -> Result<()> {
        if self.by_column || matches!(self.location, Location::File(_)) {
            return visit(&self.map(threads)?, 0);
        }
        let mut reader = self.reader()?;
        for rows in blocks(0..self.rows(), BLOCK_BYTES / self.layout(1)?.bytes().max(1)) {
            let bytes = reader.read(rows.clone())?;
            visit(&self.view(&bytes, rows.len())?, rows.start)?;
        }
        Ok(())
    }

    pub fn reader(&self) -> Result<RowReader> {
        let row_bytes = self.width().saturating_mul(self.element_size()?);
        let mut reader =
            RowReader { stream: self.values()?, row_bytes, rows: self.rows(), by_column: None };
        if self.by_column {
            let all = reader.read(0..self.rows())?;
            reader.by_column = Some((all, self.element_size()?));
        }
        Ok(reader)
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        self.reader()?.read(0..self.rows())
    }

    /// `bytes` are some rows from a [`RowReader`].
    fn view<'a>(&self, bytes: &'a [u8], rows: usize) -> Result<View<'a>> {
        let layout = Layout { by_column: false, ..self.layout(rows)? };
        Ok(View::of(bytes, layout, layout.columns * layout.dtype.size()))
    }

    pub fn numbers(&self, bytes: &[u8], rows: usize) -> Result<Vec<f64>> {
        let mut scratch = Vec::new();
        let tile = self.view(bytes, rows)?.as_reals::<f64>(&mut scratch);
        Ok((0..rows).flat_map(|row| tile.row(row)).copied().collect())
    }

    /// An error's case is its row.
    pub fn lists(&self, bytes: &[u8], rows: usize) -> Result<Lists<'static>> {
        let ids = match self.element {
            Element::Boolean => bail!(
                "the array holds booleans, which are not ids; save a mask with \
                 scipy.sparse.save_npz"
            ),
            Element::Unicode(length) => {
                let code = |raw: &[u8; 4]| match u32::from_ne_bytes(*raw) {
                    code if self.swapped => code.swap_bytes(),
                    code => code,
                };
                let codes: Vec<_> = bytes.as_chunks().0.iter().map(code).collect();
                let mut ids: Ids<'_> = Ids::from_code_points(&codes, length)?.iter().collect();
                ids.types = Types::TEXT;
                ids
            }
            Element::Bytes(length) => {
                let mut ids = Ids::default();
                for string in bytes.chunks_exact(length.max(1)) {
                    ids.push_string(string.split(|&byte| byte == 0).next().unwrap_or_default());
                }
                ids
            }
            _ => return Ok(self.view(bytes, rows)?.as_lists(&mut Vec::new())?.into_owned()),
        };
        if ids.len() != rows * self.width() {
            bail!("the array's strings are empty");
        }
        Ok(Lists { ids, bounds: Bounds::Even { rows, width: self.width() } })
    }
}

/// Hands out the bytes of consecutive runs of rows.
pub struct RowReader {
    stream: Stream,
    row_bytes: usize,
    rows: usize,
    /// All values and the size of one, if they are stored by column.
    by_column: Option<(Vec<u8>, usize)>,
}

impl RowReader {
    pub fn read(&mut self, rows: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some((all, size)) = &self.by_column {
            for row in rows {
                let columns = all.chunks_exact(self.rows * size);
                columns.for_each(|column| bytes.extend_from_slice(&column[row * size..][..*size]));
            }
            return Ok(bytes);
        }
        // A header that lies cannot ask for more memory than the file fills.
        let wanted = rows.len().saturating_mul(self.row_bytes);
        bytes.reserve_exact(wanted.min(BLOCK_BYTES));
        if self.stream.by_ref().take(wanted as u64).read_to_end(&mut bytes)? < wanted {
            return Err(Error::damaged("it ends before its last row"));
        }
        if rows.end == self.rows {
            // A checksum is only tested at the end of its stream.
            self.stream.read(&mut [0]).map(drop)?;
        }
        Ok(bytes)
    }
}
