//! The operator's token and sign-in link, kept in the data folder.

use std::{
    fs,
    io::{self, ErrorKind, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use embedded::{LINK_FILE, TOKEN_FILE, private_file_options};
use shared::{
    access::{Operator, System},
    models::Secret,
};
use signin::links;
use store::Username;

use crate::install::operator::{self, TokenRenewal};

pub struct Token {
    folder: PathBuf,
    state: State,
}

enum State {
    /// With the console's address that signs the operator in.
    Valid {
        link: String,
    },
    Invalid,
    /// There is no token, because it would have gone to this user, who is no operator.
    Withheld(Username),
}

impl Token {
    /// With no file, or with a `named` operator whose token the file does not hold, it revokes the old
    /// token and issues a new one. Otherwise a token that was revoked stays so.
    pub async fn load(system: &System, folder: &Path, named: Option<&Username>) -> Result<Self> {
        let folder = std::path::absolute(folder)?;
        let file = folder.join(TOKEN_FILE);
        let text = match fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            text => Some(text.with_context(|| format!("cannot read {}", file.display()))?),
        };
        let mut holder = match text.as_deref().and_then(|text| Secret::parse(text.trim())) {
            Some(secret) => match Operator::check(system.store(), &secret).await {
                Err(error) if error.is_outage() => return Err(error.into()),
                proof => proof.ok().map(|operator| operator.username().clone()),
            },
            None => None,
        };
        if text.is_none() || (named.is_some() && named != holder.as_ref()) {
            match operator::renew_local_token(system, named).await? {
                TokenRenewal::Issued { username, token } => {
                    write_private(&file, &token)
                        .with_context(|| format!("cannot write {}", file.display()))?;
                    holder = Some(username);
                }
                TokenRenewal::NoOperator(username) => {
                    return Ok(Self {
                        folder,
                        state: State::Withheld(username),
                    });
                }
            }
        }
        let state = match holder {
            Some(holder) => State::Valid {
                link: links::for_terminal(system, &holder).await?,
            },
            None => State::Invalid,
        };
        Ok(Self { folder, state })
    }

    /// Output that goes to no terminal ends up in logs, so it only names the file that has the link.
    pub fn startup_message(&self, url: &str) -> Result<String> {
        let token_file = self.folder.join(TOKEN_FILE).display().to_string();
        let link = match &self.state {
            State::Valid { link } => format!("{url}/{link}"),
            State::Invalid => {
                return Ok(format!(
                    "The token in {token_file} no longer works. For a new one, delete the file and restart.\n  \
                     curl {url}/health"
                ));
            }
            State::Withheld(username) => {
                return Ok(format!(
                    "No operator's token was issued, because the user `{username}` is no operator. For one, restart \
                     with --operator USERNAME.\n  curl {url}/health"
                ));
            }
        };
        let link_file = self.folder.join(LINK_FILE);
        write_private(&link_file, &link)
            .with_context(|| format!("cannot write {}", link_file.display()))?;
        let place = if io::stdout().is_terminal() {
            link
        } else {
            format!("the link is in {}", link_file.display())
        };
        Ok(format!(
            "Sign in to the console, once and within 15 minutes:\n  {place}\n\
             Try:\n  curl -H \"Authorization: Bearer $(cat '{}')\" {url}/v1/me",
            token_file.replace('\'', r"'\''")
        ))
    }
}

/// Whole or not at all, and readable by its owner alone.
fn write_private(file: &Path, secret: &str) -> io::Result<()> {
    let draft_path = file.with_extension("new");
    let mut draft = private_file_options().truncate(true).open(&draft_path)?;
    writeln!(draft, "{secret}")?;
    draft.sync_all()?;
    fs::rename(draft_path, file)
}
