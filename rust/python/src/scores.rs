//! Scanning scores: ids and options are resolved once, then any number of parts are scanned.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use ranktally_core::cases::check_lengths;
use ranktally_core::embeddings::Embeddings;
use ranktally_core::scores::{
    Columns, Goal, Plan, SparseScores, TopK, Totals, nan_score, scan_scores,
};
use ranktally_core::{Error, NO_TARGET, simd};

use crate::cases::GivenCases;
use crate::embeddings::GivenItems;
use crate::errors::Result;
use crate::ids::{read_ids, read_rows, to_python};
use crate::matrix::Matrix;
use crate::options::GivenOptions;
use crate::ranks::Ranks;
use crate::runner::run;

#[pyclass(module = "ranktally._core")]
pub struct Scan {
    columns: Columns,
    plan: Plan,
    goal: Goal,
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
    /// With `k`, it finds top-k lists, and otherwise ranks.
    #[new]
    fn new(
        name: &str,
        shape: (usize, usize),
        cases: GivenCases<'_>,
        candidates: Option<Bound<'_, PyAny>>,
        item_ids: Option<Bound<'_, PyAny>>,
        k: Option<usize>,
        given: GivenOptions<'_>,
    ) -> Result<Self> {
        let (py, options) = (cases.0.py(), given.parse()?);
        let rules = &options.rules;
        let item_ids = item_ids.as_ref().map(|ids| read_ids(ids, "item_ids")).transpose()?;
        let columns = Columns::new(shape.1, options.first_id, item_ids.as_ref())?;
        let mut plan = cases.read(Some(&columns), rules, |cases| {
            check_lengths(name, shape.0, cases.len())?;
            run(py, given.threads, None, |runner| Plan::new(cases, &columns, runner))
        })?;
        plan.depth = options.depth;
        if let Some(rows) = &candidates {
            let ids = read_rows(rows, "candidates")?.into_candidates(&columns, &rules.padding)?;
            run(py, given.threads, None, |runner| plan.restrict(&ids, &columns, rules, runner))?;
        }
        let goal = match k {
            Some(k) => Goal::Top(TopK::new(shape.0, k)?),
            None => Goal::Ranks(Totals::new(&plan)),
        };
        Ok(Self { columns, plan, goal, threads: given.threads })
    }

    fn add_scores(&mut self, py: Python<'_>, scores: Matrix<'_>, first_case: usize) -> Result<()> {
        let opened = scores.open(self.threads)?;
        let (source, Self { plan, goal, threads, .. }) = (&*opened, self);
        let scanned = run(py, *threads, None, |runner| {
            scan_scores(simd::level(), source, plan, first_case, goal, runner)
        });
        scanned.map_err(|failure| failure.map(|error| scores.blame(error)))
    }

    /// From the three arrays of a CSR matrix.
    fn add_sparse(
        &mut self,
        py: Python<'_>,
        offsets: PyReadonlyArray1<'_, usize>,
        columns: PyReadonlyArray1<'_, u32>,
        values: PyReadonlyArray1<'_, f64>,
    ) -> Result<()> {
        let slices =
            || PyResult::Ok((offsets.as_slice()?, columns.as_slice()?, values.as_slice()?));
        let (offsets, columns, values) = slices()?;
        let scores = SparseScores { offsets, columns, values };
        run(py, self.threads, None, |runner| scores.scan(&mut self.plan, &mut self.goal, runner))
    }

    fn add_embeddings(
        &mut self,
        py: Python<'_>,
        queries: Matrix<'_>,
        items: GivenItems<'_>,
    ) -> Result<()> {
        let opened = queries.open(self.threads)?;
        let (queries, Self { plan, goal, threads, .. }) = (&*opened, self);
        items.with_items(*threads, |items| {
            let input = Embeddings { queries, items, level: simd::level() };
            run(py, *threads, None, |runner| input.scan(plan, goal, runner))
        })
    }

    fn ranks(&mut self) -> Ranks {
        let Goal::Ranks(totals) = &mut self.goal else { unreachable!("the scan has no k") };
        Ranks(std::mem::take(totals).finish(&self.plan))
    }

    /// The ids and the scores of all lists, one list after another.
    fn top<'py>(
        &mut self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyArray1<f64>>)> {
        let Goal::Top(top) = &mut self.goal else { unreachable!("the scan has a k") };
        let TopK { columns, scores, .. } = std::mem::take(top);
        let ids = self.columns.ids_of(columns.into_iter());
        Ok((to_python(py, &ids)?, PyArray1::from_vec(py, scores)))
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
        self.goal = Goal::Ranks(Totals::from_counts(above, ties));
        Ok(())
    }

    #[staticmethod]
    fn refuse_nan(case: usize, column: usize) -> Result<()> {
        Err(nan_score(case, column).into())
    }
}
