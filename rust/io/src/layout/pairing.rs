//! Decides how two tables are tied together: by which keys, or by the order of their rows.

use ranktally_core::Result;

use super::rankings::RankingLayout;
use super::roles::{Entry, KeyColumn, RoleResolver, names};
use super::targets::{TargetIds, TargetLayout};
use crate::columns::{Role, normalized};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    Inline,
    ByRow,
    ByKey,
}

pub fn key_names(keys: &[KeyColumn]) -> Vec<String> {
    keys.iter().map(|key| key.name.clone()).collect()
}

/// Cuts both sides' keys down to those that they are joined on.
pub fn pair(
    ours: &RoleResolver<'_>,
    rankings: &mut RankingLayout,
    theirs: &RoleResolver<'_>,
    targets: &mut TargetLayout,
) -> Result<Pairing> {
    if rankings.keys.is_empty() || targets.keys.is_empty() {
        check_by_row(ours, rankings, theirs, targets)?;
        return Ok(Pairing::ByRow);
    }
    check_namesakes(ours, &rankings.keys, theirs, &targets.keys)?;
    let Some(pairs) = pair_keys(&rankings.keys, &targets.keys, !rankings.is_long()) else {
        if targets.keys.iter().all(KeyColumn::is_index) {
            return Ok(Pairing::ByRow);
        }
        return Err(
            ours.ask_for_matching_keys(&key_names(&rankings.keys), &key_names(&targets.keys))
        );
    };
    rankings.keys = pairs.iter().map(|&(own, _)| rankings.keys[own].clone()).collect();
    targets.keys = pairs.iter().map(|&(_, other)| targets.keys[other].clone()).collect();
    // A column that both sides have could be a part of the key.
    let their_unknown: Vec<_> = theirs.unknown().map(|entry| normalized(&entry.name)).collect();
    for entry in ours.unknown() {
        if !entry.is_nested() && their_unknown.contains(&normalized(&entry.name)) {
            rankings.constants.push(entry.name.clone());
            targets.constants.push(entry.name.clone());
        }
    }
    Ok(Pairing::ByKey)
}

/// A plain `id` is not joined to a key of another name if that side has an `id` of its own.
fn check_namesakes(
    ours: &RoleResolver<'_>,
    our_keys: &[KeyColumn],
    theirs: &RoleResolver<'_>,
    their_keys: &[KeyColumn],
) -> Result<()> {
    let ([own], [other]) = (our_keys, their_keys) else { return Ok(()) };
    if own.role == other.role || ours.is_named(Role::Key) || theirs.is_named(Role::Key) {
        return Ok(());
    }
    let is_shared = |key: &&KeyColumn| {
        key.role == Role::Key && [ours, theirs].iter().all(|side| side.table.schema.has(&key.name))
    };
    let shared = [own, other].into_iter().find(is_shared);
    match shared.filter(|_| !ours.table.schema.is_mapping && !theirs.table.schema.is_mapping) {
        Some(shared) => Err(ours.ask_which_key(&shared.name, &own.name, &other.name)),
        None => Ok(()),
    }
}

fn possible_keys(roles: &RoleResolver<'_>, keys: &[KeyColumn]) -> Vec<String> {
    let mut possible = key_names(keys);
    // The column of queries has been taken out, so a lone one is not the rankings.
    let holds_queries = roles.table.holds_queries;
    if holds_queries {
        possible.extend(roles.row_number());
    }
    if (holds_queries || roles.lone().is_none()) && roles.table.arrays.is_empty() {
        let others = roles.unknown().chain(roles.all(Role::Turn));
        possible.extend(names(others.filter(|entry| !entry.is_nested())));
    }
    possible
}

/// Rows are not paired by order if each side has a column that could be a key.
fn check_by_row(
    ours: &RoleResolver<'_>,
    rankings: &RankingLayout,
    theirs: &RoleResolver<'_>,
    targets: &TargetLayout,
) -> Result<()> {
    // So could a time, or the item that the others are recommended for, if both sides have it.
    let ids = match &targets.ids {
        TargetIds::Cells(name) | TargetIds::Items(name) => Some(name),
        TargetIds::Predicted => None,
    };
    let is_shared = |entry: &&Entry| {
        entry.role.is_some_and(|role| role == Role::Item || role.is_time())
            && Some(&entry.name) != ids
            && !entry.holds_lists()
            && ours.table.schema.has(&entry.name)
    };
    let in_both = names(theirs.entries.iter().filter(is_shared));
    let our_names = [possible_keys(ours, &rankings.keys), in_both.clone()].concat();
    let their_names = [possible_keys(theirs, &targets.keys), in_both].concat();
    let is_settled = ours.has_none(Role::Key) || theirs.has_none(Role::Key);
    for (side, other_keys) in [(ours, &targets.keys), (theirs, &rankings.keys)] {
        if side.table.schema.has_range_index && !other_keys.is_empty() && !is_settled {
            return Err(side.ask_for_index());
        }
    }
    if is_settled || our_names.is_empty() || their_names.is_empty() {
        return Ok(());
    }
    let shared = our_names.iter().find(|name| theirs.table.schema.has(name));
    let own = shared.unwrap_or(&our_names[0]);
    let other = shared.unwrap_or(&their_names[0]);
    let doubtful = if rankings.keys.is_empty() { own } else { other };
    Err(ours.ask_if_joined(doubtful, own, (!theirs.table.schema.is_mapping).then_some(other)))
}

fn count(keys: &[KeyColumn], role: Role) -> usize {
    keys.iter().filter(|key| key.role == role).count()
}

/// A query or a plain key may be anything; a session is not a user.
fn could_match(ours: &KeyColumn, theirs: &KeyColumn) -> bool {
    let covers =
        |a: Role, b: Role| a == b || a == Role::Key || a == Role::Query && b != Role::Position;
    covers(ours.role, theirs.role) || covers(theirs.role, ours.role)
}

/// Which of `ours` goes with which of `theirs`; `None` if the keys are not of the same things.
/// If `may_drop_ours`, theirs may name a group of our cases.
pub fn pair_keys(
    ours: &[KeyColumn],
    theirs: &[KeyColumn],
    may_drop_ours: bool,
) -> Option<Vec<(usize, usize)>> {
    let partner = |own: &KeyColumn| {
        let is_only = count(ours, own.role) == 1 && count(theirs, own.role) == 1;
        let has_name = |other: &KeyColumn| normalized(&own.name) == normalized(&other.name);
        theirs.iter().position(|other| has_name(other) || is_only && own.role == other.role)
    };
    let pairs: Vec<_> =
        ours.iter().zip(0..).filter_map(|(own, at)| Some((at, partner(own)?))).collect();
    let fit_in_order =
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| could_match(a, b));
    if pairs.len() < ours.len() && fit_in_order && count(ours, Role::Session) < 2 {
        return Some((0..ours.len()).map(|at| (at, at)).collect());
    }
    // A part that one side lacks may be dropped only if it cannot tell cases apart.
    let (our_parts, their_parts): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let has_session = our_parts.iter().any(|&at| ours[at].role == Role::Session);
    let keeps_all = |keys: &[KeyColumn], kept: &[usize]| {
        (0..keys.len()).all(|at| kept.contains(&at) || keys[at].role == Role::User && has_session)
    };
    let names_a_group =
        may_drop_ours && our_parts.iter().any(|&at| ours[at].role != Role::Position);
    (keeps_all(theirs, &their_parts) && (keeps_all(ours, &our_parts) || names_a_group))
        .then_some(pairs)
}
