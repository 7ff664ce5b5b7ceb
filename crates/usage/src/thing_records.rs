//! Reads and changes the usage records of one thing.

use jiff::Timestamp;
use series::Range;
use shared::{
    metrics::ThingReadings,
    models::{Domain, Retention, Thing},
};
use store::{
    Attempt, Name, ReadConsistency, Result, Store, Stored, records::DomainRecords,
    retry_on_conflict,
};

use crate::{
    keys,
    month::{Month, SECONDS_PER_DAY},
    row_walk::{RowWalk, Step},
    summing,
    thing_month::{StorageSettings, ThingMonth},
};

/// A thing and its domain, either of which may be marked as deleted.
pub(crate) struct ThingRecords {
    domain: Stored<Domain>,
    records: DomainRecords,
    readings: ThingReadings,
}

impl ThingRecords {
    /// Reads both items consistently, because a count with an outdated retention would last.
    pub async fn load(store: &Store, domain: &Name, thing: &Name) -> Result<Option<Self>> {
        let domain_key = Domain::key(domain);
        let thing_key = Thing::key(domain, thing);
        let keys = vec![domain_key.clone(), thing_key.clone()];
        let mut found = store.get_many(keys, ReadConsistency::Consistent).await?;
        let domain = found.remove(&domain_key).and_then(Stored::<Domain>::decode);
        let thing = found.remove(&thing_key).and_then(Stored::<Thing>::decode);
        Ok(domain.zip(thing).map(|(domain, thing)| Self {
            records: Domain::records(store, &domain),
            readings: ThingReadings::new(store, &domain, thing),
            domain,
        }))
    }

    pub fn thing(&self) -> &Stored<Thing> {
        self.readings.stored_thing()
    }

    pub fn is_live(&self) -> bool {
        self.domain.is_live() && self.thing().is_live()
    }

    pub fn now(&self) -> Timestamp {
        self.readings.now()
    }

    pub fn settings(&self) -> StorageSettings {
        let kept_days = match self.thing().value.retention.or(self.domain.value.retention) {
            Some(Retention::For(period)) => Some((period.seconds() - 1) / SECONDS_PER_DAY + 1),
            _ => None,
        };
        StorageSettings {
            kept_days,
            cutoff: self.readings.retained_range().from,
            time_index: self.domain.value.time_index,
        }
    }

    /// Counts the thing's rows in the next month of the walk.
    pub async fn count_month(
        &self,
        walk: &mut RowWalk,
        range: Range,
        until: Timestamp,
    ) -> Result<Step> {
        Box::pin(walk.next(&self.readings, &self.records, range, until)).await
    }

    fn key(&self, month: Month) -> String {
        keys::thing(month, &self.thing().value.thing)
    }

    pub async fn get(&self, month: Month) -> Result<ThingMonth> {
        let record = self.records.get::<ThingMonth>(self.key(month)).await?;
        Ok(record.value.unwrap_or_default())
    }

    /// Changes the month's record, and then the month's total. A change without effect writes
    /// nothing.
    pub async fn change(
        &self,
        month: Month,
        until: Timestamp,
        change: impl Fn(&mut ThingMonth) + Send + Sync,
    ) -> Result<()> {
        let has_record = retry_on_conflict(|| async {
            let record = self.records.get::<ThingMonth>(self.key(month)).await?;
            let old = record.value.clone().unwrap_or_default();
            let mut new = old.clone();
            change(&mut new);
            if new == old {
                return Ok(Attempt::Done(record.value.is_some()));
            }
            let is_written = self.records.store.write(record.put(&new, None)?).await?;
            Ok(Attempt::done_if(is_written, true))
        })
        .await?;
        // An unchanged record is summed too, since an earlier run may have stopped just here.
        if has_record && self.domain.is_live() {
            Box::pin(summing::update_total(&self.records, month, until)).await?;
        }
        Ok(())
    }
}
