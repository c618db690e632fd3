//! The only place that opens a file: finds parts, decompresses, tells formats apart, and maps.

mod archive;
mod column_chunks;
mod detect;
mod guard;
mod mapped;
mod parts;
mod path;
mod pipe;
mod plain;
mod remote;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use ranktally_core::{Error, Result, bail};

pub use archive::{Member, members};
pub use column_chunks::ColumnChunks;
pub use detect::Content;
pub use mapped::MatrixFile;
pub use parts::{PartPath, check_no_copies, find_parts, is_in_text_order_only, prepared_targets};
pub use path::SourcePath;
pub use plain::PlainFile;
pub use remote::{Entry, Store};

use crate::options::ReadSettings;

pub type Stream = Box<dyn Read + Send>;

const STANDARD_INPUT: &str = "-";

pub fn name_of(path: &SourcePath) -> String {
    if path.as_path() == Path::new(STANDARD_INPUT) {
        "standard input".into()
    } else {
        path.as_path().display().to_string()
    }
}

/// Whether the path can be read only once.
pub fn is_pipe(path: &SourcePath) -> bool {
    !path.is_remote() && path.entry() == Ok(Entry::Pipe)
}

pub fn create(path: &Path) -> Result<File> {
    Ok(File::create(path)?)
}

/// A file whose first bytes have been looked at.
pub struct Opened {
    pub content: Content,
    /// The decompressed bytes, from the first.
    pub stream: Stream,
    /// The file, if it holds those bytes as they are.
    pub plain: Option<PlainFile>,
}

pub fn open(path: &SourcePath, settings: &ReadSettings) -> Result<Opened> {
    let mut plain = if is_pipe(path) { None } else { Some(path.plain_file()?) };
    let path = path.as_path();
    let raw: Stream = match &plain {
        Some(file) => file.open()?,
        None => Box::new(pipe::PipeReader::start(path, settings.is_interrupted)?),
    };
    let (start, mut stream) = look_at(raw)?;
    if let Some(decoder) = detect::decompressor(&start) {
        stream = decoder(stream)?;
        plain = None;
    }
    let (start, stream) = look_at(stream)?;
    let opened = Opened { content: detect::content(&start, path)?, stream, plain };
    if opened.content == Content::Zip { open_archive(opened, path) } else { Ok(opened) }
}

/// An archive of arrays stays one. Any other stands for the one file in it.
fn open_archive(opened: Opened, path: &Path) -> Result<Opened> {
    let file = opened.into_plain_file()?;
    let members = archive::members(&file)?;
    detect::check_archive(&members)?;
    if members.iter().all(|member| member.name.ends_with(".npy")) {
        let stream = Box::new(io::empty());
        return Ok(Opened { content: Content::Zip, stream, plain: Some(file) });
    }
    let [only] = &members[..] else {
        bail!("the zip archive holds {} files; unpack it, and name the one to read", members.len());
    };
    let (start, stream) = look_at(only.open()?)?;
    match detect::content(&start, &path.with_file_name(&only.name))? {
        Content::Zip => bail!("the zip archive holds another; unpack it"),
        content => Ok(Opened { content, stream, plain: None }),
    }
}

fn look_at(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(16).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

impl Opened {
    /// For formats that are not read from start to end.
    pub fn into_plain_file(mut self) -> Result<PlainFile> {
        self.plain.map_or_else(|| PlainFile::temporary(&mut self.stream), Ok)
    }
}

/// Whether a file starts with a zip member of this name, even if the rest is damaged.
pub fn starts_with_member(path: &SourcePath, name: &str) -> Result<bool> {
    if !path.is_file()? {
        return Ok(false);
    }
    let mut start = Vec::new();
    path.plain_file()?.open()?.take(64).read_to_end(&mut start)?;
    // A zip file gives the name of its first member at byte 30.
    let has_name = start.get(30..).is_some_and(|rest| rest.starts_with(name.as_bytes()));
    Ok(start.starts_with(b"PK\x03\x04") && has_name)
}

/// The bytes of a file as they are, whatever they hold.
pub fn read_all(path: &SourcePath) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    path.plain_file()?.open()?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A library's error, which is a failed read if the system caused it, and otherwise damage.
pub fn decoding_error(error: impl std::error::Error + 'static) -> Error {
    let first: &(dyn std::error::Error + 'static) = &error;
    let causes = std::iter::successors(Some(first), |cause| cause.source());
    let code = causes.filter_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error()).next();
    code.map_or_else(|| Error::damaged(&error), |code| io::Error::from_raw_os_error(code).into())
}

/// Calls a library's decoder, which may panic on damaged input. Never wrap our own code in this.
pub fn decode_with<T, E: std::error::Error + 'static>(
    decoder: impl FnOnce() -> std::result::Result<T, E>,
) -> Result<T> {
    remote::take_failure();
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(decoder));
    if let Some(failed_read) = remote::take_failure() {
        return Err(failed_read);
    }
    match outcome {
        Ok(outcome) => outcome.map_err(decoding_error),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            Err(Error::damaged(message.or(panic.downcast_ref().copied()).unwrap_or_default()))
        }
    }
}
