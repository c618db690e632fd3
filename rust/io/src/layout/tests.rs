use ranktally_core::Result;

use super::*;
use crate::options::NamedColumns;
use crate::tables::{ColumnInfo, DataKind, Schema};

/// `names` are separated by spaces; `[]` after one declares a list, and `#` a number.
fn described<'a>(names: &str, named: &'a NamedColumns) -> Described<'a> {
    let column = |name: &str| match (name.strip_suffix("[]"), name.strip_suffix('#')) {
        (Some(name), _) => ColumnInfo::new(name, DataKind::List),
        (_, Some(name)) => ColumnInfo::new(name, DataKind::Number),
        _ => ColumnInfo::new(name, DataKind::Text),
    };
    Described {
        schema: Schema::new(names.split(' ').map(column)),
        file: None,
        named,
        conditions: &[],
        arrays: &[],
        holds_queries: false,
    }
}

fn layout(predictions: &str, targets: Option<&str>, columns: &[(&str, &str)]) -> Result<Layout> {
    let names = |names: &str| names.split_whitespace().map(Into::into).collect();
    let columns = columns.iter().map(|(role, own)| (role.to_string(), names(own))).collect();
    let options = Options { columns: NamedColumns::parse(columns)?, ..Options::default() };
    let none = NamedColumns::default();
    let targets = targets.map(|names| described(names, &none));
    let targets = targets.as_ref().map_or(TargetsIn::Predictions, TargetsIn::Table);
    Layout::of(&described(predictions, &none), targets, &options)
}

fn shape(names: &str) -> Result<Shape> {
    layout(names, None, &[]).map(|layout| layout.rankings.shape)
}

#[test]
fn names_and_types_give_the_shape() {
    let list = |name: &str| Shape::List(name.into());
    let long = |name: &str| Shape::Long(Some(name.into()));
    for (names, expected) in [
        ("Predictions target", list("Predictions")),
        ("user items scores target", list("items")),
        ("user item[] target", list("item")),
        ("items[] ranking[] target", list("ranking")),
        ("rec_2 rec_1 target", Shape::Wide(vec!["rec_1".into(), "rec_2".into()])),
        ("user sku ranking target", long("sku")),
        ("user candidate distance rel", long("candidate")),
        ("user_id:token item_id:token prediction# target", long("item_id:token")),
        ("user recommendation rank target", long("recommendation")),
        ("query score relevance", Shape::Long(None)),
    ] {
        assert_eq!(shape(names), Ok(expected), "{names}");
    }
}

#[test]
fn exactly_one_layout_must_fit() {
    for names in [
        "a b target",
        "preds recs target",
        "preds rec_1 rec_2 target",
        "user item target",
        "item score target",
        "user item score pred target",
    ] {
        assert!(shape(names).is_err(), "{names}");
    }
}

#[test]
fn the_order_of_the_columns_makes_no_difference() {
    let names = ["user", "item", "rank", "score", "model", "target"];
    let reversed: Vec<_> = names.into_iter().rev().collect();
    assert_eq!(layout(&names.join(" "), None, &[]), layout(&reversed.join(" "), None, &[]));
}

#[test]
fn a_column_beside_items_is_asked_about() {
    let is_read = |targets, columns| layout("user preds", Some(targets), columns).is_ok();
    assert!(is_read("user item timestamp index", &[]));
    assert!(!is_read("user item clicked", &[]));
    assert!(is_read("user item clicked", &[("gain", "clicked")]));
    assert!(is_read("user item clicked", &[("gain", "")]));
}

#[test]
fn tables_are_joined_only_on_keys_of_one_kind() {
    let pairing = |ours, theirs| layout(ours, Some(theirs), &[]).map(|layout| layout.pairing).ok();
    assert_eq!(pairing("uid preds", "user_id target"), Some(Pairing::ByKey));
    assert_eq!(pairing("user preds", "target"), Some(Pairing::ByRow));
    assert_eq!(pairing("user preds", "session target"), None);
    assert_eq!(pairing("session preds", "session position target"), None);
    assert_eq!(pairing("user preds", "visit target"), None);
}
