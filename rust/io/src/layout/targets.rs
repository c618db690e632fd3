//! Finds the columns that hold the targets, or the exclusions.

use ranktally_core::masks::RowProfile;
use ranktally_core::{Error, Result};

use super::rankings::{RankingLayout, Shape};
use super::roles::{Entry, KeyColumn, ORDERS, RoleResolver, names};
use crate::columns::Role;
use crate::options::InputName;
use crate::tables::Header;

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
    /// If another column could hold the ids, how many rows of small numbers it takes to ask.
    pub rows_to_ask: Option<usize>,
    pub error: Error,
}

impl GradeQuestion {
    pub fn is_raised_by(&self, targets: &RowProfile) -> bool {
        targets.is_within(self.highest) && self.rows_to_ask.is_some_and(|rows| targets.rows >= rows)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TargetLayout {
    pub keys: Vec<KeyColumn>,
    pub ids: TargetIds,
    pub gain: Option<String>,
    /// The user has said where the gains are, so none are taken from within the cells.
    pub ids_only: bool,
    pub exclude: Option<String>,
    pub weight: Option<String>,
    /// The columns that the call groups or slices by.
    pub labels: Vec<String>,
    /// Those of them that the predictions have too, and that are joined on after the keys.
    pub shared: Vec<String>,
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
        let is_targets = roles.input == InputName::Targets;
        Ok(Self {
            keys: Vec::new(),
            ids,
            gain: gain.map(|entry| entry.name.clone()),
            ids_only: roles.is_named(Role::Gain),
            exclude: if is_targets { roles.exclusions()? } else { None },
            weight: if is_targets { roles.weight()? } else { None },
            labels: Vec::new(),
            shared: Vec::new(),
            constants: Vec::new(),
            row_number: None,
            is_unnamed_lines: false,
            if_several_rows: None,
            if_grades: None,
        })
    }

    fn in_own_table(roles: &RoleResolver<'_>, ids: &Entry, gain: Option<&Entry>) -> Result<Self> {
        // A column that the user names for the targets may hold lists, whatever it is called.
        let has_one_item = ids.role == Some(Role::Item) && !ids.holds_lists();
        let name = ids.name.clone();
        let cells = if has_one_item { TargetIds::Items(name) } else { TargetIds::Cells(name) };
        Ok(Self {
            keys: roles.keys().into_iter().filter(|key| key.name != ids.name).collect(),
            row_number: roles.row_number(),
            is_unnamed_lines: roles.is_unnamed_lines() && roles.input != InputName::ItemIds,
            ..Self::with_ids(roles, cells, gain)?
        })
    }

    /// For a table of targets.
    pub fn of(roles: &RoleResolver<'_>) -> Result<Self> {
        let ids = roles.first_of(&[Role::Target, Role::Item])?.or(roles.lone());
        let ids = ids.ok_or_else(|| roles.ask_for_column("the target", Role::Target))?;
        let is_called_target =
            ids.is_called(Role::Target) || ids.role == Some(Role::Target) && !ids.is_named;
        let may_lack_gain = roles.table.arrays.is_empty() && !roles.is_named(Role::Gain);
        // A score beside an item grades it, as in the judgements of ranx and BEIR.
        let takes_score =
            may_lack_gain && !ids.holds_lists() && (ids.is_named || !is_called_target);
        let gain =
            roles.first_of(if takes_score { &[Role::Gain, Role::Score] } else { &[Role::Gain] })?;
        let mut layout = Self::in_own_table(roles, ids, gain.filter(|gain| gain.name != ids.name))?;
        let splitters = roles.all(Role::Run).chain(roles.all(Role::Turn));
        layout.constants = names(splitters.filter(|entry| !entry.is_nested()));
        if may_lack_gain && layout.gain.is_none() {
            layout.doubt_rows(roles, ids, is_called_target)?;
        }
        if is_called_target {
            layout.doubt_ids(roles, ids)?;
        }
        Ok(layout)
    }

    /// Beside a column of items, one called `target` or `label` could hold their grades.
    fn doubt_ids(&mut self, roles: &RoleResolver<'_>, ids: &Entry) -> Result<()> {
        let has_item = roles.all(Role::Item).any(|own| own.name != ids.name && !own.holds_lists());
        let could_grade_lists = roles.has(Role::Item) && ids.may_hold_lists();
        let rows_to_ask = match has_item || could_grade_lists {
            true => Some(1),
            false => roles.unknown().next().map(|_| 2),
        };
        self.if_grades = grade_question(roles, ids, rows_to_ask);
        if has_item && !ids.is_named && !ids.holds_lists() {
            let question = roles.ask_ids_or_grades(&ids.name);
            if ids.usual.is_some_and(|name| name.is_label()) {
                return Err(question);
            }
            self.if_several_rows = Some(question);
        }
        Ok(())
    }

    /// Beside a column of items, any other could be the real target. Wherever a key has several
    /// rows, it could mark some as negatives.
    fn doubt_rows(
        &mut self,
        roles: &RoleResolver<'_>,
        ids: &Entry,
        is_called_target: bool,
    ) -> Result<()> {
        let could_mark = |entry: &&Entry| match entry.role {
            _ if entry.name == ids.name || roles.is_used(&entry.name) => false,
            None => true,
            Some(Role::Unused) => !entry.is_named && entry.is_called(Role::Target),
            // They are checked to have one value for each key.
            Some(Role::Run | Role::Turn) if is_called_target => false,
            Some(role) if matches!(role, Role::Run | Role::Turn) || ORDERS.contains(&role) => {
                !entry.is_nested() || ids.holds_lists()
            }
            Some(_) => false,
        };
        let others = names(roles.entries.iter().filter(could_mark));
        if others.is_empty() {
            return Ok(());
        }
        let question = roles.ask_which_rows(&ids.name, &others);
        let could_be_items = !ids.is_named
            || ids.role == Some(Role::Item)
            || ids.is_called(Role::Item)
            || roles.table.schema.header == Header::Absent;
        if could_be_items && !is_called_target {
            return Err(question);
        }
        self.if_several_rows = Some(question);
        Ok(())
    }

    /// For a table of exclusions or of item ids, in which every row counts.
    pub fn of_ids(roles: &RoleResolver<'_>) -> Result<Self> {
        let role = if roles.input == InputName::Exclude { Role::Exclude } else { Role::Item };
        let mut holders =
            [Role::Exclude, Role::Item, Role::Target].into_iter().flat_map(|role| roles.all(role));
        let unknown: Vec<_> = roles.unknown().collect();
        let ids = match holders.find(|entry| entry.is_named) {
            Some(named) => Some(named),
            None => roles.first_of(&[role, Role::Item])?.or(roles.lone()),
        };
        let only_unknown = if let [only] = unknown[..] { Some(only) } else { None };
        let ids = ids.or(only_unknown).or(roles.all(Role::Target).next());
        let ids = ids.ok_or_else(|| roles.ask_for_column("the ids", role))?;
        let layout = Self::in_own_table(roles, ids, None)?;
        let could_split = |entry: &&Entry| {
            let is_taken =
                entry.name == ids.name || layout.keys.iter().any(|key| key.name == entry.name);
            let splits = entry.role == Some(Role::Run) || roles.is_label(&entry.name);
            splits && !is_taken && !entry.is_named && !roles.is_filtered(&entry.name)
        };
        if let Some(entry) =
            roles.entries.iter().find(could_split).filter(|_| role == Role::Exclude)
        {
            return Err(roles.ask_if_exclusions_differ(&entry.name));
        }
        let goes_by_row =
            role == Role::Exclude && layout.keys.is_empty() && roles.table.arrays.is_empty();
        match unknown.iter().find(|entry| entry.name != ids.name) {
            Some(other) if goes_by_row => Err(roles.ask_if_key(&other.name)),
            _ => Ok(layout),
        }
    }

    /// For targets that stand among the predictions.
    pub fn inline(roles: &RoleResolver<'_>, rankings: &RankingLayout) -> Result<Self> {
        let target = roles.one(Role::Target)?;
        let gain = roles.one(Role::Gain)?;
        let marked = || Self::with_ids(roles, TargetIds::Predicted, gain);
        match (target, gain, &rankings.shape) {
            (None, Some(_), Shape::Long(_)) => marked(),
            (None, Some(gain), Shape::List(_)) if gain.may_hold_lists() => marked(),
            (None, ..) => Err(roles.ask_for_targets()),
            (Some(target), Some(gain), Shape::Long(_)) if !target.is_named => match gain.is_named {
                true => marked(),
                false => Err(roles.ask_target_or_gain(&target.name, &gain.name)),
            },
            (Some(target), ..) => {
                let layout = Self::with_ids(roles, TargetIds::Cells(target.name.clone()), gain)?;
                Ok(Self {
                    if_grades: grade_question(roles, target, rankings.is_long().then_some(1)),
                    ..layout
                })
            }
        }
    }
}

fn grade_question(
    roles: &RoleResolver<'_>,
    target: &Entry,
    rows_to_ask: Option<usize>,
) -> Option<GradeQuestion> {
    if target.is_named || !roles.table.arrays.is_empty() || roles.table.schema.is_mapping {
        return None;
    }
    let highest = if target.usual.is_some_and(|name| name.is_label()) { 5 } else { 1 };
    Some(GradeQuestion { highest, rows_to_ask, error: roles.ask_ids_or_grades(&target.name) })
}
