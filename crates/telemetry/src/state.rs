//! A thing's state: what people want of it and what it reports, with no history.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shared::{
    access::{Access, AuthLookup, ChangeState, ReadReadings},
    id_records,
    metrics::{self, ThingReadings},
    models::{Domain, Thing},
};
use store::{
    Attributes, Backoff, Condition, Error, Key, Name, Result, Store, Write, entity::VERSION,
    get_text, random_id, schema::Table, text,
};
use utoipa::ToSchema;

const MAX_BYTES: usize = 32 * 1024;
/// JSON text, which keeps the form of numbers.
const STATE: &str = "state";
const THING_ID: &str = "$thing_id";
const GENERATION: &str = "$generation";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct State {
    /// Set by editors, for the device to follow.
    #[schema(value_type = Object)]
    pub desired: Attributes,
    /// Set by the device.
    #[schema(value_type = Object)]
    pub reported: Attributes,
    /// Counts the changes.
    pub version: u64,
    /// Empty unless a thing or domain of this name has been deleted. It differs after each deletion.
    #[serde(skip)]
    generation: String,
}

impl State {
    /// The version. Where the name was used before it has a suffix, since each thing counts from 0.
    pub fn etag(&self) -> String {
        format!("\"{}{}\"", self.version, self.generation)
    }

    /// The part of `desired` that `reported` does not match.
    pub fn delta(&self) -> Attributes {
        unmet(&self.desired, &self.reported)
    }
}

/// As `==`, except that 30 and 30.0 are one number at any depth.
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
    let differs = |(key, wanted): (&String, &Value)| match (wanted, reported.get(key)) {
        (Value::Object(wanted), Some(Value::Object(has))) => Some(unmet(wanted, has))
            .filter(|left| !left.is_empty())
            .map(|left| (key.clone(), left.into())),
        (_, has) => {
            (!has.is_some_and(|has| is_same(wanted, has))).then(|| (key.clone(), wanted.clone()))
        }
    };
    desired.iter().filter_map(differs).collect()
}

pub fn key(domain: &str, thing: &str) -> Key {
    Key::new(Table::Records, domain, &format!("state#{thing}"))
}

/// The state, and the condition that holds while its item is as it was read.
async fn read(store: &Store, thing: &ThingReadings) -> Result<(State, Condition)> {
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
            State {
                generation,
                ..serde_json::from_str(json).map_err(Error::storage)?
            }
        }
        // The state of an earlier thing, which a script deleted.
        Some((_, earlier_id)) => State {
            generation: format!("-{earlier_id}"),
            ..State::default()
        },
        None => State {
            generation: generation(store, [Domain::key(domain), thing_key]).await?,
            ..State::default()
        },
    };
    Ok((
        state,
        Condition::unchanged(VERSION, item.get(VERSION).cloned()),
    ))
}

/// Made of the last deletions of these names.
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

pub async fn get(access: &Access<ReadReadings>, thing: &Name) -> Result<State> {
    Ok(read(
        access.store(),
        metrics::thing_access(access, thing).await?.readings(),
    )
    .await?
    .0)
}

/// `change` runs again if the state changes meanwhile. A change that changes nothing writes nothing.
pub async fn update(
    access: &Access<ChangeState>,
    thing: &Name,
    change: impl Fn(&mut State) -> Result<()>,
) -> Result<State> {
    let store = access.store();
    let thing_access = metrics::thing_access(access, thing).await?;
    let mut backoff = Backoff::default();
    loop {
        let (old, unchanged) = read(store, thing_access.readings()).await?;
        let mut new = old.clone();
        change(&mut new)?;
        if access.own_thing().is_some() && new.desired != old.desired {
            return Err(Error::forbidden(
                "a thing's key sets only `reported`; `desired` needs the `editor` role",
            ));
        }
        if new == old {
            return Ok(old);
        }
        new.version = old.version + 1;
        let json = serde_json::to_string(&new).map_err(Error::storage)?;
        let version = text(random_id());
        if json.len() > MAX_BYTES {
            return Err(Error::TooLarge(
                "a thing's state takes at most 32 KiB as JSON".into(),
            ));
        }
        let mut item = key(access.domain_name(), thing).to_item();
        item.extend([
            (STATE.into(), text(json)),
            (THING_ID.into(), text(thing_access.readings().thing_id())),
            (GENERATION.into(), text(&new.generation)),
            (VERSION.into(), version.clone()),
        ]);
        let or_resent = Condition::Any(vec![unchanged, Condition::Equals(VERSION, version)]);
        let mut writes = vec![Write::put(Table::Records, item).when(or_resent)];
        // What a device reports of itself is like its readings, and as frequent.
        if access.own_thing().is_none() {
            writes.extend(access.audit_log().change_entry(
                "state",
                thing,
                Some(&old),
                Some(&new),
            )?);
        }
        if store.commit(writes).await? {
            return Ok(new);
        }
        backoff.wait().await?;
    }
}
