//! `integral()` as InfluxDB works it out, so that a dashboard shows the figures that it showed there.
//!
//! Unlike the API's `integral`, it joins all points of a group by straight lines, and reads none outside the range.

use std::collections::BTreeMap;

use super::time_buckets::TimeBuckets;
use crate::syntax::Nanos;

/// The area under `points`, which are in time order, by the start of each bucket that has a point. The area over
/// empty buckets goes to the next bucket that has one. With no grid, there is one area under the start 0.
pub fn integrate(
    points: &[(Nanos, f64)],
    unit: Nanos,
    grid: Option<&TimeBuckets>,
) -> BTreeMap<Nanos, f64> {
    let bucket_containing = |time| grid.map_or(0..Nanos::MAX, |grid| grid.containing(time));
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
    // A last point at the very start of a bucket opens no area there.
    if previous.0 != bucket.start {
        areas.insert(bucket.start, area);
    }
    areas
}
