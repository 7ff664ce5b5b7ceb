//! Each field's newest value.

use std::{cmp::Reverse, collections::BTreeMap};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use series::{Range, Value, checkpoint::Checkpoint};
use shared::{
    Error, Name, PageRequest, Result,
    access::{Access, View},
    digests::Status,
    metrics::{Choice, History, Oddities, Order},
};
use utoipa::ToSchema;

use crate::{Ending, PAGE, Selection, warnings};

const THINGS_AT_ONCE: usize = 32;
/// How far back to look where no checkpoint covers the rows.
const MOST_READINGS: usize = 10_000;
const MOST_BYTES_READ: usize = 4 << 20;
/// Keeps the reply small even if every character needs escaping.
const MOST_BYTES_KEPT: usize = 500_000;

#[derive(Debug, Serialize, ToSchema)]
pub struct Latest {
    pub thing: Name,
    /// The time of the newest reading, whatever its fields.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub last_seen: Option<Timestamp>,
    pub fields: BTreeMap<String, Newest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Newest {
    #[schema(value_type = serde_json::Value)]
    pub value: Value,
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Timestamp,
}

/// Gathers fields from the newest to the oldest, within bounds.
struct Search<'a> {
    history: &'a History,
    selection: &'a Selection,
    latest: Latest,
    oddities: Oddities,
    /// Readings and their bytes, and the bytes of what is kept.
    count: usize,
    read: usize,
    kept: usize,
    /// Set when a bound was met: how far back it got.
    cut_at: Option<Timestamp>,
}

impl Search<'_> {
    fn is_over(&self) -> bool {
        self.cut_at.is_some() || self.selection.is_complete(self.latest.fields.len())
    }

    fn offer(&mut self, name: String, value: Value, timestamp: Timestamp) {
        if !self.is_over() && self.selection.has(&name) && !self.latest.fields.contains_key(&name) {
            self.kept += name.len() + value.stored_size() + 12;
            if self.kept > MOST_BYTES_KEPT {
                self.cut_at = Some(timestamp);
            } else {
                self.latest.fields.insert(name, Newest { value, timestamp });
            }
        }
    }

    async fn rows(&mut self, range: Range, mut want: usize) -> Result<()> {
        let (mut rows, mut oldest) = (self.history.rows(range, Order::Desc), range.to);
        while !self.is_over()
            && let Some(page) = rows.next(want).await?
        {
            for reading in page.into_iter().map(|row| row.reading) {
                self.latest.last_seen.get_or_insert(reading.at);
                (self.count, self.read, oldest) = (self.count + 1, self.read + reading.stored_size(), reading.at);
                reading.fields.into_iter().for_each(|(name, value)| self.offer(name, value, reading.at));
            }
            let is_spent = self.count >= MOST_READINGS || self.read >= MOST_BYTES_READ || self.history.time_is_up();
            if is_spent && !rows.is_done() && !self.is_over() {
                self.cut_at = Some(oldest);
            }
            want = PAGE;
        }
        self.oddities += rows.oddities;
        Ok(())
    }
}

pub async fn latest(history: &History, selection: &Selection) -> Result<Latest> {
    from_checkpoint(history, history.status().await?.checkpoint, selection).await
}

/// The rows after the checkpoint, then its fields, then the rows that it may have dropped fields of.
async fn from_checkpoint(history: &History, checkpoint: Option<Checkpoint>, selection: &Selection) -> Result<Latest> {
    let (fields, warnings, oddities, count, read, kept, cut_at) = Default::default();
    let latest = Latest { thing: history.thing().thing.clone(), last_seen: None, fields, warnings };
    let mut search = Search { history, selection, latest, oddities, count, read, kept, cut_at };
    let (range, checkpoint) = (history.kept(), checkpoint.unwrap_or_default());
    // Chosen fields are likely in the newest rows. For all fields, one call should cover the usual tail.
    search.rows(range.since(checkpoint.through), if selection.is_all() { 256 } else { 16 }).await?;
    search.latest.last_seen = search.latest.last_seen.or(checkpoint.last_seen.filter(|at| range.contains(*at)));
    let mut fields = Vec::from_iter(checkpoint.fields.into_iter().filter(|(_, (at, _))| range.contains(*at)));
    fields.sort_by_key(|(_, (at, _))| Reverse(*at));
    fields.into_iter().for_each(|(name, (at, value))| search.offer(name, value, at));
    search.rows(range.before(checkpoint.since), 16).await?;

    let mut warnings = warnings::of_rows(search.oddities);
    warnings.extend(search.cut_at.map(|since| {
        format!("fields that were last seen at {since} or before may be missing; query that range for them")
    }));
    Ok(Latest { warnings, ..search.latest })
}

/// Hands a page of things' latest values to `take`, by name, until it declines one or time is up.
pub async fn latest_of_each(
    access: &Access<View>,
    choice: &Choice,
    request: &PageRequest,
    selection: &Selection,
    mut take: impl FnMut(&Latest) -> bool,
) -> Result<Ending<String>> {
    let chosen = access.choose(choice, request).await?;
    let (warnings, mut last) = (warnings::of_choice(&chosen), None);
    for things in chosen.things.chunks(100) {
        let mut reads = Vec::new();
        for (thing, status) in things.iter().zip(Status::of_each(things).await?) {
            reads.push(Box::pin(from_checkpoint(thing, status.checkpoint, selection)));
        }
        let mut answers = stream::iter(reads).buffered(THINGS_AT_ONCE);
        while let Some(latest) = answers.try_next().await? {
            // An answer that time cut short is better given whole, on the next page.
            if (last.is_some() && access.time_is_up()) || !take(&latest) {
                let too_much = || format!("the values of `{}` do not fit a reply; choose `fields`", latest.thing);
                return Ok(Ending { next: Some(last.ok_or_else(|| Error::TooMuch(too_much()))?), warnings });
            }
            last = Some(latest.thing.to_string());
        }
    }
    Ok(Ending { next: chosen.next, warnings })
}
