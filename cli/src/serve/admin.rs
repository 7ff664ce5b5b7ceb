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

/// The state of the operator's token file when the server starts.
pub struct OperatorToken {
    folder: PathBuf,
    state: State,
}

enum State {
    /// The token works. `link` is the console's relative URL that signs the operator in.
    Valid { link: String },
    /// The file holds no token that works for an operator.
    Invalid,
    /// No token was issued, because the user who would have received it is not an operator.
    Withheld(Username),
}

impl OperatorToken {
    /// Checks the token in the data folder. If the file is missing, or does not hold a token of the
    /// `requested_operator`, this revokes the old token and issues a new one. Otherwise a revoked
    /// token is not replaced.
    pub async fn load(
        system: &System,
        folder: &Path,
        requested_operator: Option<&Username>,
    ) -> Result<Self> {
        let folder = std::path::absolute(folder)?;
        let file = folder.join(TOKEN_FILE);
        let text = match fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            text => Some(text.with_context(|| format!("cannot read {}", file.display()))?),
        };
        let mut holder = match &text {
            Some(text) => operator_of(system, text).await?,
            None => None,
        };
        let is_other_operator_requested =
            requested_operator.is_some() && requested_operator != holder.as_ref();
        if text.is_none() || is_other_operator_requested {
            match operator::renew_local_token(system, requested_operator).await? {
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

    /// Writes the sign-in link to its file, and returns instructions for the operator. Output that
    /// does not go to a terminal may end up in logs, so it names the file instead of showing the
    /// link.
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
        let link_or_file = if io::stdout().is_terminal() {
            link
        } else {
            format!("the link is in {}", link_file.display())
        };
        Ok(format!(
            "Sign in to the console, once and within 15 minutes:\n  {link_or_file}\n\
             Try:\n  curl -H \"Authorization: Bearer $(cat '{}')\" {url}/v1/me",
            token_file.replace('\'', r"'\''")
        ))
    }
}

/// The operator whom the token authenticates, if any. Fails only if the store is unavailable.
async fn operator_of(system: &System, token: &str) -> Result<Option<Username>> {
    let Some(secret) = Secret::parse(token.trim()) else {
        return Ok(None);
    };
    match Operator::check(system.store(), &secret).await {
        Ok(operator) => Ok(Some(operator.username().clone())),
        Err(error) if error.is_outage() => Err(error.into()),
        Err(_) => Ok(None),
    }
}

/// Replaces the file atomically, and makes it readable only by its owner.
fn write_private(file: &Path, secret: &str) -> io::Result<()> {
    let draft_path = file.with_extension("new");
    let mut draft = private_file_options().truncate(true).open(&draft_path)?;
    writeln!(draft, "{secret}")?;
    draft.sync_all()?;
    fs::rename(draft_path, file)
}
