//! Aliases: setting them, keeping them unique, and what they cost.

mod display_names;
mod protocols;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::support::*;

const THINGS: &str = "/v1/domains/acme/things";
const BATCH: &str = "/v1/domains/acme/metrics";

/// An installation whose thing `t1` has these aliases.
async fn with_aliases(aliases: Value) -> App {
    let app = App::with_domain().await;
    app.post(THINGS, json!({"thing": "t1", "aliases": aliases}))
        .await
        .is(201);
    app
}

async fn thing_names(app: &App) -> Value {
    column(&app.all(THINGS).await, "thing")
}

async fn write(client: &Client, thing: &str) -> Reply {
    client
        .post(&format!("{THINGS}/{thing}/metrics"), json!({"v": 1}))
        .await
}

/// Also makes every kind of call that aliases need, for the test of the IAM grants.
pub async fn add_and_remove_aliases() -> App {
    let app = with_aliases(json!(["a", "b"])).await;
    app.patch(THING, json!({"aliases": ["b", "c"]}))
        .await
        .is(200)
        .has(json!({"aliases": ["b", "c"]}));
    for name in ["a", "b", "c"] {
        write(&app, name).await.is(200);
        app.advance(1);
    }
    app.post("/write?db=acme", "m,host=d v=1").await.is(204);
    app.post(THINGS, json!({"thing": "e"})).await.is(201);
    app
}

#[tokio::test]
async fn a_name_writes_to_the_thing_only_while_it_is_an_alias() {
    let app = add_and_remove_aliases().await;
    assert_eq!(thing_names(&app).await, json!(["a", "d", "e", "t1"]));
    assert_eq!(app.all(METRICS).await.len(), 2);
    let change = json!({"changes": {"aliases": {"from": ["a", "b"], "to": ["b", "c"]}}});
    let log = app.all("/v1/domains/acme/audit").await;
    assert!(log.iter().any(|entry| contains(entry, &change)), "{log:?}");
}

#[tokio::test]
async fn an_alias_is_unique_and_is_no_name_of_a_thing() {
    let app = with_aliases(json!(["a", "A4:CF:12:00:00:01"])).await;
    app.post(THINGS, json!([{"thing": "t2"}, {"thing": "a4cf12000002"}]))
        .await
        .is(201);
    let t2 = format!("{THINGS}/t2");
    let too_many = Vec::from_iter((0..21).map(|n| format!("n{n}")));
    for (aliases, status, cause) in [
        (json!(["a"]), 409, "alias of the thing `t1`"),
        (json!(["a4-cf-12-00-00-01"]), 409, "alias of the thing `t1`"),
        (json!(["t1"]), 409, "name of a thing"),
        (json!(["A4:CF:12:00:00:02"]), 409, "name of a thing"),
        (json!(["t2"]), 422, "own name"),
        (json!(["x", "x"]), 422, "twice"),
        (json!(too_many), 422, "at most 20"),
    ] {
        app.patch(&t2, json!({"aliases": aliases}))
            .await
            .refuses(status, cause);
    }
    for things in [
        json!({"thing": "a"}),
        json!({"thing": "a4cf12000001"}),
        json!([{"thing": "x", "aliases": ["y"]}, {"thing": "y"}]),
        json!([{"thing": "x", "aliases": ["z"]}, {"thing": "y", "aliases": ["z"]}]),
    ] {
        app.post(THINGS, things).await.refuses(409, "is an alias");
    }
    assert_eq!(thing_names(&app).await, json!(["a4cf12000002", "t1", "t2"]));
}

#[tokio::test]
async fn many_things_with_the_most_aliases_are_all_checked_before_any_is_created() {
    let app = App::with_domain().await;
    let aliases = |thing: usize| Vec::from_iter((0..20).map(|n| format!("d{thing}-{n}")));
    let mut things =
        Vec::from_iter((0..6).map(|n| json!({"thing": format!("t{n}"), "aliases": aliases(n)})));
    things.push(json!({"thing": "d0-0"}));
    app.post(THINGS, json!(things)).await.is(409);
    assert_eq!(thing_names(&app).await, json!([]));
    things.pop();
    app.post(&format!("{THINGS}?keys=true"), json!(things))
        .await
        .is(201);
    app.patch(THING, json!({"aliases": aliases(9)}))
        .await
        .is(200);
    write(&app, "d9-19").await.is(200);
    assert_eq!(app.all(METRICS).await.len(), 1);
}

#[tokio::test]
async fn of_two_requests_for_one_name_only_one_succeeds() {
    let app = with_aliases(json!(["a"])).await;
    app.post(THINGS, json!({"thing": "t2"})).await.is(201);
    let t2 = format!("{THINGS}/t2");
    let (first, second, third) = tokio::join!(
        app.patch(THING, json!({"aliases": ["x"]})),
        app.patch(&t2, json!({"aliases": ["x"]})),
        app.post(THINGS, json!({"thing": "x"})),
    );
    let refused = [first, second, third].map(|reply| reply.status == 409);
    assert_eq!(refused.iter().filter(|is_refused| **is_refused).count(), 2);
}

