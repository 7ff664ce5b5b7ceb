//! The bytes of what is derived and stored: a format byte, a CRC-32 (little-endian) of the rest, and
//! the content in postcard. Postcard knows fields and variants only by their order, so any change to a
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

/// `None` if the bytes are damaged, or of another format.
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (stored_checksum, content) = bytes.strip_prefix(&[FORMAT_VERSION])?.split_first_chunk()?;
    if *stored_checksum != checksum(content) {
        return None;
    }
    postcard::from_bytes(content).ok()
}
