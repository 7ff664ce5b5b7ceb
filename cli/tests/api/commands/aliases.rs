//! Aliases in `thing`, `import` and `restore`, and the command that deletes a field.

use super::*;

#[tokio::test]
async fn aliases_are_added_and_removed_one_by_one_and_survive_a_backup() {
    let shell = Shell::new(App::with_domain().await).await;
    shell
        .ok("thing create t1 -d acme --alias a --alias b", &[])
        .await;
    shell
        .ok(
            "thing update t1 -d acme --alias c --alias b --remove-alias a",
            &[],
        )
        .await;
    shell.get(THING).await.has(json!({"aliases": ["b", "c"]}));
    shell
        .fails(
            "thing update t1 -d acme --remove-alias a",
            &["`a` is not an alias"],
        )
        .await;

    shell.ok("backup acme.gz --domain acme", &[]).await;
    shell.ok("restore acme.gz --domain copy", &[]).await;
    shell
        .post("/v1/domains/copy/things/c/metrics", json!({"v": 1}))
        .await
        .is(200);
    let things = json!({"items": [{"thing": "t1", "aliases": ["b", "c"]}]});
    shell.get("/v1/domains/copy/things").await.has(things);
    shell
        .post("/v1/domains/copy/things", json!({"thing": "b"}))
        .await
        .is(409);
}

#[tokio::test]
async fn an_import_writes_through_aliases_and_a_field_of_it_can_be_deleted() {
    let shell = Shell::new(App::with_domain().await).await;
    shell
        .ok("thing create t1 -d acme --alias a --label host:t1", &[])
        .await;
    shell
        .patch("/v1/domains/acme", json!({"auto_create_things": false}))
        .await
        .is(200);
    shell.file(
        "two.csv",
        "timestamp,thing,v,tmep\n2025-11-01T00:00:00Z,t1,1,9\n2025-11-02T00:00:00Z,a,2,9\n",
    );
    shell.file("lines.lp", "m,host=a v=3 1762128000000000000\n");
    shell.ok("import two.csv --domain acme", &[]).await;
    shell
        .ok("import two.csv --domain acme --thing a", &[])
        .await;
    shell.ok("import lines.lp --domain acme", &[]).await;

    let delete = "thing delete-readings t1 -d acme --from 2025-11-01 --to 2025-12-01 --field tmep";
    shell.fails(delete, &["`tmep`", "--yes"]).await;
    shell
        .ok(&format!("{delete} --yes"), &["lost a field: 2"])
        .await;
    let rows = [
        json!({"timestamp": "2025-11-01T00:00:00Z", "v": 1}),
        json!({"timestamp": "2025-11-02T00:00:00Z", "v": 2}),
        json!({"timestamp": "2025-11-03T00:00:00Z", "m.v": 3}),
    ];
    assert_eq!(shell.all(METRICS).await, rows);
}
