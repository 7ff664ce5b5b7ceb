//! Creates, lists, reads, updates and deletes things. The model is [`Thing`].

use std::collections::BTreeSet;

use serde_json::{Value, json};
use series::{InputError, InputLocation};
use store::{
    Attempt, Change, Error, Name, Page, PageRequest, Query, ReadConsistency, Result,
    SortKeyCondition, Store, Stored, Write, entity,
    pagination::{ListSource, Paginator},
    retry_on_conflict,
    schema::Table,
    text,
};

use crate::{
    access::{Access, CanRead, Edit, EditThing, View},
    aliases::{self, ThingChange},
    deletion, id_records, jobs,
    metrics::layout,
    models::{
        Domain, Scope, Secret, Thing,
        marks::{NAME_SOURCE, may_have_aliases},
    },
    retention, rule_reviews,
    tasks::{FindRows, PurgeThing},
    thing_keys::first_key_writes,
};

/// A validated thing that is about to be created, and the secret of its first key if it gets one.
type NewThing = (Stored<Thing>, Option<Secret>);

/// Checks a new thing and builds its item. Nothing is written yet.
pub fn new_stored<N>(access: &Access<N>, thing: Thing) -> Result<Stored<Thing>> {
    let thing = retention::new_thing(&access.domain, thing)?;
    Ok(rule_reviews::mark_enabled(thing, access.now()))
}

/// Creates the things, with a key for each if `with_keys` is set. All things are checked before any is written.
pub async fn create(
    access: &Access<Edit>,
    things: Vec<Thing>,
    with_keys: bool,
) -> Result<Vec<(Stored<Thing>, Option<Secret>)>> {
    let store = access.store();
    let domain = access.domain_name();
    let mut names: Vec<Name> = things.iter().map(|thing| thing.thing.clone()).collect();
    names.sort();

    let new = validate_all(access, things, with_keys)?;
    require_unused_names(store, &new).await?;
    layout::require_unclaimed_partitions(store, domain, names.clone()).await?;

    // A transaction holds 100 items. A thing takes up to three: itself, its audit entry and its id record. Its key
    // is a fourth. `aliases::index_writes` says what aliases add.
    let writes_per_thing = if with_keys { 4 } else { 3 };
    let most_aliases = new
        .iter()
        .map(|(thing, _)| thing.value.aliases.len())
        .max()
        .unwrap_or(0);
    let batch_size = if most_aliases > 0 || may_have_aliases(&access.domain) {
        99 / (writes_per_thing + 1 + 2 * most_aliases)
    } else {
        100 / writes_per_thing
    };
    if new.len() > batch_size {
        alias_writes(access, &new).await?;
    }
    for (index, batch) in new.chunks(batch_size).enumerate() {
        let inserted = insert_batch(access, batch).await;
        inserted.map_err(|error| mention_created(error, index * batch_size))?;
    }
    if let Err(error) = queue_find_rows(store, domain, names).await {
        // The things exist, so the request succeeds. A script's next row, or a rebuild, also finds the earlier rows.
        tracing::warn!(%error, "could not queue the search for new things' earlier rows");
    }
    Ok(new)
}

/// Builds the item of each thing, or reports the invalid input of all things at once.
fn validate_all(
    access: &Access<Edit>,
    things: Vec<Thing>,
    with_keys: bool,
) -> Result<Vec<NewThing>> {
    let is_list = things.len() > 1;
    let mut valid = Vec::new();
    let mut errors = Vec::new();
    let mut names = BTreeSet::new();
    for (index, mut thing) in things.into_iter().enumerate() {
        let at_index = |error: InputError| error.at(InputLocation::Index(index));
        if !names.insert(thing.thing.clone()) {
            let detail = format!("`{}` is listed twice", thing.thing);
            errors.push(at_index(InputError::for_field("thing", detail)));
        }
        thing.domain = access.domain_name().clone();
        match new_stored(access, thing) {
            Ok(thing) => valid.push((mark_named_by_user(thing), with_keys.then(Secret::for_thing))),
            Err(Error::Invalid(found)) if is_list => errors.extend(found.into_iter().map(at_index)),
            Err(Error::TooLarge(detail)) if is_list => {
                return Err(Error::TooLarge(format!("index {index}: {detail}")));
            }
            Err(error) => return Err(error),
        }
    }
    if !errors.is_empty() {
        return Err(Error::Invalid(errors));
    }
    Ok(valid)
}

