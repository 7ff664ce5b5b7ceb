//! The transaction with which a transfer begins.

use jiff::Timestamp;
use shared::{
    aliases::{self, ThingChange},
    id_records, jobs,
    models::{
        Domain, Thing,
        marks::{TRANSFER, TRANSFERRED},
    },
};
use store::{
    Attempt, Result, Stored, Write,
    entity::{DELETED, VERSION},
    get_text,
    hardware_address::normalized,
    random_id,
    schema::Table,
    text,
};
use telemetry::state;

use crate::{
    keys,
    model::{Kind, Place, State, Transfer},
    records,
    source::Source,
    task::{CopyThing, ThingRef},
};

/// A transfer that has passed its checks.
pub struct Switch<'a> {
    pub kind: Kind,
    pub source: &'a Source,
    pub target_domain: &'a Stored<Domain>,
    /// The target as it was read. `None` if the switch creates it.
    pub old_target: Option<&'a Stored<Thing>>,
    pub target: Stored<Thing>,
    /// The time from which readings are copied.
    pub from: Timestamp,
    pub audit_entries: Vec<Write>,
}

impl Switch<'_> {
    /// Marks the source as deleted without queueing its purge, writes the target, and queues the
    /// job. It is a conflict if either thing has changed since it was read.
    pub async fn commit(self) -> Result<Attempt<Transfer>> {
        let store = self.source.readings.store();
        let source = self.source.thing();
        let mut task = CopyThing {
            id: random_id(),
            operation: self.kind,
            source: ThingRef::of(source),
            target: ThingRef::of(&self.target),
            started: store.now(),
            from: self.from,
            state_version: None,
        };
        let transfer = self.transfer();

        let mut writes = self.thing_writes(&task);
        writes.extend(self.key_writes(task.started));
        writes.extend(self.alias_writes().await?);
        if self.old_target.is_none()
            && let Some(item) = state::copy_item(store, source, &self.target).await?
        {
            task.state_version = get_text(&item, VERSION).map(str::to_owned);
            writes.push(Write::put(Table::Records, item));
        }
        let sides = [
            (&self.source.domain, &task.source),
            (self.target_domain, &task.target),
        ];
        for (domain, thing) in sides {
            let domain_records = Domain::records(store, domain);
            writes.push(records::create(&domain_records, &task, thing, &transfer).await?);
        }
        writes.push(jobs::queue(&task, task.started)?);
        writes.extend(self.audit_entries);
        Ok(Attempt::done_if(store.commit(writes).await?, transfer))
    }

    fn transfer(&self) -> Transfer {
        let place = |thing: &Thing| Place::new(&thing.domain, &thing.thing);
        Transfer {
            kind: self.kind,
            state: State::Running,
            source: place(&self.source.thing().value),
            target: place(&self.target.value),
            copied: 0,
            detail: None,
            revoked_keys: match self.kind {
                Kind::Rename => Vec::new(),
                Kind::Absorb | Kind::Move => self.source.revoked_keys(),
            },
        }
    }

    fn thing_writes(&self, task: &CopyThing) -> Vec<Write> {
        let source = self.source.thing();
        let deleted = (source.clone())
            .with_attribute(DELETED, text(task.started))
            .with_attribute(TRANSFER, text(&task.id))
            .with_attribute(VERSION, text(random_id()));
        let target = (self.target.clone())
            .with_attribute(TRANSFER, text(&task.id))
            .with_attribute(TRANSFERRED, text(task.started));
        let mut writes = vec![
            deleted.conditional_put(Some(source)),
            target.conditional_put(self.old_target),
        ];
        if self.old_target.is_none() {
            writes.extend(id_records::save_write(&target));
        }
        writes
    }

    /// A renamed thing keeps its keys. Otherwise they end with the source, and so do the IoT
    /// certificates that were bound to its name.
    fn key_writes(&self, now: Timestamp) -> Vec<Write> {
        if self.kind != Kind::Rename {
            return vec![id_records::record_deletion(&self.source.thing().key(), now)];
        }
        let hand_over = |key| keys::change_holder(key, &self.target);
        self.source.keys.iter().map(hand_over).collect()
    }

    async fn alias_writes(&self) -> Result<Vec<Write>> {
        let store = self.source.readings.store();
        let removal = ThingChange {
            old: Some(&self.source.thing().value),
            new: None,
        };
        let arrival = ThingChange {
            old: self.old_target.map(|target| &target.value),
            new: Some(&self.target.value),
        };
        // A move leaves the old domain's records of the aliases, which count for nothing once their
        // thing is deleted.
        let changes = match self.kind {
            Kind::Move => vec![arrival],
            Kind::Absorb | Kind::Rename => vec![removal, arrival],
        };
        aliases::index_writes(store, self.target_domain, &changes).await
    }
}

/// Gives `target` the name and the aliases of `source` as aliases, except any that already leads to
/// `target` because it is its name.
pub fn take_over_names(target: &mut Thing, source: &Thing) {
    let own = normalized(&target.thing);
    for name in source.aliases.iter().chain([&source.thing]) {
        if normalized(name) != own && !target.has_alias(name) {
            target.aliases.push(name.clone());
        }
    }
}
