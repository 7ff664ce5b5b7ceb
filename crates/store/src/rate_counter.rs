//! Counts events in fixed time windows, for rate limits. The counts are kept in the memory of each
//! process, so that counting costs no write.

use std::{collections::HashMap, sync::Mutex};

use jiff::{SignedDuration, Timestamp};

use crate::lock::lock;

/// Bounds memory. Further subjects are not counted until a sweep has made room.
const MAX_SUBJECTS: usize = 100_000;
const SWEEP_INTERVAL: SignedDuration = SignedDuration::from_mins(1);
/// Concurrent requests can take the lock in a different order than they read the clock.
const MAX_SKEW: SignedDuration = SignedDuration::from_secs(1);

/// The number of a subject's events in the current window.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub count: u32,
    pub end: Timestamp,
}

/// One window for each subject, which is any string that names what is counted.
#[derive(Default)]
pub(crate) struct RateCounter(Mutex<State>);

#[derive(Default)]
struct State {
    windows: HashMap<String, Window>,
    swept_at: Timestamp,
}

impl RateCounter {
    pub fn is_open(&self, subject: &str, now: Timestamp) -> bool {
        let state = lock(&self.0);
        state
            .windows
            .get(subject)
            .is_some_and(|window| now < window.end)
    }

    /// Counts one event, and opens a window of `length` if the subject has no open window.
    pub fn count(&self, subject: &str, length: SignedDuration, now: Timestamp) -> Window {
        let State { windows, swept_at } = &mut *lock(&self.0);
        if now.duration_since(*swept_at).abs() >= SWEEP_INTERVAL {
            windows.retain(|_, window| now < window.end);
            *swept_at = now;
        }
        // A window that ends more than `length` from now was opened before the clock stepped back.
        let is_open = |window: &Window| now < window.end && window.end <= now + length + MAX_SKEW;
        if let Some(window) = windows.get_mut(subject).filter(|window| is_open(window)) {
            window.count = window.count.saturating_add(1);
            return *window;
        }
        let new_window = Window {
            count: 1,
            end: now + length,
        };
        if windows.len() < MAX_SUBJECTS || windows.contains_key(subject) {
            windows.insert(subject.to_owned(), new_window);
        }
        new_window
    }
}
