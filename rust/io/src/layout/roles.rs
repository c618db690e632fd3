//! One table's columns, by role.

use std::collections::HashSet;

use ranktally_core::{Error, Hint, Place, Result};

use crate::columns::{Role, UsualName, listed, normalized, numbered};
use crate::options::{InputName, NamedColumns, Options};
use crate::tables::{DataKind, Header, Schema};

/// The roles that put items in order.
pub const ORDERS: [Role; 3] = [Role::Rank, Role::Score, Role::Distance];

#[derive(Clone, Debug, PartialEq)]
pub struct KeyColumn {
    pub role: Role,
    pub name: String,
}

impl KeyColumn {
    /// An unnamed pandas index, which may only number the rows.
    pub fn is_index(&self) -> bool {
        Role::of(&self.name) == Some(Role::RowNumber)
    }
}

#[derive(Clone, Debug)]
pub struct ArrayShape {
    pub name: String,
    pub shape: Vec<usize>,
    pub is_float: bool,
}

/// What is known of a table before any row is read.
pub struct Described<'a> {
    pub schema: Schema,
    pub file: Option<&'a str>,
    /// The user's names for this table alone.
    pub named: &'a NamedColumns,
    pub conditions: &'a [(String, Vec<String>)],
    /// Empty unless it is a file of arrays.
    pub arrays: &'a [ArrayShape],
    /// Its rows are embeddings, to be compared with those of the items.
    pub holds_queries: bool,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub kind: DataKind,
    /// `None` if nothing is known of the column.
    pub role: Option<Role>,
    pub usual: Option<UsualName>,
    pub is_named: bool,
    pub is_folder: bool,
}

pub fn names<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<String> {
    entries.map(|entry| entry.name.clone()).collect()
}

impl Entry {
    /// Whether its name is a usual one for the role, whichever role it has.
    pub fn is_called(&self, role: Role) -> bool {
        self.usual.is_some_and(|name| name.role == role)
    }

    pub fn may_hold_lists(&self) -> bool {
        matches!(self.kind, DataKind::Text | DataKind::List)
    }

    pub fn is_nested(&self) -> bool {
        matches!(self.kind, DataKind::Record | DataKind::List)
    }

    /// Whether its type, or where it has none its name, says that a cell holds several values.
    pub fn holds_lists(&self) -> bool {
        self.kind == DataKind::List
            || self.kind == DataKind::Text && self.usual.is_some_and(|name| name.is_plural)
    }
}

pub struct RoleResolver<'a> {
    pub table: &'a Described<'a>,
    pub input: InputName,
    pub entries: Vec<Entry>,
    named: NamedColumns,
    /// The columns that the call groups or slices by.
    labels: Vec<String>,
    /// The columns that the rows are filtered by.
    filtered: Vec<String>,
}

/// Which of the call's `columns` are meant for this input, and as which role. `other` is the
/// schema of the targets for the predictions, and the other way round.
fn role_in(
    input: InputName,
    holds_targets: bool,
    role: Role,
    names: &[String],
    all: &NamedColumns,
    schema: &Schema,
    other: Option<&Schema>,
) -> Option<Role> {
    let has_all = || names.iter().all(|name| schema.has(name));
    let other_has_all =
        other.is_some_and(|other| names.iter().all(|name| other.locate(name).is_ok()));
    let is_meant = match (input, role) {
        (InputName::Targets, Role::TargetKey) => return Some(Role::Key),
        (InputName::Exclude | InputName::ItemIds, _) => {
            role.is_key() && !names.is_empty() && schema.header == Header::Named && has_all()
        }
        (_, Role::Unused) => true,
        // Either side may have these. The targets come first.
        (InputName::Targets, Role::Exclude | Role::Weight) => {
            !other_has_all || names.iter().all(|name| schema.locate(name).is_ok())
        }
        (_, Role::Exclude | Role::Weight) => !other_has_all || names.is_empty(),
        (_, Role::Target | Role::Gain) => holds_targets,
        (InputName::Targets, Role::Item) => {
            all.get(Role::Target).is_none() && schema.header != Header::Absent && has_all()
        }
        (InputName::Targets, _) => {
            role.is_key()
                && all.get(Role::TargetKey).is_none()
                && schema.columns().len() > 1
                && has_all()
        }
        _ => role != Role::TargetKey,
    };
    is_meant.then_some(role)
}

