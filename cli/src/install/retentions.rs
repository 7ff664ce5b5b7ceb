//! Finds the retentions that other tools wrote, and counts the rows that each would remove if it
//! were confirmed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use series::Zone;
use shared::{
    access::System,
    jobs,
    models::{Domain, Retention, Thing},
    retention::EffectiveRetention,
    tasks::RestampThing,
};
use store::{
    Entity, Item, Key, Name, Result, Stored, get_text,
    schema::{EXPIRES, Table},
    time_key::KeyTime,
};

use super::wait::retry_while_unavailable;

/// A domain's name and a thing's name.
type ThingName = (Name, Name);

/// The retentions that other tools wrote. They have no effect until the user confirms them.
#[derive(Debug, Default)]
pub struct ForeignRetentions {
    domains: BTreeMap<Name, PendingRetention>,
    things: BTreeMap<ThingName, PendingRetention>,
    /// Things that have a confirmed retention of their own, so that their domain's retention does
    /// not apply.
    exempt: BTreeSet<ThingName>,
    /// The distinct cut-offs of all pending retentions.
    cutoffs: BTreeSet<Timestamp>,
    partitions: BTreeMap<String, Partition>,
    /// Things whose rows have a TTL, which release 0.1.0 may have set by a hand-written retention.
    with_ttl: BTreeSet<ThingName>,
}

/// An unconfirmed retention, and the number of rows that it would remove.
#[derive(Debug)]
struct PendingRetention {
    retention: Retention,
    cutoff: Timestamp,
    rows: u64,
}

#[derive(Debug, Default)]
struct Partition {
    /// Each row counts under the earliest cut-off that would remove it.
    rows_by_cutoff: BTreeMap<Timestamp, u64>,
    has_ttl: bool,
}

impl ForeignRetentions {
    /// Records one scanned item. All domains and things must be passed before the first row of
    /// readings.
    pub(super) fn inspect_item(&mut self, table: Table, item: &Item, now: Timestamp) {
        match table {
            Table::Domains => {
                let Some(domain) = live::<Domain>(item).filter(|domain| domain.retention.is_none())
                else {
                    return;
                };
                let pending = self.pending(item, now);
                self.domains
                    .extend(pending.map(|pending| (domain.domain, pending)));
            }
            Table::Things => {
                let Some(thing) = live::<Thing>(item) else {
                    return;
                };
                let name = (thing.domain, thing.thing);
                if thing.retention.is_some() {
                    self.exempt.insert(name);
                } else if let Some(pending) = self.pending(item, now) {
                    self.things.insert(name, pending);
                }
            }
            Table::Metrics if !self.cutoffs.is_empty() => self.count_row(item),
            _ => {}
        }
    }

    fn pending(&mut self, item: &Item, now: Timestamp) -> Option<PendingRetention> {
        let retention = get_text(item, "retention")?.parse().ok()?;
        let cutoff = EffectiveRetention::without_floor(Some(retention)).cutoff(now);
        self.cutoffs.insert(cutoff);
        Some(PendingRetention {
            retention,
            cutoff,
            rows: 0,
        })
    }

    fn count_row(&mut self, item: &Item) {
        let key = Key::from_item(Table::Metrics, item);
        let partition = self.partitions.entry(key.partition).or_default();
        partition.has_ttl |= item.contains_key(EXPIRES);
        let Some(at) = KeyTime::parse(&key.sort, Some(&Zone::UTC)).instant() else {
            return;
        };
        if let Some(cutoff) = self.cutoffs.range(at..).find(|cutoff| **cutoff > at) {
            *partition.rows_by_cutoff.entry(*cutoff).or_default() += 1;
        }
    }

    /// Adds the partition's rows to the counts of the unconfirmed retentions that cover `thing`.
    pub(super) fn assign(&mut self, partition: &str, thing: &ThingName) {
        let Some(partition) = self.partitions.get(partition) else {
            return;
        };
        let of_domain = self
            .domains
            .get_mut(&thing.0)
            .filter(|_| !self.exempt.contains(thing));
        for pending in self.things.get_mut(thing).into_iter().chain(of_domain) {
            pending.rows += partition
                .rows_by_cutoff
                .range(..=pending.cutoff)
                .map(|(_, rows)| rows)
                .sum::<u64>();
            self.with_ttl
                .extend(partition.has_ttl.then(|| thing.clone()));
        }
    }

    /// Describes each unconfirmed retention. Things are listed first, because confirming a domain's
    /// retention also affects the things whose own retention is still unconfirmed.
    pub(super) fn findings(&self, has_counted: bool) -> Vec<String> {
        let describe = |subject: String,
                        command: String,
                        PendingRetention {
                            retention, rows, ..
                        }: &PendingRetention| {
            let loss = match has_counted {
                true => format!("{rows} rows would go"),
                false => "older rows would go, which --no-scan leaves uncounted".to_owned(),
            };
            format!(
                "the retention {retention} of {subject} was written by another tool, and does not apply: {loss}. \
                 Confirm it with `thingstead {command} --retention {retention}`"
            )
        };
        let things = self.things.iter().map(|((domain, thing), pending)| {
            describe(
                format!("`{thing}` in `{domain}`"),
                format!("thing update {thing} -d {domain}"),
                pending,
            )
        });
        let domains = self.domains.iter().map(|(domain, pending)| {
            describe(
                format!("the domain `{domain}`"),
                format!("domain update {domain}"),
                pending,
            )
        });
        things.chain(domains).collect()
    }

    /// Queues jobs that make the worker remove the TTLs that no confirmed retention requires.
    pub(super) async fn queue_restamps(&self, system: &System) -> Result<()> {
        let store = system.store();
        for (domain, thing) in self.with_ttl.iter().cloned() {
            let job = jobs::queue(&RestampThing { domain, thing }, store.now())?;
            retry_while_unavailable(|| store.write(job.clone())).await?;
        }
        Ok(())
    }
}

fn live<T: Entity>(item: &Item) -> Option<T> {
    Stored::<T>::decode(item.clone())
        .filter(Stored::is_live)
        .map(|stored| stored.value)
}
