use anyhow::Result;
use serde_json::json;
use shared::{Name, Username};

use super::Admin;

const ROLES: [&str; 4] = ["viewer", "responder", "editor", "admin"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a domain's members
    List {
        /// The domain
        #[arg(long, short)]
        domain: Name,
    },
    /// Add a member, or change their role
    #[command(visible_alias = "add")]
    Set {
        #[command(flatten)]
        member: Member,
        /// Each may do all that those before it may
        #[arg(long, value_parser = ROLES)]
        role: String,
    },
    /// Print a link by which a person joins, once and within a week
    Invite {
        /// The domain
        #[arg(long, short)]
        domain: Name,
        /// Each may do all that those before it may
        #[arg(long, value_parser = ROLES)]
        role: String,
    },
    /// Take a user out of a domain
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
        Command::List { domain } => admin.list(&format!("/v1/domains/{domain}/memberships"), &["username", "role"]),
        Command::Set { member, role } => admin.show("PUT", &member.path(), &json!({"role": role})),
        Command::Invite { domain, role } => {
            admin.link(&format!("/v1/domains/{domain}/invitations"), &json!({"role": role}))
        }
        Command::Remove(member) => {
            admin.delete(&member.path(), &format!("Removed {} from {}.", member.username, member.domain))
        }
    }
}
