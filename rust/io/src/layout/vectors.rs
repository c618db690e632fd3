//! The layout of a table or a file of arrays that holds embeddings.

use ranktally_core::{Hint, Result};

use super::rankings::{RankingLayout, Shape};
use super::roles::{Entry, RoleResolver, names};
use crate::columns::{Role, listed, normalized};
use crate::tables::DataKind;

/// Takes out the column that the user named, that is called `side`, or that alone could be it.
/// `side` is "queries" or "items".
pub fn take_vectors(roles: &mut RoleResolver<'_>, side: &str) -> Result<String> {
    let is_list = |entry: &Entry| entry.kind == DataKind::List;
    let singular = if side == "queries" { "query" } else { "item" };
    let is_only_array = roles.table.arrays.len() == 1;
    let choices: [&dyn Fn(&Entry) -> bool; 4] = [
        &|entry| entry.is_named && entry.role == Some(Role::Predictions),
        &|entry| is_list(entry) && [side, singular].contains(&&*normalized(&entry.name)),
        &|entry| is_list(entry) && entry.role.is_none(),
        &|entry| is_only_array || is_list(entry) && roles.entries.len() == 1,
    ];
    let mut found = choices.iter().map(|test| names(roles.entries.iter().filter(|own| test(own))));
    let Some([name]) =
        found.find(|all| !all.is_empty()).and_then(|all| <[_; 1]>::try_from(all).ok())
    else {
        let all = listed(&roles.table.schema.names());
        return Err(roles.error(format!(
            "cannot tell which array or list column holds the {side} among {all}; call it \
             '{side}', or save it alone"
        )));
    };
    roles.entries.retain(|entry| entry.name != name);
    Ok(name)
}

/// Queries stand for the rows of a matrix of scores, and may have keys and targets beside them.
pub fn queries(roles: &mut RoleResolver<'_>) -> Result<RankingLayout> {
    let scores = take_vectors(roles, "queries")?;
    let layout = RankingLayout::with_shape(roles, Shape::Matrix { scores, item_ids: None })?;
    Ok(RankingLayout { row_number: None, ..layout })
}

/// The column of the items' ids. Without one, no other column may be there that could be it.
pub fn item_id_column(roles: &RoleResolver<'_>) -> Result<Option<String>> {
    let singles = roles.entries.iter().filter(|entry| !entry.is_nested() && entry.name != "bias");
    let with = |role| names(singles.clone().filter(|entry| entry.role == Some(role)));
    let is_table = roles.table.arrays.is_empty();
    let candidates = match (with(Role::Item), with(Role::Key)) {
        _ if roles.has_none(Role::Item) => return Ok(None),
        (items, _) if items.len() == 1 => return Ok(items.into_iter().next()),
        (items, ids) if items.is_empty() && ids.len() == 1 && is_table => {
            return Ok(ids.into_iter().next());
        }
        _ if is_table => names(singles),
        (items, _) => items,
    };
    if candidates.is_empty() {
        return Ok(None);
    }
    let hints = [
        Hint::column("item", &["NAME"]).because("if one does"),
        Hint::no_column("item").because("if none does"),
    ];
    Err(roles
        .error(format!("{} could hold the ids of the items", listed(&candidates)))
        .hints(hints))
}
