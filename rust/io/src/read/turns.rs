//! Lets jobs that run in parallel take turns, so that rows can be numbered or seen in order.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use ranktally_core::{Error, ErrorKind, Result, Runner};

use super::{Batch, Extent, Job, Order};

/// How many decoded rows a job may hold while it waits for its turn.
const MOST_WAITING: usize = 1 << 21;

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

impl Turns {
    pub fn of<'a>(&'a self, job: usize, order: Order, runner: &'a Runner<'a>) -> Turn<'a> {
        let row = (order == Order::Any).then_some((job as u64) << 32);
        Turn { turns: self, runner, job, order, row, passed: order == Order::Any }
    }
}

impl Turn<'_> {
    pub fn run(
        &mut self,
        job: Job<'_>,
        visit: &(dyn Fn(Batch) -> Result<()> + Sync),
    ) -> Result<()> {
        if let (Extent::Rows(rows), Order::Numbered) = (&job.extent, self.order) {
            self.enter(true)?;
            self.pass(*rows);
        }
        let (mut waiting, mut rows) = (Vec::new(), 0);
        (job.run)(&mut |batch| {
            self.runner.check()?;
            rows += batch.rows;
            waiting.push(batch);
            let is_only = matches!(job.extent, Extent::OneBatch);
            if self.enter(is_only || rows > MOST_WAITING || self.order == Order::Numbered)? {
                if is_only && self.order == Order::Numbered {
                    self.pass(rows);
                }
                waiting.drain(..).try_for_each(|batch| self.deliver(batch, visit))?;
            }
            Ok(())
        })?;
        self.enter(true)?;
        waiting.into_iter().try_for_each(|batch| self.deliver(batch, visit))?;
        self.pass(0);
        Ok(())
    }

    fn deliver(
        &mut self,
        mut batch: Batch,
        visit: &(dyn Fn(Batch) -> Result<()> + Sync),
    ) -> Result<()> {
        batch.first_row = self.row.expect("the turn has come");
        self.row = Some(batch.first_row + batch.rows as u64);
        let origin = std::mem::replace(&mut batch.origin, super::Origin::Rows { first: 0 });
        if batch.rows == 0 {
            return Ok(());
        }
        visit(batch).map_err(|error| error.locate(|row| origin.place(row)))
    }

    /// Whether the job's turn has come.
    fn enter(&mut self, wait: bool) -> Result<bool> {
        while self.row.is_none() {
            let mut state = self.turns.state.lock().unwrap();
            if wait && state.next_job != self.job {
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
            if !wait {
                break;
            }
        }
        Ok(self.row.is_some())
    }

    /// Hands the turn on, with `rows` of this job still to come.
    fn pass(&mut self, rows: usize) {
        if let Some(row) = self.row.filter(|_| !std::mem::replace(&mut self.passed, true)) {
            let mut state = self.turns.state.lock().unwrap();
            (state.next_job, state.next_row) = (self.job + 1, row + rows as u64);
            self.turns.changed.notify_all();
        }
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
