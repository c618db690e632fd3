//! Every metric and tie rule, written once over [`Ranks`](crate::Ranks).

mod case;
mod exact_sum;
mod name;
mod series;
mod tally;

pub use case::{case_weights, per_case, positions};
pub use name::{Kind, Metric, Ties};
pub use tally::{Figure, Summary, Tally};
