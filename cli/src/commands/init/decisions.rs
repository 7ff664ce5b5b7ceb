//! Decides what other tools' attributes mean, from flags or by asking. An attribute without an
//! answer has no effect.

use anyhow::Result;
use series::{Zone, quote};
use shared::{access::System, init_answers::InitAnswers, models::Role};
use store::{Name, Username};

use super::{
    ask::{ask, yes_or_no},
    list::print_list,
};
use crate::install::{TableScan, UnconfirmedAttribute};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Answers, for tables that other tools have filled")]
pub struct Args {
    /// What another tool's role name means: viewer, responder, editor, admin or none
    #[arg(long, value_name = "WORD=ROLE", value_parser = role_meaning)]
    role: Vec<(String, Option<Role>)>,
    /// Let this user's `operator: true` make them an operator of the installation
    #[arg(long, value_name = "USERNAME")]
    keep_operator: Vec<Username>,
    /// Ignore this user's `operator: true`, because it means something else
    #[arg(long, value_name = "USERNAME")]
    not_operator: Vec<Username>,
    /// Whether attributes such as `disabled` and `suspended` count as Thingstead's settings
    #[arg(long)]
    settings: Option<Settings>,
    /// The time zone of a domain's sort keys that have no zone, such as 2025-08-11T15:00:00
    #[arg(long, value_name = "DOMAIN=ZONE", value_parser = key_zone)]
    key_zone: Vec<(Name, Zone)>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Settings {
    Apply,
    Ignore,
}

fn role(text: &str) -> Result<Option<Role>, String> {
    match Role::from_name(text) {
        None if text != "none" => {
            Err("the role is viewer, responder, editor, admin or none".to_owned())
        }
        role => Ok(role),
    }
}

fn role_meaning(text: &str) -> Result<(String, Option<Role>), String> {
    let (word, meaning) = text
        .rsplit_once('=')
        .ok_or("write WORD=ROLE, such as owner=admin")?;
    if Role::from_name(word).is_some() {
        return Err(format!(
            "`{word}` is one of Thingstead's own roles, and keeps its meaning"
        ));
    }
    Ok((word.trim().to_lowercase(), role(meaning)?))
}

fn zone(text: &str) -> Result<Zone, String> {
    Some(text.parse::<Zone>()?)
        .filter(|zone| !zone.is_unknown())
        .ok_or_else(|| "give a known zone".to_owned())
}

fn key_zone(text: &str) -> Result<(Name, Zone), String> {
    let (domain, name) = text
        .split_once('=')
        .ok_or("write DOMAIN=ZONE, such as acme=Europe/Berlin")?;
    Ok((domain.parse()?, zone(name)?))
}

/// The user's answers to the questions that a table scan raised.
#[derive(Default)]
pub struct Decisions {
    pub answers: InitAnswers,
    /// The attributes that were answered, each with whether it takes effect.
    attributes: Vec<(UnconfirmedAttribute, bool)>,
    /// Descriptions of what the answers change.
    pub changes: Vec<String>,
    /// The questions that have no answer, each with the flag that gives one.
    pub open: Vec<String>,
    may_ask: bool,
}

impl Decisions {
    /// Takes the answers from the flags. If `may_ask` is set, asks the remaining questions at the
    /// terminal.
    pub fn make(args: &Args, scan: &TableScan, may_ask: bool) -> Result<Self> {
        let mut decisions = Self {
            answers: scan.answers.clone(),
            may_ask,
            ..Self::default()
        };
        decisions.decide_operators(args, scan)?;
        decisions.decide_settings(args, scan)?;
        decisions.decide_roles(args, scan)?;
        decisions.decide_key_zones(args, scan)?;
        Ok(decisions)
    }

    fn decide_operators(&mut self, args: &Args, scan: &TableScan) -> Result<()> {
        for user in &scan.review.operators {
            let name = user.name();
            let is_in = |list: &[Username]| list.iter().any(|listed| &**listed == name);
            let mut applies = if is_in(&args.not_operator) {
                Some(false)
            } else if is_in(&args.keep_operator) {
                Some(true)
            } else {
                None
            };
            if applies.is_none() && self.may_ask {
                applies = yes_or_no(&format!(
                    "The user `{name}` has `operator: true`. Let them do everything, in every domain?"
                ))?;
            }
            match applies {
                Some(applies) => self.record_answer(user, applies),
                None => self.open.push(format!(
                    "the user `{name}` has `operator: true`, and is no operator until that is confirmed: \
                     --keep-operator {name} or --not-operator {name}"
                )),
            }
        }
        Ok(())
    }

