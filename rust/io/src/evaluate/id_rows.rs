//! Targets or exclusions in the order of the cases, and the forms that could be mistaken for ids.

use ranktally_core::cases::{Rules, Targets};
use ranktally_core::ids::Lists;
use ranktally_core::padding::Padding;
use ranktally_core::scores::Columns;
use ranktally_core::{Result, masks};

#[derive(Clone, Default)]
pub struct IdRows<'a> {
    pub rows: Targets<'a>,
    /// They were sequences, which could be the rows of a mask.
    pub is_matrix: bool,
    /// The number of columns, if they are a sparse matrix.
    pub sparse_width: Option<usize>,
}

impl<'a> IdRows<'a> {
    /// `columns` are those of the scores, if there are scores.
    pub fn into_targets(mut self, columns: Option<&Columns>, rules: &Rules) -> Result<Targets<'a>> {
        self.name_sparse("targets", columns)?;
        if self.is_matrix {
            masks::check_ids(
                "targets",
                &self.rows.lists,
                columns.map(Columns::len),
                &rules.padding,
            )?;
        }
        Ok(self.rows)
    }

    pub fn into_exclusions(
        mut self,
        columns: Option<&Columns>,
        padding: &Padding,
    ) -> Result<Lists<'a>> {
        self.name_sparse("exclude", columns)?;
        if self.is_matrix {
            masks::check_exclusions(&self.rows.lists, columns.map(Columns::len), padding)?;
        }
        Ok(self.rows.lists)
    }

    pub fn into_candidates(mut self, columns: &Columns, padding: &Padding) -> Result<Lists<'a>> {
        self.name_sparse("candidates", Some(columns))?;
        if self.is_matrix {
            masks::check_ids("candidates", &self.rows.lists, Some(columns.len()), padding)?;
        }
        Ok(self.rows.lists)
    }

    fn name_sparse(&mut self, name: &str, columns: Option<&Columns>) -> Result<()> {
        match columns.zip(self.sparse_width) {
            Some((columns, width)) => columns.name_sparse(name, &mut self.rows.lists.ids, width),
            None => Ok(()),
        }
    }
}
