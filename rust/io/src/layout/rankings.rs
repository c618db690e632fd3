//! The layouts of predictions, and the roles that each requires.

use ranktally_core::{Error, Result};

use super::context;
use super::roles::{Entry, KeyColumn, ORDERS, RoleResolver, names};
use crate::columns::Role;

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// A list in each row.
    List(String),
    /// A column for each rank.
    Wide(Vec<String>),
    /// A row for each key and item. Where gains mark the targets, the items need no ids.
    Long(Option<String>),
    /// An array with a score for each case and item, and perhaps one of the items' ids.
    Matrix { scores: String, item_ids: Option<String> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct OrderColumn {
    pub role: Role,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RankingLayout {
    pub shape: Shape,
    pub keys: Vec<KeyColumn>,
    /// All must agree. In a long table the first counts; a wide one has one for each rank.
    pub order: Vec<OrderColumn>,
    /// The user has named the order, so it counts and a list's own order does not.
    pub is_order_named: bool,
    /// The user has said that the numbers within the lists are no scores.
    pub ids_only: bool,
    /// Columns that must not have two values for one key.
    pub constants: Vec<String>,
    pub exclude: Option<String>,
    pub weight: Option<String>,
    /// The columns that the call groups or slices by, which only the predictions have.
    pub labels: Vec<String>,
    /// The places among `labels` of those that name a run, each of which must rank every key.
    pub runs: Vec<usize>,
    pub are_runs_named: bool,
    /// The labels that the targets have too, and that are joined on after the keys.
    pub shared: Vec<String>,
    pub row_number: Option<String>,
    pub is_unnamed_lines: bool,
    /// The error if every ranking turns out to have one item.
    pub if_single: Option<Error>,
    /// The error if a ranking turns out to have one rank twice.
    pub if_tied_ranks: Option<Error>,
    /// The error if the cells turn out to be maps.
    pub if_maps: Option<Error>,
    /// The error if no target turns out to be in any list.
    pub if_none_found: Option<Error>,
}

/// Exactly one layout must fit. Where several do, the one whose column the user named wins.
fn shape(roles: &RoleResolver<'_>) -> Result<Shape> {
    let has_order = ORDERS.iter().any(|&role| roles.has(role));
    match &names(roles.all(Role::Predictions).filter(|entry| entry.is_named))[..] {
        [] => {}
        [only] => return Ok(Shape::List(only.clone())),
        several => return Ok(Shape::Wide(several.to_vec())),
    }
    let item = if has_order { roles.one(Role::Item)? } else { roles.all(Role::Item).next() };
    if let Some(item) = item.filter(|item| item.is_named && has_order) {
        return Ok(Shape::Long(Some(item.name.clone())));
    }
    let item = item.map(|entry| entry.name.clone());
    let list = roles.one(Role::Predictions)?.map(|entry| entry.name.clone());
    let wide = context::wide_columns(roles)?;
    let has_named_ids = list.is_some() || item.is_some();
    let has_only_gains = !has_named_ids && wide.is_empty() && roles.has(Role::Gain);

    #[rustfmt::skip]
    let layouts = [
        // What it requires                 The layout
        (list.is_some(),                    Shape::List(list.unwrap_or_default())),
        (wide.len() == 1 && !has_named_ids, Shape::List(wide.concat())),
        (wide.len() > 1,                    Shape::Wide(wide)),
        (item.is_some() && has_order,       Shape::Long(item.clone())),
        (has_only_gains && has_order,       Shape::Long(None)),
    ];
    let fitting: Vec<_> =
        layouts.into_iter().filter(|(fits, _)| *fits).map(|(_, own)| own).collect();
    match (&fitting[..], item) {
        ([only], _) => Ok(only.clone()),
        ([], Some(item)) => Err(roles.ask_for_order(&item)),
        ([], None) => Err(roles.ask_for_predictions(has_order)),
        _ => Err(roles.ask_which_predictions(&Vec::from_iter(fitting.iter().map(Shape::columns)))),
    }
}

impl Shape {
    /// The columns that make it this shape, and their role.
    pub fn columns(&self) -> (Role, &[String]) {
        match self {
            Self::List(name) => (Role::Predictions, std::slice::from_ref(name)),
            Self::Wide(names) => (Role::Predictions, names),
            Self::Long(name) => (Role::Item, name.as_slice()),
            Self::Matrix { scores, .. } => (Role::Score, std::slice::from_ref(scores)),
        }
    }
}

impl RankingLayout {
    pub fn is_long(&self) -> bool {
        matches!(self.shape, Shape::Long(_))
    }

    pub fn of(roles: &mut RoleResolver<'_>) -> Result<Self> {
        let possible_list = context::apply(roles)?;
        let mut layout = Self::with_shape(roles, shape(roles)?)?;
        if let Shape::List(_) = layout.shape {
            layout.doubt_list(roles);
        }
        if !layout.is_long() {
            return Ok(layout);
        }
        if layout.keys.is_empty() {
            return Err(
                roles.ask_for_column("the key, which a row for each item needs,", Role::Key)
            );
        }
        let possible_rank = roles.all(Role::Position).find(|entry| !entry.is_named);
        let has_rival = roles.unknown().next().is_some() || roles.has(Role::Turn);
        let possible_row_id = roles.all(Role::Key).find(|entry| has_rival && !entry.is_named);
        let possible_ids = possible_list.as_ref().filter(|_| roles.has(Role::Rank));
        let possible_ids = roles.all(Role::Score).find(|entry| Some(&entry.name) == possible_ids);
        layout.if_none_found = possible_ids.map(|entry| roles.ask_if_items(&entry.name));
        layout.if_single = possible_list
            .map(|name| roles.ask_if_list(&name))
            .or_else(|| possible_rank.map(|entry| roles.ask_if_rank(&entry.name)))
            .or_else(|| possible_row_id.map(|entry| roles.ask_if_row_id(&entry.name)));
        let splitters = roles.unknown().chain(roles.all(Role::Time));
        let splitters = names(splitters.filter(|entry| !roles.is_label(&entry.name)));
        layout.if_tied_ranks = (!splitters.is_empty()).then(|| roles.ask_if_tied(&splitters));
        Ok(layout)
    }

    /// Some names for a column of lists are as usual for the numbers that rank the items.
    fn doubt_list(&mut self, roles: &RoleResolver<'_>) {
        let Some(list) = roles.all(Role::Predictions).next() else { return };
        let order = list.usual.and_then(|name| name.beside_item());
        let could_rise = order == Some(Role::Rank)
            || list.is_called(Role::Rank)
            || list.is_called(Role::Distance);
        if could_rise && !self.is_order_named {
            self.if_maps = Some(roles.ask_which_way(&list.name));
        }
        let is_items = |entry: &&Entry| entry.is_called(Role::Item) && entry.holds_lists();
        let items = roles.entries.iter().find(is_items).filter(|_| !list.is_named);
        self.if_none_found = items
            .zip(order)
            .map(|(items, order)| roles.ask_if_order(&items.name, &list.name, order));
    }

    pub(super) fn with_shape(roles: &RoleResolver<'_>, shape: Shape) -> Result<Self> {
        let is_long = matches!(shape, Shape::Long(_));
        let order = match &shape {
            Shape::List(_) | Shape::Long(_) => order_columns(roles, is_long)?,
            Shape::Wide(names) => context::wide_order(roles, names),
            Shape::Matrix { .. } => Vec::new(),
        };
        let constants = roles.entries.iter().filter(|entry| splits_keys(entry, is_long));
        Ok(Self {
            shape,
            keys: roles.keys(),
            is_order_named: order.iter().any(|column| roles.is_named(column.role)),
            order,
            ids_only: roles.has_none(Role::Score),
            constants: names(constants),
            exclude: roles.exclusions()?,
            weight: roles.weight()?,
            labels: Vec::new(),
            runs: Vec::new(),
            are_runs_named: roles.is_named(Role::Run),
            shared: Vec::new(),
            row_number: roles.row_number(),
            is_unnamed_lines: roles.is_unnamed_lines(),
            if_single: None,
            if_tied_ranks: None,
            if_maps: None,
            if_none_found: None,
        })
    }
}

/// Naming one of two columns settles which counts.
fn order_columns(roles: &RoleResolver<'_>, is_long: bool) -> Result<Vec<OrderColumn>> {
    let is_any_named = ORDERS.iter().any(|&role| roles.all(role).any(|entry| entry.is_named));
    let mut order = Vec::new();
    for role in ORDERS.into_iter().filter(|&role| !is_any_named || roles.is_named(role)) {
        if let Some(entry) = roles.one(role)?.filter(|entry| is_long || entry.may_hold_lists()) {
            order.push(OrderColumn { role, name: entry.name.clone() });
        }
    }
    Ok(order)
}

/// Whether each of the column's values could have a ranking of its own for one key.
fn splits_keys(entry: &Entry, is_long: bool) -> bool {
    match entry.role {
        _ if entry.is_nested() => false,
        Some(Role::Run) => true,
        Some(Role::Turn | Role::Period) => is_long,
        Some(Role::Time) | None => is_long && entry.is_folder,
        _ => false,
    }
}
