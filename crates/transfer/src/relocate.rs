//! Starts a rename or a move. Both create the target as a copy of the source's item.

use profiles::CombinationCheck;
use serde_json::{Value, json};
use shared::{
    access::{Access, Admin, Edit},
    metrics::{ThingReadings, layout},
    models::{
        Thing,
        marks::{CREATED, HAS_LAYOUT, created_at},
    },
    rule_reviews, things,
};
use store::{
    Attempt, Error, Item, Name, Result, Stored,
    entity::{self, ID},
    hardware_address::normalized,
    retry_on_conflict, text,
};

use crate::{
    model::{Kind, Place, Transfer},
    records,
    source::{Source, conflict, require_retained},
    switch::{Switch, take_over_names},
};

/// Gives the thing another name within its domain. The old name becomes an alias.
pub async fn rename(access: &Access<Edit>, thing: &Name, new_name: &Name) -> Result<Transfer> {
    if thing == new_name {
        return Err(Error::invalid("thing", "the thing has this name already"));
    }
    let place = Place::new(access.domain_name(), new_name);
    if let Some(running) = records::find_running(access, Kind::Rename, thing, &place).await? {
        return Ok(running);
    }
    retry_on_conflict(|| Box::pin(try_rename(access, thing, new_name))).await
}

async fn try_rename(
    access: &Access<Edit>,
    thing: &Name,
    new_name: &Name,
) -> Result<Attempt<Transfer>> {
    let source = Source::load(access, thing).await?;
    require_unused_name(access, new_name).await?;
    let blank = blank_thing(access, new_name)?;
    let mut item = Item::clone(&source.thing().item);
    item.remove(HAS_LAYOUT);
    item.extend(blank.key().to_item());
    item.insert(ID.to_owned(), text(blank.id()));
    let copy = decode(item)?;
    let mut renamed = copy.value.clone();
    renamed.aliases.clear();
    take_over_names(&mut renamed, &source.thing().value);
    let created = text(created_at(source.thing()));
    let target = copy.next_version(renamed)?.with_attribute(CREATED, created);

    let log = access.audit_log();
    let entry = log.action_entry(
        "thing.renamed",
        thing,
        &json!(source.thing()),
        &json!(target),
    )?;
    let switch = Switch {
        kind: Kind::Rename,
        source: &source,
        target_domain: &source.domain,
        old_target: None,
        target: rule_reviews::mark_enabled(target, access.now()),
        // The target has the same retention, so a shortening can still be undone afterwards.
        from: source.readings.retention().final_cutoff(access.now()),
        audit_entries: vec![entry],
    };
    switch.commit().await
}

/// Moves the thing into the domain of `destination`, under `new_name`. Its keys are revoked.
pub async fn move_to(
    access: &Access<Admin>,
    thing: &Name,
    destination: &Access<Admin>,
    new_name: &Name,
) -> Result<Transfer> {
    if access.domain_name() == destination.domain_name() {
        let detail = "the thing is in this domain already; to change its name, rename it";
        return Err(Error::invalid("domain", detail));
    }
    let place = Place::new(destination.domain_name(), new_name);
    if let Some(running) = records::find_running(access, Kind::Move, thing, &place).await? {
        return Ok(running);
    }
    retry_on_conflict(|| Box::pin(try_move(access, thing, destination, new_name))).await
}

async fn try_move(
    access: &Access<Admin>,
    thing: &Name,
    destination: &Access<Admin>,
    new_name: &Name,
) -> Result<Attempt<Transfer>> {
    let source = Source::load(access, thing).await?;
    let target_domain = destination.current_domain().await?;
    if source.domain.value.suspended || target_domain.value.suspended {
        let detail = "no thing can be moved into or out of a suspended domain; ask an operator";
        return Err(conflict("suspended", detail.into()));
    }
    require_unused_name(destination, new_name).await?;
    let target = moved_thing(source.thing(), &blank_thing(destination, new_name)?)?;
    let combinations = CombinationCheck::load(destination).await?;
    combinations.check(None, &target.value)?;
    let retained = source.readings.retained_range();
    let target_readings = ThingReadings::new(access.store(), &target_domain, target.clone());
    let advice = "give the thing a `retention` of its own, or delete those readings first";
    require_retained(&target_readings, source.first_time(retained).await?, advice)?;

    // Neither entry names the other domain, which the readers of the log may have no access to.
    let revoked = json!({"revoked_keys": source.revoked_keys()});
    let source_log = access.audit_log();
    let target_log = destination.audit_log();
    let audit_entries = vec![
        source_log.action_entry("thing.moved_out", thing, &Value::Null, &revoked)?,
        target_log.action_entry("thing.moved_in", new_name, &Value::Null, &json!(target))?,
    ];
    let switch = Switch {
        kind: Kind::Move,
        source: &source,
        target_domain: &target_domain,
        old_target: None,
        target,
        from: retained.from,
        audit_entries,
    };
    switch.commit().await
}

/// The source's properties and other tools' attributes, with the key and the bookkeeping of `blank`.
/// The source's bookkeeping refers to its old domain, such as to that domain's past retentions.
fn moved_thing(source: &Stored<Thing>, blank: &Stored<Thing>) -> Result<Stored<Thing>> {
    let mut item = Item::clone(&source.item);
    item.retain(|name, _| !name.starts_with('$') || entity::is_confirmation(name));
    for (name, value) in blank.item.iter().filter(|(name, _)| name.starts_with('$')) {
        item.entry(name.clone()).or_insert_with(|| value.clone());
    }
    item.extend(blank.key().to_item());
    let copy = decode(item)?;
    let mut moved = copy.value.clone();
    let own = normalized(&moved.thing);
    moved.aliases.retain(|alias| normalized(alias) != own);
    copy.next_version(moved)
}

/// A new thing of this name, with no settings.
fn blank_thing<N>(access: &Access<N>, name: &Name) -> Result<Stored<Thing>> {
    things::new_stored(
        access,
        Thing::new(access.domain_name().clone(), name.clone()),
    )
}

fn decode(item: Item) -> Result<Stored<Thing>> {
    Stored::decode(item)
        .ok_or_else(|| Error::storage("a thing's item is unreadable under its new key"))
}

async fn require_unused_name<N>(access: &Access<N>, name: &Name) -> Result<()> {
    let store = access.store();
    let domain = access.domain_name();
    if let Some(existing) = entity::find::<Thing>(store, &Thing::key(domain, name)).await? {
        return Err(existing.conflict_error(name));
    }
    layout::require_unclaimed_partitions(store, domain, vec![name.clone()]).await
}
