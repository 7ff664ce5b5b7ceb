//! Decides which of the jobs that a tick knows of runs next.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use shared::jobs::Lane;

use crate::task::lane_of;

const AT_ONCE: usize = 8;
const PER_CHANNEL: usize = 4;
/// Each has a thread while it waits for its receiver.
const MAX_DELIVERIES: usize = 256;

/// Jobs of one track share its slots. Each channel is a track, so a slow one fills only its own.
type Track = (Lane, String);

fn track(job: &str) -> Track {
    // A job of an unknown kind needs a slot only to be leased and to fail, with its kind named in the log.
    match lane_of(job).unwrap_or(Lane::Upkeep) {
        Lane::Deliveries => (
            Lane::Deliveries,
            Vec::from_iter(job.split('#').take(3)).join("#"),
        ),
        lane => (lane, String::new()),
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    waiting: BTreeMap<Track, VecDeque<String>>,
    running: HashMap<Track, usize>,
    deliveries: usize,
    /// Waiting, running, or not to be tried again: a lagging index would offer those again and again.
    known: HashSet<String>,
    /// Known jobs that were made due again meanwhile.
    recalled: HashSet<String>,
}

impl Queue {
    /// Returns whether it is new.
    pub fn push(&mut self, job: String) -> bool {
        let is_new = self.known.insert(job.clone());
        self.waiting
            .entry(track(&job))
            .or_default()
            .extend(is_new.then_some(job));
        is_new
    }

    /// As [`Self::push`], for a job that is certainly due. If it is running, it runs once more.
    pub fn push_due(&mut self, job: String) {
        if !self.push(job.clone()) {
            self.recalled.insert(job);
        }
    }

    pub fn backlog(&self, lane: Lane) -> usize {
        self.waiting
            .iter()
            .filter(|((own, _), _)| *own == lane)
            .map(|(_, jobs)| jobs.len())
            .sum()
    }

    /// Whether its jobs wait for want of room, and not just for one slow channel.
    pub fn is_overloaded(&self, lane: Lane) -> bool {
        self.backlog(lane) > 0 && (lane != Lane::Deliveries || self.deliveries >= MAX_DELIVERIES)
    }

    pub fn start(&mut self) -> Option<String> {
        self.waiting.retain(|_, jobs| !jobs.is_empty());
        let has_room =
            |track: &Track| match (track.0, self.running.get(track).copied().unwrap_or(0)) {
                (Lane::Deliveries, running) => {
                    running < PER_CHANNEL && self.deliveries < MAX_DELIVERIES
                }
                (_, running) => running < AT_ONCE,
            };
        let (track, jobs) = self.waiting.iter_mut().find(|(track, _)| has_room(track))?;
        *self.running.entry(track.clone()).or_default() += 1;
        self.deliveries += usize::from(track.0 == Lane::Deliveries);
        jobs.pop_front()
    }

    pub fn end(&mut self, job: &str, may_return: bool) {
        let track = track(job);
        self.deliveries -= usize::from(track.0 == Lane::Deliveries);
        self.running
            .entry(track)
            .and_modify(|running| *running -= 1);
        let is_recalled = self.recalled.remove(job);
        if may_return || is_recalled {
            self.known.remove(job);
        }
        if is_recalled {
            self.push(job.to_owned());
        }
    }
}
