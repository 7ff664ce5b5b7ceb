//! A domain's audit log. An entry is written in the transaction of the change that it tells of.

mod refusals;
mod replaces;
mod restore;

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use series::Range;
use utoipa::ToSchema;

pub(crate) use self::refusals::Attempt;
pub use self::{
    refusals::sample_refusal,
    restore::{SavedEntry, restore_entries},
};
use crate::{
    Attributes, Error, Page, PageRequest, Result, Store, Stored,
    access::{Access, Admin, Caller, Edit},
    domains::Domain,
    random::random_hex,
    records::{self, HISTORY, Shelf},
    store::{Query, Write},
    tokens::Token,
};

const AUDIT: &str = "audit#";
/// Of one side of one property, as JSON.
const MOST_VALUE_BYTES: usize = 2_048;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = AuditEntry)]
pub struct Entry {
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Timestamp,
    /// A username, `key:ID`, or `(system)` for what the product did by itself.
    pub actor: String,
    /// The `id` of the key that was used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_name: Option<String>,
    /// Such as `thing.updated`, `key.revoked` or `write.refused`.
    pub action: String,
    /// The name of what it concerns.
    pub target: String,
    /// Each property that changed, with `from` and `to`. A value of over 2 KiB is given by its size.
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    #[schema(value_type = Object)]
    pub changes: Attributes,
    /// Of a refused write, where it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thing: Option<String>,
    /// Why a write was refused, or a notification given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Makes one actor's entries in one domain.
#[derive(Clone)]
pub(crate) struct Log {
    shelf: Shelf,
    /// Only who it is.
    blank: Entry,
}

impl Log {
    pub fn of(caller: &Caller, domain: &Stored<Domain>) -> Self {
        Self::of_token(Shelf::of(&caller.store, domain), &caller.token)
    }

    pub fn of_token(shelf: Shelf, token: &Token) -> Self {
        let key = token.username().is_none().then(|| token.info());
        let (key, key_name) = (key.as_ref().map(|key| key.id.clone()), key.and_then(|key| key.name));
        Self { shelf, blank: Entry { actor: token.actor(), key, key_name, ..Entry::default() } }
    }

    pub fn of_system(store: &Store, domain: &Stored<Domain>) -> Self {
        Self::by("(system)", store, domain)
    }

    pub fn by(actor: &str, store: &Store, domain: &Stored<Domain>) -> Self {
        Self { shelf: Shelf::of(store, domain), blank: Entry { actor: actor.to_owned(), ..Entry::default() } }
    }

    fn entry(&self, action: &str, target: &str) -> Entry {
        let (timestamp, action, target) = (self.shelf.store.now(), action.to_owned(), target.to_owned());
        Entry { timestamp, action, target, ..self.blank.clone() }
    }

    fn put(&self, entry: &Entry, keep: SignedDuration) -> Result<Write> {
        /// Keeps one process's entries of one instant in order.
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (stamp, count) = (records::stamp(entry.timestamp), COUNT.fetch_add(1, Relaxed));
        self.shelf.put(&format!("{AUDIT}{stamp}-{count:08x}{}", random_hex::<4>()), entry, Some(keep))
    }

    /// `before` and `after` are objects, or null where there was or is nothing.
    pub fn note(&self, action: &str, target: &str, before: &Value, after: &Value) -> Result<Write> {
        self.put(&Entry { changes: changes(before, after), ..self.entry(action, target) }, HISTORY)
    }

    pub fn explain(&self, action: &str, target: &str, reason: String) -> Result<Write> {
        self.put(&Entry { reason: Some(reason), ..self.entry(action, target) }, HISTORY)
    }

    /// `KIND.created`, `.updated` or `.deleted`. `None` if nothing changes.
    pub fn change<T: Serialize>(
        &self,
        kind: &str,
        target: &str,
        old: Option<&T>,
        new: Option<&T>,
    ) -> Result<Option<Write>> {
        let verb = match (old, new) {
            (None, _) => "created",
            (_, None) => "deleted",
            _ => "updated",
        };
        let [before, after] = [old, new].map(|side| serde_json::to_value(side).map_err(Error::storage));
        let (before, after) = (before?, after?);
        (before != after).then(|| self.note(&format!("{kind}.{verb}"), target, &before, &after)).transpose()
    }
}

fn changes(before: &Value, after: &Value) -> Attributes {
    let shown = |value: &Value| match value.to_string().len() {
        size if size > MOST_VALUE_BYTES => json!(format!("({size} bytes)")),
        _ => value.clone(),
    };
    let is_blank = |value: &Value| [json!(null), json!({}), json!([]), json!(false)].contains(value);
    let names: BTreeSet<&String> =
        [before, after].into_iter().filter_map(Value::as_object).flat_map(Attributes::keys).collect();
    let sides = names.into_iter().filter(|name| *name != "domain").map(|name| (name, &before[name], &after[name]));
    let changed = sides.filter(|(_, from, to)| from != to && !(is_blank(from) && is_blank(to)));
    changed.map(|(name, from, to)| (name.clone(), json!({"from": shown(from), "to": shown(to)}))).collect()
}

impl Access<Edit> {
    /// Call this **before** the readings go. No transaction can hold them, and none may go unrecorded.
    pub async fn log_deletion(&self, thing: &str, range: Range) -> Result<()> {
        let range = json!({"range": format!("{}/{}", range.from, range.to)});
        self.store().write(self.log().note("readings.deleted", thing, &range, &Value::Null)?).await.map(drop)
    }
}

/// Newest first.
pub async fn list(
    access: &Access<Admin>,
    range: Range,
    wanted: impl Fn(&Entry) -> bool,
    request: &PageRequest,
) -> Result<Page<Entry>> {
    let shelf = access.shelf();
    let mut lister = shelf.lister(Query { backward: true, ..shelf.query(records::stamped(AUDIT, range)) }, request)?;
    while let Some(found) = shelf.read(&mut lister).await? {
        lister.keep(found.into_iter().filter(|listed| wanted(&listed.item)));
    }
    Ok(lister.finish())
}