/// Fails with a conflict if a thing with any of these names exists or is still being deleted.
async fn require_unused_names(store: &Store, new: &[NewThing]) -> Result<()> {
    let keys = new.iter().map(|(thing, _)| thing.key()).collect();
    let mut found = store.get_many(keys, ReadConsistency::Consistent).await?;
    let taken = new
        .iter()
        .find_map(|(thing, _)| found.remove(&thing.key()).and_then(Stored::<Thing>::decode));
    match taken.map(|old| old.conflict_error(&old.value.thing)) {
        None => Ok(()),
        Some(Error::Conflict { code, detail }) if !found.is_empty() => Err(Error::Conflict {
            code,
            detail: format!("{detail} (and {} more are taken)", found.len()),
        }),
        Some(error) => Err(error),
    }
}

/// Writes the things, their keys and their audit entries in one transaction.
async fn insert_batch(access: &Access<Edit>, batch: &[NewThing]) -> Result<()> {
    let store = access.store();
    // `first_key_writes` saves the id record of a thing that gets a key.
    let keyless = batch.iter().filter(|(_, secret)| secret.is_none());
    let keyless: Vec<_> = keyless.map(|(thing, _)| thing).collect();
    let mut writes = id_records::replace_stale(store, &keyless).await?;
    let log = access.audit_log();
    for (thing, secret) in batch {
        let name = &thing.value.thing;
        let mut created = json!(thing);
        created["key"] = json!(secret.as_ref().map(Secret::id));
        writes.push(log.action_entry("thing.created", name, &Value::Null, &created)?);
        writes.push(thing.conditional_put(None));
        if let Some(secret) = secret {
            writes.extend(first_key_writes(access, thing, secret)?);
        }
    }
    retry_on_conflict(|| async {
        let writes = [writes.clone(), alias_writes(access, batch).await?].concat();
        if store.commit(writes).await? {
            return Ok(Attempt::Done(()));
        }
        require_unused_names(store, batch).await?;
        Ok(Attempt::Conflict)
    })
    .await
}

/// Checks the new things' names and aliases against the domain's, and returns the writes that index the aliases.
async fn alias_writes(access: &Access<Edit>, new: &[NewThing]) -> Result<Vec<Write>> {
    let things = new.iter().map(|(thing, _)| Some(&thing.value));
    let changes = Vec::from_iter(things.map(|new| ThingChange { old: None, new }));
    aliases::index_writes(access.store(), &access.domain, &changes).await
}

/// Keeps a device from changing the display name, if the thing has one.
fn mark_named_by_user(thing: Stored<Thing>) -> Stored<Thing> {
    match thing.value.name {
        Some(_) => thing.with_attribute(NAME_SOURCE, text("user")),
        None => thing,
    }
}

/// Adds to the error of one batch that earlier batches have already created `count` things.
fn mention_created(mut error: Error, count: usize) -> Error {
    if count > 0
        && let Error::Conflict { detail, .. } | Error::Unavailable(detail) = &mut error
    {
        *detail += &format!(
            ". The first {count} things were created; any keys for them are lost, so issue new ones"
        );
    }
    error
}

/// Queues a [`FindRows`] job for each new thing that has a dot in its name.
async fn queue_find_rows(store: &Store, domain: &Name, names: Vec<Name>) -> Result<()> {
    let mut writes = Vec::new();
    for thing in names.into_iter().filter(|name| name.contains('.')) {
        let domain = domain.clone();
        writes.push(jobs::queue(&FindRows { domain, thing }, store.now())?);
    }
    store.write_each(writes).await
}

/// Lists by name the things whose name starts with `prefix` and that pass `filter`.
pub async fn list(
    access: &Access<View>,
    prefix: Option<&Name>,
    filter: impl Fn(&Thing) -> bool,
    request: &PageRequest,
) -> Result<Page<Stored<Thing>>> {
    let page = list_stored(access, prefix, |thing| filter(&thing.value), request).await?;
    Ok(page.map(|thing| access.shown_thing(thing)))
}

/// Like [`list`], but the things have all their corrections, so they are not for a reply.
pub async fn list_stored(
    access: &Access<View>,
    prefix: Option<&Name>,
    filter: impl Fn(&Stored<Thing>) -> bool,
    request: &PageRequest,
) -> Result<Page<Stored<Thing>>> {
    if let Some(prefix) = prefix
        && let Some(cursor) = &request.after
        && !cursor.starts_with(&**prefix)
    {
        let detail = "this cursor belongs to another list";
        return Err(Error::malformed("cursor", detail));
    }
    let source = list_source(access, prefix.map(|prefix| &**prefix));
    let mut paginator =
        Paginator::new(access.store(), source, request).hiding_skipped_if(access.scope().is_some());
    while let Some(mut found) = paginator.read_entities::<Thing>().await? {
        found.retain(|listed| access.can_see(&listed.item.value) && filter(&listed.item));
        paginator.extend(found);
    }
    Ok(paginator.finish())
}

