//! The columns that `name=value` folders give to a part.

use std::sync::Arc;

use ranktally_core::Result;

use super::part::{Batch, Emit, Job, Jobs};
use super::schema::Schema;
use crate::cells::{Builder, ColumnSpec};

/// Each column's place among those that are read, and its one value.
#[derive(Clone)]
pub struct FolderColumns(Arc<[(usize, ColumnSpec, String)]>);

impl FolderColumns {
    /// Takes them out of `specs`. A column of the file itself wins over a folder.
    pub fn split(
        specs: &[ColumnSpec],
        folders: &[(String, String)],
        file: &Schema,
    ) -> (Vec<ColumnSpec>, Self) {
        let (mut in_file, mut in_folders) = (Vec::new(), Vec::new());
        for (place, spec) in specs.iter().enumerate() {
            match folders.iter().find(|(name, _)| *name == spec.root && !file.has(name)) {
                Some((_, value)) => in_folders.push((place, spec.clone(), value.clone())),
                None => in_file.push(spec.clone()),
            }
        }
        (in_file, Self(in_folders.into()))
    }

    pub fn add_to(&self, mut batch: Batch) -> Result<Batch> {
        for (place, spec, value) in self.0.iter() {
            let mut builder = Builder::new(spec);
            let filled = (0..batch.rows).try_for_each(|_| builder.text_cell(value.as_bytes()));
            filled.map_err(|error| error.in_column(&spec.name))?;
            batch.columns.insert(*place, builder.finish());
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
