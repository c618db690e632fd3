//! Turns the cells of one column, from any format, into ids and numbers.

mod digits;
mod printed;
mod scalar;

use std::ops::Range;

use ranktally_core::ids::{Id, Ids, Lists, Types, excerpt};
use ranktally_core::{Error, Result, bail, choose};

use crate::layout::Role;
pub use digits::{find_places, leading_integer};
pub use printed::is_bracketed;
pub use scalar::{Decimal, exact_float, is_grouped_by_thousands, is_null, number};

/// How ids that look like numbers are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// `12.0` in a text file is 12; `0123` beside `123` is an error.
    Auto,
    Text,
    Number,
}

impl Spelling {
    pub fn parse(given: &str) -> Result<Self> {
        choose(
            "ids",
            given,
            &[("auto", Self::Auto), ("text", Self::Text), ("number", Self::Number)],
        )
    }
}

/// What a column is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    /// One id that is never empty.
    Key,
    /// One id, or none.
    Id,
    /// The cell as text; a nested value is `[`.
    Text,
    Number,
    /// A list of numbers.
    Numbers,
    /// A list of ids, perhaps each with a score.
    Ranking,
    /// One id or several, perhaps each with a gain.
    Set,
}

/// A column to read, and how its cells are written.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub want: Want,
    pub spelling: Spelling,
    /// The bytes that part the ids of a list in a text cell.
    pub separators: Vec<u8>,
    pub decimal: Decimal,
}

impl Field {
    pub fn new(name: &str, want: Want, spelling: Spelling) -> Self {
        Self {
            name: name.into(),
            want,
            spelling,
            separators: Vec::new(),
            decimal: Decimal::Unknown,
        }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.want, Want::Numbers | Want::Ranking | Want::Set)
    }

    pub fn blame(&self, error: Error) -> Error {
        error.within(format_args!("column '{}'", excerpt(self.name.as_bytes())))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    pub lists: Lists<'static>,
    /// The values of a column of numbers; or else a score or gain for each id, or nothing.
    pub numbers: Vec<f64>,
    /// The numbers cannot be distances: they are a map's scores, or negated ranks.
    pub must_fall: bool,
}

pub struct Builder<'a> {
    pub field: &'a Field,
    column: Column,
    /// Where the current row starts among the ids.
    row_start: usize,
    /// The text that cells are cut from, if there is one.
    around: &'a [u8],
    scratch: Vec<u8>,
    places: Vec<u32>,
    has_ranks: bool,
    /// The names of the last record in a list, and which are its id and its score.
    record: (Vec<String>, (usize, Option<usize>)),
}

impl Column {
    pub fn new(lists: Lists<'static>, numbers: Vec<f64>) -> Self {
        Self { lists, numbers, must_fall: false }
    }
}

impl<'a> Builder<'a> {
    pub fn new(field: &'a Field) -> Self {
        Self {
            field,
            column: Column::default(),
            row_start: 0,
            around: &[],
            scratch: Vec::new(),
            places: Vec::new(),
            has_ranks: false,
            record: Default::default(),
        }
    }

    pub fn within(field: &'a Field, around: &'a [u8]) -> Self {
        Self { around, ..Self::new(field) }
    }

    pub fn finish(mut self) -> Column {
        if !self.column.numbers.is_empty() && matches!(self.field.want, Want::Ranking | Want::Set) {
            self.fill_numbers(self.column.lists.ids.len());
        }
        if self.field.spelling == Spelling::Number && self.field.want != Want::Text {
            self.column.lists.ids.types = Types::default();
        }
        self.column
    }

