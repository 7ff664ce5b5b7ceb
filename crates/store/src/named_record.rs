//! Records that a user puts under a name, such as rules, channels and profiles.

use serde::de::DeserializeOwned;

use crate::{
    Entity, Error, Page, PageItem, PageRequest, Result, SortKeyCondition, Stored, UpdateAction,
    Write, random_id, records::DomainRecords, text,
};

/// A kind of record whose sort key is a prefix and a name.
pub trait NamedRecord: DeserializeOwned {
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

/// Whether a put created a record, or found one of that name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PutOutcome {
    Created,
    Replaced,
}

impl PutOutcome {
    pub fn from_previous<T>(previous: Option<&T>) -> Self {
        match previous {
            None => Self::Created,
            Some(_) => Self::Replaced,
        }
    }
}

pub async fn get<R: NamedRecord>(records: &DomainRecords, name: &str) -> Result<R::Reply> {
    let record = records.get::<R>(R::sort_key(name)).await?;
    record
        .value
        .map(R::into_reply)
        .ok_or(Error::NotFound(R::NOUN))
}

/// Reads one page of records, in order of name.
pub async fn list<R: NamedRecord>(
    records: &DomainRecords,
    request: &PageRequest,
) -> Result<Page<R::Reply>> {
    list_shown::<R>(records, request, Some).await
}

/// Like [`list`], but `show` gives each record as the caller may see it, or `None` to hide it.
pub async fn list_shown<R: NamedRecord>(
    records: &DomainRecords,
    request: &PageRequest,
    show: impl Fn(R::Reply) -> Option<R::Reply>,
) -> Result<Page<R::Reply>> {
    let query = records.query(SortKeyCondition::Prefix(R::PREFIX.into()));
    let mut paginator = records.paginator(query, request)?.hiding_skipped_if(true);
    while let Some(found) = records.read_page::<_, R>(&mut paginator).await? {
        for PageItem { position, item } in found {
            let shown = show(item.into_reply());
            paginator.extend(shown.map(|item| PageItem { position, item }));
        }
    }
    Ok(paginator.finish())
}

/// The write that gives one kind of record a new version, which invalidates cached copies. The
/// version is the attribute `mark` of the domain's item, and is removed with the last record.
///
/// The write's condition fails if the domain's item has changed since it was read.
pub fn update_version<T: Entity>(
    domain: &Stored<T>,
    mark: &'static str,
    has_records: bool,
) -> Write {
    let new_version = if has_records {
        UpdateAction::set(mark, text(random_id()))
    } else {
        UpdateAction::Remove(mark)
    };
    let updates = [vec![new_version], domain.version_updates()].concat();
    Write::update(domain.key(), updates).when(domain.unchanged_condition())
}
