//! Saves and restores a domain's members.
//!
//! On another installation, the same username can belong to another person. So an existing user
//! becomes a member only if the person ids match, if `--member` says so, or if it is the caller.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use restore::people::{MemberIdentity, SavedUser};
use runtime::escape_for_terminal;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use sha2::{Digest, Sha256};
use shared::models::{Role, Scope};
use signin::Grant;
use store::{Name, Username};

use super::{
    contents::Contents,
    file::{Line, Member},
    writer::BackupWriter,
};
use crate::{
    client::{Client, paths, status_of},
    say,
};

/// The properties of a user that a backup keeps.
const PROFILE_PROPERTIES: [&str; 4] = ["name", "email", "preferences", "joined"];

pub fn save(client: &Client, domain: &Name, writer: &mut BackupWriter) -> Result<()> {
    let mut person_ids = BTreeMap::new();
    for listed in client.list(&paths::with_limit(&paths::people(domain), 1_000))? {
        let MemberIdentity { username, person } = MemberIdentity::deserialize(listed)?;
        person_ids.insert(username, person);
    }
    for membership in client.list(&paths::with_limit(&paths::memberships(domain), 1_000))? {
        let username = Username::deserialize(&membership["username"])?;
        let role = Role::deserialize(&membership["role"])?;
        let scope = Option::<Scope>::deserialize(&membership["scope"])?;
        let person = person_ids.remove(&username).flatten();
        let profile = read_profile(client, &username)?;
        writer.write(&Line::Member(Member {
            username,
            role,
            scope,
            person,
            profile,
        }))?;
    }
    Ok(())
}

/// Returns `None` if the token may not read the user, which takes an operator's token or the user's
/// own, or if the user no longer exists.
fn read_profile(client: &Client, username: &Username) -> Result<Option<Box<RawValue>>> {
    let user = match client.get_text(&paths::user(username)) {
        Ok(user) => user,
        Err(error) if matches!(status_of(&error), Some(403 | 404)) => return Ok(None),
        Err(error) => return Err(error),
    };
    let mut profile: BTreeMap<String, Box<RawValue>> = client.parse(&user)?;
    profile.retain(|name, _| PROFILE_PROPERTIES.contains(&name.as_str()));
    Ok(Some(serde_json::value::to_raw_value(&profile)?))
}

/// The flags of `restore` that choose the members.
#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Replace the backup's member OLD with the user NEW of this installation; can be repeated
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

    /// The options as command-line flags, sorted so that equal options give equal text.
    pub fn to_flags(&self) -> String {
        let mut flags = Vec::new();
        for (old, new) in self.mappings() {
            flags.push(format!("--member {old}={new}"));
        }
        if self.no_members {
            flags.push("--no-members".to_owned());
        }
        flags.join(" ")
    }
}

/// The members of the restored domain.
#[derive(Default)]
pub struct Members {
    /// Maps a username in the backup to the username on this installation.
    local_usernames: BTreeMap<Username, Username>,
    /// The role and the scope of each user of this installation who becomes a member.
    grants: BTreeMap<Username, Grant>,
    /// The saved members who are left out, because their username may be another person's here.
    unverified: Vec<(Username, Grant)>,
}

impl Members {
    /// Decides which user stands for each saved member, and creates the users that do not exist.
    /// This is safe to repeat.
    pub fn resolve(client: &Client, options: &Options, contents: &Contents) -> Result<Self> {
        let mut members = Self::default();
        if options.no_members {
            return Ok(members);
        }
        let mappings = options.mappings();
        for (old, new) in &mappings {
            check_mapping(client, contents, old, new)?;
        }
        let caller = Option::<Username>::deserialize(&client.get(paths::ME)?["username"])?;
        for member in &contents.members {
            let username = &member.username;
            if member
                .scope
                .as_ref()
                .is_some_and(|scope| scope.check().is_err())
            {
                say!("The member {username} is left out, since their scope is not valid.");
            } else if let Some(new) = mappings.get(username) {
                members.add(member, new)?;
            } else if caller.as_ref() == Some(username) {
                // The caller needs no verification: an operator already has every right.
                members.add(member, username)?;
            } else {
                match restore_user(client, member, &contents.summary.fingerprint)? {
                    UserMatch::SamePerson => members.add(member, username)?,
                    UserMatch::Unverified => {
                        members
                            .unverified
                            .push((username.clone(), grant_of(member)));
                    }
                }
            }
        }
        // A domain needs an admin. If no restored member is one, the caller becomes the admin.
        if members.first_admin().is_none()
            && let Some(grant) = caller.and_then(|caller| members.grants.get_mut(&caller))
        {
            grant.role = Role::Admin;
            grant.scope = None;
        }
        Ok(members)
    }

