//! Finds numbers such as -9999 that a logger writes in place of a missing value.
//!
//! Such a number can also be a real measurement, so it is suspect only where it lies far from the
//! field's other values.

use series::{InputLocation, Number, quote};

use crate::{options::FileOptions, row::Row};

/// The absolute values of common markers: runs of nines, the limits of integer registers (also
/// divided by 10 and 100), and the error codes of HOBO and Campbell loggers.
const MARKER_MAGNITUDES: [f64; 28] = [
    99.9,
    99.99,
    999.0,
    999.9,
    999.99,
    9_999.0,
    9_999.9,
    9_999.99,
    99_999.0,
    99_999.9,
    999_999.0,
    9_999_999.0,
    99_999_999.0,
    327.67,
    327.68,
    655.35,
    3_276.7,
    3_276.8,
    6_553.5,
    32_767.0,
    32_768.0,
    65_535.0,
    2_147_483_647.0,
    2_147_483_648.0,
    4_294_967_295.0,
    888.88,
    6_999.0,
    7_999.0,
];
/// Numbers that are markers only when negative. A disconnected DS18B20 sensor reports -127. Weather
/// archives use several codes in one column, each for a different reason why the value is missing.
const NEGATIVE_MARKERS: [f64; 12] = [
    -99.0, -127.0, -777.0, -888.0, -999.25, -5_555.0, -6_666.0, -7_777.0, -8_888.0, -9_997.0,
    -9_998.0, -88_888.0,
];
/// Overload and fill values, such as 9.9e37 and the largest 32-bit float, are above this threshold.
const OVERLOAD_THRESHOLD: f64 = 1e36;
const MAX_MARKERS_PER_FIELD: usize = 8;

fn is_marker(value: f64) -> bool {
    let magnitude = value.abs();
    magnitude >= 99.0
        && (magnitude > OVERLOAD_THRESHOLD
            || MARKER_MAGNITUDES.contains(&magnitude)
            || NEGATIVE_MARKERS.contains(&value))
}

struct Marker {
    number: Number,
    field: String,
    place: InputLocation,
}

#[derive(Default)]
struct FieldValues {
    /// The least and the greatest of the values that are not markers.
    range: Option<(f64, f64)>,
    /// The first occurrence of each distinct marker.
    markers: Vec<Marker>,
}

impl FieldValues {
    fn is_outlier(&self, marker: f64) -> bool {
        let is_typical_marker = marker <= -999.0;
        let Some((min, max)) = self.range else {
            return is_typical_marker;
        };
        let distance = (min - marker).max(marker - max);
        let scale = min.abs().max(max.abs());
        distance > 2.0 * scale
            || (is_typical_marker && (min >= 0.0 || (marker < min && distance > max - min)))
    }
}

/// Collects the range and the possible missing-value markers of each field. The index is the id of
/// the field's name.
#[derive(Default)]
pub struct SentinelDetector(Vec<FieldValues>);

impl SentinelDetector {
    pub fn add(&mut self, row: &Row) {
        for (name, value) in &row.fields {
            // Aggregates treat text such as "-9999" as a number, so such text is checked too.
            let Some(number) = value.numeric() else {
                continue;
            };
            if self.0.len() <= *name {
                self.0.resize_with(name + 1, FieldValues::default);
            }
            let field = &mut self.0[*name];
            let value = number.to_f64();
            if !is_marker(value) {
                field.range = Some(field.range.map_or((value, value), |(min, max)| {
                    (min.min(value), max.max(value))
                }));
            } else if field.markers.len() < MAX_MARKERS_PER_FIELD
                && field.markers.iter().all(|known| known.number != number)
            {
                field.markers.push(Marker {
                    number,
                    field: row.names[*name].to_owned(),
                    place: row.place,
                });
            }
        }
    }

    /// A message that asks the user about the first suspect number that the option `keep` does not
    /// list.
    pub fn describe_first_suspect(&self, options: &FileOptions) -> Option<String> {
        let suspects = self
            .0
            .iter()
            .flat_map(|field| field.markers.iter().map(move |marker| (field, marker)));
        let (field, marker) = suspects
            .filter(|(field, marker)| field.is_outlier(marker.number.to_f64()))
            .filter(|(_, marker)| !options.is_kept(&marker.number.to_string()))
            .min_by_key(|(_, marker)| marker.place)?;
        let number = serde_json::to_string(&marker.number).ok()?;
        let others = match field.range {
            Some((min, max)) => format!("whose other values lie between {min} and {max}"),
            None => "which has no other values".to_owned(),
        };
        Some(format!(
            "{} has {number} in {}, {others}. If it marks a missing value, give \
             `missing` {number}; if it is a real value, give `keep` {number}",
            marker.place,
            quote(&marker.field)
        ))
    }
}
