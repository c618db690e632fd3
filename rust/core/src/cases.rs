//! Which targets each case has, once padding, gains, exclusions and the user's choices are applied.

use foldhash::fast::RandomState;
use hashbrown::HashSet;

use crate::ids::{Id, IdSet, Lists, Types};
use crate::padding::Padding;
use crate::slots::append_sparse;
use crate::{Error, Hint, Result, UNSEEN, bail, choose};

/// Up to this many targets, looking for each in turn is quicker than looking up each item.
pub const FEW_TARGETS: usize = 16;

/// What to do with a target that cannot be ranked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    #[default]
    Error,
    /// Rank it after all. Only for excluded targets.
    Keep,
    Miss,
    Skip,
}

impl Choice {
    pub fn parse(option: &str, given: &str) -> Result<Self> {
        let all = [
            ("error", Self::Error),
            ("miss", Self::Miss),
            ("skip", Self::Skip),
            ("keep", Self::Keep),
        ];
        choose(option, given, if option == "on_excluded" { &all } else { &all[..3] })
    }
}

/// How the grades of a target that is listed once or several times become its gain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gains {
    /// Its positive grades must be equal.
    #[default]
    AsGiven,
    Max,
    Sum,
    /// 1 for every target.
    Binary,
    /// 2^grade - 1, of its highest grade.
    Exp,
}

impl Gains {
    pub fn parse(given: &str) -> Result<Self> {
        let all =
            [("max", Self::Max), ("sum", Self::Sum), ("binary", Self::Binary), ("exp", Self::Exp)];
        choose("gains", given, &all)
    }

    fn of_grade(self, grade: f64) -> f64 {
        match self {
            Self::Binary => 1.0,
            Self::Exp => (grade.exp2() - 1.0).max(f64::MIN_POSITIVE),
            Self::AsGiven | Self::Max | Self::Sum => grade,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub ignore: IdSet,
    pub padding: Padding,
    pub on_excluded: Choice,
    pub on_unknown: Choice,
    /// Refuse an id that is absent where another spelling of its number is there.
    pub check_spelling: bool,
    pub gains: Gains,
    /// The lowest grade of a target, once its repeats are merged. It must be above 0 in any case.
    pub min_gain: f64,
    /// A case that is given no target is a miss, and is not left out.
    pub counts_empty: bool,
}

impl Rules {
    /// Whether ids with no grades are simply a case's targets, each with a gain of 1.
    pub fn keeps_plain_targets(&self) -> bool {
        self.min_gain <= 1.0 && self.gains != Gains::Sum && !self.counts_empty
    }
}

/// A row that is one [`Id::Pad`] and no more is a lone -1, which is an unknown target.
#[derive(Clone, Debug, Default)]
pub struct Targets<'a> {
    pub lists: Lists<'a>,
    /// One for each id, or empty if every gain is 1.
    pub gains: Vec<f64>,
}

impl Targets<'_> {
    pub fn append(&mut self, other: &Targets<'_>) {
        append_sparse(
            &mut self.gains,
            self.lists.ids.len(),
            &other.gains,
            other.lists.ids.len(),
            1.0,
        );
        self.lists.append(&other.lists);
    }

