//! Which targets each case has, once padding, gains, exclusions and the user's choices are applied.

use crate::ids::{Id, IdSet, Lists, Types};
use crate::slots::append_sparse;
use crate::{Error, Result, bail, choose};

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

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub ignore: IdSet,
    pub on_excluded: Choice,
    pub on_unknown: Choice,
    /// Refuse a target that is absent when another spelling of its number is there.
    pub check_spelling: bool,
}

/// A row that is one padding id and no more is a lone -1, which is an unknown target.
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
    /// Why an id is not among them, and how to mend that.
    fn explain(&self) -> String;
}

/// Lists can hold any id.
pub struct AnyItem;

impl Catalog for AnyItem {
    fn has(&self, id: Id<'_>) -> bool {
        id != Id::Pad
    }

    fn explain(&self) -> String {
        "is padding, not an item".into()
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

    pub fn removes_items(&self) -> bool {
        self.exclude.is_some() || !self.rules.ignore.is_empty()
    }

    pub fn has_one_target_each(&self) -> bool {
        self.targets.lists.is_one_each() && self.targets.gains.is_empty()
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
        self.collect(case, found)
            .and_then(|()| self.apply_choices(case, catalog, found))
            .map_err(|error| error.in_case(case))
    }

    fn collect(&self, case: usize, found: &mut Vec<Target<'a>>) -> Result<()> {
        let Targets { lists, gains } = self.targets;
        let row = lists.bounds.of(case);
        for index in row.clone() {
            let (id, gain) = (lists.ids.get(index), gains.get(index).copied().unwrap_or(1.0));
            if !gain.is_finite() {
                bail!("target {id} has the gain {gain}; a gain must be a finite number");
            }
            if gain > 0.0 && (id != Id::Pad || row.len() == 1) {
                found.push(Target { id, gain, rankable: true, excluded: false });
            }
        }
        if found.len() > 1 {
            found.sort_unstable_by_key(|target| target.id);
            let clash =
                found.windows(2).find(|two| two[0].id == two[1].id && two[0].gain != two[1].gain);
            if let Some([a, b]) = clash {
                bail!("target {} has two gains, {} and {}; keep one", a.id, a.gain, b.gain);
            }
            found.dedup_by_key(|target| target.id);
        }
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
        return Error::value(format!(
            "target {id} is among the case's excluded ids. Use on_excluded=\"keep\" to rank it \
             anyway, on_excluded=\"miss\" to count a miss, or on_excluded=\"skip\" to leave it out"
        ));
    }
    let reason = if catalog.has(id) { "is an ignored id".into() } else { catalog.explain() };
    Error::value(format!(
        "target {id} {reason}. Use on_unknown=\"miss\" to count unknown targets as misses, or \
         on_unknown=\"skip\" to leave them out"
    ))
}
