//! The layouts of predictions, and the roles that each requires.

use ranktally_core::{Error, Hint, Result};

use super::pairing::KeyColumn;
use super::roles::{Entry, RoleResolver};
use crate::columns::{Role, listed, numbered};
use crate::tables::{DataKind, Header};

const ORDERS: [Role; 3] = [Role::Rank, Role::Score, Role::Distance];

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
    /// All must agree. In a long table the first counts.
    pub order: Vec<OrderColumn>,
    /// The user has named the order, so it counts and a list's own order does not.
    pub is_order_named: bool,
    /// The user has said that the numbers within the lists are no scores.
    pub ids_only: bool,
    /// Columns that must not have two values for one key.
    pub constants: Vec<String>,
    pub row_number: Option<String>,
    pub is_unnamed_lines: bool,
    /// The error if every ranking turns out to have one item.
    pub if_single: Option<Error>,
    /// The error if a ranking turns out to have one rank twice.
    pub if_tied_ranks: Option<Error>,
}

impl RankingLayout {
    pub fn is_long(&self) -> bool {
        matches!(self.shape, Shape::Long(_))
    }

    pub fn of(roles: &mut RoleResolver<'_>) -> Result<Self> {
        let doubtful = apply_context(roles)?;
        let shape = shape(roles)?;
        let mut layout = Self::with_shape(roles, shape)?;
        if !layout.is_long() {
            return Ok(layout);
        }
        if layout.keys.is_empty() {
            return Err(roles.lacks("the key, which a row for each item needs,", Role::Key));
        }
        let position = roles.all(Role::Position).find(|entry| !entry.is_named);
        layout.if_single = match (doubtful, position) {
            (Some(name), _) => Some(
                roles.error(format!("if '{name}' is no list, each ranking has one item")).hint(
                    Hint::column("predictions", &[name]).because("if it holds the predicted ids"),
                ),
            ),
            (None, Some(Entry { name, .. })) => Some(
                roles
                    .error(format!("with '{name}' as part of the key, each ranking has one item"))
                    .hint(Hint::column("rank", &[name]).because("if it orders the items"))
                    .hint(Hint::column("position", &[name]).because("if it is part of the key")),
            ),
            (None, None) => None,
        };
        let unknown: Vec<_> = roles.unknown().map(|entry| entry.name.as_str()).collect();
        layout.if_tied_ranks = (!unknown.is_empty()).then(|| {
            let reason = format!("a rank stands twice, so {} could tell several rankings apart; score each on its own", listed(&unknown));
            roles.error(reason).hint(Hint::column("unused", &unknown).because("if the items are tied"))
        });
        Ok(layout)
    }

    pub(super) fn with_shape(roles: &RoleResolver<'_>, shape: Shape) -> Result<Self> {
        let is_long = matches!(shape, Shape::Long(_));
        let is_order_named = ORDERS.iter().any(|&role| roles.all(role).any(|entry| entry.is_named));
        let mut order = Vec::new();
        for role in ORDERS.into_iter().filter(|_| matches!(shape, Shape::List(_) | Shape::Long(_)))
        {
            // Naming one of two columns settles which counts.
            if is_order_named && !roles.is_named(role) {
                continue;
            }
            let entry = roles.one(role)?.filter(|entry| is_long || entry.may_hold_lists());
            order.extend(entry.map(|entry| OrderColumn { role, name: entry.name.clone() }));
        }
        let splits_keys = |entry: &&Entry| match entry.role {
            _ if entry.is_nested() => false,
            Some(Role::Turn) => is_long,
            Some(Role::Run) => is_long || !roles.is_label(&entry.name),
            Some(Role::Period | Role::Time) => {
                is_long && (entry.is_folder || entry.role == Some(Role::Period))
            }
            None => is_long && entry.is_folder,
            _ => false,
        };
        Ok(Self {
            shape,
            keys: roles.keys(),
            is_order_named: is_order_named && !order.is_empty(),
            order,
            ids_only: roles.has_none(Role::Score),
            constants: roles
                .entries
                .iter()
                .filter(splits_keys)
                .map(|entry| entry.name.clone())
                .collect(),
            row_number: roles.row_number(),
            is_unnamed_lines: roles.is_unnamed_lines(),
            if_single: None,
            if_tied_ranks: None,
        })
    }
}

