//! Opens a file or standard input, and tells its compression and format by its first bytes.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use ranktally_core::{Error, Result, bail};

pub type Stream = Box<dyn Read + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Parquet,
    Npy,
    Npz,
    Safetensors,
    Text,
}

pub struct Opened {
    pub format: Format,
    pub compressed: bool,
    /// The decompressed bytes, from the first.
    pub stream: Stream,
}

pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

pub fn open(path: &Path) -> Result<Opened> {
    open_unnamed(path).map_err(|error| error.within(name_of(path)))
}

fn open_unnamed(path: &Path) -> Result<Opened> {
    let raw: Stream =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let (start, raw) = look_at(raw)?;
    let (compressed, stream): (_, Stream) = match start.as_slice() {
        [0x1F, 0x8B, ..] => (true, Box::new(flate2::read::MultiGzDecoder::new(raw))),
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            (true, Box::new(zstd::Decoder::new(raw)?))
        }
        _ => (false, raw),
    };
    let (start, stream) = look_at(stream).map_err(|error| damaged(error).within("line 1"))?;
    let format = match start.as_slice() {
        [b'P', b'A', b'R', b'1', ..] => Format::Parquet,
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Format::Npy,
        [b'P', b'K', 3 | 5, 4 | 6, ..]
            if !has_extension(path, &["pt", "pth", "ckpt", "xlsx", "zip"]) =>
        {
            Format::Npz
        }
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Format::Safetensors,
        _ if has_extension(path, &["pt", "pth", "ckpt", "pkl", "pickle"]) => return Err(pickle()),
        [0x80, 2..=5, ..] => return Err(pickle()),
        [b'P', b'K', 3, 4, ..] => {
            bail!("this is a zip archive or a workbook; unpack it, or save it as CSV")
        }
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] => {
            bail!("this is an Arrow file; open it with pyarrow and pass it to rank_table")
        }
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] | [0xFD, b'7', b'z', b'X', b'Z', ..] => {
            bail!("only gzip and zstd can be read; decompress the file first")
        }
        _ => Format::Text,
    };
    Ok(Opened { format, compressed, stream })
}

fn has_extension(path: &Path, any_of: &[&str]) -> bool {
    path.extension().is_some_and(|own| any_of.iter().any(|other| own.eq_ignore_ascii_case(other)))
}

fn pickle() -> Error {
    Error::value(
        "this is a pickle, which is refused because loading one can run any code; \
         save the data as .npy, .safetensors or Parquet",
    )
}

pub fn damaged(error: impl std::fmt::Display) -> Error {
    Error::value(format!("the file is cut short or damaged ({error}); write or copy it again"))
}

fn look_at(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(16).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}
