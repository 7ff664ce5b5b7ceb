//! A field's name that holds a measurement and tags: `disk.used{mode=rw,path=/var}`.
//!
//! Stored rows have these names, so the spelling is a stored format.

use std::collections::BTreeMap;

use series::is_field_name;

pub type Tags = BTreeMap<String, String>;

/// The measurement of every field whose name has none.
const DEFAULT_MEASUREMENT: &str = "metrics";
/// The retention policy of a write that names none.
pub const DEFAULT_POLICY: &str = "autogen";
/// Holds the retention policy in the names of fields that are not in their thing's first one. InfluxDB reserves tag
/// keys that start with `_`.
pub const POLICY_TAG: &str = "_rp";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SeriesName {
    pub measurement: String,
    pub field: String,
    pub tags: Tags,
}

fn escape(output: &mut String, text: &str, separators: &[char]) {
    let is_special = |c: char| c == '\\' || separators.contains(&c);
    if !text.contains(is_special) {
        return output.push_str(text);
    }
    for c in text.chars() {
        if is_special(c) {
            output.push('\\');
        }
        output.push(c);
    }
}

/// The unescaped text up to the first of `marks`, and the rest from that mark on.
fn split_at_unescaped<'a>(text: &'a str, separators: &[char]) -> (String, &'a str) {
    let mut part = String::new();
    let mut chars = text.char_indices();
    while let Some((index, c)) = chars.next() {
        match c {
            '\\' => part.extend(chars.next().map(|(_, c)| c)),
            _ if separators.contains(&c) => return (part, &text[index..]),
            _ => part.push(c),
        }
    }
    (part, "")
}

/// What the names of one point's fields share.
pub(super) struct FieldNameTemplate {
    prefix: String,
    suffix: String,
}

impl FieldNameTemplate {
    /// `tags` are sorted by key.
    pub fn new<'a>(measurement: &str, tags: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut prefix = String::new();
        let mut suffix = String::new();
        escape(&mut prefix, measurement, &['.', '{']);
        prefix.push('.');
        for (key, value) in tags {
            suffix.push(if suffix.is_empty() { '{' } else { ',' });
            escape(&mut suffix, key, &[',', '=', '}']);
            suffix.push('=');
            escape(&mut suffix, value, &[',', '=', '}']);
        }
        if !suffix.is_empty() {
            suffix.push('}');
        }
        Self { prefix, suffix }
    }

    pub fn name(&self, field: &str) -> String {
        let mut name = String::with_capacity(self.prefix.len() + field.len() + self.suffix.len());
        name.push_str(&self.prefix);
        escape(&mut name, field, &['{']);
        name.push_str(&self.suffix);
        if !is_field_name(&name) {
            name.insert(0, '\\');
        }
        name
    }
}

impl SeriesName {
    /// Of any field. A name that line protocol could not have made is a field of `metrics`.
    pub fn of(name: &str) -> Self {
        let exact = Self::parse(name).filter(|parts| parts.to_string() == name);
        exact.unwrap_or_else(|| Self { measurement: DEFAULT_MEASUREMENT.into(), field: name.into(), tags: Tags::new() })
    }

    /// The retention policy that a field's name holds.
    pub fn policy_of(name: &str) -> Option<String> {
        // Queries ask this for every value, and few names hold a policy.
        name.contains(POLICY_TAG).then(|| Self::of(name).tags.remove(POLICY_TAG)).flatten()
    }

    fn parse(name: &str) -> Option<Self> {
        let (measurement, rest) = split_at_unescaped(name, &['.']);
        let (field, mut rest) = split_at_unescaped(rest.strip_prefix('.')?, &['{']);
        let mut tags = Tags::new();
        while let Some(pair) = rest.strip_prefix(['{', ',']) {
            let (key, after) = split_at_unescaped(pair, &['=']);
            let (value, after) = split_at_unescaped(after.strip_prefix('=')?, &[',', '}']);
            tags.insert(key, value);
            rest = after;
        }
        (!measurement.is_empty() && !field.is_empty()).then_some(Self { measurement, field, tags })
    }
}

impl std::fmt::Display for SeriesName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let tags = self.tags.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        f.write_str(&FieldNameTemplate::new(&self.measurement, tags).name(&self.field))
    }
}
