//! One pass over tables that other tools have filled, to find what the API could not yet reach.

use std::collections::{BTreeMap, BTreeSet};

use series::quote;

use super::{TablePlan, patiently};
use crate::{
    Name, Result, Username,
    access::System,
    metrics::{SeriesKey, parse_sort_key, split_partition_key},
    schema::Table,
    store::{Item, Key, text_of},
};

/// Rows whose key has dots that could divide it elsewhere, and the thing that they are said to be of.
#[derive(Debug, Clone)]
pub struct Move {
    pub key: String,
    pub domain: Name,
    pub thing: Name,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub rows: u64,
    /// Named by things, memberships or readings, and without an item.
    pub domains: BTreeSet<Name>,
    /// With readings and without an item.
    pub things: BTreeSet<(Name, Name)>,
    pub moves: Vec<Move>,
    /// What a person has to look at. All of it stays as it is.
    pub findings: Vec<String>,
}

#[derive(Default, Clone)]
struct Unreadable {
    count: u64,
    example: String,
}

#[derive(Default)]
struct Seen {
    domains: BTreeSet<Name>,
    things: BTreeSet<(Name, Name)>,
    with_admin: BTreeSet<Name>,
    named_domains: BTreeSet<Name>,
    series: BTreeMap<String, Unreadable>,
}

impl Survey {
    /// `assigned` gives the domain of some dotted keys.
    pub async fn read(system: &System, plan: &TablePlan, assigned: &BTreeMap<String, Name>) -> Result<Self> {
        let (mut survey, mut seen) = (Self::default(), Seen::default());
        for table in [Table::Users, Table::Domains, Table::Memberships, Table::Things, Table::Metrics] {
            let (mut after, mut is_done) = (None, plan.creates(table));
            while !is_done {
                let page = patiently(|| system.store.scan(table, after.clone(), 2_000)).await?;
                page.items.iter().for_each(|item| survey.note(&mut seen, table, item));
                (is_done, after) = (page.next.is_none(), page.next);
            }
        }
        survey.domains = &seen.named_domains - &seen.domains;
        seen.domains.extend(survey.domains.clone());
        // Keys with one dot first: the domains that they reveal can make others ambiguous.
        let mut keys = Vec::from_iter(seen.series.clone());
        keys.sort_by_key(|(key, _)| key.matches('.').count());
        for (key, Unreadable { count, example }) in &keys {
            survey.place(&mut seen, key, assigned.get(key));
            if *count > 0 {
                survey.findings.push(format!(
                    "{count} rows of {} have an unreadable timestamp, such as {}, and are skipped; \
                     write UTC as 2025-08-11T15:00:00Z",
                    quote(key),
                    quote(example)
                ));
            }
        }
        let unused = assigned.keys().filter(|key| !seen.series.contains_key(*key));
        survey.findings.extend(unused.map(|key| format!("no row has the key {}, which was assigned", quote(key))));
        let leaderless = seen.domains.difference(&seen.with_admin);
        survey
            .findings
            .extend(leaderless.map(|domain| format!("the domain `{domain}` has no admin; an operator can add one")));
        Ok(survey)
    }

    fn note(&mut self, seen: &mut Seen, table: Table, item: &Item) {
        let Key { partition, sort, .. } = Key::of(table, item);
        match (table, partition.parse::<Name>(), sort.parse::<Name>()) {
            (Table::Metrics, ..) => {
                self.rows += 1;
                let unreadable = seen.series.entry(partition).or_default();
                if parse_sort_key(&sort).is_none() {
                    *unreadable = Unreadable { count: unreadable.count + 1, example: sort };
                }
            }
            (Table::Users, ..) if partition.parse::<Username>().is_ok() => {}
            (Table::Domains, Ok(domain), _) => {
                seen.with_admin.extend(item.contains_key(crate::entity::DELETED).then(|| domain.clone()));
                seen.domains.insert(domain);
            }
            (Table::Things, Ok(domain), Ok(thing)) => {
                seen.named_domains.insert(domain.clone());
                seen.things.insert((domain, thing));
            }
            (Table::Memberships, Ok(domain), _) if sort.parse::<Username>().is_ok() => {
                seen.with_admin.extend((text_of(item, "role") == Some("admin")).then(|| domain.clone()));
                seen.named_domains.insert(domain);
            }
            _ => {
                let key = quote(format!("{partition} {sort}").trim_end());
                self.findings
                    .push(format!("the item {key} of {} has no valid name, so no path leads to it", table.spec().name));
            }
        }
    }

    fn place(&mut self, seen: &mut Seen, key: &str, assigned: Option<&Name>) {
        let readings = SeriesKey::readings_of(key);
        let Some(ours) = &split_partition_key(key) else {
            return self.findings.push(format!(
                "the key {} is not DOMAIN.THING with valid names, so no path leads to its rows",
                quote(key)
            ));
        };
        // Our own reading holds if the key has no other, or its thing is known and no rival's is,
        // or its domain is known and no rival's is.
        let rivals = if key.contains('%') { &[] } else { &readings[..readings.len() - 1] };
        let is_clear = rivals.is_empty()
            || (seen.things.contains(ours) && !rivals.iter().any(|rival| seen.lacks_rows(rival)))
            || (seen.domains.contains(&ours.0) && !rivals.iter().any(|(domain, _)| seen.domains.contains(domain)));
        let chosen = match assigned {
            Some(assigned) => readings.iter().find(|(domain, _)| domain == assigned),
            None => is_clear.then_some(ours),
        };
        let Some((domain, thing)) = chosen.cloned() else {
            let choices: Vec<_> = readings.iter().map(|(domain, thing)| format!("`{thing}` in `{domain}`")).collect();
            let choices = choices.join(" or ");
            return self
                .findings
                .push(format!("the key `{key}` is ambiguous: {choices}? Settle it with --assign {key}=DOMAIN"));
        };
        if domain != ours.0 {
            self.moves.push(Move { key: key.to_owned(), domain: domain.clone(), thing: thing.clone() });
        }
        if seen.domains.insert(domain.clone()) {
            self.domains.insert(domain.clone());
        }
        if seen.things.insert((domain.clone(), thing.clone())) {
            self.things.insert((domain, thing));
        }
    }
}

impl Seen {
    /// Whether the thing is known, and has no rows under its own key: then those in doubt may be its.
    fn lacks_rows(&self, thing: &(Name, Name)) -> bool {
        self.things.contains(thing) && !self.series.contains_key(SeriesKey::new(&thing.0, &thing.1).as_str())
    }
}
