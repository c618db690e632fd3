//! Which field of a record in a list is the id, and which its score or gain.

use ranktally_core::{Error, Hint, Result, bail};

use super::spec::{ColumnSpec, ColumnType};
use crate::columns::{Role, UsualName, listed, normalized};

/// What the number beside an id is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attached {
    HigherIsBetter,
    LowerIsBetter,
    /// The second of a pair, with no known name.
    Unnamed,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RecordFields {
    pub id: usize,
    pub number: Option<(usize, Attached)>,
}

impl RecordFields {
    /// `field` is the one that the user named, if any.
    pub fn of(names: &[impl AsRef<str>], field: Option<&str>, spec: &ColumnSpec) -> Result<Self> {
        if let Some(field) = field {
            let found =
                names.iter().position(|name| normalized(name.as_ref()) == normalized(field));
            let Some(id) = found else {
                bail!("the records have no field '{field}'; they have {}", listed(names));
            };
            return Ok(Self { id, number: None });
        }
        if spec.is_numeric() {
            bail!("expected a list of numbers, not of records");
        }
        let usual: Vec<_> = names.iter().map(|name| UsualName::of(name.as_ref())).collect();
        let mut roles: Vec<_> = usual.iter().map(|name| name.map(|name| name.role)).collect();
        if roles.contains(&Some(Role::Item)) {
            for (role, name) in roles.iter_mut().zip(&usual) {
                *role = name.and_then(UsualName::beside_item).or(*role);
            }
        }
        let find = |wanted: &[Role]| {
            wanted.iter().find_map(|&role| roles.iter().position(|&own| own == Some(role)))
        };
        let is_ranking = spec.kind == ColumnType::Ranking;
        let number = match is_ranking {
            true => find(&[Role::Rank, Role::Score, Role::Distance]),
            false => find(&[Role::Gain, Role::Score]),
        };
        let id = match (find(&[Role::Item, Role::Predictions, Role::Target, Role::Key]), number) {
            (Some(id), _) => id,
            (None, _) if names.len() == 1 => 0,
            (None, number) if names.len() == 2 => usize::from(number == Some(0)),
            _ => {
                let reason = format!("cannot tell which of the fields {} is the id", listed(names));
                let role = if is_ranking { "predictions" } else { "target" };
                return Err(
                    Error::value(reason).hint(Hint::column(role, &[format!("{}.NAME", spec.name)]))
                );
            }
        };
        let is_unknown = |&at: &usize| at != id && !roles[at].is_some_and(Role::is_time);
        let number = match (number.filter(|&at| at != id), (0..names.len()).find(is_unknown)) {
            _ if spec.ids_only => None,
            (Some(at), _) if matches!(roles[at], Some(Role::Rank | Role::Distance)) => {
                Some((at, Attached::LowerIsBetter))
            }
            (Some(at), _) => Some((at, Attached::HigherIsBetter)),
            (None, Some(at)) if is_ranking => (names.len() == 2).then_some((at, Attached::Unnamed)),
            (None, Some(at)) => return Err(unknown_field(names[at].as_ref(), spec)),
            (None, None) => None,
        };
        Ok(Self { id, number })
    }
}

fn unknown_field(field: &str, spec: &ColumnSpec) -> Error {
    Error::value(format!("the field '{field}' could mark which items are targets"))
        .hint(
            Hint::column("gain", &[format!("{}.{field}", spec.name)]).because("if it grades them"),
        )
        .hint(Hint::no_column("gain").because("if every item is a target"))
}
