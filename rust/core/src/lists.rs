//! Ranks from lists whose order is the ranking.

use std::ops::Range;

use fearless_simd::{dispatch, i64x8, prelude::*};

use crate::cases::{AnyItem, Cases, FEW_TARGETS, Removals, Target, check_lengths};
use crate::ids::{Bounds, IGNORE_INDEX, Id, Ids, Lists, Types};
use crate::matrix::{Source, View};
use crate::simd::{READ_AHEAD, level, low_bits, prefetch};
use crate::{Depth, NEVER, Ranks, Result, Runner, Slots, UNSEEN, blocks};

/// Ranks `lists` against the cases from `first_case` on.
pub fn rank_lists(
    lists: &Lists<'_>,
    cases: &Cases<'_>,
    first_case: usize,
    depth: Option<u32>,
) -> Result<Ranks> {
    let longest = lists.bounds.longest() as u32;
    let own = first_case..first_case + lists.len();
    if let Some(above) = rank_plain_integers(lists, cases, own.clone()) {
        return Ok(Ranks::untied(Slots::single(above), Depth::of_lists((longest, 0), depth)));
    }
    let lists = &*cases.rules.padding.normalize(lists);
    let (mut above, mut longest) = (Slots::default(), (longest, 0));
    let mut search = Search {
        lists,
        cases,
        targets: vec![],
        places: vec![],
        gone: vec![],
        removals: Removals::new(cases),
    };
    for (row, case) in own.enumerate() {
        let removed = search.run(row, case).map_err(|error| error.in_case(case))?;
        longest = longest.max((lists.bounds.of(row).len() as u32, removed));
        above
            .push(search.places.iter().zip(&search.targets).map(|(&at, target)| (at, target.gain)));
    }
    Ok(Ranks::untied(above, Depth::of_lists(longest, depth)))
}

/// Ranks a matrix of ids, a list in each row, against the cases from `first_case` on.
pub fn rank_id_matrix(
    source: &dyn Source,
    cases: &Cases<'_>,
    first_case: usize,
    depth: Option<u32>,
    runner: &Runner<'_>,
) -> Result<Ranks> {
    let layout = source.layout();
    cases.check(("lists", Types { int: layout.columns > 0, text: false }))?;
    if first_case + layout.rows > cases.len() {
        check_lengths("lists", first_case + layout.rows, cases.len())?;
    }
    let row_bytes = layout.columns.max(1) * 8;
    let jobs = blocks(0..layout.rows, (source.window_bytes() / row_bytes).min(1 << 16));
    runner.expect(layout.rows as u64);
    let parts = runner.map(layout.rows * row_bytes, jobs, |rows| {
        let (mut ranks, mut scratch) = (Ranks::default(), Default::default());
        source.window(rows.clone(), 0..layout.columns, &mut |view: View<'_>| {
            for block in blocks(0..rows.len(), (256 << 10) / row_bytes) {
                let first = first_case + rows.start + block.start;
                let lists = view.part(block, 0..layout.columns).as_lists(&mut scratch);
                let lists = lists.map_err(|error| error.map_case(|row| first + row))?;
                ranks.append(&rank_lists(&lists, cases, first, depth)?);
            }
            Ok(())
        })?;
        runner.advance(rows.len() as u64);
        Ok(ranks)
    })?;
    Ranks::concat(&parts)
}

/// The tuned path: integers or codes of a dictionary, one real target per case, and nothing to take out.
fn rank_plain_integers(
    lists: &Lists<'_>,
    cases: &Cases<'_>,
    own: Range<usize>,
) -> Option<Vec<u32>> {
    if !cases.has_one_target_each()
        || cases.removes_items()
        || cases.rules.padding.added().is_some()
    {
        return None;
    }
    let (ids, targets) = (&lists.ids, &cases.targets.lists.ids);
    if !ids.may_spell_differently(targets)
        && let Some((codes, targets)) = ids.codes(targets, own.clone())
    {
        return Some(
            dispatch!(level(), simd => find_each(simd, codes, &lists.bounds, &targets, false)),
        );
    }
    // Across signedness, equal bits are equal ids only if the top bit is clear.
    let mixed = ids.as_signed().is_some() != targets.as_signed().is_some();
    let targets = &bits(targets)?[own];
    let is_odd = |target: i64| is_padding(target) | (mixed & (target < 0));
    if targets.iter().fold(false, |any, &target| any | is_odd(target)) {
        return None;
    }
    let (values, padded) = (bits(ids)?, ids.as_signed().is_some());
    Some(dispatch!(level(), simd => find_each(simd, values, &lists.bounds, targets, padded)))
}

#[inline(always)]
fn is_padding(id: i64) -> bool {
    (id == -1) | (id == IGNORE_INDEX)
}

fn bits<'a>(ids: &'a Ids<'_>) -> Option<&'a [i64]> {
    ids.as_signed().or_else(|| ids.as_unsigned().map(bytemuck::cast_slice))
}

