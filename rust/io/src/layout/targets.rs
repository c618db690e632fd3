//! Finds the columns that hold the targets, or the exclusions.

use ranktally_core::{Error, Hint, Result};

use super::pairing::KeyColumn;
use super::rankings::{RankingLayout, Shape};
use super::roles::{Entry, RoleResolver};
use crate::columns::{Role, listed};
use crate::options::InputName;
use crate::tables::{DataKind, Header};

#[derive(Clone, Debug, PartialEq)]
pub enum TargetIds {
    /// One id or several in each cell.
    Cells(String),
    /// A column of items: one id in each row, whatever is in it.
    Items(String),
    /// The predicted items themselves, each with a gain.
    Predicted,
}

/// The error if the targets turn out to be nothing but small numbers, as grades are.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct GradeQuestion {
    pub highest: u8,
    /// Another column could hold the ids.
    pub has_rival: bool,
    pub error: Error,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TargetLayout {
    pub keys: Vec<KeyColumn>,
    pub ids: TargetIds,
    pub gain: Option<String>,
    /// The user has said where the gains are, so none are taken from within the cells.
    pub ids_only: bool,
    pub exclude: Option<String>,
    /// Columns that must not have two values for one key.
    pub constants: Vec<String>,
    pub row_number: Option<String>,
    pub is_unnamed_lines: bool,
    /// The error if a key turns out to have several rows.
    pub if_several_rows: Option<Error>,
    pub if_grades: Option<GradeQuestion>,
}

impl TargetLayout {
    fn with_ids(roles: &RoleResolver<'_>, ids: TargetIds, gain: Option<&Entry>) -> Result<Self> {
        let exclude = roles
            .one(Role::Exclude)?
            .filter(|entry| entry.is_named || !roles.table.arrays.is_empty());
        Ok(Self {
            keys: Vec::new(),
            ids,
            gain: gain.map(|entry| entry.name.clone()),
            ids_only: roles.is_named(Role::Gain),
            exclude: exclude.map(|entry| entry.name.clone()),
            constants: Vec::new(),
            row_number: None,
            is_unnamed_lines: false,
            if_several_rows: None,
            if_grades: None,
        })
    }

    fn in_own_table(roles: &RoleResolver<'_>, ids: &Entry, gain: Option<&Entry>) -> Result<Self> {
        let is_item =
            ids.usual.is_some_and(|name| name.role == Role::Item) || ids.role == Some(Role::Item);
        // A column that the user names for the targets may hold lists, whatever it is called.
        let is_single =
            is_item && !ids.holds_lists() && !(ids.is_named && ids.role != Some(Role::Item));
        let name = ids.name.clone();
        let mut keys = roles.keys();
        keys.retain(|key| key.name != name);
        Ok(Self {
            keys,
            row_number: roles.row_number(),
            is_unnamed_lines: roles.is_unnamed_lines() && roles.input != InputName::ItemIds,
            ..Self::with_ids(
                roles,
                if is_single { TargetIds::Items(name) } else { TargetIds::Cells(name) },
                gain,
            )?
        })
    }

    /// For a table of targets.
    pub fn of(roles: &RoleResolver<'_>) -> Result<Self> {
        let target = roles.one(Role::Target)?;
        let ids = match target {
            Some(target) => target,
            None => roles
                .one(Role::Item)?
                .or(roles.lone())
                .ok_or_else(|| roles.lacks("the target", Role::Target))?,
        };
        let is_table = roles.table.arrays.is_empty();
        let mut gain = roles.one(Role::Gain)?;
        if gain.is_none()
            && !roles.is_named(Role::Gain)
            && is_table
            && !ids.holds_lists()
            && (target.is_none() || ids.is_named)
        {
            // As in the judgements of ranx and BEIR.
            gain = roles.one(Role::Score)?;
        }
        let mut layout = Self::in_own_table(roles, ids, gain.filter(|gain| gain.name != ids.name))?;
        if !roles.has_none(Role::Gain) {
            layout.constants = roles
                .all(Role::Run)
                .chain(roles.all(Role::Turn))
                .filter(|entry| !entry.is_nested())
                .map(|entry| entry.name.clone())
                .collect();
        }
        let is_target_by_name = ids.usual.is_some_and(|name| name.role == Role::Target)
            || target.is_some_and(|own| !own.is_named);
        let item =
            roles.all(Role::Item).find(|entry| entry.name != ids.name && !entry.holds_lists());
        if is_target_by_name {
            layout.if_grades =
                grade_question(roles, ids, item.is_some() || roles.unknown().next().is_some());
        }
        if is_target_by_name && item.is_some() && !ids.is_named && !ids.holds_lists() {
            layout.if_several_rows = Some(ids_or_grades(roles, &ids.name));
            if ids.usual.is_some_and(|name| name.is_label()) {
                return Err(ids_or_grades(roles, &ids.name));
            }
        }
        if !is_target_by_name && layout.gain.is_none() && !roles.is_named(Role::Gain) && is_table {
            let is_item = target.is_none() || ids.usual.is_some_and(|name| name.role == Role::Item);
            match other_columns(roles, ids) {
                Some(error) if is_item || roles.table.schema.header == Header::Absent => {
                    return Err(error);
                }
                error => layout.if_several_rows = error,
            }
        }
        Ok(layout)
    }

