//! A thing's desired and reported state. Only the current state is stored.

use std::{cmp::Reverse, collections::BTreeMap};

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shared::{
    access::{Access, AuthLookup, CanRead, ChangeState, ReadReadings},
    id_records,
    metrics::{self, ThingReadings},
    models::{Domain, Thing},
};
use store::{
    Attempt, Attributes, Error, Item, Key, Name, ReadConsistency, Result, Store, Stored, Write,
    entity::VERSION, get_text, retry_on_conflict, schema::Table, text,
};
use utoipa::ToSchema;

const MAX_BYTES: usize = 32 * 1024;
/// Holds the state as JSON text, which preserves how numbers are written.
const STATE: &str = "state";
const THING_ID: &str = "$thing_id";
const GENERATION: &str = "$generation";
/// Holds [`State::awaited`] as JSON text. It is absent if nothing is awaited.
const AWAITED: &str = "$awaited";
/// Keeps a large change of `desired` from doubling the item's size.
const MAX_AWAITED: usize = 32;

/// The state that a thing should have, and the state that it reports.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct State {
    /// Set by editors, for the device to follow.
    #[schema(value_type = Object)]
    pub desired: Attributes,
    /// Set by the device.
    #[schema(value_type = Object)]
    pub reported: Attributes,
    /// Increases by one with each change.
    pub version: u64,
    /// Empty unless a thing or domain of this name has been deleted. It changes with each deletion.
    #[serde(skip)]
    generation: String,
    /// When each property of the delta got its desired value.
    #[serde(skip)]
    awaited: BTreeMap<String, Timestamp>,
}

impl State {
    /// The version, followed by the generation. Every thing counts versions from 0, so the version
    /// alone could match that of a deleted thing with the same name.
    pub fn etag(&self) -> String {
        format!("\"{}{}\"", self.version, self.generation)
    }

    /// The part of `desired` that `reported` does not match.
    pub fn delta(&self) -> Attributes {
        unmet(&self.desired, &self.reported)
    }

    /// When the property got its desired value. `None` if the thing has reported that value since.
    pub fn awaited_since(&self, property: &str) -> Option<Timestamp> {
        self.awaited.get(property).copied()
    }

    /// Notes the desired values that have changed since `old`, and forgets those that are met.
    fn update_awaited(&mut self, old: &Self, now: Timestamp) {
        let mut awaited = Vec::new();
        for (property, _) in self.delta() {
            let is_changed = self.desired.get(&property) != old.desired.get(&property);
            let since = is_changed.then_some(now).or(old.awaited_since(&property));
            awaited.extend(since.map(|since| (property, since)));
        }
        awaited.sort_by_key(|(_, since)| Reverse(*since));
        self.awaited = awaited.into_iter().take(MAX_AWAITED).collect();
    }
}

/// Like `==`, except that 30 and 30.0 are equal, at any depth.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b,
    }
}

fn unmet(desired: &Attributes, reported: &Attributes) -> Attributes {
    let mut delta = Attributes::new();
    for (key, wanted) in desired {
        match (wanted, reported.get(key)) {
            (Value::Object(wanted), Some(Value::Object(actual))) => {
                let nested = unmet(wanted, actual);
                if !nested.is_empty() {
                    delta.insert(key.clone(), nested.into());
                }
            }
            (_, Some(actual)) if is_same(wanted, actual) => {}
            _ => {
                delta.insert(key.clone(), wanted.clone());
            }
        }
    }
    delta
}

/// The key of a thing's state in the records table.
pub fn key(domain: &str, thing: &str) -> Key {
    Key::new(Table::Records, domain, &format!("state#{thing}"))
}

/// Returns the state, and the version attribute of its item for a conditional write.
async fn read(store: &Store, thing: &ThingReadings) -> Result<(State, Option<AttributeValue>)> {
    let domain = &thing.thing().domain;
    let thing_key = Thing::key(domain, &thing.thing().thing);
    let item = store
        .get(&key(domain, &thing.thing().thing))
        .await?
        .unwrap_or_default();
    let state = match get_text(&item, STATE).zip(get_text(&item, THING_ID)) {
        Some((json, thing_id))
            if id_records::has_id(store, &thing_key, thing.thing_id(), thing_id).await? =>
        {
            let generation = get_text(&item, GENERATION).unwrap_or_default().to_owned();
            let awaited = get_text(&item, AWAITED).and_then(|json| serde_json::from_str(json).ok());
            State {
                generation,
                awaited: awaited.unwrap_or_default(),
                ..serde_json::from_str(json).map_err(Error::storage)?
            }
        }
        // The item belongs to an earlier thing of this name, which was deleted directly in the
        // table.
        Some((_, earlier_id)) => State {
            generation: format!("-{earlier_id}"),
            ..State::default()
        },
        None => State {
            generation: generation(store, [Domain::key(domain), thing_key]).await?,
            ..State::default()
        },
    };
    Ok((state, item.get(VERSION).cloned()))
}

