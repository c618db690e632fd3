//! Ranked lists from Python sequences and id matrices.

use numpy::{PyReadonlyArray1, PyReadonlyArray3, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyList, PySet, PyString, PyTuple};
use ranktally_core::cases::{Cases, check_lengths};
use ranktally_core::ids::{Bounds, Ids, Lists, Types};
use ranktally_core::{Depth, Error, NEVER, Runner, Slots, UNSEEN, blocks, lists};

use crate::cases::GivenCases;
use crate::errors::Result;
use crate::ids::push_sequence;
use crate::inputs::check_order;
use crate::matrix::view;
use crate::objects::{Frozen, Search, UNSURE, Wanted};
use crate::options::GivenOptions;
use crate::ranks::Ranks;
use crate::runner::run;

/// `lists` is a matrix of ids, or a sequence of rows.
#[pyfunction]
pub fn rank_lists(
    lists: Bound<'_, PyAny>,
    cases: GivenCases<'_>,
    given: GivenOptions<'_>,
) -> Result<Ranks> {
    let options = given.parse()?;
    let (rules, depth, threads) = (&options.rules, options.depth, given.threads);
    let GivenCases(targets, exclude) = &cases;
    check_lengths("lists", lists.len()?, targets.len()?)?;
    if let Ok(matrix) = lists.cast::<PyUntypedArray>() {
        let matrix = view(matrix)?;
        return cases.read(None, rules, |cases| {
            run(lists.py(), threads, None, |runner| {
                lists::rank_id_matrix(&matrix, cases, 0, depth, runner)
            })
            .map(Ranks)
        });
    }
    let takes_nothing_out = rules.ignore.is_empty() && exclude.is_none();
    if takes_nothing_out && rules.padding.added().is_none() && rules.keeps_plain_targets() {
        let search = Search { cutoff: usize::MAX, padded: true };
        let (places, longest) = search_in_place(&lists, targets, search, threads)?;
        if !places.contains(&UNSURE) {
            let depth = Depth::of_lists((longest as u32, 0), depth);
            return Ok(Ranks(ranktally_core::Ranks::untied(Slots::single(places), depth)));
        }
    }
    cases.read(None, rules, |cases| rank_rows(&lists, cases, depth, threads))
}

fn rank_rows(
    rows: &Bound<'_, PyAny>,
    cases: &Cases<'_>,
    depth: Option<u32>,
    threads: Option<usize>,
) -> Result<Ranks> {
    let (mut ranks, mut types, mut block) =
        (ranktally_core::Ranks::default(), Types::default(), Lists::default());
    let (mut wave, mut first_case, mut ids) = (Vec::new(), 0, 0);
    for case in 0..cases.len() {
        let row = rows.get_item(case)?;
        check_order(&row)
            .and_then(|()| push_sequence(&mut block.ids, &row))
            .map_err(|failure| failure.map(|error| error.in_input("lists", None).in_case(case)))?;
        block.end_row();
        let is_last = case + 1 == cases.len();
        if block.ids.len() + block.len() >= 1 << 14 || is_last {
            types.add(block.ids.types);
            cases.check(("lists", types))?;
            ids += block.ids.len() + block.len();
            wave.push((std::mem::replace(&mut first_case, case + 1), std::mem::take(&mut block)));
        }
        // Only converting needs the GIL; a wave of converted blocks is ranked on all threads.
        if ids >= 1 << 19 || is_last {
            let (bytes, blocks) = (std::mem::take(&mut ids) * 256, wave.drain(..));
            let rank = |(first_case, block)| lists::rank_lists(&block, cases, first_case, depth);
            run(rows.py(), threads, None, |runner| runner.map(bytes, blocks, rank))?
                .iter()
                .for_each(|part| ranks.append(part));
            rows.py().check_signals()?;
        }
    }
    Ok(Ranks(ranks))
}

/// A matrix of NumPy strings, given as rows x ids x code points.
#[pyfunction]
pub fn rank_text_matrix(
    py: Python<'_>,
    codes: PyReadonlyArray3<'_, u32>,
    cases: GivenCases<'_>,
    given: GivenOptions<'_>,
) -> Result<Ranks> {
    let options = given.parse()?;
    let ((rows, width, length), codes) =
        (codes.as_array().dim(), codes.as_slice().map_err(PyErr::from)?);
    cases.read(None, &options.rules, |cases| {
        check_lengths("lists", rows, cases.len())?;
        cases.check(("lists", Types::TEXT))?;
        let rank = |rows: std::ops::Range<usize>| {
            let ids = Ids::from_code_points(
                &codes[rows.start * width * length..rows.end * width * length],
                length,
            )?;
            lists::rank_lists(
                &Lists { ids, bounds: Bounds::Even { rows: rows.len(), width } },
                cases,
                rows.start,
                options.depth,
            )
        };
        let jobs = blocks(0..rows, (1 << 16) / (width * length).max(1));
        let parts =
            run(py, given.threads, None, |runner| runner.map(codes.len() * 16, jobs, rank))?;
        Ok(Ranks(ranktally_core::Ranks::concat(&parts)?))
    })
}

