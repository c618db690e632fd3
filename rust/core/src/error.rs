//! The one error type. It is data: each front end words the location and the hints itself.

use std::fmt::{self, Display};
use std::io;

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ErrorKind {
    #[default]
    Value,
    Type,
    /// A read or write failed, with the system's error number if there is one.
    Io(Option<i32>),
    /// A read from remote storage failed, with the nearest POSIX error number.
    Remote(i32),
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Case(usize),
    /// Of a text file, from 1.
    Line(usize),
    /// Of a table or an array, from 0.
    Row(usize),
}

/// The value of an option in a [`Hint`]. Text in capitals, such as `NAME`, is a placeholder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Flag(bool),
    Int(i64),
    Text(String),
    /// Roles, each with the names of its columns.
    Columns(Vec<(String, Vec<String>)>),
}

/// A way out of an error: options to set, and what setting them says.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hint {
    pub options: Vec<(String, Value)>,
    /// The input that the options describe; `None` if they are options of the call.
    pub input: Option<String>,
    pub purpose: String,
}

impl Hint {
    pub fn set(option: &str, value: impl Into<Value>) -> Self {
        Self::default().and(option, value)
    }

    /// Names the columns of a role. No names say that the role has no column.
    pub fn column(role: &str, names: &[impl AsRef<str>]) -> Self {
        Self::default().and_column(role, names)
    }

    pub fn no_column(role: &str) -> Self {
        Self::column(role, &[] as &[&str])
    }

    pub fn and(mut self, option: &str, value: impl Into<Value>) -> Self {
        self.options.push((option.into(), value.into()));
        self
    }

    pub fn and_column(mut self, role: &str, names: &[impl AsRef<str>]) -> Self {
        let entry = (role.into(), names.iter().map(|name| name.as_ref().into()).collect());
        match self.options.last_mut() {
            Some((_, Value::Columns(roles))) => roles.push(entry),
            _ => self.options.push(("columns".into(), Value::Columns(vec![entry]))),
        }
        self
    }

    pub fn of(self, input: impl Display) -> Self {
        Self { input: Some(input.to_string()), ..self }
    }

    /// `purpose` follows the options in a sentence: "to count them as misses".
    pub fn because(self, purpose: impl Display) -> Self {
        Self { purpose: purpose.to_string(), ..self }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Flag(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::Text(value.into())
    }
}

/// Ordered so that, of several errors, the same one can be chosen whatever the timing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Details {
    pub kind: ErrorKind,
    /// The argument at fault, such as `targets`.
    pub input: Option<String>,
    pub file: Option<String>,
    pub place: Option<Place>,
    pub key: Option<String>,
    pub column: Option<String>,
    pub reason: String,
    pub hints: Vec<Hint>,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, reason: impl Display) -> Self {
        Self(Box::new(Details { kind, reason: reason.to_string(), ..Details::default() }))
    }

    pub fn value(reason: impl Display) -> Self {
        Self::new(ErrorKind::Value, reason)
    }

    pub fn wrong_type(reason: impl Display) -> Self {
        Self::new(ErrorKind::Type, reason)
    }

    pub fn damaged(cause: impl Display) -> Self {
        Self::value(format!("the file is cut short or damaged ({cause}); write or copy it again"))
    }

    pub fn details(&self) -> &Details {
        &self.0
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn is_bad_input(&self) -> bool {
        matches!(self.0.kind, ErrorKind::Value | ErrorKind::Type)
    }

    pub fn case(&self) -> Option<usize> {
        if let Some(Place::Case(case)) = self.0.place { Some(case) } else { None }
    }

    pub fn hint(self, hint: Hint) -> Self {
        self.hints([hint])
    }

    pub fn hints(mut self, hints: impl IntoIterator<Item = Hint>) -> Self {
        self.0.hints.extend(hints);
        self
    }

    pub fn at(mut self, place: Place) -> Self {
        self.0.place = Some(place);
        self
    }

    pub fn in_case(self, case: usize) -> Self {
        self.at(Place::Case(case))
    }

    /// Renumbers the case, for work that was done on a part of the input.
    pub fn map_case(self, renumber: impl FnOnce(usize) -> usize) -> Self {
        self.locate(|case| Some(Place::Case(renumber(case))))
    }

    /// Replaces the case with a place that the user can look up, such as a line.
    pub fn locate(mut self, place_of: impl FnOnce(usize) -> Option<Place>) -> Self {
        if let Some(case) = self.case() {
            self.0.place = place_of(case);
        }
        self
    }

    /// Adds the key of the case at fault, if one is.
    pub fn with_key(mut self, key_of: impl FnOnce(usize) -> Option<String>) -> Self {
        if let Some(case) = self.case() {
            self.0.key = key_of(case);
        }
        self
    }

    pub fn in_column(mut self, name: &str) -> Self {
        self.0.column.get_or_insert_with(|| name.into());
        self
    }

    /// Says which input and file the error is about, unless it is known to be about another.
    pub fn in_input(mut self, input: impl Display, file: Option<&str>) -> Self {
        let input = input.to_string();
        if *self.0.input.get_or_insert_with(|| input.clone()) == input && self.0.file.is_none() {
            self.0.file = file.map(Into::into);
        }
        self
    }

    pub fn in_file(mut self, file: impl Display) -> Self {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.reason)
    }
}

impl std::error::Error for Error {}

/// Only the system's own errors are failed reads. The others come from decoders.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Self>() {
            Ok(ours) => ours,
            Err(error) if error.raw_os_error().is_some() => {
                Self::new(ErrorKind::Io(error.raw_os_error()), error)
            }
            Err(error) => Self::damaged(error),
        }
    }
}

/// Returns early with a formatted [`Error::value`].
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::Error::value(format_args!($($message)*)))
    };
}

/// The value of the choice that the user named for `option`.
pub fn choose<T: Copy>(option: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(given)) {
        Some(&(_, value)) => Ok(value),
        None => {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            bail!("{given:?} is not a choice for {option}; use one of: {}", names.join(", "))
        }
    }
}
