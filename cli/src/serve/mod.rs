//! `thingstead serve`.

mod admin;
mod args;
mod aws_stream;
mod backend;
mod clock;
mod clock_mark;
pub mod compact;
mod durable;
mod fairness;
mod health;
mod http;
mod prepare;
mod shutdown;
mod stream;
mod worker;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::Extension;
use shared::access::System;
use tokio::{net::TcpListener, runtime::Handle, task::JoinSet};

use self::{backend::Backend, fairness::Background};
use crate::{app, demo, say};

pub(crate) use self::shutdown::Shutdown;
pub use self::{
    args::Args,
    durable::reply_after_sync,
    fairness::share_between_tenants,
    http::Deadline,
    stream::{Backlog, Batch, StreamConsumer, next_batch},
};

/// How long running requests and deliveries get to finish after Ctrl-C.
const GRACE: Duration = Duration::from_secs(10);

pub async fn run(args: Args) -> Result<()> {
    let stop = Shutdown::on_signal()?;
    args.check()?;
    let notifier = args.courier()?;
    let provider = args.provider()?;
    let Backend {
        store,
        embedded,
        stream,
        description: place,
        admin,
    } = Backend::open(&args).await?;
    let listener = bind(args.listen, "--listen").await?;
    let url = url_of(&listener)?;
    let mut router = app::router(|_| store.clone(), &args.cors_origins)
        .layer((Extension(notifier.clone()), Extension(provider)));
    let background_threads = embedded.as_ref().map(Background::start).transpose()?;
    let background = background_threads
        .as_ref()
        .map_or_else(Handle::current, Background::handle);
    let backlog = Arc::new(Backlog::new(stream::MAX_LAG));
    if let Some(embedded) = &embedded {
        // In this order, a request gives up its slot before it waits for the disk.
        router = share_between_tenants(
            router,
            System::new(store.clone()),
            background.clone(),
            backlog.clone(),
        );
        router = durable::reply_after_sync(router, embedded.syncer());
    }

    let mut tasks = JoinSet::<Result<()>>::new();
    if let Some(embedded) = &embedded {
        router = health::fail_when_damaged(router, embedded.health());
        tasks.spawn(health::verify(embedded.verifier()?, stop.clone()));
    }
    let mut lines = vec![format!("  {place}")];
    if let (Some(address), Some(embedded)) = (args.dynamodb_listen, &embedded) {
        let listener = bind(address, "--dynamodb-listen").await?;
        lines.push(format!("  DynamoDB protocol: {}", url_of(&listener)?));
        let serving = embedded.clone().serve(listener, stop.requested());
        tasks.spawn(async { Ok(serving.await?) });
    }
    if args.demo {
        say!("Preparing the demo...");
        let demo = demo::Demo::prepare(&System::new(store.clone()), router.clone()).await?;
        tasks.spawn(demo.keep_reporting(stop.requested()));
    }
    tasks.spawn(clock::recover_from_steps_back(
        System::new(store.clone()),
        stop.clone(),
    ));
    if !args.no_worker {
        if args.aws {
            tasks.spawn(
                aws_stream::AwsStreamConsumer::connect(store.clone())
                    .await?
                    .run(stop.clone()),
            );
        }
        if let Some(stream) = stream {
            let follower = StreamConsumer {
                store: store.clone(),
                stream,
                backlog,
            };
            tasks.spawn_on(follower.run(stop.requested()), &background);
        }
        let has_dynamodb_port = args.dynamodb_listen.is_some();
        for lane in worker::LANES {
            let jobs = worker::run_jobs(
                lane,
                store.clone(),
                notifier.clone(),
                embedded.clone(),
                has_dynamodb_port,
                stop.clone(),
            );
            tasks.spawn_on(jobs, &background);
        }
    }
    let client_timeout = Duration::from_secs(args.client_timeout);
    tasks.spawn(http::serve(
        listener,
        router,
        store,
        client_timeout,
        stop.clone(),
    ));

    let without_token = || {
        format!(
            "Try, with the token of `thingstead init` for the other paths:\n  curl {url}/health"
        )
    };
    lines.push(
        admin
            .map(|admin| admin.startup_message(&url))
            .transpose()?
            .unwrap_or_else(without_token),
    );
    lines.extend(args.demo.then(|| demo::startup_message(&url)));
    say!("Thingstead is listening on {url}\n{}", lines.join("\n"));

    tokio::select! {
        biased;
        () = stop.requested() => {}
        Some(ended) = tasks.join_next() => ended??,
    }
    if tokio::time::timeout(GRACE, tasks.join_all()).await.is_err() {
        tracing::warn!("stopping with requests unfinished; none of them was acknowledged");
    }
    say!("Stopped.");
    Ok(())
}

async fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another with {flag}"))
}

/// An address that a client on this machine can use.
fn url_of(listener: &TcpListener) -> Result<String> {
    let address = listener.local_addr()?;
    Ok(if address.ip().is_unspecified() {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    })
}