#[tokio::test]
async fn a_name_that_becomes_an_alias_while_its_first_reading_arrives_makes_no_thing() {
    let app = with_aliases(json!(["a"])).await;
    let editor = app.operator.clone();
    let has_patched = AtomicBool::new(false);
    app.proxy.hook(move |call| {
        let editor = editor.clone();
        let is_first = call.operation == "TransactWriteItems" && !has_patched.swap(true, Relaxed);
        async move {
            if is_first {
                editor.patch(THING, json!({"aliases": ["b"]})).await.is(200);
            }
            call.forward().await
        }
    });
    write(&app, "b").await.is(200);
    app.proxy.unhook();
    assert_eq!(thing_names(&app).await, json!(["t1"]));
    assert_eq!(app.all(METRICS).await.len(), 1);
}

#[tokio::test]
async fn deleting_a_thing_frees_its_aliases_at_once() {
    let app = with_aliases(json!(["a", "b"])).await;
    app.delete(THING).await.is(202);
    assert!(!format!("{:?}", app.items("records").await).contains("alias#"));
    app.post(THINGS, json!({"thing": "a"})).await.is(201);
    // The name of a deleted thing can be an alias before the purge, which then spares the readings.
    app.post(THINGS, json!({"thing": "t2", "aliases": ["b", "t1"]}))
        .await
        .is(201);
    write(&app, "t1").await.is(200);
    app.settle().await;
    assert_eq!(column(&app.all(BATCH).await, "thing"), json!(["t2"]));
}

#[tokio::test]
async fn the_first_alias_works_while_another_function_has_the_domain_cached() {
    let app = App::with_domain().await;
    write(&app, "t1").await.is(200);
    app.post("/write?db=acme", "m,host=t1 v=1").await.is(204);
    app.patch(THING, json!({"aliases": ["a"]})).await.is(200);
    app.advance(1);
    write(&app, "a").await.is(200);
    app.advance(1);
    app.post("/write?db=acme", "m,host=a v=1").await.is(204);
    assert_eq!(thing_names(&app).await, json!(["t1"]));
    assert_eq!(app.all(METRICS).await.len(), 3);
}

#[tokio::test]
async fn an_alias_follows_the_settings_of_its_thing_and_domain() {
    let app = with_aliases(json!(["a"])).await;
    app.patch("/v1/domains/acme", json!({"auto_create_things": false}))
        .await
        .is(200);
    write(&app, "a").await.is(200);
    write(&app, "b").await.is(404);
    app.patch(THING, json!({"disabled": true})).await.is(200);
    app.advance(10);
    write(&app, "a").await.refuses(403, "`t1` is `disabled`");
}

#[tokio::test]
async fn aliases_survive_a_script_that_overwrites_the_domain() {
    let mut app = with_aliases(json!(["a"])).await;
    app.put_item("domains", json!({"domain": "acme"})).await;
    app.restart();
    app.patch("/v1/domains/acme", json!({"auto_create_things": false}))
        .await
        .is(200);
    write(&app, "a").await.is(200);
    app.post(THINGS, json!({"thing": "a"})).await.is(409);
    assert_eq!(app.all(METRICS).await.len(), 1);
}

#[tokio::test]
async fn another_tools_attribute_named_aliases_has_no_effect() {
    // The second item is one that release 0.1.0 has changed since the tool wrote it.
    for version in [None, Some("1")] {
        let app = App::with_domain().await;
        let mut item = json!({"domain": "acme", "thing": "t1", "aliases": ["a"]});
        if let Some(version) = version {
            item["$version"] = json!(version);
        }
        app.put_item("things", item).await;
        app.patch(THING, json!({"name": "One"}))
            .await
            .is(200)
            .has(json!({"aliases": null, "extra": {"aliases": ["a"]}}));
        let key = app.key(&format!("{THING}/keys"), json!({})).await;
        write(&key, "a").await.is(403);
        app.post(THINGS, json!({"thing": "t2", "aliases": ["a"]}))
            .await
            .is(201);
        app.patch(THING, json!({"aliases": ["b"]}))
            .await
            .refuses(422, "another tool");
    }
}

#[tokio::test]
async fn only_a_write_through_an_alias_pays_for_aliases() {
    let second_write = async |client: &Client, name: &str| {
        write(client, name).await.is(200);
        write(client, name).await.is(200).cost()
    };
    let plain = with_aliases(json!([])).await;
    let without = second_write(&plain, "t1").await;
    assert_eq!(without, [0.0, 1.0, 1.0]);
    assert!(!plain.items("domains").await[0].contains_key("$aliases"));

    let app = with_aliases(json!(["a"])).await;
    assert_eq!(second_write(&app, "t1").await, without);
    let [read, written, calls] = second_write(&app, "a").await;
    println!("through an alias: {read} read units, {calls} calls");
    assert!(read <= 3.0 && calls <= 5.0, "{read} units, {calls} calls");
    assert_eq!(written, 1.0);
    let key = app.key(&format!("{THING}/keys"), json!({})).await;
    let [read, written, calls] = second_write(&key, "a").await;
    assert!(read <= 0.5 && calls <= 2.0, "{read} units, {calls} calls");
    assert_eq!(written, 1.0);
}
