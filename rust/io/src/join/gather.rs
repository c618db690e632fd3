//! Brings together the ids of each case, from rows in any order, on all threads.

use std::sync::Mutex;

use ranktally_core::ids::{ABSENT, Bounds, Lists};
use ranktally_core::{Result, Runner};

/// Each is for consecutive cases, and is grouped on its own.
const BUCKETS: usize = 64;

pub struct Gatherer {
    cases: usize,
    bucket_cases: usize,
    batches: Mutex<Vec<Dealt>>,
}

/// The rows of one batch, in the order of their buckets.
struct Dealt {
    first_row: u64,
    lists: Lists<'static>,
    cases: Vec<u32>,
    buckets: Bounds,
}

impl Gatherer {
    pub fn new(cases: usize) -> Self {
        Self { cases, bucket_cases: cases.div_ceil(BUCKETS).max(1), batches: Mutex::default() }
    }

    /// `cases` has one for each row of `lists`. A row whose case is `ABSENT` is not kept.
    pub fn add(&self, first_row: u64, cases: &[u32], lists: &Lists<'_>) {
        let bucket = |&case: &u32| match case {
            ABSENT => BUCKETS as u32,
            _ => case / self.bucket_cases as u32,
        };
        let (rows, buckets) = Bounds::group(&Vec::from_iter(cases.iter().map(bucket)), BUCKETS + 1);
        let rows = rows[buckets.spanning(0..BUCKETS)].iter().map(|&row| row as usize);
        let (lists, cases) = (lists.take(rows.clone()), rows.map(|row| cases[row]).collect());
        self.batches.lock().unwrap().push(Dealt { first_row, lists, cases, buckets });
    }

    /// A list for each case, with its ids in the order of their rows.
    pub fn finish(self, runner: &Runner<'_>) -> Result<Lists<'static>> {
        let mut batches = self.batches.into_inner().unwrap();
        batches.sort_unstable_by_key(|dealt| dealt.first_row);
        let bytes = batches.iter().map(|dealt| 64 * dealt.lists.ids.len()).sum();
        let parts = runner.map(bytes, 0..self.cases.div_ceil(self.bucket_cases), |bucket| {
            let first_case = bucket * self.bucket_cases;
            let (mut lists, mut cases) = (Lists::default(), Vec::new());
            for dealt in &batches {
                let rows = dealt.buckets.of(bucket);
                cases.extend(dealt.cases[rows.clone()].iter().map(|&own| own - first_case as u32));
                lists.append_rows(&dealt.lists, rows);
            }
            let (rows, groups) =
                Bounds::group(&cases, self.bucket_cases.min(self.cases - first_case));
            let mut grouped = lists.take(rows.iter().map(|&row| row as usize));
            grouped.merge_rows(&groups);
            Ok(grouped)
        })?;
        drop(batches);
        let mut whole = Lists::default();
        parts.into_iter().for_each(|part| whole.append(&part));
        Ok(whole)
    }
}
