//! `serve` replies only after the request's writes are synced to disk. The tests use a fake disk
//! whose syncs they can delay or fail.

use std::{
    io,
    sync::mpsc::{self, Receiver, Sender},
};

use axum::{Router, routing::post};
use embedded::Syncer;
use futures_util::{FutureExt, future::join_all};
use thingstead::serve::reply_after_sync;

use crate::support::*;

struct Disk {
    started: Receiver<()>,
    outcomes: Sender<io::Result<()>>,
}

fn server() -> (Client, Disk) {
    let (start, started) = mpsc::channel();
    let (outcomes, outcome) = mpsc::channel();
    let syncer = Syncer::new(move || {
        start.send(()).unwrap();
        outcome.recv().unwrap()
    });
    let writer = syncer.clone();
    let router = Router::new().route(
        "/",
        post(move || async move { writer.record_write() }).get(|| async {}),
    );
    (
        Client::new(reply_after_sync(router, syncer)),
        Disk { started, outcomes },
    )
}

#[tokio::test]
async fn writes_that_arrive_during_a_sync_wait_for_the_next_and_share_it() {
    let (client, disk) = server();
    client.get("/").await.is(200);
    let mut first = Box::pin(client.post("/", ""));
    assert!(first.as_mut().now_or_never().is_none());
    disk.started.recv().unwrap();

    let mut others = Box::pin(join_all((0..20).map(|_| client.post("/", ""))));
    assert!(others.as_mut().now_or_never().is_none());
    disk.outcomes.send(Ok(())).unwrap();
    first.await.is(200);
    disk.started.recv().unwrap();
    assert!(others.as_mut().now_or_never().is_none());

    disk.outcomes.send(Ok(())).unwrap();
    assert!(others.await.iter().all(|reply| reply.status == 200));
    client.get("/").await.is(200);
    assert!(disk.started.try_recv().is_err());
}

#[tokio::test]
async fn after_a_failed_sync_nothing_is_acknowledged() {
    let (client, disk) = server();
    disk.outcomes
        .send(Err(io::Error::other("I/O error")))
        .unwrap();
    disk.outcomes.send(Ok(())).unwrap();
    for _ in 0..2 {
        client.post("/", "").await.refuses(503, "disk");
    }
}
