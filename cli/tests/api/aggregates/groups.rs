//! Grouping by several labels, and ranking groups with `top` and `bottom`.

use crate::support::*;

const THINGS: &str = "/v1/domains/acme/things";
const READINGS: &str = "/v1/domains/acme/metrics";
const AGGREGATE: &str = "/v1/domains/acme/metrics/aggregate";

/// Rooms with a reading at 10:00 and 20:00 on three days from a Monday. The higher a room's number,
/// the more CO2 it has by day and the less in the evening.
async fn school(rooms: i64) -> App {
    let app = App::with_domain().await;
    let mut body = Vec::new();
    for room in 0..rooms {
        for day in 10..13 {
            for (hour, co2) in [(10, 500 + room), (20, 900 - 10 * room)] {
                body.push(json!({
                    "thing": format!("room-{room:02}"),
                    "timestamp": format!("2025-11-{day}T{hour}:00:00Z"),
                    "co2": co2,
                    "air": -co2,
                }));
            }
        }
    }
    app.post(READINGS, json!(body)).await.is(200);
    app
}

async fn things_of(app: &App, query: &str) -> Value {
    let items = app.all(&format!("{AGGREGATE}?by=thing&{query}")).await;
    column(&items, "thing")
}

#[tokio::test]
async fn groups_are_ranked_by_the_first_field_and_function() {
    let app = school(40).await;
    for (query, rooms) in [
        ("fields=co2&top=2", [0, 1]),
        ("fields=co2&top=2&during=mon-fri,08:00-15:00", [39, 38]),
        ("fields=co2&bottom=2", [39, 38]),
        ("fields=co2,air&top=2", [0, 1]),
        ("field=air&field=co2&top=2", [39, 38]),
        ("fields=co2&fn=min,max&top=2", [36, 35]),
        ("fields=co2&fn=count&top=2", [0, 1]),
        ("fields=co2&fn=count&bottom=2", [0, 1]),
    ] {
        let expected = json!(rooms.map(|room| format!("room-{room:02}")));
        assert_eq!(things_of(&app, query).await, expected, "{query}");
    }
}

#[tokio::test]
async fn a_ranking_covers_the_whole_range_and_holds_for_all_pages() {
    let app = school(4).await;
    // The room that leads over the whole range is last on the first day.
    let spike = json!({"thing": "room-03", "timestamp": "2025-11-12T11:00:00Z", "co2": 5_000});
    app.post(READINGS, spike).await.is(200);
    let query = "fields=co2&every=1d&top=3";
    let expected = json!([["room-03"; 3], ["room-00"; 3], ["room-01"; 3]].concat());
    for paging in ["limit=1", "limit=2", "limit=3&fill=null", "limit=100"] {
        let things = things_of(&app, &format!("{query}&{paging}")).await;
        assert_eq!(things, expected, "{paging}");
    }

    let path = format!("{AGGREGATE}?by=thing&{query}");
    let first = app.get(&format!("{path}&limit=4")).await.is(200);
    let late = json!({"thing": "room-02", "timestamp": "2025-11-12T11:00:00Z", "co2": 9_000});
    app.post(READINGS, late).await.is(200);
    let cursor = first["next"].as_str().unwrap();
    let rest = app.all(&format!("{path}&cursor={cursor}")).await;
    assert_eq!(column(&[first.items(), &rest].concat(), "thing"), expected);
}

#[tokio::test]
async fn a_ranking_that_cannot_read_every_group_is_refused() {
    let app = school(40).await;
    let advance = app.clock_advancer();
    app.proxy.hook(move |call| {
        if call.is("Query", "metrics") && call.body.to_string().contains("room-01") {
            advance(18);
        }
        call.forward()
    });
    app.get(&format!("{AGGREGATE}?by=thing&fields=co2&top=1"))
        .await
        .refuses(422, "needs the whole range of every group");
}

#[tokio::test]
async fn a_group_without_a_number_is_not_ranked() {
    let app = school(2).await;
    let others = json!([{"thing": "door", "open": true}, {"thing": "broken", "co2": "fault"}]);
    app.post(READINGS, others).await.is(200);
    let path = format!("{AGGREGATE}?by=thing&fields=co2&fn=last&bottom=5");
    let reply = app.get(&path).await.warns("no number to rank by: 2");
    assert_eq!(
        column(reply.items(), "thing"),
        json!(["room-01", "room-00"])
    );
}

