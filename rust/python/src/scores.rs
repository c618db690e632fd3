//! Counting scores: ids and options are resolved once, then any number of parts are counted.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use ranktally_core::embeddings::Embeddings;
use ranktally_core::scores::{Columns, Plan, Totals, count_scores, nan_score};
use ranktally_core::{Error, NO_TARGET, simd};

use crate::cases::GivenCases;
use crate::errors::Result;
use crate::ids::read_ids;
use crate::matrix::Matrix;
use crate::options::GivenOptions;
use crate::ranks::Ranks;
use crate::runner::run;

#[pyclass(module = "ranktally._core")]
pub struct Scan {
    plan: Plan,
    totals: Totals,
    threads: Option<usize>,
}

type Indices<'py> = Bound<'py, PyArray1<i64>>;

fn indices(
    py: Python<'_>,
    pairs: impl Iterator<Item = (usize, u32)>,
) -> (Indices<'_>, Indices<'_>) {
    let (cases, columns): (Vec<_>, Vec<_>) =
        pairs.map(|(case, column)| (case as i64, i64::from(column))).unzip();
    (PyArray1::from_vec(py, cases), PyArray1::from_vec(py, columns))
}

#[pymethods]
impl Scan {
    #[new]
    fn new(
        py: Python<'_>,
        name: &str,
        shape: (usize, usize),
        cases: GivenCases<'_>,
        item_ids: Option<Bound<'_, PyAny>>,
        given: GivenOptions<'_>,
    ) -> Result<Self> {
        let options = given.parse()?;
        let item_ids = item_ids.as_ref().map(|ids| read_ids(ids, "item_ids")).transpose()?;
        let columns = Columns::new(shape.1, options.first_id, item_ids.as_ref())?;
        let plan = cases.read(Some(&columns), &options.rules, |cases| {
            ranktally_core::cases::check_lengths(name, shape.0, cases.len())?;
            run(py, given.threads, None, |runner| Plan::new(cases, &columns, runner))
        })?;
        Ok(Self { totals: Totals::new(&plan), plan, threads: given.threads })
    }

    fn count(&mut self, py: Python<'_>, scores: Matrix<'_>, first_case: usize) -> Result<()> {
        let opened = scores.open(self.threads)?;
        let (source, Self { plan, totals, threads }) = (&*opened, self);
        let counted = run(py, *threads, None, |runner| {
            count_scores(simd::level(), source, plan, first_case, totals, runner)
        });
        counted.map_err(|failure| failure.map(|error| scores.blame(error)))
    }

    fn rank_embeddings(
        &mut self,
        py: Python<'_>,
        queries: Matrix<'_>,
        items: Matrix<'_>,
        bias: Option<Matrix<'_>>,
        depth: Option<u32>,
    ) -> Result<Ranks> {
        let (queries, items) = (queries.open(self.threads)?, items.open(self.threads)?);
        let bias = bias.as_ref().map(|bias| bias.open(self.threads)).transpose()?;
        let input = Embeddings {
            queries: &*queries,
            items: &*items,
            bias: bias.as_deref(),
            depth,
            level: simd::level(),
        };
        run(py, self.threads, None, |runner| input.rank(&mut self.plan, runner)).map(Ranks)
    }

    fn finish(&mut self) -> Ranks {
        Ranks(std::mem::take(&mut self.totals).finish(&self.plan, None))
    }

    /// The case and column of each target that has to be counted.
    fn targets<'py>(&self, py: Python<'py>) -> (Indices<'py>, Indices<'py>) {
        let targets = &self.plan.targets;
        let pairs = (0..targets.cases())
            .flat_map(|case| targets.of(case).map(move |slot| (case, targets.values[slot])));
        indices(py, pairs.filter(|&(_, column)| column < NO_TARGET))
    }

    /// The case and column of each exclusion.
    fn excluded<'py>(&self, py: Python<'py>) -> (Indices<'py>, Indices<'py>) {
        let of = |case| self.plan.excluded_from(case).iter().map(move |&column| (case, column));
        indices(py, (0..self.plan.cases()).flat_map(of))
    }

    /// Whether each column is a candidate; None if all are.
    fn allowed<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray1<bool>>> {
        let allowed = (0..self.plan.columns).map(|column| self.plan.is_allowed(column));
        self.plan.allowed.is_some().then(|| PyArray1::from_iter(py, allowed))
    }

    /// Takes the counts of `targets()` from elsewhere.
    fn set_counts(
        &mut self,
        above: PyReadonlyArray1<'_, u32>,
        before: PyReadonlyArray1<'_, u32>,
        after: PyReadonlyArray1<'_, u32>,
    ) -> Result<()> {
        let (above, before, after) = (above.as_array(), before.as_array(), after.as_array());
        let mut counts = above
            .iter()
            .zip(before.iter().zip(&after))
            .map(|(&above, (&before, &after))| (above, [before, after]));
        let slots = self
            .plan
            .targets
            .values
            .iter()
            .map(|&column| if column < NO_TARGET { counts.next() } else { Some((0, [0, 0])) });
        let (above, ties) =
            slots.collect::<Option<_>>().ok_or_else(|| Error::value("too few counts"))?;
        self.totals = Totals::from_counts(above, ties);
        Ok(())
    }

    #[staticmethod]
    fn refuse_nan(case: usize, column: usize) -> Result<()> {
        Err(nan_score(case, column).into())
    }
}
