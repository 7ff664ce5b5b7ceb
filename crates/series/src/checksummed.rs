//! The encoding that blocks and checkpoints share: a format byte, a little-endian CRC-32 of the
//! content, and the content in postcard.
//!
//! Postcard identifies fields and variants only by their order, so any change to the layout of a
//! stored type needs a new format byte.

use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u8 = 1;

fn checksum(content: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(content);
    crc.sum().to_le_bytes()
}

pub(crate) fn encode(content: &impl Serialize) -> Option<Vec<u8>> {
    let content = postcard::to_allocvec(content).ok()?;
    Some([&[FORMAT_VERSION], &checksum(&content)[..], &content].concat())
}

/// Returns `None` if the bytes are damaged or have an unknown format.
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (stored_checksum, content) = bytes.strip_prefix(&[FORMAT_VERSION])?.split_first_chunk()?;
    if *stored_checksum != checksum(content) {
        return None;
    }
    postcard::from_bytes(content).ok()
}
