//! Tells compressions and formats apart by their first bytes.

use std::io;
use std::path::Path;

use ranktally_core::{Error, Result, bail};

use super::Stream;
use super::archive::Member;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Parquet,
    ArrowFile,
    ArrowStream,
    Npy,
    Zip,
    Safetensors,
    Text,
}

type Decompressor = fn(Stream) -> io::Result<Stream>;

pub fn decompressor(start: &[u8]) -> Option<Decompressor> {
    match start {
        [0x1F, 0x8B, ..] => Some(|raw| Ok(Box::new(flate2::read::MultiGzDecoder::new(raw)))),
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(|raw| {
            let mut decoder = zstd::Decoder::new(raw)?;
            // The window of `zstd --long=31`.
            decoder.window_log_max(31)?;
            Ok(Box::new(decoder))
        }),
        _ => None,
    }
}

pub fn content(start: &[u8], path: &Path) -> Result<Content> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let has_extension = |any_of: &[&str]| any_of.iter().any(|own| extension == *own);
    Ok(match start {
        [b'P', b'A', b'R', b'1', ..] => Content::Parquet,
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] => Content::ArrowFile,
        [0xFF, 0xFF, 0xFF, 0xFF, ..] => Content::ArrowStream,
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Content::Npy,
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Content::Zip,
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Content::Safetensors,
        [0x80, 2..=5, ..] => return Err(pickle()),
        _ if has_extension(&["pt", "pth", "ckpt", "pkl", "pickle"]) => return Err(pickle()),
        [b'O', b'R', b'C', next, ..] if !next.is_ascii_graphic() || has_extension(&["orc"]) => {
            bail!(
                "this is an ORC file; pass pyarrow.orc.read_table(path) to rank_table, or write \
                 Parquet"
            )
        }
        [b'O', b'b', b'j', 1, ..] => {
            bail!(
                "this is an Avro file; pass polars.read_avro(path) to rank_table, or write Parquet"
            )
        }
        [0xD0, 0xCF, 0x11, 0xE0, ..] => return Err(workbook()),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] | [0xFD, b'7', b'z', b'X', b'Z', ..] => {
            bail!("only gzip, zstd and zip can be read; decompress the file first")
        }
        _ => Content::Text,
    })
}

/// Refuses the formats that are zip archives inside.
pub fn check_archive(members: &[Member]) -> Result<()> {
    for member in members {
        if member.name.starts_with("xl/") || member.name == "content.xml" {
            return Err(workbook());
        }
        if member.name.ends_with("data.pkl") {
            return Err(pickle());
        }
    }
    Ok(())
}

fn pickle() -> Error {
    Error::value(
        "this is a pickle, which is refused because loading one can run any code; \
         save the data as .npy, .safetensors or Parquet. For the papers' test.txt, pass its folder",
    )
}

fn workbook() -> Error {
    Error::value(
        "this is an Excel or OpenDocument workbook; save the sheet as CSV, or pass \
         pandas.read_excel(path) to rank_table",
    )
}
