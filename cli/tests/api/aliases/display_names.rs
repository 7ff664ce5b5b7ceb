//! A thing's display name, and the names of its devices in ChirpStack.

use super::*;

const FIRST: &str = "a1b2c3d4e5f60701";
const SECOND: &str = "a1b2c3d4e5f60702";

/// Sends an uplink. Returns the display name of `t1` afterwards, and the write units of the uplink.
async fn uplink(app: &App, key: &Client, eui: &str, name: &str) -> (Value, f64) {
    app.advance(10);
    let event = json!({"deviceInfo": {"devEui": eui, "deviceName": name}});
    let reply = key.post("/integrations/chirpstack", event).await.is(200);
    (app.get(THING).await["name"].clone(), reply.cost()[1])
}

async fn ingest_key(app: &App) -> Client {
    app.key("/v1/domains/acme/keys", json!({"role": "ingest"}))
        .await
}

#[tokio::test]
async fn the_name_follows_the_device_that_gave_it() {
    let app = with_aliases(json!([FIRST, SECOND])).await;
    let key = ingest_key(&app).await;
    assert_eq!(uplink(&app, &key, FIRST, "Fridge").await.0, "Fridge");
    for _ in 0..2 {
        assert_eq!(
            uplink(&app, &key, SECOND, "Door").await,
            (json!("Fridge"), 1.0)
        );
        assert_eq!(
            uplink(&app, &key, FIRST, "Fridge").await,
            (json!("Fridge"), 1.0)
        );
    }
    assert_eq!(uplink(&app, &key, FIRST, "Freezer").await.0, "Freezer");
    assert_eq!(
        uplink(&app, &key, FIRST, "Freezer").await,
        (json!("Freezer"), 1.0)
    );
    assert_eq!(uplink(&app, &key, FIRST, "t1").await.0, Value::Null);
    assert_eq!(uplink(&app, &key, FIRST, "t1").await, (Value::Null, 1.0));
}

#[tokio::test]
async fn a_device_that_is_called_by_an_alias_gives_no_name() {
    let app = with_aliases(json!([FIRST, "old-name"])).await;
    let key = ingest_key(&app).await;
    for name in [FIRST, "old-name"] {
        assert_eq!(uplink(&app, &key, FIRST, name).await.0, Value::Null);
    }
    app.patch(THING, json!({"name": "old-name"})).await.is(200);
    assert_eq!(uplink(&app, &key, FIRST, "old-name").await.0, "old-name");
}

#[tokio::test]
async fn a_name_that_a_user_set_stays_until_it_is_cleared() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    app.post(
        THINGS,
        json!({"thing": "t1", "name": "Fridge", "aliases": [FIRST]}),
    )
    .await
    .is(201);
    uplink(&app, &key, FIRST, "Fridge").await;
    assert_eq!(
        uplink(&app, &key, FIRST, "Freezer").await,
        (json!("Fridge"), 1.0)
    );
    app.patch(THING, json!({"name": null})).await.is(200);
    assert_eq!(uplink(&app, &key, FIRST, "Freezer").await.0, "Freezer");
    app.patch(THING, json!({"labels": {"shop": "1"}}))
        .await
        .is(200);
    assert_eq!(uplink(&app, &key, FIRST, "Cooler").await.0, "Cooler");
    app.patch(THING, json!({"name": "Mine"})).await.is(200);
    uplink(&app, &key, FIRST, "Mine").await;
    assert_eq!(
        uplink(&app, &key, FIRST, "Chiller").await,
        (json!("Mine"), 1.0)
    );
}

#[tokio::test]
async fn a_name_of_unknown_origin_follows_once_the_device_has_sent_that_name() {
    let app = App::with_domain().await;
    let key = ingest_key(&app).await;
    app.put_item(
        "things",
        json!({"domain": "acme", "thing": "t1", "name": "Fridge"}),
    )
    .await;
    app.patch(THING, json!({"aliases": [FIRST]})).await.is(200);
    assert_eq!(uplink(&app, &key, FIRST, "Other").await.0, "Fridge");
    uplink(&app, &key, FIRST, "Fridge").await;
    assert_eq!(uplink(&app, &key, FIRST, "Freezer").await.0, "Freezer");
}
