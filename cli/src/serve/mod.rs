//! `thingstead serve`.

mod admin;
mod args;
mod stop;
mod worker;

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use embedded::Embedded;
use shared::{Clock, Store, access::System, schema::DEFAULT_PREFIX};
use tokio::{net::TcpListener, task::JoinSet};

pub use self::args::Args;
use self::stop::Stop;
use crate::{app, demo, say};

/// How long running requests get to finish after Ctrl-C.
const GRACE: Duration = Duration::from_secs(10);

pub async fn run(args: Args) -> Result<()> {
    let stop = Stop::on_signal()?;
    args.check()?;
    let folder = args.folder();
    demo::check_folder(&folder, args.demo)?;
    let embedded = Embedded::open(&folder)?;
    let listener = bind(args.listen, "--listen").await?;
    let url = url_of(&listener)?;

    let client = shared::aws::client(embedded::config(embedded.connector()));
    let store = Store::new(client, DEFAULT_PREFIX, Clock::system());
    let system = System::new(store.clone());
    shared::setup::create_missing_tables(&system).await?;
    let admin = admin::Token::load(&system, &folder).await?;
    let router = app::router(|_| store.clone(), &args.cors_origins);

    let mut tasks = JoinSet::<Result<()>>::new();
    let mut lines = vec![format!("  data: {}", folder.display())];
    if let Some(address) = args.dynamodb_listen {
        let listener = bind(address, "--dynamodb-listen").await?;
        lines.push(format!("  DynamoDB protocol: {}", url_of(&listener)?));
        let serving = embedded.clone().serve(listener, stop.requested());
        tasks.spawn(async { Ok(serving.await?) });
    }
    if args.demo {
        say!("Preparing the demo...");
        let demo = demo::Demo::prepare(&system, router.clone()).await?;
        tasks.spawn(demo.keep_reporting(stop.requested()));
    }
    if !args.no_worker {
        tasks.spawn(worker::run(store, stop.clone()));
    }
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let serving = axum::serve(listener, router).with_graceful_shutdown(stop.requested());
    tasks.spawn(async { Ok(serving.await?) });

    lines.push(admin.advice(&url));
    lines.extend(args.demo.then(|| demo::advice(&url)));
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
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}; choose another with {flag}"))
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
