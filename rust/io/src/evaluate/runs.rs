//! The groups that columns of the predictions put the rankings in.
//!
//! A group is of one run, such as a model, and of one segment, such as a country. Each run is to
//! rank every key, and has its own depth. A key is in the segment that its rankings are listed in.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Mutex;

use arrow_array::ArrayRef;
use foldhash::HashMap;
use ranktally_core::ids::{Id, Ids, Index, Keys};
use ranktally_core::{Depth, Error, Hint, Result, Runner};

use crate::cells::{Column, ColumnSpec};
use crate::join::{Claims, DeferredChecks, Labels};
use crate::layout::RankingLayout;
use crate::tables::decode_column;

/// The rows that have each value, in no order.
pub fn partition<T: Copy + Eq + Hash>(values: &[T]) -> Vec<(T, Vec<usize>)> {
    let mut parts = HashMap::<_, Vec<_>>::default();
    let mut start = 0;
    for same in values.chunk_by(|a, b| a == b) {
        parts.entry(same[0]).or_default().extend(start..start + same.len());
        start += same.len();
    }
    parts.into_iter().collect()
}

pub struct RankingGroups<'a> {
    layout: &'a RankingLayout,
    pub labels: Labels,
    runs: Labels,
    depths: Mutex<HashMap<u32, Depth>>,
}

/// Cases that lack a ranking, each with the group that it is lacking from.
#[derive(Default)]
pub struct Missing {
    pub cases: Vec<u32>,
    /// Empty if the rankings are in no groups.
    pub groups: Vec<u32>,
    pub checks: DeferredChecks,
}

/// The claims of one segment on 64 cases.
#[derive(Default)]
struct Segment {
    /// One of its groups.
    group: Option<u32>,
    listed: u64,
    by_run: HashMap<u32, u64>,
}

/// The bits that any of the words has, and those that several have.
fn in_any_and_several(words: impl Iterator<Item = u64>) -> (u64, u64) {
    words.fold((0, 0), |(any, several), word| (any | word, several | any & word))
}

impl<'a> RankingGroups<'a> {
    pub fn new(layout: &'a RankingLayout) -> Self {
        let (labels, runs) = (Labels::new(layout.labels.len()), Labels::new(layout.runs.len()));
        Self { layout, labels, runs, depths: Mutex::default() }
    }

    /// Adds runs that the rows at hand may lack. `specs` are those of the labels.
    pub fn expect_runs(
        &self,
        arrays: &[ArrayRef],
        specs: &[ColumnSpec],
        runner: &Runner<'_>,
    ) -> Result<()> {
        let decode = |(array, &at): (_, &usize)| {
            decode_column(array, &ColumnSpec { path: Vec::new(), ..specs[at].clone() })
        };
        let columns: Vec<_> =
            arrays.iter().zip(&self.layout.runs).map(decode).collect::<Result<_>>()?;
        for (column, &at) in columns.iter().zip(&self.layout.runs) {
            self.labels.mark(at, column.marks);
        }
        self.runs.number(columns, runner).map(drop)
    }

    /// Takes the columns of the labels, and returns each row's group.
    pub fn number(
        &self,
        columns: &mut impl Iterator<Item = Column>,
        runner: &Runner<'_>,
    ) -> Result<Vec<u32>> {
        self.labels.number(columns.take(self.layout.labels.len()).collect(), runner)
    }

    /// The run of each group, which is 0 if no column names runs.
    fn runs_of(&self, groups: &[u32]) -> Vec<u32> {
        let runs = self.labels.take(&self.layout.runs, groups);
        (0..groups.len()).map(|at| self.runs.add(runs.get(at))).collect()
    }

    /// `depth_of` gives the depth of some of the rankings, whose groups are `groups`.
    pub fn note_depths(
        &self,
        groups: &[u32],
        depth_of: impl Fn(&[usize]) -> Result<Depth>,
    ) -> Result<()> {
        if self.layout.runs.is_empty() {
            return Ok(());
        }
        let (groups, rows): (Vec<_>, Vec<_>) = partition(groups).into_iter().unzip();
        for (run, parts) in partition(&self.runs_of(&groups)) {
            let depth = depth_of(&Vec::from_iter(parts.iter().flat_map(|&at| &rows[at]).copied()))?;
            self.depths.lock().unwrap().entry(run).or_default().merge(depth);
        }
        Ok(())
    }

    /// The depth of the group's run, if runs have one of their own.
    pub fn depth(&self, group: u32) -> Option<Depth> {
        let depths = self.depths.lock().unwrap();
        (!depths.is_empty())
            .then(|| depths.get(&self.runs_of(&[group])[0]).copied().unwrap_or_default())
    }

    /// How a message names the group's run, after a key.
    pub fn describe_run(&self, group: Option<u32>) -> String {
        match group.filter(|_| !self.layout.runs.is_empty()) {
            Some(group) => {
                format!(" in the run {}", self.labels.take(&self.layout.runs, &[group]).get(0))
            }
            None => String::new(),
        }
    }

    fn segment_columns(&self) -> Vec<usize> {
        (0..self.layout.labels.len()).filter(|at| !self.layout.runs.contains(at)).collect()
    }

    fn run_names(&self) -> Vec<&str> {
        self.layout.runs.iter().map(|&at| self.layout.labels[at].as_str()).collect()
    }

