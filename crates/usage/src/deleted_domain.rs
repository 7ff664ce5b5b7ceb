//! Keeps the usage of a deleted domain, so that the operator can still bill its last months.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use series::{Day, Range};
use shared::models::Domain;
use store::{
    Condition, Error, Item, Key, Result, Store, Stored, Write,
    entity::DELETED,
    get_text, number,
    records::{HISTORY_TTL, sortable_time},
    schema::{EXPIRES, Table},
    text,
};

use crate::{cursor, history::History, keys, month::Month, report::Usage, summing::Sum};

/// The month of the deletion, and the year before it.
const KEPT_MONTHS: usize = 13;
/// The attribute that holds a [`Usage`] as JSON.
const USAGE: &str = "usage";

/// `thingstead doctor` names its throw-away domain with this prefix and 12 hex digits.
pub const DOCTOR_PREFIX: &str = "doctor-";

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// The months before this time are summed.
    summed_until: Option<Timestamp>,
    sum: Sum,
    is_done: bool,
}

/// Sums each month of a deleted domain whose things are all purged, and stores its usage outside
/// the domain. Returns `false` if the time was up first.
pub async fn close_domain(
    store: &Store,
    domain: &Stored<Domain>,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<bool> {
    if is_made_by_doctor(&domain.value.domain) {
        return Ok(true);
    }
    let records = Domain::records(store, domain);
    let mut progress: Progress = cursor::load(cursor)?;
    while !progress.is_done {
        let earliest = Month::of(progress.summed_until.unwrap_or(Range::ALL.from));
        match keys::first_month_with_things(&records, earliest).await? {
            Some(month) if month <= Month::of(store.now()) => {
                if progress.sum.run(&records, month, until).await? {
                    progress.summed_until = Some(month.range().to);
                }
            }
            _ => {
                keep_usage(store, domain).await?;
                progress.is_done = true;
            }
        }
        if store.now() >= until {
            break;
        }
    }
    cursor::save(cursor, &progress)?;
    Ok(progress.is_done)
}

/// Such a domain belongs to no customer, and must leave nothing behind.
fn is_made_by_doctor(domain: &str) -> bool {
    let is_random =
        |rest: &str| rest.len() == 12 && rest.bytes().all(|byte| byte.is_ascii_hexdigit());
    domain.strip_prefix(DOCTOR_PREFIX).is_some_and(is_random)
}

async fn keep_usage(store: &Store, domain: &Stored<Domain>) -> Result<()> {
    let deleted_at = domain.time_attribute(DELETED).unwrap_or(store.now());
    let history = History::load(store, domain).await?;
    let mut writes = Vec::new();
    for month in Month::of(deleted_at).and_earlier().take(KEPT_MONTHS) {
        // The bytes are those of the last midnight, since none are left after the purge.
        let usage = Usage {
            counted_until: deleted_at.min(month.range().to),
            complete: true,
            ..history.usage(month, Day::of(deleted_at).start())
        };
        if !usage.is_empty() {
            writes.push(put(&usage, deleted_at, store.now())?);
        }
    }
    store.write_each(writes).await
}

/// The first write wins, because a purge that runs again may find only some of the records.
fn put(usage: &Usage, deleted_at: Timestamp, now: Timestamp) -> Result<Write> {
    let prefix = keys::deleted_domains(usage.month);
    let sort = format!("{prefix}{}#{}", usage.domain, sortable_time(deleted_at));
    let mut item = Key::new(Table::Records, keys::INSTALLATION, &sort).to_item();
    let json = serde_json::to_string(usage).map_err(Error::storage)?;
    item.insert(USAGE.into(), text(json));
    item.insert(EXPIRES.into(), number((now + HISTORY_TTL).as_second()));
    Ok(Write::put(Table::Records, item).when(Condition::Missing(USAGE)))
}

/// The usage in an item that [`close_domain`] has stored.
pub(crate) fn decode(item: &Item) -> Result<Usage> {
    serde_json::from_str(get_text(item, USAGE).unwrap_or_default()).map_err(Error::storage)
}
