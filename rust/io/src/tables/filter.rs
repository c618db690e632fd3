//! The rows of a table that are wanted. The others are never decoded, so they can hold anything.

use std::sync::{Arc, OnceLock};

use foldhash::HashSet;
use ranktally_core::ids::{Id, IdSet, Ids, Index};
use ranktally_core::{Error, Hint, Result};

use super::part::{Batch, Origin};
use crate::cells::{Column, ColumnSpec, ColumnType, Marks, whole_float};
use crate::columns::{is_null, normalized};
use crate::options::{Spelling, Where};

/// The cells that pass a condition.
#[derive(Clone, Debug)]
pub enum Wanted {
    NotEmpty,
    OneOf(Box<Values>),
}

#[derive(Clone, Debug)]
pub struct Values {
    as_written: IdSet,
    in_lower_case: HashSet<Vec<u8>>,
    /// In the form of [`comparable`].
    ids: Index,
    /// For each of the ids, the spelling of the first cell that matched it.
    seen: Arc<[OnceLock<Ids<'static>>]>,
    /// Those of the ids that are numbers such as `0.5` or `1e-5`, and their places.
    floats: Vec<(f64, usize)>,
    spelling: Spelling,
}

fn as_float(id: Id<'_>) -> Option<f64> {
    match id {
        Id::Text(text) => fast_float2::parse(text).ok(),
        Id::Int(value) => Some(value as f64),
        Id::Pad => Some(-1.0),
    }
}

/// A label is never padding.
fn as_written(id: Id<'_>) -> Id<'_> {
    if id == Id::Pad { Id::Text(b"-1") } else { id }
}

/// Folders and text files have no types, so `01`, `1.0` and `1e+00` are 1, and `True` is `true`.
pub fn comparable(id: Id<'_>) -> Id<'_> {
    if let Id::Text(text) = id
        && let Ok(Some(number)) = whole_float(text)
    {
        return as_written(number);
    }
    match as_written(id) {
        Id::Text(b"True" | b"TRUE") => Id::Text(b"true"),
        Id::Text(b"False" | b"FALSE") => Id::Text(b"false"),
        Id::Text([b'-', rest @ ..]) => match Id::from_text(rest).as_number() {
            Id::Int(size @ 0..0x8000_0000_0000_0000) => as_written(Id::from_int(-size)),
            _ => id,
        },
        _ => id.as_number(),
    }
}

fn is_whole_number(id: Id<'_>) -> bool {
    matches!(comparable(id), Id::Int(_) | Id::Text(b"-1"))
}

impl Values {
    /// One value may be spelled otherwise than it was asked for, but not in two ways.
    fn check_one_spelling(&self, place: usize, id: Id<'_>) -> Result<()> {
        let first = self.seen[place].get_or_init(|| Ids::from_iter([id])).get(0);
        let are_asked_for = || [first, id].iter().all(|&own| self.as_written.contains(own));
        if first == id || !is_whole_number(id) || are_asked_for() {
            return Ok(());
        }
        Err(first.min(id).spelled_differently(first.max(id)))
    }
}

impl Wanted {
    /// The empty string stands for a missing value.
    pub fn one_of(values: &[String], spelling: Spelling) -> Self {
        let written = values.iter().map(|value| Id::from_text(value.as_bytes()));
        let mut ids = Index::new(1, values.len());
        ids.add_all(&[written.clone().map(comparable).collect()], 0..values.len());
        let texts = ids.columns()[0].iter().zip(0..).filter(|(id, _)| matches!(id, Id::Text(_)));
        Self::OneOf(Box::new(Values {
            in_lower_case: values
                .iter()
                .map(|value| value.as_bytes().to_ascii_lowercase())
                .collect(),
            as_written: IdSet::new(written.collect()),
            seen: (0..ids.len()).map(|_| OnceLock::new()).collect(),
            floats: texts.filter_map(|(id, at)| Some((as_float(id)?, at))).collect(),
            ids,
            spelling,
        }))
    }

    pub fn takes_empty_cells(&self) -> bool {
        matches!(self, Self::OneOf(values) if values.as_written.contains(Id::Text(b"")))
    }

    /// `marks` are those of the cell's column. In text, `1.10` may be the number 1.1 or a version.
    pub fn passes(&self, id: Id<'_>, marks: Marks) -> Result<bool> {
        let Self::OneOf(values) = self else { return Ok(id != Id::Text(b"")) };
        let id = as_written(id);
        if values.spelling == Spelling::Text && !marks.contains(Marks::FLOAT) && is_whole_number(id)
        {
            return Ok(values.as_written.contains(id));
        }
        if let Some(place) = values.ids.find(comparable(id)) {
            if values.spelling == Spelling::Auto {
                values.check_one_spelling(place, id)?;
            }
            return Ok(true);
        }
        if let (Id::Text(text), false) = (id, values.spelling == Spelling::Text)
            && values.in_lower_case.contains(&text.to_ascii_lowercase())
        {
            let reason = format!(
                "{id} is a value of where in another letter case; add it, if it is meant too"
            );
            return Err(
                Error::value(reason).hint(Hint::set("ids", "text").because("to leave it out"))
            );
        }
        let twin = values.floats.iter().find(|(value, _)| Some(*value) == as_float(id));
        match (twin, values.spelling) {
            (Some(_), _) if marks.contains(Marks::FLOAT) => Ok(true),
            (Some(&(_, at)), Spelling::Auto) => {
                Err(values.ids.columns()[0].get(at).spelled_differently(id))
            }
            (twin, spelling) => Ok(twin.is_some() && spelling == Spelling::Number),
        }
    }

    /// For cells that lie from `least` to `most` as integers or as text: true if all of them pass,
    /// false if none does, and `None` if they have to be read.
    pub fn judge_range(&self, least: Id<'_>, most: Id<'_>, is_text: bool) -> Option<bool> {
        let passes = self.passes(least, Marks::empty()).ok()?;
        if least == most {
            return Some(passes);
        }
        let Self::OneOf(values) = self else { return passes.then_some(true) };
        let (least, most) = (in_order(least, is_text)?, in_order(most, is_text)?);
        // Among text, the spellings of a number could be anywhere.
        let is_outside = |id| match in_order(id, is_text) {
            Some(Id::Text(text)) => letter_cases(text)
                .iter()
                .all(|[lowest, highest]| Id::Text(highest) < least || Id::Text(lowest) > most),
            other => other.is_some_and(|id| !(least..=most).contains(&id)),
        };
        (values.floats.is_empty() && values.ids.columns()[0].iter().all(is_outside))
            .then_some(false)
    }
}

/// Two ranges that hold the text in any letter case: with a capital first, and with a small letter.
fn letter_cases(text: &[u8]) -> [[Vec<u8>; 2]; 2] {
    let (first, rest) = text.split_at(text.len().min(1));
    [first.to_ascii_uppercase(), first.to_ascii_lowercase()].map(|first| {
        [rest.to_ascii_uppercase(), rest.to_ascii_lowercase()]
            .map(|rest| [&first[..], &rest].concat())
    })
}

/// The id in a form that sorts as its column does, if it has one.
fn in_order(id: Id<'_>, is_text: bool) -> Option<Id<'_>> {
    match id {
        Id::Pad | Id::Text(b"-1") if !is_text => Some(Id::Int(-1)),
        Id::Int(_) if is_text => None,
        _ => Some(id),
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub specs: Vec<ColumnSpec>,
    /// One for each of `specs`.
    pub wanted: Vec<Wanted>,
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.specs.is_empty()
    }

    pub fn push(&mut self, spec: ColumnSpec, wanted: Wanted) {
        self.specs.push(spec);
        self.wanted.push(wanted);
    }

    /// Leaves out the rows in which a key among `specs` is empty.
    pub fn require_keys(&mut self, specs: &[ColumnSpec]) {
        for spec in specs.iter().filter(|spec| spec.kind == ColumnType::Key) {
            self.push(ColumnSpec { kind: ColumnType::Label, ..spec.clone() }, Wanted::NotEmpty);
        }
    }

    /// Whether each of so many rows passes, from the columns of `specs`.
    pub fn mask(&self, columns: &[Column], rows: usize) -> Result<Vec<bool>> {
        let mut mask = vec![true; rows];
        for ((column, wanted), spec) in columns.iter().zip(&self.wanted).zip(&self.specs) {
            let ids = &column.lists.ids;
            // Where text has no type, a word such as NA is a key that is missing.
            let has_null_words = matches!(wanted, Wanted::NotEmpty)
                && !ids.types.text
                && spec.spelling != Spelling::Text;
            let passes = ids.iter().map(|id| match id {
                Id::Text(text) if has_null_words && is_null(text) => Ok(false),
                _ => wanted.passes(id, column.marks),
            });
            let passes: Vec<_> =
                passes.collect::<Result<_>>().map_err(|error| error.in_column(&spec.name))?;
            match &column.codes {
                Some(codes) => mask
                    .iter_mut()
                    .zip(codes)
                    .for_each(|(all, &code)| *all &= passes[code as usize]),
                None => mask.iter_mut().zip(passes).for_each(|(all, own)| *all &= own),
            }
        }
        Ok(mask)
    }

    /// For a batch that is decoded already, with the columns of `specs` after its own.
    pub fn apply(&self, mut batch: Batch, first: usize) -> Result<Batch> {
        if self.is_empty() {
            return Ok(batch);
        }
        let tested = batch.columns.split_off(batch.columns.len() - self.specs.len());
        let rows = passing_rows(&self.mask(&tested, batch.rows)?);
        let take = |column: &Column| column.take(rows.iter().map(|&row| row as usize));
        let columns = batch.columns.iter().map(take).collect();
        Ok(Batch::new(rows.len(), columns, Origin::SomeRows { first, rows: rows.into() }))
    }
}

pub fn passing_rows(mask: &[bool]) -> Vec<u32> {
    (0..mask.len() as u32).filter(|&row| mask[row as usize]).collect()
}

/// The conditions that the user gave, for `name=value` folders.
pub struct FolderFilter(Vec<(String, Wanted)>);

impl FolderFilter {
    pub fn new(conditions: &Where) -> Self {
        let parse = |(name, values): &(String, Vec<_>)| {
            (normalized(name), Wanted::one_of(values, Spelling::Auto))
        };
        Self(conditions.iter().map(parse).collect())
    }

    /// A folder that is in doubt passes, and is judged when its files are read.
    pub fn passes(&self, name: &str, value: &str) -> bool {
        let mut own = self.0.iter().filter(|(own, _)| *own == normalized(name));
        let id = Id::from_text(value.as_bytes());
        own.all(|(_, wanted)| wanted.passes(id, Marks::empty()).unwrap_or(true))
    }
}
