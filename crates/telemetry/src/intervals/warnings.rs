//! What a reply says about figures that rest on a judgement or an estimate.

use std::collections::BTreeSet;

use series::{
    aggregate::{CounterEvent, CounterEventKind},
    quote,
    time::from_nanos,
};

use crate::warnings::abbreviated_list;

/// Warnings can go into a header, so a reply names no more counter events than this.
const MAX_EVENTS: usize = 10;

#[derive(Default)]
pub struct IntervalWarnings {
    /// Each with its thing and field. One more than is shown tells that there are more.
    events: Vec<(String, String, CounterEvent)>,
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
        self.keep_earliest(first.map(|event| (thing.to_owned(), field.to_owned(), event)));
    }

    /// The earliest are kept, so that a reply does not depend on the order in which things and fields were read.
    fn keep_earliest(&mut self, events: impl IntoIterator<Item = (String, String, CounterEvent)>) {
        self.events.extend(events);
        self.events
            .sort_by(|a, b| (a.2.time, &a.0, &a.1).cmp(&(b.2.time, &b.0, &b.1)));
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
                "`increase` met further glitches or replacements; a shorter range names them"
                    .into(),
            );
        }
        if !self.estimated.is_empty() {
            warnings.push(format!(
                "`increase` is estimated where the edge of a bucket lies between readings that are more than a day \
                 apart, for {}",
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

fn describe((thing, field, event): &(String, String, CounterEvent)) -> String {
    let verdict = match event.kind {
        CounterEventKind::Glitch => "is skipped as a glitch",
        CounterEventKind::Replacement => {
            "is taken for a replacement of the meter, so the step to it counts 0"
        }
        CounterEventKind::Unconfirmed => {
            "leaps so far that it is skipped until the next value confirms it"
        }
    };
    format!(
        "`{thing}`, {}: the value {} at {} {verdict}",
        quote(field),
        event.value,
        from_nanos(event.time)
    )
}
