//! A consistent snapshot of one rule and one thing, and the changes that can be made from it.
//!
//! Each change is one transaction that also queues its deliveries. It is conditional on the rule
//! state or the alert being as it was read, so it does nothing if another worker was faster. In
//! either case, the caller must read a new snapshot afterwards.

mod follow_ups;
mod late_alerts;

use std::collections::BTreeSet;

use fields::FieldModel;
use jiff::Timestamp;
use serde_json::Value;
use shared::{
    access::System,
    jobs::{self, Task},
    metrics::ProfileSource,
    models::{Domain, Thing, marks},
};
use store::{
    Attempt, Error, Key, Name, ReadConsistency, Result, Stored, Write,
    named_record::NamedRecord,
    random_hex,
    records::{self, DomainRecords, Versioned},
    schema::Table,
};

use crate::{
    alert::{self, Alert, AlertState, CloseReason, StoredAlert},
    coverage::{ApplicableRule, CoveredThing},
    delivery::Delivery,
    notice::{AlertEvent, Notice, NoticeKind},
    rule::Rule,
    rule_state::{self, ArrivalRun, RuleState},
    snooze::StoredSnooze,
    stored_rule::StoredRule,
    tasks::RuleTimer,
    transition::Transition,
};

/// A snapshot of a rule, a thing, the rule's state for that thing, and any alert that is firing.
pub struct Evaluation {
    system: System,
    records: DomainRecords,
    domain: Stored<Domain>,
    rule_name: Name,
    thing_name: Name,
    thing: Option<Stored<Thing>>,
    /// How notices show the thing's fields.
    field_model: FieldModel,
    rule: Option<StoredRule>,
    pub state: RuleState,
    state_record: Versioned<RuleState>,
    firing: Option<FiringAlert>,
    /// The thing's latest snooze, which may have ended.
    snooze: Option<StoredSnooze>,
}

struct FiringAlert {
    stored: StoredAlert,
    record: Versioned<StoredAlert>,
}

impl FiringAlert {
    /// `None` if the alert is missing or has resolved.
    async fn read(records: &DomainRecords, id: &Name) -> Result<Option<Self>> {
        let record = records.get::<StoredAlert>(alert::sort_key(id)).await?;
        let stored = record.value.clone();
        Ok(stored
            .filter(|stored| stored.alert.state == AlertState::Firing)
            .map(|stored| Self { stored, record }))
    }
}

/// The channels to which the alert has escalated. A backup does not name them, so for a restored
/// alert they come from the rule.
fn escalated_channels(stored: &StoredAlert, rule: Option<&Rule>) -> BTreeSet<Name> {
    if !stored.escalated_channels.is_empty() {
        return stored.escalated_channels.clone();
    }
    rule.into_iter()
        .flat_map(|rule| &rule.escalate)
        .filter(|step| step.is_passed(&stored.alert.escalations))
        .flat_map(|step| step.channels.iter().cloned())
        .collect()
}

/// What [`Evaluation::close`] did.
pub enum CloseOutcome {
    /// A write was sent. A new snapshot shows whether it was applied.
    Attempted,
    NothingToClose,
}

impl Evaluation {
    /// Reads the snapshot. `None` if the domain has been deleted, in which case its purge removes
    /// all its alerts and states.
    pub async fn read(
        system: &System,
        domain: &Name,
        rule: &Name,
        thing: &Name,
    ) -> Result<Option<Self>> {
        let store = system.store();
        let state_key = rule_state::sort_key(rule, thing);
        let keys = [
            Domain::key(domain),
            Thing::key(domain, thing),
            Key::new(Table::Records, domain, &StoredRule::sort_key(rule)),
            Key::new(Table::Records, domain, &state_key),
        ];
        let mut found = store
            .get_many(keys.to_vec(), ReadConsistency::Consistent)
            .await?;
        let [domain_item, thing_item, rule_item, state_item] = keys.map(|key| found.remove(&key));
        let Some(domain) = domain_item
            .and_then(Stored::<Domain>::decode)
            .filter(Stored::is_live)
        else {
            return Ok(None);
        };

        let records = Domain::records(store, &domain);
        let state_record = records.versioned::<RuleState>(&state_key, state_item.as_deref())?;
        let mut state = state_record
            .value
            .clone()
            .unwrap_or_default()
            .without_future_times(store.now());
        let firing = match &state.alert {
            Some(id) => FiringAlert::read(&records, id).await?,
            None => None,
        };
        if firing.is_none() {
            state.alert = None;
        }
        let stored_rule = match rule_item {
            Some(item) => records.decode(&item)?,
            None => None,
        };
        let stored_thing = thing_item.and_then(Stored::<Thing>::decode);
        let profiles = ProfileSource::new(records.clone(), &domain);
        let field_model = match &stored_thing {
            Some(stored) => profiles.field_model(&stored.value).await?,
            None => FieldModel::default(),
        };
        let snooze = match &stored_thing {
            Some(stored) => StoredSnooze::read(&records, &domain, stored).await?,
            None => None,
        };
        Ok(Some(Self {
            system: system.clone(),
            records,
            domain,
            rule_name: rule.clone(),
            thing_name: thing.clone(),
            thing: stored_thing,
            field_model,
            rule: stored_rule,
            state,
            state_record,
            firing,
            snooze,
        }))
    }

