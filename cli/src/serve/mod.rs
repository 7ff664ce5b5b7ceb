//! `thingstead serve`: runs the API and the worker in one process, on the embedded store or on
//! DynamoDB.

mod admin;
mod args;
mod aws_stream;
mod backend;
mod clock;
mod clock_mark;
mod durable;
mod fairness;
mod health;
mod http;
mod prepare;
mod shutdown;
mod stream;
mod worker;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use alerting::notify::Notifier;
use anyhow::{Context, Result};
use axum::Extension;
use embedded::{Embedded, Stream};
use shared::access::System;
use store::Store;
use tokio::{net::TcpListener, runtime::Handle, task::JoinSet};

use self::{backend::Backend, fairness::Background};
use crate::{app, demo, say};

pub(crate) use self::shutdown::Shutdown;
pub use self::{
    args::Args,
    durable::reply_after_sync,
    fairness::schedule_by_tenant,
    http::Deadline,
    stream::{Backlog, Batch, StreamConsumer, next_batch},
};

/// How long running requests and deliveries get to finish after Ctrl-C.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

/// Serves until Ctrl-C or SIGTERM, or until one of the server's tasks ends.
pub async fn run(args: Args) -> Result<()> {
    let shutdown = Shutdown::on_signal()?;
    args.check_listen_addresses()?;
    let notifier = args.notifier()?;
    let oidc_provider = args.oidc_provider()?;
    let map_tiles = args.map_tiles()?;
    let Backend {
        store,
        embedded,
        stream,
        description,
        admin,
    } = Backend::open(&args).await?;
    let listener = bind(args.listen, "--listen").await?;
    let url = url_of(&listener)?;
    let mut router = app::router(|_| store.clone(), &args.cors_origins).layer((
        Extension(notifier.clone()),
        Extension(oidc_provider),
        Extension(map_tiles),
    ));
    let background_threads = embedded.as_ref().map(Background::start).transpose()?;
    let background = background_threads
        .as_ref()
        .map_or_else(Handle::current, Background::handle);
    let backlog = Arc::new(Backlog::new(stream::MAX_LAG));
    if let Some(embedded) = &embedded {
        // The order of these layers makes a request release its slot before it waits for the disk.
        router = schedule_by_tenant(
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
        tasks.spawn(health::verify(embedded.verifier()?, shutdown.clone()));
    }
    let mut lines = vec![format!("  {description}")];
    if let Some(address) = args.dynamodb_listen
        && let Some(embedded) = &embedded
    {
        let listener = bind(address, "--dynamodb-listen").await?;
        lines.push(format!("  DynamoDB protocol: {}", url_of(&listener)?));
        let serving = embedded.clone().serve(listener, shutdown.requested());
        tasks.spawn(async { Ok(serving.await?) });
    }
    if args.demo {
        say!("Preparing the demo...");
        let demo = demo::Demo::prepare(&System::new(store.clone()), router.clone()).await?;
        tasks.spawn(demo.keep_reporting(shutdown.requested()));
    }
    tasks.spawn(clock::recover_from_steps_back(
        System::new(store.clone()),
        shutdown.clone(),
    ));
    if !args.no_worker {
        let worker = Worker {
            store: store.clone(),
            notifier,
            embedded: embedded.clone(),
            stream,
            backlog,
        };
        worker
            .spawn(&args, &mut tasks, &background, &shutdown)
            .await?;
    }
    let client_timeout = Duration::from_secs(args.client_timeout);
    tasks.spawn(http::serve(
        listener,
        router,
        store,
        client_timeout,
        shutdown.clone(),
    ));

    lines.push(match admin {
        Some(admin) => admin.startup_message(&url)?,
        None => format!(
            "Try, with the token of `thingstead init` for the other paths:\n  curl {url}/health"
        ),
    });
    lines.extend(args.demo.then(|| demo::startup_message(&url)));
    say!("Thingstead is listening on {url}\n{}", lines.join("\n"));

    wait_for_shutdown(tasks, &shutdown).await?;
    say!("Stopped.");
    Ok(())
}

/// What the server needs to do the work of the worker Lambda.
struct Worker {
    store: Store,
    notifier: Notifier,
    embedded: Option<Embedded>,
    stream: Option<Stream>,
    backlog: Arc<Backlog>,
}

impl Worker {
    /// Starts the consumer of the stream, and a job loop for each lane.
    async fn spawn(
        self,
        args: &Args,
        tasks: &mut JoinSet<Result<()>>,
        background: &Handle,
        shutdown: &Shutdown,
    ) -> Result<()> {
        if args.aws {
            let consumer = aws_stream::AwsStreamConsumer::connect(self.store.clone()).await?;
            tasks.spawn(consumer.run(shutdown.clone()));
        }
        if let Some(stream) = self.stream {
            let consumer = StreamConsumer {
                store: self.store.clone(),
                stream,
                backlog: self.backlog,
            };
            tasks.spawn_on(consumer.run(shutdown.requested()), background);
        }
        let has_dynamodb_port = args.dynamodb_listen.is_some();
        for lane in worker::LANES {
            let jobs = worker::run_jobs(
                lane,
                self.store.clone(),
                self.notifier.clone(),
                self.embedded.clone(),
                has_dynamodb_port,
                shutdown.clone(),
            );
            tasks.spawn_on(jobs, background);
        }
        Ok(())
    }
}

/// Waits for a signal or for the end of a task, and then gives the other tasks time to finish. If
/// the task has failed, its error is returned at once.
async fn wait_for_shutdown(mut tasks: JoinSet<Result<()>>, shutdown: &Shutdown) -> Result<()> {
    tokio::select! {
        biased;
        () = shutdown.requested() => {}
        Some(ended) = tasks.join_next() => ended??,
    }
    if tokio::time::timeout(SHUTDOWN_TIMEOUT, tasks.join_all())
        .await
        .is_err()
    {
        tracing::warn!("stopping with requests unfinished; none of them was acknowledged");
    }
    Ok(())
}

/// Listens on `address`. The error message names `flag` as the way to choose another address.
async fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another with {flag}"))
}

/// The listener's URL, in a form that a client on this machine can use.
fn url_of(listener: &TcpListener) -> Result<String> {
    let address = listener.local_addr()?;
    Ok(if address.ip().is_unspecified() {
        format!("http://localhost:{}", address.port())
    } else {
        format!("http://{address}")
    })
}
