//! Makes a group of the cases that have the same values in the columns of `by`.

use foldhash::HashMap;
use ranktally_core::ids::Keys;
use ranktally_core::metrics::Tally;
use ranktally_core::{Depth, Ranks, Result};
use serde_json::Value;

use super::runs::partition;
use super::sink::{Collected, GroupId};
use super::work::Work;
use crate::join::Labels;
use crate::layout::LabelPlace;
use crate::options::Spelling;

#[derive(Default)]
pub struct Group {
    /// Its value in each column of `by`.
    pub label: Vec<Value>,
    /// It has no cases if they went to the tally.
    pub ranks: Ranks,
    pub tally: Option<Tally>,
    /// Each case's value in the other columns of labels.
    pub labels: Keys,
}

/// What is known of a group before its cases are taken.
#[derive(Default)]
struct Members {
    cases: Vec<usize>,
    tally: Option<Tally>,
    depth: Depth,
    unmatched: u64,
}

/// Without `by`, there is one group.
pub fn split(work: &Work<'_>, target_labels: &Labels, all: Collected) -> Result<Vec<Group>> {
    let (by, others) = work.plan.layout.labels.split_at(work.options.group_by);
    let side = |place: LabelPlace| -> (&Labels, usize, fn(&GroupId) -> u32) {
        match place {
            LabelPlace::Rankings(at) => (&work.groups.labels, at, |id| id.ranking),
            LabelPlace::Targets(at) => (target_labels, at, |id| id.target),
        }
    };
    if work.options.spelling != Spelling::Text {
        for (&place, name) in work.plan.layout.labels.iter().zip(&work.options.labels) {
            let (labels, at, _) = side(place);
            labels.check_spelling(at).map_err(|error| error.in_column(name))?;
        }
    }
    let values: Vec<_> = by
        .iter()
        .map(|&place| side(place))
        .map(|(labels, at, of)| (labels.typed(at), of))
        .collect();
    let label = |id| Vec::from_iter(values.iter().map(|(own, of)| own[of(&id) as usize].clone()));

    let mut groups = HashMap::<_, Members>::default();
    if by.is_empty() {
        groups.insert(Vec::new(), Members::default());
    }
    let depth_of = |id: GroupId| work.groups.depth(id.ranking).unwrap_or(all.depth);
    for (id, cases) in partition(&all.groups) {
        let members = groups.entry(label(id)).or_default();
        members.cases.extend(cases);
        members.depth.merge(depth_of(id));
    }
    for (&id, tally) in &all.tallies {
        let members = groups.entry(label(id)).or_default();
        members.tally.get_or_insert_with(|| tally.emptied()).merge(tally)?;
        members.depth.merge(depth_of(id));
    }
    // A ranking with no target has none of the targets' labels.
    if by.iter().all(|place| matches!(place, LabelPlace::Rankings(_))) {
        for (&ranking, count) in &all.unmatched {
            groups.entry(label(GroupId { ranking, target: 0 })).or_default().unmatched += count;
        }
    }

    let mut whole = all.ranks;
    let finish = |(label, mut members): (Vec<Value>, Members)| {
        let depth = if by.is_empty() { all.depth } else { members.depth };
        let notes = Ranks { depth, unmatched: members.unmatched, ..Ranks::default() };
        if let Some(empty) = work.tally {
            let mut tally = members.tally.unwrap_or_else(|| empty.emptied());
            tally.set_depth(depth);
            tally.add(&notes, work.runner)?;
            return Ok(Group { label, tally: Some(tally), ..Group::default() });
        }
        members.cases.sort_unstable();
        let ranks = match by.is_empty() {
            true => std::mem::take(&mut whole),
            false => whole.take(members.cases.iter().copied()),
        };
        let mut labels = Keys::default();
        for (own, at, of) in others.iter().map(|&place| side(place)) {
            let numbers = Vec::from_iter(members.cases.iter().map(|&case| of(&all.groups[case])));
            labels.columns.extend(own.take(&[at], &numbers).columns);
        }
        let ranks = Ranks { depth, unmatched: members.unmatched, ..ranks };
        Ok(Group { label, ranks, tally: None, labels })
    };
    groups.into_iter().map(finish).collect()
}
