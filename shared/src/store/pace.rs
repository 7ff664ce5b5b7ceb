//! Counts of how often something happened lately. They live in one process, so that counting costs no write.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use jiff::{SignedDuration, Timestamp};

/// Past this, new subjects go uncounted until the next sweep.
const MOST_SUBJECTS: usize = 100_000;
const SWEEP: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub count: u32,
    pub end: Timestamp,
}

#[derive(Default)]
pub(super) struct Pace(Mutex<(HashMap<String, Window>, Timestamp)>);

impl Pace {
    /// Counts one more. A subject's window opens with its first.
    pub fn count(&self, subject: &str, length: SignedDuration, now: Timestamp) -> Window {
        let (windows, swept) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if now.duration_since(*swept).abs() >= SWEEP {
            windows.retain(|_, window| now < window.end);
            *swept = now;
        }
        if let Some(window) = windows.get_mut(subject).filter(|window| now < window.end) {
            window.count = window.count.saturating_add(1);
            return *window;
        }
        let first = Window { count: 1, end: now + length };
        if windows.len() < MOST_SUBJECTS {
            windows.insert(subject.to_owned(), first);
        }
        first
    }
}