impl<'a> RoleResolver<'a> {
    pub fn new(
        table: &'a Described<'a>,
        input: InputName,
        is_inline: bool,
        options: &Options,
    ) -> Result<Self> {
        Self::beside(table, None, input, is_inline, options)
    }

    /// For the predictions or the targets, if the `other` of them is a table too.
    pub fn beside(
        table: &'a Described<'a>,
        other: Option<&Described<'_>>,
        input: InputName,
        is_inline: bool,
        options: &Options,
    ) -> Result<Self> {
        let other = other.map(|other| &other.schema);
        let holds_targets = is_inline || input == InputName::Targets;
        let mut named = NamedColumns::default();
        for (role, names) in &options.columns.0 {
            if let Some(role) =
                role_in(input, holds_targets, *role, names, &options.columns, &table.schema, other)
            {
                let is_present = |name: &&String| role != Role::Unused || table.schema.has(name);
                named.0.push((role, names.iter().filter(is_present).cloned().collect()));
            }
        }
        named.0.extend(table.named.0.iter().cloned());
        let mut resolver = Self {
            table,
            input,
            entries: Vec::new(),
            named,
            labels: options.labels.clone(),
            filtered: Vec::new(),
        };
        resolver
            .assign()
            .and_then(|()| resolver.drop_constants())
            .map_err(|error| resolver.blame(error))?;
        Ok(resolver)
    }

    fn assign(&mut self) -> Result<()> {
        let schema = &self.table.schema;
        let has_position = self.named.names().any(|name| name.parse::<usize>().is_ok());
        if has_position && matches!(schema.header, Header::Unrecognized { .. }) {
            return Err(Error::value(format!(
                "{} could be a header or a row",
                listed(&schema.names())
            ))
            .hint(Hint::set("header", false).because("if it is a row"))
            .hint(Hint::set("header", true).because("if it is the header")));
        }
        let mut claimed = HashSet::new();
        for (at, (role, names)) in self.named.0.iter().enumerate() {
            let is_overridden =
                *role != Role::Unused && self.named.0[at + 1..].iter().any(|(own, _)| own == role);
            for name in names.iter().filter(|_| !is_overridden) {
                let (position, path) = schema.locate(name)?;
                let column = &schema.columns()[position];
                let is_field = !path.is_empty();
                let name = if is_field { name } else { &column.name };
                // A list of records keeps its own role when one of their fields gets another.
                if !is_field || !Role::of(&column.name).is_some_and(Role::marks_a_header) {
                    claimed.insert(position);
                }
                let has_lists = column.kind == DataKind::List && Role::of(&column.name).is_some();
                self.entries.push(Entry {
                    name: name.clone(),
                    kind: if is_field && !has_lists { DataKind::Text } else { column.kind },
                    role: Some(*role),
                    usual: UsualName::of(name),
                    is_named: true,
                    is_folder: column.is_folder,
                });
            }
        }
        for (_, column) in
            schema.columns().iter().enumerate().filter(|(at, _)| !claimed.contains(at))
        {
            let usual = UsualName::of(&column.name);
            let by_type = (column.kind == DataKind::Time).then_some(Role::Time);
            let role = column.role.or(usual.map(|name| name.role)).or(by_type);
            let is_displaced = |role: Role| {
                role != Role::Run && self.is_named(role)
                    || role.is_key() && self.is_named(Role::Key)
            };
            self.entries.push(Entry {
                name: column.name.clone(),
                kind: column.kind,
                role: role.map(|role| if is_displaced(role) { Role::Unused } else { role }),
                usual,
                is_named: false,
                is_folder: column.is_folder,
            });
        }
        Ok(())
    }

    /// A column that is filtered down to one value can neither mark rows nor split a key.
    fn drop_constants(&mut self) -> Result<()> {
        for (name, values) in self.table.conditions {
            let (position, path) = self.table.schema.locate(name)?;
            let column = &self.table.schema.columns()[position];
            self.filtered.push(column.name.clone());
            if values.len() == 1 && path.is_empty() {
                self.entries.retain(|entry| {
                    let only_splits =
                        matches!(entry.role, None | Some(Role::Run | Role::Turn | Role::Period));
                    entry.name != column.name || !only_splits
                });
            }
        }
        Ok(())
    }

    /// Whether the call filters, groups or slices by the column.
    pub fn is_used(&self, name: &str) -> bool {
        self.is_label(name) || self.is_filtered(name)
    }

