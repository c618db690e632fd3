//! One table's columns, by role, and what their first cells look like.

use ranktally_core::ids::{Id, Ids};
use ranktally_core::{Error, Result};

use super::names::{Role, is_row_number, normalised, numbered};
use crate::cells::{
    Decimal, Field, Spelling, Want, is_bracketed, is_grouped_by_thousands, is_null, number,
};
use crate::read::{Table, listed};

/// The columns that the user named for roles. No names means that the role has no column.
#[derive(Clone, Debug, Default)]
pub struct Named(Vec<(Role, Vec<String>)>);

impl Named {
    pub fn new(given: Vec<(String, Vec<String>)>) -> Result<Self> {
        given
            .into_iter()
            .map(|(role, names)| Ok((Role::parse(&role)?, names)))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn get(&self, role: Role) -> Option<&[String]> {
        self.0.iter().rfind(|(own, _)| *own == role).map(|(_, names)| &names[..])
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().flat_map(|(_, names)| names.clone()).collect()
    }

    /// The names that are meant for one of the two tables.
    pub(super) fn keep(&self, mut wanted: impl FnMut(Role, &[String]) -> Option<Role>) -> Self {
        Self(
            self.0
                .iter()
                .filter_map(|(role, names)| Some((wanted(*role, names)?, names.clone())))
                .collect(),
        )
    }
}

pub struct Sheet<'a> {
    pub table: &'a Table,
    pub named: Named,
    pub spelling: Spelling,
}

impl Sheet<'_> {
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::value(message).within(self.table.name())
    }

    /// For a table in which `what` was not found.
    pub fn lacks(&self, what: &str, example: &str) -> Error {
        let names = self.table.names();
        let header = if self.table.is_text() && !self.table.is_headerless() {
            " If that is a row of data, use header=False."
        } else {
            ""
        };
        let line = if self.table.is_text() {
            format!("line {}: ", self.table.header_line())
        } else {
            String::new()
        };
        self.error(format!("{line}no column is recognised as {what} among {}.{header} Name the columns, as in columns={{{example}}}", listed(names)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.table.names().iter().any(|own| own == name || normalised(own) == normalised(name))
    }

    fn unclaimed(&self) -> impl Iterator<Item = &String> {
        let claimed: Vec<_> = self.named.names().iter().map(|name| normalised(name)).collect();
        self.table.names().iter().filter(move |name| !claimed.contains(&normalised(name)))
    }

    /// The columns that have no role, and so might have one by an unusual name. A column of row
    /// numbers is among them only if it does not count the rows.
    pub fn strangers(&self) -> Vec<&String> {
        let counts_rows = |name: &str| {
            is_row_number(name) && self.sample(name).is_ok_and(|sample| sample.counts_up())
        };
        self.unclaimed()
            .filter(|name| {
                Role::of(name).is_none() && numbered(name).is_none() && !counts_rows(name)
            })
            .collect()
    }

    /// The first of some columns whose first cells pass `test`.
    pub fn first_like<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
        test: impl Fn(&str, &Sample) -> bool,
    ) -> Option<&'n String> {
        names
            .into_iter()
            .take(50)
            .find(|name| self.sample(name).is_ok_and(|sample| test(name, &sample)))
    }

    /// The error for two readings, each given as a role and its column.
    pub fn doubt(
        &self,
        question: impl std::fmt::Display,
        choices: [(&str, Option<&str>); 2],
    ) -> Error {
        let [first, second] = choices.map(|(role, name)| {
            format!(
                "columns={{\"{role}\": {}}}",
                name.map_or("None".into(), |name| format!("{name:?}"))
            )
        });
        self.error(format!("{question}; choose with {first} or {second}"))
    }

    pub fn all(&self, role: Role) -> Vec<String> {
        self.named.get(role).map_or_else(
            || self.unclaimed().filter(|name| Role::of(name) == Some(role)).cloned().collect(),
            <[_]>::to_vec,
        )
    }

    pub fn one(&self, role: Role) -> Result<Option<String>> {
        let mut names = self.all(role);
        if names.len() > 1 {
            let (word, first) = (role.word(), &names[0]);
            return Err(self.error(format!(
                "any of {} could be the {word}; choose with columns={{\"{word}\": {first:?}}}",
                listed(&names)
            )));
        }
        Ok(names.pop())
    }

    pub fn keys(&self) -> Vec<(Role, String)> {
        let of = |role| self.all(role).into_iter().map(move |name| (role, name));
        let mut keys: Vec<_> =
            [Role::Session, Role::User, Role::Query].into_iter().flat_map(of).collect();
        if self.named.get(Role::Key).is_some() {
            keys.retain(|(role, _)| self.named.get(*role).is_some());
            keys.extend(of(Role::Key));
            keys.extend(
                self.named.get(Role::Position).into_iter().flat_map(|_| of(Role::Position)),
            );
            return keys;
        }
        if keys.is_empty() {
            keys.extend(of(Role::Key));
        }
        keys.extend(of(Role::Position));
        keys
    }

    /// The columns of a wide layout, in the order of their numbers.
    pub fn wide(&self) -> Result<Vec<String>> {
        let mut found: Vec<_> =
            self.unclaimed().filter_map(|name| Some((numbered(name)?, name.clone()))).collect();
        found.sort();
        if found.len() > 1 && !self.table.is_headerless() {
            let follows = |a: &((String, usize), _), b: &((String, usize), _)| {
                a.0.0 == b.0.0 && a.0.1 + 1 == b.0.1
            };
            if found[0].0.1 > 1 || !found.is_sorted_by(follows) {
                if found.iter().all(|((stem, _), _)| stem.is_empty()) {
                    return Ok(Vec::new());
                }
                let names: Vec<_> = found.iter().map(|(_, name)| name).collect();
                return Err(self.error(format!(
                    "the columns {} are not one run numbered from 0 or 1; name the ranked ones in order with columns={{\"predictions\": [\"NAME\", \"NAME\"]}}",
                    listed(&names)
                )));
            }
        }
        Ok(if self.table.is_headerless() {
            Vec::new()
        } else {
            found.into_iter().map(|(_, name)| name).collect()
        })
    }

    pub fn field(&self, name: &str, want: Want) -> Field {
        Field::new(name, want, self.spelling)
    }

    pub fn sample(&self, name: &str) -> Result<Sample> {
        Ok(Sample(self.table.peek(&self.field(name, Want::Text))?.lists.ids))
    }

    pub fn number_field(&self, name: &str) -> Result<Field> {
        Ok(Field {
            decimal: Decimal::of(self.sample(name)?.texts()),
            ..self.field(name, Want::Number)
        })
    }

    pub fn list_field(&self, name: &str, want: Want) -> Result<Field> {
        let sample = self.sample(name)?;
        let cells_with = |byte: &u8| sample.texts().filter(|text| text.contains(byte)).count();
        let has = |byte: &u8| cells_with(byte) > 0;
        // In `0,9 0,5` and `0,9|0,5` the comma is a decimal mark.
        let spaced = sample
            .texts()
            .any(|text| text.windows(2).any(|two| two[0].is_ascii_digit() && two[1] == b' '));
        let order: &[u8] = if want == Want::Numbers && spaced { b"|;" } else { b"|;," };
        // A byte that only a few cells have is part of an id.
        let most = b" ,;|".iter().map(cells_with).max().unwrap_or(0);
        let separators = match order.iter().find(|byte| 2 * cells_with(byte) > most) {
            Some(&byte) => vec![byte],
            None => [&b" "[..], order]
                .concat()
                .into_iter()
                .filter(|byte| *byte == b' ' || !has(byte))
                .collect(),
        };
        let decimal = if has(&b',') && !has(&b'.') && !separators.contains(&b',') {
            Decimal::Comma
        } else {
            Decimal::Point
        };
        Ok(Field { separators, decimal, ..self.field(name, want) })
    }
}

