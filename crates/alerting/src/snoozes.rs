//! Sets, reads, lists and ends the snoozes of a domain's things.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use series::time::parse_bound;
use shared::{
    access::{Access, Respond, View},
    jobs, metrics,
    models::{
        Domain, Thing,
        marks::{is_being_restored, may_have_rules},
    },
    tasks::ReviewRules,
};
use store::{
    Attempt, Error, Name, Page, PageItem, PageRequest, ReadConsistency, Result, SortKeyCondition,
    Store, Stored, Write,
    entity::check_length,
    named_record::{PutOutcome, update_version},
    retry_on_conflict,
};
use utoipa::ToSchema;

use crate::{
    alert::MAX_NOTE_CHARS,
    history::viewer::Viewer,
    snooze::{HAS_SNOOZES, SNOOZE_PREFIX, Snooze, StoredSnooze, sort_key},
};

const NOUN: &str = "snooze";
const MAX_DURATION: SignedDuration = SignedDuration::from_hours(31 * 24);
const MAX_ACTOR_CHARS: usize = 200;

/// The snooze to set.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSnooze {
    /// When notifications resume, at most 31 days from now: a time, or an offset such as `+2h`. A
    /// time without an offset is in the domain's time zone.
    #[schema(example = "+2h")]
    until: String,
    /// Why the thing is snoozed, in up to 1,000 characters.
    note: Option<String>,
    /// Ignored, except while an operator restores a backup.
    snoozed_by: Option<String>,
    /// Ignored, except while an operator restores a backup.
    #[schema(value_type = Option<String>, format = DateTime)]
    snoozed_at: Option<Timestamp>,
}

impl NewSnooze {
    /// Validates the request, and completes it with the caller and the time.
    fn to_snooze(
        &self,
        access: &Access<Respond>,
        domain: &Stored<Domain>,
        thing: &Name,
    ) -> Result<Snooze> {
        let now = access.now();
        check_length("note", self.note.as_deref(), MAX_NOTE_CHARS)
            .and(check_length(
                "snoozed_by",
                self.snoozed_by.as_deref(),
                MAX_ACTOR_CHARS,
            ))
            .map_err(|error| Error::Invalid(vec![error]))?;
        let until = parse_bound(&self.until, &domain.value.timezone, now)
            .map_err(|detail| Error::invalid("until", detail))?;
        let snooze = Snooze {
            thing: thing.clone(),
            until,
            note: self.note.clone().filter(|note| !note.trim().is_empty()),
            snoozed_by: access.caller().token().actor(),
            snoozed_at: now,
        };
        if until > now + MAX_DURATION {
            let detail = "a snooze lasts at most 31 days; for longer, disable the thing";
            return Err(Error::invalid("until", detail));
        }
        // A snooze can have ended since the backup was made.
        if is_being_restored(domain) && access.caller().require_operator("restore").is_ok() {
            return Ok(Snooze {
                snoozed_by: self.snoozed_by.clone().unwrap_or(snooze.snoozed_by),
                snoozed_at: self.snoozed_at.unwrap_or(now),
                ..snooze
            });
        }
        if until <= now {
            let detail = "this time has passed; give a later one, or an offset such as +2h";
            return Err(Error::invalid("until", detail));
        }
        if until > access.visible_times().to {
            return Err(Error::invalid("until", "your access ends before this time"));
        }
        Ok(snooze)
    }
}

/// Snoozes a thing, or changes its running snooze.
pub async fn put(
    access: &Access<Respond>,
    thing: &Name,
    new: &NewSnooze,
) -> Result<(Snooze, PutOutcome)> {
    let thing_access = metrics::thing_access(access, thing).await?;
    let thing = thing_access.readings().stored_thing();
    retry_on_conflict(|| async {
        let domain = access.current_domain().await?;
        let snooze = new.to_snooze(access, &domain, &thing.value.thing)?;
        let attempt = try_replace(access, &domain, thing, Some(&snooze)).await?;
        Ok(match attempt {
            Attempt::Done(outcome) => Attempt::Done((snooze, outcome)),
            Attempt::Conflict => Attempt::Conflict,
        })
    })
    .await
}

/// Ends a thing's snooze now.
pub async fn end(access: &Access<Respond>, thing: &Name) -> Result<()> {
    let thing_access = metrics::thing_access(access, thing).await?;
    let thing = thing_access.readings().stored_thing();
    retry_on_conflict(|| async {
        let domain = access.current_domain().await?;
        try_replace(access, &domain, thing, None).await
    })
    .await
    .map(drop)
}

