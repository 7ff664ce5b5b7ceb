//! The open connections, kept within the process's limit of open files.

use std::{
    collections::HashMap,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::task::{Id, JoinSet};

use super::{
    LogLimit,
    connection::{Connection, Phase},
    quota_owner::Tenant,
};

const MAX_CONNECTIONS: u64 = 10_000;
/// Left for the store, deliveries and calls to AWS.
const MIN_SPARE_FILES: u64 = 256;
/// A connection gets this long to send its request before it can be evicted.
const MIN_AGE: Duration = Duration::from_secs(1);

pub struct Pool {
    max_connections: usize,
    tasks: JoinSet<()>,
    /// Without those that are evicted. Their tasks still hold a file for a moment.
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

    /// One connection past the limit is accepted, so that another is evicted only for a client that is really there.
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

    /// Waits for a connection to end. `None` if there is none.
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
        if self.log.is_due() {
            tracing::warn!(
                max_connections = self.max_connections,
                closed_so_far = self.evicted,
                "too many connections: closing those that have been silent longest. \
                 A higher limit of open files (ulimit -n) allows up to {MAX_CONNECTIONS}"
            );
        }
        self.evict_one();
    }

    /// The tenant with the most connections loses the one that has been silent longest.
    pub fn evict_one(&mut self) {
        let mut by_tenant = HashMap::<Tenant, Vec<_>>::new();
        for (id, connection) in &self.connections {
            let status = connection.status();
            if status.phase != Phase::Changing {
                let order = (
                    !status.phase.waits_for_client(),
                    status.deadline.last_progress(),
                );
                by_tenant.entry(status.tenant).or_default().push(Candidate {
                    id: *id,
                    opened: connection.opened,
                    order,
                });
            }
        }
        let candidates = by_tenant
            .into_values()
            .max_by_key(Vec::len)
            .unwrap_or_default();
        let old_enough = candidates
            .into_iter()
            .filter(|candidate| candidate.opened.elapsed() >= MIN_AGE);
        let victim = old_enough.min_by_key(|candidate| candidate.order);
        if let Some(connection) = victim.and_then(|victim| self.connections.remove(&victim.id)) {
            connection.evict();
            self.evicted += 1;
        }
    }
}

struct Candidate {
    id: Id,
    opened: Instant,
    /// Whether the server is working for it, as in a long poll, and when it last made progress. The least goes first.
    order: (bool, Instant),
}

/// Raises the soft limit of open files towards the hard one, and returns it.
#[cfg(unix)]
fn raise_file_limit() -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.unwrap_or(u64::MAX);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(2 * MAX_CONNECTIONS);
    let is_raised = wanted > current
        && setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(wanted),
                ..limit
            },
        )
        .is_ok();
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
