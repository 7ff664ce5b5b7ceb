//! The keys of the usage records.

use store::{Key, Query, Result, SortKeyCondition, records::DomainRecords, schema::Table};

use crate::month::Month;

/// The partition for what belongs to no live domain. No domain can have this name.
pub(crate) const INSTALLATION: &str = "$usage";
/// Starts the keys of the totals and of the counts of notices, so that one query reads both.
pub(crate) const MONTHS: &str = "usage#month#";
const THINGS: &str = "usage#thing#";

pub(crate) fn total(month: Month) -> String {
    format!("{MONTHS}{month}")
}

pub(crate) fn notices(month: Month, channel: &str) -> String {
    format!("{MONTHS}{month}#notices#{channel}")
}

pub(crate) fn thing(month: Month, thing: &str) -> String {
    format!("{THINGS}{month}#{thing}")
}

/// The start of the keys of a month's deleted domains, in the partition [`INSTALLATION`].
pub(crate) fn deleted_domains(month: Month) -> String {
    format!("deleted#{month}#")
}

/// The month in the sort key of any of a domain's usage records.
pub(crate) fn month_of(sort: &str) -> Option<Month> {
    sort.split('#').nth(2)?.parse().ok()
}

/// The first month, from `earliest` on, in which any of the domain's things has a record.
pub(crate) async fn first_month_with_things(
    records: &DomainRecords,
    earliest: Month,
) -> Result<Option<Month>> {
    let sort = SortKeyCondition::Between(thing(earliest, ""), format!("{THINGS}~"));
    let query = Query {
        limit: 1,
        ..records.query(sort)
    };
    let page = records.store.query(&query).await?;
    let key = page
        .items
        .first()
        .map(|item| Key::from_item(Table::Records, item));
    Ok(key.and_then(|key| month_of(&key.sort)))
}

/// The queries for all of a domain's records that are not about usage.
pub fn other_records(domain: &str) -> [Query; 2] {
    // `$` is the character after `#`.
    let before = SortKeyCondition::AtMost("usage".into());
    let after = SortKeyCondition::AtLeast("usage$".into());
    [before, after].map(|sort| Query {
        sort,
        ..Query::new(Table::Records, domain)
    })
}
