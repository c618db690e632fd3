//! Finds the arrays of a file, without reading their values.

use std::io::{Cursor, Read};

use npyz::{Endianness, NpyHeader, Order, TypeChar};
use ranktally_core::matrix::DType;
use ranktally_core::{Error, Result, bail};
use safetensors::tensor::Metadata;

use super::stored::{Element, Location, StoredArray};
use crate::source::{self, Content, Opened, PlainFile, decode_with};

const MAX_NPY_HEADER_BYTES: u64 = 1 << 14;
const MAX_SAFETENSORS_HEADER_BYTES: u64 = 100_000_000;

/// A compressed file is unpacked to a temporary one, so that its damage shows before any scoring.
pub fn list_arrays(opened: Opened) -> Result<Vec<StoredArray>> {
    let content = opened.content;
    if !matches!(content, Content::Npy | Content::Zip | Content::Safetensors) {
        bail!("this is not a .npy, .npz or .safetensors file; rank_file reads tables");
    }
    let file = opened.into_plain_file()?;
    match content {
        Content::Npy => {
            let (array, bytes) = npy("", file.open()?, Location::File(file.clone()))?;
            if let Some(bytes) = bytes {
                check_size(&file, array.offset, bytes, array.rows())?;
            }
            Ok(vec![array])
        }
        Content::Zip => {
            let array = |member: source::Member| {
                let name = member.name.trim_end_matches(".npy").to_string();
                Ok(npy(&name, member.open()?, Location::Member(member))?.0)
            };
            source::members(&file)?.into_iter().map(array).collect()
        }
        _ => safetensors(&file),
    }
}

/// The array, and the number of its bytes unless they are a pickle.
fn npy(name: &str, stream: impl Read, location: Location) -> Result<(StoredArray, Option<u64>)> {
    let mut start = Cursor::new(Vec::new());
    stream.take(MAX_NPY_HEADER_BYTES).read_to_end(start.get_mut())?;
    check_npy_header(start.get_ref())?;
    let header = decode_with(|| NpyHeader::from_reader(&mut start))?;
    let (element, swapped) = match header.dtype() {
        npyz::DType::Plain(kind) => {
            let is_native =
                [Endianness::Irrelevant, Endianness::of_machine()].contains(&kind.endianness());
            (npy_element(&kind), !is_native)
        }
        _ => (Element::Other("records".into()), false),
    };
    let size = header.dtype().num_bytes().filter(|_| !header.uses_pickled_array());
    let total = |size| header.shape().iter().fold(size as u64, |all, &own| all.saturating_mul(own));
    let array = StoredArray {
        name: name.into(),
        shape: header.shape().iter().map(|&length| length as usize).collect(),
        element,
        swapped,
        by_column: header.order() == Order::Fortran && header.shape().len() > 1,
        location,
        offset: start.position(),
    };
    Ok((array, size.map(total)))
}

/// The library would allocate any length that a header claims, and recurse to any depth.
fn check_npy_header(start: &[u8]) -> Result<()> {
    let length = match start.get(6..12) {
        Some(&[1, _, low, high, _, _]) => u16::from_le_bytes([low, high]) as usize,
        Some(&[_, _, a, b, c, d]) => u32::from_le_bytes([a, b, c, d]) as usize,
        _ => usize::MAX,
    };
    let text = start.get(10..).and_then(|rest| rest.get(..length));
    let text = text.ok_or_else(|| Error::damaged("its header ends early"))?;
    let mut depth = 0usize;
    for byte in text {
        match byte {
            b'(' | b'[' | b'{' if depth == 6 => {
                return Err(Error::damaged("its header is malformed"));
            }
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

fn npy_element(kind: &npyz::TypeStr) -> Element {
    let size = kind.size_field() as usize;
    match kind.type_char() {
        TypeChar::Bool => Element::Boolean,
        TypeChar::UnicodeStr => Element::Unicode(size),
        TypeChar::ByteStr => Element::Bytes(size),
        TypeChar::Object => Element::Object,
        letter => number_element(&format!("{}{size}", letter.to_str())),
    }
}

fn number_element(code: &str) -> Element {
    let is_number = code.starts_with(['f', 'i', 'u', 'b']);
    let dtype = DType::parse(code).ok().filter(|_| is_number);
    dtype.map_or_else(|| Element::Other(code.into()), Element::Number)
}

fn safetensors(file: &PlainFile) -> Result<Vec<StoredArray>> {
    let mut stream = file.open()?;
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    if length > MAX_SAFETENSORS_HEADER_BYTES {
        bail!("the header has {length} bytes; the limit is {MAX_SAFETENSORS_HEADER_BYTES}");
    }
    let mut header = Vec::new();
    stream.take(length).read_to_end(&mut header)?;
    let metadata: Metadata = decode_with(|| serde_json::from_slice(&header))?;
    let mut arrays = Vec::new();
    for name in metadata.offset_keys() {
        let info = metadata.info(&name).expect("the name is the file's own");
        let word = info.dtype.to_string().to_lowercase();
        let code =
            format!("{}{}", word.trim_end_matches(char::is_numeric), info.dtype.bitsize() / 8);
        arrays.push(StoredArray {
            name,
            shape: info.shape.clone(),
            element: if word == "bool" { Element::Boolean } else { number_element(&code) },
            swapped: cfg!(target_endian = "big"),
            by_column: false,
            location: Location::File(file.clone()),
            offset: 8 + length + info.data_offsets.0 as u64,
        });
    }
    let (offset, rows) = arrays.last().map_or((8 + length, 0), |last| (last.offset, last.rows()));
    check_size(file, offset, 8 + length + metadata.data_len() as u64 - offset, rows)?;
    Ok(arrays)
}

/// The file's last array has `bytes` from `offset` on.
fn check_size(file: &PlainFile, offset: u64, bytes: u64, rows: usize) -> Result<()> {
    let (size, end) = (file.size()?, offset.saturating_add(bytes));
    if size < end {
        let row = u128::from(size.saturating_sub(offset)) * rows as u128 / u128::from(bytes.max(1));
        bail!(
            "the file has {size} bytes, not {end}, and is cut short: it ends early, in row {row}; \
             write it again"
        );
    }
    if size > end {
        bail!(
            "the file has {size} bytes, not {end}, and goes on after its array; save each array \
             to a file of its own"
        );
    }
    Ok(())
}
