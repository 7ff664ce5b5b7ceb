//! The first operator's token, kept in the data folder.

use std::{
    fs::{self, OpenOptions},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use shared::{
    Username,
    access::{Operator, System},
    signin::links,
    tokens::Secret,
};

pub struct Token {
    file: PathBuf,
    /// Into the console. `None` if the token no longer works.
    link: Option<String>,
}

impl Token {
    /// With no file, makes `admin` an operator and issues a token. A token that was revoked stays so.
    pub async fn load(system: &System, folder: &Path) -> Result<Self> {
        let file = folder.join("admin-token");
        let admin: Username = "admin".parse().map_err(|why: String| anyhow!(why))?;
        let operator = match fs::read_to_string(&file) {
            Ok(text) => match Secret::parse(text.trim()) {
                Some(secret) => match Operator::check(system.store(), &secret).await {
                    Err(error) if error.is_outage() => return Err(error.into()),
                    proof => proof.ok().map(|operator| operator.username().clone()),
                },
                None => None,
            },
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let token = shared::setup::operator_token(system, &admin, "admin-token").await?;
                write_private(&file, &token).with_context(|| format!("cannot write {}", file.display()))?;
                Some(admin)
            }
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", file.display())),
        };
        let Some(operator) = operator else { return Ok(Self { file, link: None }) };
        Ok(Self { file, link: Some(links::for_terminal(system, &operator).await?) })
    }

    /// Names the file and never the token, since output ends up in logs.
    pub fn advice(&self, url: &str) -> String {
        let file = std::path::absolute(&self.file).unwrap_or_else(|_| self.file.clone()).display().to_string();
        let Some(link) = &self.link else {
            return format!(
                "The token in {file} no longer works. For a new one, delete the file and restart.\n  curl {url}/health"
            );
        };
        format!(
            "Sign in to the console, once and within 15 minutes:\n  {url}/{link}\nTry:\n  curl -H \"Authorization: Bearer $(cat '{}')\" {url}/v1/me",
            file.replace('\'', r"'\''")
        )
    }
}

/// Whole or not at all, and readable by its owner alone.
fn write_private(file: &Path, token: &str) -> std::io::Result<()> {
    let (mut options, draft) = (OpenOptions::new(), file.with_extension("new"));
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    writeln!(options.write(true).create(true).truncate(true).open(&draft)?, "{token}")?;
    fs::rename(draft, file)
}
