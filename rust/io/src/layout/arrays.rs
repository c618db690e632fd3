//! The layout of a file of arrays: one matrix, and what stands beside it.

use ranktally_core::{Error, Hint, Result};

use super::rankings::{RankingLayout, Shape};
use super::roles::{ArrayShape, Entry, RoleResolver};
use crate::columns::{Role, listed};
use crate::options::MatrixKind;

/// The array that the user named, has a usual name, or is the only matrix.
fn main_array<'a>(roles: &RoleResolver<'_>, arrays: &'a [ArrayShape]) -> Result<&'a ArrayShape> {
    let is_main = |entry: &Entry| matches!(entry.role, Some(Role::Predictions | Role::Score));
    let is_matrix =
        |entry: &Entry| entry.holds_lists() && matches!(entry.role, None | Some(Role::Item));
    let choices: [&dyn Fn(&Entry) -> bool; 5] = [
        &|entry| entry.is_named && entry.role == Some(Role::Predictions),
        &|entry| entry.is_named && is_main(entry),
        &is_main,
        &is_matrix,
        &|_| arrays.len() == 1,
    ];
    let chosen = |test: &&dyn Fn(&Entry) -> bool| {
        let names: Vec<_> =
            roles.entries.iter().filter(|entry| test(entry)).map(|entry| &entry.name).collect();
        (!names.is_empty()).then_some(names)
    };
    if let Some([name]) = choices.iter().find_map(chosen).as_deref()
        && let Some(array) = arrays.iter().find(|array| array.name == **name)
    {
        return Ok(array);
    }
    let names = listed(&roles.table.schema.names());
    Err(roles
        .error(format!("cannot tell which array holds the predictions among {names}"))
        .hint(Hint::column("predictions", &["NAME"])))
}

pub fn rankings(
    roles: &mut RoleResolver<'_>,
    arrays: &[ArrayShape],
    kind: Option<MatrixKind>,
) -> Result<RankingLayout> {
    let main = main_array(roles, arrays)?;
    let kind = kind.or(main.is_float.then_some(MatrixKind::Scores)).ok_or_else(|| {
        let error = roles.error("a matrix of integers could hold ranked ids or scores");
        error.hints(["lists", "scores"].map(|kind| Hint::set("kind", kind)))
    })?;
    let is_score = |entry: &Entry| entry.name == main.name && entry.role == Some(Role::Score);
    let is_distance = roles.all(Role::Distance).any(|entry| entry.name == main.name);
    if kind == MatrixKind::Scores
        && (is_distance || is_lower_better(&main.name))
        && !roles.entries.iter().any(is_score)
    {
        let hint = Hint::column("score", &[&main.name]).because("if higher is better");
        return Err(roles.blame(lower_is_better(&main.name)).hint(hint));
    }
    let shape_of = |entry: &Entry| {
        arrays.iter().find(|array| array.name == entry.name).map(|array| &array.shape[..])
    };
    let is_item_ids = |entry: &Entry| {
        kind == MatrixKind::Scores
            && entry.role == Some(Role::Item)
            && shape_of(entry) == main.shape.get(1..)
    };
    // An array that shares no length with the matrix says nothing of its rows or columns.
    let is_unexplained = |entry: &&Entry| {
        let is_used = match entry.role {
            Some(Role::Item) => is_item_ids(entry),
            Some(Role::Score | Role::Rank | Role::Distance) => kind == MatrixKind::Lists,
            None | Some(Role::Predictions | Role::Run | Role::Turn | Role::RowNumber) => false,
            _ => true,
        };
        let is_related = shape_of(entry)
            .is_some_and(|own| own.first().is_some_and(|length| main.shape.contains(length)));
        entry.name != main.name && !is_used && !roles.is_used(&entry.name) && is_related
    };
    if let Some(entry) = roles.entries.iter().find(is_unexplained) {
        return Err(unexplained(roles, main, &entry.name, shape_of(entry).unwrap_or_default()));
    }
    let shape = match kind {
        MatrixKind::Lists => Shape::List(main.name.clone()),
        MatrixKind::Scores => {
            let item_ids = roles
                .entries
                .iter()
                .find(|entry| is_item_ids(entry))
                .map(|entry| entry.name.clone());
            Shape::Matrix { scores: main.name.clone(), item_ids }
        }
    };
    roles.entries.retain(|entry| {
        entry.name != main.name
            && entry.role.is_some_and(|role| role != Role::Run || entry.is_folder)
    });
    RankingLayout::with_shape(roles, shape)
}

fn is_lower_better(name: &str) -> bool {
    matches!(Role::of(name), Some(Role::Rank | Role::Distance))
}

fn lower_is_better(name: &str) -> Error {
    Error::value(format!(
        "in '{name}' lower seems to be better, but a matrix is ranked highest first; save its \
         negative as 'scores'"
    ))
}

fn unexplained(roles: &RoleResolver<'_>, main: &ArrayShape, name: &str, shape: &[usize]) -> Error {
    let mut error = roles.error(format!(
        "the array '{name}' could say what the rows or columns of '{}' are",
        main.name
    ));
    if shape == main.shape {
        error = error.hint(
            Hint::set("kind", "lists")
                .and_column("predictions", &[name])
                .because("if it holds the ranked ids"),
        );
    }
    if Some(shape) == main.shape.get(1..) {
        error =
            error.hint(Hint::column("item", &[name]).because("if it holds the id of each column"));
    }
    if Some(shape) == main.shape.get(..1) {
        error = error.hint(Hint::column("target", &[name]).because("if it holds the targets"));
        error = error.hint(Hint::column("key", &[name]).because("if it names the cases"));
    }
    error.hint(Hint::column("unused", &[name]).because("if it has no bearing"))
}

/// Which of a file's arrays is the matrix called `role`, such as the items or the bias.
pub fn matrix_array(names: &[&str], role: &str) -> Result<usize> {
    let is_wanted = |name: &str| {
        name.eq_ignore_ascii_case(role)
            || role == "scores" && matches!(Role::of(name), Some(Role::Score | Role::Predictions))
    };
    let matching: Vec<_> =
        (0..names.len()).filter(|&at| is_wanted(names[at]) || names.len() == 1).collect();
    match matching[..] {
        [only] if role == "scores" && is_lower_better(names[only]) => {
            Err(lower_is_better(names[only]))
        }
        [only] => Ok(only),
        _ => Err(Error::value(format!(
            "cannot tell which array holds the {role} among {}; call it '{role}', or save it alone",
            listed(names)
        ))),
    }
}
