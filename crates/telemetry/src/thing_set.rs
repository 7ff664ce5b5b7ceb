//! The things of one query, and its time shared out among them.

use jiff::Timestamp;
use shared::{
    access::{Access, View},
    metrics::ThingReadings,
};
use store::{Error, Name, PageRequest, Result};

use crate::{ThingFilter, select_things, warnings};

const MAX_THINGS: usize = 10_000;
/// Things that are read at a time.
pub(crate) const CONCURRENT_THINGS: usize = 8;

/// By name.
pub struct ThingSet {
    pub(crate) things: Vec<ThingReadings>,
    /// Names that the query gives and no thing has.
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

    /// Its things, and what a reply must say about their choice.
    pub fn into_parts(self) -> (Vec<ThingReadings>, Vec<String>) {
        (self.things, self.warnings)
    }

    pub async fn select(access: &Access<View>, thing_filter: &ThingFilter) -> Result<Self> {
        let chosen = select_things(
            access,
            thing_filter,
            &PageRequest {
                limit: MAX_THINGS,
                after: None,
            },
        )
        .await?;
        if chosen.next.is_some() {
            return Err(Error::QueryTooLarge(format!(
                "a query takes at most {MAX_THINGS} things, out of a list of about 20,000; name some with `things`, \
                 or narrow it with `label`. A range takes any number with `by=thing`, or with `via=time_index` in a \
                 domain that has `time_index`"
            )));
        }
        Ok(Self {
            warnings: warnings::for_selected_things(&chosen),
            things: chosen.things,
            unknown: chosen.unknown,
        })
    }
}

/// The [`ThingReadings::budget_time`] at which a thing that starts now should stop if it can, so that the `left` things, itself
/// included, all get a turn.
pub(crate) fn time_slice_end(thing: &ThingReadings, left: usize) -> Timestamp {
    let now = thing.budget_time();
    let rounds = left.div_ceil(CONCURRENT_THINGS).max(1);
    now.checked_add(thing.deadline().duration_since(now) / rounds as i32)
        .unwrap_or(now)
}