/// Settles the names whose role depends on the columns beside them. Returns the one that was taken
/// to hold single values, although it could hold lists.
fn apply_context(roles: &mut RoleResolver<'_>) -> Result<Option<String>> {
    if let Some(name) = roles
        .lone()
        .filter(|entry| entry.role != Some(Role::Target))
        .map(|entry| entry.name.clone())
    {
        roles
            .entries
            .iter_mut()
            .filter(|entry| entry.name == name)
            .for_each(|entry| entry.role = Some(Role::Predictions));
    }
    let before: Vec<_> = roles
        .all(Role::Predictions)
        .filter(|entry| entry.kind == DataKind::Text)
        .map(|entry| entry.name.clone())
        .collect();
    let has_single =
        |roles: &RoleResolver<'_>, role| roles.all(role).any(|entry| !entry.holds_lists());
    let has_rank = has_single(roles, Role::Rank);
    // A plural among single ranks is one item each, unless its type says otherwise.
    let is_list =
        move |entry: &Entry| entry.kind == DataKind::List || entry.holds_lists() && !has_rank;

    // Lists of items are the predictions, unless there are others: then they are a history.
    let has_predictions =
        roles.all(Role::Predictions).next().is_some() || wide_columns(roles)?.len() > 1;
    if !has_predictions && let Some(items) = roles.all(Role::Item).find(|entry| is_list(entry)) {
        check_no_rival(roles, items)?;
    }
    roles.reassign(
        Role::Item,
        if has_predictions { Role::Unused } else { Role::Predictions },
        is_list,
    );

    if roles.all(Role::Item).next().is_some() {
        // `ranking` is then a rank, and `prediction` a score.
        for role in [Role::Rank, Role::Score] {
            roles.reassign(Role::Predictions, role, |entry| {
                let is_single =
                    entry.kind != DataKind::List && (role == Role::Rank || !entry.holds_lists());
                !entry.is_named
                    && is_single
                    && entry.usual.and_then(|name| name.beside_item()) == Some(role)
            });
        }
    } else if ORDERS.into_iter().any(|role| has_single(roles, role))
        && roles.all(Role::Predictions).count() == 1
    {
        // Beside one rank or score, one prediction is an item.
        let is_item = |entry: &Entry| {
            !is_list(entry) && (!entry.is_named || has_rank || !entry.may_hold_lists())
        };
        roles.reassign(Role::Predictions, Role::Item, is_item);
    }
    Ok(before
        .into_iter()
        .find(|name| roles.all(Role::Predictions).all(|entry| entry.name != *name)))
}

/// Beside another column that can hold lists, `items` is as likely to be a session's history.
fn check_no_rival(roles: &RoleResolver<'_>, items: &Entry) -> Result<()> {
    let is_rival = |entry: &&Entry| {
        entry.role.is_none()
            && (entry.kind == DataKind::List
                || entry.may_hold_lists() && items.kind != DataKind::List)
    };
    match roles.entries.iter().find(is_rival).filter(|_| !items.is_named) {
        Some(rival) => Err(either(roles, &items.name, &rival.name)),
        None => Ok(()),
    }
}

fn either(roles: &RoleResolver<'_>, first: &str, second: &str) -> Error {
    let reason = format!("the predictions could be in '{first}' or in '{second}'");
    roles.error(reason).hints([first, second].map(|name| Hint::column("predictions", &[name])))
}

