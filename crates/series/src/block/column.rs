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

pub(super) fn unpack(
    Packed { name, count, rows, kind, values }: Packed<&[u8]>,
    all_rows: u32,
) -> Option<(String, Column)> {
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