    /// Whether the user's own `operator: true` has been confirmed.
    pub fn keeps_operator(&self, username: &str) -> bool {
        let is_kept = |(found, applies): &(UnconfirmedAttribute, bool)| {
            *applies && found.attribute == "operator" && found.name() == username
        };
        self.attributes.iter().any(is_kept)
    }

    fn decide_settings(&mut self, args: &Args, scan: &TableScan) -> Result<()> {
        let settings = &scan.review.settings;
        let described = Vec::from_iter(settings.iter().map(|setting| {
            format!(
                "{} has `{}: {}`",
                setting.describe_entity(),
                setting.attribute,
                setting.value
            )
        }));
        let mut applies = args.settings.map(|answer| answer == Settings::Apply);
        if applies.is_none() && self.may_ask && !settings.is_empty() {
            print_list(
                "Another tool wrote these attributes, which have the names of settings:",
                &described,
            );
            applies = yes_or_no("Apply them as settings?")?;
        }
        match applies {
            Some(applies) => settings.iter().for_each(|setting| self.record_answer(setting, applies)),
            None => self.open.extend(described.iter().map(|setting| {
                format!("{setting}, which has no effect until it is confirmed: --settings apply or --settings ignore")
            })),
        }
        Ok(())
    }

    fn record_answer(&mut self, attribute: &UnconfirmedAttribute, applies: bool) {
        let verb = if applies { "apply" } else { "ignore" };
        self.changes.push(format!(
            "{verb} `{}: {}` of {}",
            attribute.attribute,
            attribute.value,
            attribute.describe_entity()
        ));
        self.attributes.push((attribute.clone(), applies));
    }

    fn decide_roles(&mut self, args: &Args, scan: &TableScan) -> Result<()> {
        self.answers.roles.extend(args.role.iter().cloned());
        for (word, count) in &scan.review.foreign_roles {
            if self.answers.roles.contains_key(word) {
                continue;
            }
            let found = format!("memberships with the role {}: {count}", quote(word));
            let question = format!(
                "There are {found}. Which role is that? [viewer/responder/editor/admin/none, or Enter to decide later]"
            );
            let answer = if self.may_ask {
                ask(&question, role)?
            } else {
                None
            };
            match answer {
                Some(meaning) => self.answers.roles.extend([(word.clone(), meaning)]),
                None => self.open.push(format!(
                    "{found}. They give no access until you say: --role {word}=ROLE"
                )),
            }
        }
        for (word, meaning) in &self.answers.roles {
            if scan.answers.roles.get(word) != Some(meaning) {
                let meaning = meaning.map_or("no access".to_owned(), |role| format!("`{role}`"));
                self.changes.push(format!(
                    "read the role {} as {meaning}, in later memberships too",
                    quote(word)
                ));
            }
        }
        Ok(())
    }

    fn decide_key_zones(&mut self, args: &Args, scan: &TableScan) -> Result<()> {
        self.answers.key_zones.extend(args.key_zone.iter().cloned());
        for (domain, count) in scan.rows_without_zone() {
            if self.answers.key_zones.contains_key(&domain) {
                continue;
            }
            let found = format!("rows in `{domain}` whose time names no zone: {count}");
            let question = format!(
                "There are {found}. Which zone is it? [such as UTC, or Enter to decide later]"
            );
            let answer = if self.may_ask {
                ask(&question, zone)?
            } else {
                None
            };
            match answer {
                Some(zone) => self.answers.key_zones.extend([(domain, zone)]),
                None => self.open.push(format!(
                    "{found}. Reads of their things are refused until you say: --key-zone {domain}=ZONE"
                )),
            }
        }
        for (domain, zone) in &self.answers.key_zones {
            if scan.answers.key_zones.get(domain) != Some(zone) {
                self.changes.push(format!(
                    "read the sort keys in `{domain}` that name no zone as times in {zone}"
                ));
            }
        }
        Ok(())
    }

    /// Saves the answers in the tables.
    pub async fn apply(&self, system: &System, scan: &TableScan) -> Result<()> {
        if self.answers != scan.answers {
            self.answers.save(system.store()).await?;
        }
        for (attribute, applies) in &self.attributes {
            attribute.save_answer(system, *applies).await?;
        }
        Ok(())
    }
}
