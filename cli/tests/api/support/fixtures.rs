//! Constants and small functions for building requests and expected values.

use jiff::Timestamp;
use serde_json::{Value, json};

/// The time at which every test's clock starts.
pub const NOW: &str = "2025-11-20T12:00:00Z";
/// The thing that most tests write to. `App::with_domain` creates its domain, but not the thing.
pub const THING: &str = "/v1/domains/acme/things/t1";
/// The readings of [`THING`].
pub const METRICS: &str = "/v1/domains/acme/things/t1/metrics";

/// A JSON array of `count` readings that are `step` seconds apart. `fields` receives a reading's
/// index and returns its fields.
pub fn readings(start: &str, step: i64, count: i64, fields: impl Fn(i64) -> Value) -> Value {
    let start = start.parse::<Timestamp>().unwrap().as_second();
    let reading = |index| {
        let mut reading = fields(index);
        reading["timestamp"] = json!(start + index * step);
        reading
    };
    (0..count).map(reading).collect()
}

/// A JSON array of each item's property `name`.
pub fn column(items: &[Value], name: &str) -> Value {
    items.iter().map(|item| item[name].clone()).collect()
}

/// Resolves a path that is relative to the repository's root.
pub fn repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(path)
}
