//! Adds up the counts that jobs make on different columns.

use std::ops::Range;
use std::sync::Mutex;

use super::Plan;
use super::kernel::Count;
use crate::{Depth, NO_TARGET, Ranks, Slots, UNSEEN};

#[derive(Default)]
pub struct Totals {
    above: Vec<u32>,
    /// Allocated as zeros and written only for a tie, so that untied input never touches it.
    ties: Vec<[u32; 2]>,
    any_tie: bool,
}

/// The totals of one block of cases, shared by the jobs that count them.
pub struct Block<'a> {
    pub cases: Range<usize>,
    sums: Mutex<Sums<'a>>,
}

struct Sums<'a> {
    above: &'a mut [u32],
    ties: &'a mut [[u32; 2]],
    any_tie: bool,
}

impl Totals {
    pub fn new(plan: &Plan) -> Self {
        let slots = plan.targets.values.len();
        Self { above: vec![0; slots], ties: vec![[0; 2]; slots], any_tie: false }
    }

    /// Lends `work` a block for each of the consecutive ranges of cases.
    pub(crate) fn in_blocks<T>(
        &mut self,
        plan: &Plan,
        ranges: impl Iterator<Item = Range<usize>>,
        work: impl FnOnce(&[Block<'_>]) -> T,
    ) -> T {
        let (mut above, mut ties, mut passed) = (&mut self.above[..], &mut self.ties[..], 0);
        let blocks: Vec<_> = ranges
            .map(|cases| {
                let slots = plan.targets.spanning(&cases);
                let (skip, take) = (slots.start - passed, ..slots.end - passed);
                passed = slots.end;
                let above = &mut above.split_off_mut(take).expect("ranges increase")[skip..];
                let ties = &mut ties.split_off_mut(take).expect("ranges increase")[skip..];
                Block { cases, sums: Mutex::new(Sums { above, ties, any_tie: false }) }
            })
            .collect();
        let output = work(&blocks);
        self.any_tie |= blocks.iter().any(|block| block.sums.lock().unwrap().any_tie);
        output
    }

    /// Totals from counts that were made elsewhere: above, tied before and tied after, by slot.
    pub fn from_counts(above: Vec<u32>, ties: Vec<[u32; 2]>) -> Self {
        Self { any_tie: ties.iter().any(|&tie| tie != [0, 0]), above, ties }
    }

    /// With a depth, targets that so many candidates beat were not counted to the end.
    pub fn finish(mut self, plan: &Plan) -> Ranks {
        let limit = plan.depth.unwrap_or(NO_TARGET);
        for (above, &column) in self.above.iter_mut().zip(&plan.targets.values) {
            let counted = if *above < limit { *above } else { UNSEEN };
            *above = if column < NO_TARGET { counted } else { column };
        }
        if !self.any_tie {
            self.ties = Vec::new();
        }
        for (tie, _) in
            self.ties.iter_mut().zip(&self.above).filter(|(_, above)| **above >= NO_TARGET)
        {
            *tie = [0, 0];
        }
        let above = Slots {
            values: self.above,
            ends: plan.targets.ends.clone(),
            gains: plan.targets.gains.clone(),
        };
        Ranks {
            above,
            ties: self.ties,
            depth: Depth { stopped: plan.depth, ..Depth::default() },
            ..Ranks::default()
        }
    }
}

impl Block<'_> {
    pub(crate) fn add(&self, counts: &[Count]) {
        let sums = &mut *self.sums.lock().unwrap();
        for ((count, above), tie) in counts.iter().zip(&mut *sums.above).zip(&mut *sums.ties) {
            *above += count.above;
            if count.before | count.after != 0 {
                *tie = [tie[0] + count.before, tie[1] + count.after];
                sums.any_tie = true;
            }
        }
    }

    /// How many candidates have beaten each target so far.
    pub(crate) fn read_above(&self, out: &mut Vec<u32>) {
        out.clear();
        out.extend_from_slice(self.sums.lock().unwrap().above);
    }
}
