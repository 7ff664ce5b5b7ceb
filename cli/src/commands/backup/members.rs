//! Members, into a backup and out of one. A username alone never makes someone a member.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use restore::people::{MemberIdentity, SavedUser};
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use sha2::{Digest, Sha256};
use shared::models::Role;
use store::{Name, Username};

use super::{
    Put,
    contents::Contents,
    file::{Line, Member},
};
use crate::{
    client::{Client, status_of},
    say,
};

const PROFILE: [&str; 4] = ["name", "email", "preferences", "joined"];

pub fn save(client: &Client, base: &str, put: Put) -> Result<()> {
    let mut people = BTreeMap::new();
    for listed in client.list(&format!("{base}/people?limit=1000"))? {
        let MemberIdentity { username, person } = MemberIdentity::deserialize(listed)?;
        people.insert(username, person);
    }
    for membership in client.list(&format!("{base}/memberships?limit=1000"))? {
        let username = Username::deserialize(&membership["username"])?;
        let role = Role::deserialize(&membership["role"])?;
        let person = people.remove(&username).flatten();
        let profile = read_profile(client, &username)?;
        put(&Line::Member(Member {
            username,
            role,
            person,
            profile,
        }))?;
    }
    Ok(())
}

/// `None` unless the token is an operator's or that user's own.
fn read_profile(client: &Client, username: &Username) -> Result<Option<Box<RawValue>>> {
    let mut profile = BTreeMap::<String, Box<RawValue>>::new();
    let read = client.pages("GET", &format!("/v1/users/{username}"), |reply| {
        profile = client.parse(&reply.text)?;
        Ok(false)
    });
    match read {
        Err(error) if matches!(status_of(&error), Some(403 | 404)) => return Ok(None),
        other => other?,
    }
    profile.retain(|name, _| PROFILE.contains(&name.as_str()));
    Ok(Some(serde_json::value::to_raw_value(&profile)?))
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Give the place of the backup's member OLD to the user NEW of this installation; can be repeated
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_mapping)]
    member: Vec<(Username, Username)>,
    /// Create no users, and make you the only member
    #[arg(long, conflicts_with = "member")]
    no_members: bool,
}

fn parse_mapping(text: &str) -> Result<(Username, Username), String> {
    let (old, new) = text
        .split_once('=')
        .ok_or("write the two usernames as OLD=NEW")?;
    Ok((old.parse()?, new.parse()?))
}

impl Options {
    fn mappings(&self) -> BTreeMap<&Username, &Username> {
        self.member.iter().map(|(old, new)| (old, new)).collect()
    }

    /// As they are written on the command line, in one order.
    pub fn to_flags(&self) -> String {
        let mut words = Vec::from_iter(
            self.mappings()
                .iter()
                .map(|(old, new)| format!("--member {old}={new}")),
        );
        words.extend(self.no_members.then(|| "--no-members".to_owned()));
        words.join(" ")
    }
}

/// Who takes the place of each of the backup's members.
#[derive(Default)]
pub struct Members {
    /// From the username in the backup to that on this installation.
    pub usernames: BTreeMap<Username, Username>,
    roles: BTreeMap<Username, Role>,
    /// Members whose username belongs to someone here who may be another person.
    unproven: Vec<(Username, Role)>,
}

impl Members {
    /// Creates the users that are missing. Harmless to repeat.
    pub fn resolve(client: &Client, options: &Options, contents: &Contents) -> Result<Self> {
        let mut members = Self::default();
        if options.no_members {
            return Ok(members);
        }
        let mappings = options.mappings();
        for (old, new) in &mappings {
            let is_member = contents
                .members
                .iter()
                .any(|member| member.username == **old);
            ensure!(
                is_member,
                "--member {old}={new}: the backup has no member `{old}`"
            );
            client
                .get(&format!("/v1/users/{new}"))
                .with_context(|| format!("--member {old}={new}"))?;
        }
        let caller = Option::<Username>::deserialize(&client.get("/v1/me")?["username"])?;
        for member in &contents.members {
            let Member { username, role, .. } = member;
            let local = match mappings.get(username) {
                Some(new) => *new,
                // The operator who restores has the file and every right already.
                None if caller.as_ref() == Some(username) => username,
                None if restore_user(client, member, &contents.summary.fingerprint)? => username,
                None => {
                    members.unproven.push((username.clone(), *role));
                    continue;
                }
            };
            members.usernames.insert(username.clone(), local.clone());
            let highest = members.roles.entry(local.clone()).or_insert(*role);
            *highest = (*highest).max(*role);
        }
        // A domain needs an admin. Where the backup gives it none, that is the caller.
        if members.first_admin().is_none()
            && let Some(role) = caller.and_then(|caller| members.roles.get_mut(&caller))
        {
            *role = Role::Admin;
        }
        Ok(members)
    }

    pub fn first_admin(&self) -> Option<&Username> {
        self.roles
            .iter()
            .find(|(_, role)| **role == Role::Admin)
            .map(|(username, _)| username)
    }

    pub fn count(&self) -> usize {
        self.roles.len()
    }

    pub fn add_to(&self, client: &Client, domain: &Name) -> Result<()> {
        for (username, role) in &self.roles {
            client.call(
                "PUT",
                &format!("/v1/domains/{domain}/memberships/{username}"),
                &json!({"role": role}),
            )?;
        }
        Ok(())
    }

    pub fn report_unproven(&self, domain: &Name) {
        if self.unproven.is_empty() {
            return;
        }
        say!("These members are left out, since the user of that name here may be another person:");
        for (username, role) in &self.unproven {
            say!("  {username} ({role})");
        }
        say!(
            "To add one, run `thingstead member set USERNAME -d {domain} --role ROLE`. \
             A restore with `--member OLD=NEW` also keeps them in mail channels."
        );
    }
}

/// Returns whether the username now belongs to the person whom the backup means.
fn restore_user(client: &Client, member: &Member, fingerprint: &str) -> Result<bool> {
    let username = &member.username;
    // A member with no person id is the same only as a user that a restore of this very file created.
    let of_this_file = || hex::encode(&Sha256::digest(format!("{fingerprint}#{username}"))[..16]);
    let profile = match &member.profile {
        Some(profile) => profile.clone(),
        None => RawValue::from_string("{}".into())?,
    };
    let saved = SavedUser {
        person: member.person.clone().unwrap_or_else(of_this_file),
        profile,
    };
    let path = format!("/v1/users/{username}");
    let is_new = client
        .get(&path)
        .is_err_and(|error| status_of(&error) == Some(404));
    match client.send_with_retries(
        "POST",
        &format!("{path}/restore"),
        &serde_json::to_vec(&saved)?,
    ) {
        Err(error) if status_of(&error) == Some(409) => return Ok(false),
        other => other.with_context(|| format!("the user `{username}` cannot be restored"))?,
    };
    if is_new {
        say!("Created the user {username}, who has no token yet.");
    }
    Ok(true)
}
