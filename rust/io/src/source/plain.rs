//! A file that can be opened again, and read at any offset.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use ranktally_core::Result;

use super::remote::Object;

pub trait SeekableStream: Read + Seek + Send {}

impl<T: Read + Seek + Send> SeekableStream for T {}

#[derive(Clone, Debug)]
pub enum PlainFile {
    Local {
        path: PathBuf,
        /// Deletes the file with its last user.
        _temporary: Option<Arc<tempfile::TempPath>>,
    },
    Remote(Object),
}

impl PlainFile {
    pub fn temporary(bytes: &mut dyn Read) -> Result<Self> {
        Self::filled_by(|file| io::copy(bytes, file).map(drop))
    }

    pub fn temporary_of<'a>(mut blocks: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        Self::filled_by(|file| blocks.try_for_each(|block| file.write_all(block)))
    }

    fn filled_by(write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Self> {
        let (mut file, path) = tempfile::NamedTempFile::with_prefix("ranktally-")?.into_parts();
        write(&mut file)?;
        Ok(Self::Local { path: path.to_path_buf(), _temporary: Some(Arc::new(path)) })
    }

    /// Clones of a `File` share its position, so each reader opens its own.
    pub fn open(&self) -> Result<Box<dyn SeekableStream>> {
        Ok(match self {
            Self::Local { path, .. } => Box::new(File::open(path)?),
            Self::Remote(object) => Box::new(object.reader()),
        })
    }

    pub fn open_at(&self, offset: u64) -> Result<Box<dyn SeekableStream>> {
        let mut file = self.open()?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    pub fn size(&self) -> Result<u64> {
        match self {
            Self::Local { path, .. } => Ok(path.metadata()?.len()),
            Self::Remote(object) => Ok(object.size()),
        }
    }
}
