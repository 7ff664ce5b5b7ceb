//! Bulk commands that are limited by a partition's throughput or by the caller's capacity units.

use crate::{
    commands::Shell,
    support::{
        partitions::{Partitions, Rates},
        *,
    },
};

fn table(rows: usize) -> String {
    (0..rows).fold("timestamp,v\n".to_owned(), |text, row| {
        text + &format!("{},{row}\n", 1_750_000_000 + row)
    })
}

#[tokio::test]
async fn import_and_restore_fill_a_partition_at_its_rate() {
    let shell = Shell::new(App::with_domain().await).await;
    let partitions = Partitions::limit(&shell, Rates::PARTITION);
    shell.file("a.csv", table(5_000));
    shell.ok("import a.csv --domain acme --thing t1", &[]).await;
    let while_importing = partitions.throttled();
    shell.ok("backup b --domain acme", &[]).await;
    shell.ok("restore b --domain copy", &[]).await;
    assert!(0 < while_importing && while_importing < partitions.throttled());
    assert_eq!(shell.items("metrics").await.len(), 10_000);
}

#[tokio::test]
async fn import_waits_for_its_capacity_units() {
    let mut shell = Shell::new(App::with_domain().await).await;
    shell
        .patch("/v1/domains/acme", json!({"max_units_per_minute": 1_000}))
        .await
        .is(200);
    let editor = shell.member("acme", "ed", "editor").await;
    editor
        .post(
            METRICS,
            readings("2025-11-20T00:00:00Z", 1, 1_000, |v| json!({"v": v})),
        )
        .await
        .is(200);
    editor.post(METRICS, json!({"v": 1})).await.is(429);
    shell.token = editor.token.unwrap();
    // The clock does not move until the first batch has been refused.
    let advance = shell.clock_advancer();
    shell.on_write(move |write| {
        advance(if write == 0 { 0 } else { 60 });
        None
    });
    shell.file("a.csv", table(100));
    shell.ok("import a.csv --domain acme --thing t1", &[]).await;
    assert_eq!(shell.items("metrics").await.len(), 1_100);
}
