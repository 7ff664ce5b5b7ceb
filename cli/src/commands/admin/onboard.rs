//! Creates many things at once, and prints their keys as CSV.

use std::io::Write;

use anyhow::Result;
use formats::table::write::CsvWriter;
use serde_json::{Value, json};
use store::Name;

use super::{
    Admin,
    batches::{self, Placed},
};
use crate::{
    client::{ApiError, paths},
    output::{count, plain},
};

/// The columns of a printed list of things.
pub const THING_COLUMNS: [&str; 5] = ["thing", "name", "labels", "retention", "disabled"];

const MAX_THINGS_PER_REQUEST: usize = 1_000;

/// A thing with this name and the settings from the command line.
pub fn named(name: &Name, settings: &Value) -> Placed {
    let mut thing = settings.clone();
    thing["thing"] = json!(name);
    (name.to_string(), thing)
}

/// Whether [`create`] failed because one of the things exists.
pub fn is_name_taken(error: &anyhow::Error) -> bool {
    // A taken alias has the same status and code.
    let refusal = error.downcast_ref::<ApiError>();
    refusal
        .is_some_and(|refusal| refusal.status == 409 && refusal.detail.contains("exists already"))
}

/// Creates the things and prints them. With `keys`, prints their new keys as CSV, unless `--json`
/// is given.
pub fn create(admin: &Admin, domain: &Name, things: &[Placed], keys: bool) -> Result<()> {
    let request = batches::Request {
        method: "POST",
        path: format!("{}?keys={keys}", paths::things(domain)),
        max_items: MAX_THINGS_PER_REQUEST,
    };
    let mut all = Vec::new();
    let outcome = batches::send(&admin.client, &request, things, &mut all);
    // Print even after a failure, because the keys of the things that were created are shown only
    // once.
    if keys && !admin.json && !all.is_empty() {
        let mut writer = CsvWriter::default();
        let mut csv = Vec::new();
        writer.add_columns(["thing", "token"]);
        writer.write_header(&mut csv);
        for thing in &all {
            writer.write_row(
                &json!({"thing": plain(&thing["thing"]), "token": thing["token"]}).to_string(),
                &mut csv,
            )?;
        }
        std::io::stdout().write_all(&csv)?;
        eprintln!(
            "Things created: {}. Their keys are shown only this once.",
            count(all.len())
        );
    } else if !all.is_empty() {
        admin.print_list(&all, &THING_COLUMNS);
    }
    outcome.map_err(|error| match all.len() {
        0 => error,
        done => error.context(format!(
            "only the first {} things were created",
            count(done)
        )),
    })
}
