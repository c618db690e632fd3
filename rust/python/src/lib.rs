//! The Python binding. It converts arguments and results, and nothing else.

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
mod tally;

use pyo3::prelude::*;

// Lists are read in place, which is sound only while the GIL keeps other threads out.
#[pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use crate::{
        ids::IdRows,
        lists::{first_matches, rank_lists},
        matrix::read_through,
        ranks::{Ranks, number_keys},
        scores::Scan,
        statistics::Sample,
        streams::{Decompressed, sniff},
        tally::Tally,
    };
    use pyo3::prelude::*;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn instruction_set() -> &'static str {
        ranktally_core::simd::chosen().0
    }
}
