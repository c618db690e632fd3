//! The targets, the index of their keys, and the checks that need every row.

mod checks;
mod index;
mod lines;
mod targets;

pub use checks::{DeferredChecks, IdExamples};
pub use index::{Claims, find_cases};
pub use lines::FirstValues;
pub use targets::{TargetColumns, TargetTable, splits_key};
