//! Reads the file that `Ranks.save` writes. See docs/saved-ranks.md.

use bytemuck::Pod;
use ranktally_core::ids::{Id, Ids, Keys, Types};
use ranktally_core::matrix::DType;
use ranktally_core::{Depth, Error, Ranks, Result, Slots, bail};

use super::headers::list_arrays;
use super::stored::{Element, Location, StoredArray};
use crate::options::ReadSettings;
use crate::source::{self, SourcePath};

pub const VERSION: u64 = 2;
const MARKER: &str = "ranktally_ranks";

pub fn is_saved_ranks(path: &SourcePath) -> Result<bool> {
    source::starts_with_member(path, &format!("{MARKER}.npy"))
}

pub fn load(path: &SourcePath) -> Result<Ranks> {
    load_unnamed(path).map_err(|error| error.in_file(source::name_of(path)))
}

fn load_unnamed(path: &SourcePath) -> Result<Ranks> {
    // A file that is not there is a failed read.
    path.entry()?;
    if !is_saved_ranks(path)? {
        bail!("the file does not hold saved ranks; name one that Ranks.save wrote");
    }
    let damaged = |error: Error| match error.is_bad_input() {
        true => Error::value(format!("the saved ranks are damaged: {error}")),
        false => error,
    };
    let arrays = source::open(path, &ReadSettings::default()).and_then(list_arrays);
    let mut members = Members(arrays.map_err(damaged)?);
    match members.number(MARKER).map_err(damaged)? {
        version @ 1..=VERSION => members.ranks(version).map_err(damaged),
        version => bail!(
            "the file holds ranks in format {version}, and ranktally {} reads up to format \
             {VERSION}; upgrade ranktally, or save the ranks again",
            env!("CARGO_PKG_VERSION")
        ),
    }
}

/// The arrays that have not been read yet.
struct Members(Vec<StoredArray>);

impl Members {
    fn find(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|array| array.name == name)
    }

    fn take<T: Pod>(&mut self, name: &str, dtype: DType) -> Result<Vec<T>> {
        let Some(at) = self.find(name) else { bail!("{name} is missing") };
        let array = self.0.swap_remove(at);
        if matches!(&array.location, Location::Member(member) if member.is_compressed) {
            bail!("{name} is compressed");
        }
        if array.element != Element::Number(dtype) || array.swapped || array.shape.len() != 1 {
            bail!("{name} has the wrong dtype or shape");
        }
        Ok(array.read_all()?.chunks_exact(dtype.size()).map(bytemuck::pod_read_unaligned).collect())
    }

    fn sizes(&mut self, name: &str) -> Result<Vec<usize>> {
        Ok(self.take::<u64>(name, DType::U64)?.into_iter().map(|size| size as usize).collect())
    }

    fn number(&mut self, name: &str) -> Result<u64> {
        match self.take(name, DType::U64)?[..] {
            [only] => Ok(only),
            _ => bail!("{name} is not one number"),
        }
    }

    fn optional<const N: usize>(&mut self, name: &str) -> Result<Option<[u32; N]>> {
        let values = self.take::<u32>(name, DType::U32)?;
        match values[..].try_into() {
            Ok(values) => Ok(Some(values)),
            Err(_) if values.is_empty() => Ok(None),
            Err(_) => bail!("{name} has {} entries", values.len()),
        }
    }

    fn ranks(&mut self, version: u64) -> Result<Ranks> {
        let ties = self.take::<u32>("ties", DType::U32)?;
        let (ties, []) = ties.as_chunks() else { bail!("ties must come in pairs") };
        let parts = 0..self.number("key_parts")?;
        let keys =
            parts.map(|part| self.key_column(&format!("key_{part}"))).collect::<Result<_>>()?;
        let ranks = Ranks {
            above: Slots {
                values: self.take("above", DType::U32)?,
                ends: self.sizes("ends")?,
                gains: self.take("gains", DType::F64)?,
            },
            ties: ties.to_vec(),
            depth: Depth {
                longest: self.optional::<2>("longest")?.map(Into::into),
                declared: self.optional("declared")?.map(|[depth]| depth),
                stopped: self.optional("stopped")?.map(|[depth]| depth),
            },
            keys: Keys::new(keys),
            weights: if version > 1 { self.take("weights", DType::F64)? } else { Vec::new() },
            missing: self.sizes("missing")?,
            unmatched: self.number("unmatched")?,
        };
        if let Some(extra) = self.0.first() {
            bail!("'{}' does not belong in it", extra.name);
        }
        ranks.validate()?;
        Ok(ranks)
    }

    fn key_column(&mut self, name: &str) -> Result<Ids<'static>> {
        if self.find(&format!("{name}_ends")).is_none() {
            let unsigned = Element::Number(DType::U64);
            return match self.find(name).is_some_and(|at| self.0[at].element == unsigned) {
                true => Ok(Ids::unsigned(self.take(name, DType::U64)?)),
                false => Ok(Ids::signed(self.take(name, DType::I64)?)),
            };
        }
        let text = self.take::<u8>(name, DType::U8)?;
        let ends = self.sizes(&format!("{name}_ends"))?;
        let mut integers = self.sizes(&format!("{name}_integers"))?.into_iter().peekable();
        if !ends.is_sorted() || ends.last().copied().unwrap_or(0) != text.len() {
            bail!("{name}_ends does not fit the text");
        }
        let mut ids = Ids::default();
        let mut start = 0;
        for (case, end) in ends.into_iter().enumerate() {
            let key = std::str::from_utf8(&text[start..end]).map_err(Error::value)?;
            start = end;
            if integers.next_if_eq(&case).is_none() {
                ids.push_string(key.as_bytes());
                continue;
            }
            let Some(id) = key.parse().ok().and_then(Id::checked_int) else {
                bail!("{name} has text where an integer belongs");
            };
            ids.push(id);
            ids.types.add(Types { int: id != Id::Pad, text: false });
        }
        Ok(ids)
    }
}
