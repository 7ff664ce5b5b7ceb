//! Encodes and decodes one column of a block.

use std::io::{Read, Write};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use serde::{Deserialize, Serialize};

use super::{
    limits::MAX_MEMORY_BYTES,
    numbers::{compress, decompress, is_increasing_within},
};
use crate::{
    Value,
    frame::{Column, Values},
    number::MAX_EXACT_INTEGER,
    stored_value::StoredValue,
};

const MAX_DECIMALS: u8 = 9;

/// The stored form of one field's values. `B` is owned or borrowed bytes.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredColumn<B> {
    pub name: String,
    count: u32,
    /// The indexes of the rows that have a value, compressed with pco. `None` means the first
    /// `count` rows.
    rows: Option<B>,
    encoding: Encoding,
    values: B,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Encoding {
    /// Integers compressed with pco, each to be divided by ten to this power. Sensor values with
    /// few decimals compress best in this form.
    Scaled(u8),
    /// Doubles compressed with pco.
    Doubles,
    /// A list of [`StoredValue`] in postcard, compressed with DEFLATE.
    Mixed,
}

/// Uses integer arithmetic, because `f64::powi` is not guaranteed to be exact.
fn power_of_ten(decimals: u8) -> Option<f64> {
    Some(10_u64.checked_pow(decimals.into())? as f64)
}

/// Multiplies the doubles by `10^decimals`. Returns `None` unless every result is an integer from
/// which division restores the double exactly.
fn scale_to_integers(doubles: &[f64], decimals: u8) -> Option<Vec<i64>> {
    let factor = power_of_ten(decimals)?;
    let to_integer = |double: &f64| {
        let int = (double * factor).round();
        (int.abs() <= MAX_EXACT_INTEGER as f64 && int / factor == *double).then_some(int as i64)
    };
    doubles.iter().map(to_integer).collect()
}

pub(super) fn encode_column(
    name: String,
    Column { rows, values }: Column,
) -> Option<StoredColumn<Vec<u8>>> {
    let count = values.len() as u32;
    let (encoding, values) = match values {
        Values::Doubles(doubles) => encode_doubles(&doubles)?,
        Values::Mixed(values) => (Encoding::Mixed, encode_mixed(values)?),
    };
    let rows = match rows {
        Some(rows) => Some(compress(&rows)?),
        None => None,
    };
    Some(StoredColumn {
        name,
        count,
        rows,
        encoding,
        values,
    })
}

fn encode_doubles(doubles: &[f64]) -> Option<(Encoding, Vec<u8>)> {
    for decimals in 0..=MAX_DECIMALS {
        if let Some(integers) = scale_to_integers(doubles, decimals) {
            return Some((Encoding::Scaled(decimals), compress(&integers)?));
        }
    }
    Some((Encoding::Doubles, compress(doubles)?))
}

fn encode_mixed(values: Vec<Value>) -> Option<Vec<u8>> {
    let stored: Vec<StoredValue> = values.into_iter().map(StoredValue::from).collect();
    let serialized = postcard::to_allocvec(&stored).ok()?;
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&serialized).ok()?;
    encoder.finish().ok()
}

pub(super) fn decode_column(
    column: StoredColumn<&[u8]>,
    block_rows: u32,
) -> Option<(String, Column)> {
    let StoredColumn {
        name,
        count,
        rows,
        encoding,
        values,
    } = column;
    let values = match encoding {
        Encoding::Scaled(decimals) => Values::Doubles(decode_scaled(values, count, decimals)?),
        Encoding::Doubles => Values::Doubles(decompress(values, count)?),
        Encoding::Mixed => Values::Mixed(decode_mixed(values)?),
    };
    let rows = match rows {
        Some(rows) => Some(decompress::<u32>(rows, count)?),
        None => None,
    };
    let has_valid_count = count <= block_rows && values.len() == count as usize;
    let has_valid_rows = rows
        .as_ref()
        .is_none_or(|rows| is_increasing_within(rows, 0..block_rows));
    (has_valid_count && has_valid_rows).then_some((name, Column { rows, values }))
}

fn decode_scaled(bytes: &[u8], count: u32, decimals: u8) -> Option<Vec<f64>> {
    let factor = power_of_ten(decimals)?;
    let integers = decompress::<i64>(bytes, count)?;
    Some(
        integers
            .into_iter()
            .map(|int| int as f64 / factor)
            .collect(),
    )
}

fn decode_mixed(bytes: &[u8]) -> Option<Vec<Value>> {
    let mut serialized = Vec::new();
    DeflateDecoder::new(bytes)
        .take(4 * MAX_MEMORY_BYTES as u64)
        .read_to_end(&mut serialized)
        .ok()?;
    let stored: Vec<StoredValue> = postcard::from_bytes(&serialized).ok()?;
    Some(stored.into_iter().map(Value::from).collect())
}
