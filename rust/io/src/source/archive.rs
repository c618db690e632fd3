//! The members of a zip archive, as streams that own their file.

use std::io::{self, Read};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use ranktally_core::{Result, bail};
use zip::{CompressionMethod, ZipArchive};

use super::{PlainFile, Stream, decode_with, decoding_error};

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub is_compressed: bool,
    file: PlainFile,
    offset: u64,
    stored_size: u64,
    checksum: u32,
}

/// Without folders, and without the notes that macOS adds.
pub fn members(file: &PlainFile) -> Result<Vec<Member>> {
    let bytes = file.open()?;
    let mut archive = decode_with(|| ZipArchive::new(bytes))?;
    let mut members = Vec::new();
    for number in 0..archive.len() {
        let entry = decode_with(|| archive.by_index_raw(number))?;
        let name = entry.name().map_err(decoding_error)?.into_owned();
        if entry.is_dir() || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store") {
            continue;
        }
        let is_compressed = entry.compression() != CompressionMethod::STORE;
        if entry.encrypted() || is_compressed && entry.compression() != CompressionMethod::DEFLATE {
            bail!("the zip archive is encrypted, or compressed in an unusual way; unpack it");
        }
        members.push(Member {
            name,
            is_compressed,
            file: file.clone(),
            offset: entry.data_start().unwrap_or_default(),
            stored_size: entry.compressed_size(),
            checksum: entry.crc32(),
        });
    }
    Ok(members)
}

impl Member {
    /// The stream fails at its end if the checksum differs.
    pub fn open(&self) -> Result<Stream> {
        let stored = self.file.open_at(self.offset)?.take(self.stored_size);
        let bytes: Stream = if self.is_compressed {
            Box::new(DeflateDecoder::new(stored))
        } else {
            Box::new(stored)
        };
        Ok(Box::new(Verified { bytes: CrcReader::new(bytes), member: self.clone() }))
    }
}

struct Verified {
    bytes: CrcReader<Stream>,
    member: Member,
}

impl Read for Verified {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        if length == 0 && !buffer.is_empty() && self.bytes.crc().sum() != self.member.checksum {
            return Err(io::Error::other(format!("the checksum of {} is wrong", self.member.name)));
        }
        Ok(length)
    }
}
