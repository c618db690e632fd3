//! Reads plain Python lists, dicts, numbers and strs in place, without touching reference counts.
//!
//! That lets several threads search at once while the caller holds the GIL: no Python code runs
//! meanwhile, so nothing can change or be freed. Anything unusual is left to the general code.

use std::marker::PhantomData;
use std::ptr::null_mut;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use ranktally_core::ids::{IGNORE_INDEX, Id, Ids, MOST_ID_BYTES, Types};
use ranktally_core::simd::prefetch;
use ranktally_core::{Runner, UNSEEN};

/// Without a GIL, another thread could change a list while it is read.
const CAN_READ_IN_PLACE: bool = cfg!(not(Py_GIL_DISABLED));

fn is_padding(id: i64) -> bool {
    id == -1 || id == IGNORE_INDEX
}

/// An object that stays alive and unchanged for `'a`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Frozen<'a>(*mut PyObject, PhantomData<&'a PyObject>);

// SAFETY: a frozen object is only read, and `new` requires that nobody writes to it.
unsafe impl Send for Frozen<'_> {}
// SAFETY: as above.
unsafe impl Sync for Frozen<'_> {}

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Int(i64),
    /// Bytes per character, and the characters.
    Text(usize, &'a [u8]),
}

impl<'a> Frozen<'a> {
    /// # Safety
    /// For `'a`, the caller must hold the GIL and run no Python code.
    pub unsafe fn new(object: &'a Bound<'_, PyAny>) -> Self {
        Self(object.as_ptr(), PhantomData)
    }

    /// The items of a list or tuple, but not of a subclass.
    #[inline(always)]
    pub fn items(self) -> Option<&'a [Self]> {
        // SAFETY: the type is checked before its fields are read, and `Self` is a plain pointer.
        unsafe {
            let items = if !CAN_READ_IN_PLACE {
                return None;
            } else if ffi::PyList_CheckExact(self.0) != 0 {
                (*self.0.cast::<ffi::PyListObject>()).ob_item
            } else if ffi::PyTuple_CheckExact(self.0) != 0 {
                (&raw mut (*self.0.cast::<ffi::PyTupleObject>()).ob_item).cast()
            } else {
                return None;
            };
            let length = ffi::Py_SIZE(self.0) as usize;
            Some(if length == 0 { &[] } else { std::slice::from_raw_parts(items.cast(), length) })
        }
    }

    #[inline(always)]
    fn int(self) -> Option<i64> {
        let mut overflow = 0;
        // SAFETY: for an exact int this call only reads digits; it never raises.
        let value = unsafe {
            (ffi::PyLong_CheckExact(self.0) != 0)
                .then(|| ffi::PyLong_AsLongLongAndOverflow(self.0, &mut overflow))
        };
        value.filter(|_| overflow == 0)
    }

    /// Equal strings have the same width of character, so they are equal as bytes.
    #[inline(always)]
    #[allow(deprecated, reason = "before Python 3.12, a str may not be ready")]
    fn text(self) -> Option<(usize, &'a [u8])> {
        // SAFETY: an exact, ready str holds `length` characters of `kind` bytes at its data.
        unsafe {
            (ffi::PyUnicode_CheckExact(self.0) != 0 && ffi::PyUnicode_IS_READY(self.0) != 0).then(
                || {
                    let (kind, length) = (
                        ffi::PyUnicode_KIND(self.0) as usize,
                        ffi::PyUnicode_GET_LENGTH(self.0) as usize,
                    );
                    (
                        kind,
                        std::slice::from_raw_parts(
                            ffi::PyUnicode_DATA(self.0).cast(),
                            kind * length,
                        ),
                    )
                },
            )
        }
    }

    #[inline(always)]
    fn float(self) -> Option<f64> {
        // SAFETY: the type is checked before its field is read.
        unsafe { (ffi::PyFloat_CheckExact(self.0) != 0).then(|| ffi::PyFloat_AS_DOUBLE(self.0)) }
    }

    /// The keys and values of a dict, but not of a subclass.
    #[inline(always)]
    fn entries(self) -> Option<impl Iterator<Item = (Self, Self)>> {
        let (mut position, mut key, mut value) = (0, null_mut(), null_mut());
        let next = move || {
            // SAFETY: this is a dict, which lends objects that live as long as it is unchanged.
            let has_more = unsafe { ffi::PyDict_Next(self.0, &mut position, &mut key, &mut value) };
            (has_more != 0).then_some((Self(key, PhantomData), Self(value, PhantomData)))
        };
        // SAFETY: this only reads the type.
        let is_dict = CAN_READ_IN_PLACE && unsafe { ffi::PyDict_CheckExact(self.0) } != 0;
        is_dict.then(|| std::iter::from_fn(next))
    }

    #[inline(always)]
    pub fn wanted(self) -> Option<Wanted<'a>> {
        self.int()
            .map(Wanted::Int)
            .or_else(|| self.text().map(|(kind, text)| Wanted::Text(kind, text)))
    }

    #[inline(always)]
    fn is_padding(self) -> bool {
        // SAFETY: this only takes the address of None.
        let is_none = self.0 == unsafe { ffi::Py_None() };
        is_none
            || self.int().is_some_and(is_padding)
            || self.text().is_some_and(|(_, text)| text.is_empty())
    }
}

