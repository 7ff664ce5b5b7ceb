//! Counts of how often something happened lately. They live in one process, so that counting costs no write.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use jiff::{SignedDuration, Timestamp};

/// Past this, new subjects go uncounted until the next sweep.
const MAX_SUBJECTS: usize = 100_000;
const SWEEP: SignedDuration = SignedDuration::from_mins(1);
/// Requests that run side by side get here in another order than that in which they read the clock.
const MAX_SKEW: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Window {
    pub count: u32,
    pub end: Timestamp,
}

#[derive(Default)]
pub(crate) struct RateCounter(Mutex<(HashMap<String, Window>, Timestamp)>);

impl RateCounter {
    pub fn is_open(&self, subject: &str, now: Timestamp) -> bool {
        let (windows, _) = &*self.0.lock().unwrap_or_else(PoisonError::into_inner);
        windows.get(subject).is_some_and(|window| now < window.end)
    }

    /// Counts one more. A subject's window opens with its first.
    pub fn count(&self, subject: &str, length: SignedDuration, now: Timestamp) -> Window {
        let (windows, swept) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if now.duration_since(*swept).abs() >= SWEEP {
            windows.retain(|_, window| now < window.end);
            *swept = now;
        }
        // A window that ends further ahead was opened before the clock stepped back.
        let is_open = |window: &Window| now < window.end && window.end <= now + length + MAX_SKEW;
        if let Some(window) = windows.get_mut(subject).filter(|window| is_open(window)) {
            window.count = window.count.saturating_add(1);
            return *window;
        }
        let first = Window {
            count: 1,
            end: now + length,
        };
        if windows.len() < MAX_SUBJECTS || windows.contains_key(subject) {
            windows.insert(subject.to_owned(), first);
        }
        first
    }
}
