//! The adapters, which accept other systems' protocols.

mod bad_values;
mod identity;
mod influxql;
mod lines;
mod lorawan;
mod mqtt;
mod policies;
mod thingsboard;
mod thingspeak;
mod undated;

use crate::support::{proxy::DbReply, *};

const THINGS: &str = "/v1/domains/acme/things";

/// A client with a domain key that has the `ingest` role.
async fn ingest_key(app: &App) -> Client {
    app.key("/v1/domains/acme/keys", json!({"role": "ingest"}))
        .await
}

/// Creates the thing `t1`, and returns its key.
async fn thing_key(app: &App) -> String {
    app.post(&format!("{THINGS}?keys=true"), json!({"thing": "t1"}))
        .await["token"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// Makes the next `count` attempts to write a row fail, as a table that is over its capacity does.
fn throttle(app: &App, count: usize) {
    let left = std::sync::Arc::new(std::sync::Mutex::new(count));
    app.proxy.hook(move |call| {
        let mut left = left.lock().unwrap();
        let fails = call.is("UpdateItem", "metrics") && *left > 0;
        *left -= usize::from(fails);
        // A real throttling error would make the SDK wait for a second. This error leads to the
        // same `Unavailable` without the wait.
        async move {
            if fails {
                DbReply::error(400, "TransactionInProgressException")
            } else {
                call.forward().await
            }
        }
    });
}

/// All readings of a thing, as a JSON array.
async fn rows(app: &App, thing: &str) -> Value {
    app.all(&format!("{THINGS}/{thing}/metrics")).await.into()
}

#[tokio::test]
async fn a_reading_past_1_mib_is_not_parsed() {
    let app = App::with_domain().await;
    let key = thing_key(&app).await;
    let long = json!({"field1": vec![0; 600_000]});
    assert!(
        app.without_token()
            .post("/update", &long)
            .await
            .is(400)
            .header("x-error")
            .contains("1 MiB")
    );
    let updates = json!({"write_api_key": key, "updates": [long, {"field1": 1}]});
    app.without_token()
        .post("/channels/7/bulk_update.json", updates)
        .await
        .is(202)
        .has(json!({"rejected": 1}));
    let uplink =
        json!({"end_device_ids": {"device_id": "t1"}, "uplink_message": {"decoded_payload": long}});
    assert!(
        ingest_key(&app)
            .await
            .post("/integrations/ttn", uplink)
            .await
            .is(200)
            .text()
            .contains("1 MiB")
    );
}
