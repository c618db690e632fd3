//! Ranks and top-k lists from a matrix of scores.

mod best;
mod columns;
mod counter;
mod kernel;
mod listed;
mod many;
mod masker;
#[cfg(test)]
pub(crate) mod oracle;
mod plan;
mod scan;
mod score;
mod select;
mod sparse;
#[cfg(test)]
mod tests;
mod top;
mod totals;

pub(crate) use best::Best;
pub use columns::Columns;
pub(crate) use counter::Counter;
pub(crate) use kernel::{Count, read_ahead};
pub(crate) use listed::fill_from_listed;
pub use plan::{Plan, nan_score};
pub use scan::scan_scores;
pub(crate) use score::Score;
pub(crate) use select::threshold;
pub use sparse::SparseScores;
pub(crate) use top::TopBlock;
pub use top::TopK;
pub(crate) use totals::Block;
pub use totals::Totals;

/// What a scan fills in.
pub enum Goal {
    Ranks(Totals),
    Top(TopK),
}
