//! The local store: the `dynoxide` DynamoDB emulator on SQLite, behind the real SDK client.
//!
//! It is for development, trials and small installs, and is never linked into a Lambda.

mod connector;
mod folder;

use std::{path::Path, sync::Arc};

use aws_sdk_dynamodb::config::{Builder, Credentials, Region};
use aws_smithy_runtime_api::client::http::{SharedHttpConnector, http_client_fn};
use dynoxide::Database;
use tokio::net::TcpListener;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the data folder {0} is in use by another thingstead; stop that one, or choose another with --data")]
    InUse(String),
    #[error("cannot use the data folder {0}: {1}")]
    Folder(String, std::io::Error),
    #[error("the embedded store failed: {0}")]
    Store(#[from] dynoxide::DynoxideError),
    #[error("{0}")]
    Serve(String),
}

#[derive(Clone)]
pub struct Embedded {
    database: Database,
    _folder: Option<Arc<folder::Folder>>,
}

impl Embedded {
    /// Creates the folder if need be, and keeps other processes out of it.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let folder = folder::Folder::lock(path)?;
        let database = Database::new(&folder.database())?;
        // SQLite's `synchronous=NORMAL`: a killed process loses nothing, a power cut may lose the last writes.
        database.disable_bulk_loading()?;
        Ok(Self { database, _folder: Some(Arc::new(folder)) })
    }

    pub fn in_memory() -> Result<Self, Error> {
        Ok(Self { database: Database::memory()?, _folder: None })
    }

    /// Answers the SDK's requests within the process, with no port.
    pub fn connector(&self) -> SharedHttpConnector {
        SharedHttpConnector::new(connector::Connector(self.database.clone()))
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
    Builder::new()
        .region(Region::from_static("us-east-1"))
        .credentials_provider(Credentials::new("local", "local", None, None, "embedded"))
        .endpoint_url("http://embedded.invalid")
        .http_client(http_client_fn(move |_, _| connector.clone()))
}