/// Joins the ids of the last deletions of the domain's name and the thing's name.
async fn generation(store: &Store, entities: [Key; 2]) -> Result<String> {
    let mut lookup = AuthLookup::cached(store);
    lookup
        .fetch(entities.each_ref().map(id_records::key))
        .await?;
    let mut generation = String::new();
    for entity in &entities {
        if let Some(deletion) = lookup.id_record(entity).await?.deletion_id() {
            generation += &format!("-{deletion}");
        }
    }
    Ok(generation)
}

/// Returns an empty state for a thing that has none, and to a caller outside their tenancy.
pub async fn get(access: &Access<ReadReadings>, thing: &Name) -> Result<State> {
    let thing_access = metrics::thing_access(access, thing).await?;
    of_selected(access, thing_access.readings()).await
}

/// Like [`get`], for a thing that was selected for this caller.
pub async fn of_selected<N: CanRead>(access: &Access<N>, thing: &ThingReadings) -> Result<State> {
    if !access.sees_present() {
        return Ok(State::default());
    }
    let (state, _) = read(access.store(), thing).await?;
    Ok(state)
}

/// Applies `change` to the state, and returns the result. `change` runs again if another request
/// changes the state first. Nothing is written if the state stays the same.
pub async fn update(
    access: &Access<ChangeState>,
    thing: &Name,
    change: impl Fn(&mut State) -> Result<()>,
) -> Result<State> {
    let store = access.store();
    let thing_access = metrics::thing_access(access, thing).await?;
    // A thing's key may have named the thing by an alias.
    let thing = &thing_access.thing().thing;
    retry_on_conflict(|| async {
        let (old, item_version) = read(store, thing_access.readings()).await?;
        let mut new = old.clone();
        change(&mut new)?;
        if access.own_thing().is_some() && new.desired != old.desired {
            return Err(Error::forbidden(
                "a thing's key sets only `reported`; `desired` needs the `editor` role",
            ));
        }
        if new == old {
            return Ok(Attempt::Done(old));
        }
        new.version = old.version + 1;
        new.update_awaited(&old, access.now());
        let item = encode(
            key(access.domain_name(), thing),
            thing_access.readings(),
            &new,
        )?;
        let (put, _) = Write::put_versioned(Table::Records, item, VERSION, item_version);
        let mut writes = vec![put];
        // A device's own reports are as frequent as its readings, so they are not audited.
        if access.own_thing().is_none() {
            writes.extend(access.audit_log().change_entry(
                "state",
                thing,
                Some(&old),
                Some(&new),
            )?);
        }
        Ok(Attempt::done_if(store.commit(writes).await?, new))
    })
    .await
}

fn encode(key: Key, thing: &ThingReadings, state: &State) -> Result<Item> {
    let json = serde_json::to_string(state).map_err(Error::storage)?;
    if json.len() > MAX_BYTES {
        return Err(Error::TooLarge(
            "a thing's state takes at most 32 KiB as JSON".into(),
        ));
    }
    let mut item = key.to_item();
    item.extend([
        (STATE.into(), text(json)),
        (THING_ID.into(), text(thing.thing_id())),
        (GENERATION.into(), text(&state.generation)),
    ]);
    if !state.awaited.is_empty() {
        let json = serde_json::to_string(&state.awaited).map_err(Error::storage)?;
        item.insert(AWAITED.into(), text(json));
    }
    Ok(item)
}

/// The item that gives `target` the state of `source`, with the same version. `None` if `source`
/// has no state.
pub async fn copy_item(
    store: &Store,
    source: &Stored<Thing>,
    target: &Stored<Thing>,
) -> Result<Option<Item>> {
    let key_of = |thing: &Stored<Thing>| key(&thing.value.domain, &thing.value.thing);
    let found = store
        .get_many(vec![key_of(source)], ReadConsistency::Consistent)
        .await?;
    let Some(item) = found.values().next() else {
        return Ok(None);
    };
    let thing_id = get_text(item, THING_ID).unwrap_or_default();
    if !id_records::has_id(store, &source.key(), source.id(), thing_id).await? {
        return Ok(None);
    }
    let mut item = Item::clone(item);
    item.extend(key_of(target).to_item());
    item.insert(THING_ID.into(), text(target.id()));
    Ok(Some(item))
}
