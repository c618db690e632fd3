//! The items, as they are given or as they were prepared once.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::Level;

use super::multiply::{Lane, first_not_finite};
use super::shelves::{Order, Shelf, Vectors, arrange};
use super::space::{Similarity, Space, read_rows};
use crate::matrix::{DType, Source, Tile, View};
use crate::{Error, Result, Runner, blocks};

/// Items that are not prepared are searched in chunks of this size, so that memory stays flat.
const CHUNK_BYTES: usize = 32 << 20;
const ROWS_PER_JOB: usize = 1024;

#[derive(Clone, Copy)]
pub struct Items<'a> {
    vectors: &'a dyn Source,
    bias: Option<&'a dyn Source>,
    pub(super) space: &'a Space,
    /// If there are any, the vectors and the bias have been transformed.
    shelves: Option<&'a [Shelf]>,
}

/// Consecutive items, ready for a search.
pub struct Chunk<'a, T: Lane> {
    pub items: Range<usize>,
    pub vectors: Vectors<'a, T>,
    pub shelves: Cow<'a, [Shelf]>,
}

impl<'a> Items<'a> {
    /// `space` was made from the same vectors and bias.
    pub fn new(vectors: &'a dyn Source, bias: Option<&'a dyn Source>, space: &'a Space) -> Self {
        Self { vectors, bias, space, shelves: None }
    }

    pub fn len(&self) -> usize {
        self.vectors.layout().rows
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn dimensions(&self) -> usize {
        self.vectors.layout().columns
    }

    pub(super) fn is_prepared(&self) -> bool {
        self.shelves.is_some()
    }

    fn needs_transform(&self) -> bool {
        self.space.similarity != Similarity::Dot && !self.is_prepared()
    }

    /// All vectors, if they can be used where they lie.
    pub(super) fn in_place<T: Lane>(&self) -> Option<Tile<'a, T>> {
        let fits = self.vectors.layout().dtype == T::DTYPE && !self.needs_transform();
        self.vectors.in_memory().filter(|_| fits)?.in_place()
    }

    /// Appends the bias of each item, before any transform.
    pub(super) fn read_biases<T: Lane>(
        &self,
        items: Range<usize>,
        biases: &mut Vec<T>,
    ) -> Result<()> {
        let length = biases.len() + items.len();
        if let Some(bias) = self.bias {
            read_rows(bias, items, biases)?;
        }
        biases.resize(length, T::default());
        Ok(())
    }

    /// Appends the vectors and the biases of some items.
    pub(super) fn read<T: Lane>(
        &self,
        items: Range<usize>,
        values: &mut Vec<T>,
        biases: &mut Vec<T>,
    ) -> Result<()> {
        let (first_value, first_bias) = (values.len(), biases.len());
        read_rows(self.vectors, items.clone(), values)?;
        self.read_biases(items, biases)?;
        if self.needs_transform() {
            let vectors = values[first_value..].chunks_exact_mut(self.dimensions());
            vectors
                .zip(&mut biases[first_bias..])
                .for_each(|(vector, bias)| self.space.transform_item(vector, bias));
        }
        Ok(())
    }

