//! Where ranked cases go: into a tally, or into one `Ranks` in the order of the cases.

use std::sync::Mutex;

use ranktally_core::ids::Keys;
use ranktally_core::metrics::Tally;
use ranktally_core::{Ranks, Result};

use super::Outcome;
use super::work::Work;

/// Which cases some ranks are of.
pub enum Position {
    /// Consecutive ones. The number grows with their order.
    From(u64),
    Cases(Vec<u32>),
}

struct Part {
    position: Position,
    ranks: Ranks,
    labels: Keys,
}

pub struct Sink<'a> {
    work: &'a Work<'a>,
    tally: Option<Mutex<Tally>>,
    parts: Mutex<Vec<Part>>,
}

impl<'a> Sink<'a> {
    pub fn new(work: &'a Work<'a>) -> Self {
        Self {
            work,
            tally: work.tally.map(|tally| Mutex::new(tally.emptied())),
            parts: Mutex::default(),
        }
    }

    pub fn add(&self, position: Position, ranks: Ranks, labels: Keys) -> Result<()> {
        let Some((shared, empty)) = self.tally.as_ref().zip(self.work.tally) else {
            self.parts.lock().unwrap().push(Part { position, ranks, labels });
            return Ok(());
        };
        let mut part = empty.emptied();
        part.add(&ranks, self.work.runner)?;
        shared.lock().unwrap().merge(&part)
    }

    /// `order` lists the numbers of the cases as they are to stand, if that is not from 0 up.
    pub fn finish(self, order: Option<&[u32]>) -> Outcome {
        let mut parts = self.parts.into_inner().unwrap();
        parts.sort_by_key(|part| if let Position::From(first) = part.position { first } else { 0 });
        let mut outcome = Outcome {
            tally: self.tally.map(|tally| tally.into_inner().unwrap()),
            ..Outcome::default()
        };
        let mut numbers = Vec::new();
        for part in parts {
            outcome.ranks.append(&part.ranks);
            outcome.labels.append(&part.labels);
            if let Position::Cases(cases) = part.position {
                numbers.extend(cases);
            }
        }
        if numbers.is_empty() {
            return outcome;
        }
        let mut places = vec![0; numbers.len()];
        numbers.into_iter().zip(0u32..).for_each(|(case, place)| places[case as usize] = place);
        if let Some(order) = order {
            places = order.iter().map(|&case| places[case as usize]).collect();
        }
        let places = places.iter().map(|&place| place as usize);
        let ranks =
            Ranks { unmatched: outcome.ranks.unmatched, ..outcome.ranks.take(places.clone()) };
        Outcome { ranks, labels: outcome.labels.take(places), ..outcome }
    }
}
