//! The job that sends one notice to one channel, and the order among such jobs.
//!
//! The notices of one rule about one thing reach a channel in order, so the last notice to arrive
//! shows the current state. Job names are predictable, which lets a job look up the job before it
//! and wake the job after it.

use serde::{Deserialize, Serialize};
use shared::{
    access::System,
    jobs::{self, Lane, Task},
};
use store::{Name, Result};

use crate::notice::{Notice, NoticeKind};

/// The step in the name of a `fired` job that follows an earlier alert.
const NEXT_ALERT: &str = "next";

/// The job that sends one notice to one channel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub domain: Name,
    pub(crate) domain_id: String,
    pub channel: Name,
    pub(crate) alert: Name,
    /// The previous alert of the same rule and thing.
    pub(crate) previous: Option<Name>,
    /// Whether the notice is due to an escalation, so that an acknowledgement withdraws it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_escalation: bool,
    pub notice: Notice,
}

impl Delivery {
    fn subject_for_step(&self, alert: &Name, step: &str) -> String {
        format!("{}#{}#{alert}#{step}", self.domain, self.channel)
    }

    /// A `fired` job is named after the previous alert, so that the previous alert's `resolved` job
    /// can find and wake it. An alert's reminders share one name, so a new reminder replaces one
    /// that is still queued.
    fn subject_for_kind(&self, kind: NoticeKind) -> String {
        match (kind, &self.previous) {
            (NoticeKind::Fired, Some(previous)) => self.subject_for_step(previous, NEXT_ALERT),
            _ => self.subject_for_step(&self.alert, kind.as_str()),
        }
    }

    fn job_name_for_step(&self, alert: &Name, step: &str) -> String {
        format!("{}#{}", Self::KIND, self.subject_for_step(alert, step))
    }

    fn job_name_for_kind(&self, kind: NoticeKind) -> String {
        format!("{}#{}", Self::KIND, self.subject_for_kind(kind))
    }

    /// The names of the jobs whose notices must arrive before this one.
    pub(crate) fn earlier_jobs(&self) -> Vec<String> {
        match self.notice.kind {
            NoticeKind::Fired | NoticeKind::Test => Vec::from_iter(
                self.previous
                    .iter()
                    .map(|alert| self.job_name_for_step(alert, NoticeKind::Resolved.as_str())),
            ),
            NoticeKind::Late => Vec::new(),
            NoticeKind::Reminder => vec![self.job_name_for_kind(NoticeKind::Fired)],
            NoticeKind::Resolved => {
                vec![
                    self.job_name_for_kind(NoticeKind::Fired),
                    self.job_name_for_kind(NoticeKind::Reminder),
                ]
            }
        }
    }

    /// Whether a notice that must arrive before this one is still queued.
    pub async fn must_wait_for_earlier(&self, system: &System) -> Result<bool> {
        for job in self.earlier_jobs() {
            if system.store().get(&jobs::key(&job)).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The names of the jobs that may be waiting for this delivery.
    pub fn dependent_jobs(&self) -> Vec<String> {
        match self.notice.kind {
            NoticeKind::Fired => {
                vec![
                    self.job_name_for_kind(NoticeKind::Reminder),
                    self.job_name_for_kind(NoticeKind::Resolved),
                ]
            }
            NoticeKind::Reminder => vec![self.job_name_for_kind(NoticeKind::Resolved)],
            NoticeKind::Resolved | NoticeKind::Test => {
                vec![self.job_name_for_step(&self.alert, NEXT_ALERT)]
            }
            NoticeKind::Late => Vec::new(),
        }
    }
}

impl Task for Delivery {
    const KIND: &'static str = "deliver";
    const LANE: Lane = Lane::Deliveries;

    fn subject(&self) -> String {
        self.subject_for_kind(self.notice.kind)
    }
}
