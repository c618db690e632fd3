//! Numbers the labels that cases are grouped by.

use std::sync::Mutex;

use foldhash::HashMap;
use ranktally_core::ids::{ABSENT, Id, Ids, Index, Key, Keys};
use ranktally_core::{Error, Hint, Result, Runner};
use serde_json::Value;

use crate::cells::{Column, Marks};
use crate::tables::comparable;

/// The distinct rows of some columns, numbered as threads happen to meet them.
#[derive(Default)]
pub struct Labels(Mutex<State>);

#[derive(Default)]
struct State {
    index: Index,
    marks: Vec<Marks>,
}

/// A column as its distinct values, and which of them each row has.
struct Coded {
    values: Ids<'static>,
    codes: Vec<u32>,
}

impl Coded {
    fn of(column: Column, runner: &Runner<'_>) -> Result<Self> {
        if let Some(codes) = column.codes {
            return Ok(Self { values: column.lists.ids, codes });
        }
        let (index, codes) = Index::build(vec![column.lists.ids], runner)?;
        Ok(Self { values: index.into_columns().remove(0), codes })
    }
}

/// Numbers the rows so that two have one number if they agree in all columns. Also returns a number
/// above all of them.
fn combine(columns: &[Coded]) -> (Vec<u32>, usize) {
    let (mut numbers, mut count) = (columns[0].codes.clone(), columns[0].values.len());
    for column in columns[1..].iter().filter(|column| column.values.len() > 1) {
        let mut pairs = HashMap::default();
        for (number, &code) in numbers.iter_mut().zip(&column.codes) {
            let next = pairs.len() as u32;
            *number = *pairs.entry((*number, code)).or_insert(next);
        }
        count = pairs.len();
    }
    (numbers, count)
}

impl Labels {
    pub fn new(columns: usize) -> Self {
        Self(Mutex::new(State {
            index: Index::new(columns, 0),
            marks: vec![Marks::empty(); columns],
        }))
    }

    /// The number of each row; none if there are no columns.
    pub fn number(&self, columns: Vec<Column>, runner: &Runner<'_>) -> Result<Vec<u32>> {
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        columns.iter().enumerate().for_each(|(at, column)| self.mark(at, column.marks));
        let columns = columns.into_iter().map(|column| Coded::of(column, runner));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let (local, count) = combine(&columns);
        let mut row_of = vec![ABSENT; count];
        local.iter().zip(0..).for_each(|(&number, row)| row_of[number as usize] = row);
        let rows = row_of.iter().filter(|&&row| row != ABSENT).map(|&row| row as usize);
        let values = |own: &Coded| own.values.take(rows.clone().map(|row| own.codes[row] as usize));
        let distinct = Keys::new(columns.iter().map(values).collect());

        let mut numbers = vec![ABSENT; count];
        let added =
            self.0.lock().unwrap().index.add_all(&distinct.columns, 0..distinct.columns[0].len());
        for (row, number) in rows.zip(added) {
            numbers[local[row] as usize] = number;
        }
        Ok(local.into_iter().map(|number| numbers[number as usize]).collect())
    }

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().index.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Notes what cells of the column have shown elsewhere.
    pub fn mark(&self, column: usize, marks: Marks) {
        self.0.lock().unwrap().marks[column] |= marks;
    }

    pub fn add(&self, label: Key<'_>) -> u32 {
        self.0.lock().unwrap().index.add_all(label.columns, label.row..label.row + 1)[0]
    }

    /// Some columns of the labels with these numbers.
    pub fn take(&self, columns: &[usize], numbers: &[u32]) -> Keys {
        let state = self.0.lock().unwrap();
        let rows = numbers.iter().map(|&number| number as usize);
        Keys::new(columns.iter().map(|&at| state.index.columns()[at].take(rows.clone())).collect())
    }

    /// All labels so far, in the order of their numbers.
    pub fn values(&self) -> Keys {
        Keys::new(self.0.lock().unwrap().index.columns().to_vec())
    }

    /// Refuses one value in two spellings, such as `1` and `1.0`, unless they are typed strings.
    pub fn check_spelling(&self, column: usize) -> Result<()> {
        let state = self.0.lock().unwrap();
        let is_spelled_out = state.marks[column].intersects(Marks::FLOAT | Marks::BOOLEAN);
        if state.index.columns()[column].types.text && !is_spelled_out {
            return Ok(());
        }
        let mut labels =
            Vec::from_iter(state.index.columns()[column].iter().map(|id| (comparable(id), id)));
        labels.sort_unstable();
        let (values, spellings): (Vec<_>, Vec<_>) = labels.into_iter().unzip();
        let is_twin =
            |&at: &usize| values[at - 1] == values[at] && spellings[at - 1] != spellings[at];
        let Some(at) = (1..values.len()).find(is_twin) else { return Ok(()) };
        let reason = format!(
            "{} and {} may be one value, spelled in two ways; write them alike",
            spellings[at - 1],
            spellings[at]
        );
        Err(Error::value(reason).hint(Hint::set("ids", "text").because("to keep them apart")))
    }

    /// A column's value in each label, with the type that the column has.
    pub fn typed(&self, column: usize) -> Vec<Value> {
        let state = self.0.lock().unwrap();
        let (ids, marks) = (&state.index.columns()[column], state.marks[column]);
        let is_text = ids.types.text || ids.iter().any(|id| matches!(id, Id::Text([_, ..])));
        let value = |id: Id<'_>| {
            let text = match id {
                Id::Text([]) => return Value::Null,
                Id::Text(text) => String::from_utf8_lossy(text).into_owned(),
                number => number.to_string(),
            };
            match serde_json::from_str(&text) {
                Ok(Value::Bool(value)) if marks.contains(Marks::BOOLEAN) => value.into(),
                Ok(Value::Number(_)) if marks.contains(Marks::FLOAT) => {
                    text.parse::<f64>().ok().into()
                }
                Ok(number @ Value::Number(_)) if !is_text => number,
                _ => text.into(),
            }
        };
        ids.iter().map(value).collect()
    }
}