/// Appends a list of plain ints. If it is anything else, appends nothing and returns false.
pub fn push_plain_integers(ids: &mut Ids<'_>, list: &Bound<'_, PyAny>) -> bool {
    // SAFETY: `list` proves that the GIL is held, and nothing here runs Python code.
    let (Some(items), Some(values)) = (unsafe { Frozen::new(list) }.items(), ids.signed_mut())
    else {
        return false;
    };
    let start = values.len();
    values.reserve(items.len());
    values.extend(items.iter().map_while(|item| item.int()));
    if values.len() - start < items.len() {
        values.truncate(start);
        return false;
    }
    if values[start..].iter().any(|&value| !is_padding(value)) {
        ids.types.add(Types::INT);
    }
    true
}

/// Appends the entries of a dict for as long as they map plain ids to floats, and returns how many.
pub fn push_plain_entries(
    ids: &mut Ids<'_>,
    numbers: &mut Vec<f64>,
    dict: &Bound<'_, PyAny>,
) -> usize {
    // SAFETY: `dict` proves that the GIL is held, and nothing here runs Python code.
    let Some(entries) = unsafe { Frozen::new(dict) }.entries() else { return 0 };
    let start = numbers.len();
    for (id, number) in entries {
        let Some(number) = number.float() else { break };
        match id.wanted() {
            Some(Wanted::Int(value)) if !is_padding(value) => {
                ids.push(Id::Int(value.into()));
                ids.types.add(Types::INT);
            }
            Some(Wanted::Text(1, text)) if text.is_ascii() && text.len() <= MOST_ID_BYTES => {
                ids.push_string(text)
            }
            _ => break,
        }
        numbers.push(number);
    }
    numbers.len() - start
}

/// Marks a row that the search leaves to the general code.
pub const UNSURE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Search {
    pub cutoff: usize,
    /// Whether padding takes no place.
    pub padded: bool,
}

impl Search {
    #[inline(always)]
    fn find(self, items: &[Frozen<'_>], is_match: impl Fn(Frozen<'_>) -> Option<bool>) -> u32 {
        let mut pads = 0;
        for (at, &item) in items.iter().take(self.cutoff).enumerate() {
            match is_match(item) {
                Some(true) => return at as u32 - pads,
                Some(false) => {}
                None if self.padded && item.is_padding() => pads += 1,
                None => return UNSURE,
            }
        }
        UNSEEN
    }

    #[inline(always)]
    fn place(self, items: &[Frozen<'_>], wanted: Wanted<'_>) -> u32 {
        match wanted {
            Wanted::Int(wanted) if self.padded && is_padding(wanted) => UNSURE,
            Wanted::Text(_, []) if self.padded => UNSURE,
            Wanted::Int(wanted) => self.find(items, |item| {
                item.int()
                    .filter(|&value| !(self.padded && is_padding(value)))
                    .map(|value| value == wanted)
            }),
            Wanted::Text(kind, wanted) => self.find(items, |item| {
                let (own_kind, own) =
                    item.text().filter(|(_, own)| !(self.padded && own.is_empty()))?;
                Some(
                    (own.len() == wanted.len()) & (own.last() == wanted.last())
                        && own == wanted
                        && own_kind == kind,
                )
            }),
        }
    }

    /// The first rows: as many as can be searched before it is time to answer signals.
    pub fn next_batch<'r, 'a>(self, rows: &'r [Frozen<'a>]) -> &'r [Frozen<'a>] {
        const MAX_IDS: usize = 1 << 23;
        // Looking at every row's length would cost a cache miss for each.
        const STEP: usize = 32;
        let mut ids = 0;
        let last = (0..rows.len()).step_by(STEP).find(|&row| {
            ids += STEP * rows[row].items().map_or(0, <[_]>::len).min(self.cutoff).max(16);
            ids >= MAX_IDS
        });
        &rows[..last.map_or(rows.len(), |last| rows.len().min(last + STEP))]
    }

    /// Writes each row's place of its target, and returns the length of the longest row.
    pub fn run<'a>(
        self,
        rows: &[Frozen<'a>],
        target: impl Fn(usize) -> Option<Wanted<'a>> + Sync,
        places: &mut [u32],
        runner: &Runner<'_>,
    ) -> ranktally_core::Result<usize> {
        const JOB: usize = 2048;
        let jobs = places.chunks_mut(JOB).enumerate();
        let longest = runner.fold(
            rows.len() * 1024,
            jobs,
            || 0,
            |longest, (job, places)| {
                for (row, place) in (job * JOB..).zip(places) {
                    self.fetch_ahead(rows, row);
                    let items = rows[row].items();
                    *longest = items.map_or(0, <[_]>::len).max(*longest);
                    *place = items
                        .zip(target(row))
                        .map_or(UNSURE, |(items, wanted)| self.place(items, wanted));
                }
                Ok(())
            },
        )?;
        Ok(longest.into_iter().max().unwrap_or(0))
    }

    /// Each id is three pointers away, so each step is asked for a few rows before the next.
    #[inline(always)]
    fn fetch_ahead(self, rows: &[Frozen<'_>], row: usize) {
        let Some(ahead) = rows.get(row..row + 13) else { return };
        prefetch(ahead[12].0);
        for line in ahead[6].items().unwrap_or_default().chunks(8).take(4) {
            prefetch(line.as_ptr());
        }
        for item in ahead[2].items().unwrap_or_default().iter().take(self.cutoff.min(32)) {
            prefetch(item.0.wrapping_add(1));
        }
    }
}