    /// A user who stands for several saved members gets exactly the rights of all of them.
    fn add(&mut self, saved: &Member, local: &Username) -> Result<()> {
        self.local_usernames
            .insert(saved.username.clone(), local.clone());
        let added = grant_of(saved);
        let grant = self.grants.entry(local.clone()).or_insert(added.clone());
        *grant = grant.union(&added).with_context(|| {
            format!(
                "`{local}` cannot stand for `{}` and for another member, since one role and one \
                 scope cannot hold the rights of both; change --member",
                saved.username
            )
        })?;
        Ok(())
    }

    /// The user who stands for a saved member, or `None` if the member is left out.
    pub fn local_username(&self, saved: &Username) -> Option<&Username> {
        self.local_usernames.get(saved)
    }

    pub fn first_admin(&self) -> Option<&Username> {
        self.grants
            .iter()
            .find(|(_, grant)| grant.role == Role::Admin)
            .map(|(username, _)| username)
    }

    pub fn count(&self) -> usize {
        self.grants.len()
    }

    /// Creates the memberships.
    pub fn add_to(&self, client: &Client, domain: &Name) -> Result<()> {
        for (username, grant) in &self.grants {
            client.call("PUT", &paths::membership(domain, username), &json!(grant))?;
        }
        Ok(())
    }

    pub fn report_unverified(&self, domain: &Name) {
        if self.unverified.is_empty() {
            return;
        }
        say!("These members are left out, since the user of that name here may be another person:");
        for (username, Grant { role, scope }) in &self.unverified {
            match scope {
                Some(scope) => {
                    let scope = escape_for_terminal(&json!(scope).to_string());
                    say!("  {username} ({role}, only with the scope {scope})");
                }
                None => say!("  {username} ({role})"),
            }
        }
        say!(
            "To add one, run `thingstead member set USERNAME -d {domain} --role ROLE`. \
             A restore with `--member OLD=NEW` also keeps them in email channels."
        );
    }
}

fn grant_of(member: &Member) -> Grant {
    Grant {
        role: member.role,
        scope: member.scope.clone(),
    }
}

/// Checks that `--member OLD=NEW` names a saved member and an existing user.
fn check_mapping(
    client: &Client,
    contents: &Contents,
    old: &Username,
    new: &Username,
) -> Result<()> {
    let is_member = contents
        .members
        .iter()
        .any(|member| member.username == *old);
    ensure!(
        is_member,
        "--member {old}={new}: the backup has no member `{old}`"
    );
    client
        .get(&paths::user(new))
        .with_context(|| format!("--member {old}={new}"))?;
    Ok(())
}

/// How the user with a saved member's username relates to that member.
enum UserMatch {
    /// The user has the member's person id, or was just created for the member.
    SamePerson,
    /// The user existed already, and may be another person.
    Unverified,
}

/// Creates the member's user, unless the username is taken.
fn restore_user(client: &Client, member: &Member, fingerprint: &str) -> Result<UserMatch> {
    let username = &member.username;
    // A member without a person id gets an id that is derived from the backup's fingerprint, and so
    // matches only a user that a restore of the same file created.
    let person = member.person.clone().unwrap_or_else(|| {
        let hash = Sha256::digest(format!("{fingerprint}#{username}"));
        hex::encode(&hash[..16])
    });
    let profile = match &member.profile {
        Some(profile) => profile.clone(),
        None => RawValue::from_string("{}".into())?,
    };
    let body = serde_json::to_vec(&SavedUser { person, profile })?;
    let is_new = client
        .get(&paths::user(username))
        .is_err_and(|error| status_of(&error) == Some(404));
    match client.send_with_retries("POST", &paths::user_restore(username), &body) {
        Ok(_) => {
            if is_new {
                say!("Created the user {username}, who has no token yet.");
            }
            Ok(UserMatch::SamePerson)
        }
        Err(error) if status_of(&error) == Some(409) => Ok(UserMatch::Unverified),
        Err(error) => Err(error.context(format!("the user `{username}` cannot be restored"))),
    }
}
