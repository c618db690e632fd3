//! Ranked lists from Python sequences and id matrices.

use numpy::{PyReadonlyArray1, PyReadonlyArray3, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFrozenSet, PyList, PyMapping, PySet, PyString, PyTuple};
use ranktally_core::cases::{Cases, check_lengths};
use ranktally_core::ids::{Bounds, Ids, Lists, Types};
use ranktally_core::{Depth, Error, NEVER, Runner, Slots, UNSEEN, blocks, lists};

use crate::errors::Result;
use crate::ids::push_sequence;
use crate::matrix::Matrix;
use crate::objects::{Frozen, Search, UNSURE, Wanted};
use crate::options::{Options, run};
use crate::ranks::Ranks;

/// `lists` is a list of rows or, if `matrix_rows` counts their rows, an iterable of id matrices.
#[pyfunction]
pub fn rank_lists(
    lists: Bound<'_, PyAny>,
    matrix_rows: Option<usize>,
    depth: Option<u32>,
    options: Options<'_>,
) -> Result<Ranks> {
    if let Some(rows) = matrix_rows {
        return options.with_cases(|cases| {
            check_lengths("lists", rows, cases.len())?;
            rank_matrices(&lists, cases, depth, options.threads)
        });
    }
    check_lengths("lists", lists.len()?, options.targets.len()?)?;
    if options.ignore.is_none() && options.exclude.is_none() {
        options.rules()?;
        let search = Search { cutoff: usize::MAX, padded: true };
        let (places, longest) = search_in_place(&lists, &options.targets, search, options.threads)?;
        if !places.contains(&UNSURE) {
            let depth = Depth::of_lists((longest as u32, 0), depth);
            return Ok(ranktally_core::Ranks::untied(Slots::single(places), depth).into());
        }
    }
    options.with_cases(|cases| rank_rows(&lists, cases, depth, options.threads))
}

fn rank_matrices(
    matrices: &Bound<'_, PyAny>,
    cases: &Cases<'_>,
    depth: Option<u32>,
    threads: Option<usize>,
) -> Result<Ranks> {
    let mut whole = ranktally_core::Ranks::default();
    for matrix in matrices.try_iter()? {
        let matrix: Matrix<'_> = matrix?.extract()?;
        let opened = matrix.open(threads)?;
        let (source, first_case) = (&*opened, whole.len());
        let part = run(matrices.py(), threads, None, |runner| {
            lists::rank_id_matrix(source, cases, first_case, depth, runner)
        })?;
        if whole.is_empty() { whole = part } else { whole.append(&part) }
    }
    Ok(whole.into())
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
            .map_err(|failure| failure.map(|error| error.within("lists").in_case(case)))?;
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
    Ok(ranks.into())
}

/// A matrix of NumPy strings, given as rows x ids x code points.
#[pyfunction]
pub fn rank_text_matrix(
    py: Python<'_>,
    codes: PyReadonlyArray3<'_, u32>,
    depth: Option<u32>,
    options: Options<'_>,
) -> Result<Ranks> {
    let ((rows, width, length), codes) =
        (codes.as_array().dim(), codes.as_slice().map_err(PyErr::from)?);
    options.with_cases(|cases| {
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
                depth,
            )
        };
        let jobs = blocks(0..rows, (1 << 16) / (width * length).max(1));
        let parts =
            run(py, options.threads, None, |runner| runner.map(codes.len() * 16, jobs, rank))?;
        Ok(ranktally_core::Ranks::concat(&parts).into())
    })
}

fn check_order(row: &Bound<'_, PyAny>) -> Result<()> {
    let problem = if row.is_instance_of::<PyList>()
        || row.is_instance_of::<PyTuple>()
        || row.is_instance_of::<PyUntypedArray>()
    {
        return Ok(());
    } else if row.is_instance_of::<PySet>() || row.is_instance_of::<PyFrozenSet>() {
        "a set has no order, so it is not a ranking; pass a list"
    } else if row.is_instance_of::<PyString>() || row.is_instance_of::<PyBytes>() {
        "a string is not a list of ids; split it, or pass its table to rank_table"
    } else if row.cast::<PyMapping>().is_ok() {
        "a mapping is not a ranked list; pass {key: {item: score}} to rank_table"
    } else {
        return Ok(());
    };
    Err(Error::wrong_type(problem).into())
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
    let width =
        rows.get_item(0).and_then(|row| row.len()).unwrap_or(0).clamp(16, search.cutoff.max(16));
    // Signal handlers are Python code, so they may run only between batches.
    for batch in blocks(0..places.len(), (1 << 23) / width) {
        rows.py().check_signals()?;
        // SAFETY: this thread holds the GIL, and runs no Python code until the batch is done.
        let (rows, objects) = unsafe { (Frozen::new(rows).items(), Frozen::new(targets).items()) };
        let Some(rows) = rows.and_then(|rows| rows.get(batch.clone())) else { break };
        let target = |row: usize| match &numbers {
            Some(numbers) => numbers.get(batch.start + row).copied().map(Wanted::Int),
            None => objects?.get(batch.start + row)?.wanted(),
        };
        if search.padded && (target(0).is_none() || rows[0].items().is_none()) {
            break;
        }
        longest = longest.max(search.run(
            rows,
            target,
            &mut places[batch.clone()],
            &Runner::new(threads),
        )?);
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
    Ok(ranktally_core::Ranks::untied(Slots::single(places), Depth::default()).into())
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
        if item.is(target) || item.eq(target)? {
            return Ok(at as u32);
        }
        if item.is_instance_of::<PyTuple>() && (is_text(target) || is_integer(target)) {
            let message = format!(
                "the list holds {item:?} but the target is {target:?}; pass ids without their scores"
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
