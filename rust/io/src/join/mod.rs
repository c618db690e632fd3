//! The targets, the index of their keys, and the checks that need every row.

mod checks;
mod gather;
mod index;
mod key_numbers;
mod labels;
mod lines;
mod shuffle;
mod targets;

pub use checks::{DeferredChecks, IdExamples};
pub use gather::Gatherer;
pub use index::{Claims, find_cases};
pub use key_numbers::KeyNumbers;
pub use labels::Labels;
pub use lines::FirstValues;
pub use shuffle::deal_by_key;
pub use targets::{TargetColumns, TargetTable, splits_key, two_weights};