/// Exactly one layout must fit. Where several do, the one whose column the user named wins.
fn shape(roles: &RoleResolver<'_>) -> Result<Shape> {
    let named: Vec<_> = roles
        .all(Role::Predictions)
        .filter(|entry| entry.is_named)
        .map(|entry| entry.name.clone())
        .collect();
    match &named[..] {
        [] => {}
        [only] => return Ok(Shape::List(only.clone())),
        _ => return Ok(Shape::Wide(named)),
    }
    let has = |role| roles.all(role).next().is_some();
    let has_order = ORDERS.into_iter().any(has);
    let item =
        roles.one(Role::Item).or_else(|error| if has_order { Err(error) } else { Ok(None) })?;
    if let Some(item) = item.filter(|item| item.is_named && has_order) {
        return Ok(Shape::Long(Some(item.name.clone())));
    }
    let list = roles.one(Role::Predictions)?.map(|entry| entry.name.clone());
    let wide = wide_columns(roles)?;
    let item = item.map(|entry| entry.name.clone());
    let has_ids = list.is_some() || !wide.is_empty() || item.is_some();

    #[rustfmt::skip]
    let layouts = [
        // What it requires                     The layout
        (list.is_some(),                        Shape::List(list.clone().unwrap_or_default())),
        (wide.len() > 1,                        Shape::Wide(wide.clone())),
        (wide.len() == 1 && list.is_none() && item.is_none(),
                                                Shape::List(wide.concat())),
        (item.is_some() && has_order,           Shape::Long(item.clone())),
        (!has_ids && has_order && has(Role::Gain), Shape::Long(None)),
    ];
    let mut fitting: Vec<_> =
        layouts.into_iter().filter_map(|(fits, shape)| fits.then_some(shape)).collect();
    match fitting.len() {
        0 => Err(no_layout(roles, item, has_order)),
        1 => Ok(fitting.remove(0)),
        _ => Err(several_layouts(roles, &fitting)),
    }
}

fn several_layouts(roles: &RoleResolver<'_>, shapes: &[Shape]) -> Error {
    let mut firsts = Vec::new();
    let mut hints = Vec::new();
    for shape in shapes {
        let (role, names) = match shape {
            Shape::Wide(names) => ("predictions", &names[..]),
            Shape::List(name) => ("predictions", std::slice::from_ref(name)),
            Shape::Long(Some(name)) => ("item", std::slice::from_ref(name)),
            _ => continue,
        };
        firsts.push(format!(
            "in '{}'{}",
            names[0],
            if names.len() > 1 { " and the columns after it" } else { "" }
        ));
        hints.push(Hint::column(role, names));
    }
    roles.error(format!("the predictions could be {}", firsts.join(" or "))).hints(hints)
}

fn no_layout(roles: &RoleResolver<'_>, item: Option<String>, has_order: bool) -> Error {
    let Some(item) = item else {
        let error = roles.lacks("the predictions", Role::Predictions);
        let label = roles.all(Role::Target).next().filter(|_| has_order);
        let marks = label.map(|entry| {
            Hint::column("gain", &[&entry.name]).because("if it marks each row as a target or not")
        });
        let lists = (roles.table.schema.header != Header::Named)
            .then(|| Hint::set("format", "lists").because("if each line is nothing but ids"));
        return error.hints(marks.into_iter().chain(lists));
    };
    let names = listed(&roles.table.schema.names());
    let rank = roles.all(Role::Position).last().map_or("NAME", |entry| &entry.name);
    roles
        .error(format!("there is a row for each '{item}', but no rank or score among {names}"))
        .hint(Hint::column("rank", &[rank]))
        .hint(Hint::column("score", &["NAME"]))
        .hint(Hint::column("predictions", &[item]).because("if each cell is a list"))
}

/// The columns of a wide layout, in the order of their numbers.
fn wide_columns(roles: &RoleResolver<'_>) -> Result<Vec<String>> {
    if roles.table.schema.header == Header::Absent || roles.is_named(Role::Predictions) {
        return Ok(Vec::new());
    }
    let free = roles.entries.iter().filter(|entry| entry.role.is_none());
    let mut found: Vec<_> =
        free.filter_map(|entry| Some((numbered(&entry.name)?, entry.name.clone()))).collect();
    found.sort();
    let names: Vec<_> = found.iter().map(|(_, name)| name.clone()).collect();
    let Some(((stem, first), _)) = found.first() else { return Ok(names) };
    let follows = |(((own, number), _), wanted): (&((String, usize), String), usize)| {
        own == stem && *number == wanted
    };
    let is_run = *first <= 1 && found.iter().zip(*first..).all(follows);
    let has_stem = found.iter().any(|((stem, _), _)| !stem.is_empty());
    match (names.len(), has_stem) {
        (1, true) => Ok(names),
        (2.., _) if is_run => Ok(names),
        (_, false) => Ok(Vec::new()),
        _ => {
            let reason =
                format!("the columns {} are not one run numbered from 0 or 1", listed(&names));
            Err(roles.error(reason).hint(
                Hint::column("predictions", &["NAME", "NAME"])
                    .because("to name the ranked ones in order"),
            ))
        }
    }
}