    pub(super) fn vectors<T: Lane>(
        &self,
        items: Range<usize>,
        runner: &Runner<'_>,
    ) -> Result<Vectors<'a, T>> {
        let dimensions = self.dimensions();
        if let Some(all) = self.in_place::<T>().and_then(|tile| tile.flat()) {
            let stored = self
                .bias
                .and_then(Source::in_memory)
                .filter(|view| view.layout().dtype == T::DTYPE);
            let biases = match stored.and_then(|view| view.in_place::<T>()?.flat()) {
                Some(biases) => Cow::Borrowed(&biases[items.clone()]),
                None => {
                    let mut biases = Vec::new();
                    self.read_biases(items.clone(), &mut biases)?;
                    Cow::Owned(biases)
                }
            };
            let values = Cow::Borrowed(&all[items.start * dimensions..items.end * dimensions]);
            return Ok(Vectors { values, biases, dimensions });
        }
        let mut values = vec![T::default(); items.len() * dimensions];
        let mut biases = vec![T::default(); items.len()];
        let work = 8 * size_of_val(&values[..]);
        let outputs =
            values.chunks_mut(ROWS_PER_JOB * dimensions).zip(biases.chunks_mut(ROWS_PER_JOB));
        let buffers = || (Vec::new(), Vec::new());
        runner.fold(
            work,
            blocks(items, ROWS_PER_JOB).zip(outputs),
            buffers,
            |read, (items, (values, biases))| {
                read.0.clear();
                read.1.clear();
                self.read::<T>(items, &mut read.0, &mut read.1)?;
                values.copy_from_slice(&read.0);
                biases.copy_from_slice(&read.1);
                Ok(())
            },
        )?;
        Ok(Vectors { values: values.into(), biases: biases.into(), dimensions })
    }

    pub(super) fn chunks<T: Lane>(&self) -> impl Iterator<Item = Range<usize>> + use<T> {
        let fitting = CHUNK_BYTES / (self.dimensions() * size_of::<T>() + 16);
        blocks(0..self.len(), if self.is_prepared() { self.len() } else { fitting })
    }

    pub(super) fn chunk<T: Lane>(
        &self,
        items: Range<usize>,
        order: Order,
        level: Level,
        runner: &Runner<'_>,
    ) -> Result<Chunk<'a, T>> {
        let vectors = self.vectors::<T>(items.clone(), runner)?;
        let shelves = match self.shelves {
            Some(shelves) => Cow::Borrowed(shelves),
            None => Cow::Owned(arrange(&vectors, order, level, runner, |at| {
                self.check(items.start + at, level)
            })?),
        };
        Ok(Chunk { items, vectors, shelves })
    }

    /// Refuses an item that is not finite.
    pub(super) fn check(&self, item: usize, level: Level) -> Result<()> {
        let (mut vector, mut bias) = (Vec::<f64>::new(), Vec::new());
        read_rows(self.vectors, item..item + 1, &mut vector)?;
        self.read_biases(item..item + 1, &mut bias)?;
        for (name, values) in [("items", &vector), ("bias", &bias)] {
            if first_not_finite(level, values).is_some() {
                return Err(Error::value(format!(
                    "{name} has a NaN or an infinity in row {item}; make it finite, and to mask \
                     the item pass it as ignore"
                )));
            }
        }
        self.space.transform_item(&mut vector, &mut bias[0]);
        if !bias[0].is_finite() {
            return Err(overflow(&format!("the distance to the item in row {item}")));
        }
        Ok(())
    }
}

pub fn score_overflow(case: usize, item: usize) -> Error {
    overflow(&format!("the score of the item in row {item}")).in_case(case)
}

fn overflow(what: &str) -> Error {
    Error::value(format!("{what} overflows; scale the embeddings down, or pass them as float64"))
}

/// Items that are prepared once, for any number of searches. It holds its own copy.
pub struct ItemIndex {
    space: Space,
    stored: Stored,
    shelves: Vec<Shelf>,
}

enum Stored {
    Single(Vectors<'static, f32>),
    Double(Vectors<'static, f64>),
}

impl ItemIndex {
    /// It can be searched only at this `level`.
    pub fn new(items: Items<'_>, level: Level, runner: &Runner<'_>) -> Result<Self> {
        let all = 0..items.len();
        let (stored, shelves) = if items.space.is_single {
            let chunk = items.chunk::<f32>(all, Order::FallingNorm, level, runner)?;
            (Stored::Single(chunk.vectors.into_owned()), chunk.shelves.into_owned())
        } else {
            let chunk = items.chunk::<f64>(all, Order::FallingNorm, level, runner)?;
            (Stored::Double(chunk.vectors.into_owned()), chunk.shelves.into_owned())
        };
        Ok(Self { space: items.space.clone(), stored, shelves })
    }

    pub fn with_items<R>(&self, work: impl FnOnce(Items<'_>) -> R) -> R {
        fn views<'a, T: Lane>(own: &'a Vectors<'_, T>, dtype: DType) -> [View<'a>; 2] {
            let rows = own.biases.len();
            let vectors = Tile::of(&own.values, rows, own.dimensions, own.dimensions);
            [vectors.view(dtype), Tile::of(&own.biases, rows, 1, 1).view(dtype)]
        }
        let [vectors, bias] = match &self.stored {
            Stored::Single(own) => views(own, DType::F32),
            Stored::Double(own) => views(own, DType::F64),
        };
        work(Items {
            vectors: &vectors,
            bias: Some(&bias),
            space: &self.space,
            shelves: Some(&self.shelves),
        })
    }
}
