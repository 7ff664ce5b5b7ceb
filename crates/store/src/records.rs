//! Typed access to the records table, which holds a domain's alert rules, alerts, audit log and
//! similar data.
//!
//! Use [`DomainRecords`] for the data of a new feature. Any type that serde can serialize as JSON
//! can be a record, so the feature needs no table of its own.
//!
//! # Keys
//!
//! The partition key is the domain's name. The feature chooses the sort key, in the form
//! `KIND#SUBJECT`. Pick a `KIND#` prefix that no other feature uses. To list records in time order,
//! start the subject with [`sortable_time`], and query with [`time_range_keys`].
//!
//! # Reading and writing
//!
//! The `put` and `delete` methods only build a [`Write`]. Pass it to [`Store::write`], or to
//! [`Store::commit`] together with other writes, such as an audit entry. There are two ways to
//! write. Use only one of them for each kind of record, because the first stores no version:
//!
//! - [`DomainRecords::put`] overwrites unconditionally. It suits records that are written once.
//! - [`Versioned::put`] succeeds only if the record has not changed since it was read. It suits
//!   records that are read, changed and written back, as below.
//!
//! The examples belong in a feature crate, because a handler must not call `access.records()`.
//!
//! ```ignore
//! let records = access.records();
//! retry_on_conflict(|| async {
//!     let record = records.get::<Counter>(format!("counter#{name}")).await?;
//!     let count = record.value.as_ref().map_or(0, |counter| counter.count) + 1;
//!     let write = record.put(&Counter { count }, None)?;
//!     Ok(Attempt::done_if(records.store.write(write).await?, count))
//! })
//! .await
//! ```
//!
//! A missing record is not an error, so a read for the API turns it into one:
//!
//! ```ignore
//! let record = records.get::<Counter>(format!("counter#{name}")).await?;
//! record.value.ok_or(Error::NotFound("counter"))
//! ```
//!
//! [`DomainRecords::list_all`] lists a kind that has few records. Any other kind is listed one page
//! at a time. Here `request` is the [`PageRequest`] that the handler passes in:
//!
//! ```ignore
//! let query = records.query(SortKeyCondition::Prefix("counter#".into()));
//! let mut paginator = records.paginator::<Counter>(query, request)?;
//! while let Some(counters) = records.read_page(&mut paginator).await? {
//!     paginator.extend(counters);
//! }
//! Ok(paginator.finish())
//! ```
//!
//! # Compatibility and lifetime
//!
//! A record that no longer deserializes is a storage error, so give each new field a serde default.
//! A record must fit DynamoDB's item limit of 400 KB. The worker deletes a domain's records when it
//! purges the domain. A record with a TTL can still be read after it expires, until DynamoDB
//! deletes it.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use serde::{Serialize, de::DeserializeOwned};
use series::Range;
use sha2::{Digest, Sha256};

use crate::{
    Condition, Error, Item, Key, Name, PageItem, PageRequest, Query, ReadConsistency, Result,
    SortKeyCondition, Store, Write,
    entity::VERSION,
    get_text, number,
    pagination::{ListSource, Paginator},
    schema::{EXPIRES, Table},
    text,
    time_key::sort_key,
};

/// The attribute that holds a record's value as JSON text.
const BODY: &str = "body";
/// The attribute that holds the id of the record's domain.
pub const DOMAIN_ID: &str = "$domain_id";
/// How long resolved alerts and audit entries are kept: a year, plus time to review that year.
pub const HISTORY_TTL: SignedDuration = SignedDuration::from_hours(400 * 24);

/// Reads and writes the records of one domain. The [module's documentation](self) shows how to use
/// it.
///
/// This type checks no permission, so get it from the request's `Access`. Records that belong to a
/// deleted domain of the same name are treated as missing.
#[derive(Clone)]
pub struct DomainRecords {
    pub store: Store,
    pub domain: Name,
    /// Distinguishes this domain from an earlier domain of the same name. It is empty if another
    /// tool wrote the domain's item.
    pub domain_id: String,
}

