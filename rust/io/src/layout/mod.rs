//! Decides how a table of predictions and its targets are laid out. It reads only first rows.

mod names;
mod sheet;
mod targets;

use ranktally_core::Result;

pub use names::Role;
pub use names::{is_recognised, known_roles, normalised, pair_order};
pub use sheet::Named;
use sheet::Sheet;
pub use targets::TargetFields;

use crate::cells::{Field, Spelling, Want};
use crate::read::{Table, listed};

#[derive(Clone, Debug)]
pub enum Shape {
    /// A list in each row, perhaps with its ranks or scores in another column.
    List { list: Field, order: Option<Field>, by_rank: bool },
    /// A column for each rank.
    Wide(Vec<Field>),
    /// A row for each key and item, ordered by a rank or else by a score.
    Long { item: Field, order: Field, by_rank: bool },
}

impl Shape {
    pub fn fields(&self) -> Vec<Field> {
        match self {
            Self::List { list, order, .. } => [list].into_iter().chain(order).cloned().collect(),
            Self::Wide(fields) => fields.clone(),
            Self::Long { item, order, .. } => vec![item.clone(), order.clone()],
        }
    }
}

#[derive(Clone, Copy)]
pub enum TargetsIn<'a> {
    Predictions,
    Table(&'a Table),
    /// The caller has them, in the order of the rows.
    Memory,
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub shape: Shape,
    pub keys: Vec<Field>,
    /// Their `keys` match ours if the two tables are to be joined.
    pub targets: Option<TargetFields>,
    pub joined: bool,
    /// The column that was taken for the last part of the key only by its name.
    pub position: Option<String>,
    is_inline: bool,
}

impl Layout {
    pub fn of(
        predictions: &Table,
        targets: TargetsIn<'_>,
        named: &Named,
        spelling: Spelling,
    ) -> Result<Self> {
        let inline = matches!(targets, TargetsIn::Predictions);
        let is_ours = |role, _: &[String]| (inline || role < Role::Target).then_some(role);
        let mut sheet = Sheet { table: predictions, named: named.keep(is_ours), spelling };
        name_by_position(&mut sheet, inline)?;
        let shape = shape(&sheet)?;
        let is_long = matches!(shape, Shape::Long { .. });
        let (mut keys, mut fields, mut joined) = (sheet.keys(), None, is_long && inline);
        match targets {
            TargetsIn::Memory => {}
            TargetsIn::Predictions => fields = Some(TargetFields::inline(&sheet, &shape)?),
            TargetsIn::Table(table) => {
                let theirs = targets::sheet_of(table, named, spelling, !keys.is_empty())?;
                let mut found = TargetFields::of(&theirs, Some((&sheet, &shape)))?;
                if let Some((ours, their_keys)) = targets::pair_keys(&sheet, &theirs, is_long)? {
                    (keys, joined) = (ours, true);
                    found.keys = key_fields(&theirs, &their_keys, true);
                }
                fields = Some(found);
            }
        }
        if is_long && keys.is_empty() {
            return Err(
                sheet.lacks("the key, which a row for each item needs,", "\"key\": \"NAME\"")
            );
        }
        if is_long && !joined {
            return Err(sheet.error("a row for each item needs targets with keys, such as a table or a dict; they cannot be paired by row"));
        }
        let position = keys
            .last()
            .filter(|(role, _)| *role == Role::Position && named.get(Role::Position).is_none())
            .map(|(_, name)| name.clone());
        let keys = key_fields(&sheet, &keys, joined);
        if let Some(fields) = fields.as_mut().filter(|_| is_long && inline) {
            fields.keys = keys.clone();
        }
        Ok(Self { shape, keys, targets: fields, joined, position, is_inline: inline })
    }
}

