//! `thingstead member`: manages the members of a domain.

use anyhow::Result;
use runtime::escape_for_terminal;
use serde_json::{Value, json};
use store::{Name, Username};

use super::{Admin, scope_flags::ScopeFlags, settings};
use crate::{output::plain, say};

const ROLES: [&str; 4] = ["viewer", "responder", "editor", "admin"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a domain's members
    List {
        /// The domain
        #[arg(long, short)]
        domain: Name,
    },
    /// Add a member, or change their role or scope. Without --scope flags, a member keeps their scope
    #[command(visible_alias = "add")]
    Set {
        #[command(flatten)]
        member: Member,
        /// The role. Each role includes the rights of the roles listed before it
        #[arg(long, value_parser = ROLES)]
        role: String,
        #[command(flatten)]
        scope: ScopeFlags,
        /// Remove the member's scope, so that they see the whole domain
        #[arg(long, conflicts_with = "scope")]
        no_scope: bool,
    },
    /// Print an invitation link. It works once, within a week
    Invite {
        /// The domain
        #[arg(long, short)]
        domain: Name,
        /// The role. Each role includes the rights of the roles listed before it
        #[arg(long, value_parser = ROLES)]
        role: String,
        #[command(flatten)]
        scope: ScopeFlags,
    },
    /// Remove a user from a domain
    Remove(Member),
}

#[derive(clap::Args)]
pub struct Member {
    /// The user
    username: Username,
    /// The domain
    #[arg(long, short)]
    domain: Name,
}

impl Member {
    fn path(&self) -> String {
        format!("/v1/domains/{}/memberships/{}", self.domain, self.username)
    }
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    match command {
        Command::List { domain } => admin.list(
            &format!("/v1/domains/{domain}/memberships"),
            &["username", "role", "scope"],
        ),
        Command::Set {
            member,
            role,
            scope,
            no_scope,
        } => {
            let mut body = settings([("role", json!(role)), ("scope", scope.to_json())]);
            if no_scope {
                body["scope"] = Value::Null;
            }
            let reply = admin.client.call("PUT", &member.path(), &body)?;
            if admin.json {
                crate::output::json(format!("{reply:#}"));
                return Ok(());
            }
            let names = ["domain", "role", "scope", "username"];
            for name in names.into_iter().filter(|name| !reply[*name].is_null()) {
                say!("{name:<20}{}", escape_for_terminal(&plain(&reply[name])));
            }
            report_left_behind(admin, &reply);
            Ok(())
        }
        Command::Invite {
            domain,
            role,
            scope,
        } => admin.print_link(
            &format!("/v1/domains/{domain}/invitations"),
            &settings([("role", json!(role)), ("scope", scope.to_json())]),
        ),
        Command::Remove(member) => {
            let reply = admin.client.call("DELETE", &member.path(), &Value::Null)?;
            eprintln!("Removed {} from {}.", member.username, member.domain);
            report_left_behind(admin, &reply);
            Ok(())
        }
    }
}

/// Prints the keys and channels that a former admin leaves behind, as the reply lists them.
pub(super) fn report_left_behind(admin: &Admin, reply: &Value) {
    const SECTIONS: [(&str, &str); 4] = [
        (
            "restricted_keys",
            "these keys have lost every right but writing readings; revoke each, or run `thingstead key take-over`",
        ),
        (
            "keys_without_maker",
            "these keys have no recorded maker and keep their rights; revoke any that the user may hold",
        ),
        (
            "channels",
            "the user set these channels, which go on sending",
        ),
        (
            "channels_without_maker",
            "these channels have no recorded maker, and go on sending",
        ),
    ];
    let Some(domains) = reply["left_behind"].as_array() else {
        return;
    };
    if admin.json {
        return crate::output::json(format!("{reply:#}"));
    }
    for left in domains {
        for (property, heading) in SECTIONS {
            let Some(items) = left[property].as_array().filter(|items| !items.is_empty()) else {
                continue;
            };
            say!(
                "In {}, {heading}:",
                escape_for_terminal(&plain(&left["domain"]))
            );
            for item in items {
                let line = match item.as_str() {
                    Some(channel) => channel.to_owned(),
                    None => ["id", "role", "name"]
                        .map(|name| plain(&item[name]))
                        .join("  "),
                };
                say!("  {}", escape_for_terminal(line.trim_end()));
            }
        }
    }
}
