//! Where ranked cases go: into a tally for each group, or into one `Ranks` in the order of the
//! cases.

use std::sync::Mutex;

use foldhash::HashMap;
use ranktally_core::ids::Keys;
use ranktally_core::metrics::Tally;
use ranktally_core::{Depth, Ranks, Result};

use super::attributes::take_values;
use super::cases::Given;
use super::runs::partition;
use super::work::Work;

/// Which cases some ranks are of.
pub enum Position {
    /// Consecutive ones. The number grows with their order, and is the first one's own if the
    /// targets are given.
    From(u64),
    Cases(Vec<u32>),
}

/// The numbers of a case's labels on each side, which are 0 for a side that has none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct GroupId {
    pub ranking: u32,
    pub target: u32,
}

struct Part {
    position: Position,
    ranks: Ranks,
    groups: Vec<GroupId>,
}

/// Either `tallies`, or `ranks` with their `cases` and `groups`.
#[derive(Default)]
pub struct Collected {
    pub tallies: HashMap<GroupId, Tally>,
    pub ranks: Ranks,
    /// The case of each, if a case can have several rankings.
    pub cases: Option<Vec<u32>>,
    /// Empty if there are no labels.
    pub groups: Vec<GroupId>,
    pub depth: Depth,
    /// For each group of rankings, how many have a key with no target.
    pub unmatched: HashMap<u32, u64>,
}

pub struct Sink<'a> {
    work: &'a Work<'a>,
    /// Those that the targets give each case, if they give any.
    weights: &'a [f64],
    target_groups: &'a [u32],
    collected: Mutex<Collected>,
    parts: Mutex<Vec<Part>>,
}

impl<'a> Sink<'a> {
    pub fn new(work: &'a Work<'a>, given: &'a Given<'_>) -> Self {
        let (weights, target_groups) = (&given.weights, &given.groups);
        Self { work, weights, target_groups, collected: Mutex::default(), parts: Mutex::default() }
    }

    /// `groups` are those of the rankings, if they are in any.
    pub fn add(&self, position: Position, mut ranks: Ranks, groups: &[u32]) -> Result<()> {
        let case = |at: usize| match &position {
            Position::From(first) => *first as usize + at,
            Position::Cases(cases) => cases[at] as usize,
        };
        if !self.weights.is_empty() {
            ranks.weights = take_values(self.weights, (0..ranks.len()).map(case));
        }
        let group = |at: usize| GroupId {
            ranking: groups.get(at).copied().unwrap_or_default(),
            target: self.target_groups.get(case(at)).copied().unwrap_or_default(),
        };
        let has_labels = !self.work.options.labels.is_empty();
        let groups = if has_labels { (0..ranks.len()).map(group).collect() } else { Vec::new() };
        self.collected.lock().unwrap().depth.merge(ranks.depth);
        match self.work.tally {
            None => self.parts.lock().unwrap().push(Part { position, ranks, groups }),
            Some(empty) if groups.iter().all(|own| *own == groups[0]) => {
                if !ranks.is_empty() {
                    self.add_to_tally(empty, groups.first().copied().unwrap_or_default(), &ranks)?;
                }
            }
            Some(empty) => {
                for (group, cases) in partition(&groups) {
                    self.add_to_tally(empty, group, &ranks.take(cases.into_iter()))?;
                }
            }
        }
        Ok(())
    }

    fn add_to_tally(&self, empty: &Tally, group: GroupId, ranks: &Ranks) -> Result<()> {
        let mut part = empty.emptied();
        part.add(ranks, self.work.runner)?;
        let tallies = &mut self.collected.lock().unwrap().tallies;
        tallies.entry(group).or_insert_with(|| empty.emptied()).merge(&part)
    }

    /// Counts so many rankings whose key has no target. `groups` are theirs, if they are in any.
    pub fn add_unmatched(&self, count: usize, groups: &[u32]) {
        let parts = partition(groups);
        let unmatched = &mut self.collected.lock().unwrap().unmatched;
        if groups.is_empty() && count > 0 {
            *unmatched.entry(0).or_default() += count as u64;
        }
        for (group, rows) in parts {
            *unmatched.entry(group).or_default() += rows.len() as u64;
        }
    }

    /// `order` lists the numbers of the cases as they are to stand, if that is not from 0 up.
    pub fn finish(self, order: Option<&[u32]>) -> Collected {
        let mut parts = self.parts.into_inner().unwrap();
        parts.sort_by_key(|part| if let Position::From(first) = part.position { first } else { 0 });
        let mut all = self.collected.into_inner().unwrap();
        let mut numbers = Vec::new();
        for part in parts {
            all.ranks.append(&part.ranks);
            all.groups.extend(part.groups);
            if let Position::Cases(cases) = part.position {
                numbers.extend(cases);
            }
        }
        if numbers.is_empty() {
            return all;
        }
        let places = if self.work.plan.rankings.attributes.labels.is_empty() {
            let places = inverse(&numbers);
            order
                .map(|order| order.iter().map(|&case| places[case as usize]).collect())
                .unwrap_or(places)
        } else {
            if let Some(turns) = order.map(inverse) {
                numbers.iter_mut().for_each(|case| *case = turns[*case as usize]);
            }
            // Groups are numbered as threads meet them, so a case's rankings go by their labels.
            let labels = self.work.groups.labels.values();
            let label = |at: u32| labels.get(all.groups[at as usize].ranking as usize).parts();
            let mut places: Vec<_> = (0..numbers.len() as u32).collect();
            places.sort_unstable_by(|&a, &b| {
                numbers[a as usize].cmp(&numbers[b as usize]).then_with(|| label(a).cmp(label(b)))
            });
            all.cases = Some(places.iter().map(|&place| numbers[place as usize]).collect());
            places
        };
        let places = places.iter().map(|&place| place as usize);
        let groups = take_values(&all.groups, places.clone());
        Collected { ranks: all.ranks.take(places), groups, ..all }
    }
}

/// Where each number stands in a permutation.
pub fn inverse(numbers: &[u32]) -> Vec<u32> {
    let mut places = vec![0; numbers.len()];
    numbers.iter().zip(0..).for_each(|(&number, place)| places[number as usize] = place);
    places
}

impl Collected {
    /// `keys` has one for each case, in their order.
    pub fn set_keys(&mut self, keys: Keys) {
        self.ranks.keys = match &self.cases {
            Some(cases) => keys.take(cases.iter().map(|&case| case as usize)),
            None => keys,
        };
    }
}
