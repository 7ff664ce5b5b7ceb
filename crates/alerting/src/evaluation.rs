//! One rule and one thing, read consistently, and the moves that can be made from there.
//!
//! A move is one transaction with its deliveries, on condition that the watch is as it was read. If another worker
//! was first it changes nothing. Either way, read the case again.

mod late;

use jiff::Timestamp;
use serde_json::Value;
use shared::{
    access::System,
    jobs::{self, Task},
    metrics::skew::is_from_wrong_clock,
    models::{Domain, Thing, marks},
};
use store::{
    Error, Key, Name, ReadConsistency, Result, Stored, Write, random_hex,
    records::{self, DomainRecords, Versioned},
    schema::Table,
};

use crate::{
    Alert, ArrivalRun, CloseReason, CoveredThing, Delivery, Notice, NoticeKind, Rule, RuleState,
    RuleTimer,
    history::{self, AlertState, StoredAlert},
    rule_state, rules,
};

pub use self::late::Breach;

/// An alert remembers this many channels, however often its rule's change.
const MAX_NOTIFIED_CHANNELS: usize = 40;

pub struct Evaluation {
    system: System,
    records: DomainRecords,
    domain: Stored<Domain>,
    names: (Name, Name),
    thing: Option<Stored<Thing>>,
    rule: Option<rules::StoredRule>,
    pub state: RuleState,
    stored_state: Versioned<RuleState>,
    firing: Option<(StoredAlert, Versioned<StoredAlert>)>,
}

pub struct ApplicableRule<'a> {
    pub rule: &'a Rule,
    pub thing: CoveredThing,
}

/// The moment that a state changes.
pub struct Transition {
    /// When what led to it began.
    pub since: Timestamp,
    /// The time that the alert shows.
    pub at: Timestamp,
    /// The same moment among the readings. It is earlier than `at` if the sender's clock is slow.
    pub reading_time: Timestamp,
    pub value: Option<series::Value>,
}

impl Transition {
    pub fn new(since: Timestamp, at: Timestamp, value: Option<series::Value>) -> Self {
        Self {
            since,
            at,
            reading_time: at,
            value,
        }
    }

    fn json(&self) -> Option<Value> {
        self.value
            .as_ref()
            .map(|value| serde_json::to_value(value).unwrap_or_default())
    }
}

impl Evaluation {
    /// `None` if the domain is gone, whose purge takes all of it.
    pub async fn read(
        system: &System,
        domain: &Name,
        rule: &Name,
        thing: &Name,
    ) -> Result<Option<Self>> {
        let store = system.store();
        let sort = rule_state::sort_key(rule, thing);
        let records = [rules::sort_key(rule), sort.clone()]
            .map(|sort| Key::new(Table::Records, domain, &sort));
        let keys = [
            Domain::key(domain),
            Thing::key(domain, thing),
            records[0].clone(),
            records[1].clone(),
        ];
        let mut found = store
            .get_many(keys.to_vec(), ReadConsistency::Consistent)
            .await?;
        let [domain, thing_item, rule_item, watch] = keys.map(|key| found.remove(&key));
        let Some(domain) = domain
            .and_then(Stored::<Domain>::decode)
            .filter(Stored::is_live)
        else {
            return Ok(None);
        };
        let shelf = Domain::records(store, &domain);
        let slot = shelf.versioned::<RuleState>(&sort, watch.as_deref())?;
        let mut watch = slot
            .value
            .clone()
            .unwrap_or_default()
            .without_future_times(store.now());
        let mut firing = None;
        if let Some(id) = &watch.alert {
            let alert = shelf.get::<StoredAlert>(history::sort_key(id)).await?;
            firing = alert
                .value
                .clone()
                .filter(|stored| stored.alert.state == AlertState::Firing)
                .map(|stored| (stored, alert));
        }
        watch.alert = watch.alert.filter(|_| firing.is_some());
        Ok(Some(Self {
            system: system.clone(),
            rule: rule_item
                .map(|item| shelf.decode(&item))
                .transpose()?
                .flatten(),
            thing: thing_item.and_then(Stored::decode),
            names: (rule.clone(), thing.clone()),
            records: shelf,
            domain,
            state: watch,
            stored_state: slot,
            firing,
        }))
    }

