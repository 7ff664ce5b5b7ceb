//! The records table: a domain's smaller records, each as JSON text under `KIND#SUBJECT`.

use jiff::{SignedDuration, Timestamp};
use serde::{Serialize, de::DeserializeOwned};
use series::Range;
use sha2::{Digest, Sha256};

use crate::{
    Condition, Error, Freshness, Item, Key, Listed, Name, PageRequest, Query, Result, SortKeys, Store, Write,
    entity::VERSION,
    list::{Lister, Source},
    number, random_id,
    schema::{EXPIRES, Table},
    text, text_of,
    time_key::sort_key,
};

const BODY: &str = "body";
/// The id of the domain that a record belongs to.
pub const DOMAIN_ID: &str = "$domain_id";
/// How long resolved alerts and the audit log are kept: a year, and time to look back on it.
pub const HISTORY: SignedDuration = SignedDuration::from_hours(400 * 24);

/// One domain's records. Those that an earlier domain of its name left behind count as absent.
#[derive(Clone)]
pub struct Shelf {
    pub store: Store,
    pub domain: Name,
    pub domain_id: String,
}

/// A record's place, and what was in it when it was read.
pub struct Slot<T> {
    pub value: Option<T>,
    shelf: Shelf,
    sort: String,
    unchanged: Condition,
}

/// An instant as the start of a name. Text order is time order.
pub fn stamp(at: Timestamp) -> String {
    sort_key(at).replace(['-', ':', '.'], "")
}

/// The records of `kind` whose subject starts with the [`stamp`] of an instant in `range`.
pub fn stamped(kind: &str, range: Range) -> SortKeys {
    let bound = |at: Timestamp| format!("{kind}{}", stamp(at.clamp(Range::ALL.from, Range::ALL.to)));
    SortKeys::Between(bound(range.from), bound(range.to))
}

pub fn etag(value: &impl Serialize) -> String {
    format!("\"{}\"", hex::encode(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default())[..10]))
}

impl Shelf {
    pub fn key(&self, sort: &str) -> Key {
        Key::new(Table::Records, &self.domain, sort)
    }

    pub fn query(&self, sort: SortKeys) -> Query {
        Query { sort, ..Query::new(Table::Records, &self.domain) }
    }

    pub fn decode<T: DeserializeOwned>(&self, item: &Item) -> Result<Option<T>> {
        // A domain that a script has overwritten has no id to compare, and keeps its records.
        let is_own = self.domain_id.is_empty() || text_of(item, DOMAIN_ID) == Some(&self.domain_id);
        let body = text_of(item, BODY).filter(|_| is_own);
        body.map(serde_json::from_str).transpose().map_err(Error::storage)
    }

    pub fn decode_all<T: DeserializeOwned>(&self, items: &[Item]) -> Result<Vec<T>> {
        items.iter().filter_map(|item| self.decode(item).transpose()).collect()
    }

    pub fn slot<T: DeserializeOwned>(&self, sort: &str, item: Option<&Item>) -> Result<Slot<T>> {
        let version = item.and_then(|item| item.get(VERSION)).cloned();
        Ok(Slot {
            value: item.map(|item| self.decode(item)).transpose()?.flatten(),
            shelf: self.clone(),
            sort: sort.to_owned(),
            unchanged: Condition::as_read(VERSION, version),
        })
    }

    /// By one consistent read.
    pub async fn get_each<T: DeserializeOwned>(&self, sorts: &[String]) -> Result<Vec<Slot<T>>> {
        let keys = sorts.iter().map(|sort| self.key(sort)).collect();
        let found = self.store.get_many(keys, Freshness::Consistent).await?;
        sorts.iter().map(|sort| self.slot(sort, found.get(&self.key(sort)).map(|item| &**item))).collect()
    }

    pub async fn get<T: DeserializeOwned>(&self, sort: String) -> Result<Slot<T>> {
        Ok(self.get_each(&[sort]).await?.remove(0))
    }

    /// Of a kind that has few.
    pub async fn all<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>> {
        self.decode_all(&self.store.query_all(self.query(SortKeys::Prefix(kind.into()))).await?)
    }

    pub fn lister<T>(&self, query: Query, request: &PageRequest) -> Result<Lister<'_, T>> {
        let is_inside = |after: &String| match &query.sort {
            SortKeys::Prefix(prefix) => after.starts_with(prefix),
            SortKeys::Between(low, high) => (low..=high).contains(&after),
            _ => false,
        };
        if !request.after.as_ref().is_none_or(is_inside) {
            return Err(Error::malformed("cursor", "this cursor is of another list, or outside its range by now"));
        }
        Ok(Lister::new(&self.store, Source::Query(query), request))
    }

    /// As [`Lister::read`], decoded.
    pub async fn read<T, R: DeserializeOwned>(&self, lister: &mut Lister<'_, T>) -> Result<Option<Vec<Listed<R>>>> {
        let Some(items) = lister.read().await? else { return Ok(None) };
        let decode = |Listed { position, item }| Ok(self.decode(&item)?.map(|item| Listed { position, item }));
        items.into_iter().map(decode).filter_map(Result::transpose).collect::<Result<_>>().map(Some)
    }

    fn item(&self, sort: &str, value: &impl Serialize, keep: Option<SignedDuration>) -> Result<Item> {
        let mut item = self.key(sort).encode();
        item.insert(BODY.into(), text(serde_json::to_string(value).map_err(Error::storage)?));
        item.insert(DOMAIN_ID.into(), text(&self.domain_id));
        item.extend(keep.map(|keep| (EXPIRES.to_owned(), number((self.store.now() + keep).as_second()))));
        Ok(item)
    }

    /// Over whatever is there. `keep` is how long from now it stays, by default for ever.
    pub fn put(&self, sort: &str, value: &impl Serialize, keep: Option<SignedDuration>) -> Result<Write> {
        Ok(Write::put(Table::Records, self.item(sort, value, keep)?))
    }
}

impl<T: Serialize> Slot<T> {
    /// Fails its condition if the record has changed since it was read.
    pub fn put(&self, value: &T, keep: Option<SignedDuration>) -> Result<Write> {
        let (mut item, version) = (self.shelf.item(&self.sort, value, keep)?, text(random_id()));
        item.insert(VERSION.into(), version.clone());
        let or_resent = Condition::Any(vec![self.unchanged.clone(), Condition::Equals(VERSION, version)]);
        Ok(Write::put(Table::Records, item).when(or_resent))
    }

    /// As [`Self::put`].
    pub fn delete(&self) -> Write {
        Write::delete(self.shelf.key(&self.sort)).when(self.unchanged.clone())
    }
}
