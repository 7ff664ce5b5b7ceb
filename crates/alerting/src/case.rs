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
    Error, Freshness, Key, Name, Result, Stored, Write, random_hex,
    records::{self, Shelf, Slot},
    schema::Table,
};

use crate::{
    Alert, Arrivals, Delivery, Notice, Occasion, Reason, Rule, RuleTimer, Ward, Watch,
    history::{self, Filed, State},
    rules, watch,
};

pub use self::late::Breach;

/// An alert remembers this many channels, however often its rule's change.
const MOST_TOLD: usize = 40;

pub struct Case {
    system: System,
    shelf: Shelf,
    domain: Stored<Domain>,
    names: (Name, Name),
    thing: Option<Stored<Thing>>,
    rule: Option<rules::Filed>,
    pub watch: Watch,
    slot: Slot<Watch>,
    firing: Option<(Filed, Slot<Filed>)>,
}

pub struct Covered<'a> {
    pub rule: &'a Rule,
    pub ward: Ward,
}

/// The moment that a state changes.
pub struct Turn {
    /// When what led to it began.
    pub since: Timestamp,
    /// The time that the alert shows.
    pub at: Timestamp,
    /// The same moment among the readings. It is earlier than `at` if the sender's clock is slow.
    pub reading_time: Timestamp,
    pub value: Option<series::Value>,
}

impl Turn {
    pub fn new(since: Timestamp, at: Timestamp, value: Option<series::Value>) -> Self {
        Self { since, at, reading_time: at, value }
    }

    fn json(&self) -> Option<Value> {
        self.value.as_ref().map(|value| serde_json::to_value(value).unwrap_or_default())
    }
}

impl Case {
    /// `None` if the domain is gone, whose purge takes all of it.
    pub async fn read(system: &System, domain: &Name, rule: &Name, thing: &Name) -> Result<Option<Self>> {
        let (store, sort) = (system.store(), watch::sort_key(rule, thing));
        let records = [rules::sort_key(rule), sort.clone()].map(|sort| Key::new(Table::Records, domain, &sort));
        let keys = [Domain::key(domain), Thing::key(domain, thing), records[0].clone(), records[1].clone()];
        let mut found = store.get_many(keys.to_vec(), Freshness::Consistent).await?;
        let [domain, thing_item, rule_item, watch] = keys.map(|key| found.remove(&key));
        let Some(domain) = domain.and_then(Stored::<Domain>::decode).filter(Stored::is_live) else { return Ok(None) };
        let shelf = Domain::records(store, &domain);
        let slot = shelf.slot::<Watch>(&sort, watch.as_deref())?;
        let (mut watch, mut firing) = (slot.value.clone().unwrap_or_default().without_future_times(store.now()), None);
        if let Some(id) = &watch.alert {
            let alert = shelf.get::<Filed>(history::sort_key(id)).await?;
            firing = alert.value.clone().filter(|filed| filed.alert.state == State::Firing).map(|filed| (filed, alert));
        }
        watch.alert = watch.alert.filter(|_| firing.is_some());
        Ok(Some(Self {
            system: system.clone(),
            rule: rule_item.map(|item| shelf.decode(&item)).transpose()?.flatten(),
            thing: thing_item.and_then(Stored::decode),
            names: (rule.clone(), thing.clone()),
            shelf,
            domain,
            watch,
            slot,
            firing,
        }))
    }

