//! The Python binding. It converts arguments and results, and nothing else.

mod arrow;
mod cases;
mod embeddings;
mod errors;
mod files;
mod ids;
mod inputs;
mod lists;
mod logs;
mod matrix;
mod objects;
mod options;
mod paths;
mod ranks;
mod runner;
mod scores;
mod statistics;
mod tables;
mod tally;

use pyo3::prelude::*;

// Page faults on fresh buffers cost the system allocator more than decoding into them does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// Arrays and lists are read while only the GIL keeps other threads out.
#[pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use crate::{
        embeddings::ItemIndex,
        files::{
            find_parts, is_saved_ranks, load_ranks, open_matrices, open_vectors, spreadsheet_text,
            write_lists, write_per_case,
        },
        ids::{IdRows, parse_ids},
        lists::{first_matches, rank_lists, rank_text_matrix},
        logs::{Log, RowPlaces, normalized_name, role_of},
        matrix::{StoredMatrix, multiply_add, read_through},
        paths::RemotePath,
        ranks::{Ranks, number_keys},
        scores::Scan,
        statistics::Sample,
        tables::{
            align, check_together, deal_by_key, describe, evaluate, locate_column, read_labels,
        },
        tally::Tally,
    };
    use pyo3::prelude::*;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// A panic becomes an exception that carries its message, so it need not be printed too.
    #[pymodule_init]
    fn silence_panics(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        std::panic::set_hook(Box::new(|_| {}));
        Ok(())
    }

    #[pyfunction]
    fn instruction_set() -> &'static str {
        ranktally_core::simd::chosen().0
    }
}