    /// The keys of `index` that some run has no ranking for. One that no run has is in a segment
    /// whose labels are empty.
    pub fn find_missing(&self, index: &Index, claims: &Claims) -> Missing {
        if self.layout.labels.is_empty() {
            return Missing { cases: claims.unclaimed(index.len()), ..Missing::default() };
        }
        let groups: Vec<_> = (0..self.labels.len() as u32).collect();
        let (run_of, segments) =
            (self.runs_of(&groups), self.labels.take(&self.segment_columns(), &groups));
        let mut numbers = Index::new(segments.parts(), groups.len());
        let segment_of = numbers.add_all(&segments.columns, 0..groups.len());
        let runs = self.runs.len().max(1) as u32;

        let words = claims.by_word(index.len());
        let mut missing = Missing { checks: self.check_runs(&words), ..Missing::default() };
        let mut known_groups = HashMap::default();
        for (word, claimed) in words.into_iter().enumerate() {
            let mut segments = BTreeMap::<_, Segment>::new();
            for (group, bits) in claimed {
                let segment = segments.entry(Some(segment_of[group as usize])).or_default();
                segment.group = Some(group);
                segment.listed |= bits;
                segment.by_run.insert(run_of[group as usize], bits);
            }
            let (listed, in_several) = in_any_and_several(segments.values().map(|own| own.listed));
            if in_several != 0 && !self.layout.are_runs_named {
                let place = in_several.trailing_zeros();
                let holders = segments.values().filter(|own| own.listed >> place & 1 == 1);
                let error = self.ask_if_run(&Vec::from_iter(holders.filter_map(|own| own.group)));
                let error = error.in_case(64 * word + place as usize);
                let error =
                    error.with_key(|case| Some(index.key(case).to_string())).locate(|_| None);
                return Missing {
                    checks: DeferredChecks::with_problem(Some(error)),
                    ..Missing::default()
                };
            }
            let cases = u64::MAX >> (64 - (index.len() - 64 * word).min(64));
            segments.entry(None).or_default().listed = cases & !listed;
            for (number, segment) in segments {
                for run in 0..runs {
                    let lacking = segment.listed & !segment.by_run.get(&run).unwrap_or(&0);
                    let places = lacking.trailing_zeros()..64 - lacking.leading_zeros();
                    for place in places.filter(|place| lacking >> place & 1 == 1) {
                        let group = known_groups.entry((number, run));
                        missing
                            .groups
                            .push(*group.or_insert_with(|| self.group_of(segment.group, run)));
                        missing.cases.push(64 * word as u32 + place);
                    }
                }
            }
        }
        missing
    }

    /// A column in which no key has two values could divide the keys, as arms and folds do.
    /// `words` are those of [`Claims::by_word`].
    fn check_runs(&self, words: &[Vec<(u32, u64)>]) -> DeferredChecks {
        let mut checks = DeferredChecks::default();
        if self.layout.are_runs_named {
            return checks;
        }
        let (labels, runs) = (self.labels.values(), self.runs.values());
        for (&at, values) in self.layout.runs.iter().zip(&runs.columns) {
            let has_key_with_two_values = |claimed: &Vec<(u32, u64)>| {
                let mut by_value = HashMap::<_, u64>::default();
                for &(group, bits) in claimed {
                    *by_value.entry(labels.columns[at].get(group as usize)).or_default() |= bits;
                }
                in_any_and_several(by_value.into_values()).1 != 0
            };
            let name = &self.layout.labels[at];
            if words.iter().any(has_key_with_two_values) {
                checks.run_columns.insert(name.clone(), None);
            } else if values.iter().min() != values.iter().max() {
                checks.run_columns.insert(name.clone(), Some(self.ask_if_segment(name)));
            }
        }
        checks
    }

    /// The group of a run, in the segment of another group or else in the empty one.
    fn group_of(&self, other: Option<u32>, run: u32) -> u32 {
        let mut label = vec![Ids::from_iter([Id::Text(b"")]); self.layout.labels.len()];
        let (segment, runs) = (self.segment_columns(), &self.layout.runs);
        let mut set = |places: &[usize], values: Keys| {
            places.iter().zip(values.columns).for_each(|(&at, value)| label[at] = value);
        };
        if let Some(other) = other {
            set(&segment, self.labels.take(&segment, &[other]));
        }
        if (run as usize) < self.runs.len() {
            set(runs, self.runs.take(&Vec::from_iter(0..runs.len()), &[run]));
        }
        self.labels.add(Keys::new(label).get(0))
    }

    /// For a key that has rankings in these `groups`, which are of different segments.
    fn ask_if_run(&self, groups: &[u32]) -> Error {
        let columns = self.segment_columns();
        let labels = self.labels.take(&columns, groups);
        let differs = |(ids, _): &(&Ids<'_>, _)| ids.iter().min() != ids.iter().max();
        let (_, at) =
            labels.columns.iter().zip(columns).find(differs).expect("the segments differ");
        let (name, runs) = (self.layout.labels[at].as_str(), self.run_names());
        let more = Hint::column("run", &[&runs[..], &[name]].concat());
        Error::value("the key has a ranking for each of several values")
            .in_column(name)
            .hint(more.because("if each value is to rank every key, as a model is"))
            .hint(Hint::column("run", &runs).because("to count a key only where it is listed"))
    }

    fn ask_if_segment(&self, name: &str) -> Error {
        let all = self.run_names();
        let others: Vec<_> = all.iter().filter(|own| **own != name).collect();
        Error::value("no key has rankings for two of its values")
            .in_column(name)
            .hint(Hint::column("run", &others).because("if each key has one, as in an A/B test"))
            .hint(Hint::column("run", &all).because("if each value is to rank every key"))
    }
}
