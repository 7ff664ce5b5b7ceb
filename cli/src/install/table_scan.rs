//! Scans tables that other tools have filled, to find the data that the API cannot reach yet.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use series::{Zone, quote};
use shared::{
    access::System,
    init_answers::InitAnswers,
    metrics::{PartitionKey, layout::KeyLayout, possible_owners, split_partition_key},
    models::{Domain, Role},
};
use store::{Item, Key, Name, ReadConsistency, Result, Stored, Username, schema::Table};
use telemetry::foreign::KeySamples;

use super::{
    foreign_partition::ForeignPartition, retentions::ForeignRetentions, review::AttributeReview,
    tables::TablePlan, wait::retry_while_unavailable,
};

const SCAN_PAGE_ITEMS: usize = 2_000;

/// Rows that must be moved, because they were assigned to one thing but are stored under the
/// partition key of another registered thing. `domain` and `thing` name the destination.
#[derive(Debug, Clone)]
pub struct PartitionMove {
    pub key: String,
    pub domain: Name,
    pub thing: Name,
}

/// What a scan of the tables found. Scanning changes nothing; [`Self::adopt`] applies the result.
#[derive(Debug, Default)]
pub struct TableScan {
    /// The number of rows scanned in the metrics table.
    pub rows: u64,
    /// Domains that have no item, although things, memberships or readings refer to them.
    pub domains: BTreeSet<Name>,
    /// Things that have readings but no item, each as `(domain, thing)`.
    pub things: BTreeSet<(Name, Name)>,
    pub moves: Vec<PartitionMove>,
    /// Problems to show to the user. Adoption does not fix them.
    pub findings: Vec<String>,
    pub review: AttributeReview,
    /// The answers that earlier runs of `init` saved.
    pub answers: InitAnswers,
    pub(super) retentions: ForeignRetentions,
    pub(super) foreign: Vec<ForeignPartition>,
    /// Things that lose their claim on an unescaped key.
    pub(super) released: Vec<(Name, Name)>,
    /// The domains whose zone is not UTC.
    pub(super) local_domains: BTreeSet<Name>,
    /// Whether any table that holds saved answers or key layouts does not exist yet.
    pub(super) lacks_own_tables: bool,
}

/// The domains, things and partitions that the scan has seen so far.
#[derive(Default)]
struct Seen {
    domains: BTreeSet<Name>,
    things: BTreeSet<(Name, Name)>,
    deleted_domains: BTreeSet<Name>,
    /// Domains that a thing or a membership refers to.
    named_domains: BTreeSet<Name>,
    /// Samples of the sort keys, by partition key.
    series: BTreeMap<String, KeySamples>,
}

impl TableScan {
    /// Scans the tables. `assigned` maps ambiguous partition keys to the domain that the user
    /// chose. If `with_readings` is false, the metrics table is skipped and no domain or thing is
    /// listed for registration.
    pub async fn read(
        system: &System,
        plan: &TablePlan,
        assigned: &BTreeMap<String, Name>,
        with_readings: bool,
    ) -> Result<Self> {
        Self::read_with(system, plan, assigned, with_readings, None).await
    }

    /// Like [`Self::read`]. If `samples` is given, it must cover every partition, and replaces the
    /// scan of the metrics table.
    pub(super) async fn read_with(
        system: &System,
        plan: &TablePlan,
        assigned: &BTreeMap<String, Name>,
        with_readings: bool,
        samples: Option<BTreeMap<String, KeySamples>>,
    ) -> Result<Self> {
        let scans_rows = with_readings && samples.is_none();
        let own_tables = [Table::Domains, Table::Things, Table::Tokens, Table::Records];
        let lacks_own_tables = own_tables.into_iter().any(|table| plan.creates(table));
        let mut scan = Self {
            lacks_own_tables,
            ..Self::default()
        };
        let mut seen = Seen {
            series: samples.unwrap_or_default(),
            ..Seen::default()
        };
        let started = system.store().now();
        if !plan.creates(Table::Tokens) {
            scan.answers = retry_while_unavailable(|| {
                InitAnswers::read(system.store(), ReadConsistency::Consistent)
            })
            .await?;
        }
        for table in [
            Table::Users,
            Table::Domains,
            Table::Memberships,
            Table::Things,
            Table::Metrics,
        ] {
            let is_skipped = plan.creates(table) || (table == Table::Metrics && !scans_rows);
            if !is_skipped {
                scan.scan_table(system, &mut seen, table, started).await?;
            }
        }
        if with_readings {
            scan.domains = &seen.named_domains - &seen.domains;
            seen.domains.extend(scan.domains.clone());
        }
        scan.assign_partitions(system, &mut seen, assigned).await?;
        scan.findings
            .extend(scan.retentions.findings(with_readings));
        let unused = assigned
            .keys()
            .filter(|key| !seen.series.contains_key(*key));
        scan.findings.extend(
            unused.map(|key| format!("no row has the key {}, which was assigned", quote(key))),
        );
        for domain in seen.domains.difference(&seen.deleted_domains) {
            scan.review.roles.entry(domain.clone()).or_default();
        }
        scan.review
            .roles
            .retain(|domain, _| !seen.deleted_domains.contains(domain));
        Ok(scan)
    }

