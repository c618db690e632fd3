//! Any bytes, read as predictions and as targets, must give ranks or an error.

#![no_main]

use std::path::PathBuf;

use ranktally_core::Runner;
use ranktally_core::cases::{Choice, Rules};
use ranktally_io::Request;
use ranktally_io::cells::Spelling;
use ranktally_io::layout::{Named, TargetsIn};
use ranktally_io::read::{Header, Table};

libfuzzer_sys::fuzz_target!(init: stop_only_at_our_panics(), |bytes: &[u8]| {
    let path = std::env::temp_dir().join(format!("ranktally-fuzz-{}", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    let open = |targets| {
        let header = Header { absent: bytes.len() % 8 == 7, targets, keyed: true, named: Vec::new() };
        Table::open(&[PathBuf::from(&path)], header)
    };
    let (Ok(predictions), Ok(table)) = (open(false), open(true)) else { return };
    for targets in [TargetsIn::Predictions, TargetsIn::Table(&table)] {
        let request = Request {
            predictions: &predictions,
            targets,
            given: None,
            exclude: None,
            named: &Named::default(),
            labels: &[],
            rules: &Rules { check_spelling: true, on_unknown: Choice::Miss, ..Rules::default() },
            spelling: Spelling::Auto,
            depth: None,
            on_missing: Choice::Miss,
            tally: None,
        };
        if let Ok(outcome) = ranktally_io::rank(&request, &Runner::new(Some(1))) {
            outcome.ranks.validate().unwrap();
        }
    }
});

/// The readers turn a library's panic on a damaged file into an error, as they should.
fn stop_only_at_our_panics() {
    let stop = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.location().is_none_or(|at| !at.file().contains("registry")) {
            stop(panic);
        }
    }));
}
