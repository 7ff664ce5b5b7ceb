//! The read units of one refresh. docs/widgets.md gives these figures.

use super::{scopes::scoped, *};

/// The read units of a refresh, once the caller's token and the dashboard are cached.
async fn read_units(client: &Client) -> f64 {
    client.get(WIDGET).await.is(200);
    client.get(WIDGET).await.is(200).cost()[0]
}

#[tokio::test]
async fn a_refresh_costs_by_the_things_that_it_shows() {
    let names = Vec::from_iter((0..100).map(|index| format!("fridge-{index:03}")));
    let things = names
        .iter()
        .map(|thing| json!({"thing": thing, "location": {"lat": 50, "lon": 8}}));
    let app = app_with(Value::from_iter(things)).await;
    let mut all = Vec::new();
    for thing in &names {
        let fields = |hour| json!({"thing": thing, "temp": hour % 7, "total": hour});
        all.extend(
            readings("2025-11-20T04:00:00Z", 3_600, 8, fields)
                .as_array()
                .unwrap()
                .clone(),
        );
    }
    app.post(&format!("{DOMAIN}/metrics"), json!(all))
        .await
        .is(200);
    let viewer = app
        .key(&format!("{DOMAIN}/keys"), json!({"role": "viewer"}))
        .await;
    let manager = scoped(&app, json!({"things": names[..8]})).await;

    for (widget, limit) in [
        (json!({"kind": "alerts"}), 1.0),
        (
            json!({"kind": "value", "things": [names[0]], "fields": ["temp"]}),
            7.0,
        ),
        (json!({"kind": "status"}), 110.0),
        (json!({"kind": "map"}), 210.0),
        (json!({"kind": "table", "fields": ["temp"]}), 210.0),
        (json!({"kind": "line", "fields": ["temp"]}), 510.0),
        (
            json!({"kind": "value", "fields": ["total"], "fn": "increase"}),
            510.0,
        ),
    ] {
        save(&app, json!({}), widget.clone()).await;
        let whole = read_units(&viewer).await;
        let in_scope = read_units(&manager).await;
        println!("{widget}: {whole} read units, and {in_scope} for 8 things");
        assert!(whole <= limit, "{widget}: {whole}");
        assert!(in_scope <= whole * 0.08 + 10.0, "{widget}: {in_scope}");
    }
}

#[tokio::test]
async fn a_large_map_reads_no_readings_of_fixed_things() {
    let thing =
        |index| json!({"thing": format!("pole-{index}"), "location": {"lat": 50, "lon": 8}});
    let app = app_with(Value::from_iter((0..501).map(thing))).await;
    add_alert(&app, "pole-0", "2025-11-20T09:00:00Z", None).await;
    let reply = show(&app, json!({"kind": "map"}), "")
        .await
        .has(json!({"statuses_omitted": true}));
    assert_eq!(reply.items().len(), 501);
    assert_eq!(
        column(&reply.items()[..2], "status"),
        json!(["alert", null])
    );
    let [read, _, calls] = reply.cost();
    println!("{read} read units in {calls} calls");
    assert!(read <= 30.0 && calls <= 8.0, "{read} units, {calls} calls");
}
