//! What the predictions say of each ranking, besides its key and its items.

use ranktally_core::ids::Lists;
use ranktally_core::{Result, check_weights};

use crate::cells::{Column, ColumnSpec};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AttributeColumns {
    pub labels: Vec<ColumnSpec>,
    pub weight: Option<ColumnSpec>,
    pub exclude: Option<ColumnSpec>,
}

/// Each is empty if it has no column.
#[derive(Default)]
pub struct Attributes {
    pub groups: Vec<u32>,
    pub weights: Vec<f64>,
    pub exclude: Option<Lists<'static>>,
}

impl AttributeColumns {
    pub fn all(&self) -> Vec<ColumnSpec> {
        self.labels.iter().chain(&self.weight).chain(&self.exclude).cloned().collect()
    }

    /// Takes the columns of [`Self::all`] that follow the labels, which `groups` are made from.
    pub fn decode(
        &self,
        groups: Vec<u32>,
        columns: &mut impl Iterator<Item = Column>,
    ) -> Attributes {
        let mut next = |_| columns.next().expect("a column for each spec");
        let weights = self.weight.as_ref().map(&mut next).unwrap_or_default().numbers;
        Attributes {
            groups,
            weights,
            exclude: self.exclude.as_ref().map(next).map(|own| own.lists),
        }
    }

    /// An error's case is that of the weight.
    pub fn check_weights(&self, weights: &[f64]) -> Result<()> {
        let Some(spec) = &self.weight else { return Ok(()) };
        check_weights(weights, weights.len()).map_err(|error| error.in_column(&spec.name))
    }
}

/// Some of the values of a column that may be absent, and then is empty.
pub fn take_values<T: Copy>(values: &[T], rows: impl Iterator<Item = usize>) -> Vec<T> {
    if values.is_empty() { Vec::new() } else { rows.map(|row| values[row]).collect() }
}

impl Attributes {
    pub fn take(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        Self {
            groups: take_values(&self.groups, rows.clone()),
            weights: take_values(&self.weights, rows.clone()),
            exclude: self.exclude.as_ref().map(|lists| lists.take(rows)),
        }
    }

    pub fn append(&mut self, other: Self) {
        self.groups.extend(other.groups);
        self.weights.extend(other.weights);
        if let Some(lists) = &other.exclude {
            self.exclude.get_or_insert_default().append(lists);
        }
    }
}
