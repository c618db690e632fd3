//! Finds the side that has each column that the call groups or slices by.

use ranktally_core::{Error, Result};

use super::pairing::Pairing;
use super::rankings::RankingLayout;
use super::roles::RoleResolver;
use super::targets::TargetLayout;
use crate::columns::{Role, listed, normalized};

/// A column's place among the labels of one side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LabelPlace {
    Rankings(usize),
    Targets(usize),
}

/// Adds the columns to the layouts. One that both sides have is joined on, as a part of the key.
pub fn assign(
    names: &[String],
    (ours, rankings): (&RoleResolver<'_>, &mut RankingLayout),
    mut theirs: Option<(&RoleResolver<'_>, &mut TargetLayout)>,
    pairing: Pairing,
) -> Result<Vec<LabelPlace>> {
    let mut places = Vec::new();
    for name in names {
        let is_other = |own: &String| normalized(own) != normalized(name);
        rankings.constants.retain(is_other);
        let is_ours = has(ours, name);
        if let Some((roles, targets)) = &mut theirs {
            targets.constants.retain(is_other);
            if has(roles, name) || !is_ours && roles.table.schema.locate(name).is_ok() {
                let is_key = !targets.keys.iter().all(|key| is_other(&key.name));
                let is_position = name.parse::<usize>().is_ok();
                if is_ours && !is_key && !is_position {
                    if pairing != Pairing::ByKey {
                        return Err(ours.ask_whose(name));
                    }
                    rankings.shared.push(name.clone());
                    targets.shared.push(name.clone());
                }
                places.push(LabelPlace::Targets(targets.labels.len()));
                targets.labels.push(name.clone());
                continue;
            }
        }
        if let Err(error) = ours.table.schema.locate(name) {
            return Err(match &theirs {
                Some((roles, _)) => in_neither(name, ours, roles),
                None => ours.blame(error),
            });
        }
        let is_meant = |is_named| is_named || !rankings.are_runs_named;
        if ours.all(Role::Run).any(|entry| !is_other(&entry.name) && is_meant(entry.is_named)) {
            rankings.runs.push(rankings.labels.len());
        }
        places.push(LabelPlace::Rankings(rankings.labels.len()));
        rankings.labels.push(name.clone());
    }
    Ok(places)
}

/// Whether the table has the column by a name of the user's, who has not said that it is unused.
fn has(roles: &RoleResolver<'_>, name: &str) -> bool {
    let mut unused = roles.all(Role::Unused).filter(|entry| entry.is_named);
    roles.table.schema.locate(name).is_ok()
        && !roles.table.schema.is_mapping
        && !unused.any(|entry| normalized(&entry.name) == normalized(name))
}

fn in_neither(name: &str, ours: &RoleResolver<'_>, theirs: &RoleResolver<'_>) -> Error {
    let [ours, theirs] = [ours, theirs].map(|side| listed(&side.table.schema.names()));
    Error::value(format!(
        "there is no column {}; the predictions have {ours}, and the targets {theirs}",
        listed(&[name])
    ))
}
