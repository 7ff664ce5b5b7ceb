//! The results of evaluating a rule: a transition between firing and not firing, or a whole breach.

use jiff::Timestamp;
use series::{Range, Value, time::just_after};

/// The moment at which a rule fires or resolves for a thing.
pub struct Transition {
    /// When the values, or the silence, that led to the transition began.
    pub since: Timestamp,
    /// The time that the alert shows.
    pub at: Timestamp,
    /// The same moment by the readings' timestamps. This is earlier than `at` if the sender's clock
    /// is slow.
    pub reading_time: Timestamp,
    /// The field's value at that moment. `None` for a silence rule.
    pub value: Option<Value>,
}

impl Transition {
    pub fn new(since: Timestamp, at: Timestamp, value: Option<Value>) -> Self {
        Self {
            since,
            at,
            reading_time: at,
            value,
        }
    }

    pub fn value_as_json(&self) -> Option<serde_json::Value> {
        self.value
            .as_ref()
            .map(|value| serde_json::to_value(value).unwrap_or_default())
    }
}

/// What a thing's readings mean for a rule's state.
pub enum Verdict {
    Transition(Transition),
    /// No transition is due now. Without new readings, the rule needs another evaluation at the
    /// given time, if any.
    Unchanged(Option<Timestamp>),
}

/// A past period in which a rule would have been firing.
pub struct Breach {
    pub start: Transition,
    pub end: Timestamp,
}

impl Breach {
    /// From the first value that met the condition to the end of the breach. The range is never
    /// empty.
    pub fn range(&self) -> Range {
        Range {
            from: self.start.since,
            to: self.end.max(just_after(self.start.since)),
        }
    }
}
