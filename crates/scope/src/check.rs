//! Reads a scope from a request, and refuses one that is malformed or cannot cover anything.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use series::{Zone, quote, time::parse_instant};
use store::{Error, Name, Result};
use utoipa::ToSchema;

use crate::Scope;

/// Every request reads its caller's scope, and DynamoDB charges by size.
const MAX_ENTRIES: usize = 500;
const MAX_BYTES: usize = 16 * 1024;

/// The things and the times that a caller is to be limited to. It needs `labels` or `things`.
#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewScope {
    /// Covers each thing that has one of the listed values for every key.
    labels: Option<BTreeMap<String, BTreeSet<String>>>,
    /// Covers these things, whatever their labels are. They need not exist yet.
    things: Option<BTreeSet<Name>>,
    /// Hides readings before this date or time. Without an offset, it is in the domain's time zone.
    #[schema(example = "2026-06-01")]
    from: Option<String>,
    /// Hides readings from this date or time on. A date means the start of that day.
    to: Option<String>,
}

impl NewScope {
    /// The checked scope. `zone` is the domain's time zone.
    pub fn resolve(self, zone: &Zone) -> Result<Scope> {
        let scope = Scope {
            labels: self.labels,
            things: self.things.unwrap_or_default(),
            from: parse_time("scope.from", self.from, zone)?,
            to: parse_time("scope.to", self.to, zone)?,
        };
        scope.check()?;
        Ok(scope)
    }
}

/// Takes only dates. `2026` would be read as seconds since 1970, and `-30d` would look like a moving
/// window but stay fixed.
fn parse_time(property: &str, text: Option<String>, zone: &Zone) -> Result<Option<Timestamp>> {
    let Some(text) = text else {
        return Ok(None);
    };
    if text.trim().get(4..5) != Some("-") {
        let detail = format!(
            "{} is not a date; write 2026-06-01, 2026-06-01T12:00 or 2026-06-01T12:00:00Z",
            quote(&text)
        );
        return Err(Error::invalid(property, detail));
    }
    let instant = parse_instant(&text, zone, None);
    instant
        .map(Some)
        .map_err(|error| Error::invalid(property, error))
}

impl Scope {
    /// Refuses a scope that can cover no thing or no time, or that is too large. The error names a
    /// part of the request's property `scope`.
    pub fn check(&self) -> Result<()> {
        match &self.labels {
            Some(labels) => check_labels(labels)?,
            None if self.things.is_empty() => {
                let detail = "this covers no thing; give `labels` or `things`";
                return Err(Error::invalid("scope", detail));
            }
            None => {}
        }
        if self.time_range().is_empty() {
            return Err(Error::invalid("scope.to", "this must be after `from`"));
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        let labels = self.labels.iter().flatten();
        let values = labels.clone().flat_map(|(_, values)| values);
        let names = self.things.iter().map(|thing| thing.len());
        let lengths = Vec::from_iter(values.map(String::len).chain(names));
        let key_bytes: usize = labels.map(|(key, _)| key.len()).sum();
        if lengths.len() <= MAX_ENTRIES && lengths.iter().sum::<usize>() + key_bytes <= MAX_BYTES {
            return Ok(());
        }
        let detail = format!(
            "this lists at most {MAX_ENTRIES} things and label values, in at most {} KiB; give the \
             things one label, and list that",
            MAX_BYTES / 1024
        );
        Err(Error::invalid("scope", detail))
    }
}

fn check_labels(labels: &BTreeMap<String, BTreeSet<String>>) -> Result<()> {
    if labels.is_empty() {
        let detail = "this is empty; list a label, or leave `labels` out";
        return Err(Error::invalid("scope.labels", detail));
    }
    for (key, values) in labels {
        let refuse = |detail: &str| Err(Error::invalid(&format!("scope.labels.{key}"), detail));
        if key.contains(':') {
            return refuse(r#"a label's key has no `:`; write {"KEY": ["VALUE"]}"#);
        }
        if values.is_empty() {
            return refuse("no thing can match an empty list; list at least one value");
        }
    }
    Ok(())
}
