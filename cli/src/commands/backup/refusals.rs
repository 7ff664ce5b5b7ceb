//! What the server refused of a backup, counted by kind and cause.

use std::collections::BTreeMap;

use runtime::escape_for_terminal;
use series::InputErrorCode;

use crate::output::count;

const MAX_EXAMPLES: usize = 5;

#[derive(Default)]
pub struct Refusals(BTreeMap<(&'static str, InputErrorCode), Group>);

#[derive(Default)]
struct Group {
    count: usize,
    examples: Vec<String>,
}

impl Refusals {
    /// `kind` is a plural, such as `readings`, and `line` is the item's line in the backup.
    pub fn add(&mut self, kind: &'static str, code: InputErrorCode, line: usize, cause: &str) {
        let group = self.0.entry((kind, code)).or_default();
        group.count += 1;
        if group.examples.len() < MAX_EXAMPLES {
            group
                .examples
                .push(format!("line {line}: {}", escape_for_terminal(cause)));
        }
    }

    /// How many items of a kind were not restored, for any cause.
    pub fn count(&self, kind: &str) -> usize {
        self.0
            .iter()
            .filter(|((own, _), _)| *own == kind)
            .map(|(_, group)| group.count)
            .sum()
    }

    /// Readings that the domain's own settings have ended since the backup. Leaving them out is no failure.
    pub fn past_retention(&self) -> usize {
        self.0
            .iter()
            .filter(|((_, code), _)| *code == InputErrorCode::PastRetention)
            .map(|(_, group)| group.count)
            .sum()
    }

    /// All other refusals, each cause with its count and examples. `None` if there are none.
    pub fn failures(&self) -> Option<String> {
        let mut lines = Vec::new();
        for ((kind, code), group) in self
            .0
            .iter()
            .filter(|((_, code), _)| *code != InputErrorCode::PastRetention)
        {
            lines.push(format!(
                "Refused {kind}, with the code {}: {}",
                serde_json::json!(code),
                count(group.count)
            ));
            lines.extend(group.examples.iter().map(|example| format!("  {example}")));
        }
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}
