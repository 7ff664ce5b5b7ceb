//! Brings the TTL of what is stored in line with the retention. It never re-creates an item.

use jiff::{SignedDuration, Timestamp};
use series::{Zone, time::floor_second};
use shared::{
    access::System,
    jobs,
    metrics::{merge, skew},
    models::Thing,
    retention::WEEK,
    tasks::RestampThing,
};
use store::{
    Condition, Item, Key, Name, PageRequest, Query, Result, SortKeyCondition, UpdateAction, Write,
    get_number, number,
    pagination::{self, ListSource},
    schema::{EXPIRES, Table},
    time_key::KeyTime,
};

use super::{Digests, handle::covered_until};

const ROWS: &str = "rows:";
/// The rows under a partition key in which another tool has left the thing's dots unescaped.
const UNESCAPED: &str = "unescaped:";
const DIGESTS: &str = "digests:";

/// Gives each of a page of things that follow the domain a job of its own. Returns where the next page starts.
pub async fn restamp_domain(
    system: &System,
    domain: &Name,
    after: Option<String>,
) -> Result<Option<String>> {
    let store = system.store();
    let things = ListSource::Query(Query::new(Table::Things, domain));
    let follows = |thing: &Thing| thing.retention.is_none();
    let page =
        pagination::list_entities(store, things, &PageRequest { limit: 200, after }, follows)
            .await?;
    let jobs = page
        .items
        .iter()
        .map(|thing| jobs::queue(&RestampThing::of(&thing.item.value), store.now()));
    store.write_each(jobs.collect::<Result<_>>()?).await?;
    Ok(page.next)
}

impl Digests<'_> {
    pub async fn queue_restamp(&self) -> Result<()> {
        self.readings()
            .store()
            .write(jobs::queue(
                &RestampThing::of(self.readings().thing()),
                self.readings().store().now(),
            )?)
            .await
            .map(drop)
    }

    /// One page: the rows oldest first, since those expire first, and then the digests. Returns the
    /// cursor of the next page.
    pub async fn restamp(&self, cursor: Option<&str>) -> Result<Option<String>> {
        let cursor = cursor.unwrap_or(ROWS);
        let sources = self.readings().sources().await?;
        let own = self.readings().key().as_str();
        let mut stages = Vec::new();
        stages.extend(sources.partitions.iter().any(|key| key == own).then_some((
            ROWS,
            Table::Metrics,
            own,
        )));
        stages.extend(
            sources
                .partitions
                .iter()
                .find(|key| *key != own)
                .map(|key| (UNESCAPED, Table::Metrics, &**key)),
        );
        stages.push((DIGESTS, Table::Digests, own));
        let index = stages
            .iter()
            .position(|(stage, ..)| cursor.starts_with(stage))
            .unwrap_or(0);
        let (stage, table, partition) = stages[index];
        let low = cursor
            .strip_prefix(stage)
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
            .filter_map(|item| self.correction(table, item, sources.zone()))
            .collect();
        self.readings().store().write_each(corrections).await?;
        Ok(match page.next {
            Some(last) => Some(format!("{stage}{}", Key::from_item(table, &last).sort)),
            None => stages.get(index + 1).map(|(stage, ..)| (*stage).to_owned()),
        })
    }

    fn correction(&self, table: Table, item: &Item, key_zone: Option<&Zone>) -> Option<Write> {
        let key = Key::from_item(table, item);
        let now = self.readings().store().now();
        let at = if table == Table::Metrics {
            KeyTime::of(&key.sort, key_zone).instant()?
        } else {
            covered_until(&key.sort, now)
        };
        let stamped = get_number::<i64>(item, EXPIRES);
        let wanted = self.readings().retention().ttl(at, now);
        let is_leaving = at < self.readings().retention().final_cutoff(now)
            && stamped.is_some_and(|stamped| stamped <= floor_second(now) + WEEK);
        let edit = wanted.map_or(UpdateAction::Remove(EXPIRES), |wanted| {
            UpdateAction::set(EXPIRES, number(wanted))
        });
        // A wide merge that has read the row would otherwise put the old TTL back.
        let edits = vec![edit, UpdateAction::Remove(merge::CLAIM)];
        (stamped != wanted && !is_leaving)
            .then(|| Write::update(key, edits).when(Condition::Exists("domain.thing")))
    }

    /// Gives a TTL to rows that another tool wrote without one, each named by its time and sort key.
    pub async fn set_missing_ttls(&self, rows: Vec<(Timestamp, &str)>) -> Result<()> {
        self.set_missing_ttls_in(self.readings().key().as_str(), rows)
            .await
    }

    /// As [`Self::set_missing_ttls`], in any of the thing's partitions.
    pub(crate) async fn set_missing_ttls_in(
        &self,
        partition: &str,
        rows: Vec<(Timestamp, &str)>,
    ) -> Result<()> {
        let stamp = |(at, sort): (Timestamp, &str)| {
            let edit = UpdateAction::set(
                EXPIRES,
                number(
                    self.readings()
                        .retention()
                        .ttl(at, self.readings().store().now())?,
                ),
            );
            let is_bare = Condition::All(vec![
                Condition::Exists("domain.thing"),
                Condition::Missing(EXPIRES),
            ]);
            Some(Write::update(Key::new(Table::Metrics, partition, sort), vec![edit]).when(is_bare))
        };
        self.readings()
            .store()
            .write_each(rows.into_iter().filter_map(stamp).collect())
            .await
    }
}

impl Digests<'_> {
    /// Adds the skew to rows that another tool wrote, each named by its sort key. It never re-creates a row.
    pub async fn record_skew(&self, rows: &[(&str, SignedDuration)]) -> Result<()> {
        let update = |(sort_key, skew): &(&str, SignedDuration)| {
            let has_none = Condition::All(vec![
                Condition::Exists("domain.thing"),
                Condition::Missing(skew::ATTRIBUTE),
            ]);
            Write::update(
                self.readings().key().row_key(sort_key),
                vec![UpdateAction::set(skew::ATTRIBUTE, skew::encode(*skew))],
            )
            .when(has_none)
        };
        self.readings()
            .store()
            .write_each(rows.iter().map(update).collect())
            .await
    }
}
