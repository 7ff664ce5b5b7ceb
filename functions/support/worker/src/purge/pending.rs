//! Deletes the data that belongs to a deleted user, domain or thing.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use shared::{
    access::System,
    audit_log::AuditLog,
    deletion::{self, GRACE_PERIOD},
    domains, id_records, memberships,
    metrics::{PartitionKey, layout},
    models::{Domain, Membership, Thing, User, membership, token},
    things,
};
use store::{
    Condition, Entity, Key, Name, Query, Result, Store, Stored, Username, Write,
    entity::{self, DELETED},
    get_text, records,
    schema::Table,
};
use telemetry::state;

const THINGS_PER_PAGE: usize = 200;
const CONCURRENT_COMMITS: usize = 8;

/// How far a deletion got before its deadline.
#[derive(PartialEq, Eq)]
pub enum Progress {
    Finished,
    OutOfTime,
}

/// One page of the things of a deleted domain.
pub struct ThingPage {
    /// How many things the page had, including things that were already marked as deleted.
    pub thing_count: usize,
    /// The cursor for the next page, if there is one.
    pub next: Option<String>,
}

/// An entity that is marked as deleted and has the id that the purge job was queued for.
pub struct PendingPurge<T> {
    store: Store,
    entity: Stored<T>,
}

/// Deletes the tokens, memberships and records of a deleted entity whose item another tool has
/// overwritten. The overwrite removed the deletion mark, so the name stays in use and no other data
/// is purged.
async fn revoke_access(store: &Store, key: &Key, id: &str) -> Result<()> {
    id_records::purge_tokens(store, key, id).await?;
    if key.table == Table::Domains && !id.is_empty() {
        purge_records(store, &key.partition, id).await?;
    }
    let members: Vec<Stored<Membership>> = match key.table {
        Table::Users => memberships::list_by_username(store, &key.partition).await?,
        Table::Domains => {
            let items = store
                .query_all(Query::new(Table::Memberships, &key.partition))
                .await?;
            items.into_iter().filter_map(Stored::decode).collect()
        }
        _ => return Ok(()),
    };
    for member in members {
        let ids = [membership::user_id(&member), membership::domain_id(&member)];
        if !id.is_empty() && ids.contains(&Some(id)) {
            purge_membership(store, &member).await?;
        }
    }
    Ok(())
}

impl<T: Entity> PendingPurge<T> {
    /// Returns `None` if the entity is gone, is live, or has another id.
    async fn find(system: &System, key: &Key, id: &str) -> Result<Option<Self>> {
        let found = entity::find::<T>(system.store(), key).await?;
        let is_overwritten = found
            .as_ref()
            .is_some_and(|found| found.is_live() && found.id().is_empty());
        if is_overwritten {
            revoke_access(system.store(), key, id).await?;
        }
        let entity = found.filter(|found| !found.is_live() && found.id() == id);
        Ok(entity.map(|entity| Self {
            store: system.store().clone(),
            entity,
        }))
    }

    /// The end of the grace period. A pass that starts at or after this time is the last one
    /// needed.
    pub fn grace_ends_at(&self) -> Timestamp {
        // A deletion time far in the future was written before the clock stepped back. The recovery
        // from that step has already delayed this job for longer than the grace period.
        let marked = self
            .entity
            .time_attribute(DELETED)
            .filter(|marked| *marked <= self.store.now() + GRACE_PERIOD);
        marked.unwrap_or_default() + GRACE_PERIOD
    }

    /// Deletes the entity's own item, which frees its name. Returns `false` if the item has changed
    /// since it was read.
    pub async fn delete_entity(self) -> Result<bool> {
        self.store
            .write(Write::delete(self.entity.key()).when(self.entity.unchanged_condition()))
            .await
    }

    fn tokens_query(&self) -> Query {
        Query::index(
            Table::Tokens,
            &token::owner(&self.entity.key(), self.entity.id()),
        )
    }

    /// Deletes the items that the queries find, in the order of the queries.
    async fn delete_matching(&self, queries: Vec<Query>, until: Timestamp) -> Result<Progress> {
        for query in queries {
            let table = query.table;
            let mut pages = self.store.query_pages(query);
            while let Some(items) = pages.next().await? {
                let keys: Vec<Key> = items
                    .iter()
                    .map(|item| Key::from_item(table, item))
                    .collect();
                self.store.delete_many(table, &keys).await?;
                if !pages.is_done() && self.store.now() >= until {
                    return Ok(Progress::OutOfTime);
                }
            }
        }
        Ok(Progress::Finished)
    }
}

impl PendingPurge<User> {
    pub async fn user(system: &System, username: &Username, id: &str) -> Result<Option<Self>> {
        Self::find(system, &User::key(username), id).await
    }

    /// Deletes the user's memberships and tokens.
    pub async fn delete_dependents(&self, until: Timestamp) -> Result<Progress> {
        let username = &self.entity.value.username;
        let memberships_query = Query::index(Table::Memberships, username);
        for member in memberships::list_by_username(&self.store, username).await? {
            purge_membership(&self.store, &member).await?;
            if self.store.now() >= until {
                return Ok(Progress::OutOfTime);
            }
        }
        self.delete_matching(vec![memberships_query, self.tokens_query()], until)
            .await
    }
}

