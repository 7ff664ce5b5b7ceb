//! Settles what other tools' attributes mean, by flags or by asking. What stays open has no effect.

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
    /// What another tool's role word means: viewer, responder, editor, admin or none
    #[arg(long, value_name = "WORD=ROLE", value_parser = role_meaning)]
    role: Vec<(String, Option<Role>)>,
    /// Let this user's `operator: true` make them an operator of the installation
    #[arg(long, value_name = "USERNAME")]
    keep_operator: Vec<Username>,
    /// This user's `operator: true` means something else
    #[arg(long, value_name = "USERNAME")]
    not_operator: Vec<Username>,
    /// Whether attributes such as `disabled` and `suspended` count as Thingstead's settings
    #[arg(long)]
    settings: Option<Settings>,
    /// The zone of a domain's sort keys that name none, such as 2025-08-11T15:00:00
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

#[derive(Default)]
pub struct Decisions {
    pub answers: InitAnswers,
    /// Each with whether it counts.
    attributes: Vec<(UnconfirmedAttribute, bool)>,
    /// What the answers change.
    pub changes: Vec<String>,
    /// The questions that have no answer, each with the flag that gives one.
    pub open: Vec<String>,
    may_ask: bool,
}

impl Decisions {
    pub fn make(args: &Args, survey: &TableScan, may_ask: bool) -> Result<Self> {
        let mut decisions = Self {
            answers: survey.answers.clone(),
            may_ask,
            ..Self::default()
        };
        decisions.decide_operators(args, survey)?;
        decisions.decide_settings(args, survey)?;
        decisions.decide_roles(args, survey)?;
        decisions.decide_key_zones(args, survey)?;
        Ok(decisions)
    }

    fn decide_operators(&mut self, args: &Args, survey: &TableScan) -> Result<()> {
        for user in &survey.review.operators {
            let name = user.name();
            let is_in = |list: &[Username]| list.iter().any(|listed| &**listed == name);
            let mut counts = if is_in(&args.not_operator) {
                Some(false)
            } else if is_in(&args.keep_operator) {
                Some(true)
            } else {
                None
            };
            if counts.is_none() && self.may_ask {
                counts = yes_or_no(&format!(
                    "The user `{name}` has `operator: true`. Let them do everything, in every domain?"
                ))?;
            }
            match counts {
                Some(counts) => self.settle(user, counts),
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
        let is_kept = |(found, counts): &(UnconfirmedAttribute, bool)| {
            *counts && found.attribute == "operator" && found.name() == username
        };
        self.attributes.iter().any(is_kept)
    }

    fn decide_settings(&mut self, args: &Args, survey: &TableScan) -> Result<()> {
        let settings = &survey.review.settings;
        let described = Vec::from_iter(settings.iter().map(|setting| {
            format!(
                "{} has `{}: {}`",
                setting.describe_entity(),
                setting.attribute,
                setting.value
            )
        }));
        let mut counts = args.settings.map(|answer| answer == Settings::Apply);
        if counts.is_none() && self.may_ask && !settings.is_empty() {
            print_list(
                "Another tool wrote these attributes, which have the names of settings:",
                &described,
            );
            counts = yes_or_no("Apply them as settings?")?;
        }
        match counts {
            Some(counts) => settings.iter().for_each(|setting| self.settle(setting, counts)),
            None => self.open.extend(described.iter().map(|setting| {
                format!("{setting}, which has no effect until it is confirmed: --settings apply or --settings ignore")
            })),
        }
        Ok(())
    }

    fn settle(&mut self, attribute: &UnconfirmedAttribute, counts: bool) {
        let verb = if counts { "apply" } else { "ignore" };
        self.changes.push(format!(
            "{verb} `{}: {}` of {}",
            attribute.attribute,
            attribute.value,
            attribute.describe_entity()
        ));
        self.attributes.push((attribute.clone(), counts));
    }

    fn decide_roles(&mut self, args: &Args, survey: &TableScan) -> Result<()> {
        self.answers.roles.extend(args.role.iter().cloned());
        for (word, count) in &survey.review.foreign_roles {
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
            if survey.answers.roles.get(word) != Some(meaning) {
                let meaning = meaning.map_or("no access".to_owned(), |role| format!("`{role}`"));
                self.changes.push(format!(
                    "read the role {} as {meaning}, in later memberships too",
                    quote(word)
                ));
            }
        }
        Ok(())
    }

    fn decide_key_zones(&mut self, args: &Args, survey: &TableScan) -> Result<()> {
        self.answers.key_zones.extend(args.key_zone.iter().cloned());
        for (domain, count) in survey.rows_without_zone() {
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
            if survey.answers.key_zones.get(domain) != Some(zone) {
                self.changes.push(format!(
                    "read the sort keys in `{domain}` that name no zone as times in {zone}"
                ));
            }
        }
        Ok(())
    }

    pub async fn apply(&self, system: &System, survey: &TableScan) -> Result<()> {
        if self.answers != survey.answers {
            self.answers.save(system.store()).await?;
        }
        for (attribute, counts) in &self.attributes {
            attribute.save_answer(system, *counts).await?;
        }
        Ok(())
    }
}
