//! The things of one query, and its time shared out among them.

use jiff::Timestamp;
use shared::{
    access::{Access, View},
    metrics::History,
};
use store::{Error, Name, PageRequest, Result};

use crate::{Choice, choose, warnings};

const MOST_THINGS: usize = 10_000;
/// Things that are read at a time.
pub(crate) const AT_ONCE: usize = 8;

/// By name.
pub struct Fleet {
    pub(crate) things: Vec<History>,
    /// Names that the query gives and no thing has.
    pub(crate) unknown: Vec<Name>,
    pub(crate) warnings: Vec<String>,
}

impl From<History> for Fleet {
    fn from(thing: History) -> Self {
        Self { things: vec![thing], unknown: Vec::new(), warnings: Vec::new() }
    }
}

impl Fleet {
    pub fn thing_count(&self) -> usize {
        self.things.len()
    }

    /// Its things, and what a reply must say about their choice.
    pub fn into_parts(self) -> (Vec<History>, Vec<String>) {
        (self.things, self.warnings)
    }

    pub async fn choose(access: &Access<View>, choice: &Choice) -> Result<Self> {
        let chosen = choose(access, choice, &PageRequest { limit: MOST_THINGS, after: None }).await?;
        if chosen.next.is_some() {
            return Err(Error::TooMuch(format!(
                "a query takes at most {MOST_THINGS} things, out of a list of about 20,000; name some with `things`, \
                 or narrow it with `label`. A range takes any number with `by=thing`, or with `via=time_index` in a \
                 domain that has `time_index`"
            )));
        }
        Ok(Self { warnings: warnings::of_choice(&chosen), things: chosen.things, unknown: chosen.unknown })
    }
}

/// The [`History::work_time`] at which a thing that starts now should stop if it can, so that the `left` things, itself
/// included, all get a turn.
pub(crate) fn end_of_turn(thing: &History, left: usize) -> Timestamp {
    let now = thing.work_time();
    let rounds = left.div_ceil(AT_ONCE).max(1);
    now.checked_add(thing.deadline().duration_since(now) / rounds as i32).unwrap_or(now)
}
