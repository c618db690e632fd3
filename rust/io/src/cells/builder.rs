//! Collects the values of one column, whatever format they come from.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use ranktally_core::ids::{Bounds, IGNORE_INDEX, Id, Ids, Types};
use ranktally_core::{Error, Hint, Result};

use super::column::Column;
use super::deferred::DeferredCells;
use super::records::{Attached, RecordFields};
use super::spec::{ColumnSpec, ColumnType};
use super::syntax::Marks;
use super::{digits, scalar};
use crate::options::Spelling;

pub struct Builder<'a> {
    pub spec: &'a ColumnSpec,
    /// The field to take from each record of a list, if the user named one.
    pub field: Option<&'a str>,
    pub(super) column: Column,
    /// Where the current row starts among the ids.
    row_start: usize,
    /// The text that cells are cut from, if there is one.
    around: &'a [u8],
    scratch: Vec<u8>,
    pub(super) places: Vec<u32>,
    strings: Option<StringBuilder>,
    /// The names of the last record in a list, and their roles.
    record: Option<(Vec<String>, RecordFields)>,
}

/// Whether the text has a separator, or opens a bracket.
#[inline]
pub fn could_be_list(text: &[u8]) -> bool {
    digits::has_any(text, b"|;, [({")
}

impl<'a> Builder<'a> {
    pub fn new(spec: &'a ColumnSpec) -> Self {
        Self::within(spec, &[])
    }

    pub fn within(spec: &'a ColumnSpec, around: &'a [u8]) -> Self {
        Self {
            spec,
            field: spec.path.last().map(String::as_str),
            column: Column::default(),
            row_start: 0,
            around,
            scratch: Vec::new(),
            places: Vec::new(),
            strings: (spec.kind == ColumnType::Raw).then(StringBuilder::new),
            record: None,
        }
    }

    /// For a reader that gives nothing but cells of text.
    pub fn defer_if_allowed(&mut self) {
        if self.spec.may_defer {
            self.column.deferred = Some(DeferredCells::with_capacity(self.around.len()).into());
        }
    }

    pub fn finish(mut self) -> Column {
        match self.spec.kind {
            ColumnType::Number => {
                self.column.lists.bounds =
                    Bounds::Even { rows: self.column.numbers.len(), width: 1 }
            }
            ColumnType::Ranking | ColumnType::Set if !self.column.numbers.is_empty() => {
                self.fill_numbers(self.column.lists.ids.len())
            }
            _ => {}
        }
        if self.spec.spelling == Spelling::Number {
            self.column.lists.ids.types = Types::default();
        }
        self.column.raw = self.strings.map(|mut strings| Arc::new(strings.finish()) as _);
        self.column
    }