/// Stores `new`, or ends the running snooze if `new` is `None`.
async fn try_replace(
    access: &Access<Respond>,
    domain: &Stored<Domain>,
    thing: &Stored<Thing>,
    new: Option<&Snooze>,
) -> Result<Attempt<PutOutcome>> {
    let now = access.now();
    let name = &thing.value.thing;
    let record = access.records().get::<StoredSnooze>(sort_key(name)).await?;
    let running = record
        .value
        .as_ref()
        .filter(|stored| stored.belongs_to(thing) && stored.is_running(now));
    let old = running.map(|stored| &stored.snooze);
    let snooze = match (new, old) {
        (Some(new), _) => new.clone(),
        (None, Some(old)) => Snooze {
            until: now,
            ..old.clone()
        },
        (None, None) => return Err(Error::NotFound(NOUN)),
    };
    let stored = StoredSnooze {
        snooze,
        thing_id: thing.id().to_owned(),
        began: running.map_or(now, |stored| stored.began),
    };
    let mut writes = vec![stored.save_write(&record, now)?];
    writes.extend(access.audit_log().change_entry(NOUN, name, old, new)?);
    writes.extend(queue_review(domain, name, now)?);
    if !domain.item.contains_key(HAS_SNOOZES) {
        writes.push(update_version(domain, HAS_SNOOZES, true));
    }
    let is_committed = access.store().commit(writes).await?;
    Ok(Attempt::done_if(
        is_committed,
        PutOutcome::from_previous(old),
    ))
}

/// Queues the evaluation that moves the timers of the thing's firing alerts to the snooze's end.
fn queue_review(domain: &Stored<Domain>, thing: &Name, now: Timestamp) -> Result<Option<Write>> {
    let review = ReviewRules {
        domain: domain.value.domain.clone(),
        thing: Some(thing.clone()),
    };
    may_have_rules(domain)
        .then(|| jobs::queue(&review, now))
        .transpose()
}

/// The thing's running snooze.
pub async fn get(access: &Access<View>, thing: &Name) -> Result<Snooze> {
    let thing_access = metrics::thing_access(access, thing).await?;
    let record = access
        .records()
        .get::<StoredSnooze>(sort_key(thing))
        .await?;
    record
        .value
        .and_then(|stored| shown(access, stored, thing_access.readings().stored_thing()))
        .ok_or(Error::NotFound(NOUN))
}

/// Lists the running snoozes in order of their things' names.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<Snooze>> {
    let records = access.records();
    let query = records.query(SortKeyCondition::Prefix(SNOOZE_PREFIX.into()));
    let paginator = records.paginator(query, request)?;
    let mut paginator = paginator.hiding_skipped_if(access.scope().is_some());
    let thing_key = |stored: &StoredSnooze| Thing::key(access.domain_name(), &stored.snooze.thing);
    while let Some(mut found) = records.read_page::<_, StoredSnooze>(&mut paginator).await? {
        found.retain(|listed| listed.item.is_running(access.now()));
        let keys = Vec::from_iter(found.iter().map(|listed| thing_key(&listed.item)));
        let mut things = records
            .store
            .get_many(keys, ReadConsistency::Consistent)
            .await?;
        for PageItem { position, item } in found {
            let thing = things
                .remove(&thing_key(&item))
                .and_then(Stored::<Thing>::decode);
            let snooze = thing.and_then(|thing| shown(access, item, &thing));
            paginator.extend(snooze.map(|item| PageItem { position, item }));
        }
    }
    Ok(paginator.finish())
}

/// The snooze as the caller may see it. `None` if it has ended, or is hidden from the caller.
fn shown(access: &Access<View>, stored: StoredSnooze, thing: &Stored<Thing>) -> Option<Snooze> {
    let is_visible = thing.is_live() && access.can_see(&thing.value) && access.sees_present();
    if !is_visible || !stored.belongs_to(thing) || !stored.is_running(access.now()) {
        return None;
    }
    let mut snooze = stored.snooze;
    let scope_start = access.visible_times().from;
    if snooze.snoozed_at < scope_start {
        snooze.snoozed_at = scope_start;
        snooze.note = None;
    }
    Viewer::of(access).hide_username(&mut snooze.snoozed_by);
    Some(snooze)
}

/// Gives a renamed thing the snooze that it had under its old name, unless it has a newer one.
pub async fn carry_over(
    store: &Store,
    domain: &Stored<Domain>,
    old: &Stored<Thing>,
    new: &Stored<Thing>,
) -> Result<()> {
    let records = Domain::records(store, domain);
    let Some(mut stored) = StoredSnooze::read(&records, domain, old).await? else {
        return Ok(());
    };
    stored.snooze.thing = new.value.thing.clone();
    stored.thing_id = new.id().to_owned();
    let record = records
        .get::<StoredSnooze>(sort_key(&new.value.thing))
        .await?;
    if !record.value.as_ref().is_some_and(|own| own.belongs_to(new)) {
        // A conflict means that someone has just snoozed the thing under its new name.
        store
            .write(stored.save_write(&record, store.now())?)
            .await?;
    }
    Ok(())
}
