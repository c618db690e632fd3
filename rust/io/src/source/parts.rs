//! Finds the files of an input that was written in parts.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ranktally_core::{Error, Result};

use super::path::is_absent_or_refused;
use super::{Entry, SourcePath, name_of};

#[derive(Clone, Debug)]
pub struct PartPath {
    pub path: SourcePath,
    /// The `name=value` folders that lead to it, as columns.
    pub folders: Vec<(String, String)>,
}

/// Paths, folders and globs as files. A folder or glob is in natural order.
/// Does not look into a `name=value` folder unless it `passes`.
pub fn find_parts(
    given: &[SourcePath],
    passes: &dyn Fn(&str, &str) -> bool,
) -> Result<Vec<PartPath>> {
    let root = common_folder(given)?;
    let is_wanted = |folder: &Path| {
        folder_columns(folder, &root).iter().all(|(name, value)| passes(name, value))
    };
    let mut paths = Vec::new();
    for path in given {
        paths.extend(expand(path, &is_wanted).map_err(|error| error.in_file(name_of(path)))?);
    }
    let mut seen = HashSet::new();
    for path in &paths {
        if !seen.insert(path.identity()) {
            let reason = "the file is given twice, so its cases would count twice; drop one";
            return Err(Error::value(reason).in_file(name_of(path)));
        }
    }
    let part =
        |path: SourcePath| PartPath { folders: folder_columns(folder_of(&path), &root), path };
    Ok(paths.into_iter().map(part).collect())
}

/// The deepest folder that holds everything that was given. Folders above it say nothing.
fn common_folder(given: &[SourcePath]) -> Result<PathBuf> {
    for (height, folder) in given.iter().take(1).flat_map(SourcePath::ancestors).enumerate() {
        if !given.iter().all(|path| path.as_path().starts_with(folder.as_path())) {
            continue;
        }
        // A store may let an object be read, and not the folders above it.
        let is_implied = folder.is_remote() && height > 0;
        let is_folder = if is_implied { !folder.has_wildcards() } else { folder.is_folder()? };
        if is_folder {
            return Ok(folder.as_path().into());
        }
    }
    Ok(PathBuf::new())
}

fn folder_of(file: &SourcePath) -> &Path {
    file.as_path().parent().unwrap_or(Path::new(""))
}

fn folder_columns(folder: &Path, root: &Path) -> Vec<(String, String)> {
    let below = folder.strip_prefix(root).unwrap_or(folder);
    let decoded =
        |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let column = |(name, value)| match value {
        "__HIVE_DEFAULT_PARTITION__" => (decoded(name), String::new()),
        _ => (decoded(name), decoded(value)),
    };
    below.iter().filter_map(|folder| folder.to_str()?.split_once('=')).map(column).collect()
}

fn expand(path: &SourcePath, is_wanted: &dyn Fn(&Path) -> bool) -> Result<Vec<SourcePath>> {
    let matches = match path.entry() {
        Ok(Entry::Folder) => vec![path.clone()],
        Ok(_) => return Ok(Vec::from_iter(is_wanted(folder_of(path)).then(|| path.clone()))),
        Err(error) if is_absent_or_refused(&error) => glob_matches(path)?.ok_or(error)?,
        Err(error) => return Err(error),
    };
    let (mut parts, mut is_filtered) = (Vec::new(), false);
    let mut enters = |folder: &Path| {
        let is_wanted = is_wanted(folder);
        is_filtered |= !is_wanted;
        is_wanted
    };
    for found in matches {
        add_files(found, &mut enters, &mut parts)?;
    }
    parts.sort_by(natural_order);
    parts.dedup_by(|a, b| a.as_path().as_os_str() == b.as_path().as_os_str());
    if parts.is_empty() && !is_filtered {
        return Err(Error::value("it holds no data files"));
    }
    Ok(parts)
}

/// Without hidden files. `None` if nothing matches at all.
fn glob_matches(pattern: &SourcePath) -> Result<Option<Vec<SourcePath>>> {
    let mut matches = pattern.glob()?;
    if matches.is_empty() {
        return Ok(None);
    }
    // A glob can reach into a table whose files are not all live.
    let mut checked = HashSet::new();
    for folder in matches.iter().flat_map(|own| own.ancestors().skip(1)) {
        if checked.insert(folder.as_path().to_owned()) {
            check_no_log(&folder)?;
        }
    }
    let is_matched = |step: &&Path| !pattern.as_path().starts_with(step);
    matches.retain(|own| !own.as_path().ancestors().take_while(is_matched).any(is_marker));
    Ok(Some(matches))
}

