//! Warnings about results that depend on an estimate, or on how a counter's jump was interpreted.

use std::collections::BTreeSet;

use series::{
    aggregate::{CounterEvent, CounterEventKind},
    quote,
    time::from_nanos,
};

use crate::warnings::abbreviated_list;

/// A reply describes at most this many counter events, because warnings can be sent in a header.
const MAX_EVENTS: usize = 10;

/// A counter event, with the thing and the field that it occurred in.
struct FieldEvent {
    thing: String,
    field: String,
    event: CounterEvent,
}

/// The warnings that reading intervals has produced.
#[derive(Default)]
pub struct IntervalWarnings {
    /// The earliest events. One more than [`MAX_EVENTS`] is kept, to show that there are more.
    events: Vec<FieldEvent>,
    /// Fields whose `increase` is spread over an interval that is longer than a bucket and a day.
    pub estimated: BTreeSet<String>,
    /// Fields whose neighbouring values could not be read in time.
    pub(super) unknown: BTreeSet<String>,
}

impl IntervalWarnings {
    pub(super) fn add_events(
        &mut self,
        thing: &str,
        field: &str,
        events: impl Iterator<Item = CounterEvent>,
    ) {
        let first = events.take(MAX_EVENTS + 1);
        self.keep_earliest(first.map(|event| FieldEvent {
            thing: thing.to_owned(),
            field: field.to_owned(),
            event,
        }));
    }

    /// Keeps the earliest events, so that a reply does not depend on the order in which things and
    /// fields were read.
    fn keep_earliest(&mut self, events: impl IntoIterator<Item = FieldEvent>) {
        self.events.extend(events);
        self.events.sort_by(|a, b| {
            (a.event.time, &a.thing, &a.field).cmp(&(b.event.time, &b.thing, &b.field))
        });
        self.events.truncate(MAX_EVENTS + 1);
    }

    pub fn merge(&mut self, other: Self) {
        self.keep_earliest(other.events);
        self.estimated.extend(other.estimated);
        self.unknown.extend(other.unknown);
    }

    pub fn messages(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.events.iter().take(MAX_EVENTS).map(describe));
        if self.events.len() > MAX_EVENTS {
            warnings.push(
                "`increase` found more glitches or replacements than are listed; query a shorter range to see them"
                    .into(),
            );
        }
        if !self.estimated.is_empty() {
            warnings.push(format!(
                "`increase` is estimated for {}, because an edge of a bucket, of the range or of a \
                 `during` window lies between readings that are more than a day apart",
                abbreviated_list(&self.estimated)
            ));
        }
        if !self.unknown.is_empty() {
            warnings.push(format!(
                "the values next to the range could not be found in time, so figures over time are null for {}",
                abbreviated_list(&self.unknown)
            ));
        }
        warnings
    }
}

fn describe(
    FieldEvent {
        thing,
        field,
        event,
    }: &FieldEvent,
) -> String {
    let time = from_nanos(event.time);
    let explanation = match &event.kind {
        CounterEventKind::Glitch(value) => {
            format!("the value {value} at {time} is skipped as a glitch")
        }
        CounterEventKind::Replacement(value) => format!(
            "the value {value} at {time} is taken for a replacement of the meter, so the step to it \
             counts 0"
        ),
        CounterEventKind::Unconfirmed(value) => format!(
            "the value {value} at {time} is such a large jump that it is skipped until the next \
             value confirms it"
        ),
        CounterEventKind::Mismatch(value) => format!(
            "the replacement recorded at {time} does not fit the value {value} next to it, so that \
             step counts 0; check its `at`, `old` and `new`"
        ),
        CounterEventKind::InputCorrected => format!(
            "an input of this computed field has a correction at {time}, so the step across that \
             time counts 0; to count it, record a replacement of this field too"
        ),
    };
    format!("`{thing}`, {}: {explanation}", quote(field))
}
