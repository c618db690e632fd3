//! Runs jobs on threads of their own. With no pool there is nothing for `fork` to break.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread::{self, Thread, ThreadId};
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result};

const WATCH_EVERY: Duration = Duration::from_millis(50);
const SPIN: Duration = Duration::from_micros(100);
/// Starting a thread takes about as long as reading this much memory.
const BYTES_PER_THREAD: usize = 2 << 20;

/// Told the work done and the work expected; returns whether to go on.
type Watcher<'a> = &'a (dyn Fn(u64, u64) -> bool + Sync);

pub struct Runner<'a> {
    threads: usize,
    watcher: Option<Watcher<'a>>,
    caller: ThreadId,
    watched: Mutex<Instant>,
    interrupted: AtomicBool,
    done: AtomicU64,
    expected: AtomicU64,
}

/// Consecutive ranges of at most `size` that cover `range`.
pub fn blocks(
    range: Range<usize>,
    size: usize,
) -> impl Iterator<Item = Range<usize>> + Clone + Send {
    let (end, size) = (range.end, size.max(1));
    range.step_by(size).map(move |start| start..end.min(start.saturating_add(size)))
}

fn default_threads() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let asked = std::env::var("OMP_NUM_THREADS").ok();
    let asked = asked.and_then(|levels| levels.split(',').next()?.trim().parse().ok());
    asked.filter(|&threads| threads > 0).unwrap_or_else(|| *CORES)
}

impl<'a> Runner<'a> {
    pub fn new(threads: Option<usize>) -> Self {
        Self {
            threads: threads.unwrap_or_else(default_threads).clamp(1, 1024),
            watcher: None,
            caller: thread::current().id(),
            watched: Mutex::new(Instant::now()),
            interrupted: AtomicBool::new(false),
            done: AtomicU64::new(0),
            expected: AtomicU64::new(0),
        }
    }

    /// The watcher is called now and then, always on the thread that made this runner.
    pub fn watched_by(self, watcher: Watcher<'a>) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn expect(&self, work: u64) {
        self.expected.fetch_add(work, Relaxed);
    }

    pub fn advance(&self, work: u64) {
        self.done.fetch_add(work, Relaxed);
    }

    /// Fails once the watcher has asked to stop. Long jobs call this between their steps.
    pub fn check(&self) -> Result<()> {
        if let Some(watcher) = self.watcher
            && thread::current().id() == self.caller
            && !self.interrupted.load(Relaxed)
        {
            let mut watched = self.watched.lock().unwrap();
            if watched.elapsed() >= WATCH_EVERY {
                let go_on = watcher(self.done.load(Relaxed), self.expected.load(Relaxed));
                self.interrupted.store(!go_on, Relaxed);
                *watched = Instant::now();
            }
        }
        if self.interrupted.load(Relaxed) {
            return Err(Error::new(ErrorKind::Interrupted, "interrupted"));
        }
        Ok(())
    }

    /// Works through `jobs` and returns each thread's state. `bytes` estimates the whole work as
    /// an amount of memory to read, so that small inputs run inline.
    ///
    /// The error returned is that of the earliest job that failed, whatever the timing.
    pub fn fold<Job, State: Send>(
        &self,
        bytes: usize,
        jobs: impl Iterator<Item = Job> + Send,
        start: impl Fn() -> State + Sync,
        work: impl Fn(&mut State, Job) -> Result<()> + Sync,
    ) -> Result<Vec<State>> {
        let most = jobs.size_hint().1.unwrap_or(usize::MAX);
        let threads = self.threads.min(bytes / BYTES_PER_THREAD).min(most).max(1);
        let queue = Mutex::new(jobs.fuse().enumerate());
        let failed = AtomicBool::new(false);
        let drain = || {
            let mut state = start();
            while !failed.load(Relaxed) {
                let Some((number, job)) = queue.lock().ok().and_then(|mut jobs| jobs.next()) else {
                    break;
                };
                if let Err(error) = work(&mut state, job).and_then(|()| self.check()) {
                    failed.store(true, Relaxed);
                    return Err((number, error));
                }
            }
            Ok(state)
        };
        let outcomes = if threads == 1 { vec![drain()] } else { self.on_threads(threads, drain) };
        self.check()?;
        let failures = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        match failures.min_by_key(|(number, _)| *number) {
            Some((_, error)) => Err(error.clone()),
            None => Ok(outcomes.into_iter().flatten().collect()),
        }
    }