impl Layout {
    /// The column of each role but the keys, so that other rows of the same table are read alike.
    pub fn roles(&self) -> Vec<(&'static str, Vec<String>)> {
        let (mut predictions, mut item, mut rank, mut score) = (Vec::new(), None, None, None);
        match &self.shape {
            Shape::List { list, order, by_rank: true } => {
                (predictions, rank) = (vec![list], order.as_ref())
            }
            Shape::List { list, order, .. } => (predictions, score) = (vec![list], order.as_ref()),
            Shape::Wide(fields) => predictions = fields.iter().collect(),
            Shape::Long { item: own, order, by_rank: true } => {
                (item, rank) = (Some(own), Some(order))
            }
            Shape::Long { item: own, order, .. } => (item, score) = (Some(own), Some(order)),
        }
        let fields = self.targets.as_ref();
        let marks_items = self.is_inline
            && item.is_some()
            && fields.is_some_and(|fields| fields.target.want == Want::Id);
        let target = fields.map(|fields| &fields.target).filter(|_| !marks_items);
        let (gain, exclude) =
            fields.map_or((None, None), |fields| (fields.gain.as_ref(), fields.exclude.as_ref()));
        let single = [
            ("item", item),
            ("rank", rank),
            ("score", score),
            ("target", target),
            ("gain", gain),
            ("exclude", exclude),
        ];
        let roles = single
            .into_iter()
            .map(|(role, field)| (role, Vec::from_iter(field)))
            .chain([("predictions", predictions)]);
        roles
            .map(|(role, fields)| (role, fields.iter().map(|field| field.name.clone()).collect()))
            .collect()
    }
}

fn key_fields(sheet: &Sheet<'_>, keys: &[(Role, String)], joined: bool) -> Vec<Field> {
    // Anonymous sessions have no user.
    let has_session = keys.iter().any(|(role, _)| *role == Role::Session);
    let want =
        |role| if joined && !(role == Role::User && has_session) { Want::Key } else { Want::Id };
    keys.iter().map(|(role, name)| sheet.field(name, want(*role))).collect()
}

/// Without a header, a column of lists can have a key before it and a target after it.
fn name_by_position(sheet: &mut Sheet<'_>, inline: bool) -> Result<()> {
    let width = sheet.table.names().len();
    if !sheet.table.is_headerless() || !sheet.named.names().is_empty() {
        return Ok(());
    }
    let roles: &[&str] = match (width, inline) {
        (1, _) => &["predictions"],
        (2, false) => &["key", "predictions"],
        (2, true) => &["predictions", "target"],
        (3, true) => &["key", "predictions", "target"],
        _ => return Ok(()),
    };
    let lists = roles.iter().position(|&role| role == "predictions").unwrap_or(0).to_string();
    if width == 1 || sheet.sample(&lists)?.has_separators() {
        sheet.named = Named::new(
            roles
                .iter()
                .enumerate()
                .map(|(at, &role)| (role.into(), vec![at.to_string()]))
                .collect(),
        )?;
    }
    Ok(())
}

fn shape(sheet: &Sheet<'_>) -> Result<Shape> {
    let wide = |names: &[String]| {
        Shape::Wide(names.iter().map(|name| sheet.field(name, Want::Id)).collect())
    };
    match (sheet.named.get(Role::Predictions), sheet.named.get(Role::Item)) {
        (Some(names @ [_, _, ..]), _) => return Ok(wide(names)),
        (Some([name]), None)
            if single_order(sheet)?.is_none()
                || sheet.sample(name)?.has_separators()
                || sheet.sample(name)?.has_lists() =>
        {
            return list(sheet, name);
        }
        (_, Some([item])) if !sheet.sample(item)?.has_lists() => {
            return long(sheet, item, sheet.one(Role::Predictions)?);
        }
        _ => {}
    }
    let (predictions, numbered) = (sheet.one(Role::Predictions)?, sheet.wide()?);
    match (&predictions, &numbered[..]) {
        (Some(name), [first, _, ..]) => {
            return Err(sheet.error(format!(
                "the ranking could be in '{name}' or in the columns from '{first}' on; choose with columns={{\"predictions\": {name:?}}}"
            )));
        }
        (None, [only]) if is_recognised(only) && sheet.all(Role::Item).is_empty() => {
            return list(sheet, only);
        }
        (None, [_, _, ..]) => return Ok(wide(&numbered)),
        (Some(name), _) if sheet.sample(name)?.has_lists() => return list(sheet, name),
        _ => {}
    }
    match (sheet.one(Role::Item)?, predictions) {
        (Some(item), None) if sheet.sample(&item)?.has_lists() => {
            list_of_items(sheet, &item, &numbered)
        }
        (Some(item), None)
            if single_order(sheet)?.is_none() && normalised(&item).ends_with('s') =>
        {
            list_of_items(sheet, &item, &numbered)
        }
        (Some(_), Some(name))
            if single_order(sheet)?.is_none() && !sheet.sample(&name)?.has_fractions() =>
        {
            list(sheet, &name)
        }
        (Some(item), score) => long(sheet, &item, score),
        (None, Some(name)) => match single_order(sheet)? {
            None => list(sheet, &name),
            Some(_) if !sheet.sample(&name)?.has_separators() => long(sheet, &name, None),
            Some((order, _)) => {
                let question =
                    format!("'{name}' could hold lists, or single items ordered by '{order}'");
                Err(sheet.doubt(question, [("predictions", Some(&name)), ("item", Some(&name))]))
            }
        },
        (None, None) => Err(sheet.lacks(
            "the predictions (one column of lists, or several in order)",
            "\"key\": \"NAME\", \"predictions\": \"NAME\", \"target\": \"NAME\"",
        )),
    }
}

