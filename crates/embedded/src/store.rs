//! Opens the embedded store, and connects its parts.

use std::{fs::OpenOptions, path::Path, sync::Arc, time::UNIX_EPOCH};

use aws_sdk_dynamodb::config::Builder;
use aws_smithy_runtime_api::client::http::SharedHttpConnector;
use rusqlite::types::ValueRef;
use tokio::net::TcpListener;

use crate::{
    CallQueue, Error, Health, Stream, Syncer, Verifier,
    connector::Connector,
    engine::{Engine, quote_identifier},
    expiry,
    files::WAL_FILE,
    folder::Folder,
    open_mark::OpenMark,
    port,
    readers::Readers,
    sdk_config::without_credentials,
};

/// An open embedded store. Clones share the store, and the data folder stays locked until the last
/// clone is dropped.
#[derive(Clone)]
pub struct Embedded {
    engine: Engine,
    readers: Arc<Readers>,
    calls: CallQueue,
    syncer: Syncer,
    /// Declared before `folder`, so that the store is marked as closed before the lock is released.
    _open_mark: Arc<OpenMark>,
    folder: Arc<Folder>,
}

impl Embedded {
    /// Opens the store in the data folder `path`. The folder is created if needed, and locked
    /// against other processes.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::open_with(path, false)
    }

    /// Like [`Self::open`]. With `accept_missing_wal`, the store opens even if its write-ahead log
    /// (WAL) is missing, and with it the latest writes.
    pub fn open_with(path: &Path, accept_missing_wal: bool) -> Result<Self, Error> {
        let to_error = |error| Error::Folder(path.display().to_string(), error);
        let folder = Arc::new(Folder::lock(path, accept_missing_wal)?);
        let open_mark = Arc::new(OpenMark::set(&folder.database())?);
        let engine = Engine::new(&folder.database())?;
        let wal = OpenOptions::new()
            .write(true)
            .open(folder.file(WAL_FILE))
            .map_err(to_error)?;
        folder.mark_used().map_err(to_error)?;
        Ok(Self {
            engine,
            readers: Arc::default(),
            calls: CallQueue::start(),
            syncer: Syncer::new(move || wal.sync_data()),
            _open_mark: open_mark,
            folder,
        })
    }

    /// Opens `count` connections on which [background](crate::Account::background) tasks read. Open
    /// one for each background thread.
    pub fn open_readers(&self, count: usize) -> Result<(), Error> {
        for _ in 0..count {
            self.readers.add(Engine::new(&self.folder.database())?);
        }
        Ok(())
    }

    /// Wait for this syncer before acknowledging a write that went through [`Self::connector`].
    pub fn syncer(&self) -> Syncer {
        self.syncer.clone()
    }

    /// The names of the store's tables.
    pub fn table_names(&self) -> Result<Vec<String>, Error> {
        Ok(self
            .engine
            .database
            .list_tables(Default::default())?
            .table_names)
    }

    /// Opens the table's stream. Call this even if nothing reads the stream: it creates an index
    /// without which writes to the table get slower and slower.
    pub fn stream(&self, table: &str) -> Result<Stream, Error> {
        Stream::open(&self.folder.database(), table, self.calls.clone())
    }

    /// A handle that tells whether the store is known to be damaged.
    pub fn health(&self) -> Health {
        self.engine.health.clone()
    }

    /// Checks the first few megabytes for damage now, and returns a verifier that checks the rest.
    pub fn verifier(&self) -> Result<Verifier, Error> {
        Verifier::start(&self.folder.database(), self.health())
    }

    /// Calls `visit` with the partition key and the sort key of each item of the table, in order.
    /// Both keys must be strings.
    ///
    /// This reads only SQLite's index of the keys, but blocks other calls until it returns.
    pub fn for_each_key(
        &self,
        table: &str,
        visit: &mut dyn FnMut(&str, &str),
    ) -> Result<(), Error> {
        fn key_text(value: ValueRef<'_>) -> rusqlite::Result<&str> {
            Ok(value.as_str()?.strip_prefix("S:").unwrap_or_default())
        }
        let storage = self.engine.storage();
        let mut statement = storage.conn().prepare(&format!(
            "SELECT pk, sk FROM {} ORDER BY pk, sk",
            quote_identifier(table)
        ))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            visit(key_text(row.get_ref(0)?)?, key_text(row.get_ref(1)?)?);
        }
        Ok(())
    }

    /// Creates the expiry index of each table that has a TTL and no such index yet. `on_indexing`
    /// is called first for each of these tables that has items, since indexing them takes time.
    ///
    /// Call this before serving. Otherwise the first sweep creates the indexes while all other
    /// calls wait.
    pub fn index_expiry(&self, on_indexing: &mut dyn FnMut(&str)) -> Result<(), Error> {
        expiry::create_indexes(&self.engine.storage(), on_indexing)
            .inspect_err(|error| self.record_damage(error))
    }

    /// Removes the expired items in small batches, and returns how many were removed.
    pub async fn sweep_ttl(&self) -> Result<usize, Error> {
        let now = UNIX_EPOCH
            .elapsed()
            .map_or(0, |time| time.as_secs().cast_signed());
        expiry::sweep(&self.engine, &self.calls, now)
            .await
            .inspect_err(|error| self.record_damage(error))
    }

    fn record_damage(&self, error: &Error) {
        if let Error::Corrupt(cause) = error {
            self.engine.health.report_damage(cause);
        }
    }

    /// Runs [`Self::sweep_ttl`] in a background task.
    pub fn start_sweep(&self) {
        let embedded = self.clone();
        tokio::spawn(async move {
            if let Err(error) = embedded.sweep_ttl().await {
                tracing::error!(%error, "the TTL sweep failed");
            }
        });
    }

    /// An HTTP connector that answers the SDK's requests within the process. Its replies do not
    /// wait for writes to reach the disk; use [`Self::syncer`] for that.
    pub fn connector(&self) -> SharedHttpConnector {
        SharedHttpConnector::new(Connector {
            engine: self.engine.clone(),
            readers: self.readers.clone(),
            syncer: self.syncer(),
            calls: self.calls.clone(),
        })
    }

    /// SDK settings for this store. Requests are not signed, because the store checks no signature.
    pub fn config(&self) -> Builder {
        without_credentials(self.connector()).allow_no_auth()
    }

    /// Serves the DynamoDB protocol without authentication, until `stop` completes.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> Result<(), Error> {
        port::serve(listener, self.engine.clone(), self.syncer(), stop).await
    }
}
