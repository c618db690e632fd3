//! What is said twice about the order of a ranking must agree.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use ranktally_core::cases::Cases;
use ranktally_core::ids::{Id, Lists};
use ranktally_core::padding::Padding;
use ranktally_core::scored_lists::nan_item_score;
use ranktally_core::{Error, Hint, Result};

use crate::columns::Role;

/// Makes higher numbers the better ones.
pub fn orient(numbers: &mut [f64], role: Role) {
    if role != Role::Score {
        numbers.iter_mut().for_each(|number| *number = -*number);
    }
}

/// A list's order is its ranking, so its `scores` must fall.
pub fn check_falling(
    lists: &Lists<'_>,
    scores: &[f64],
    padding: &Padding,
    error: impl Fn() -> Error,
) -> Result<()> {
    for row in 0..lists.len() {
        let own = &scores[lists.bounds.of(row)];
        if own.is_sorted_by(|a, b| a >= b) && !own.first().is_some_and(|score| score.is_nan()) {
            continue;
        }
        let mut last = f64::INFINITY;
        for (id, &score) in
            lists.row(row).zip(own).filter(|(id, _)| !padding.contains(*id, &lists.ids))
        {
            if score.is_nan() {
                return Err(nan_item_score(id).in_case(row));
            }
            if score > last {
                return Err(error().in_case(row));
            }
            last = score;
        }
    }
    Ok(())
}

/// `name` is the column of the scores, which is that of the `lists` if those hold pairs.
pub fn out_of_order(lists: &str, name: &str, role: Role) -> Error {
    let hint = |role: Role| match lists == name {
        true => Hint::column("predictions", &[lists]).and_column(role.word(), &[name]),
        false => Hint::column(role.word(), &[name]),
    };
    let reason = format!("by its {}s the list is not ranked best first; sort it", role.word());
    let error = Error::value(reason).in_column(name).hint(hint(role).because("to rank by them"));
    match role {
        Role::Score => error.hint(hint(Role::Distance).because("if lower is better")),
        _ => error,
    }
}

/// Two columns of one long ranking. Equal values contradict nothing.
pub fn agree(first: &[f64], second: &[f64], pairs: &mut Vec<(f64, f64)>) -> bool {
    let falls = |scores: &[f64]| scores.is_sorted_by(|a, b| a >= b);
    if falls(first) && falls(second) {
        return true;
    }
    pairs.clear();
    pairs.extend(
        first
            .iter()
            .copied()
            .zip(second.iter().copied())
            .filter(|(a, b)| !a.is_nan() && !b.is_nan()),
    );
    pairs.sort_unstable_by(|a, b| a.partial_cmp(b).expect("NaN was left out"));
    pairs.is_sorted_by(|a, b| a.1 <= b.1)
}

/// For pairs of integers: how many lists have a target first in a pair, and how many second.
pub fn pair_hits(
    lists: &Lists<'_>,
    numbers: &[f64],
    cases: &Cases<'_>,
    first_case: usize,
) -> Option<[u64; 2]> {
    let targets = &cases.targets.lists;
    let mut hits = None;
    for row in 0..lists.len() {
        let own = &numbers[lists.bounds.of(row)];
        if own.iter().all(|number| number.fract() == 0.0) {
            let is_target = |id| targets.ids.contains(targets.bounds.of(first_case + row), id);
            let [first, second] = hits.get_or_insert([0, 0]);
            *first += u64::from(lists.row(row).any(is_target));
            *second += u64::from(own.iter().any(|&number| is_target(Id::Int(number as i128))));
        }
    }
    hits
}

/// Finds an id that stands twice in one list.
pub struct RepeatFinder {
    /// Places among the ids, plus one. Those before the current list count as free.
    slots: Vec<u32>,
}

impl RepeatFinder {
    pub fn new(lists: &Lists<'_>) -> Self {
        let longest = lists.bounds.longest();
        Self {
            slots: vec![
                0;
                (if longest > 4096 { 2 } else { 16 } * longest).next_power_of_two().max(2)
            ],
        }
    }

    /// Rows must be asked for in rising order. Returns the place of the second of the two.
    #[inline]
    pub fn find(&mut self, lists: &Lists<'_>, row: usize, padding: &Padding) -> Option<usize> {
        let (ids, span) = (&lists.ids, lists.bounds.of(row));
        let is_real = |at: usize| !padding.contains(ids.get(at), ids);
        let hasher = FixedState::default();
        match ids.as_signed() {
            Some(values) => self.find_by(
                span,
                |at| hasher.hash_one(values[at]),
                |a, b| values[a] == values[b],
                is_real,
            ),
            None => {
                let hash = |at: usize| {
                    ids.stored_text(at)
                        .map_or_else(|| hasher.hash_one(ids.get(at)), |text| hasher.hash_one(text))
                };
                self.find_by(span, hash, |a, b| ids.is_same(a, ids, b), is_real)
            }
        }
    }

    #[inline(always)]
    fn find_by(
        &mut self,
        span: std::ops::Range<usize>,
        hash: impl Fn(usize) -> u64,
        is_same: impl Fn(usize, usize) -> bool,
        is_real: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let mask = self.slots.len() - 1;
        for at in span.clone() {
            let mut slot = hash(at) as usize & mask;
            while self.slots[slot] as usize > span.start {
                if is_same(self.slots[slot] as usize - 1, at) {
                    if is_real(at) {
                        return Some(at);
                    }
                    break;
                }
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = at as u32 + 1;
        }
        None
    }
}

pub fn listed_twice(id: Id<'_>) -> Error {
    Error::value(format!(
        "item {id} is in the ranking twice; was a part written twice, or does the key have another \
         part, such as a model or a step?"
    ))
    .hint(Hint::column("key", &["NAME", "NAME"]).because("to name all parts of the key"))
}