impl PendingPurge<Thing> {
    pub async fn thing(
        system: &System,
        domain: &Name,
        thing: &Name,
        id: &str,
    ) -> Result<Option<Self>> {
        Self::find(system, &Thing::key(domain, thing), id).await
    }

    /// Deletes the thing's alerts, rows, keys, state, snooze and digests. Digests go last, so that
    /// none can be rebuilt from a remaining row.
    pub async fn delete_dependents(&self, until: Timestamp) -> Result<Progress> {
        let thing = &self.entity.value;
        let partition = PartitionKey::new(&thing.domain, &thing.thing);
        let mut queries = layout::purge_queries(&self.store, thing).await?;
        let digests = Query::new(Table::Digests, partition.as_str());
        let state = Query::single_item(state::key(&thing.domain, &thing.thing));
        let snooze = Query::single_item(alerting::snooze_key(thing));
        queries.extend([self.tokens_query(), state, snooze, digests]);
        let are_alerts_deleted = alerting::purge_thing(&self.store, thing, until).await?;
        if !are_alerts_deleted {
            return Ok(Progress::OutOfTime);
        }
        self.delete_matching(queries, until).await
    }
}

impl PendingPurge<Domain> {
    pub async fn domain(system: &System, domain: &Name, id: &str) -> Result<Option<Self>> {
        Self::find(system, &Domain::key(domain), id).await
    }

    /// Deletes the domain's memberships, keys and records, apart from the records of its usage.
    pub async fn delete_dependents(&self, until: Timestamp) -> Result<Progress> {
        let domain = &self.entity.value.domain;
        let members = Query::new(Table::Memberships, domain);
        let mut queries = vec![members, self.tokens_query()];
        queries.extend(usage::keys::other_records(domain));
        self.delete_matching(queries, until).await
    }

    /// Keeps the domain's usage for the operator, and then deletes the records of that usage. Call
    /// this when all its things are gone, because their purges add to those records.
    pub async fn close_usage(
        &self,
        cursor: &mut Option<String>,
        until: Timestamp,
    ) -> Result<Progress> {
        if !usage::close_domain(&self.store, &self.entity, cursor, until).await? {
            return Ok(Progress::OutOfTime);
        }
        let records = Query::new(Table::Records, &self.entity.value.domain);
        self.delete_matching(vec![records], until).await
    }

    /// Marks one page of the domain's things as deleted, and queues a purge for each.
    pub async fn mark_things_deleted(&self, after: Option<&str>) -> Result<ThingPage> {
        let store = &self.store;
        let domain = &self.entity.value.domain;
        let after = after.map(|thing| Thing::key(domain, thing).to_item());
        let page = store
            .query(&Query {
                after,
                limit: THINGS_PER_PAGE,
                ..Query::new(Table::Things, domain)
            })
            .await?;
        let thing_count = page.items.len();
        let mut commits = Vec::new();
        for item in page.items {
            let key = Key::from_item(Table::Things, &item);
            match Stored::<Thing>::decode(item) {
                Some(thing) if thing.is_live() => {
                    let writes =
                        deletion::mark_deleted(&thing, store, &things::purge_task(&thing))?;
                    commits.push(store.commit(writes));
                }
                Some(_) => {}
                // The item is no valid thing, so no request can reach it or its rows.
                None => commits.push(store.commit(vec![Write::delete(key)])),
            }
        }
        stream::iter(commits)
            .buffer_unordered(CONCURRENT_COMMITS)
            .try_collect::<Vec<_>>()
            .await?;
        let next = page
            .next
            .map(|key| Key::from_item(Table::Things, &key).sort);
        Ok(ThingPage { thing_count, next })
    }
}

/// Deletes a membership, and records that in the audit log of its domain if the domain is live.
async fn purge_membership(store: &Store, member: &Stored<Membership>) -> Result<()> {
    let Membership {
        domain, username, ..
    } = &member.value;
    // The membership may be gone already, because the index that listed it can lag.
    let mut writes = vec![Write::delete(member.key()).when(Condition::Exists("username"))];
    if let Some(domain) = domains::find_live(store, domain).await? {
        writes.extend(AuditLog::for_system(store, &domain).change_entry(
            "membership",
            username,
            Some(member),
            None,
        )?);
    }
    store.commit(writes).await.map(drop)
}

/// Deletes the records of a deleted domain. The records of a newer domain with the same name stay.
async fn purge_records(store: &Store, domain: &str, domain_id: &str) -> Result<()> {
    let mut pages = store.query_pages(Query::new(Table::Records, domain));
    while let Some(items) = pages.next().await? {
        let keys: Vec<Key> = items
            .iter()
            .filter(|item| get_text(item, records::DOMAIN_ID) == Some(domain_id))
            .map(|item| Key::from_item(Table::Records, item))
            .collect();
        store.delete_many(Table::Records, &keys).await?;
    }
    Ok(())
}
