//! The job that completes a transfer after its switch. Each of its stages can safely be repeated.

use alerting::{evaluate, history, rules, snoozes};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shared::{
    access::{Edit, System},
    deletion::GRACE_PERIOD,
    jobs::{self, JobOutcome},
    metrics::{ThingAccess, find_domain_and_thing},
    models::{
        Domain, Thing,
        marks::{TRANSFER, may_have_rules},
    },
    tasks::ReviewRules,
    things,
};
use store::{
    Condition, Error, ReadConsistency, Result, Stored, Write, entity::VERSION, get_text,
    schema::Table, text,
};
use telemetry::{digest::Digests, state};

use crate::{
    copy::{self, Position},
    keys,
    model::{Kind, State, Transfer},
    records,
    task::{CopyThing, ThingRef},
};

const TARGET_DELETED: &str =
    "the thing or its domain was deleted during the transfer, and all its readings with it";

/// The job's cursor.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    stage: Stage,
    position: Position,
    #[serde(default)]
    usage: usage::HandoverProgress,
}

#[derive(Default, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stage {
    #[default]
    Rules,
    Usage,
    Readings,
    Records,
}

/// The domain and the thing of one side, as they are now.
struct Side {
    /// `None` if the domain has been deleted.
    domain: Option<Stored<Domain>>,
    /// The thing, even if it is marked as deleted.
    thing: Option<Stored<Thing>>,
}

impl Side {
    async fn read(system: &System, side: &ThingRef) -> Result<Self> {
        let consistency = ReadConsistency::Consistent;
        let (domain, thing) =
            find_domain_and_thing(system, &side.domain, &side.thing, consistency).await?;
        Ok(Self {
            domain,
            thing: thing.filter(|thing| side.is(thing)),
        })
    }

    /// The thing, if it still waits for this transfer to end.
    fn marked(&self, task: &CopyThing) -> Option<&Stored<Thing>> {
        let is_marked = |thing: &&Stored<Thing>| get_text(&thing.item, TRANSFER) == Some(&task.id);
        self.thing.as_ref().filter(is_marked)
    }

    fn live_access(&self, system: &System) -> Option<ThingAccess<Edit>> {
        let thing = self.thing.clone().filter(Stored::is_live)?;
        Some(ThingAccess::new(
            system.store(),
            self.domain.as_ref()?,
            thing,
        ))
    }
}

/// One step of the job, with the things as they were just before it.
struct Step<'a> {
    system: &'a System,
    task: &'a CopyThing,
    source: Side,
    target: Side,
}

/// Runs the job until it ends or the time is `until`.
pub async fn run(
    system: &System,
    task: &CopyThing,
    cursor: &mut Option<String>,
    until: Timestamp,
) -> Result<JobOutcome> {
    let saved = cursor.as_deref().map(serde_json::from_str::<Progress>);
    let mut progress = saved
        .transpose()
        .map_err(Error::storage)?
        .unwrap_or_default();
    loop {
        let step = Step {
            system,
            task,
            source: Side::read(system, &task.source).await?,
            target: Side::read(system, &task.target).await?,
        };
        let outcome = Box::pin(step.run(&mut progress, until)).await;
        *cursor = Some(serde_json::to_string(&progress).map_err(Error::storage)?);
        if let Some(outcome) = outcome? {
            return Ok(outcome);
        }
        let now = system.store().now();
        if now >= until {
            let writes = step
                .record_updates(State::Running, progress.position.copied)
                .await?;
            system.store().write_each(writes).await?;
            return Ok(JobOutcome::RunAgainAt(now));
        }
    }
}