    pub fn ids(&mut self) -> &mut Ids<'static> {
        &mut self.column.lists.ids
    }

    /// Ends a row that was one value.
    #[inline(always)]
    pub fn end_value(&mut self) {
        let Column { lists, numbers, .. } = &mut self.column;
        match self.field.want {
            Want::Number => {}
            Want::Numbers => lists.bounds.push(numbers.len()),
            _ => lists.end_row(),
        }
        self.row_start = lists.ids.len();
    }

    /// Ends a row that was a list.
    #[inline]
    pub fn end_list(&mut self) {
        let ids = &mut self.column.lists.ids;
        if self.field.want == Want::Set
            && ids.len() == self.row_start + 1
            && ids.get(self.row_start) == Id::Pad
        {
            // On its own, the padding would be read as a lone -1.
            ids.push(Id::Pad);
        }
        self.end_value();
    }

    /// A row with nothing in it.
    pub fn empty_cell(&mut self) -> Result<()> {
        match self.field.want {
            Want::Key => bail!("the key is empty; give every row one"),
            Want::Id | Want::Text | Want::Number => self.null(),
            Want::Numbers | Want::Ranking | Want::Set => {}
        }
        self.end_value();
        Ok(())
    }

    /// A missing value.
    pub fn null(&mut self) {
        match self.field.want {
            Want::Number | Want::Numbers => self.column.numbers.push(f64::NAN),
            Want::Text => self.ids().push(Id::Text(b"")),
            _ => self.ids().push(Id::Pad),
        }
    }

    #[inline]
    pub fn int(&mut self, value: i128) -> Result<()> {
        match self.field.want {
            Want::Number | Want::Numbers => self.column.numbers.push(scalar::exact_float(value)?),
            _ => self.typed_id(Id::from_int(value), Types::INT),
        }
        Ok(())
    }

    /// A float with so many binary `digits`. NaN is a missing value.
    #[inline]
    pub fn float(&mut self, value: f64, digits: u32) -> Result<()> {
        match self.field.want {
            Want::Number | Want::Numbers => self.column.numbers.push(value),
            Want::Key if value.is_nan() => return self.empty_cell(),
            _ if value.is_nan() => self.null(),
            Want::Text => self.ids().push(Id::from_text(format!("{value:?}").as_bytes())),
            _ => self.typed_id(Id::from_float(value, digits)?, Types::INT),
        }
        Ok(())
    }

    /// `value` over ten to the power of `scale`.
    pub fn decimal(&mut self, value: i128, scale: i8) -> Result<()> {
        match 10i128
            .checked_pow(scale as u32)
            .filter(|unit| value % unit == 0)
            .map(|unit| value / unit)
        {
            Some(whole) if Id::checked_int(whole).is_some() => self.int(whole),
            _ => self.float(value as f64 / 10f64.powi(scale.into()), f64::MANTISSA_DIGITS),
        }
    }

    pub fn boolean(&mut self, value: bool) -> Result<()> {
        match self.field.want {
            Want::Text => self.string(if value { b"true" } else { b"false" }),
            Want::Number | Want::Numbers => self.int(value.into()),
            _ => bail!(
                "{value} is not an id; if the column marks relevant rows, name it with columns={{\"gain\": \"NAME\"}}"
            ),
        }
    }

    /// A value that its format declares to be a string.
    #[inline(always)]
    pub fn string(&mut self, text: &[u8]) -> Result<()> {
        if matches!(self.field.want, Want::Number | Want::Numbers) || !Id::is_plain_text(text) {
            return self.any_string(text);
        }
        self.ids().push_string(text);
        Ok(())
    }

    /// Pushes the ids at `parts` of `bytes`, with one copy for all. `other` takes any that could be
    /// a number or a missing value.
    #[inline(always)]
    pub fn parts(
        &mut self,
        bytes: &[u8],
        parts: impl Iterator<Item = Range<usize>>,
        other: impl Fn(&mut Self, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut stashed = None;
        for part in parts {
            if Id::is_plain_text(&bytes[part.clone()]) {
                let start = *stashed.get_or_insert_with(|| self.ids().stash(bytes));
                self.ids().push_stashed(start + part.start..start + part.end);
            } else {
                other(self, &bytes[part])?;
            }
        }
        Ok(())
    }

    /// Says that the text ids among the `parts` were strings by their format.
    pub fn declare_strings(&mut self) {
        self.ids().types.text = self.ids().is_text();
    }

    fn any_string(&mut self, text: &[u8]) -> Result<()> {
        match self.field.want {
            Want::Number | Want::Numbers => {
                self.column.numbers.push(scalar::number(text, self.field.decimal)?)
            }
            _ if text.is_empty() => self.null(),
            Want::Text => self.ids().push(Id::from_text(text)),
            _ if self.field.spelling == Spelling::Number => {
                self.ids().push(Id::from_text(text).as_number())
            }
            _ => self.typed_id(Id::from_text(text), Types::TEXT),
        }
        Ok(())
    }

    #[inline(always)]
    fn typed_id(&mut self, id: Id<'_>, types: Types) {
        let ids = self.ids();
        ids.push(id);
        if id != Id::Pad {
            ids.types.add(types);
        }
    }

    /// The score or gain of the id that was pushed last.
    pub fn attach(&mut self, number: f64) {
        self.fill_numbers(self.column.lists.ids.len() - 1);
        self.column.numbers.push(if self.has_ranks { -number } else { number });
    }

    /// A map has no order of its own, so it is a ranking only if its scores fall.
    pub fn start_map(&mut self) {
        self.column.must_fall = true;
    }

    /// Which of a record's fields is the id, and which the score or gain.
    pub fn pair_order(&mut self, names: &[impl AsRef<str>]) -> Result<(usize, Option<usize>)> {
        if names.is_empty() || !names.iter().map(AsRef::as_ref).eq(&self.record.0) {
            self.record = (
                names.iter().map(|name| name.as_ref().into()).collect(),
                crate::layout::pair_order(names)?,
            );
            let role = self.record.1.1.and_then(|at| Role::of(names[at].as_ref()));
            self.has_ranks = role == Some(Role::Rank) && self.field.want == Want::Ranking;
            self.column.must_fall |= self.has_ranks;
        }
        Ok(self.record.1)
    }

    fn fill_numbers(&mut self, length: usize) {
        self.column
            .numbers
            .resize(length, if self.field.want == Want::Set { 1.0 } else { f64::NAN });
    }

    /// A whole cell that its format declares to be a string, though it may be a printed list.
    #[inline]
    pub fn string_cell(&mut self, text: &[u8]) -> Result<()> {
        let printed = match self.field.want {
            Want::Set => {
                !self.field.separators.is_empty() || printed::is_bracketed(text.trim_ascii())
            }
            _ => self.field.is_list(),
        };
        if printed || text.is_empty() {
            return self.text_cell(text);
        }
        self.string(text)?;
        self.end_value();
        Ok(())
    }

    /// A whole cell of a text file.
    #[inline(always)]
    pub fn text_cell(&mut self, text: &[u8]) -> Result<()> {
        let whole = digits::leading_integer(text).filter(|&(_, length)| length == text.len());
        if whole.is_some_and(|(value, _)| self.integer_cell(value)) {
            Ok(())
        } else {
            self.any_text_cell(text.trim_ascii())
        }
    }

    /// The tuned path for a cell that is one integer; false if the column cannot take it so.
    #[inline(always)]
    pub fn integer_cell(&mut self, value: i64) -> bool {
        match (self.field.want, self.column.lists.ids.signed_mut()) {
            (Want::Number, _) if value < 1 << 53 => self.column.numbers.push(value as f64),
            (Want::Key | Want::Id | Want::Set, Some(values)) => {
                values.push(value);
                self.row_start = values.len();
                self.column.lists.bounds.push(self.row_start);
            }
            _ => return false,
        }
        true
    }

    fn any_text_cell(&mut self, text: &[u8]) -> Result<()> {
        if text.is_empty() {
            return self.empty_cell();
        }
        if self.field.is_list() {
            return self.printed_cell(text);
        }
        let is_call = self.field.want != Want::Text
            && (text.starts_with(b"tensor(") || text.starts_with(b"np."));
        self.token(if is_call { printed::without_call(text) } else { text })?;
        self.end_value();
        Ok(())
    }

    /// One value of no declared type.
    #[inline]
    pub fn token(&mut self, text: &[u8]) -> Result<()> {
        match self.field.want {
            Want::Number | Want::Numbers | Want::Text => return self.string(text),
            _ => self.column.lists.ids.push(scalar::id(text, self.field)?),
        }
        Ok(())
    }

    /// Appends a run of plain integers such as `7, 13, 105`; false if it is anything else.
    #[inline]
    pub fn integers(&mut self, text: &[u8]) -> bool {
        let values =
            self.column.lists.ids.signed_mut().filter(|_| self.field.want != Want::Numbers);
        values.is_some_and(|values| {
            digits::push_integers(text, self.around, values, &mut self.scratch)
        })
    }
}
