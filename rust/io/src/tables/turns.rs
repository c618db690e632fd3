//! Lets jobs that run in parallel take turns, so that their rows can be numbered.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use ranktally_core::{Error, ErrorKind, Result, Runner};

use super::part::{Batch, Extent, Job, Origin};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Any,
    /// Like `Any`, and each job ends with an empty batch that leads to the next job's first.
    Linked,
    /// Batches are visited in parallel, but know the numbers of their rows.
    Numbered,
}

#[derive(Default)]
pub struct Turns {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    next_job: usize,
    next_row: u64,
    /// The earliest job that gave up before it had passed the turn on.
    failed: Option<usize>,
}

pub struct Turn<'a> {
    turns: &'a Turns,
    runner: &'a Runner<'a>,
    job: usize,
    order: Order,
    /// The number of the job's next row, once it is known.
    row: Option<u64>,
    passed: bool,
}

fn first_row_of(job: usize) -> u64 {
    (job as u64) << 36
}

impl Turns {
    pub fn of<'a>(&'a self, job: usize, order: Order, runner: &'a Runner<'a>) -> Turn<'a> {
        let row = (order != Order::Numbered).then_some(first_row_of(job));
        Turn { turns: self, runner, job, order, row, passed: row.is_some() }
    }
}

impl Turn<'_> {
    pub fn run(&mut self, job: Job, visit: &dyn Fn(Batch) -> Result<()>) -> Result<()> {
        if let Extent::Rows(rows) = job.extent {
            self.pass(rows)?;
        }
        (job.run)(&mut |mut batch| {
            self.runner.check()?;
            if let Extent::OneBatch = job.extent {
                self.pass(batch.rows)?;
            }
            batch.first_row = self.wait()?;
            batch.next_row = batch.first_row + batch.rows as u64;
            self.row = Some(batch.next_row);
            if batch.rows == 0 {
                return Ok(());
            }
            let origin = batch.origin.clone();
            visit(batch).map_err(|error| error.locate(|row| origin.place(row)))
        })?;
        self.pass(0)?;
        if self.order == Order::Linked {
            let link = Batch::new(0, Vec::new(), Origin::Rows { first: 0 });
            visit(Batch { first_row: self.wait()?, next_row: first_row_of(self.job + 1), ..link })?;
        }
        Ok(())
    }

    /// The number of the job's next row, once its turn has come.
    fn wait(&mut self) -> Result<u64> {
        loop {
            if let Some(row) = self.row {
                return Ok(row);
            }
            let mut state = self.turns.state.lock().unwrap();
            if state.next_job != self.job {
                state =
                    self.turns.changed.wait_timeout(state, Duration::from_millis(20)).unwrap().0;
            }
            if state.failed.is_some_and(|failed| failed < self.job) {
                // The earlier job's error is the one that is reported.
                return Err(Error::new(ErrorKind::Interrupted, "an earlier part failed"));
            }
            self.row = (state.next_job == self.job).then_some(state.next_row);
            drop(state);
            self.runner.check()?;
        }
    }

    /// Hands the turn on, with `rows` of this job still to come.
    fn pass(&mut self, rows: usize) -> Result<()> {
        if !self.passed {
            let row = self.wait()?;
            let mut state = self.turns.state.lock().unwrap();
            state.next_job = self.job + 1;
            state.next_row = row + rows as u64;
            self.passed = true;
            self.turns.changed.notify_all();
        }
        Ok(())
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if !self.passed {
            let mut state = self.turns.state.lock().unwrap_or_else(PoisonError::into_inner);
            state.failed = Some(state.failed.map_or(self.job, |failed| failed.min(self.job)));
            self.turns.changed.notify_all();
        }
    }
}
