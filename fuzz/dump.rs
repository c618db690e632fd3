//! Any bytes, read as any input, must give a result or an error.

#![no_main]

use ranktally_core::Runner;
use ranktally_core::cases::{Choice, Rules};
use ranktally_io::arrays::saved;
use ranktally_io::evaluate::{Argument, Log, LogColumns, Request, evaluate};
use ranktally_io::options::{Format, MatrixKind, Options, ReadSettings, SourceOptions};
use ranktally_io::tables::{Data, Input};

libfuzzer_sys::fuzz_target!(init: stop_only_at_our_panics(), |bytes: &[u8]| {
    let path = std::env::temp_dir().join(format!("ranktally-fuzz-{}", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    // The length picks the options, so that sample files can seed the corpus as they are.
    let choice = bytes.len() % 16;
    let options = Options {
        rules: Rules { check_spelling: true, on_unknown: Choice::Miss, ..Rules::default() },
        on_missing: Choice::Miss,
        no_header: choice == 0,
        kind: (choice == 1).then_some(MatrixKind::Lists),
        settings: ReadSettings { chunk_bytes: 16 << choice, ..ReadSettings::default() },
        ..Options::default()
    };
    let input = || Input {
        data: Data::Files(vec![path.clone().into()]),
        options: SourceOptions {
            format: (choice == 2).then_some(Format::Lines),
            separator: (choice == 3).then_some(b'|'),
            ..SourceOptions::default()
        },
    };
    let runner = Runner::new(Some(1));
    for side_inputs in 0..3 {
        let request = Request {
            predictions: input(),
            targets: (side_inputs == 1).then(|| Argument::Table(input().into())),
            exclude: (side_inputs == 2).then(|| Argument::Table(input().into())),
            item_ids: None,
            items: None,
            options: &options,
            tally: None,
        };
        if let Ok(outcome) = evaluate(request, &runner)
            && outcome.checks.check(&options).is_ok()
        {
            outcome.groups.iter().for_each(|group| group.ranks.validate().unwrap());
        }
    }
    if let Ok(log) = Log::open(input(), &options) {
        let columns = LogColumns { ids: vec!["0".into()], others: vec!["1".into()] };
        _ = log.read(&columns, &runner, |_| Ok(()));
    }
    _ = saved::load(&path.clone().into());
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
