//! Capacity units: DynamoDB's limits on them, ours, and what wide rows cost.

mod limits;
mod throttling;
mod wide;

use crate::support::*;

const START: &str = "2025-11-01T00:00:00Z";

/// Creates the thing `t1`, and calls with its key.
async fn device(app: &App) -> Client {
    app.key("/v1/domains/acme/things?keys=true", json!({"thing": "t1"}))
        .await
}

/// Readings a second apart whose rows take that many write units each.
fn rows_of(units: usize, count: i64) -> Value {
    readings(
        START,
        1,
        count,
        |v| json!({"v": v, "text": "a".repeat((units - 1) * 1_024 + 10)}),
    )
}