    /// For a table of exclusions or of item ids, in which every row counts.
    pub fn of_ids(roles: &RoleResolver<'_>) -> Result<Self> {
        let role = if roles.input == InputName::Exclude { Role::Exclude } else { Role::Item };
        let named = roles.entries.iter().find(|entry| {
            entry.is_named && matches!(entry.role, Some(Role::Exclude | Role::Item | Role::Target))
        });
        let mut unknown = roles.unknown();
        let only_unknown = unknown.next().filter(|_| unknown.next().is_none());
        let mut ids = named;
        for role in [role, Role::Item] {
            ids = ids.map_or_else(|| roles.one(role), |ids| Ok(Some(ids)))?;
        }
        let ids = ids.or(roles.lone()).or(only_unknown).or(roles.all(Role::Target).next());
        let ids = ids.ok_or_else(|| roles.lacks("the ids", role))?;
        let layout = Self::in_own_table(roles, ids, None)?;
        let other =
            roles.unknown().find(|entry| entry.name != ids.name && roles.table.arrays.is_empty());
        if let Some(other) = other.filter(|_| layout.keys.is_empty() && role == Role::Exclude) {
            let reason = format!(
                "'{}' could be a key, or the rows could be in the order of the cases",
                other.name
            );
            return Err(roles
                .error(reason)
                .hint(Hint::column("key", &[&other.name]))
                .hint(Hint::column("unused", &[&other.name]).because("to go by the order")));
        }
        Ok(Self { exclude: None, ..layout })
    }

    /// For targets that stand among the predictions.
    pub fn inline(roles: &RoleResolver<'_>, rankings: &RankingLayout) -> Result<Self> {
        let (target, gain) = (roles.one(Role::Target)?, roles.one(Role::Gain)?);
        let marks_items = match rankings.shape {
            Shape::Long(_) => gain.is_some(),
            Shape::List(_) => gain.is_some_and(Entry::may_hold_lists),
            _ => false,
        };
        match (target, gain) {
            (Some(target), Some(gain))
                if rankings.is_long() && !target.is_named && !gain.is_named =>
            {
                let reason = format!(
                    "the targets could be the ids in '{}', or the items that '{}' marks",
                    target.name, gain.name
                );
                Err(roles
                    .error(reason)
                    .hint(Hint::no_column("gain").because("if they are the ids"))
                    .hint(Hint::no_column("target").because("if they are marked")))
            }
            (target, Some(own))
                if marks_items
                    && target.is_none_or(|target| {
                        rankings.is_long() && own.is_named && !target.is_named
                    }) =>
            {
                Self::with_ids(roles, TargetIds::Predicted, gain)
            }
            (Some(target), _) => {
                let layout = Self::with_ids(roles, TargetIds::Cells(target.name.clone()), gain)?;
                Ok(Self { if_grades: grade_question(roles, target, rankings.is_long()), ..layout })
            }
            (None, _) => {
                let names = listed(&roles.table.schema.names());
                Err(roles
                    .error(format!("no column is recognized as the target among {names}"))
                    .hint(Hint::set("targets", "FILE"))
                    .hint(Hint::column("target", &["NAME"]).because("if a column holds them")))
            }
        }
    }
}

fn ids_or_grades(roles: &RoleResolver<'_>, name: &str) -> Error {
    roles
        .error(format!("'{name}' could mark which items are relevant, or hold the ids of targets"))
        .hint(Hint::column("gain", &[name]).because("if it marks them"))
        .hint(Hint::column("target", &[name]).because("if it holds ids"))
}

fn grade_question(
    roles: &RoleResolver<'_>,
    target: &Entry,
    has_rival: bool,
) -> Option<GradeQuestion> {
    let highest = if target.usual.is_some_and(|name| name.is_label()) { 5 } else { 1 };
    let is_doubtful =
        !target.is_named && roles.table.arrays.is_empty() && !roles.table.schema.is_mapping;
    is_doubtful.then(|| GradeQuestion {
        highest,
        has_rival,
        error: ids_or_grades(roles, &target.name),
    })
}

/// Beside a column of items, any other could be the real target, or mark rows as negatives.
fn other_columns(roles: &RoleResolver<'_>, ids: &Entry) -> Option<Error> {
    let could_mark = |entry: &&Entry| {
        let is_unexplained = matches!(
            entry.role,
            None | Some(Role::Run | Role::Turn | Role::Score | Role::Rank | Role::Distance)
        );
        is_unexplained
            && entry.name != ids.name
            && !roles.is_label(&entry.name)
            && (entry.kind != DataKind::List || ids.holds_lists() || entry.role.is_none())
    };
    let names: Vec<_> =
        roles.entries.iter().filter(could_mark).map(|entry| entry.name.as_str()).collect();
    let example = if let [only] = names[..] { only } else { "NAME" };
    let reason = format!(
        "{} could say which rows of '{}' are targets, or hold the real targets",
        listed(&names),
        ids.name
    );
    let error = roles
        .error(reason)
        .hint(Hint::column("gain", &[example]).because("if it is above 0 for the targets"))
        .hint(Hint::column("target", &[example]).because("if it holds their ids"))
        .hint(Hint::no_column("gain").because("if every row is a target"));
    (!names.is_empty()).then_some(error)
}
