//! Tells the user what a retention would remove, and asks for confirmation before setting it.

use std::{collections::BTreeSet, io::IsTerminal};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use shared::{
    models::Retention,
    retention::{UNDO_DAYS, is_shortening},
};
use store::Name;

use super::Admin;
use crate::{
    client::{Client, paths, with_query},
    output::{count, plain},
};

fn retention_of(entity: &Value) -> Result<Option<Retention>> {
    serde_json::from_value(entity["retention"].clone()).context("--retention")
}

pub fn confirm(warning: &str, yes: bool) -> Result<()> {
    if yes {
        eprintln!("{warning}");
        return Ok(());
    }
    ensure!(
        std::io::stdin().is_terminal(),
        "{warning} Add --yes to go ahead"
    );
    eprint!("{warning} Go ahead? [y/N] ");
    let mut typed = String::new();
    std::io::stdin().read_line(&mut typed)?;
    ensure!(
        matches!(typed.trim().to_lowercase().as_str(), "y" | "yes"),
        "nothing was changed"
    );
    Ok(())
}

/// For domains or things about to be created: asks once about each retention shorter than a day,
/// and marks the request bodies as confirmed.
pub fn confirm_new<'a>(bodies: impl IntoIterator<Item = &'a mut Value>, yes: bool) -> Result<()> {
    let mut asked = BTreeSet::new();
    for body in bodies {
        // Skip a retention that does not parse. The server's error names it, and is shown with its
        // place in the file.
        let Some(warning) = retention_of(body)
            .ok()
            .flatten()
            .and_then(Retention::too_short_warning)
        else {
            continue;
        };
        if asked.insert(warning.clone()) {
            confirm(&format!("A retention of {warning}."), yes)?;
        }
        body["confirm_retention"] = json!(true);
    }
    Ok(())
}

/// Updates a domain or one of its things. Asks first if the new retention is shorter than a day or
/// removes readings.
pub fn update(
    admin: &Admin,
    domain: &Name,
    thing: Option<&Name>,
    mut patch: Value,
    yes: bool,
) -> Result<()> {
    let warnings = warnings(admin, domain, thing, &patch)?;
    if !warnings.is_empty() {
        confirm(&warnings.join(" "), yes)?;
        patch["confirm_retention"] = json!(true);
    }
    admin.change(&path_of(domain, thing), &patch)
}

fn path_of(domain: &Name, thing: Option<&Name>) -> String {
    thing.map_or_else(
        || paths::domain(domain),
        |thing| paths::thing(domain, thing),
    )
}

/// What the user must confirm before `patch` is applied to a domain or to one of its things.
pub fn warnings(
    admin: &Admin,
    domain: &Name,
    thing: Option<&Name>,
    patch: &Value,
) -> Result<Vec<String>> {
    if patch.get("retention").is_none() {
        return Ok(Vec::new());
    }
    let path = path_of(domain, thing);
    let new = retention_of(patch)?;
    let old = retention_of(&admin.client.get(&path)?)?;
    let inherited = if thing.is_some() {
        retention_of(&admin.client.get(&paths::domain(domain))?)?
    } else {
        None
    };

    let warning = new
        .filter(|_| new != old)
        .and_then(Retention::too_short_warning);
    let mut warnings = Vec::from_iter(warning.map(|warning| format!("A retention of {warning}.")));
    if let Some(shorter) = new
        .or(inherited)
        .filter(|shorter| is_shortening(old.or(inherited), Some(*shorter)))
    {
        let loss =
            describe_loss(&admin.client, &path, thing.is_some(), shorter).unwrap_or_else(|error| {
                Some(format!(
                    "all older readings, which could not be counted ({error:#})"
                ))
            });
        warnings.extend(loss.map(|loss| {
            let undo = old.map(|old| old.to_string()).unwrap_or_default();
            format!(
                "Keeping only {shorter} removes {loss}. For {UNDO_DAYS} days --retention={undo} brings them back; \
                 then they are gone for good."
            )
        }));
    }
    Ok(warnings)
}

/// Describes how many readings under `path` are older than `retention`. `None` if there are none.
fn describe_loss(
    client: &Client,
    path: &str,
    is_thing: bool,
    retention: Retention,
) -> Result<Option<String>> {
    let Retention::For(period) = retention else {
        return Ok(None);
    };
    let mut exempt = BTreeSet::new();
    if !is_thing {
        let things = client.list(&format!("{path}/things?limit=1000"))?;
        exempt.extend(
            things
                .iter()
                .filter(|thing| !thing["retention"].is_null())
                .map(|thing| plain(&thing["thing"])),
        );
    }
    let parameters = [
        ("fn", Some("count".to_owned())),
        ("to", Some(format!("-{}s", period.seconds()))),
        ("by", (!is_thing).then(|| "thing".to_owned())),
    ];
    let mut counts = client.list(&with_query(
        &format!("{path}/metrics/aggregate"),
        parameters,
    ))?;
    counts.retain(|item| !exempt.contains(&plain(&item["thing"])));
    // Counts are by field, so a thing has at least as many readings as its most frequent field.
    let most_frequent = |item: &Value| item.as_object()?.values().filter_map(Value::as_u64).max();
    let readings: Vec<u64> = counts
        .iter()
        .filter_map(most_frequent)
        .filter(|readings| *readings > 0)
        .collect();
    let total: u64 = readings.iter().sum();
    let counted = |number: u64, noun| {
        format!(
            "{} {noun}{}",
            count(number),
            if number == 1 { "" } else { "s" }
        )
    };
    let things = counted(readings.len() as u64, "thing");
    Ok((total > 0).then(|| format!("at least {} of {things}", counted(total, "reading"))))
}
