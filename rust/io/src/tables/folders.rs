//! The columns that `name=value` folders give to a part.

use std::sync::Arc;

use ranktally_core::Result;
use ranktally_core::ids::Id;

use super::part::{Batch, Emit, Job, Jobs, Selection};
use super::schema::Schema;
use crate::cells::{Builder, Column, ColumnSpec, Marks};
use crate::columns::normalized;

/// Each column's place among those that are read, and its one value.
#[derive(Clone)]
pub struct FolderColumns(Arc<[(usize, ColumnSpec, String)]>);

impl FolderColumns {
    /// Takes them out of `selection`. A column of the file itself wins over a folder. `None` if the
    /// folders fail the filter.
    pub fn split(
        selection: &Selection,
        folders: &[(String, String)],
        file: &Schema,
    ) -> Result<Option<(Selection, Self)>> {
        let value_of = |spec: &ColumnSpec| {
            let root = normalized(&spec.root);
            let folder = folders.iter().find(|(name, _)| normalized(name) == root);
            folder.filter(|(name, _)| !file.has(name)).map(|(_, value)| value)
        };
        let (mut in_file, mut in_folders) = (Selection::default(), Vec::new());
        for (place, spec) in selection.specs.iter().enumerate() {
            match value_of(spec) {
                Some(value) => in_folders.push((place, spec.clone(), value.clone())),
                None => in_file.specs.push(spec.clone()),
            }
        }
        for (spec, wanted) in selection.filter.specs.iter().zip(&selection.filter.wanted) {
            match value_of(spec) {
                Some(value)
                    if wanted.passes(Id::from_text(value.as_bytes()), Marks::empty())? => {}
                Some(_) => return Ok(None),
                None => in_file.filter.push(spec.clone(), wanted.clone()),
            }
        }
        Ok(Some((in_file, Self(in_folders.into()))))
    }

    pub fn add_to(&self, mut batch: Batch) -> Result<Batch> {
        for (place, spec, value) in self.0.iter() {
            let mut builder = Builder::new(spec);
            let cells = if spec.is_category { 1 } else { batch.rows };
            let filled = (0..cells).try_for_each(|_| builder.text_cell(value.as_bytes()));
            filled.map_err(|error| error.in_column(&spec.name))?;
            let codes = spec.is_category.then(|| vec![0; batch.rows]);
            batch.columns.insert(*place, Column { codes, ..builder.finish() });
        }
        Ok(batch)
    }

    pub fn add_to_jobs(self, jobs: Jobs) -> Jobs {
        if self.0.is_empty() {
            return jobs;
        }
        Box::new(jobs.map(move |job| {
            let (job, columns) = (job?, self.clone());
            let run = Box::new(move |emit: Emit<'_>| {
                (job.run)(&mut |batch| emit(columns.add_to(batch)?))
            });
            Ok(Job { run, extent: job.extent, share: job.share })
        }))
    }
}
