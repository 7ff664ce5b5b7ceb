//! Removing what belongs to a deleted user, domain or thing.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use shared::{
    access::System,
    audit_log::AuditLog,
    deletion, domains, id_records, memberships,
    metrics::{PartitionKey, layout},
    models::{Domain, Membership, Thing, User, membership, token},
    things,
};
use store::{
    CACHE_TTL, CALL_TIMEOUT, Condition, Entity, Key, Name, Query, Result, Store, Stored,
    TimeBudget, Username, Write,
    entity::{self, DELETED},
    get_text, records,
    schema::Table,
};
use telemetry::state;

/// By then no request that saw the entity alive is still running.
pub const GRACE_PERIOD: SignedDuration = SignedDuration::from_secs(40);
const _: () = assert!(
    GRACE_PERIOD.as_secs()
        > CACHE_TTL.as_secs()
            + TimeBudget::REQUEST.hard_limit.as_secs()
            + CALL_TIMEOUT.as_secs() as i64
);

/// Proof that an entity is marked as deleted, and is the one that the job was queued for.
pub struct PendingPurge<T> {
    store: Store,
    entity: Stored<T>,
}

/// A script has written the item over the mark of deletion, so the name lives on and nothing more is purged. The
/// tokens, memberships and records of the deleted entity must still go.
async fn end_access(store: &Store, key: &Key, id: &str) -> Result<()> {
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
        if !id.is_empty()
            && [membership::user_id(&member), membership::domain_id(&member)].contains(&Some(id))
        {
            purge_membership(store, &member).await?;
        }
    }
    Ok(())
}

impl<T: Entity> PendingPurge<T> {
    async fn find(system: &System, key: &Key, id: &str) -> Result<Option<Self>> {
        let found = entity::find::<T>(system.store(), key).await?;
        if found
            .as_ref()
            .is_some_and(|found| found.is_live() && found.id().is_empty())
        {
            end_access(system.store(), key, id).await?;
        }
        let entity = found.filter(|found| !found.is_live() && found.id() == id);
        Ok(entity.map(|entity| Self {
            store: system.store().clone(),
            entity,
        }))
    }

    /// A pass that starts from here on is the last one needed.
    pub fn grace_ends_at(&self) -> Timestamp {
        // A mark from the future was made before the clock stepped back, and the recovery has let the grace pass.
        let marked = self
            .entity
            .time_attribute(DELETED)
            .filter(|marked| *marked <= self.store.now() + GRACE_PERIOD);
        marked.unwrap_or_default() + GRACE_PERIOD
    }

    /// Frees the name.
    pub async fn delete_entity(self) -> Result<()> {
        self.store
            .write(Write::delete(self.entity.key()).when(self.entity.unchanged_condition()))
            .await
            .map(drop)
    }

    fn tokens(&self) -> Query {
        Query::index(
            Table::Tokens,
            &token::owner(&self.entity.key(), self.entity.id()),
        )
    }

