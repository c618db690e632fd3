//! The one error type, which carries the case at fault until a caller can say where that case is.

use std::fmt::{self, Display};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Value,
    Type,
    Interrupted,
}

#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    case: Option<usize>,
    message: String,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details { kind, case: None, message: message.to_string() }))
    }

    pub fn value(message: impl Display) -> Self {
        Self::new(ErrorKind::Value, message)
    }

    pub fn wrong_type(message: impl Display) -> Self {
        Self::new(ErrorKind::Type, message)
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn case(&self) -> Option<usize> {
        self.0.case
    }

    /// Adds the way out that files and tables have from a clash of id types.
    pub fn with_way_to_match(mut self) -> Self {
        if self.0.kind == ErrorKind::Type {
            self.0.message +=
                ", or use ids=\"number\" to match text with the number that it spells";
        }
        self
    }

    pub fn in_case(mut self, case: usize) -> Self {
        self.0.case = Some(case);
        self
    }

    /// Renumbers the case, for work that was done on a part of the input.
    pub fn map_case(mut self, renumber: impl FnOnce(usize) -> usize) -> Self {
        self.0.case = self.0.case.map(renumber);
        self
    }

    /// Replaces the case number with a place that the user can look up, such as a line.
    pub fn locate(mut self, place: impl FnOnce(usize) -> String) -> Self {
        match self.0.case.take() {
            Some(case) => self.within(place(case)),
            None => self,
        }
    }

    /// Says which argument, column or file the error is about.
    pub fn within(mut self, subject: impl Display) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(case) = self.0.case {
            write!(out, "case {case}: ")?;
        }
        out.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::value(error)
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
            bail!("{option}={given:?} is not a choice; use one of: {}", names.join(", "))
        }
    }
}
