//! The block codec. A block stores one thing's readings of one day, by column and without loss.
//! Numbers are compressed with the `pco` crate.

mod column;
mod limits;
mod numbers;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::limits::{MAX_MEMORY_BYTES, MAX_ROWS, memory_size};
use self::{
    column::{StoredColumn, decode_column, encode_column},
    numbers::{compress, decompress, is_increasing_within},
};
use crate::{Day, checksummed, frame::Frame};

/// The stored form of a block. `B` is owned bytes when encoding, and borrowed bytes when decoding.
#[derive(Serialize, Deserialize)]
struct StoredBlock<B> {
    rows: u32,
    /// Nanoseconds since the start of the day, compressed with pco.
    times: B,
    columns: Vec<StoredColumn<B>>,
}

/// Encodes a frame, whose readings must all lie within `day`.
pub fn encode(frame: Frame, day: Day) -> Option<Vec<u8>> {
    let start = day.start().as_nanosecond();
    let times: Vec<i64> = frame
        .times
        .iter()
        .map(|time| i64::try_from(time - start).ok())
        .collect::<Option<_>>()?;
    let columns = frame
        .columns
        .into_iter()
        .map(|(name, column)| encode_column(name, column))
        .collect::<Option<_>>()?;
    checksummed::encode(&StoredBlock {
        rows: times.len() as u32,
        times: compress(&times)?,
        columns,
    })
}

/// Decodes the day's readings, with only the fields that `is_wanted` accepts. Returns `None` if the
/// bytes are damaged or have an unknown format.
pub fn decode(bytes: &[u8], day: Day, is_wanted: impl Fn(&str) -> bool) -> Option<Frame> {
    let block: StoredBlock<&[u8]> = checksummed::decode(bytes)?;
    let start = day.start().as_nanosecond();
    let day_length = day.end().duration_since(day.start()).as_nanos() as i64;
    let times: Vec<i64> = decompress(block.times, block.rows)?;
    if !is_increasing_within(&times, 0..day_length) {
        return None;
    }
    let columns = block
        .columns
        .into_iter()
        .filter(|column| is_wanted(&column.name));
    Some(Frame {
        times: times
            .into_iter()
            .map(|time| start + i128::from(time))
            .collect(),
        columns: columns
            .map(|column| decode_column(column, block.rows))
            .collect::<Option<_>>()?,
        ..Frame::default()
    })
}