impl Step<'_> {
    /// Returns `None` if the next step can follow at once.
    async fn run(&self, progress: &mut Progress, until: Timestamp) -> Result<Option<JobOutcome>> {
        let task = self.task;
        if self.source.marked(task).is_none() && self.target.marked(task).is_none() {
            return Ok(Some(JobOutcome::Done));
        }
        let Some(target) = self.target.live_access(self.system) else {
            return self.end(State::Failed, progress.position.copied).await;
        };
        match progress.stage {
            Stage::Rules => {
                self.update_references().await?;
                progress.stage = Stage::Usage;
                // The switch seems to be in the future if the clock has stepped back.
                let started = task.started.min(self.system.store().now());
                return Ok(Some(JobOutcome::RunAgainAt(started + GRACE_PERIOD)));
            }
            Stage::Usage => {
                let handover = usage::Handover {
                    id: &task.id,
                    source_domain: &task.source.domain,
                    source: &task.source.thing,
                    target_domain: &task.target.domain,
                    target: &task.target.thing,
                    from: task.from,
                    is_rename: task.operation == Kind::Rename,
                };
                if handover
                    .run(self.system, &mut progress.usage, until)
                    .await?
                {
                    progress.stage = Stage::Readings;
                }
            }
            Stage::Readings => {
                if copy::copy_page(task, &target, &mut progress.position).await? {
                    progress.stage = Stage::Records;
                }
            }
            Stage::Records => {
                if self
                    .carry_records(target.readings().stored_thing(), until)
                    .await?
                {
                    // The stream may not have brought the copied rows into the checkpoint yet.
                    let digests = Digests::of(&target);
                    digests.delete_status().await?;
                    digests.queue_checkpoint(self.system.store().now()).await?;
                    return self.end(State::Done, progress.position.copied).await;
                }
            }
        }
        Ok(None)
    }

    /// Closes the source's alerts. Within a domain, the rules and dashboards that name the source
    /// get the target, and a renamed thing keeps its snooze.
    async fn update_references(&self) -> Result<()> {
        if self.task.operation == Kind::Rename
            && let Some(domain) = &self.target.domain
            && let Some(source) = &self.source.thing
            && let Some(target) = &self.target.thing
        {
            snoozes::carry_over(self.system.store(), domain, source, target).await?;
        }
        let ThingRef { domain, thing, .. } = &self.task.source;
        evaluate::review_thing(self.system, domain, thing).await?;
        if self.task.operation == Kind::Move {
            return Ok(());
        }
        let target = &self.task.target.thing;
        rules::replace_thing(self.system, domain, thing, target).await?;
        dashboards::replace_thing(self.system, domain, thing, target).await
    }

    /// Carries over what requests wrote to the source around the time of the switch, and a renamed
    /// thing's alerts. Returns `false` if the time was up first.
    async fn carry_records(&self, target: &Stored<Thing>, until: Timestamp) -> Result<bool> {
        let store = self.system.store();
        let operation = self.task.operation;
        let Some(source) = self
            .source
            .marked(self.task)
            .filter(|_| operation != Kind::Absorb)
        else {
            return Ok(true);
        };
        if let Some(item) = state::copy_item(store, source, target).await? {
            // A state that has been changed under the new name is the newer one.
            let copied_version = self.task.state_version.as_ref().map(text);
            let put = Write::put(Table::Records, item);
            store
                .write(put.when(Condition::unchanged(VERSION, copied_version)))
                .await?;
        }
        let Some(domain) = self
            .target
            .domain
            .as_ref()
            .filter(|_| operation == Kind::Rename)
        else {
            return Ok(true);
        };
        let late_keys = keys::list(store, source).await?;
        let writes = late_keys
            .iter()
            .map(|key| keys::change_holder(key, target))
            .collect();
        store.write_each(writes).await?;
        history::reassign(&Domain::records(store, domain), source, target, until).await
    }

    /// Ends the transfer and queues the source's purge, in one transaction. Returns `None` if one
    /// of the things has changed meanwhile.
    async fn end(&self, state: State, copied: u64) -> Result<Option<JobOutcome>> {
        let store = self.system.store();
        let unmark = |thing: &Stored<Thing>| {
            thing
                .without_attribute(TRANSFER)
                .conditional_put(Some(thing))
        };
        let mut writes = self.record_updates(state, copied).await?;
        if let Some(source) = self.source.marked(self.task) {
            writes.push(unmark(source));
            writes.push(jobs::queue(&things::purge_task(source), store.now())?);
        }
        writes.extend(self.target.marked(self.task).map(unmark));
        if state == State::Done && self.target.domain.as_ref().is_some_and(may_have_rules) {
            let review = ReviewRules {
                domain: self.task.target.domain.clone(),
                thing: Some(self.task.target.thing.clone()),
            };
            writes.push(jobs::queue(&review, store.now())?);
        }
        Ok(store.commit(writes).await?.then_some(JobOutcome::Done))
    }

    /// The writes that show the progress under both things' names.
    async fn record_updates(&self, state: State, copied: u64) -> Result<Vec<Write>> {
        let change = |transfer: &mut Transfer| {
            transfer.state = state;
            transfer.copied = copied;
            transfer.detail = (state == State::Failed).then(|| TARGET_DELETED.to_owned());
        };
        let task = self.task;
        let mut writes = Vec::new();
        for (side, thing) in [(&self.source, &task.source), (&self.target, &task.target)] {
            if let Some(domain) = &side.domain {
                let domain_records = Domain::records(self.system.store(), domain);
                writes.extend(records::update(&domain_records, task, thing, change).await?);
            }
        }
        Ok(writes)
    }
}
