//! Rules and profiles are shown only as far as they concern the things in scope.

use super::{ACME, create_things, scoped_member};
use crate::support::*;

#[tokio::test]
async fn definitions_name_only_visible_things_and_never_seem_wider() {
    let app = App::with_domain().await;
    let things = json!([
        {"thing": "t1", "labels": {"shop": "s1"}},
        {"thing": "t2", "labels": {"shop": "s2"}},
        {"thing": "t3"},
    ]);
    create_things(&app, things).await;
    let put_rule = async |name: &str, mut rule: Value| {
        rule["silent_for"] = json!("1h");
        app.put(&format!("{ACME}/rules/{name}"), rule).await
    };
    for (name, selector) in [
        ("all", json!({})),
        ("both", json!({"things": ["t1", "t2"]})),
        (
            "mismatch",
            json!({"things": ["t1", "t2"], "labels": {"shop": "s2"}}),
        ),
        ("named", json!({"things": ["t2"]})),
        ("own", json!({"labels": {"shop": "s1"}})),
        ("rival", json!({"labels": {"shop": "s2"}})),
    ] {
        put_rule(name, selector).await.is(201);
    }
    for (name, labels) in [
        ("all", json!({})),
        ("own", json!({"shop": "s1"})),
        ("rival", json!({"shop": "s2"})),
    ] {
        let path = format!("{ACME}/profiles/{name}");
        app.put(&path, json!({"labels": labels})).await.is(201);
    }
    let member = scoped_member(&app, "ada", "viewer", json!({"labels": {"shop": ["s1"]}})).await;

    let rules = member.all(&format!("{ACME}/rules?limit=1")).await;
    assert_eq!(column(&rules, "name"), json!(["all", "both", "own"]));
    assert_eq!(column(&rules, "things"), json!([[], ["t1"], []]));
    assert_eq!(rules[2]["labels"], json!({"shop": "s1"}));
    let profiles = member.all(&format!("{ACME}/profiles?limit=1")).await;
    assert_eq!(column(&profiles, "name"), json!(["all", "own"]));
    member
        .get(&format!("{ACME}/rules/named"))
        .await
        .refuses(404, "no such rule");
    member
        .get(&format!("{ACME}/profiles/rival"))
        .await
        .refuses(404, "no such profile");

    // A tag of the whole rule would let the member test guesses at the hidden names.
    let both = format!("{ACME}/rules/both");
    let before = member.get(&both).await;
    put_rule("both", json!({"things": ["t1", "t3"]}))
        .await
        .is(200);
    assert_eq!(
        member.get(&both).await.header("etag"),
        before.header("etag")
    );
}
