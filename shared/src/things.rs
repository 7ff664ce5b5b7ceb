//! The things table.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use series::{InputError, InputLocation};
use store::{
    Backoff, Change, Error, Name, Page, PageRequest, Query, ReadConsistency, Result,
    SortKeyCondition, Store, Stored, Write, entity,
    pagination::{self, ListSource},
    schema::Table,
};

use crate::{
    access::{Access, Edit, View},
    deletion, id_records, jobs,
    metrics::layout,
    models::{Domain, Label, Secret, Thing},
    retention, rule_reviews,
    tasks::{FindRows, PurgeThing},
    thing_keys::first_thing_key,
};

/// The first version of a thing.
pub fn new_stored<N>(access: &Access<N>, thing: Thing) -> Result<Stored<Thing>> {
    Ok(rule_reviews::mark_enabled(
        retention::new_thing(&access.domain, thing)?,
        access.now(),
    ))
}

/// Creates the things, with a key for each if asked. All are checked before any is written.
pub async fn create(
    access: &Access<Edit>,
    things: Vec<Thing>,
    with_keys: bool,
) -> Result<Vec<(Stored<Thing>, Option<Secret>)>> {
    let store = access.store();
    let several = things.len() > 1;
    let mut new = Vec::new();
    let mut flaws = Vec::new();
    let mut names = BTreeSet::new();
    for (index, thing) in things.into_iter().enumerate() {
        if !names.insert(thing.thing.clone()) {
            flaws.push(
                InputError::for_field("thing", format!("`{}` is listed twice", thing.thing))
                    .at(InputLocation::Index(index)),
            );
        }
        match new_stored(
            access,
            Thing {
                domain: access.domain_name().clone(),
                ..thing
            },
        ) {
            Ok(thing) => new.push((thing, with_keys.then(Secret::for_thing))),
            Err(Error::Invalid(own)) if several => flaws.extend(
                own.into_iter()
                    .map(|flaw| flaw.at(InputLocation::Index(index))),
            ),
            Err(Error::TooLarge(detail)) if several => {
                return Err(Error::TooLarge(format!("index {index}: {detail}")));
            }
            Err(error) => return Err(error),
        }
    }
    if !flaws.is_empty() {
        return Err(Error::Invalid(flaws));
    }
    require_unused_names(store, &new).await?;
    layout::require_unclaimed_partitions(
        store,
        access.domain_name(),
        Vec::from_iter(names.clone()),
    )
    .await?;
    // A transaction holds 100 items. A thing comes with its entry in the log, and may come with a key and
    // an id record.
    let size = if with_keys { 25 } else { 33 };
    for (done, batch) in new
        .chunks(size)
        .enumerate()
        .map(|(index, batch)| (index * size, batch))
    {
        insert(access, batch).await.map_err(|error| match error {
            _ if done == 0 => error,
            Error::Conflict { code, detail } => Error::Conflict {
                code,
                detail: partly(&detail, done),
            },
            Error::Unavailable(detail) => Error::Unavailable(partly(&detail, done)),
            _ => error,
        })?;
    }
    queue_find_rows(store, access.domain_name(), Vec::from_iter(names)).await;
    Ok(new)
}

fn partly(cause: &str, done: usize) -> String {
    format!(
        "{cause}. The first {done} things were created; any keys for them are lost, so issue new ones"
    )
}

async fn insert(access: &Access<Edit>, batch: &[(Stored<Thing>, Option<Secret>)]) -> Result<()> {
    let store = access.store();
    let without_key = Vec::from_iter(
        batch
            .iter()
            .filter(|(_, secret)| secret.is_none())
            .map(|(thing, _)| thing),
    );
    let mut writes = id_records::replace_stale(store, &without_key).await?;
    for (thing, secret) in batch {
        let mut created = json!(thing);
        created["key"] = json!(secret.as_ref().map(Secret::id));
        writes.push(access.audit_log().action_entry(
            "thing.created",
            &thing.value.thing,
            &Value::Null,
            &created,
        )?);
        writes.push(thing.conditional_put(None));
        if let Some(secret) = secret {
            writes.extend(first_thing_key(access, thing, secret)?);
        }
    }
    let mut backoff = Backoff::default();
    while !store.commit(writes.clone()).await? {
        require_unused_names(store, batch).await?;
        backoff.wait().await?;
    }
    Ok(())
}

