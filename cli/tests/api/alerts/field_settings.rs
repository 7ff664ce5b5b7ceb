//! Notifications show a field as its settings and its profiles say.

use super::Site;
use crate::support::*;

#[tokio::test]
async fn a_notification_has_the_display_name_the_decimals_and_the_unit_of_a_profile() {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    let profile = json!({"units": {"temp": "°C"}, "fields": {"temp": {"name": "Air\ntemperature", "decimals": 1}}});
    site.put("/v1/domains/acme/profiles/fridge", profile)
        .await
        .is(201);
    let values = [json!(9.25), json!(-0.01), json!(8.004), json!(7)];
    for value in values {
        site.report(value, 60).await;
    }
    let received = site.receiver.received();
    let expected = [
        "Firing: t1: Air temperature above 8 °C\nAir temperature is 9.3 °C, above 8 °C since",
        "Air temperature is 0.0 °C at",
        "Air temperature is 8.004 °C, above 8 °C",
        "Air temperature is 7.0 °C at",
    ];
    assert_eq!(received.len(), expected.len());
    for (request, part) in received.iter().zip(expected) {
        let message = request.json["message"].as_str().unwrap();
        assert!(message.contains(part), "{part:?} in {message:?}");
    }
    let data = json!({"field": "temp", "condition": "temp above 8", "value": 9.25});
    assert!(contains(&received[0].json["data"], &data));
}