    /// The rule and its thing, or why the one no longer applies to the other.
    pub fn coverage(&self) -> Result<ApplicableRule<'_>, CloseReason> {
        let firing = self.firing.as_ref().map(|(stored, _)| stored);
        let is_same = |thing: &&Stored<Thing>| {
            thing.is_live() && firing.is_none_or(|stored| stored.belongs_to(thing))
        };
        let thing = self
            .thing
            .as_ref()
            .filter(is_same)
            .ok_or(CloseReason::ThingDeleted)?;
        let rules::StoredRule { rule, changed } =
            self.rule.as_ref().ok_or(CloseReason::RuleDeleted)?;
        let ends = [
            (self.domain.value.suspended, CloseReason::DomainSuspended),
            (thing.value.disabled, CloseReason::ThingDisabled),
            (!rule.covers(&thing.value), CloseReason::NotCovered),
            (
                firing.is_some_and(|stored| stored.alert.condition != rule.condition()),
                CloseReason::RuleChanged,
            ),
        ];
        match ends.into_iter().find(|(has_ended, _)| *has_ended) {
            Some((_, reason)) => Err(reason),
            None => Ok(ApplicableRule {
                rule,
                thing: CoveredThing::new(
                    &self.records,
                    &self.domain,
                    thing.clone(),
                    rule,
                    *changed,
                ),
            }),
        }
    }

    /// Whether the thing was restored from a backup and has not reported since. Its alerts can only be closed.
    pub fn is_paused(&self) -> bool {
        self.thing
            .as_ref()
            .is_some_and(|thing| marks::is_paused(&self.domain, thing))
    }

    /// When the next reminder is due.
    pub fn next_reminder_at(&self, rule: &Rule) -> Option<Timestamp> {
        let (stored, _) = self
            .firing
            .as_ref()
            .filter(|(stored, _)| stored.alert.acked_by.is_none())?;
        let now = self.records.store.now();
        let repeat = rule.repeat_interval()?;
        Some(if is_from_wrong_clock(stored.notified_at, now) {
            now
        } else {
            stored.notified_at + repeat
        })
    }

    /// Of the alert that is firing.
    pub fn fired_at(&self) -> Option<Timestamp> {
        self.firing
            .as_ref()
            .map(|(stored, _)| stored.alert.fired_at)
    }

    fn new_alert(&self, covered: &ApplicableRule<'_>, turn: &Transition) -> Result<StoredAlert> {
        let ApplicableRule {
            rule,
            thing: covered_thing,
        } = covered;
        let store = &self.records.store;
        let id: Name = format!("{}-{}", records::sortable_time(turn.at), random_hex::<6>())
            .parse()
            .map_err(Error::Storage)?;
        let alert = Alert {
            id,
            domain: self.records.domain.clone(),
            rule: self.names.0.clone(),
            thing: self.names.1.clone(),
            state: AlertState::Firing,
            condition: rule.condition(),
            field: rule.field.clone(),
            since: turn.since,
            fired_at: turn.at,
            value: turn.json().unwrap_or_default(),
            resolved_at: None,
            reason: None,
            acked_by: None,
            acked_at: None,
            note: None,
            note_by: None,
            late: false,
        };
        let thing_id = covered_thing.readings.thing_id().to_owned();
        Ok(StoredAlert {
            alert,
            thing_id,
            previous: self.state.previous.clone(),
            notified_channels: rule.channels.clone(),
            notified_at: store.now(),
            reminders: 0,
            ended: None,
        })
    }

    pub async fn fire(&self, covered: &ApplicableRule<'_>, turn: Transition) -> Result<()> {
        let ApplicableRule {
            rule,
            thing: covered_thing,
        } = covered;
        let stored = self.new_alert(covered, &turn)?;
        let id = stored.alert.id.clone();
        let mut writes = stored.save_writes(
            &self.records,
            &self.records.versioned(&history::sort_key(&id), None)?,
        )?;
        // A thing's purge makes its last pass sooner than a worker must end.
        writes.extend(
            self.thing
                .iter()
                .map(|thing| Write::check(thing.key(), thing.live_condition())),
        );
        let watch = RuleState {
            alert: Some(id),
            from: Some(turn.reading_time),
            effective_since: Some(covered_thing.effective_since),
            ..self.state.clone()
        };
        writes.push(self.stored_state.put(&watch, None)?);
        self.commit(
            writes,
            self.deliveries(NoticeKind::Fired, &stored, &rule.channels, None),
        )
        .await
    }

    pub async fn resolve(&self, covered: &ApplicableRule<'_>, turn: Transition) -> Result<()> {
        self.end(
            self.not_firing_write(turn.reading_time, Some(covered.thing.effective_since))?,
            turn,
            None,
        )
        .await
    }

    fn not_firing_write(&self, at: Timestamp, floor: Option<Timestamp>) -> Result<Write> {
        self.stored_state.put(
            &RuleState {
                alert: None,
                previous: self.state.alert.clone(),
                from: Some(at),
                effective_since: floor,
                ..self.state.clone()
            },
            None,
        )
    }

    /// Ends any alert, and forgets the watch if its rule or thing is gone. Returns `false` if there was nothing to do.
    pub async fn close(&self, reason: CloseReason) -> Result<bool> {
        let now = self.records.store.now();
        let watch = match reason {
            CloseReason::RuleDeleted | CloseReason::ThingDeleted
                if self.stored_state.value.is_some() =>
            {
                self.stored_state.delete()
            }
            _ if self.firing.is_some() => self.not_firing_write(now, None)?,
            _ => return Ok(false),
        };
        self.end(watch, Transition::new(now, now, None), Some(reason))
            .await
            .map(|()| true)
    }

    async fn end(&self, watch: Write, turn: Transition, reason: Option<CloseReason>) -> Result<()> {
        let Some((old, slot)) = &self.firing else {
            return self.commit(vec![watch], Vec::new()).await;
        };
        let resolved_at = Some(turn.at.max(old.alert.fired_at));
        let alert = Alert {
            state: AlertState::Resolved,
            resolved_at,
            reason,
            ..old.alert.clone()
        };
        let stored = StoredAlert {
            alert,
            ended: Some(turn.reading_time),
            ..old.clone()
        };
        // An alert from a backup has told no channel here.
        let channels = self
            .rule
            .as_ref()
            .filter(|_| stored.notified_channels.is_empty())
            .map_or(&stored.notified_channels, |stored| &stored.rule.channels);
        let deliveries = self.deliveries(
            NoticeKind::Resolved,
            &stored,
            channels,
            turn.json().as_ref(),
        );
        self.commit(
            [stored.save_writes(&self.records, slot)?, vec![watch]].concat(),
            deliveries,
        )
        .await
    }

    pub async fn remind(&self, rule: &Rule) -> Result<()> {
        let Some((old, slot)) = &self.firing else {
            return Ok(());
        };
        let told = rule
            .channels
            .iter()
            .chain(&old.notified_channels)
            .take(MAX_NOTIFIED_CHANNELS)
            .cloned()
            .collect();
        let stored = StoredAlert {
            notified_channels: told,
            notified_at: self.records.store.now(),
            reminders: old.reminders + 1,
            ..old.clone()
        };
        self.commit(
            stored.save_writes(&self.records, slot)?,
            self.deliveries(NoticeKind::Reminder, &stored, &rule.channels, None),
        )
        .await
    }

    /// Has the case looked at again by `due`. Returns `false` if another worker has changed it meanwhile.
    pub async fn schedule_timer(&self, due: Timestamp) -> Result<bool> {
        let store = &self.records.store;
        if self
            .state
            .timer
            .is_some_and(|timer| store.now() < timer && timer <= due)
        {
            return Ok(true);
        }
        let (rule, thing) = self.names.clone();
        let job = jobs::queue(
            &RuleTimer {
                domain: self.records.domain.clone(),
                rule,
                thing,
            },
            due,
        )?;
        store
            .commit(vec![
                self.stored_state.put(
                    &RuleState {
                        timer: Some(due),
                        ..self.state.clone()
                    },
                    None,
                )?,
                job,
            ])
            .await
    }

    /// Returns `false` if another worker has changed the watch meanwhile.
    pub async fn save_arrivals(&self, arrivals: ArrivalRun) -> Result<bool> {
        self.records
            .store
            .write(self.stored_state.put(
                &RuleState {
                    arrivals: Some(arrivals),
                    ..self.state.clone()
                },
                None,
            )?)
            .await
    }

    fn notice(&self, kind: NoticeKind, stored: &StoredAlert, latest: Option<&Value>) -> Notice {
        let place = (
            &self.domain.value,
            self.thing.as_ref().map(|thing| &thing.value),
        );
        Notice::for_alert(
            kind,
            stored.reminders,
            &stored.alert,
            place,
            latest,
            self.records.store.now(),
        )
    }

    fn deliveries<'a>(
        &self,
        kind: NoticeKind,
        stored: &StoredAlert,
        channels: impl IntoIterator<Item = &'a Name>,
        latest: Option<&Value>,
    ) -> Vec<Delivery> {
        self.deliveries_of(&self.notice(kind, stored, latest), stored, channels)
    }

    fn deliveries_of<'a>(
        &self,
        notice: &Notice,
        stored: &StoredAlert,
        channels: impl IntoIterator<Item = &'a Name>,
    ) -> Vec<Delivery> {
        if self.is_paused() {
            return Vec::new();
        }
        let DomainRecords {
            domain, domain_id, ..
        } = &self.records;
        let delivery = |channel: &Name| Delivery {
            domain: domain.clone(),
            domain_id: domain_id.clone(),
            channel: channel.clone(),
            alert: stored.alert.id.clone(),
            previous: stored.previous.clone(),
            notice: notice.clone(),
            recipient: None,
        };
        channels.into_iter().map(delivery).collect()
    }

    async fn commit(&self, writes: Vec<Write>, deliveries: Vec<Delivery>) -> Result<()> {
        self.try_commit(writes, deliveries).await.map(drop)
    }

    /// Returns whether every condition held.
    async fn try_commit(&self, mut writes: Vec<Write>, deliveries: Vec<Delivery>) -> Result<bool> {
        let store = &self.records.store;
        for delivery in &deliveries {
            writes.push(jobs::queue(delivery, store.now())?);
        }
        let is_applied = store.commit(writes).await?;
        if is_applied {
            self.system.mark_urgent(deliveries.iter().map(Task::name));
        }
        Ok(is_applied)
    }
}
