//! The commands that absorb, rename and move things.

use std::time::Duration;

use super::Shell;
use crate::support::*;

/// Runs a command while the worker ticks and the clock moves.
async fn run_with_worker(shell: &Shell, command: &str, expected: &[&str]) {
    let worker = async {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            shell.tick().await;
            shell.advance(40);
        }
    };
    tokio::select! {
        _ = shell.ok(command, expected) => {}
        () = worker => {}
    }
}

#[tokio::test]
async fn the_commands_wait_for_the_copy_and_report_it() {
    let shell = Shell::new(App::with_domain().await).await;
    let other = "/v1/domains/acme/things/t2";
    shell
        .post("/v1/domains", json!({"domain": "beta"}))
        .await
        .is(201);
    shell
        .post(METRICS, json!({"timestamp": "2025-11-01", "v": 1}))
        .await
        .is(200);
    shell
        .post(&format!("{other}/metrics"), json!({"v": 2}))
        .await
        .is(200);
    shell
        .key(&format!("{other}/keys"), json!({"name": "firmware"}))
        .await;

    let absorbed = [
        "from acme/t2 to acme/t1: 1",
        "Revoked the key",
        "(firmware)",
    ];
    run_with_worker(&shell, "thing absorb t1 t2 -d acme --from -1d", &absorbed).await;
    run_with_worker(
        &shell,
        "thing rename t1 fridge -d acme",
        &["to acme/fridge: 2"],
    )
    .await;
    let command = "thing move fridge -d acme --to beta --as cooler --no-wait";
    shell
        .ok(command, &["are being copied to beta/cooler"])
        .await;
}
