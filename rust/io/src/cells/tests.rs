use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ranktally_core::Result;

use super::*;
use crate::options::Spelling;

/// Reads the cells as the driver does: again, once their marks have shown the syntax.
fn read(kind: ColumnType, cells: &[&str]) -> Result<Column> {
    let read_with = |marks| {
        let syntax = ListSyntax::of(marks, None);
        let spec = ColumnSpec { syntax, ..ColumnSpec::new("x", kind, Spelling::Auto) };
        let mut builder = Builder::new(&spec);
        cells.iter().try_for_each(|cell| builder.text_cell(cell.as_bytes()))?;
        Result::Ok(builder.finish())
    };
    let column = read_with(read_with(Marks::empty())?.marks)?;
    column.marks.check()?;
    Ok(column)
}

fn rows(kind: ColumnType, cells: &[&str]) -> Vec<String> {
    let lists = read(kind, cells).unwrap().lists;
    let row = |row| lists.row(row).map(|id| id.to_string()).collect::<Vec<_>>().join(" ");
    (0..lists.len()).map(row).collect()
}

#[test]
fn a_columns_separator_is_the_best_that_any_cell_has() {
    assert_eq!(rows(ColumnType::Ranking, &["a b", "c"]), ["'a' 'b'", "'c'"]);
    assert_eq!(rows(ColumnType::Ranking, &["a b", "c,d"]), ["'a b'", "'c' 'd'"]);
    assert_eq!(rows(ColumnType::Ranking, &["a;b", "c,d|e"]), ["'a;b'", "'c,d' 'e'"]);
}

#[test]
fn numbers_take_any_separator() {
    let cells = ["5 7", "5,7", "5|7", "[5. 7.]", "array([5, 7])", "[(5, 0.9), (7, 0.1)]"];
    assert_eq!(rows(ColumnType::Ranking, &cells), ["5 7"; 6]);
}

#[test]
fn whole_floats_are_their_integers() {
    let cells = ["101.0", "1.01e+02", "2.14536502E8", "0101", "12e3", "nan"];
    assert_eq!(rows(ColumnType::Id, &cells), ["101", "101", "214536502", "'0101'", "'12e3'", "-1"]);
}

#[test]
fn a_decimal_mark_holds_for_the_whole_column() {
    let numbers = |cells| read(ColumnType::Number, cells).map(|column| column.numbers);
    assert_eq!(numbers(&["1,125", "0,5"]).unwrap(), [1.125, 0.5]);
    assert!(numbers(&["1,125", "3"]).is_err());
    assert!(numbers(&["0.5", "0,5"]).is_err());
}

#[test]
fn what_has_lost_something_is_refused() {
    for cell in ["[1 2 ... 9]", "[1, 2", "c(1, 2)", "2.14537E+11", "#REF!", "{1, 2}"] {
        assert!(read(ColumnType::Ranking, &[cell]).is_err(), "{cell}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn integer_lists_are_read_as_written(
        ids in prop::collection::vec(prop_oneof![0..100u64, any::<u64>()], 1..80),
        gap in prop::sample::select(vec![" ", ",", ", ", "|", ";"]),
    ) {
        let words: Vec<_> = ids.iter().map(u64::to_string).collect();
        prop_assert_eq!(rows(ColumnType::Ranking, &[&words.join(gap)]), [words.join(" ")]);
    }

    #[test]
    fn any_cell_is_one_row_or_an_error(cell in r#"[0-9a \-.,;|:'"\[\](){}\\]{0,24}"#) {
        for kind in [ColumnType::Ranking, ColumnType::Set, ColumnType::Id, ColumnType::Numbers] {
            if let Ok(column) = read(kind, &[&cell]) {
                prop_assert_eq!(column.rows(), 1);
            }
        }
    }
}
