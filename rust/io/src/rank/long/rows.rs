//! A batch of a long table, cut into the runs of rows that share a key.

use std::ops::Range;

use ranktally_core::Result;
use ranktally_core::ids::{Ids, Key};

use super::Long;
use crate::rank::listed::with_key;
use crate::read::{Batch, Order};
use crate::truth::find_cases;

#[derive(Clone)]
pub struct Run {
    pub case: u32,
    pub rows: Range<u32>,
    /// Added to a row's place in the batch, it gives its place in the table.
    pub shift: u64,
}

impl Run {
    #[inline(always)]
    pub fn rows(&self) -> Range<usize> {
        self.rows.start as usize..self.rows.end as usize
    }

    #[inline(always)]
    pub fn number_of(&self, row: usize) -> u64 {
        self.shift.wrapping_add(row as u64)
    }
}

pub struct Rows {
    pub keys: Vec<Ids<'static>>,
    pub items: Ids<'static>,
    pub scores: Vec<f64>,
    pub runs: Vec<Run>,
}

impl Rows {
    /// A copy of some runs, without their keys.
    pub fn keep(&self, runs: &[&Run]) -> Self {
        let (rows, mut end) = (runs.iter().flat_map(|run| run.rows()), 0);
        let moved = runs.iter().map(|run| {
            let rows = end..end + run.rows.len() as u32;
            end = rows.end;
            Run {
                case: run.case,
                shift: run.number_of(run.rows().start).wrapping_sub(rows.start.into()),
                rows,
            }
        });
        let scores = rows.clone().map(|row| self.scores[row]).collect();
        Self { keys: Vec::new(), items: self.items.take(rows), scores, runs: moved.collect() }
    }
}

impl Long<'_> {
    pub(super) fn each_batch(&self, visit: impl Fn(&Rows) -> Result<()> + Sync) -> Result<()> {
        let (request, layout) = (self.work.request, self.work.layout);
        let fields = [layout.keys.clone(), layout.shape.fields()].concat();
        request.predictions.scan(
            &fields,
            Order::Any,
            self.work.runner,
            &|Batch { rows, mut columns, first_row, .. }| {
                let mut last = || columns.pop().expect("a column for each field");
                let (mut scores, items) = (last().numbers, last().lists.ids);
                if self.by_rank {
                    scores.iter_mut().for_each(|rank| *rank = -*rank);
                }
                let keys: Vec<_> = columns.into_iter().map(|column| column.lists.ids).collect();
                let edges = run_edges(&keys, rows);
                let starts = edges[..edges.len() - 1].iter().map(|&row| row as usize);
                let cases = find_cases(self.index, &keys, starts, request.rules.check_spelling)?;
                let runs = cases.into_iter().zip(edges.windows(2)).map(|(case, two)| Run {
                    case,
                    rows: two[0]..two[1],
                    shift: first_row,
                });
                let rows = Rows { runs: runs.collect(), keys, items, scores };
                visit(&rows).map_err(|error| with_key(error, &rows.keys))
            },
        )
    }
}

/// The rows where a new key starts, and then the number of rows.
fn run_edges(keys: &[Ids<'_>], rows: usize) -> Vec<u32> {
    let (mut edges, mut count) = (vec![0; rows + 1], 1);
    let mut note = |row: usize, is_new: bool| {
        edges[count] = row as u32;
        count += usize::from(is_new);
    };
    match keys.iter().map(Ids::as_signed).collect::<Option<Vec<_>>>().as_deref() {
        Some([only]) => only.windows(2).zip(1..).for_each(|(two, row)| note(row, two[0] != two[1])),
        _ => (1..rows).for_each(|row| {
            note(row, !Key { columns: keys, row }.equals(Key { columns: keys, row: row - 1 }))
        }),
    }
    edges.truncate(count);
    edges.push(rows as u32);
    edges
}
