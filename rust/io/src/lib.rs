//! Reads users' files and tables, and ranks what they hold through `ranktally-core`.

mod mapped;
pub mod stream;

pub use mapped::MatrixFile;
