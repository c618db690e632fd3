//! Finds the files of an input that was written in parts.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ranktally_core::{Error, Result};

use super::{is_pipe, name_of};

#[derive(Clone, Debug)]
pub struct PartPath {
    pub path: PathBuf,
    /// The `name=value` folders that lead to it, as columns.
    pub folders: Vec<(String, String)>,
}

/// Paths, folders and globs as files. A folder or glob is in natural order.
/// Does not look into a `name=value` folder unless it `passes`.
pub fn find_parts(given: &[PathBuf], passes: &dyn Fn(&str, &str) -> bool) -> Result<Vec<PartPath>> {
    let root = common_folder(given);
    let is_wanted = |folder: &Path| {
        folder_columns(folder, &root).iter().all(|(name, value)| passes(name, value))
    };
    let mut paths = Vec::new();
    for path in given {
        paths.extend(expand(path, &is_wanted).map_err(|error| error.in_file(name_of(path)))?);
    }
    let mut seen = HashSet::new();
    for path in &paths {
        if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            let reason = "the file is given twice, so its cases would count twice; drop one";
            return Err(Error::value(reason).in_file(name_of(path)));
        }
    }
    let part = |path: PathBuf| PartPath { folders: folder_columns(folder_of(&path), &root), path };
    Ok(paths.into_iter().map(part).collect())
}

/// The deepest folder that holds everything that was given. Folders above it say nothing.
fn common_folder(given: &[PathBuf]) -> PathBuf {
    let holds_all =
        |folder: &&Path| folder.is_dir() && given.iter().all(|path| path.starts_with(folder));
    given
        .first()
        .and_then(|first| first.ancestors().find(holds_all))
        .map(Into::into)
        .unwrap_or_default()
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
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

fn expand(path: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    if !path.is_dir() && (path.is_file() || is_pipe(path)) {
        return Ok(Vec::from_iter(is_wanted(folder_of(path)).then(|| path.into())));
    }
    let mut matches = vec![path.into()];
    if !path.is_dir() {
        let found = glob::glob(&path.to_string_lossy()).into_iter().flatten().flatten();
        matches = found.collect();
        if matches.is_empty() {
            path.metadata()?;
        }
        // A glob can reach into a table whose files are not all live.
        let folders: HashSet<_> = matches.iter().flat_map(|own| own.ancestors().skip(1)).collect();
        folders.into_iter().try_for_each(check_no_log)?;
        matches
            .retain(|own| !own.ancestors().take_while(|up| !path.starts_with(up)).any(is_marker));
    }
    let (mut parts, mut is_filtered) = (Vec::new(), false);
    let mut enters = |folder: &Path| {
        let is_wanted = is_wanted(folder);
        is_filtered |= !is_wanted;
        is_wanted
    };
    for found in matches {
        add_files(found, &mut enters, &mut parts)?;
    }
    parts.sort_by(|a, b| natural_order(a, b));
    parts.dedup();
    if parts.is_empty() && !is_filtered {
        return Err(Error::value("it holds no data files"));
    }
    Ok(parts)
}

fn add_files(
    path: PathBuf,
    enters: &mut dyn FnMut(&Path) -> bool,
    parts: &mut Vec<PathBuf>,
) -> Result<()> {
    let about = path.metadata().map_err(|error| Error::from(error).in_file(name_of(&path)))?;
    if !enters(if about.is_dir() { &path } else { folder_of(&path) }) {
        return Ok(());
    }
    if !about.is_dir() {
        // Writers leave empty parts for empty partitions.
        if about.len() > 0 {
            parts.push(path);
        }
        return Ok(());
    }
    check_no_log(&path)?;
    if has_files(&path.join("_temporary")) {
        let reason = "there are files under _temporary: its job is unfinished, or failed";
        return Err(Error::value(reason).in_file(name_of(&path)));
    }
    for entry in path.read_dir()? {
        let entry = entry?.path();
        if !is_marker(&entry) {
            add_files(entry, enters, parts)?;
        }
    }
    Ok(())
}

fn has_files(folder: &Path) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    entries.any(|entry| entry.is_file() || has_files(&entry))
}

/// Only the log of such a table says which of its files are live.
fn check_no_log(folder: &Path) -> Result<()> {
    let reason = if folder.join("_delta_log").is_dir() {
        "this is a Delta table, whose folder also holds dead files; pass polars.scan_delta(path) \
         to rank_table, or write plain Parquet"
    } else if folder.join(".hoodie").is_dir() {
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
fn natural_order(a: &Path, b: &Path) -> std::cmp::Ordering {
    natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then_with(|| a.cmp(b))
}

/// Whether the parts are sorted as a shell sorts them, and their numbers say otherwise.
pub fn is_in_text_order_only(parts: &[PartPath]) -> bool {
    parts.is_sorted_by_key(|part| part.path.as_os_str())
        && !parts.is_sorted_by(|a, b| natural_order(&a.path, &b.path).is_le())
}

/// Refuses a part that has the very bytes of another, in the same `name=value` folders.
pub fn check_no_copies(parts: &[PartPath]) -> Result<()> {
    let mut by_size: HashMap<_, Vec<&Path>> = HashMap::new();
    for part in parts.iter().filter(|_| parts.len() > 1) {
        let alike = by_size.entry((part.path.metadata()?.len(), &part.folders)).or_default();
        for other in alike.iter() {
            if have_same_bytes(other, &part.path)? {
                let reason = format!(
                    "it is a copy of {}, so its rows would count twice; drop one",
                    name_of(other)
                );
                return Err(Error::value(reason).in_file(name_of(&part.path)));
            }
        }
        alike.push(&part.path);
    }
    Ok(())
}

fn have_same_bytes(first: &Path, second: &Path) -> Result<bool> {
    let (first, second) = (File::open(first)?, File::open(second)?);
    let next_block = |file: &File| {
        let mut block = Vec::new();
        file.take(1 << 14).read_to_end(&mut block).map(|_| block)
    };
    loop {
        let (ours, theirs) = (next_block(&first)?, next_block(&second)?);
        if ours != theirs || ours.is_empty() {
            return Ok(ours == theirs);
        }
    }
}

/// The file of test cases, if `folder` is a prepared split or the papers' pickles.
pub fn prepared_targets(folder: &Path) -> Option<PathBuf> {
    let has = |name: &str| folder.join(name).is_file();
    if has("split.json") && has("test.parquet") {
        return Some(folder.join("test.parquet"));
    }
    let has_pickles = has("test.txt") && (has("train.txt") || has("all_train_seq.txt"));
    has_pickles.then(|| folder.join("test.txt"))
}
