//! Profiles, field settings, corrections and aliases in backups.

use super::{Shell, two_installations};
use crate::support::*;

#[tokio::test]
async fn profiles_and_a_things_settings_are_restored_and_give_the_same_values() {
    let (source, target) = two_installations().await;
    let settings = json!({"thing": "t1", "aliases": ["dev-7"], "fields": {"v": {"name": "Volts", "max_rate": 0.5}},
        "corrections": [{"field": "v", "from": "2025-01-01T00:00:00Z", "scale": 2, "note": "probe"}]});
    source
        .post("/v1/domains/acme/things", &settings)
        .await
        .is(201);
    source.post(METRICS, json!({"v": 10})).await.is(200);
    let profile = json!({"units": {"w": "W"}, "fields": {"w": {"expression": "v + 1"}}});
    source
        .put("/v1/domains/acme/profiles/all", &profile)
        .await
        .is(201);
    source.advance(5);

    source.back_up_to(&target, "b").await;
    target.ok("restore b", &["Profiles: 1."]).await;
    target.advance(5);
    target.get(THING).await.has(settings);
    target
        .get("/v1/domains/acme/profiles/all")
        .await
        .has(profile);
    let readings = target.all(METRICS).await;
    assert_eq!(readings, source.all(METRICS).await);
    assert_eq!(readings[0]["w"].as_f64(), Some(21.0));
}

/// A backup in format 2 of a thing whose item has other tools' attributes.
fn old_backup(extra: &Value) -> String {
    let lines = [
        json!({"thingstead_backup": 2}),
        json!({"domain": {"domain": "acme"}}),
        json!({"thing": {"domain": "acme", "thing": "t1", "extra": extra}}),
        json!({"end": {"members": 0, "things": 1, "readings": 0}}),
    ];
    lines.map(|line| format!("{line}\n")).concat()
}

#[tokio::test]
async fn other_tools_attributes_with_the_names_of_later_settings_stay_whole_and_have_no_effect() {
    let valid_as_settings = json!({"fields": {"v": {"name": "Theirs"}}, "aliases": ["pump"],
        "corrections": [{"field": "v", "from": "2025-01-01T00:00:00Z", "scale": 2}]});
    let invalid = json!({"fields": ["v", "w"], "aliases": "the pump", "corrections": 3});
    let empty = json!({"fields": {}, "aliases": [], "corrections": []});
    for extra in [&valid_as_settings, &invalid, &empty] {
        let shell = Shell::new(App::new().await).await;
        shell.file("b", old_backup(extra));
        shell.ok("restore b", &["things: 1"]).await;
        shell.patch(THING, json!({"name": "Pump"})).await.is(200);
        let thing = shell.get(THING).await;
        assert_eq!(thing["extra"], *extra);
        for (name, value) in valid_as_settings.as_object().unwrap() {
            assert!(thing[name.as_str()].is_null());
            let overwrite = shell.patch(THING, json!({name: value})).await;
            overwrite.refuses(422, &format!("`extra.{name}`"));
        }

        let ours = json!({"fields": valid_as_settings["fields"]});
        shell
            .patch(THING, json!({"extra": {"fields": null}}))
            .await
            .is(200);
        shell.patch(THING, &ours).await.is(200).has(ours);
    }
}
