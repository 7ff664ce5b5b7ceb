//! Counts the items of a backup that the server refused, by kind and error code.

use std::{collections::BTreeMap, fmt};

use anyhow::Result;
use runtime::escape_for_terminal;
use serde_json::json;
use series::InputErrorCode;

use crate::{client::status_of, output::count};

const MAX_EXAMPLES: usize = 5;

/// The kinds of item that the server can refuse, in the order in which they are reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ItemKind {
    Alerts,
    AuditEntries,
    Channels,
    Dashboards,
    Profiles,
    Readings,
    Rules,
    Snoozes,
    Things,
}

impl fmt::Display for ItemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Alerts => "alerts",
            Self::AuditEntries => "audit entries",
            Self::Channels => "channels",
            Self::Dashboards => "dashboards",
            Self::Profiles => "profiles",
            Self::Readings => "readings",
            Self::Rules => "rules",
            Self::Snoozes => "snoozes",
            Self::Things => "things",
        })
    }
}

/// Everything that the server refused during a restore.
#[derive(Default)]
pub struct Refusals {
    groups: BTreeMap<(ItemKind, InputErrorCode), Group>,
}

#[derive(Default)]
struct Group {
    count: usize,
    examples: Vec<String>,
}

impl Refusals {
    /// Records the refusal of the item that is at `line_number` in the backup.
    pub fn add(&mut self, kind: ItemKind, code: InputErrorCode, line_number: usize, cause: &str) {
        let group = self.groups.entry((kind, code)).or_default();
        group.count += 1;
        if group.examples.len() < MAX_EXAMPLES {
            let cause = escape_for_terminal(cause);
            group.examples.push(format!("line {line_number}: {cause}"));
        }
    }

    /// Records the failure of a request for the item `name`, if the server refused the item as
    /// invalid or too large. Any other error is returned.
    pub fn add_failure(
        &mut self,
        kind: ItemKind,
        line_number: usize,
        name: &str,
        error: anyhow::Error,
    ) -> Result<()> {
        let code = match status_of(&error) {
            Some(413) => InputErrorCode::TooLarge,
            Some(422) => InputErrorCode::Invalid,
            _ => return Err(error),
        };
        self.add(kind, code, line_number, &format!("{name}: {error}"));
        Ok(())
    }

    /// How many items of a kind were refused, for any cause.
    pub fn count(&self, kind: ItemKind) -> usize {
        self.groups
            .iter()
            .filter(|((group_kind, _), _)| *group_kind == kind)
            .map(|(_, group)| group.count)
            .sum()
    }

    /// How many readings have expired since the backup was made. The domain's own retention drops
    /// them, so they do not count as failures.
    pub fn past_retention(&self) -> usize {
        self.groups
            .iter()
            .filter(|((_, code), _)| *code == InputErrorCode::PastRetention)
            .map(|(_, group)| group.count)
            .sum()
    }

    /// Lists the refusals other than expired readings, with a count and examples for each kind and
    /// code. Returns `None` if there are none.
    pub fn describe_failures(&self) -> Option<String> {
        let mut lines = Vec::new();
        for ((kind, code), group) in &self.groups {
            if *code == InputErrorCode::PastRetention {
                continue;
            }
            let total = count(group.count);
            lines.push(format!(
                "Refused {kind}, with the code {}: {total}",
                json!(code)
            ));
            lines.extend(group.examples.iter().map(|example| format!("  {example}")));
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}
