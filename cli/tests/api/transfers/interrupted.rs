//! Interrupts a transfer at each DynamoDB call of its request and its job, while a device writes.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::*;
use crate::support::proxy::DbReply;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    /// One call fails without effect.
    Failure,
    /// A write takes effect, and the process dies before it gets the reply. Dying after a read is
    /// the same as dying after the write before it.
    Kill,
}

/// Injects a fault at one call, which is counted across several requests and ticks.
struct Injector {
    fault: Fault,
    position: usize,
    calls: Arc<AtomicUsize>,
}

impl Injector {
    async fn during<T>(&self, app: &App, work: impl Future<Output = T>) -> T {
        let Self {
            fault, position, ..
        } = *self;
        let calls = self.calls.clone();
        app.proxy.hook(move |call| {
            let is_read = call.operation.contains("Get") || call.operation == "Query";
            let is_polling = call.is("Query", "jobs/index/due_index");
            let is_counted = !(is_polling || (is_read && fault == Fault::Kill));
            let number = calls.fetch_add(usize::from(is_counted), Relaxed);
            let is_hit = is_counted && number == position;
            async move {
                if is_hit && fault == Fault::Kill {
                    call.forward().await;
                } else if !is_hit && (fault == Fault::Failure || number <= position) {
                    return call.forward().await;
                }
                // The SDK does not retry this error.
                DbReply::error(400, "AccessDeniedException")
            }
        });
        let result = work.await;
        app.proxy.unhook();
        result
    }

    fn has_struck(&self) -> bool {
        self.calls.load(Relaxed) > self.position
    }
}

/// Transfers a new thing with a fault, and checks the result once the worker has recovered.
async fn transfer_with_fault(app: &App, kind: &str, injector: &Injector) {
    let source_name = format!("source-{}", injector.position);
    let target_name = format!("target-{}", injector.position);
    let source = thing(&source_name);
    let mut target = thing(&target_name);
    let today = "2025-11-20T01:00:00Z";
    write_hourly(app, &source, today, 0..2).await;
    let (path, body) = match kind {
        "absorb" => {
            write_hourly(app, &target, today, 0..1).await;
            (format!("{target}/absorb"), json!({"thing": source_name}))
        }
        "rename" => (format!("{source}/rename"), json!({"thing": target_name})),
        _ => {
            target = format!("/v1/domains/beta/things/{source_name}");
            (format!("{source}/move"), json!({"domain": "beta"}))
        }
    };
    // This write caches the source, so that the write after the switch still goes to its rows.
    write_hourly(app, &source, today, 0..1).await;
    if injector.during(app, app.post(&path, &body)).await.status != 202 {
        app.post(&path, &body).await.is(202);
    }
    write_hourly(app, &source, "2025-11-20T05:00:00Z", 2..3).await;
    for wait in [40, 0] {
        if !injector.has_struck() {
            let system = app.worker_system();
            injector
                .during(app, run_tick(&system, &loopback_notifier()))
                .await
                .ok();
        }
        app.advance(wait);
    }
    let writes_to = if kind == "move" { &target } else { &source };
    write_hourly(app, writes_to, "2025-11-20T06:00:00Z", 3..4).await;
    app.settle().await;

    let context = format!("{:?} at call {}", injector.fault, injector.position);
    assert_eq!(values(app, &target).await, json!([0, 1, 2, 3]), "{context}");
    let transfer = app.get(&format!("{target}/transfer")).await;
    let done = json!({"state": "done", "copied": 3});
    assert!(
        contains(&transfer.json, &done),
        "{context}: {}",
        transfer.json
    );
}

async fn interrupt_at_each_call(kind: &str) {
    for fault in [Fault::Kill, Fault::Failure] {
        let app = App::with_domain().await;
        add_domain(&app, json!({"domain": "beta"})).await;
        let mut transfers = 0;
        loop {
            let injector = Injector {
                fault,
                position: transfers,
                calls: Arc::default(),
            };
            transfer_with_fault(&app, kind, &injector).await;
            transfers += 1;
            if !injector.has_struck() {
                break;
            }
        }
        assert!(transfers > 10, "{fault:?} met only {transfers} calls");
        // Every source is purged, and no row is left under two names.
        assert_eq!(app.items("things").await.len(), transfers);
        assert_eq!(app.items("metrics").await.len(), transfers * 4);
    }
}

#[tokio::test]
async fn absorbing_loses_and_doubles_no_reading() {
    interrupt_at_each_call("absorb").await;
}

#[tokio::test]
async fn renaming_loses_and_doubles_no_reading() {
    interrupt_at_each_call("rename").await;
}

#[tokio::test]
async fn moving_loses_and_doubles_no_reading() {
    interrupt_at_each_call("move").await;
}