/// The column of one rank or score in each row, and whether it is a rank.
fn single_order(sheet: &Sheet<'_>) -> Result<Option<(String, bool)>> {
    let score_is_named = sheet.named.get(Role::Score).is_some_and(|names| !names.is_empty())
        && sheet.named.get(Role::Rank).is_none();
    for role in if score_is_named { &[Role::Score][..] } else { &[Role::Rank, Role::Score] } {
        if let Some(name) = sheet.one(*role)?
            && !sheet.sample(&name)?.has_lists()
        {
            return Ok(Some((name, *role == Role::Rank)));
        }
    }
    Ok(None)
}

fn list(sheet: &Sheet<'_>, name: &str) -> Result<Shape> {
    let (ranks, scores) = (sheet.all(Role::Rank), sheet.all(Role::Score));
    let order = sheet.first_like(ranks.iter().chain(&scores), |_, sample| sample.has_lists());
    let (by_rank, order) = (
        order.is_some_and(|name| ranks.contains(name)),
        order.map(|name| sheet.list_field(name, Want::Numbers)),
    );
    Ok(Shape::List {
        list: sheet.list_field(name, Want::Ranking)?,
        order: order.transpose()?,
        by_rank,
    })
}

/// Beside another column of lists, `items` is as likely to be a session's history.
fn list_of_items(sheet: &Sheet<'_>, name: &str, numbered: &[String]) -> Result<Shape> {
    let in_words = !sheet.sample(name)?.has_lists();
    let is_rival =
        |_: &str, sample: &sheet::Sample| sample.has_lists() || in_words && sample.has_separators();
    match sheet.first_like(sheet.strangers().into_iter().chain(numbered), is_rival) {
        Some(rival) => {
            let question = format!("the predictions could be in '{name}' or in '{rival}'");
            Err(sheet.doubt(question, [("predictions", Some(name)), ("predictions", Some(rival))]))
        }
        None => list(sheet, name),
    }
}

/// Spark's ALS calls its score `prediction`, which is then the `spare_score`.
fn long(sheet: &Sheet<'_>, item: &str, spare_score: Option<String>) -> Result<Shape> {
    let Some((order, by_rank)) = single_order(sheet)?.or(spare_score.map(|name| (name, false)))
    else {
        if let Some(name) = sheet.one(Role::Rank)?.or(sheet.one(Role::Score)?) {
            return Err(sheet.error(format!("there is a row for each '{item}', but some cells of '{name}' hold several numbers; write one plain number in each")));
        }
        let names = listed(sheet.table.names());
        let rank = sheet.all(Role::Position).pop().unwrap_or_else(|| "NAME".into());
        return Err(sheet.error(format!(
            "there is a row for each '{item}', but no rank or score among {names}. Name one with \
             columns={{\"rank\": {rank:?}}} or columns={{\"score\": \"NAME\"}}; or if each cell is a list, \
             use columns={{\"predictions\": {item:?}}}"
        )));
    };
    Ok(Shape::Long {
        item: sheet.field(item, Want::Id),
        order: sheet.number_field(&order)?,
        by_rank,
    })
}
