//! Targets and exclusions that are given in the order of the cases.

use pyo3::prelude::*;
use ranktally_core::cases::{Cases, Rules};
use ranktally_core::scores::Columns;

use crate::errors::Result;
use crate::ids::read_rows;

/// The targets, and any exclusions.
#[derive(FromPyObject)]
pub struct GivenCases<'py>(pub Bound<'py, PyAny>, pub Option<Bound<'py, PyAny>>);

impl GivenCases<'_> {
    /// `columns` are those of the scores, if there are scores.
    pub fn read<T>(
        &self,
        columns: Option<&Columns>,
        rules: &Rules,
        work: impl FnOnce(&Cases<'_>) -> Result<T>,
    ) -> Result<T> {
        let Self(targets, exclude) = self;
        let targets = read_rows(targets, "targets")?.into_targets(columns, rules)?;
        let exclude = match exclude {
            Some(rows) => {
                Some(read_rows(rows, "exclude")?.into_exclusions(columns, &rules.padding)?)
            }
            None => None,
        };
        work(&Cases { targets: &targets, exclude: exclude.as_ref(), rules })
    }
}
