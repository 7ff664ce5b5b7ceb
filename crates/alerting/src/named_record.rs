//! What rules and channels have in common: each is one record of a domain, stored under its name.

use serde::de::DeserializeOwned;
use store::{Error, Page, PageItem, PageRequest, Result, SortKeyCondition, records::DomainRecords};

/// A kind of record whose sort key is a prefix and a name.
pub(crate) trait NamedRecord: DeserializeOwned {
    const PREFIX: &'static str;
    /// What errors and the audit log call this kind of record.
    const NOUN: &'static str;
    /// The form in which the API returns the record.
    type Reply;

    fn into_reply(self) -> Self::Reply;

    fn sort_key(name: &str) -> String {
        format!("{}{name}", Self::PREFIX)
    }
}

/// Whether a put created a rule or channel, or found one of that name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PutOutcome {
    Created,
    Replaced,
}

impl PutOutcome {
    pub(crate) fn from_previous<T>(previous: Option<&T>) -> Self {
        match previous {
            None => Self::Created,
            Some(_) => Self::Replaced,
        }
    }
}

pub(crate) async fn get<R: NamedRecord>(records: &DomainRecords, name: &str) -> Result<R::Reply> {
    let record = records.get::<R>(R::sort_key(name)).await?;
    record
        .value
        .map(R::into_reply)
        .ok_or(Error::NotFound(R::NOUN))
}

/// Reads one page of records, in order of name.
pub(crate) async fn list<R: NamedRecord>(
    records: &DomainRecords,
    request: &PageRequest,
) -> Result<Page<R::Reply>> {
    let query = records.query(SortKeyCondition::Prefix(R::PREFIX.into()));
    let mut paginator = records.paginator(query, request)?;
    while let Some(found) = records.read_page::<_, R>(&mut paginator).await? {
        paginator.extend(found.into_iter().map(|listed| PageItem {
            position: listed.position,
            item: listed.item.into_reply(),
        }));
    }
    Ok(paginator.finish())
}