fn add_files(
    path: SourcePath,
    enters: &mut dyn FnMut(&Path) -> bool,
    parts: &mut Vec<SourcePath>,
) -> Result<()> {
    let entry = path.entry().map_err(|error| error.in_file(name_of(&path)))?;
    if !enters(if entry == Entry::Folder { path.as_path() } else { folder_of(&path) }) {
        return Ok(());
    }
    if entry != Entry::Folder {
        // Writers leave empty parts for empty partitions.
        if matches!(entry, Entry::File { size: 1.. }) {
            parts.push(path);
        }
        return Ok(());
    }
    // Listed first, so that a store can answer the checks from its listing.
    let children = path.children()?;
    check_no_log(&path)?;
    if has_files(&path.join("_temporary"))? {
        let reason = "there are files under _temporary: its job is unfinished, or failed";
        return Err(Error::value(reason).in_file(name_of(&path)));
    }
    for child in children.into_iter().filter(|child| !is_marker(child.as_path())) {
        add_files(child, enters, parts)?;
    }
    Ok(())
}

fn has_files(folder: &SourcePath) -> Result<bool> {
    if folder.is_folder()? {
        for child in folder.children()? {
            if child.is_file()? || has_files(&child)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Only the log of such a table says which of its files are live.
fn check_no_log(folder: &SourcePath) -> Result<()> {
    let reason = if folder.join("_delta_log").is_folder()? {
        "this is a Delta table, whose folder also holds dead files; pass polars.scan_delta(path) \
         to rank_table, or write plain Parquet"
    } else if folder.join(".hoodie").is_folder()? {
        "this is a Hudi table, whose folder also holds dead files; write plain Parquet"
    } else {
        return Ok(());
    };
    Err(Error::value(reason).in_file(name_of(folder)))
}

/// Spark's _SUCCESS and .crc files, and other hidden files.
fn is_marker(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['_', '.']) && !name.contains('=')
}

/// 2 before 10.
fn natural_order(a: &SourcePath, b: &SourcePath) -> std::cmp::Ordering {
    let (a, b) = (a.as_path(), b.as_path());
    natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then_with(|| a.cmp(b))
}

/// Whether the parts are sorted as a shell sorts them, and their numbers say otherwise.
pub fn is_in_text_order_only(parts: &[PartPath]) -> bool {
    parts.is_sorted_by_key(|part| part.path.as_path().as_os_str())
        && !parts.is_sorted_by(|a, b| natural_order(&a.path, &b.path).is_le())
}

/// Refuses a part that has the very bytes of another, in the same `name=value` folders.
pub fn check_no_copies(parts: &[PartPath]) -> Result<()> {
    if parts.len() < 2 {
        return Ok(());
    }
    let mut by_size: HashMap<_, Vec<&SourcePath>> = HashMap::new();
    for part in parts {
        by_size.entry((part.path.entry()?, &part.folders)).or_default().push(&part.path);
    }
    let mut groups: Vec<_> = by_size.into_values().filter(|alike| alike.len() > 1).collect();
    groups.sort_by(|a, b| natural_order(a[0], b[0]));
    groups.iter().try_for_each(|alike| check_distinct(alike))
}

/// Shards often have one size. Only those that also start alike are compared in full.
fn check_distinct(files: &[&SourcePath]) -> Result<()> {
    let hasher = RandomState::new();
    let mut by_start: HashMap<u64, Vec<&SourcePath>> = HashMap::new();
    for file in files {
        let start = next_block(&mut file.plain_file()?.open()?)?;
        let alike = by_start.entry(hasher.hash_one(start)).or_default();
        for other in alike.iter() {
            if have_same_bytes(other, file)? {
                let reason = format!(
                    "it is a copy of {}, so its rows would count twice; drop one",
                    name_of(other)
                );
                return Err(Error::value(reason).in_file(name_of(file)));
            }
        }
        alike.push(file);
    }
    Ok(())
}

fn have_same_bytes(first: &SourcePath, second: &SourcePath) -> Result<bool> {
    let (mut first, mut second) = (first.plain_file()?.open()?, second.plain_file()?.open()?);
    loop {
        let (ours, theirs) = (next_block(&mut first)?, next_block(&mut second)?);
        if ours != theirs || ours.is_empty() {
            return Ok(ours == theirs);
        }
    }
}

fn next_block(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut block = Vec::new();
    file.take(1 << 14).read_to_end(&mut block)?;
    Ok(block)
}

/// The file of test cases, if `folder` is a prepared split or the papers' pickles.
pub fn prepared_targets(folder: &SourcePath) -> Result<Option<SourcePath>> {
    if !folder.is_folder()? {
        return Ok(None);
    }
    let has = |name: &str| folder.join(name).is_file();
    if has("split.json")? && has("test.parquet")? {
        return Ok(Some(folder.join("test.parquet")));
    }
    let has_pickles = has("test.txt")? && (has("train.txt")? || has("all_train_seq.txt")?);
    Ok(has_pickles.then(|| folder.join("test.txt")))
}
