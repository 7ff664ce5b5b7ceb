//! Thingstead's own API refuses unknown input instead of ignoring it.

use crate::{
    access::{Fixture, GRID},
    support::*,
};

/// Whether the body holds readings, in which any property is accepted as a field.
fn takes_readings(method: &str, path: &str) -> bool {
    method == "POST" && path.ends_with("/metrics")
}

/// A test in `access` checks that the grid has every operation of the OpenAPI document, so this
/// test covers them all.
#[tokio::test]
async fn every_operation_refuses_an_unknown_property_by_name() {
    let fixture = Fixture::new().await;
    let mut accepted = Vec::new();
    for (method, pattern, query, body, ..) in
        GRID.iter().filter(|row| !takes_readings(row.0, row.1))
    {
        for value in [json!("red"), json!(null)] {
            let mut body = serde_json::from_str(body).unwrap_or(json!({}));
            match &mut body {
                Value::Array(elements) => elements.push(json!({"colour": value})),
                object => object["colour"] = value,
            }
            let reply = fixture
                .app
                .send(
                    method,
                    &(fixture.path(pattern, "acme") + query),
                    body.to_string(),
                )
                .await;
            if reply.status != 422 || !reply.text().contains("colour") {
                accepted.push(format!(
                    "{method} {pattern} {body}: {} {:.200}",
                    reply.status,
                    reply.text()
                ));
            }
        }
    }
    assert_eq!(accepted, Vec::<String>::new());
}

#[tokio::test]
async fn an_operation_without_a_body_refuses_one_and_does_nothing() {
    let app = App::with_domain().await;
    app.post(METRICS, json!({"v": 1})).await.is(200);
    for body in ["dry_run=true", "[1]"] {
        app.send("DELETE", THING, body)
            .await
            .refuses(422, "takes no body");
    }
    for body in ["", " \n", "{}", "null"] {
        app.send("GET", THING, body).await.is(200);
    }
    let location = json!({"location": {"lat": 1, "lon": 2, "colour": "red"}});
    app.patch(THING, location).await.refuses(422, "colour");
}
