//! The open store.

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

#[derive(Clone)]
pub struct Embedded {
    engine: Engine,
    readers: Arc<Readers>,
    calls: CallQueue,
    syncer: Syncer,
    /// Before `folder`, so that the store is closed before the lock is released.
    _open_mark: Arc<OpenMark>,
    folder: Arc<Folder>,
}

impl Embedded {
    /// Creates the folder if need be, and keeps other processes out of it.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::open_with(path, false)
    }

    /// As [`Self::open`]. With `accept_missing_wal`, a store that has lost its latest writes opens too.
    pub fn open_with(path: &Path, accept_missing_wal: bool) -> Result<Self, Error> {
        let to_error = |error| Error::Folder(path.display().to_string(), error);
        let folder = Arc::new(Folder::lock(path, accept_missing_wal)?);
        let open_mark = Arc::new(OpenMark::set(&folder.database())?);
        let engine = Engine::new(&folder.database())?;
        let wal = OpenOptions::new().write(true).open(folder.file(WAL_FILE)).map_err(to_error)?;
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

    /// Opens connections on which [background](Account::background) tasks read, one for each of their threads.
    pub fn open_readers(&self, count: usize) -> Result<(), Error> {
        for _ in 0..count {
            self.readers.add(Engine::new(&self.folder.database())?);
        }
        Ok(())
    }

    /// Wait for it before acknowledging a write that went through [`Self::connector`].
    pub fn syncer(&self) -> Syncer {
        self.syncer.clone()
    }

    /// The names of its tables.
    pub fn table_names(&self) -> Result<Vec<String>, Error> {
        Ok(self.engine.database.list_tables(Default::default())?.table_names)
    }

    /// Open it even if nothing reads it: writes to the table slow down until it has been opened once.
    pub fn stream(&self, table: &str) -> Result<Stream, Error> {
        Stream::open(&self.folder.database(), table, self.calls.clone())
    }

    /// Whether the store is known to be damaged.
    pub fn health(&self) -> Health {
        self.engine.health.clone()
    }

    /// Checks the first few megabytes for damage at once. The verifier checks the rest.
    pub fn verifier(&self) -> Result<Verifier, Error> {
        Verifier::start(&self.folder.database(), self.health())
    }

    /// Gives `visit` the partition key and the sort key of each of the table's items, in order. Both must be
    /// strings. It reads only SQLite's index of the keys, and holds up all other calls.
    pub fn for_each_key(&self, table: &str, visit: &mut dyn FnMut(&str, &str)) -> Result<(), Error> {
        fn key_text(value: ValueRef<'_>) -> rusqlite::Result<&str> {
            Ok(value.as_str()?.strip_prefix("S:").unwrap_or_default())
        }
        let storage = self.engine.storage();
        let mut statement =
            storage.conn().prepare(&format!("SELECT pk, sk FROM {} ORDER BY pk, sk", quote_identifier(table)))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            visit(key_text(row.get_ref(0)?)?, key_text(row.get_ref(1)?)?);
        }
        Ok(())
    }

    /// Indexes by expiry the tables that have a TTL, unless that was done before. Call it before serving, or the
    /// first sweep does it while all calls wait. `on_indexing` is told of each table whose items must be read for it.
    pub fn index_expiry(&self, on_indexing: &mut dyn FnMut(&str)) -> Result<(), Error> {
        expiry::create_indexes(&self.engine.storage(), on_indexing).inspect_err(|error| self.record_damage(error))
    }

    /// Removes the items whose TTL is up, a few at a time, and returns how many. It reads no other item.
    pub async fn sweep_ttl(&self) -> Result<usize, Error> {
        let now = UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs().cast_signed());
        expiry::sweep(&self.engine, &self.calls, now).await.inspect_err(|error| self.record_damage(error))
    }

    fn record_damage(&self, error: &Error) {
        if let Error::Corrupt(cause) = error {
            self.engine.health.report_damage(cause);
        }
    }

    /// As [`Self::sweep_ttl`], in the background.
    pub fn start_sweep(&self) {
        let embedded = self.clone();
        tokio::spawn(async move {
            if let Err(error) = embedded.sweep_ttl().await {
                tracing::error!(%error, "the TTL sweep failed");
            }
        });
    }

    /// Answers the SDK's requests within the process, with no port. Its answers do not wait for the disk:
    /// see [`Self::syncer`].
    pub fn connector(&self) -> SharedHttpConnector {
        SharedHttpConnector::new(Connector {
            engine: self.engine.clone(),
            readers: self.readers.clone(),
            syncer: self.syncer(),
            calls: self.calls.clone(),
        })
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
        port::serve(listener, self.engine.clone(), self.syncer(), stop).await
    }
}