/// A record as it was read, with the version that optimistic locking needs.
pub struct Versioned<T> {
    /// `None` if the record does not exist. [`Self::put`] then creates it.
    pub value: Option<T>,
    records: DomainRecords,
    sort: String,
    version: Option<AttributeValue>,
}

/// Formats an instant as fixed-width text that sorts in time order and is valid in a [`Name`], such
/// as `20260102T030405000000000Z`.
pub fn sortable_time(at: Timestamp) -> String {
    sort_key(at).replace(['-', ':', '.'], "")
}

/// Selects the records whose sort key is `kind`, then the [`sortable_time`] of an instant in
/// `range`, then a suffix. `kind` includes its `#`.
pub fn time_range_keys(kind: &str, range: Range) -> SortKeyCondition {
    let bound = |at: Timestamp| {
        let time = sortable_time(at.clamp(Range::ALL.from, Range::ALL.to));
        format!("{kind}{time}")
    };
    SortKeyCondition::Between(bound(range.from), bound(range.to))
}

/// The `ETag` of a record's value: a quoted hash of its JSON.
pub fn etag(value: &impl Serialize) -> String {
    let hash = Sha256::digest(serde_json::to_vec(value).unwrap_or_default());
    format!("\"{}\"", hex::encode(&hash[..10]))
}

impl DomainRecords {
    /// The primary key of the record with this sort key.
    pub fn key(&self, sort: &str) -> Key {
        Key::new(Table::Records, &self.domain, sort)
    }

    /// Builds a query for the domain's records. Pass the items that it finds to
    /// [`Self::decode_all`].
    pub fn query(&self, sort: SortKeyCondition) -> Query {
        Query {
            sort,
            ..Query::new(Table::Records, &self.domain)
        }
    }

    /// The item's value, or `None` if the item has no value or belongs to another domain of the
    /// same name.
    pub fn decode<T: DeserializeOwned>(&self, item: &Item) -> Result<Option<T>> {
        // A domain whose item another tool has overwritten has no id to compare, and keeps its
        // records.
        let is_own =
            self.domain_id.is_empty() || get_text(item, DOMAIN_ID) == Some(&self.domain_id);
        let body = get_text(item, BODY).filter(|_| is_own);
        body.map(serde_json::from_str)
            .transpose()
            .map_err(Error::storage)
    }

    /// Decodes the items, and skips each item for which [`Self::decode`] returns `None`.
    pub fn decode_all<T: DeserializeOwned>(&self, items: &[Item]) -> Result<Vec<T>> {
        items
            .iter()
            .filter_map(|item| self.decode(item).transpose())
            .collect()
    }

    /// Wraps an item that the caller has already read. Pass `None` to create a record without
    /// reading first.
    pub fn versioned<T: DeserializeOwned>(
        &self,
        sort: &str,
        item: Option<&Item>,
    ) -> Result<Versioned<T>> {
        Ok(Versioned {
            value: item.map(|item| self.decode(item)).transpose()?.flatten(),
            records: self.clone(),
            sort: sort.to_owned(),
            version: item.and_then(|item| item.get(VERSION)).cloned(),
        })
    }

    /// Reads records in batches, with strong consistency. Returns one entry for each sort key, in
    /// the same order.
    pub async fn get_many<T: DeserializeOwned>(
        &self,
        sort_keys: &[String],
    ) -> Result<Vec<Versioned<T>>> {
        let keys = sort_keys.iter().map(|sort| self.key(sort)).collect();
        let found = self
            .store
            .get_many(keys, ReadConsistency::Consistent)
            .await?;
        sort_keys
            .iter()
            .map(|sort| self.versioned(sort, found.get(&self.key(sort)).map(|item| &**item)))
            .collect()
    }

