//! `thingstead key`: manages the tokens of users and the keys of domains and things.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use store::{Name, Username};

use super::{Admin, scope_flags::ScopeFlags, settings};
use crate::{output::plain, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the tokens of a user, a domain or a thing, without their secrets
    List(Holder),
    /// Issue a token and print it. The token is shown only once
    Create {
        #[command(flatten)]
        holder: Holder,
        /// The role of a domain's key. `ingest` can write any thing's readings and read nothing
        #[arg(long, value_parser = ["ingest", "viewer", "responder", "editor", "admin"], conflicts_with_all = ["thing", "user"])]
        role: Option<String>,
        /// For a domain's key: the tag that names the thing in line protocol
        #[arg(long, requires = "role", value_name = "TAG")]
        thing_tag: Option<String>,
        #[command(flatten)]
        scope: ScopeFlags,
        /// A name that says what the token is for
        #[arg(long)]
        name: Option<String>,
        /// How long the token is valid, such as 90d [default: it never expires]
        #[arg(long, value_name = "DURATION")]
        expires_in: Option<String>,
        /// Register a token that is already in a thing's firmware
        #[arg(long, requires = "thing", value_name = "TOKEN")]
        adopt: Option<String>,
    },
    /// Record yourself as a key's creator, which gives a restricted key its rights back
    TakeOver {
        /// The id, as `list` shows it
        id: Name,
        /// The key's domain
        #[arg(long, short)]
        domain: Name,
    },
    /// Let a certificate of AWS IoT Core write to a thing whose name was used before
    Certificate {
        /// The 64 hex digits that end the certificate's ARN
        certificate: String,
        /// The domain
        #[arg(long, short)]
        domain: Name,
        /// The thing
        #[arg(long, short)]
        thing: Name,
    },
    /// Revoke a token. It stops working within 5 seconds
    Revoke {
        /// The id, as `list` shows it
        id: Name,
        #[command(flatten)]
        holder: Holder,
    },
}

#[derive(clap::Args)]
pub struct Holder {
    /// This user's tokens
    #[arg(long, value_name = "USERNAME", conflicts_with = "domain")]
    user: Option<Username>,
    /// This domain's keys
    #[arg(long, short, required_unless_present = "user")]
    domain: Option<Name>,
    /// The keys of this thing of the domain
    #[arg(long, short, requires = "domain")]
    thing: Option<Name>,
}

impl Holder {
    /// The API path of the holder's tokens, and the list column that only this kind of holder has.
    fn keys(&self) -> (String, Option<&'static str>) {
        match (&self.domain, &self.thing) {
            (Some(domain), Some(thing)) => {
                (format!("/v1/domains/{domain}/things/{thing}/keys"), None)
            }
            (Some(domain), None) => (format!("/v1/domains/{domain}/keys"), Some("role")),
            (None, _) => (
                format!(
                    "/v1/users/{}/tokens",
                    self.user.as_deref().unwrap_or_default()
                ),
                Some("last_used"),
            ),
        }
    }
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    match command {
        Command::List(holder) => {
            let (path, extra_column) = holder.keys();
            let mut columns = vec!["created", "id", "name", "expires"];
            columns.extend(extra_column);
            if holder.domain.is_some() {
                columns.extend(["created_by", "restricted"]);
            }
            if extra_column == Some("role") {
                columns.push("scope");
            }
            admin.list(&path, &columns)
        }
        Command::Create {
            holder,
            role,
            thing_tag,
            scope,
            name,
            expires_in,
            adopt,
        } => {
            let (path, extra_column) = holder.keys();
            ensure!(
                extra_column != Some("role") || role.is_some(),
                "a domain's key needs --role; for a thing's, give --thing"
            );
            let scope = scope.to_json();
            ensure!(
                scope.is_null() || role.is_some(),
                "only a domain's key has a scope; give --domain and --role"
            );
            let body = settings([
                ("scope", scope),
                ("role", json!(role)),
                ("thing_tag", json!(thing_tag)),
                ("name", json!(name)),
                ("expires_in", json!(expires_in)),
                ("token", json!(adopt)),
            ]);
            let issued = admin.client.call("POST", &path, &body)?;
            if admin.json {
                crate::output::json(format!("{issued:#}"));
            } else {
                say!("{}", plain(&issued["token"]));
            }
            Ok(())
        }
        Command::TakeOver { id, domain } => admin.show(
            "POST",
            &format!("/v1/domains/{domain}/keys/{id}/takeover"),
            &Value::Null,
        ),
        Command::Certificate {
            certificate,
            domain,
            thing,
        } => {
            let path = format!("/v1/domains/{domain}/things/{thing}/certificates");
            admin.show("POST", &path, &json!({"certificate": certificate}))
        }
        Command::Revoke { id, holder } => admin.delete(
            &format!("{}/{id}", holder.keys().0),
            &format!("Revoked {id}."),
        ),
    }
}