async fn require_unused_names(
    store: &Store,
    new: &[(Stored<Thing>, Option<Secret>)],
) -> Result<()> {
    let mut found = store
        .get_many(
            new.iter().map(|(thing, _)| thing.key()).collect(),
            ReadConsistency::Consistent,
        )
        .await?;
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

/// By name: those that start with `prefix` and have all of `labels`.
pub async fn list(
    access: &Access<View>,
    prefix: Option<&Name>,
    labels: &[Label],
    request: &PageRequest,
) -> Result<Page<Stored<Thing>>> {
    let sort = prefix.map_or(SortKeyCondition::All, |prefix| {
        SortKeyCondition::Prefix(prefix.to_string())
    });
    if request
        .after
        .as_ref()
        .zip(prefix)
        .is_some_and(|(after, prefix)| !after.starts_with(&**prefix))
    {
        return Err(Error::malformed("cursor", "this cursor is of another list"));
    }
    let source = ListSource::Query(Query {
        sort,
        ..Query::new(Table::Things, access.domain_name())
    });
    pagination::list_entities(access.store(), source, request, |thing| {
        labels.iter().all(|label| label.matches(thing))
    })
    .await
}

pub async fn get(access: &Access<View>, thing: &Name) -> Result<Stored<Thing>> {
    entity::load(access.store(), &Thing::key(access.domain_name(), thing)).await
}

pub async fn update(
    access: &Access<Edit>,
    thing: &Name,
    change: impl Change<Thing>,
) -> Result<Stored<Thing>> {
    // Not the cached domain: the floor that a change of retention leaves is there for good.
    let domain = access.current_domain().await?;
    let checked = |old: &Stored<Thing>| {
        let new = change(old)?;
        retention::check_confirmed(old.value.retention, new.retention, new.confirm_retention)?;
        Ok(new)
    };
    let complete = |old: &_, new: &mut _| {
        let mut writes = retention::on_thing_change(&domain, old, new, access.now())?;
        writes.extend(on_thing_change(access, &domain, old, new)?);
        Ok(writes)
    };
    entity::update(
        access.store(),
        &Thing::key(access.domain_name(), thing),
        checked,
        complete,
    )
    .await
}

/// Amends a thing's next version, and returns what goes with any change to it.
pub fn on_thing_change<N>(
    access: &Access<N>,
    domain: &Stored<Domain>,
    old: &Stored<Thing>,
    new: &mut Stored<Thing>,
) -> Result<Vec<Write>> {
    let review = rule_reviews::on_thing_change(domain, old, new, access.now())?;
    Ok(review
        .into_iter()
        .chain(
            access
                .audit_log()
                .change_entry("thing", &old.value.thing, Some(old), Some(new))?,
        )
        .collect())
}

pub async fn delete(
    access: &Access<Edit>,
    thing: &Name,
    allow: impl Fn(&Stored<Thing>) -> Result<()>,
) -> Result<()> {
    let doom = |old: &Stored<Thing>| {
        allow(old)?;
        Ok((
            purge_task(old),
            Some(access.audit_log().action_entry(
                "thing.deleted",
                thing,
                &Value::Null,
                &Value::Null,
            )?),
        ))
    };
    deletion::delete(
        access.store(),
        &Thing::key(access.domain_name(), thing),
        doom,
    )
    .await
}

/// The job that purges the thing once it is marked as deleted.
pub fn purge_task(thing: &Stored<Thing>) -> PurgeThing {
    let Thing {
        domain,
        thing: name,
        ..
    } = &thing.value;
    PurgeThing {
        domain: domain.clone(),
        thing: name.clone(),
        id: thing.id().to_owned(),
    }
}

/// Has the worker look for rows that a script wrote before these things were created. The things exist
/// by now, so a failure is only logged: the script's next row, or a rebuild, has the same effect.
async fn queue_find_rows(store: &Store, domain: &Name, names: Vec<Name>) {
    let dotted = names.into_iter().filter(|name| name.contains('.'));
    let jobs = dotted.map(|thing| {
        jobs::queue(
            &FindRows {
                domain: domain.clone(),
                thing,
            },
            store.now(),
        )
    });
    let queued = match jobs.collect::<Result<Vec<_>>>() {
        Ok(jobs) => store.write_each(jobs).await,
        Err(error) => Err(error),
    };
    if let Err(error) = queued {
        tracing::warn!(%error, "could not queue the search for new things' earlier rows");
    }
}