    /// The rule and its thing, or why the one no longer applies to the other.
    pub fn covered(&self) -> Result<Covered<'_>, Reason> {
        let firing = self.firing.as_ref().map(|(filed, _)| filed);
        let is_same = |thing: &&Stored<Thing>| thing.is_live() && firing.is_none_or(|filed| filed.is_about(thing));
        let thing = self.thing.as_ref().filter(is_same).ok_or(Reason::ThingDeleted)?;
        let rules::Filed { rule, changed } = self.rule.as_ref().ok_or(Reason::RuleDeleted)?;
        let ends = [
            (self.domain.value.suspended, Reason::DomainSuspended),
            (thing.value.disabled, Reason::ThingDisabled),
            (!rule.covers(&thing.value), Reason::NotCovered),
            (firing.is_some_and(|filed| filed.alert.condition != rule.condition()), Reason::RuleChanged),
        ];
        match ends.into_iter().find(|(has_ended, _)| *has_ended) {
            Some((_, reason)) => Err(reason),
            None => Ok(Covered { rule, ward: Ward::new(&self.shelf, &self.domain, thing.clone(), rule, *changed) }),
        }
    }

    /// Whether the thing was restored from a backup and has not reported since. Its alerts can only be closed.
    pub fn is_paused(&self) -> bool {
        self.thing.as_ref().is_some_and(|thing| marks::is_paused(&self.domain, thing))
    }

    /// When the next reminder is due.
    pub fn reminder(&self, rule: &Rule) -> Option<Timestamp> {
        let (filed, _) = self.firing.as_ref().filter(|(filed, _)| filed.alert.acked_by.is_none())?;
        let now = self.shelf.store.now();
        let repeat = rule.repeat()?;
        Some(if is_from_wrong_clock(filed.told_at, now) { now } else { filed.told_at + repeat })
    }

    /// Of the alert that is firing.
    pub fn fired_at(&self) -> Option<Timestamp> {
        self.firing.as_ref().map(|(filed, _)| filed.alert.fired_at)
    }

    fn new_alert(&self, covered: &Covered<'_>, turn: &Turn) -> Result<Filed> {
        let (Covered { rule, ward }, store) = (covered, &self.shelf.store);
        let id: Name = format!("{}-{}", records::stamp(turn.at), random_hex::<6>()).parse().map_err(Error::Storage)?;
        let alert = Alert {
            id,
            domain: self.shelf.domain.clone(),
            rule: self.names.0.clone(),
            thing: self.names.1.clone(),
            state: State::Firing,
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
        let thing_id = ward.history.id().to_owned();
        Ok(Filed {
            alert,
            thing_id,
            previous: self.watch.previous.clone(),
            told: rule.channels.clone(),
            told_at: store.now(),
            reminders: 0,
            ended: None,
        })
    }

    pub async fn fire(&self, covered: &Covered<'_>, turn: Turn) -> Result<()> {
        let Covered { rule, ward } = covered;
        let filed = self.new_alert(covered, &turn)?;
        let id = filed.alert.id.clone();
        let mut writes = filed.save(&self.shelf, &self.shelf.slot(&history::sort_key(&id), None)?)?;
        // A thing's purge makes its last pass sooner than a worker must end.
        writes.extend(self.thing.iter().map(|thing| Write::check(thing.key(), thing.still_live())));
        let watch =
            Watch { alert: Some(id), from: Some(turn.reading_time), floor: Some(ward.floor), ..self.watch.clone() };
        writes.push(self.slot.put(&watch, None)?);
        self.commit(writes, self.deliveries(Occasion::Fired, &filed, &rule.channels, None)).await
    }

    pub async fn resolve(&self, covered: &Covered<'_>, turn: Turn) -> Result<()> {
        self.end(self.calmed(turn.reading_time, Some(covered.ward.floor))?, turn, None).await
    }

    fn calmed(&self, at: Timestamp, floor: Option<Timestamp>) -> Result<Write> {
        self.slot.put(
            &Watch { alert: None, previous: self.watch.alert.clone(), from: Some(at), floor, ..self.watch.clone() },
            None,
        )
    }

    /// Ends any alert, and forgets the watch if its rule or thing is gone. Returns `false` if there was nothing to do.
    pub async fn close(&self, reason: Reason) -> Result<bool> {
        let now = self.shelf.store.now();
        let watch = match reason {
            Reason::RuleDeleted | Reason::ThingDeleted if self.slot.value.is_some() => self.slot.delete(),
            _ if self.firing.is_some() => self.calmed(now, None)?,
            _ => return Ok(false),
        };
        self.end(watch, Turn::new(now, now, None), Some(reason)).await.map(|()| true)
    }

    async fn end(&self, watch: Write, turn: Turn, reason: Option<Reason>) -> Result<()> {
        let Some((old, slot)) = &self.firing else { return self.commit(vec![watch], Vec::new()).await };
        let resolved_at = Some(turn.at.max(old.alert.fired_at));
        let alert = Alert { state: State::Resolved, resolved_at, reason, ..old.alert.clone() };
        let filed = Filed { alert, ended: Some(turn.reading_time), ..old.clone() };
        // An alert from a backup has told no channel here.
        let channels =
            self.rule.as_ref().filter(|_| filed.told.is_empty()).map_or(&filed.told, |filed| &filed.rule.channels);
        let deliveries = self.deliveries(Occasion::Resolved, &filed, channels, turn.json().as_ref());
        self.commit([filed.save(&self.shelf, slot)?, vec![watch]].concat(), deliveries).await
    }

    pub async fn remind(&self, rule: &Rule) -> Result<()> {
        let Some((old, slot)) = &self.firing else { return Ok(()) };
        let told = rule.channels.iter().chain(&old.told).take(MOST_TOLD).cloned().collect();
        let filed = Filed { told, told_at: self.shelf.store.now(), reminders: old.reminders + 1, ..old.clone() };
        self.commit(filed.save(&self.shelf, slot)?, self.deliveries(Occasion::Reminder, &filed, &rule.channels, None))
            .await
    }

    /// Has the case looked at again by `due`. Returns `false` if another worker has changed it meanwhile.
    pub async fn wake_by(&self, due: Timestamp) -> Result<bool> {
        let store = &self.shelf.store;
        if self.watch.timer.is_some_and(|timer| store.now() < timer && timer <= due) {
            return Ok(true);
        }
        let (rule, thing) = self.names.clone();
        let job = jobs::queue(&RuleTimer { domain: self.shelf.domain.clone(), rule, thing }, due)?;
        store.commit(vec![self.slot.put(&Watch { timer: Some(due), ..self.watch.clone() }, None)?, job]).await
    }

    /// Returns `false` if another worker has changed the watch meanwhile.
    pub async fn note_arrivals(&self, arrivals: Arrivals) -> Result<bool> {
        self.shelf.store.write(self.slot.put(&Watch { arrivals: Some(arrivals), ..self.watch.clone() }, None)?).await
    }

    fn notice(&self, occasion: Occasion, filed: &Filed, latest: Option<&Value>) -> Notice {
        let place = (&self.domain.value, self.thing.as_ref().map(|thing| &thing.value));
        Notice::of(occasion, filed.reminders, &filed.alert, place, latest, self.shelf.store.now())
    }

    fn deliveries<'a>(
        &self,
        occasion: Occasion,
        filed: &Filed,
        channels: impl IntoIterator<Item = &'a Name>,
        latest: Option<&Value>,
    ) -> Vec<Delivery> {
        self.deliveries_of(&self.notice(occasion, filed, latest), filed, channels)
    }

    fn deliveries_of<'a>(
        &self,
        notice: &Notice,
        filed: &Filed,
        channels: impl IntoIterator<Item = &'a Name>,
    ) -> Vec<Delivery> {
        if self.is_paused() {
            return Vec::new();
        }
        let Shelf { domain, domain_id, .. } = &self.shelf;
        let delivery = |channel: &Name| Delivery {
            domain: domain.clone(),
            domain_id: domain_id.clone(),
            channel: channel.clone(),
            alert: filed.alert.id.clone(),
            previous: filed.previous.clone(),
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
        let store = &self.shelf.store;
        for delivery in &deliveries {
            writes.push(jobs::queue(delivery, store.now())?);
        }
        let is_applied = store.commit(writes).await?;
        if is_applied {
            self.system.note_urgent(deliveries.iter().map(Task::name));
        }
        Ok(is_applied)
    }
}
