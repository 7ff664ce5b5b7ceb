//! The state that access checks keep for the duration of one request.
//!
//! A sample of refused writes goes into the audit log, because a device usually shows its errors to nobody.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::SignedDuration;
use store::{Name, Result, Store};

use crate::audit_log::{AuditEntry, AuditLog, REFUSAL_TTL};

/// Within this time, a process logs each kind of refusal once for a sender, and at most [`MAX_KINDS`] kinds.
const WINDOW: SignedDuration = SignedDuration::from_mins(10);
const MAX_KINDS: u32 = 5;
const MAX_REASON_CHARS: usize = 400;
const MAX_THING_CHARS: usize = 128;

/// One request's store and state. It outlives a failed access check, so that the refusal can still be logged.
#[derive(Clone)]
pub struct RequestContext {
    store: Store,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    write_attempt: Option<WriteAttempt>,
    /// A request that checks its access several times counts only once against `max_per_minute`.
    is_counted: bool,
}

/// A request to write readings, from a caller who belongs to the domain.
struct WriteAttempt {
    log: AuditLog,
    thing: Option<String>,
    reason: Option<String>,
}

impl RequestContext {
    /// `store` is the handle that [`Store::with_budget`] made for this request.
    pub fn new(store: Store) -> Self {
        Self {
            store,
            state: Arc::default(),
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `count` unless it has already succeeded in this request.
    pub(super) fn count_once(&self, count: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut state = self.state();
        if !state.is_counted {
            count()?;
            state.is_counted = true;
        }
        Ok(())
    }

    /// From now on, a refusal of this request goes into `log`.
    pub(super) fn track_refusal(&self, log: AuditLog, thing: Option<&Name>) {
        let thing = thing.map(Name::to_string);
        self.state().write_attempt = Some(WriteAttempt {
            log,
            thing,
            reason: None,
        });
    }

    pub(super) fn stop_tracking_refusal(&self) {
        self.state().write_attempt = None;
    }

    pub(super) fn set_refusal_reason(&self, thing: Option<&str>, reason: String) {
        if let Some(attempt) = &mut self.state().write_attempt {
            let thing = thing.map(|thing| thing.chars().take(MAX_THING_CHARS).collect());
            attempt.thing = thing.or(attempt.thing.take());
            attempt.reason = Some(reason);
        }
    }

    /// Call this at the end of the request, with the cause if the request was refused. A failure to log is not an
    /// error.
    pub async fn log_sampled_refusal(&self, cause: Option<&str>) {
        let Some(WriteAttempt { log, thing, reason }) = self.state().write_attempt.take() else {
            return;
        };
        let Some(reason) = reason.as_deref().or(cause) else {
            return;
        };
        let reason = String::from_iter(reason.chars().take(MAX_REASON_CHARS));
        let target = thing.clone().unwrap_or_default();
        let sender = format!("{}#{}", log.records.domain, log.template.actor);
        // Digits are left out, because times and line numbers differ between refusals of the same kind.
        let kind = reason.replace(|c: char| c.is_ascii_digit(), "");
        let refusal = format!("{sender}#{target}#{kind:.80}");
        let is_repeat = self.store.count_in_window(&refusal, WINDOW) > 1;
        if is_repeat || self.store.count_in_window(&sender, WINDOW) > MAX_KINDS {
            return;
        }
        let entry = AuditEntry {
            thing,
            reason: Some(reason),
            ..log.entry("write.refused", &target)
        };
        let store = self.store.without_throttle_retries();
        let written = async { store.write(log.put(&entry, REFUSAL_TTL)?).await };
        if let Err(error) = written.await {
            tracing::warn!(%error, "could not note a refused write");
        }
    }
}
