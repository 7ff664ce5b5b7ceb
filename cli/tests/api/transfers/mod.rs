//! Absorbing, renaming and moving things.

mod absorb;
mod interrupted;
mod moves;
mod rename;
mod streamed;

use crate::support::*;

const THINGS: &str = "/v1/domains/acme/things";
const OCTOBER: &str = "2025-10-01T00:00:00Z";
const NOVEMBER: &str = "2025-11-01T00:00:00Z";

fn thing(name: &str) -> String {
    format!("{THINGS}/{name}")
}

/// Writes an hourly reading from `start` on for each of `values`, as the field `v`.
async fn write_hourly(client: &Client, thing: &str, start: &str, values: std::ops::Range<i64>) {
    let count = values.end - values.start;
    let body = readings(
        start,
        3_600,
        count,
        |index| json!({"v": values.start + index}),
    );
    client.post(&format!("{thing}/metrics"), body).await.is(200);
}

/// The values of the thing's field `v`, oldest first.
async fn values(client: &Client, thing: &str) -> Value {
    column(&client.all(&format!("{thing}/metrics")).await, "v")
}

async fn add_domain(app: &App, settings: Value) {
    app.post("/v1/domains", settings).await.is(201);
}

/// Runs the jobs of a transfer and of the purge that follows it, and lets the caches expire.
async fn finish(app: &App) {
    for _ in 0..3 {
        assert_eq!(app.tick().await.failed, 0);
        app.advance(40);
    }
}

/// Makes the calls that only transfers need a permission for.
pub async fn use_every_grant() -> App {
    let app = App::with_domain().await;
    write_hourly(&app, THING, OCTOBER, 0..3).await;
    write_hourly(&app, &thing("t2"), OCTOBER, 0..3).await;
    let rule = json!({"field": "v", "above": 9, "things": ["t2"]});
    app.put("/v1/domains/acme/rules/r", rule).await.is(201);
    app.post(&format!("{THING}/absorb"), json!({"thing": "t2"}))
        .await
        .is(202);
    finish(&app).await;
    app
}
