//! Computes `integral()` as InfluxDB does, so that a migrated dashboard shows the same numbers.
//!
//! Unlike the metrics API's `integral`, this one joins all points of a group by straight lines, and
//! reads no point outside the range.

use std::collections::BTreeMap;

use series::{aggregate::Interpolation, quote};
use shared::metrics::ThingReadings;

use super::time_buckets::TimeBuckets;
use crate::syntax::Nanos;

/// A warning for each of the thing's `fields` whose settings contradict straight lines.
pub async fn ignored_settings(
    thing: &ThingReadings,
    fields: Vec<&String>,
) -> store::Result<Vec<String>> {
    let model = thing.field_model().await?;
    let mut warnings = Vec::new();
    for field in fields {
        if let Some(settings) = model.settings(field)
            && (settings.hold.is_some() || settings.interpolation == Some(Interpolation::Step))
        {
            warnings.push(format!(
                "integral() joins the points by straight lines, and ignores the `interpolation` \
                 and `hold` of {}; time_mean() * coverage() follows them",
                quote(field)
            ));
        }
    }
    Ok(warnings)
}

/// The area under `points`, keyed by the start of each bucket that has a point. `points` must be in
/// time order.
///
/// The area over empty buckets is added to the next bucket that has a point. Without `buckets`, the
/// whole area has the key 0.
pub fn integrate(
    points: &[(Nanos, f64)],
    unit: Nanos,
    buckets: Option<&TimeBuckets>,
) -> BTreeMap<Nanos, f64> {
    let bucket_containing =
        |time| buckets.map_or(0..Nanos::MAX, |buckets| buckets.containing(time));
    let trapezoid = |from: (Nanos, f64), to: (Nanos, f64)| {
        (from.1 + to.1) / 2.0 * ((to.0 - from.0) as f64 / unit as f64)
    };
    let mut areas = BTreeMap::new();
    let Some(mut previous) = points.first().copied() else {
        return areas;
    };
    let mut bucket = bucket_containing(previous.0);
    let mut area = 0.0;
    for &(time, value) in &points[1..] {
        if time >= bucket.end {
            let slope = (value - previous.1) / (time - previous.0) as f64;
            let at_edge = (
                bucket.end,
                previous.1 + slope * (bucket.end - previous.0) as f64,
            );
            areas.insert(bucket.start, area + trapezoid(previous, at_edge));
            previous = at_edge;
            bucket = bucket_containing(time);
            area = 0.0;
        }
        area += trapezoid(previous, (time, value));
        previous = (time, value);
    }
    // A bucket gets no area if its last point is exactly at its start.
    if previous.0 != bucket.start {
        areas.insert(bucket.start, area);
    }
    areas
}
