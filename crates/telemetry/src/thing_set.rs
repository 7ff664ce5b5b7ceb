//! The things of one query, and how the request's time is divided among them.

use jiff::Timestamp;
use series::Range;
use shared::{
    access::{Access, View},
    metrics::ThingReadings,
};
use store::{Error, Name, PageRequest, Result};

use crate::{ThingFilter, select_things, warnings};

pub(crate) const MAX_THINGS: usize = 10_000;
/// How many things a query reads at once.
pub(crate) const CONCURRENT_THINGS: usize = 8;

/// All the things that a query covers, sorted by name.
pub struct ThingSet {
    pub(crate) things: Vec<ThingReadings>,
    /// The names in the query that match no thing.
    pub(crate) unknown: Vec<Name>,
    pub(crate) warnings: Vec<String>,
}

impl From<ThingReadings> for ThingSet {
    fn from(thing: ThingReadings) -> Self {
        Self {
            things: vec![thing],
            unknown: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

impl ThingSet {
    pub fn thing_count(&self) -> usize {
        self.things.len()
    }

    pub fn things(&self) -> &[ThingReadings] {
        &self.things
    }

    /// The warnings about the selection.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Drops all that tells of things outside the set, for a caller who did not write the filter.
    pub fn forget_missing_things(&mut self) {
        self.unknown.clear();
        self.warnings.clear();
    }

    /// The times that the caller's scope covers, which are the same for all the things.
    pub(crate) fn tenancy(&self) -> Range {
        self.things
            .first()
            .map_or(Range::ALL, ThingReadings::tenancy)
    }

    /// Removes the named things from the set.
    pub fn leave_out(&mut self, names: &[Name]) {
        self.things
            .retain(|readings| !names.contains(&readings.thing().thing));
    }

    /// The things, and the warnings about their selection.
    pub fn into_parts(self) -> (Vec<ThingReadings>, Vec<String>) {
        (self.things, self.warnings)
    }

    /// Loads all the things that match the filter. Fails if there are too many for one query.
    pub async fn select(access: &Access<View>, thing_filter: &ThingFilter) -> Result<Self> {
        let selected = select_things(
            access,
            thing_filter,
            &PageRequest {
                limit: MAX_THINGS,
                after: None,
            },
        )
        .await?;
        if selected.next.is_some() {
            return Err(Error::QueryTooLarge(format!(
                "a query takes at most {MAX_THINGS} things, out of a list of about 20,000; name some with `things`, \
                 or narrow it with `label`. A range takes any number with `by=thing`, or with `via=time_index` in a \
                 domain that has `time_index`"
            )));
        }
        Ok(Self {
            warnings: warnings::for_selected_things(&selected),
            things: selected.things,
            unknown: selected.unknown,
        })
    }
}

/// The [`ThingReadings::budget_time`] at which a thing that starts now should stop, so that the
/// remaining things get equal time. `things_left` includes this thing.
pub(crate) fn time_slice_end(thing: &ThingReadings, things_left: usize) -> Timestamp {
    let now = thing.budget_time();
    let rounds = things_left.div_ceil(CONCURRENT_THINGS).max(1);
    now.checked_add(thing.deadline().duration_since(now) / rounds as i32)
        .unwrap_or(now)
}