    /// Each job's result, in the order of the jobs.
    pub fn map<Job, Output: Send>(
        &self,
        bytes: usize,
        jobs: impl Iterator<Item = Job> + Send,
        work: impl Fn(Job) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        let done = self.fold(bytes, jobs.enumerate(), Vec::new, |done, (number, job)| {
            done.push((number, work(job)?));
            Ok(())
        })?;
        let mut done: Vec<_> = done.into_iter().flatten().collect();
        done.sort_unstable_by_key(|(number, _)| *number);
        Ok(done.into_iter().map(|(_, output)| output).collect())
    }

    /// A helper that has not started by the time the work is done is not waited for. Its core may
    /// be busy for milliseconds, as when another library's threads spin between two batches.
    fn on_threads<T: Send>(&self, threads: usize, task: impl Fn() -> T + Sync) -> Vec<T> {
        let outputs = Mutex::new(Vec::new());
        let work = || {
            let output = catch_unwind(AssertUnwindSafe(&task));
            outputs.lock().unwrap_or_else(PoisonError::into_inner).push(output);
        };
        let borrowed: *const (dyn Fn() + Sync + '_) = &work;
        let gate = Arc::new(Gate {
            // SAFETY: only the lifetime changes. `work` is called only within the gate, and
            // `Closing` keeps this frame alive, even in a panic, until no helper is or can be there.
            work: unsafe { std::mem::transmute::<*const (dyn Fn() + Sync + '_), Work>(borrowed) },
            state: AtomicUsize::new(0),
            caller: thread::current(),
        });
        let closing = Closing(&gate);
        for gate in std::iter::repeat_n(gate.clone(), threads - 1) {
            // If the system refuses a thread, the others do its share.
            let _ = thread::Builder::new().spawn(move || gate.help());
        }
        work();
        // Helpers learn of Ctrl-C only through the caller.
        gate.close(|| _ = self.check());
        drop(closing);
        let outputs = outputs.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter();
        outputs.map(|output| output.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    }
}

type Work = *const (dyn Fn() + Sync);

/// Lets helpers in to do borrowed work, until it is closed.
struct Gate {
    work: Work,
    /// The number of helpers within, plus `CLOSED`.
    state: AtomicUsize,
    caller: Thread,
}

// SAFETY: the work is `Sync`, and the pointer is followed only while it is valid.
unsafe impl Send for Gate {}
// SAFETY: as above.
unsafe impl Sync for Gate {}

impl Gate {
    const CLOSED: usize = 1 << (usize::BITS - 1);

    fn help(&self) {
        let enter = |state: usize| (state < Self::CLOSED).then_some(state + 1);
        if self.state.fetch_update(SeqCst, SeqCst, enter).is_ok() {
            // SAFETY: the caller waits in `close` until this helper has left. The work catches panics.
            unsafe { (*self.work)() };
            self.state.fetch_sub(1, SeqCst);
            self.caller.unpark();
        }
    }

    fn close(&self, while_waiting: impl Fn()) {
        self.state.fetch_or(Self::CLOSED, SeqCst);
        let closed = Instant::now();
        while self.state.load(SeqCst) != Self::CLOSED {
            // Helpers are mostly about to finish, and waking from sleep would take longer.
            if closed.elapsed() > SPIN {
                thread::park_timeout(WATCH_EVERY);
                while_waiting();
            }
        }
    }
}

struct Closing<'a>(&'a Gate);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.close(|| {});
    }
}