    /// Deletes what the queries find, one after another. Returns `false` if it stopped at `until`.
    async fn delete_matching(&self, queries: Vec<Query>, until: Timestamp) -> Result<bool> {
        for mut query in queries {
            loop {
                let page = self.store.query(&query).await?;
                let keys: Vec<Key> = page
                    .items
                    .iter()
                    .map(|item| Key::from_item(query.table, item))
                    .collect();
                self.store.delete_many(query.table, &keys).await?;
                query.after = page.next;
                if query.after.is_none() {
                    break;
                }
                if self.store.now() >= until {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

impl PendingPurge<User> {
    pub async fn user(system: &System, username: &Username, id: &str) -> Result<Option<Self>> {
        Self::find(system, &User::key(username), id).await
    }

    /// Deletes memberships and tokens. Returns whether it got through them by `until`.
    pub async fn delete_dependents(&self, until: Timestamp) -> Result<bool> {
        let seats = Query::index(Table::Memberships, &self.entity.value.username);
        for member in
            memberships::list_by_username(&self.store, &self.entity.value.username).await?
        {
            purge_membership(&self.store, &member).await?;
            if self.store.now() >= until {
                return Ok(false);
            }
        }
        self.delete_matching(vec![seats, self.tokens()], until)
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

    /// Deletes alerts, rows, keys, state and, last so that none is built anew from a row, digests. Returns whether it got through them by `until`.
    pub async fn delete_dependents(&self, until: Timestamp) -> Result<bool> {
        let thing_access = PartitionKey::new(&self.entity.value.domain, &self.entity.value.thing);
        let mut queries = layout::purge_queries(&self.store, &self.entity.value).await?;
        let digests = Query::new(Table::Digests, thing_access.as_str());
        let state = Query::single_item(state::key(
            &self.entity.value.domain,
            &self.entity.value.thing,
        ));
        queries.extend([self.tokens(), state, digests]);
        Ok(
            alerting::purge_thing(&self.store, &self.entity.value, until).await?
                && self.delete_matching(queries, until).await?,
        )
    }
}

impl PendingPurge<Domain> {
    pub async fn domain(system: &System, domain: &Name, id: &str) -> Result<Option<Self>> {
        Self::find(system, &Domain::key(domain), id).await
    }

    /// Deletes memberships, records and keys. Returns whether it got through them by `until`.
    pub async fn delete_dependents(&self, until: Timestamp) -> Result<bool> {
        let [members, records] = [Table::Memberships, Table::Records]
            .map(|table| Query::new(table, &self.entity.value.domain));
        self.delete_matching(vec![members, self.tokens(), records], until)
            .await
    }

    /// Gives each of a page of things a purge of its own. Returns how many things are still there,
    /// and where the next page starts.
    pub async fn mark_things_deleted(
        &self,
        after: Option<&str>,
    ) -> Result<(usize, Option<String>)> {
        let store = &self.store;
        let domain = &self.entity.value.domain;
        let after = after.map(|thing| Thing::key(domain, thing).to_item());
        let page = store
            .query(&Query {
                after,
                limit: 200,
                ..Query::new(Table::Things, domain)
            })
            .await?;
        let count = page.items.len();
        let mut commits = Vec::new();
        for item in page.items {
            let key = Key::from_item(Table::Things, &item);
            match Stored::<Thing>::decode(item) {
                Some(thing) if thing.is_live() => commits.push(store.commit(
                    deletion::mark_deleted(&thing, store, &things::purge_task(&thing))?,
                )),
                Some(_) => {}
                // No request can reach a thing whose name is not valid, nor its rows.
                None => commits.push(store.commit(vec![Write::delete(key)])),
            }
        }
        stream::iter(commits)
            .buffer_unordered(8)
            .try_collect::<Vec<_>>()
            .await?;
        Ok((
            count,
            page.next
                .map(|key| Key::from_item(Table::Things, &key).sort),
        ))
    }
}

/// Removes a membership of a deleted user, and says so in its domain's log.
async fn purge_membership(store: &Store, member: &Stored<Membership>) -> Result<()> {
    let Membership {
        domain, username, ..
    } = &member.value;
    // The index that showed it can lag.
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

/// Deletes the records of a deleted domain, and leaves those of a later one of its name.
async fn purge_records(store: &Store, domain: &str, domain_id: &str) -> Result<()> {
    let mut query = Query::new(Table::Records, domain);
    loop {
        let page = store.query(&query).await?;
        let own = page
            .items
            .iter()
            .filter(|item| get_text(item, records::DOMAIN_ID) == Some(domain_id));
        let keys: Vec<Key> = own
            .map(|item| Key::from_item(Table::Records, item))
            .collect();
        store.delete_many(Table::Records, &keys).await?;
        query.after = page.next;
        if query.after.is_none() {
            return Ok(());
        }
    }
}
