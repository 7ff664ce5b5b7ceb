//! `thingstead restore`.

use std::{collections::HashSet, path::PathBuf};

use anyhow::{Context, Result, ensure};
use formats::json::members;
use serde_json::{Value, json};
use series::Place;
use shared::{Name, memberships::Role};

use super::{
    alerting::Alerting,
    describe,
    file::{self, Counts, Line, Member},
};
use crate::{
    admin::onboard,
    client::{self, Client, status_of},
    output::{self, count, plain},
    say,
    upload::{self, Upload},
};

#[derive(clap::Args)]
pub struct Args {
    /// The backup
    file: PathBuf,
    /// Restore it under this name [default: its own]
    #[arg(long, short)]
    domain: Option<Name>,
    /// Make you its only member. Use it where a username may be another person's than in the backup
    #[arg(long)]
    no_members: bool,
    /// Finish a restore that was interrupted, in the domain that it made
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    client: client::Args,
}

/// All of a backup but its readings and states.
#[derive(Default)]
struct Entities {
    domain: Value,
    members: Vec<Member>,
    things: Vec<Value>,
    alerting: Alerting,
}

/// Settings that would refuse readings which were stored before they were made. They are set last.
fn open_settings() -> Value {
    json!({"earliest": "0001-01-01T00:00:00Z", "max_future": "1000y", "suspended": false})
}

pub fn run(args: &Args) -> Result<()> {
    let (client, mut saved) = (Client::new(&args.client)?, Entities::default());
    let counts = file::read(&args.file, |_, line| {
        match line {
            Line::Domain(domain) => saved.domain = domain,
            Line::Member(member) if !args.no_members => saved.members.push(member),
            Line::Thing(thing) => saved.things.push(thing),
            Line::Channel(channel) => saved.alerting.channels.push(channel),
            Line::Rule(rule) => saved.alerting.rules.push(rule),
            Line::Alert(alert) => saved.alerting.alerts.push(alert),
            _ => {}
        }
        Ok(())
    })?;
    let domain = args.domain.clone().map_or_else(|| file::name(&saved.domain, "domain"), Ok)?;
    let base = format!("/v1/domains/{domain}");
    match client.get(&base) {
        Err(error) if status_of(&error) == Some(404) => create(&client, &domain, &saved)?,
        Err(error) => return Err(error),
        Ok(found) => {
            let is_unfinished =
                open_settings().as_object().into_iter().flatten().all(|(name, open)| found[name] == *open);
            ensure!(
                is_unfinished,
                "the domain `{domain}` exists; restore under another name with --domain, or delete it first"
            );
            ensure!(args.resume, "an interrupted restore left the domain `{domain}`; --resume finishes it");
        }
    }
    let left_out =
        fill(&client, args, &domain, &saved, counts.readings).context("the restore stopped; --resume finishes it")?;
    let restored = Counts { members: saved.members.len(), readings: counts.readings - left_out, ..counts };
    say!("Restored {domain}. {}", describe(&restored));
    if left_out > 0 {
        say!("Readings left out, since they are past their retention by now or have no field: {}.", count(left_out));
    }
    if saved.things.iter().chain([&saved.domain]).any(|entity| !entity["extra"].is_null()) {
        say!("What other tools had put into the domain and its things, under `extra`, was not restored.");
    }
    say!("It has no keys yet. `thingstead key create` issues new ones, and with --adopt takes on those in firmware.");
    Ok(())
}

/// The entity as a request's body, with `changes` over it.
fn body(entity: &Value, changes: &Value) -> Value {
    let properties = [entity, changes].into_iter().filter_map(Value::as_object).flatten();
    properties.filter(|(name, _)| *name != "extra").map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn create(client: &Client, domain: &Name, saved: &Entities) -> Result<()> {
    for Member { username, profile, .. } in &saved.members {
        match client.call("POST", "/v1/users", &body(profile, &json!({"username": username}))) {
            Ok(_) => say!("Created the user {username}, who has no token yet."),
            Err(error) if status_of(&error) == Some(409) => {
                say!("The user {username} exists here, and becomes a member.")
            }
            Err(error) => return Err(error),
        }
    }
    let admin = saved.members.iter().find(|member| member.role == Role::Admin).map(|member| &member.username);
    let settings = body(&body(&saved.domain, &open_settings()), &json!({"domain": domain, "admin": admin}));
    client.call("POST", "/v1/domains", &settings).map(drop)
}

/// Harmless to repeat. Returns how many readings were left out.
fn fill(client: &Client, args: &Args, domain: &Name, saved: &Entities, readings: usize) -> Result<usize> {
    let base = format!("/v1/domains/{domain}");
    for Member { username, role, .. } in &saved.members {
        client.call("PUT", &format!("{base}/memberships/{username}"), &json!({"role": role}))?;
    }
    let disable = |thing: &Value, disabled: bool| {
        client
            .call("PATCH", &format!("{base}/things/{}", file::name(thing, "thing")?), &json!({"disabled": disabled}))
            .map(drop)
    };
    let existing = client.list(&format!("{base}/things?limit=1000"))?;
    existing.iter().filter(|thing| thing["disabled"] == true).try_for_each(|thing| disable(thing, false))?;
    let (existing, open): (HashSet<_>, _) =
        (existing.iter().map(|thing| &thing["thing"]).collect(), json!({"domain": domain, "disabled": false}));
    let new = saved.things.iter().filter(|thing| !existing.contains(&thing["thing"]));
    let new: Vec<_> = new.map(|thing| (plain(&thing["thing"]), body(thing, &open))).collect();
    onboard::create_all(client, domain, &new, false, |_| {})?;

    let mut upload = Upload::new(client, format!("{base}/metrics"), true, true, output::progress(Some(readings)));
    let (mut thing, mut empty) = (None, 0);
    file::read(&args.file, |number, line| {
        match line {
            Line::Thing(entity) => thing = Some(file::name(&entity, "thing")?),
            Line::State(state) => {
                client.call(
                    "PATCH",
                    &format!("{base}/things/{}/state", thing.as_deref().unwrap_or_default()),
                    &state,
                )?;
            }
            Line::Reading(reading) => {
                let (times, fields): (Vec<_>, Vec<_>) =
                    members(reading.get())?.into_iter().partition(|(name, _)| name == "timestamp");
                let at: jiff::Timestamp =
                    serde_json::from_str(times.first().context("a reading has no time")?.1.get())?;
                let (head, values) =
                    (upload::head(at, thing.as_ref()), fields.iter().map(|(name, value)| (name.as_str(), value)));
                if fields.is_empty() {
                    empty += 1;
                } else if upload.push(Place::Line(number), &head, values, false)? {
                    upload.flush()?;
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    let rejected = upload.finish()?;

    saved.things.iter().filter(|thing| thing["disabled"] == true).try_for_each(|thing| disable(thing, true))?;
    if let Some(flaw) = rejected.flaws.iter().find(|flaw| !flaw.detail.contains("`retention`")) {
        anyhow::bail!(
            "readings were refused: {}. The first is {}",
            count(rejected.count),
            output::printable(&flaw.to_string())
        );
    }
    saved.alerting.restore(client, domain)?;
    let last = open_settings()
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| (name.clone(), saved.domain[name].clone()))
        .collect();
    client.call("PATCH", &base, &last)?;
    Ok(empty + rejected.count)
}
