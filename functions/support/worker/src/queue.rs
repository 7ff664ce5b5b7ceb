//! The in-memory queue of a tick, which decides which due job runs next.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use alerting::Delivery;
use shared::jobs::{Lane, Task};

use crate::task::lane_of;

/// How many jobs run at a time in the upkeep lane, and in the rules lane.
const MAX_JOBS_PER_LANE: usize = 8;
const MAX_DELIVERIES_PER_CHANNEL: usize = 4;
/// How many deliveries run at a time. Each occupies a thread while it waits for its receiver.
const MAX_DELIVERIES: usize = 256;

/// Jobs that share a concurrency limit. Each channel's deliveries are a group, so that a slow
/// channel delays no other. Each of the other lanes is one group. The string identifies the
/// channel, and is empty in the other lanes.
type Group = (Lane, String);

fn group_of(job: &str) -> Group {
    // A job of an unknown kind still has to be leased, so that it fails and its kind is logged.
    match lane_of(job).unwrap_or(Lane::Upkeep) {
        Lane::Deliveries => (
            Lane::Deliveries,
            Vec::from_iter(job.split('#').skip(1).take(2)).join("#"),
        ),
        lane => (lane, String::new()),
    }
}

fn is_delivery(job: &str) -> bool {
    job.split('#').next() == Some(Delivery::KIND)
}

/// The names of the jobs that a tick has found due, and counts of the jobs that are running.
#[derive(Default)]
pub(crate) struct Queue {
    waiting: BTreeMap<Group, VecDeque<String>>,
    running: HashMap<Group, usize>,
    running_deliveries: usize,
    /// For each channel, the running jobs that may add a notice to its outboxes. An outbox's job
    /// starts after them, so that notices which are due together go out together.
    filling_outboxes: HashMap<Group, usize>,
    /// The jobs that are waiting, running, or not to be tried again in this tick. The index of due
    /// jobs can lag, and would otherwise add them again and again.
    known: HashSet<String>,
    /// The known jobs that are neither waiting nor running.
    ignored: HashSet<String>,
    /// Known jobs that have been made due again since they were queued.
    due_again: HashSet<String>,
}

impl Queue {
    /// Queues the job unless it is known. Returns whether the job was new.
    pub fn push(&mut self, job: String) -> bool {
        let is_new = self.known.insert(job.clone());
        self.waiting
            .entry(group_of(&job))
            .or_default()
            .extend(is_new.then_some(job));
        is_new
    }

    /// Like [`Self::push`], for a job that is certainly due. A job that is already waiting or
    /// running is queued again when that run ends.
    pub fn push_due(&mut self, job: String) {
        if self.ignored.remove(&job) {
            self.known.remove(&job);
        }
        if !self.push(job.clone()) {
            self.due_again.insert(job);
        }
    }

    /// The number of waiting jobs in the lane.
    pub fn backlog(&self, lane: Lane) -> usize {
        self.waiting
            .iter()
            .filter(|((job_lane, _), _)| *job_lane == lane)
            .map(|(_, jobs)| jobs.len())
            .sum()
    }

    /// Whether jobs wait because the lane is full, and not just because one channel is slow.
    pub fn is_overloaded(&self, lane: Lane) -> bool {
        self.backlog(lane) > 0
            && (lane != Lane::Deliveries || self.running_deliveries >= MAX_DELIVERIES)
    }

    /// Takes the next job whose group has room, and counts the job as running.
    pub fn start(&mut self) -> Option<String> {
        self.waiting.retain(|_, jobs| !jobs.is_empty());
        let has_room =
            |group: &Group| match (group.0, self.running.get(group).copied().unwrap_or(0)) {
                (Lane::Deliveries, running) => {
                    running < MAX_DELIVERIES_PER_CHANNEL && self.running_deliveries < MAX_DELIVERIES
                }
                (_, running) => running < MAX_JOBS_PER_LANE,
            };
        let is_ready = |group: &Group, job: &str| {
            is_delivery(job)
                || self
                    .filling_outboxes
                    .get(group)
                    .is_none_or(|count| *count == 0)
        };
        let (group, jobs) = self
            .waiting
            .iter_mut()
            .find(|(group, jobs)| has_room(group) && is_ready(group, &jobs[0]))?;
        if is_delivery(&jobs[0]) {
            *self.filling_outboxes.entry(group.clone()).or_default() += 1;
        }
        *self.running.entry(group.clone()).or_default() += 1;
        self.running_deliveries += usize::from(group.0 == Lane::Deliveries);
        jobs.pop_front()
    }

    /// Records the end of a run. Unless `may_run_again` is set, later polls ignore the job.
    pub fn end(&mut self, job: &str, may_run_again: bool) {
        let group = group_of(job);
        self.running_deliveries -= usize::from(group.0 == Lane::Deliveries);
        self.filling_outboxes
            .entry(group.clone())
            .and_modify(|count| *count -= usize::from(is_delivery(job)));
        self.running
            .entry(group)
            .and_modify(|running| *running -= 1);
        let is_due_again = self.due_again.remove(job);
        if may_run_again || is_due_again {
            self.known.remove(job);
        } else {
            self.ignored.insert(job.to_owned());
        }
        if is_due_again {
            self.push(job.to_owned());
        }
    }
}
