//! Prints the table of `query --latest`, with a row for each field of each thing.

use anyhow::Result;
use formats::json::members;

use super::cell::{Digits, format_cell};
use crate::output;

/// Each item is the JSON object of one thing's latest values.
pub fn print(items: &[String]) -> Result<()> {
    let header = ["thing", "field", "value", "timestamp"].map(String::from);
    let mut rows = vec![header.to_vec()];
    for item in items {
        let thing = member_cell(item, "thing")?;
        let warnings: Option<Vec<String>> = serde_json::from_str(&member_json(item, "warnings")?)?;
        for warning in warnings.unwrap_or_default() {
            output::warning(&format!("{thing}: {warning}"));
        }
        let fields = member_json(item, "fields")?;
        if fields == "{}" {
            rows.push(vec![thing.clone()]);
        }
        for (field, latest) in members(&fields)? {
            let value = member_cell(latest.get(), "value")?;
            let timestamp = member_cell(latest.get(), "timestamp")?;
            rows.push(vec![thing.clone(), field, value, timestamp]);
        }
    }
    output::table(&rows);
    Ok(())
}

/// The JSON text of one member of an object, or `null` if the object lacks that member. Working on
/// the text keeps every digit of a number.
fn member_json(object: &str, name: &str) -> Result<String> {
    let members = members(object)?;
    let member = members.iter().find(|(key, _)| key == name);
    Ok(member.map_or("null", |(_, value)| value.get()).to_owned())
}

fn member_cell(object: &str, name: &str) -> Result<String> {
    Ok(format_cell(&member_json(object, name)?, Digits::All))
}