/// A scope that names its things is read by name, so that its cost does not grow with the domain.
fn list_source(access: &Access<View>, prefix: Option<&str>) -> ListSource {
    let domain = access.domain_name();
    if let Some(names) = access.scope().and_then(Scope::only_names) {
        let prefix = prefix.unwrap_or_default();
        let names = names.iter().filter(|name| name.starts_with(prefix));
        let keys = names.map(|name| Thing::key(domain, name));
        return ListSource::Keys(Table::Things, keys.collect());
    }
    let sort = prefix.map(|prefix| SortKeyCondition::Prefix(prefix.into()));
    ListSource::Query(Query {
        sort: sort.unwrap_or_default(),
        ..Query::new(Table::Things, domain)
    })
}

/// Reads a live thing that the caller can see.
pub async fn get<N: CanRead>(access: &Access<N>, thing: &Name) -> Result<Stored<Thing>> {
    let key = Thing::key(access.domain_name(), thing);
    let found: Stored<Thing> = entity::load(access.store(), &key).await?;
    access.require_visible(&found.value)?;
    Ok(access.shown_thing(found))
}

/// Applies `change` to the thing. If another request changes the thing meanwhile, `change` runs again.
pub async fn update(
    access: &Access<EditThing>,
    thing: &Name,
    change: impl Change<Thing>,
) -> Result<Stored<Thing>> {
    // A change of retention stores a permanent cut-off, so it must not be computed from a cached domain.
    let domain = access.current_domain().await?;
    let store = access.store();
    retry_on_conflict(|| async {
        let old = entity::load(store, &Thing::key(access.domain_name(), thing)).await?;
        let (new, writes) = prepare_update(access, &domain, &old, &change).await?;
        let is_committed = store.commit(writes).await?;
        Ok(Attempt::done_if(is_committed, new))
    })
    .await
}

/// Checks a change to `old`, and returns the changed thing as the caller sees it, with the writes that store it.
/// Nothing is written yet.
pub async fn prepare_update(
    access: &Access<EditThing>,
    domain: &Stored<Domain>,
    old: &Stored<Thing>,
    change: &impl Change<Thing>,
) -> Result<(Stored<Thing>, Vec<Write>)> {
    let value = access.apply_change(old, change)?;
    retention::check_confirmed(
        old.value.retention,
        value.retention,
        value.confirm_retention,
    )?;
    // Both versions include `extra`, so that the audit log records removals from it.
    let mut new = old.next_version(value)?.with_extra_shown(true);
    let old = old.clone().with_extra_shown(true);
    let mut writes = retention::on_thing_change(domain, &old, &mut new, access.now())?;
    writes.extend(on_thing_change(access, domain, &old, &mut new)?);
    let changes = [ThingChange {
        old: Some(&old.value),
        new: Some(&new.value),
    }];
    writes.extend(aliases::index_writes(access.store(), domain, &changes).await?);
    writes.push(new.conditional_put(Some(&old)));
    Ok((access.shown_thing(new.with_extra_shown(false)), writes))
}

/// Updates the alert timestamps in `new`. Returns the audit entry and the rule review to commit with the change.
pub fn on_thing_change<N>(
    access: &Access<N>,
    domain: &Stored<Domain>,
    old: &Stored<Thing>,
    new: &mut Stored<Thing>,
) -> Result<Vec<Write>> {
    if old.value.name != new.value.name {
        *new = mark_named_by_user(new.clone());
    }
    let review = rule_reviews::on_thing_change(domain, old, new, access.now())?;
    let log = access.audit_log();
    let entry = log.change_entry("thing", &old.value.thing, Some(old), Some(new))?;
    Ok(review.into_iter().chain(entry).collect())
}

/// Marks the thing as deleted, unless `precondition` fails. A job then purges its readings and keys.
pub async fn delete(
    access: &Access<Edit>,
    thing: &Name,
    precondition: impl Fn(&Stored<Thing>) -> Result<()>,
) -> Result<()> {
    let store = access.store();
    retry_on_conflict(|| async {
        let old = entity::load(store, &Thing::key(access.domain_name(), thing)).await?;
        precondition(&old)?;
        let log = access.audit_log();
        let entry = log.action_entry("thing.deleted", thing, &Value::Null, &Value::Null)?;
        let changes = [ThingChange {
            old: Some(&old.value),
            new: None,
        }];
        let mut writes = aliases::index_writes(store, &access.domain, &changes).await?;
        writes.push(entry);
        deletion::try_delete(store, &old, &purge_task(&old), writes).await
    })
    .await
}

/// The job that purges the thing once it is marked as deleted.
pub fn purge_task(thing: &Stored<Thing>) -> PurgeThing {
    PurgeThing {
        domain: thing.value.domain.clone(),
        thing: thing.value.thing.clone(),
        id: thing.id().to_owned(),
    }
}