/// The first cells of a column, as text.
pub struct Sample(Ids<'static>);

impl Sample {
    /// The cells that are neither empty nor plain integers.
    pub fn texts(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.0
            .iter()
            .filter_map(|id| if let Id::Text(text @ [_, ..]) = id { Some(text) } else { None })
    }

    fn counts_up(&self) -> bool {
        [0, 1]
            .into_iter()
            .any(|first| self.0.iter().zip(first..).all(|(id, number)| id == Id::Int(number)))
    }

    /// Whether every cell is a small integer, as grades are.
    pub fn is_grades(&self) -> bool {
        !self.0.is_empty()
            && self.0.iter().all(|id| matches!(id.as_number(), Id::Int(0..=5) | Id::Pad))
    }

    pub fn has_zero(&self) -> bool {
        self.0.iter().any(|id| id.as_number() == Id::Int(0))
    }

    pub fn has_integers(&self) -> bool {
        self.0.iter().any(|id| matches!(id, Id::Int(_)))
    }

    pub fn has_fractions(&self) -> bool {
        let decimal = Decimal::of(self.texts());
        let is_number = |text| is_grouped_by_thousands(text, b',') || number(text, decimal).is_ok();
        self.texts().any(|text| !is_null(text)) && self.texts().all(is_number)
    }

    pub fn is_nested(&self) -> bool {
        self.texts().any(|text| text == b"[")
    }

    pub fn has_lists(&self) -> bool {
        let is_numbers = |text: &[u8]| {
            let mut tokens =
                text.split(|byte| b" \t\n,;|".contains(byte)).filter(|token| !token.is_empty());
            tokens.clone().count() > 1
                && tokens.all(|token| fast_float2::parse::<f64, _>(token).is_ok())
        };
        self.is_nested()
            || !self.has_fractions()
                && self.texts().any(|text| is_bracketed(text) || is_numbers(text))
    }

    pub fn has_separators(&self) -> bool {
        self.texts().any(|text| text.iter().any(|byte| b" ,;|".contains(byte)))
    }

    pub fn is_flags(&self) -> bool {
        let is_flag = |id: Id<'_>| match id.as_number() {
            Id::Text(text) => {
                text.eq_ignore_ascii_case(b"true") || text.eq_ignore_ascii_case(b"false")
            }
            other => matches!(other, Id::Int(0 | 1)),
        };
        let mut filled = self.0.iter().filter(|&id| id != Id::Text(b"")).peekable();
        filled.peek().is_some() && filled.all(is_flag)
    }
}
