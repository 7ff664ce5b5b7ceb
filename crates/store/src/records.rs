//! The records table: a domain's smaller records, each as JSON text under `KIND#SUBJECT`.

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
    random_id,
    schema::{EXPIRES, Table},
    text,
    time_key::sort_key,
};

const BODY: &str = "body";
/// The id of the domain that a record belongs to.
pub const DOMAIN_ID: &str = "$domain_id";
/// How long resolved alerts and the audit log are kept: a year, and time to look back on it.
pub const HISTORY_TTL: SignedDuration = SignedDuration::from_hours(400 * 24);

/// One domain's records. Those that an earlier domain of its name left behind count as absent.
#[derive(Clone)]
pub struct DomainRecords {
    pub store: Store,
    pub domain: Name,
    pub domain_id: String,
}

/// A record's place, and what was in it when it was read.
pub struct Versioned<T> {
    pub value: Option<T>,
    records: DomainRecords,
    sort: String,
    unchanged: Condition,
}

/// An instant as the start of a name. Text order is time order.
pub fn sortable_time(at: Timestamp) -> String {
    sort_key(at).replace(['-', ':', '.'], "")
}

/// The records of `kind` whose subject starts with the [`sortable_time`] of an instant in `range`.
pub fn time_range_keys(kind: &str, range: Range) -> SortKeyCondition {
    let bound = |at: Timestamp| {
        format!(
            "{kind}{}",
            sortable_time(at.clamp(Range::ALL.from, Range::ALL.to))
        )
    };
    SortKeyCondition::Between(bound(range.from), bound(range.to))
}

pub fn etag(value: &impl Serialize) -> String {
    format!(
        "\"{}\"",
        hex::encode(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default())[..10])
    )
}

impl DomainRecords {
    pub fn key(&self, sort: &str) -> Key {
        Key::new(Table::Records, &self.domain, sort)
    }

    pub fn query(&self, sort: SortKeyCondition) -> Query {
        Query {
            sort,
            ..Query::new(Table::Records, &self.domain)
        }
    }

    pub fn decode<T: DeserializeOwned>(&self, item: &Item) -> Result<Option<T>> {
        // A domain that a script has overwritten has no id to compare, and keeps its records.
        let is_own =
            self.domain_id.is_empty() || get_text(item, DOMAIN_ID) == Some(&self.domain_id);
        let body = get_text(item, BODY).filter(|_| is_own);
        body.map(serde_json::from_str)
            .transpose()
            .map_err(Error::storage)
    }

    pub fn decode_all<T: DeserializeOwned>(&self, items: &[Item]) -> Result<Vec<T>> {
        items
            .iter()
            .filter_map(|item| self.decode(item).transpose())
            .collect()
    }

    pub fn versioned<T: DeserializeOwned>(
        &self,
        sort: &str,
        item: Option<&Item>,
    ) -> Result<Versioned<T>> {
        let version = item.and_then(|item| item.get(VERSION)).cloned();
        Ok(Versioned {
            value: item.map(|item| self.decode(item)).transpose()?.flatten(),
            records: self.clone(),
            sort: sort.to_owned(),
            unchanged: Condition::unchanged(VERSION, version),
        })
    }

    /// By one consistent read.
    pub async fn get_many<T: DeserializeOwned>(
        &self,
        sorts: &[String],
    ) -> Result<Vec<Versioned<T>>> {
        let keys = sorts.iter().map(|sort| self.key(sort)).collect();
        let found = self
            .store
            .get_many(keys, ReadConsistency::Consistent)
            .await?;
        sorts
            .iter()
            .map(|sort| self.versioned(sort, found.get(&self.key(sort)).map(|item| &**item)))
            .collect()
    }

    pub async fn get<T: DeserializeOwned>(&self, sort: String) -> Result<Versioned<T>> {
        Ok(self.get_many(&[sort]).await?.remove(0))
    }

    /// Of a kind that has few.
    pub async fn list_all<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>> {
        self.decode_all(
            &self
                .store
                .query_all(self.query(SortKeyCondition::Prefix(kind.into())))
                .await?,
        )
    }

    pub fn paginator<T>(&self, query: Query, request: &PageRequest) -> Result<Paginator<'_, T>> {
        let is_inside = |after: &String| match &query.sort {
            SortKeyCondition::Prefix(prefix) => after.starts_with(prefix),
            SortKeyCondition::Between(low, high) => (low..=high).contains(&after),
            _ => false,
        };
        if !request.after.as_ref().is_none_or(is_inside) {
            return Err(Error::malformed(
                "cursor",
                "this cursor is of another list, or outside its range by now",
            ));
        }
        Ok(Paginator::new(
            &self.store,
            ListSource::Query(query),
            request,
        ))
    }

    /// As [`Paginator::read`], decoded.
    pub async fn read_page<T, R: DeserializeOwned>(
        &self,
        paginator: &mut Paginator<'_, T>,
    ) -> Result<Option<Vec<PageItem<R>>>> {
        let Some(items) = paginator.read().await? else {
            return Ok(None);
        };
        let decode = |PageItem { position, item }| {
            Ok(self.decode(&item)?.map(|item| PageItem { position, item }))
        };
        items
            .into_iter()
            .map(decode)
            .filter_map(Result::transpose)
            .collect::<Result<_>>()
            .map(Some)
    }

    fn item(
        &self,
        sort: &str,
        value: &impl Serialize,
        keep: Option<SignedDuration>,
    ) -> Result<Item> {
        let mut item = self.key(sort).to_item();
        item.insert(
            BODY.into(),
            text(serde_json::to_string(value).map_err(Error::storage)?),
        );
        item.insert(DOMAIN_ID.into(), text(&self.domain_id));
        item.extend(keep.map(|keep| {
            (
                EXPIRES.to_owned(),
                number((self.store.now() + keep).as_second()),
            )
        }));
        Ok(item)
    }

    /// Over whatever is there. `keep` is how long from now it stays, by default for ever.
    pub fn put(
        &self,
        sort: &str,
        value: &impl Serialize,
        keep: Option<SignedDuration>,
    ) -> Result<Write> {
        Ok(Write::put(Table::Records, self.item(sort, value, keep)?))
    }
}

impl<T: Serialize> Versioned<T> {
    /// Fails its condition if the record has changed since it was read.
    pub fn put(&self, value: &T, keep: Option<SignedDuration>) -> Result<Write> {
        let mut item = self.records.item(&self.sort, value, keep)?;
        let version = text(random_id());
        item.insert(VERSION.into(), version.clone());
        let or_resent = Condition::Any(vec![
            self.unchanged.clone(),
            Condition::Equals(VERSION, version),
        ]);
        Ok(Write::put(Table::Records, item).when(or_resent))
    }

    /// As [`Self::put`].
    pub fn delete(&self) -> Write {
        Write::delete(self.records.key(&self.sort)).when(self.unchanged.clone())
    }
}
