//! The local store: the `dynoxide` DynamoDB emulator on SQLite, behind the real SDK client.
//!
//! It is for development, trials and small installs, and is never linked into a Lambda.

mod connector;
mod folder;
mod stream;

use std::{path::Path, sync::Arc};

use aws_sdk_dynamodb::config::{Builder, Credentials, Region};
use aws_smithy_runtime_api::client::http::{SharedHttpConnector, http_client_fn};
use dynoxide::Database;
use tokio::net::TcpListener;

pub use self::stream::{Record, Stream};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the data folder {0} is in use by another thingstead; stop that one, or choose another with --data")]
    InUse(String),
    #[error("cannot use the data folder {0}: {1}")]
    Folder(String, std::io::Error),
    #[error("the embedded store failed: {0}")]
    Store(#[from] dynoxide::DynoxideError),
    #[error("the embedded store's stream failed: {0}")]
    Stream(#[from] rusqlite::Error),
    #[error("the embedded store was interrupted: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
    #[error("{0}")]
    Serve(String),
}

#[derive(Clone)]
pub struct Embedded {
    database: Database,
    folder: Arc<folder::Folder>,
}

impl Embedded {
    /// Creates the folder if need be, and keeps other processes out of it.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let folder = folder::Folder::lock(path)?;
        let database = Database::new(&folder.database())?;
        // SQLite's `synchronous=NORMAL`: a killed process loses nothing, a power cut may lose the last writes.
        database.disable_bulk_loading()?;
        Ok(Self { database, folder: Arc::new(folder) })
    }

    /// Open it even if nothing reads it: writes to the table slow down until it has been opened once.
    pub fn stream(&self, table: &str) -> Result<Stream, Error> {
        Stream::open(&self.folder.database(), table)
    }

    /// Removes the items whose TTL is up. It reads every item of every table that has a TTL.
    pub async fn sweep_ttl(&self) -> Result<(), Error> {
        let database = self.database.clone();
        Ok(tokio::task::spawn_blocking(move || database.sweep_ttl()).await?.map(drop)?)
    }

    /// Answers the SDK's requests within the process, with no port.
    pub fn connector(&self) -> SharedHttpConnector {
        SharedHttpConnector::new(connector::Connector::new(self.database.clone()))
    }

    /// As [`config`] for this store. It checks no signature, so none is worked out.
    pub fn config(&self) -> Builder {
        without_credentials(self.connector()).allow_no_auth()
    }

    /// Serves the DynamoDB protocol, with no login, until `stop`.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> Result<(), Error> {
        dynoxide::server::serve_with_shutdown(listener, self.database, stop).await.map_err(Error::Serve)
    }
}

/// SDK settings that send every call to `connector`, and take nothing from the environment.
pub fn config(connector: SharedHttpConnector) -> Builder {
    without_credentials(connector).credentials_provider(Credentials::new("local", "local", None, None, "embedded"))
}

fn without_credentials(connector: SharedHttpConnector) -> Builder {
    Builder::new()
        .region(Region::from_static("us-east-1"))
        .endpoint_url("http://embedded.invalid")
        .http_client(http_client_fn(move |_, _| connector.clone()))
}
