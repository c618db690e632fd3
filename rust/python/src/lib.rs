//! The Python binding. It converts arguments and results, and nothing else.

mod arrow;
mod errors;
mod ids;
mod lists;
mod matrix;
mod objects;
mod options;
mod ranks;
mod scores;
mod statistics;
mod streams;
mod tables;
mod tally;

use pyo3::prelude::*;

// Page faults on fresh buffers cost the system allocator more than decoding into them does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// Lists are read in place, which is sound only while the GIL keeps other threads out.
#[pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use crate::{
        arrow::arrow_rows,
        ids::{IdRows, explode},
        lists::{first_matches, rank_lists, rank_text_matrix},
        matrix::{multiply_add, read_through},
        ranks::{Ranks, number_keys},
        scores::Scan,
        statistics::Sample,
        streams::{Decompressed, sniff},
        tables::{
            check_findings, describe_tables, find_column, parse_ids, rank_table, read_targets,
            spreadsheet_text, write_per_case,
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