    async fn scan_table(
        &mut self,
        system: &System,
        seen: &mut Seen,
        table: Table,
        started: Timestamp,
    ) -> Result<()> {
        let mut after = None;
        loop {
            let page = retry_while_unavailable(|| {
                system.store().scan(table, after.clone(), SCAN_PAGE_ITEMS)
            })
            .await?;
            for item in &page.items {
                self.inspect_item(seen, table, item);
                self.retentions.inspect_item(table, item, started);
            }
            after = page.next;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    /// Decides which thing owns each partition of the metrics table.
    async fn assign_partitions(
        &mut self,
        system: &System,
        seen: &mut Seen,
        assigned: &BTreeMap<String, Name>,
    ) -> Result<()> {
        // Keys with one dot come first, because the domains that they reveal can make other keys
        // ambiguous.
        let mut keys = Vec::from_iter(seen.series.keys().cloned());
        keys.sort_by_key(|key| key.matches('.').count());
        for key in &keys {
            let claimant = self.claimant(system, seen, key).await?;
            self.assign_partition(seen, key, assigned.get(key), claimant);
            let samples = &seen.series[key];
            if let Some(example) = samples.key_without_time() {
                self.findings.push(format!(
                    "{} rows of {} have a sort key that cannot be read as a time, such as {}; backups keep them, and \
                     reads skip them with a warning",
                    samples.without_time,
                    quote(key),
                    quote(example)
                ));
            }
        }
        Ok(())
    }

    /// The domains that have no admin, after `answers` has mapped other tools' role names to
    /// Thingstead's roles.
    pub fn domains_without_admin(&self, answers: &InitAnswers) -> Vec<&Name> {
        let is_admin = |role_name: &String| {
            Role::from_name(role_name).or_else(|| answers.roles.get(role_name).copied().flatten())
                == Some(Role::Admin)
        };
        self.review
            .roles
            .iter()
            .filter(|(_, role_names)| !role_names.iter().any(is_admin))
            .map(|(domain, _)| domain)
            .collect()
    }

    fn inspect_item(&mut self, seen: &mut Seen, table: Table, item: &Item) {
        let Key {
            partition, sort, ..
        } = Key::from_item(table, item);
        self.findings.extend(self.review.inspect_item(table, item));
        match (table, partition.parse::<Name>(), sort.parse::<Name>()) {
            (Table::Metrics, ..) => {
                self.rows += 1;
                seen.series.entry(partition).or_default().add(&sort);
            }
            (Table::Users, ..) if partition.parse::<Username>().is_ok() => {}
            (Table::Domains, Ok(domain), _) => {
                seen.deleted_domains.extend(
                    item.contains_key(store::entity::DELETED)
                        .then(|| domain.clone()),
                );
                if Stored::<Domain>::decode(item.clone())
                    .is_some_and(|stored| stored.value.timezone != Zone::UTC)
                {
                    self.local_domains.insert(domain.clone());
                }
                seen.domains.insert(domain);
            }
            (Table::Things, Ok(domain), Ok(thing)) => {
                seen.named_domains.insert(domain.clone());
                seen.things.insert((domain, thing));
            }
            (Table::Memberships, Ok(domain), _) if sort.parse::<Username>().is_ok() => {
                seen.named_domains.insert(domain);
            }
            _ => {
                let key = quote(format!("{partition} {sort}").trim_end());
                self.findings.push(format!(
                    "the item {key} of {} has no valid name, so no path leads to it",
                    table.spec().name
                ));
            }
        }
    }

    /// Finds the thing whose key layout already claims `key` as its unescaped partition key.
    async fn claimant(
        &self,
        system: &System,
        seen: &Seen,
        key: &str,
    ) -> Result<Option<(Name, Name)>> {
        // The canonical owner is the thing for which Thingstead itself would write this key.
        let canonical = split_partition_key(key);
        let mut others = possible_owners(key);
        others.retain(|other| {
            !self.lacks_own_tables
                && Some(other) != canonical.as_ref()
                && seen.things.contains(other)
        });
        let layouts =
            retry_while_unavailable(|| KeyLayout::read_many(system.store(), &others)).await?;
        let claims = layouts
            .into_iter()
            .map(|layout| layout.is_some_and(|layout| layout.owns_unescaped));
        Ok(others
            .into_iter()
            .zip(claims)
            .find_map(|(thing, claims)| claims.then_some(thing)))
    }

    /// Decides which thing owns the rows under `key`, and records what adoption must do. A key with
    /// no clear owner becomes a finding.
    fn assign_partition(
        &mut self,
        seen: &mut Seen,
        key: &str,
        assigned: Option<&Name>,
        claimant: Option<(Name, Name)>,
    ) {
        let candidates = possible_owners(key);
        if candidates.is_empty() {
            return self.findings.push(format!(
                "the key {} is not DOMAIN.THING with valid names, so no path leads to its rows",
                quote(key)
            ));
        }
        let canonical = split_partition_key(key);
        let chosen = match assigned {
            Some(assigned) => candidates
                .iter()
                .find(|(domain, _)| domain == assigned)
                .cloned(),
            None => seen.unambiguous_owner(&candidates, canonical.as_ref(), claimant.as_ref()),
        };
        let Some(owner) = chosen else {
            let choices: Vec<_> = candidates
                .iter()
                .map(|(domain, thing)| format!("`{thing}` in `{domain}`"))
                .collect();
            let choices = choices.join(" or ");
            return self.findings.push(format!(
                "the key `{key}` is ambiguous: {choices}? Settle it with --assign {key}=DOMAIN"
            ));
        };
        self.retentions.assign(key, &owner);
        let is_canonical = Some(&owner) == canonical.as_ref();
        // A registered thing keeps its own key, since the API writes its readings there.
        let must_move = !is_canonical
            && canonical
                .as_ref()
                .is_some_and(|canonical| seen.things.contains(canonical));
        if must_move {
            self.moves.push(PartitionMove {
                key: key.to_owned(),
                domain: owner.0.clone(),
                thing: owner.1.clone(),
            });
        }
        self.released
            .extend(claimant.filter(|claimant| must_move || *claimant != owner));
        let is_unescaped = !is_canonical && !must_move;
        let samples = &seen.series[key];
        if is_unescaped || samples.other_format + samples.without_time > 0 {
            let samples = samples.clone();
            self.foreign.push(ForeignPartition {
                key: key.to_owned(),
                thing: owner.clone(),
                is_unescaped,
                samples,
            });
        }
        if seen.domains.insert(owner.0.clone()) {
            self.domains.insert(owner.0.clone());
        }
        if seen.things.insert(owner.clone()) {
            self.things.insert(owner);
        }
    }
}

impl Seen {
    /// The candidate that owns a key's rows. `None` if the tables do not show which candidate it
    /// is.
    fn unambiguous_owner(
        &self,
        candidates: &[(Name, Name)],
        canonical: Option<&(Name, Name)>,
        claimant: Option<&(Name, Name)>,
    ) -> Option<(Name, Name)> {
        let rivals: Vec<_> = candidates
            .iter()
            .filter(|thing| Some(*thing) != canonical)
            .collect();
        if canonical.is_some_and(|canonical| self.things.contains(canonical)) {
            let is_disputed =
                claimant.is_some() || rivals.iter().any(|rival| self.lacks_rows(rival));
            return canonical.filter(|_| !is_disputed).cloned();
        }
        let registered: Vec<_> = candidates
            .iter()
            .filter(|thing| self.things.contains(*thing))
            .collect();
        match registered.as_slice() {
            [only] => Some((*only).clone()),
            // No candidate is registered. Choose the canonical owner if it is the only candidate,
            // or the only candidate whose domain is known.
            [] => {
                let is_only_domain = |canonical: &(Name, Name)| {
                    self.domains.contains(&canonical.0)
                        && !rivals
                            .iter()
                            .any(|(domain, _)| self.domains.contains(domain))
                };
                canonical
                    .filter(|canonical| rivals.is_empty() || is_only_domain(canonical))
                    .cloned()
            }
            _ => claimant.cloned(),
        }
    }

    /// Whether the thing is registered but has no rows under its canonical key, and so may own the
    /// disputed rows.
    fn lacks_rows(&self, thing: &(Name, Name)) -> bool {
        self.things.contains(thing)
            && !self
                .series
                .contains_key(PartitionKey::new(&thing.0, &thing.1).as_str())
    }
}
