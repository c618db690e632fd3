//! Ranks from a matrix of scores, by counting.

mod counter;
mod kernel;
mod many;
mod plan;
mod scan;
mod score;
#[cfg(test)]
mod tests;
mod totals;

pub(crate) use counter::Counter;
pub use plan::{Columns, Plan, nan_score};
pub use scan::count_scores;
pub(crate) use score::Score;
pub(crate) use totals::Block;
pub use totals::Totals;