    pub fn is_filtered(&self, name: &str) -> bool {
        self.filtered.iter().any(|own| own == name)
    }

    /// Whether the user has said which column has the role, or that none has.
    pub fn is_named(&self, role: Role) -> bool {
        self.named.get(role).is_some()
    }

    pub fn is_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| normalized(label) == normalized(name))
    }

    pub fn has_none(&self, role: Role) -> bool {
        self.named.get(role).is_some_and(<[_]>::is_empty)
    }

    pub fn all(&self, role: Role) -> impl Iterator<Item = &Entry> + Clone {
        self.entries.iter().filter(move |entry| entry.role == Some(role))
    }

    pub fn one(&self, role: Role) -> Result<Option<&Entry>> {
        let names: Vec<_> = self.all(role).map(|entry| entry.name.as_str()).collect();
        if names.len() > 1 {
            let reason = format!("any of {} could be the {}", listed(&names), role.word());
            return Err(self
                .error(reason)
                .hints(names.iter().take(4).map(|name| Hint::column(role.word(), &[name]))));
        }
        Ok(self.all(role).next())
    }

    pub fn has(&self, role: Role) -> bool {
        self.all(role).next().is_some()
    }

    /// The column of the first role that has one.
    pub fn first_of(&self, roles: &[Role]) -> Result<Option<&Entry>> {
        roles.iter().find(|&&role| self.has(role)).map_or(Ok(None), |&role| self.one(role))
    }

    /// Gives another role to the columns that have `from` and pass `test`.
    pub fn reassign(&mut self, from: Role, to: Role, test: impl Fn(&Entry) -> bool) {
        let to = if self.is_named(to) { Role::Unused } else { to };
        for entry in &mut self.entries {
            if entry.role == Some(from) && test(entry) {
                entry.role = Some(to);
            }
        }
    }

    /// The columns of which nothing is known, and which so might have any role.
    pub fn unknown(&self) -> impl Iterator<Item = &Entry> + Clone {
        let is_headerless = self.table.schema.header == Header::Absent;
        self.entries.iter().filter(move |entry| {
            entry.role.is_none() && (is_headerless || numbered(&entry.name).is_none())
        })
    }

    /// The one column that there is, apart from row numbers.
    pub fn lone(&self) -> Option<&Entry> {
        let mut columns = self.entries.iter().filter(|entry| entry.role != Some(Role::RowNumber));
        let is_free =
            |entry: &&Entry| !entry.role.is_some_and(|role| role.is_key() && entry.is_named);
        columns.next().filter(is_free).filter(|_| columns.next().is_none())
    }

    /// Whether the table is lines of text with nothing to say what their first values are.
    pub fn is_unnamed_lines(&self) -> bool {
        self.table.schema.header == Header::Absent && self.table.schema.columns().len() == 1
    }

    pub fn keys(&self) -> Vec<KeyColumn> {
        let of =
            |role| self.all(role).map(move |entry| KeyColumn { role, name: entry.name.clone() });
        let mut keys: Vec<_> =
            [Role::Session, Role::User, Role::Query].into_iter().flat_map(of).collect();
        // Beside a better key, a plain `id` numbers the rows.
        if keys.is_empty() || self.is_named(Role::Key) {
            keys.extend(of(Role::Key));
        }
        keys.extend(of(Role::Position));
        keys
    }

    /// The column of ids to take out of each ranking. A table's must be named by the user.
    pub fn exclusions(&self) -> Result<Option<String>> {
        match self.one(Role::Exclude)? {
            Some(entry) if !entry.is_named && self.table.arrays.is_empty() => {
                Err(self.ask_if_excluded(&entry.name))
            }
            entry => Ok(entry.map(|entry| entry.name.clone())),
        }
    }

    pub fn weight(&self) -> Result<Option<String>> {
        Ok(self.one(Role::Weight)?.map(|entry| entry.name.clone()))
    }

    pub fn row_number(&self) -> Option<String> {
        self.all(Role::RowNumber).next().map(|entry| entry.name.clone())
    }

    pub fn blame(&self, error: Error) -> Error {
        let error = error.in_input(self.input, self.table.file);
        match self.table.schema.header {
            Header::Unrecognized { line } => error.at(Place::Line(line)),
            _ => error,
        }
    }

    pub fn error(&self, reason: impl std::fmt::Display) -> Error {
        self.blame(Error::value(reason))
    }
}