    pub fn take(&self, rows: impl Iterator<Item = usize> + Clone) -> Targets<'static> {
        let mut gains = Vec::new();
        if !self.gains.is_empty() {
            rows.clone()
                .for_each(|row| gains.extend_from_slice(&self.gains[self.lists.bounds.of(row)]));
        }
        Targets { lists: self.lists.take(rows), gains }
    }

    /// For rows that were sequences, in which a sole -1 is padding like any other.
    pub fn padded(lists: Lists<'_>) -> Targets<'_> {
        let is_lone_pad = |row| lists.bounds.of(row).len() == 1 && lists.row(row).eq([Id::Pad]);
        if !(0..lists.len()).any(is_lone_pad) {
            return Targets { lists, gains: Vec::new() };
        }
        let mut kept = Lists::default();
        kept.ids.types = lists.ids.types;
        for row in 0..lists.len() {
            lists.row(row).filter(|&id| id != Id::Pad).for_each(|id| kept.ids.push(id));
            kept.end_row();
        }
        Targets { lists: kept, gains: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    pub id: Id<'a>,
    pub gain: f64,
    /// False if the target counts as a miss wherever it stands.
    pub rankable: bool,
    pub excluded: bool,
}

/// The items that can be ranked.
pub trait Catalog {
    fn has(&self, id: Id<'_>) -> bool;
    /// The error for a target that is not among them.
    fn unknown(&self, id: Id<'_>) -> Error;
}

/// Lists can hold any id.
pub struct AnyItem;

impl Catalog for AnyItem {
    fn has(&self, id: Id<'_>) -> bool {
        id != Id::Pad
    }

    fn unknown(&self, id: Id<'_>) -> Error {
        Error::value(format!("target {id} is padding, not an item"))
    }
}

#[derive(Clone, Copy)]
pub struct Cases<'a> {
    pub targets: &'a Targets<'a>,
    pub exclude: Option<&'a Lists<'a>>,
    pub rules: &'a Rules,
}

pub fn check_lengths(what: &str, rows: usize, targets: usize) -> Result<()> {
    if rows != targets {
        bail!("{what} has {rows} rows but targets has {targets}; give one of each per case");
    }
    Ok(())
}

impl<'a> Cases<'a> {
    pub fn len(&self) -> usize {
        self.targets.lists.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Checks that the arguments agree with each other and with the ids of the ranked `items`.
    pub fn check(&self, items: (&str, Types)) -> Result<()> {
        if let Some(exclude) = self.exclude {
            check_lengths("exclude", exclude.len(), self.len())?;
        }
        Types::check(&[
            items,
            ("targets", self.targets.lists.ids.types),
            ("exclude", self.exclude.map(|lists| lists.ids.types).unwrap_or_default()),
            ("ignore", self.rules.ignore.ids().types),
        ])
    }

    /// Refuses a list that lacks a target but has another spelling of its number. `places` has
    /// `UNSEEN` for each of `targets` that was not found.
    pub fn check_spelling(
        &self,
        lists: &Lists<'_>,
        row: usize,
        targets: &[Target<'_>],
        places: &[u32],
    ) -> Result<()> {
        let may_differ = lists.ids.may_spell_differently(&self.targets.lists.ids);
        if !(self.rules.check_spelling && may_differ && places.contains(&UNSEEN)) {
            return Ok(());
        }
        let absent = targets.iter().zip(places).filter(|(_, place)| **place == UNSEEN);
        let mut absent: Vec<_> =
            absent.map(|(target, _)| (target.id.as_number(), target.id)).collect();
        absent.sort_unstable();
        for id in lists.row(row) {
            if let Ok(at) = absent.binary_search_by_key(&id.as_number(), |&(number, _)| number) {
                return Err(absent[at].1.spelled_differently(id));
            }
        }
        Ok(())
    }

    pub fn removes_items(&self) -> bool {
        self.exclude.is_some() || !self.rules.ignore.is_empty()
    }

    pub fn has_one_target_each(&self) -> bool {
        self.targets.lists.is_one_each()
            && self.targets.gains.is_empty()
            && self.rules.keeps_plain_targets()
    }

    pub fn excluded(&self, case: usize) -> impl Iterator<Item = Id<'a>> + use<'a> {
        self.exclude.into_iter().flat_map(move |lists| lists.row(case))
    }

    /// Fills `found` with the case's targets, sorted by id.
    pub fn resolve(
        &self,
        case: usize,
        catalog: &impl Catalog,
        found: &mut Vec<Target<'a>>,
    ) -> Result<()> {
        found.clear();
        self.collect(case, found).map_err(|error| error.in_case(case))?;
        if found.is_empty() && self.rules.counts_empty {
            found.push(Target { id: Id::Pad, gain: 0.0, rankable: false, excluded: false });
            return Ok(());
        }
        self.apply_choices(case, catalog, found).map_err(|error| error.in_case(case))
    }

    fn collect(&self, case: usize, found: &mut Vec<Target<'a>>) -> Result<()> {
        let Targets { lists, gains } = self.targets;
        let row = lists.bounds.of(case);
        for index in row.clone() {
            let (id, gain) = (lists.ids.get(index), gains.get(index).copied().unwrap_or(1.0));
            if !gain.is_finite() {
                bail!("target {id} has the gain {gain}; a gain must be a finite number");
            }
            let is_lone_minus_one = id == Id::Pad && row.len() == 1;
            let counts = gain > 0.0 || self.rules.gains == Gains::Sum;
            if counts && (is_lone_minus_one || !self.rules.padding.contains(id, &lists.ids)) {
                found.push(Target { id, gain, rankable: true, excluded: false });
            }
        }
        if found.len() > 1 {
            self.merge_repeats(found)?;
        }
        if self.rules.gains == Gains::AsGiven && self.rules.min_gain <= 0.0 {
            return Ok(());
        }
        // A grade of 0.7 that was stored as float32 is a little less than 0.7.
        let is_enough = |gain: f64| {
            gain >= self.rules.min_gain || gain == f64::from(self.rules.min_gain as f32)
        };
        found.retain(|target| target.gain > 0.0 && is_enough(target.gain));
        for target in found {
            target.gain = self.rules.gains.of_grade(target.gain);
            if !target.gain.is_finite() {
                bail!(
                    "the gain of target {} is too large for a float; use lower grades",
                    target.id
                );
            }
        }
        Ok(())
    }

    fn merge_repeats(&self, found: &mut Vec<Target<'a>>) -> Result<()> {
        // With the grades in order too, their sum does not depend on the order of the rows.
        found.sort_unstable_by(|a, b| a.id.cmp(&b.id).then_with(|| b.gain.total_cmp(&a.gain)));
        let differ = |two: &&[Target<'_>]| two[0].gain != two[1].gain && two[0].id == two[1].id;
        if self.rules.gains == Gains::AsGiven
            && let Some([a, b]) = found.windows(2).find(differ)
        {
            let reason =
                format!("target {} has two gains, {} and {}; keep one", a.id, b.gain, a.gain);
            return Err(Error::value(reason)
                .hint(Hint::set("gains", "max").because("to take the highest"))
                .hint(Hint::set("gains", "sum").because("to add them up")));
        }
        found.dedup_by(|repeat, first| {
            if repeat.id == first.id && self.rules.gains == Gains::Sum {
                first.gain += repeat.gain;
            }
            repeat.id == first.id
        });
        Ok(())
    }

    fn apply_choices(
        &self,
        case: usize,
        catalog: &impl Catalog,
        found: &mut Vec<Target<'a>>,
    ) -> Result<()> {
        if let Some(lists) = self.exclude.filter(|_| found.len() <= FEW_TARGETS) {
            for target in found.iter_mut() {
                target.excluded = lists.ids.contains(lists.bounds.of(case), target.id);
            }
        } else {
            for id in self.excluded(case) {
                if let Ok(index) = found.binary_search_by_key(&id, |target| target.id) {
                    found[index].excluded = true;
                }
            }
        }
        let mut kept = 0;
        for index in 0..found.len() {
            let target = found[index];
            let unknown = !catalog.has(target.id) || self.rules.ignore.contains(target.id);
            let choice = match (unknown, target.excluded) {
                (true, _) => self.rules.on_unknown,
                (false, true) => self.rules.on_excluded,
                (false, false) => Choice::Keep,
            };
            match choice {
                Choice::Error => return Err(refusal(target.id, unknown, catalog)),
                Choice::Skip => continue,
                Choice::Keep | Choice::Miss => {}
            }
            found[kept] = Target { rankable: choice == Choice::Keep, ..target };
            kept += 1;
        }
        found.truncate(kept);
        Ok(())
    }
}

fn refusal(id: Id<'_>, unknown: bool, catalog: &impl Catalog) -> Error {
    if !unknown {
        return Error::value(format!("target {id} is among the case's excluded ids"))
            .hint(Hint::set("on_excluded", "miss").because("to count a miss"))
            .hint(Hint::set("on_excluded", "skip").because("to leave it out"))
            .hint(Hint::set("on_excluded", "keep").because("to rank it, which raises the figure"));
    }
    let error = match catalog.has(id) {
        true => Error::value(format!("target {id} is an ignored id")),
        false => catalog.unknown(id),
    };
    error
        .hint(Hint::set("on_unknown", "miss").because("to count unknown targets as misses"))
        .hint(Hint::set("on_unknown", "skip").because("to leave them out"))
}

/// The ids that are taken out of one case's list: its exclusions, and the ignored ids.
pub(crate) struct Removals<'a> {
    cases: &'a Cases<'a>,
    /// Each exclusion, and with `check_spelling` the number of each that is oddly spelled.
    excluded: HashSet<Id<'a>, RandomState>,
    numbers: HashSet<Id<'a>, RandomState>,
    case: usize,
}

impl<'a> Removals<'a> {
    pub fn new(cases: &'a Cases<'a>) -> Self {
        Self { cases, excluded: HashSet::default(), numbers: HashSet::default(), case: 0 }
    }

    pub fn start(&mut self, case: usize) {
        self.case = case;
        for set in [&mut self.excluded, &mut self.numbers] {
            set.clear();
            set.shrink_to(1024);
        }
        self.excluded.extend(self.cases.excluded(case));
        let has_odd_number = self.cases.exclude.is_some_and(|lists| lists.ids.has_odd_number());
        if self.cases.rules.check_spelling && has_odd_number {
            self.numbers.extend(self.cases.excluded(case).map(Id::as_number));
        }
    }

    /// Fails if only another spelling of the id's number is taken out.
    #[inline]
    pub fn contains(&self, id: Id<'_>) -> Result<bool> {
        let rules = self.cases.rules;
        if self.excluded.contains(&id) || rules.ignore.contains(id) {
            return Ok(true);
        }
        if !rules.check_spelling {
            return Ok(false);
        }
        let number = id.as_number();
        let is_odd = number != id;
        let mut twin = None;
        if self.numbers.contains(&number) || is_odd && self.excluded.contains(&number) {
            twin = self.cases.excluded(self.case).find(|other| other.as_number() == number);
        } else if is_odd || rules.ignore.ids().has_odd_number() {
            twin = rules.ignore.find_as_number(id);
        }
        twin.map_or(Ok(false), |twin| Err(twin.spelled_differently(id)))
    }
}