    /// Reads one record with strong consistency. A missing record is not an error: see
    /// [`Versioned::value`].
    pub async fn get<T: DeserializeOwned>(&self, sort: String) -> Result<Versioned<T>> {
        Ok(self.get_many(&[sort]).await?.remove(0))
    }

    /// Reads all records whose sort key starts with `kind`. Use this only where a limit keeps their
    /// number small.
    pub async fn list_all<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>> {
        let query = self.query(SortKeyCondition::Prefix(kind.into()));
        let items = self.store.query_all(query).await?;
        self.decode_all(&items)
    }

    /// Starts one page of a list, to be filled with [`Self::read_page`]. The query must select a
    /// prefix or a closed range, and a cursor outside that selection is refused.
    pub fn paginator<T>(&self, query: Query, request: &PageRequest) -> Result<Paginator<'_, T>> {
        let is_selected = |after: &String| match &query.sort {
            SortKeyCondition::Prefix(prefix) => after.starts_with(prefix),
            SortKeyCondition::Between(low, high) => (low..=high).contains(&after),
            _ => false,
        };
        if !request.after.as_ref().is_none_or(is_selected) {
            return Err(Error::malformed(
                "cursor",
                "this cursor belongs to another list, or is now outside its range",
            ));
        }
        Ok(Paginator::new(
            &self.store,
            ListSource::Query(query),
            request,
        ))
    }

    /// Like [`Paginator::read`], but decodes the records. Add the records that belong in the list
    /// with [`Paginator::extend`].
    pub async fn read_page<T, R: DeserializeOwned>(
        &self,
        paginator: &mut Paginator<'_, T>,
    ) -> Result<Option<Vec<PageItem<R>>>> {
        let Some(items) = paginator.read().await? else {
            return Ok(None);
        };
        let mut records = Vec::new();
        for PageItem { position, item } in items {
            if let Some(item) = self.decode(&item)? {
                records.push(PageItem { position, item });
            }
        }
        Ok(Some(records))
    }

    /// Builds a write that creates or overwrites the record, without a condition. The record
    /// expires `ttl` from now, or never.
    pub fn put(
        &self,
        sort: &str,
        value: &impl Serialize,
        ttl: Option<SignedDuration>,
    ) -> Result<Write> {
        Ok(Write::put(Table::Records, self.encode(sort, value, ttl)?))
    }

    fn encode(
        &self,
        sort: &str,
        value: &impl Serialize,
        ttl: Option<SignedDuration>,
    ) -> Result<Item> {
        let json = serde_json::to_string(value).map_err(Error::storage)?;
        let mut item = self.key(sort).to_item();
        item.insert(BODY.into(), text(json));
        item.insert(DOMAIN_ID.into(), text(&self.domain_id));
        if let Some(ttl) = ttl {
            let expires_at = self.store.now() + ttl;
            item.insert(EXPIRES.into(), number(expires_at.as_second()));
        }
        Ok(item)
    }
}

impl<T: Serialize> Versioned<T> {
    /// Builds a write that stores `value`, on condition that the record has not changed since it
    /// was read. The record expires `ttl` from now, or never.
    pub fn put(&self, value: &T, ttl: Option<SignedDuration>) -> Result<Write> {
        let item = self.records.encode(&self.sort, value, ttl)?;
        let (write, _) = Write::put_versioned(Table::Records, item, VERSION, self.version.clone());
        Ok(write)
    }

    /// Builds a write that changes nothing, and fails its transaction if the record has changed
    /// since it was read.
    pub fn check(&self) -> Write {
        let is_unchanged = Condition::unchanged(VERSION, self.version.clone());
        Write::check(self.records.key(&self.sort), is_unchanged)
    }

    /// Builds a write that deletes the record, on condition that it has not changed since it was
    /// read.
    pub fn delete(&self) -> Write {
        let is_unchanged = Condition::unchanged(VERSION, self.version.clone());
        Write::delete(self.records.key(&self.sort)).when(is_unchanged)
    }
}
