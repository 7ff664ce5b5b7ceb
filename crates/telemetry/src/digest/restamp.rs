//! Updates the TTLs of stored rows and digests after a change of retention. A deleted item is never
//! re-created.

use series::{Zone, time::floor_second};
use shared::{access::System, jobs, models::Thing, retention::WEEK, tasks::RestampThing};
use store::{
    Condition, Item, Key, Name, PageRequest, Query, Result, SortKeyCondition, UpdateAction, Write,
    get_number, number,
    pagination::{self, ListSource},
    row_merge,
    schema::{EXPIRES, Table},
    time_key::KeyTime,
};

use crate::digest_table::{Digests, covered_until};

const ROWS: &str = "rows:";
/// For the rows under a partition key in which another tool left the dots of the thing's name
/// unescaped.
const UNESCAPED: &str = "unescaped:";
const DIGESTS: &str = "digests:";

/// One partition that a thing's job goes through.
#[derive(Clone, Copy)]
struct Stage<'a> {
    /// The start of the job's cursor while it is in this partition. A sort key follows.
    prefix: &'static str,
    table: Table,
    partition: &'a str,
}

/// `own` is the thing's standard partition key, and `row_partitions` are the keys that hold its
/// rows.
fn stages<'a>(own: &'a str, row_partitions: &'a [String]) -> Vec<Stage<'a>> {
    let mut stages = Vec::new();
    let mut add = |prefix, table, partition| {
        stages.push(Stage {
            prefix,
            table,
            partition,
        })
    };
    if row_partitions.iter().any(|key| key == own) {
        add(ROWS, Table::Metrics, own);
    }
    if let Some(unescaped) = row_partitions.iter().find(|key| *key != own) {
        add(UNESCAPED, Table::Metrics, unescaped.as_str());
    }
    add(DIGESTS, Table::Digests, own);
    stages
}

/// Reads one page of the domain's things, and queues a job for each thing that inherits the
/// domain's retention. Returns the cursor of the next page.
pub async fn restamp_domain(
    system: &System,
    domain: &Name,
    after: Option<String>,
) -> Result<Option<String>> {
    let store = system.store();
    let things = ListSource::Query(Query::new(Table::Things, domain));
    let inherits_retention = |thing: &Thing| thing.retention.is_none();
    let page = pagination::list_entities(
        store,
        things,
        &PageRequest { limit: 200, after },
        inherits_retention,
    )
    .await?;
    let jobs = page
        .items
        .iter()
        .map(|thing| jobs::queue(&RestampThing::of(&thing.item.value), store.now()));
    store.write_each(jobs.collect::<Result<_>>()?).await?;
    Ok(page.next)
}

impl Digests<'_> {
    /// Queues the job that calls [`Self::restamp`] for this thing.
    pub async fn queue_restamp(&self) -> Result<()> {
        let store = self.readings().store();
        let job = jobs::queue(&RestampThing::of(self.readings().thing()), store.now())?;
        store.write(job).await?;
        Ok(())
    }

    /// Updates one page of items, and returns the cursor of the next page. Rows come first, oldest
    /// first, because those expire soonest. Digests come last.
    pub async fn restamp(&self, cursor: Option<&str>) -> Result<Option<String>> {
        let cursor = cursor.unwrap_or(ROWS);
        let sources = self.readings().sources().await?;
        let own = self.readings().key().as_str();
        let stages = stages(own, &sources.partitions);
        let index = stages
            .iter()
            .position(|stage| cursor.starts_with(stage.prefix))
            .unwrap_or(0);
        let Stage {
            prefix,
            table,
            partition,
        } = stages[index];
        let low = cursor
            .strip_prefix(prefix)
            .filter(|low| !low.is_empty())
            .map(str::to_owned);
        let query = Query {
            sort: SortKeyCondition::between(low, None),
            limit: 500,
            ..Query::new(table, partition)
        };
        let page = self.readings().store().query(&query).await?;
        let corrections = page
            .items
            .iter()
            .filter_map(|item| self.ttl_correction(table, item, sources.zone()))
            .collect();
        self.readings().store().write_each(corrections).await?;
        Ok(match page.next {
            Some(last) => Some(format!("{prefix}{}", Key::from_item(table, &last).sort)),
            None => stages.get(index + 1).map(|stage| stage.prefix.to_owned()),
        })
    }

    /// The write that corrects the item's TTL. `None` if the TTL is right, or if the item is past
    /// retention and expires within a week.
    fn ttl_correction(&self, table: Table, item: &Item, key_zone: Option<&Zone>) -> Option<Write> {
        let key = Key::from_item(table, item);
        let now = self.readings().store().now();
        let at = if table == Table::Metrics {
            KeyTime::parse(&key.sort, key_zone).instant()?
        } else {
            covered_until(&key.sort, now)
        };
        let stored_ttl = get_number::<i64>(item, EXPIRES);
        let wanted_ttl = self.readings().retention().ttl(at, now);
        let is_expiring_anyway = at < self.readings().retention().final_cutoff(now)
            && stored_ttl.is_some_and(|stored_ttl| stored_ttl <= floor_second(now) + WEEK);
        let action = wanted_ttl.map_or(UpdateAction::Remove(EXPIRES), |wanted_ttl| {
            UpdateAction::set(EXPIRES, number(wanted_ttl))
        });
        // Removing the claim stops a wide merge that has already read the row from putting the old
        // TTL back.
        let actions = vec![action, UpdateAction::Remove(row_merge::CLAIM)];
        (stored_ttl != wanted_ttl && !is_expiring_anyway)
            .then(|| Write::update(key, actions).when(Condition::Exists("domain.thing")))
    }
}
