use std::io::Cursor;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ranktally_core::Place;

use super::chunks::{Chunker, Framing};
use super::header::{self, TextOptions};
use super::schema::Header;
use crate::options::{Format, InputName, Options, SourceOptions};

/// Checks that each chunk is some whole `records`, and knows its line.
fn assert_cut_between(records: &[String], framing: Framing, chunk_bytes: usize) {
    let text = records.concat();
    let ends: Vec<_> = (0..=records.len()).map(|count| records[..count].concat().len()).collect();
    let mut chunker = Chunker::new(Box::new(Cursor::new(text.clone())), chunk_bytes);
    let mut read = String::new();
    while let Some(chunk) = chunker.next(framing) {
        let chunk = chunk.unwrap();
        assert_eq!(chunk.first_line, 1 + read.matches('\n').count());
        read.push_str(std::str::from_utf8(&chunk.bytes).unwrap());
        assert!(ends.contains(&read.len()), "{read:?} of {text:?}");
    }
    assert_eq!(read, text);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn chunks_hold_whole_records(
        cells in prop::collection::vec("[a,\n\"\\\\{}\\[\\]é]{0,8}", 1..20),
        chunk_bytes in 1..60usize,
    ) {
        let each = |record: fn(&String) -> String| cells.iter().map(record).collect::<Vec<_>>();
        let csv = each(|cell| format!("1,\"{}\"\n", cell.replace('"', "\"\"")));
        assert_cut_between(&csv, Framing::Quoted, chunk_bytes);
        let objects = each(|cell| format!("\n{{\"a\":\n{{\"b\": {cell:?}}}}}"));
        assert_cut_between(&objects, Framing::Objects, chunk_bytes);
        let entries = each(|cell| format!("{cell:?}: [{cell:?}, 1],"));
        assert_cut_between(&entries, Framing::Entries, chunk_bytes);
    }
}

#[test]
fn a_place_is_the_line_that_a_record_starts_on() {
    let mut chunker = Chunker::new(Box::new(Cursor::new("a\n\n\nb\n")), 100);
    assert_eq!(chunker.next(Framing::Lines).unwrap().unwrap().place(2), Place::Line(4));
}

fn start_of(text: &str, input: InputName) -> (Format, Header, String) {
    let options = TextOptions::new(input, &SourceOptions::default(), &Options::default());
    let found = header::find(text.as_bytes(), &options).unwrap();
    (found.dialect.format, found.schema.header, found.schema.names().join(" "))
}

#[test]
fn a_header_is_found_by_its_names() {
    for text in ["user;item\n1;2\n", "Top items, 2024\n\nuser;item\n1;2\n", "user::item\n1::2\n"] {
        let expected = (Format::Csv, Header::Named, "user item".into());
        assert_eq!(start_of(text, InputName::Targets), expected);
    }
    assert_eq!(start_of("a,b\n1,2\n", InputName::Targets).1, Header::Unrecognized { line: 1 });
    assert_eq!(start_of("7\n8\n", InputName::Targets).1, Header::Absent);
}

#[test]
fn trec_is_recognized_only_by_its_fixed_field() {
    let format = |text, input| start_of(text, input).0;
    assert_eq!(format("1 Q0 a 1 0.5 run\n", InputName::Predictions), Format::Trec);
    assert_eq!(format("1 0 a 1\n2 0 b 1\n", InputName::Targets), Format::Trec);
    assert_eq!(format("1\t30\t5\t978\n2\t42\t3\t979\n", InputName::Targets), Format::Tsv);
}