    pub fn ids(&mut self) -> &mut Ids<'static> {
        &mut self.column.lists.ids
    }

    /// For a caller that appends a score with each id.
    pub fn ids_and_scores(&mut self) -> (&mut Ids<'static>, &mut Vec<f64>) {
        self.fill_numbers(self.column.lists.ids.len());
        (&mut self.column.lists.ids, &mut self.column.numbers)
    }

    pub fn mark(&mut self, marks: Marks) {
        self.column.marks |= marks;
    }

    /// Ends a row that was one value.
    #[inline(always)]
    pub fn end_value(&mut self) {
        let Column { lists, numbers, .. } = &mut self.column;
        match self.spec.kind {
            ColumnType::Number | ColumnType::Raw => {}
            ColumnType::Numbers => lists.bounds.push(numbers.len()),
            _ => lists.end_row(),
        }
        self.row_start = lists.ids.len();
    }

    /// Ends a row that was a list.
    #[inline]
    pub fn end_list(&mut self) {
        self.end_collection(Marks::ORDERED);
    }

    /// Ends a row that was a map from ids to numbers.
    pub fn end_map(&mut self) {
        self.end_collection(Marks::MAP);
    }

    #[inline(always)]
    fn end_collection(&mut self, form: Marks) {
        let ids = &mut self.column.lists.ids;
        let length = ids.len() - self.row_start;
        match self.spec.kind {
            ColumnType::Ranking if length > 0 => self.column.marks |= form,
            // On its own, the padding would be read as a lone -1.
            ColumnType::Set if length == 1 && ids.get(self.row_start) == Id::Pad => {
                ids.push(Id::Pad)
            }
            _ => {}
        }
        self.end_value();
    }

    /// A row with nothing in it.
    pub fn empty_cell(&mut self) -> Result<()> {
        if let Some(cells) = &mut self.column.deferred {
            cells.push(b"");
            return Ok(());
        }
        if self.spec.kind == ColumnType::Key {
            let hint = Hint::set("on_empty_key", "skip").because("to leave out such rows");
            return Err(Error::value("the key is empty; give every row one").hint(hint));
        }
        if self.spec.is_list() {
            self.mark(Marks::BRACKETED);
        } else {
            self.null();
        }
        self.end_value();
        Ok(())
    }

    /// A missing value.
    pub fn null(&mut self) {
        match (self.spec.kind, &mut self.strings) {
            (_, Some(strings)) => strings.append_null(),
            (ColumnType::Number | ColumnType::Numbers, _) => self.column.numbers.push(f64::NAN),
            (ColumnType::Label | ColumnType::LogId, _) => self.ids().push(Id::Text(b"")),
            _ => self.ids().push(Id::Pad),
        }
    }

    #[inline]
    pub fn int(&mut self, value: i128) -> Result<()> {
        match self.spec.kind {
            ColumnType::Number | ColumnType::Numbers => {
                self.column.numbers.push(scalar::exact_float(value)?)
            }
            ColumnType::Raw => return self.string(value.to_string().as_bytes()),
            _ if value == IGNORE_INDEX.into() => self.ids().push(Id::Int(value)),
            _ => self.typed_id(Id::from_int(value), Types::INT),
        }
        Ok(())
    }

    /// A float with so many binary `digits`. NaN is a missing value.
    #[inline]
    pub fn float(&mut self, value: f64, digits: u32) -> Result<()> {
        match self.spec.kind {
            ColumnType::Number | ColumnType::Numbers => self.column.numbers.push(value),
            ColumnType::Key if value.is_nan() => return self.empty_cell(),
            _ if value.is_nan() => self.null(),
            ColumnType::Raw | ColumnType::Label => {
                self.mark(Marks::FLOAT);
                let is_single = digits == f32::MANTISSA_DIGITS;
                let text = if is_single { (value as f32).to_string() } else { value.to_string() };
                return self.string(text.as_bytes());
            }
            _ => self.typed_id(Id::from_float(value, digits)?, Types::INT),
        }
        Ok(())
    }

    /// `value` over ten to the power of `scale`.
    pub fn decimal(&mut self, value: i128, scale: i8) -> Result<()> {
        let unit = 10i128.checked_pow(scale as u32).filter(|unit| value % unit == 0);
        match unit.map(|unit| value / unit) {
            Some(whole) if Id::checked_int(whole).is_some() => self.int(whole),
            _ => self.float(value as f64 / 10f64.powi(scale.into()), f64::MANTISSA_DIGITS),
        }
    }

    pub fn boolean(&mut self, value: bool) -> Result<()> {
        match self.spec.kind {
            ColumnType::Label | ColumnType::Raw => {
                self.mark(Marks::BOOLEAN);
                self.string(value.to_string().as_bytes())
            }
            ColumnType::Number | ColumnType::Numbers => self.int(value.into()),
            _ => Err(Error::value(format!("{value} is not an id"))
                .hint(Hint::column("gain", &[&self.spec.name]).because("if it marks the targets"))),
        }
    }

    /// A value that its format declares to be a string.
    #[inline(always)]
    pub fn string(&mut self, text: &[u8]) -> Result<()> {
        if self.spec.is_numeric() || self.strings.is_some() || !Id::is_plain_text(text) {
            return self.any_string(text);
        }
        self.ids().push_string(text);
        Ok(())
    }

    fn any_string(&mut self, text: &[u8]) -> Result<()> {
        match &mut self.strings {
            _ if text.is_empty() => self.null(),
            Some(strings) => strings.append_value(scalar::check_utf8(text)?),
            None if self.spec.is_numeric() => {
                let number = self.number(text)?;
                self.column.numbers.push(number);
            }
            None if self.spec.spelling == Spelling::Number => {
                self.ids().push(Id::from_text(text).as_number())
            }
            None => self.typed_id(Id::from_text(text), Types::TEXT),
        }
        Ok(())
    }

    #[inline]
    pub fn number(&mut self, text: &[u8]) -> Result<f64> {
        scalar::number(text, &mut self.column.marks).map_err(|error| {
            let is_list = self.spec.kind == ColumnType::Number && text.contains(&b' ');
            let hint = Hint::column("predictions", &["NAME"]).because("if they are lists");
            error.hints(is_list.then_some(hint))
        })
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
        let keeps_zeros = self.spec.spelling != Spelling::Number;
        for part in parts {
            if Id::is_plain_text(&bytes[part.clone()]) {
                let start = *stashed.get_or_insert_with(|| self.ids().stash(bytes));
                self.ids().push_stashed(start + part.start..start + part.end);
            } else if keeps_zeros && Id::is_zero_padded(&bytes[part.clone()]) {
                let start = *stashed.get_or_insert_with(|| self.ids().stash(bytes));
                self.ids().push_stashed_digits(start + part.start..start + part.end);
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

    #[inline(always)]
    fn typed_id(&mut self, id: Id<'_>, types: Types) {
        let ids = self.ids();
        ids.push(id);
        if id != Id::Pad {
            ids.types.add(types);
        }
    }

    /// The score or gain of the id that was pushed last.
    pub fn attach(&mut self, number: f64, meaning: Attached) {
        if self.spec.ids_only {
            return;
        }
        self.fill_numbers(self.column.lists.ids.len() - 1);
        self.column.numbers.push(if meaning == Attached::LowerIsBetter { -number } else { number });
        if meaning == Attached::Unnamed {
            self.mark(Marks::PAIRS);
        }
    }

    /// Ids with no number have a gain of 1, or a score that is in order.
    fn fill_numbers(&mut self, length: usize) {
        let usual = if self.spec.kind == ColumnType::Set { 1.0 } else { f64::INFINITY };
        self.column.numbers.resize(length, usual);
    }

    pub fn record_fields(&mut self, names: &[impl AsRef<str>]) -> Result<RecordFields> {
        match &self.record {
            Some((last, fields)) if names.iter().map(AsRef::as_ref).eq(last) => Ok(*fields),
            _ => {
                let fields = RecordFields::of(names, self.field, self.spec)?;
                self.record =
                    Some((names.iter().map(|name| name.as_ref().into()).collect(), fields));
                Ok(fields)
            }
        }
    }

    /// Notes a cell that was taken for one id although a list could be written so.
    #[inline]
    pub(super) fn note_if_uncut(&mut self, text: &[u8]) {
        if could_be_list(text) {
            self.mark(Marks::UNCUT);
        }
    }

    /// The tuned path for a cell that is one integer; false if the column cannot take it so.
    #[inline(always)]
    pub fn integer_cell(&mut self, value: i64) -> bool {
        match (self.spec.kind, self.column.lists.ids.signed_mut()) {
            (ColumnType::Number, _) if value < 1 << 53 => self.column.numbers.push(value as f64),
            (
                ColumnType::Key
                | ColumnType::Id
                | ColumnType::Label
                | ColumnType::LogId
                | ColumnType::Set,
                Some(values),
            ) => {
                values.push(value);
                self.row_start = values.len();
                self.column.lists.bounds.push(self.row_start);
                self.column.marks |= Marks::INTEGER;
            }
            _ => return false,
        }
        true
    }

    /// One value of no declared type.
    #[inline]
    pub fn token(&mut self, text: &[u8]) -> Result<()> {
        if self.spec.is_numeric() || self.strings.is_some() {
            return self.any_string(text);
        }
        let id = scalar::id(text, self.spec)?;
        if matches!(id, Id::Text(text) if scalar::is_fraction(text)) {
            self.mark(Marks::FRACTION);
        }
        self.column.lists.ids.push(id);
        Ok(())
    }

    /// Appends a run of plain integers such as `7, 13, 105`, and says what stood between them.
    /// `None` if it is anything else.
    #[inline]
    pub fn integers(&mut self, text: &[u8]) -> Option<digits::Gaps> {
        let values = self.column.lists.ids.signed_mut().filter(|_| !self.spec.is_numeric())?;
        digits::push_integers(text, self.around, values, &mut self.scratch)
    }
}
