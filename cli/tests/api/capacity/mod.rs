//! Capacity units: DynamoDB's limits, Thingstead's own limits, and the cost of wide rows.

mod limits;
mod throttling;
mod wide;

use crate::support::*;

const START: &str = "2025-11-01T00:00:00Z";

/// Creates the thing `t1`, and returns a client with its key.
async fn device(app: &App) -> Client {
    app.key("/v1/domains/acme/things?keys=true", json!({"thing": "t1"}))
        .await
}

/// `count` readings, one second apart, that each take `units` write units.
fn rows_of(units: usize, count: i64) -> Value {
    readings(
        START,
        1,
        count,
        |v| json!({"v": v, "text": "a".repeat((units - 1) * 1_024 + 10)}),
    )
}
