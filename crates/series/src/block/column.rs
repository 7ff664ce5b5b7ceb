//! One column of a block.

use std::io::{Read, Write};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use serde::{Deserialize, Serialize};

use super::{
    limits::MOST_WEIGHT,
    numbers::{compress, decompress, is_rising_within},
};
use crate::{
    Value,
    frame::{Column, Values},
    number::EXACT_IN_DOUBLE,
    stored_value::Tagged,
};

const MOST_DECIMALS: u8 = 9;

#[derive(Serialize, Deserialize)]
pub(super) struct Packed<B> {
    pub name: String,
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

pub(super) fn pack(name: String, Column { rows, values }: Column) -> Option<Packed<Vec<u8>>> {
    let count = values.len() as u32;
    let (kind, values) = match values {
        Values::Doubles(doubles) => encode_doubles(&doubles)?,
        Values::Mixed(values) => (Kind::Mixed, encode_mixed(values)?),
    };
    let rows = match rows {
        Some(rows) => Some(compress(&rows)?),
        None => None,
    };
    Some(Packed { name, count, rows, kind, values })
}

fn encode_doubles(doubles: &[f64]) -> Option<(Kind, Vec<u8>)> {
    for decimals in 0..=MOST_DECIMALS {
        if let Some(integers) = scale(doubles, decimals) {
            return Some((Kind::Scaled(decimals), compress(&integers)?));
        }
    }
    Some((Kind::Doubles, compress(doubles)?))
}

fn encode_mixed(values: Vec<Value>) -> Option<Vec<u8>> {
    let stored: Vec<Tagged> = values.into_iter().map(Tagged::from).collect();
    let serialized = postcard::to_allocvec(&stored).ok()?;
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&serialized).ok()?;
    encoder.finish().ok()
}

pub(super) fn unpack(column: Packed<&[u8]>, block_rows: u32) -> Option<(String, Column)> {
    let Packed { name, count, rows, kind, values } = column;
    let values = match kind {
        Kind::Scaled(decimals) => Values::Doubles(decode_scaled(values, count, decimals)?),
        Kind::Doubles => Values::Doubles(decompress(values, count)?),
        Kind::Mixed => Values::Mixed(decode_mixed(values)?),
    };
    let rows = match rows {
        Some(rows) => Some(decompress::<u32>(rows, count)?),
        None => None,
    };
    let has_valid_count = count <= block_rows && values.len() == count as usize;
    let has_valid_rows = rows.as_ref().is_none_or(|rows| is_rising_within(rows, 0..block_rows));
    (has_valid_count && has_valid_rows).then_some((name, Column { rows, values }))
}

fn decode_scaled(bytes: &[u8], count: u32, decimals: u8) -> Option<Vec<f64>> {
    let factor = power_of_ten(decimals)?;
    let integers = decompress::<i64>(bytes, count)?;
    Some(integers.into_iter().map(|int| int as f64 / factor).collect())
}

fn decode_mixed(bytes: &[u8]) -> Option<Vec<Value>> {
    let mut serialized = Vec::new();
    DeflateDecoder::new(bytes).take(4 * MOST_WEIGHT as u64).read_to_end(&mut serialized).ok()?;
    let stored: Vec<Tagged> = postcard::from_bytes(&serialized).ok()?;
    Some(stored.into_iter().map(Value::from).collect())
}
