//! A domain's audit log. An entry is written in the transaction of the change that it tells of.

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
/// Of one side of one property, as JSON.
const MAX_VALUE_BYTES: usize = 2_048;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditEntry {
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
pub struct AuditLog {
    pub(crate) records: DomainRecords,
    /// An entry with only its actor and key.
    pub(crate) template: AuditEntry,
}

impl AuditLog {
    pub fn for_token(records: DomainRecords, token: &Token) -> Self {
        let key = token.username().is_none().then(|| token.info());
        let (key, key_name) = (
            key.as_ref().map(|key| key.id.clone()),
            key.and_then(|key| key.name),
        );
        Self {
            records,
            template: AuditEntry {
                actor: token.actor(),
                key,
                key_name,
                ..AuditEntry::default()
            },
        }
    }

    /// The log of a key's own domain, and its thing.
    pub fn for_key<'a>(store: &Store, token: &'a Token) -> Option<(Self, Option<&'a Name>)> {
        let (domain, domain_id, thing) = match &token.holder {
            TokenHolder::User { .. } => return None,
            TokenHolder::Domain {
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
        let timestamp = self.records.store.now();
        let action = action.to_owned();
        let target = target.to_owned();
        AuditEntry {
            timestamp,
            action,
            target,
            ..self.template.clone()
        }
    }

    pub(crate) fn put(&self, entry: &AuditEntry, keep: SignedDuration) -> Result<Write> {
        /// Keeps one process's entries of one instant in order.
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let stamp = records::sortable_time(entry.timestamp);
        let count = COUNT.fetch_add(1, Relaxed);
        self.records.put(
            &format!("{AUDIT}{stamp}-{count:08x}{}", random_hex::<4>()),
            entry,
            Some(keep),
        )
    }

    /// `before` and `after` are objects, or null where there was or is nothing.
    pub fn action_entry(
        &self,
        action: &str,
        target: &str,
        before: &Value,
        after: &Value,
    ) -> Result<Write> {
        self.put(
            &AuditEntry {
                changes: changes(before, after),
                ..self.entry(action, target)
            },
            HISTORY_TTL,
        )
    }

    pub fn reason_entry(&self, action: &str, target: &str, reason: String) -> Result<Write> {
        self.put(
            &AuditEntry {
                reason: Some(reason),
                ..self.entry(action, target)
            },
            HISTORY_TTL,
        )
    }

    /// `KIND.created`, `.updated` or `.deleted`. `None` if nothing changes.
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
        let [before, after] =
            [old, new].map(|side| serde_json::to_value(side).map_err(Error::storage));
        let before = before?;
        let after = after?;
        (before != after)
            .then(|| self.action_entry(&format!("{kind}.{verb}"), target, &before, &after))
            .transpose()
    }
}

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
