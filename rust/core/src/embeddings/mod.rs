//! Ranks and top-k lists by similarity, with no score matrix.
//!
//! Whole rankings multiply every pair (`full`). Where only the best items matter, `search` visits
//! them by falling norm, and scores only those that a `screen` in small integers lets through.

mod block;
mod counts;
mod full;
mod items;
mod multiply;
mod queries;
mod screen;
mod search;
mod shelves;
mod shortlist;
mod space;
#[cfg(test)]
mod tests;

use fearless_simd::Level;

pub use items::{ItemIndex, Items};
use multiply::Lane;
use queries::Queries;
pub use space::{Similarity, Space};

use crate::matrix::Source;
use crate::scores::{Goal, Plan, TopK, fill_from_listed};
use crate::{NO_TARGET, Result, Runner, bail};

/// How many bytes of queries are held at a time.
const WAVE_BYTES: usize = 32 << 20;
/// With fewer queries, preparing the items for a search takes longer than multiplying them.
const MIN_QUERIES_TO_SEARCH: usize = 48;

#[derive(Clone, Copy)]
pub struct Embeddings<'a> {
    pub queries: &'a dyn Source,
    pub items: Items<'a>,
    pub level: Level,
}

impl Embeddings<'_> {
    pub fn scan(&self, plan: &mut Plan, goal: &mut Goal, runner: &Runner<'_>) -> Result<()> {
        let queries = self.queries.layout();
        if queries.columns != self.dimensions() {
            bail!(
                "queries have {} dimensions but items have {}; items must be items x dimensions, \
                 so it may need transposing",
                queries.columns,
                self.dimensions()
            );
        }
        assert_eq!((queries.rows, self.items.len()), (plan.cases(), plan.columns));
        plan.sort_exclusions(runner)?;
        match queries.dtype.is_single() && self.items.space.is_single {
            true => self.scan_as::<f32>(plan, goal, runner),
            false => self.scan_as::<f64>(plan, goal, runner),
        }
    }

    fn dimensions(&self) -> usize {
        self.items.dimensions()
    }

    fn scan_as<T: Lane>(&self, plan: &Plan, goal: &mut Goal, runner: &Runner<'_>) -> Result<()> {
        match (&plan.listed, &mut *goal) {
            (Some(listed), _) => {
                let read = |cases: std::ops::Range<usize>| {
                    let pairs = cases
                        .clone()
                        .flat_map(|case| listed.of(case).iter().map(move |&item| (case, item)));
                    Queries::<T>::read(self, cases)?.score_pairs(self, pairs)
                };
                let cost = 16 * self.dimensions();
                fill_from_listed::<T>(goal, plan, 0..plan.cases(), 1024, cost, runner, read)?;
            }
            (None, Goal::Top(top)) => shortlist::select::<T>(self, plan, top, runner)?,
            (None, Goal::Ranks(totals)) => {
                match plan.depth.filter(|&depth| self.search_pays(plan, depth)) {
                    Some(depth) => counts::count::<T>(self, plan, depth, totals, runner)?,
                    None => full::count::<T>(self, plan, totals, runner)?,
                }
            }
        }
        if let Goal::Top(top) = goal {
            check_finite(top)?;
            queries::restore_distances::<T>(self, top)?;
        }
        Ok(())
    }

    fn search_pays(&self, plan: &Plan, depth: u32) -> bool {
        let has_enough_queries = self.items.is_prepared() || plan.cases() >= MIN_QUERIES_TO_SEARCH;
        // Each item that is found is compared with each target that is still within the depth.
        let is_shallow = (depth as usize).saturating_mul(plan.targets_per_case()) < plan.columns;
        has_enough_queries
            && is_shallow
            && screen::Kernel::of(self.level, self.dimensions()).is_some()
    }
}

/// Scores that overflowed would tie, whatever their true order.
fn check_finite(top: &TopK) -> Result<()> {
    let mut entries = top.columns.iter().zip(&top.scores);
    match entries.position(|(&column, score)| column != NO_TARGET && !score.is_finite()) {
        Some(at) => Err(items::score_overflow(at / top.k, top.columns[at] as usize)),
        None => Ok(()),
    }
}
