//! Reads a domain's totals, and works out any month's usage and cost from them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pricing::{GIGABYTE, price};
use shared::{
    access::{Access, Admin},
    models::{Domain, Thing, marks::created_at},
};
use store::{
    Error, Key, Query, Result, SortKeyCondition, Store, Stored, entity::DELETED, get_number,
    schema::Table,
};

use crate::{
    keys,
    month::Month,
    notices::SENT,
    report::{COST_NOTE, DomainUsage, Usage},
    schedule,
    total::Total,
};

const MAX_EARLIER_MONTHS: usize = 36;

/// The usage of `month`, by default the current month, and of as many months before it as
/// `earlier` says.
pub async fn get(
    access: &Access<Admin>,
    month: Option<Month>,
    earlier: usize,
) -> Result<DomainUsage> {
    if earlier > MAX_EARLIER_MONTHS {
        let detail =
            format!("this is at most {MAX_EARLIER_MONTHS}; for older months, give `month`");
        return Err(Error::invalid("earlier", detail));
    }
    let month = Month::requested(month, access.now())?;
    let counted_until = schedule::counted_until(access.store()).await?;
    let history = History::load(access.store(), access.stored_domain()).await?;
    let earlier = month.and_earlier().skip(1).take(earlier);
    Ok(DomainUsage {
        usage: history.usage(month, counted_until),
        earlier: earlier
            .map(|month| history.usage(month, counted_until))
            .collect(),
    })
}

/// All that is recorded about one domain's usage.
pub(crate) struct History<'a> {
    domain: &'a Stored<Domain>,
    totals: BTreeMap<Month, Total>,
    notices: BTreeMap<Month, u64>,
    /// See [`count_live_things`].
    live_things: Option<BTreeMap<Month, u64>>,
}

impl<'a> History<'a> {
    pub async fn load(store: &Store, domain: &'a Stored<Domain>) -> Result<Self> {
        let records = Domain::records(store, domain);
        let query = records.query(SortKeyCondition::Prefix(keys::MONTHS.into()));
        let mut totals = BTreeMap::new();
        let mut notices = BTreeMap::new();
        for item in store.query_all(query).await? {
            let Some(month) = keys::month_of(&Key::from_item(Table::Records, &item).sort) else {
                continue;
            };
            *notices.entry(month).or_default() += get_number::<u64>(&item, SENT).unwrap_or(0);
            totals.extend(records.decode::<Total>(&item)?.map(|total| (month, total)));
        }
        Ok(Self {
            domain,
            totals,
            notices,
            live_things: count_live_things(store, &domain.value.domain).await?,
        })
    }

    /// The month's usage, if all days before the midnight `counted_until` are counted.
    pub fn usage(&self, month: Month, counted_until: Timestamp) -> Usage {
        let total = self.totals.get(&month).cloned().unwrap_or_default();
        let counted_days = month.day_number(counted_until).min(month.day_count());
        let readings = total.readings as f64;
        let readings_cost = total.write_units * price::WRITE_UNIT
            + total.read_units * price::READ_UNIT
            + price::compute_dollars(readings, readings);
        let byte_days: u64 = (1..=counted_days)
            .map(|days| self.bytes_after(month, days))
            .sum();
        let gigabyte_months = byte_days as f64 / GIGABYTE / month.day_count() as f64;
        let storage_cost = round_dollars(gigabyte_months * price::GIGABYTE_MONTH);
        let readings_cost = round_dollars(readings_cost);
        Usage {
            domain: self.domain.value.domain.clone(),
            name: self.domain.value.name.clone(),
            month,
            things: self
                .things(month)
                .map(|things| things.max(total.reporting_things)),
            reporting_things: total.reporting_things,
            readings: total.readings,
            bytes_stored: self.bytes_after(month, counted_days),
            notices: self.notices.get(&month).copied().unwrap_or(0),
            cost_usd: round_dollars(readings_cost + storage_cost),
            readings_cost_usd: readings_cost,
            storage_cost_usd: storage_cost,
            counted_until: counted_until.min(month.range().to),
            complete: counted_until >= month.range().to,
            deleted_at: self.domain.time_attribute(DELETED),
            cost_note: COST_NOTE.to_owned(),
        }
    }

    /// The bytes that were stored when so many `days` of the month had passed.
    fn bytes_after(&self, month: Month, days: i64) -> u64 {
        let mut bytes = 0;
        for (readings_month, total) in self.totals.range(..=month) {
            let end = readings_month.day_number(month.range().from) + days;
            bytes += total
                .changes
                .range(..end)
                .map(|(_, change)| change)
                .sum::<i64>();
        }
        bytes.max(0) as u64
    }

    fn things(&self, month: Month) -> Option<u64> {
        let created_by_then = |things: &BTreeMap<Month, u64>| -> u64 {
            things.range(..=month).map(|(_, count)| count).sum()
        };
        let since = self.totals.range(month..);
        let deleted: u64 = since
            .map(|(_, total)| created_by_then(&total.deleted_things))
            .sum();
        Some(created_by_then(self.live_things.as_ref()?) + deleted)
    }
}

/// How many of the domain's things were created in each month. `None` if the request's budget is
/// spent first. Things are counted on request, so that creating one needs no job.
async fn count_live_things(store: &Store, domain: &str) -> Result<Option<BTreeMap<Month, u64>>> {
    let mut by_month = BTreeMap::new();
    let mut pages = store.query_pages(Query::new(Table::Things, domain));
    while let Some(items) = pages.next().await? {
        let things = items.into_iter().filter_map(Stored::<Thing>::decode);
        for thing in things.filter(Stored::is_live) {
            *by_month.entry(Month::of(created_at(&thing))).or_default() += 1;
        }
        if !pages.is_done() && store.is_budget_spent() {
            return Ok(None);
        }
    }
    Ok(Some(by_month))
}

/// Rounds to a hundredth of a cent, since one thing costs about two cents a month.
fn round_dollars(amount: f64) -> f64 {
    (amount * 10_000.0).round() / 10_000.0
}