    pub fn now(&self) -> Timestamp {
        self.records.store.now()
    }

    fn firing_alert(&self) -> Option<&StoredAlert> {
        self.firing.as_ref().map(|firing| &firing.stored)
    }

    fn current_rule(&self) -> Option<&Rule> {
        self.rule.as_ref().map(|stored| &stored.rule)
    }

    /// Whether the thing is snoozed now, or was at all of these times.
    fn is_snoozed(&self, times: &[Timestamp]) -> bool {
        self.snooze.as_ref().is_some_and(|snooze| {
            snooze.is_running(self.now()) || times.iter().all(|time| snooze.covers(*time))
        })
    }

    /// The rule with its thing, or the reason why the rule or its firing alert no longer applies.
    pub fn coverage(&self) -> Result<ApplicableRule<'_>, CloseReason> {
        let is_source =
            |thing: &Stored<Thing>| !thing.is_live() && thing.item.contains_key(marks::TRANSFER);
        if self.thing.as_ref().is_some_and(is_source) {
            return Err(CloseReason::ThingTransferred);
        }
        let firing = self.firing_alert();
        let thing = self
            .thing
            .as_ref()
            .filter(|thing| thing.is_live() && firing.is_none_or(|stored| stored.belongs_to(thing)))
            .ok_or(CloseReason::ThingDeleted)?;
        let stored_rule = self.rule.as_ref().ok_or(CloseReason::RuleDeleted)?;
        let rule = &stored_rule.rule;
        if self.domain.value.suspended {
            return Err(CloseReason::DomainSuspended);
        }
        if thing.value.disabled {
            return Err(CloseReason::ThingDisabled);
        }
        if !rule.covers(&thing.value) {
            return Err(CloseReason::NotCovered);
        }
        if firing.is_some_and(|stored| stored.alert.condition != rule.condition()) {
            return Err(CloseReason::RuleChanged);
        }
        let thing = CoveredThing::new(&self.records, &self.domain, thing.clone(), stored_rule);
        Ok(ApplicableRule { rule, thing })
    }

    /// Whether the thing was restored from a backup and has not reported since. The alerts of such
    /// a thing can only be closed.
    pub fn is_paused(&self) -> bool {
        self.thing
            .as_ref()
            .is_some_and(|thing| marks::is_paused(&self.domain, thing))
    }

    /// The `fired_at` of the alert that is firing.
    pub fn fired_at(&self) -> Option<Timestamp> {
        self.firing_alert().map(|stored| stored.alert.fired_at)
    }

    fn new_alert(
        &self,
        covered: &ApplicableRule<'_>,
        transition: &Transition,
    ) -> Result<StoredAlert> {
        let rule = covered.rule;
        let id: Name = format!(
            "{}-{}",
            records::sortable_time(transition.at),
            random_hex::<6>()
        )
        .parse()
        .map_err(Error::Storage)?;
        let alert = Alert {
            id,
            domain: self.records.domain.clone(),
            rule: self.rule_name.clone(),
            thing: self.thing_name.clone(),
            state: AlertState::Firing,
            condition: rule.condition(),
            field: rule.field.clone(),
            since: transition.since,
            fired_at: transition.at,
            value: transition.value_as_json().unwrap_or_default(),
            resolved_at: None,
            reason: None,
            acked_by: None,
            acked_at: None,
            note: None,
            note_by: None,
            late: false,
            escalations: Vec::new(),
        };
        let thing_id = covered.thing.readings.thing_id().to_owned();
        Ok(StoredAlert {
            alert,
            thing_id,
            previous: self.state.previous.clone(),
            notified_channels: rule.channels.clone(),
            notified_at: self.now(),
            reminders: 0,
            ended: None,
            is_muted: false,
            escalates_from: (!rule.escalate.is_empty()).then(|| self.now()),
            escalated_channels: BTreeSet::new(),
        })
    }

    /// The writes that store an alert which does not exist yet.
    fn create_writes(&self, stored: &StoredAlert) -> Result<Vec<Write>> {
        let record = self
            .records
            .versioned(&alert::sort_key(&stored.alert.id), None)?;
        stored.save_writes(&self.records, &record)
    }

    /// A check that the thing still exists. Its purge can finish while this worker runs, and would
    /// miss a new alert.
    fn thing_exists_check(&self) -> Option<Write> {
        let thing = self.thing.as_ref()?;
        Some(Write::check(thing.key(), thing.live_condition()))
    }

    /// Raises an alert, and notifies the rule's channels unless the thing is snoozed.
    pub async fn fire(&self, covered: &ApplicableRule<'_>, transition: Transition) -> Result<()> {
        let mut stored = self.new_alert(covered, &transition)?;
        if self.is_snoozed(&[transition.at]) {
            stored.is_muted = true;
            stored.notified_channels.clear();
        }
        let state = RuleState {
            alert: Some(stored.alert.id.clone()),
            from: Some(transition.reading_time),
            effective_since: Some(covered.thing.effective_since),
            ..self.state.clone()
        };
        let mut writes = self.create_writes(&stored)?;
        writes.extend(self.thing_exists_check());
        writes.push(self.state_record.put(&state, None)?);
        let notice = self.notice(NoticeKind::Fired, &stored, None);
        let deliveries = self.deliveries(&notice, &stored, &stored.notified_channels);
        self.commit(writes, deliveries).await
    }

    /// Resolves the firing alert because the readings are back to normal.
    pub async fn resolve(
        &self,
        covered: &ApplicableRule<'_>,
        transition: Transition,
    ) -> Result<()> {
        // The alert has outlasted its snooze, and the worker did not run at the snooze's end. The
        // channels hear of the alert first, and the next step resolves it.
        let is_muted = self.firing_alert().is_some_and(|stored| stored.is_muted);
        let has_outlasted = |stored: &StoredSnooze| {
            !stored.is_running(self.now()) && stored.snooze.until < transition.at
        };
        if is_muted && self.snooze.as_ref().is_none_or(has_outlasted) {
            return self.announce(covered.rule).await;
        }
        let effective_since = Some(covered.thing.effective_since);
        let state_write = self.not_firing_write(transition.reading_time, effective_since)?;
        self.end_alert(state_write, transition, None).await
    }

    fn not_firing_write(&self, at: Timestamp, effective_since: Option<Timestamp>) -> Result<Write> {
        let previous = match self.firing_alert() {
            Some(stored) if stored.is_muted => self.state.previous.clone(),
            _ => self.state.alert.clone(),
        };
        let state = RuleState {
            alert: None,
            previous,
            last_escalated: self.last_escalated_after_end(),
            from: Some(at),
            effective_since,
            ..self.state.clone()
        };
        self.state_record.put(&state, None)
    }

    /// Closes any firing alert. If the rule or the thing has been deleted, this also deletes the
    /// rule state.
    pub async fn close(&self, reason: CloseReason) -> Result<CloseOutcome> {
        let now = self.now();
        let is_deleted = matches!(
            reason,
            CloseReason::RuleDeleted | CloseReason::ThingDeleted | CloseReason::ThingTransferred
        );
        let state_write = if is_deleted && self.state_record.value.is_some() {
            self.state_record.delete()
        } else if self.firing.is_some() {
            self.not_firing_write(now, None)?
        } else {
            return Ok(CloseOutcome::NothingToClose);
        };
        self.end_alert(state_write, Transition::new(now, now, None), Some(reason))
            .await?;
        Ok(CloseOutcome::Attempted)
    }

    /// Commits `state_write` together with the end of the firing alert, if there is one.
    async fn end_alert(
        &self,
        state_write: Write,
        transition: Transition,
        reason: Option<CloseReason>,
    ) -> Result<()> {
        let Some(firing) = &self.firing else {
            return self.commit(vec![state_write], Vec::new()).await;
        };
        let mut stored = firing.stored.clone();
        stored.alert.state = AlertState::Resolved;
        stored.alert.resolved_at = Some(transition.at.max(stored.alert.fired_at));
        stored.alert.reason = reason;
        stored.ended = Some(transition.reading_time);

        // A snooze does not mute the end of an alert that a channel has heard of.
        let mut channels =
            &stored.notified_channels | &escalated_channels(&stored, self.current_rule());
        if let Some(rule) = self.current_rule()
            && stored.notified_channels.is_empty()
            && !stored.is_muted
        {
            // An alert from a backup has notified no channel of this installation.
            channels.extend(rule.channels.iter().cloned());
        }
        let value = transition.value_as_json();
        let notice = self.notice(NoticeKind::Resolved, &stored, value.as_ref());
        let deliveries = self.deliveries(&notice, &stored, &channels);
        let mut writes = stored.save_writes(&self.records, &firing.record)?;
        writes.push(state_write);
        self.commit(writes, deliveries).await
    }

    /// Makes sure that the rule is evaluated for the thing again, no later than `due`.
    pub async fn schedule_timer(&self, due: Timestamp) -> Result<Attempt<()>> {
        let is_scheduled = self
            .state
            .timer
            .is_some_and(|timer| self.now() < timer && timer <= due);
        if is_scheduled {
            return Ok(Attempt::Done(()));
        }
        let timer = RuleTimer {
            domain: self.records.domain.clone(),
            rule: self.rule_name.clone(),
            thing: self.thing_name.clone(),
        };
        let state = RuleState {
            timer: Some(due),
            ..self.state.clone()
        };
        let writes = vec![
            self.state_record.put(&state, None)?,
            jobs::queue(&timer, due)?,
        ];
        let is_committed = self.records.store.commit(writes).await?;
        Ok(Attempt::done_if(is_committed, ()))
    }

    pub async fn save_arrivals(&self, arrivals: ArrivalRun) -> Result<Attempt<()>> {
        let state = RuleState {
            arrivals: Some(arrivals),
            ..self.state.clone()
        };
        let write = self.state_record.put(&state, None)?;
        let is_committed = self.records.store.write(write).await?;
        Ok(Attempt::done_if(is_committed, ()))
    }

    fn notice(
        &self,
        kind: NoticeKind,
        stored: &StoredAlert,
        resolving_value: Option<&Value>,
    ) -> Notice {
        let event = AlertEvent {
            kind,
            at: self.now(),
            alert: &stored.alert,
            reminders: stored.reminders,
            domain: &self.domain.value,
            thing: self.thing.as_ref().map(|thing| &thing.value),
            field_model: &self.field_model,
            resolving_value,
        };
        event.to_notice()
    }

    /// One delivery for each channel, or none while the thing's alerts are paused.
    fn deliveries<'a>(
        &self,
        notice: &Notice,
        stored: &StoredAlert,
        channels: impl IntoIterator<Item = &'a Name>,
    ) -> Vec<Delivery> {
        if self.is_paused() {
            return Vec::new();
        }
        let delivery_to = |channel: &Name| Delivery {
            domain: self.records.domain.clone(),
            domain_id: self.records.domain_id.clone(),
            channel: channel.clone(),
            alert: stored.alert.id.clone(),
            previous: stored.previous.as_ref().map(|previous| {
                let last_escalated = self.state.last_escalated.get(channel);
                last_escalated.unwrap_or(previous).clone()
            }),
            is_escalation: false,
            notice: notice.clone(),
        };
        channels.into_iter().map(delivery_to).collect()
    }

    /// Like [`Self::try_commit`], for callers that read a new snapshot whether or not there was a
    /// conflict.
    async fn commit(&self, writes: Vec<Write>, deliveries: Vec<Delivery>) -> Result<()> {
        self.try_commit(writes, deliveries).await.map(drop)
    }

    /// Commits the writes and queues the deliveries, in one transaction.
    async fn try_commit(
        &self,
        mut writes: Vec<Write>,
        deliveries: Vec<Delivery>,
    ) -> Result<Attempt<()>> {
        for delivery in &deliveries {
            writes.push(jobs::queue(delivery, self.now())?);
        }
        let is_committed = self.records.store.commit(writes).await?;
        if is_committed {
            self.system.mark_urgent(deliveries.iter().map(Task::name));
        }
        Ok(Attempt::done_if(is_committed, ()))
    }
}
