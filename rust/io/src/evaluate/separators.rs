//! Finds cells that were taken for one id, although reading them as lists would change the figure.

use ranktally_core::cases::Cases;
use ranktally_core::ids::{Id, Ids, Lists};
use ranktally_core::{Error, Hint};

use super::plan::{could_be_title, table_of};
use super::work::Work;
use crate::cells::{ColumnSpec, ColumnType, Marks, SEPARATORS};
use crate::options::InputName;
use crate::tables::Table;

/// Longer lists of targets are no cells that were left uncut.
const MAX_IDS: usize = 64;

fn text_of(id: Id<'_>) -> &[u8] {
    if let Id::Text(text) = id { text } else { &[] }
}

pub fn has_separator(id: Id<'_>) -> bool {
    text_of(id).iter().any(|byte| SEPARATORS.contains(byte))
}

pub fn any_has_separator(ids: &Ids<'_>) -> bool {
    ids.has_word() && ids.iter().any(has_separator)
}

#[inline]
fn is_punctuation(byte: &u8) -> bool {
    matches!(
        byte,
        b'|' | b';' | b',' | b' ' | b'[' | b']' | b'(' | b')' | b'{' | b'}' | b'\'' | b'"'
    )
}

/// The ids that the text would hold as a list; none if it has no punctuation.
fn pieces(text: &[u8]) -> impl Iterator<Item = Id<'_>> + Clone {
    let text =
        if text.iter().fold(false, |any, byte| any | is_punctuation(byte)) { text } else { &[] };
    text.split(is_punctuation).filter(|piece| !piece.is_empty()).map(Id::from_text)
}

pub fn could_be_list(id: Id<'_>, table: Option<&Table>, input: InputName) -> Error {
    let text = text_of(id);
    let separator = SEPARATORS.into_iter().find(|byte| text.contains(byte)).unwrap_or(b',');
    let other = SEPARATORS.into_iter().find(|byte| !text.contains(byte)).unwrap_or(b'\t');
    let hint = |byte: u8| Hint::set("separator", char::from(byte).to_string().as_str());
    let error = Error::value(format!("{id} could be one id, or a list of ids"));
    match table {
        Some(table) => table.blame(
            error
                .hint(hint(separator).because("if it is a list"))
                .hint(hint(other).because("if it is one id")),
        ),
        None => error.in_input(input, None),
    }
}

/// The error for the first row that has such a cell.
pub fn check(
    work: &Work<'_>,
    lists: &Lists<'_>,
    cases: &Cases<'_>,
    first_case: usize,
) -> Option<Error> {
    let Work { tables, plan, .. } = work;
    let is_cell = |spec: &&ColumnSpec| spec.kind == ColumnType::Set && !spec.syntax.is_given;
    let targets = plan.targets.as_ref();
    let ranking = plan.rankings.items.first().filter(|spec| !spec.syntax.is_given);
    let mut found = None;
    if let Some(spec) =
        ranking.filter(|spec| tables.predictions.marks(&spec.name).contains(Marks::UNCUT))
    {
        found = check_rankings(lists, &cases.targets.lists, first_case).map(|id| {
            could_be_list(id, Some(&tables.predictions), InputName::Predictions)
                .in_column(&spec.name)
        });
    }
    if let Some(separator) = plan.guessed_separator().filter(|_| cases.targets.lists.ids.has_word())
    {
        let own = cases.targets.lists.bounds.spanning(first_case..first_case + lists.len());
        if cases.targets.lists.ids.slice(own).any(|id| text_of(id).contains(&separator)) {
            return Some(tables.predictions.blame(could_be_title(separator, "a target")));
        }
    }
    let column =
        targets.and_then(|own| own.exclude.as_ref()).map(|spec| (spec, tables.of_targets()));
    let own =
        plan.rankings.attributes.exclude.as_ref().map(|spec| (spec, Some(&tables.predictions)));
    let side = plan
        .exclude
        .as_ref()
        .and_then(|side| side.columns.ids.as_ref())
        .map(|spec| (spec, table_of(&tables.exclude)));
    let sets = [
        (
            targets.and_then(|own| own.ids.as_ref()).map(|spec| (spec, tables.of_targets())),
            Some(&cases.targets.lists),
            true,
        ),
        (column.or(own).or(side), cases.exclude, false),
    ];
    for (source, cells, are_targets) in sets {
        let (Some((spec, Some(table))), Some(cells)) = (source, cells) else { continue };
        if !is_cell(&spec) || !table.marks(&spec.name).contains(Marks::UNCUT) {
            continue;
        }
        // With no separator to go by, one piece is enough to cast doubt.
        let needs_all = are_targets && (spec.syntax.separator.is_some() || cells.ids.types.text);
        let uncut = check_sets(lists, cells, first_case, needs_all);
        found = found
            .or(uncut.map(|id| could_be_list(id, Some(table), table.input).in_column(&spec.name)));
    }
    found
}

/// A ranking of one id, a piece of which is a target.
fn check_rankings<'a>(
    lists: &'a Lists<'_>,
    targets: &Lists<'_>,
    first_case: usize,
) -> Option<Id<'a>> {
    let singles = (0..lists.len()).filter(|&row| lists.bounds.of(row).len() == 1);
    singles.map(|row| (row, lists.ids.get(lists.bounds.of(row).start))).find_map(|(row, id)| {
        let is_target = |piece| targets.ids.contains(targets.bounds.of(first_case + row), piece);
        (has_separator(id) && pieces(text_of(id)).take(1 << 12).any(is_target)).then_some(id)
    })
}

/// A target or exclusion whose pieces are in a ranking of plain words.
fn check_sets<'a>(
    lists: &Lists<'_>,
    sets: &'a Lists<'_>,
    first_case: usize,
    needs_all: bool,
) -> Option<Id<'a>> {
    (0..lists.len()).find_map(|row| {
        let is_listed = |id: Id<'_>| lists.ids.contains(lists.bounds.of(row), id);
        let is_doubtful = |&id: &Id<'_>| {
            let text = text_of(id);
            let mut own = pieces(text).take(MAX_IDS);
            let is_like_list = match needs_all {
                true => {
                    (own.clone().count() > 1 || text.contains(&b'\'') || text.contains(&b'"'))
                        && own.all(is_listed)
                }
                false => own.any(is_listed),
            };
            is_like_list && !is_listed(id) && !lists.row(row).any(has_separator)
        };
        sets.row(first_case + row).take(MAX_IDS).find(is_doubtful)
    })
}
