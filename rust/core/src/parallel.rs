//! Runs jobs on scoped threads. With no pool there is nothing for `fork` to break.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, mpsc};
use std::thread::{self, ThreadId};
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

    fn on_threads<T: Send>(&self, threads: usize, task: impl Fn() -> T + Sync) -> Vec<T> {
        let (sender, receiver) = mpsc::channel();
        let outputs = thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, threads - 1) {
                let task = AssertUnwindSafe(&task);
                // If the system refuses a thread, the others do its share.
                let _ = thread::Builder::new()
                    .spawn_scoped(scope, move || sender.send(catch_unwind(task)));
            }
            let (mut outputs, finished) = (vec![Ok(task())], Instant::now());
            loop {
                // Helpers are mostly about to finish, and waking from sleep would take longer.
                let patience = if finished.elapsed() < SPIN { Duration::ZERO } else { WATCH_EVERY };
                match receiver.recv_timeout(patience) {
                    Ok(output) => outputs.push(output),
                    // Helpers learn of Ctrl-C only through the caller.
                    Err(mpsc::RecvTimeoutError::Timeout) => _ = self.check(),
                    Err(mpsc::RecvTimeoutError::Disconnected) => return outputs,
                }
            }
        });
        outputs
            .into_iter()
            .map(|output| output.unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    }
}
