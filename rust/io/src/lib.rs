//! Reads users' files and tables, and ranks what they hold through `ranktally-core`.

pub mod cells;
mod findings;
pub mod layout;
mod mapped;
mod rank;
pub mod read;
pub mod stream;
mod truth;
pub mod write;

pub use findings::Findings;
pub use mapped::MatrixFile;
pub use rank::{Outcome, Request, rank};
pub use truth::Truth;
