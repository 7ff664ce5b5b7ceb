//! Alerts: listing and acknowledging them, bringing them back from a backup, and purging them.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use series::{Range, time::just_after};
use shared::{
    access::{Access, Admin, Caller, Respond, View},
    domains, jobs, metrics,
    models::{Domain, Thing, marks},
};
use store::{
    Backoff, Error, Key, Name, Page, PageItem, PageRequest, Query, ReadConsistency, Result,
    SortKeyCondition, Store, Stored, Write,
    entity::check_length,
    records::{self, DomainRecords, HISTORY_TTL, Versioned},
    schema::Table,
};
use utoipa::ToSchema;

use crate::{RuleState, RuleTimer, rule_state};

const ALERT: &str = "alert#";
const FIRING: &str = "firing#";
const RAISED: &str = "raised#";
const MAX_NOTE_CHARS: usize = 1_000;
/// A restored alert that is firing ends after this, unless its rule has been restored too.
const RULE_EXPECTED: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AlertState {
    Firing,
    Resolved,
}

/// Why an alert ended, other than by all being well.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = AlertReason)]
pub enum CloseReason {
    RuleChanged,
    RuleDeleted,
    NotCovered,
    ThingDisabled,
    ThingDeleted,
    DomainSuspended,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Alert {
    pub id: Name,
    pub domain: Name,
    pub rule: Name,
    pub thing: Name,
    pub state: AlertState,
    /// What the rule held to be wrong, such as `temp above 8`.
    pub condition: String,
    pub field: Option<String>,
    /// The time of the first wrong value, or of the last reading before a silence.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// When it had lasted long enough.
    #[schema(value_type = String, format = DateTime)]
    pub fired_at: Timestamp,
    /// The value when it fired. Null for a silence.
    #[serde(default)]
    pub value: Value,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub resolved_at: Option<Timestamp>,
    pub reason: Option<CloseReason>,
    /// A username, or `key:ID`. Keys below `admin` get `(user)` in place of a username.
    pub acked_by: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub acked_at: Option<Timestamp>,
    /// What a responder wrote when acknowledging it.
    pub note: Option<String>,
    /// Who wrote the note: a username, or `key:ID`.
    pub note_by: Option<String>,
    /// Whether it was already over when its readings arrived.
    #[serde(default)]
    pub late: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredAlert {
    pub alert: Alert,
    pub thing_id: String,
    /// The alert before it, of the same rule and thing.
    pub previous: Option<Name>,
    /// The channels that have heard of it, and so must hear of its end.
    #[serde(rename = "told")]
    pub notified_channels: BTreeSet<Name>,
    #[serde(rename = "told_at")]
    pub notified_at: Timestamp,
    pub reminders: u32,
    /// When it ended by the readings' own times, which differ from `resolved_at` if the sender's clock is slow.
    pub ended: Option<Timestamp>,
}

impl Alert {
    fn hide_usernames_from(&mut self, caller: &Caller) {
        for actor in [&mut self.acked_by, &mut self.note_by]
            .into_iter()
            .flatten()
        {
            if !caller.can_see_usernames() && !actor.starts_with("key:") {
                *actor = "(user)".into();
            }
        }
    }
}

pub(crate) fn sort_key(id: &str) -> String {
    format!("{ALERT}{id}")
}

impl StoredAlert {
    /// A thing whose item another tool has overwritten has no id, and is still the same thing.
    pub fn belongs_to(&self, thing: &Stored<Thing>) -> bool {
        thing.id().is_empty() || thing.id() == self.thing_id
    }

    /// The writes that make this the alert in `slot`.
    pub fn save_writes(
        &self,
        records: &DomainRecords,
        slot: &Versioned<Self>,
    ) -> Result<Vec<Write>> {
        let Alert {
            id, thing, state, ..
        } = &self.alert;
        let firing = format!("{FIRING}{id}");
        let keep = (*state == AlertState::Resolved).then_some(HISTORY_TTL);
        let copy = if keep.is_none() {
            records.put(&firing, self, None)?
        } else {
            Write::delete(records.key(&firing))
        };
        Ok(vec![
            slot.put(self, keep)?,
            copy,
            records.put(&format!("{RAISED}{thing}#{id}"), &(), keep)?,
        ])
    }
}

/// Without those of deleted things, which their purge may not have got to yet.
async fn of_live_things(
    records: &DomainRecords,
    found: Vec<PageItem<StoredAlert>>,
) -> Result<Vec<PageItem<Alert>>> {
    let key = |stored: &StoredAlert| Thing::key(&records.domain, &stored.alert.thing);
    let things = records
        .store
        .get_many(
            found.iter().map(|listed| key(&listed.item)).collect(),
            ReadConsistency::Consistent,
        )
        .await?;
    let is_shown = |stored: &StoredAlert| {
        let thing = things
            .get(&key(stored))
            .cloned()
            .and_then(Stored::<Thing>::decode);
        thing.is_some_and(|thing| thing.is_live() && stored.belongs_to(&thing))
    };
    let shown = found.into_iter().filter(|listed| is_shown(&listed.item));
    Ok(shown
        .map(|PageItem { position, item }| PageItem {
            position,
            item: item.alert,
        })
        .collect())
}

#[derive(Default)]
pub struct AlertFilter {
    pub state: Option<AlertState>,
    pub rule: Option<Name>,
    pub thing: Option<Name>,
}

async fn page(
    records: &DomainRecords,
    range: Range,
    filter: &AlertFilter,
    request: &PageRequest,
) -> Result<Page<Alert>> {
    let kind = if filter.state == Some(AlertState::Firing) {
        FIRING
    } else {
        ALERT
    };
    let is_wanted = |alert: &Alert| {
        filter.state.is_none_or(|state| state == alert.state)
            && filter.rule.as_ref().is_none_or(|rule| *rule == alert.rule)
            && filter
                .thing
                .as_ref()
                .is_none_or(|thing| *thing == alert.thing)
    };
    let mut paginator = records.paginator(
        Query {
            backward: true,
            ..records.query(records::time_range_keys(kind, range))
        },
        request,
    )?;
    while let Some(mut found) = records.read_page::<_, StoredAlert>(&mut paginator).await? {
        found.retain(|listed| is_wanted(&listed.item.alert));
        paginator.extend(of_live_things(records, found).await?);
    }
    Ok(paginator.finish())
}

/// Those that fired in `range`, newest first.
pub async fn list(
    access: &Access<View>,
    range: Range,
    filter: &AlertFilter,
    request: &PageRequest,
) -> Result<Page<Alert>> {
    let mut page = page(&access.records(), range, filter, request).await?;
    page.items
        .iter_mut()
        .for_each(|listed| listed.item.hide_usernames_from(access.caller()));
    Ok(page)
}

/// What is firing, domain by domain. A position is `DOMAIN BEFORE/DOMAIN/POSITION IN IT`.
pub async fn list_firing_in_all_domains(
    caller: &Caller,
    request: &PageRequest,
) -> Result<Page<Alert>> {
    let mut parts = request
        .after
        .iter()
        .flat_map(|after| after.splitn(3, '/'))
        .map(str::to_owned);
    let mut before = parts.next().unwrap_or_default();
    let within = parts.next().zip(parts.next());
    let after = Some(before.clone()).filter(|before| !before.is_empty());
    let domains = domains::list(
        caller,
        &PageRequest {
            limit: 1_000,
            after,
        },
    )
    .await?;
    let filter = AlertFilter {
        state: Some(AlertState::Firing),
        ..AlertFilter::default()
    };
    let mut items = Vec::new();
    for PageItem {
        position: name,
        item: domain,
    } in domains.items
    {
        if items.len() >= request.limit || (caller.store().is_budget_spent() && !before.is_empty())
        {
            return Ok(Page {
                items,
                next: Some(before),
                unreadable: 0,
            });
        }
        if marks::may_have_rules(&domain) {
            let after = within
                .clone()
                .filter(|(domain, _)| *domain == name)
                .map(|(_, after)| after);
            let request = PageRequest {
                limit: request.limit - items.len(),
                after,
            };
            let mut found = page(
                &Domain::records(caller.store(), &domain),
                Range::ALL,
                &filter,
                &request,
            )
            .await?;
            found
                .items
                .iter_mut()
                .for_each(|listed| listed.item.hide_usernames_from(caller));
            let place = |position: String| format!("{before}/{name}/{position}");
            items.extend(
                found
                    .items
                    .into_iter()
                    .map(|PageItem { position, item }| PageItem {
                        position: place(position),
                        item,
                    }),
            );
            if let Some(next) = found.next {
                return Ok(Page {
                    items,
                    next: Some(place(next)),
                    unreadable: 0,
                });
            }
        }
        before = name;
    }
    Ok(Page {
        items,
        next: domains.next,
        unreadable: 0,
    })
}

/// The periods that a rule's alerts about a thing cover, by the readings' own times, back to at least `since`.
pub(crate) async fn covered_periods(
    records: &DomainRecords,
    rule: &Name,
    thing: &Name,
    since: Timestamp,
) -> Result<Vec<Range>> {
    let prefix = format!("{RAISED}{thing}#");
    let mut query = Query {
        backward: true,
        limit: 50,
        ..records.query(SortKeyCondition::Prefix(prefix.clone()))
    };
    let mut periods = Vec::new();
    loop {
        let page = records.store.query(&query).await?;
        let keys = page.items.iter().map(|item| {
            Key::from_item(Table::Records, item)
                .sort
                .replacen(&prefix, ALERT, 1)
        });
        let slots = records
            .get_many::<StoredAlert>(&Vec::from_iter(keys))
            .await?;
        let mut is_complete = false;
        for StoredAlert { alert, ended, .. } in slots.into_iter().filter_map(|slot| slot.value) {
            if alert.rule == *rule {
                let end = ended.or(alert.resolved_at).unwrap_or(Range::ALL.to);
                periods.push(Range {
                    from: alert.since,
                    to: end.max(just_after(alert.since)),
                });
                // One rule's alerts about one thing do not overlap, so all older ones ended before this one.
                is_complete |= alert.fired_at < since;
            }
        }
        query.after = page.next;
        if is_complete || query.after.is_none() {
            return Ok(periods);
        }
    }
}

/// Ends its reminders. The first to acknowledge stays on record, and so does the first note.
pub async fn acknowledge(access: &Access<Respond>, id: &Name, note: Option<&str>) -> Result<Alert> {
    check_length("note", note, MAX_NOTE_CHARS).map_err(|flaw| Error::Invalid(vec![flaw]))?;
    let note = note.filter(|note| !note.trim().is_empty());
    let records = access.records();
    let mut backoff = Backoff::default();
    loop {
        let slot = records.get::<StoredAlert>(sort_key(id)).await?;
        let mut stored = slot.value.clone().ok_or(Error::NotFound("alert"))?;
        if of_live_things(
            &records,
            vec![PageItem {
                position: String::new(),
                item: stored.clone(),
            }],
        )
        .await?
        .is_empty()
        {
            return Err(Error::NotFound("alert"));
        }
        let new_note = note.filter(|note| stored.alert.note.as_deref() != Some(*note));
        if stored.alert.acked_by.is_some() && new_note.is_none() {
            stored.alert.hide_usernames_from(access.caller());
            return Ok(stored.alert);
        }
        let actor = access.caller().token().actor();
        if let Some(note) = new_note {
            if stored.alert.note.is_some() {
                let detail = "this alert already has another note, which cannot be replaced".into();
                return Err(Error::Conflict {
                    code: "exists",
                    detail,
                });
            }
            stored.alert.note = Some(note.to_owned());
            stored.alert.note_by = Some(actor.clone());
        }
        stored.alert.acked_by.get_or_insert(actor);
        stored.alert.acked_at.get_or_insert(access.now());
        let mut writes = stored.save_writes(&records, &slot)?;
        let target = format!("{}: {} ({id})", stored.alert.thing, stored.alert.rule);
        let changes = new_note.map_or(Value::Null, |note| json!({"note": note}));
        writes.push(access.audit_log().action_entry(
            "alert.acknowledged",
            &target,
            &Value::Null,
            &changes,
        )?);
        if access.store().commit(writes).await? {
            stored.alert.hide_usernames_from(access.caller());
            return Ok(stored.alert);
        }
        backoff.wait().await?;
    }
}

/// Stores an alert of a backup, and notifies nobody. Returns `false` if it is there already.
pub async fn restore(access: &Access<Admin>, alert: &Alert) -> Result<bool> {
    access.caller().require_operator("restore an alert")?;
    let records = access.records();
    let now = access.now();
    let mut backoff = Backoff::default();
    if !Range::ALL.contains(alert.fired_at)
        || !alert
            .id
            .starts_with(&format!("{}-", records::sortable_time(alert.fired_at)))
    {
        return Err(Error::invalid(
            "id",
            "this is not the id of an alert with that `fired_at`",
        ));
    }
    if (alert.state == AlertState::Resolved) != alert.resolved_at.is_some() {
        return Err(Error::invalid(
            "resolved_at",
            "a resolved alert has this, and a firing one has not",
        ));
    }
    if serde_json::to_vec(alert).map_err(Error::storage)?.len() > 128 * 1024 {
        return Err(Error::TooLarge(
            "an alert takes at most 128 KiB as JSON".into(),
        ));
    }
    let thing_id = metrics::thing_access(access, &alert.thing)
        .await?
        .readings()
        .thing_id()
        .to_owned();
    let stored = StoredAlert {
        alert: alert.clone(),
        thing_id,
        previous: None,
        notified_channels: BTreeSet::new(),
        notified_at: now,
        reminders: 0,
        ended: None,
    };
    loop {
        let slot = records.get::<StoredAlert>(sort_key(&alert.id)).await?;
        if slot.value.is_some() {
            return Ok(false);
        }
        let watched = records
            .get::<RuleState>(rule_state::sort_key(&alert.rule, &alert.thing))
            .await?;
        let mut watch = watched.value.clone().unwrap_or_default();
        let mut writes = stored.save_writes(&records, &slot)?;
        watch.from = watch
            .from
            .max(Some(alert.resolved_at.unwrap_or(alert.fired_at).min(now)));
        if alert.state == AlertState::Firing {
            if watch.alert.replace(alert.id.clone()).is_some() {
                return Err(Error::Conflict {
                    code: "exists",
                    detail: "that rule is firing for that thing already".into(),
                });
            }
            let timer = RuleTimer {
                domain: alert.domain.clone(),
                rule: alert.rule.clone(),
                thing: alert.thing.clone(),
            };
            writes.push(jobs::queue(
                &timer,
                *watch.timer.insert(now + RULE_EXPECTED),
            )?);
        }
        writes.extend([
            watched.put(&watch, None)?,
            access.audit_log().action_entry(
                "alert.restored",
                &alert.id,
                &Value::Null,
                &Value::Null,
            )?,
        ]);
        if access.store().commit(writes).await? {
            return Ok(true);
        }
        backoff.wait().await?;
    }
}

/// Deletes a thing's alerts. Returns whether it got through them by `until`.
pub async fn purge_thing(store: &Store, thing: &Thing, until: Timestamp) -> Result<bool> {
    let prefix = format!("{RAISED}{}#", thing.thing);
    let mut query = Query {
        sort: SortKeyCondition::Prefix(prefix.clone()),
        limit: 200,
        ..Query::new(Table::Records, &thing.domain)
    };
    loop {
        let page = store.query(&query).await?;
        let pointers: Vec<Key> = page
            .items
            .iter()
            .map(|item| Key::from_item(Table::Records, item))
            .collect();
        let copies = |pointer: &Key| {
            [ALERT, FIRING].map(|kind| Key {
                sort: pointer.sort.replacen(&prefix, kind, 1),
                ..pointer.clone()
            })
        };
        store
            .delete_many(
                Table::Records,
                &Vec::from_iter(pointers.iter().flat_map(copies)),
            )
            .await?;
        store.delete_many(Table::Records, &pointers).await?;
        query.after = page.next;
        if query.after.is_none() || store.now() >= until {
            return Ok(query.after.is_none());
        }
    }
}
