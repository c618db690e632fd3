//! Lines of ids with no header, whose first values may be keys or ids.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::Mutex;

use foldhash::quality::FixedState;
use ranktally_core::ids::Lists;
use ranktally_core::{Error, Hint, Result};

use crate::cells::Marks;
use crate::columns::Role;

#[derive(Default)]
pub struct FirstValues(Mutex<State>);

#[derive(Default)]
struct State {
    /// Their hashes, until one comes twice.
    seen: HashSet<u64>,
    has_repeat: bool,
    /// The lengths of the shortest and the longest line.
    lengths: Option<(usize, usize)>,
}

impl FirstValues {
    pub fn add(&self, lists: &Lists<'_>) {
        let state = &mut *self.0.lock().unwrap();
        for row in 0..lists.len() {
            let length = lists.bounds.of(row).len();
            let (least, most) = state.lengths.unwrap_or((length, length));
            state.lengths = Some((least.min(length), most.max(length)));
            if !state.has_repeat {
                state.has_repeat =
                    !state.seen.insert(FixedState::default().hash_one(lists.row(row).next()));
            }
        }
    }

    /// Refuses lines that could be a table's rows, or start with keys. `is_one_per_case` says that
    /// there are as many lines as cases, which lines with a key twice could not be.
    pub fn check(&self, marks: Marks, role: Role, is_one_per_case: bool) -> Result<()> {
        let state = self.0.lock().unwrap();
        let (least, most) = state.lengths.unwrap_or_default();
        let could_have_keys =
            most > 1 && !marks.contains(Marks::BRACKETED) && !(state.has_repeat && is_one_per_case);
        if !could_have_keys && !marks.contains(Marks::DELIMITED) {
            return Ok(());
        }
        let mut error = Error::value(
            "the file has no header, and the first value of each line could be its key or one of \
             its ids",
        );
        if least == most && most > 2 {
            let columns = Hint::set("header", false)
                .and_column("key", &["0"])
                .and_column(role.word(), &["1"]);
            error = error.hint(columns.because("if a line is a key, one item, and other values"));
        }
        Err(error
            .hint(
                Hint::set("format", "lines")
                    .because("if a line is a key and then nothing but its items"),
            )
            .hint(Hint::set("format", "lists").because("if a line is nothing but items")))
    }
}
