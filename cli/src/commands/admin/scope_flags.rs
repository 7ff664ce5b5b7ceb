//! The flags that give a member, an invitation or a key a scope.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use store::Name;

#[derive(clap::Args)]
#[group(id = "scope", multiple = true)]
pub struct ScopeFlags {
    /// Limit access to things with this label; can be repeated. A thing needs one of the given
    /// values for every given key
    #[arg(long, value_name = "KEY:VALUE", value_parser = parse_label)]
    scope_label: Vec<(String, String)>,
    /// Limit access to this thing, besides those of --scope-label; can be repeated
    #[arg(long, value_name = "THING", value_delimiter = ',')]
    scope_thing: Vec<Name>,
    /// Hide readings before this date or time, in the domain's time zone
    #[arg(long, value_name = "DATE")]
    scope_from: Option<String>,
    /// Hide readings from this date or time on. A date means the start of that day
    #[arg(long, value_name = "DATE")]
    scope_to: Option<String>,
}

fn parse_label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once(':').ok_or("write a label as KEY:VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl ScopeFlags {
    /// The request's `scope`. Null if no flag was given.
    pub fn to_json(&self) -> Value {
        let mut labels = BTreeMap::<&str, Vec<&str>>::new();
        for (key, value) in &self.scope_label {
            labels.entry(key).or_default().push(value);
        }
        let has_times = self.scope_from.is_some() || self.scope_to.is_some();
        if labels.is_empty() && self.scope_thing.is_empty() && !has_times {
            return Value::Null;
        }
        json!({
            "labels": (!labels.is_empty()).then_some(labels),
            "things": self.scope_thing,
            "from": self.scope_from,
            "to": self.scope_to,
        })
    }
}
