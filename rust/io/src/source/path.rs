//! A local path or a URL, and the few questions that are asked of either.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glob::Pattern;
use ranktally_core::{Error, ErrorKind, Result};

use super::remote::{Entry, Object, Store};
use super::{PlainFile, STANDARD_INPUT};

/// Whether a look at a path failed because nothing usable is there, and not for a passing reason.
pub fn is_absent_or_refused(error: &Error) -> bool {
    // Every platform has these numbers.
    const ENOENT: i32 = 2;
    const EACCES: i32 = 13;
    matches!(error.kind(), ErrorKind::Io(Some(_)) | ErrorKind::Remote(ENOENT | EACCES))
}

#[derive(Clone, Debug)]
pub struct SourcePath {
    path: PathBuf,
    store: Option<Arc<dyn Store>>,
}

impl From<PathBuf> for SourcePath {
    fn from(path: PathBuf) -> Self {
        Self { path, store: None }
    }
}

impl SourcePath {
    pub fn remote(store: Arc<dyn Store>, url: &str) -> Self {
        Self { path: url.into(), store: Some(store) }
    }

    /// For its names alone: it may be a URL, which the file system knows nothing of.
    pub fn as_path(&self) -> &Path {
        &self.path
    }

    pub fn is_remote(&self) -> bool {
        self.store.is_some()
    }

    fn url(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    fn beside(&self, path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), store: self.store.clone() }
    }

    pub(super) fn join(&self, name: &str) -> Self {
        match self.store {
            Some(_) => self.beside(format!("{}/{name}", self.url())),
            None => self.beside(self.path.join(name)),
        }
    }

    /// Itself, and then each folder above it.
    pub(super) fn ancestors(&self) -> impl Iterator<Item = Self> {
        let is_whole = |path: &&Path| !self.is_remote() || path.to_string_lossy().contains("://");
        self.path.ancestors().take_while(is_whole).map(|path| self.beside(path))
    }

    /// The same for two paths to one file.
    pub(super) fn identity(&self) -> impl Eq + std::hash::Hash + use<> {
        match &self.store {
            Some(store) => (self.path.clone().into_os_string(), store.query_hash()),
            None => (self.path.canonicalize().unwrap_or_else(|_| self.path.clone()).into(), 0),
        }
    }

    pub fn entry(&self) -> Result<Entry> {
        if let Some(store) = &self.store {
            return store.entry(&self.url());
        }
        if self.path == Path::new(STANDARD_INPUT) {
            return Ok(Entry::Pipe);
        }
        Ok(match self.path.metadata()? {
            about if about.is_file() => Entry::File { size: about.len() },
            about if about.is_dir() => Entry::Folder,
            _ => Entry::Pipe,
        })
    }

    /// For a path that need not exist. A failed connection is still an error.
    fn probe(&self) -> Result<Option<Entry>> {
        match self.entry() {
            Ok(entry) => Ok(Some(entry)),
            Err(error) if is_absent_or_refused(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) fn is_folder(&self) -> Result<bool> {
        Ok(self.probe()? == Some(Entry::Folder))
    }

    pub fn is_file(&self) -> Result<bool> {
        Ok(matches!(self.probe()?, Some(Entry::File { .. })))
    }

    pub(super) fn children(&self) -> Result<Vec<Self>> {
        match &self.store {
            Some(store) => Ok(store.list(&self.url())?.iter().map(|own| self.join(own)).collect()),
            None => self.path.read_dir()?.map(|entry| Ok(self.beside(entry?.path()))).collect(),
        }
    }

    pub(super) fn plain_file(&self) -> Result<PlainFile> {
        match (&self.store, self.entry()?) {
            (None, _) => Ok(PlainFile::Local { path: self.path.clone(), _temporary: None }),
            (Some(store), Entry::File { size }) => {
                Object::open(store.clone(), self.url(), size).map(PlainFile::Remote)
            }
            (Some(_), _) => Err(Error::value("this is a folder; name one file")),
        }
    }

    pub(super) fn has_wildcards(&self) -> bool {
        self.url().contains(['*', '[', '?'])
    }

    /// What the path matches as a pattern. A folder that cannot be listed is an error.
    pub(super) fn glob(&self) -> Result<Vec<Self>> {
        let url = self.url();
        if !self.is_remote() {
            let unlisted = |error: glob::GlobError| {
                let folder = error.path().display().to_string();
                Error::from(std::io::Error::from(error)).in_file(folder)
            };
            let found = glob::glob(&url).into_iter().flatten();
            return found.map(|path| path.map(Self::from).map_err(unlisted)).collect();
        }
        let mut matches = Vec::new();
        if let Some(base) = self.ancestors().find(|folder| !folder.has_wildcards()) {
            let steps = url[base.url().len()..].split('/').filter(|step| !step.is_empty());
            let steps: std::result::Result<Vec<_>, _> = steps.map(Pattern::new).collect();
            if let Some(steps) = steps.ok().filter(|steps| !steps.is_empty()) {
                base.add_matches(&steps, &mut matches)?;
            }
        }
        Ok(matches)
    }

    /// fsspec has a glob, but for some stores it skips the folders that it fails to list.
    fn add_matches(self, steps: &[Pattern], matches: &mut Vec<Self>) -> Result<()> {
        let Some((step, later)) = steps.split_first() else {
            matches.push(self);
            return Ok(());
        };
        if self.entry()? != Entry::Folder {
            return Ok(());
        }
        let is_any_depth = step.as_str() == "**";
        for child in self.children()? {
            if is_any_depth {
                child.add_matches(steps, matches)?;
            } else if step.matches(&child.path.file_name().unwrap_or_default().to_string_lossy()) {
                child.add_matches(later, matches)?;
            }
        }
        if is_any_depth { self.add_matches(later, matches) } else { Ok(()) }
    }
}
