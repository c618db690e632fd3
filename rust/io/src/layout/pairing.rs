//! Decides how two tables are tied together: by which keys, or by the order of their rows.

use ranktally_core::{Error, Hint, Result};

use super::Pairing;
use super::rankings::{RankingLayout, Shape};
use super::roles::RoleResolver;
use super::targets::TargetLayout;
use crate::columns::{Role, listed, normalized};

#[derive(Clone, Debug, PartialEq)]
pub struct KeyColumn {
    pub role: Role,
    pub name: String,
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
    let Some(pairs) = pair_keys(&rankings.keys, &targets.keys, !rankings.is_long()) else {
        let names =
            |keys: &[KeyColumn]| listed(&keys.iter().map(|key| &key.name).collect::<Vec<_>>());
        let reason = format!(
            "the predictions are keyed by {} but the targets by {}",
            names(&rankings.keys),
            names(&targets.keys)
        );
        return Err(ours
            .error(reason)
            .hint(name_keys("NAME", "NAME").because("to name the keys that match")));
    };
    rankings.keys = pairs.iter().map(|&(own, _)| rankings.keys[own].clone()).collect();
    targets.keys = pairs.iter().map(|&(_, other)| targets.keys[other].clone()).collect();
    // A column that both sides have could be a part of the key.
    let is_shared =
        |name: &str| theirs.unknown().any(|other| normalized(&other.name) == normalized(name));
    for entry in ours.unknown().filter(|entry| !entry.is_nested() && is_shared(&entry.name)) {
        rankings.constants.push(entry.name.clone());
        targets.constants.push(entry.name.clone());
    }
    Ok(Pairing::ByKey)
}

fn name_keys(ours: &str, theirs: &str) -> Hint {
    Hint::column("key", &[ours]).and_column("target_key", &[theirs])
}

/// Rows are not paired by order if each side has a column that could be a key.
fn check_by_row(
    ours: &RoleResolver<'_>,
    rankings: &RankingLayout,
    theirs: &RoleResolver<'_>,
    targets: &TargetLayout,
) -> Result<()> {
    if ours.has_none(Role::Key) || theirs.has_none(Role::Key) {
        return Ok(());
    }
    let candidates = |roles: &RoleResolver<'_>, keys: &[KeyColumn]| -> Vec<String> {
        let is_free = roles.lone().is_none() && roles.table.arrays.is_empty();
        let unknown = roles
            .unknown()
            .chain(roles.all(Role::Turn))
            .filter(|entry| is_free && !entry.is_nested());
        keys.iter()
            .map(|key| key.name.clone())
            .chain(unknown.map(|entry| entry.name.clone()))
            .collect()
    };
    let (our_names, their_names) =
        (candidates(ours, &rankings.keys), candidates(theirs, &targets.keys));
    let is_matrix = matches!(rankings.shape, Shape::Matrix { .. });
    let (Some(first), Some(their_first), false) =
        (our_names.first(), their_names.first(), is_matrix && rankings.keys.is_empty())
    else {
        return Ok(());
    };
    let shared = our_names.iter().find(|name| theirs.table.schema.has(name));
    let (own, other) = shared.map_or((first, their_first), |name| (name, name));
    let doubtful = if rankings.keys.is_empty() { own } else { other };
    let hint = if theirs.table.schema.is_mapping {
        Hint::column("key", &[own])
    } else {
        name_keys(own, other)
    };
    let error: Error = ours.error(format!(
        "'{doubtful}' could be a key to join the targets on, or the rows could be paired in order"
    ));
    Err(error
        .hint(hint.because("to join them"))
        .hint(Hint::no_column("key").because("to pair them in order")))
}

/// Which of `ours` goes with which of `theirs`; `None` if the keys are not of the same things.
/// If `may_drop_ours`, theirs may name a group of our cases.
pub fn pair_keys(
    ours: &[KeyColumn],
    theirs: &[KeyColumn],
    may_drop_ours: bool,
) -> Option<Vec<(usize, usize)>> {
    // A query or a plain key may be anything; a session is not a user.
    let fits =
        |a: Role, b: Role| a == b || a == Role::Key || a == Role::Query && b != Role::Position;
    let agree = |(a, b): (&KeyColumn, &KeyColumn)| fits(a.role, b.role) || fits(b.role, a.role);
    let count = |keys: &[KeyColumn], role: Role| keys.iter().filter(|key| key.role == role).count();
    let is_same = |a: &KeyColumn, b: &KeyColumn| {
        let is_only = count(ours, a.role) == 1 && count(theirs, a.role) == 1;
        normalized(&a.name) == normalized(&b.name) || a.role == b.role && is_only
    };
    let partner =
        |at: usize| Some((at, theirs.iter().position(|other| is_same(&ours[at], other))?));
    let pairs: Vec<_> = (0..ours.len()).filter_map(partner).collect();
    if ours.len() == theirs.len()
        && pairs.len() < ours.len()
        && count(ours, Role::Session) < 2
        && ours.iter().zip(theirs).all(agree)
    {
        return Some((0..ours.len()).map(|at| (at, at)).collect());
    }
    // A part that one side lacks may be dropped only if it cannot tell cases apart.
    let has_session = pairs.iter().any(|&(own, _)| ours[own].role == Role::Session);
    let is_implied = |key: &KeyColumn| key.role == Role::User && has_session;
    let keeps_ours =
        (0..ours.len()).all(|at| pairs.iter().any(|pair| pair.0 == at) || is_implied(&ours[at]));
    let keeps_theirs = (0..theirs.len())
        .all(|at| pairs.iter().any(|pair| pair.1 == at) || is_implied(&theirs[at]));
    let names_a_case = pairs.iter().any(|&(own, _)| ours[own].role != Role::Position) || keeps_ours;
    (names_a_case && keeps_theirs && (keeps_ours || may_drop_ours)).then_some(pairs)
}
