//! The arrays in `.npy`, `.npz` and `.safetensors` files.

mod headers;
pub mod saved;
mod sparse;
mod stored;

pub use headers::list_arrays;
pub use sparse::SparseMatrix;
pub use stored::{Element, RowReader, StoredArray};