/// Each row's place of its one target, and the length of the longest row.
fn search_in_place(
    rows: &Bound<'_, PyAny>,
    targets: &Bound<'_, PyAny>,
    search: Search,
    threads: Option<usize>,
) -> Result<(Vec<u32>, usize)> {
    let (mut places, mut longest) = (vec![UNSURE; rows.len()?], 0);
    let numbers = targets.extract::<PyReadonlyArray1<'_, i64>>().ok();
    let numbers = numbers.as_ref().map(|numbers| numbers.as_array());
    let mut start = 0;
    let mut has_text_targets = None;
    // Signal handlers are Python code, so they may run only between batches.
    while start < places.len() {
        rows.py().check_signals()?;
        // SAFETY: this thread holds the GIL, and runs no Python code until the batch is done.
        let (rows, objects) = unsafe { (Frozen::new(rows).items(), Frozen::new(targets).items()) };
        let Some(rows) = rows.and_then(|rows| rows.get(start..places.len())) else { break };
        let rows = search.next_batch(rows);
        let any_target = |row: usize| match &numbers {
            Some(numbers) => numbers.get(start + row).copied().map(Wanted::Int),
            None => objects?.get(start + row)?.wanted(),
        };
        if search.padded && (any_target(0).is_none() || rows[0].items().is_none()) {
            break;
        }
        // Integers beside strings are for the general code to refuse.
        let is_text =
            *has_text_targets.get_or_insert(matches!(any_target(0), Some(Wanted::Text(..))));
        let target = |row| any_target(row).filter(|own| matches!(own, Wanted::Text(..)) == is_text);
        let places = &mut places[start..start + rows.len()];
        longest = longest.max(search.run(rows, target, places, &Runner::new(threads))?);
        start += rows.len();
    }
    Ok((places, longest))
}

/// The papers' rule: the first item that is `==` to the target, with no padding and no depth.
#[pyfunction]
pub fn first_matches(
    rows: Bound<'_, PyAny>,
    targets: Bound<'_, PyAny>,
    cutoff: Option<usize>,
) -> Result<Ranks> {
    let search = Search { cutoff: cutoff.unwrap_or(usize::MAX), padded: false };
    let (mut places, _) = search_in_place(&rows, &targets, search, None)?;
    for (case, place) in places.iter_mut().enumerate() {
        if *place == UNSURE {
            *place =
                compare_in_python(&rows.get_item(case)?, &targets.get_item(case)?, search.cutoff)
                    .map_err(|failure| failure.map(|error| error.in_case(case)))?;
            rows.py().check_signals()?;
        }
        *place = if *place == UNSEEN { NEVER } else { *place };
    }
    Ok(Ranks(ranktally_core::Ranks::untied(Slots::single(places), Depth::default())))
}

fn compare_in_python(
    row: &Bound<'_, PyAny>,
    target: &Bound<'_, PyAny>,
    cutoff: usize,
) -> Result<u32> {
    check_order(row)?;
    let items = row
        .try_iter()
        .map_err(|_| Error::wrong_type(format!("expected a list of ids, not {row:?}")))?;
    let is_text = |id: &Bound<'_, PyAny>| id.is_instance_of::<PyString>();
    let is_integer =
        |id: &Bound<'_, PyAny>| id.hasattr(pyo3::intern!(id.py(), "__index__")).unwrap_or(false);
    if target.is_instance_of::<PyList>() || target.is_instance_of::<PySet>() {
        let message = format!(
            "the target is {target:?}, but a recipe takes one true id; use rank_lists for several"
        );
        return Err(Error::wrong_type(message).into());
    }
    let (mut clash, mut comparable) = (None, false);
    for (at, item) in items.take(cutoff).enumerate() {
        let item = item?;
        if at % (1 << 16) == 0 {
            row.py().check_signals()?;
        }
        if item.is(target) || item.eq(target)? {
            return Ok(at as u32);
        }
        if item.is_instance_of::<PyTuple>() && (is_text(target) || is_integer(target)) {
            let message = format!(
                "the list holds {item:?} but the target is {target:?}; pass ids without their \
                 scores"
            );
            return Err(Error::wrong_type(message).into());
        }
        if is_text(&item) && is_integer(target) || is_text(target) && is_integer(&item) {
            clash.get_or_insert(item);
        } else {
            comparable |=
                is_text(&item) && is_text(target) || is_integer(&item) && is_integer(target);
        }
    }
    match clash {
        Some(item) if !comparable => Err(Error::wrong_type(format!(
            "the list holds {item:?} but the target is {target:?}: text ids (str) never equal \
             integer ids (int); convert them to one type"
        ))
        .into()),
        _ => Ok(UNSEEN),
    }
}
