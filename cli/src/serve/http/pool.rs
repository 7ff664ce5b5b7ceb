//! The open connections, kept within the process's limit of open files.

use std::{
    collections::HashMap,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::task::{Id, JoinSet};

use super::{
    connection::{Connection, Phase},
    log_limit::LogLimit,
    quota_owner::QuotaOwner,
};

const MAX_CONNECTIONS: u64 = 10_000;
/// Open files that are kept free for the store, deliveries and calls to AWS.
const MIN_SPARE_FILES: u64 = 256;
/// A connection gets this long to send its request before it can be evicted.
const MIN_AGE: Duration = Duration::from_secs(1);

/// The open connections and their tasks.
pub struct Pool {
    max_connections: usize,
    tasks: JoinSet<()>,
    /// The connections that have not been evicted. An evicted connection stays in `tasks` for a
    /// moment, and holds its file until then.
    connections: HashMap<Id, Arc<Connection>>,
    evicted: u64,
    log: LogLimit,
}

impl Pool {
    pub fn new() -> Self {
        let files = raise_file_limit();
        let spare = (files / 4).max(MIN_SPARE_FILES).min(files / 2);
        Self {
            max_connections: (files - spare).min(MAX_CONNECTIONS) as usize,
            tasks: JoinSet::new(),
            connections: HashMap::new(),
            evicted: 0,
            log: LogLimit::default(),
        }
    }

    /// Whether another connection can be accepted. One connection past the limit is accepted, so
    /// that a connection is evicted only when a new client has really arrived.
    pub fn has_room(&self) -> bool {
        self.tasks.len() <= self.max_connections
    }

    pub fn spawn(
        &mut self,
        connection: Arc<Connection>,
        task: impl Future<Output = ()> + Send + 'static,
    ) {
        self.connections
            .insert(self.tasks.spawn(task).id(), connection);
    }

    /// Waits for a connection to end. Returns `None` if no connection is open.
    pub async fn join_next(&mut self) -> Option<()> {
        let id = self
            .tasks
            .join_next_with_id()
            .await?
            .map_or_else(|error| error.id(), |(id, ())| id);
        self.connections.remove(&id);
        Some(())
    }

    /// Evicts a connection if there is one too many.
    pub fn make_room(&mut self) {
        if self.connections.len() <= self.max_connections {
            return;
        }
        if self.log.allow() {
            tracing::warn!(
                max_connections = self.max_connections,
                closed_so_far = self.evicted,
                "too many connections: closing those that have been silent longest. \
                 A higher limit of open files (ulimit -n) allows up to {MAX_CONNECTIONS}"
            );
        }
        self.evict_one();
    }

    /// Evicts a connection of the quota owner with the most connections, preferably the connection
    /// whose client has been silent longest. A request that is making a change is never
    /// interrupted.
    pub fn evict_one(&mut self) {
        let mut by_owner = HashMap::<QuotaOwner, Vec<_>>::new();
        for (id, connection) in &self.connections {
            let status = connection.status();
            if status.phase != Phase::Changing {
                by_owner
                    .entry(status.quota_owner)
                    .or_default()
                    .push(Candidate {
                        id: *id,
                        opened: connection.opened,
                        waits_for_server: !status.phase.waits_for_client(),
                        last_progress: status.deadline.last_progress(),
                    });
            }
        }
        let candidates = by_owner
            .into_values()
            .max_by_key(Vec::len)
            .unwrap_or_default();
        let old_enough = candidates
            .into_iter()
            .filter(|candidate| candidate.opened.elapsed() >= MIN_AGE);
        let victim = old_enough
            .min_by_key(|candidate| (candidate.waits_for_server, candidate.last_progress));
        if let Some(connection) = victim.and_then(|victim| self.connections.remove(&victim.id)) {
            connection.evict();
            self.evicted += 1;
        }
    }
}

/// A connection that could be evicted.
struct Candidate {
    id: Id,
    opened: Instant,
    /// Set during a long poll, for example. Such connections are evicted last.
    waits_for_server: bool,
    last_progress: Instant,
}

/// Raises the soft limit of open files towards the hard limit, and returns the soft limit.
#[cfg(unix)]
fn raise_file_limit() -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.unwrap_or(u64::MAX);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(2 * MAX_CONNECTIONS);
    let raised = Rlimit {
        current: Some(wanted),
        ..limit
    };
    let is_raised = wanted > current && setrlimit(Resource::Nofile, raised).is_ok();
    if is_raised { wanted } else { current }
}

#[cfg(not(unix))]
fn raise_file_limit() -> u64 {
    u64::MAX
}

#[cfg(unix)]
pub fn is_out_of_files(error: &io::Error) -> bool {
    use rustix::io::Errno;

    matches!(
        Errno::from_io_error(error),
        Some(Errno::MFILE | Errno::NFILE)
    )
}

#[cfg(not(unix))]
pub fn is_out_of_files(_: &io::Error) -> bool {
    false
}