/// The place of each row's target, or `UNSEEN`. If `padded`, -1 and -100 take no place.
#[inline(always)]
pub(crate) fn find_each<S: Simd>(
    simd: S,
    values: &[i64],
    bounds: &Bounds,
    targets: &[i64],
    padded: bool,
) -> Vec<u32> {
    let mut places = vec![UNSEEN; targets.len()];
    for (row, (&target, place)) in targets.iter().zip(&mut places).enumerate() {
        let Range { mut start, end } = bounds.of(row);
        let mut passed = 0;
        // A row of up to 64 ids takes no branch that depends on where its target is.
        while start < end {
            let length = (end - start).min(64);
            let (mut hits, mut pads) = (0u64, 0u64);
            if let Some(group) = values.get(start..start + length.next_multiple_of(8)) {
                for (step, eight) in group.chunks_exact(8).enumerate() {
                    prefetch(eight.as_ptr().wrapping_byte_add(READ_AHEAD));
                    let eight = i64x8::from_slice(simd, eight);
                    hits |= eight.simd_eq(target).to_bitmask() << (8 * step);
                    pads |= (eight.simd_eq(-1) | eight.simd_eq(IGNORE_INDEX)).to_bitmask()
                        << (8 * step);
                }
            } else {
                for (step, &value) in values[start..start + length].iter().enumerate() {
                    hits |= u64::from(value == target) << step;
                    pads |= u64::from(is_padding(value)) << step;
                }
            }
            hits &= low_bits(length);
            let before = hits.wrapping_sub(1) & !hits & low_bits(length);
            passed += (before & !(if padded { pads } else { 0 })).count_ones();
            *place = std::hint::select_unpredictable(hits != 0, passed, UNSEEN);
            start += 64;
            if start >= end || hits != 0 {
                break;
            }
        }
    }
    places
}

/// The general path, and the buffers that it reuses from case to case.
struct Search<'a> {
    lists: &'a Lists<'a>,
    cases: &'a Cases<'a>,
    targets: Vec<Target<'a>>,
    places: Vec<u32>,
    /// Where the list's excluded ids stand.
    gone: Vec<usize>,
    removals: Removals<'a>,
}

impl Search<'_> {
    /// Finds the case's targets, and returns how many places short the list is if it lacks one.
    fn run(&mut self, row: usize, case: usize) -> Result<u32> {
        self.cases.resolve(case, &AnyItem, &mut self.targets)?;
        self.places.clear();
        self.places.extend(self.targets.iter().map(|t| if t.rankable { UNSEEN } else { NEVER }));
        let mut removed = 0;
        if self.targets.len() <= FEW_TARGETS && !self.cases.removes_items() {
            for (target, place) in
                self.targets.iter().zip(&mut self.places).filter(|(target, _)| target.rankable)
            {
                *place = self
                    .lists
                    .ids
                    .place_of(self.lists.bounds.of(row), target.id)
                    .map_or(UNSEEN, |place| place as u32);
            }
        } else if self.has_few_to_find(case) {
            removed = self.find_few(row, case);
        } else {
            removed = self.walk(row, case)?;
        }
        self.cases.check_spelling(self.lists, row, &self.targets, &self.places)?;
        Ok(removed)
    }

    /// Whether the case's targets and exclusions are few, and nothing else takes ids out.
    fn has_few_to_find(&self, case: usize) -> bool {
        let Some(exclude) = self.cases.exclude else { return false };
        let may_be_misspelled = self.lists.ids.may_spell_differently(&exclude.ids);
        self.targets.len() + exclude.bounds.of(case).len() <= FEW_TARGETS
            && self.cases.rules.ignore.is_empty()
            && !(self.cases.rules.check_spelling && may_be_misspelled)
    }

    /// Gives what [`Self::walk`] does, without a look-up for each id of the list.
    fn find_few(&mut self, row: usize, case: usize) -> u32 {
        let (ids, span) = (&self.lists.ids, self.lists.bounds.of(row));
        self.gone.clear();
        for id in self.cases.excluded(case).filter(|&id| id != Id::Pad) {
            let is_kept = self.targets.iter().any(|target| target.rankable && target.id == id);
            let mut rest = span.clone();
            while let Some(step) = ids.position(rest.clone(), id).filter(|_| !is_kept) {
                self.gone.push(rest.start + step);
                rest.start += step + 1;
            }
        }
        self.gone.sort_unstable();
        self.gone.dedup();
        for (target, place) in self.targets.iter().zip(&mut self.places) {
            if target.rankable
                && let Some(step) = ids.position(span.clone(), target.id)
            {
                let listed = ids.place_of(span.clone(), target.id).unwrap_or(step);
                *place = (listed - self.gone.partition_point(|&at| at < span.start + step)) as u32;
            }
        }
        let ends_in_padding = self.lists.row(row).next_back() == Some(Id::Pad);
        if ends_in_padding || !self.places.contains(&UNSEEN) { 0 } else { self.gone.len() as u32 }
    }

    fn walk(&mut self, row: usize, case: usize) -> Result<u32> {
        let mut unseen = self.targets.iter().filter(|target| target.rankable).count();
        self.removals.start(case);
        let (mut place, mut removed, mut ends_in_padding) = (0, 0, false);
        for id in self.lists.row(row) {
            if unseen == 0 {
                break;
            }
            let target = self.targets.binary_search_by_key(&id, |target| target.id).ok();
            // At the end of a list, an ignored id is taken for the padding that it usually is.
            ends_in_padding = id == Id::Pad || self.cases.rules.ignore.contains(id);
            if let Some(index) = target.filter(|&index| self.targets[index].rankable) {
                if self.places[index] == UNSEEN {
                    self.places[index] = place;
                    unseen -= 1;
                }
            } else if ends_in_padding || self.removals.contains(id)? {
                removed += u32::from(id != Id::Pad);
                continue;
            }
            place += 1;
        }
        Ok(if unseen == 0 || ends_in_padding { 0 } else { removed })
    }
}
