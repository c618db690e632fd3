//! Where each row is a case, finds rows that only look like cases of their own.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Mutex;

use foldhash::quality::FixedState;
use ranktally_core::ids::{Id, Keys, Lists};
use ranktally_core::{Error, Hint, Result};

use super::work::Work;
use crate::cells::ColumnSpec;
use crate::join::DeferredChecks;

fn hash_of<'a>(ids: impl Iterator<Item = Id<'a>>) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    ids.for_each(|id| id.hash(&mut hasher));
    hasher.finish()
}

/// `values` are those of the columns that name a run, such as a model.
pub fn note_runs(work: &Work<'_>, values: &Keys) {
    for (ids, spec) in values.columns.iter().zip(&work.plan.rankings.constants) {
        let extremes = ids.iter().min().into_iter().chain(ids.iter().max());
        let shown = extremes.map(|id| id.to_string()).collect();
        work.note(DeferredChecks {
            runs: [(spec.name.clone(), shown)].into(),
            ..DeferredChecks::default()
        });
    }
}

/// The same for a matrix, whose runs are its `name=value` folders.
pub fn note_folder_runs(work: &Work<'_>) {
    let values = |spec: &ColumnSpec| {
        let values = work.tables.predictions.folder_values(&spec.name);
        values.map(|value| Id::from_text(value.as_bytes())).collect()
    };
    note_runs(work, &Keys::new(work.plan.rankings.constants.iter().map(values).collect()));
}

#[derive(Default)]
pub struct Repeats(Mutex<State>);

#[derive(Default)]
struct State {
    /// For each part, a sum over its rows of a hash of the key and the targets.
    fingerprints: HashMap<usize, u64>,
    /// The hashes of each row's key and of its targets, for as long as no list has two ids.
    singles: Vec<(u64, u64)>,
    has_long_list: bool,
}

impl Repeats {
    /// `has_long_list` says that some of these rows rank several items.
    pub fn add_cases(
        &self,
        work: &Work<'_>,
        part: usize,
        (keys, groups): (&Keys, &[u32]),
        has_long_list: bool,
        targets: &Lists<'_>,
    ) {
        let has_parts = work.tables.predictions.parts() > 1;
        let mut hashes = Vec::new();
        if !keys.is_absent() && (has_parts || !has_long_list) {
            let hash_of_key = |row: usize| {
                let group = groups.get(row).map(|&group| Id::Int(group.into()));
                hash_of(keys.get(row).parts().chain(group))
            };
            hashes.extend(
                (0..targets.len()).map(|row| (hash_of_key(row), hash_of(targets.row(row)))),
            );
        }
        let state = &mut *self.0.lock().unwrap();
        if has_parts && !hashes.is_empty() {
            let sum = state.fingerprints.entry(part).or_default();
            *sum = hashes
                .iter()
                .fold(*sum, |sum, both| sum.wrapping_add(FixedState::default().hash_one(both)));
        }
        state.has_long_list |= has_long_list;
        if state.has_long_list {
            state.singles = Vec::new();
        } else {
            state.singles.extend(hashes);
        }
    }

    pub fn check(self, work: &Work<'_>) -> Result<()> {
        let mut state = self.0.into_inner().unwrap();
        let (table, columns) = (&work.tables.predictions, &work.plan.rankings);
        let each_row_is_a_case = Hint::no_column("key").because("if each row is a case of its own");
        let mut parts: Vec<_> =
            state.fingerprints.into_iter().map(|(part, sum)| (sum, part)).collect();
        parts.sort_unstable();
        if let Some(two) = parts.windows(2).find(|two| two[0].0 == two[1].0) {
            let [first, second] = [0, 1].map(|at| table.part_name(two[at].1).unwrap_or_default());
            let reason = format!(
                "it has the same keys and targets as {first}, so its cases would count twice; \
                 drop one"
            );
            return Err(Error::value(reason).in_file(second).hint(each_row_is_a_case));
        }
        // In a long table with no known order, each key has several rows, all with one target.
        let rows = state.singles.len();
        state.singles.sort_unstable();
        state.singles.dedup();
        let has_one_target_per_key = state.singles.windows(2).all(|two| two[0].0 != two[1].0);
        if let Some(spec) =
            columns.items.first().filter(|_| state.singles.len() < rows && has_one_target_per_key)
        {
            let reason = format!(
                "each row of '{}' has one id, and rows repeat their key and target, so they could \
                 be one ranking with a row for each item",
                spec.name
            );
            let long = |order: &str| {
                Hint::column("item", &[&spec.name])
                    .and_column(order, &["NAME"])
                    .because("if they are")
            };
            return Err(Error::value(reason).hints([
                long("score"),
                long("rank"),
                each_row_is_a_case,
            ]));
        }
        Ok(())
    }
}
