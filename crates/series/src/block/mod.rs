//! The block codec: one thing's readings of one day, by column and without loss.

use std::io::{Read, Write};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use pco::{ChunkConfig, standalone};
use serde::{Deserialize, Serialize};

use crate::{
    Day, Value,
    frame::{Column, Frame, Values},
    number::EXACT_IN_DOUBLE,
    sealed::{self, Tagged},
};

#[cfg(test)]
mod tests;

/// A day with more than this stays in rows. The limits bound the memory of packing and of reading.
pub const MOST_ROWS: usize = 200_000;
/// Counted by [`weight`].
pub const MOST_WEIGHT: usize = 24 << 20;
const MOST_DECIMALS: u8 = 9;

/// About the bytes that a value takes in a frame.
pub fn weight(value: &Value) -> usize {
    if value.as_double().is_some() { 12 } else { 48 + value.stored_size() }
}

/// `B` is owned bytes on the way in, and borrowed ones on the way out.
#[derive(Serialize, Deserialize)]
struct Block<B> {
    rows: u32,
    /// pco: nanoseconds since the day's start.
    times: B,
    columns: Vec<Packed<B>>,
}

#[derive(Serialize, Deserialize)]
struct Packed<B> {
    name: String,
    count: u32,
    /// pco: the rows that have a value, unless those are the first `count`.
    rows: Option<B>,
    kind: Kind,
    values: B,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Kind {
    /// pco: integers, each to be divided by ten to this power. Sensors' decimals pack best so.
    Scaled(u8),
    /// pco: doubles.
    Doubles,
    /// Deflated postcard: a list of [`Tagged`].
    Mixed,
}

/// `frame` must lie within `day`.
pub fn encode(frame: Frame, day: Day) -> Option<Vec<u8>> {
    let start = day.start().as_nanosecond();
    let times: Vec<i64> = frame.times.iter().map(|time| i64::try_from(time - start).ok()).collect::<Option<_>>()?;
    let columns = frame.columns.into_iter().map(|(name, column)| pack(name, column)).collect::<Option<_>>()?;
    sealed::seal(&Block { rows: times.len() as u32, times: compress(&times)?, columns })
}

/// The day's readings, with the fields that are `wanted`. `None` if the bytes are no block of a known format.
pub fn decode(bytes: &[u8], day: Day, wanted: impl Fn(&str) -> bool) -> Option<Frame> {
    let block: Block<&[u8]> = sealed::open(bytes)?;
    let (start, length) = (day.start().as_nanosecond(), day.end().duration_since(day.start()).as_nanos() as i64);
    let times: Vec<i64> = decompress(block.times, block.rows)?;
    is_rising_within(&times, 0..length).then_some(())?;
    let columns = block.columns.into_iter().filter(|packed| wanted(&packed.name));
    Some(Frame {
        times: times.into_iter().map(|time| start + i128::from(time)).collect(),
        columns: columns.map(|packed| unpack(packed, block.rows)).collect::<Option<_>>()?,
    })
}

fn is_rising_within<T: PartialOrd>(numbers: &[T], range: std::ops::Range<T>) -> bool {
    numbers.is_sorted_by(|a, b| a < b)
        && numbers.first().into_iter().chain(numbers.last()).all(|end| range.contains(end))
}

fn compress<T: pco::data_types::Number>(numbers: &[T]) -> Option<Vec<u8>> {
    standalone::simple_compress(numbers, &ChunkConfig::default()).ok()
}

fn decompress<T: pco::data_types::Number>(bytes: &[u8], count: u32) -> Option<Vec<T>> {
    let mut numbers = vec![T::default(); Some(count as usize).filter(|count| *count <= MOST_ROWS)?];
    let progress = standalone::simple_decompress_into(bytes, &mut numbers).ok()?;
    (progress.finished && progress.n_processed == numbers.len()).then_some(numbers)
}

/// Exact, as `powi` need not be.
fn power_of_ten(decimals: u8) -> Option<f64> {
    Some(10_u64.checked_pow(decimals.into())? as f64)
}

/// The doubles as integers, if dividing those gives back every bit.
fn scale(doubles: &[f64], decimals: u8) -> Option<Vec<i64>> {
    let factor = power_of_ten(decimals)?;
    let scale_one = |double: &f64| {
        let int = (double * factor).round();
        (int.abs() <= EXACT_IN_DOUBLE as f64 && int / factor == *double).then_some(int as i64)
    };
    doubles.iter().map(scale_one).collect()
}

fn pack(name: String, Column { rows, values }: Column) -> Option<Packed<Vec<u8>>> {
    let count = values.len() as u32;
    let (kind, values) = match values {
        Values::Doubles(doubles) => match (0..=MOST_DECIMALS).find_map(|at| Some((at, scale(&doubles, at)?))) {
            Some((decimals, ints)) => (Kind::Scaled(decimals), compress(&ints)?),
            None => (Kind::Doubles, compress(&doubles)?),
        },
        Values::Mixed(values) => {
            let tagged: Vec<Tagged> = values.into_iter().map(Tagged::from).collect();
            let mut deflated = DeflateEncoder::new(Vec::new(), Compression::default());
            deflated.write_all(&postcard::to_allocvec(&tagged).ok()?).ok()?;
            (Kind::Mixed, deflated.finish().ok()?)
        }
    };
    let rows = if let Some(rows) = rows { Some(compress(&rows)?) } else { None };
    Some(Packed { name, count, rows, kind, values })
}

fn unpack(Packed { name, count, rows, kind, values }: Packed<&[u8]>, all_rows: u32) -> Option<(String, Column)> {
    let values = match kind {
        Kind::Scaled(decimals) => {
            let factor = power_of_ten(decimals)?;
            Values::Doubles(decompress::<i64>(values, count)?.into_iter().map(|int| int as f64 / factor).collect())
        }
        Kind::Doubles => Values::Doubles(decompress(values, count)?),
        Kind::Mixed => {
            let mut inflated = Vec::new();
            DeflateDecoder::new(values).take(4 * MOST_WEIGHT as u64).read_to_end(&mut inflated).ok()?;
            Values::Mixed(postcard::from_bytes::<Vec<Tagged>>(&inflated).ok()?.into_iter().map(Value::from).collect())
        }
    };
    let rows = if let Some(rows) = rows { Some(decompress::<u32>(rows, count)?) } else { None };
    let fits = count <= all_rows && rows.as_ref().is_none_or(|rows| is_rising_within(rows, 0..all_rows));
    (fits && values.len() == count as usize).then_some((name, Column { rows, values }))
}
