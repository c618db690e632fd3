//! Finds where each target ranks, and turns that into metrics.
//!
//! Every input is reduced to [`Ranks`]. No producer of ranks knows a metric, and no metric knows a
//! dtype, an id type or a file format.

pub mod cases;
mod depth;
pub mod embeddings;
mod error;
pub mod ids;
pub mod limits;
pub mod lists;
pub mod masks;
pub mod matrix;
pub mod metrics;
pub mod padding;
mod parallel;
mod ranks;
pub mod scored_lists;
pub mod scores;
pub mod simd;
mod slots;
pub mod statistics;

pub use depth::Depth;
pub use error::{Details, Error, ErrorKind, Hint, Place, Result, Value, choose};
pub use parallel::{Runner, blocks};
pub use ranks::{Ranks, check_weights};
pub use slots::{MOST_CANDIDATES, NEVER, NO_TARGET, Slots, UNSEEN, append_sparse};
