//! Item embeddings, as they are given or prepared once.

use pyo3::prelude::*;
use ranktally_core::embeddings::{self, Items, Similarity, Space};
use ranktally_core::simd;

use crate::errors::Result;
use crate::matrix::Matrix;
use crate::runner::run;

#[pyclass(frozen, module = "ranktally._core")]
pub struct ItemIndex(embeddings::ItemIndex);

#[pymethods]
impl ItemIndex {
    #[new]
    fn new(py: Python<'_>, items: PlainItems<'_>, threads: Option<usize>) -> Result<Self> {
        items.with_items(threads, |items| {
            run(py, threads, None, |runner| {
                embeddings::ItemIndex::new(items, simd::level(), runner)
            })
            .map(Self)
        })
    }
}

/// The vectors, any bias, and the name of the similarity.
#[derive(FromPyObject)]
pub struct PlainItems<'py>(Matrix<'py>, Option<Matrix<'py>>, String);

impl PlainItems<'_> {
    fn with_items<T>(
        &self,
        threads: Option<usize>,
        work: impl FnOnce(Items<'_>) -> Result<T>,
    ) -> Result<T> {
        let Self(vectors, bias, similarity) = self;
        let vectors = vectors.open_for_random_access(threads)?;
        let bias = bias.as_ref().map(|bias| bias.open_for_random_access(threads)).transpose()?;
        let space = Space::new(Similarity::parse(similarity)?, &*vectors, bias.as_deref())?;
        work(Items::new(&*vectors, bias.as_deref(), &space))
    }
}

#[derive(FromPyObject)]
pub enum GivenItems<'py> {
    Prepared(Bound<'py, ItemIndex>),
    Plain(PlainItems<'py>),
}

impl GivenItems<'_> {
    pub fn with_items<T>(
        &self,
        threads: Option<usize>,
        work: impl FnOnce(Items<'_>) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Prepared(index) => index.get().0.with_items(work),
            Self::Plain(items) => items.with_items(threads, work),
        }
    }
}