/// Meters that have each counted their position in this list, from 1.
async fn meters() -> App {
    let app = App::with_domain().await;
    let labels = [
        json!({"flat": "a", "medium": "water"}),
        json!({"flat": "a", "medium": "water"}),
        json!({"flat": "a", "medium": "heat"}),
        json!({"flat": "b", "medium": "water", "x,y": "z"}),
        json!({"medium": "water"}),
    ];
    for (total, labels) in (1..).zip(labels) {
        let thing = format!("m{total}");
        let body = json!({"thing": thing, "labels": labels});
        app.post(THINGS, body).await.is(201);
        let body = json!({"thing": thing, "timestamp": "2025-11-19T00:00:00Z", "total": total});
        app.post(READINGS, body).await.is(200);
    }
    app
}

#[tokio::test]
async fn several_labels_give_a_group_for_each_combination() {
    let app = meters().await;
    let path = format!("{AGGREGATE}?fn=sum&fields=total&by=label:medium,label:flat");
    for limit in [1, 100] {
        let items = app.all(&format!("{path}&limit={limit}")).await;
        assert_eq!(column(&items, "total.sum"), json!([3, 5, 3, 4]));
        assert_eq!(
            items[1],
            json!({"timestamp": "2025-11-19T00:00:00Z", "labels": {"medium": "water", "flat": null}, "total.sum": 5})
        );
    }
    assert_eq!(
        app.get(&format!("{path}&top=2&format=csv")).await.text(),
        "timestamp,label:medium,label:flat,total.sum\n\
         2025-11-19T00:00:00Z,water,,5\n\
         2025-11-19T00:00:00Z,water,b,4\n"
    );
    let with_comma = app.all(&format!("{AGGREGATE}?by=label:x,y")).await;
    assert_eq!(column(&with_comma, "label"), json!([null, "z"]));
}

#[tokio::test]
async fn groupings_and_rankings_that_mean_nothing_are_refused() {
    let app = meters().await;
    let nine_labels = Vec::from_iter((0..9).map(|key| format!("label:{key}"))).join(",");
    for (query, status, cause) in [
        ("by=thing,label:flat", 400, "neither `thing` nor"),
        ("by=label:flat,medium", 422, "`label:KEY,label:KEY`"),
        ("by=label:flat,label:flat", 422, "named twice"),
        (&format!("by={nine_labels}"), 422, "at most 8"),
        ("fields=total&top=2", 422, "needs `by`"),
        ("by=thing&top=2", 422, "name a field"),
        ("by=thing&fields=total&top=2&bottom=2", 422, "not both"),
        ("by=thing&fields=total&top=0", 422, "from 1 to 100"),
        ("by=thing&fields=total&bottom=101", 422, "from 1 to 100"),
    ] {
        app.get(&format!("{AGGREGATE}?{query}"))
            .await
            .refuses(status, cause);
    }
}

#[tokio::test]
async fn units_from_profiles_are_neither_pooled_nor_ranked_together() {
    let app = meters().await;
    for (medium, unit) in [("water", "m³"), ("heat", "kWh")] {
        let profile = json!({"labels": {"medium": medium}, "units": {"total": unit}});
        let path = format!("/v1/domains/acme/profiles/{medium}");
        app.put(&path, profile).await.is(201);
    }
    app.advance(5);
    let path = format!("{AGGREGATE}?fields=total");
    app.get(&format!("{path}&by=label:flat"))
        .await
        .refuses(422, "one figure cannot cover both");
    app.get(&format!("{path}&by=thing&top=1"))
        .await
        .refuses(422, "cannot be ranked together");
    for query in [
        "by=label:flat,label:medium",
        "by=thing&top=1&fn=count",
        "by=thing&top=1&label=medium:water",
    ] {
        app.get(&format!("{path}&{query}")).await.is(200);
    }
    let reply = app
        .get("/query?db=acme&q=SELECT+sum(total)+FROM+metrics")
        .await;
    assert!(reply.text().contains("of one unit"), "{}", reply.text());
}
