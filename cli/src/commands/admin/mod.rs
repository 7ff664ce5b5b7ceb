//! The administration commands. Each is a thin layer over the API, which does the validation.

mod batches;
pub mod brand;
mod bulk_edit;
pub mod correction;
pub mod dashboard;
mod delete_readings;
pub mod domain;
pub mod field;
mod json_file;
pub mod key;
pub mod member;
pub mod onboard;
pub mod profile;
mod retention;
mod scope_flags;
pub mod thing;
mod thing_file;
mod thing_list;
mod transfer;
pub mod user;

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use crate::{
    client::{self, Client},
    output::{self, plain},
    say,
};

#[derive(clap::Args)]
pub struct Args<C: clap::Subcommand> {
    #[command(subcommand)]
    command: C,
    /// Print the API's JSON in place of a table
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    client: client::Args,
}

impl<C: clap::Subcommand> Args<C> {
    pub fn run(self, run: fn(&Admin, C) -> Result<()>) -> Result<()> {
        run(
            &Admin {
                client: Client::new(&self.client)?,
                json: self.json,
            },
            self.command,
        )
    }
}

/// An API client, and the output format that the user chose.
pub struct Admin {
    client: Client,
    json: bool,
}

impl Admin {
    fn print_list(&self, items: &[Value], columns: &[&str]) {
        if self.json {
            return output::json(format!("{:#}", Value::from(items)));
        }
        let header = columns.iter().map(|name| name.to_string()).collect();
        let rows = items
            .iter()
            .map(|item| columns.iter().map(|name| plain(&item[name])).collect());
        output::table(&Vec::from_iter([header].into_iter().chain(rows)));
    }

    /// Fetches a list and prints it, sorted by the first column.
    fn list(&self, path: &str, columns: &[&str]) -> Result<()> {
        let mut items = self.client.list(path)?;
        items.sort_by_key(|item| plain(&item[columns[0]]));
        self.print_list(&items, columns);
        Ok(())
    }

    /// Sends a request and prints the entity in the reply.
    fn show(&self, method: &str, path: &str, body: &Value) -> Result<()> {
        let entity = self.client.call(method, path, body)?;
        if self.json {
            output::json(format!("{entity:#}"));
        } else {
            let properties = entity.as_object().into_iter().flatten();
            let width = properties
                .clone()
                .map(|(name, _)| name.len() + 2)
                .fold(20, usize::max);
            properties.for_each(|(name, value)| {
                say!(
                    "{}",
                    runtime::escape_for_terminal(
                        format!("{name:<width$}{}", plain(value)).trim_end()
                    )
                )
            });
        }
        Ok(())
    }

    /// Requests a one-time link and prints it.
    fn print_link(&self, path: &str, body: &Value) -> Result<()> {
        let issued = self.client.call("POST", path, body)?;
        if self.json {
            output::json(format!("{issued:#}"));
        } else {
            say!("{}", plain(&issued["link"]));
        }
        Ok(())
    }

    fn change(&self, path: &str, patch: &Value) -> Result<()> {
        ensure!(
            patch.as_object().is_some_and(|patch| !patch.is_empty()),
            "give a setting to change; --help lists them"
        );
        self.show("PATCH", path, patch)
    }

    /// Removes attributes that another tool stored. Fails if the entity's `extra` does not list one
    /// of the names.
    fn remove_extra(&self, path: &str, names: &[String]) -> Result<()> {
        let entity = self.client.get(path)?;
        if let Some(name) = names
            .iter()
            .find(|name| entity["extra"].get(name).is_none())
        {
            anyhow::bail!(
                "`extra` has no `{name}`, or this token is no admin's and is not shown it"
            );
        }
        let removals: Map<String, Value> = names
            .iter()
            .map(|name| (name.clone(), Value::Null))
            .collect();
        self.show("PATCH", path, &serde_json::json!({"extra": removals}))
    }

    fn delete(&self, path: &str, done: &str) -> Result<()> {
        self.client.call("DELETE", path, &Value::Null)?;
        eprintln!("{done}");
        Ok(())
    }
}

/// Builds a request body from the settings that were given. An empty string becomes null, which
/// clears the setting.
fn settings<const N: usize>(pairs: [(&str, Value); N]) -> Value {
    let given = pairs.into_iter().filter(|(_, value)| !value.is_null());
    let cleared = given.map(|(name, value)| {
        (
            name.to_owned(),
            if value == "" { Value::Null } else { value },
        )
    });
    Value::Object(Map::from_iter(cleared))
}

/// Asks the user to type the name before a delete that also removes readings, unless `yes` is set.
fn confirm_delete(what: &str, name: &str, yes: bool) -> Result<()> {
    if yes {
        return Ok(());
    }
    let warning = format!("This deletes the {what} `{name}` and all its readings, for good.");
    ensure!(
        std::io::stdin().is_terminal(),
        "{warning} Add --yes to go ahead"
    );
    eprint!("{warning} Type its name to go ahead: ");
    let mut typed = String::new();
    std::io::stdin().read_line(&mut typed)?;
    ensure!(typed.trim() == name, "nothing was deleted");
    Ok(())
}
