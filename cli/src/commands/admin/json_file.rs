//! Saves a profile or a dashboard from a JSON file.

use std::{fs, io, path::Path};

use anyhow::{Context, Result};
use serde_json::Value;

use super::Admin;
use crate::{output, say};

/// Sends the file's object to `path`, and prints the reply's warnings and then `done`. The file `-`
/// is standard input.
pub fn put(admin: &Admin, path: &str, file: &Path, done: &str) -> Result<()> {
    let text = if file == Path::new("-") {
        io::read_to_string(io::stdin())
    } else {
        fs::read_to_string(file)
    };
    let text = text.with_context(|| format!("{} cannot be read", file.display()))?;
    let mut body: serde_json::Map<String, Value> =
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .with_context(|| format!("{} does not hold a JSON object", file.display()))?;
    // The output of `show` can then be put under another name.
    body.remove("name");
    let saved = admin.client.call("PUT", path, &body.into())?;
    let warnings = saved["warnings"].as_array().into_iter().flatten();
    warnings.filter_map(Value::as_str).for_each(output::warning);
    if admin.json {
        output::json(format!("{saved:#}"));
    } else {
        say!("{done}");
    }
    Ok(())
}
