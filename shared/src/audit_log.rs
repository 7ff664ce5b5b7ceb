//! Builds the entries of a domain's audit log. An entry is written in the same transaction as the change that it
//! records.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{
    Attributes, Error, Name, Result, Store, Stored, Write, random_hex,
    records::{self, DomainRecords, HISTORY_TTL},
};
use utoipa::ToSchema;

use crate::models::{Domain, Token, TokenHolder};

/// What the sort key of an entry starts with.
pub const AUDIT: &str = "audit#";
/// How long the entry of a refused write is kept.
pub const REFUSAL_TTL: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A longer old or new value, measured as JSON, is logged only by its size.
const MAX_VALUE_BYTES: usize = 2_048;

/// One entry of a domain's audit log: a change, a refused write or a failed notification.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditEntry {
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Timestamp,
    /// Who acted: a username, `key:ID`, or `(system)` for Thingstead itself.
    pub actor: String,
    /// The `id` of the key that was used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_name: Option<String>,
    /// Such as `thing.updated`, `key.revoked` or `write.refused`.
    pub action: String,
    /// The name of the thing, member or other object that the action concerns.
    pub target: String,
    /// Each property that changed, with `from` and `to`. A value of over 2 KiB is replaced by its size.
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    #[schema(value_type = Object)]
    pub changes: Attributes,
    /// The thing that a refused write was for, if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thing: Option<String>,
    /// Why a write was refused, or why a notification was given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Builds the audit entries of one actor in one domain. The caller commits the writes that it returns.
#[derive(Clone)]
pub struct AuditLog {
    pub(crate) records: DomainRecords,
    /// The fields that all entries share: the actor and the key.
    pub(crate) template: AuditEntry,
}

impl AuditLog {
    pub(crate) fn for_token(records: DomainRecords, token: &Token) -> Self {
        let mut template = AuditEntry {
            actor: token.actor(),
            ..AuditEntry::default()
        };
        if token.username().is_none() {
            template.key = Some(token.id.clone());
            template.key_name = token.name.clone();
        }
        Self { records, template }
    }

    /// The log of the domain that a key belongs to, and the thing if it is a thing key. `None` for a user's token.
    pub fn for_key<'a>(store: &Store, token: &'a Token) -> Option<(Self, Option<&'a Name>)> {
        let (domain, domain_id, thing) = match &token.holder {
            TokenHolder::User { .. } => return None,
            TokenHolder::Domain {
                domain, domain_id, ..
            }
            | TokenHolder::Share {
                domain, domain_id, ..
            } => (domain, domain_id, None),
            TokenHolder::Thing {
                domain,
                domain_id,
                thing,
                ..
            } => (domain, domain_id, Some(thing)),
        };
        let records = DomainRecords {
            store: store.clone(),
            domain: domain.clone(),
            domain_id: domain_id.clone(),
        };
        Some((Self::for_token(records, token), thing))
    }

    pub fn for_system(store: &Store, domain: &Stored<Domain>) -> Self {
        Self::for_actor("(system)", store, domain)
    }

    pub fn for_actor(actor: &str, store: &Store, domain: &Stored<Domain>) -> Self {
        Self {
            records: Domain::records(store, domain),
            template: AuditEntry {
                actor: actor.to_owned(),
                ..AuditEntry::default()
            },
        }
    }

    pub(crate) fn entry(&self, action: &str, target: &str) -> AuditEntry {
        AuditEntry {
            timestamp: self.records.store.now(),
            action: action.to_owned(),
            target: target.to_owned(),
            ..self.template.clone()
        }
    }

    pub(crate) fn put(&self, entry: &AuditEntry, ttl: SignedDuration) -> Result<Write> {
        /// Keeps entries in order if one process writes several at the same instant.
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let stamp = records::sortable_time(entry.timestamp);
        let count = COUNT.fetch_add(1, Relaxed);
        let sort_key = format!("{AUDIT}{stamp}-{count:08x}{}", random_hex::<4>());
        self.records.put(&sort_key, entry, Some(ttl))
    }

    /// An entry with the differences between `before` and `after`. Each is an object, or null if there is no such
    /// state.
    pub fn action_entry(
        &self,
        action: &str,
        target: &str,
        before: &Value,
        after: &Value,
    ) -> Result<Write> {
        let mut entry = self.entry(action, target);
        entry.changes = changes(before, after);
        self.put(&entry, HISTORY_TTL)
    }

    /// An entry that gives a reason instead of changes.
    pub fn reason_entry(&self, action: &str, target: &str, reason: String) -> Result<Write> {
        let mut entry = self.entry(action, target);
        entry.reason = Some(reason);
        self.put(&entry, HISTORY_TTL)
    }

    /// An entry with the action `KIND.created`, `KIND.updated` or `KIND.deleted`. `None` if nothing has changed.
    pub fn change_entry<T: Serialize>(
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
        let before = serde_json::to_value(old).map_err(Error::storage)?;
        let after = serde_json::to_value(new).map_err(Error::storage)?;
        (before != after)
            .then(|| self.action_entry(&format!("{kind}.{verb}"), target, &before, &after))
            .transpose()
    }
}

/// The properties that differ, each with `from` and `to`. All empty values count as equal.
fn changes(before: &Value, after: &Value) -> Attributes {
    let shown = |value: &Value| match value.to_string().len() {
        size if size > MAX_VALUE_BYTES => json!(format!("({size} bytes)")),
        _ => value.clone(),
    };
    let is_blank =
        |value: &Value| [json!(null), json!({}), json!([]), json!(false)].contains(value);
    let names: BTreeSet<&String> = [before, after]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(Attributes::keys)
        .collect();
    let sides = names
        .into_iter()
        .filter(|name| *name != "domain")
        .map(|name| (name, &before[name], &after[name]));
    let changed = sides.filter(|(_, from, to)| from != to && !(is_blank(from) && is_blank(to)));
    changed
        .map(|(name, from, to)| (name.clone(), json!({"from": shown(from), "to": shown(to)})))
        .collect()
}
