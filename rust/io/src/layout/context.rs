//! The names whose role depends on the columns beside them.

use std::collections::HashMap;

use ranktally_core::Result;

use super::rankings::OrderColumn;
use super::roles::{Entry, ORDERS, RoleResolver, names};
use crate::columns::{Role, numbered, stem_and_number};
use crate::tables::{DataKind, Header};

/// Returns a name for predictions that was taken to hold single values, but could hold lists.
pub fn apply(roles: &mut RoleResolver<'_>) -> Result<Option<String>> {
    // A lone column needs no name.
    if let Some(lone) = roles.lone().filter(|entry| entry.role != Some(Role::Target)).cloned() {
        let entry = roles.entries.iter_mut().find(|entry| entry.name == lone.name);
        entry.expect("it is one of them").role = Some(Role::Predictions);
    }
    let before = names(roles.all(Role::Predictions).filter(|entry| entry.kind == DataKind::Text));
    let has_rank = has_single(roles, Role::Rank);
    settle_item_lists(roles, has_rank)?;
    if roles.has(Role::Item) {
        settle_beside_item(roles);
    } else if ORDERS.iter().any(|&role| has_single(roles, role)) {
        settle_beside_order(roles, has_rank);
    }
    let after = names(roles.all(Role::Predictions));
    Ok(before.into_iter().find(|name| !after.contains(name)))
}

fn has_single(roles: &RoleResolver<'_>, role: Role) -> bool {
    roles.all(role).any(|entry| !entry.holds_lists())
}

/// A plural beside single ranks is one item each, unless its type says otherwise.
fn is_list(entry: &Entry, has_rank: bool) -> bool {
    entry.kind == DataKind::List || entry.holds_lists() && !has_rank
}

/// Lists of items are the predictions, unless there are others: then they are a history.
fn settle_item_lists(roles: &mut RoleResolver<'_>, has_rank: bool) -> Result<()> {
    let is_history = roles.has(Role::Predictions) || wide_columns(roles)?.len() > 1;
    let items = roles.all(Role::Item).find(|entry| is_list(entry, has_rank));
    if let Some(items) = items.filter(|items| !is_history && !items.is_named) {
        let could_hold_lists = |other: &&Entry| match items.kind {
            DataKind::List => other.kind == DataKind::List,
            _ => other.may_hold_lists(),
        };
        let mut unknown = roles.entries.iter().filter(|entry| entry.role.is_none());
        if let Some(rival) = unknown.find(could_hold_lists) {
            let choices =
                [items, rival].map(|own| (Role::Predictions, std::slice::from_ref(&own.name)));
            return Err(roles.ask_which_predictions(&choices));
        }
    }
    let role = if is_history { Role::Unused } else { Role::Predictions };
    roles.reassign(Role::Item, role, |entry| is_list(entry, has_rank));
    Ok(())
}

/// Beside an item, `ranking` is a rank and `prediction` a score.
fn settle_beside_item(roles: &mut RoleResolver<'_>) {
    for role in [Role::Rank, Role::Score] {
        roles.reassign(Role::Predictions, role, |entry| {
            let is_called_so = entry.usual.and_then(|name| name.beside_item()) == Some(role);
            is_called_so && !entry.is_named && !is_list(entry, role == Role::Rank)
        });
    }
}

/// Beside one rank or score, one prediction is an item.
fn settle_beside_order(roles: &mut RoleResolver<'_>, has_rank: bool) {
    if roles.all(Role::Predictions).count() == 1 {
        roles.reassign(Role::Predictions, Role::Item, |entry| {
            let is_named_list = entry.is_named && entry.may_hold_lists() && !has_rank;
            !is_list(entry, has_rank) && !is_named_list
        });
    }
}

/// The columns of a wide layout, such as `rec_1` and `rec_2`, in the order of their numbers.
pub fn wide_columns(roles: &RoleResolver<'_>) -> Result<Vec<String>> {
    if roles.table.schema.header == Header::Absent || roles.is_named(Role::Predictions) {
        return Ok(Vec::new());
    }
    let free = roles.entries.iter().filter(|entry| entry.role.is_none());
    let mut found: Vec<_> =
        free.filter_map(|entry| Some((numbered(&entry.name)?, entry.name.clone()))).collect();
    found.sort();
    let (places, columns): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let Some((stem, first)) = places.first() else { return Ok(columns) };
    let is_run = *first <= 1
        && places.iter().zip(*first..).all(|((own, number), due)| own == stem && *number == due);
    let has_stem = places.iter().any(|(stem, _)| !stem.is_empty());
    match (columns.len(), has_stem) {
        (1, true) => Ok(columns),
        (2.., _) if is_run => Ok(columns),
        (_, false) => Ok(Vec::new()),
        _ => Err(roles.ask_for_wide_columns(&columns)),
    }
}

/// The `score_1`, `score_2` and so on that go with the `ranked` columns, if each has one.
pub fn wide_order(roles: &RoleResolver<'_>, ranked: &[String]) -> Vec<OrderColumn> {
    let numbered_orders = roles.entries.iter().filter(|entry| entry.role.is_none());
    let numbered_orders: HashMap<_, _> = numbered_orders
        .filter_map(|entry| {
            let (stem, number) = stem_and_number(&entry.name)?;
            Some(((Role::of(&stem)?, number), &entry.name))
        })
        .collect();
    let columns = |role: Role| {
        let column = |name: &String| {
            let name = numbered_orders.get(&(role, numbered(name)?.1))?;
            Some(OrderColumn { role, name: name.to_string() })
        };
        ranked.iter().map(column).collect::<Option<Vec<_>>>()
    };
    let free = [Role::Score, Role::Distance].into_iter().filter(|&role| !roles.is_named(role));
    free.filter_map(columns).next().unwrap_or_default()
}
